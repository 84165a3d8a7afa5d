"""Starting and following an acceptance, and showing a vendor report."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from clusterhub.hosts import fold_hosts
from clusterhub.models import Cluster, Role, RunKind
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.suspects import excluded_hosts
from clusterhub.services.lookup import find_live_cluster, find_run
from clusterhub.services.reports import operations
from clusterhub.services.reports.record import STEPS, hosts_of
from clusterhub.services.reports.report import findings_of, record_of
from clusterhub.web.pages import action, ask, download, page
from clusterhub.web.panels import panel


@page(Role.OPERATOR)
def new_acceptance(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    """With `?repair`, the form names every node, since excluded ones are checked only if named."""
    row = find_live_cluster(actor, id)
    repaired = excluded_hosts(row) if "repair" in request.GET else None
    nodes = fold_hosts(row.nodes.values_list("host", flat=True)) if repaired else request.GET.get("nodes")
    return render(request, "reports/new.html", {"row": row, "repaired": repaired, "nodes": nodes})


@page()
def acceptance(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    run = find_run(actor, id, RunKind.ACCEPTANCE)
    digest = operations.digest_of(run)
    context = {
        "run": run,
        "digest": digest,
        "steps_left": STEPS[len(digest.checks) :],
        "running_step": run.children.filter(status="running").only("parent").first(),
    }
    if actor.can_operate and not run.running and run.cluster and not run.cluster.retired:
        excluded = excluded_hosts(run.cluster)
        included = set(run.cluster.nodes.values_list("host", flat=True)) - excluded
        faulty = included.intersection(
            hosts_of(findings_of(run, record_of(run)).faults)
        )  # A digest has only the first.
        context["cleared"] = fold_hosts(excluded & set(run.hosts)) if run.status == "passed" else ""
        context["to_exclude"] = fold_hosts(faulty) if faulty < included else ""
    return render(request, "reports/acceptance.html", context)


@page()
def report(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    return HttpResponse(operations.as_html(ask(request, actor, operations.get_report, id=id)))


@panel("cluster-actions", 30, "reports/start_button.html")
def start_button(actor: Actor, row: Cluster) -> dict[str, Any] | None:
    return {"row": row} if actor.can_operate else None


urlpatterns = [
    path("clusters/<id>/acceptances/new", new_acceptance, name="new-acceptance"),
    path(
        "clusters/<id>/acceptances",
        action(operations.start_acceptance, lambda started: reverse("acceptance", args=[started.id])),
        name="start-acceptance",
    ),
    path("acceptances/<int:id>", acceptance, name="acceptance"),
    path("runs/<id>/report", report, name="report"),
    path("runs/<id>/report.html", download(operations.download_report), name="report-html"),
    path("runs/<id>/report.json", download(operations.download_report_json), name="report-json"),
]
