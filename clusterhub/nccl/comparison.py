"""Two runs side by side: what differed between them, and whether the later one fell behind."""

from collections.abc import Iterable
from typing import Literal

from clusterhub.nccl.result import BaselineCheck, TestResult, peak_busbw
from clusterhub.nccl.wording import size_text

FLAG_PERCENT, FAIL_PERCENT = 5, 10


def conditions(result: TestResult) -> dict[str, str]:
    """What must be equal for one run to be held to another."""
    sizes = result.sizes
    span = f"{len(sizes)}, {size_text(sizes[0].size_bytes)} to {size_text(sizes[-1].size_bytes)}" if sizes else None
    facts = {
        "Collective": result.collective,
        "Engine": result.engine,
        "Node count": result.node_count,
        "Ranks": result.ranks,
        "Sizes": span,
    }
    return {name: str(value) for name, value in (facts | result.env).items() if value is not None}


def circumstances(result: TestResult) -> dict[str, str]:
    """What may change from a baseline, and so may explain a difference."""
    gpudirect = {True: "on", False: "off", None: None}[result.gpudirect]
    facts = {
        "GPU": result.gpu,
        "Driver": ", ".join(result.driver_versions),
        "Backend": result.backend,
        "NCCL": result.nccl_version,
        "Transport": result.transport,
        "GPUDirect": gpudirect,
    }
    return {name: value for name, value in facts.items() if value}


def differing(facts: list[dict[str, str]]) -> dict[str, list[str | None]]:
    """Each fact on which the runs do not all agree, with every run's value."""
    names = dict.fromkeys(name for run in facts for name in run)
    values = {name: [run.get(name) for run in facts] for name in names}
    return {name: each for name, each in values.items() if len(set(each)) > 1}


def change_percent(value: float | None, reference: float | None) -> float | None:
    return round((value / reference - 1) * 100, 2) if value is not None and reference else None


def check_baseline(result: TestResult, baseline: TestResult, test_id: int, *, cut_short: bool) -> BaselineCheck:
    """A run that slowness cut short is compared on the sizes that it reached, or slowness would excuse itself."""
    if cut_short and result.sizes:
        baseline = _up_to(baseline, (size.size_bytes for size in result.sizes))
    differences = [
        f"{name}: {now or 'not set'}, against {then or 'not set'} in the baseline"
        for name, (now, then) in differing([conditions(result), conditions(baseline)]).items()
    ]
    reference = peak_busbw(baseline.sizes)
    change = None if differences else change_percent(result.peak_busbw_gb_s, reference)
    return BaselineCheck(
        test_id=test_id,
        peak_busbw_gb_s=reference or 0,
        change_percent=change,
        outcome=_outcome(change),
        differences=differences,
    )


def _up_to(baseline: TestResult, sizes: Iterable[int]) -> TestResult:
    reached = set(sizes)
    common = [size for size in baseline.sizes if size.size_bytes in reached]
    return baseline.model_copy(update={"sizes": common or baseline.sizes})


def _outcome(change: float | None) -> Literal["ok", "flagged", "failed", "not_comparable"]:
    if change is None:
        return "not_comparable"
    return "failed" if change < -FAIL_PERCENT else "flagged" if change < -FLAG_PERCENT else "ok"
