from django.urls import include, path, re_path

from clusterhub.api import monitoring
from clusterhub.api.routing import build_api, no_such_route
from clusterhub.discovery import modules_of

urlpatterns = [
    path("api/v1/", build_api().urls),
    *monitoring.urlpatterns,
    re_path(r"^api/", no_such_route),
    *(path("", include(module)) for module in modules_of("clusterhub.web") if hasattr(module, "urlpatterns")),
]
handler404 = "clusterhub.web.pages.not_found"
handler500 = "clusterhub.web.pages.server_error"
