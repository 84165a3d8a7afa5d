"""Stores readings, and the node and cluster status that follow from them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from django.db import transaction
from django.db.models import Count
from django.utils import timezone

from clusterhub.models import Cluster, ClusterStatus, Node, NodeStatus, RunStatus
from clusterhub.models.readings import GpuChange, Reading
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.outline import Outline, outline_of
from clusterhub.services.readings.health import node_status
from clusterhub.services.readings.probing import Batch
from clusterhub.services.readings.stored import VIEWS, NodeFacts, NodeReading, facts_of, restore
from clusterhub.services.status import update_status

REFRESH_SECONDS = 60
# In a large fleet the interval grows, so that reading it never takes more than this many probes a second.
FLEET_PROBES_A_SECOND = 15
_ARRIVAL_SECONDS = 3
_SOON_SECONDS = 15
_HARDWARE = ["discovered_gpu_type", "discovered_gpus_per_node", "discovered_interconnect"]
_COLUMNS = [column.name for column in Reading._meta.concrete_fields if column.name not in ("node", "facts")]

Value = TypeVar("Value")


def record_facts(batch: Batch) -> None:
    """Comes before the schedulers are asked, because it tells them which nodes are theirs."""
    known = facts_of(batch)
    facts = {node.pk: _facts(reading.inspection) for node, reading in batch.items() if reading.inspection}
    if changed := [pk for pk in facts if facts[pk] != known[pk]]:
        with transaction.atomic():
            present = Node.objects.filter(pk__in=changed).values_list("pk", flat=True)
            _save([Reading(pk=pk, facts=facts[pk].model_dump()) for pk in present], ["facts"])


def record(cluster: Cluster, batch: Batch) -> None:
    # Serialising is the slow part, so it is done before the database is locked.
    texts = {node.pk: reading.inspection.model_dump_json() for node, reading in batch.items() if reading.inspection}
    outlines = {
        node.pk: outline_of(reading.inspection, reading.obstacles, reading.views)
        for node, reading in batch.items()
        if reading.inspection
    }
    with transaction.atomic():
        stored = Cluster.objects.select_for_update().defer("ssh_private_key", "kubeconfig").get(pk=cluster.pk)
        rows = _rows_to_replace(batch)
        changes: list[GpuChange] = []
        for node, row in rows.items():
            reading = batch[node]
            if reading.inspection:
                row.inspection, row.observed_at = texts[node.pk], reading.tried_at
                if outlines[node.pk].sees_all_gpus:
                    changes += _track_gpus(row, reading.inspection)
            else:
                outlines[node.pk] = Outline.model_validate_json(row.outline).unread(reading.obstacles, reading.views)
            _fill(row, reading, outlines[node.pk])
        _schedule(stored, [(row, batch[node]) for node, row in rows.items()])
        _save([row for node, row in rows.items() if node.pk in texts], _COLUMNS)
        unread = [row for node, row in rows.items() if node.pk not in texts]
        _save(unread, [column for column in _COLUMNS if column != "inspection"])
        GpuChange.objects.bulk_create(changes)
        if _discover_hardware(stored):
            _judge_again(stored, except_for=rows)
        vars(cluster).update({name: getattr(stored, name) for name in _HARDWARE})
        statuses = {node: node_status(stored, batch[node], outlines[node.pk]) for node in rows}
        _set_statuses(statuses, checked_at=timezone.now())
        update_status(cluster)


def _facts(node: Inspection) -> NodeFacts:
    addresses = [address.address for address in node.addresses]
    return NodeFacts(hostname=node.hostname, addresses=addresses, schedulers=node.schedulers)


def _rows_to_replace(batch: Batch) -> dict[Node, Reading]:
    """Leaves out the nodes that were removed, read again, or given another host key while the probe ran."""
    keys = dict(Node.objects.filter(pk__in=[node.pk for node in batch]).values_list("pk", "host_key"))
    stored = {row.pk: row for row in Reading.objects.filter(pk__in=keys).defer("inspection", "views")}
    rows = {}
    for node, reading in batch.items():
        row = stored.get(node.pk) or Reading(pk=node.pk)
        if keys.get(node.pk) == node.host_key and (row.tried_at or reading.tried_at) <= reading.tried_at:
            row.inspection = ""
            rows[node] = row
    return rows


def _fill(row: Reading, reading: NodeReading, outline: Outline) -> None:
    row.tried_at, row.leased_until = reading.tried_at, None
    row.error = reading.error.as_dict() if reading.error else None
    row.views = VIEWS.dump_json(reading.views).decode()
    row.outline = outline.model_dump_json()
    row.gpu_states = ",".join(["", *sorted({*outline.gpus, outline.state}), ""])
    row.available_gpus = outline.gpus.count("available")
    row.gpu_type = " and ".join(outline.gpu_types) or row.gpu_type
    row.interconnect = outline.interconnect
    if row.most_gpus is None and not outline.traits:
        row.most_gpus = len(outline.gpus) or None  # Its scheduler's count.


def _schedule(cluster: Cluster, rows: list[tuple[Reading, NodeReading]]) -> None:
    usual = max(REFRESH_SECONDS, Reading.objects.filter(due_at__gt=timezone.now()).count() / FLEET_PROBES_A_SECOND)
    testing = cluster.runs.filter(status=RunStatus.RUNNING, exclusive=True).exists()
    for row, reading in rows:
        seconds = usual
        if reading.error and cluster.status == ClusterStatus.PROVISIONING:
            # Failed logins in quick succession get the hub's address banned.
            seconds = _SOON_SECONDS if reading.error.code.startswith(("host_key", "ssh_login")) else _ARRIVAL_SECONDS
        elif testing and reading.obstacles:
            seconds = _SOON_SECONDS  # So that the hub's own run does not go on showing after its end.
        row.due_at = timezone.now() + timedelta(seconds=seconds)


def _save(rows: list[Reading], columns: list[str]) -> None:
    Reading.objects.bulk_create(rows, update_conflicts=True, unique_fields=["node"], update_fields=columns)


def _track_gpus(row: Reading, node: Inspection) -> Iterator[GpuChange]:
    present = {gpu.uuid: [gpu.bus_id, gpu.serial or ""] for gpu in node.gpus if gpu.uuid}
    gone = {uuid: place for uuid, place in row.known_gpus.items() if uuid not in present}
    for uuid, (bus_id, serial) in present.items():
        if row.known_gpus and uuid not in row.known_gpus:
            # A virtual machine can come back with other PCI addresses.
            old = next((old for old in gone if gone[old][0] == bus_id), None) or next(iter(gone), "")
            _, old_serial = gone.pop(old, ("", ""))
            yield GpuChange(
                node_id=row.pk,
                at=node.observed_at,
                bus_id=bus_id,
                old_uuid=old,
                old_serial=old_serial,
                new_uuid=uuid,
                new_serial=serial,
            )
    row.known_gpus = gone | present
    if node.gpu_count is not None:
        row.most_gpus = max(node.gpu_count, len(row.known_gpus))


def _discover_hardware(cluster: Cluster) -> bool:
    """Sets what most nodes have, and says whether the expected GPU count has changed."""
    before = cluster.gpus_per_node
    readings = Reading.objects.filter(node__cluster=cluster, node__excluded=False)
    kinds = list(readings.values_list("gpu_type", "most_gpus", "interconnect").annotate(Count("pk")))
    found = [_commonest((kind[column], kind[3]) for kind in kinds) for column in range(3)]
    changed = {
        name: value for name, value in zip(_HARDWARE, found, strict=True) if value not in (None, getattr(cluster, name))
    }
    Cluster.objects.filter(pk=cluster.pk).update(**changed)
    vars(cluster).update(changed)
    return cluster.gpus_per_node != before


def _commonest(counts: Iterable[tuple[Value | None, int]]) -> Value | None:
    totals: Counter[Value] = Counter()
    for value, count in counts:
        if value is not None and value != "":
            totals[value] += count
    return max(totals, key=lambda value: (totals[value], value), default=None)


def _judge_again(cluster: Cluster, except_for: Iterable[Node]) -> None:
    others = Reading.objects.filter(node__cluster=cluster, node__status__in=[NodeStatus.UP, NodeStatus.FAULTY])
    rows = others.exclude(pk__in=[node.pk for node in except_for]).select_related("node")
    _set_statuses(
        {row.node: node_status(cluster, restore(row), Outline.model_validate_json(row.outline)) for row in rows}
    )


def _set_statuses(statuses: dict[Node, tuple[NodeStatus, str]], **also: object) -> None:
    alike = defaultdict(list)
    for node, (status, reason) in statuses.items():
        vars(node).update(status=status, status_reason=reason, **also)
        alike[status, reason].append(node.pk)
    for (status, reason), ids in alike.items():
        Node.objects.filter(pk__in=ids).update(status=status, status_reason=reason, **also)
