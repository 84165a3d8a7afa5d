"""The self-test's checks of the machine itself: what would stop a test or slow it, and the fix."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from clusterhub.probes.faults import FABRIC_MANAGER_FIX
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.schedulability import NEVER_TESTED, Obstacle

CheckStatus = Literal["ok", "warn", "fail", "unknown"]
WORST_FIRST: tuple[CheckStatus, ...] = ("fail", "unknown", "warn", "ok")

_MEMLOCK_FIX = (
    "Add `* soft memlock unlimited` and `* hard memlock unlimited` to /etc/security/limits.conf, and log in again. "
    "For slurmd set LimitMEMLOCK=infinity, and for a container --ulimit memlock=-1."
)
_SHM_FIX = "Give /dev/shm at least 1 GiB of free space. For a container, pass --shm-size=1g or --ipc=host."
_GIB_IN_KIB = 2**20


class Finding(NamedTuple):
    check: str
    status: CheckStatus
    message: str
    fix: str = ""


def check_machine(node: Inspection, obstacles: Sequence[Obstacle]) -> Iterator[Finding]:
    yield _gpus(node, obstacles)
    yield _memlock(node)
    yield _shared_memory(node)
    yield _gpudirect(node)
    yield _fabric_manager(node)


def check_interface_setting(node: Inspection, setting: str) -> Finding | None:
    """NCCL_SOCKET_IFNAME lists prefixes, or with = whole names, or with ^ those to avoid."""
    avoid, names = setting.startswith("^"), setting.removeprefix("^")
    exact, wanted = names.startswith("="), tuple(filter(None, names.removeprefix("=").split(",")))
    present = sorted({address.interface for address in node.addresses})
    if not wanted or not present:
        return None
    if any(avoid != (name in wanted if exact else name.startswith(wanted)) for name in present):
        return None
    message = f"NCCL_SOCKET_IFNAME={setting[:100]} matches no interface that has an address."
    return Finding("network_interface", "fail", message, f"Set it to one of {', '.join(present[:8])}, or unset it.")


def _gpus(node: Inspection, obstacles: Sequence[Obstacle]) -> Finding:
    fault = next((fault for fault in node.faults if fault.severity == "fault"), None)
    if fault:
        return Finding("gpus", "fail", fault.message, fault.fix)
    for obstacle in obstacles:
        if obstacle.status in NEVER_TESTED:
            return Finding("gpus", "fail", obstacle.reason, "Wait until the node is free, or test without it.")
    if obstacles:
        fix = "Inspect the node. If a scheduler runs on it, give the hub access to that in the cluster's settings."
        return Finding("gpus", "unknown", obstacles[0].reason, fix)
    if node.faults:
        return Finding("gpus", "warn", node.faults[0].message, node.faults[0].fix)
    return Finding("gpus", "ok", "A CPU node: tests use Gloo." if node.is_cpu_node else "Every GPU is available.")


def _memlock(node: Inspection) -> Finding:
    limit = node.memlock_kib
    if limit == "unlimited":
        return Finding("memlock", "ok", "Locked memory is unlimited.")
    if node.is_cpu_node or not node.rdma_ports:
        return Finding("memlock", "ok", "Not needed: the limit on locked memory matters only to NCCL over RDMA.")
    if limit is None:
        return Finding("memlock", "unknown", "The limit on locked memory could not be read.", _MEMLOCK_FIX)
    if limit < _GIB_IN_KIB:
        return Finding(
            "memlock", "fail", f"Locked memory is limited to {limit:,} KiB, too little for RDMA.", _MEMLOCK_FIX
        )
    return Finding("memlock", "warn", f"Locked memory is limited to {limit // _GIB_IN_KIB} GiB.", _MEMLOCK_FIX)


def _shared_memory(node: Inspection) -> Finding:
    free = node.shared_memory_mib
    if node.is_cpu_node:
        return Finding("shared_memory", "ok", "Not needed: Gloo does not use /dev/shm.")
    if free is None:
        return Finding("shared_memory", "unknown", "The size of /dev/shm could not be read.", _SHM_FIX)
    if free >= 1000:
        return Finding("shared_memory", "ok", "/dev/shm has room.")
    stops_a_test = free < 128 and len(node.gpus) > 1
    return Finding("shared_memory", "fail" if stops_a_test else "warn", f"/dev/shm has only {free} MiB free.", _SHM_FIX)


def _gpudirect(node: Inspection) -> Finding:
    fix = "Run `sudo modprobe nvidia_peermem`, or use NVIDIA's open kernel module on Linux 5.12 or later."
    if node.is_cpu_node or not (node.rdma_ports or node.on_bus("rdma")):
        return Finding(
            "gpudirect", "ok", "Not needed: it joins GPUs to RDMA adapters, and the node lacks one of the two."
        )
    if not node.rdma_ports:
        fix = "Install the adapters' driver and check their cables."
        return Finding("gpudirect", "warn", "No RDMA port is active, so NCCL will use TCP between nodes.", fix)
    if node.gpudirect == "absent":
        return Finding("gpudirect", "warn", "GPUDirect RDMA is off, so traffic will go through main memory.", fix)
    if node.gpudirect == "unknown":
        return Finding("gpudirect", "unknown", "nvidia_peermem is not loaded, and DMA-BUF may be missing too.", fix)
    through = "nvidia_peermem" if node.gpudirect == "peermem" else "DMA-BUF"
    return Finding("gpudirect", "ok", f"GPUDirect RDMA is offered through {through}.")


def _fabric_manager(node: Inspection) -> Finding:
    for fault in node.faults:
        if fault.code in ("fabric_manager", "fabric_not_ready"):
            return Finding("fabric_manager", "fail" if fault.severity == "fault" else "warn", fault.message, fault.fix)
    if node.fabric_manager == "running":
        return Finding("fabric_manager", "ok", "Fabric Manager is running.")
    if node.fabric_manager == "not_needed":
        return Finding("fabric_manager", "ok", "Not needed: the node manages no NVSwitch.")
    if node.gpus and all(gpu.fabric_state == "Completed" for gpu in node.gpus):
        return Finding("fabric_manager", "ok", "Every GPU has joined the NVLink fabric.")
    return Finding("fabric_manager", "unknown", "Fabric Manager cannot be seen from this login.", FABRIC_MANAGER_FIX)
