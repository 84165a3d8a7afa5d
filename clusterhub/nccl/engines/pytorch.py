"""The built-in runner, which needs only PyTorch on the nodes: no MPI, no SSH between them and no shared folder."""

import re
from collections.abc import Mapping, Sequence

from clusterhub.nccl.commands import in_login, python_program, with_env
from clusterhub.nccl.options import DEFAULT_MAX_BYTES, MIB, TestOptions
from clusterhub.nccl.site import Member, Site

GLOO_DEFAULT_MAX_BYTES = 256 * MIB
"""TCP is at its peak long before this, and larger sizes would only take the machines' memory and time."""

_MEASURING = ("clusterhub.nccl.on_node.measure", "clusterhub.nccl.on_node.ports")
_RUNNER = ("clusterhub.nccl.on_node.runner", "clusterhub.nccl.on_node.sweep")

PORT_LINE = re.compile(r"# Listening on port (\d{1,5})")
STOPPED_LINE = re.compile(r"# Stopped early: (\d{1,15}) bytes")


def program(
    site: Site, member: Member, modules: Sequence[str], arguments: Sequence[str] = (), env: Mapping[str, str] = {}
) -> tuple[list[str], str]:
    """A command and its first line of input, which run `main()` of the first module on the member's PyTorch."""
    assert member.toolchain.pytorch, "The engine was chosen for being on every member."
    argv, line = python_program(member.toolchain.pytorch.python, *modules, *_MEASURING)
    variables = {"OMP_NUM_THREADS": "1"} | site.environment([member], env)
    return in_login(with_env(variables, [*argv, *arguments]), sift=not site.wants_full_log(env)), line


def sweep_programs(site: Site, options: TestOptions, seconds: float) -> dict[str, tuple[list[str], str]]:
    """Each member's part of a test, by host."""
    plan = {
        "collective": options.collective,
        "backend": site.backend,
        "address": site.members[0].address if len(site.members) > 1 else "127.0.0.1",
        "ranks": sum(member.ranks for member in site.members),
        "min-bytes": options.min_bytes,
        "max-bytes": max_bytes(site, options),
        "seconds": int(seconds),
    }
    programs, first_rank = {}, 0
    for member in site.members:
        own = plan | {"first-rank": first_rank, "local-ranks": member.ranks}
        arguments = [f"--{name}={value}" for name, value in own.items()]
        programs[member.host] = program(site, member, _RUNNER, arguments, options.env)
        first_rank += member.ranks
    return programs


def max_bytes(site: Site, options: TestOptions) -> int:
    if site.backend == "gloo" and options.max_bytes == DEFAULT_MAX_BYTES:
        return max(GLOO_DEFAULT_MAX_BYTES, options.min_bytes)
    return options.max_bytes
