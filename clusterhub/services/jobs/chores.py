"""Recurring work, done once however many workers there are."""

from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from clusterhub.models import Chore

Work = Callable[[], None]
CHORES: dict[str, tuple[Work, timedelta]] = {}


def every(seconds: float) -> Callable[[Work], Work]:
    def register(work: Work) -> Work:
        CHORES[f"{work.__module__}.{work.__name__}"] = (work, timedelta(seconds=seconds))
        return work

    return register


def claim_due_chores(under_way: set[str]) -> dict[str, Work]:
    """The next time counts from now, so nothing piles up after downtime."""
    now = timezone.now()
    if under_way:  # Keeps other workers off them.
        soon = now + timedelta(seconds=2)
        Chore.objects.filter(name__in=under_way, due_at__lt=soon).update(due_at=soon)
    due_at = dict(Chore.objects.values_list("name", "due_at"))
    if missing := CHORES.keys() - due_at.keys():
        Chore.objects.bulk_create([Chore(name=name, due_at=now) for name in missing], ignore_conflicts=True)
    return {
        name: work
        for name, (work, interval) in CHORES.items()
        if name not in under_way
        and due_at.get(name, now) <= now
        and Chore.objects.filter(name=name, due_at__lte=now).update(due_at=now + interval)
    }
