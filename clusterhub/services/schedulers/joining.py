"""Taking in nodes that have joined a cluster's scheduler since it was added."""

from django.db import transaction

from clusterhub.errors import Conflict
from clusterhub.hosts import fold_hosts
from clusterhub.models import Node, Role
from clusterhub.services import audit
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.reading import ClusterDetail, ClusterRef, describe_cluster
from clusterhub.services.clusters.settings import require_access_to
from clusterhub.services.lookup import find_live_cluster
from clusterhub.services.operations import operation
from clusterhub.services.provisioning import await_machines
from clusterhub.services.schedulers.discovery import listed_nodes


@operation(Role.ADMIN)
def add_listed_nodes(actor: Actor, request: ClusterRef) -> ClusterDetail:
    """Adds the GPU nodes that the cluster's Slurm login node or Kubernetes API lists and the cluster lacks."""
    cluster = find_live_cluster(actor, request.id)
    if not cluster.nodes.filter(discovered=True).exists():
        raise Conflict(f"The nodes of {cluster.name} were not taken from a scheduler.", hint="Add hosts by name.")
    require_access_to(actor, cluster)
    known = {name for names in cluster.nodes.values_list("host", "scheduler_name") for name in names}
    if new := [node for node in listed_nodes(cluster) if node.host not in known]:
        with transaction.atomic():
            Node.objects.bulk_create(new, ignore_conflicts=True)
            audit.record(actor, "nodes.add", cluster.name, fold_hosts(node.host for node in new))
            await_machines(cluster)
    return describe_cluster(cluster)
