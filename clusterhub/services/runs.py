"""What all kinds of run have in common: their state, their log and cancelling."""

import time
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from clusterhub.hosts import fold_hosts
from clusterhub.models import Role, Run, RunKind
from clusterhub.services.actors import Actor
from clusterhub.services.downloads import Download
from clusterhub.services.jobs import request_cancel
from clusterhub.services.lookup import find_cluster, find_run
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.paging import Page, Paged, page_of

Status = Literal["running", "passed", "failed", "cancelled"]


class RunState(BaseModel):
    id: int = Field(description="The run's id.")
    kind: RunKind = Field(description="What the run does.")
    cluster_id: int | None = Field(description="Its cluster's id. Null for an import that has none.")
    cluster: str | None = Field(description="Its cluster's name.")
    status: Status = Field(description="Running from the moment it is accepted, and then one of the three ends.")
    phase: str = Field(description="What it is doing now, or how it ended.")
    progress: float = Field(description="The share that is done, from 0 to 1.")
    summary: str = Field(description="The outcome in a sentence. Empty while it runs.")
    hosts: str = Field(description="The machines that it uses, folded into ranges.")
    simulated: bool = Field(description="True if the machines belong to the demo lab and measure nothing real.")
    requested_by: str = Field(description="Who asked for it.")
    created_at: datetime = Field(description="When it was asked for.")
    finished_at: datetime | None = Field(description="When it ended.")
    seconds: float | None = Field(description="How long it has run.")
    cost: float | None = Field(description="Its time at its machines' hourly rate. Null if no rate is set.")

    @classmethod
    def of(cls, run: Run, **more: Any) -> Self:
        """`run` should come with its cluster and environment selected. `more` are a subclass's fields."""
        plain = ("id", "kind", "cluster_id", "status", "phase", "progress", "summary", "requested_by", "cost")
        return cls(
            **{name: getattr(run, name) for name in (*plain, "created_at", "finished_at")},
            cluster=run.cluster.name if run.cluster else None,
            hosts=fold_hosts(run.hosts),
            simulated=run.environment.simulated and not run.imported,
            seconds=None if run.seconds is None else round(run.seconds, 1),
            **more,
        )


class RunRef(Input):
    id: Reference = Field(description="The id of a run of any kind.")


class RunFilter(Paged):
    cluster: Reference | None = Field(None, description="A cluster's id or name. Default: the whole environment.")
    status: Status | None = Field(None, description="running, passed, failed or cancelled. Default: any.")


class ListRuns(RunFilter):
    kind: RunKind | None = Field(None, description="Only runs of this kind. Default: all kinds.")


def page_of_runs(actor: Actor, request: RunFilter, kind: RunKind | None) -> tuple[list[Run], str | None]:
    """Without their results and commands, which are large."""
    runs = find_cluster(actor, request.cluster).runs.all() if request.cluster else actor.environment.runs.all()
    runs = runs.filter(**{name: value for name, value in (("kind", kind), ("status", request.status)) if value})
    return page_of(runs.select_related("cluster", "environment").defer("result", "command"), request)


def cancel_and_wait(actor: Actor, run: Run) -> Run:
    """Waits up to 10 seconds for the run's processes to be gone."""
    request_cancel(actor, run)
    deadline = time.monotonic() + 10
    while run.running and time.monotonic() < deadline:
        time.sleep(0.1)
        run.refresh_from_db()
    return run


def raw_log(run: Run) -> str:
    return "".join(run.events.filter(kind="log").order_by("seq").values_list("data", flat=True))


def log_tail(run: Run, characters: int = 100_000) -> str:
    """The end of the log, without reading the rest."""
    tail = ""
    for text in run.events.filter(kind="log").order_by("-seq").values_list("data", flat=True).iterator(chunk_size=20):
        tail = f"{text}{tail}"
        if len(tail) > characters:
            return "[Download the log for what came before.]\n" + tail[-characters:]
    return tail


@operation(Role.VIEWER)
def list_runs(actor: Actor, request: ListRuns) -> Page[RunState]:
    """Lists runs of every kind, newest first."""
    runs, cursor = page_of_runs(actor, request, request.kind)
    return Page(items=[RunState.of(run) for run in runs], next_cursor=cursor)


@operation(Role.VIEWER)
def get_run(actor: Actor, request: RunRef) -> RunState:
    """Gives the state of a run of any kind."""
    return RunState.of(find_run(actor, request.id))


@operation(Role.OPERATOR)
def cancel_run(actor: Actor, request: RunRef) -> RunState:
    """Asks a run of any kind to stop. It shows as cancelled once its processes are gone."""
    run = find_run(actor, request.id)
    request_cancel(actor, run)
    return RunState.of(run)


@operation(Role.VIEWER)
def download_log(actor: Actor, request: RunRef) -> Download:
    """Downloads what a run printed."""
    run = find_run(actor, request.id)
    return Download(f"{run.kind}-{run.pk}.log", "text/plain; charset=utf-8", raw_log(run))
