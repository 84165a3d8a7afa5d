"""Weighs the pair readings of one path: for each node, is it slow, or does the cluster's own noise explain it?"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from statistics import fmean, median

from clusterhub.search.grouping import find_grouping
from clusterhub.search.model import Reading
from clusterhub.search.noise import FAILED, Level, Strays, any_drop_density, logarithm

SEVERAL_PARTNERS = 3

# Odds that a node is at fault, from which it is named, and from which another partner would add nothing.
_NAMED_FROM = 3
_BEYOND_DOUBT = 1000
# Where many pairs stray, some healthy node is bound to meet several, and their rate is only roughly known.
_MANY_STRAYS, _NAMED_AMONG_STRAYS_FROM = 0.06, 20
# A node is cleared while its readings favour a fault by less than this factor.
_CLEARED_UNDER = 3
# A node that is this evidently slow makes it likelier that others are too.
_EVIDENT = 1000

# A few readings can look tight by chance. These are the prior odds of a cluster that scatters widely all the same.
_WIDE_SCATTER_ODDS = 0.2

# The share of each kind of fault. An unsteady kind also has how often such a node reads fast, reads low and fails.
_STEADY_SHARE, _BREAKING_SHARE = 0.58, 0.02
_UNSTEADY_FAULTS = ((0.2, 0.02, 0.08, 0.9), (0.2, 0.05, 0.5, 0.45))


class Evidence:
    """`able` nodes have run fast with someone, so a low reading with one of them counts against the other node."""

    def __init__(
        self, nodes: Sequence[str], readings: Sequence[Reading], switches: Mapping[str, str], lost: Iterable[str]
    ) -> None:
        values = _best_of_each_pair(nodes, readings)
        self.times_measured = Counter(frozenset(reading.nodes) for reading in readings)
        self.level = _level_of(values)
        self.offsets = {
            node: {partner: value - self.level.centre for partner, value in partners.items()}
            for node, partners in values.items()
        }
        self._low_under = -self.level.tolerance
        best = {node: max(partners.values(), default=FAILED) for node, partners in self.offsets.items()}
        self.able = {node for node in nodes if best[node] >= self._low_under and not self._broke(node)}

        links = {
            node: {partner: offset >= self._low_under for partner, offset in self.telling(node).items()}
            for node in nodes
            if node in self.able
        }
        # Groups that are merely likely already excuse a node. Reporting them takes more.
        grouping = find_grouping(links, switches)
        self.group_of, self.divided = grouping.group_of, grouping.convincing
        self._group_sizes = Counter(self.group_of.values())
        self.strays = self._strays(links, inside=True)
        self.crossings = self._strays(links, inside=False)

        self.ratios = {node: self._ratio(node) for node in nodes}
        self.cleared = {
            node
            for node in nodes
            if best[node] >= -self.level.clear_drop and self.ratios[node] < _CLEARED_UNDER and not self._broke(node, 2)
        }
        self._prior = (1 + sum(ratio > _EVIDENT for ratio in self.ratios.values())) / (len(nodes) or 1)
        self.partners_needed = max(2, min(SEVERAL_PARTNERS, len(nodes) - 2))
        named_from = _NAMED_AMONG_STRAYS_FROM if self.strays.rate > _MANY_STRAYS else _NAMED_FROM
        suspected = {node for node in nodes if self.odds(node) >= named_from and self.strikes(node) > 1}
        self.accused = {node for node in suspected if len(self.low_partners(node)) >= self.partners_needed}
        self.accused -= self._no_worse_than_many()
        self.doubtful = set(nodes) - self.cleared - self.accused - set(lost)

    def odds(self, node: str) -> float:
        return self._prior * self.ratios[node]

    def beyond_doubt(self, node: str) -> bool:
        return self.odds(node) >= _BEYOND_DOUBT

    @property
    def faster_pairs(self) -> int:
        """Pairs far above the usual reading. Nothing makes a pair fast, so something holds the usual one back."""
        return sum(offset > self.level.clear_drop for own in self.offsets.values() for offset in own.values()) // 2

    def are_many(self, nodes: Collection[str]) -> bool:
        """Too many to have gone wrong one by one."""
        return len(nodes) > 1 and 4 * len(nodes) > len(self.offsets)

    def telling(self, node: str) -> dict[str, float]:
        """The node's offsets with partners that cannot be the cause of a low one."""
        return {partner: offset for partner, offset in self.offsets[node].items() if partner in self.able}

    def usual_offset(self, node: str) -> float:
        return median([offset for offset in self.telling(node).values() if offset != FAILED] or [FAILED])

    def fast_partners(self, node: str) -> list[str]:
        return [partner for partner, offset in self.offsets[node].items() if offset >= self._low_under]

    def low_partners(self, node: str) -> list[str]:
        return [partner for partner, offset in self.offsets[node].items() if offset < self._low_under]

    def strikes(self, node: str) -> int:
        """Low readings that the partner cannot have caused."""
        return len(self.able.intersection(self.low_partners(node)))

    def _broke(self, node: str, times: int = SEVERAL_PARTNERS) -> bool:
        """Whether its last few measurements all failed, whatever it could do before."""
        return list(self.offsets[node].values())[-times:].count(FAILED) == times

    def _no_worse_than_many(self) -> set[str]:
        """Where some pairs are especially fast, the ordinary reading is low too, and no sign of a fault."""
        others = sorted(
            offset
            for node, partners in self.offsets.items()
            for partner, offset in partners.items()
            if node not in self.accused and partner not in self.accused
        )
        reach = self.level.tolerance / 2

        def is_ordinary(offset: float) -> bool:
            alike = bisect_right(others, offset + reach) - bisect_left(others, offset - reach)
            return FAILED < offset < self._low_under and 3 * alike > len(others)

        return set() if self.divided else {node for node in self.accused if is_ordinary(self.usual_offset(node))}

    def _strays(self, links: Mapping[str, Iterable[str]], inside: bool) -> Strays:
        offsets = [
            self.offsets[node][partner]
            for node, partners in links.items()
            for partner in partners
            if node < partner and (self.group_of.get(node) == self.group_of.get(partner)) == inside
        ]
        return Strays(offsets, self.level)

    def _ratio(self, node: str) -> float:
        """How much likelier the node's readings are if it is at fault than if it is healthy."""
        if min(self.offsets[node].values(), default=0) >= self._low_under:
            return 0.0
        telling = self.telling(node)
        if not telling:
            return 1.0
        healthy = self._chance(node, {partner: min(offset, 0) for partner, offset in telling.items()})
        healthy += _WIDE_SCATTER_ODDS * self.strays.chance_if_scatter(telling.values())
        faulty = _STEADY_SHARE * self._chance_if_steadily_slow(node, telling)
        faulty += self._chance_if_unsteady(telling.values())
        if self._broke(node):
            before = {partner: min(offset, 0) for partner, offset in telling.items() if offset != FAILED}
            faulty += _BREAKING_SHARE * self._chance(node, before)
        return faulty / healthy

    def _chance_if_steadily_slow(self, node: str, telling: Mapping[str, float]) -> float:
        """Integrates over the unknown slowdown by Laplace's method, around the figures that the node showed."""
        seen = [offset for offset in telling.values() if offset != FAILED]
        if not seen:
            return 0.0
        width = self.level.spread * math.sqrt(2 * math.pi / len(seen))
        slowdowns = {min(offset, -1.25 * self.level.tolerance) for offset in (*seen, fmean(seen))}
        return width * max(
            any_drop_density(slowdown)
            * self._chance(node, {partner: offset - slowdown for partner, offset in telling.items()})
            for slowdown in slowdowns
        )

    def _chance_if_unsteady(self, offsets: Iterable[float]) -> float:
        def chance(offset: float, fast: float, low: float, fails: float) -> float:
            if offset == FAILED:
                return fails
            return fast * self.level.density(min(offset, 0)) + low * any_drop_density(offset)

        return sum(
            share * math.prod(chance(offset, *habits) for offset in offsets) for share, *habits in _UNSTEADY_FAULTS
        )

    def _chance(self, node: str, offsets: Mapping[str, float]) -> float:
        """How likely a healthy node is to read like this, in whichever group it may be."""
        if not self.group_of:
            return self._chance_in(None, offsets)
        if node in self.group_of:
            return self._chance_in(self.group_of[node], offsets)
        weighted = sum(size * self._chance_in(group, offsets) for group, size in self._group_sizes.items())
        return weighted / len(self.group_of)

    def _chance_in(self, group: Hashable, offsets: Mapping[str, float]) -> float:
        chance, strays, readings = 1.0, self.strays.weight * self.strays.rate, self.strays.weight
        for partner, offset in offsets.items():
            if self.group_of.get(partner) != group:
                slow = (self.crossings.count + 1) / (self.crossings.out_of + 2)
                chance *= slow * self.crossings.density(offset) + (1 - slow) * self.level.density(offset)
                continue
            # A Pólya urn: each stray makes the node's next one less surprising.
            as_stray = strays / readings * self.strays.density(offset)
            either = as_stray + (1 - strays / readings) * self.level.density(offset)
            chance *= either
            strays += as_stray / either
            readings += 1
        return chance


def _best_of_each_pair(nodes: Sequence[str], readings: Iterable[Reading]) -> dict[str, dict[str, float]]:
    """A repeated pair counts once: a bad route reads the same every time, so repeats are no new evidence.

    Its best figure stands, unless it has failed since. Each node's partners are in the order last measured.
    """
    values: dict[str, dict[str, float]] = {node: {} for node in nodes}
    for reading in readings:
        one, other = reading.nodes
        if one in values and other in values:
            earlier = max(values[one].pop(other, FAILED), values[other].pop(one, FAILED))
            value = max(logarithm(reading.gb_s), earlier) if reading.gb_s else FAILED
            values[one][other] = values[other][one] = value
    return values


def _level_of(values: Mapping[str, Mapping[str, float]]) -> Level:
    """Leaves slow nodes out. One is in many readings, and would hide behind the scatter that it adds."""
    best = {node: max(partners.values()) for node, partners in values.items() if partners}
    pairs = [(node, partner) for node, partners in values.items() for partner in partners if node < partner]

    def without(nodes: set[str]) -> Level:
        kept = [pair for pair in pairs if nodes.isdisjoint(pair) and values[pair[0]][pair[1]] != FAILED] or pairs
        return Level.of((values[node][partner] for node, partner in kept), best.values())

    weakest = set(sorted(best, key=best.__getitem__)[: (len(best) + 1) // 4])
    rough = without(weakest)
    # Leaving sound nodes out too would raise the level and narrow its spread.
    return without({node for node in weakest if best[node] < rough.centre - rough.tolerance})
