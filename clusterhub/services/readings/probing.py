"""Runs the probe on many nodes at once, and never twice at a time on one."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from weakref import WeakValueDictionary

from django.utils import timezone

from clusterhub.errors import HubError, TooLarge
from clusterhub.models import Cluster, Node
from clusterhub.probes import probe
from clusterhub.remote.ssh import Completed, Shell, fan_out
from clusterhub.services.connections import contact
from clusterhub.services.readings.stored import NodeReading

Batch = dict[Node, NodeReading]

_LULL_SECONDS = 0.3
_BATCH_SECONDS = 2


class _Turn:
    """One node's probes. Whoever waited shares the answer of a probe that began after they asked, or that hung."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._last: tuple[Shell, datetime, datetime, Completed | HubError] | None = None

    def take(self, shell: Shell) -> tuple[datetime, Completed | HubError]:
        asked = timezone.now()
        with self.lock:
            if self._last:
                used, began, ended, answer = self._last
                hung = ended > asked and (ended - began).total_seconds() > probe.GPU_SECONDS / 2
                if used == shell and (began >= asked or hung):
                    return began, answer
            began = timezone.now()
            try:
                answer = shell.run(
                    probe.COMMAND, stdin=probe.script(), timeout=probe.TIMEOUT_SECONDS, max_bytes=probe.MAX_BYTES
                )
            except HubError as error:
                answer = error
            self._last = shell, began, timezone.now(), answer
            return began, answer


_turns: WeakValueDictionary[int, _Turn] = WeakValueDictionary()
_turns_lock = threading.Lock()


def is_being_probed(node_id: int) -> bool:
    turn = _turns.get(node_id)
    return turn is not None and turn.lock.locked()


def probe_nodes(cluster: Cluster, nodes: Sequence[Node], shells: Mapping[int, Shell] | None = None) -> Iterator[Batch]:
    """Readings as they come, in batches so that storing them is cheap. No batch waits for a slow node."""
    began: dict[int, datetime] = {}
    progress = threading.Condition()

    def work(node: Node, shell: Shell) -> Completed:
        with _turns_lock:
            turn = _turns.setdefault(node.pk, _Turn())
        start, answer = turn.take(shell)
        with progress:
            began[node.pk] = start
            progress.notify()
        if isinstance(answer, HubError):
            raise answer
        return answer

    def more_follow(count: int) -> bool:
        with progress:
            return count < len(nodes) and progress.wait_for(lambda: len(began) > count, _LULL_SECONDS)

    batch: Batch = {}
    deadline, dialled = time.monotonic() + _BATCH_SECONDS, 0
    for node, answer in _answers(cluster, nodes, shells, work):
        batch[node] = _read(began.get(node.pk) or timezone.now(), answer)
        if node.pk in began:  # The others are answered for at once, as where there is only a kubeconfig.
            dialled += 1
            if time.monotonic() > deadline or not more_follow(dialled):
                yield batch
                batch, deadline = {}, time.monotonic() + _BATCH_SECONDS
    if batch:
        yield batch


def _answers(
    cluster: Cluster,
    nodes: Sequence[Node],
    shells: Mapping[int, Shell] | None,
    work: Callable[[Node, Shell], Completed],
) -> Iterator[tuple[Node, Completed | HubError]]:
    if shells is None:
        return contact(cluster, nodes, work)
    return fan_out(nodes, lambda node: work(node, shells[node.pk]))


def _read(began: datetime, answer: Completed | HubError) -> NodeReading:
    if isinstance(answer, HubError):
        return NodeReading(began, error=answer)
    if answer.truncated:
        limit = probe.MAX_BYTES // 10**6
        return NodeReading(began, error=TooLarge(f"The node printed more than {limit} MB, the limit for a reading."))
    try:
        return NodeReading(began, inspection=probe.parse_inspection(answer.stdout or answer.stderr, began))
    except HubError as error:
        return NodeReading(began, error=error)
