"""Finds GPU and NVSwitch events in the kernel log, and says what each calls for."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from clusterhub.probes.inspection import Xid
from clusterhub.probes.sections import bus_address, excerpt

# A reset leaves no line in the log, so a GPU that has answered normally for this long since an event is trusted again.
RECENT = timedelta(hours=24)
MAX_EVENTS = 100

Action = Literal["reboot", "reset_gpu", "service", "restart_application", "none"]
_REMEDIES: dict[Action, str] = {
    "reboot": "Reboot the node. If it happens again, ask for the hardware to be replaced.",
    "reset_gpu": "Reset the GPU or reboot the node. If it happens again, ask for the hardware to be replaced.",
    "service": "Take the node out of use and have the hardware checked.",
    "restart_application": "Restart the program that hit it. The GPU is sound.",
    "none": "Nothing needs doing now.",
}
_GRAVE = ("reboot", "reset_gpu", "service")
# The actions follow NVIDIA's Xid catalogue.
_XIDS: dict[int, tuple[Action, str]] = {
    **dict.fromkeys(
        (8, 11, 25, 32, 39, 40, 41, 68, 69), ("restart_application", "A program's work on the GPU failed.")
    ),
    **dict.fromkeys((46, 62, 110, 136, 143, 155, 156, 158), ("reset_gpu", "The GPU hit an internal error.")),
    **dict.fromkeys((119, 120), ("reset_gpu", "The GPU's system processor (GSP) failed or stopped answering.")),
    **dict.fromkeys((48, 171, 172), ("reset_gpu", "A memory error could not be corrected.")),
    13: ("restart_application", "A program raised an exception on the GPU."),
    31: ("restart_application", "A program used an invalid GPU address."),
    43: ("none", "A program's own fault stopped its work."),
    45: ("none", "The driver cleaned up after a program ended or an earlier error."),
    54: ("service", "The GPU's auxiliary power is not connected."),
    63: ("none", "A memory row was marked for remapping, which takes effect at the next reset."),
    64: ("reset_gpu", "A bad memory row could not be remapped."),
    74: ("service", "An NVLink failed."),
    79: ("reboot", "The GPU fell off the bus."),
    92: ("none", "Memory errors are being corrected at a high rate."),
    94: ("restart_application", "A memory error was contained to one program."),
    95: ("reset_gpu", "A memory error could not be contained."),
    109: ("reset_gpu", "A context switch timed out."),
    121: ("none", "An error on the link to the CPU was corrected."),
    137: ("none", "A program made an invalid access over NVLink."),
    140: ("reset_gpu", "A memory error could not be recovered from."),
}
_UNLISTED = "ClusterHub has no advice on this code: look it up in NVIDIA's Xid catalogue."
_NVLINK5_XIDS = range(144, 151)

_EVENT = re.compile(r"\b(S?Xid) \((?:PCI:)?([0-9a-fA-F:.]{7,20})\): (\d{1,6})\b")
_OFF_BUS = re.compile(r"The NVIDIA GPU ([0-9a-fA-F:.]{7,20})\s.{0,300}?fallen off the bus")
_CONTINUATION = re.compile(r"\n(?=[^\n]{0,80}NVRM: (?:\(PCI ID|fallen off the bus and))")
_COUNT = re.compile(r"(\d{1,9})x ")
_STAMP = re.compile(r"\[ *(?:(\d{1,9}\.\d+)|(\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}))\]")


def parse_xids(text: str, now: datetime, uptime_seconds: float | None) -> list[Xid]:
    """One entry for each kind of event on each device, alarming ones first. A line may start with a count, as `3x`."""
    lines = [line[:1000] for line in _CONTINUATION.sub(" ", text).splitlines()]
    loads = [_time(line, now, uptime_seconds) for line in lines if "NVRM: loading NVIDIA" in line]
    # Loading the driver starts every GPU afresh.
    since = max([now - RECENT, *filter(None, loads)])
    events: dict[tuple[str, int | None, str], Xid] = {}
    for line in lines:
        if event := _event(line, _time(line, now, uptime_seconds), since):
            key = (event.kind, event.code, event.bus_id)
            if earlier := events.get(key):
                count = earlier.count + event.count
                event = max(event, earlier, key=_weight)
                event.count = count
            events[key] = event
    return sorted(events.values(), key=_weight, reverse=True)[:MAX_EVENTS]


def _weight(event: Xid) -> tuple[bool, bool, float]:
    return event.alarming, event.action in _GRAVE, event.at.timestamp() if event.at else 0


def _event(line: str, at: datetime | None, since: datetime) -> Xid | None:
    counted = _COUNT.match(line)
    kind: Literal["Xid", "SXid", "off_bus"]
    if match := _EVENT.search(line):
        kind, device, code = "SXid" if match[1] == "SXid" else "Xid", match[2], int(match[3])
    elif match := _OFF_BUS.search(line):
        kind, device, code = "off_bus", match[1], None
    else:
        return None
    cause = re.search(r"caused by previous Xid (\d{1,6})", line)
    action, meaning = _meaning(kind, code, line)
    return Xid(
        kind=kind,
        code=code,
        bus_id=bus_address(device),
        count=int(counted[1]) if counted else 1,
        at=at,
        action=action,
        advice=meaning if meaning == _UNLISTED else f"{meaning} {_REMEDIES[action]}",
        caused_by=int(cause[1]) if cause else None,
        alarming=action in _GRAVE and (at is None or at >= since),
        line=excerpt(line[counted.end() :] if counted else line),
    )


def _meaning(kind: str, code: int | None, line: str) -> tuple[Action, str]:
    fatal = bool(re.search(r"(?<![\w-])Fatal\b", line))
    if code is None:
        return _XIDS[79]
    if kind == "SXid":
        return ("reboot", "An NVSwitch hit a fatal error.") if fatal else ("none", "An NVSwitch logged an error.")
    if code in _NVLINK5_XIDS:
        return (
            ("reset_gpu", "An NVLink hit a fatal error.") if fatal else ("none", "An NVLink recovered from an error.")
        )
    if code == 154:
        wanted = line.rpartition(" to ")[2]
        if "(None)" in wanted:
            return "none", "The driver no longer asks for recovery."
        return "reboot" if "Reboot" in wanted else "reset_gpu", "The driver asks for recovery."
    return _XIDS.get(code, ("none", _UNLISTED))


def _time(line: str, now: datetime, uptime_seconds: float | None) -> datetime | None:
    stamp = _STAMP.search(line[:60])
    if stamp and stamp[2]:
        with suppress(ValueError):
            return datetime.strptime(stamp[2], "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC)
    # The log's clock drifts a little from the uptime. Far past it, they are different clocks, as in a container.
    elif stamp and uptime_seconds is not None and -600 < (age := uptime_seconds - float(stamp[1])) < 1e9:
        return now - timedelta(seconds=max(age, 0))
    return None
