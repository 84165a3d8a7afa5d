"""Turns what ran into a pass or a fail, with the reason. Whether it ran correctly is kept apart from how fast."""

import math
from collections import defaultdict
from collections.abc import Sequence

from clusterhub.hosts import fold_hosts
from clusterhub.nccl.causes import explain
from clusterhub.nccl.comparison import check_baseline
from clusterhub.nccl.correctness import find_faults, network_shortfalls, unexplained_ending
from clusterhub.nccl.expected import Hardware, Standard
from clusterhub.nccl.expected.expectation import contracted, expectation, share_of_peak
from clusterhub.nccl.expected.figures import FIGURES
from clusterhub.nccl.expected.rules import NoReference, derive
from clusterhub.nccl.expected.settings import RESTRICTIONS
from clusterhub.nccl.launch import Launch, Shape
from clusterhub.nccl.logs import ParsedLog, ParsedRun
from clusterhub.nccl.result import Expectation, Rating, SizeResult, TestResult, peak_busbw, total_wrong
from clusterhub.nccl.summary import summarize
from clusterhub.nccl.tuning import tuning_of
from clusterhub.nccl.wording import bandwidth_text, size_text

_MAX_RAIL_WARNINGS = 8
_TRIMMED = 0.9  # nccl-tests rounds sizes down to a multiple of the rank count.
_COLLAPSE = 0.6
_PRINTED_STEP = 0.01


def judge(
    logs: Sequence[ParsedLog], launch: Launch, hardware: Hardware | None = None, standard: Standard | None = None
) -> TestResult:
    """`logs` are those of the run's launches, in order: a pilot sweep and the main one."""
    hardware, standard = hardware or Hardware(), standard or Standard()
    runs = [run for log in logs for run in log.runs]
    result = _measurements(runs, launch, hardware)
    try:
        result.expected = expected_of(launch, hardware, standard, result)
    except NoReference as reason:
        result.no_reference_reason = str(reason)
    if launch.stopped == "cancelled":
        result.summary = "Cancelled before it finished, so there is no verdict."
        return result

    ending = unexplained_ending(logs, launch)
    result.causes = find_faults(logs, launch, hardware)
    result.ran_correctly = not (ending or result.causes)
    if ending and all(cause.code == "timed_out" for cause in result.causes):
        result.last_lines = next((log.last_lines for log in reversed(logs) if log.last_lines), [])
    shortfalls = network_shortfalls(runs, hardware) if len(launch.ranks_by_node) != 1 else []
    result.causes += shortfalls
    if result.ran_correctly:
        _judge_speed(result, launch, standard)
    _name_rails(result, launch, hardware)
    fell_behind = result.baseline is not None and result.baseline.outcome == "failed"
    result.passed = result.ran_correctly and not (shortfalls or fell_behind or result.rating == "low")
    result.summary = summarize(result, ending)
    return result


def expected_of(launch: Launch, hardware: Hardware, standard: Standard, seen: TestResult | None = None) -> Expectation:
    """Known before the run starts; what its log then shows (`seen`) can refine it. Raises NoReference."""
    counts = launch.ranks_by_node.values()
    if not counts or not launch.collective:
        raise NoReference(
            f"the log does not show {'how many nodes took part' if launch.collective else 'the collective'}"
        )
    in_force = {**launch.node_env, **(seen.env if seen else {})}
    env = {name: value for name, value in in_force.items() if name not in RESTRICTIONS} | dict(launch.env)
    shape = Shape(
        collective=launch.collective,
        nodes=len(counts),
        ranks_per_node=max(counts),
        env=env,
        nccl_version=seen.nccl_version if seen else None,
    )
    # One or two nodes of a larger cluster run faster than the whole, so its figure would be too easy for them.
    like_the_whole = shape.nodes >= min(3, hardware.nodes or 3) and shape.ranks > 1
    if standard.contracted_gb_s and shape.collective == "all_reduce" and not launch.env and like_the_whole:
        return contracted(standard.contracted_gb_s, shape, standard.margin_percent)
    if launch.backend == "gloo":
        raise NoReference("Gloo runs on the CPUs over plain TCP")
    return expectation(derive(hardware, shape), shape, standard.margin_percent)


def _measurements(runs: list[ParsedRun], launch: Launch, hardware: Hardware) -> TestResult:
    by_size: dict[int, SizeResult] = {}
    for run in runs:  # The main sweep replaces the pilot. Where one table repeats a size, its best row stands.
        by_size |= {size.size_bytes: size for size in sorted(run.sizes, key=lambda size: size.busbw_gb_s)}
    sizes = [by_size[size] for size in sorted(by_size)]
    last = next((run for run in reversed(runs) if run.network.transport), runs[-1] if runs else ParsedRun())
    on_one_node = len(launch.ranks_by_node) == 1
    logged_env = {name: value for run in runs for name, value in run.env.items()}
    return TestResult(
        peak_busbw_gb_s=peak_busbw(sizes),
        note=launch.note,
        collective=launch.collective or None,
        engine=launch.engine,
        backend=last.backend or launch.backend,
        node_count=len(launch.ranks_by_node) or None,
        ranks=last.ranks or last.inferred_ranks,
        wrong=total_wrong(run.wrong for run in runs),
        transport=None if on_one_node else last.network.transport,
        gpudirect=None if on_one_node else last.network.gpudirect,
        nccl_version=last.nccl_version,
        gpu=hardware.gpu or last.gpu,
        driver_versions=sorted({hardware.drivers[node] for node in launch.ranks_by_node if node in hardware.drivers}),
        env=dict(sorted(tuning_of({**logged_env, **launch.node_env, **launch.env}).items())),
        sizes=sizes,
    )


def _judge_speed(result: TestResult, launch: Launch, standard: Standard) -> None:
    peak, largest, cut_short = result.peak_busbw_gb_s or 0, result.sizes[-1], launch.stopped == "slow"
    if result.ranks == 1:
        return
    if result.expected:
        result.percent_of_expected = math.floor(peak / result.expected.busbw_gb_s * 1000 + 1e-9) / 10
        result.rating = _rating(peak, largest, result.expected, cut_short=cut_short)
        if result.rating == "low" and not cut_short and _may_still_climb(result, result.expected):
            result.rating = "inconclusive"
    else:
        result.rating = "no_reference"
    if standard.baseline:
        result.baseline = check_baseline(result, standard.baseline, standard.baseline_id, cut_short=cut_short)
    if largest.busbw_gb_s < _COLLAPSE * peak:
        result.warnings.append(
            f"Bandwidth falls to {bandwidth_text(largest.busbw_gb_s)} at {size_text(largest.size_bytes)}, "
            "which can mean congestion or lost packets."
        )


def _rating(peak: float, largest: SizeResult, expected: Expectation, *, cut_short: bool) -> Rating:
    lowest_normal, _ = expected.band_at(largest.size_bytes)
    # A tight time limit also cuts a healthy sweep, and that one is still inside the band when it ends.
    if cut_short and largest.busbw_gb_s + _PRINTED_STEP < lowest_normal:
        return "low"
    if peak >= expected.pass_mark_gb_s:
        return "good"
    if largest.size_bytes >= _TRIMMED * expected.judged_from_bytes:
        return "low"
    # A short sweep understates, but once past the sizes that latency rules, not by this much.
    hopeless = largest.size_bytes >= expected.half_speed_bytes and peak < lowest_normal / 2
    return "low" if hopeless else "inconclusive"


def _may_still_climb(result: TestResult, expected: Expectation) -> bool:
    """Over hundreds of ranks a healthy curve is short of its peak even at the end of the default sweep."""
    gpu = FIGURES.for_gpu(result.gpu or "")
    if expected.contracted or (gpu and gpu.racks):  # These figures are already for that scale and size.
        return False
    share = share_of_peak(result.sizes[-1].size_bytes, expected.half_speed_bytes)
    if (result.peak_busbw_gb_s or 0) < expected.pass_mark_gb_s * share:
        return False
    # Latency that could explain the shortfall is not enough: a slow node's curve ends as low, but has levelled off.
    *earlier, last = result.sizes[-3:]
    return not earlier or any(_grows_at(expected.pass_mark_gb_s, smaller, last) for smaller in earlier)


def _grows_at(gb_s: float, smaller: SizeResult, larger: SizeResult) -> bool:
    """Whether the added bytes moved this fast. Both sizes pay the same latency, so their difference shows the links."""
    smaller_ns, larger_ns = (size.size_bytes / max(size.busbw_gb_s, _PRINTED_STEP) for size in (smaller, larger))
    return larger.size_bytes - smaller.size_bytes >= gb_s * (larger_ns - smaller_ns)


def _name_rails(result: TestResult, launch: Launch, hardware: Hardware) -> None:
    nodes_by_fault: dict[str, list[str]] = defaultdict(list)
    for node in launch.ranks_by_node if len(launch.ranks_by_node) > 1 else ():
        if faults := hardware.rail_faults.get(node):
            nodes_by_fault["; ".join(faults)].append(node)
    lines = [f"On {fold_hosts(nodes)}, {fault}." for fault, nodes in nodes_by_fault.items()]
    if lines and result.rating == "low":
        nodes = [node for nodes in nodes_by_fault.values() for node in nodes]
        result.causes.append(explain("rail_degraded", nodes=nodes, evidence=lines))
    else:
        result.warnings[:0] = lines[:_MAX_RAIL_WARNINGS]
