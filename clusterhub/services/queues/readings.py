"""A cluster's queues as last read, joined to what the hub knows of its nodes."""

import threading
import time
from dataclasses import dataclass, field
from typing import Annotated

from django.db.models import QuerySet
from pydantic import Field

from clusterhub.errors import Conflict, Invalid, NotFound
from clusterhub.hosts import parse_endpoint
from clusterhub.kueue.explainer import Explainer
from clusterhub.kueue.snapshot import Snapshot
from clusterhub.models import Cluster, NodeStatus
from clusterhub.remote.kubernetes.queues import read_queues
from clusterhub.schedulers.names import Directory
from clusterhub.services.actors import Actor
from clusterhub.services.connections import kubernetes_for
from clusterhub.services.lookup import find_live_cluster
from clusterhub.services.operations import Reference

# A reading is reused for ten times as long as it took, within these bounds, so a large cluster's API is spared.
SHORTEST_REUSE_SECONDS = 5
LONGEST_REUSE_SECONDS = 120

ClusterChoice = Annotated[
    Reference | None,
    Field(description="A Kubernetes cluster's id or name. Default: the only one in the environment."),
]


@dataclass
class _Reading:
    lock: threading.Lock = field(default_factory=threading.Lock)
    explainer: Explainer | None = None
    began: float = 0
    expires: float = 0


_readings: dict[tuple[int, int], _Reading] = {}


def kubernetes_clusters(actor: Actor) -> QuerySet[Cluster]:
    clusters = Cluster.objects.in_service().filter(environment=actor.environment)
    return clusters.filter(stack="kubernetes").select_related("environment__workspace").order_by("name")


def find_kubernetes(actor: Actor, reference: int | str | None) -> Cluster:
    if reference is not None:
        cluster = find_live_cluster(actor, reference)
        if cluster.stack != "kubernetes" and not cluster.kubeconfig:
            raise Conflict(f"{cluster.name} is not a Kubernetes cluster.", hint="Add a kubeconfig in its settings.")
        return cluster
    clusters = list(kubernetes_clusters(actor)[:10])
    if not clusters:
        elsewhere = Cluster.objects.in_service().filter(environment__in=actor.environments, stack="kubernetes").first()
        hint = "Add a cluster with a kubeconfig, or run `clusterhub explain-queues` on saved YAML."
        if elsewhere:
            hint = f"For {elsewhere.name}, pass environment={elsewhere.environment.name}. {hint}"
        raise NotFound(f"Environment {actor.environment.name} has no Kubernetes cluster.", hint=hint)
    if len(clusters) > 1:
        names = ", ".join(cluster.name for cluster in clusters)
        raise Invalid("The environment has several Kubernetes clusters.", hint=f"Give cluster as one of: {names}.")
    return clusters[0]


def explainer_for(cluster: Cluster, *, refresh: bool = False) -> Explainer:
    """Callers that arrive during a read share it."""
    asked = time.monotonic()
    for key, old in list(_readings.items()):
        if old.explainer and old.expires < asked and not old.lock.locked():
            _readings.pop(key, None)
    reading = _readings.setdefault((cluster.pk, hash((cluster.kubeconfig, cluster.hub_account))), _Reading())
    with reading.lock:
        if reading.explainer is None or (refresh and reading.began < asked):
            began = time.monotonic()
            with kubernetes_for(cluster) as kube:
                snapshot = read_queues(kube)
            snapshot.node_faults = node_faults(cluster, snapshot)
            reuse = min(max(10 * (time.monotonic() - began), SHORTEST_REUSE_SECONDS), LONGEST_REUSE_SECONDS)
            reading.began, reading.expires, reading.explainer = began, time.monotonic() + reuse, Explainer(snapshot)
        return reading.explainer


def node_faults(cluster: Cluster, snapshot: Snapshot) -> dict[str, str]:
    """By the names that Kubernetes gives the nodes."""
    directory = Directory({node.name: [each.address for each in node.addresses] for node in snapshot.nodes.values()})
    faults = {}
    faulty = cluster.nodes.filter(status=NodeStatus.FAULTY)
    for given, host, facts, reason in faulty.values_list("scheduler_name", "host", "reading__facts", "status_reason"):
        seen = [(facts or {}).get("hostname"), parse_endpoint(host).host, *(facts or {}).get("addresses", [])]
        if name := directory.find([given] if given else filter(None, seen)):
            faults[name] = f"faulty ({reason[:150].rstrip('.')})"
    return faults
