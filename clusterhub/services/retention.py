"""Removes what is bulky and old. Results, commands and the audit trail stay."""

from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from clusterhub.models import Invitation, Run, RunEvent, Worker
from clusterhub.models.alerts import Alert
from clusterhub.models.schedules import Firing
from clusterhub.services.jobs import every

KEPT_FOR = timedelta(days=90)


@every(seconds=3600)
def remove_old_data() -> None:
    now = timezone.now()
    old = now - KEPT_FOR
    # A run at a time, so that SQLite's one write lock is never held for long.
    for run in list(Run.objects.filter(finished_at__lt=old, events__seq=1).values_list("pk", flat=True)):
        RunEvent.objects.filter(run=run, seq__gte=1).delete()  # An import's event 0 is its parsed result.
    Alert.objects.filter(created_at__lt=old).delete()
    Firing.objects.filter(due_at__lt=old).delete()
    Worker.objects.filter(seen_at__lt=now - timedelta(days=1)).delete()
    Invitation.objects.filter(expires_at__lt=now).delete()
    Session.objects.filter(expire_date__lt=now).delete()
