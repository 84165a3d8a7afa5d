from clusterhub.api.routing import Route
from clusterhub.services import setup

routes = [
    Route("POST", "/clusters/{id}/setups", setup.start_setup, status=202),
    Route("GET", "/setups/{id}", setup.get_setup),
]
