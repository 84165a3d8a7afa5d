"""Tells slow nodes from healthy ones behind a weak uplink.

Both are low with everyone else. Only a meeting tells them apart: nodes behind one uplink are fast with each other.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from clusterhub.search.evidence import SEVERAL_PARTNERS, Evidence
from clusterhub.search.noise import FAILED

_ALIKE_WITHIN = 0.75  # Three standard errors.
# So many can all meet in three rounds.
_FEW = 4


class Island(NamedTuple):
    """Nodes that fast readings connect, or one that has had none. `shore` is how they read with other able nodes."""

    nodes: list[str]
    shore: float
    readings: int


class Uplinks:
    """A suspect has never been fast, and so is an island by itself. It may belong to any other that it has not met."""

    def __init__(self, evidence: Evidence, switches: Mapping[str, str]) -> None:
        self._evidence = evidence
        self._switches = switches

    @cached_property
    def suspects(self) -> dict[str, Island]:
        return {island.nodes[0]: island for island in self._islands if len(island.nodes) == 1}

    def possible_mates(self, node: str) -> list[str]:
        """The nodes that it may yet turn out to share an uplink with."""
        unmet = self._unmet(node) if node in self.suspects else {}
        return [other for other, distance in unmet.items() if distance < _ALIKE_WITHIN and self._may_share(node, other)]

    @cached_property
    def in_question(self) -> dict[str, list[str]]:
        """Suspects whose likeness to others is more than chance, and so may not be named before they have met them.

        It is more than chance if those others are fast with each other already, or if the suspects are few. Among
        many, some always read alike.
        """
        if len(self._islands) == len(self.suspects) > _FEW:
            return {}
        mates = {
            suspect: [node for node in self.possible_mates(suspect) if self._few or node not in self.suspects]
            for suspect in self.suspects
        }
        return {suspect: nodes for suspect, nodes in mates.items() if nodes}

    def meetings(self, free: set[str], are_neighbours: Callable[[str, str], bool]) -> list[tuple[str, str]]:
        """Pairs to try now, not disjoint. The rounds allow only a few, so the likeliest to share an uplink lead."""
        due = free & self._due_to_meet()
        # Routes over one uplink can differ, so a few suspects that have had all their sound partners meet regardless.
        plenty = min(SEVERAL_PARTNERS + 1, len(self._evidence.able))
        spare = {node for node in due if self._few and len(self._evidence.telling(node)) >= plenty}
        distances = {
            (one, other): distance
            for one in sorted(due)
            for other, distance in self._unmet(one).items()
            if (distance < _ALIKE_WITHIN or {one, other} <= spare) and (other in due or other not in self.suspects)
        }

        def rank(pair: tuple[str, str]) -> tuple[bool, bool, bool, float]:
            distance = distances[pair]
            return distance >= _ALIKE_WITHIN, not self._may_share(*pair), not are_neighbours(*pair), distance

        return sorted(distances, key=rank)

    def _due_to_meet(self) -> set[str]:
        """A meeting takes the place of a sound partner, so one that is only a precaution comes after those."""
        evidence = self._evidence
        twice_low = {node for node in self.suspects if evidence.strikes(node) > 1}
        if evidence.are_many(twice_low) or self._all_alike:
            return twice_low
        # Among strays, three low readings can be bad luck, and a fourth sound partner matters more.
        enough = evidence.partners_needed + evidence.strays.common
        proven = {node for node in twice_low & evidence.accused if len(evidence.telling(node)) >= enough}
        if not self._few:
            proven = set(filter(evidence.beyond_doubt, proven))
        # A node that sat a round out is one reading behind, and the rounds would end before it caught up.
        behind = {node for node in twice_low if proven and len(evidence.offsets[node]) < SEVERAL_PARTNERS}
        return proven | behind | twice_low.intersection(self.in_question)

    def _unmet(self, suspect: str) -> dict[str, float]:
        """The nodes of each island that it has yet to meet, with how differently the two read."""
        own = self.suspects[suspect]
        met = {partner for partner in self._evidence.offsets[suspect] if not self._was_stray(suspect, partner)}
        others = [island for island in self._islands if island is not own and met.isdisjoint(island.nodes)]
        return {node: self._distance(own, island) for island in others for node in island.nodes}

    def _was_stray(self, suspect: str, partner: str) -> bool:
        """Two slow nodes read as the slower does, or their slowdowns compound. Any other meeting is tried again."""
        if partner not in self.suspects or self._evidence.times_measured[frozenset((suspect, partner))] > 1:
            return False
        one, other = self.suspects[suspect], self.suspects[partner]
        offset, tolerance = self._evidence.offsets[suspect][partner], self._evidence.level.tolerance
        expected = min(one.shore, other.shore), one.shore + other.shore
        explained = any(math.isclose(offset, each, abs_tol=tolerance) for each in expected)
        return not explained and self._distance(one, other) < _ALIKE_WITHIN

    def _may_share(self, one: str, other: str) -> bool:
        return len({self._switches.get(one), self._switches.get(other)} - {None}) < 2

    @property
    def _few(self) -> bool:
        return len(self.suspects) < _FEW or (len(self.suspects) == _FEW and self._all_alike)

    @cached_property
    def _all_alike(self) -> bool:
        """Whether the suspects read as if they had one cause."""
        ordered = sorted(self.suspects.values(), key=lambda island: island.shore)
        gaps = [self._distance(one, other) for one, other in zip(ordered, ordered[len(ordered) // 2 :], strict=False)]
        return max(gaps, default=0) < _ALIKE_WITHIN

    @cached_property
    def _islands(self) -> list[Island]:
        if self._evidence.able.issuperset(self._evidence.offsets):
            return []
        islands = []
        for nodes in self._connected():
            inside = set(nodes)
            telling = (reading for node in nodes for reading in self._evidence.telling(node).items())
            offsets = [offset for partner, offset in telling if partner not in inside]
            if len(offsets) < (SEVERAL_PARTNERS if len(nodes) > 1 else 1):  # Fewer may be strays.
                continue
            strays_under = max(offsets) - self._evidence.level.tolerance
            steady = [offset for offset in offsets if offset >= strays_under]
            islands.append(Island(nodes, fmean(steady), len(steady)))
        return islands

    def _connected(self) -> Iterator[list[str]]:
        seen: set[str] = set()
        for first in self._evidence.offsets:
            if first not in seen:
                seen.add(first)
                nodes = [first]
                for node in nodes:
                    reached = [partner for partner in self._evidence.fast_partners(node) if partner not in seen]
                    seen.update(reached)
                    nodes += reached
                yield nodes

    def _distance(self, one: Island, other: Island) -> float:
        """In tolerances, of which a mean of more readings gets less."""
        if FAILED in (one.shore, other.shore):
            return 0 if one.shore == other.shore else math.inf
        error = self._evidence.level.tolerance * math.sqrt(1 / one.readings + 1 / other.readings)
        return abs(one.shore - other.shore) / error
