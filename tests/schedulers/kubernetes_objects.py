from clusterhub.remote.kubernetes import NODES, PODS

GPU = "nvidia.com/gpu"


def node(name="n1", gpus=8, *, allocatable=None, ready=True, address=None, **spec):
    basics = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}},
        "spec": spec,
        "status": {
            "capacity": basics | {GPU: str(gpus)},
            "allocatable": basics | {GPU: str(gpus if allocatable is None else allocatable)},
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "addresses": [{"type": "InternalIP", "address": address}] if address else [],
        },
    }


def container(gpus, name="main", **more):
    return {"name": name, "image": "trainer", "resources": {"limits": {GPU: str(gpus)}}, **more}


def pod(name, gpus, on="n1", phase="Running"):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"nodeName": on, "containers": [container(gpus)]},
        "status": {"phase": phase},
    }


def add_nodes(api, hosts):
    """As a GPU operator leaves them: tainted against pods that ask for no GPU."""
    for host in hosts:
        taints = [{"key": GPU, "value": "present", "effect": "NoSchedule"}]
        api.admin.create(NODES, node(host.name, address=host.fabric_address, taints=taints))


def pod_names(api):
    return [found["metadata"]["name"] for found in api.admin.list(PODS)]


def resource_slice(node_name, devices):
    """As NVIDIA's DRA driver writes it. `devices` gives each one's type by name."""
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceSlice",
        "metadata": {"name": node_name},
        "spec": {
            "driver": "gpu.nvidia.com",
            "nodeName": node_name,
            "pool": {"name": node_name, "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": name, "attributes": {"type": {"string": kind}}} for name, kind in devices.items()],
        },
    }
