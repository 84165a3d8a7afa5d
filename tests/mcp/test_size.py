"""Replies stay small at 512 nodes, even if their names do not fold into ranges."""

import json

import pytest

from clusterhub.mcp.server import all_tools
from clusterhub.models import Cluster, Node

HOSTS = [f"ip-10-0-{number}-7" for number in range(512)]


@pytest.mark.parametrize(
    "name", ["get_cluster", "list_runs", "list_nccl_tests", "compute_list_nodes", "compute_cluster_overview"]
)
def test_a_reply_stays_small(admin, name):
    cluster = Cluster.objects.create(environment=admin.environment, name="c")
    Node.objects.bulk_create(Node(cluster=cluster, host=host) for host in HOSTS)
    for _ in range(12):
        cluster.runs.create(environment=admin.environment, kind="test", status="passed", hosts=HOSTS)
    tool = all_tools()[name]
    request = tool.arguments(**{"id": "c"} if "id" in tool.arguments.model_fields else {})
    assert len(json.dumps(tool.reply(tool.operation(admin, request), in_detail=False), separators=",:")) < 14_000
