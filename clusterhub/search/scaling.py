"""Looks for a fabric that carries pairs well and larger groups badly, as a congested spine does."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from clusterhub.nccl.expected.expectation import half_speed_size, share_of_peak
from clusterhub.nccl.launch import Shape
from clusterhub.search.model import Measured, Reading, Survey, Team
from clusterhub.search.noise import Level

_GROWTH = 4
# Apart from its latency, a ring's bus bandwidth hardly depends on its length.
_LEAST_SHARE = 0.8


class Scaling:
    """Groups grow until they are low twice running, or hold every node."""

    def __init__(self, survey: Survey, nodes: Sequence[str], rounds: Sequence[Measured], pairs: Level) -> None:
        self._survey = survey
        self._nodes = nodes
        self.pair_gb_s = pairs.gb_s
        self._mark = pairs.gb_s * min(_LEAST_SHARE, 1 - pairs.tolerance)
        self.rounds_by_size: dict[int, list[list[Reading]]] = defaultdict(list)
        for measured in rounds:
            if measured.readings:
                self.rounds_by_size[min(len(reading.nodes) for reading in measured.readings)].append(measured.readings)
        self._size = max(self.rounds_by_size, default=0)
        self._latest = self.rounds_by_size.get(self._size, [])
        self._all_low = bool(self._latest) and all(map(self.low, self._latest))

    @property
    def low_from(self) -> int | None:
        return self._size if self._all_low and len(self._latest) > 1 else None

    def low(self, readings: Sequence[Reading]) -> list[Reading]:
        return [reading for reading in readings if (reading.gb_s or 0) < self._mark_for(len(reading.nodes))]

    def _mark_for(self, nodes: int) -> float:
        """The message that shows a pair's full speed is a small one for hundreds of ranks."""
        if not self._survey.message_bytes:
            return self._mark
        shape = Shape(nodes=nodes, ranks_per_node=self._survey.gpus_per_node)
        return self._mark * share_of_peak(self._survey.message_bytes, half_speed_size(self.pair_gb_s, shape))

    def usual_gb_s(self, size: int) -> float:
        return median(reading.gb_s or 0 for readings in self.rounds_by_size[size] for reading in readings)

    def next_teams(self, shuffler: random.Random) -> list[Team]:
        count = len(self._nodes)
        if self.low_from or count < 3 or (self._size >= count and not self._all_low):
            return []
        size = self._size if self._all_low else max(self._size, 1) * _GROWTH
        teams = max(1, count // size)
        mixed = shuffler.sample(self._nodes, count)
        return [tuple(mixed[start::teams]) for start in range(teams)]
