from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.urls import path

from clusterhub.api.routing import Bearer, Route, error_response
from clusterhub.services import monitoring


def health(request: HttpRequest) -> JsonResponse:
    """Needs no token, and so tells nothing but whether the hub can work."""
    checks = monitoring.health()
    return JsonResponse({"ok": all(checks.values())} | checks, status=200 if all(checks.values()) else 503)


def metrics(request: HttpRequest) -> HttpResponseBase:
    try:
        return monitoring.get_metrics.call(Bearer()(request), {}).response()
    except Exception as error:
        return error_response(request, error)


routes = [Route("GET", "/metrics", monitoring.get_metrics)]
# Where monitoring systems look by default.
urlpatterns = [path("health", health, name="health"), path("metrics", metrics, name="metrics")]
