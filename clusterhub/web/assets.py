"""Static files, straight from the installed packages, so that there is no step to collect them."""

import functools
import gzip
import importlib.util
import mimetypes
from pathlib import Path

from django.contrib.staticfiles import finders
from django.core.exceptions import SuspiciousFileOperation
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path
from django.utils.cache import get_conditional_response


def asset(request: HttpRequest, name: str) -> HttpResponse:
    file = _find(name)
    version = file.stat().st_mtime_ns
    headers = {"ETag": f'W/"{version}"', "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if unchanged := get_conditional_response(request, headers["ETag"]):
        return HttpResponse(status=unchanged.status_code, headers=headers)
    content_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(_compressed(file, version), content_type, headers=headers | {"Content-Encoding": "gzip"})
    return HttpResponse(file.read_bytes(), content_type, headers=headers)


def _find(name: str) -> Path:
    if name == "plotly.min.js" and (plotly := importlib.util.find_spec("plotly")):
        return Path(str(plotly.origin)).parent / "package_data" / name
    try:
        found = finders.find(name)
    except (SuspiciousFileOperation, ValueError):
        found = None
    if not found or not Path(found).is_file():
        raise Http404
    return Path(found)


@functools.lru_cache(maxsize=64)
def _compressed(file: Path, version: int) -> bytes:
    return gzip.compress(file.read_bytes(), compresslevel=5)


urlpatterns = [path("static/<path:name>", asset, name="asset")]
