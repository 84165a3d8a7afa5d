"""The `demo` environment: the lab's clusters, registered with the hub for as long as `serve --demo` runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.conf import settings
from django.db import transaction
from filelock import FileLock, Timeout

from clusterhub.errors import Conflict, Invalid
from clusterhub.hosts import MAX_HOSTS
from clusterhub.lab import scenarios
from clusterhub.lab.lab import Lab
from clusterhub.models import Cluster, ClusterStatus, Environment, Node
from clusterhub.services.access.workspaces import DEMO, default_environment
from clusterhub.services.provisioning import await_machines

LOCATION = "Simulated, on this machine"
HOURLY_RATE_PER_NODE = 20


@contextmanager
def running_demo(large_nodes: int = 0, pace: float = 1) -> Iterator[Lab]:
    """With `large_nodes`, there is one more cluster of that size. Clusters keep their history across starts."""
    if not 0 <= large_nodes <= MAX_HOSTS:
        raise Invalid(f"The large demo cluster can have 1 to {MAX_HOSTS:,} nodes.")
    wanted = [*scenarios.DEMO, *([scenarios.large(large_nodes)] if large_nodes else [])]
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(settings.HOME / "demo.lock", blocking=False))
        except Timeout:
            raise Conflict("Another process runs the demo on this data folder.", hint="Leave out --demo.") from None
        lab = stack.enter_context(Lab(*wanted, pace=pace))
        with transaction.atomic():
            environment, _ = default_environment().workspace.environments.update_or_create(
                name=DEMO, defaults={"simulated": True, "hidden": False}
            )
            present = [
                _register(environment, lab, scenario).pk for scenario in reversed(wanted)
            ]  # Lists run newest first.
            environment.clusters.in_service().exclude(pk__in=present).update(
                status=ClusterStatus.TERMINATED, status_reason="The lab was started without it.", ssh_private_key=""
            )
        stack.callback(Environment.objects.filter(pk=environment.pk).update, hidden=True)
        yield lab


def _register(environment: Environment, lab: Lab, scenario: scenarios.Scenario) -> Cluster:
    """Ports and keys are new at each start. What the user has changed, such as names and exclusions, stays."""
    hosts = [machine.name for machine in scenario.machines]
    known = environment.clusters.exclude(status=ClusterStatus.TERMINATED)
    cluster = known.filter(nodes__host__in=hosts).first() or _cluster(
        environment, scenario.name, declared_interconnect=scenario.interconnect
    )
    # A key of its own: the workspace's would let any of its admins add these ports as a cluster, and so run commands.
    cluster.ssh_user, cluster.ssh_private_key = "lab", lab.private_key
    cluster.save()
    cluster.nodes.exclude(host__in=hosts).delete()
    Node.objects.bulk_create(
        [Node(cluster=cluster, host=host, dial=lab.address(host), host_key=lab.host_key(host)) for host in hosts],
        update_conflicts=True,
        unique_fields=["cluster", "host"],
        update_fields=["dial", "host_key", "offered_host_key", "checked_at"],
    )
    await_machines(cluster)
    return cluster


def _cluster(environment: Environment, name: str, **declared: Any) -> Cluster:
    ordered = {"declared_gpu_type": "H100", "declared_gpus_per_node": 8, "hourly_rate_per_node": HOURLY_RATE_PER_NODE}
    named = environment.clusters.exclude(status=ClusterStatus.TERMINATED).filter(name=name).first()
    return named or Cluster(environment=environment, name=name, location=LOCATION, **ordered, **declared)
