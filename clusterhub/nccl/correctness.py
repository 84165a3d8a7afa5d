"""Did the run really happen as asked? Exit status 0 does not say so."""

import re
from collections.abc import Iterator, Sequence

from clusterhub.nccl.causes import explain, merged
from clusterhub.nccl.expected import Hardware
from clusterhub.nccl.launch import Launch
from clusterhub.nccl.logs import ParsedLog, ParsedRun
from clusterhub.nccl.result import Cause

NETWORK_SHORTFALLS = ("socket_fallback", "gpudirect_rdma_off")
_WITHOUT_GPUDIRECT = re.compile(r"GeForce|\bGB10\b", re.IGNORECASE)


def find_faults(logs: Sequence[ParsedLog], launch: Launch, hardware: Hardware) -> list[Cause]:
    """The known reasons why the run was not correct, the first cause first."""
    runs = [run for log in logs for run in log.runs]
    # Messages explain a run that broke. Beside one that finished they were only warnings.
    sources: Sequence[ParsedLog | ParsedRun] = logs if unexplained_ending(logs, launch) else runs
    logged = [cause for source in sources for cause in source.causes if cause.code not in NETWORK_SHORTFALLS]
    causes = [*launch.causes, *_short_nodes(launch, hardware), *logged]
    if not any(cause.code == "built_without_mpi" for cause in causes):
        causes += (cause for log in logs for cause in _absent_ranks(log, launch))
    if launch.stopped == "deadline":
        causes.append(explain("timed_out"))
    return merged(causes)


def unexplained_ending(logs: Sequence[ParsedLog], launch: Launch) -> str | None:
    """What is wrong with how the run ended, in words that guess at no cause."""
    runs = [run for log in logs for run in log.runs]
    measured = any(run.sizes for run in runs)
    if launch.stopped == "deadline":
        return "The run did not finish in its time"
    if launch.stopped == "slow" and measured:  # The hub ended it, so a signal and a missing footer are expected.
        return None
    if launch.exit_status:
        return f"The test exited with status {launch.exit_status}"
    if not measured or not all(log.runs and all(run.sizes for run in log.runs) for log in logs):
        return "The test printed no results"
    if any(run.crashed for run in runs):
        return "A rank failed before the end"
    if not launch.imported and not all(run.complete for run in runs):
        return "The test ended before its last size"
    return None


def network_shortfalls(runs: Sequence[ParsedRun], hardware: Hardware) -> list[Cause]:
    """Sockets or no GPUDirect between nodes, where there is RDMA."""
    if not hardware.fabric or hardware.fabric_origin == "logged":
        causes = [cause for run in runs for cause in run.causes if cause.code in NETWORK_SHORTFALLS]
    else:
        causes = [run.network.shortfall for run in runs if run.network.shortfall and hardware.fabric.is_rdma]
    incapable = _WITHOUT_GPUDIRECT.search(hardware.gpu or "")
    return merged(cause for cause in causes if not (incapable and cause.code == "gpudirect_rdma_off"))


def _short_nodes(launch: Launch, hardware: Hardware) -> Iterator[Cause]:
    wanted = hardware.gpus_per_node
    if not wanted or launch.imported:
        return
    if short := {node: count for node, count in launch.ranks_by_node.items() if count < wanted}:
        evidence = (f"{node} has {count} of {wanted} GPUs" for node, count in short.items())
        yield explain("gpu_missing", nodes=short, evidence=evidence)


def _absent_ranks(log: ParsedLog, launch: Launch) -> Iterator[Cause]:
    wanted = sum(launch.ranks_by_node.values())
    for run in log.runs:
        ranks = run.ranks or run.inferred_ranks
        if launch.imported or not run.sizes or not ranks:
            continue
        if ranks < wanted:
            alone = len(log.runs) > 1 or (ranks == 1 and launch.engine == "nccl-tests")
            evidence = [f"The log lists {ranks} of {wanted} ranks"]
            yield explain("built_without_mpi" if alone else "missing_ranks", evidence=evidence)
