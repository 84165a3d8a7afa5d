"""Asking Slurm, and holding its nodes, from a machine that has its commands."""

import secrets
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from clusterhub.errors import HubError, TooLarge, Unreachable
from clusterhub.remote.ssh import Shell
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.schedulers.slurm import allocation
from clusterhub.schedulers.slurm.status import COMMAND, WITH_SLURM, SlurmStatus, parse_status
from clusterhub.services.schedulers.claims import ProgramClaim, last_words

_ASK_SECONDS = 45
_MAX_BYTES = 64 * 2**20
_NOT_FOUND = 127
_REASONS = {
    "Resources": "other jobs have the nodes",
    "Priority": "jobs of higher priority are ahead",
    "None": "it has not looked at the request yet",
    "": "the request is not in its queue",
}


def ask_slurm(shell: Shell) -> SlurmStatus:
    done = shell.run(shlex.join([*WITH_SLURM, "sh", "-c", COMMAND]), timeout=_ASK_SECONDS, max_bytes=_MAX_BYTES)
    if done.truncated:
        raise TooLarge(f"Slurm's answer is larger than {_MAX_BYTES // 2**20} MiB, the limit.")
    if done.exit_status:
        raise Unreachable(
            f"Slurm could not be asked on {shell.target}: {last_words(done.stderr or done.stdout)}",
            hint="Name a login node that has scontrol in the cluster's settings."
            if done.exit_status == _NOT_FOUND
            else "Check that slurmctld and munge are running.",
            code="slurm_unreachable",
        )
    return parse_status(done.stdout)


class SlurmClaim(ProgramClaim):
    title = "Slurm"

    def __init__(
        self, login: Shell, status: SlurmStatus, names: Sequence[str], settings: SchedulerSettings, seconds: int
    ) -> None:
        self.name = f"clusterhub-{secrets.token_hex(4)}"
        nodes = [status.nodes[name] for name in dict.fromkeys(names)]
        options = allocation.salloc_options(nodes, status, settings, seconds)
        self.description = shlex.join(["salloc", f"--job-name={self.name}", *options])
        super().__init__(login, allocation.hold_command(self.name, options, seconds))

    def pending_reason(self) -> str:
        with suppress(HubError):
            done = self._shell.run(allocation.pending_reason_command(self.name), timeout=15)
            if not done.exit_status:
                reason = last_words(done.stdout)
                return _REASONS.get(reason, reason)
        return "it gives no reason"

    def shell_on(self, name: str) -> Shell:
        return replace(self._shell, through=allocation.node_step(self.id, name))
