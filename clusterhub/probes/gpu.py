"""One GPU as nvidia-smi reports it, and what the hub concludes about it. None always means "not known"."""

from typing import Literal

from pydantic import BaseModel, Field

GpuStatus = Literal["available", "occupied", "allocated", "unavailable", "faulty", "unknown"]


class Schedulability(BaseModel):
    status: GpuStatus = Field("unknown", description="Whether it can take work now. Free memory is never enough.")
    reasons: list[str] = Field([], description="Why, the deciding reason first.")
    evidence: list[str] = Field([], description="The readings behind the reasons.")


class Fault(BaseModel):
    code: str = Field(description="A stable name for the kind of fault.")
    severity: Literal["fault", "warning"] = Field("fault", description="A warning stops nothing.")
    message: str = Field(description="What is wrong.")
    fix: str = Field(description="What to do about it.")
    evidence: str = Field("", description="The reading that shows it.")
    bus_id: str | None = Field(None, description="PCI address of the GPU, if it concerns only one.")


class GpuProcess(BaseModel):
    pid: int | None = Field(description="Process id.")
    name: str = Field(description="Program name.")
    compute: bool = Field(description="False for a program that only draws, such as Xorg.")
    memory_mib: int | None = Field(None, description="GPU memory that it holds, in MiB.")
    gpu_instance: int | None = Field(None, description="The MIG GPU instance that it runs in.")


class MigSlice(BaseModel):
    index: int = Field(description="Its number within the GPU.")
    gpu_instance: int | None = Field(None, description="Its MIG GPU instance.")
    uuid: str | None = Field(None, description="Its UUID.")
    profile: str | None = Field(None, description="Its profile, such as 1g.10gb.")
    memory_total_mib: int | None = Field(None, description="Memory, in MiB.")
    memory_used_mib: int | None = Field(None, description="Memory in use, in MiB.")
    schedulability: Schedulability = Field(default_factory=Schedulability, description="Can it take work now?")


class NvLink(BaseModel):
    state: Literal["up", "all_inactive", "unsupported", "unknown"] = Field(description="MIG makes it unknown.")
    active_links: int | None = Field(None, description="Links that are up.")
    inactive_links: int = Field(0, description="Links listed as inactive.")
    link_gb_s: float | None = Field(None, description="Speed of the slowest active link, in GB/s.")


class Gpu(BaseModel):
    index: int = Field(description="nvidia-smi's number for it, which can change at boot.")
    uuid: str | None = Field(None, description="Identifies the physical GPU.")
    name: str | None = Field(None, description="Product name.")
    bus_id: str = Field("", description="PCI address, as 0000:1b:00.0.")
    serial: str | None = Field(None, description="Board serial number. Two GPUs can share a board.")
    minor: int | None = Field(None, description="The N of /dev/nvidiaN.")
    vbios: str | None = Field(None, description="Video BIOS version.")
    memory_total_mib: int | None = Field(None, description="Memory, in MiB.")
    memory_used_mib: int | None = Field(None, description="Memory in use, in MiB.")
    memory_free_mib: int | None = Field(None, description="Free memory in MiB: capacity, not availability.")
    utilization_percent: int | None = Field(None, description="Share of time spent running kernels.")
    processes: list[GpuProcess] | None = Field(None, description="Programs that have it open.")
    compute_mode: str | None = Field(None, description="Default, Exclusive_Process or Prohibited.")
    mig_enabled: bool = Field(False, description="Whether it is split into MIG slices.")
    mig_slices: list[MigSlice] = Field([], description="Its MIG slices.")
    temperature_c: int | None = Field(None, description="Core temperature, in degrees Celsius.")
    power_w: float | None = Field(None, description="Power draw, in watts.")
    power_limit_w: float | None = Field(None, description="Power limit, in watts.")
    clock_events: list[str] = Field([], description="What holds its clocks down. Idling and a power cap are normal.")
    thermal_slowdown_us: int | None = Field(None, description="Microseconds that it has spent slowed down by heat.")
    pcie_generation: int | None = Field(None, description="PCIe generation now. It drops while idle.")
    pcie_generation_max: int | None = Field(None, description="Highest PCIe generation of GPU and slot.")
    pcie_width: int | None = Field(None, description="PCIe lanes now.")
    pcie_width_max: int | None = Field(None, description="Most PCIe lanes that it can use.")
    ecc_enabled: bool | None = Field(None, description="Whether memory errors are corrected.")
    ecc_correctable: int | None = Field(None, description="Corrected memory errors since the driver was loaded.")
    ecc_uncorrectable: int | None = Field(None, description="Uncorrected memory errors since the driver was loaded.")
    ecc_uncorrectable_lifetime: int | None = Field(None, description="Uncorrected memory errors in its whole life.")
    remapped_rows: int | None = Field(None, description="Memory rows replaced after uncorrected errors.")
    alerts: list[str] = Field([], description="Health flags that the driver has raised, such as row_remap_pending.")
    recovery_action: str | None = Field(None, description="The recovery that the driver asks for, if any.")
    fabric_state: str | None = Field(None, description="Registration with the NVLink fabric.")
    fabric_status: str | None = Field(None, description="Outcome of that registration.")
    fabric_clique: str | None = Field(None, description="Its multi-node NVLink domain, as cluster UUID/clique.")
    nvlink: NvLink | None = Field(None, description="Its NVLinks.")
    nearest_ports: list[str] = Field([], description="The RDMA ports closest to it in the PCI tree, if that shows.")
    schedulability: Schedulability = Field(default_factory=Schedulability, description="Can it take work now?")
