"""The rules that every run on GPUs shares: one at a time, on machines that are up and idle."""

import threading
from collections import defaultdict
from typing import Any

from pydantic import BaseModel

from clusterhub.models import Cluster, Node, Role, Run, RunKind
from clusterhub.services.actors import Actor
from clusterhub.services.jobs import queue
from clusterhub.services.readings.live_check import require_free
from clusterhub.services.schedulers import require_holdable

# Requests that race take turns, so that the machines are checked once and not by each of them.
_turns: dict[int, threading.Lock] = defaultdict(threading.Lock)


def admit(
    actor: Actor, cluster: Cluster, kind: RunKind, options: BaseModel, nodes: list[Node], *, force: bool, **fields: Any
) -> Run:
    """Checks the machines live and accepts the run. `force` lets an admin use faulty or unknown GPUs."""
    if force:
        actor.require(Role.ADMIN)
    with _turns[cluster.pk]:
        queue.require_free(cluster)
        require_free(cluster, nodes, allow_faulty=force, later=require_holdable(cluster, nodes))
        return queue.enqueue(actor, cluster, kind, options, nodes, forced=force, **fields)
