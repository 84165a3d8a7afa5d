from clusterhub.api.routing import Route
from clusterhub.services import schedules

routes = [
    Route("GET", "/clusters/{id}/schedule", schedules.get_schedule),
    Route("PUT", "/clusters/{id}/schedule", schedules.set_schedule),
    Route("DELETE", "/clusters/{id}/schedule", schedules.remove_schedule),
]
