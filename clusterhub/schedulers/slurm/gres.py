"""Slurm's two ways of counting GPUs: GRES (`gpu:a100:4(IDX:0-3)`) and TRES (`gres/gpu:a100=4`)."""

import re
from collections import Counter
from dataclasses import dataclass

_ITEM = re.compile(r"((?:\(null\)|[^,()])+)(?:\(([^()]*)\))?")
_COUNT = re.compile(r"([0-9]{1,18})([KMGT]?)")
_INDEX_RANGE = re.compile(r"([0-9]{1,3})(?:-([0-9]{1,3}))?")
_TRES_GPUS = re.compile(r"gres/gpu(?::([^=]+))?=([0-9]{1,9})")
_PARTS_OF_A_GPU = ("shard", "mps")


@dataclass(frozen=True)
class Gres:
    name: str
    type: str
    count: int
    detail: str

    @property
    def indices(self) -> list[int] | None:
        """Slurm's own numbers of the devices in use, or None where it gives only a count."""
        if not self.count:
            return []
        if "/" in self.detail:  # Shards: used/total for each GPU in turn.
            shares = [share.partition("/")[0] for share in self.detail.split(",")]
            return [index for index, used in enumerate(shares) if used not in ("0", "-")] or None
        spans = [_INDEX_RANGE.fullmatch(span) for span in self.detail.removeprefix("IDX:").split(",")]
        if not self.detail.startswith("IDX:") or not all(spans):
            return None
        ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
        return [index for each in ranges for index in each] if sum(map(len, ranges)) <= self.count else None


def parse_gres(text: str) -> list[Gres]:
    found = []
    for item in _ITEM.finditer(text):
        name, *rest = item[1].strip().split(":")
        rest = [part for part in rest if part != "no_consume"]
        count = _COUNT.fullmatch(rest[-1]) if rest else None
        amount = int(count[1]) * 1024 ** " KMGT".index(count[2] or " ") if count else 1
        kind = ":".join(rest[:-1] if count else rest)
        found.append(Gres(name, kind.replace("(null)", ""), amount, item[2] or ""))
    return found


def gpus_by_type(gres: list[Gres]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for item in gres:
        if item.name == "gpu":
            counts[item.type] += item.count
    return dict(counts)


def shared_parts(gres: list[Gres]) -> list[Gres]:
    """Shards and MPS shares in use. A GPU with any of them cannot be given out whole."""
    return [item for item in gres if item.name in _PARTS_OF_A_GPU and item.count]


def tres_gpus(text: str) -> int | None:
    """The GPUs in a TRES list, or None if it does not mention them. The typed counts repeat the plain one."""
    counts = {match[1]: int(match[2]) for item in text.split(",") if (match := _TRES_GPUS.fullmatch(item))}
    return counts.get(None, sum(counts.values())) if counts else None
