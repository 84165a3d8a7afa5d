from clusterhub.api.routing import Route
from clusterhub.services.schedulers import joining, overview

routes = [
    Route("GET", "/clusters/{id}/schedulers", overview.list_schedulers),
    Route("POST", "/clusters/{id}/discover", joining.add_listed_nodes),
]
