"""Clusters and instances as users see them."""

from collections import defaultdict
from datetime import datetime
from typing import Any, Literal

from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from pydantic import BaseModel, Field

from clusterhub.hosts import MAX_HOSTS, fold_hosts
from clusterhub.models import Cluster, ClusterStatus, Node, NodeStatus, Role, RunStatus
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.settings import Stack, StoredSettings, stored_settings
from clusterhub.services.lookup import find_cluster
from clusterhub.services.nccl_tests import Test, describe_test, last_test
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.paging import Page, Paged, page_of
from clusterhub.services.runs import RunState


class ClusterLine(BaseModel):
    id: int = Field(description="The cluster's id.")
    name: str = Field(description="Its name, which can stand for the id.")
    status: ClusterStatus = Field(description="Where it is in its life, and whether it is fit.")
    status_reason: str = Field(description="Why it has that status.")
    node_count: int = Field(description="Its machines, excluded ones too.")
    gpus_per_node: int | None = Field(description="As declared, else as discovered. Null while unknown.")
    gpu_type: str | None = Field(description="As declared, else as discovered. Null while unknown.")
    location: str | None = Field(description="Provider, region or room.")
    interconnect: str | None = Field(description="The fabric as declared, else as discovered.")
    stack: Stack = Field(description="The declared scheduler.")
    hourly_rate: float | None = Field(description="What the whole cluster costs an hour.")
    hourly_rate_per_node: float | None = Field(description="What one node costs an hour.")
    standalone: bool = Field(description="True for a standalone instance.")
    simulated: bool = Field(description="True if its nodes belong to the demo lab and are not real.")
    created_at: datetime = Field(description="When it was added.")


class NodeLine(BaseModel, from_attributes=True):
    id: int = Field(description="The node's id.")
    host: str = Field(description="The host as registered.")
    status: NodeStatus = Field(description="Untrusted means that its host key waits to be accepted.")
    status_reason: str = Field(description="Why, unless it is simply up.")
    excluded: bool = Field(description="An excluded node is left out of tests and of the cluster's status.")
    checked_at: datetime | None = Field(description="When that status was established.")


class ClusterOutline(ClusterLine):
    hosts_by_status: dict[str, str] = Field(description="All hosts, folded into ranges, by status or as excluded.")


class ClusterDetail(ClusterOutline):
    nodes: list[NodeLine] = Field(description="The nodes, up to `node_limit` of them.")
    last_test: Test | None = Field(description="The newest test that the hub ran here, even if it is still running.")
    active_run: RunState | None = Field(description="The run that holds the cluster now.")


class InstanceLine(ClusterLine):
    host: str = Field(description="The machine as registered.")
    node_id: int = Field(description="The id with which to inspect it.")


class ListClusters(Paged):
    status: Literal["active", "all"] = Field(
        "active", description="active leaves out terminated and failed ones; all does not. Default: active."
    )


class ClusterRef(Input):
    id: Reference = Field(description="Id or name of the cluster or standalone instance.")


class GetCluster(ClusterRef):
    node_limit: int = Field(MAX_HOSTS, ge=0, le=MAX_HOSTS, description="Most nodes to list one by one. Default: all.")


def _line_fields(cluster: Cluster, node_count: int) -> dict[str, Any]:
    plain = ("id", "name", "status", "status_reason", "gpus_per_node", "stack", "standalone", "created_at")
    rate = cluster.hourly_rate_per_node
    return (
        {name: getattr(cluster, name) for name in plain}
        | {name: getattr(cluster, name) or None for name in ("gpu_type", "location", "interconnect")}
        | {"hourly_rate_per_node": rate, "hourly_rate": None if rate is None else round(rate * node_count, 4)}
        | {"node_count": node_count, "simulated": cluster.environment.simulated}
    )


def describe_cluster(cluster: Cluster, node_limit: int = MAX_HOSTS) -> ClusterDetail:
    nodes = list(cluster.nodes.values_list(*NodeLine.model_fields, named=True))
    hosts = defaultdict(list)
    for node in nodes:
        hosts["excluded" if node.excluded else node.status].append(node.host)
    test = last_test(cluster)
    active = cluster.runs.filter(status=RunStatus.RUNNING, exclusive=True).select_related("environment").first()
    return ClusterDetail(
        **_line_fields(cluster, len(nodes)),
        hosts_by_status={status: fold_hosts(names) for status, names in hosts.items()},
        nodes=[NodeLine.model_validate(node) for node in nodes[:node_limit]],
        last_test=describe_test(test) if test else None,
        active_run=RunState.of(active) if active else None,
    )


def page_of_clusters(clusters: QuerySet[Cluster], request: Paged) -> Page[ClusterLine]:
    nodes = Node.objects.filter(cluster=OuterRef("pk")).order_by().values("cluster")
    count = Coalesce(Subquery(nodes.annotate(count=Count("pk")).values("count")), 0)
    rows, cursor = page_of(clusters.defer("ssh_private_key", "kubeconfig").annotate(node_count=count), request)
    return Page(items=[ClusterLine(**_line_fields(row, vars(row)["node_count"])) for row in rows], next_cursor=cursor)


def _listed(actor: Actor, request: ListClusters, *, standalone: bool) -> Page[ClusterLine]:
    clusters = actor.environment.clusters.filter(standalone=standalone)
    if request.status == "active":
        clusters = clusters.exclude(status__in=[ClusterStatus.TERMINATED, ClusterStatus.FAILED])
    return page_of_clusters(clusters, request)


@operation(Role.VIEWER)
def list_clusters(actor: Actor, request: ListClusters) -> Page[ClusterLine]:
    """Lists the environment's clusters, newest first."""
    return _listed(actor, request, standalone=False)


@operation(Role.VIEWER)
def list_instances(actor: Actor, request: ListClusters) -> Page[InstanceLine]:
    """Lists the environment's standalone machines, newest first. A cluster's nodes are never among them."""
    page = _listed(actor, request, standalone=True)
    nodes = {node.cluster_id: node for node in Node.objects.filter(cluster__in=[line.id for line in page.items])}
    lines = [InstanceLine(**dict(line), host=nodes[line.id].host, node_id=nodes[line.id].pk) for line in page.items]
    return Page(items=lines, next_cursor=page.next_cursor)


@operation(Role.VIEWER)
def get_cluster(actor: Actor, request: GetCluster) -> ClusterDetail:
    """Gives a cluster with its nodes and its last test, from stored readings."""
    return describe_cluster(find_cluster(actor, request.id), request.node_limit)


@operation(Role.ADMIN)
def get_cluster_settings(actor: Actor, request: ClusterRef) -> StoredSettings:
    """Gives a cluster's settings, without its credentials."""
    return stored_settings(find_cluster(actor, request.id))
