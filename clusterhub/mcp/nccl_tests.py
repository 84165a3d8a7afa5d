from typing import Annotated

from pydantic import Field

from clusterhub.mcp.replies import TEST_DETAIL
from clusterhub.mcp.tool import Tool
from clusterhub.services import nccl_tests, runs

Limit = Annotated[int, Field(ge=1, le=100, description="Most runs in the page, 1 to 100. Default: 10.")]


class ListTests(runs.RunFilter):
    limit: Limit = 10


class ListRuns(runs.ListRuns):
    limit: Limit = 10


tools = [
    Tool(
        "run_cluster_nccl_test",
        nccl_tests.start_test,
        "Run an NCCL test",
        """Start an NCCL bandwidth test, by default an all-reduce on every GPU of every node, and return it at once with
        status running. Needs an operator's token, no other run on the cluster, and machines that are up with idle
        GPUs; otherwise the error names the machines. Takes the GPUs, through the scheduler if there is one, and a
        default test sets the cluster's status. Costs the cluster's hourly rate for about a minute, and at most
        max_seconds. A retry is refused while it runs, and starts a new test afterwards. Next: get_nccl_test with
        wait_seconds.""",
        read_only=False,
        idempotent=False,
        open_world=True,
    ),
    Tool(
        "get_nccl_test",
        nccl_tests.get_test,
        "Get an NCCL test",
        """Get a test's progress, bandwidth by message size, verdict, expected figure and causes of failure. Needs a
        test's id. Reads stored data and changes nothing. Free and safe to retry. Instant, or with wait_seconds it
        reports progress until the test ends. Pass detail=false for a short reply that still has the verdict and the
        curve. Next: what next_step says, which is find_slow_nodes after a low rating.""",
        read_only=True,
        waits=True,
        detail=TEST_DETAIL,
    ),
    Tool(
        "list_nccl_tests",
        nccl_tests.list_tests,
        "List NCCL tests",
        """List tests, newest first, with status, peak bandwidth and rating. Needs nothing. Reads stored data and
        changes nothing. Free, instant and safe to retry. Next: get_nccl_test for one test's sizes and causes.""",
        read_only=True,
        input=ListTests,
        items_as="tests",
    ),
    Tool(
        "list_runs",
        runs.list_runs,
        "List runs of every kind",
        """List tests, slow-node searches (diagnoses), acceptances, set-ups and bundles, newest first, each with its
        outcome and cost. Needs nothing. Reads stored data and changes nothing. Free, instant and safe to retry. Next:
        get_nccl_test, get_diagnosis, get_acceptance or get_kueue_bundle, by its kind.""",
        read_only=True,
        input=ListRuns,
        items_as="runs",
    ),
    Tool(
        "cancel_nccl_test",
        nccl_tests.cancel_test,
        "Cancel an NCCL test",
        """Cancel a running test. Needs an operator's token and the test's id. Ends its processes on every node, frees
        the cluster and keeps the sizes measured so far. Free, and takes up to 10 seconds. Safe to retry: a test that
        has ended stays as it is. Next: get_nccl_test, if the status is still running.""",
        read_only=False,
        destructive=True,
        open_world=True,
    ),
]
