"""Waiting for a cluster's machines to answer."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from clusterhub.models import Cluster, NodeStatus
from clusterhub.services import live
from clusterhub.services.status import update_status

PROVISION_SECONDS = 600


def await_machines(cluster: Cluster, seconds: int = PROVISION_SECONDS) -> None:
    """Gives the machines that do not answer a new chance, and a new deadline."""
    with transaction.atomic():
        Cluster.objects.filter(pk=cluster.pk).update(provision_deadline=timezone.now() + timedelta(seconds=seconds))
        silent = cluster.nodes.filter(status__in=[NodeStatus.DOWN, NodeStatus.UNTRUSTED])
        silent.update(status=NodeStatus.PENDING, status_reason="", checked_at=None)
        update_status(cluster)
    live.wake_workers()
