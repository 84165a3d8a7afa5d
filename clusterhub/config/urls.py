from django.urls import include, path

from clusterhub.api.routing import build_api
from clusterhub.discovery import modules_of

urlpatterns = [
    path("api/v1/", build_api().urls),
    *(path("", include(module)) for module in modules_of("clusterhub.web") if hasattr(module, "urlpatterns")),
]
handler404 = "clusterhub.web.pages.not_found"
handler500 = "clusterhub.web.pages.server_error"
