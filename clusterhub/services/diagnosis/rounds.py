"""Runs the rounds that the planner asks for."""

from collections.abc import Callable, Mapping, Sequence

from clusterhub.search import Measured, Path, Reading, Report, Round, Survey, conclude, plan
from clusterhub.search.traffic import Traffic
from clusterhub.services.diagnosis.meter import Meter

Watcher = Callable[[Sequence[Measured], Round, Path], None]
"""Called before each path of each round, with everything measured so far."""


def run_rounds(
    survey: Survey, meter: Meter, traffic: Mapping[Path, Traffic], watch: Watcher
) -> tuple[Report, list[Measured]]:
    history: list[Measured] = []
    while not isinstance(step := plan(survey, history, meter.lost), Report):
        readings: list[Reading] = []
        for path, teams in step.teams.items():
            watch([*history, Measured(step.stage, readings)], step, path)
            figures = meter.measure(teams, traffic[path])
            if meter.interrupted:  # What it cut off did not fail, and so is no reading.
                history += [Measured(step.stage, readings)] if readings else []
                return conclude(survey, history, meter.lost, "The search was stopped before its end."), history
            readings += [Reading(team, path, *figure) for team, figure in zip(teams, figures, strict=True)]
        history.append(Measured(step.stage, readings))
    return step, history
