from clusterhub.api.routing import Route
from clusterhub.services.verdicts import comparing, exporting, importing, standards, trend

routes = [
    Route("POST", "/tests/import", importing.import_log, status=201, max_bytes=120 * 2**20, text_field="log"),
    Route("POST", "/tests/{id}/hardware", importing.describe_hardware),
    Route("DELETE", "/tests/{id}", importing.delete_import),
    Route("GET", "/tests/{id}/export", exporting.export_test),
    Route("GET", "/tests/compare", comparing.compare_tests),
    Route("GET", "/tests/compare/export", exporting.export_comparison),
    Route("GET", "/clusters/{id}/standard", standards.get_standard),
    Route("PATCH", "/clusters/{id}/standard", standards.set_standard),
    Route("PUT", "/clusters/{id}/baseline", standards.set_baseline),
    Route("GET", "/clusters/{id}/trend", trend.get_trend),
    Route("GET", "/clusters/{id}/trend/export", exporting.export_trend),
]
