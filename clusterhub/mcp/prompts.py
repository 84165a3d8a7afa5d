"""Prompts that take an agent through a whole job."""

from dataclasses import dataclass

from mcp import types
from mcp.shared.exceptions import MCPError


@dataclass(frozen=True)
class Prompt:
    name: str
    description: str
    arguments: dict[str, str]
    text: str

    @property
    def definition(self) -> types.Prompt:
        arguments = [types.PromptArgument(name=k, description=v, required=True) for k, v in self.arguments.items()]
        return types.Prompt(name=self.name, description=self.description, arguments=arguments)

    def filled(self, given: dict[str, str]) -> types.GetPromptResult:
        if given.keys() != self.arguments.keys():
            raise MCPError(types.INVALID_PARAMS, f"{self.name} takes exactly: {', '.join(self.arguments)}.")
        content = types.TextContent(type="text", text=self.text.format(**given))
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])


_ACCEPT_CLUSTER = Prompt(
    "accept_cluster",
    "Decide whether a newly delivered cluster is fit for a long run, and gather evidence for the vendor.",
    {"cluster": "The cluster's name or id."},
    """Decide whether the cluster {cluster!r} is fit for a long training run.
1. Call get_cluster and compute_cluster_overview. Note machines that are down, faulty, odd or not as ordered.
2. Call compute_cluster_selftest. If a check fails on every node, give me its fix and stop.
3. Call run_acceptance, then get_acceptance with wait_seconds until it ends. If GPUs are in use, tell me whose and stop.
4. For a step that failed, call get_nccl_test or get_diagnosis with its run_id. Exclude no node unless I ask.
5. Answer with the verdict in one sentence, the measured and expected bandwidth, each bad part with its evidence, the \
cost and report_path. Unknown, inconclusive and no_reference do not mean healthy: say what could not be judged.""",
)
_DEBUG_STUCK_JOB = Prompt(
    "debug_stuck_job",
    "Find out why Kueue is not starting a job, whether waiting will help, and what to change.",
    {"namespace": "The job's Kubernetes namespace.", "job_name": "The name of the Job or other workload owner."},
    """Find out why the job {job_name!r} in namespace {namespace!r} is not running.
1. Call explain_job_scheduling. Start from its first cause.
2. If the cause lies in a LocalQueue, call explain_local_queue. If it is quota, or a job ahead in the queue, call \
get_cluster_queue_status to see who holds what.
3. If nodes are named, call compute_inspect_node on them.
4. Answer with the cause and its numbers, whether waiting will help, and the smallest fix. Change nothing yourself. \
If the cause is unknown, quote Kueue's message and offer a bundle from collect_must_gather_ocp_kueue.""",
)
PROMPTS = {prompt.name: prompt for prompt in (_ACCEPT_CLUSTER, _DEBUG_STUCK_JOB)}
