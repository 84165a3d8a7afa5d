"""Judges a run from its log alone, with whatever the user can add about the hardware."""

from collections import Counter
from typing import Literal, cast

from pydantic import BaseModel, Field

from clusterhub.errors import Invalid
from clusterhub.hosts import MAX_HOSTS
from clusterhub.nccl.expected import Fabric, Hardware, Standard, parse_interconnect
from clusterhub.nccl.expected.figures import FIGURES
from clusterhub.nccl.expected.hardware import FabricKind, completed
from clusterhub.nccl.launch import Launch
from clusterhub.nccl.logs import ParsedLog, ParsedRun
from clusterhub.nccl.options import Collective
from clusterhub.nccl.result import TestResult
from clusterhub.nccl.verdict import judge

_NO_RESULTS = (
    "Expected the output of nccl-tests or rccl-tests, with rows such as "
    "'8388608  2097152  float  sum  -1  156.9  53.47  100.25  0  ...', or the JSON file that -J writes."
)


LoggedCollective = Literal[Collective, "reduce", "alltoallv", "gather", "scatter", "hypercube"]


class Hints(BaseModel):
    """What the user says about a run. It fills in what the log does not show."""

    gpu_type: str | None = Field(
        default=None, max_length=100, description='The GPU model, such as "H100". Default: what the log shows.'
    )
    interconnect: str | None = Field(
        default=None,
        max_length=100,
        description='The network ports of one node, such as "8x400G InfiniBand". Default: what the log shows.',
    )
    node_count: int | None = Field(
        default=None, ge=1, le=MAX_HOSTS, description="How many nodes took part, 1 to 4096. Default: those in the log."
    )
    collective: LoggedCollective | None = Field(
        default=None, description="The collective that ran, for an old log that does not say. Default: inferred."
    )


def runs_of(log: ParsedLog) -> list[ParsedRun]:
    """The log's runs. A launch that failed for a known cause before it printed anything counts as one."""
    explained = {cause.code for run in log.runs for cause in run.causes}
    if causes := [cause for cause in log.causes if cause.code not in explained]:
        return [*log.runs, ParsedRun(causes=causes, last_lines=log.last_lines)]
    if log.runs:
        return log.runs
    raise Invalid("The file has no results and no known failure.", hint=_NO_RESULTS, code="no_results")


def judge_imported(run: ParsedRun, hints: Hints, standard: Standard | None = None) -> TestResult:
    ranks_by_node = _ranks_by_node(run, hints)
    launch = Launch(
        collective=run.collective or hints.collective or run.inferred_collective or "",
        ranks_by_node=ranks_by_node,
        env=run.env | ({"NCCL_TESTS_SPLIT": "unknown"} if run.groups > 1 else {}),
        imported=True,
        note="" if run.complete or not run.sizes else "The log ends before the closing average.",
    )
    log = ParsedLog(runs=[run], causes=run.causes, last_lines=run.last_lines)
    result = judge([log], launch, _hardware(run, hints), standard)
    shortfall = run.network.shortfall
    if shortfall and shortfall.code == "gpudirect_rdma_off" and not result.causes and result.gpudirect is False:
        result.warnings.append(shortfall.explanation)  # Only the user knows whether this hardware should have it.
    return result


def missing_hints(run: ParsedRun, hints: Hints) -> list[str]:
    """The hints that could turn "no reference" into a verdict. What the log shows is never asked for."""
    hardware, nodes = _hardware(run, hints), len(_ranks_by_node(run, hints))
    if not run.sizes or run.ranks == 1:
        return []
    figures = FIGURES.for_gpu(hardware.gpu or "")
    if _is_named(hardware.gpu) and not figures:
        return []
    fabric = hardware.fabric
    fabric_known = fabric and (not fabric.is_rdma or (fabric.rails and fabric.gbit_s))
    wanted = {
        "gpu_type": not _is_named(hardware.gpu),
        "node_count": not nodes,
        "interconnect": nodes != 1 and not fabric_known and not (figures and figures.racks),
        "collective": not (run.collective or run.inferred_collective or hints.collective),
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def _is_named(gpu: str | None) -> bool:
    return bool(gpu) and "Graphics Device" not in str(gpu)  # What a driver calls a GPU that is newer than itself.


def _ranks_by_node(run: ParsedRun, hints: Hints) -> dict[str, int]:
    ranks = run.ranks or run.inferred_ranks
    # Hosts that all call themselves the same cannot be told apart, so the user's count overrules the list.
    if run.hosts and sum(run.hosts.values()) == ranks and hints.node_count in (None, len(run.hosts)):
        return run.hosts
    nodes = hints.node_count or _nodes_of_trimmed_list(run)
    if not nodes:
        return {}
    if ranks and ranks % nodes:
        raise Invalid(f"The log's {ranks} ranks do not divide among {nodes} nodes.", hint="Check node_count.")
    figures = FIGURES.for_gpu(_gpu(run, hints) or "")
    each = ranks // nodes if ranks else figures.gpus_per_node if figures else 1
    return {f"node {number + 1}": each for number in range(nodes)}


def _nodes_of_trimmed_list(run: ParsedRun) -> int | None:
    """People shorten long rank lists but keep the last line, whose GPU is the last of its node."""
    if not run.ranks or not run.last_device or run.ranks % (run.last_device + 1):
        return None
    return run.ranks // (run.last_device + 1)


def _gpu(run: ParsedRun, hints: Hints) -> str | None:
    return run.gpu if _is_named(run.gpu) else hints.gpu_type


def _hardware(run: ParsedRun, hints: Hints) -> Hardware:
    gpu, fabric = _gpu(run, hints), _logged_fabric(run)
    if hints.interconnect:
        figures = FIGURES.for_gpu(gpu or "")
        fabric = completed(parse_interconnect(hints.interconnect), fabric, figures.gpus_per_node if figures else None)
    return Hardware(gpu=gpu, fabric=fabric, fabric_origin="declared" if hints.interconnect else "logged")


def _logged_fabric(run: ParsedRun) -> Fabric | None:
    network = run.network
    if not network.link_layer:
        return None
    kind, rates = cast(FabricKind, network.link_layer), Counter(network.port_rates_gbit_s)
    if not rates:
        return Fabric(kind=kind)
    rate = max(rates, key=lambda rate: rate * rates[rate])  # Storage ports are fewer or slower.
    rails = 1 << (rates[rate] - 1).bit_length()  # Rails come in powers of two, and NCCL lists none that is down.
    return Fabric(kind=kind, rails=min(rails, 8), gbit_s=rate)
