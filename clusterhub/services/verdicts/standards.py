"""What a cluster is held to beyond its hardware: a contracted figure, a margin and a baseline."""

from pydantic import BaseModel, Field

from clusterhub.errors import Conflict, Invalid
from clusterhub.models import Cluster, Role, RunKind
from clusterhub.nccl.expected import DEFAULT_MARGIN_PERCENT, expect
from clusterhub.nccl.launch import Shape
from clusterhub.nccl.result import Expectation
from clusterhub.services import audit, live
from clusterhub.services.actors import Actor
from clusterhub.services.lookup import find_cluster, find_live_cluster, find_run
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.verdicts.judging import hardware_for, result_of


class ClusterStandard(BaseModel):
    cluster_id: int = Field(description="The cluster's id.")
    contracted_busbw_gb_s: float | None = Field(description="The all-reduce figure in the contract, if one is set.")
    margin_percent: float = Field(description="How far under the expected figure a test may be and still pass.")
    baseline_id: int | None = Field(description="The test that later ones are compared with, if one is pinned.")
    derived: Expectation | None = Field(description="What its hardware should give in a full test. Null if unknown.")


class StandardRef(Input):
    id: Reference = Field(description="Id or name of the cluster whose standard it is.")


class SetStandard(StandardRef):
    contracted_busbw_gb_s: float | None = Field(
        None,
        ge=0.001,
        le=100_000,
        description="The all-reduce bus bandwidth that the vendor promised, in GB/s. Null goes back to the figure "
        "derived from the hardware. Default: unchanged.",
    )
    margin_percent: float | None = Field(
        None, ge=0, le=90, description="How far under it still passes, 0 to 90. Null means 15. Default: unchanged."
    )


class SetBaseline(StandardRef):
    test_id: Reference | None = Field(description="The id of one of this cluster's tests, or null to unpin.")


@operation(Role.VIEWER)
def get_standard(actor: Actor, request: StandardRef) -> ClusterStandard:
    """Gives what a cluster's tests are held to."""
    return describe_standard(find_cluster(actor, request.id))


@operation(Role.ADMIN)
def set_standard(actor: Actor, request: SetStandard) -> ClusterStandard:
    """Sets the contracted figure and the margin. Tests that have ended keep their verdicts."""
    cluster = find_live_cluster(actor, request.id)
    changes = request.model_dump(exclude={"id"}, exclude_unset=True)
    if changes.get("margin_percent", 0) is None:
        changes["margin_percent"] = DEFAULT_MARGIN_PERCENT
    for name, value in changes.items():
        setattr(cluster, name, value)
    cluster.save(update_fields=changes)
    audit.record(
        actor, "cluster.standard", cluster.name, ", ".join(f"{name}={value}" for name, value in changes.items())
    )
    return describe_standard(cluster)


@operation(Role.OPERATOR)
def set_baseline(actor: Actor, request: SetBaseline) -> ClusterStandard:
    """Pins a test as the baseline. A later comparable test is flagged 5% under it, and fails 10% under it."""
    cluster = find_live_cluster(actor, request.id)
    cluster.baseline = run = find_run(actor, request.test_id, RunKind.TEST) if request.test_id else None
    if run and (run.imported or run.cluster_id != cluster.pk):
        raise Invalid(f"The hub did not run test {run.pk} on {cluster.name}.", hint="Pin one of the cluster's own.")
    if run and (run.running or not run.peak_busbw_gb_s or not result_of(run).ran_correctly):
        raise Conflict(f"Test {run.pk} has no finished, correct measurement.", hint="Pin a test that ran correctly.")
    cluster.save(update_fields=["baseline"])
    audit.record(actor, "cluster.baseline", cluster.name, f"test {run.pk}" if run else "none")
    live.cluster_changed(cluster)
    return describe_standard(cluster)


def describe_standard(cluster: Cluster) -> ClusterStandard:
    hardware = hardware_for(cluster)
    whole = Shape(nodes=hardware.nodes or 0, ranks_per_node=hardware.gpus_per_node or 0)
    return ClusterStandard(
        cluster_id=cluster.pk,
        contracted_busbw_gb_s=cluster.contracted_busbw_gb_s,
        margin_percent=cluster.margin_percent,
        baseline_id=cluster.baseline_id,
        derived=expect(hardware, whole, cluster.margin_percent),
    )
