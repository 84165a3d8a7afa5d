"""Derives the hardware to judge against from inspections, so that a fault on some nodes does not lower the bar."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeVar

from clusterhub.nccl.expected.hardware import Fabric, FabricKind, Hardware, completed, parse_interconnect
from clusterhub.probes.inspection import Inspection, Port

T = TypeVar("T", str, int, float)

_KINDS: dict[str, FabricKind] = {"infiniband": "InfiniBand", "roce": "RoCE", "efa": "EFA"}
_SECOND_PORT = re.compile(r":2$|f1(?:np1)?$")


def hardware_of(
    inspections: Mapping[str, Inspection],
    *,
    gpu_type: str | None = None,
    gpus_per_node: int | None = None,
    interconnect: str | None = None,
) -> Hardware:
    """`inspections` are the whole cluster's, by host. The other arguments are what was declared, if anything."""
    nodes = inspections.values()
    gpus = [gpu for node in nodes for gpu in node.gpus]
    gpus_per_node = gpus_per_node or _usual(node.gpu_count for node in nodes)
    rails = {host: _compute_rails(node, gpus_per_node or 1) for host, node in inspections.items()}
    fabric = _usual_fabric(rails.values())
    if not fabric and any(node.on_bus("rdma") for node in nodes):
        fabric = Fabric(kind="RDMA")
    elif not fabric and any(node.ports for node in nodes):
        fabric = Fabric(kind="Ethernet")
    if interconnect:
        fabric = completed(parse_interconnect(interconnect), fabric, gpus_per_node)
    # A node whose ports could not be read is unknown, not short of rails.
    read = [host for host, node in inspections.items() if node.ports or node.pci_devices]
    return Hardware(
        gpu=_usual(gpu.name for gpu in gpus) or gpu_type or None,
        gpus_per_node=gpus_per_node,
        nodes=len(inspections) or None,
        fabric=fabric,
        fabric_origin="declared" if interconnect else "inspected",
        nvlink=any(gpu.nvlink and gpu.nvlink.state == "up" for gpu in gpus) if gpus else None,
        nvlink_domains=len({gpu.fabric_clique for gpu in gpus if gpu.fabric_clique}) or 1,
        pcie_generation=_usual(gpu.pcie_generation_max for gpu in gpus),
        drivers={host: node.driver_version for host, node in inspections.items() if node.driver_version},
        rail_faults={host: faults for host in read if fabric and (faults := _faults(rails[host], fabric))},
    )


def _usual(values: Iterable[T | None]) -> T | None:
    """The commonest value. A tie goes to the higher, since faults only ever lower a figure."""
    counts = Counter(value for value in values if value)
    return max(counts, key=lambda value: (counts[value], value), default=None)


def _compute_rails(node: Inspection, gpus: int) -> list[Port]:
    """The node's rails, fastest first, followed by those that are down."""
    beside_gpus = {name for gpu in node.gpus for name in gpu.nearest_ports}
    down = [
        port
        for port in node.ports
        if port.kind in _KINDS
        and not port.active
        and (port.name in beside_gpus or not beside_gpus)
        # The second port of a dual-port adapter is often left without a cable.
        and not (_SECOND_PORT.search(port.interface or "") or _SECOND_PORT.search(port.name))
    ]
    up = sorted(node.rails, key=lambda port: -(port.rate_gbit_s or 0))
    infiniband_down = sum(port.kind == "infiniband" for port in down)
    if infiniband_down > len(up) and all(port.kind != "infiniband" for port in node.rdma_ports):
        up = []  # The whole fabric is down, and what is left are storage or management ports.
    kind = up[0].kind if up else _usual(port.kind for port in down)
    ports = up + [port for port in down if port.kind == kind]
    if not ports or kind == "efa":  # EFA alone spreads a GPU's traffic over several devices.
        return ports
    full_set = 1 << (len(ports).bit_length() - 1)  # Rails come in powers of two; ports beyond that are spares.
    return ports[: min(gpus, max(len(up), full_set))]


def _usual_fabric(rails_by_node: Iterable[list[Port]]) -> Fabric | None:
    nodes = [rails for rails in rails_by_node if rails]
    kind = _usual(str(rails[0].kind) for rails in nodes)
    if not kind:
        return None
    nodes = [rails for rails in nodes if rails[0].kind == kind]
    rate = _usual(port.rate_gbit_s for rails in nodes for port in rails)
    return Fabric(kind=_KINDS[kind], rails=_usual(map(len, nodes)), gbit_s=rate)


def _faults(ports: list[Port], fabric: Fabric) -> list[str]:
    if not fabric.is_rdma or fabric.kind == "Slingshot":  # Slingshot has no verbs ports to read.
        return []
    wanted, rate = fabric.rails or len(ports), fabric.gbit_s or 0
    up = [port for port in ports if port.active]
    if rate and sum(port.rate_gbit_s or 0 for port in up) >= wanted * rate > 0:
        return []
    faults = [f"{port.name} is down" for port in ports[:wanted] if not port.active]
    faults += [
        f"{port.name} runs at {port.rate_gbit_s:g}G, not {rate:g}G"
        for port in up
        if port.rate_gbit_s and port.rate_gbit_s < rate
    ]
    if not ports:
        faults.append("no RDMA port is present")
    elif len(ports) < wanted:
        faults.append(f"only {len(ports)} of {wanted} rails are present")
    return faults
