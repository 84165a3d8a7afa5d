"""Asking Ray, and holding its GPUs, from one of its nodes."""

import secrets
from collections.abc import Iterable

from clusterhub.errors import Unreachable
from clusterhub.remote.ssh import Shell
from clusterhub.schedulers import ray
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.schedulers.claims import ProgramClaim, last_words

_ASK_SECONDS = 45


def ask_ray(shell: Shell, settings: SchedulerSettings) -> ray.RayStatus:
    # Ray's client can wait for a dead head long after the hub has hung up.
    done = shell.run(f"timeout -s KILL {_ASK_SECONDS - 5} {ray.status_command(settings)}", timeout=_ASK_SECONDS)
    if status := ray.parse_status(done.stdout):
        return status
    raise Unreachable(
        f"Ray could not be asked on {shell.target}: {last_words(done.stderr) or 'its head did not answer'}",
        hint="Check Ray's address and Python in the cluster's settings, and that the SSH user has Ray's token.",
        code="ray_unreachable",
    )


class RayClaim(ProgramClaim):
    title = "Ray"

    def __init__(self, shell: Shell, ips: Iterable[str], settings: SchedulerSettings, seconds: int) -> None:
        name = f"clusterhub-{secrets.token_hex(4)}"
        self.description = f"# Ray's placement group {name} holds the GPUs."
        super().__init__(shell, ray.hold_command(name, ips, settings, seconds))

    def pending_reason(self) -> str:
        return "the placement group is not placed yet"
