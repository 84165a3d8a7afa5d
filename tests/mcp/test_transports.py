"""The official client, over HTTP in both protocol generations and over stdio."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY


@pytest.fixture(scope="module", autouse=True)
def cluster(hub):
    with Lab(HEALTHY, pace=0.5) as lab:
        yield hub.add_cluster(**lab.registration(HEALTHY))


async def run_and_wait(client):
    reports = []

    async def progress(share, total, phase):
        reports.append(share)

    started = (await client.call_tool("run_cluster_nccl_test", {"id": "healthy"})).structured_content
    assert started["status"] == "running"
    ended = await client.call_tool(
        "get_nccl_test", {"id": started["id"], "wait_seconds": 120}, progress_callback=progress
    )
    assert ended.structured_content["status"] == "passed"
    assert reports and reports == sorted(set(reports))
    listed = (await client.call_tool("list_nccl_tests", {"limit": 1})).structured_content
    assert listed["tests"][0]["id"] == started["id"]


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
def test_a_test_over_http(hub, options):
    hub.mcp(run_and_wait, **options)


def test_a_test_over_stdio_and_a_token_revoked_meanwhile(hub):
    token = hub.post("/tokens", name="agent", role="operator")
    program, *arguments = hub.program
    server = StdioServerParameters(
        command=program, args=[*arguments, "mcp"], env=hub.env | {"CLUSTERHUB_TOKEN": token["token"]}
    )

    async def session():
        async with Client(server) as client:
            await run_and_wait(client)
            hub.api.delete(f"/tokens/{token['id']}")
            return await client.call_tool("list_clusters", {})

    assert "revoked" in asyncio.run(session()).content[0].text
    assert "CLUSTERHUB_TOKEN" in hub.command("mcp").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"id": "healthy", "dry_run": True}, "dry_run: Unknown argument"),
        ({"id": "helthy"}, "Did you mean healthy"),
        ({"id": "healthy", "environment": "staging"}, "This workspace has: default"),
        ({"id": "healthy", "env": {"LD_PRELOAD": "x"}}, "LD_PRELOAD"),
    ],
)
def test_a_mistake_starts_nothing_and_says_what_to_do(hub, arguments, said):
    before = hub.get("/tests")
    result = hub.mcp(lambda client: client.call_tool("run_cluster_nccl_test", arguments))
    problem = json.loads(result.content[0].text)
    assert result.is_error and said in f"{problem['message']} {problem['hint']}"
    assert hub.get("/tests") == before


def test_a_test_is_cancelled(hub):
    test = hub.call_tool("run_cluster_nccl_test", id="healthy")["id"]
    hub.call_tool("cancel_nccl_test", id=test)
    assert hub.call_tool("get_nccl_test", id=test, wait_seconds=60)["status"] == "cancelled"


def test_prompts_take_their_arguments(hub):
    async def both(client):
        return await client.list_prompts(), await client.get_prompt("accept_cluster", {"cluster": "healthy"})

    listed, filled = hub.mcp(both)
    assert [prompt.name for prompt in listed.prompts] == ["accept_cluster", "debug_stuck_job"]
    assert "'healthy'" in filled.messages[0].content.text
