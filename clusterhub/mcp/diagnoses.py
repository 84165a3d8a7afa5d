from pydantic import Field

from clusterhub.mcp.tool import Tool
from clusterhub.services.diagnosis import operations


class GetDiagnosis(operations.GetDiagnosis):
    limit: int = Field(
        operations.FIRST_FINDINGS, ge=1, le=100, description="Most findings in the reply, 1 to 100. Default: 12."
    )


tools = [
    Tool(
        "find_slow_nodes",
        operations.start_diagnosis,
        "Find slow nodes",
        """Start a search for the slow node, adapter or switch, and return it at once with status running. It measures
        each node alone and then 2 to 5 rounds of parallel pairs, and names a node only beyond the cluster's own noise.
        Needs an operator's token, no other run on the cluster, and machines that are up with idle GPUs. Takes the
        GPUs, through the scheduler if there is one; excludes no node and leaves the cluster's status alone. Costs the
        cluster's hourly rate for some minutes, and at most max_seconds. A retry is refused while it runs, and starts a
        new search afterwards. Next: get_diagnosis with wait_seconds.""",
        read_only=False,
        idempotent=False,
        open_world=True,
    ),
    Tool(
        "get_diagnosis",
        operations.get_diagnosis,
        "Get a diagnosis",
        """Get a slow-node search's progress, verdict, findings with their evidence, good nodes and Slurm exclude list.
        Go by verdict: a search that finds a fault has status failed. Needs an id from find_slow_nodes or list_runs.
        Reads stored data and changes nothing. Free and safe to retry. Instant, or with wait_seconds it reports progress
        until the search ends. Next: what next_step says, and get_vendor_report for a fault.""",
        read_only=True,
        waits=True,
        input=GetDiagnosis,
    ),
    Tool(
        "cancel_diagnosis",
        operations.cancel_diagnosis,
        "Cancel a diagnosis",
        """Cancel a running slow-node search. Needs an operator's token and the search's id. Ends its processes on every
        node, frees the cluster and keeps what was measured. Free, and takes up to 10 seconds. Safe to retry: a search
        that has ended stays as it is. Next: get_diagnosis, if the status is still running.""",
        read_only=False,
        destructive=True,
        open_world=True,
    ),
    Tool(
        "exclude_and_retest",
        operations.exclude_and_retest,
        "Exclude the named nodes and test the rest",
        """Exclude the nodes that a finished search named or lost, start the full all-reduce test on the rest, and
        return that test with status running. Needs an operator's token, the search's id, no other run and idle GPUs.
        The nodes stay out of tests and of the cluster's status until someone includes them again; the scheduler is not
        told. Costs the cluster's hourly rate for about a minute. A retry is refused while the test runs, and starts a
        new one afterwards. Next: get_nccl_test with wait_seconds.""",
        read_only=False,
        idempotent=False,
        open_world=True,
    ),
]
