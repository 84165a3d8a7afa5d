"""Each node's GPUs, the pods that hold them, and whether the scheduler would start more there."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from clusterhub.probes.scheduler_view import SchedulerView
from clusterhub.schedulers.kubernetes.resources import Object, pod_requests, quantity
from clusterhub.schedulers.settings import SchedulerSettings

COMMAND = "kubectl get nodes,pods --all-namespaces"
UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!="
GPU_DRIVER = "gpu.nvidia.com"

_GPU_RESOURCE = re.compile(r"nvidia\.com/(gpu(\.shared)?|mig-.+)|amd\.com/gpu")
# These keep pods without GPUs away; they reserve the node for nobody.
_USUAL_TAINTS = {
    "nvidia.com/gpu",
    "amd.com/gpu",
    "sku",
    "kubernetes.io/arch",
    "cloud.google.com/gke-spot",
    "kubernetes.azure.com/scalesetpriority",
}
_MAX_HOLDERS = 16


@dataclass
class KubernetesNode:
    node: Object
    requested: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    holders: list[str] = field(default_factory=list)
    devices: dict[str, str] = field(default_factory=dict)
    """What is offered through dynamic resource allocation: gpu or mig, by the device's name."""
    claimed: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return str(self.node["metadata"]["name"])

    @property
    def labels(self) -> dict[str, str]:
        return self.node["metadata"].get("labels") or {}

    @property
    def addresses(self) -> list[str]:
        return [entry["address"] for entry in self._status.get("addresses") or []]

    @property
    def ssh_address(self) -> str:
        entries = self._status.get("addresses") or []
        return str(next((entry["address"] for entry in entries if entry["type"] == "InternalIP"), self.name))

    @property
    def gpus_total(self) -> int:
        return max(self.capacity, sum(self.allocatable.values()), len(self.devices))

    @property
    def offers_dynamic_gpus(self) -> bool:
        return "gpu" in self.devices.values()

    @property
    def allocatable(self) -> dict[str, int]:
        return _gpus(self._status.get("allocatable") or {})

    @property
    def capacity(self) -> int:
        return sum(_gpus(self._status.get("capacity") or {}).values())

    @property
    def is_ready(self) -> bool:
        conditions = self._status.get("conditions") or []
        return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)

    @property
    def is_cordoned(self) -> bool:
        return bool((self.node.get("spec") or {}).get("unschedulable"))

    @property
    def barring_taints(self) -> list[Object]:
        taints = (self.node.get("spec") or {}).get("taints") or []
        return [taint for taint in taints if taint.get("effect") != "PreferNoSchedule"]

    @property
    def _status(self) -> Object:
        return self.node.get("status") or {}


def read_nodes(
    nodes: Iterable[Object], pods: Iterable[Object], slices: Iterable[Object] = (), claims: Iterable[Object] = ()
) -> dict[str, KubernetesNode]:
    """Pods are read one at a time and not kept, since a large cluster has many."""
    found = {node["metadata"]["name"]: KubernetesNode(node) for node in nodes}
    for pod in pods:
        node = found.get(pod["spec"].get("nodeName"))
        if node and not is_finished(pod) and (gpus := _gpus(pod_requests(pod["spec"]))):
            node.holders.append(f"pod {_full_name(pod)}")
            # A request that Kubernetes has turned into a claim is counted with the claims.
            as_claim = (pod.get("status") or {}).get("extendedResourceClaimStatus")
            for resource, count in () if as_claim else gpus.items():
                node.requested[resource] += count
    pools = {}
    for spec in (item["spec"] for item in slices):
        if spec.get("driver") == GPU_DRIVER and (node := found.get(spec.get("nodeName"))):
            node.devices |= _devices(spec)
            pools[spec["pool"]["name"]] = node
    for claim in claims:
        allocation = (claim.get("status") or {}).get("allocation") or {}
        for result in (allocation.get("devices") or {}).get("results") or []:
            if result["driver"] == GPU_DRIVER and not result.get("adminAccess") and (node := pools.get(result["pool"])):
                node.claimed.add(result["device"])
                node.holders.append(f"claim {_full_name(claim)}")
    return found


def is_finished(pod: Object) -> bool:
    """A finished pod keeps its requests and holds nothing. A pending or terminating one still holds them."""
    return (pod.get("status") or {}).get("phase") in ("Succeeded", "Failed")


def kubernetes_view(node: KubernetesNode, settings: SchedulerSettings) -> SchedulerView:
    held = sum(node.requested.values()) + len(node.claimed)
    counts = [f"{name}: {node.requested.get(name, 0)} requested of {count}" for name, count in node.allocatable.items()]
    counts += [f"{GPU_DRIVER}: {len(node.claimed)} claimed of {len(node.devices)}"] if node.devices else []
    return SchedulerView(
        scheduler="kubernetes",
        node_name=node.name,
        state=("Ready" if node.is_ready else "NotReady") + (",SchedulingDisabled" if node.is_cordoned else ""),
        unavailable=_closed_because(node, settings),
        responding=node.is_ready,
        gpu_type=node.labels.get("nvidia.com/gpu.product", "").replace("-", " ") or None,
        gpus_total=node.gpus_total,
        gpus_held=held,
        holders=list(dict.fromkeys(node.holders))[:_MAX_HOLDERS],
        command=COMMAND,
        evidence="; ".join([*counts, *(f"taint {_taint(taint)}" for taint in node.barring_taints)])[:1000],
    )


def _closed_because(node: KubernetesNode, settings: SchedulerSettings) -> str | None:
    if node.is_cordoned:
        return "cordoned"
    if not node.is_ready:
        return "not ready"
    tolerated = _USUAL_TAINTS | set((settings.kubernetes_tolerations or "").replace(",", " ").split())
    if taints := [_taint(taint) for taint in node.barring_taints if taint["key"] not in tolerated]:
        return f"tainted {', '.join(taints)}"
    if (withdrawn := node.capacity - sum(node.allocatable.values())) > 0:
        return f"short of GPUs: its device plug-in has withdrawn {withdrawn} of {node.capacity} as unhealthy"
    return None


def _gpus(amounts: Mapping[str, object]) -> dict[str, int]:
    counts = {name: int(quantity(amount)) for name, amount in amounts.items() if _GPU_RESOURCE.fullmatch(name)}
    return {name: count for name, count in counts.items() if count}


def _devices(resource_slice: Object) -> dict[str, str]:
    """Without the other ways in which the same GPUs are offered: for passthrough, or as slices made on demand."""
    found = {}
    for device in resource_slice.get("devices") or []:
        fields = device.get("basic") or device  # v1beta1 has them one level down.
        kind = ((fields.get("attributes") or {}).get("type") or {}).get("string", "gpu")
        if kind == "gpu" or (kind == "mig" and not fields.get("consumesCounters")):
            found[device["name"]] = kind
    return found


def _taint(taint: Object) -> str:
    return f"{taint['key']}{'=' + taint['value'] if taint.get('value') else ''}:{taint.get('effect')}"


def _full_name(item: Object) -> str:
    return f"{item['metadata'].get('namespace')}/{item['metadata']['name']}"
