"""The verdict in one sentence."""

from clusterhub.hosts import fold_hosts
from clusterhub.nccl.correctness import NETWORK_SHORTFALLS
from clusterhub.nccl.expected.expectation import full_speed_size
from clusterhub.nccl.result import Cause, TestResult
from clusterhub.nccl.wording import bandwidth_text, size_text

_MAX_NODE_TEXT = 60


def summarize(result: TestResult, ending: str | None) -> str:
    if not result.ran_correctly:
        return f"{_with_nodes(result.causes[0])}." if result.causes else f"{ending}, and the log shows no known cause."
    if result.ranks == 1:
        return "The test ran correctly, but one rank measures no link."
    clauses = [f"{bandwidth_text(result.peak_busbw_gb_s or 0)}: {_speed(result)}"]
    baseline = result.baseline
    if baseline and baseline.change_percent and baseline.outcome in ("flagged", "failed"):
        clauses.append(f"{-baseline.change_percent:.1f}% under the baseline")
    clauses += (_with_nodes(cause) for cause in result.causes if cause.code in NETWORK_SHORTFALLS)
    return "; ".join(clauses) + "."


def _speed(result: TestResult) -> str:
    expected, largest = result.expected, result.sizes[-1].size_bytes
    if not expected:
        return f"no reference, because {result.no_reference_reason}"
    if result.rating == "inconclusive":
        return (
            f"inconclusive, because the sweep ended at {size_text(largest)} and it takes "
            f"{size_text(full_speed_size(expected.half_speed_bytes))} to show the full speed"
        )
    percent = result.percent_of_expected or 0
    # A low figure is rounded down, so that a fail never reads as if it had reached the pass mark.
    share = "under 1%" if percent < 1 else f"{int(percent) if result.rating == 'low' else round(percent)}%"
    target = f"the contracted {bandwidth_text(expected.busbw_gb_s)}"
    sentence = f"{share} of {target if expected.contracted else f'what {expected.basis} should give'}"
    if result.rating == "low" and (result.peak_busbw_gb_s or 0) >= expected.pass_mark_gb_s:
        return f"{sentence}, but it slowed down and had to stop at {size_text(largest)}"
    return sentence


def _with_nodes(cause: Cause) -> str:
    nodes = fold_hosts(cause.nodes)
    where = f" ({nodes})" if nodes and len(nodes) <= _MAX_NODE_TEXT else ""
    return cause.explanation.removesuffix(".") + where
