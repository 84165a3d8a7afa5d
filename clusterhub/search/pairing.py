"""Chooses the pairs of the next round, so that each measurement says as much as it can."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise, zip_longest

from clusterhub.search.evidence import Evidence
from clusterhub.search.model import NETWORK, Path
from clusterhub.search.noise import LEAST_SLOWDOWN

Pair = tuple[str, ...]

_NEIGHBOURS = 4


class Pairing:
    def __init__(
        self,
        nodes: Sequence[str],
        evidence: Mapping[Path, Evidence],
        switches: Mapping[str, str],
        shuffler: random.Random,
    ) -> None:
        self._nodes = shuffler.sample(nodes, len(nodes))
        self._evidence = evidence
        self._network = evidence[NETWORK]
        self._met = self._network.offsets
        self._switches = switches
        self._numbers = {node: number for number, node in enumerate(nodes)}

    def pairs(self) -> list[Pair]:
        if not any(self._met.values()):
            # Neighbours first: a fast reading inside a switch clears both nodes, whatever the spine does.
            return self._adjacent(sorted(self._nodes, key=self._place))
        cleared = set.intersection(*(evidence.cleared for evidence in self._evidence.values()))
        pairs = self._suspects_with_each_other()
        taken = {node for pair in pairs for node in pair}
        suspects = [node for node in self._nodes if node not in cleared and node not in taken]
        pairs += self._suspects_with_cleared(suspects, [node for node in self._nodes if node in cleared])
        taken = {node for pair in pairs for node in pair}
        rest = [node for node in self._nodes if node not in taken]
        if len(rest) % 2:
            rest.remove(max(rest, key=lambda node: (node in cleared, len(self._met[node]))))
        return pairs + self._adjacent(self._across_switches(rest))

    def _suspects_with_each_other(self) -> list[Pair]:
        """Nodes behind one weak uplink each look slow, until two of them meet and are fast."""
        pairs: list[Pair] = []
        taken: set[str] = set()
        for evidence in self._evidence.values():
            candidates = evidence.possible_group() - taken
            neighbours = self._like_neighbours(candidates, evidence)
            candidates.difference_update(*neighbours)
            untried = [node for node in self._nodes if node in candidates]
            places = {node: (self._switches.get(node, ""), evidence.usual_offset(node)) for node in untried}
            for pair in neighbours + _closest_first(places):
                taken.update(pair)
                pairs.append(pair)
        return pairs

    def _like_neighbours(self, suspects: set[str], evidence: Evidence) -> list[Pair]:
        """A suspect meets only one other. Of those that read alike, a neighbour is likeliest to share its uplink."""
        pairs: list[Pair] = []
        for one, other in pairwise(sorted(suspects, key=self._numbers.__getitem__)):
            near = self._numbers[other] - self._numbers[one] < _NEIGHBOURS
            near &= self._switches.get(one) == self._switches.get(other)
            alike = abs(evidence.usual_offset(one) - evidence.usual_offset(other)) < evidence.level.tolerance / 2
            if near and alike and not (pairs and one in pairs[-1]):
                pairs.append((one, other))
        return pairs

    def _suspects_with_cleared(self, suspects: list[str], cleared: list[str]) -> list[Pair]:
        """Each suspect gets the steadiest new partner, from the group that it has met least."""
        group_of = self._network.group_of
        waiting: dict[Hashable, list[str]] = defaultdict(list)
        for node in sorted(cleared, key=self._steadiness):
            waiting[group_of.get(node)].append(node)
        pairs: list[Pair] = []
        for suspect in sorted(suspects, key=lambda node: len(self._network.telling(node))):
            visits = Counter(group_of.get(partner) for partner in self._network.telling(suspect))
            for group in sorted(waiting, key=lambda group: (group is None, visits[group])):
                if partner := self._take_stranger(suspect, waiting[group]):
                    pairs.append((suspect, partner))
                    break
        return pairs

    def _steadiness(self, node: str) -> tuple[bool, float]:
        """A node that only just passed comes last, because it may yet turn out slow."""
        readings = len(self._network.telling(node))
        surely_fast = max(self._met[node].values()) > -LEAST_SLOWDOWN
        return surely_fast, (readings - self._network.strikes(node) + 1) / (readings + 2)

    def _across_switches(self, nodes: list[str]) -> list[str]:
        """An order in which neighbours are on different switches wherever that can be."""
        if max(map(len, self._met.values())) > 1:  # After one round inside and one across, chance finds the most.
            return nodes
        ordered = sorted(nodes, key=self._place)
        half = len(ordered) // 2
        return [node for pair in zip_longest(ordered[:half], ordered[half:]) for node in pair if node]

    def _adjacent(self, nodes: list[str]) -> list[Pair]:
        """Pairs each node with the next one that it has not met."""
        waiting = nodes[::-1]
        pairs: list[Pair] = []
        while len(waiting) > 1:
            node = waiting.pop()
            partner = self._take_stranger(node, waiting)
            pairs.append((node, partner) if partner else self._swap(node, waiting.pop(), pairs))
        return pairs

    def _swap(self, node: str, acquaintance: str, pairs: list[Pair]) -> Pair:
        """Trades partners with an earlier pair, if that makes two new ones."""
        for index, pair in enumerate(pairs):
            for one, other in (pair, pair[::-1]):
                if one not in self._met[node] and other not in self._met[acquaintance]:
                    pairs[index] = (other, acquaintance)
                    return node, one
        return node, acquaintance

    def _take_stranger(self, node: str, waiting: list[str]) -> str | None:
        for index in reversed(range(len(waiting))):
            if waiting[index] not in self._met[node]:
                return waiting.pop(index)
        return None

    def _place(self, node: str) -> tuple[str, int]:
        """Without a topology, hosts that are numbered together are the likeliest to share a switch."""
        return self._switches.get(node, ""), self._numbers[node] // _NEIGHBOURS


def _closest_first(places: Mapping[str, tuple[str, float]]) -> list[Pair]:
    """Pairs nodes that are on one switch and read alike, and then what is left."""

    def distance(pair: Pair) -> tuple[bool, float]:
        (switch, offset), (other_switch, other_offset) = (places[node] for node in pair)
        return switch != other_switch, 0 if offset == other_offset else abs(offset - other_offset)

    waiting, pairs = dict.fromkeys(sorted(places, key=places.__getitem__)), []
    while len(waiting) > 1:
        for pair in sorted(pairwise(waiting), key=distance):
            if all(node in waiting for node in pair):
                pairs.append(tuple(pair))
                del waiting[pair[0]], waiting[pair[1]]
    return pairs
