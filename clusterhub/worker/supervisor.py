"""One thread that keeps a worker's lease, claims runs, relays cancels and starts chores."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone
from filelock import FileLock, Timeout

from clusterhub.discovery import modules_of
from clusterhub.models import Run, Worker
from clusterhub.services.jobs import Job, queue
from clusterhub.services.jobs.chores import claim_due_chores

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3
SHUTDOWN_SECONDS = 15


class Supervisor:
    def __init__(self) -> None:
        modules_of("clusterhub.services")  # Handlers and chores register themselves.
        self.id = uuid.uuid4().hex
        self.wake = threading.Event()
        self._stopping = False
        self._jobs: dict[int, Job] = {}
        self._chores: dict[str, threading.Thread] = {}
        self._beat_at = self._chores_at = -float("inf")
        self._folder = Path(settings.HOME, "workers")
        self._alive = FileLock(self._folder / self.id, thread_local=False)
        self._thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)

    def start(self) -> None:
        self._alive.acquire()
        self._heartbeat()
        self._thread.start()

    def stop(self) -> None:
        """Interrupts the runs, and waits while they clean up on the nodes."""
        self._stopping = True
        self.wake.set()
        self._thread.join(SHUTDOWN_SECONDS)
        self._alive.release()
        Worker.objects.filter(pk=self.id).delete()
        queue.sweep_abandoned()

    def _supervise(self) -> None:
        while self._jobs or not self._stopping:
            try:
                self._tick()
            except Exception as error:
                logger.warning("The worker will try again: %r", error)
                connection.close()
                if time.monotonic() - self._beat_at > queue.LEASE.total_seconds():
                    self._stop_jobs()  # Others may by now have given their clusters to new runs.
            self.wake.wait(0.25 if self._jobs else 1)
            self.wake.clear()
        connection.close()

    def _tick(self) -> None:
        if self._stopping:
            self._stop_jobs()
        if time.monotonic() - self._beat_at > HEARTBEAT_SECONDS:
            self._heartbeat()
        while not self._stopping and (run := queue.claim(self.id)):
            self._jobs[run.pk] = Job(run)
            _spawn(f"{run.kind}-{run.pk}", self._jobs[run.pk].execute)
        self._tend_jobs()
        if not self._stopping and time.monotonic() - self._chores_at > 0.9:
            self._chores_at = time.monotonic()
            busy = {name for name, thread in self._chores.items() if thread.is_alive()}
            self._chores |= {name: _spawn(name, work) for name, work in claim_due_chores(busy).items()}

    def _heartbeat(self) -> None:
        Worker.objects.update_or_create(pk=self.id, defaults={"seen_at": timezone.now()})
        self._beat_at = time.monotonic()
        self._bury_local_workers()
        queue.sweep_abandoned()

    def _bury_local_workers(self) -> None:
        """A killed process drops its file lock at once, so a restart need not wait for its lease to run out."""
        for path in self._folder.iterdir():
            try:
                with FileLock(path, blocking=False):
                    Worker.objects.filter(pk=path.name).delete()
                    path.unlink(missing_ok=True)
            except Timeout:
                continue

    def _tend_jobs(self) -> None:
        held = Run.objects.filter(worker_id=self.id, status="running", parent=None)
        cancel_requested = dict(held.values_list("pk", "cancel_requested"))
        for pk, job in list(self._jobs.items()):
            job.cancelled |= cancel_requested.get(pk, False)
            if job.cancelled or pk not in cancel_requested:
                job.stop.set()
            job.flush()
            if job.stored:
                del self._jobs[pk]
        # The database can grant a claim and fail before it says so.
        for run in held.filter(pk__in=cancel_requested.keys() - self._jobs.keys()):
            queue.interrupt(run)

    def _stop_jobs(self) -> None:
        for job in self._jobs.values():
            job.stop.set()


def _spawn(name: str, work: Callable[[], None]) -> threading.Thread:
    def guarded() -> None:
        try:
            work()
        except Exception:
            logger.exception("%s failed", name)
        finally:
            connection.close()

    thread = threading.Thread(target=guarded, name=name, daemon=True)
    thread.start()
    return thread
