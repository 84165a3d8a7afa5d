from pydantic import Field

from clusterhub.mcp.tool import Tool
from clusterhub.services.queues import bundles, explanations


class AskQueues(explanations.AskQueues):
    # `by_cause` already explains the first workload of each cause.
    limit: int = Field(3, ge=1, le=500, description="Most waiting workloads to list, 1 to 500. Default: 3.")


tools = [
    Tool(
        "list_queues",
        explanations.list_queues,
        "List Kueue queues",
        """List a Kubernetes cluster's ClusterQueues, LocalQueues and cohorts, those in trouble first, and count the
        waiting workloads by cause. Needs a cluster with Kueue and a kubeconfig. Only reads the Kubernetes API. Free
        and safe to retry. Takes about a second, longer with thousands of workloads. Next: get_cluster_queue_status
        for one queue, or explain_job_scheduling for one job.""",
        read_only=True,
        open_world=True,
        input=AskQueues,
    ),
    Tool(
        "get_cluster_queue_status",
        explanations.get_cluster_queue_status,
        "Explain a ClusterQueue",
        """Explain why a Kueue ClusterQueue is not admitting workloads: its conditions, its quota by flavor through the
        cohort tree, who holds it, the health of each flavor's nodes, and the waiting workloads in order and by cause.
        Needs a cluster with Kueue and a kubeconfig; list_queues gives the names. Only reads the Kubernetes API. Free
        and safe to retry. Takes about a second, longer with thousands of workloads. Next: explain_job_scheduling for
        one workload, or compute_inspect_node on a node that it names.""",
        read_only=True,
        open_world=True,
    ),
    Tool(
        "explain_local_queue",
        explanations.explain_local_queue,
        "Explain a LocalQueue",
        """Explain whether work submitted to a Kueue LocalQueue can be admitted: its stop policy, the ClusterQueue
        behind it, whether that admits the namespace, and what is waiting. Needs a cluster with Kueue and a
        kubeconfig. Only reads the Kubernetes API. Free and safe to retry. Takes about a second, longer with thousands
        of workloads. Next: get_cluster_queue_status if the cause is quota or the ClusterQueue.""",
        read_only=True,
        open_world=True,
    ),
    Tool(
        "explain_job_scheduling",
        explanations.explain_job_scheduling,
        "Explain why a job is not running",
        """Explain why Kueue has not started a job, with the numbers, whether waiting will help, and the fix. Follows
        the job to its Workload, queues, flavors, admission checks, pods and nodes. Needs a cluster with Kueue and a
        kubeconfig. Only reads the Kubernetes API. Free and safe to retry. Takes about a second, longer with thousands
        of workloads. Next: get_cluster_queue_status to see who holds the quota, or collect_must_gather_ocp_kueue if
        the cause is unknown.""",
        read_only=True,
        open_world=True,
    ),
    Tool(
        "collect_must_gather_ocp_kueue",
        bundles.collect_bundle,
        "Collect a Kueue debugging bundle",
        """Start collecting a Kueue debugging bundle on the hub, and return it at once with status running. Needs an
        operator's token. Method api only reads the cluster, and redacts. Method oc needs an admin's token and a
        configured image: it runs `oc adm must-gather`, which creates a privileged namespace and a cluster-admin
        binding until it ends, and is not redacted. Writes a new archive, kept for 7 days. Free. Takes seconds with
        api and minutes with oc. A retry is refused while it runs, and makes another bundle afterwards. Next:
        get_kueue_bundle with wait_seconds.""",
        read_only=False,
        idempotent=False,
        open_world=True,
    ),
    Tool(
        "get_kueue_bundle",
        bundles.get_bundle,
        "Get a Kueue debugging bundle",
        """Get a bundle's progress, its manifest of what was collected or failed, and its download path. Needs the id
        from collect_must_gather_ocp_kueue. Reads stored data and changes nothing. Free and safe to retry. Instant, or
        with wait_seconds it reports progress until the bundle is done. Next: give the user download_path; the
        command `clusterhub explain-queues` reads the archive.""",
        read_only=True,
        waits=True,
    ),
]
