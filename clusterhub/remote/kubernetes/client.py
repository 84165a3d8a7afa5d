import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

from clusterhub.errors import Forbidden, HubError, Invalid, TooLarge
from clusterhub.remote.kubernetes.errors import (
    KubernetesError,
    KubernetesForbidden,
    KubernetesNotFound,
    KubernetesUnreachable,
)
from clusterhub.remote.kubernetes.kubeconfig import local_access, minimal

Object = dict[str, Any]

PAGE_SIZE = 500
MAX_PAGES = 1_000
MAX_REPLY_BYTES = 128 * 2**20
CONNECT_SECONDS = 5
READ_SECONDS = 30


@dataclass(frozen=True)
class Resource:
    plural: str
    kind: str
    group: str = ""
    version: str = "v1"

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        parts = ["apis", self.group] if self.group else ["api"]
        parts += [self.version, *(["namespaces", namespace] if namespace is not None else []), self.plural]
        return _path(*parts, *([name] if name is not None else []))


NODES = Resource("nodes", "Node")
PODS = Resource("pods", "Pod")
NAMESPACES = Resource("namespaces", "Namespace")


class Kubernetes:
    """One cluster's API. Close it, or use it as a context manager.

    `trusted` says that the instance administrator chose this access. Only then may `kubeconfig` be None, for the hub
    account's own, or run a program or name a local file.
    """

    def __init__(self, kubeconfig: str | None, *, trusted: bool = False) -> None:
        if not trusted and (reason := local_access(kubeconfig) if kubeconfig else "is the hub account's own"):
            raise Forbidden(
                f"This kubeconfig {reason}, so only the instance administrator may use it.",
                hint="Use a kubeconfig that holds a service account's token and the cluster's certificate.",
            )
        # The import takes a second, which a hub without Kubernetes should not pay at start-up.
        from kubernetes import client, config

        self._folder = tempfile.TemporaryDirectory(prefix="clusterhub-kube-")
        self._config = minimal(kubeconfig, Path(self._folder.name)) if kubeconfig else None
        settings = client.Configuration()
        try:
            if self._config:
                config.load_kube_config_from_dict(self._config, client_configuration=settings, persist_config=False)
            elif any(Path(p).expanduser().is_file() for p in config.KUBE_CONFIG_DEFAULT_LOCATION.split(":")):
                config.load_kube_config(client_configuration=settings, persist_config=False)
            else:
                config.load_incluster_config(client_configuration=settings)
            # Also stops redirects, which would carry a request to a server that nobody configured.
            settings.retries = False
            self._api = client.ApiClient(settings)
        except Exception as error:  # The client raises whatever a malformed field happens to cause.
            self._folder.cleanup()
            whose = "The kubeconfig" if kubeconfig else "The hub account's kubeconfig"
            raise Invalid(f"{whose} cannot be used: {error}", hint="Add one in the cluster's settings.") from None
        self.server: str = settings.host

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.close()
        self._folder.cleanup()

    def kubeconfig_file(self) -> Path | None:
        """A private file for programs such as `oc`, which lasts until `close`. None for the hub account's own."""
        if self._config is None:
            return None
        file = Path(self._folder.name, "kubeconfig")
        file.write_text(json.dumps(self._config))
        return file

    def discover(self, group: str) -> dict[str, Resource]:
        """The group's resources by kind, each in the most preferred version that serves it. Empty if not installed."""
        found: dict[str, Resource] = {}
        for version in (entry["version"] for entry in self._discovered("versions", group)):
            for entry in self._discovered("resources", group, version):
                if "/" not in entry["name"]:
                    found.setdefault(entry["kind"], Resource(entry["name"], entry["kind"], group, version))
        return found

    def list(
        self, resource: Resource, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> Iterator[Object]:
        """The objects that match the selectors, fetched a page at a time, from all namespaces if none is given."""
        query = {"limit": PAGE_SIZE, "labelSelector": labels, "fieldSelector": fields}
        for _ in range(MAX_PAGES):
            page = self._json("GET", resource.path(namespace), _action("list", resource, namespace), query)
            for item in page.get("items") or []:
                # Lists of built-in kinds leave these out of their items.
                yield {"apiVersion": resource.api_version, "kind": resource.kind, **item}
            query["continue"] = (page.get("metadata") or {}).get("continue")
            if not query["continue"]:
                return
        raise TooLarge(f"The cluster has more than {MAX_PAGES * PAGE_SIZE:,} {resource}, the limit.")

    def get(self, resource: Resource, name: str, namespace: str | None = None) -> Object | None:
        try:
            return self._json("GET", resource.path(namespace, name), _action("get", resource, namespace))
        except KubernetesNotFound:
            return None

    def create(self, resource: Resource, body: Object, namespace: str | None = None) -> Object:
        return self._json("POST", resource.path(namespace), _action("create", resource, namespace), body=body)

    def patch(
        self, resource: Resource, name: str, changes: Object, namespace: str | None = None, *, status: bool = False
    ) -> Object:
        """Applies a JSON merge patch to the object, or to its status."""
        path = resource.path(namespace, name) + ("/status" if status else "")
        return self._json("PATCH", path, _action("patch", resource, namespace), body=changes)

    def delete(
        self, resource: Resource, name: str, namespace: str | None = None, *, grace_seconds: int | None = None
    ) -> None:
        """Deletes the object, if it is still there."""
        path, query = resource.path(namespace, name), {"gracePeriodSeconds": grace_seconds}
        try:
            self._request("DELETE", path, _action("delete", resource, namespace), query)
        except KubernetesNotFound:
            return

    def log(self, namespace: str, pod: str, container: str, *, lines: int, previous: bool = False) -> str:
        """The last lines that a container printed."""
        query = {"container": container, "tailLines": lines, "previous": "true" if previous else ""}
        reply = self._request("GET", PODS.path(namespace, pod) + "/log", _action("get", "pods/log", namespace), query)
        return reply.decode(errors="replace")

    def _discovered(self, what: str, group: str, *version: str) -> Sequence[Object]:
        # While CRDs are being installed or upgraded, a version can be listed and not served.
        try:
            return self._json("GET", _path("apis", group, *version), f"discover {group}").get(what) or []
        except KubernetesNotFound:
            return []

    def _json(
        self, method: str, path: str, action: str, query: Object | None = None, body: Object | None = None
    ) -> Object:
        if (reply := _object(self._request(method, path, action, query, body))) is None:
            raise KubernetesError(f"{self.server} did not answer as a Kubernetes API does.", hint="Check its address.")
        return reply

    def _request(
        self, method: str, path: str, action: str, query: Object | None = None, body: Object | None = None
    ) -> bytes:
        from kubernetes.client import ApiException
        from urllib3.exceptions import HTTPError

        if parameters := {key: value for key, value in (query or {}).items() if value not in (None, "")}:
            path += f"?{urlencode(parameters)}"
        headers = {
            "Accept": "application/json, */*",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        try:
            request = self._api.param_serialize(
                method, path, header_params=headers, body=body, auth_settings=["BearerToken"]
            )
            with self._api.call_api(*request, _request_timeout=(CONNECT_SECONDS, READ_SECONDS)).response as response:
                reply: bytes = response.read(MAX_REPLY_BYTES + 1)
        except (HTTPError, ApiException, OSError) as error:
            reason = str(error.__cause__ or getattr(error, "reason", None) or error)
            raise KubernetesUnreachable(
                f"The Kubernetes API at {self.server} did not answer: {' '.join(reason.split())[:300]}.",
                hint="Check that the hub can reach it, and the server and certificates in the kubeconfig.",
            ) from None
        except ValueError:  # Its text would show the token.
            raise Invalid("The kubeconfig's token has a line break or another character that is not allowed.") from None
        if len(reply) > MAX_REPLY_BYTES:
            raise TooLarge(f"The API's reply to '{action}' is larger than {MAX_REPLY_BYTES // 2**20} MiB, the limit.")
        if response.status >= 300:
            raise _refusal(response.status, reply, action)
        return reply


def _path(*parts: str) -> str:
    if any(part in ("", ".", "..") for part in parts):
        raise Invalid("A Kubernetes name cannot be empty, or only dots.")
    return "".join(f"/{quote(part, safe='')}" for part in parts)


def _action(verb: str, resource: Resource | str, namespace: str | None) -> str:
    return f"{verb} {resource}" + (f" in namespace {namespace}" if namespace else "")


def _object(reply: bytes) -> Object | None:
    try:
        value = json.loads(reply)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _refusal(status: int, reply: bytes, action: str) -> HubError:
    # Only a Kubernetes Status is quoted, so the hub cannot be used to read some other server's pages.
    body = _object(reply) or {}
    said = str(body.get("message", ""))[:500] if body.get("kind") == "Status" else ""
    if status == 401:
        return KubernetesError(
            "The Kubernetes API did not accept the kubeconfig's credentials.",
            hint="They may have expired. Replace the kubeconfig in the cluster's settings.",
            code="kubernetes_login_denied",
        )
    # Quotas and admission policies answer 403 as well, and no permission would cure those.
    if status == 403 and " cannot " in said:
        return KubernetesForbidden(
            f"The kubeconfig's account lacks the permission to {action}.",
            hint="Grant it. The roles in deploy/kubernetes-rbac.yaml hold all that ClusterHub needs.",
        )
    message = f"The Kubernetes API could not {action}: {said or f'HTTP {status}'}"
    if status == 404:
        return KubernetesNotFound(message)
    if status in (410, 429) or status >= 500:
        return KubernetesUnreachable(message, hint="Try again shortly.")
    return KubernetesError(message, code="kubernetes_conflict" if status == 409 else None)
