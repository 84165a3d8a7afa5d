"""What a cluster's tests are judged against."""

from collections.abc import Sequence
from dataclasses import dataclass

from clusterhub.models import Cluster, Run
from clusterhub.nccl.expected import Hardware, Standard, hardware_of
from clusterhub.nccl.expected.rules import NoReference
from clusterhub.nccl.launch import Launch
from clusterhub.nccl.logs import ParsedLog
from clusterhub.nccl.result import Expectation, TestResult
from clusterhub.nccl.verdict import expected_of, judge
from clusterhub.services.readings.stored import inspections_of


@dataclass(frozen=True)
class Bar:
    hardware: Hardware
    standard: Standard

    def expected(self, launch: Launch) -> Expectation | None:
        try:
            return expected_of(launch, self.hardware, self.standard)
        except NoReference:
            return None

    def judge(self, logs: Sequence[ParsedLog], launch: Launch) -> TestResult:
        return judge(logs, launch, self.hardware, self.standard)


def bar_for(cluster: Cluster) -> Bar:
    return Bar(hardware_for(cluster), standard_for(cluster))


def hardware_for(cluster: Cluster) -> Hardware:
    """From the stored inspections of all its nodes, so that a test of a few faulty ones is held to the same bar."""
    nodes = list(cluster.nodes.all())
    inspections = inspections_of(nodes)
    hardware = hardware_of(
        {node.host: inspections[node.pk] for node in nodes if node.pk in inspections},
        gpu_type=cluster.gpu_type,
        gpus_per_node=cluster.gpus_per_node,
        interconnect=cluster.declared_interconnect,
    )
    hardware.nodes = sum(not node.excluded for node in nodes)
    return hardware


def standard_for(cluster: Cluster) -> Standard:
    # Read afresh: a worker's row can be minutes old.
    current = Cluster.objects.select_related("baseline").get(pk=cluster.pk)
    return Standard(
        contracted_gb_s=current.contracted_busbw_gb_s,
        margin_percent=current.margin_percent,
        baseline=result_of(current.baseline) if current.baseline else None,
        baseline_id=current.baseline_id or 0,
    )


def result_of(run: Run) -> TestResult:
    return TestResult.model_validate(run.result or {})
