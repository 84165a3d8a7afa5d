from clusterhub.errors import HubError, NotFound, Unreachable


class KubernetesError(HubError):
    """The API refused a request. The refusal is the cluster's, so it must not read as the hub's own 401 or 403."""

    code = "kubernetes_error"
    http_status = 424


class KubernetesForbidden(KubernetesError):
    code = "kubernetes_forbidden"


class KubernetesNotFound(KubernetesError, NotFound):
    code = "kubernetes_not_found"
    http_status = 404


class KubernetesUnreachable(KubernetesError, Unreachable):
    code = "kubernetes_unreachable"
    retryable = True
