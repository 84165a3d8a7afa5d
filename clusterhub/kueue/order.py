"""The order in which Kueue tries a ClusterQueue's workloads."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

from clusterhub.kueue.objects import ClusterQueue, LocalQueue, Workload
from clusterhub.kueue.snapshot import EPOCH, Snapshot


def in_order(workloads: Iterable[Workload], queue: ClusterQueue | None, snapshot: Snapshot) -> list[Workload]:
    line = sorted(workloads, key=_by_priority_and_age)
    if queue and queue.orders_by_usage:
        line.sort(key=lambda workload: _usage(snapshot.local_queue(workload.namespace, workload.queue_name)))
    return line


def _by_priority_and_age(workload: Workload) -> tuple[int, datetime, str]:
    evicted = workload.met("Evicted")
    sent_back = (
        evicted.last_transition_time if evicted and evicted.reason in ("PodsReadyTimeout", "AdmissionCheck") else None
    )
    return -workload.priority, sent_back or workload.created_at or EPOCH, workload.uid


def _usage(queue: LocalQueue | None) -> Decimal:
    """Every resource counts alike, as it does unless Kueue's configuration gives resourceWeights."""
    if queue is None or queue.consumed is None:
        return Decimal()
    return sum(queue.consumed.values()) / queue.weight if queue.weight > 0 else Decimal("Infinity")
