"""What was ordered against what a node has."""

from typing import Literal, NamedTuple

from clusterhub.models import Cluster
from clusterhub.nccl.expected import parse_interconnect
from clusterhub.probes.comparison import is_gpu_as_ordered
from clusterhub.probes.outline import Outline

Item = Literal["gpu_type", "gpus_per_node", "interconnect"]


class Delivered(NamedTuple):
    value: str
    as_expected: bool


def _expected_of(cluster: Cluster) -> dict[Item, str]:
    """With no count declared, a node is held to what most of the others have, or have had."""
    return {
        "gpu_type": cluster.declared_gpu_type,
        "gpus_per_node": "" if cluster.gpus_per_node is None else _gpus(cluster.gpus_per_node),
        "interconnect": cluster.declared_interconnect,
    }


def delivered_by(cluster: Cluster, node: Outline) -> dict[Item, Delivered]:
    """Leaves out what is not known of the node."""
    found: dict[Item, Delivered] = {}
    if not node.traits:  # Never read, and a scheduler's labels are no proof of delivery.
        return found
    if node.gpu_types:
        ordered = cluster.declared_gpu_type
        fits = not ordered or all(is_gpu_as_ordered(ordered, name, node.gpu_memory_mib) for name in node.gpu_types)
        found["gpu_type"] = Delivered(" and ".join(node.gpu_types), fits)
    elif node.gpu_count == 0 and node.sees_all_gpus:
        found["gpu_type"] = Delivered("no GPU", not cluster.declared_gpu_type)
    if node.gpu_count is not None and node.sees_all_gpus:
        found["gpus_per_node"] = Delivered(_gpus(node.gpu_count), node.gpu_count >= (cluster.gpus_per_node or 0))
    if node.fabric:
        ordered = cluster.declared_interconnect
        found["interconnect"] = Delivered(node.interconnect, not ordered or _has_fabric(ordered, node))
    return found


def shortfalls(cluster: Cluster, node: Outline) -> dict[Item, str]:
    expected = _expected_of(cluster)
    return {
        item: f"It has {value} where {expected[item]} should be."
        for item, (value, as_expected) in delivered_by(cluster, node).items()
        if not as_expected
    }


def _has_fabric(ordered: str, node: Outline) -> bool:
    fabric = parse_interconnect(ordered)
    if fabric.kind in ("NVLink", "Slingshot"):  # Neither is among the ports that the probe lists.
        return True
    kinds = {"Ethernet": (node.fabric,), "RDMA": ("InfiniBand", "RoCE", "EFA")}.get(fabric.kind, (fabric.kind,))
    if node.fabric not in kinds:
        return False
    if not node.rates_gbit_s or (fabric.kind == "Ethernet" and (fabric.rails or 1) > 1):
        return True
    if fabric.gbit_s is None:
        return len(node.rates_gbit_s) >= (fabric.rails or 1)
    # The same bandwidth can come as more ports of a lower rate.
    return sum(node.rates_gbit_s) >= (fabric.rails or 1) * fabric.gbit_s


def _gpus(count: int) -> str:
    return f"{count} GPU{'s' * (count != 1)}"
