"""The hub as Prometheus and load balancers see it."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from django.db import Error as DatabaseError
from django.db.models import Count
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric, Sample
from prometheus_client.registry import Collector

from clusterhub.models import Cluster, ClusterStatus, Node, NodeStatus, Role, Run, RunStatus
from clusterhub.services.actors import Actor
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
        self.served = Cluster.objects.in_service().filter(environment__in=actor.environments)
        rows = list(self.served.values_list("pk", "environment__name", "name", "status"))
        self.labels = {pk: {"environment": environment, "cluster": name} for pk, environment, name, _ in rows}
        self.statuses = {(pk, status): 1 for pk, _, _, status in rows}

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("clusterhub_workers", "Workers that are alive.", live_workers().count())
        statuses = dict.fromkeys(product(self.labels, ClusterStatus.values), 0) | self.statuses
        yield self._gauge("cluster_status", "1 for the cluster's status, 0 for the others.", statuses, "status")

        nodes = Node.objects.filter(cluster__in=self.served, excluded=False).order_by()
        counts = {(pk, status): n for pk, status, n in nodes.values_list("cluster", "status").annotate(Count("pk"))}
        zeros = dict.fromkeys(product(self.labels, NodeStatus.values), 0)
        yield self._gauge("nodes", "Nodes that are not excluded, by status.", zeros | counts, "status")

        running = Run.objects.filter(cluster__in=self.served, status=RunStatus.RUNNING).values_list("cluster", "kind")
        yield self._gauge("runs_active", "Runs under way.", dict.fromkeys(running, 1), "kind")

        last = Run.objects.decisive().newest_of_each(self.served)
        tests = list(last.values_list("cluster", "status", "created_at", "peak_busbw_gb_s"))
        passed = {(pk,): status == RunStatus.PASSED for pk, status, _, _ in tests}
        yield self._gauge("full_test_passed", "Whether the last full test passed.", passed)
        times = {(pk,): at.timestamp() for pk, _, at, _ in tests}
        yield self._gauge("full_test_timestamp_seconds", "When the last full test was asked for.", times)
        peaks = {(pk,): peak * 1e9 for pk, _, _, peak in tests if peak is not None}
        yield self._gauge("full_test_busbw_bytes_per_second", "The last full test's peak bus bandwidth.", peaks)

    def _gauge(self, name: str, meaning: str, values: Mapping[Any, float], label: str = "") -> Metric:
        """Each key is a cluster's id, followed by the value of `label` if there is one."""
        gauge = GaugeMetricFamily(f"clusterhub_{name}", meaning)
        gauge.samples = [
            Sample(gauge.name, self.labels[key[0]] | {label: key[1]} if label else self.labels[key[0]], value)
            for key, value in values.items()
            if key[0] in self.labels  # A cluster can be added in mid-scrape.
        ]
        return gauge
