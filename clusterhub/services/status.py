"""A cluster's status, derived from its nodes and runs. Nothing else sets it, apart from retirement."""

from collections import defaultdict

from django.db import transaction
from django.utils import timezone

from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, ClusterStatus, NodeStatus, RunKind, RunStatus
from clusterhub.services import live

Hosts = dict[str, list[str]]
ANSWERING = {NodeStatus.UP, NodeStatus.FAULTY}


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

    runs = cluster.runs.order_by("-pk").only("cluster", "status", "summary")
    setup = runs.filter(kind=RunKind.SETUP).exclude(status=RunStatus.CANCELLED).exclude(interrupted=True).first()
    if setup and setup.running:
        return ClusterStatus.INSTALLING, "Node set-up is running."
    tests = runs.decisive()
    # A full test that has passed since shows that the nodes were set up some other way.
    if setup and setup.status == RunStatus.FAILED and not tests.filter(pk__gt=setup.pk, status="passed").exists():
        return ClusterStatus.FAILED, f"Node set-up failed. {setup.summary}"
    if troubles:
        return ClusterStatus.DEGRADED, troubles
    test = tests.first()
    if test and test.status == RunStatus.FAILED:
        return ClusterStatus.DEGRADED, f"The last full test failed. {test.summary}"
    machines = "The machine is" if total == 1 else f"All {total} machines are"
    return ClusterStatus.READY, f"{machines} up, with no fault found." + ("" if test else " No full test has run yet.")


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
