"""`clusterhub parse`: reads an nccl-tests log and gives its verdict, with no server or database."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import get_args

from pydantic_core import to_json

from clusterhub.errors import Invalid
from clusterhub.hosts import MAX_HOSTS
from clusterhub.nccl.imported import Hints, LoggedCollective, judge_imported, missing_hints, runs_of
from clusterhub.nccl.logs import ParsedLog, ParsedRun, parse_log
from clusterhub.nccl.result import Cause, TestResult
from clusterhub.nccl.wording import size_text


def main(argv: list[str]) -> int:
    options = _arguments().parse_args(argv)
    hints = Hints(
        gpu_type=options.gpu_type,
        interconnect=options.interconnect,
        node_count=options.node_count,
        collective=options.collective,
    )
    log = _read(options.file)
    runs_of(log)  # Refuses a file that holds nothing to report.
    verdicts = [judge_imported(run, hints) for run in log.runs]
    if options.json:
        runs = [
            run.model_dump(exclude={"causes": True, "last_lines": True, "network": {"shortfall"}})
            | {"verdict": verdict.model_dump(exclude={"sizes"})}
            for run, verdict in zip(log.runs, verdicts, strict=True)
        ]
        sys.stdout.buffer.write(to_json({"runs": runs, "causes": log.causes}, indent=2) + b"\n")
    else:
        print("\n".join(_report(log, verdicts, hints)))
    return 0


def _arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="clusterhub parse", description="Read an nccl-tests log and judge it.")
    parser.add_argument("file", help="the text or -J output of nccl-tests or rccl-tests; - reads standard input")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    unseen = parser.add_argument_group("what the log may not show")
    unseen.add_argument("--gpu-type", help="such as H100")
    unseen.add_argument("--interconnect", help="the ports of one node, such as '8x400G InfiniBand'")
    unseen.add_argument(
        "--node-count", type=int, choices=range(1, MAX_HOSTS + 1), metavar="N", help="the nodes that took part"
    )
    unseen.add_argument("--collective", choices=get_args(LoggedCollective), metavar="NAME", help="such as all_gather")
    return parser


def _read(name: str) -> ParsedLog:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            return parse_log(iter(partial(file.read, 2**16), b""))
    except OSError as error:
        raise Invalid(f"Cannot read {name}: {error.strerror}.") from error


def _report(log: ParsedLog, verdicts: list[TestResult], hints: Hints) -> Iterator[str]:
    for run, verdict in zip(log.runs, verdicts, strict=True):
        yield from _run_report(run, verdict, hints)
    reported = {cause.code for verdict in verdicts for cause in verdict.causes}
    for cause in log.causes:
        if cause.code not in reported:
            yield from _cause_report(cause)


def _run_report(run: ParsedRun, verdict: TestResult, hints: Hints) -> Iterator[str]:
    facts = (
        verdict.collective,
        verdict.ranks and f"ranks: {verdict.ranks}",
        verdict.node_count and f"nodes: {verdict.node_count}",
        verdict.gpu,
        verdict.nccl_version and f"NCCL {verdict.nccl_version}",
        verdict.transport and f"over {verdict.transport}",
    )
    yield ", ".join(fact for fact in facts if fact) or "Run"
    yield f"{'PASSED' if verdict.passed else 'FAILED'} ({verdict.rating.replace('_', ' ')})  {verdict.summary}"
    yield from filter(None, [verdict.note, *verdict.warnings])
    if not verdict.expected and (missing := missing_hints(run, hints)):
        yield "For a rating, add " + " and ".join(f"--{name.replace('_', '-')}" for name in missing) + "."
    if verdict.sizes:
        yield f"\n{'size':>12} {'time (us)':>12} {'algbw (GB/s)':>14} {'busbw (GB/s)':>14} {'wrong':>8}"
    for size in verdict.sizes:
        figures = f"{size.time_us:12.1f} {size.algbw_gb_s:14.2f} {size.busbw_gb_s:14.2f}"
        yield f"{size_text(size.size_bytes):>12} {figures} {'-' if size.wrong is None else size.wrong:>8}"
    yield ""
    for cause in verdict.causes:
        yield from _cause_report(cause)
    if verdict.last_lines:
        yield from ("Last lines:", *(f"  | {line}" for line in verdict.last_lines), "")


def _cause_report(cause: Cause) -> Iterator[str]:
    yield f"{cause.code}: {cause.explanation}"
    if cause.nodes:
        yield f"  Nodes: {', '.join(cause.nodes)}"
    yield f"  Fix: {cause.fix}"
    yield from (f"  | {line}" for line in cause.evidence)
    yield ""
