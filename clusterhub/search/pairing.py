"""Chooses the pairs of the next round, so that each measurement says as much as it can."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import zip_longest

from clusterhub.search.model import NETWORK, Team
from clusterhub.search.noise import LEAST_SLOWDOWN
from clusterhub.search.picture import Picture

_NEIGHBOURS = 4


class Pairing:
    def __init__(self, picture: Picture, shuffler: random.Random) -> None:
        nodes = picture.paired
        self._nodes = shuffler.sample(nodes, len(nodes))
        self._evidence = picture.pairs
        self._uplinks = picture.uplinks
        self._network = picture.pairs[NETWORK]
        self._met = self._network.offsets
        self._switches = picture.survey.switches
        self._numbers = {node: number for number, node in enumerate(nodes)}

    def pairs(self) -> list[Team]:
        if not any(self._met.values()):
            # Neighbours first: a fast reading inside a switch clears both nodes, whatever the spine does.
            return self._adjacent(sorted(self._nodes, key=self._place))
        cleared = set.intersection(*(evidence.cleared for evidence in self._evidence.values()))
        pairs = self._suspects_with_their_likes()
        taken = {node for pair in pairs for node in pair}
        free = [node for node in self._nodes if node not in taken]
        suspects = [node for node in free if node not in cleared]
        pairs += self._suspects_with_cleared(suspects, [node for node in free if node in cleared])
        taken = {node for pair in pairs for node in pair}
        rest = [node for node in self._nodes if node not in taken]
        if len(rest) % 2:
            rest.remove(max(rest, key=lambda node: (node in cleared, len(self._met[node]))))
        return pairs + self._adjacent(self._across_switches(rest))

    def _suspects_with_their_likes(self) -> list[Team]:
        pairs: list[Team] = []
        free = set(self._nodes)
        for uplinks in self._uplinks.values():
            for pair in uplinks.meetings(free, self._are_neighbours):
                if free.issuperset(pair):
                    free.difference_update(pair)
                    pairs.append(pair)
        return pairs

    def _are_neighbours(self, one: str, other: str) -> bool:
        return abs(self._numbers[one] - self._numbers[other]) < _NEIGHBOURS

    def _suspects_with_cleared(self, suspects: list[str], cleared: list[str]) -> list[Team]:
        """Each suspect gets the steadiest new partner, from the group that it has met least."""
        group_of = self._network.group_of
        waiting: dict[Hashable, list[str]] = defaultdict(list)
        for node in sorted(cleared, key=self._steadiness):
            waiting[group_of.get(node)].append(node)
        pairs: list[Team] = []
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

    def _adjacent(self, nodes: list[str]) -> list[Team]:
        """Pairs each node with the next one that it has not met."""
        waiting = nodes[::-1]
        pairs: list[Team] = []
        while len(waiting) > 1:
            node = waiting.pop()
            partner = self._take_stranger(node, waiting)
            pairs.append((node, partner) if partner else self._swap(node, waiting.pop(), pairs))
        return pairs

    def _swap(self, node: str, acquaintance: str, pairs: list[Team]) -> Team:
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
