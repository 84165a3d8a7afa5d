"""The bar that a run is held to: the derived or contracted figure, its margin, and the size from which it holds."""

import math
from dataclasses import dataclass

from clusterhub.nccl.expected.figures import FIGURES
from clusterhub.nccl.expected.hardware import Hardware
from clusterhub.nccl.expected.rules import Figure, NoReference, derive
from clusterhub.nccl.launch import Shape
from clusterhub.nccl.options import DEFAULT_MAX_BYTES
from clusterhub.nccl.result import Expectation, TestResult

DEFAULT_MARGIN_PERCENT = 15
_PLATEAU = 24  # At this many times the half-speed size, a curve is within 4% of its peak.


@dataclass(frozen=True, kw_only=True)
class Standard:
    """What a cluster's administrator holds it to."""

    contracted_gb_s: float | None = None
    margin_percent: float = DEFAULT_MARGIN_PERCENT
    baseline: TestResult | None = None
    baseline_id: int = 0


def expect(hardware: Hardware, shape: Shape, margin_percent: float = DEFAULT_MARGIN_PERCENT) -> Expectation | None:
    """What the hardware should give, or None where no figure is published."""
    try:
        return expectation(derive(hardware, shape), shape, margin_percent)
    except NoReference:
        return None


def contracted(busbw_gb_s: float, shape: Shape, margin_percent: float) -> Expectation:
    figure = Figure(busbw_gb_s, "the contract", ["An administrator set this figure for the cluster's all-reduce."])
    return expectation(figure, shape, margin_percent).model_copy(update={"contracted": True})


def half_speed_size(busbw_gb_s: float, shape: Shape) -> int:
    """The message that spends as long on the fixed cost of an operation as on the links."""
    latency = FIGURES.latency_us
    latency_us = latency.one_node if shape.nodes == 1 else latency.across_nodes + latency.per_rank * shape.ranks
    return math.ceil(busbw_gb_s * latency_us * 1000)


def full_speed_size(half_speed_bytes: int) -> int:
    return 1 << (_PLATEAU * half_speed_bytes).bit_length()


def share_of_peak(size_bytes: int, half_speed_bytes: int) -> float:
    """How much of its peak a healthy curve has reached at this size."""
    return min(1, size_bytes / (size_bytes + half_speed_bytes) * (_PLATEAU + 1) / _PLATEAU)


def expectation(figure: Figure, shape: Shape, margin_percent: float) -> Expectation:
    half_speed_bytes = half_speed_size(figure.busbw_gb_s, shape)
    pass_mark = figure.busbw_gb_s * (1 - margin_percent / 100)
    return Expectation(
        busbw_gb_s=round(figure.busbw_gb_s, 3),
        basis=figure.basis,
        pass_mark_gb_s=round(pass_mark, 3),
        judged_from_bytes=min(full_speed_size(half_speed_bytes), DEFAULT_MAX_BYTES),
        half_speed_bytes=half_speed_bytes,
        reasoning=[*figure.reasoning, f"A peak under {100 - margin_percent:g}% of that, {pass_mark:.4g} GB/s, fails."],
        sources=figure.sources,
    )
