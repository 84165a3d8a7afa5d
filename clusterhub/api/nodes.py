from clusterhub.api.routing import Route
from clusterhub.services.readings import nodes, overview, selftest

routes = [
    Route("GET", "/nodes", nodes.list_nodes),
    Route("GET", "/clusters/{id}/nodes", nodes.list_nodes, id_as="cluster"),
    Route("GET", "/nodes/{node_id}/inspection", nodes.inspect_node),
    Route("POST", "/clusters/{id}/refresh", overview.refresh_cluster),
    Route("GET", "/clusters/{id}/overview", overview.get_cluster_overview),
    Route("POST", "/nodes/{node_id}/selftest", selftest.selftest_node),
    Route("POST", "/clusters/{id}/selftest", selftest.selftest_cluster),
]
