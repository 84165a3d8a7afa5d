"""The planner on simulated clusters: what it names, and what it refuses to call healthy."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.search_clusters import Simulated, names, search
from clusterhub.search import GPUS, NETWORK, PCIE, Measured, Reading, Reference, Report, Survey, conclude, plan, rail

SEEDS = range(20)


def simulated(seed=0, **traits):
    return Simulated(random.Random(seed), **{"stray_rate": 0} | traits)


def kinds(report):
    return [(finding.kind, finding.nodes) for finding in report.findings]


@pytest.mark.parametrize("count", [4, 5, 8, 17, 64])
def test_a_healthy_cluster_takes_two_rounds(count):
    report = search(Survey(names(count), references={NETWORK: Reference(100, 85)} if count < 8 else {}), simulated())
    assert (report.verdict, report.rounds, report.good_nodes) == ("healthy", 2, list(names(count)))


@pytest.mark.parametrize("count", [3, 4, 5, 6, 9, 33])
def test_each_node_can_be_found(count):
    nodes = names(count)
    for slow in nodes:
        report = search(Survey(nodes), simulated(slow={slow: 0.5}, noise=0.01))
        assert (report.verdict, kinds(report)) == ("faults_found", [("node", [slow])])
        assert slow not in report.good_nodes
        assert "50% of the usual" in report.summary or "49%" in report.summary or "51%" in report.summary


def test_the_same_seed_gives_the_same_rounds_and_another_gives_others():
    first, again, other = (plan(Survey(names(32), seed, paths_alone=()), []) for seed in (1, 1, 2))
    assert first == again != other


def test_a_node_that_always_fails_is_named_with_its_error_and_its_partners_are_not():
    nodes, cluster = names(8), simulated()
    report = search(
        Survey(nodes), lambda team, path: None if len(team) > 1 and nodes[2] in team else cluster(team, path)
    )
    assert kinds(report) == [("node", [nodes[2]])]
    assert "fails with 4 different partners" in report.summary


def test_a_link_that_breaks_after_the_first_round_is_not_called_healthy():
    nodes = names(6)
    for seed in SEEDS:
        cluster, calls = simulated(seed), Counter()

        def measure(team, path, cluster=cluster, calls=calls):
            calls.update(team)
            return None if nodes[1] in team and calls[nodes[1]] > 1 else cluster(team, path)

        assert search(Survey(nodes, seed, paths_alone=()), measure).bad_nodes == [nodes[1]]


def test_one_bad_pair_blames_neither_node():
    nodes = names(6)
    for seed in SEEDS:
        cluster = simulated(seed)
        report = search(
            Survey(nodes, seed), lambda team, path, c=cluster: 20 if {*team} == {*nodes[:2]} else c(team, path)
        )
        assert report.findings == []


@pytest.mark.parametrize("slow_path", [GPUS, PCIE])
def test_a_node_that_is_slow_alone_is_named_and_spoils_no_pair(slow_path):
    nodes, cluster, teams = names(6), simulated(), []

    def measure(team, path):
        teams.append(team)
        return cluster(team, path) * (0.5 if team == (nodes[3],) and path == slow_path else 1)

    report = search(Survey(nodes), measure)
    assert kinds(report) == [("node", [nodes[3]])]
    assert f"by itself ({slow_path})" in report.summary
    assert not [team for team in teams if len(team) == 2 and nodes[3] in team]


def test_pcie_that_no_node_can_measure_is_stated_and_blames_nobody():
    cluster = simulated()
    report = search(Survey(names(4)), lambda team, path: None if path == PCIE else cluster(team, path))
    assert (report.findings, report.undecided) == ([], [])
    assert "PCIe went untested" in report.notes[0]


def test_one_slow_rail_is_an_adapter_and_all_of_them_a_node():
    nodes = names(9)
    report = search(Survey(nodes, rails=8), simulated(slow_rails={(nodes[1], 5): 0.5}, slow={nodes[7]: 0.5}))
    assert kinds(report) == [("adapter", [nodes[1]]), ("node", [nodes[7]])]
    assert [adapter.rail for adapter in report.findings[0].adapters] == [5]


def test_a_large_cluster_repeats_its_rails_for_the_suspects_and_a_sample():
    nodes, launches = names(256), Counter()
    cluster = simulated(slow={nodes[7]: 0.5}, slow_rails={(nodes[99], 5): 0.5})

    def measure(team, path):
        launches[path] += 1
        return cluster(team, path)

    assert kinds(search(Survey(nodes, rails=8), measure)) == [("node", [nodes[7]]), ("adapter", [nodes[99]])]
    assert launches[NETWORK] == 4 * 128
    assert 128 < launches[rail(5)] < 200


def test_a_rail_that_is_slow_everywhere_is_the_fabric():
    nodes = names(8)
    report = search(Survey(nodes, rails=8), simulated(slow_rails={(node, 2): 0.5 for node in nodes}))
    assert (report.bad_nodes, report.summary) == ([], "Rail 2 is slow across the cluster.")


@pytest.mark.parametrize("sizes", [(4, 4), (9, 8), (13, 4), (60, 4)])
def test_groups_are_the_fabric_and_no_node_is_blamed(sizes):
    nodes = names(sum(sizes))
    group_of = {node: index >= sizes[0] for index, node in enumerate(nodes)}
    for seed in range(5):
        report = search(Survey(nodes, seed), simulated(seed, group_of=group_of))
        (finding,) = report.findings
        assert (finding.kind, report.bad_nodes) == ("fabric", [])
        assert {frozenset(group) for group in finding.groups} == {
            frozenset(nodes[: sizes[0]]),
            frozenset(nodes[sizes[0] :]),
        }


@pytest.mark.parametrize("count", [6, 12, 24])
def test_three_groups_that_cannot_be_made_out_are_still_not_healthy(count):
    nodes = names(count)
    group_of = {node: 3 * index // count for index, node in enumerate(nodes)}
    for seed in SEEDS:
        cluster, figures = simulated(seed, group_of=group_of, noise=0.02), []

        def measure(team, path, cluster=cluster, figures=figures):
            figures.append(cluster(team, path))
            return figures[-1]

        report = search(Survey(nodes, seed, paths_alone=()), measure)
        assert report.bad_nodes == []
        assert report.verdict != "healthy" or sum(figure > 90 for figure in figures) < 2


def test_two_of_six_nodes_behind_a_weak_uplink_are_not_healthy():
    nodes = names(6)
    for seed in SEEDS:
        group_of = {node: node in random.Random(seed).sample(nodes, 2) for node in nodes}
        report = search(Survey(nodes, seed, paths_alone=()), simulated(seed, group_of=group_of, noise=0.02))
        assert (report.verdict != "healthy", report.bad_nodes) == (True, [])


def test_neighbours_behind_a_weak_uplink_are_told_from_a_node_that_is_just_as_slow():
    nodes = names(24)
    group_of = {node: node in nodes[7:9] for node in nodes}
    for seed in SEEDS:
        cluster = simulated(seed, group_of=group_of, between_groups=0.6, slow={nodes[20]: 0.6}, noise=0.02)
        assert search(Survey(nodes, seed, paths_alone=()), cluster).bad_nodes == [nodes[20]]


@pytest.mark.parametrize("rails", [0, 4])
@pytest.mark.parametrize("count", [6, 12, 24])
def test_scattered_nodes_behind_a_weak_uplink_are_not_named_with_a_node_that_is_just_as_slow(count, rails):
    nodes = names(count)
    for seed in SEEDS:
        slow, *behind = random.Random(seed).sample(nodes, 3)
        group_of = {node: node in behind for node in nodes}
        cluster = simulated(seed, group_of=group_of, between_groups=0.6, slow={slow: 0.6}, noise=0.02)
        report = search(Survey(nodes, seed, paths_alone=(), rails=rails), cluster)
        assert set(report.bad_nodes) <= {slow}
        assert report.verdict != "healthy"


def test_suspects_that_read_alike_and_have_not_met_are_neither_named_nor_cleared():
    nodes = names(24)
    slow = {nodes[1], nodes[9], nodes[18]}
    cluster = simulated(slow=dict.fromkeys(slow, 0.6), noise=0.01)
    report = search(Survey(nodes, paths_alone=()), cluster)
    one, other = report.undecided
    assert {*report.bad_nodes, one.node, other.node} == slow
    assert f"reads like {other.node}. Either it is slow, or they share a weak uplink" in one.reason
    assert "cannot tell a slow node from a weak uplink" in report.summary

    again = search(Survey((one.node, other.node, *report.good_nodes[:4]), paths_alone=()), cluster)
    assert again.bad_nodes == [one.node, other.node]


def test_suspects_on_different_switches_need_not_meet():
    nodes = names(24)
    switches = {node: f"leaf{index // 8}" for index, node in enumerate(nodes)}
    slow = [nodes[1], nodes[9], nodes[18]]
    assert search(Survey(nodes, switches=switches), simulated(slow=dict.fromkeys(slow, 0.6))).bad_nodes == slow


def test_many_suspects_that_read_alike_are_named_with_what_was_not_ruled_out():
    nodes = names(64)
    report = search(Survey(nodes), simulated(slow=dict.fromkeys(nodes[::8], 0.6), noise=0.01))
    assert (report.bad_nodes, report.rounds) == (list(nodes[::8]), 4)
    assert all("did not rule out a weak uplink" in finding.evidence[-1] for finding in report.findings)


def test_a_stray_in_the_meeting_of_two_suspects_does_not_convict_them():
    nodes = names(16)
    behind = {nodes[2], nodes[11]}
    for seed in SEEDS:
        cluster, calls = simulated(seed, group_of={node: node in behind for node in nodes}, noise=0.01), Counter()

        def measure(team, path, cluster=cluster, calls=calls):
            calls[frozenset(team)] += 1
            return 20 if set(team) == behind and calls[frozenset(team)] == 1 else cluster(team, path)

        assert search(Survey(nodes, seed, paths_alone=()), measure).bad_nodes == []


def test_two_groups_of_two_are_not_healthy_for_want_of_an_expected_figure():
    nodes = names(4)
    for seed in SEEDS:
        cluster = simulated(seed, group_of={node: node in nodes[:2] for node in nodes}, noise=0.01)
        assert search(Survey(nodes, seed, paths_alone=()), cluster).verdict != "healthy"


def test_three_low_routes_among_others_do_not_make_a_slow_node():
    nodes = names(8)
    low = {"01", "02", "03", "45", "67"}
    pairs = [*low, "12", "13", "14", "25", "27", "36", "46", "57"]
    readings = [Reading((nodes[int(a)], nodes[int(b)]), NETWORK, 60 if a + b in low else 100) for a, b in sorted(pairs)]
    report = conclude(Survey(nodes, paths_alone=()), [Measured("pairs", readings)], {}, "Stopped.")
    assert (report.bad_nodes, [each.node for each in report.undecided]) == ([], [nodes[0]])


def test_the_topology_separates_many_switches_and_a_slow_node_among_them():
    nodes = names(48)
    switches = {node: f"leaf{index % 6}" for index, node in enumerate(nodes)}
    report = search(Survey(nodes, switches=switches), simulated(group_of=switches, slow={nodes[9]: 0.6}))
    slow, fabric = report.findings
    assert (slow.nodes, len(fabric.groups)) == ([nodes[9]], 6)
    assert any("on switch leaf4" in line for line in fabric.evidence)


def test_evenly_slow_is_judged_by_the_expected_figure():
    report = search(Survey(names(8), references={NETWORK: Reference(400, 340)}), simulated())
    assert (report.verdict, report.findings) == ("evenly_slow", [])
    assert "400 GB/s is expected" in report.summary


def test_two_nodes_cannot_be_told_apart():
    nodes = names(2)
    assert search(Survey(nodes, references={NETWORK: Reference(100, 85)}), simulated()).verdict == "healthy"
    report = search(Survey(nodes, references={NETWORK: Reference(100, 85)}), simulated(slow={nodes[0]: 0.5}))
    assert (report.verdict, report.findings) == ("inconclusive", [])
    assert "only two nodes" in report.summary


def test_two_nodes_without_an_expected_figure_are_not_healthy():
    survey = Survey(names(2), references={GPUS: Reference(100, 85)})
    assert search(survey, simulated()).verdict == "inconclusive"


def test_most_nodes_bad_is_never_healthy_and_blames_no_sound_one():
    nodes = names(12)
    for seed in SEEDS:
        chance = random.Random(seed)
        slow = {node: chance.uniform(0.2, 0.7) for node in chance.sample(nodes, 8)}
        report = search(Survey(nodes, seed), simulated(seed, slow=slow))
        assert report.verdict != "healthy"
        assert set(report.bad_nodes) <= set(slow)


def test_nothing_measured_is_inconclusive():
    report = search(Survey(names(6), paths_alone=()), lambda team, path: None)
    assert (report.verdict, report.findings, report.good_nodes) == ("inconclusive", [], [])


def test_a_congested_spine_shows_in_larger_groups():
    cluster = simulated()

    def measure(team, path):
        return cluster(team, path) * (0.5 if len(team) >= 16 else 1)

    assert search(Survey(names(70)), measure).verdict == "healthy"
    (finding,) = search(Survey(names(70), full_test_low=True), measure).findings
    assert (finding.kind, "groups of 17 nodes are slow" in finding.summary) == ("fabric", True)


@pytest.mark.parametrize(("congestion", "found"), [(1, []), (0.5, ["fabric"])])
def test_the_latency_of_a_long_ring_is_not_congestion(congestion, found):
    size, cluster = 2 << 30, simulated(noise=0.01)

    def measure(team, path):
        gb_s = 3.7 * cluster(team, path) * (congestion if len(team) >= 64 else 1)
        return size / (size / gb_s + 4000 * 8 * len(team))  # In nanoseconds: 4 microseconds for each rank.

    survey = Survey(names(128), full_test_low=True, gpus_per_node=8, message_bytes=size)
    assert [finding.kind for finding in search(survey, measure).findings] == found


@pytest.mark.parametrize("count", [2, 3, 7, 20, 33])
def test_a_low_full_test_that_is_not_reproduced_is_not_healthy(count):
    survey = Survey(names(count), full_test_low=True, references={NETWORK: Reference(100, 85)})
    assert search(survey, simulated()).verdict == "inconclusive"


def test_a_lost_node_is_untested_and_costs_its_partner_nothing():
    survey, cluster, history, lost = Survey(names(6), paths_alone=()), simulated(), [], {}
    while not isinstance(step := plan(survey, history, lost), Report):
        assert lost.keys().isdisjoint(node for team in step.teams[NETWORK] for node in team)
        lost = {"node0004": "It stopped answering."}
        readings = [
            Reading(team, NETWORK, None if "node0004" in team else cluster(team, NETWORK))
            for team in step.teams[NETWORK]
        ]
        history.append(Measured(step.stage, readings))
    assert (step.verdict, step.findings, len(step.good_nodes)) == ("inconclusive", [], 5)
    assert [(each.node, each.reason) for each in step.untested] == list(lost.items())


def test_wrong_values_are_never_noise():
    survey, cluster, history = Survey(names(12), paths_alone=()), simulated(), []
    while not isinstance(step := plan(survey, history), Report):
        readings = [Reading(team, NETWORK, cluster(team, NETWORK)) for team in step.teams[NETWORK]]
        if not history:
            corrupted = readings[0] = Reading(readings[0].nodes, NETWORK, None, "ValueError: 3 values arrived wrong")
        history.append(Measured(step.stage, readings))
    assert (step.verdict, step.bad_nodes, len(step.good_nodes)) == ("inconclusive", [], 10)
    assert {each.node for each in step.undecided} == set(corrupted.nodes)
    assert step.summary.startswith("Inconclusive. Wrong values arrived among")


def test_a_search_that_was_stopped_is_not_healthy():
    survey = Survey(names(6), paths_alone=())
    first = Measured("pairs", [Reading(team, NETWORK, 100) for team in plan(survey, []).teams[NETWORK]])
    assert conclude(survey, [first], {}, "Stopped.").verdict == "inconclusive"
    assert len(conclude(survey, [], {}, "Stopped.").untested) == 6


@given(st.integers(1, 14), st.integers(0, 2), st.booleans(), st.booleans(), st.randoms(use_true_random=True), st.data())
def test_any_readings_end_in_a_report_that_accounts_for_every_node(count, rails, alone, low, chance, data):
    nodes = names(count)
    figures = data.draw(st.lists(st.none() | st.floats(1e-6, 1e6), min_size=1, max_size=5))
    survey = Survey(nodes, rails=rails, paths_alone=(GPUS, PCIE) if alone else (), full_test_low=low)
    history, lost = [], {}
    while not isinstance(step := plan(survey, history, lost), Report):
        for teams in step.teams.values():
            members = [node for team in teams for node in team]
            assert 0 < len(members) == len(set(members))
        readings = [Reading(team, path, chance.choice(figures)) for path, teams in step.teams.items() for team in teams]
        history.append(Measured(step.stage, readings))
        if chance.random() < 0.1:
            lost[chance.choice(nodes)] = "gone"
        assert len(history) < 16
    unsettled = [each.node for each in step.undecided + step.untested]
    assert sorted(step.good_nodes + step.bad_nodes + unsettled) == list(nodes)
    assert sum(measured.stage == "pairs" for measured in history) <= 5
    assert step.verdict != "healthy" or step.good_nodes == list(nodes)
