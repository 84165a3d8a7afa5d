"""What is wrong with a node, judged from one reading. Harmless things are left out, so that alarms count."""

import re
from collections.abc import Iterator

from clusterhub.probes.gpu import Fault, Gpu
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.sections import bus_address

_RESET = "Reset the GPU (nvidia-smi -r) or reboot the node."
_REBOOT = "Reboot the node. If the fault stays, ask for the hardware to be replaced."
_REPLACE = "Ask for the GPU to be replaced."
_COOLING = "Have the node's cooling checked."
_POWER = "Have the node's power supplies checked."
FABRIC_MANAGER_FIX = (
    "Run `sudo systemctl enable --now nvidia-fabricmanager`. Its version must be exactly that of the driver."
)

_DRIVER_ERRORS = {
    "gpu_lost": ("device handle|GPU is lost", "A GPU has stopped answering the driver.", _REBOOT),
    "driver_library_mismatch": (
        "version mismatch",
        "The NVIDIA library and kernel module are of different versions.",
        "Reboot the node to load the driver that was installed.",
    ),
    "driver_not_loaded": (
        "couldn't communicate|Driver Not Loaded|couldn't find libnvidia",
        "The NVIDIA driver is not loaded.",
        "Install the driver for the running kernel, then reboot.",
    ),
    "no_devices": ("No devices were found", "The driver finds no GPU.", _REBOOT),
}
# By the name of the driver's alert or clock event: what is wrong, and the fix.
_GPU_FAULTS = {
    "gpu_lost": ("has stopped answering the driver", _REBOOT),
    "reset_required": ("needs a reset", _RESET),
    "unknown_error": ("answers basic queries with an error", _REBOOT),
    "row_remap_pending": ("has a bad memory row that is waiting to be remapped", _RESET),
    "row_remap_failure": ("has a bad memory row that could not be remapped", _REPLACE),
    "page_retirement_pending": ("has a bad memory page that is waiting to be retired", _RESET),
    "repair_pending": ("has a hardware repair pending", _RESET),
    "sram_threshold_exceeded": ("has had more uncorrected SRAM errors than NVIDIA allows", _REPLACE),
    "fabric_unhealthy": ("has an unhealthy route in the NVLink fabric", "Have the NVLink switches and cables checked."),
    "fabric_degraded": ("has reduced bandwidth in the NVLink fabric", "Have the NVLink switches and cables checked."),
    "hw_slowdown": ("is being slowed down by its hardware", "Have the node's cooling and power supplies checked."),
    "hw_thermal_slowdown": ("is overheating", _COOLING),
    "sw_thermal_slowdown": ("is slowing down to stay cool", _COOLING),
    "hw_power_brake_slowdown": ("is held back by the power brake", _POWER),
}


def driver_error(output: str) -> str | None:
    """The code for what nvidia-smi printed in place of a report."""
    return next((code for code, (pattern, *_) in _DRIVER_ERRORS.items() if re.search(pattern, output)), None)


def find_faults(node: Inspection) -> list[Fault]:
    """Faults first, then warnings."""
    faults = [
        *_driver_faults(node),
        *(fault for gpu in node.gpus for fault in _gpu_faults(gpu)),
        *_fabric_faults(node),
        *_nvlink_faults(node),
        *_xid_faults(node),
        *_port_faults(node),
    ]
    return sorted(faults, key=lambda fault: fault.severity == "warning")


def _driver_faults(node: Inspection) -> Iterator[Fault]:
    part, on_bus = node.parts["gpus"], node.on_bus("gpu")
    if node.gpus:
        # Another model on the bus can be a display card that this driver does not serve.
        listed = {gpu.bus_id for gpu in node.gpus}
        models = {device.device_id for device in on_bus if device.bus_id in listed}
        absent = [device.bus_id for device in on_bus if device.device_id in models and device.bus_id not in listed]
        if absent and not node.confined_by:
            message = f"Only {len(listed)} of the {len(listed) + len(absent)} GPUs on the PCI bus answer."
            yield Fault(code="gpu_missing", message=message, fix=_REBOOT, evidence=f"Not listed: {', '.join(absent)}")
    elif node.is_cpu_node or part.status == "denied":
        return
    elif part.status == "timed_out":
        yield Fault(code="nvidia_smi_hung", message="nvidia-smi hangs.", fix=_REBOOT, evidence=part.detail)
    elif part.status == "missing":
        message = f"The PCI bus has {len(on_bus)} NVIDIA GPUs, but nvidia-smi is not installed."
        yield Fault(code="driver_not_loaded", message=message, fix=_DRIVER_ERRORS["driver_not_loaded"][2])
    elif (code := driver_error(part.detail)) and not (code == "no_devices" and node.confined_by):
        _, message, fix = _DRIVER_ERRORS[code]
        device = re.search(r"for GPU\d{0,2}:? ?(\w{4,8}:\w\w:\w\w\.\d)", part.detail)
        yield Fault(code=code, message=message, fix=fix, evidence=part.detail, bus_id=device and bus_address(device[1]))


def _gpu_faults(gpu: Gpu) -> Iterator[Fault]:
    for code in gpu.alerts + gpu.clock_events:
        if code in _GPU_FAULTS:
            yield _about(gpu, code, *_GPU_FAULTS[code], evidence=f"nvidia-smi: {code}")
    if gpu.recovery_action:
        fix = _REBOOT if "Reboot" in gpu.recovery_action else _RESET
        yield _about(gpu, "recovery_needed", "needs recovery", fix, f"GPU Recovery Action: {gpu.recovery_action}")
    if gpu.ecc_uncorrectable:
        evidence = f"Uncorrected since the driver was loaded: {gpu.ecc_uncorrectable}"
        yield _about(gpu, "ecc_uncorrectable", "has had uncorrected memory errors", _RESET, evidence)
    elif gpu.ecc_uncorrectable_lifetime:
        evidence = f"Uncorrected in its lifetime: {gpu.ecc_uncorrectable_lifetime}"
        fix = "Nothing, unless the count grows."
        yield _about(gpu, "ecc_history", "has had uncorrected memory errors in the past", fix, evidence, warning=True)
    if gpu.pcie_width and gpu.pcie_width_max and gpu.pcie_width < gpu.pcie_width_max:
        problem = f"uses {gpu.pcie_width} of its {gpu.pcie_width_max} PCIe lanes"
        yield _about(gpu, "pcie_width", problem, "If its slot has more, have the card reseated.", warning=True)


def _fabric_faults(node: Inspection) -> Iterator[Fault]:
    for gpu in node.gpus:
        refused = gpu.fabric_state == "Completed" and gpu.fabric_status not in (None, "Success")
        if refused or (gpu.fabric_state in ("Not Started", "In Progress") and node.fabric_manager != "stopped"):
            evidence = f"Fabric state: {gpu.fabric_state}, status: {gpu.fabric_status or 'N/A'}"
            yield _about(gpu, "fabric_not_ready", "has not joined the NVLink fabric", FABRIC_MANAGER_FIX, evidence)
    if node.fabric_manager == "stopped" and node.gpus:
        registered = all(gpu.fabric_state == "Completed" for gpu in node.gpus)
        yield Fault(
            code="fabric_manager",
            severity="warning" if registered or all(gpu.mig_enabled for gpu in node.gpus) else "fault",
            message="Fabric Manager is not running, and the node's NVSwitches need it.",
            fix=FABRIC_MANAGER_FIX,
            evidence="No nv-fabricmanager process",
        )


def _nvlink_faults(node: Inspection) -> Iterator[Fault]:
    links = [(gpu, gpu.nvlink) for gpu in node.gpus if gpu.nvlink and gpu.nvlink.state in ("up", "all_inactive")]
    most = max((link.active_links or 0 for _, link in links), default=0)
    for gpu, link in links if len(node.gpus) > 1 else []:
        # Cards in PCIe slots may have no bridge, or be bridged in pairs. Modules on one board are all linked alike.
        on_board = bool(node.on_bus("nvswitch") or gpu.fabric_state == "Completed")
        active = link.active_links or 0
        if (on_board and not active) or (active < most and (active or "SXM" in (gpu.name or ""))):
            problem = f"has {active} of {most} NVLinks up" if most else "has no NVLink up"
            yield _about(gpu, "nvlink_down", problem, _REBOOT, f"nvidia-smi nvlink -s: {active} active links")


def _xid_faults(node: Inspection) -> Iterator[Fault]:
    gpus = {gpu.bus_id: gpu for gpu in node.gpus}
    for xid in node.xids or []:
        if not xid.alarming:
            continue
        event = "fell off the bus" if xid.code is None else f"logged {xid.kind} {xid.code}"
        if xid.bus_id in gpus:
            yield _about(gpus[xid.bus_id], "xid", event, xid.advice, xid.line)
        elif xid.kind == "SXid" or not (node.confined_by and gpus):  # A container's log covers others' GPUs too.
            message = f"The {'NVSwitch' if xid.kind == 'SXid' else 'GPU'} at {xid.bus_id} {event}."
            yield Fault(code="xid", message=message, fix=xid.advice, evidence=xid.line)


def _port_faults(node: Inspection) -> Iterator[Fault]:
    for port in node.ports:
        if port.kind != "infiniband" or port.active:
            continue
        if port.physical_state == "LinkUp":
            problem, fix = "has a link, but no subnet manager has set it up", "Check the fabric's subnet manager."
        elif port.errors.get("link_downed"):
            problem, fix = "has been up and is now down", "Have its cable and switch port checked."
        else:
            continue  # It has never had a link, so it may simply be unused.
        evidence = f"State {port.state}, physical state {port.physical_state}"
        yield Fault(code="port_down", severity="warning", message=f"{port.name} {problem}.", fix=fix, evidence=evidence)
    driverless = [device.bus_id for device in node.on_bus("rdma") if not device.driver]
    if driverless and not node.rdma_ports:
        yield Fault(
            code="rdma_driver_missing",
            severity="warning",
            message="The RDMA adapters have no driver, so NCCL will fall back to TCP.",
            fix="Install the adapters' driver (DOCA-OFED, rdma-core or the EFA installer).",
            evidence=f"On the PCI bus: {', '.join(driverless[:16])}",
        )


def _about(gpu: Gpu, code: str, problem: str, fix: str, evidence: str = "", *, warning: bool = False) -> Fault:
    return Fault(
        code=code,
        severity="warning" if warning else "fault",
        message=f"GPU {gpu.index} {problem}.",
        fix=fix,
        evidence=evidence,
        bus_id=gpu.bus_id,
    )
