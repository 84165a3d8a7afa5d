"""Keeps the fleet's readings fresh."""

import logging
import threading
from collections import defaultdict
from datetime import timedelta

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from clusterhub.models import Cluster, Node
from clusterhub.models.readings import Reading
from clusterhub.probes import probe
from clusterhub.services.jobs.chores import every
from clusterhub.services.readings.probing import is_being_probed
from clusterhub.services.readings.refresh import refresh_nodes

logger = logging.getLogger(__name__)

# A routine round is taken in small bites, which leaves the processor to pages. First contact is made all at once.
NODES_A_SECOND = 48
MAX_THREADS = 48
_LEASE = timedelta(seconds=probe.TIMEOUT_SECONDS + 20)

_reading: dict[threading.Thread, list[int]] = {}


@every(seconds=0.5)
def refresh_fleet() -> None:
    """Only starts the work, so that a cluster of dead machines holds up no other."""
    for thread in [thread for thread in _reading if not thread.is_alive()]:
        del _reading[thread]
    for cluster_id, ids in list(_due_nodes().items())[: MAX_THREADS - len(_reading)]:
        # Other workers pass over these nodes, and come back to them if this one dies.
        Reading.objects.filter(pk__in=ids).update(leased_until=timezone.now() + _LEASE)
        thread = threading.Thread(target=_refresh, args=(cluster_id, ids), name="refresh", daemon=True)
        _reading[thread] = ids
        thread.start()


def _due_nodes() -> dict[int, list[int]]:
    """Node ids by cluster, those never read first."""
    now, busy = timezone.now(), {pk for ids in _reading.values() for pk in ids}
    nodes = Node.objects.filter(cluster__in=Cluster.objects.in_service()).values_list("cluster", "pk")
    unread = nodes.filter(Q(checked_at=None) | Q(reading=None))
    overdue = nodes.filter(reading__due_at__lte=now).exclude(reading__leased_until__gt=now).order_by("reading__due_at")
    due: dict[int, list[int]] = defaultdict(list)
    for cluster_id, pk in dict.fromkeys([*unread, *overdue[:NODES_A_SECOND]]):
        if pk not in busy and not is_being_probed(pk):
            due[cluster_id].append(pk)
    return due


def _refresh(cluster_id: int, ids: list[int]) -> None:
    try:
        cluster = Cluster.objects.select_related("environment__workspace").get(pk=cluster_id)
        # The age lets successive bites of one cluster share an answer from its scheduler.
        refresh_nodes(cluster, list(cluster.nodes.filter(pk__in=ids)), max_age=1)
    except Exception:
        logger.exception("Could not refresh cluster %s", cluster_id)
    finally:
        connection.close()
