"""`scontrol -d show node`: each node's state and its use of GPUs."""

import re
from dataclasses import dataclass

from clusterhub.schedulers.slurm.gres import Gres, gpus_by_type, parse_gres, shared_parts, tres_gpus
from clusterhub.schedulers.slurm.records import names, number, records

# Without -d, slurmctld does not send GresUsed.
COMMAND = "scontrol -a -d -o show node"

# Old releases abbreviate flags to one character after the state.
_MARKS = {
    "*": "NOT_RESPONDING",
    "~": "POWERED_DOWN",
    "#": "POWERING_UP",
    "!": "POWER_DOWN",
    "%": "POWERING_DOWN",
    "$": "MAINTENANCE",
    "@": "REBOOT_REQUESTED",
    "^": "REBOOT_ISSUED",
    "-": "PLANNED",
}
_EVIDENCE = ("NodeName", "State", "Gres", "GresUsed", "AllocTRES", "Owner", "ReservationName", "Reason")
_SIGNATURE = re.compile(r"\[[^\[\]]*@[0-9][^\[\]]*\]$")


@dataclass(frozen=True)
class SlurmNode:
    name: str
    hostname: str
    address: str
    state: list[str]
    reason: str | None
    reservation: str | None
    owner: str | None
    """The user whose jobs alone may share it, under --exclusive=user."""
    partitions: list[str]
    gpu_types: dict[str, int]
    gpus_held: int | None
    """None where Slurm does not say."""
    held_indices: list[int] | None
    """In Slurm's device order; None where it gives only a count."""
    cpus_free: int | None
    memory_free_mib: int | None
    evidence: str

    @property
    def gpus_total(self) -> int:
        return sum(self.gpu_types.values())


def parse_nodes(text: str) -> list[SlurmNode]:
    return [_node(fields) for fields in records(text, "NodeName")]


def _node(fields: dict[str, str]) -> SlurmNode:
    name = fields["NodeName"]
    state = _state(fields.get("State", "UNKNOWN"))
    gpu_types = gpus_by_type(parse_gres(fields.get("Gres", "")))
    held, indices = _gpus_held(fields, state)
    return SlurmNode(
        name=name,
        hostname=fields.get("NodeHostName", name),
        address=fields.get("NodeAddr", name),
        state=state,
        reason=_SIGNATURE.sub("", fields.get("Reason", "")).strip() or None,
        reservation=fields.get("ReservationName"),
        owner=fields.get("Owner"),
        partitions=names(fields.get("Partitions")),
        gpu_types=gpu_types,
        gpus_held=held,
        held_indices=indices if gpu_types else [],
        cpus_free=_left(fields.get("CPUEfctv") or fields.get("CPUTot"), fields.get("CPUAlloc")),
        memory_free_mib=_left(fields.get("RealMemory"), fields.get("AllocMem"), fields.get("MemSpecLimit", "0")),
        evidence=" ".join(f"{key}={fields[key]}" for key in _EVIDENCE if key in fields)[:1000],
    )


def _state(text: str) -> list[str]:
    words = re.findall(r"[A-Z_]+|[^+\s]", text.upper())
    return [_MARKS.get(word, word) for word in words] or ["UNKNOWN"]


def _gpus_held(fields: dict[str, str], state: list[str]) -> tuple[int | None, list[int] | None]:
    used = parse_gres(fields.get("GresUsed", ""))
    if gpus_by_type(used):
        return _in_use(used)
    # TRES mention GPUs only on sites that account for them, so their absence alone proves nothing.
    if tres_gpus(fields.get("CfgTRES", "")) is not None:
        allocated = fields.get("AllocTRES", "")
        in_parts = "gres/shard" in allocated or "gres/mps" in allocated
        return (None if in_parts else tres_gpus(allocated) or 0), None
    has_no_job = state[0] == "IDLE" or fields.get("CPUAlloc") == "0"
    return (0 if has_no_job else None), None


def _in_use(used: list[Gres]) -> tuple[int | None, list[int] | None]:
    whole, parts = [item for item in used if item.name == "gpu"], shared_parts(used)
    if any(part.indices is None for part in parts):
        return None, None
    shared = {index for part in parts for index in part.indices or []}
    if any(item.indices is None for item in whole):
        return sum(item.count for item in whole) + len(shared), None
    indices = shared | {index for item in whole for index in item.indices or []}
    count = sum(item.count for item in whole)
    return (len(indices), sorted(indices)) if len(indices) >= count else (count, None)


def _left(total: str | None, *taken: str | None) -> int | None:
    amounts = [number(text) for text in (total, *taken)]
    known = [amount for amount in amounts if amount is not None]
    return known[0] - sum(known[1:]) if len(known) == len(amounts) else None
