"""Compares each cluster with what was last announced of it, and queues one alert for the difference."""

import time
from collections import defaultdict

from django.conf import settings
from django.db import transaction
from django.utils.http import urlencode

from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, ClusterStatus, NodeStatus, Run, RunStatus
from clusterhub.models.alerts import Alert, AlertState, Receiver
from clusterhub.services.alerts.damping import TEST, WELL, Watch
from clusterhub.services.jobs import every

_TEST_NEWS = {
    "failed": "the full test failed",
    "under_baseline": "bandwidth dropped under the baseline",
    WELL: "the full test passes again",
}
_NODE_NEWS = {NodeStatus.DOWN.value: "down", NodeStatus.FAULTY.value: "faulty", WELL: "recovered"}


@every(seconds=5)
def watch_clusters() -> None:
    watched = Cluster.objects.in_service().filter(environment__workspace__in=Receiver.objects.values("workspace"))
    for cluster in watched.select_related("environment__workspace"):
        watch_cluster(cluster, time.time())


def watch_cluster(cluster: Cluster, now: float) -> None:
    with transaction.atomic():
        stored, _ = AlertState.objects.select_for_update().get_or_create(cluster=cluster)
        watch = Watch.model_validate(stored.watch)
        nodes = dict(cluster.nodes.filter(excluded=False).values_list("host", "status"))
        # An excluded or removed node has not recovered; it has stopped mattering.
        watch.subjects = {name: subject for name, subject in watch.subjects.items() if name == TEST or name in nodes}
        test = cluster.runs.decisive().order_by("-pk").first()
        watch.observe(_node_states(cluster, nodes) | ({TEST: _test_state(test)} if test else {}), now)
        if changes := watch.announce(now):
            title, body = _compose(cluster, changes, test)
            receivers = cluster.environment.workspace.receivers.only("workspace")
            Alert.objects.bulk_create(Alert(receiver=receiver, title=title, body=body) for receiver in receivers)
        if stored.watch != (latest := watch.model_dump()):
            stored.watch = latest
            stored.save()


def _test_state(test: Run) -> str:
    if test.status == RunStatus.FAILED:
        return "failed"
    baseline = (test.result or {}).get("baseline") or {}
    return "under_baseline" if baseline.get("outcome") == "flagged" else WELL


def _node_states(cluster: Cluster, nodes: dict[str, str]) -> dict[str, str]:
    known: dict[str, str] = {NodeStatus.UP: WELL, NodeStatus.FAULTY: "faulty"}
    if cluster.status != ClusterStatus.PROVISIONING:  # Until then a silent machine is only awaited.
        known |= {NodeStatus.DOWN: "down", NodeStatus.UNTRUSTED: "down"}
    return {host: known[status] for host, status in nodes.items() if status in known}


def _compose(cluster: Cluster, changes: dict[str, str], test: Run | None) -> tuple[str, str]:
    news, lines = [], []
    if test and TEST in changes:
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
