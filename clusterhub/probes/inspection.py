"""One reading of a node. None always means "not known", never zero."""

from collections import Counter
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.probes.gpu import Fault, Gpu, MigSlice

PartStatus = Literal["ok", "missing", "failed", "timed_out", "denied"]


class Part(BaseModel):
    status: PartStatus = Field(description="Whether the part was read, or why not. `missing` means that the tool is.")
    command: str = Field(description="What was run or read on the node.")
    detail: str = Field("", description="What the node said, if the part was not read.")


class Cpu(BaseModel):
    model: str | None = Field(None, description="Model name. Arm processors give none.")
    count: int | None = Field(None, description="Logical processors online.")
    load_1m: float | None = Field(None, description="Load average over the last minute.")


class Memory(BaseModel):
    total_mib: int = Field(description="Main memory, in MiB.")
    available_mib: int | None = Field(None, description="What new programs could use, in MiB.")


class Disk(BaseModel):
    mount: str = Field(description="Mount point.")
    filesystem: str = Field(description="Filesystem type.")
    total_mib: int = Field(description="Size, in MiB.")
    available_mib: int = Field(description="Space left for ordinary users, in MiB.")


class Port(BaseModel):
    name: str = Field(description="RDMA device (mlx5_0; mlx5_0:2 for its second port) or network interface (eth0).")
    kind: Literal["infiniband", "roce", "efa", "ethernet"] = Field(description="All but ethernet are RDMA ports.")
    active: bool = Field(description="Whether it can carry traffic now.")
    state: str = Field(description="The kernel's word for its state.")
    physical_state: str | None = Field(None, description="State of the RDMA link itself, such as LinkUp or Polling.")
    rate_gbit_s: float | None = Field(None, description="Line rate in Gbit/s. Given only while active.")
    interface: str | None = Field(None, description="The network interface of this port, if it has one.")
    firmware: str | None = Field(None, description="Adapter firmware version.")
    mtu: int | None = Field(None, description="Largest packet of an Ethernet port, in bytes.")
    virtual: bool = Field(False, description="An Ethernet interface with no device of its own, such as a bond.")
    errors: dict[str, int] = Field({}, description="Error counters since boot, by the kernel's names.")

    @property
    def errors_seen(self) -> dict[str, int]:
        return {name: count for name, count in self.errors.items() if count}


class Address(BaseModel):
    interface: str = Field(description="Network interface.")
    address: str = Field(description="IPv4 or IPv6 address.")
    prefix: int = Field(description="Length of the subnet prefix.")


class PciDevice(BaseModel):
    bus_id: str = Field(description="PCI address, as 0000:1b:00.0.")
    kind: Literal["gpu", "nvswitch", "rdma"] = Field(description="An NVIDIA GPU, an NVSwitch or an RDMA adapter.")
    device_id: str = Field(description="Vendor and device, as 10de:2330.")
    driver: str | None = Field(None, description="The kernel driver bound to it. Null if there is none.")


class Xid(BaseModel):
    kind: Literal["Xid", "SXid", "off_bus"] = Field(description="From a GPU, an NVSwitch, or a GPU lost with no Xid.")
    code: int | None = Field(description="NVIDIA's number for the event.")
    bus_id: str = Field(description="PCI address of the device.")
    count: int = Field(description="Log lines of this kind.")
    at: datetime | None = Field(description="When it last happened.")
    action: Literal["reboot", "reset_gpu", "service", "restart_application", "none"] = Field(description="The remedy.")
    advice: str = Field(description="What it means and what to do.")
    caused_by: int | None = Field(None, description="The earlier Xid that this one cleans up after.")
    alarming: bool = Field(description="Grave and recent. Old events and application errors are not.")
    line: str = Field(description="The last such line of the log.")


class Inspection(BaseModel):
    observed_at: datetime = Field(description="When the node was read.")
    parts: dict[str, Part] = Field(
        {}, description="How each part was read: system, disks, gpus, nvlink, ports, addresses, kernel_log."
    )
    hostname: str | None = Field(None, description="The node's own name for itself.")
    os: str | None = Field(None, description="Operating system.")
    kernel: str | None = Field(None, description="Kernel release.")
    uptime_seconds: float | None = Field(None, description="Time since boot.")
    cpu: Cpu | None = Field(None, description="Processors.")
    memory: Memory | None = Field(None, description="Main memory.")
    disks: list[Disk] | None = Field(None, description="Local filesystems.")
    gpus: list[Gpu] = Field([], description="The GPUs that nvidia-smi listed. See parts.gpus if there are none.")
    gpu_count: int | None = Field(None, description="How many it listed: 0 on a CPU node, null if it gave no answer.")
    driver_version: str | None = Field(None, description="NVIDIA driver.")
    cuda_version: str | None = Field(None, description="The newest CUDA that the driver supports.")
    pci_devices: list[PciDevice] = Field([], description="GPUs, NVSwitches and RDMA adapters, with a driver or not.")
    ports: list[Port] = Field([], description="InfiniBand, RoCE, EFA and Ethernet ports.")
    addresses: list[Address] = Field([], description="The node's addresses, except loopback and link-local ones.")
    default_interface: str | None = Field(None, description="The interface of the default route.")
    ssh_address: str | None = Field(None, description="The node's own address on which the hub's connection arrived.")
    ssh_port: int | None = Field(None, description="The node's own port on which the hub's connection arrived.")
    xids: list[Xid] | None = Field(None, description="GPU events in the kernel log. Null if it could not be read.")
    fabric_manager: Literal["running", "stopped", "not_needed", "unknown"] = Field(
        "unknown", description="NVIDIA Fabric Manager, which a node with NVSwitches needs."
    )
    gpudirect: Literal["peermem", "dmabuf", "absent", "unknown"] = Field(
        "unknown", description="How the kernel offers GPUDirect RDMA."
    )
    memlock_kib: int | Literal["unlimited"] | None = Field(None, description="Locked-memory limit of an SSH session.")
    memlock_hard_kib: int | Literal["unlimited"] | None = Field(None, description="How far a session may raise it.")
    shared_memory_mib: int | None = Field(None, description="Free space in /dev/shm, in MiB.")
    schedulers: list[str] = Field(
        [], description="Schedulers that run on the node: slurm, kubernetes, ray, pbs, lsf, gridengine, htcondor."
    )
    confined_by: Literal["slurm_job", "container"] | None = Field(
        None, description="What may hide some of the machine's GPUs from this session."
    )
    faults: list[Fault] = Field([], description="What is wrong with the node or its GPUs.")

    @property
    def is_cpu_node(self) -> bool:
        """No GPU answers and none is on the PCI bus. A GPU without a driver does not make a CPU node."""
        return self.gpu_count == 0

    @property
    def gpu_type(self) -> str | None:
        return self.gpus[0].name if self.gpus else None

    @property
    def units(self) -> list[Gpu | MigSlice]:
        """What can be given to a job: each GPU, or its slices if it has any."""
        units: list[Gpu | MigSlice] = []
        for gpu in self.gpus:
            units += gpu.mig_slices or [gpu]
        return units

    @property
    def rdma_ports(self) -> list[Port]:
        """The active ones."""
        return [port for port in self.ports if port.active and port.kind != "ethernet"]

    @property
    def rails(self) -> list[Port]:
        """The active RDMA ports that carry the GPUs' traffic, as against storage and management ports."""
        beside_gpus = {name for gpu in self.gpus for name in gpu.nearest_ports}
        ports = [port for port in self.rdma_ports if port.name in beside_gpus] or self.rdma_ports
        # The commonest kind and rate tells which family is the compute fabric. A slow member is still one of it.
        families = Counter((port.kind, port.rate_gbit_s or 0) for port in ports)
        if not families:
            return []
        kind, rate = max(families, key=lambda family: (families[family] * family[1], family[1]))
        fastest = sorted((port for port in ports if port.kind == kind), key=lambda port: -(port.rate_gbit_s or 0))
        typical = sum((port.rate_gbit_s or 0) >= rate for port in fastest)
        # Rails come in powers of two, so seven fast ports beside a slower one are eight rails.
        chosen = {port.name for port in fastest[: _power_of_two(typical)]}
        # So do GPUs, and the port of one that is missing is still a rail.
        alike = [port.name for port in self.rdma_ports if (port.kind, port.rate_gbit_s) == (kind, rate)]
        chosen.update([name for name in alike if name not in chosen][: _power_of_two(len(self.gpus)) - len(self.gpus)])
        return [port for port in self.rdma_ports if port.name in chosen]

    def ports_near(self, gpu_index: int) -> list[Port]:
        """The RDMA ports, up or down, that a GPU would send through. Empty where the PCI tree does not tell."""
        names = [name for gpu in self.gpus if gpu.index == gpu_index for name in gpu.nearest_ports]
        return [port for port in self.ports if port.name in names]

    def on_bus(self, kind: Literal["gpu", "nvswitch", "rdma"]) -> list[PciDevice]:
        """Devices of one kind, without those that are handed to virtual machines."""
        return [device for device in self.pci_devices if device.kind == kind and device.driver != "vfio-pci"]


def _power_of_two(count: int) -> int:
    """The first that is not below the count."""
    return count and 1 << (count - 1).bit_length()
