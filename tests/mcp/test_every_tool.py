"""An agent's day on the demo, which has to call every tool. The client checks each reply against its schema."""

import json

from clusterhub.mcp.server import all_tools
from tests.hub import Hub

TOOLS = all_tools()
MOST_REPLY_BYTES = 16_000


class Agent:
    def __init__(self, client):
        self.client = client
        self.called = set()

    async def __call__(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, {"environment": "demo"} | arguments)
        text = result.content[0].text
        assert not result.is_error, f"{tool}: {text}"
        assert json.loads(text) == result.structured_content
        left_out = {"command"} if arguments.get("detail") is False else set()
        assert result.structured_content.keys() == TOOLS[tool].definition.output_schema["properties"].keys() - left_out
        assert len(text) < MOST_REPLY_BYTES, tool
        self.called.add(tool)
        return result.structured_content

    async def finish(self, tool, run):
        return await self(tool, id=run["id"], wait_seconds=300)


async def look_around(call):
    assert "demo" in (await call("get_workspace"))["environments"]
    assert "slow-node" in [each["name"] for each in (await call("list_clusters", status=None))["clusters"]]
    assert (await call("list_instances"))["instances"] == []
    assert (await call("refresh_cluster", id="slow-node"))["hosts_by_status"] == {"up": "gpu-[11-18]"}
    assert (await call("compute_cluster_overview", id="slow-node"))["gpu_states"] == {"available": 64}
    node = (await call("compute_list_nodes", host="gpu-13"))["nodes"][0]
    assert (await call("compute_inspect_node", node_id=node["id"]))["state"] == "available"
    assert (await call("compute_node_selftest", node_id="gpu-62"))["status"] == "fail"
    assert (await call("compute_cluster_selftest", id="launch-failure"))["status"] == "fail"


async def explain_queues(call):
    assert (await call("list_queues"))["by_cause"]
    assert "exceeds_max_quota" in json.dumps(
        await call("explain_job_scheduling", namespace="vision", job_name="llm-70b")
    )
    assert "a100" in json.dumps(await call("get_cluster_queue_status", cluster_queue_name="legacy"))
    assert (await call("explain_local_queue", namespace="speech", local_queue_name="training"))["summary"]
    bundle = await call.finish("get_kueue_bundle", await call("collect_must_gather_ocp_kueue"))
    assert bundle["download_path"]


async def cancel_each_kind(call):
    for start, cancel, read in [
        ("run_cluster_nccl_test", "cancel_nccl_test", "get_nccl_test"),
        ("find_slow_nodes", "cancel_diagnosis", "get_diagnosis"),
        ("run_acceptance", "cancel_acceptance", "get_acceptance"),
    ]:
        run = await call(start, id="slow-link")
        await call(cancel, id=run["id"])
        assert (await call.finish(read, run))["status"] == "cancelled"


async def act_on(call, search):
    assert (await call.finish("get_diagnosis", search))["bad_nodes"] == "gpu-13"
    assert (await call("list_runs", cluster="slow-node", kind="diagnosis"))["runs"][0]["id"] == search["id"]
    assert (await call("get_vendor_report", id=search["id"]))["faulty_nodes"] == "gpu-13"
    test = await call.finish("get_nccl_test", await call("exclude_and_retest", id=search["id"]))
    assert test["status"] == "passed"
    brief = await call("get_nccl_test", id=test["id"], detail=False)
    assert (await call("get_cluster", id="slow-node", detail=False))["last_test"] == brief
    assert len(json.dumps(brief, separators=",:")) < 5000 and brief["result"]["sizes"][-1]["busbw_gb_s"] > 300
    assert (await call("get_cluster", id="slow-node"))["last_test"] == test
    assert (await call("list_nccl_tests", cluster="slow-node"))["tests"][0]["id"] == test["id"]
    await call("set_nccl_baseline", id="slow-node", test_id=test["id"])
    assert (await call("get_nccl_trend", id="slow-node"))["baseline_id"] == test["id"]
    repaired = await call("exclude_nodes", id="slow-node", hosts="gpu-13", excluded=False)
    assert "excluded" not in repaired["hosts_by_status"]
    return test["id"]


async def compare_with_a_log(call, test, log):
    imported = (await call("import_nccl_log", log=log))["tests"][-1]["id"]
    assert (await call("describe_imported_hardware", id=imported, interconnect="8x400G InfiniBand"))["rating"] == "good"
    assert (await call("compare_nccl_tests", ids=[test, imported]))["tests"][1]["change_percent"] == 0


async def schedule(call):
    await call("set_test_schedule", id="healthy", cron="0 3 29 2 *")
    assert (await call("get_test_schedule", id="healthy"))["cron"] == "0 3 29 2 *"
    assert (await call("remove_test_schedule", id="healthy"))["cron"] is None


def test_every_tool_works_on_the_demo(tmp_path):
    async def day(client):
        call = Agent(client)
        await client.list_tools()
        await look_around(call)
        search = await call("find_slow_nodes", id="slow-node", nodes="gpu-[11-14]")
        await explain_queues(call)
        await cancel_each_kind(call)
        await schedule(call)
        test = await act_on(call, search)
        assert await call("get_nccl_test", id=test) == hub.get(f"/tests/{test}")
        await compare_with_a_log(call, test, hub.api.get(f"/runs/{test}/log").text)
        return call.called

    with Hub(tmp_path, "--demo") as hub:
        hub.wait_for("/clusters/slow-node?environment=demo", lambda cluster: cluster["status"] == "ready")
        assert hub.mcp(day) == TOOLS.keys()
