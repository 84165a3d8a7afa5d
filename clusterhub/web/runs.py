"""The list of runs, and a test's page."""

from typing import Any, get_args

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from clusterhub.errors import Invalid
from clusterhub.hosts import fold_hosts
from clusterhub.models import Cluster, Role, Run, RunKind, RunStatus
from clusterhub.nccl.options import Collective, TestOptions, format_size
from clusterhub.services import nccl_tests, runs
from clusterhub.services.actors import Actor
from clusterhub.services.arguments import from_form
from clusterhub.services.clusters.variables import parse_variables, variables_text
from clusterhub.services.lookup import find_live_cluster, find_run
from clusterhub.web.pages import action, answer_or_problem, download, go, page
from clusterhub.web.panels import panel


@page()
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    choices = {"kinds": RunKind.values, "statuses": RunStatus.values}
    return render(request, "runs/list.html", choices | answer_or_problem(request, actor, runs.list_runs))


@page()
def any_run(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    """Each kind of run has a page whose URL is named after the kind."""
    run = find_run(actor, id)
    return redirect(run.kind, run.pk)


@page()
def test(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    return render(request, "runs/test.html", {"run": find_run(actor, id, RunKind.TEST)})


@page(Role.OPERATOR)
def new_test(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    """`?like=ID` starts from that test's options, so that an experiment can change one thing at a time."""
    context: dict[str, Any] = {
        "row": find_live_cluster(actor, id),
        "choices": get_args(Collective),
        "given": request.GET,
    }
    if like := request.GET.get("like"):
        context["given"] = _as_typed(find_run(actor, like, RunKind.TEST))
    return render(request, "runs/new_test.html", context)


def _as_typed(run: Run) -> dict[str, Any]:
    defaults = TestOptions().model_dump(mode="json")
    given = {name: run.options[name] for name, default in defaults.items() if run.options.get(name, default) != default}
    sizes = {name: format_size(given[name]) for name in given.keys() & {"min_bytes", "max_bytes"}}
    nodes = "" if run.full else fold_hosts(run.hosts)
    return given | sizes | {"nodes": nodes, "env": variables_text(given.get("env", {}))}


@page(Role.OPERATOR, "POST")
def start_test(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    arguments = from_form(nccl_tests.StartTest, request.POST)
    try:
        arguments["env"] = parse_variables(arguments.get("env", {}))
    except ValueError as error:
        raise Invalid(f"{error}.") from None
    return go(request, reverse("test", args=[nccl_tests.start_test.call(actor, arguments | {"id": id}).id]))


@panel("cluster-actions", 10, "runs/start_button.html")
def start_button(actor: Actor, row: Cluster) -> dict[str, Any] | None:
    return {"row": row} if actor.can_operate else None


urlpatterns = [
    path("runs", run_list, name="runs"),
    path("runs/<id>", any_run, name="run"),
    path("runs/<id>/cancel", action(runs.cancel_run), name="cancel-run"),
    path("runs/<id>/log", download(runs.download_log), name="run-log"),
    path("tests/<int:id>", test, name="test"),
    path("clusters/<id>/tests/new", new_test, name="new-test"),
    path("clusters/<id>/tests", start_test, name="start-test"),
]
