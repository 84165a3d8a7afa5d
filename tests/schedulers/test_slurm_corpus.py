"""Real output from other sites. The JSON and sinfo cases are of commands that ClusterHub does not run."""

import json

import pytest

from clusterhub.schedulers.slurm.gres import gpus_by_type, parse_gres
from clusterhub.schedulers.slurm.nodes import parse_nodes
from clusterhub.schedulers.slurm.partitions import parse_partitions


def cases(corpus, pattern):
    labels = [json.loads(path.read_text()) for path in sorted((corpus / "slurm").glob(f"{pattern}.json"))]
    assert labels
    return [((corpus / "slurm" / label["file"]).read_text(), label["expect"]) for label in labels]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_nodes(corpus, line_end):
    for text, expected in cases(corpus, "scontrol-node-*"):
        nodes = {node.name: node for node in parse_nodes(text.replace("\n", line_end))}
        assert nodes.keys() == expected["nodes"].keys()
        for name, facts in expected["nodes"].items():
            node = nodes[name]
            assert node.state == facts["state"]
            assert (node.gpus_total, node.gpus_held) == (facts["gpus_total"], facts["gpus_allocated"])
            assert node.gpu_types == {kind: total for kind, (total, _) in facts["by_type"].items()}
            assert node.held_indices == facts["allocated_idx"]
            assert node.partitions == facts["partitions"]
            assert (node.reason, node.reservation) == (facts["reason"], facts["reservation"])


def as_slurm_prints(minutes):
    if minutes is None:
        return "UNLIMITED"
    return f"{minutes // 1440}-{minutes // 60 % 24:02}:{minutes % 60:02}:00".removeprefix("0-")


def test_partitions(corpus):
    for text, expected in cases(corpus, "scontrol-partitions"):
        found = {partition.name: partition for partition in parse_partitions(text)}
        assert found.keys() == expected["partitions"].keys()
        for name, facts in expected["partitions"].items():
            partition = found[name]
            assert as_slurm_prints(partition.max_minutes) == facts["max_time"]
            assert (partition.state, partition.default) == (facts["state"], facts["default"])
            assert (partition.total_nodes, partition.gpus or 0) == (facts["total_nodes"], facts["gpus"])
            assert (partition.allowed_accounts is not None) == facts["account_allow_list"]


def test_gres_as_sinfo_prints_it(corpus):
    [(text, expected)] = cases(corpus, "sinfo-many-gres-planned")
    for name, offered, used, _ in map(str.split, text.splitlines()):
        facts = expected["nodes"][name]
        assert sum(gpus_by_type(parse_gres(offered)).values()) == facts["gpus_total"]
        held = [index for item in parse_gres(used) if item.name == "gpu" for index in item.indices]
        assert held == facts["allocated_idx"]
