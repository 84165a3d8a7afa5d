"""Simulated clusters in which a healthy node is easily taken for a slow one."""

import random
from collections.abc import Callable, Sequence
from itertools import combinations

from benchmarks.search_clusters import Simulated, names

# The nodes and what is wrong with them, drawn by chance. No shape comes with a topology.
Shape = Callable[[random.Random], tuple[tuple[str, ...], Simulated]]


def weak_uplink(sizes: Sequence[int], behind: Sequence[int], slow: Sequence[int]) -> Shape:
    """Scattered nodes that are fast only with each other, and slow nodes that read within 3% of them."""

    def draw(chance: random.Random) -> tuple[tuple[str, ...], Simulated]:
        nodes, share = names(chance.choice(sizes)), chance.uniform(0.4, 0.75)
        mixed = chance.sample(nodes, len(nodes))
        inside = mixed[: chance.choice(behind)]
        shares = {mixed.pop(): share * chance.uniform(0.97, 1.03) for _ in range(chance.choice(slow))}
        group_of = {node: node in inside for node in nodes}
        return nodes, Simulated(chance, slow=shares, group_of=group_of, between_groups=share)

    return draw


def groups(*layouts: Sequence[int]) -> Shape:
    """Groups of these sizes, in the order of the hosts or scattered."""

    def draw(chance: random.Random) -> tuple[tuple[str, ...], Simulated]:
        labels = [group for group, size in enumerate(chance.choice(layouts)) for _ in range(size)]
        if chance.random() < 0.5:
            chance.shuffle(labels)
        nodes = names(len(labels))
        group_of = dict(zip(nodes, labels, strict=True))
        return nodes, Simulated(chance, group_of=group_of, between_groups=chance.uniform(0.4, 0.75))

    return draw


def noisy(sizes: Sequence[int], least: float, most: float, slow: int = 0) -> Shape:
    def draw(chance: random.Random) -> tuple[tuple[str, ...], Simulated]:
        nodes = names(chance.choice(sizes))
        shares = dict.fromkeys(chance.sample(nodes, slow), 0.6)
        return nodes, Simulated(chance, noise=chance.uniform(least, most), slow=shares)

    return draw


def slow_routes(sizes: Sequence[int], share_of_routes: float, slow: int = 0) -> Shape:
    """Pairs that are low every time: all by the same amount, or by a quarter to a half."""

    def draw(chance: random.Random) -> tuple[tuple[str, ...], Simulated]:
        nodes, depths = names(chance.choice(sizes)), chance.choice([(0.65, 0.65), (0.5, 0.75)])
        pairs = [frozenset(pair) for pair in combinations(nodes, 2) if chance.random() < share_of_routes]
        routes = {pair: chance.uniform(*depths) for pair in pairs}
        return nodes, Simulated(chance, slow=dict.fromkeys(chance.sample(nodes, slow), 0.6), slow_routes=routes)

    return draw


SHAPES: dict[str, Shape] = {
    "two_behind_an_uplink_and_one_as_slow": weak_uplink((12, 16, 17, 24, 32), behind=[2], slow=[1]),
    "several_behind_an_uplink_and_some_as_slow": weak_uplink((16, 24, 32), behind=[2, 3, 4], slow=[0, 1, 2]),
    "three_equally_slow": weak_uplink((12, 16, 17, 24, 32), behind=[0], slow=[3]),
    "half_of_six_affected": weak_uplink([6], behind=[2], slow=[1]),
    "three_groups": groups((2, 2, 2), (3, 3, 3), (4, 4, 4), (8, 8, 8)),
    "uneven_groups": groups((3, 2), (6, 2), (12, 3, 2), (10, 4, 2), (16, 6, 2)),
    "six_noisy_nodes": noisy([6], 0.2, 0.3),
    "one_slow_of_three_to_eight": noisy(range(3, 9), 0.01, 0.04, slow=1),
    "a_fifth_of_routes_slow": slow_routes((8, 16, 32), 0.2),
    "one_slow_of_64_with_blips": slow_routes([64], 0.075, slow=1),
}
