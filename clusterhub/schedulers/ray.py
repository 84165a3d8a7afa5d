"""Ray's GPUs, asked by a program that runs on a node's own Ray installation."""

import math
import shlex
from collections.abc import Iterable
from functools import cached_property

from pydantic import BaseModel, Field, ValidationError

from clusterhub.probes.scheduler_view import SchedulerView
from clusterhub.schedulers.scripts import SILENCE_SECONDS, script
from clusterhub.schedulers.settings import SchedulerSettings

_MARK = "clusterhub-ray "


class RayNode(BaseModel):
    ip: str = Field(max_length=255)
    state: str = Field(max_length=50)
    gpus: float = Field(ge=0, le=100_000)
    gpus_held: float = Field(ge=0, le=100_000)


class RayStatus(BaseModel):
    nested: bool = False
    """The node's Ray runs inside a pod or a Slurm job, so that scheduler decides what is free."""
    address: str = ""
    own_ip: str = ""
    nodes: list[RayNode] = []

    @cached_property
    def by_ip(self) -> dict[str, list[RayNode]]:
        """A machine can run several raylets."""
        raylets: dict[str, list[RayNode]] = {}
        for node in self.nodes:
            raylets.setdefault(node.ip, []).append(node)
        return raylets


def status_command(settings: SchedulerSettings) -> str:
    return _command("ray_status.py", settings)


def hold_command(name: str, ips: Iterable[str], settings: SchedulerSettings, seconds: int) -> str:
    return _command("ray_hold.py", settings, name, str(SILENCE_SECONDS), str(seconds), *ips)


def _command(program: str, settings: SchedulerSettings, *arguments: str) -> str:
    where = [settings.ray_python or "", settings.ray_address or ""]
    return shlex.join(["sh", "-c", script("ray_python.sh"), "clusterhub-ray", script(program), *where, *arguments])


def parse_status(text: str) -> RayStatus | None:
    """Ray prints warnings of its own around the answer."""
    answer = next((line.removeprefix(_MARK) for line in text.splitlines() if line.startswith(_MARK)), "")
    try:
        return RayStatus.model_validate_json(answer)
    except ValidationError:
        return None


def ray_view(status: RayStatus, ip: str) -> SchedulerView:
    raylets = status.by_ip[ip]
    total, held = sum(node.gpus for node in raylets), sum(node.gpus_held for node in raylets)
    draining = any(node.state == "DRAINING" for node in raylets)
    return SchedulerView(
        scheduler="ray",
        node_name=ip,
        state="DRAINING" if draining else raylets[0].state,
        unavailable="draining" if draining else None,
        gpus_total=math.ceil(total),
        # A GPU of which a task has a fraction is not free. Ray counts in ten-thousandths.
        gpus_held=math.ceil(round(held, 4)),
        command=f"ray.autoscaler.v2.sdk.get_cluster_status({status.address[:300]!r})",
        evidence=f"{held:g} of {total:g} GPUs held by tasks, actors and placement groups",
    )
