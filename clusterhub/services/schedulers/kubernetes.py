"""Asking Kubernetes, and holding its GPUs with placeholder pods."""

import secrets
import time
from collections.abc import Sequence
from functools import cached_property

from clusterhub.errors import Conflict, HubError, Unreachable
from clusterhub.remote.kubernetes import NODES, PODS, Kubernetes, Resource
from clusterhub.remote.ssh import fan_out
from clusterhub.schedulers.kubernetes import Object, placeholder
from clusterhub.schedulers.kubernetes.nodes import GPU_DRIVER, UNFINISHED_PODS, KubernetesNode, read_nodes
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.schedulers.claims import Claim

_RECHECK_SECONDS = 5
_DYNAMIC = "resource.k8s.io"
_CLAIM_REMOVAL_SECONDS = 20


def ask_kubernetes(api: Kubernetes) -> dict[str, KubernetesNode]:
    nodes = list(api.list(NODES))
    dynamic = api.discover(_DYNAMIC)
    slices = (
        list(api.list(dynamic["ResourceSlice"], fields=f"spec.driver={GPU_DRIVER}"))
        if "ResourceSlice" in dynamic
        else []
    )
    claims = api.list(dynamic["ResourceClaim"]) if slices else ()
    return read_nodes(nodes, api.list(PODS, fields=UNFINISHED_PODS), slices, claims)


class Placeholders:
    """The placeholder pods of one owner, which has one run at a time."""

    def __init__(self, api: Kubernetes, owner: str, settings: SchedulerSettings) -> None:
        self.api, self.owner, self.settings = api, owner, settings
        self.namespace = settings.kubernetes_namespace or "default"
        self._label = f"{placeholder.OWNER_LABEL}={owner}"

    def pods(self) -> list[Object]:
        return list(self.api.list(PODS, self.namespace, labels=self._label))

    def create(self, node: KubernetesNode, seconds: int) -> None:
        name = f"clusterhub-hold-{secrets.token_hex(5)}"
        pod = placeholder.placeholder_pod(node, name, self.owner, self.settings, seconds)
        pod = self.api.create(PODS, pod, self.namespace)
        if node.offers_dynamic_gpus:
            self.api.create(self._claims, placeholder.placeholder_claim(pod, self._claims.api_version), self.namespace)

    def remove(self, pods: Sequence[Object]) -> None:
        names = [pod["metadata"]["name"] for pod in pods]
        results = fan_out(names, lambda name: self.api.delete(PODS, name, self.namespace, grace_seconds=0))
        _raise_first([result for _, result in results])
        # Their claims go a moment later, and until then the next run would find the GPUs allocated.
        deadline = time.monotonic() + _CLAIM_REMOVAL_SECONDS
        while any(pod["spec"].get("resourceClaims") for pod in pods) and time.monotonic() < deadline:
            if not any(self.api.list(self._claims, self.namespace, labels=self._label)):
                return
            time.sleep(0.2)

    @cached_property
    def _claims(self) -> Resource:
        return self.api.discover(_DYNAMIC)["ResourceClaim"]


class KubernetesClaim(Claim):
    title = "Kubernetes"

    def __init__(self, placeholders: Placeholders, nodes: Sequence[KubernetesNode], seconds: int) -> None:
        self._placeholders, self._nodes, self._seconds = placeholders, nodes, seconds
        self.description = f"# Placeholder pods in namespace {placeholders.namespace} hold the GPUs."
        self._pods: list[Object] = []
        self._granted_at: float | None = None

    def submit(self) -> None:
        results = fan_out(self._nodes, lambda node: self._placeholders.create(node, self._seconds))
        _raise_first([result for _, result in results])

    def poll(self) -> bool:
        if self._granted_at and time.monotonic() - self._granted_at < _RECHECK_SECONDS:
            return True
        try:
            self._pods = self._placeholders.pods()
        except Unreachable:  # The pods hold on while the API is away.
            return self._granted_at is not None
        if sum(not placeholder.has_ended(pod) for pod in self._pods) < len(self._nodes):
            said = next(filter(None, ((pod.get("status") or {}).get("message") for pod in self._pods)), "")
            raise Conflict(f"A placeholder pod was evicted, deleted or stopped. {said[:500]}".strip(), code="hold_lost")
        if all(map(placeholder.is_bound, self._pods)):
            self._granted_at = time.monotonic()
        return self._granted_at is not None

    def pending_reason(self) -> str:
        reasons = (placeholder.pending_reason(pod) for pod in self._pods if not placeholder.is_bound(pod))
        return next(reasons, "its API does not answer").rstrip(".")

    def release(self) -> None:
        self._placeholders.remove(self._placeholders.pods())


def _raise_first(results: Sequence[HubError | None]) -> None:
    if error := next(filter(None, results), None):
        raise error
