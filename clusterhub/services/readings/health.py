"""Whether a node is up, faulty or down."""

from clusterhub.models import Cluster, NodeStatus
from clusterhub.probes.outline import Outline
from clusterhub.probes.schedulability import NEVER_TESTED
from clusterhub.probes.scheduler_view import scheduler_title
from clusterhub.services.readings.delivery import shortfalls
from clusterhub.services.readings.stored import NodeReading
from clusterhub.services.schedulers import SSH_REFUSALS


def node_status(cluster: Cluster, reading: NodeReading, outline: Outline) -> tuple[NodeStatus, str]:
    note = ""
    if error := reading.error:
        if error.code in ("host_key_unknown", "host_key_changed"):
            return NodeStatus.UNTRUSTED, str(error)
        vouching = [view for view in reading.views if view.responding]
        # Outside Slurm, only a node that the hub never had SSH to is taken on its scheduler's word.
        if not (only_through_slurm(reading) or (vouching and error.code in SSH_REFUSALS and not outline.traits)):
            return NodeStatus.DOWN, str(error)
        note = f"{scheduler_title(vouching[0].scheduler)} says that it is up. {error.message}"
    elif reading.inspection and reading.inspection.gpu_count is None and not outline.fault and outline.sees_all_gpus:
        return NodeStatus.FAULTY, f"Its GPUs cannot be read. {reading.inspection.parts['gpus'].detail}".strip()
    problems = " ".join([outline.fault, *shortfalls(cluster, outline).values()]).strip()
    return (NodeStatus.FAULTY, problems) if problems else (NodeStatus.UP, note)


def only_through_slurm(reading: NodeReading) -> bool:
    """SSH is refused where Slurm's own daemon answers, as under pam_slurm_adopt."""
    responds = any(view.scheduler == "slurm" and view.responding for view in reading.views)
    return responds and reading.error is not None and reading.error.code in SSH_REFUSALS


def can_be_allocated(reading: NodeReading) -> bool:
    return only_through_slurm(reading) and not any(obstacle.status in NEVER_TESTED for obstacle in reading.obstacles)
