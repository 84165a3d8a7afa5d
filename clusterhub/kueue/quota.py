"""Kueue's quota arithmetic, through the cohort tree."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from clusterhub.errors import TooLarge
from clusterhub.kueue.objects import ClusterQueue, Cohort, ResourceQuota
from clusterhub.kueue.snapshot import Snapshot

MAX_COHORT_DEPTH = 50
ZERO = Decimal()

Key = tuple[str, str]  # A flavor and a resource.


@dataclass(eq=False)
class Share:
    """One flavor's resource in a ClusterQueue or a cohort."""

    parent: "Share | None"
    quota: ResourceQuota | None = None
    reserved: Decimal = ZERO
    members: dict[str, "Share"] = field(default_factory=dict)

    @property
    def nominal(self) -> Decimal:
        return self.quota.nominal_quota if self.quota else ZERO

    @cached_property
    def subtree(self) -> Decimal:
        return self.nominal + sum(member.lendable for member in self.members.values())

    @cached_property
    def lendable(self) -> Decimal:
        limit = self.quota.lending_limit if self.quota else None
        return self.subtree if limit is None else min(self.subtree, limit)

    @property
    def guaranteed(self) -> Decimal:
        return self.subtree - self.lendable

    @cached_property
    def usage(self) -> Decimal:
        return self.reserved + sum(max(ZERO, member.usage - member.guaranteed) for member in self.members.values())

    @property
    def borrowed(self) -> Decimal:
        return max(ZERO, self.usage - self.subtree)

    @cached_property
    def ceiling(self) -> Decimal | None:
        """The most it may have, whatever its cohort holds."""
        limit = self.quota.borrowing_limit if self.quota else None
        return None if limit is None else self.subtree + limit

    @cached_property
    def maximum(self) -> Decimal:
        """What it could have if nothing else were running."""
        if self.parent is None:
            return self.subtree
        reach = self.guaranteed + self.parent.maximum
        return reach if self.ceiling is None else min(reach, self.ceiling)

    @cached_property
    def available(self) -> Decimal:
        """What it can have now. Negative if quota was cut below what is in use."""
        if self.parent is None:
            return self.subtree - self.usage
        reach = max(ZERO, self.guaranteed - self.usage) + self.parent.available
        return reach if self.ceiling is None else min(reach, self.ceiling - self.usage)


class Ledger:
    """Every ClusterQueue's and cohort's shares."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.queues: dict[str, dict[Key, Share]] = {}
        self.cohorts: dict[str, dict[Key, Share]] = defaultdict(dict)
        self._held: dict[str, dict[Key, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
        self._members = Counter(queue.parent for queue in snapshot.cluster_queues.values())
        self._accepted: dict[str, set[str]] = defaultdict(set)
        for workload in snapshot.workloads.values():
            if not workload.holds_quota:
                continue
            for pod_set in workload.pod_sets:
                self._accepted[workload.admitted_by].update(key for key, n in pod_set.spec.requests.items() if n)
            for key, held in workload.held().items():
                self._held[workload.admitted_by][key] += held

        for cohort in snapshot.cohorts.values():
            for key, quota in _quotas(cohort).items():
                self._cohort_share(cohort.name, key).quota = quota
        for queue in snapshot.cluster_queues.values():
            reserved = self._reserved(queue)
            self.queues[queue.name] = {}
            self._accepted[queue.name].update(name for group in queue.groups for name in group.covered_resources)
            for key, quota in _quotas(queue).items():
                parent = self._cohort_share(queue.parent, key) if queue.parent else None
                self.queues[queue.name][key] = share = Share(parent, quota, reserved.get(key, ZERO))
                if parent:
                    parent.members[f"ClusterQueue {queue.name}"] = share

    def ancestry(self, cohort: str) -> list[str]:
        """The cohort, its parent and so on. It stops where the parents start to go round in a circle."""
        path: list[str] = []
        while cohort:
            if cohort in path:
                return path[: path.index(cohort) + 1]
            if len(path) == MAX_COHORT_DEPTH:
                raise TooLarge(f"Cohort {path[0]} is more than {MAX_COHORT_DEPTH} cohorts deep, the limit.")
            path.append(cohort)
            cohort = self._snapshot.cohorts[cohort].parent if cohort in self._snapshot.cohorts else ""
        return path

    def has_cycle(self, cohort: str) -> bool:
        top = self._snapshot.cohorts.get(self.ancestry(cohort)[-1]) if cohort else None
        return bool(top and top.parent)

    def accepted(self, queue: ClusterQueue) -> set[str]:
        """The resources it covers, and those that Kueue must be set to ignore, since admitted workloads have them."""
        return self._accepted[queue.name]

    def knows_usage(self, queue: ClusterQueue) -> bool:
        return queue.reservations is not None or queue.name in self._held or "Workload" in self._snapshot.complete

    def knows_cohort(self, queue: ClusterQueue) -> bool:
        """Whether every lender was read. Files may hold only some of a cohort."""
        return not queue.parent or {"ClusterQueue", "Cohort"} <= self._snapshot.complete

    def has_peers(self, queue: ClusterQueue) -> bool:
        """Whether more of its cohort is here than itself, so that whoever chose the files meant to give it all."""
        return self._members[queue.parent] > 1 or queue.parent in self._snapshot.cohorts

    def _reserved(self, queue: ClusterQueue) -> dict[Key, Decimal]:
        if queue.reservations is None:
            return self._held.get(queue.name, {})
        return {(flavor.name, used.name): used.total for flavor in queue.reservations for used in flavor.resources}

    def _cohort_share(self, name: str, key: Key) -> Share:
        if key not in self.cohorts[name]:
            above = self.ancestry(name)[1:2]
            parent = self._cohort_share(above[0], key) if above else None
            self.cohorts[name][key] = Share(parent)
            if parent:
                parent.members[f"cohort {name}"] = self.cohorts[name][key]
        return self.cohorts[name][key]


def borrowers(share: Share) -> list[tuple[str, Decimal]]:
    """The other ClusterQueues in the tree that use more than their own quota, largest first."""
    root = share
    while root.parent:
        root = root.parent
    found, cohorts = [], [root]
    while cohorts:
        for name, member in cohorts.pop().members.items():
            if member.members:
                cohorts.append(member)
            elif member.borrowed and member is not share:
                found.append((name, member.borrowed))
    return sorted(found, key=lambda entry: -entry[1])


def _quotas(holder: Cohort) -> dict[Key, ResourceQuota]:
    flavors = (flavor for group in holder.groups for flavor in group.flavors)
    return {(flavor.name, quota.name): quota for flavor in flavors for quota in flavor.resources}
