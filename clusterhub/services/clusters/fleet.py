"""An environment at a glance, in the same few queries however large it is."""

from collections.abc import Sequence

from django.db.models import Count, Q, Sum
from django.db.models.functions import Coalesce

from clusterhub.models import Cluster, Environment, Node, NodeStatus, Run, RunKind


def totals(environment: Environment) -> dict[str, float | None]:
    nodes = Node.objects.filter(cluster__in=environment.clusters.in_service())
    return nodes.aggregate(
        nodes=Count("pk"),
        not_up=Count("pk", filter=Q(excluded=False) & ~Q(status=NodeStatus.UP)),
        gpus=Sum(Coalesce("cluster__declared_gpus_per_node", "cluster__discovered_gpus_per_node")),
        hourly_rate=Sum("cluster__hourly_rate_per_node"),
    )


def last_tests(cluster_ids: Sequence[int]) -> dict[int | None, Run]:
    tests = Run.objects.filter(kind=RunKind.TEST, imported=False)
    newest = tests.newest_of_each(Cluster.objects.filter(pk__in=cluster_ids))
    return {run.cluster_id: run for run in newest.defer("result", "command", "hosts")}
