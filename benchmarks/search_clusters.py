"""Clusters for the planner to search without hardware: replayed from measured pairs, or simulated."""

import csv
import io
import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path as File

from clusterhub.errors import Invalid
from clusterhub.search import Measured, Path, Reading, Report, Survey, plan

Measure = Callable[[tuple[str, ...], Path], float | None]
Matrix = dict[frozenset[str], float | None]

_COLUMNS = ("node_a", "node_b", "busbw_gb_s")


def names(count: int) -> tuple[str, ...]:
    return tuple(f"node{number:04}" for number in range(count))


def search(survey: Survey, measure: Measure) -> Report:
    history: list[Measured] = []
    while not isinstance(step := plan(survey, history), Report):
        for members in ([node for team in teams for node in team] for teams in step.teams.values()):
            assert len(members) == len(set(members)), "No node can be in two teams at once."
        readings = [Reading(team, path, measure(team, path)) for path, teams in step.teams.items() for team in teams]
        history.append(Measured(step.stage, readings))
    return step


def read_matrix(file: File) -> Matrix:
    """Rows of node_a, node_b, busbw_gb_s. An empty figure is a run that failed."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Invalid(f"{file} cannot be read as UTF-8 text: {error}.") from error
    rows = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text)) if "".join(row).strip()]
    header = [name.lower() for name in rows[0]] if rows else []
    if len(rows) < 2 or not set(_COLUMNS) <= set(header):
        raise Invalid(f"{file} needs the comma-separated columns {', '.join(_COLUMNS)} and at least one row.")
    matrix: Matrix = {}
    for number, row in enumerate(rows[1:], 2):
        cells = dict(zip(header, row, strict=False))
        one, other, figure = (cells.get(name, "") for name in _COLUMNS)
        try:
            gb_s = float(figure or 0)
        except ValueError:
            gb_s = math.nan
        if not (one and other and one != other and 0 <= gb_s < math.inf) or any(row[len(header) :]):
            raise Invalid(f"Row {number} of {file} is not two different nodes and a bandwidth: {','.join(row)[:80]!r}.")
        matrix[frozenset((one, other))] = gb_s or None
    return matrix


def replay(matrix: Matrix, slow: Mapping[str, float]) -> Measure:
    """A pair that the matrix lacks counts as failed."""

    def measure(team: tuple[str, ...], path: Path) -> float | None:
        gb_s = matrix.get(frozenset(team))
        return gb_s and gb_s * min(slow.get(node, 1) for node in team)

    return measure


@dataclass
class Simulated:
    """Each reading is the narrowest link's share of 100 GB/s, with normal noise and the odd reading far too low."""

    chance: random.Random
    noise: float = 0.03
    stray_rate: float = 0.01
    slow: Mapping[str, float] = field(default_factory=dict)
    slow_rails: Mapping[tuple[str, int], float] = field(default_factory=dict)
    slow_routes: Mapping[frozenset[str], float] = field(default_factory=dict)
    rails: int = 8
    group_of: Mapping[str, object] = field(default_factory=dict)
    between_groups: float = 0.7

    def __call__(self, team: tuple[str, ...], path: Path) -> float | None:
        share = 1.0
        if path.medium == "network":
            share = min(self.slow.get(node, 1) * self._rail_share(node, path) for node in team)
            if self.group_of and len({self.group_of[node] for node in team}) > 1:
                share = min(share, self.between_groups)
            share = min(share, self.slow_routes.get(frozenset(team), 1))
        if self.chance.random() < self.stray_rate:
            share *= self.chance.uniform(0.1, 0.7)
        return max(100 * share * self.chance.gauss(1, self.noise), 0) or None

    def _rail_share(self, node: str, path: Path) -> float:
        """All rails together give their mean, so one slow rail hides in the noise: the harder case."""
        if not self.slow_rails:
            return 1
        rails = range(self.rails) if path.rail is None else [path.rail]
        return sum(self.slow_rails.get((node, rail), 1) for rail in rails) / len(rails)
