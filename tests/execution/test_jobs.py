"""Tests from request to verdict: a real hub, and the lab's simulated nccl-tests."""

import pytest

from clusterhub.lab import Lab, Scenario
from clusterhub.lab.scenarios import SLOW_LINK
from clusterhub.nccl.options import GIB
from tests.rig import wait_until

PAIR = Scenario.of("pair", "gpu-[01-02]")


@pytest.fixture(scope="module")
def lab():
    with Lab(PAIR, SLOW_LINK) as lab:
        yield lab


@pytest.fixture(scope="module")
def pair(hub, lab):
    return hub.add_cluster(**lab.registration(PAIR))["id"]


@pytest.fixture
def fail(lab):
    yield lambda failure: [lab.change(machine.name, failure=failure) for machine in PAIR.machines]
    for machine in PAIR.machines:
        lab.change(machine.name, failure=machine.failure)


def codes(test):
    return [cause["code"] for cause in test["result"]["causes"]]


def test_a_healthy_cluster_passes_with_every_size_and_its_transport(hub, pair):
    test = hub.run_test(pair)
    result = test["result"]
    assert (test["status"], test["full"], result["rating"]) == ("passed", True, "good"), test["summary"]
    assert [size["size_bytes"] for size in result["sizes"]] == [8 << step for step in range(31)]
    assert (result["engine"], result["ranks"], result["gpudirect"], result["note"]) == ("nccl-tests", 16, True, "")
    assert result["transport"] and result["nccl_version"]
    assert "all_reduce_perf -b 8 -e 8G -f 2 -g 1 -n 20" in test["command"]


def test_one_node_runs_without_mpi_and_takes_tuning(hub, lab, pair):
    test = hub.run_test(pair, nodes=[lab.address("gpu-02")], collective="all_gather", env={"NCCL_ALGO": "Ring"})
    assert (test["status"], test["full"], test["result"]["ranks"]) == ("passed", False, 8), test["summary"]
    assert "mpirun" not in test["command"] and "NCCL_ALGO=Ring" in test["command"]


def test_a_slow_link_stops_early_and_says_why(hub, lab):
    test = hub.run_test(hub.add_cluster(**lab.registration(SLOW_LINK))["id"], max_seconds=60)
    assert 1 << 20 < test["result"]["sizes"][-1]["size_bytes"] < 8 * GIB
    assert "would not finish within the limit of 60 s" in test["result"]["note"]
    assert (test["status"], test["full"]) == ("passed", False)


@pytest.mark.parametrize(
    ("failure", "code"),
    [
        ("wrong_values", "wrong_values"),
        ("no_mpi", "built_without_mpi"),
        ("no_ssh", "ssh_between_nodes"),
        ("socket_fallback", "socket_fallback"),
        ("no_gpudirect", "gpudirect_rdma_off"),
    ],
)
def test_a_fault_fails_with_its_cause(hub, pair, fail, failure, code):
    fail(failure)
    test = hub.run_test(pair)
    assert (test["status"], codes(test)[:1]) == ("failed", [code]), test["summary"]
    assert test["summary"] in hub.get(f"/clusters/{pair}")["status_reason"]


def test_a_cause_names_the_node_as_it_was_registered(hub, lab, pair, fail):
    lab.change("gpu-02", failure="memlock")
    cause = hub.run_test(pair)["result"]["causes"][0]
    assert (cause["code"], cause["nodes"]) == ("memlock_limit", [lab.address("gpu-02")])


def test_a_hang_fails_at_the_deadline_and_leaves_nothing(hub, lab, pair, fail):
    fail("hang")
    test = hub.run_test(pair, max_seconds=15)
    assert (test["status"], codes(test)) == ("failed", ["timed_out"])
    wait_until(lambda: not lab.processes(), 60)


def test_cancel_leaves_nothing(hub, lab, pair, fail):
    fail("hang")
    path = f"/tests/{hub.post(f'/clusters/{pair}/tests')['id']}"
    hub.wait_for(path, lambda test: test["command"])
    hub.post(f"{path}/cancel")
    assert hub.wait_for(path)["status"] == "cancelled"
    wait_until(lambda: not lab.processes(), 60)
