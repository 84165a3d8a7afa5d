"""Which GPUs can take work now. `available` needs positive evidence from the GPU and from the node's scheduler."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clusterhub.probes.gpu import Gpu, GpuStatus, MigSlice, Schedulability
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.scheduler_view import SchedulerView, scheduler_title

# Idle cards show up to about 120 MiB in use.
IDLE_MEMORY_MIB = 200
IDLE_LOAD_PERCENT = 5
DESKTOP_LOAD_PERCENT = 30
# The first of these that applies is a GPU's status.
PRECEDENCE: tuple[GpuStatus, ...] = ("faulty", "occupied", "allocated", "unavailable", "unknown", "available")
# Others' work and a scheduler's decisions are never overridden.
NEVER_TESTED: tuple[GpuStatus, ...] = ("occupied", "allocated", "unavailable")

_UNREAD = {"missing": "is not installed", "failed": "failed", "timed_out": "timed out", "denied": "was denied"}


class Obstacle(NamedTuple):
    status: GpuStatus
    reason: str
    evidence: str = ""
    fleeting: bool = False  # May be gone in a second.


def assess(node: Inspection, views: Sequence[SchedulerView]) -> list[Obstacle]:
    """Sets the schedulability of each GPU and MIG slice, and returns all that stands in the way of using the node."""
    views = _with_unasked(node, views)
    shared = [*_node_obstacles(node), *(obstacle for view in views for obstacle in _scheduler_obstacles(view))]
    found = [*shared, *(obstacle for view in views for obstacle in _held_count(view))]
    for gpu in node.gpus:
        own = [*_gpu_faults(node, gpu), *(obstacle for view in views for obstacle in _hold(node, gpu, view))]
        for mig_slice in gpu.mig_slices:
            mig_slice.schedulability = _conclude(node, [*_slice_use(gpu, mig_slice), *own, *shared], views)
        own = [*_use(gpu), *own]
        gpu.schedulability = _conclude(node, own + shared, views)
        found += own
    return _in_order(found)


def assess_unread(earlier: Inspection | None, views: Sequence[SchedulerView], why: str) -> list[Obstacle]:
    """For a node that cannot be read now. Its scheduler's word still holds; an earlier reading's does not."""
    shared = [Obstacle("unknown", why), *(obstacle for view in views for obstacle in _scheduler_obstacles(view))]
    for gpu in earlier.gpus if earlier else []:
        gpu.schedulability = _blocked(shared)
        for mig_slice in gpu.mig_slices:
            mig_slice.schedulability = gpu.schedulability
    return _in_order([*shared, *(obstacle for view in views for obstacle in _held_count(view))])


def _scheduler_obstacles(view: SchedulerView) -> Iterator[Obstacle]:
    """What a scheduler's answer means for every GPU of the node."""
    name = scheduler_title(view.scheduler)
    if view.error:
        yield Obstacle("unknown", f"{name} may hold GPUs here, and could not say: {view.error}", view.command)
        return
    if view.unavailable:
        yield Obstacle("unavailable", f"{name} starts no work here: {view.unavailable.rstrip('.')}.", view.evidence)
    if view.gpus_held is None:
        yield Obstacle("unknown", f"{name} does not say whether it has given out GPUs here.", view.evidence)
    elif view.gpus_held and view.gpus_held >= (view.gpus_total or view.gpus_held + 1):
        yield Obstacle("allocated", f"{name} has given out every GPU here{_to_whom(view)}.", view.evidence)


def _with_unasked(node: Inspection, views: Sequence[SchedulerView]) -> list[SchedulerView]:
    asked = {view.scheduler for view in views}
    error = "it runs on the node, and the hub has no way to ask it."
    return [*views, *(SchedulerView(scheduler=name, error=error) for name in node.schedulers if name not in asked)]


def _node_obstacles(node: Inspection) -> Iterator[Obstacle]:
    for fault in node.faults:
        if fault.severity == "fault" and not any(gpu.bus_id == fault.bus_id for gpu in node.gpus):
            yield Obstacle("faulty", fault.message, fault.evidence)
    if node.gpu_count is None:
        part = node.parts["gpus"]
        yield Obstacle("unknown", f"nvidia-smi {_UNREAD.get(part.status, 'lists no GPU')}.", part.detail)


def _gpu_faults(node: Inspection, gpu: Gpu) -> Iterator[Obstacle]:
    for fault in node.faults:
        if fault.severity == "fault" and fault.bus_id == gpu.bus_id:
            yield Obstacle("faulty", fault.message, fault.evidence)
    if gpu.compute_mode == "Prohibited":
        yield Obstacle("unavailable", f"GPU {gpu.index} is closed to compute work.", "Compute mode: Prohibited")


def _use(gpu: Gpu) -> Iterator[Obstacle]:
    name = f"GPU {gpu.index}"
    if gpu.mig_enabled:
        yield Obstacle("unavailable", f"{name} is in MIG mode, so only its slices can take work.", "MIG: Enabled")
        return
    computing = [process for process in gpu.processes or [] if process.compute]
    if computing:
        yield Obstacle("occupied", f"{name} is in use by {computing[0].name or 'a program'}.", _listed(gpu))
        return
    drawing_mib = sum(process.memory_mib or 0 for process in gpu.processes or [])
    reading = f"{gpu.memory_used_mib} MiB used, {gpu.utilization_percent}% load"
    if (gpu.memory_used_mib or 0) - drawing_mib > IDLE_MEMORY_MIB:
        yield Obstacle("occupied", f"{name} has memory in use by a program that is not listed.", reading)
    elif (gpu.utilization_percent or 0) > (DESKTOP_LOAD_PERCENT if gpu.processes else IDLE_LOAD_PERCENT):
        yield Obstacle("occupied", f"{name} is under load from a program that is not listed.", reading, fleeting=True)
    shares_main_memory = "GB10" in (gpu.name or "").split()
    if gpu.processes is None or gpu.utilization_percent is None:
        yield Obstacle("unknown", f"{name} does not report its processes or load.")
    elif gpu.memory_used_mib is None and not shares_main_memory:
        yield Obstacle("unknown", f"{name} does not report its memory use.")


def _slice_use(gpu: Gpu, mig_slice: MigSlice) -> Iterator[Obstacle]:
    name = f"Slice {mig_slice.index} of GPU {gpu.index}"
    instances = {process.gpu_instance for process in gpu.processes or [] if process.compute}
    if mig_slice.gpu_instance is not None and mig_slice.gpu_instance in instances:
        yield Obstacle("occupied", f"{name} is in use.", _listed(gpu))
    elif (mig_slice.memory_used_mib or 0) > IDLE_MEMORY_MIB:
        yield Obstacle("occupied", f"{name} has memory in use.", f"{mig_slice.memory_used_mib} MiB used")
    elif mig_slice.memory_used_mib is None or gpu.processes is None or None in instances:
        yield Obstacle("unknown", f"{name} does not report its use.")


def _held_count(view: SchedulerView) -> Iterator[Obstacle]:
    if not view.error and view.gpus_held and view.gpus_held < (view.gpus_total or view.gpus_held + 1):
        yield Obstacle("allocated", f"{_holds(view)}{_to_whom(view)}.", view.evidence)


def _hold(node: Inspection, gpu: Gpu, view: SchedulerView) -> Iterator[Obstacle]:
    """What a scheduler's figures say about one GPU, when it has given out less than the whole node."""
    if view.error or view.gpus_held is None or (view.gpus_total and view.gpus_held >= view.gpus_total):
        return
    name = scheduler_title(view.scheduler)
    units = len(node.units)
    if not view.gpus_held:
        if view.gpus_total is not None and view.gpus_total < units:
            reason = f"{name} offers {view.gpus_total} of the node's {units} GPUs, and does not say which."
            yield Obstacle("unknown", reason, view.evidence)
    elif not _numbered_alike(node, view):
        yield Obstacle("unknown", f"{_holds(view)}, and which ones cannot be told.", view.evidence)
    elif gpu.index in (view.held_indices or []):
        reason = f"{name} has given out GPU {gpu.index} (inferred from its own numbering){_to_whom(view)}."
        yield Obstacle("allocated", reason, view.evidence)


def _numbered_alike(node: Inspection, view: SchedulerView) -> bool:
    return (
        len(view.held_indices or []) == view.gpus_held
        and view.gpus_total == len(node.gpus)
        and not any(gpu.mig_enabled for gpu in node.gpus)
    )


def _conclude(node: Inspection, obstacles: list[Obstacle], views: list[SchedulerView]) -> Schedulability:
    if obstacles:
        return _blocked(obstacles)
    reasons = ["No compute process, load, memory use or fault."]
    for view in views:
        inferred = " (inferred from its own numbering)" if view.gpus_held else ""
        reasons.append(f"{scheduler_title(view.scheduler)} says that it is free{inferred}.")
    if not views:
        reasons.append("No scheduler runs on the node.")
    if node.xids is None:
        reasons.append("The kernel log could not be read, so Xids were not checked.")
    return Schedulability(status="available", reasons=reasons, evidence=[v.evidence for v in views if v.evidence])


def _blocked(obstacles: list[Obstacle]) -> Schedulability:
    obstacles = _in_order(obstacles)
    return Schedulability(
        status=obstacles[0].status,
        reasons=[obstacle.reason for obstacle in obstacles],
        evidence=list(dict.fromkeys(obstacle.evidence for obstacle in obstacles if obstacle.evidence)),
    )


def _in_order(obstacles: list[Obstacle]) -> list[Obstacle]:
    return sorted(dict.fromkeys(obstacles), key=lambda obstacle: PRECEDENCE.index(obstacle.status))


def _holds(view: SchedulerView) -> str:
    total = f" of {view.gpus_total}" if view.gpus_total else ""
    return f"{scheduler_title(view.scheduler)} has given out {view.gpus_held}{total} GPUs here"


def _to_whom(view: SchedulerView) -> str:
    more = f" and {len(view.holders) - 3} more" if len(view.holders) > 3 else ""
    return f", to {', '.join(view.holders[:3])}{more}" if view.holders else ""


def _listed(gpu: Gpu) -> str:
    return "; ".join(f"pid {process.pid} {process.name}" for process in (gpu.processes or [])[:4])
