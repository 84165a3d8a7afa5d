from clusterhub.api.routing import Route
from clusterhub.services.alerts import receivers

routes = [
    Route("GET", "/receivers", receivers.list_receivers),
    Route("POST", "/receivers", receivers.add_receiver, status=201),
    Route("DELETE", "/receivers/{id}", receivers.remove_receiver),
    Route("POST", "/receivers/{id}/test", receivers.try_receiver),
    Route("GET", "/alerts", receivers.list_alerts),
]
