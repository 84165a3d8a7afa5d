"""What the schedulers last said of a whole cluster. Nothing here contacts one."""

from collections import defaultdict
from datetime import datetime

from pydantic import BaseModel, Field

from clusterhub.hosts import fold_hosts
from clusterhub.models import Cluster, Role
from clusterhub.models.readings import Reading
from clusterhub.probes.scheduler_view import SchedulerView, scheduler_title
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.reading import ClusterRef
from clusterhub.services.lookup import find_cluster
from clusterhub.services.operations import operation
from clusterhub.services.paging import Page
from clusterhub.services.readings.stored import VIEWS


class NodeGroup(BaseModel):
    hosts: str = Field(description="Nodes of which the scheduler says the same, as ranges.")
    node_count: int = Field(description="How many they are.")
    status: str = Field(description="free, allocated (some or all GPUs), unavailable or unknown.")
    detail: str = Field(description="How many GPUs are held on each, or why it takes no work or cannot be told.")


class SchedulerOverview(BaseModel):
    scheduler: str = Field(description="Slurm, Kubernetes or Ray.")
    node_count: int = Field(description="The cluster's nodes that it governs.")
    gpus_total: int = Field(description="GPUs that it manages on the nodes that it answered for.")
    gpus_free: int = Field(description="Those that it would give out now. The GPUs themselves may be busy or faulty.")
    groups: list[NodeGroup] = Field(description="The nodes, with equal ones folded.")
    partitions: dict[str, str] = Field(description="The nodes of each Slurm partition.")
    command: str = Field(description="How it was asked.")
    observed_at: datetime = Field(description="The time of the oldest answer that this rests on.")


@operation(Role.VIEWER)
def list_schedulers(actor: Actor, request: ClusterRef) -> Page[SchedulerOverview]:
    """Gives what each of the cluster's schedulers last said of its nodes. It contacts nothing."""
    return Page(items=describe_schedulers(find_cluster(actor, request.id)))


def describe_schedulers(cluster: Cluster) -> list[SchedulerOverview]:
    views: dict[str, dict[str, SchedulerView]] = defaultdict(dict)
    times: dict[str, list[datetime]] = defaultdict(list)
    rows = Reading.objects.filter(node__cluster=cluster).exclude(views="[]")
    for host, stored, tried_at in rows.values_list("node__host", "views", "tried_at"):
        for view in VIEWS.validate_json(stored):
            views[view.scheduler][host] = view
            times[view.scheduler] += [tried_at] if tried_at else []
    return [_overview(scheduler, by_host, min(times[scheduler])) for scheduler, by_host in views.items()]


def _overview(scheduler: str, views: dict[str, SchedulerView], observed_at: datetime) -> SchedulerOverview:
    alike, partitions = defaultdict(list), defaultdict(list)
    for host, view in views.items():
        alike[_standing(view)].append(host)
        for partition in view.partitions:
            partitions[partition].append(host)
    offering = [view for view in views.values() if _standing(view)[0] in ("free", "allocated")]
    return SchedulerOverview(
        scheduler=scheduler_title(scheduler),
        node_count=len(views),
        gpus_total=sum(view.gpus_total or 0 for view in views.values()),
        gpus_free=sum(max((view.gpus_total or 0) - (view.gpus_held or 0), 0) for view in offering),
        groups=[
            NodeGroup(hosts=fold_hosts(hosts), node_count=len(hosts), status=status, detail=detail)
            for (status, detail), hosts in sorted(alike.items(), key=lambda group: -len(group[1]))
        ],
        partitions={name: fold_hosts(hosts) for name, hosts in sorted(partitions.items())},
        command=next((view.command for view in views.values() if view.command), ""),
        observed_at=observed_at,
    )


def _standing(view: SchedulerView) -> tuple[str, str]:
    if view.error:
        return "unknown", view.error
    if view.unavailable:
        return "unavailable", view.unavailable
    if view.gpus_held is None:
        return "unknown", "It does not say whether it has given out GPUs."
    return ("allocated" if view.gpus_held else "free"), f"{view.gpus_held} of {view.gpus_total or 0} GPUs held"
