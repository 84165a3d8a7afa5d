from clusterhub.api.routing import Route
from clusterhub.services.schedulers import discovery, overview

routes = [
    Route("GET", "/clusters/{id}/schedulers", overview.list_schedulers),
    Route("POST", "/clusters/{id}/discover", discovery.add_listed_nodes),
]
