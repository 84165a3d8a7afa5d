"""Kueue's pages: a cluster's queues, one queue, one job, uploads and bundles."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from clusterhub.models import Cluster, Role, RunKind
from clusterhub.services.actors import Actor
from clusterhub.services.arguments import from_form
from clusterhub.services.lookup import find_run
from clusterhub.services.operations import Operation, validated
from clusterhub.services.queues import bundles, explanations
from clusterhub.services.queues.readings import find_kubernetes, kubernetes_clusters
from clusterhub.web.pages import answer_or_problem, download, go, page
from clusterhub.web.panels import panel

WORKLOADS_A_PAGE = 50
UPLOADED_WORKLOADS_SHOWN = 200


@page()
def choose(request: HttpRequest, actor: Actor) -> HttpResponse:
    clusters = list(kubernetes_clusters(actor))
    if len(clusters) == 1:
        return redirect("cluster-queues", clusters[0].pk)
    return render(request, "queues/choose.html", {"clusters": clusters})


def _question(operation: Operation[Any, Any], template: str, **fixed: Any) -> Any:
    @page()
    def view(request: HttpRequest, actor: Actor, id: str, **names: str) -> HttpResponse:
        row = find_kubernetes(actor, id)
        context = {"row": row, **names} | answer_or_problem(request, actor, operation, cluster=row.pk, **fixed, **names)
        if "refresh" in request.GET and "answer" in context:  # Or every link that follows would read again.
            query = request.GET.copy()
            del query["refresh"]
            return redirect(f"{request.path}?{query.urlencode()}")
        return render(request, template, context)

    return view


@page()
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "queues/upload.html")


@page(method="POST")
def explain_upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    given = from_form(explanations.ExplainFiles, request.POST) | {"limit": UPLOADED_WORKLOADS_SHOWN}
    listing = validated(explanations.ExplainFiles, given)
    files = [(file.name or "The file", file.file) for file in request.FILES.getlist("files") if file.file]
    return render(request, "queues/overview_body.html", {"answer": explanations.explain_uploads(files, listing)})


@page()
def bundle(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    run = find_run(actor, id, RunKind.BUNDLE)
    return render(request, "queues/bundle.html", {"run": run, "bundle": bundles.describe_bundle(run)})


@page(Role.OPERATOR, "POST")
def collect(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    given = from_form(bundles.CollectBundle, request.POST)
    given |= {"cluster": id, "extra_args": request.POST.get("extra_args", "").split()}
    return go(request, reverse("bundle", args=[bundles.collect_bundle.call(actor, given).id]))


@panel("cluster", 50, "queues/panel.html")
def queues_panel(actor: Actor, row: Cluster) -> dict[str, Any] | None:
    return {"row": row} if row.stack == "kubernetes" and not row.retired else None


_overview = _question(explanations.list_queues, "queues/overview.html", limit=WORKLOADS_A_PAGE, most_queues=100)
_summary = _question(explanations.list_queues, "queues/summary.html", limit=1, most_queues=1)
_cluster_queue = _question(explanations.get_cluster_queue_status, "queues/cluster_queue.html", limit=WORKLOADS_A_PAGE)
_local_queue = _question(explanations.explain_local_queue, "queues/local_queue.html", limit=WORKLOADS_A_PAGE)

urlpatterns = [
    path("queues", choose, name="queues"),
    path("queues/upload", upload, name="upload-queues"),
    path("queues/explain", explain_upload, name="explain-upload"),
    path("queues/<id>", _overview, name="cluster-queues"),
    path("queues/<id>/summary", _summary, name="queues-summary"),
    path("queues/<id>/job", _question(explanations.explain_job_scheduling, "queues/job.html"), name="job"),
    path("queues/<id>/cluster-queues/<cluster_queue_name>", _cluster_queue, name="cluster-queue"),
    path("queues/<id>/local-queues/<namespace>/<local_queue_name>", _local_queue, name="local-queue"),
    path("clusters/<id>/bundles", collect, name="collect-bundle"),
    path("bundles/<int:id>", bundle, name="bundle"),
    path("bundles/<int:id>/download", download(bundles.download_bundle), name="download-bundle"),
]
