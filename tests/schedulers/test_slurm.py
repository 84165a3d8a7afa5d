import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from clusterhub.errors import Conflict
from clusterhub.schedulers.names import Directory
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.schedulers.slurm.allocation import salloc_options
from clusterhub.schedulers.slurm.gres import gpus_by_type, parse_gres
from clusterhub.schedulers.slurm.nodes import parse_nodes
from clusterhub.schedulers.slurm.partitions import parse_partitions
from clusterhub.schedulers.slurm.status import parse_status
from clusterhub.schedulers.slurm.topology import parse_leaves
from clusterhub.schedulers.slurm.view import slurm_view

PARTITIONS = """\
PartitionName=main AllowAccounts=ALL Default=YES MaxNodes=UNLIMITED MaxTime=00:10:00 State=UP
PartitionName=long AllowAccounts=ALL Default=NO MaxNodes=UNLIMITED MaxTime=2-00:00:00 State=UP
PartitionName=lab AllowAccounts=vision,speech Default=NO MaxNodes=1 MaxTime=UNLIMITED State=UP
PartitionName=old AllowAccounts=ALL Default=NO MaxTime=UNLIMITED State=INACTIVE
"""


def node_line(name="a", **changes):
    fields = {
        "CPUAlloc": 0,
        "CPUTot": 64,
        "Gres": "gpu:h100:8(S:0,1)",
        "GresUsed": "gpu:h100:0(IDX:N/A)",
        "OS": "Linux 6.8.0 #1 SMP",
        "RealMemory": 1000,
        "AllocMem": 0,
        "State": "IDLE",
        "Partitions": "main,long",
    } | changes
    return f"NodeName={name} " + " ".join(f"{key}={value}" for key, value in fields.items() if value is not None) + "\n"


def status_of(*lines):
    return parse_status("clusterhub-next-section\n".join(["".join(lines), PARTITIONS, "", "", ""]))


def view(settings=None, **changes):
    status = status_of(node_line(**changes))
    return slurm_view(status.nodes["a"], status, SchedulerSettings(**settings or {}))


BUSY = {"State": "MIXED", "CPUAlloc": 8}


@pytest.mark.parametrize(
    ("changes", "held", "indices"),
    [
        ({"GresUsed": "gpu:h100:3(IDX:0,4-5),scratch:0"}, 3, [0, 4, 5]),
        ({"GresUsed": "gpu:(null):2(IDX:6-7)"}, 2, [6, 7]),
        ({"GresUsed": "gpu:2"}, 2, None),
        ({"GresUsed": "gpu:2(IDX:0-999)"}, 2, None),
        ({"GresUsed": "gpu:h100:1(IDX:0),shard:h100:5(0/8,0/8,5/8,0/8)"}, 2, [0, 2]),
        ({"GresUsed": "gpu:h100:0(IDX:N/A),mps:50"}, None, None),
        ({"GresUsed": None, "CfgTRES": "gres/gpu=8", "AllocTRES": "cpu=8,gres/gpu=4,gres/gpu:h100=4"}, 4, None),
        ({"GresUsed": None, "CfgTRES": "gres/gpu=8", "AllocTRES": "cpu=8"}, 0, None),
        ({"GresUsed": None, "CfgTRES": "cpu=64", "AllocTRES": "cpu=8"}, None, None),
        ({"Gres": "(null)", "GresUsed": None}, None, []),
    ],
)
def test_held_gpus_are_counted_and_never_guessed(changes, held, indices):
    seen = view(**BUSY, **changes)
    assert (seen.gpus_held, seen.held_indices) == (held, indices)


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"State": "IDLE+CLOUD+DYNAMIC_NORM"}, None),
        ({"State": "IDLE+DRAIN", "Reason": "bad DIMM [root@2026-01-02T03:04:05]"}, "drained (bad DIMM)"),
        ({"State": "IDLE*"}, "not responding"),
        ({"State": "IDLE+RESERVED", "ReservationName": "course"}, "reserved (course)"),
        ({"State": "IDLE+CLOUD+POWERED_DOWN"}, "powered down"),
        ({"State": "IDLE+COMPLETING"}, "still ending a job"),
        ({"State": "ALLOCATED", "CPUAlloc": 64}, "out of free CPUs"),
        (BUSY | {"AllocMem": 900, "MemSpecLimit": 100}, "out of free memory"),
        ({"State": "ALLOCATED", "CPUAlloc": 64, "GresUsed": "gpu:h100:8(IDX:0-7)"}, None),
        ({"Partitions": None}, "in no partition"),
        ({"Partitions": "old"}, "in no partition that is up and open"),
    ],
)
def test_why_a_node_takes_no_work(changes, why):
    assert (view(**changes).unavailable, view(**changes).error) == (why, None)


def test_the_clusters_partition_and_account_are_honoured():
    assert view({"slurm_partition": "lab"}).unavailable == "not in partition lab"
    assert view({"slurm_account": "vision"}, Partitions="lab").unavailable is None
    assert "account chemistry" in view({"slurm_account": "chemistry"}, Partitions="lab").unavailable


def test_a_state_from_a_later_release_is_unknown():
    assert "IDLE+QUARANTINED" in view(State="IDLE+QUARANTINED").error


def test_a_reason_cannot_change_other_fields():
    [node] = parse_nodes(node_line(State="IDLE+DRAIN", Partitions=None, Reason="State=IDLE Partitions=main"))
    assert (node.state, node.partitions, node.reason) == (["IDLE", "DRAIN"], [], "State=IDLE Partitions=main")


@pytest.mark.parametrize(
    ("seconds", "expected"), [(300, {"--partition=main", "--time=5"}), (3600, {"--partition=long"})]
)
def test_the_default_partition_is_used_where_the_run_fits(seconds, expected):
    status = status_of(node_line("a"), node_line("b", Gres="gpu:4"))
    options = salloc_options(list(status.nodes.values()), status, SchedulerSettings(slurm_qos="high"), seconds)
    assert {"--exclusive", "--nodelist=a,b", "--gres=gpu:4", "--qos=high", *expected} <= set(options)


@pytest.mark.parametrize("partitions", [("main", "long"), ("lab", "lab")])
def test_nodes_that_no_one_job_can_have_are_refused(partitions):
    status = status_of(
        *(node_line(name, Partitions=partition) for name, partition in zip("ab", partitions, strict=True))
    )
    with pytest.raises(Conflict, match="No Slurm partition"):
        salloc_options(list(status.nodes.values()), status, SchedulerSettings(), 60)


def test_topology_gives_leaf_switches_or_blocks():
    tree = "SwitchName=s1 Level=0 LinkSpeed=1 Nodes=g[1-2]\nSwitchName=top Level=1 Nodes=g[1-3] Switches=s1\n"
    assert parse_leaves(tree) == {"g1": "s1", "g2": "s1"}
    assert parse_leaves("BlockName=rack1 BlockIndex=0 Nodes=g[08-09] BlockSize=18\n") == {
        "g08": "rack1",
        "g09": "rack1",
    }


def test_a_machine_is_matched_only_to_a_node_that_it_alone_fits():
    nodes = Directory({"a": ["gpu-1.site.example", "10.0.0.1"], "b": ["shared"], "c": ["shared"], "d": ["10.0.0.4"]})
    assert nodes.find(["GPU-1"]) == nodes.find(["10.0.0.1"]) == "a"
    assert nodes.find(["shared", "c"]) == "c"
    assert nodes.find(["shared"]) is nodes.find(["10.9.9.9"]) is None


def test_settings_cannot_become_options_and_blanks_mean_default():
    assert SchedulerSettings(slurm_qos=" ", queue_wait_seconds="") == SchedulerSettings()
    assert SchedulerSettings(slurm_partition=" gpu ").slurm_partition == "gpu"
    with pytest.raises(ValidationError):
        SchedulerSettings(slurm_account="--uid=0")


@given(st.dictionaries(st.from_regex(r"[a-zA-Z][a-z0-9_.-]{0,12}", fullmatch=True), st.integers(0, 64), min_size=1))
def test_gres_counts_survive_commas_in_brackets(counts):
    text = ",".join(f"gpu:{kind}:{count}(S:0,2-3),tmp:no_consume:844G" for kind, count in counts.items())
    assert gpus_by_type(parse_gres(text)) == counts


@given(st.sets(st.integers(0, 63), min_size=1))
def test_held_indices_are_read_back(indices):
    used = f"gpu:h100:{len(indices)}(IDX:{','.join(map(str, sorted(indices)))})"
    assert view(GresUsed=used).held_indices == sorted(indices)


@given(st.dictionaries(st.sampled_from(["Gres", "GresUsed", "State", "CPUTot", "AllocTRES", "Reason"]), st.text()))
def test_any_text_in_a_field_is_read_without_failing(changes):
    text = node_line(**changes)
    assert parse_nodes(text)[0].gpus_total >= 0
    assert parse_partitions(text.replace("NodeName", "PartitionName", 1))
