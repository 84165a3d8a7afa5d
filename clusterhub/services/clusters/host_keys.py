"""Showing and accepting the host keys that machines offer."""

from pydantic import BaseModel, Field

from clusterhub.errors import Conflict
from clusterhub.models import Cluster, Gateway, Node, Role
from clusterhub.remote.ssh import fingerprint
from clusterhub.services import audit
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.reading import ClusterDetail, ClusterRef, describe_cluster
from clusterhub.services.clusters.settings import require_access_to
from clusterhub.services.lookup import changing, find_cluster, find_live_cluster
from clusterhub.services.operations import operation
from clusterhub.services.paging import Page
from clusterhub.services.provisioning import await_machines


class HostKey(BaseModel):
    host: str = Field(description="A node, jump host or login node, as registered.")
    pinned: str | None = Field(description="The fingerprint of the key that is trusted.")
    offered: str | None = Field(description="The fingerprint of a new or changed key that waits to be accepted.")


class AcceptHostKeys(ClusterRef):
    fingerprints: list[str] | None = Field(
        None,
        max_length=5000,
        description="The offered fingerprints to accept. Default: every new key, but no changed one.",
    )


def _hosts(cluster: Cluster) -> list[Gateway | Node]:
    return [*cluster.gateways.all(), *cluster.nodes.exclude(host_key="", offered_host_key="")]


@operation(Role.VIEWER)
def list_host_keys(actor: Actor, request: ClusterRef) -> Page[HostKey]:
    """Lists the fingerprints that are pinned, and those that wait to be accepted."""
    keys = [
        HostKey(
            host=host.host,
            pinned=fingerprint(host.host_key) if host.host_key else None,
            offered=fingerprint(host.offered_host_key) if host.offered_host_key else None,
        )
        for host in _hosts(find_cluster(actor, request.id))
    ]
    return Page(items=keys)


@operation(Role.ADMIN)
def accept_host_keys(actor: Actor, request: AcceptHostKeys) -> ClusterDetail:
    """Pins offered host keys. A changed key is accepted only by its fingerprint, so that nobody does it unseen."""
    cluster = find_live_cluster(actor, request.id)
    require_access_to(actor, cluster)
    with changing(cluster):
        offering = [host for host in _hosts(cluster) if host.offered_host_key]
        if request.fingerprints is None:
            accepted = [host for host in offering if not host.host_key]
        else:
            named = set(request.fingerprints)
            accepted = [host for host in offering if fingerprint(host.offered_host_key) in named]
        if not accepted:
            raise Conflict(
                "No such host key waits to be accepted.",
                hint="List the host keys again. A changed key must be named by its fingerprint.",
            )
        for host in accepted:
            action = "host_key.replace" if host.host_key else "host_key.accept"
            host.host_key, host.offered_host_key = host.offered_host_key, ""
            host.save(update_fields=["host_key", "offered_host_key"])
            audit.record(actor, action, f"{cluster.name}/{host.host}", fingerprint(host.host_key))
        await_machines(cluster)
    return describe_cluster(cluster)
