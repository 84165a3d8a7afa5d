"""The little of a reading that is needed to show and compare hundreds of nodes."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from clusterhub.probes.gpu import Gpu, GpuStatus
from clusterhub.probes.inspection import Inspection, Port
from clusterhub.probes.schedulability import Obstacle
from clusterhub.probes.scheduler_view import SchedulerView

FABRIC_NAMES = {"infiniband": "InfiniBand", "roce": "RoCE", "efa": "EFA", "ethernet": "Ethernet"}


class Outline(BaseModel):
    state: GpuStatus = "unknown"  # Of the node as a whole: available only if all of it is.
    reason: str = ""
    gpus: list[GpuStatus] = []  # One for each GPU, or for each slice of a GPU in MIG mode.
    gpus_held: int | None = None
    fault: str = ""
    gpu_count: int | None = None
    sees_all_gpus: bool = True
    gpu_types: list[str] = []
    gpu_memory_mib: int | None = None
    fabric: str = ""  # A value of FABRIC_NAMES.
    rates_gbit_s: list[float] = []  # Of the rails, or of the fastest Ethernet port.
    traits: dict[str, str] = {}  # What equal nodes have in common, each as words that can follow "has".

    @property
    def interconnect(self) -> str:
        """Such as `8 x 400G InfiniBand`."""
        counts = Counter(self.rates_gbit_s).most_common()
        rates = " and ".join(f"{count} x {rate:g}G".removeprefix("1 x " * (len(counts) == 1)) for rate, count in counts)
        return f"{rates} {self.fabric}".strip()

    def judged(self, obstacles: Sequence[Obstacle], views: Sequence[SchedulerView]) -> "Outline":
        held = [view.gpus_held for view in views if view.gpus_held is not None]
        state, reason = obstacles[0][:2] if obstacles else ("available", "")
        return self.model_copy(update={"state": state, "reason": reason, "gpus_held": max(held, default=None)})

    def unread(self, obstacles: Sequence[Obstacle], views: Sequence[SchedulerView]) -> "Outline":
        """The same hardware, now that only its scheduler can say anything about it."""
        outline = self.judged(obstacles, views)
        count = len(self.gpus) or min(max((view.gpus_total or 0 for view in views), default=0), 64)
        partly_held = outline.state == "allocated" and (outline.gpus_held or 0) < count
        outline.gpus = ["unknown" if partly_held else outline.state] * count
        outline.gpu_types = self.gpu_types or [view.gpu_type for view in views if view.gpu_type][:1]
        return outline


def outline_of(node: Inspection, obstacles: Sequence[Obstacle], views: Sequence[SchedulerView]) -> Outline:
    """Takes a reading that has been assessed."""
    faults = [fault.message for fault in node.faults if fault.severity == "fault"]
    ports = node.rails or _fastest_ethernet(node)
    managed = max((view.gpus_total or 0 for view in views), default=0)
    outline = Outline(
        gpus=[unit.schedulability.status for unit in node.units],
        fault="".join(faults[:1]) + (f" That is one of {len(faults)} faults." if len(faults) > 1 else ""),
        gpu_count=node.gpu_count,
        # A login that Slurm has adopted into a job sees only that job's GPUs.
        sees_all_gpus=node.confined_by != "slurm_job" or 0 < managed <= len(node.units),
        gpu_types=sorted({gpu.name for gpu in node.gpus if gpu.name}),
        gpu_memory_mib=min((gpu.memory_total_mib for gpu in node.gpus if gpu.memory_total_mib), default=None),
        fabric=FABRIC_NAMES[ports[0].kind] if ports else "",
        rates_gbit_s=[port.rate_gbit_s for port in ports if port.rate_gbit_s],
    )
    outline.traits = {name: words for name, words in _traits(node, outline).items() if words}
    return outline.judged(obstacles, views)


def _fastest_ethernet(node: Inspection) -> list[Port]:
    addressed = {address.interface for address in node.addresses}
    ports = [port for port in node.ports if port.active and port.interface in addressed]
    # A virtual interface claims a rate that means nothing, unless it is a bond.
    rated = [port for port in ports if not port.virtual or port.name.startswith("bond")]
    fastest = sorted(rated, key=lambda port: port.rate_gbit_s or 0)[-1:]
    return fastest or [port.model_copy(update={"rate_gbit_s": None}) for port in ports[:1]]


def _traits(node: Inspection, outline: Outline) -> dict[str, str | None]:
    gpus, count = node.gpus, node.gpu_count if outline.sees_all_gpus else None
    return {
        "gpu_count": None if count is None else f"{count} GPU{'s' * (count != 1)}",
        "gpu_type": " and ".join(outline.gpu_types),
        "interconnect": outline.interconnect,
        "driver": _each("driver {}", [node.driver_version]),
        "nvlinks": _each("{} NVLinks a GPU", (gpu.nvlink and gpu.nvlink.active_links for gpu in gpus)),
        "pcie": _each("PCIe {}", map(_pcie, gpus)),
        "power_limit": _each("a power limit of {} W", (gpu.power_limit_w and round(gpu.power_limit_w) for gpu in gpus)),
        "ecc": _each("ECC {}", ({True: "on", False: "off", None: None}[gpu.ecc_enabled] for gpu in gpus)),
        "mig": _each("MIG {}", ("on" if gpu.mig_enabled else "off" for gpu in gpus)),
        "vbios": _each("VBIOS {}", (gpu.vbios for gpu in gpus)),
        "adapter_firmware": _each("adapter firmware {}", (port.firmware for port in node.rails)),
        "gpudirect": {"absent": "no GPUDirect RDMA", "unknown": None}.get(node.gpudirect, "GPUDirect RDMA"),
        "cpu": _each("{} CPUs", [node.cpu and node.cpu.count]),
        # Firmware keeps a little memory for itself, and not the same amount on every machine.
        "memory": f"about {float(f'{node.memory.total_mib / 1024:.2g}'):g} GiB of memory" if node.memory else None,
        "os": node.os,
        "kernel": _each("kernel {}", [node.kernel]),
    }


def _pcie(gpu: Gpu) -> str | None:
    return f"Gen{gpu.pcie_generation_max} x{gpu.pcie_width}" if gpu.pcie_generation_max and gpu.pcie_width else None


def _each(template: str, values: Iterable[object]) -> str | None:
    known = sorted({str(value) for value in values if value is not None})
    return template.format(" and ".join(known[:4])) if known else None
