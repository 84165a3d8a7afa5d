"""A simulated Kubernetes API on loopback: discovery, paged lists and simple selectors. It changes nothing."""

import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from clusterhub.lab.stuck_queues import STUCK_QUEUES, stuck_queues
from clusterhub.schedulers.kubernetes import Object

__all__ = ["STUCK_QUEUES", "running_kubernetes"]

_KUEUE_KINDS = ("ClusterQueue", "LocalQueue", "ResourceFlavor", "Workload")


@contextmanager
def running_kubernetes(objects: Iterable[Object] | None = None) -> Iterator[str]:
    """Serves the objects, by default the stuck queues, and gives the text of a kubeconfig for them."""
    with _Server(stuck_queues() if objects is None else objects) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield json.dumps(
                {
                    "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
                    "clusters": [{"name": "lab", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
                    "users": [{"name": "lab", "user": {"token": server.token}}],
                }
            )
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    def __init__(self, objects: Iterable[Object]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.token = secrets.token_hex()
        self.objects: dict[str, list[Object]] = defaultdict(list)
        self.kinds: dict[str, set[str]] = defaultdict(set)
        for item in objects:
            self.objects[_plural(item["kind"])].append(item)
            self.kinds[item["apiVersion"]].update(
                [item["kind"], *(_KUEUE_KINDS if "kueue" in item["apiVersion"] else ())]
            )

    def answer(self, path: str, query: dict[str, str]) -> Object | None:
        match path.strip("/").split("/"):
            case ["apis", group]:
                versions = [name.partition("/")[2] for name in self.kinds if name.startswith(f"{group}/")]
                return {"versions": [{"version": version} for version in versions]} if versions else None
            case ["apis", group, version]:
                kinds = sorted(self.kinds.get(f"{group}/{version}", ()))
                return {"resources": [{"name": _plural(kind), "kind": kind} for kind in kinds]}
            case ["api", _, plural] | ["apis", _, _, plural]:
                return self._page(plural, None, query)
            case ["api", _, "namespaces", namespace, plural] | ["apis", _, _, "namespaces", namespace, plural]:
                return self._page(plural, namespace, query)
        return None

    def _page(self, plural: str, namespace: str | None, query: dict[str, str]) -> Object:
        items = self.objects.get(plural, [])
        if namespace or "fieldSelector" in query or "labelSelector" in query:
            items = [
                item
                for item in items
                if namespace in (None, item["metadata"].get("namespace")) and _selected(item, query)
            ]
        start = int(query.get("continue", 0))
        end = start + int(query.get("limit", len(items)))
        return {"items": items[start:end], "metadata": {"continue": str(end) if end < len(items) else ""}}


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if not secrets.compare_digest(
            self.headers.get("Authorization", "").encode(), f"Bearer {self.server.token}".encode()
        ):
            self._send(401, _status("Unauthorized"))
        elif (answer := self.server.answer(url.path, dict(parse_qsl(url.query)))) is None:
            self._send(404, _status("the simulated API does not serve this"))
        else:
            self._send(200, answer)

    def do_POST(self) -> None:
        self.rfile.read(min(int(self.headers.get("Content-Length", 0)), 2**20))
        self._send(405, _status("the lab's Kubernetes API is simulated and read-only. Test one of the other clusters"))

    do_DELETE = do_PATCH = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _send(self, status: int, body: Object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def _selected(item: Object, query: dict[str, str]) -> bool:
    values = {
        "status.phase": item.get("status", {}).get("phase", ""),
        "spec.nodeName": item["spec"].get("nodeName", ""),
        **item["metadata"].get("labels", {}),
    }
    terms = [
        term.partition("=")
        for name in ("fieldSelector", "labelSelector")
        for term in query.get(name, "").split(",")
        if term
    ]
    return all((values.get(key.removesuffix("!")) == wanted) != key.endswith("!") for key, _, wanted in terms)


def _plural(kind: str) -> str:
    return f"{kind.lower()}s"


def _status(message: str) -> Object:
    return {"kind": "Status", "message": message}
