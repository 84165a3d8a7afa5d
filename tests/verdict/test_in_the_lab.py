"""The verdict on simulated nodes, through a real hub: REST, MCP and the browser."""

import pytest

from clusterhub.lab import Lab, Scenario
from clusterhub.lab.scenarios import HEALTHY, LAUNCH_FAILURE, SLOW_NODE, SOCKET_FALLBACK
from tests.verdict.logs import sweep

SCENARIOS = (HEALTHY, SLOW_NODE, SOCKET_FALLBACK, LAUNCH_FAILURE)


@pytest.fixture(scope="module")
def lab(hub):
    with Lab(*SCENARIOS, pace=0) as lab:
        for scenario in SCENARIOS:
            hub.add_cluster(**lab.registration(scenario))
        yield lab


@pytest.fixture(scope="module")
def tests(hub, lab):
    return {scenario.name: hub.run_test(scenario.name) for scenario in SCENARIOS}


def test_the_lab_shows_a_pass_a_low_result_a_socket_fallback_and_a_launch_failure(tests):
    outcomes = {
        name: (test["status"], test["result"]["rating"], [cause["code"] for cause in test["result"]["causes"]][:1])
        for name, test in tests.items()
    }
    assert outcomes == {
        "healthy": ("passed", "good", []),
        "slow-node": ("failed", "low", []),
        "socket-fallback": ("failed", "low", ["socket_fallback"]),
        "launch-failure": ("failed", "inconclusive", ["memlock_limit"]),
    }
    result = tests["healthy"]["result"]
    assert (result["transport"], result["gpudirect"], result["expected"]["busbw_gb_s"]) == ("IB", True, 370)
    assert result["nccl_version"]


def test_the_verdict_is_the_same_in_rest_mcp_and_the_browser(hub, tests):
    for test in tests.values():
        assert hub.call_tool("get_nccl_test", id=test["id"])["result"] == test["result"]
    with hub.browser() as page:
        for test in tests.values():
            result = test["result"]
            page.goto(f"/tests/{test['id']}")
            text = page.inner_text("body")
            assert result["summary"] in text
            assert all(cause["fix"] in text for cause in result["causes"])
        page.goto(f"/tests/{tests['healthy']['id']}")
        page.locator(".legendtext", has_text="Expected").wait_for()
        page.get_by_text("latency", exact=True).click()
        page.get_by_text("Latency (µs)").wait_for()


def test_the_curve_fills_live_against_the_band_and_survives_a_reload(hub):
    scenario = Scenario.of("unhurried", "gpu-[91-92]")
    with Lab(scenario, pace=12) as lab, hub.browser() as page:
        hub.add_cluster(**lab.registration(scenario))
        path = f"/tests/{hub.post('/clusters/unhurried/tests')['id']}"
        page.goto(path)
        points = page.locator(".scatterlayer .point")
        points.first.wait_for()
        so_far = points.count()
        points.nth(so_far).wait_for()
        page.locator(".legendtext", has_text="Expected").wait_for()
        page.reload()
        points.nth(so_far).wait_for()
        assert len(hub.post(f"{path}/cancel")["result"]["sizes"]) > so_far


def test_the_baseline_and_the_contract_judge_later_tests_and_the_trend_shows_them(hub, lab, tests):
    first = tests["healthy"]
    assert hub.call_tool("set_nccl_baseline", id="healthy", test_id=first["id"])["baseline_id"] == first["id"]
    lab.change("gpu-02", network_speed=0.92)
    later = hub.run_test("healthy")
    assert (later["status"], later["result"]["baseline"]["outcome"]) == ("passed", "flagged")

    hub.api.patch("/clusters/healthy/standard", json={"contracted_busbw_gb_s": 370, "margin_percent": 2})
    last = hub.run_test("healthy")
    assert (last["status"], last["result"]["expected"]["contracted"]) == ("failed", True)

    trend = hub.call_tool("get_nccl_trend", id="healthy")
    assert [point["test_id"] for point in trend["tests"]] == [last["id"], later["id"], first["id"]]
    assert len(hub.api.get("/clusters/healthy/trend/export").text.splitlines()) == 4
    assert -10 < hub.call_tool("compare_nccl_tests", ids=[first["id"], later["id"]])["tests"][1]["change_percent"] < -5


def test_only_a_correct_run_of_the_same_cluster_can_be_pinned_and_only_an_admin_sets_the_contract(hub, tests):
    def pin(cluster, test):
        return hub.api.put(f"/clusters/{cluster}/baseline", json={"test_id": tests[test]["id"]}).status_code

    assert (pin("launch-failure", "launch-failure"), pin("slow-node", "healthy")) == (409, 422)
    assert hub.api.delete(f"/tests/{tests['healthy']['id']}").status_code == 409
    with hub.client(hub.new_token("operator")) as operator:
        assert operator.patch("/clusters/healthy/standard", json={"margin_percent": 90}).status_code == 403


def test_an_import_takes_a_clusters_hardware_but_never_speaks_for_it(hub, tests):
    [test] = hub.api.post("/tests/import?cluster=slow-node", content=sweep(362)).json()["tests"]
    cluster = hub.get("/clusters/slow-node")
    assert (test["rating"], cluster["status"]) == ("good", "degraded")
    assert cluster["last_test"]["id"] == tests["slow-node"]["id"]
    [test] = hub.call_tool("import_nccl_log", log=sweep(362))["tests"]
    assert hub.call_tool("describe_imported_hardware", id=test["id"], interconnect="8x400G IB")["rating"] == "good"


def test_importing_rating_and_comparing_in_the_browser(hub):
    markup = "<img src=x onerror=alert(1)>"
    with hub.browser() as page:
        page.goto("/import")
        page.get_by_label("Or paste the log").fill(sweep(200))
        page.get_by_role("button", name="Import").click()
        page.wait_for_url("/tests/*")
        page.get_by_label("Interconnect of one node").fill("8x400G IB")
        page.get_by_role("button", name="Rate it").click()
        page.get_by_text("54% of what 8 x 400G InfiniBand should give").wait_for()

        page.goto("/import")
        log = sweep(400, gpu=markup) + sweep(300)
        page.get_by_label("File").set_input_files({"name": "two.log", "mimeType": "text/plain", "buffer": log.encode()})
        page.get_by_role("button", name="Import").click()
        page.wait_for_url("/tests/compare?*")
        assert page.get_by_text("two.log (2 of 2)").is_visible()
        for box in page.get_by_role("checkbox").all():
            box.check()
        page.get_by_role("button", name="Compare").click()
        page.get_by_text("-25.0% against").wait_for()
        assert page.get_by_text(markup, exact=True).count() == 1
        page.locator(".scatterlayer .trace").nth(1).wait_for()
