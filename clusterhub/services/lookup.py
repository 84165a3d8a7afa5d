"""Finds what an actor may see. An id works anywhere in the workspace; a name, in the actor's environment."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet

from clusterhub.errors import Conflict, Invalid, NotFound
from clusterhub.hosts import expand_hosts, short_hosts
from clusterhub.models import Cluster, Node, Run, RunKind
from clusterhub.services.actors import Actor


def find_cluster(actor: Actor, reference: int | str) -> Cluster:
    visible = Cluster.objects.filter(environment__in=actor.environments).select_related("environment__workspace")
    if pk := _as_id(reference):
        cluster = visible.filter(pk=pk).first()
    else:
        named = visible.filter(environment=actor.environment, name=reference).order_by("-pk")
        cluster = named.exclude(status="terminated").first() or named.first()
    if cluster is None:
        raise NotFound(f"There is no cluster {reference!r}.", hint=_cluster_hint(visible, str(reference)))
    return cluster


def find_live_cluster(actor: Actor, reference: int | str) -> Cluster:
    """For anything that changes a cluster or contacts its machines."""
    cluster = find_cluster(actor, reference)
    require_in_service(cluster)
    return cluster


@contextmanager
def changing(cluster: Cluster) -> Iterator[None]:
    """A transaction that locks the cluster before any of its nodes or runs. In another order, two would deadlock."""
    with transaction.atomic():
        require_in_service(Cluster.objects.select_for_update().only("name", "status").get(pk=cluster.pk))
        yield


def require_in_service(cluster: Cluster) -> None:
    if cluster.retired:
        raise Conflict(f"{cluster.name} is retired.", hint="Its history stays. Add the machines again to use them.")


def find_node(actor: Actor, reference: int | str) -> Node:
    """By id, by host, or as CLUSTER/HOST where two clusters have the same host."""
    visible = Node.objects.filter(cluster__environment__in=actor.environments)
    if pk := _as_id(reference):
        matches = visible.filter(pk=pk)
    else:
        cluster, _, host = str(reference).rpartition("/")
        matches = visible.filter(cluster__environment=actor.environment, host=host)
        matches = matches.exclude(cluster__status="terminated")
        matches = matches.filter(cluster__name=cluster) if cluster else matches
    nodes = list(matches.select_related("cluster__environment__workspace")[:5])
    if not nodes:
        others = visible.exclude(cluster__environment=actor.environment).filter(host=str(reference).rpartition("/")[2])
        elsewhere = others.values_list("cluster__environment__name", flat=True).first()
        raise NotFound(
            f"There is no node {reference!r} in environment {actor.environment.name}.",
            hint=f"Pass environment={elsewhere}." if elsewhere else "List the nodes to see their ids and hosts.",
        )
    if len(nodes) > 1:
        choices = ", ".join(f"{node.cluster.name}/{node.host}" for node in nodes)
        raise Invalid(f"Several clusters have a node {reference!r}.", hint=f"Say which: {choices}.")
    return nodes[0]


def find_run(actor: Actor, reference: int | str, kind: RunKind | None = None) -> Run:
    runs = Run.objects.filter(environment__in=actor.environments, pk=_as_id(reference) or 0)
    run = (runs.filter(kind=kind) if kind else runs).select_related("cluster", "environment__workspace").first()
    if run is None:
        other = runs.values_list("kind", flat=True).first()
        hint = f"That run's kind is {other}." if other else "Give the run's number, not its cluster. List the runs."
        raise NotFound(f"There is no {kind or 'run'} {reference!r}.", hint=hint)
    return run


def select_nodes(cluster: Cluster, hosts: str | list[str] | None) -> list[Node]:
    """The named nodes, excluded or not. By default, all that are not excluded."""
    nodes = list(cluster.nodes.all())
    if hosts is None:
        included = [node for node in nodes if not node.excluded]
        if not included:
            raise Conflict(f"{cluster.name} has no node that is not excluded.", hint="Include or add some.")
        return included
    wanted = set(expand_hosts(hosts))
    if unknown := wanted - {node.host for node in nodes}:
        raise Invalid(
            f"{cluster.name} has no node {short_hosts(sorted(unknown))}.",
            hint=f"Its nodes are {short_hosts([node.host for node in nodes])}.",
        )
    return [node for node in nodes if node.host in wanted]


def _as_id(reference: int | str) -> int | None:
    text = str(reference)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 17 else None


def _cluster_hint(visible: QuerySet[Cluster], name: str) -> str:
    environments = dict(visible.order_by("pk").values_list("name", "environment__name"))
    near = difflib.get_close_matches(name, environments)
    suggestions = " or ".join(f"{name} (environment {environments[name]})" for name in near)
    return f"Did you mean {suggestions}?" if near else "List the clusters to see their ids and names."
