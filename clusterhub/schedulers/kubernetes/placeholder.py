"""A pod that does nothing but keep a node's GPUs from being given to anyone else."""

from clusterhub.schedulers.kubernetes.nodes import GPU_DRIVER, KubernetesNode, is_finished
from clusterhub.schedulers.kubernetes.resources import Object
from clusterhub.schedulers.settings import SchedulerSettings

OWNER_LABEL = "clusterhub/held-for"
DEFAULT_IMAGE = "busybox:1.37"


def placeholder_pod(node: KubernetesNode, name: str, owner: str, settings: SchedulerSettings, seconds: int) -> Object:
    """On a node that offers GPUs through dynamic resource allocation, it waits for its `placeholder_claim`."""
    claims = [{"name": "gpus"}] if node.offers_dynamic_gpus else []
    # CPU and memory are stated because a namespace with a quota admits no pod without them.
    resources = {"cpu": "10m", "memory": "32Mi"} | {kind: str(count) for kind, count in node.allocatable.items()}
    on_the_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name]}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "labels": {"app.kubernetes.io/managed-by": "clusterhub", OWNER_LABEL: owner},
        },
        "spec": {
            # Naming the node in spec.nodeName would bypass the scheduler, and with it the count of free GPUs.
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_the_node]}}
            },
            "tolerations": [{"key": taint["key"], "operator": "Exists"} for taint in node.barring_taints],
            "resourceClaims": [claim | {"resourceClaimName": name} for claim in claims],
            "priorityClassName": settings.kubernetes_priority_class or "",
            "activeDeadlineSeconds": seconds,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [
                {
                    "name": "hold",
                    "image": settings.kubernetes_image or DEFAULT_IMAGE,
                    "command": ["sleep", str(seconds)],
                    "resources": {"requests": resources, "limits": resources, "claims": claims},
                    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
                }
            ],
        },
    }


def placeholder_claim(pod: Object, api_version: str) -> Object:
    """For every GPU of the pod's node. The pod owns it, so Kubernetes deletes it with the pod."""
    about = pod["metadata"]
    every_gpu = {"deviceClassName": GPU_DRIVER, "allocationMode": "All"}
    request = every_gpu if api_version.endswith("/v1beta1") else {"exactly": every_gpu}
    return {
        "apiVersion": api_version,
        "kind": "ResourceClaim",
        "metadata": {
            "name": about["name"],
            "labels": about["labels"],
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": about["name"], "uid": about["uid"]}],
        },
        "spec": {"devices": {"requests": [{"name": "gpus", **request}]}},
    }


def is_bound(pod: Object) -> bool:
    """From then on the scheduler counts its GPUs as taken, whether or not its container has started."""
    return bool(pod["spec"].get("nodeName"))


def has_ended(pod: Object) -> bool:
    return is_finished(pod) or "deletionTimestamp" in pod["metadata"]


def pending_reason(pod: Object) -> str:
    conditions = (pod.get("status") or {}).get("conditions") or []
    said = (condition.get("message") for condition in conditions if condition["type"] == "PodScheduled")
    return str(next(said, None) or "no scheduler has looked at the placeholder pods")[:500]
