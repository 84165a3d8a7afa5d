"""Reads nodes now, asks their schedulers, and stores the outcome."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from clusterhub.models import Cluster, Node
from clusterhub.models.readings import Reading
from clusterhub.probes.scheduler_view import SchedulerView
from clusterhub.remote.ssh import Shell
from clusterhub.services.readings.health import can_be_allocated
from clusterhub.services.readings.probing import Batch, probe_nodes
from clusterhub.services.readings.recording import record, record_facts
from clusterhub.services.readings.stored import NodeReading, restore
from clusterhub.services.schedulers import reach, read_schedulers

CACHE_SECONDS = 15
_ALLOCATION_SECONDS = 120

Views = Mapping[int, Sequence[SchedulerView]]


def refresh_nodes(
    cluster: Cluster,
    nodes: Sequence[Node],
    *,
    max_age: float = 0,
    may_allocate: bool = False,
    shells: Mapping[int, Shell] | None = None,
    views: Views | None = None,
) -> dict[int, NodeReading]:
    """Each node's reading, by id. A run that holds the nodes passes its own shells, and its view of the scheduler.

    `may_allocate` reads idle nodes that refuse SSH in a short Slurm allocation, and is for when an operator has asked.
    """
    readings = _cached(nodes, max_age) if max_age else {}
    due = [node for node in nodes if node.pk not in readings]
    if due:
        readings |= _judge_and_store(cluster, probe_nodes(cluster, due, shells), views, ask_again=not max_age)
    if closed := [node for node in due if may_allocate and can_be_allocated(readings[node.pk])]:
        readings |= _through_slurm(cluster, closed)
    return readings


def _through_slurm(cluster: Cluster, nodes: Sequence[Node]) -> dict[int, NodeReading]:
    with reach(cluster, nodes, seconds=_ALLOCATION_SECONDS) as reached:
        shells = {pk: shell for pk, shell in reached.items() if isinstance(shell, Shell)}
        batches = list(probe_nodes(cluster, [node for node in nodes if node.pk in shells], shells))
    # Slurm is asked after the release, or it would report the probe's own hold.
    readings = _judge_and_store(cluster, batches, None, ask_again=True)
    return {pk: replace(reading, through_slurm=True) for pk, reading in readings.items()}


def _cached(nodes: Sequence[Node], max_age: float) -> dict[int, NodeReading]:
    since = timezone.now() - timedelta(seconds=max_age)
    rows = Reading.objects.filter(pk__in=[node.pk for node in nodes], node__checked_at__gte=since)
    return {row.pk: restore(row) for row in rows}


def _judge_and_store(
    cluster: Cluster, batches: Iterable[Batch], views: Views | None, *, ask_again: bool
) -> dict[int, NodeReading]:
    readings: dict[int, NodeReading] = {}
    for batch in batches:
        record_facts(batch)
        # Schedulers answer for the whole cluster, so the later batches use the answer that the first one got.
        said = read_schedulers(cluster, list(batch), refresh=ask_again and not readings) if views is None else views
        readings |= {node.pk: reading.judge(said.get(node.pk, [])) for node, reading in batch.items()}
        record(cluster, batch)
    return readings
