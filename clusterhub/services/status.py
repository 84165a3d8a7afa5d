"""A cluster's status, derived from its nodes and runs. Nothing else sets it, apart from retirement."""

from collections import defaultdict

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from clusterhub.hosts import natural_order, short_hosts
from clusterhub.models import Cluster, ClusterStatus, NodeStatus, Run, RunKind, RunStatus
from clusterhub.services import live

Hosts = dict[str, list[str]]
ANSWERING = {NodeStatus.UP, NodeStatus.FAULTY}
_TESTS_RECALLED = 100


def update_status(cluster: Cluster) -> None:
    """Call after anything that bears on the status. It also tells open pages of the change."""
    with transaction.atomic():
        stored = Cluster.objects.select_for_update().only("status", "provision_deadline").get(pk=cluster.pk)
        if not stored.retired:
            hosts: Hosts = defaultdict(list)
            for status, host in stored.nodes.filter(excluded=False).values_list("status", "host"):
                hosts[status].append(host)
            overdue = stored.provision_deadline and stored.provision_deadline <= timezone.now()
            if hosts.keys() & ANSWERING and (overdue or hosts.keys() <= ANSWERING):
                stored.provision_deadline = None
            stored.status, stored.status_reason = _derive(stored, dict(hosts))
            stored.save(update_fields=["status", "status_reason", "provision_deadline"])
            cluster.status, cluster.status_reason = stored.status, stored.status_reason
            cluster.provision_deadline = stored.provision_deadline
    live.cluster_changed(cluster)


def _derive(cluster: Cluster, hosts: Hosts) -> tuple[ClusterStatus, str]:
    total = sum(map(len, hosts.values()))
    answering = sum(len(hosts.get(status, [])) for status in ANSWERING)
    troubles = _troubles(cluster, hosts)
    if not total and cluster.discovery_error:
        return _undiscovered(cluster), f"Its nodes could not be listed. {cluster.discovery_error}"
    if cluster.provision_deadline and timezone.now() < cluster.provision_deadline:
        return ClusterStatus.PROVISIONING, f"{answering} of {total} machines have answered. {troubles}".strip()
    if cluster.provision_deadline:
        return ClusterStatus.FAILED, f"No machine answered in time. {troubles}".strip()
    if not total:
        return ClusterStatus.DEGRADED, "Every machine is excluded or removed."

    runs = cluster.runs.order_by("-pk").only("cluster", "status", "summary", "hosts")
    setup = runs.filter(kind=RunKind.SETUP).exclude(status=RunStatus.CANCELLED).exclude(interrupted=True).first()
    if setup and setup.running:
        return ClusterStatus.INSTALLING, "Node set-up is running."
    tests = runs.decisive()
    # A full test that has passed since shows that the nodes were set up some other way.
    if setup and setup.status == RunStatus.FAILED and not tests.filter(pk__gt=setup.pk, status="passed").exists():
        return ClusterStatus.FAILED, f"Node set-up failed. {setup.summary}"
    if troubles:
        return ClusterStatus.DEGRADED, troubles
    return _by_tests(tests, {host for group in hosts.values() for host in group})


def _by_tests(tests: QuerySet[Run], hosts: set[str]) -> tuple[ClusterStatus, str]:
    """A pass without a machine does not clear it, so one that is included again brings its last failure back."""
    ready = f"{'The machine is' if len(hosts) == 1 else f'All {len(hosts)} machines are'} up, with no fault found."
    last = tests.first()
    if last is None:
        return ClusterStatus.READY, f"{ready} No full test has run yet."
    if last.status == RunStatus.FAILED:
        return ClusterStatus.DEGRADED, f"The last full test failed. {last.summary}"
    untested = hosts - set(last.hosts)
    if not untested:
        return ClusterStatus.READY, ready
    names = short_hosts(sorted(untested, key=natural_order))
    earlier = next((test for test in tests[:_TESTS_RECALLED] if untested.intersection(test.hosts)), None)
    if earlier and earlier.status == RunStatus.FAILED:
        return ClusterStatus.DEGRADED, f"No full test has passed with {names} since test {earlier.pk} failed."
    return ClusterStatus.READY, f"{ready} The last full test did not include {names}."


def _undiscovered(cluster: Cluster) -> ClusterStatus:
    if not cluster.provision_deadline:
        return ClusterStatus.DEGRADED
    return ClusterStatus.PROVISIONING if timezone.now() < cluster.provision_deadline else ClusterStatus.FAILED


def _troubles(cluster: Cluster, hosts: Hosts) -> str:
    labels = {
        NodeStatus.UNTRUSTED: "Host key not accepted yet",
        NodeStatus.DOWN: "Down",
        NodeStatus.FAULTY: "Faulty",
        NodeStatus.PENDING: "Not contacted yet",
    }
    sentences = []
    for status, label in labels.items():
        if status in hosts:
            sentences.append(f"{label}: {short_hosts(hosts[status])}.")
            if status in (NodeStatus.DOWN, NodeStatus.FAULTY):
                example = cluster.nodes.filter(host=hosts[status][0]).values_list("status_reason", flat=True)[0]
                sentences.append(example[:300] if len(hosts[status]) == 1 else f"For example: {example[:300]}")
    return " ".join(sentences).strip()
