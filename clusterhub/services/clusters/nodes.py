"""Adding, removing, excluding and adjusting a cluster's nodes."""

from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from clusterhub.errors import Busy, Conflict, TooLarge
from clusterhub.fields import explained
from clusterhub.hosts import MAX_HOSTS, expand_hosts, fold_hosts
from clusterhub.models import Cluster, Node, Role, RunStatus
from clusterhub.services import audit
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.lifecycle import HostList
from clusterhub.services.clusters.reading import ClusterDetail, ClusterRef, describe_cluster
from clusterhub.services.clusters.settings import Interface, require_access_to
from clusterhub.services.lookup import changing, find_live_cluster, find_node, require_in_service, select_nodes
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.provisioning import await_machines
from clusterhub.services.status import update_status

Address = Annotated[
    str,
    StringConstraints(pattern=r"^([A-Za-z0-9][A-Za-z0-9.:_-]{0,252})?$"),
    explained("Give one host name or IP address"),
]
NodeName = Annotated[
    str, StringConstraints(pattern=r"^([A-Za-z0-9][A-Za-z0-9._-]{0,252})?$"), explained("Give one name, such as gpu-01")
]


class SomeNodes(ClusterRef):
    hosts: HostList = Field(description="Hosts as registered: a list, or ranges such as 'gpu-[03-04],gpu-09'.")


class ExcludeNodes(SomeNodes):
    excluded: bool = Field(True, description="False takes the nodes back in. Default: true.")


class NodeOverrides(BaseModel, from_attributes=True):
    peer_address: Address | None = Field(
        None, description="The address at which the other nodes reach this one. Default: discovered."
    )
    peer_interface: Interface | None = Field(None, description="The interface for that. Default: discovered.")
    scheduler_name: NodeName | None = Field(
        None, description="The node's name in Slurm or Kubernetes. Default: matched by host name."
    )


class ChangeNode(NodeOverrides, Input):
    id: Reference = Field(description="The node's id or host.")


@operation(Role.ADMIN)
def add_nodes(actor: Actor, request: SomeNodes) -> ClusterDetail:
    """Adds machines to a cluster. Hosts that it already has are passed over."""
    cluster = find_live_cluster(actor, request.id)
    require_access_to(actor, cluster)
    if cluster.standalone or cluster.environment.simulated:
        raise Conflict(f"{cluster.name} is standalone or simulated, and takes no more machines.", hint="Add a cluster.")
    hosts = expand_hosts(request.hosts)
    with changing(cluster):
        Node.objects.bulk_create([Node(cluster=cluster, host=host) for host in hosts], ignore_conflicts=True)
        if cluster.nodes.count() > MAX_HOSTS:
            raise TooLarge(f"The cluster would have more than {MAX_HOSTS:,} hosts, which is the limit.")
        audit.record(actor, "nodes.add", cluster.name, fold_hosts(hosts))
        await_machines(cluster)
    return describe_cluster(cluster)


@operation(Role.ADMIN)
def remove_nodes(actor: Actor, request: SomeNodes) -> ClusterDetail:
    """Removes machines from a cluster, with their readings. Past runs still name them."""
    cluster = find_live_cluster(actor, request.id)
    hosts = {node.host for node in select_nodes(cluster, request.hosts)}
    with changing(cluster):
        if not cluster.nodes.exclude(host__in=hosts).exists():
            raise Conflict(f"That would leave {cluster.name} with no machine.", hint="Retire it instead.")
        _require_unused(cluster, hosts)
        cluster.nodes.filter(host__in=hosts).delete()
        audit.record(actor, "nodes.remove", cluster.name, fold_hosts(hosts))
        update_status(cluster)
    return describe_cluster(cluster)


@operation(Role.OPERATOR)
def exclude_nodes(actor: Actor, request: ExcludeNodes) -> ClusterDetail:
    """Leaves nodes out of tests and of the cluster's status, or takes them back in. The scheduler is not told."""
    cluster = find_live_cluster(actor, request.id)
    hosts = [node.host for node in select_nodes(cluster, request.hosts)]
    with changing(cluster):
        cluster.nodes.filter(host__in=hosts).update(excluded=request.excluded)
        audit.record(actor, "nodes.exclude" if request.excluded else "nodes.include", cluster.name, fold_hosts(hosts))
        update_status(cluster)
    return describe_cluster(cluster, node_limit=64)


@operation(Role.ADMIN)
def change_node(actor: Actor, request: ChangeNode) -> NodeOverrides:
    """Overrides what is discovered about a node. What is left out stays; null goes back to discovery."""
    node = find_node(actor, request.id)
    require_in_service(node.cluster)
    require_access_to(actor, node.cluster)
    changes = {name: value or "" for name, value in request.model_dump(exclude_unset=True, exclude={"id"}).items()}
    Node.objects.filter(pk=node.pk).update(**changes, checked_at=None)
    audit.record(actor, "node.change", f"{node.cluster.name}/{node.host}", str(changes))
    node.refresh_from_db()
    return NodeOverrides.model_validate(node)


def _require_unused(cluster: Cluster, hosts: set[str]) -> None:
    for run in cluster.runs.filter(status=RunStatus.RUNNING):
        if used := hosts.intersection(run.hosts):
            raise Busy(f"{run.kind} {run.pk} is using {fold_hosts(used)}.", hint="Wait for it, or cancel it.")
