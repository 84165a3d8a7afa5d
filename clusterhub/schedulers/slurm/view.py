"""Whether Slurm would start work on a node, and why not."""

from clusterhub.probes.scheduler_view import SchedulerView
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.schedulers.slurm.nodes import COMMAND, SlurmNode
from clusterhub.schedulers.slurm.partitions import Partition
from clusterhub.schedulers.slurm.records import names
from clusterhub.schedulers.slurm.status import SlurmStatus

_RESERVED = {"RESERVED": "reserved", "MAINTENANCE": "in maintenance", "MAINT": "in maintenance"}
_SILENT = {
    "DOWN": "down",
    "NOT_RESPONDING": "not responding",
    "FUTURE": "not in service yet",
    "POWERED_DOWN": "powered down",
    "POWER": "powered down",
    "POWERING_DOWN": "powering down",
    "POWERING_UP": "powering up",
    "REBOOT_ISSUED": "rebooting",
}
_CLOSED = {
    **_SILENT,
    **_RESERVED,
    "DRAIN": "drained",
    "FAIL": "failing",
    "ERROR": "in error",
    "INVALID_REG": "registered with less than it is configured for",
    "POWER_DOWN": "about to power down",
    "REBOOT": "waiting to reboot",
    "REBOOT_REQUESTED": "waiting to reboot",
}
_PASSING = {"COMPLETING": "still ending a job", "BLOCKED": "blocked by an exclusive job in its topology block"}
_OPEN = {"IDLE", "MIXED", "ALLOCATED", "PLANNED", "CLOUD", "DYNAMIC", "DYNAMIC_NORM", "DYNAMIC_FUTURE"}


def slurm_view(node: SlurmNode, status: SlurmStatus, settings: SchedulerSettings) -> SchedulerView:
    state = "+".join(node.state)
    strange = [word for word in node.state if word not in _OPEN and word not in _CLOSED and word not in _PASSING]
    unavailable = closed_because(node, status, settings) or _full_because(node)
    return SchedulerView(
        scheduler="slurm",
        error=f"Its state, {state}, does not say whether it takes work." if strange and not unavailable else None,
        node_name=node.name,
        state=state,
        unavailable=unavailable,
        responding=is_responding(node),
        gpu_type=max(node.gpu_types, key=node.gpu_types.__getitem__, default="") or None,
        gpus_total=node.gpus_total,
        gpus_held=node.gpus_held,
        held_indices=node.held_indices,
        partitions=node.partitions,
        command=COMMAND,
        evidence=node.evidence,
    )


def is_responding(node: SlurmNode) -> bool:
    """Slurm also marks as down a node that answers, such as one that rebooted unasked."""
    return not (_SILENT.keys() - {"DOWN"}) & set(node.state) and "UNKNOWN" not in node.state


def is_idle(node: SlurmNode) -> bool:
    return node.state[0] == "IDLE" and not _PASSING.keys() & set(node.state)


def closed_because(node: SlurmNode, status: SlurmStatus, settings: SchedulerSettings) -> str | None:
    """Why a job would not get this node however long it waited."""
    is_ours = any(node.name in status.reservations.get(name, ()) for name in names(settings.slurm_reservation))
    words = [_CLOSED[word] for word in node.state if word in _CLOSED and not (is_ours and word in _RESERVED)]
    if words:
        why = node.reason or node.reservation
        return " and ".join(words) + (f" ({why})" if why else "")
    if open_partitions(node, status, settings):
        return None
    if not node.partitions:
        return "in no partition"
    if settings.slurm_partition and not set(names(settings.slurm_partition)) & set(node.partitions):
        return f"not in partition {settings.slurm_partition}"
    whom = f" to account {settings.slurm_account}" if settings.slurm_account else ""
    return f"in no partition that is up and open{whom}"


def open_partitions(node: SlurmNode, status: SlurmStatus, settings: SchedulerSettings) -> list[Partition]:
    wanted = names(settings.slurm_partition) or node.partitions
    known = [status.partitions[name] for name in wanted if name in node.partitions and name in status.partitions]
    return [partition for partition in known if partition.state == "UP" and partition.admits(settings.slurm_account)]


def _full_because(node: SlurmNode) -> str | None:
    """Why its remaining GPUs cannot be used until some job ends."""
    if node.gpus_held and node.gpus_held >= node.gpus_total:
        return None
    if passing := [_PASSING[word] for word in node.state if word in _PASSING]:
        return passing[0]
    if node.owner and node.state[0] != "IDLE":
        return f"kept for the jobs of user {node.owner}"
    if node.cpus_free == 0 or "ALLOCATED" in node.state:
        return "out of free CPUs"
    if node.memory_free_mib is not None and node.memory_free_mib <= 0:
        return "out of free memory"
    return None
