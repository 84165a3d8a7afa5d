"""Lays out a test's bandwidth curve as a picture that needs no script, so that it survives mail and print."""

import math
from dataclasses import dataclass

from clusterhub.nccl.result import TestResult
from clusterhub.nccl.wording import size_text

# The plot's edges, in the 700 x 260 box that the template draws.
LEFT, RIGHT, TOP, BOTTOM = 52, 676, 22, 222
MOST_SIZE_LABELS = 8

Point = tuple[float, float]


@dataclass(frozen=True)
class Curve:
    measured: list[Point]
    band: list[Point]  # Its outline. Empty where there is no reference.
    size_ticks: list[tuple[float, str]]
    bandwidth_ticks: list[tuple[float, str]]


def curve_of(result: TestResult) -> Curve | None:
    rows = [row for row in result.sizes if row.size_bytes > 0]
    if not rows:
        return None
    bands = [result.expected.band_at(row.size_bytes) for row in rows] if result.expected else []
    highest = max([*(row.busbw_gb_s for row in rows), *(high for _, high in bands)]) or 1
    step = _round_step(highest / 5)
    steps = math.ceil(highest / step)
    first, last = math.log2(rows[0].size_bytes), math.log2(rows[-1].size_bytes)

    def x(size: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((math.log2(size) - first) / (last - first) if last > first else 0.5), 1)

    def y(gb_s: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * gb_s / (steps * step), 1)

    # A single size would give a band with no width.
    xs = [x(row.size_bytes) for row in rows] if last > first else [LEFT, RIGHT]
    edges = list(zip(xs, bands if last > first else bands[:1] * 2, strict=False))
    powers = range(math.floor(last), math.ceil(first) - 1, -max(math.ceil((last - first) / MOST_SIZE_LABELS), 1))
    return Curve(
        measured=[(x(row.size_bytes), y(row.busbw_gb_s)) for row in rows],
        band=[(at, y(high)) for at, (_, high) in edges] + [(at, y(low)) for at, (low, _) in reversed(edges)],
        size_ticks=[(x(size), size_text(size)) for size in [2**power for power in powers] or [rows[-1].size_bytes]],
        bandwidth_ticks=[(y(tick * step), f"{tick * step:g}") for tick in range(steps + 1)],
    )


def _round_step(least: float) -> float:
    magnitude = 10.0 ** math.floor(math.log10(least))
    return next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= least)
