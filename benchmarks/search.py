"""Replays seeded searches through the planner: python -m benchmarks.search [PAIRS.csv] [--json]

With a file of measured pairs, each search cuts one random node's readings by 40%, and `unchanged` reports the same
searches on the file as it is. `parts` cuts a node among three or more of the file's nodes, drawn by chance.
Without a file, the clusters are simulated, and `hard_shapes` reports those that invite a false accusation.
"""

import argparse
import json
import random
import sys
import time
from collections.abc import Callable, Collection
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.search_clusters import Matrix, Simulated, names, read_matrix, replay, search
from benchmarks.search_shapes import SHAPES, Shape
from clusterhub.errors import HubError
from clusterhub.search import Report, Survey

SIZES = (8, 9, 16, 17, 32, 63, 128, 232, 512, 1024)
RAIL_SIZES = (8, 9, 16, 17, 32, 64)


class Trial(NamedTuple):
    report: Report
    slow: Collection[str]
    found: bool


def replayed(matrix: Matrix, seed: int, cut: float) -> Trial:
    nodes = tuple(sorted(set().union(*matrix)))
    slow = {random.Random(seed).choice(nodes): 1 - cut} if cut else {}
    report = search(Survey(nodes, seed, paths_alone=()), replay(matrix, slow))
    return Trial(report, slow, set(slow) <= set(report.bad_nodes))


def replayed_in_part(matrix: Matrix, seed: int, cut: float) -> Trial:
    """A node that is a tenth low with all the others of the part, say without its group, does not count as healthy."""
    chance, nodes = random.Random(f"part {seed}"), sorted(set().union(*matrix))
    chosen = chance.sample(nodes, chance.randint(min(3, len(nodes)), len(nodes)))
    part = {pair: matrix.get(pair) for pair in map(frozenset, combinations(chosen, 2))}
    report, slow, found = replayed(part, seed, cut)
    mark = 0.9 * max(gb_s or 0 for gb_s in part.values())
    ever_fast = {node for pair, gb_s in part.items() if (gb_s or 0) >= mark for node in pair}
    return Trial(report, {*slow, *set(chosen) - ever_fast}, found)


def slow_nodes(seed: int) -> Trial:
    chance, nodes = random.Random(seed), names(SIZES[seed % len(SIZES)])
    slow = {node: chance.uniform(0.4, 0.8) for node in chance.sample(nodes, chance.randint(1, len(nodes) // 5))}
    report = search(Survey(nodes, seed), Simulated(chance, slow=slow))
    return Trial(report, slow, set(slow) == set(report.bad_nodes))


def healthy(seed: int) -> Trial:
    report = search(Survey(names(SIZES[seed % len(SIZES)]), seed), Simulated(random.Random(seed), stray_rate=0))
    return Trial(report, (), report.verdict == "healthy")


def slow_rail(seed: int) -> Trial:
    chance, nodes = random.Random(seed), names(RAIL_SIZES[seed % len(RAIL_SIZES)])
    node, rail = chance.choice(nodes), chance.randrange(8)
    report = search(Survey(nodes, seed, rails=8), Simulated(chance, slow_rails={(node, rail): 0.5}))
    named = [(finding.nodes, [adapter.rail for adapter in finding.adapters]) for finding in report.findings]
    return Trial(report, [node], named == [([node], [rail])])


def shaped(shape: Shape, seed: int) -> Trial:
    nodes, cluster = shape(random.Random(seed))
    report = search(Survey(nodes, seed, paths_alone=()), cluster)
    return Trial(report, cluster.slow, set(cluster.slow) == set(report.bad_nodes))


def tally(trial: Callable[[int], Trial], seeds: range, may_be_named: Collection[str] = ()) -> dict[str, Any]:
    found = falsely_accused = others_named = fabric = undecided = max_rounds = rounds = 0
    started = time.process_time()
    for report, slow, was_found in map(trial, seeds):
        found += was_found
        falsely_accused += any(node not in slow and node not in may_be_named for node in report.bad_nodes)
        others_named += any(node not in slow for node in report.bad_nodes)
        fabric += any(finding.kind == "fabric" for finding in report.findings)
        undecided += bool(report.undecided)
        max_rounds = max(max_rounds, report.rounds)
        rounds += report.rounds
    count = len(seeds)
    return {
        "searches": count,
        "found": found / count,
        "falsely_accused": falsely_accused / count,
        "any_other_node_named": others_named / count,
        "max_rounds": max_rounds,
        "mean_rounds": round(rounds / count, 2),
        "fabric_finding": fabric / count,
        "left_undecided": undecided / count,
        "cpu_ms_per_search": round(1000 * (time.process_time() - started) / count, 1),
    }


def on_file(file: Path, seeds: range) -> dict[str, Any]:
    matrix = read_matrix(file)
    may_be_named = known_faulty(matrix)
    unchanged = tally(lambda seed: replayed(matrix, seed, cut=0), seeds, may_be_named)
    del unchanged["found"]
    cut = tally(lambda seed: replayed(matrix, seed, cut=0.4), seeds, may_be_named)
    parts = tally(lambda seed: replayed_in_part(matrix, seed, cut=0.4), seeds, may_be_named)
    return {**cut, "may_be_named": sorted(may_be_named), "unchanged": unchanged, "parts": parts}


def known_faulty(matrix: Matrix) -> list[str]:
    """Nodes that are bad in the file itself: they failed or read a fifth low with most of their partners."""
    figures = sorted(gb_s or 0 for gb_s in matrix.values())
    usual = figures[len(figures) // 2]
    low: dict[str, list[bool]] = {}
    for pair, gb_s in matrix.items():
        for node in pair:
            low.setdefault(node, []).append((gb_s or 0) < 0.8 * usual)
    return [node for node, flags in low.items() if 3 * sum(flags) > 2 * len(flags)]


def simulated(seeds: range) -> dict[str, Any]:
    return {**tally(slow_nodes, seeds), "healthy": tally(healthy, seeds), "slow_rail": tally(slow_rail, seeds)}


def hard_shapes(seeds: range) -> dict[str, Any]:
    return {name: tally(partial(shaped, shape), seeds) for name, shape in SHAPES.items()}


def show(figures: dict[str, Any], indent: str = "") -> None:
    for name, value in figures.items():
        if isinstance(value, dict):
            print(f"{indent}{name}:")
            show(value, indent + "  ")
        else:
            print(f"{indent}{name}: {value}")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", nargs="?", type=Path, help="a CSV file with the columns node_a, node_b, busbw_gb_s")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--searches", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    options = parser.parse_args(argv)
    if options.searches < 1:
        parser.error("--searches must be at least 1")
    seeds = range(options.seed, options.seed + options.searches)
    try:
        if options.pairs:
            figures = on_file(options.pairs, seeds)
        else:
            figures = simulated(seeds) | {"hard_shapes": hard_shapes(seeds)}
    except HubError as error:
        print(error, file=sys.stderr)
        return 2
    if options.json:
        print(json.dumps(figures))
    else:
        show(figures)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
