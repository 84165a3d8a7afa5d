"""The page of a search for slow nodes, and the ways to it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from clusterhub.models import Cluster, Role, Run, RunKind
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.suspects import excluded_hosts
from clusterhub.services.diagnosis import operations
from clusterhub.services.diagnosis.record import Record
from clusterhub.services.lookup import find_live_cluster, find_run
from clusterhub.services.nccl_tests import failed_on_bandwidth
from clusterhub.services.verdicts.judging import result_of
from clusterhub.web.diagnosis_readings import Readings
from clusterhub.web.pages import action, download, page
from clusterhub.web.panels import panel

_ROWS_AT_FIRST = 32
_OPEN_FINDINGS = 3


@page()
def diagnosis(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    run = find_run(actor, id, RunKind.DIAGNOSIS)
    record = Record.of(run)
    readings = Readings(run.hosts, record)
    headings, rows = readings.table()
    wanted = request.GET.get("node", "").strip()
    matching = [row for row in rows if wanted.lower() in row.host.lower()]
    excluded = excluded_hosts(run.cluster).intersection(record.to_exclude)
    can_retest = actor.can_operate and record.report.good_nodes and run.cluster and not run.cluster.retired
    context = {
        "run": run,
        "excluded": excluded,
        "to_exclude": set(record.to_exclude) - excluded if can_retest and not run.running else None,
        "report": record.report,
        "findings": sorted(record.report.findings, key=lambda finding: finding.kind != "fabric"),
        "open_findings": _OPEN_FINDINGS,
        "hostfile": operations.hostfile(record),
        "slurm_exclude": operations.slurm_exclude(record),
        "heat_map": readings.heat_map(),
        "square": readings.square,
        "headings": headings,
        "rows": matching if "all" in request.GET else matching[:_ROWS_AT_FIRST],
        "row_count": len(matching),
        "filterable": len(rows) > _ROWS_AT_FIRST,
        "wanted": wanted,
        "groups": [reading for reading in record.readings if reading.stage == "groups"],
    }
    return render(request, "diagnoses/diagnosis.html", context)


@page(Role.OPERATOR)
def new_diagnosis(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    return render(request, "diagnoses/new.html", {"row": find_live_cluster(actor, id)})


@panel("cluster-actions", 20, "diagnoses/start_button.html")
def start_button(actor: Actor, row: Cluster) -> dict[str, Any] | None:
    return {"row": row} if actor.can_operate and not row.standalone else None


@panel("test", 5, "diagnoses/after_low_test.html")
def after_low_test(actor: Actor, run: Run) -> dict[str, Any]:
    searchable = run.cluster and not run.cluster.retired and len(run.hosts) > 1 and not run.imported
    # A cause in the log, such as a fallback to sockets, already says what to fix.
    return {"run": run, "low": searchable and failed_on_bandwidth(run) and not result_of(run).causes}


start = action(operations.start_diagnosis, lambda started: reverse("diagnosis", args=[started.id]))
retest = action(operations.exclude_and_retest, lambda started: reverse("test", args=[started.id]))

urlpatterns = [
    path("diagnoses/<int:id>", diagnosis, name="diagnosis"),
    path("diagnoses/<id>/hostfile", download(operations.download_hostfile), name="diagnosis-hostfile"),
    path("diagnoses/<id>/slurm-exclude", download(operations.download_exclude_list), name="diagnosis-exclude-list"),
    path("diagnoses/<id>/retest", retest, name="diagnosis-retest"),
    path("clusters/<id>/diagnoses/new", new_diagnosis, name="new-diagnosis"),
    path("clusters/<id>/diagnoses", start, name="start-diagnosis"),
]
