"""Derives the peak bus bandwidth that a run should reach: the lesser of the links in a node and those between nodes."""

from dataclasses import dataclass, field

from clusterhub.nccl.expected import settings
from clusterhub.nccl.expected.figures import FIGURES, GpuFigures
from clusterhub.nccl.expected.hardware import Hardware
from clusterhub.nccl.launch import Shape

RING_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce")
_REFERENCE_FABRIC_GB_S = 400  # 8 x 400G, on which the two-node figures were measured.
_ORIGINS = {
    "declared": "as declared",
    "inspected": "going by most of the nodes and counting ports that are down",
    "logged": "as the log shows",
}


class NoReference(Exception):
    """There is no published figure for this run. The message completes "No reference, because ..."."""


@dataclass
class Figure:
    busbw_gb_s: float
    basis: str
    reasoning: list[str]
    sources: list[str] = field(default_factory=list)


def derive(hardware: Hardware, shape: Shape) -> Figure:
    if shape.ranks < 2:
        raise NoReference("one rank measures no link")
    if not hardware.gpu:
        raise NoReference("no GPU model is known")
    gpu = FIGURES.for_gpu(hardware.gpu)
    if not gpu:
        raise NoReference(f"no figure is published for {hardware.gpu}")
    _check_settings(shape)
    figure = _Rules(hardware, gpu, shape).figure()
    figure.sources += gpu.sources
    return figure


def _check_settings(shape: Shape) -> None:
    if settings.is_split(shape):
        raise NoReference("the ranks ran as separate groups, and the figure is that of one group")
    if not settings.allows_simple_protocol(shape):
        raise NoReference("NCCL_PROTO rules out the protocol that large messages use")
    usable = {"ring", "nvls", "nvlstree"} if shape.collective == "all_reduce" else {"ring"}
    if shape.collective in RING_COLLECTIVES and not settings.algorithms(shape) & usable:
        raise NoReference("no figure is published for the algorithm that NCCL_ALGO forces")


class _Rules:
    def __init__(self, hardware: Hardware, gpu: GpuFigures, shape: Shape) -> None:
        self.hardware, self.gpu, self.shape = hardware, gpu, shape
        self.model = (hardware.gpu or "").removeprefix("NVIDIA ")
        self.generation = min(gpu.pcie_generation, hardware.pcie_generation or gpu.pcie_generation)
        self.uses_nvls = (
            shape.collective == "all_reduce"
            and shape.ranks_per_node >= gpu.gpus_per_node
            and bool(settings.algorithms(shape) & {"nvls", "nvlstree"})
        )

    def figure(self) -> Figure:
        shape = self.shape
        if settings.is_on(shape, "NCCL_P2P_DISABLE") and shape.ranks_per_node > 1:
            return self._through_one_adapter()
        if shape.nodes == 1:
            return self._within_node(allow_nvls=True)
        if self.gpu.racks and shape.env.get("NCCL_MNNVL_ENABLE") != "0":
            return self._across_racks()
        if shape.collective == "alltoall":
            return self._alltoall()
        if shape.collective not in RING_COLLECTIVES:
            raise NoReference(f"no figure is published for {shape.collective} between nodes")
        network = self._network()
        if shape.nodes == 2 and self.uses_nvls and self.gpu.two_nodes:
            return self._two_nodes(network, self.gpu.two_nodes)
        if shape.ranks_per_node == 1 and self.gpu.ring:
            return network
        return _lesser(network, self._within_node(allow_nvls=False))

    def _within_node(self, *, allow_nvls: bool) -> Figure:
        gpu, count, collective = self.gpu, self.shape.ranks_per_node, self.shape.collective
        if not gpu.ring:
            return self._over_pcie()
        busbw: float | None
        if self.uses_nvls and allow_nvls and gpu.nvls:
            busbw, how = gpu.nvls, "an all-reduce with NVLink SHARP"
        elif count >= gpu.ring_from_gpus and collective in RING_COLLECTIVES:
            busbw, how = gpu.ring, "a ring"
        elif count >= gpu.gpus_per_node:
            busbw, how = {"alltoall": gpu.alltoall, "sendrecv": gpu.sendrecv}.get(collective), collective
        else:
            # Without NVSwitches, as on boards of four, two GPUs have only some of their links to each other.
            switched = (self.hardware.gpus_per_node or 0) >= gpu.gpus_per_node and collective in RING_COLLECTIVES
            busbw, how = gpu.few_gpus if switched else None, "a small ring"
        if not busbw:
            raise NoReference(f"no figure is published for {collective} on {count} x {self.model}")
        basis = f"{count} x {self.model} on {gpu.links}"
        return Figure(busbw, basis, [f"Published results for {how} on {basis} are about {busbw:g} GB/s."])

    def _over_pcie(self) -> Figure:
        gpu, count = self.gpu, self.shape.ranks_per_node
        if self.shape.collective not in RING_COLLECTIVES or self.generation not in FIGURES.pcie:
            raise NoReference(f"no figure is published for {self.shape.collective} over PCIe Gen{self.generation}")
        if gpu.bridged and self.hardware.nvlink and count == self.hardware.gpus_per_node == 2:
            basis = f"2 x {self.model} with an NVLink bridge"
            return Figure(gpu.bridged, basis, [f"The published figure for {basis} is {gpu.bridged:g} GB/s."])
        usual = FIGURES.pcie[self.generation].low
        busbw = gpu.over_pcie if gpu.over_pcie and self.generation == gpu.pcie_generation else usual
        basis = f"{count} x {self.model} on PCIe Gen{self.generation}"
        why = f"PCIe results depend on the motherboard. {busbw:g} GB/s is the low end of those published."
        return Figure(busbw, basis, [why])

    def _rails(self) -> tuple[int, float]:
        """How many rails the ranks of a node can use, and the line rate of one in GB/s."""
        fabric, ranks = self.hardware.fabric, self.shape.ranks_per_node
        if not fabric:
            raise NoReference("the interconnect is not known")
        if not fabric.is_rdma:
            raise NoReference("plain TCP has no dependable figure")
        if not fabric.rails or not fabric.gbit_s:
            raise NoReference(f"the number and rate of the {fabric.kind} ports are not known")
        gpus = max(self.hardware.gpus_per_node or self.gpu.gpus_per_node, ranks)
        return min(
            max(1, fabric.rails * ranks // gpus), settings.named_adapters(self.shape) or fabric.rails
        ), fabric.gbit_s / 8

    def _network(self) -> Figure:
        rails, rate = self._rails()
        fabric, efficiency = self.hardware.fabric, FIGURES.fabric.efficiency
        assert fabric
        used = fabric.model_copy(update={"rails": rails})
        busbw = rails * rate * efficiency
        reasoning = [f"Each node has {fabric}, {_ORIGINS[self.hardware.fabric_origin]}."]
        if rails != fabric.rails:
            reasoning.append(f"This run can use {rails} of those rails.")
        reasoning.append(
            f"{used} is {rails * rate:g} GB/s of line rate. Healthy fabrics reach about {efficiency:.1%} of it, "
            f"which is {busbw:.0f} GB/s."
        )
        network = Figure(busbw, str(used), reasoning, list(FIGURES.fabric.sources))
        slots = self.shape.ranks_per_node * self._slot_gb_s()
        why = f"The GPUs' PCIe Gen{self.generation} slots carry at most {slots:g} GB/s."
        return _lesser(network, Figure(slots, f"PCIe Gen{self.generation}", [why])) if slots < busbw else network

    def _slot_gb_s(self) -> float:
        return FIGURES.pcie[max(self.generation, min(FIGURES.pcie))].high

    def _two_nodes(self, network: Figure, published: float) -> Figure:
        share = min(1, network.busbw_gb_s / (_REFERENCE_FABRIC_GB_S * FIGURES.fabric.efficiency))
        scaled = f", scaled here to {share:.0%} for this fabric" if share < 1 else ""
        why = (
            "On two nodes NCCL reduces inside each node first, so less crosses the network and the figure exceeds "
            f"the line rate. Published pairs with 8 x 400G give about {published:g} GB/s{scaled}. "
            "NCCL_ALGO=Ring measures the network itself."
        )
        return Figure(published * share, f"two nodes on {network.basis}", [*network.reasoning, why], network.sources)

    def _alltoall(self) -> Figure:
        shape, (rails, rate) = self.shape, self._rails()
        if not self.gpu.ring:
            raise NoReference("no figure is published for alltoall over PCIe")
        per_gpu = min(rails * rate / shape.ranks_per_node, self._slot_gb_s()) * FIGURES.fabric.alltoall_efficiency
        remote_share = (shape.ranks - shape.ranks_per_node) / (shape.ranks - 1)
        why = (
            f"Alltoall cannot pool adapters: each GPU sends about {per_gpu:.0f} GB/s through its own share of "
            f"{self.hardware.fabric}, and {remote_share:.0%} of its traffic leaves the node."
        )
        sources = ["github.com/NVIDIA/nccl-tests/issues/267"]
        return Figure(per_gpu / remote_share, f"alltoall on {self.hardware.fabric}", [why], sources)

    def _through_one_adapter(self) -> Figure:
        if not settings.is_on(self.shape, "NCCL_SHM_DISABLE") or self.shape.collective not in RING_COLLECTIVES:
            raise NoReference("no figure is published for a run with NCCL_P2P_DISABLE")
        busbw = min(self._rails()[1], self._slot_gb_s()) * FIGURES.fabric.loopback_efficiency
        why = f"With NVLink and shared memory turned off, a ring moves one adapter's worth: about {busbw:.0f} GB/s."
        return Figure(busbw, f"one rail of {self.hardware.fabric}", [why], list(FIGURES.fabric.sources))

    def _across_racks(self) -> Figure:
        nodes, one_rack = self.shape.nodes, self.gpu.racks[0].nodes
        if not self.uses_nvls:
            raise NoReference("only the default all-reduce has a published figure for multi-node NVLink")
        if nodes < 2 * one_rack and (nodes > one_rack or self.hardware.nvlink_domains > 1):
            raise NoReference("no figure is published for partly filled NVLink domains")
        busbw = next((rack.busbw for rack in self.gpu.racks if nodes <= rack.nodes), self.gpu.racks[-1].busbw)
        racks = -(-nodes // one_rack)
        basis = f"{self.model} in one NVLink rack" if racks == 1 else f"{self.model} in {racks} NVLink racks"
        return Figure(busbw, basis, [f"The nearest published result at or beyond this scale is {busbw:g} GB/s."])


def _lesser(network: Figure, node: Figure) -> Figure:
    limit = network if network.busbw_gb_s <= node.busbw_gb_s * 1.001 else node
    why = f"The slower of the two sets the pace: {limit.busbw_gb_s:.0f} GB/s."
    return Figure(limit.busbw_gb_s, limit.basis, [*network.reasoning, *node.reasoning, why], network.sources)
