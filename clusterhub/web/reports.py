"""Starting and following an acceptance, and showing a vendor report."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from clusterhub.hosts import fold_hosts
from clusterhub.models import Cluster, Role, RunKind
from clusterhub.services.actors import Actor
from clusterhub.services.lookup import find_live_cluster, find_run
from clusterhub.services.reports import operations
from clusterhub.services.reports.record import STEPS
from clusterhub.web.pages import action, ask, download, page
from clusterhub.web.panels import panel


@page(Role.OPERATOR)
def new_acceptance(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    return render(request, "reports/new.html", {"row": find_live_cluster(actor, id)})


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
    if run.status == "passed" and actor.can_operate and run.cluster and not run.cluster.retired:
        excluded = run.cluster.nodes.filter(excluded=True).values_list("host", flat=True)
        context["cleared"] = fold_hosts(set(excluded) & set(run.hosts))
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
