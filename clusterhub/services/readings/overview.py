"""A cluster's nodes side by side: their GPUs, what was delivered, and the odd ones out."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, Node, Role
from clusterhub.models.readings import GpuChange as StoredChange
from clusterhub.probes.comparison import OddOne, odd_ones
from clusterhub.probes.gpu import GpuStatus
from clusterhub.probes.outline import Outline
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.reading import ClusterDetail, ClusterRef, describe_cluster
from clusterhub.services.lookup import find_cluster, find_live_cluster
from clusterhub.services.operations import operation
from clusterhub.services.readings.delivery import Item, delivered_by
from clusterhub.services.readings.nodes import GpuChange
from clusterhub.services.readings.refresh import refresh_nodes
from clusterhub.services.readings.stored import outline_now, with_outlines
from clusterhub.services.schedulers import discover_nodes

_VARIANTS_SHOWN = 6
_CHANGES_SHOWN = 16
_TITLES = {"gpu_type": "GPU type", "gpus_per_node": "GPUs a node", "interconnect": "Interconnect"}

Verdict = Literal["ok", "fail", "unknown", "not_declared"]


class Found(BaseModel):
    value: str = Field(description="What these nodes have.")
    hosts: str = Field(description="The nodes, folded into ranges.")
    count: int = Field(description="How many they are.")
    as_expected: bool = Field(description="False if it falls short of the order or, without one, of the other nodes.")


class Delivery(BaseModel):
    item: Item = Field(description="What is compared.")
    title: str = Field(description="The same in words.")
    declared: str | None = Field(description="What was ordered. Null if nothing was declared.")
    verdict: Verdict = Field(description="ok only if it was declared, and is known of every node.")
    delivered: list[Found] = Field(description="What the nodes have, shortfalls first.")
    unknown_hosts: str = Field(description="The nodes of which it is not known.")


class HostGpuChange(GpuChange):
    host: str = Field(description="The node, as registered.")


class Overview(BaseModel):
    gpu_states: dict[GpuStatus, int] = Field(description="How many GPUs or MIG slices are in each state.")
    hosts_by_state: dict[GpuStatus, str] = Field(description="Whole nodes by state, folded into ranges.")
    oldest_reading: datetime | None = Field(description="When the node with the oldest reading was read.")
    delivery: list[Delivery] = Field(description="What was declared against what was delivered.")
    odd_ones: list[OddOne] = Field(description="Nodes that differ from most of the others.")
    gpu_changes: list[HostGpuChange] = Field(description="The latest GPUs whose UUID has changed.")


@operation(Role.VIEWER)
def get_cluster_overview(actor: Actor, request: ClusterRef) -> Overview:
    """Compares a cluster's nodes with the order and with each other, leaving out excluded ones."""
    cluster = find_cluster(actor, request.id)
    return overview_of(cluster, outlines_of(cluster))


@operation(Role.VIEWER)
def refresh_cluster(actor: Actor, request: ClusterRef) -> ClusterDetail:
    """Inspects every node now, and returns the cluster when done."""
    cluster = find_live_cluster(actor, request.id)
    discover_nodes(cluster)
    refresh_nodes(cluster, list(cluster.nodes.all()), may_allocate=actor.can_operate)
    return describe_cluster(cluster)


def outlines_of(cluster: Cluster) -> dict[Node, Outline]:
    return {node: outline_now(node) for node in with_outlines(cluster.nodes.all())}


def gpu_cells(cluster: Cluster, outline: Outline) -> list[GpuStatus]:
    """The node's GPU states, and one more for each GPU that should be there and was not listed."""
    missing = (cluster.gpus_per_node or 0) - len(outline.gpus)
    is_absent = outline.state == "faulty" or (outline.gpu_count is not None and outline.sees_all_gpus)
    absent: GpuStatus = "faulty" if is_absent else "unknown"
    return outline.gpus + [absent] * missing


def overview_of(cluster: Cluster, outlines: Mapping[Node, Outline]) -> Overview:
    counted = {node.host: outline for node, outline in outlines.items() if not node.excluded}
    by_state: dict[GpuStatus, list[str]] = defaultdict(list)
    for host, outline in counted.items():
        by_state[outline.state].append(host)
    times = (node.reading.observed_at for node in outlines if hasattr(node, "reading") and not node.excluded)
    changes = StoredChange.objects.filter(node__cluster=cluster).order_by("-pk")
    return Overview(
        gpu_states=Counter(state for outline in counted.values() for state in gpu_cells(cluster, outline)),
        hosts_by_state={state: short_hosts(hosts, 1000) for state, hosts in by_state.items()},
        oldest_reading=min(filter(None, times), default=None),
        delivery=_delivery(cluster, counted),
        odd_ones=odd_ones({host: outline.traits for host, outline in counted.items()}),
        gpu_changes=[
            HostGpuChange(host=change.pop("node__host"), **change)
            for change in changes.values("node__host", *GpuChange.model_fields)[:_CHANGES_SHOWN]
        ],
    )


def _delivery(cluster: Cluster, outlines: Mapping[str, Outline]) -> list[Delivery]:
    count = cluster.declared_gpus_per_node
    declared: dict[Item, str] = {
        "gpu_type": cluster.declared_gpu_type,
        "gpus_per_node": "" if count is None else str(count),
        "interconnect": cluster.declared_interconnect,
    }
    delivered = {host: delivered_by(cluster, outline) for host, outline in outlines.items()}
    lines = []
    for item, ordered in declared.items():
        groups = defaultdict(list)
        for host, found in delivered.items():
            groups[found.get(item)].append(host)
        unknown = groups.pop(None, [])
        variants = [
            Found(value=found.value, hosts=short_hosts(hosts), count=len(hosts), as_expected=found.as_expected)
            for found, hosts in groups.items()
            if found
        ]
        variants.sort(key=lambda found: (found.as_expected, -found.count))
        verdict: Verdict = "not_declared" if not ordered else "unknown" if unknown or not variants else "ok"
        lines.append(
            Delivery(
                item=item,
                title=_TITLES[item],
                declared=ordered or None,
                verdict=verdict if all(found.as_expected for found in variants) else "fail",
                delivered=variants[:_VARIANTS_SHOWN],
                unknown_hosts=short_hosts(unknown),
            )
        )
    return lines
