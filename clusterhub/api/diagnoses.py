from clusterhub.api.routing import Route
from clusterhub.services.diagnosis import operations

routes = [
    Route("POST", "/clusters/{id}/diagnoses", operations.start_diagnosis, status=202),
    Route("GET", "/diagnoses/{id}", operations.get_diagnosis),
    Route("GET", "/diagnoses/{id}/readings", operations.list_readings),
    Route("GET", "/diagnoses/{id}/hostfile", operations.download_hostfile),
    Route("GET", "/diagnoses/{id}/slurm-exclude", operations.download_exclude_list),
    Route("POST", "/diagnoses/{id}/cancel", operations.cancel_diagnosis),
    Route("POST", "/diagnoses/{id}/retest", operations.exclude_and_retest, status=202),
]
