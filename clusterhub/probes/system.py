"""Reads what /proc, /sys and `df` say of the machine itself."""

import re
from typing import Literal

from clusterhub.probes.inspection import Cpu, Disk, Memory, PciDevice
from clusterhub.probes.sections import bus_address, excerpt, number, whole

Files = dict[str, str]

_SCHEDULER_DAEMONS = {
    "slurm": r"\(slurm(step)?d\)|/slurmd\.service",
    "kubernetes": r"\((kubelet|kubelite|k3s.*)\)|/kubelet\.service",
    "ray": r"\(raylet\)",
    "pbs": r"\(pbs_mom\)",
    "lsf": r"\(sbatchd\)",
    "gridengine": r"\(sge_execd\)",
    "htcondor": r"\(condor_startd\)",
}
_DISK = re.compile(r"^\S.{0,300}? +(\S{1,40}) +(\d{1,18}) +\d+ +(\d{1,18}) +\S+ +(/.{0,300})$", re.M)
_NOT_DISKS = ("tmpfs", "devtmpfs", "squashfs", "efivarfs")
_CONTAINER_MOUNTS = ("/var/lib/kubelet/", "/var/lib/docker/", "/run/", "/etc/", "/proc/", "/sys/", "/dev/")
_PCI_DEVICE = re.compile(
    r"^(?:DRIVER=(.{1,40})\n)?PCI_CLASS=([0-9A-F]{1,6})\nPCI_ID=(\w{4}:\w{4})\n(?:PCI_SUBSYS.*\n)?PCI_SLOT_NAME=(.+)",
    re.M,
)
_MAX_DISKS = 32
_MAX_PCI_DEVICES = 256


def parse_files(text: str) -> Files:
    """Reads the `path:line` form that `grep -H` prints. Paths lose any leading slash."""
    files: dict[str, list[str]] = {}
    for line in text.splitlines():
        path, _, content = line.partition(":")
        files.setdefault(path.lstrip("/"), []).append(content)
    return {path: "\n".join(lines) for path, lines in files.items()}


def setting(text: str, name: str) -> str | None:
    """The value of a `name: value` or `name=value` line."""
    match = re.search(rf"^{name}[ \t]*[:=](.*)", text, re.M)
    return excerpt(match[1], 120).strip('"') or None if match else None


def parse_cpu(files: Files) -> Cpu | None:
    if "proc/cpuinfo" not in files:
        return None
    ranges = re.findall(r"(\d{1,6})(?:-(\d{1,6}))?", files.get("sys/devices/system/cpu/online", ""))
    return Cpu(
        model=setting(files["proc/cpuinfo"], "model name"),
        count=sum(int(last or first) - int(first) + 1 for first, last in ranges) or None,
        load_1m=number(files.get("proc/loadavg")),
    )


def parse_memory(files: Files) -> Memory | None:
    total, available = (whole(setting(files.get("proc/meminfo", ""), name)) for name in ("MemTotal", "MemAvailable"))
    if total is None:
        return None
    return Memory(total_mib=total // 1024, available_mib=None if available is None else available // 1024)


def parse_mounts(text: str) -> list[Disk]:
    """Reads `df -PklT`."""
    return [
        Disk(mount=excerpt(mount), filesystem=kind, total_mib=int(total) // 1024, available_mib=int(available) // 1024)
        for kind, total, available, mount in _DISK.findall(text)
    ]


def real_disks(mounts: list[Disk]) -> list[Disk]:
    disks = [disk for disk in mounts if disk.filesystem not in _NOT_DISKS]
    return [disk for disk in disks if not disk.mount.startswith(_CONTAINER_MOUNTS)][:_MAX_DISKS]


def parse_pci_devices(text: str) -> list[PciDevice]:
    """Reads the kernel's uevent files, which exist whether or not a driver is loaded."""
    return [
        PciDevice(bus_id=bus_address(slot), kind=kind, device_id=device_id.lower(), driver=excerpt(driver) or None)
        for driver, pci_class, device_id, slot in _PCI_DEVICE.findall(text)[:_MAX_PCI_DEVICES]
        if (kind := _pci_kind(device_id, int(pci_class, 16)))
    ]


def _pci_kind(device_id: str, pci_class: int) -> Literal["gpu", "nvswitch", "rdma"] | None:
    if not device_id.startswith("10DE"):
        return "rdma" if pci_class >> 16 == 0x02 or pci_class >> 8 == 0x0C06 else None
    if pci_class >> 16 == 0x03:
        return "gpu"
    return "nvswitch" if pci_class >> 8 == 0x0680 else None


def running_schedulers(processes: str) -> list[str]:
    return [name for name, pattern in _SCHEDULER_DAEMONS.items() if re.search(pattern, processes)]


def confinement(files: Files, present: set[str]) -> Literal["slurm_job", "container"] | None:
    if re.search(r"slurm.{0,200}/job_\d|slurmstepd\.scope", files.get("proc/self/cgroup", "")):
        return "slurm_job"
    return "container" if present & {".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io"} else None


def gpudirect(files: Files, present: set[str]) -> Literal["peermem", "dmabuf", "absent", "unknown"]:
    if any(path.startswith("sys/module/") for path in present):
        return "peermem"
    driver = files.get("proc/driver/nvidia/version")
    kernel = re.match(r"(\d{1,3})\.(\d{1,3})", files.get("proc/sys/kernel/osrelease", ""))
    if not driver or not kernel:
        return "unknown"
    if "Open Kernel Module" not in driver:
        return "absent"
    # Enterprise kernels carry DMA-BUF for RDMA back to releases older than 5.12, so an old number settles nothing.
    return "dmabuf" if (int(kernel[1]), int(kernel[2])) >= (5, 12) else "unknown"


def memlock_kib(files: Files) -> list[int | Literal["unlimited"] | None]:
    """The soft and the hard limit."""
    match = re.search(
        r"^Max locked memory +(\d{1,20}|unlimited) +(\d{1,20}|unlimited)", files.get("proc/self/limits", ""), re.M
    )
    if not match:
        return [None, None]
    return ["unlimited" if limit == "unlimited" else int(limit) // 1024 for limit in match.groups()]
