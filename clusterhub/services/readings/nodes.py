"""Nodes as users see them: one in full, or many in a line each."""

from collections import Counter
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from clusterhub.models import ClusterStatus, Node, NodeStatus, Role
from clusterhub.models.readings import Reading
from clusterhub.probes.gpu import GpuStatus
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.schedulability import assess_unread
from clusterhub.probes.scheduler_view import SchedulerView
from clusterhub.services.actors import Actor
from clusterhub.services.lookup import find_cluster, find_node, require_in_service
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.paging import Page, Paged, page_of
from clusterhub.services.readings import stored
from clusterhub.services.readings.refresh import CACHE_SECONDS, refresh_nodes

_CHANGES_SHOWN = 32


class NodeRef(Input):
    node_id: Reference = Field(description="The node's id, its host as registered, or CLUSTER/HOST.")


class InspectNode(NodeRef):
    refresh: bool = Field(
        False, description=f"True skips the cache of readings under {CACHE_SECONDS} seconds old. Default: false."
    )


class ListNodes(Paged):
    cluster: Reference | None = Field(None, description="Only this cluster's nodes, by id or name. Default: all.")
    host: str = Field("", max_length=330, description="Only hosts that contain this text. Default: any.")
    status: NodeStatus | None = Field(None, description="Only nodes with this status. Default: any.")
    gpu_state: GpuStatus | None = Field(None, description="Only nodes with a GPU in this state. Default: any.")
    gpu_type: str = Field("", max_length=100, description="Only GPUs whose name contains this, as H100. Default: any.")
    min_available_gpus: int = Field(
        0, ge=0, le=512, description="Only nodes with at least this many available GPUs, 0 to 512. Default: 0."
    )
    excluded: bool | None = Field(None, description="True lists only excluded nodes, false none. Default: both.")
    limit: int = Field(40, ge=1, le=500, description="Most nodes in the page, 1 to 500. Default: 40.")


class NodeIdentity(BaseModel):
    id: int = Field(description="The node's id.")
    host: str = Field(description="The host as registered.")
    cluster: str = Field(description="The name of its cluster, or its own if it is a standalone instance.")
    cluster_id: int = Field(description="The id of that cluster or instance.")
    status: NodeStatus = Field(description="Whether the node is up and sound.")
    status_reason: str = Field(description="Why, unless it is simply up.")
    excluded: bool = Field(description="An excluded node is left out of tests and of the cluster's status.")
    state: GpuStatus = Field(description="Whether the whole node can take work: available only if every GPU can.")
    state_reason: str = Field(description="The first thing in the way.")
    gpu_states: dict[GpuStatus, int] = Field(description="How many GPUs or MIG slices are in each state.")
    gpus_held: int | None = Field(description="How many its scheduler has given out. Null if none has said.")


class NodeSummary(NodeIdentity):
    gpu_type: str | None = Field(description="Null while unknown, and on a CPU node.")
    gpu_count: int | None = Field(description="Null while unknown.")
    observed_at: datetime | None = Field(description="When the node was last read. Null if it never was.")


class GpuChange(BaseModel, from_attributes=True):
    at: datetime = Field(description="When the new GPU was first seen.")
    bus_id: str = Field(description="Its PCI address.")
    old_uuid: str = Field(description="The GPU that it replaced. Empty if it was added.")
    old_serial: str = Field(description="That GPU's serial number.")
    new_uuid: str = Field(description="The new GPU.")
    new_serial: str = Field(description="Its serial number.")


class NodeInspection(Inspection, NodeIdentity):
    observed_at: datetime | None = Field(description="When the node was last read. Null if it never was.")  # type: ignore[assignment]
    age_seconds: float | None = Field(description="How old that reading is.")
    stale: bool = Field(description="True if the node cannot be read now, so that this is only what it last said.")
    simulated: bool = Field(description="True if the node belongs to the demo lab and is not real.")
    partitions: list[str] | None = Field(description="Its Slurm partitions. Null if that is not known.")
    scheduler_views: list[SchedulerView] = Field(description="What each of its schedulers says about it.")
    gpu_changes: list[GpuChange] = Field(description="GPUs whose UUID has changed, newest first.")


@operation(Role.VIEWER)
def inspect_node(actor: Actor, request: InspectNode) -> NodeInspection:
    """Reads a node over SSH, changing nothing on it, and says which of its GPUs can take work.

    A node that does not answer gives its last reading, marked as stale. Where Slurm refuses SSH, an operator's
    `refresh` runs the probe in a short allocation.
    """
    node = find_node(actor, request.node_id)
    require_in_service(node.cluster)
    if request.refresh:
        refresh_nodes(node.cluster, [node], may_allocate=actor.can_operate)
    else:
        refresh_nodes(node.cluster, [node], max_age=CACHE_SECONDS)
    return describe_node(find_node(actor, node.pk))


@operation(Role.VIEWER)
def list_nodes(actor: Actor, request: ListNodes) -> Page[NodeSummary]:
    """Lists the environment's nodes and standalone machines with the state of their GPUs, from stored readings."""
    if request.cluster is None:
        nodes = Node.objects.filter(cluster__environment=actor.environment)
        nodes = nodes.exclude(cluster__status=ClusterStatus.TERMINATED)
    else:
        nodes = find_cluster(actor, request.cluster).nodes.all()
    page, cursor = page_of(stored.with_outlines(_filtered(nodes, request)), request, newest_first=False)
    return Page(items=[_summary(node) for node in page], next_cursor=cursor)


def describe_node(node: Node) -> NodeInspection:
    """From what is stored."""
    row = getattr(node, "reading", None) or Reading(pk=node.pk)
    inspection = Inspection.model_validate_json(row.inspection) if row.inspection else None
    current = stored.is_current(node)
    views = stored.VIEWS.validate_json(row.views) if current else []
    stale = bool(row.error) or not current
    if stale:
        assess_unread(inspection, views, row.error["message"] if row.error else stored.STALE)
    return NodeInspection(
        **dict(_summary(node)) | dict(inspection or {}),
        age_seconds=round((timezone.now() - inspection.observed_at).total_seconds(), 1) if inspection else None,
        stale=stale,
        simulated=node.cluster.environment.simulated,
        partitions=_partitions(None if stale else inspection, views),
        scheduler_views=views,
        gpu_changes=[GpuChange.model_validate(change) for change in node.gpu_changes.order_by("-pk")[:_CHANGES_SHOWN]],
    )


def _partitions(inspection: Inspection | None, views: list[SchedulerView]) -> list[str] | None:
    for view in views:
        if view.scheduler == "slurm":
            return view.partitions if view.partitions or not view.error else None
    return [] if inspection and "slurm" not in inspection.schedulers else None


def _filtered(nodes: QuerySet[Node], request: ListNodes) -> QuerySet[Node]:
    exact = {"status": request.status, "excluded": request.excluded}
    contains = {"host__icontains": request.host, "reading__gpu_type__icontains": request.gpu_type}
    nodes = nodes.filter(**{name: value for name, value in (exact | contains).items() if value not in (None, "")})
    current = stored.current_readings()
    if request.min_available_gpus:
        nodes = nodes.filter(current, reading__available_gpus__gte=request.min_available_gpus)
    if request.gpu_state:
        in_state = Q(reading__gpu_states__contains=f",{request.gpu_state},")
        nodes = nodes.filter(in_state | ~current if request.gpu_state == "unknown" else in_state & current)
    return nodes


def _summary(node: Node) -> NodeSummary:
    outline = stored.outline_now(node)
    return NodeSummary(
        id=node.pk,
        host=node.host,
        cluster=node.cluster.name,
        cluster_id=node.cluster_id,
        status=NodeStatus(node.status),
        status_reason=node.status_reason,
        excluded=node.excluded,
        state=outline.state,
        state_reason=outline.reason,
        gpu_states=Counter(outline.gpus),
        gpus_held=outline.gpus_held,
        gpu_type=" and ".join(outline.gpu_types) or None,
        gpu_count=outline.gpu_count,
        observed_at=node.reading.observed_at if hasattr(node, "reading") else None,
    )
