"""Taking a cluster's nodes from its Slurm login node or its kubeconfig."""

from typing import NamedTuple

from django.db import transaction

from clusterhub.errors import HubError, Invalid, TooLarge
from clusterhub.hosts import MAX_HOSTS, natural_order, parse_endpoint
from clusterhub.models import Cluster, ClusterStatus, Node
from clusterhub.schedulers.slurm.records import names
from clusterhub.services import live
from clusterhub.services.jobs import every
from clusterhub.services.jobs.job import storable
from clusterhub.services.schedulers.survey import Survey
from clusterhub.services.status import update_status


class Found(NamedTuple):
    name: str
    address: str
    has_gpus: bool


@every(seconds=1)
def discover_new_clusters() -> None:
    for cluster in Cluster.objects.in_service().filter(status=ClusterStatus.PROVISIONING, nodes=None):
        discover_nodes(cluster, refresh=False)


def discover_nodes(cluster: Cluster, *, refresh: bool = True) -> None:
    """Gives a cluster that has no nodes its scheduler's GPU nodes. What prevents that is stored on the cluster."""
    if cluster.nodes.exists():
        return
    deadline = cluster.provision_deadline
    try:
        nodes, problem = listed_nodes(cluster, refresh=refresh), ""
    except HubError as error:
        nodes, problem = [], storable(str(error))
        # An API that answers can still explain its queues, so the cluster stays in use.
        if cluster.stack == "kubernetes" and error.code in ("kubernetes_forbidden", "no_nodes"):
            deadline = None
    if nodes or (problem, deadline) != (cluster.discovery_error, cluster.provision_deadline):
        with transaction.atomic():
            Node.objects.bulk_create(nodes, ignore_conflicts=True)
            Cluster.objects.filter(pk=cluster.pk).update(discovery_error=problem, provision_deadline=deadline)
        cluster.discovery_error = problem
        update_status(cluster)
        live.wake_workers()


def listed_nodes(cluster: Cluster, *, refresh: bool = True) -> list[Node]:
    survey = Survey(cluster, [], refresh=refresh)
    if survey.settings.slurm_login_host:
        found = _in_slurm(survey)
    elif survey.cluster.stack == "kubernetes":
        found = [Found(name, node.ssh_address, bool(node.gpus_total)) for name, node in survey.kubernetes.items()]
    else:
        return []
    chosen = [node for node in found if node.has_gpus] or found
    if not chosen:
        raise Invalid("The scheduler lists no nodes.", hint="Check the cluster's scheduler settings.", code="no_nodes")
    if len(chosen) > MAX_HOSTS:
        raise TooLarge(f"The scheduler lists more than {MAX_HOSTS:,} nodes, the limit.", hint="Name the hosts.")
    return [_node(survey.cluster, node) for node in sorted(chosen, key=lambda node: natural_order(node.name))]


def _in_slurm(survey: Survey) -> list[Found]:
    wanted = set(names(survey.settings.slurm_partition))
    return [
        Found(node.name, node.address, bool(node.gpus_total))
        for node in survey.slurm.status.nodes.values()
        if not wanted or wanted & set(node.partitions)
    ]


def _node(cluster: Cluster, found: Found) -> Node:
    # A scheduler's answer chooses neither the user nor the port.
    host, dial = parse_endpoint(found.name).host, parse_endpoint(found.address).host
    return Node(cluster=cluster, host=host, dial="" if dial == host else dial, scheduler_name=host, discovered=True)
