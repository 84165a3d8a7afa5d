"""The hub as Prometheus and load balancers see it."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db import Error as DatabaseError
from django.db.models import Count
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from clusterhub.models import Cluster, ClusterStatus, Node, NodeStatus, Role, Run, RunStatus
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.fleet import last_tests
from clusterhub.services.downloads import Download
from clusterhub.services.jobs.queue import live_workers
from clusterhub.services.operations import Nothing, operation


def health() -> dict[str, bool]:
    try:
        return {"database": True, "worker": live_workers().exists()}
    except DatabaseError:
        return {"database": False, "worker": False}


@operation(Role.VIEWER)
def get_metrics(actor: Actor, request: Nothing) -> Download:
    """Gives the workspace's clusters, nodes and last full tests in Prometheus's text format. Also at /metrics."""
    return Download("metrics.txt", CONTENT_TYPE_LATEST, generate_latest(_Workspace(actor)))


class _Workspace(Collector):
    """Read from the database at each scrape, so every process gives the same answer."""

    def __init__(self, actor: Actor) -> None:
        clusters = Cluster.objects.in_service().filter(environment__in=actor.environments)
        self.clusters = {row[0]: row[1:] for row in clusters.values_list("pk", "environment__name", "name", "status")}

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("clusterhub_workers", "Workers that are alive.", live_workers().count())
        yield self._gauge(
            "cluster_status",
            "1 for the cluster's status, 0 for the others.",
            {(pk, status): status == row[2] for pk, row in self.clusters.items() for status in ClusterStatus.values},
            "status",
        )
        nodes = Node.objects.filter(cluster__in=self.clusters, excluded=False).order_by()
        counts = {(pk, status): n for pk, status, n in nodes.values_list("cluster", "status").annotate(Count("pk"))}
        zeros = {(pk, status): 0 for pk in self.clusters for status in NodeStatus.values}
        yield self._gauge("nodes", "Nodes that are not excluded, by status.", zeros | counts, "status")

        running = Run.objects.filter(cluster__in=self.clusters, status=RunStatus.RUNNING).values_list("cluster", "kind")
        yield self._gauge("runs_active", "Runs under way.", dict.fromkeys(running, 1), "kind")

        tests = last_tests(list(self.clusters), among=Run.objects.decisive())
        passed = {(pk,): test.status == RunStatus.PASSED for pk, test in tests.items()}
        yield self._gauge("full_test_passed", "Whether the last full test passed.", passed)
        times = {(pk,): test.created_at.timestamp() for pk, test in tests.items()}
        yield self._gauge("full_test_timestamp_seconds", "When the last full test was asked for.", times)
        peaks = {(pk,): test.peak_busbw_gb_s * 1e9 for pk, test in tests.items() if test.peak_busbw_gb_s is not None}
        yield self._gauge("full_test_busbw_bytes_per_second", "The last full test's peak bus bandwidth.", peaks)

    def _gauge(self, name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> Metric:
        """Each key is a cluster's id, followed by the values of the further labels."""
        gauge = GaugeMetricFamily(f"clusterhub_{name}", meaning, labels=["environment", "cluster", *labels])
        for (pk, *more), value in values.items():
            gauge.add_metric([*self.clusters[pk][:2], *more], value)
        return gauge
