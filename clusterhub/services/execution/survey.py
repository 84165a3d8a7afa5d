"""Asks the nodes what they can run, and chooses the engine."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from clusterhub.errors import HubError, Unreachable
from clusterhub.hosts import fold_hosts
from clusterhub.nccl.commands import in_login, script, source, with_env
from clusterhub.nccl.engines.choice import CannotRun, against_nccl_tests, against_pytorch, against_ssh
from clusterhub.nccl.launchers import ssh_name
from clusterhub.nccl.result import Cause
from clusterhub.nccl.site import Member, Settings, Site, Srun
from clusterhub.nccl.toolchain import Toolchain, parse_toolchain
from clusterhub.remote.ssh import Shell
from clusterhub.services.execution.crew import Answer, ask_each

SURVEY_SECONDS = 120


@dataclass(frozen=True)
class Testbed:
    """A site, and the way to its nodes."""

    __test__ = False  # Not a pytest class, despite its name.

    site: Site
    shells: Mapping[str, Shell]
    srun_shell: Shell | None = None
    passed_over: Cause | None = None  # Why nccl-tests is not used, although it is there.

    def among(self, hosts: Sequence[str]) -> Self:
        return replace(self, site=self.site.among(hosts))


def read_toolchains(
    shells: Mapping[str, Shell],
    settings: Settings,
    *,
    thorough: bool = False,
    seconds: float = SURVEY_SECONDS,
    stop: threading.Event | None = None,
) -> dict[str, Toolchain | HubError]:
    """With `thorough`, PyTorch is always imported, which takes seconds and shows whether it finds the GPUs."""
    places = (settings.nccl_tests_dir, settings.python, settings.private_python)
    argv = script("toolchain", source("find_torch.py"), "thorough" if thorough else "quick", *places)
    command = in_login(with_env(settings.env, argv))
    answers = ask_each({host: (shell, command) for host, shell in shells.items()}, seconds, stop)
    return {
        host: _failure(host, answer, "check of its engines") or parse_toolchain("\n".join(answer.lines))
        for host, answer in answers.items()
    }


def read_toolchain(shell: Shell, settings: Settings, *, thorough: bool = False) -> Toolchain:
    (found,) = read_toolchains({str(shell.target): shell}, settings, thorough=thorough).values()
    if isinstance(found, HubError):
        raise found
    return found


def check_peers(
    shell: Shell,
    members: Sequence[Member],
    *,
    by_name: bool = False,
    seconds: float = SURVEY_SECONDS,
    stop: threading.Event | None = None,
) -> dict[str, str]:
    """What ssh said, for each of the members that the shell's node cannot log in to."""
    hosts = {ssh_name(member, by_name): member.host for member in members}
    (answer,) = ask_each({"": (shell, in_login(script("peers", *hosts)))}, seconds, stop).values()
    if failure := _failure(str(shell.target), answer, "check of its logins to the other nodes"):
        raise failure
    reports = (line.partition(" ") for line in answer.lines)
    return {hosts[name]: reason[:300] for name, _, reason in reports if name in hosts}


def prepare(
    members: Sequence[Member],
    shells: Mapping[str, Shell],
    settings: Settings,
    collective: str = "all_reduce",
    *,
    srun: tuple[Shell, Srun] | None = None,
    seconds: float = SURVEY_SECONDS,
    stop: threading.Event | None = None,
) -> Testbed:
    """nccl-tests where it works on every member, else PyTorch. Raises CannotRun with what stops each."""
    deadline = time.monotonic() + seconds
    members = _with_toolchains(members, shells, settings, seconds, stop)
    site = Site(engine="nccl-tests", members=tuple(members), settings=settings, srun=srun[1] if srun else None)
    obstacle = None
    if settings.engine != "pytorch":
        needs_mpirun = len(members) > 1 and not srun
        obstacle = against_nccl_tests(members, collective, needs_mpirun)
        if needs_mpirun and not obstacle:
            site, obstacle = _with_logins(site, shells[members[0].host], deadline, stop)
        if not obstacle:
            return Testbed(site, shells, srun[0] if srun else None)
        if settings.engine == "nccl-tests":
            raise CannotRun(obstacle)
    passed_over = obstacle if any(member.toolchain.nccl_tests for member in members) else None
    if against := against_pytorch(members):
        raise CannotRun(*filter(None, (passed_over, against) if passed_over else (against, obstacle)))
    return Testbed(replace(site, engine="pytorch"), shells, passed_over=passed_over)


def lost_cause(errors: Mapping[str, HubError]) -> Cause:
    first = next(iter(errors.values()))
    return Cause(
        code="connection_lost",
        explanation=first.message if len(errors) == 1 else f"{fold_hosts(errors)} did not answer. {first.message}",
        fix=first.hint or "Check that the machine is up, then run the test again.",
        nodes=list(errors),
    )


def _with_toolchains(
    members: Sequence[Member],
    shells: Mapping[str, Shell],
    settings: Settings,
    seconds: float,
    stop: threading.Event | None,
) -> list[Member]:
    found = read_toolchains({one.host: shells[one.host] for one in members}, settings, seconds=seconds, stop=stop)
    if errors := {host: error for host, error in found.items() if isinstance(error, HubError)}:
        raise CannotRun(lost_cause(errors).model_copy(update={"code": next(iter(errors.values())).code}))
    return [replace(one, toolchain=tools) for one in members if isinstance(tools := found[one.host], Toolchain)]


def _with_logins(site: Site, shell: Shell, deadline: float, stop: threading.Event | None) -> tuple[Site, Cause | None]:
    """mpirun logs in by address, or by name where the nodes' known_hosts or SSH config know only the names."""
    first, *others = site.members
    failures = check_peers(shell, others, seconds=deadline - time.monotonic(), stop=stop)
    if not failures:
        return site, None
    refused = any("Host key" in reason or "denied" in reason for reason in failures.values())
    names_differ = len({member.toolchain.hostname for member in site.members}) == len(site.members)
    seconds = deadline - time.monotonic()
    if refused and names_differ and not check_peers(shell, others, by_name=True, seconds=seconds, stop=stop):
        return replace(site, ssh_by_name=True), None
    return site, against_ssh(first.host, failures)


def _failure(host: str, answer: Answer, what: str) -> HubError | None:
    if answer.lost or "end" in answer.lines:
        return answer.lost
    if answer.status is None:
        hint = "Allow more time with max_seconds, or look for a hung GPU or a slow file system there."
        return Unreachable(f"{host} did not finish the {what} in time.", hint=hint, code="check_timed_out")
    said = f": {answer.lines[-1][:300]}" if answer.lines else ""
    hint = "The node needs bash, and a login profile that does not exit or start another shell."
    return Unreachable(f"The {what} failed on {host} (exit {answer.status}){said}.", hint=hint, code="check_failed")
