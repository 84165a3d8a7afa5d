"""Fits nccl-tests into the time allowed.

It warms up every size before its first row, so on a slow link a sweep to 8 GiB would print nothing at all. A short
pilot gives the speed, and each sweep then goes only as far as the last one says will fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from clusterhub.nccl.options import MIB
from clusterhub.nccl.result import SizeResult

ITERATIONS = (20, 10, 5, 3)
"""nccl-tests' default, and what is tried before a size is given up."""
SAFETY = 1.25


@dataclass(frozen=True, kw_only=True)
class Sweep:
    collective: str = "all_reduce"
    min_bytes: int
    max_bytes: int
    factor: int = 2
    iterations: int = ITERATIONS[0]

    @property
    def sizes(self) -> list[int]:
        return [size for step in range(64) if (size := self.min_bytes * self.factor**step) <= self.max_bytes]

    def after(self, done: "Sweep") -> "Sweep | None":
        """The sizes of this sweep that are above those done."""
        start = done.sizes[-1] * self.factor
        return replace(self, min_bytes=start) if start <= self.max_bytes else None


@dataclass(frozen=True)
class Pace:
    """How long things took in one sweep. It errs on the slow side, since bandwidth grows with size."""

    start_seconds: float
    latency_seconds: float
    seconds_per_byte: float

    @classmethod
    def of(cls, sweep: Sweep, rows: Sequence[SizeResult], seconds: float) -> "Pace":
        per_byte = _seconds_each(rows[-1]) / max(rows[-1].size_bytes, 1)
        latency = max(_seconds_each(rows[0]) - per_byte * rows[0].size_bytes, 0)
        measuring = sum(map(_seconds_each, rows)) * _operations(sweep.iterations)
        return cls(max(seconds - measuring, 0), latency, per_byte)

    def seconds_for(self, sweep: Sweep) -> float:
        one_of_each = sum(self.latency_seconds + size * self.seconds_per_byte for size in sweep.sizes)
        return (self.start_seconds + one_of_each * _operations(sweep.iterations)) * SAFETY

    def fit(self, wanted: Sweep, seconds: float) -> Sweep | None:
        """The most of `wanted` that fits in the time."""
        fewer_iterations = [replace(wanted, iterations=count) for count in ITERATIONS]
        fewer_sizes = [replace(fewer_iterations[-1], max_bytes=size) for size in reversed(wanted.sizes[:-1])]
        return next((sweep for sweep in fewer_iterations + fewer_sizes if self.seconds_for(sweep) <= seconds), None)


def pilot_for(wanted: Sweep, seconds: float) -> Sweep | None:
    """A sweep that takes under a third of the time at 100 Mbit/s, or None if `wanted` is as small as that."""
    largest = 16 * MIB if seconds >= 120 else MIB
    if wanted.max_bytes <= largest // 4:
        return None
    return replace(wanted, min_bytes=largest // 16, max_bytes=min(largest, wanted.max_bytes), factor=4, iterations=2)


def seconds_to_next_row(row: SizeResult) -> float:
    """The most that a sweep which is slow, and not hung, stays silent after this row."""
    return 1 + _seconds_each(row) * 2 * _operations(ITERATIONS[0]) * SAFETY


def _seconds_each(row: SizeResult) -> float:
    """The slower of the two readings."""
    return max(half.time_us for half in (row.out_of_place, row.in_place, row) if half) / 1e6


def _operations(iterations: int) -> int:
    """For each size: a warm-up, and in each half one to get in step, the timed ones and a checked one."""
    return 1 + 2 * (iterations + 2)
