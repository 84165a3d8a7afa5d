"""Everything that the rounds so far say, for the planner to act on and the report to put in words."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import median

from clusterhub.search.alone import AloneEvidence
from clusterhub.search.evidence import Evidence
from clusterhub.search.model import NETWORK, PCIE, WRONG_VALUES, Measured, Path, Reading, Survey, rail
from clusterhub.search.noise import Level
from clusterhub.search.scaling import Scaling
from clusterhub.search.uplinks import Uplinks

# Rails differ a little by design, with their distance from the adapter.
_LEAST_RAIL_SHARE = 0.7


class Picture:
    def __init__(self, survey: Survey, history: Sequence[Measured], lost: Mapping[str, str]) -> None:
        self.survey = survey
        self.lost = lost
        self.rounds = Counter(measured.stage for measured in history)
        self.readings: dict[Path, list[Reading]] = defaultdict(list)
        for measured in history:
            if measured.stage != "groups":
                for reading in measured.readings:
                    if reading.gb_s or lost.keys().isdisjoint(reading.nodes):
                        self.readings[reading.path].append(reading)

        self.corrupted = [
            each.nodes for measured in history for each in measured.readings if WRONG_VALUES in each.error
        ]
        self.present = [node for node in survey.nodes if node not in lost]
        self.alone = {path: AloneEvidence(self.readings[path]) for path in survey.paths_alone}
        # The PCIe path goes through shared memory, which containers often lack. That is no fault of the hardware.
        self.pcie_unmeasurable = bool(self.readings[PCIE]) and not any(each.gb_s for each in self.readings[PCIE])
        if self.pcie_unmeasurable:
            del self.alone[PCIE]
        self.slow_alone = {node for evidence in self.alone.values() for node in evidence.accused}
        self.paired = [node for node in self.present if node not in self.slow_alone]

        # A lost node stays in the evidence, because what it measured before still speaks for its partners.
        judged = [node for node in survey.nodes if node not in self.slow_alone]
        self.pairs = {
            path: Evidence(judged, self.readings[path], survey.switches, lost.keys())
            for path in (NETWORK, *map(rail, range(survey.rails)))
        }
        self.uplinks = {path: Uplinks(evidence, survey.switches) for path, evidence in self.pairs.items()}
        groups = [measured for measured in history if measured.stage == "groups"]
        self.scaling = Scaling(survey, self.paired, groups, self.pairs[NETWORK].level)

    @cached_property
    def maybe_behind_an_uplink(self) -> dict[str, list[str]]:
        """Nodes that are surely low, each with those that it may yet be fast with, going by most of its low paths."""
        by_path: dict[str, list[list[str]]] = defaultdict(list)
        for path, evidence in self.pairs.items():
            for node in sorted(evidence.accused):
                by_path[node].append(self.uplinks[path].in_question.get(node, []))
        return {node: max(mates, key=len) for node, mates in by_path.items() if 2 * mates.count([]) <= len(mates)}

    @property
    def levels(self) -> dict[Path, Level]:
        """The usual figure of each path that gave one."""
        evidence: dict[Path, AloneEvidence | Evidence] = {**self.alone, **self.pairs}
        return {path: found.level for path, found in evidence.items() if any(each.gb_s for each in self.readings[path])}

    @property
    def evenly_slow(self) -> list[Path]:
        references = self.survey.references
        return [
            path
            for path, level in self.levels.items()
            if path in references and level.gb_s < references[path].pass_mark_gb_s
        ]

    @property
    def rail_levels(self) -> dict[Path, float]:
        return {path: level.gb_s for path, level in self.levels.items() if path.rail is not None}

    @property
    def slow_rails(self) -> list[Path]:
        """Rails that are slow on every node. Half of them would be the layout of the machine, not a fault."""
        levels = self.rail_levels
        slow = [path for path, gb_s in levels.items() if gb_s < _LEAST_RAIL_SHARE * median(levels.values())]
        return slow if 4 * len(slow) <= len(levels) else []

    @property
    def explains_a_low_test(self) -> bool:
        found = any(evidence.accused or evidence.doubtful or evidence.divided for evidence in self.pairs.values())
        return found or bool(self.slow_alone or self.slow_rails or self.evenly_slow) or NETWORK not in self.levels
