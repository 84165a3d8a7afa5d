"""Adding, changing, retrying and retiring clusters."""

from collections.abc import Callable
from typing import Annotated

from django.db import IntegrityError, transaction
from django.utils import timezone
from pydantic import Field, StringConstraints

from clusterhub.errors import Conflict, Invalid
from clusterhub.fields import Endpoint
from clusterhub.hosts import expand_hosts
from clusterhub.models import Cluster, ClusterStatus, Node, NodeStatus, Role, RunStatus
from clusterhub.services import audit, live
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.reading import ClusterDetail, ClusterRef, describe_cluster
from clusterhub.services.clusters.settings import ClusterSettings, apply_settings
from clusterhub.services.jobs import every, request_cancel
from clusterhub.services.lookup import changing, find_cluster, find_live_cluster
from clusterhub.services.operations import Name, operation
from clusterhub.services.provisioning import PROVISION_SECONDS, await_machines
from clusterhub.services.status import update_status

HostList = Annotated[str, StringConstraints(max_length=2**20)] | Annotated[list[str], Field(max_length=10_000)]
_ACCESS = {"ssh_user", "ssh_port", "ssh_private_key", "jump_host", "trust_host_keys", "hub_account", "kubeconfig"}

CleanUp = Callable[[Cluster], str]
_clean_ups: list[CleanUp] = []


class NewCluster(ClusterSettings):
    name: Name = Field(description="Unique in the environment.")
    hosts: HostList | None = Field(
        None,
        description="Ranges, a list or an MPI hostfile, such as 'gpu-[01-16],10.0.0.7:2222'. "
        "Leave it out to take the nodes from a Slurm login node or a kubeconfig.",
    )
    provision_seconds: int = Field(
        PROVISION_SECONDS, ge=1, le=86_400, description="How long to wait for every machine to answer. Default: 600."
    )


class NewInstance(ClusterSettings):
    name: Name = Field(description="Unique in the environment.")
    host: Endpoint = Field(min_length=1, description="[user@]host[:port]")


class ChangeCluster(ClusterSettings, ClusterRef):
    pass


def on_retirement(clean_up: CleanUp) -> CleanUp:
    """Registers the removal of something that the hub put on nodes. It returns a sentence on what it had to leave."""
    _clean_ups.append(clean_up)
    return clean_up


@operation(Role.ADMIN)
def create_cluster(actor: Actor, request: NewCluster) -> ClusterDetail:
    """Adds a cluster. It is provisioning until every machine has answered."""
    hosts = [] if request.hosts is None else expand_hosts(request.hosts)
    return _register(actor, request, hosts, standalone=False, seconds=request.provision_seconds)


@operation(Role.ADMIN)
def create_instance(actor: Actor, request: NewInstance) -> ClusterDetail:
    """Adds a standalone machine. Its id works in every cluster route."""
    return _register(actor, request, [request.host], standalone=True, seconds=PROVISION_SECONDS)


@operation(Role.ADMIN)
def change_cluster(actor: Actor, request: ChangeCluster) -> ClusterDetail:
    """Changes the settings that are given. Null restores a default."""
    cluster = find_live_cluster(actor, request.id)
    if changed := apply_settings(actor, cluster, request):
        with changing(cluster):
            _save(cluster, changed)
            audit.record(actor, "cluster.change", cluster.name, ", ".join(sorted(changed)))
            if changed & (_ACCESS | {"scheduler_settings"}):
                cluster.nodes.update(status=NodeStatus.PENDING, status_reason="", checked_at=None)
                await_machines(cluster)
            else:
                cluster.nodes.update(checked_at=None)  # What was declared bears on what counts as a fault.
                live.cluster_changed(cluster)
    return describe_cluster(cluster)


@operation(Role.OPERATOR)
def retry_cluster(actor: Actor, request: ClusterRef) -> ClusterDetail:
    """Waits again for the machines that did not answer."""
    cluster = find_live_cluster(actor, request.id)
    await_machines(cluster)
    audit.record(actor, "cluster.retry", cluster.name)
    return describe_cluster(cluster)


@operation(Role.ADMIN)
def retire_cluster(actor: Actor, request: ClusterRef) -> ClusterDetail:
    """Cancels the cluster's runs, removes what the hub put on its nodes and forgets its credentials.

    The history stays. The machines themselves keep running, and keep costing money.
    """
    cluster = find_cluster(actor, request.id)
    if not cluster.retired:
        cluster.status, cluster.status_reason = ClusterStatus.TERMINATING, "Cancelling runs and cleaning up the nodes."
        cluster.save(update_fields=["status", "status_reason"])
        audit.record(actor, "cluster.retire", cluster.name)
        for run in cluster.runs.filter(status=RunStatus.RUNNING):
            request_cancel(actor, run)
        live.cluster_changed(cluster)
    return describe_cluster(cluster)


@every(seconds=1)
def end_provisioning() -> None:
    clusters = Cluster.objects.filter(environment__hidden=False)
    for cluster in clusters.filter(status=ClusterStatus.PROVISIONING, provision_deadline__lte=timezone.now()):
        update_status(cluster)


@every(seconds=1)
def finish_retiring() -> None:
    for cluster in Cluster.objects.filter(environment__hidden=False, status=ClusterStatus.TERMINATING):
        if not cluster.runs.filter(status=RunStatus.RUNNING).exists():
            left = " ".join(clean_up(cluster) for clean_up in _clean_ups).strip()
            reason = f"Retired. The machines were not shut down. {left}".strip()
            Cluster.objects.filter(pk=cluster.pk).update(
                status=ClusterStatus.TERMINATED, status_reason=reason, ssh_private_key="", kubeconfig=""
            )
            live.cluster_changed(cluster)


def _register(
    actor: Actor, settings: ClusterSettings, hosts: list[str], *, standalone: bool, seconds: int
) -> ClusterDetail:
    if actor.environment.simulated:
        raise Conflict("The demo environment holds only simulated nodes.", hint="Add real ones to another environment.")
    cluster = Cluster(environment=actor.environment, standalone=standalone, hub_account=actor.is_administrator)
    apply_settings(actor, cluster, settings)
    if not hosts and cluster.stack != "kubernetes" and not cluster.scheduler_settings.get("slurm_login_host"):
        raise Invalid("The cluster has no hosts.", hint="Give its hosts, its Slurm login node or its kubeconfig.")
    with transaction.atomic():
        _save(cluster)
        Node.objects.bulk_create(Node(cluster=cluster, host=host) for host in hosts)
        audit.record(actor, "cluster.add", cluster.name, f"{len(hosts)} hosts")
        await_machines(cluster, seconds)
    return describe_cluster(cluster)


def _save(cluster: Cluster, columns: set[str] | None = None) -> None:
    try:
        cluster.save(update_fields=columns)
    except IntegrityError:
        raise Conflict(f"The name {cluster.name!r} is taken in this environment.", hint="Choose another.") from None
