"""The queue's rules, step by step. tests/team/test_faults.py tries them against real processes."""

from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from clusterhub.errors import Busy, Conflict, Invalid
from clusterhub.models import Chore, Cluster, RunEvent, RunKind, Worker
from clusterhub.services.jobs import Job, Outcome, chores, enqueue, job, queue, request_cancel
from clusterhub.services.operations import Done, Nothing
from clusterhub.services.runs import raw_log


@pytest.fixture
def cluster(admin):
    Worker.objects.create(id="one", seen_at=timezone.now())
    return Cluster.objects.create(environment=admin.environment, name="c")


@pytest.fixture
def execute(admin, cluster, monkeypatch):
    def execute(handler):
        monkeypatch.setitem(job.HANDLERS, RunKind.BUNDLE, handler)
        enqueue(admin, cluster, RunKind.BUNDLE, Nothing())
        running = Job(queue.claim("one"))
        running.execute()
        running.run.refresh_from_db()
        return running.run

    return execute


def test_a_run_is_refused_without_a_worker(admin, cluster):
    Worker.objects.update(seen_at=timezone.now() - 2 * queue.LEASE)
    with pytest.raises(Conflict, match="clusterhub serve"):
        enqueue(admin, cluster, RunKind.TEST, Nothing())


def test_one_run_holds_a_cluster_and_one_worker_gets_it(admin, cluster):
    run = enqueue(admin, cluster, RunKind.TEST, Nothing())
    with pytest.raises(Busy, match=f"test {run.pk}"):
        enqueue(admin, cluster, RunKind.DIAGNOSIS, Nothing())
    assert (queue.claim("one"), queue.claim("two")) == (run, None)


def test_cancelling_a_queued_run_frees_the_cluster(admin, cluster):
    run = enqueue(admin, cluster, RunKind.TEST, Nothing())
    request_cancel(admin, run)
    assert (run.status, queue.claim("one")) == ("cancelled", None)
    assert enqueue(admin, cluster, RunKind.TEST, Nothing()).running


def test_events_are_numbered_and_node_text_is_storable(execute):
    def handler(running):
        running.log("a\0")
        running.phase("half", 0.5)
        running.emit("size", {"busbw": float("nan")})
        return Outcome(True, "fine")

    run = execute(handler)
    events = list(run.events.order_by("seq").values_list("seq", "kind"))
    assert [seq for seq, _ in events] == [1, 2, 3, 4]
    assert (events[-1][1], run.status, raw_log(run)) == ("finished", "passed", "a\ufffd")


@pytest.mark.parametrize(("error", "shown"), [(Invalid("No engine."), "No engine."), (KeyError("secret"), "fault")])
def test_a_handler_that_raises_fails_without_blaming_the_cluster(execute, error, shown):
    def handler(_):
        raise error

    run = execute(handler)
    assert (run.status, run.interrupted) == ("failed", True)
    assert shown in run.summary and "secret" not in run.summary


def test_a_worker_that_lost_its_lease_can_write_nothing_more(execute):
    def handler(running):
        running.save_result(Done(message="early"))
        running.flush()
        Worker.objects.all().delete()
        queue.sweep_abandoned()
        running.save_result(Done(message="late"))
        return Outcome(True, "fine")

    run = execute(handler)
    assert (run.status, run.phase, run.result) == ("failed", "interrupted", {"message": "early"})


@pytest.mark.django_db(transaction=True)
def test_progress_outlasts_a_database_that_fails(execute, monkeypatch):
    def refuse(*_, **__):
        raise OperationalError("disk is full")

    def handler(running):
        with monkeypatch.context() as patch:
            patch.setattr(RunEvent.objects, "bulk_create", refuse)
            running.emit("size", 1)
        running.emit("size", 2)
        return Outcome(True, "fine")

    assert [event.data for event in execute(handler).events.filter(kind="size").order_by("seq")] == [1, 2]


def test_a_chore_is_due_once_and_does_not_pile_up(db, monkeypatch):
    monkeypatch.setattr(chores, "CHORES", {"tidy": (print, timedelta(minutes=1))})
    Chore.objects.create(name="tidy", due_at=timezone.now() - timedelta(days=1))
    assert [list(chores.claim_due_chores(set())) for _ in range(2)] == [["tidy"], []]
