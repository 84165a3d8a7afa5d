"""The main job, from each interface."""

import re

import pytest
from playwright.sync_api import expect

from clusterhub.nccl.engines.pytorch import GLOO_DEFAULT_MAX_BYTES
from clusterhub.remote.ssh import fingerprint
from tests.end_to_end.conftest import register
from tests.rig import needs, wait_until

MIB = 1 << 20
POINTS = "() => Math.max(0, ...(document.querySelector('.js-plotly-plot')?.data ?? []).map((line) => line.y.length))"


def assert_measured_by_gloo(test, largest):
    result = test["result"]
    assert test["status"] == "passed", test
    assert (result["engine"], result["backend"], result["ranks"], result["wrong"]) == ("pytorch", "gloo", 4, 0)
    assert result["sizes"][-1]["size_bytes"] == largest
    assert result["peak_busbw_gb_s"] == max(size["busbw_gb_s"] for size in result["sizes"]) > 0


def test_from_an_empty_hub_to_a_live_curve_in_the_browser(hub, cpu_rig):
    cpu_rig["n3"].throttle(megabits=100)  # Slow enough to watch.
    with hub.browser() as page:
        page.get_by_role("link", name="Add your first cluster").click()
        page.get_by_label("Name", exact=True).fill("delivered")
        page.get_by_label("SSH user").fill("root")
        page.get_by_label("Hosts", exact=True).fill(cpu_rig.endpoints.replace(",", "\n"))
        for host in cpu_rig.hosts:
            host.authorize(page.locator(".copyable pre").inner_text())
        page.get_by_role("button", name="Add cluster").click()
        for host in cpu_rig.hosts:
            page.get_by_text(fingerprint(host.host_key)).first.wait_for()
        page.get_by_role("button", name="Accept the ticked keys").click()
        expect(page.locator("#status .verdict")).to_contain_text("ready", ignore_case=True, timeout=60_000)

        page.get_by_role("link", name="Options", exact=True).click()
        page.get_by_label("Largest message").fill("8M")
        page.get_by_role("button", name="Run test").click()
        page.wait_for_url(re.compile(r"/tests/\d+$"))
        path = "/tests/" + page.url.rpartition("/")[2]

        first_seen = wait_until(lambda: page.evaluate(POINTS), 180)
        grown = wait_until(lambda: (points := page.evaluate(POINTS)) > first_seen and points)
        page.reload()
        wait_until(lambda: page.evaluate(POINTS) >= grown)
        expect(page.locator("#log")).to_contain_text("busbw")
        assert hub.get(path)["status"] == "running"

        expect(page.locator("#run .verdict")).to_contain_text("passed", ignore_case=True, timeout=180_000)
        test = hub.get(path)
        assert_measured_by_gloo(test, 8 * MIB)
        wait_until(lambda: page.evaluate(POINTS) == len(test["result"]["sizes"]))
    cpu_rig.wait_until_idle()


def test_over_rest_a_throttled_link_is_measured_within_15_percent(hub, cpu_rig):
    cluster = register(hub, cpu_rig, hourly_rate_per_node=20)
    cpu_rig["n2"].throttle(megabits=100)
    reply = hub.api.post(f"/clusters/{cluster}/tests", json={"min_bytes": "2M", "max_bytes": "8M"})
    assert (reply.status_code, reply.json()["status"]) == (202, "running")
    test = hub.wait_for(f"/tests/{reply.json()['id']}")
    assert_measured_by_gloo(test, 8 * MIB)
    assert test["result"]["peak_busbw_gb_s"] == pytest.approx(100e6 / 8 / 1e9, rel=0.15)
    assert test["cost"] == pytest.approx(80 * test["seconds"] / 3600, abs=0.01)


def test_the_default_test_through_the_official_mcp_client(hub, cpu_rig):
    cluster = register(hub, cpu_rig)
    test = hub.call_tool("run_cluster_nccl_test", id=cluster)
    assert test["status"] == "running"
    while test["status"] == "running":
        test = hub.call_tool("get_nccl_test", id=test["id"], wait_seconds=30)
    assert_measured_by_gloo(test, GLOO_DEFAULT_MAX_BYTES)
    seen = hub.call_tool("get_cluster", id=cluster)
    assert (seen["status"], seen["last_test"]["id"], seen["last_test"]["full"]) == ("ready", test["id"], True)


def test_real_mpirun_launches_across_the_hosts_on_their_own_network(hub, gpu_rig):
    needs("mpirun")
    with gpu_rig(4) as rig:
        rig["n1"].add_profile("export NCCL_IB_TC=106")
        test = hub.run_test(register(hub, rig))
        result = test["result"]
        assert result["ran_correctly"], test
        assert (result["engine"], result["node_count"], result["ranks"]) == ("nccl-tests", 4, 8)
        assert result["env"]["NCCL_IB_TC"] == "106"
        assert "mpirun" in test["command"]
        assert ",".join(f"{host.fabric_address}:2" for host in rig.hosts) in test["command"]
        rig.wait_until_idle()
