"""What happened to a node between two readings, one from before a load and one from after it."""

from collections.abc import Callable, Iterator

from pydantic import BaseModel, Field

from clusterhub.probes.gpu import Fault, Gpu
from clusterhub.probes.inspection import Inspection

_FULL_COUNTER = 255  # InfiniBand's link_downed has eight bits, and stays there.
_THERMAL = {"hw_thermal_slowdown", "sw_thermal_slowdown"}
_REPLACE = "Ask for the hardware to be replaced."
_CABLE = "Have its cable, transceivers and switch port checked."


class Strain(BaseModel):
    faults: list[Fault] = Field([], description="What went wrong between the readings.")
    unchecked: list[str] = Field([], description="What the readings cannot tell, and why.")


def strain_between(before: Inspection, after: Inspection) -> Strain:
    elapsed = (after.observed_at - before.observed_at).total_seconds()
    if after.uptime_seconds is not None and after.uptime_seconds < elapsed:  # Its counters started again, too.
        evidence = f"Up for {after.uptime_seconds:.0f} s"
        return Strain(faults=[Fault(code="rebooted", message="The node rebooted.", fix=_REPLACE, evidence=evidence)])
    later = {gpu.bus_id: gpu for gpu in after.gpus}
    pairs = [(gpu, later.get(gpu.bus_id)) for gpu in before.gpus]
    found = [
        *_xids(before, after),
        *_links(before, after),
        *(finding for old, new in pairs for finding in _gpu(old, new)),
    ]
    return Strain(
        faults=[finding for finding in found if isinstance(finding, Fault)],
        unchecked=list(dict.fromkeys(finding for finding in found if isinstance(finding, str))),
    )


def _xids(before: Inspection, after: Inspection) -> Iterator[Fault | str]:
    if before.is_cpu_node:
        return
    if before.xids is None or after.xids is None:
        yield "new Xids (the kernel log could not be read)"
        return
    # Each kind of event keeps only its last line, and a line holds its time, so a repeat is a new line as well.
    old_lines = {xid.line for xid in before.xids}
    for xid in after.xids:
        if xid.line not in old_lines:
            event = "fell off the bus" if xid.code is None else f"logged {xid.kind} {xid.code}"
            device = next((f"GPU {gpu.index}" for gpu in before.gpus if gpu.bus_id == xid.bus_id), xid.bus_id)
            yield Fault(code="xid", message=f"{device} {event}.", fix=xid.advice, evidence=xid.line, bus_id=xid.bus_id)


def _links(before: Inspection, after: Inspection) -> Iterator[Fault | str]:
    later = {port.name: port for port in after.ports}
    for old in before.rdma_ports:
        new = later.get(old.name)
        was, now = old.errors.get("link_downed"), new.errors.get("link_downed") if new else None
        if new is None or not new.active:
            evidence = f"State: {old.state} before, {new.state if new else 'absent'} after"
            yield Fault(code="port_down", message=f"{old.name} went down.", fix=_CABLE, evidence=evidence)
        elif was is None or now is None or was == now == _FULL_COUNTER:
            yield "link flaps (a port's counter is missing or full)"
        elif now > was:
            evidence = f"link_downed: {was} before, {now} after"
            yield Fault(code="link_flap", message=f"{old.name} lost its link.", fix=_CABLE, evidence=evidence)


def _gpu(old: Gpu, new: Gpu | None) -> Iterator[Fault | str]:
    def fault(code: str, problem: str, fix: str, evidence: str) -> Fault:
        return Fault(code=code, message=f"GPU {old.index} {problem}.", fix=fix, evidence=evidence, bus_id=old.bus_id)

    if new is None:
        yield fault("gpu_lost", "stopped answering", _REPLACE, "nvidia-smi listed it before, and not after")
        return

    def growth(counter: Callable[[Gpu], int | None]) -> int | None:
        was, now = counter(old), counter(new)
        return None if was is None or now is None else max(now - was, 0)

    # Without persistence mode the driver unloads when idle and forgets its own count, so the lifetime one counts too.
    errors = [growth(lambda gpu: gpu.ecc_uncorrectable), growth(lambda gpu: gpu.ecc_uncorrectable_lifetime)]
    if most := max(count or 0 for count in errors):
        yield fault("ecc_uncorrectable", "had uncorrected memory errors", _REPLACE, f"{most} more than before")
    elif errors == [None, None]:
        yield "memory errors (ECC is off or not reported)"

    slowed_us = growth(lambda gpu: gpu.thermal_slowdown_us)
    if slowed_us or _THERMAL & set(new.clock_events):
        evidence = f"{slowed_us / 1e6:g} s more in thermal slowdown" if slowed_us else ", ".join(new.clock_events)
        yield fault("thermal_slowdown", "slowed down to stay cool", "Have the node's cooling checked.", evidence)
    elif slowed_us is None:
        yield "thermal slowdown that has since ended (this driver does not count it)"

    was, now = (gpu.nvlink.active_links if gpu.nvlink else None for gpu in (old, new))
    if was is not None and now is not None and now < was:
        yield fault("nvlink_down", "lost an NVLink", _REPLACE, f"Active links: {was} before, {now} after")
