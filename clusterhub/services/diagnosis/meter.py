"""What the search asks of an engine."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

from clusterhub.search.model import Team
from clusterhub.search.traffic import Traffic
from clusterhub.services.execution.progress import Progress
from clusterhub.services.execution.survey import Testbed

MAX_ERROR = 200


class Figure(NamedTuple):
    gb_s: float | None
    error: str = ""


def failure(error: str) -> Figure:
    return Figure(None, " ".join(error.split())[:MAX_ERROR])


class Meter(ABC):
    """Measures disjoint teams side by side. A team that fails or hangs costs only its own figure."""

    def __init__(self, bed: Testbed, deadline: float, stop: threading.Event, progress: Progress) -> None:
        self.bed = bed
        self.lost: dict[str, str] = {}  # Why each of these nodes can no longer be measured.
        self._deadline = deadline
        self._stop = stop
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Nothing is left on the nodes after this."""
        return

    @abstractmethod
    def measure(self, teams: Sequence[Team], traffic: Traffic) -> list[Figure]:
        """A figure for each team. They mean nothing if the meter has been interrupted meanwhile."""

    @property
    def interrupted(self) -> bool:
        return self._stop.is_set() or self._seconds_left <= 0

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _patience(self, teams: Sequence[Team]) -> int:
        """Seconds after which a measurement has hung. Most of them go to setting NCCL up, which grows with the team."""
        return (30 if self.bed.site.backend == "gloo" else 90) + max(map(len, teams), default=0) // 4
