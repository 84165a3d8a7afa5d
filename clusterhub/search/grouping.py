"""Finds groups of nodes that are fast inside and slow between."""

import heapq
import math
import random
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple

# For each node, its partners and whether it was fast with each.
Links = Mapping[str, Mapping[str, bool]]

_MOST_GROUPS = 8
_FEWEST_SLOW_LINKS = 3
_CONVINCING = math.log(50)

# A stray can make any pair slow, but nothing makes a pair fast, so a fast pair says more.
_PULL, _PUSH = 2, -1


class Grouping(NamedTuple):
    """`support` is the log of how much better these groups explain the readings than scattered strays do."""

    group_of: Mapping[str, Hashable]
    support: float

    @property
    def convincing(self) -> bool:
        return self.support > _CONVINCING


def find_grouping(links: Links, switches: Mapping[str, str]) -> Grouping:
    """The division of the nodes that best explains their slow links, or an empty one if none beats having no groups."""
    candidates = [Grouping({}, 0.0)]
    if sum(not fast for partners in links.values() for fast in partners.values()) // 2 < _FEWEST_SLOW_LINKS:
        return candidates[0]
    if all(node in switches for node in links):
        candidates.append(Grouping(switches, _support(links, switches)))
    shuffler = random.Random(0)
    attempts = max(1, min(8, 256 // len(links)))
    support_with_fewer = -math.inf
    for count in range(2, _MOST_GROUPS + 1):
        divisions = [_divide(links, count, shuffler) for _ in range(attempts)]
        found = max(
            (Grouping(division, _support(links, division) + _chance_of(division)) for division in divisions),
            key=lambda grouping: grouping.support,
        )
        if found.support <= support_with_fewer or len(set(found.group_of.values())) < count:
            break
        support_with_fewer = found.support
        candidates.append(found)
    return max(candidates, key=lambda grouping: grouping.support)


def _divide(links: Links, count: int, shuffler: random.Random) -> dict[str, int]:
    """Places the node with the clearest evidence first, then lets each node move once more."""
    group_of: dict[str, int] = {}
    votes = {node: [0] * count for node in links}
    queue = [(0, shuffler.random(), node) for node in links]
    heapq.heapify(queue)

    def cast(node: str, sign: int) -> None:
        for partner, fast in links[node].items():
            votes[partner][group_of[node]] += sign * (_PULL if fast else _PUSH)

    def favourite(node: str) -> int:
        return votes[node].index(max(votes[node]))

    while queue:
        node = heapq.heappop(queue)[2]
        if node in group_of:
            continue
        group_of[node] = favourite(node)
        cast(node, 1)
        for partner in links[node]:
            if partner not in group_of:
                heapq.heappush(queue, (min(votes[partner]) - max(votes[partner]), shuffler.random(), partner))
    for node in links:
        if votes[node][group_of[node]] < max(votes[node]):
            cast(node, -1)
            group_of[node] = favourite(node)
            cast(node, 1)
    return group_of


def _support(links: Links, group_of: Mapping[str, Hashable]) -> float:
    """The log Bayes factor of 'mostly slow between, mostly fast inside' against one rate of slow links throughout."""
    tally = Counter(
        (group_of[node] == group_of[partner], fast)
        for node, partners in links.items()
        for partner, fast in partners.items()
        if node < partner
    )
    held_together = {
        group_of[node]
        for node, partners in links.items()
        if any(fast and group_of[partner] == group_of[node] for partner, fast in partners.items())
    }
    if len(held_together) < 2:  # One node that is slow with the rest is a slow node, not a group.
        return -math.inf
    inside = _chance_of_split(tally[True, True], tally[True, False], lean=5)
    between = _chance_of_split(tally[False, False], tally[False, True], lean=5)
    pooled = _chance_of_split(tally[True, True] + tally[False, True], tally[True, False] + tally[False, False], lean=1)
    return inside + between - pooled


def _chance_of_split(usual: int, unusual: int, lean: int) -> float:
    """The log chance of these outcomes when their rate is unknown, under a Beta(lean, 1) prior."""
    return (
        math.log(lean) + math.lgamma(usual + lean) + math.lgamma(unusual + 1) - math.lgamma(usual + unusual + lean + 1)
    )


def _chance_of(division: Mapping[str, int]) -> float:
    """The log prior of a division. It is the price of having picked the groups to fit the readings."""
    sizes = Counter(division.values()).values()
    namings = math.lgamma(len(sizes) + 1)
    shares = math.lgamma(len(sizes)) - math.lgamma(len(division) + len(sizes))
    return namings + shares + sum(math.lgamma(size + 1) for size in sizes)
