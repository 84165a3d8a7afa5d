from pydantic import AliasChoices, Field

from clusterhub.api.routing import Route
from clusterhub.services.clusters import host_keys, lifecycle, nodes, reading
from clusterhub.services.paging import Page


class ClusterList(Page[reading.ClusterLine]):
    clusters: list[reading.ClusterLine] = Field(
        validation_alias=AliasChoices("clusters", "items"), description="`items` again, under the name that MCP uses."
    )


routes = [
    Route("GET", "/clusters", reading.list_clusters, shown_as=ClusterList),
    Route("POST", "/clusters", lifecycle.create_cluster, status=201),
    Route("GET", "/clusters/{id}", reading.get_cluster),
    Route("PATCH", "/clusters/{id}", lifecycle.change_cluster),
    Route("DELETE", "/clusters/{id}", lifecycle.retire_cluster, status=202),
    Route("GET", "/clusters/{id}/settings", reading.get_cluster_settings),
    Route("POST", "/clusters/{id}/retry", lifecycle.retry_cluster),
    Route("GET", "/clusters/{id}/host-keys", host_keys.list_host_keys),
    Route("POST", "/clusters/{id}/host-keys/accept", host_keys.accept_host_keys),
    Route("POST", "/clusters/{id}/nodes", nodes.add_nodes),
    Route("POST", "/clusters/{id}/nodes/remove", nodes.remove_nodes),
    Route("POST", "/clusters/{id}/nodes/exclude", nodes.exclude_nodes),
    Route("PATCH", "/nodes/{id}", nodes.change_node),
    Route("GET", "/instances", reading.list_instances),
    Route("POST", "/instances", lifecycle.create_instance, status=201),
]
