"""The fleet, a cluster, and the forms that add and change one."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from clusterhub.hosts import natural_order
from clusterhub.models import Cluster, ClusterStatus, Role, Run, RunStatus
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.actors import Actor
from clusterhub.services.arguments import from_form
from clusterhub.services.clusters import host_keys, lifecycle, nodes, reading, suspects
from clusterhub.services.clusters.fleet import last_tests, totals
from clusterhub.services.clusters.settings import stored_settings
from clusterhub.services.clusters.variables import variables_text
from clusterhub.services.lookup import find_cluster
from clusterhub.services.operations import validated
from clusterhub.services.paging import Paged
from clusterhub.services.runs import list_runs
from clusterhub.services.schedules import describe_schedule
from clusterhub.web.pages import action, go, page
from clusterhub.web.panels import panel


class FleetFilter(Paged):
    name: str = ""
    status: ClusterStatus | None = None


def cluster_url(cluster: reading.ClusterLine) -> str:
    return reverse("cluster", args=[cluster.id])


@page()
def fleet(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Instances are shown too, and so are failed clusters: one that was just added must not vanish."""
    wanted = validated(
        FleetFilter, {name: request.GET[name] for name in FleetFilter.model_fields if request.GET.get(name)}
    )
    clusters = actor.environment.clusters.filter(name__icontains=wanted.name)
    if wanted.status:
        clusters = clusters.filter(status=wanted.status)
    elif "retired" not in request.GET:
        clusters = clusters.exclude(status=ClusterStatus.TERMINATED)
    listed = reading.page_of_clusters(clusters, wanted)
    tests = last_tests([line.id for line in listed.items])
    rows = [(line, tests.get(line.id)) for line in listed.items]
    context = {"rows": rows, "page": listed, "wanted": wanted, "statuses": ClusterStatus.values}
    return render(request, "clusters/fleet.html", context | {"totals": totals(actor.environment)})


@page()
def cluster(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    row = find_cluster(actor, id)
    keys = host_keys.list_host_keys.call(actor, {"id": row.pk}).items
    detail = reading.describe_cluster(row, node_limit=0)
    context = {
        "row": row,
        "cluster": detail,
        "offered": sorted((key for key in keys if key.offered), key=lambda key: natural_order(key.host)),
        "search": suspects.last_search(row),
        "unreached": detail.hosts_by_status.keys() & {"down", "pending", "untrusted"},
    }
    return render(request, "clusters/cluster.html", context)


@panel("cluster", 90, "clusters/history.html")
def history(actor: Actor, row: Cluster) -> dict[str, Any]:
    return {"row": row, "runs": list_runs.call(actor, {"cluster": row.pk, "limit": 10})}


@panel("test", 20, "clusters/after_passed_test.html")
def after_passed_test(actor: Actor, run: Run) -> dict[str, Any]:
    row = run.cluster
    if not (row and not row.retired and run.full and run.status == RunStatus.PASSED):
        return {}
    return {
        "row": row,
        "excluded": suspects.excluded_hosts(row) - set(run.hosts),
        "search": suspects.last_search(row),
        "unscheduled": actor.is_admin and not describe_schedule(row).cron,
    }


@page(Role.ADMIN)
def new_cluster(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"standalone": "instance" in request.GET, "scheduler_fields": _scheduler_fields({})}
    return render(request, "clusters/new.html", context)


@page(Role.ADMIN)
def cluster_settings(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    row = find_cluster(actor, id)
    context = dict(stored_settings(row)) | {
        "row": row,
        "env": variables_text(row.env),
        "scheduler_fields": _scheduler_fields(row.scheduler_settings),
    }
    return render(request, "clusters/settings.html", context)


@page(Role.ADMIN, "POST")
def change_cluster(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    """A blank field restores the default, but credentials are never shown, so there blank means unchanged."""
    form = request.POST.copy()
    forget = form.pop("forget", [])
    for name in {"ssh.private_key", "kubeconfig"} - set(forget):
        if not form.get(name, "").strip():
            form.pop(name, None)
    arguments = from_form(lifecycle.ChangeCluster, form, keep_blank=True)
    return go(request, cluster_url(lifecycle.change_cluster.call(actor, arguments | {"id": id})))


def _scheduler_fields(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": f"scheduler.{name}", "label": field.title, "help": field.description, "value": values.get(name)}
        for name, field in SchedulerSettings.model_fields.items()
    ]


def _say_excluded(cluster: reading.ClusterDetail) -> str:
    hosts = cluster.hosts_by_status.get("excluded")
    return (
        f"Excluded from {cluster.name} now: {hosts[:300]}." if hosts else f"No node of {cluster.name} is excluded now."
    )


urlpatterns = [
    path("", fleet, name="fleet"),
    path("add", new_cluster, name="new-cluster"),
    path("add/cluster", action(lifecycle.create_cluster, cluster_url), name="create-cluster"),
    path("add/instance", action(lifecycle.create_instance, cluster_url), name="create-instance"),
    path("clusters/<id>", cluster, name="cluster"),
    path("clusters/<id>/settings", cluster_settings, name="cluster-settings"),
    path("clusters/<id>/change", change_cluster, name="change-cluster"),
    path("clusters/<id>/retry", action(lifecycle.retry_cluster), name="retry-cluster"),
    path("clusters/<id>/retire", action(lifecycle.retire_cluster, cluster_url), name="retire-cluster"),
    path("clusters/<id>/host-keys", action(host_keys.accept_host_keys), name="accept-host-keys"),
    path("clusters/<id>/nodes/add", action(nodes.add_nodes, cluster_url), name="add-nodes"),
    path("clusters/<id>/nodes/remove", action(nodes.remove_nodes, cluster_url), name="remove-nodes"),
    path("clusters/<id>/nodes/exclude", action(nodes.exclude_nodes, notice=_say_excluded), name="exclude-nodes"),
    path("nodes/<id>/change", action(nodes.change_node, keep_blank=True), name="change-node"),
]
