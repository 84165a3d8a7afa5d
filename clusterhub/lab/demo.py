"""The `demo` environment: the lab's clusters, registered with the hub for as long as `serve --demo` runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.db import transaction
from filelock import FileLock, Timeout

from clusterhub.errors import Conflict, Invalid
from clusterhub.hosts import MAX_HOSTS
from clusterhub.lab import scenarios
from clusterhub.lab.kubernetes import STUCK_QUEUES, running_kubernetes
from clusterhub.lab.lab import Lab
from clusterhub.models import Cluster, ClusterStatus, Environment, Node
from clusterhub.services.access.workspaces import DEMO, default_environment
from clusterhub.services.provisioning import await_machines


@contextmanager
def running_demo(large_nodes: int = 0, pace: float = 1) -> Iterator[Lab]:
    """With `large_nodes`, there is one more cluster of that size. Clusters keep their history across starts."""
    if not 0 <= large_nodes <= MAX_HOSTS:
        raise Invalid(f"The large demo cluster can have 1 to {MAX_HOSTS:,} nodes.")
    wanted = [*scenarios.DEMO, STUCK_QUEUES, *([scenarios.large(large_nodes)] if large_nodes else [])]
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(settings.HOME / "demo.lock", blocking=False))
        except Timeout:
            raise Conflict("Another process runs the demo on this data folder.", hint="Leave out --demo.") from None
        lab = stack.enter_context(Lab(*wanted, pace=pace))
        kubeconfigs = {STUCK_QUEUES.name: stack.enter_context(running_kubernetes())}
        with transaction.atomic():
            environment, _ = default_environment().workspace.environments.update_or_create(
                name=DEMO, defaults={"simulated": True, "hidden": False}
            )
            # In reverse, because lists show the newest first.
            present = [_register(environment, lab, each, kubeconfigs.get(each.name)).pk for each in reversed(wanted)]
            environment.clusters.in_service().exclude(pk__in=present).update(
                status=ClusterStatus.TERMINATED, status_reason="The lab was started without it.", ssh_private_key=""
            )
        stack.callback(Environment.objects.filter(pk=environment.pk).update, hidden=True)
        yield lab


def _register(environment: Environment, lab: Lab, scenario: scenarios.Scenario, kubeconfig: str | None) -> Cluster:
    """Ports and keys are new at each start. What the user has changed, such as names and exclusions, stays."""
    hosts = [machine.name for machine in scenario.machines]
    known = environment.clusters.exclude(status=ClusterStatus.TERMINATED)
    cluster = known.filter(nodes__host__in=hosts).first() or known.filter(name=scenario.name).first()
    cluster = cluster or Cluster(
        environment=environment,
        name=scenario.name,
        location="Simulated, on this machine",
        hourly_rate_per_node=20,
        declared_gpu_type="H100",
        declared_gpus_per_node=8,
        declared_interconnect=scenario.interconnect,
    )
    # A key of its own: the workspace's would let any of its admins add these ports as a cluster, and so run commands.
    cluster.ssh_user, cluster.ssh_private_key = "lab", lab.private_key
    if kubeconfig:
        cluster.stack, cluster.kubeconfig = "kubernetes", kubeconfig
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
