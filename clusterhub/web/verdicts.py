"""The body of a test's page, and the pages for importing, comparing and following tests."""

from typing import Any, get_args

from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from clusterhub.errors import Invalid
from clusterhub.hosts import natural_order
from clusterhub.models import Cluster, Role, Run
from clusterhub.nccl.imported import LoggedCollective
from clusterhub.services.actors import Actor
from clusterhub.services.arguments import from_form
from clusterhub.services.nccl_tests import describe_test, list_tests
from clusterhub.services.verdicts import comparing, exporting, importing, standards, trend
from clusterhub.web import verdict_charts
from clusterhub.web.pages import action, ask, download, go, page
from clusterhub.web.panels import panel

_TREND_POINTS = 200
_CLUSTERS_SUGGESTED = 50  # Any other can be typed.


@panel("test", 10, "verdicts/findings.html")
def findings(actor: Actor, run: Run) -> dict[str, Any]:
    return {"run": run, "result": describe_test(run).result, "collectives": get_args(LoggedCollective)}


@panel("test", 50, "verdicts/measurements.html")
def measurements(actor: Actor, run: Run) -> dict[str, Any]:
    result = describe_test(run).result
    return {"run": run, "result": result, "curve": verdict_charts.curve(result)}


@panel("test-actions", 50, "verdicts/actions.html")
def test_actions(actor: Actor, run: Run) -> dict[str, Any]:
    cluster = None if run.imported or not run.cluster or run.cluster.retired else run.cluster
    can_pin = actor.can_operate and cluster and run.peak_busbw_gb_s and (run.result or {}).get("ran_correctly")
    can_repeat = actor.can_operate and cluster and not run.running
    return {"run": run, "can_pin": can_pin, "can_repeat": can_repeat, "baseline_id": cluster and cluster.baseline_id}


@panel("cluster", 60, "verdicts/trend.html")
def cluster_trend(actor: Actor, row: Cluster) -> dict[str, Any]:
    history = trend.get_trend(actor, trend.TrendQuery(id=row.pk, full_only=False, limit=_TREND_POINTS))
    return {"row": row, "trend": history, "figure": verdict_charts.trend(history)}


@panel("cluster-settings", 20, "verdicts/standard.html")
def cluster_standard(actor: Actor, row: Cluster) -> dict[str, Any]:
    return {"standard": standards.describe_standard(row)}


@page(Role.OPERATOR)
def import_form(request: HttpRequest, actor: Actor) -> HttpResponse:
    newest = actor.environment.clusters.in_service().order_by("-pk")[:_CLUSTERS_SUGGESTED]
    clusters = sorted(newest.values_list("name", flat=True), key=natural_order)
    return render(request, "verdicts/import.html", {"clusters": clusters, "limit": importing.MAX_LOG_MB})


@page(Role.OPERATOR, "POST")
def import_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    arguments = from_form(importing.ImportLog, request.POST)
    arguments.pop("file", None)
    upload = request.FILES.get("file")
    if isinstance(upload, UploadedFile):
        if "log" in arguments:
            raise Invalid("There is both a file and pasted text.", hint="Import one at a time.")
        text = upload.read().decode(errors="replace").replace("\0", "")
        arguments = {"name": (upload.name or "")[:150], **arguments, "log": text}
    elif "log" not in arguments:
        raise Invalid("There is nothing to import.", hint="Choose a file, or paste a log.")
    ids = [test.id for test in importing.import_log.call(actor, arguments).tests]
    if len(ids) == 1:
        return go(request, reverse("test", args=ids))
    messages.success(request, f"The log held {len(ids)} runs, and each is now a test. Open one, or compare some.")
    return go(request, f"{reverse('compare')}?cursor={ids[-1] + 1}&limit={len(ids)}")


@page()
def compare(request: HttpRequest, actor: Actor) -> HttpResponse:
    ids = [id for value in request.GET.getlist("ids") for id in value.split(",")]
    # The list shows the newest first, and a comparison reads best against the oldest.
    ordered = sorted(ids, key=natural_order) if len(request.GET.getlist("ids")) > 1 else ids
    comparison = comparing.compare_tests.call(actor, {"ids": ordered}) if len(ids) > 1 else None
    tests = ask(request, actor, list_tests)
    context = {"comparison": comparison, "tests": tests, "ids": ordered, "most": comparing.MAX_TESTS}
    context["unlisted"] = [id for id in ids if id not in {str(test.id) for test in tests.items}]
    if comparison:
        context["figure"] = verdict_charts.overlay(comparison)
        context["rows"] = [
            (size.size_bytes, list(zip(size.busbw_gb_s, size.change_percent, strict=True)))
            for size in reversed(comparison.sizes)
        ]
    return render(request, "verdicts/compare.html", context)


urlpatterns = [
    path("import", import_form, name="import"),
    path("tests/import", import_log, name="import-log"),
    path("tests/compare", compare, name="compare"),
    path("tests/compare/export", download(exporting.export_comparison), name="export-comparison"),
    path("tests/<int:id>/export", download(exporting.export_test), name="export-test"),
    path("tests/<int:id>/hardware", action(importing.describe_hardware), name="describe-hardware"),
    path("tests/<int:id>/delete", action(importing.delete_import, lambda _: reverse("runs")), name="delete-import"),
    path("clusters/<id>/standard", action(standards.set_standard, keep_blank=True), name="set-standard"),
    path("clusters/<id>/baseline", action(standards.set_baseline, keep_blank=True), name="set-baseline"),
    path("clusters/<id>/trend/export", download(exporting.export_trend), name="export-trend"),
]
