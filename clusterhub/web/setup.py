"""The form that installs PyTorch on a cluster's nodes, and the page that follows it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from clusterhub.models import Cluster, Role, Run, RunKind
from clusterhub.services import setup
from clusterhub.services.actors import Actor
from clusterhub.services.lookup import find_live_cluster, find_run
from clusterhub.web.pages import action, page
from clusterhub.web.panels import panel


@page(Role.ADMIN)
def new_setup(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    return render(request, "setup/new.html", {"row": find_live_cluster(actor, id)})


@page()
def progress(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    run = find_run(actor, id, RunKind.SETUP)
    state = setup.describe_setup(run)
    return render(request, "setup/run.html", {"run": run, "folder": state.folder, "groups": setup.grouped(state.nodes)})


@panel("cluster-actions", 80, "setup/button.html")
def button(actor: Actor, row: Cluster) -> dict[str, Any] | None:
    return {"row": row} if actor.is_admin and not row.environment.simulated else None


@panel("test-actions", 5, "setup/button.html")
def button_after_failure(actor: Actor, run: Run) -> dict[str, Any] | None:
    codes = {cause["code"] for cause in (run.result or {}).get("causes", [])}
    lacks_engine = codes & {"pytorch_missing", "pytorch_unusable", "driver_cuda_mismatch"}
    return button(actor, run.cluster) if lacks_engine and run.cluster and not run.cluster.retired else None


urlpatterns = [
    path("clusters/<id>/setups/new", new_setup, name="new-setup"),
    path("clusters/<id>/setups", action(setup.start_setup, lambda run: reverse("setup", args=[run.id])), name="set-up"),
    path("setups/<int:id>", progress, name="setup"),
]
