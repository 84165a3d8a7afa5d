"""What is stored about nodes. Nothing here contacts one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, TypeAdapter

from clusterhub.errors import HubError, Unreachable
from clusterhub.models import Node, NodeStatus
from clusterhub.models.readings import Reading
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.outline import Outline
from clusterhub.probes.schedulability import Obstacle, assess, assess_unread
from clusterhub.probes.scheduler_view import SchedulerView

# How long past its due time a reading is still believed.
GRACE = timedelta(minutes=2)
STALE = "The last reading is too old to rely on."
VIEWS = TypeAdapter(list[SchedulerView])


class NodeFacts(BaseModel):
    hostname: str | None = None
    addresses: list[str] = []
    schedulers: list[str] = []


@dataclass
class NodeReading:
    """The outcome of a node's latest probe: an inspection or an error."""

    tried_at: datetime
    inspection: Inspection | None = None
    error: HubError | None = None
    views: list[SchedulerView] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)
    through_slurm: bool = False

    def judge(self, views: Sequence[SchedulerView]) -> "NodeReading":
        self.views = list(views)
        if self.inspection:
            self.obstacles = assess(self.inspection, views)
        else:
            self.obstacles = assess_unread(None, views, self.error.message if self.error else STALE)
        return self


def facts_of(nodes: Iterable[Node]) -> dict[int, NodeFacts]:
    """By node id. Empty for a node that has never answered."""
    ids = [node.pk for node in nodes]
    facts = dict(Reading.objects.filter(pk__in=ids).values_list("pk", "facts"))
    return {pk: NodeFacts(**facts.get(pk, {})) for pk in ids}


def inspection_of(node: Node) -> Inspection | None:
    return inspections_of([node]).get(node.pk)


def inspections_of(nodes: Iterable[Node]) -> dict[int, Inspection]:
    """By node id, the last that each gave, however old. Good for hardware, but not for what is free now."""
    rows = Reading.objects.filter(pk__in=[node.pk for node in nodes]).exclude(inspection="")
    return {pk: Inspection.model_validate_json(text) for pk, text in rows.values_list("pk", "inspection")}


def restore(row: Reading) -> NodeReading:
    reading = NodeReading(row.tried_at or row.due_at)
    if row.error:
        reading.error = Unreachable(row.error["message"], hint=row.error["hint"], code=row.error["code"])
    elif row.inspection:
        reading.inspection = Inspection.model_validate_json(row.inspection)
    return reading.judge(VIEWS.validate_json(row.views))


def with_outlines(nodes: QuerySet[Node]) -> QuerySet[Node]:
    """Loads only what lists and grids show."""
    own = ("cluster__name", "host", "excluded", "status", "status_reason", "checked_at")
    return nodes.select_related("reading", "cluster").only(
        *own, "reading__outline", "reading__observed_at", "reading__due_at"
    )


def is_current(node: Node) -> bool:
    """False once the reading is overdue, or the node's settings have changed under it."""
    row = getattr(node, "reading", None)
    return row is not None and node.status != NodeStatus.PENDING and timezone.now() < row.due_at + GRACE


def current_readings() -> Q:
    """`is_current` as a filter on nodes."""
    return Q(reading__due_at__gt=timezone.now() - GRACE) & ~Q(status=NodeStatus.PENDING)


def outline_now(node: Node) -> Outline:
    if not hasattr(node, "reading"):
        return Outline(reason="Not read yet.")
    outline = Outline.model_validate_json(node.reading.outline)
    return outline if is_current(node) else outline.unread([Obstacle("unknown", STALE)], [])
