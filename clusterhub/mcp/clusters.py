from pydantic import Field

from clusterhub.hosts import MAX_HOSTS
from clusterhub.mcp.replies import TEST_DETAIL
from clusterhub.mcp.tool import Tool
from clusterhub.services.access import workspaces
from clusterhub.services.clusters import nodes, reading
from clusterhub.services.readings import overview


class GetCluster(reading.GetCluster):
    node_limit: int = Field(
        32, ge=0, le=MAX_HOSTS, description="Most nodes to list one by one, 0 to 4096. Default: 32."
    )


tools = [
    Tool(
        "list_clusters",
        reading.list_clusters,
        "List clusters",
        """List the environment's GPU clusters, newest first, with status, hardware and hourly rate. Needs nothing.
        Reads stored data and changes nothing. Free, instant and safe to retry. Standalone machines are in
        list_instances. Next: get_cluster; if the list is empty, get_workspace names the other environments.""",
        read_only=True,
        items_as="clusters",
    ),
    Tool(
        "get_cluster",
        reading.get_cluster,
        "Get a cluster",
        """Get one cluster with the reason for its status, its nodes and its last test. Needs an id or name from
        list_clusters. Reads stored data and changes nothing. Free, instant and safe to retry. hosts_by_status has
        every status even where `nodes` is cut short. Next: compute_list_nodes for GPUs or for all the nodes of one
        status, or run_cluster_nccl_test.""",
        read_only=True,
        input=GetCluster,
        detail={"last_test": TEST_DETAIL},
    ),
    Tool(
        "list_instances",
        reading.list_instances,
        "List standalone machines",
        """List the environment's standalone machines, newest first; a cluster's nodes are never among them. Needs
        nothing. Reads stored data and changes nothing. Free, instant and safe to retry. Next: compute_inspect_node
        with node_id, or run_cluster_nccl_test with id.""",
        read_only=True,
        items_as="instances",
    ),
    Tool(
        "exclude_nodes",
        nodes.exclude_nodes,
        "Exclude or include nodes",
        """Exclude nodes from a cluster's tests and status, or take them back in. Needs an operator's token. Changes
        only the hub's record: the machines keep running and their scheduler is not told. Free, instant and safe to
        retry. Next: run_cluster_nccl_test, to check the rest.""",
        read_only=False,
        shown_as=reading.ClusterOutline,
    ),
    Tool(
        "refresh_cluster",
        overview.refresh_cluster,
        "Inspect every node now",
        """Inspect every node of a cluster now, as after a repair, and get the status that follows. Needs an id or name
        from list_clusters. Runs one read-only probe on each node over SSH; on nodes that Slurm closes to SSH, an
        operator's call takes a brief allocation. Free; takes seconds, longer if nodes hang. Safe to retry. Next:
        compute_cluster_overview or compute_list_nodes, which show the new readings.""",
        read_only=True,
        open_world=True,
        shown_as=reading.ClusterOutline,
    ),
    Tool(
        "get_workspace",
        workspaces.get_workspace,
        "Get the workspace",
        """Get the token's workspace and role, the names of its environments, and the public key with which the hub logs
        in to nodes. Needs nothing. Reads stored data and changes nothing. Free, instant and safe to retry. Next:
        list_clusters with one of those environments.""",
        read_only=True,
    ),
]
