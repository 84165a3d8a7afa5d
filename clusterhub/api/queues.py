from clusterhub.api.routing import Route
from clusterhub.services.queues import bundles, explanations

_NAMESPACE = "/clusters/{cluster}/namespaces/{namespace}"

routes = [
    Route("GET", "/clusters/{cluster}/queues", explanations.list_queues),
    Route("GET", "/clusters/{cluster}/cluster-queues/{cluster_queue_name}", explanations.get_cluster_queue_status),
    Route("GET", _NAMESPACE + "/local-queues/{local_queue_name}", explanations.explain_local_queue),
    Route("GET", _NAMESPACE + "/jobs/{job_name}", explanations.explain_job_scheduling),
    Route("POST", "/queues/explain", explanations.explain_files, max_bytes=128 * 2**20),
    Route("POST", "/clusters/{cluster}/bundles", bundles.collect_bundle, status=202),
    Route("GET", "/bundles/{id}", bundles.get_bundle),
    Route("GET", "/bundles/{id}/download", bundles.download_bundle),
]
