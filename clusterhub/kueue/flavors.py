"""Judges each flavor for each pod set, from Kueue's message and from the quota arithmetic."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from clusterhub.kueue.messages import Obstacle
from clusterhub.kueue.objects import ClusterQueue, PodSet, ResourceGroup, Workload
from clusterhub.kueue.quota import ZERO, Key, Ledger, Share
from clusterhub.kueue.selectors import mismatch
from clusterhub.kueue.snapshot import Snapshot

PERMANENT = frozenset({"resource_not_covered", "flavor_mismatch", "exceeds_max_quota"})


@dataclass
class Refusal:
    """A pod set that no flavor of one resource group can take now."""

    pod_set: str
    by_flavor: dict[str, list[Obstacle]]

    @property
    def obstacles(self) -> list[Obstacle]:
        return [obstacle for obstacles in self.by_flavor.values() for obstacle in obstacles]

    @cached_property
    def hopeful(self) -> list[Obstacle]:
        """The obstacles of flavors that have no permanent one."""
        return [each for obstacles in self.by_flavor.values() if _hope(obstacles) for each in obstacles]


def refusals(
    workload: Workload, reported: tuple[Obstacle, ...], queue: ClusterQueue | None, snapshot: Snapshot, ledger: Ledger
) -> list[Refusal]:
    """Kueue's words win, since it sees its own configuration. It stops at the first problem, so the sums add more."""
    computed = []
    if queue and queue.has_spec:
        unsettled = not reported or any(obstacle.ambiguous for obstacle in reported)
        whole_cohort = ledger.knows_cohort(queue) or (unsettled and ledger.has_peers(queue))
        computed = list(_compute(workload, queue, snapshot, ledger, whole_cohort))
    if not reported:
        return [refusal for refusal in computed if all(refusal.by_flavor.values())]

    said: dict[str, Refusal] = {}
    for obstacle in reported:
        refusal = said.setdefault(obstacle.pod_set, Refusal(obstacle.pod_set, {}))
        refusal.by_flavor.setdefault(obstacle.flavor, []).append(_allow_for_fewer_pods(obstacle, workload))
    overlooked = []
    for sums in computed:
        if (words := said.get(sums.pod_set)) and words.by_flavor.keys() & (sums.by_flavor.keys() - {""}):
            for flavor, obstacles in sums.by_flavor.items():
                if merged := _merge(words.by_flavor.get(flavor, []), obstacles):
                    words.by_flavor[flavor] = merged
        elif "" not in sums.by_flavor and all(sums.by_flavor.values()) and not sums.hopeful:
            overlooked.append(sums)
    return [*said.values(), *overlooked]


def _merge(said: list[Obstacle], computed: list[Obstacle]) -> list[Obstacle]:
    if not said:
        return computed
    numbers = {(obstacle.code, obstacle.resource): obstacle for obstacle in computed}
    merged = []
    for obstacle in said:
        same = numbers.pop((obstacle.code, obstacle.resource), None)
        if same and obstacle.request is None:
            doubt = obstacle.ambiguous and same.ambiguous
            obstacle = same._replace(missing=obstacle.missing or same.missing, ambiguous=doubt)
        merged.append(obstacle)
    settled = {obstacle.resource for obstacle in said if not obstacle.ambiguous}
    return merged + [
        each for each in numbers.values() if each.code == "exceeds_max_quota" and each.resource not in settled
    ]


def _allow_for_fewer_pods(obstacle: Obstacle, workload: Workload) -> Obstacle:
    """Kueue reports the full size of a job that would also accept fewer pods."""
    pod_set = next((each for each in workload.pod_sets if each.name == obstacle.pod_set), None)
    least = _least(pod_set, workload) if pod_set else 1
    if obstacle.request and obstacle.maximum and obstacle.request * least <= obstacle.maximum:
        return Obstacle("waiting_for_quota", obstacle.pod_set, obstacle.flavor, obstacle.resource)
    return obstacle


def _least(pod_set: PodSet, workload: Workload) -> Decimal:
    """The part of its request that it could start with."""
    pods = workload.pods_left(pod_set)
    return Decimal(pod_set.min_count) / pods if pod_set.min_count and pod_set.min_count < pods else Decimal(1)


def _compute(
    workload: Workload, queue: ClusterQueue, snapshot: Snapshot, ledger: Ledger, whole_cohort: bool
) -> Iterator[Refusal]:
    """Follows Kueue: pod sets in turn, the first flavor that fits, no going back. One that fits has no obstacle."""
    taken: dict[Key, Decimal] = defaultdict(Decimal)
    for pod_set in workload.pod_sets:
        least = _least(pod_set, workload)
        requests = {**workload.requests(pod_set), "pods": Decimal(workload.pods_left(pod_set))}
        requests = {resource: round(value * least, 3) for resource, value in requests.items() if value}
        uncovered = requests.keys() - {"pods"} - ledger.accepted(queue)
        if uncovered:
            missing = [Obstacle("resource_not_covered", pod_set.name, resource=name) for name in sorted(uncovered)]
            yield Refusal(pod_set.name, {"": missing})
        for group in queue.groups:
            wanted = {resource: requests[resource] for resource in group.covered_resources if resource in requests}
            if not wanted or not group.flavors:
                continue
            by_flavor = dict(
                _judge_group(pod_set, wanted, group, ledger.queues[queue.name], taken, snapshot, whole_cohort)
            )
            yield Refusal(pod_set.name, by_flavor)
            if pod_set is workload.pod_sets[-1]:
                continue
            chosen = min(by_flavor, key=lambda flavor: (not _hope(by_flavor[flavor]), bool(by_flavor[flavor])))
            for resource, value in wanted.items() if _hope(by_flavor[chosen]) else ():
                taken[chosen, resource] += value


def _judge_group(
    pod_set: PodSet,
    wanted: dict[str, Decimal],
    group: ResourceGroup,
    shares: dict[Key, Share],
    taken: dict[Key, Decimal],
    snapshot: Snapshot,
    whole_cohort: bool,
) -> Iterator[tuple[str, list[Obstacle]]]:
    for name in (flavor.name for flavor in group.flavors):
        if name in snapshot.flavors and (why := mismatch(pod_set.spec, snapshot.flavors[name])):
            yield name, [Obstacle("flavor_mismatch", pod_set.name, name, detail=why)]
            continue
        obstacles = []
        for resource, own in wanted.items():
            share = shares.get((name, resource))
            if share is None:
                continue
            request = own + taken.get((name, resource), ZERO)
            maximum = share.maximum if whole_cohort else share.ceiling
            about = pod_set.name, name, resource, "", request, own, maximum
            if maximum is not None and request > maximum:
                obstacles.append(Obstacle("exceeds_max_quota", *about))
            elif request > share.available:
                missing = request - max(ZERO, share.available)
                doubt = not whole_cohort and request > share.maximum
                obstacles.append(Obstacle("waiting_for_quota", *about, missing=missing, ambiguous=doubt))
        yield name, obstacles


def _hope(obstacles: list[Obstacle]) -> bool:
    return PERMANENT.isdisjoint([obstacle.code for obstacle in obstacles])
