"""Weighs the readings of nodes that were measured by themselves."""

from collections import defaultdict
from collections.abc import Iterable

from clusterhub.search.model import Reading
from clusterhub.search.noise import Level, logarithm

REPEATS = 4


class AloneEvidence:
    """A node has no partner to share the blame here, so it is slow if it stays low each time that it is measured."""

    def __init__(self, readings: Iterable[Reading]) -> None:
        self.readings: dict[str, list[Reading]] = defaultdict(list)
        for reading in readings:
            self.readings[reading.nodes[0]].append(reading)
        best = {node: max(logarithm(reading.gb_s) for reading in own) for node, own in self.readings.items()}
        self.level = Level.of(best.values(), best.values())
        low = {node for node, value in best.items() if value < self.level.centre - self.level.tolerance}
        self.confirmed = {node for node in low if len(self.readings[node]) >= REPEATS}
        self.unconfirmed = low - self.confirmed
        # When most nodes are low, the few fast ones may as well be the odd ones.
        self.accused = self.confirmed if 2 * len(low) <= len(best) else set()
