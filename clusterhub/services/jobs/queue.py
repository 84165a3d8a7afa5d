"""A run's row from acceptance to its end. Each step is a conditional write, so it happens once."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Max, QuerySet
from django.utils import timezone
from pydantic import BaseModel

from clusterhub.errors import Busy, Conflict
from clusterhub.hosts import fold_hosts
from clusterhub.models import Cluster, Node, Run, RunEvent, RunKind, RunStatus, Worker
from clusterhub.services import audit, live
from clusterhub.services.actors import Actor
from clusterhub.services.lookup import changing, require_in_service
from clusterhub.services.status import update_status

LEASE = timedelta(seconds=30)
INTERRUPTED = "Interrupted: the hub stopped during the run. What was measured until then is kept."


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=timezone.now() - LEASE)


def require_free(cluster: Cluster) -> None:
    """Refuses early, before any machine is contacted. The constraint in `enqueue` settles races."""
    require_in_service(cluster)
    if active := cluster.runs.filter(status=RunStatus.RUNNING, exclusive=True).only("kind", "cluster").first():
        raise _busy(cluster, f"{active.kind} {active.pk}")
    _require_worker()


def enqueue(
    actor: Actor, cluster: Cluster, kind: RunKind, options: BaseModel, nodes: Sequence[Node] = (), **fields: Any
) -> Run:
    """Accepts a run. `fields` are further columns of its row, such as `full` or `exclusive`."""
    _require_worker()
    try:
        with changing(cluster):
            run = new_run(actor.name, cluster, kind, options, nodes, **fields)
            audit.record(actor, f"{kind}.start", cluster.name, f"{kind} {run.pk} {fold_hosts(run.hosts)}")
    except IntegrityError:
        require_free(cluster)
        raise _busy(cluster, "another run") from None
    live.wake_workers()
    update_status(cluster)
    return run


def new_run(
    requested_by: str, cluster: Cluster, kind: RunKind, options: BaseModel, nodes: Sequence[Node], **fields: Any
) -> Run:
    rate = cluster.hourly_rate_per_node
    return Run.objects.create(
        environment=cluster.environment,
        cluster=cluster,
        kind=kind,
        requested_by=requested_by,
        options=options.model_dump(mode="json"),
        hosts=[node.host for node in nodes],
        hourly_rate=rate * len(nodes) if rate is not None and nodes else None,
        **fields,
    )


def request_cancel(actor: Actor, run: Run) -> None:
    """Safe to repeat, and harmless once the run has ended. Cancelling a step cancels the whole."""
    whole = Run.objects.filter(pk=run.parent_id or run.pk, status=RunStatus.RUNNING, cancel_requested=False)
    if run.running and whole.update(cancel_requested=True):
        audit.record(actor, f"{run.kind}.cancel", run.cluster.name if run.cluster else "", f"{run.kind} {run.pk}")
        finish(run, "", status=RunStatus.CANCELLED, summary="Cancelled before it started.")  # Only if still queued.
        live.wake_workers()
    run.refresh_from_db()


def claim(worker_id: str) -> Run | None:
    queued = Run.objects.filter(status=RunStatus.RUNNING, worker_id="")
    for pk in queued.order_by("pk").values_list("pk", flat=True):
        if queued.filter(pk=pk).update(worker_id=worker_id, started_at=timezone.now(), phase="starting"):
            return Run.objects.select_related("cluster__environment__workspace").get(pk=pk)
    return None


def finish(run: Run, worker_id: str, **fields: Any) -> None:
    """Ends the run if that worker still holds it, and frees its cluster in the same step."""
    with transaction.atomic():
        held = Run.objects.filter(pk=run.pk, status=RunStatus.RUNNING, worker_id=worker_id)
        phase = "interrupted" if fields["summary"] == INTERRUPTED else "finished"
        if not held.update(finished_at=timezone.now(), phase=phase, progress=1, **fields):
            return
        seq = (run.events.aggregate(last=Max("seq"))["last"] or 0) + 1
        event = {"seq": seq, "kind": "finished", "data": {"status": str(fields["status"])}}
        RunEvent.objects.create(run=run, **event)
        live.run_events(run.pk, [event])
        if run.cluster:
            update_status(run.cluster)


def sweep_abandoned() -> None:
    """Fails the runs of workers that are gone. Their processes ended with their connections, so none is resumed."""
    running = Run.objects.filter(status=RunStatus.RUNNING)
    abandoned = running.exclude(worker_id="").exclude(worker_id__in=live_workers().values("pk"))
    # Nobody expects a test that was asked for before a long outage to start after it.
    stale = running.filter(worker_id="", created_at__lt=timezone.now() - timedelta(minutes=10))
    for run in (abandoned | stale).select_related("cluster"):
        interrupt(run)


def interrupt(run: Run) -> None:
    finish(run, run.worker_id, status=RunStatus.FAILED, summary=INTERRUPTED, interrupted=True)


def _require_worker() -> None:
    if not live_workers().exists():
        raise Conflict("No worker is running.", hint="Start `clusterhub serve`, then try again.", code="no_worker")


def _busy(cluster: Cluster, what: str) -> Busy:
    return Busy(
        f"{cluster.name} is busy with {what}.", hint="One run at a time can use a cluster: wait for it or cancel it."
    )
