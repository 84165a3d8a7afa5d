"""Turns the flavors' obstacles into causes, with the numbers and the fix."""

from collections import defaultdict
from decimal import Decimal

from clusterhub.kueue.flavors import Refusal
from clusterhub.kueue.messages import Obstacle
from clusterhub.kueue.objects import ClusterQueue
from clusterhub.kueue.quota import ZERO, Key, Share, borrowers
from clusterhub.kueue.results import QueueCause
from clusterhub.kueue.words import amount, clip, is_gpu, listing, measure, sentence

_MOST_FLAVORS = 4


class FlavorCauses:
    """Words for one ClusterQueue, or for an unknown one."""

    def __init__(self, queue: ClusterQueue | None, shares: dict[Key, Share]) -> None:
        self._queue, self._shares = queue, shares
        self._name = f"ClusterQueue {queue.name}" if queue else "the ClusterQueue"
        self._loans: dict[Key, str] = {}

    def of(self, refusals: list[Refusal], pod_sets: int) -> list[QueueCause]:
        """The causes of the worst refusal. A flavor that is merely full outweighs those that can never be used."""
        if not refusals:
            return []
        refusal = next((each for each in refusals if not each.hopeful), refusals[0])
        several = pod_sets > 1 or len({each.pod_set for each in refusals}) > 1
        needs = f"Pod set {refusal.pod_set} needs" if several else "Needs"
        obstacles = sorted(refusal.hopeful or refusal.obstacles, key=lambda obstacle: not is_gpu(obstacle.resource))

        by_code = defaultdict(list)
        for obstacle in obstacles:
            by_code[obstacle.code].append(obstacle)
        having = by_code.get

        causes = []
        if found := having("resource_not_covered"):
            causes.append(self._not_covered(found))
        if found := having("exceeds_max_quota"):
            causes.append(self._too_big(found, needs, several))
        if found := having("flavor_mismatch"):
            causes.append(_mismatch(found))
        if refusal.hopeful and (found := having("waiting_for_quota")):
            causes.append(self._full(found, needs, refusal))
        if found := having("topology_does_not_fit"):
            causes.append(_topology(found[0]))
        if found := [obstacle for obstacle in refusal.obstacles if obstacle.code == "unknown"]:
            causes.append(unrecognised(", ".join(obstacle.detail for obstacle in found)))
        return causes

    def _not_covered(self, obstacles: list[Obstacle]) -> QueueCause:
        resources = listing(obstacle.resource for obstacle in obstacles)
        return QueueCause(
            code="resource_not_covered",
            explanation=f"Asks for {resources}, for which {self._name} has no quota, so waiting will not help.",
            fix=f"Add {resources} to the queue's coveredResources and flavors, or to excludeResourcePrefixes in "
            "Kueue's configuration, or remove the request. Before Kueue 0.16 a request for 0 counts too.",
        )

    def _too_big(self, obstacles: list[Obstacle], needs: str, several: bool) -> QueueCause:
        if several:
            obstacles = [_with_own_request(obstacle, obstacles) for obstacle in obstacles]
        shown = list({obstacle.flavor: obstacle for obstacle in reversed(obstacles)}.values())[::-1][:_MOST_FLAVORS]
        explanation = " ".join(_size(each, needs if each is shown[0] else "It would need") for each in shown)
        if any(_fits_in_another_order(obstacle, obstacles) for obstacle in obstacles):
            return QueueCause(
                code="exceeds_max_quota",
                explanation=f"{explanation} The pod sets would fit on different flavors, but Kueue gives each the "
                "first flavor that fits and never goes back, so this is admitted only by luck.",
                fix="Give each pod set a node selector for its own flavor, reorder the flavors, or raise nominalQuota.",
                waiting_helps=None,
            )
        explanation = f"{explanation.removesuffix('.')}, so waiting will not help."
        fix = "Raise nominalQuota or ask for fewer."
        share = self._shares.get((shown[0].flavor, shown[0].resource))
        if share and share.parent and share.ceiling == shown[0].maximum:
            fix = "Raise nominalQuota or borrowingLimit, or ask for fewer."
        elif share and share.ceiling and share.ceiling > (shown[0].maximum or share.ceiling):
            explanation += " Its borrowingLimit does not raise this, because nobody has more to lend to it."
        return QueueCause(code="exceeds_max_quota", explanation=explanation, fix=fix)

    def _full(self, obstacles: list[Obstacle], needs: str, refusal: Refusal) -> QueueCause:
        sentences = [
            _shortage(each, needs if each is obstacles[0] else "It needs") for each in obstacles[:_MOST_FLAVORS]
        ]
        queue, key = self._queue, (obstacles[0].flavor, obstacles[0].resource)
        fix = "Wait for running workloads to finish, raise nominalQuota, or give it a priority that lets it preempt."
        if queue and queue.has_spec and queue.preempts_own == "Never":
            fix = "Wait for running workloads to finish, or raise nominalQuota."
        if loan := self._loan(key):
            sentences.append(loan)
            if queue and queue.reclaim == "Never":
                fix = f"Wait, or set preemption.reclaimWithinCohort on {self._name} so that it takes its quota back."
        if queue and queue.weighted_share is not None and self._can_only_borrow(key, obstacles[0].request):
            sentences.append("It would have to borrow, and fair sharing serves first the queues that borrow least.")
            fix += " A higher fairSharing.weight on the queue brings its turn sooner."
        if unusable := refusal.by_flavor.keys() - {obstacle.flavor for obstacle in refusal.hopeful} - {""}:
            sentences.append(f"It cannot use {listing(sorted(unusable))}.")
        doubt = all(any(each.ambiguous for each in refusal.by_flavor[obstacle.flavor]) for obstacle in obstacles)
        if doubt:
            sentences.append("Whether the queue could ever hold it cannot be told without its whole cohort.")
        return QueueCause(
            code="waiting_for_quota", explanation=" ".join(sentences), fix=fix, waiting_helps=None if doubt else True
        )

    def _can_only_borrow(self, key: Key, request: Decimal | None) -> bool:
        share = self._shares.get(key)
        return bool(share and request and share.maximum > share.nominal and share.reserved + request > share.nominal)

    def _loan(self, key: Key) -> str:
        """Names the borrowers, if the queue is short while under its own quota."""
        if key not in self._loans:
            share, self._loans[key] = self._shares.get(key), ""
            if share and share.available < share.nominal - share.reserved and (others := borrowers(share)):
                names = listing((f"{name} ({amount(value, key[1])})" for name, value in others), 3)
                used = f"{amount(share.reserved, key[1])} of its own {amount(share.nominal, key[1])}"
                self._loans[key] = f"The queue uses {used}; the cohort's quota is on loan to {names}."
        return self._loans[key]


def unrecognised(message: str) -> QueueCause:
    return QueueCause(
        code="unknown",
        explanation=f"Kueue gives a reason that ClusterHub does not recognise: {clip(message)}",
        fix="Look for this workload in the Kueue controller's log, which a debugging bundle includes.",
        waiting_helps=None,
    )


def _mismatch(obstacles: list[Obstacle]) -> QueueCause:
    reasons = [f"Flavor {obstacle.flavor} {obstacle.detail}." for obstacle in obstacles[:_MOST_FLAVORS]]
    return QueueCause(
        code="flavor_mismatch",
        explanation=" ".join(reasons),
        fix="Change the pods' tolerations, node selector or topology request to suit a flavor, "
        "or submit to a queue that has a flavor for these nodes.",
    )


def _topology(obstacle: Obstacle) -> QueueCause:
    return QueueCause(
        code="topology_does_not_fit",
        explanation=f"The nodes cannot take the pods in the layout asked for. {sentence(obstacle.detail)}",
        fix="Wait if other workloads fill the nodes. Otherwise repair or add nodes, ask for a wider topology level, "
        "or make the topology preferred instead of required.",
        waiting_helps=None,
    )


def _with_own_request(obstacle: Obstacle, all_: list[Obstacle]) -> Obstacle:
    """Kueue 0.10 to 0.14 print only a sum. A smaller sum for another flavor shows the pod set's own part."""
    sums = [each.request for each in all_ if each.resource == obstacle.resource and each.request is not None]
    if obstacle.own_request is not None or not sums:
        return obstacle
    return obstacle._replace(own_request=min(sums))


def _earlier(obstacle: Obstacle) -> Decimal:
    return obstacle.request - obstacle.own_request if obstacle.request and obstacle.own_request else ZERO


def _fits_in_another_order(obstacle: Obstacle, all_: list[Obstacle]) -> bool:
    others = [each for each in all_ if each.resource == obstacle.resource and each.flavor != obstacle.flavor]
    return (
        bool(_earlier(obstacle))
        and (obstacle.own_request or ZERO) <= (obstacle.maximum or ZERO)
        and any((other.maximum or ZERO) >= _earlier(obstacle) + _earlier(other) for other in others)
    )


def _size(obstacle: Obstacle, needs: str) -> str:
    resource, flavor = obstacle.resource, obstacle.flavor
    if obstacle.request is None or obstacle.maximum is None:
        return f"{needs} more {resource} of flavor {flavor} than this queue's whole quota."
    earlier = _earlier(obstacle)
    wanted = f"{needs} {measure(obstacle.request - earlier, resource)} of flavor {flavor}"
    if earlier:
        wanted += f", which with earlier pod sets makes {amount(obstacle.request, resource)}"
    return f"{wanted}. This queue can never have more than {amount(obstacle.maximum, resource)}."


def _shortage(obstacle: Obstacle, needs: str) -> str:
    resource, flavor = obstacle.resource, obstacle.flavor
    if obstacle.missing is None:
        return f"{needs} more {resource} of flavor {flavor} than is free."
    if obstacle.request is None:
        return f"{needs} {measure(obstacle.missing, resource)} more than flavor {flavor} has free."
    short = amount(obstacle.missing, resource)
    return f"{needs} {measure(obstacle.request, resource)} of flavor {flavor}, which is {short} more than is free."
