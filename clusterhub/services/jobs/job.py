"""A run as its handler sees it."""

import logging
import math
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection, transaction
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from clusterhub.errors import HubError
from clusterhub.models import Cluster, Node, Run, RunEvent, RunKind, RunStatus
from clusterhub.services import live
from clusterhub.services.jobs import queue

logger = logging.getLogger(__name__)

MAX_LOG_CHARACTERS = 64 * 2**20
LOG_EVENT_CHARACTERS = 2**16
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Outcome:
    passed: bool
    summary: str
    # The run ended for a reason that says nothing about the cluster, such as GPUs that were taken meanwhile.
    interrupted: bool = False


Handler = Callable[["Job"], Outcome]
HANDLERS: dict[str, Handler] = {}


def handles(kind: RunKind) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS[kind] = handler
        return handler

    return register


class Job:
    """Progress is buffered and never raises, so a database that restarts in mid-run costs the run nothing.

    Any thread may report progress.
    """

    def __init__(self, run: Run, stop: threading.Event | None = None) -> None:
        assert run.cluster is not None
        self.run = run
        self.cluster: Cluster = run.cluster
        self.stop = stop or threading.Event()
        self.cancelled = False
        self.stored = False  # It has ended, and the database says so.
        self._stopped_because = queue.INTERRUPTED
        self._parent: Job | None = None
        self._children: list[Job] = []
        self._buffers = threading.Lock()
        self._writing = threading.Lock()
        self._events: list[dict[str, Any]] = []
        self._fields: dict[str, Any] = {}
        self._log: list[str] = []
        self._logged = 0
        self._seq = 0
        self._ending: dict[str, Any] | None = None

    @property
    def nodes(self) -> list[Node]:
        hosts = set(self.run.hosts)
        return [node for node in self.cluster.nodes.all() if node.host in hosts]

    def log(self, text: str) -> None:
        """Adds to the raw log, which the worker stores a few times a second."""
        with self._buffers:
            if self._logged > MAX_LOG_CHARACTERS:
                return
            self._logged += len(text)
            self._log.append(storable(text))
            if self._logged > MAX_LOG_CHARACTERS:
                self._log.append(f"\n[The log is cut here, at its limit of {MAX_LOG_CHARACTERS >> 20} MiB.]\n")

    def phase(self, name: str, progress: float | None = None) -> None:
        self._set(phase=name, progress=self.run.progress if progress is None else min(progress, 1))
        self.emit("phase", {"phase": name, "progress": self.run.progress})

    def emit(self, kind: str, data: Any) -> None:
        """Stores a numbered event and sends it to the browsers that watch the run."""
        with self._buffers:
            self._add_event(kind, data)
        self.flush()

    def save_result(self, result: BaseModel, **columns: Any) -> None:
        """Keeps what is known so far. It is stored with the next event, or within a moment."""
        self._set(result=result.model_dump(mode="json"), **columns)

    def add_command(self, command: str) -> None:
        self._set(command=f"{self.run.command}\n\n{command}".strip())

    def interrupt(self, reason: str) -> None:
        """Stops the run for a reason that says nothing about the cluster, such as a hold that was taken away."""
        (self._parent or self)._stopped_because = reason
        self.stop.set()

    def run_step(self, kind: RunKind, options: BaseModel, nodes: Sequence[Node], **fields: Any) -> Run:
        """Runs another kind of job to its end, with a row of its own, while this one holds the cluster."""
        fields |= {"parent": self.run, "exclusive": False, "phase": "starting"}
        fields |= {"worker_id": self.run.worker_id, "forced": self.run.forced}
        run = queue.new_run(self.run.requested_by, self.cluster, kind, options, nodes, **fields)
        step = Job(run, self.stop)
        step._parent = self
        step._set(started_at=run.created_at)
        self._children.append(step)
        self.emit("step", {"kind": kind, "id": run.pk})
        step.execute()
        while not step.stored and not self.stop.wait(0.5):  # A row that is behind would be read as the step's outcome.
            step.flush()
        run.refresh_from_db()
        return run

    def execute(self) -> None:
        try:
            outcome = HANDLERS[self.run.kind](self)
        except HubError as error:
            outcome = Outcome(False, str(error), interrupted=True)
        except Exception:
            logger.exception("%s %s crashed", self.run.kind, self.run.pk)
            outcome = Outcome(False, "Interrupted by a fault in the hub. Its log has the details.", interrupted=True)
        status = RunStatus.PASSED if outcome.passed else RunStatus.FAILED
        whole = self._parent or self
        if whole.cancelled:
            status, outcome = RunStatus.CANCELLED, Outcome(False, "Cancelled. What was measured is kept.")
        elif self.stop.is_set():
            status, outcome = RunStatus.FAILED, Outcome(False, whole._stopped_because, interrupted=True)
        self._ending = {"status": status, "summary": storable(outcome.summary), "interrupted": outcome.interrupted}
        self.flush()

    def flush(self) -> None:
        for child in self._children:
            child.flush()
        with self._writing:
            try:
                self._store()
            except DatabaseError as error:
                logger.warning("Cannot store the progress of run %s yet: %s", self.run.pk, error)
                connection.close()

    def _store(self) -> None:
        ending = self._ending  # Read first: whatever was reported before the end is then in the buffers.
        with self._buffers:
            self._log_to_events()
            events, fields = list(self._events), dict(self._fields)
        if events or fields:
            with transaction.atomic():
                held = Run.objects.filter(pk=self.run.pk, status=RunStatus.RUNNING, worker_id=self.run.worker_id)
                if held.update(worker_id=self.run.worker_id, **fields):
                    rows = [RunEvent(run=self.run, **event) for event in events]
                    RunEvent.objects.bulk_create(rows, ignore_conflicts=True)
                    live.run_events(self.run.pk, events)
            with self._buffers:
                del self._events[: len(events)]
                self._fields = {k: v for k, v in self._fields.items() if k not in fields or v is not fields[k]}
            if "phase" in fields:
                live.cluster_changed(self.cluster)
        if ending and not self.stored:
            queue.finish(self.run, self.run.worker_id, **ending)
            self.stored = all(child.stored for child in self._children)

    def _set(self, **fields: Any) -> None:
        with self._buffers:
            for name, value in fields.items():
                self._fields[name] = storable(value)
                setattr(self.run, name, self._fields[name])

    def _add_event(self, kind: str, data: Any) -> None:
        self._seq += 1
        self._events.append({"seq": self._seq, "kind": kind, "data": storable(to_jsonable_python(data))})

    def _log_to_events(self) -> None:
        text = "".join(self._log)
        self._log.clear()
        for start in range(0, len(text), LOG_EVENT_CHARACTERS):
            self._add_event("log", text[start : start + LOG_EVENT_CHARACTERS])


def storable(value: Any) -> Any:
    """Without what a node can print and a database refuses: NUL, half characters, and numbers that are not finite."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, list):
        return [storable(item) for item in value]
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    return value
