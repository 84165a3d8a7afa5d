"""Kubernetes and Kueue objects, as their controllers would leave them. They pass Kueue's v1beta2 schemas."""

import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

from clusterhub.kueue.objects import GROUP, QUEUE_LABEL
from clusterhub.schedulers.kubernetes import Object

GPU = "nvidia.com/gpu"
POOL = "pool"
CPUS_PER_GPU = 8
_API_VERSIONS = {"Namespace": "v1", "Node": "v1", "Pod": "v1", "Job": "batch/v1"}


def minutes_ago(minutes: float) -> str:
    return f"{datetime.now(UTC) - timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def make(
    kind: str, full_name: str, spec: Object, status: Object | None = None, age: float = 5000, **metadata: Any
) -> Object:
    """`full_name` is name or namespace/name, and `age` is in minutes."""
    namespace, _, name = full_name.rpartition("/")
    metadata |= {"name": name, "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{full_name}"))}
    metadata |= {"creationTimestamp": minutes_ago(age), **({"namespace": namespace} if namespace else {})}
    made = {"apiVersion": _API_VERSIONS.get(kind, f"{GROUP}/v1beta2"), "kind": kind, "metadata": metadata, "spec": spec}
    return made | ({"status": status} if status else {})


def condition(type_: str, true: bool, reason: str, message: str = "") -> Object:
    return {
        "type": type_,
        "status": str(true),
        "reason": reason,
        "message": message,
        "lastTransitionTime": minutes_ago(9),
    }


def refused(message: str, reason: str = "Pending") -> Object:
    return condition("QuotaReserved", False, reason, message)


def no_flavor(*clauses: str) -> Object:
    return refused(f"couldn't assign flavors to pod set main: {', '.join(clauses)}")


def node(name: str, pool: str, *, healthy_gpus: int = 8, cordoned: bool = False) -> Object:
    status = {
        "capacity": {GPU: "8", "cpu": "128"},
        "allocatable": {GPU: str(healthy_gpus), "cpu": "128"},
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "conditions": [condition("Ready", True, "KubeletReady")],
    }
    return make("Node", name, {"unschedulable": cordoned}, status, labels={POOL: pool})


def flavor(name: str, **spec: Any) -> Object:
    return make("ResourceFlavor", name, {"nodeLabels": {POOL: name}, **spec})


def quotas(gpus_by_flavor: dict[str, int], **limits: int) -> list[Object]:
    """`limits` are borrowingLimit and lendingLimit, in GPUs."""
    flavors = [
        {
            "name": name,
            "resources": [
                {"name": GPU, "nominalQuota": gpus, **limits},
                {"name": "cpu", "nominalQuota": gpus * CPUS_PER_GPU * 2},
            ],
        }
        for name, gpus in gpus_by_flavor.items()
    ]
    return [{"coveredResources": [GPU, "cpu"], "flavors": flavors}]


def cluster_queue(name: str, groups: list[Object], active: Object | None = None, **spec: Any) -> Object:
    status = {"conditions": [active or condition("Active", True, "Ready", "Can admit new workloads")]}
    return make("ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups, **spec}, status)


def local_queue(full_name: str, cluster_queue_name: str, **spec: Any) -> Object:
    return make("LocalQueue", full_name, {"clusterQueue": cluster_queue_name, **spec})


def pod_spec(gpus: int, requests: Object | None = None, **spec: Any) -> Object:
    wanted = {GPU: str(gpus), "cpu": str(gpus * CPUS_PER_GPU), **(requests or {})}
    container = {"name": "train", "image": "trainer", "resources": {"requests": wanted, "limits": wanted}}
    return {"restartPolicy": "Never", "containers": [container], **spec}


def job(full_name: str, queue: str, gpus: int, age: float = 30, **pod: Any) -> Object:
    """Eight GPUs to a pod, or one pod with fewer."""
    spec = {"suspend": True, "parallelism": max(1, gpus // 8), "template": {"spec": pod_spec(min(gpus, 8), **pod)}}
    return make("Job", full_name, spec, age=age, labels={QUEUE_LABEL: queue} if queue else {})


def workload(owner: Object, *conditions: Object, spec: Object | None = None, **status: Any) -> Object:
    about = owner["metadata"]
    pod_set = {"name": "main", "count": owner["spec"]["parallelism"], "template": owner["spec"]["template"]}
    made = make(
        "Workload",
        f"{about['namespace']}/job-{about['name']}-{about['uid'][:5]}",
        {"queueName": about["labels"][QUEUE_LABEL], "priority": 0, "podSets": [pod_set], **(spec or {})},
        ({"conditions": list(conditions)} if conditions else {}) | status,
        ownerReferences=[_reference(owner)],
    )
    made["metadata"]["creationTimestamp"] = about["creationTimestamp"]
    return made


def reserved(owner: Object, queue: str, flavor_name: str, *conditions: Object, **status: Any) -> Object:
    pods, each = (
        owner["spec"]["parallelism"],
        owner["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"],
    )
    usage = {resource: str(int(value) * pods) for resource, value in each.items()}
    assignment = {"name": "main", "count": pods, "flavors": dict.fromkeys(usage, flavor_name), "resourceUsage": usage}
    said = condition("QuotaReserved", True, "QuotaReserved", f"Quota reserved in ClusterQueue {queue}")
    admission = {"clusterQueue": queue, "podSetAssignments": [assignment]}
    return workload(owner, said, *conditions, admission=admission, **status)


def running(owner: Object, queue: str, flavor_name: str, nodes: list[str], why_not: str = "") -> list[Object]:
    """An admitted job with a pod on each node. With `why_not`, one more pod fits nowhere."""
    owner["spec"]["suspend"] = False
    admitted = reserved(owner, queue, flavor_name, condition("Admitted", True, "Admitted", "The workload is admitted"))
    unplaced = {"phase": "Pending", "conditions": [condition("PodScheduled", False, "Unschedulable", why_not)]}
    pods = [
        make(
            "Pod",
            f"{owner['metadata']['namespace']}/{owner['metadata']['name']}-{number}",
            owner["spec"]["template"]["spec"] | ({"nodeName": name} if name else {}),
            {"phase": "Running"} if name else unplaced,
            ownerReferences=[_reference(owner)],
        )
        for number, name in enumerate([*nodes, *([""] if why_not else [])])
    ]
    return [owner, admitted, *pods]


def _reference(owner: Object) -> Object:
    about = owner["metadata"]
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": about["name"], "uid": about["uid"]}
