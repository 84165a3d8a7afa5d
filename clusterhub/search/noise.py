"""How this cluster's healthy readings scatter.

Everything here is in logarithms, so a slowdown is a shift. An offset is a reading's distance from the usual level,
and FAILED is the offset of a measurement that gave no figure.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

FAILED = -math.inf

# Less than a tenth is not worth taking a node out for, however steady the cluster is.
LEAST_SLOWDOWN = -math.log(0.9)

# What is assumed of a cluster until its own readings outweigh it, and how many readings each assumption is worth.
_USUAL_SPREAD, _SPREAD_WEIGHT = 0.03, 4
_USUAL_STRAY_RATE, _RATE_WEIGHT = 0.02, 8
_SHAPE_WEIGHT = 2
_NODE_LIKENESS = 20

_SECOND_LEVEL_PRICE = 5  # In log likelihood, for its centre, spread and share.
_LEAST_SPREAD = 0.02
_DEVIATIONS_PER_MAD = 1.4826
_WIDE_WINDOW = 0.12


def logarithm(gb_s: float | None) -> float:
    return math.log(gb_s) if gb_s else FAILED


@dataclass(frozen=True)
class Level:
    """The usual reading of healthy hardware, and its standard deviation."""

    centre: float
    spread: float

    @classmethod
    def of(cls, values: Iterable[float], best_of_each_node: Iterable[float]) -> "Level":
        """Settles on the upper cluster of the readings, since faults only ever lower one."""
        ordered = sorted(value for value in values if value != FAILED)
        best = sorted(value for value in best_of_each_node if value != FAILED)
        if not best:
            return cls(0.0, _USUAL_SPREAD)
        upper = cls(min(best[len(best) * 3 // 4], ordered[-1]), _USUAL_SPREAD)
        narrow = cls._settle(ordered, upper, upper.clear_drop)
        overall = cls._fit(ordered)
        wide = cls._settle(ordered, overall, overall.tolerance)
        # The top few of widely scattered readings also look like a cluster, and all the rest would then be low.
        scatter = ordered[bisect_left(ordered, wide.centre - wide.tolerance) :]
        return narrow if _has_two_levels(scatter, narrow.centre - narrow.tolerance) else wide

    @classmethod
    def _settle(cls, ordered: Sequence[float], level: "Level", width: float) -> "Level":
        start = None
        for _ in range(8):
            start, previous = bisect_left(ordered, level.centre - width), start
            if start == previous:
                break
            level = cls._fit(ordered[start:])
            width = level.tolerance
        return level

    @classmethod
    def _fit(cls, values: Sequence[float]) -> "Level":
        centre = median(values)
        seen = _DEVIATIONS_PER_MAD * median([abs(value - centre) for value in values])
        variance = (len(values) * seen**2 + _SPREAD_WEIGHT * _USUAL_SPREAD**2) / (len(values) + _SPREAD_WEIGHT)
        return cls(centre, max(math.sqrt(variance), _LEAST_SPREAD))

    @property
    def gb_s(self) -> float:
        return math.exp(self.centre)

    @property
    def tolerance(self) -> float:
        """A reading further under the centre than this is low."""
        return max(LEAST_SLOWDOWN, 4 * self.spread)

    @property
    def clear_drop(self) -> float:
        """A reading this far under the centre is not the tail of the usual scatter."""
        return 1.5 * self.tolerance

    def density(self, offset: float) -> float:
        """Student's t with five degrees of freedom: real readings have heavier tails than a normal curve."""
        return 0.38 / self.spread / (1 + (offset / self.spread) ** 2 / 5) ** 3


def _has_two_levels(ordered: Sequence[float], split_at: float) -> bool:
    """Whether a normal curve on each side of the split explains the readings about as well as a single one."""

    def log_chance(part: Sequence[float]) -> float:
        centre = fmean(part)
        variance = (sum((value - centre) ** 2 for value in part) + _USUAL_SPREAD**2) / len(part)
        return len(part) * (math.log(len(part) / len(ordered)) - math.log(variance) / 2)

    split = bisect_left(ordered, split_at)
    if not 0 < split < len(ordered):
        return True
    return log_chance(ordered[:split]) + log_chance(ordered[split:]) > log_chance(ordered) + _SECOND_LEVEL_PRICE


def any_drop_density(offset: float) -> float:
    """How deep a fault of unknown kind cuts: mild ones are commonest, and no depth is ruled out."""
    return 1 / (1 - offset) ** 2 if offset < 0 else 0.0


class Strays:
    """The low and failed readings between nodes that are known to be able to run fast."""

    def __init__(self, offsets: Sequence[float], level: Level) -> None:
        self._level = level
        self._figures = [offset for offset in offsets if offset != FAILED]
        self._drops = sorted(offset for offset in self._figures if offset < -level.tolerance)
        failures = offsets.count(FAILED)
        self.count = len(self._drops) + failures
        self.out_of = len(offsets)
        self.rate = (self.count + _RATE_WEIGHT * _USUAL_STRAY_RATE) / (self.out_of + _RATE_WEIGHT)
        # How many of a node's own readings the rate counts for. It is only an estimate, and nodes differ too.
        self.weight = 1 / (1 / (self.out_of + _RATE_WEIGHT) + 1 / _NODE_LIKENESS)
        self._failing = (failures + _SHAPE_WEIGHT / 2) / (self.count + _SHAPE_WEIGHT)

    @property
    def common(self) -> bool:
        """Whether they are a trait of this cluster, and not the odd accident that any cluster has."""
        return self.count >= max(4, 2.5 + 0.04 * self.out_of)

    def density(self, offset: float) -> float:
        """How likely a stray is to look like this, judged by the ones seen so far."""
        if offset == FAILED:
            return self._failing
        if offset > -self._level.tolerance / 2:
            return 0.0
        # Two widths, because some clusters stray to one exact figure and others all over a range.
        seen = (self._near(offset, 2 * self._level.spread) + self._near(offset, _WIDE_WINDOW)) / 2
        shape = (seen + _SHAPE_WEIGHT * any_drop_density(offset)) / (len(self._drops) + _SHAPE_WEIGHT)
        return (1 - self._failing) * shape

    def chance_if_scatter(self, more: Collection[float]) -> float:
        """How likely `more` is if these are no strays but part of one wide scatter, times the odds of that."""
        figures = [offset for offset in more if offset != FAILED]
        count, total, squares = len(self._figures) + len(figures), *self._sums
        if not figures or not self._figures:
            return 0.0
        mean = (total + sum(figures)) / count
        variance = (squares + sum(offset**2 for offset in figures)) / count - mean**2
        as_scatter = -count / 2 * math.log(2 * math.pi * math.e * max(variance, LEAST_SLOWDOWN**2))
        failures = (self.rate * self._failing) ** (len(more) - len(figures))
        return failures * math.exp(min(as_scatter - self._as_strays, 100))

    @cached_property
    def _sums(self) -> tuple[float, float]:
        return sum(self._figures), sum(offset**2 for offset in self._figures)

    @cached_property
    def _as_strays(self) -> float:
        return sum(
            math.log((1 - self.rate) * self._level.density(offset) + self.rate * self.density(offset))
            for offset in self._figures
        )

    def _near(self, offset: float, reach: float) -> float:
        return (bisect_right(self._drops, offset + reach) - bisect_left(self._drops, offset - reach)) / (2 * reach)
