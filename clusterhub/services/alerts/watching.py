"""Compares each cluster with what was last announced of it, and queues one alert for the difference."""

import time
from collections import defaultdict

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.fields.json import KT
from django.utils.http import urlencode

from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, ClusterStatus, Node, NodeStatus, Run, RunStatus
from clusterhub.models.alerts import Alert, AlertState, Receiver
from clusterhub.services.alerts.damping import TEST, WELL, Watch
from clusterhub.services.jobs import every

_TEST_NEWS = {
    "failed": "the full test failed",
    "under_baseline": "bandwidth dropped under the baseline",
    WELL: "the full test passes again",
}
_NODE_STATES: dict[str, str] = {
    NodeStatus.UP: WELL,
    NodeStatus.FAULTY: "faulty",
    NodeStatus.DOWN: "down",
    NodeStatus.UNTRUSTED: "down",
}
_NODE_NEWS = {"down": "down", "faulty": "faulty", WELL: "recovered"}


@every(seconds=5)
def watch_clusters() -> None:
    """Looks at all in a few queries, and takes the write lock only for a cluster that has changed."""
    watched = Cluster.objects.in_service().filter(environment__workspace__in=Receiver.objects.values("workspace"))
    stored = dict(AlertState.objects.filter(cluster__in=watched).values_list("cluster", "watch"))
    now = time.time()
    for pk, states in _states_of(watched).items():
        before = stored.get(pk, {})
        watch = Watch.model_validate(before)
        watch.observe(states, now)
        watch.announce(now)
        if watch != Watch.model_validate(before):
            watch_cluster(Cluster.objects.select_related("environment__workspace").get(pk=pk), now)


def watch_cluster(cluster: Cluster, now: float) -> None:
    with transaction.atomic():
        stored, _ = AlertState.objects.select_for_update().get_or_create(cluster=cluster)
        watch = Watch.model_validate(stored.watch)
        watch.observe(_states_of(Cluster.objects.filter(pk=cluster.pk))[cluster.pk], now)
        if changes := watch.announce(now):
            title, body = _compose(cluster, changes)
            receivers = cluster.environment.workspace.receivers.only("workspace")
            Alert.objects.bulk_create(Alert(receiver=receiver, title=title, body=body) for receiver in receivers)
        stored.watch = watch.model_dump()
        stored.save()


def _states_of(clusters: QuerySet[Cluster]) -> dict[int, dict[str, str | None]]:
    """The state of each cluster's subjects, by the cluster's id."""
    states: dict[int, dict[str, str | None]] = defaultdict(
        dict, {pk: {} for pk in clusters.values_list("pk", flat=True)}
    )
    nodes = Node.objects.filter(cluster__in=clusters, excluded=False).order_by()
    for pk, cluster_status, host, status in nodes.values_list("cluster", "cluster__status", "host", "status"):
        state = _NODE_STATES.get(status)
        awaited = state == "down" and cluster_status == ClusterStatus.PROVISIONING
        states[pk][host] = None if awaited else state
    tests = Run.objects.decisive().newest_of_each(clusters)
    for pk, status, baseline in tests.values_list("cluster", "status", KT("result__baseline__outcome")):
        states[pk][TEST] = (
            "failed" if status == RunStatus.FAILED else "under_baseline" if baseline == "flagged" else WELL
        )
    return states


def _compose(cluster: Cluster, changes: dict[str, str]) -> tuple[str, str]:
    news, lines = [], []
    if TEST in changes:
        test = cluster.runs.decisive().latest("pk")
        news.append(_TEST_NEWS[changes.pop(TEST)])
        lines.append(f"Test {test.pk}: {test.summary}")
    hosts = defaultdict(list)
    for host, state in changes.items():
        hosts[state].append(host)
    for state, names in sorted(hosts.items()):
        news.append(f"{len(names)} node{'s' * (len(names) > 1)} {_NODE_NEWS[state]}")
        reason = cluster.nodes.filter(host=names[0]).values_list("status_reason", flat=True)[0]
        lines.append(f"{_NODE_NEWS[state].capitalize()}: {short_hosts(names)}. {reason[:300]}".strip())
    lines.append(f"The cluster is {cluster.status}.")
    if settings.PUBLIC_URL:
        scope = urlencode({"workspace": cluster.environment.workspace.name, "environment": cluster.environment.name})
        lines.append(f"{settings.PUBLIC_URL}/clusters/{cluster.pk}?{scope}")
    label = " (simulated)" if cluster.environment.simulated else ""
    return f"{cluster.name}{label}: {', '.join(news)}", "\n".join(lines)
