from clusterhub.api.routing import Route
from clusterhub.services import nccl_tests, runs

routes = [
    Route("POST", "/clusters/{id}/tests", nccl_tests.start_test, status=202),
    Route("GET", "/clusters/{id}/tests", nccl_tests.list_tests, id_as="cluster"),
    Route("GET", "/tests", nccl_tests.list_tests),
    Route("GET", "/tests/{id}", nccl_tests.get_test),
    Route("POST", "/tests/{id}/cancel", nccl_tests.cancel_test),
    Route("GET", "/runs", runs.list_runs),
    Route("GET", "/runs/{id}", runs.get_run),
    Route("GET", "/runs/{id}/log", runs.download_log),
    Route("POST", "/runs/{id}/cancel", runs.cancel_run),
]
