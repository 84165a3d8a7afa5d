"""A smaller sample of the benchmark's searches, and the files that it reads."""

import json
import random

import pytest

from benchmarks import search as benchmark
from benchmarks.search_clusters import read_matrix, replay, search
from clusterhub.errors import Invalid
from clusterhub.search import Survey

SEEDS = range(200)
HEADER = "node_a,node_b,busbw_gb_s\n"


@pytest.mark.parametrize("name", ["10-nodes-healthy", "17-nodes-blips", "17-nodes-flaky", "17-nodes-two-groups"])
def test_measured_pairs(corpus, name):
    file = corpus / "pairs" / f"{name}.csv"
    expected = json.loads(file.with_suffix(".json").read_text())["expect"]
    assert benchmark.known_faulty(read_matrix(file)) == expected.get("may_be_named", [])
    figures = benchmark.on_file(file, SEEDS)
    assert figures["found"] >= (0.94 if "may_be_named" in expected else 0.99)
    assert max(figures["falsely_accused"], figures["unchanged"]["falsely_accused"]) <= 0.01
    assert figures["max_rounds"] <= 5
    assert figures["unchanged"]["fabric_finding"] == pytest.approx(float("groups" in expected), abs=0.02)


def test_the_measured_groups_are_the_labelled_ones(corpus):
    file = corpus / "pairs" / "17-nodes-two-groups.csv"
    groups = json.loads(file.with_suffix(".json").read_text())["expect"]["groups"]
    survey = Survey(tuple(sorted(groups[0] + groups[1])), paths_alone=())
    assert [finding.groups for finding in search(survey, replay(read_matrix(file), {})).findings] == [groups]


def test_simulated_clusters():
    figures = benchmark.simulated(range(30))
    assert (figures["found"], figures["falsely_accused"], figures["max_rounds"]) == (1, 0, 4)
    assert (figures["healthy"]["found"], figures["healthy"]["max_rounds"]) == (1, 2)
    assert figures["slow_rail"]["found"] == 1


def test_the_hard_shapes_seldom_accuse_a_healthy_node():
    figures = benchmark.hard_shapes(range(50))
    assert {name: each["falsely_accused"] for name, each in figures.items() if each["falsely_accused"] > 0.02} == {}
    assert max(each["max_rounds"] for each in figures.values()) <= 5


def test_the_command_prints_its_figures_for_a_file(tmp_path, capsys):
    chance, file = random.Random(0), tmp_path / "pairs.csv"
    file.write_text(HEADER + "".join(f"n{a},n{b},{chance.gauss(40, 1)}\n" for a in range(8) for b in range(a)))
    assert benchmark.main([str(file), "--json", "--searches", "20"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["found"], figures["falsely_accused"], figures["max_rounds"]) == (1, 0, 4)


def test_a_file_from_a_spreadsheet_reads_like_a_clean_one(tmp_path):
    file = tmp_path / "pairs.csv"
    file.write_bytes(b'\xef\xbb\xbfBusbw_GB_s, node_a ,node_b\r\n1.5,"a", b\r\n\r\n,a,c\r\n')
    assert read_matrix(file) == {frozenset("ab"): 1.5, frozenset("ac"): None}


@pytest.mark.parametrize("text", ["", HEADER, "a;b;1\n", HEADER + "a,a,1", HEADER + "a,b,fast", HEADER + "a,b,1,5"])
def test_a_bad_file_is_refused(tmp_path, text):
    file = tmp_path / "pairs.csv"
    file.write_text(text)
    with pytest.raises(Invalid, match=r"pairs\.csv"):
        read_matrix(file)
