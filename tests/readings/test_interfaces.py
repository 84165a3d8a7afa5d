"""The same answers through REST, MCP and the browser, from a real hub."""

import json

import pytest
from playwright.sync_api import expect

from tests.readings.conftest import FOUR


@pytest.fixture(scope="module")
def four(hub, running_lab):
    """Nothing asks for a reading, so this also shows that the background takes the first."""
    cluster = hub.add_cluster(**running_lab.registration(FOUR))
    assert cluster["status"] == "ready"
    return cluster


def test_rest_and_mcp_agree(hub, four, lab):
    node = four["nodes"][0]["id"]
    lab.change("gpu-1", busy_gpus=(0,))
    found = hub.get(f"/nodes/{node}/inspection", refresh="true")
    assert found.keys() >= {"cpu", "memory", "disks", "partitions", "gpus", "observed_at"}
    assert [gpu["schedulability"]["status"] for gpu in found["gpus"]] == ["occupied"] + ["available"] * 7

    by_tool = hub.call_tool("compute_inspect_node", node_id=node)
    assert by_tool["gpus"] == found["gpus"]
    assert len(json.dumps(by_tool)) < 20_000
    listed = hub.call_tool("compute_list_nodes", gpu_state="occupied")["nodes"]
    assert [line["id"] for line in listed] == [line["id"] for line in hub.get("/nodes", gpu_state="occupied")["items"]]
    assert hub.call_tool("compute_cluster_overview", id="four")["gpu_states"]["occupied"] == 1
    assert hub.call_tool("compute_node_selftest", node_id=node)["status"] == "fail"
    assert hub.post(f"/nodes/{four['nodes'][1]['id']}/selftest")["status"] == "ok"

    refusal = hub.api.post("/clusters/four/tests")
    assert (refusal.status_code, refusal.json()["code"]) == (409, "nodes_not_ready")
    lab.change("gpu-1", busy_gpus=())
    assert hub.call_tool("compute_cluster_selftest", id="four")["status"] == "ok"


def test_pages_follow_the_nodes_and_show_their_text_as_text(hub, four, lab):
    with hub.browser() as page:
        expect.set_options(timeout=60_000)
        page.goto("/clusters/four")
        lab.change("gpu-2", hot_gpus=(3,))
        hub.post("/clusters/four/refresh")
        expect(page.get_by_role("heading", name="3 of 4 nodes can take work, with 24 of 32 GPUs")).to_be_visible()

        page.locator(".tile.is-faulty").click()
        expect(page.locator("#status")).to_contain_text("GPU 3")
        lab.change("gpu-2", hot_gpus=())
        (lab.site.root("gpu-2") / "proc/sys/kernel/hostname").write_text("<img src=x>\n")
        page.get_by_role("button", name="Read now").click()
        expect(page.locator("#status")).to_contain_text("<img src=x>")
        page.get_by_role("button", name="Self-test").click()
        expect(page.locator("#selftest")).to_contain_text("Ready for a test.")

        page.goto("/nodes?gpu_state=faulty")
        expect(page.get_by_text("No node matches.")).to_be_visible()
