from clusterhub.api.routing import Route
from clusterhub.services.reports import operations

routes = [
    Route("POST", "/clusters/{id}/acceptances", operations.start_acceptance, status=202),
    Route("GET", "/acceptances/{id}", operations.get_acceptance),
    Route("POST", "/acceptances/{id}/cancel", operations.cancel_acceptance),
    Route("GET", "/runs/{id}/report", operations.get_report),
    Route("GET", "/runs/{id}/report.html", operations.download_report),
]
