"""Searches with nccl-tests on simulated nodes, through a real hub's REST, MCP and pages."""

import itertools

import pytest

from clusterhub.lab import Lab, Scenario
from tests.schedulers.sites import registered

FOUR = Scenario.of("four", "gpu-[01-04]")
# Small machines, since every rail of every pair is a launch.
EIGHT = Scenario("eight", Scenario.of("eight", "gpu-[11-18]", gpus=1, rails=1).machines, "1 x 400G InfiniBand")
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def lab():
    with Lab(FOUR, EIGHT, pace=0) as lab:
        yield lab


@pytest.fixture
def change(lab):
    """Changes machines for one test."""
    originals = {machine.name: machine for machine in FOUR.machines + EIGHT.machines}
    undo = []

    def change(*hosts, **traits):
        for host in hosts:
            undo.append((host, {name: getattr(originals[host], name) for name in traits}))
            lab.change(host, **traits)

    yield change
    for host, traits in undo:
        lab.change(host, **traits)


@pytest.fixture
def four(hub, lab):
    with registered(hub, lab.registration(FOUR) | {"name": f"four-{next(NUMBERS)}"}) as cluster:
        yield cluster["id"]


@pytest.fixture
def eight(hub, lab):
    with registered(hub, lab.registration(EIGHT) | {"name": f"eight-{next(NUMBERS)}"}) as cluster:
        yield cluster["id"]


def diagnose(hub, cluster, **options):
    return hub.wait_for(f"/diagnoses/{hub.post(f'/clusters/{cluster}/diagnoses', **options)['id']}")


def test_a_healthy_cluster_passes_and_names_nobody_to_exclude(hub, lab, four):
    diagnosis = diagnose(hub, four)
    assert (diagnosis["status"], diagnosis["verdict"], diagnosis["rounds"]) == ("passed", "healthy", 2)
    assert list(diagnosis["usual_gb_s"]) == ["GPU to GPU", "PCIe", "network", *(f"rail {n}" for n in range(8))]
    assert hub.api.post(f"/diagnoses/{diagnosis['id']}/retest").status_code == 409
    own = hub.get(f"/diagnoses/{diagnosis['id']}/readings", node=lab.address("gpu-01"), limit=2)
    assert ([reading["stage"] for reading in own["items"]], own["next_cursor"]) == (["alone", "alone"], "2")
    assert not lab.processes()


def test_an_agent_goes_from_a_low_test_to_the_adapter_and_a_passing_test(hub, lab, four, change):
    change("gpu-03", weak_rails=(1,))
    assert "find_slow_nodes" in hub.run_test(four)["next_step"]
    started = hub.call_tool("find_slow_nodes", id=four)
    assert hub.api.post(f"/clusters/{four}/tests", json={}).status_code == 409
    (finding,) = hub.call_tool("get_diagnosis", id=started["id"], wait_seconds=200)["findings"]
    assert (finding["kind"], finding["nodes"]) == ("adapter", [lab.address("gpu-03")])
    (adapter,) = finding["adapters"]
    assert (adapter["rail"], adapter["gpu"], adapter["port"]) == (1, 1, "mlx5_1")
    assert adapter["counters"]["symbol_error"] > 0
    retest = hub.call_tool("exclude_and_retest", id=started["id"])
    assert hub.wait_for(f"/tests/{retest['id']}")["status"] == "passed"
    assert hub.get(f"/clusters/{four}")["status"] == "ready"


def test_a_node_that_fails_every_launch_is_named_with_the_cause(hub, lab, four, change):
    change("gpu-02", failure="wrong_values")
    (finding,) = diagnose(hub, four)["findings"]
    assert finding["nodes"] == [lab.address("gpu-02")]
    assert "wrong" in finding["evidence"][0]


def test_a_cluster_that_is_slow_throughout_is_evenly_slow(hub, eight, change):
    change(*(machine.name for machine in EIGHT.machines), network_speed=0.5)
    diagnosis = diagnose(hub, eight)
    assert (diagnosis["status"], diagnosis["verdict"], diagnosis["findings"]) == ("failed", "evenly_slow", [])


def test_a_low_full_test_with_healthy_pairs_leads_to_larger_groups(hub, eight, change):
    change(*(machine.name for machine in EIGHT.machines), spine_speed=0.5)
    assert hub.run_test(eight)["result"]["rating"] == "low"
    (finding,) = diagnose(hub, eight)["findings"]
    assert (finding["kind"], "groups of 8 nodes are slow" in finding["summary"]) == ("fabric", True)


def test_busy_gpus_are_refused_and_the_deadline_blames_nobody(hub, lab, eight, change):
    change("gpu-11", busy_gpus=(0,))
    assert hub.api.post(f"/clusters/{eight}/diagnoses", json={}).status_code == 409
    change("gpu-12", failure="hang")
    diagnosis = diagnose(hub, eight, nodes=[lab.address(f"gpu-1{number}") for number in (2, 3, 4, 5)], max_seconds=15)
    assert (diagnosis["verdict"], diagnosis["findings"]) == ("inconclusive", [])
    assert "limit of 15 s" in diagnosis["summary"]
    assert not lab.processes()


def test_the_page_leads_from_a_low_test_to_the_retest(hub, lab, eight, change):
    change("gpu-13", network_speed=0.5)
    slow = lab.address("gpu-13")
    with hub.browser() as page:
        page.goto(f"/tests/{hub.post(f'/clusters/{eight}/tests')['id']}")
        page.locator("#find-slow-nodes").get_by_role("button", name="Find slow nodes").click()
        page.wait_for_url("/diagnoses/*")
        page.locator("#pairs .heatmaplayer .hm").wait_for()
        page.locator("#findings").get_by_text(f"{slow} reaches").first.wait_for()
        assert page.locator("#readings tbody tr").first.inner_text().split()[:2] == [slow, "named"]
        assert "--exclude='gpu-13'" in page.locator("#lists").inner_text()
        page.get_by_role("button", name=f"Exclude {slow} and test the rest").click()
        page.wait_for_url("/tests/*")
        page.locator("#run").get_by_text("passed", exact=True).wait_for()
