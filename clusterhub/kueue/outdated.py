"""Kueue's messages that the queues have since disproved.

Kueue rewrites a message only when it tries the workload again, which behind a StrictFIFO head can take days.
"""

from clusterhub.kueue.messages import Obstacle, read_obstacles
from clusterhub.kueue.objects import ClusterQueue, Workload
from clusterhub.kueue.queue_causes import QueueCauses
from clusterhub.kueue.quota import ZERO, Ledger


def is_outdated(message: str, workload: Workload, queue: ClusterQueue, ledger: Ledger, chains: QueueCauses) -> bool:
    if obstacles := read_obstacles(message):
        return any(_disproved(obstacle, workload, queue, ledger) for obstacle in obstacles)
    return chains.disproves(message, workload, queue)


def _disproved(obstacle: Obstacle, workload: Workload, queue: ClusterQueue, ledger: Ledger) -> bool:
    if obstacle.code == "resource_not_covered":
        return any(obstacle.resource in group.covered_resources for group in queue.groups)
    share = ledger.queues[queue.name].get((obstacle.flavor, obstacle.resource))
    if share is None or not ledger.knows_cohort(queue):
        return False
    if obstacle.code == "exceeds_max_quota":
        return obstacle.request is not None and obstacle.request <= share.maximum
    # Only Kueue's own sum can contradict it, since only that allows for its configuration.
    stated = (each.amounts for each in workload.resource_requests if each.name == obstacle.pod_set)
    return next(stated, {}).get(obstacle.resource, ZERO) > share.maximum
