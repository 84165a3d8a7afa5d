"""Puts findings and their evidence in plain words."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cached_property
from statistics import median

from clusterhub.hosts import fold_hosts
from clusterhub.nccl.wording import bandwidth_text
from clusterhub.search.model import GPUS, NETWORK, PCIE, Path, Reading
from clusterhub.search.picture import Picture
from clusterhub.search.report import Adapter, Finding

NOISY_SPREAD = 0.1
_LONGEST_LIST = 200


def listed(nodes: Collection[str]) -> str:
    folded = fold_hosts(nodes)
    return folded if len(folded) <= _LONGEST_LIST else f"{len(nodes)} nodes"


def _outcome(reading: Reading) -> str:
    return bandwidth_text(reading.gb_s) if reading.gb_s else f"failed ({reading.error or 'no result'})"


class Wording:
    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._levels = picture.levels

    @cached_property
    def _readings(self) -> dict[tuple[str, Path], list[Reading]]:
        own = defaultdict(list)
        for path, readings in self._picture.readings.items():
            for reading in readings:
                for node in reading.nodes:
                    own[node, path].append(reading)
        return own

    def node(self, node: str) -> Finding:
        if node in self._picture.slow_alone:
            return self._slow_alone(node)
        pairs = self._picture.pairs
        slow = [path for path, evidence in pairs.items() if node in evidence.accused]
        rails = [path for path in slow if path != NETWORK]
        healthy_rails = sum(node in evidence.cleared for path, evidence in pairs.items() if path != NETWORK)
        if rails and healthy_rails >= len(rails):
            return self._slow_adapter(node, rails, healthy_rails)
        path = slow[0]
        return Finding(
            kind="node",
            nodes=[node],
            summary=f"{node} {self._plight(node, path)} with {len(pairs[path].low_partners(node))} different partners.",
            evidence=[*self._with_partners(node, path), self._noise(path), *self._unmet(node, path)],
            fix="Exclude it. Check its ports' state and error counters, its cables, GPUDirect RDMA and PCIe ACS.",
        )

    def _slow_alone(self, node: str) -> Finding:
        paths = [path for path, evidence in self._picture.alone.items() if node in evidence.accused]
        suspects = "NVLink state, Fabric Manager and GPU throttling" if GPUS in paths else "PCIe link width and speed"
        return Finding(
            kind="node",
            nodes=[node],
            summary=f"{node} {self._plight(node, paths[0])} by itself ({paths[0]}).",
            evidence=[
                f"Alone, {path}: {', '.join(map(_outcome, self._readings[node, path]))}. "
                f"The other nodes reach {bandwidth_text(self._levels[path].gb_s)}."
                for path in paths
            ],
            fix=f"Exclude it. The fault is inside the machine: check {suspects}.",
        )

    def _slow_adapter(self, node: str, rails: Sequence[Path], healthy_rails: int) -> Finding:
        evidence = [line for path in rails for line in self._with_partners(node, path)]
        return Finding(
            kind="adapter",
            nodes=[node],
            summary=f"{node} {self._plight(node, rails[0])} on {' and '.join(map(str, rails))} only.",
            evidence=[
                *evidence,
                f"{healthy_rails} other rails of {node} are as fast as the rest.",
                self._noise(rails[0]),
                *self._unmet(node, rails[0]),
            ],
            fix="Exclude the node. Have that port's cable, transceiver and PCIe link checked.",
            adapters=[Adapter(rail=path.rail, gpu=path.rail) for path in rails if path.rail is not None],
        )

    def _plight(self, node: str, path: Path) -> str:
        readings = self._readings[node, path]
        figures = [reading.gb_s for reading in readings if reading.gb_s]
        if not figures:
            return "fails"
        verb = "reaches" if len(figures) == len(readings) else "fails or reaches"
        return f"{verb} {median(figures) / self._levels[path].gb_s:.0%} of the usual bandwidth"

    def _with_partners(self, node: str, path: Path) -> list[str]:
        evidence = self._picture.pairs[path]
        lines = []
        for reading in self._readings[node, path]:
            (partner,) = set(reading.nodes) - {node}
            if partner in evidence.able:
                best = evidence.level.gb_s * math.exp(max(evidence.offsets[partner].values()))
                aside = f"{partner} reaches {bandwidth_text(best)} with another node"
            else:
                aside = f"{partner} is low with others too"
            lines.append(f"{str(path).capitalize()}, with {partner}: {_outcome(reading)}; {aside}.")
        return lines

    def _noise(self, path: Path) -> str:
        evidence = self._picture.pairs[path]
        return (
            f"Healthy pairs reach {bandwidth_text(evidence.level.gb_s)}, give or take {evidence.level.spread:.0%}; "
            f"{evidence.strays.count} of {evidence.strays.out_of} read low or failed."
        )

    def _unmet(self, node: str, path: Path) -> list[str]:
        if mates := self._picture.uplinks[path].possible_mates(node):
            return [f"It reads like {listed(mates)}. The rounds did not rule out a weak uplink that they share."]
        return []

    def either_slow_or_uplink(self) -> str:
        mates = self._picture.maybe_behind_an_uplink
        if not mates:
            return ""
        return f"The readings cannot tell a slow node from a weak uplink that it shares: {listed(mates)}."

    def groups(self, paths: Sequence[Path]) -> Finding:
        evidence = self._picture.pairs[paths[0]]
        members: dict[Hashable, list[str]] = defaultdict(list)
        for node in self._picture.paired:
            if node in evidence.group_of:
                members[evidence.group_of[node]].append(node)
        groups = sorted(members.values(), key=len, reverse=True)
        between = [
            reading.gb_s or 0
            for reading in self._picture.readings[paths[0]]
            if evidence.able.issuperset(reading.nodes) and len({evidence.group_of[node] for node in reading.nodes}) > 1
        ]
        rails = [str(path) for path in paths if path != NETWORK]
        where = f" on {' and '.join(rails)}" if 0 < 2 * len(rails) <= self._picture.survey.rails else ""
        return Finding(
            kind="fabric",
            nodes=[node for group in groups for node in group],
            summary=(
                f"The fabric splits the nodes into {len(groups)} groups{where}: pairs reach "
                f"{bandwidth_text(evidence.level.gb_s)} inside a group "
                f"and {bandwidth_text(median(between))} between groups."
            ),
            evidence=[
                *(
                    f"Group {number}: {fold_hosts(group)}{self._switches(group)}."
                    for number, group in enumerate(groups, 1)
                ),
                f"{evidence.crossings.count} of {evidence.crossings.out_of} pairs between groups read low or failed, "
                f"against {evidence.strays.count} of {evidence.strays.out_of} inside them.",
            ],
            fix="Have the links between these groups' switches checked. Until then, keep each job inside one group.",
            groups=groups,
        )

    def _switches(self, nodes: Iterable[str]) -> str:
        known = self._picture.survey.switches
        names = {known[node] for node in nodes if node in known}
        return f", on switch {fold_hosts(names)}" if names else ""

    def slow_rail(self, path: Path) -> Finding:
        levels = self._picture.rail_levels
        return Finding(
            kind="fabric",
            nodes=self._picture.paired,
            summary=f"{str(path).capitalize()} is slow across the cluster.",
            evidence=[
                f"{str(each).capitalize()}: pairs reach {bandwidth_text(gb_s)}." for each, gb_s in levels.items()
            ],
            fix="Have the switch that serves this rail checked, and compare the rail's port settings with the others.",
        )

    def congestion(self, size: int) -> Finding:
        scaling = self._picture.scaling
        low = [reading for readings in scaling.rounds_by_size[size] for reading in scaling.low(readings)]
        touched = {node for reading in low for node in reading.nodes}
        return Finding(
            kind="fabric",
            nodes=[node for node in self._picture.paired if node in touched],
            summary=f"Pairs are healthy, but groups of {size} nodes are slow: the fabric does not carry the load.",
            evidence=[
                f"Pairs reach {bandwidth_text(scaling.pair_gb_s)}.",
                *(
                    f"Groups of {each} usually reach {bandwidth_text(scaling.usual_gb_s(each))}."
                    for each in scaling.rounds_by_size
                ),
                *(f"{fold_hosts(reading.nodes)}: {_outcome(reading)}." for reading in low[:6]),
            ],
            fix="Have the spine checked for congestion, links that are down, oversubscription and adaptive routing.",
        )

    def shortfall(self, path: Path) -> str:
        expected = self._picture.survey.references[path].expected_gb_s
        usual = self._levels[path].gb_s
        return f"The usual {path} reading is {bandwidth_text(usual)}, where {bandwidth_text(expected)} is expected."

    def doubt(self, node: str) -> str:
        picture = self._picture
        if any(node in team for team in picture.corrupted):
            return "Wrong values arrived in a measurement that it took part in."
        if mates := picture.maybe_behind_an_uplink.get(node):
            return (
                f"It is low with every partner, and reads like {listed(mates)}. Either it is slow, or they share a "
                "weak uplink and are fast with each other. To tell, search just these and a few good nodes."
            )
        paths = [path for path, found in picture.alone.items() if node in found.confirmed | found.unconfirmed]
        paths += [path for path, found in picture.pairs.items() if node not in found.cleared]
        return f"Its {paths[0]} readings: {', '.join(map(_outcome, self._readings[node, paths[0]])) or 'none'}."

    def commonest_error(self) -> str:
        errors = Counter(reading.error for each in self._picture.readings.values() for reading in each if reading.error)
        return f"The commonest error: {errors.most_common(1)[0][0]}" if errors else ""

    def notes(self) -> list[str]:
        network, notes = self._picture.pairs[NETWORK], []
        if self._picture.pcie_unmeasurable:
            notes.append(f"PCIe went untested: on every node it {_outcome(self._picture.readings[PCIE][0])}.")
        if NETWORK not in self._levels:
            return notes
        if network.strays.count:
            notes.append(
                f"{network.strays.count} of {network.strays.out_of} pairs of nodes that are fast with others read low "
                "or failed. That is counted as this cluster's noise; if it persists, have the fabric checked."
            )
        if network.level.spread > NOISY_SPREAD:
            hidden = 1 - math.exp(-network.level.tolerance)
            notes.append(f"The readings scatter so widely that a node less than {hidden:.0%} slow would go unseen.")
        if NETWORK not in self._picture.survey.references:
            notes.append(
                "No expected figure is known for this network, so the nodes were compared only with each other."
            )
        return notes
