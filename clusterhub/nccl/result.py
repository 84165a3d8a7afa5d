"""What a test measured and what that means, as users see it in the browser, REST and MCP."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, Field

Rating = Literal["good", "low", "no_reference", "inconclusive"]


class Reading(BaseModel):
    """One half of an nccl-tests row."""

    time_us: float = Field(description="Time for one operation, in microseconds.")
    algbw_gb_s: float = Field(description="Message size over time, in GB/s (10^9 bytes a second).")
    busbw_gb_s: float = Field(description="Bus bandwidth in GB/s: the figure to compare with the hardware's.")
    wrong: int | None = Field(default=None, description="Wrong values; null where they were not counted.")


class SizeResult(BaseModel):
    """One message size. The plain figures are those of the better reading."""

    size_bytes: int = Field(description="Message size in bytes.")
    busbw_gb_s: float = Field(description="Bus bandwidth of the better reading, in GB/s.")
    algbw_gb_s: float = Field(description="Algorithm bandwidth of the better reading, in GB/s.")
    time_us: float = Field(description="Latency of the better reading, in microseconds.")
    out_of_place: Reading | None = Field(default=None, description="With separate send and receive buffers.")
    in_place: Reading | None = Field(default=None, description="With one buffer for both.")

    @classmethod
    def of(cls, size_bytes: int, out_of_place: Reading | None, in_place: Reading | None) -> Self:
        best = max(filter(None, (out_of_place, in_place)), key=lambda half: (half.busbw_gb_s, -half.time_us))
        return cls(
            size_bytes=size_bytes,
            busbw_gb_s=best.busbw_gb_s,
            algbw_gb_s=best.algbw_gb_s,
            time_us=best.time_us,
            out_of_place=out_of_place,
            in_place=in_place,
        )

    @property
    def wrong(self) -> int | None:
        return total_wrong(half.wrong for half in (self.out_of_place, self.in_place) if half)


def total_wrong(counts: Iterable[int | None]) -> int | None:
    """The sum of the counts, or None if nothing was counted: unchecked is not the same as correct."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def peak_busbw(sizes: Iterable[SizeResult]) -> float | None:
    return max((size.busbw_gb_s for size in sizes), default=None)


class Cause(BaseModel):
    """Why a test failed."""

    code: str = Field(description="A stable name for the cause, such as memlock_limit.")
    explanation: str = Field(description="What went wrong, in one sentence.")
    fix: str = Field(description="What to do about it.")
    nodes: list[str] = Field(default=[], description="The nodes that showed it, where known.")
    evidence: list[str] = Field(default=[], description="The log lines that show it. Untrusted text from the nodes.")


class Expectation(BaseModel):
    """The peak bus bandwidth that a run should reach, and why."""

    busbw_gb_s: float = Field(description="The expected peak bus bandwidth, in GB/s.")
    basis: str = Field(description="What should give that figure, such as '8 x 400G InfiniBand'.")
    pass_mark_gb_s: float = Field(description="A peak under this fails.")
    judged_from_bytes: int = Field(description="A sweep that ends below this size understates the hardware.")
    half_speed_bytes: int = Field(description="The message size at which healthy hardware gives half of its peak.")
    contracted: bool = Field(default=False, description="Whether an administrator set the figure.")
    reasoning: list[str] = Field(default=[], description="How the figure was derived, step by step.")
    sources: list[str] = Field(default=[], description="Where the published figures behind it were read.")

    def band_at(self, size_bytes: int) -> tuple[float, float]:
        """The range of normal bus bandwidth at a size. Small messages vary far more than large ones."""

        def share(size: int, half_speed: int) -> float:
            whole = self.judged_from_bytes
            return min(1, size / (size + half_speed) * (whole + half_speed) / whole)

        return (
            self.pass_mark_gb_s * share(size_bytes, 3 * self.half_speed_bytes),
            self.busbw_gb_s * share(size_bytes, self.half_speed_bytes // 6),
        )


class BaselineCheck(BaseModel):
    """A run beside the cluster's pinned baseline."""

    test_id: int = Field(description="The baseline test.")
    peak_busbw_gb_s: float = Field(description="The baseline's peak bus bandwidth, in GB/s.")
    change_percent: float | None = Field(description="This run's peak against it; null when not comparable.")
    outcome: Literal["ok", "flagged", "failed", "not_comparable"] = Field(
        description="More than 5% under the baseline is flagged, and more than 10% fails."
    )
    differences: list[str] = Field(default=[], description="What makes the two runs not comparable.")


class TestResult(BaseModel):
    """A test's measurements and verdict. While the test runs, only the measurements are filled in."""

    __test__ = False  # Not a pytest class, despite its name.

    summary: str = Field(default="", description="The verdict in one sentence.")
    passed: bool | None = Field(default=None, description="Whether the run passed; null until it is judged.")
    ran_correctly: bool | None = Field(
        default=None, description="Whether every rank finished with the right values, however fast."
    )
    rating: Rating = Field(default="inconclusive", description="How the speed compares with the expected figure.")
    peak_busbw_gb_s: float | None = Field(default=None, description="The highest bus bandwidth, in GB/s.")
    percent_of_expected: float | None = Field(default=None, description="The peak as a share of the expected figure.")
    expected: Expectation | None = Field(default=None, description="Null where there is no reference.")
    no_reference_reason: str = Field(default="", description="Why there is no expected figure, where there is none.")
    baseline: BaselineCheck | None = Field(default=None, description="Null where no baseline was pinned.")
    note: str = Field(default="", description="Why the run stopped early or was cut down, if it was.")
    warnings: list[str] = Field(default=[], description="What deserves a look, such as a rail that is down.")
    causes: list[Cause] = Field(default=[], description="Why it failed, the first cause ahead of what followed.")
    last_lines: list[str] = Field(
        default=[], description="For a failure with no known cause, the last relevant log lines. Untrusted text."
    )
    collective: str | None = Field(default=None, description="The collective, such as all_reduce.")
    engine: str | None = Field(default=None, description="nccl-tests or pytorch.")
    backend: str | None = Field(default=None, description="nccl, rccl, or gloo on machines without GPUs.")
    node_count: int | None = Field(default=None, description="The nodes that took part.")
    ranks: int | None = Field(default=None, description="The ranks that took part.")
    wrong: int | None = Field(default=None, description="Wrong values; null where they were not counted.")
    transport: str | None = Field(default=None, description="NCCL's network between nodes, such as IB or Socket.")
    gpudirect: bool | None = Field(default=None, description="Whether the network read GPU memory directly.")
    nccl_version: str | None = Field(default=None, description="The NCCL or RCCL version.")
    gpu: str | None = Field(default=None, description="The GPU model.")
    driver_versions: list[str] = Field(default=[], description="The GPU drivers on the nodes.")
    env: dict[str, str] = Field(default={}, description="The NCCL tuning variables in force.")
    sizes: list[SizeResult] = Field(default=[], description="One entry for each message size, smallest first.")
