"""What nvidia-smi and the NVIDIA kernel driver say on a simulated node."""

from typing import Any

from clusterhub.lab.machine import GPU_MEMORY_MIB, GPU_NAME, NVLINKS, Machine

_RESERVED_MIB = 480
_XID_TEXT = {
    13: "Graphics Exception: ESR 0x504648=0x102000e",
    48: "An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer",
    79: "GPU has fallen off the bus.",
}


def report(machine: Machine) -> str:
    """The answer to `nvidia-smi -q -x`."""
    gpus = "".join(
        f'<gpu id="{_bus_id(machine, gpu)}">\n{_xml(_gpu(machine, gpu))}</gpu>\n' for gpu in range(machine.gpus)
    )
    cuda = "13.0" if machine.driver >= "580" else "12.8"
    head = _xml({"driver_version": machine.driver, "cuda_version": cuda, "attached_gpus": machine.gpus})
    prolog = '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">\n'
    return f"{prolog}<nvidia_smi_log>\n{head}{gpus}</nvidia_smi_log>\n"


def listing(machine: Machine, *, links: bool = False) -> str:
    """The answer to `nvidia-smi -L`, or with links to `nvidia-smi nvlink -s`."""
    detail = "".join(f"\t Link {link}: 26.562 GB/s\n" for link in range(NVLINKS)) if links else ""
    return "".join(f"GPU {gpu}: {GPU_NAME} (UUID: {machine.gpu_uuid(gpu)})\n{detail}" for gpu in range(machine.gpus))


def kernel_log(machine: Machine) -> str:
    events = [(12.5, f"loading {machine.kernel_module}")]
    for order, (gpu, code) in enumerate(machine.xids):
        text = _XID_TEXT.get(code, "Simulated event")
        where = f"PCI:0000:{machine.bus(gpu):02x}:00"
        events.append((600_000 + order * 10, f"Xid ({where}): {code}, pid=48211, name=python3, {text}"))
    return "".join(f"[{seconds:12.6f}] NVRM: {text}\n" for seconds, text in events)


def _bus_id(machine: Machine, gpu: int) -> str:
    return f"00000000:{machine.bus(gpu):02X}:00.0"


def _gpu(machine: Machine, gpu: int) -> dict[str, Any]:
    busy, hot = gpu in machine.busy_gpus, gpu in machine.hot_gpus
    used = 71_204 if busy else 0
    process = {"pid": 48_200 + gpu, "type": "C", "process_name": "python3", "used_memory": f"{used} MiB"}
    reasons = {
        "gpu_idle": not busy,
        "sw_power_cap": busy,
        "hw_slowdown": hot,
        "hw_thermal_slowdown": hot,
        "hw_power_brake_slowdown": False,
        "sw_thermal_slowdown": False,
    }
    # The simulated nvidia-smi fills in how many launches the node has had.
    throttled = "@launches@000000" if gpu in machine.overheating_gpus else 0
    slowdown_us = {"sw_therm_slowdown": throttled, "hw_therm_slowdown": 41_000_000 if hot else 0, "hw_power_brake": 0}
    ecc = {
        "sram_correctable": 0,
        "sram_uncorrectable_parity": 0,
        "sram_uncorrectable_secded": 0,
        "dram_correctable": 0,
        "dram_uncorrectable": machine.ecc_gpus.count(gpu),
    }
    return {
        "product_name": GPU_NAME,
        "product_architecture": "Hopper",
        "persistence_mode": "Enabled",
        "mig_mode": {"current_mig": "Disabled", "pending_mig": "Disabled"},
        "mig_devices": "None",
        "serial": machine.gpu_serial(gpu),
        "uuid": machine.gpu_uuid(gpu),
        "minor_number": gpu,
        "vbios_version": "96.00.BC.00.01",
        "gpu_recovery_action": "None",
        "pci": {
            "pci_device_id": "233010DE",
            "pci_bus_id": _bus_id(machine, gpu),
            "pci_gpu_link_info": {
                "pcie_gen": {"max_link_gen": 5, "current_link_gen": 5, "max_host_link_gen": 5},
                "link_widths": {"max_link_width": "16x", "current_link_width": "16x"},
            },
            "replay_counter": 0,
        },
        "clocks_event_reasons": {
            f"clocks_event_reason_{name}": "Active" if active else "Not Active" for name, active in reasons.items()
        },
        "clocks_event_reasons_counters": {
            f"clocks_event_reasons_counters_{name}": f"{time} us" for name, time in slowdown_us.items()
        },
        "fb_memory_usage": {
            "total": f"{GPU_MEMORY_MIB} MiB",
            "reserved": f"{_RESERVED_MIB} MiB",
            "used": f"{used} MiB",
            "free": f"{GPU_MEMORY_MIB - _RESERVED_MIB - used} MiB",
        },
        "compute_mode": "Default",
        "utilization": {"gpu_util": f"{97 if busy else 0} %", "memory_util": f"{58 if busy else 0} %"},
        "ecc_mode": {"current_ecc": "Enabled", "pending_ecc": "Enabled"},
        "ecc_errors": {"volatile": ecc, "aggregate": ecc | {"sram_threshold_exceeded": "No"}},
        "remapped_rows": {
            "remapped_row_corr": 0,
            "remapped_row_unc": int(gpu in machine.ecc_gpus),
            "remapped_row_pending": "Yes" if gpu in machine.ecc_gpus else "No",
            "remapped_row_failure": "No",
        },
        "temperature": {"gpu_temp": f"{91 if hot else (66 if busy else 30) + gpu * 3 % 5} C"},
        "gpu_power_readings": {
            "average_power_draw": f"{(680 if busy else 70) + gpu * 7 % 9}.40 W",
            "current_power_limit": "700.00 W",
            "default_power_limit": "700.00 W",
        },
        "fabric": {"state": "Completed", "status": "Success"},
        "processes": {"process_info": process} if busy else {},
    }


def _xml(tree: dict[str, Any]) -> str:
    return "".join(
        f"<{tag}>\n{_xml(value)}</{tag}>\n" if isinstance(value, dict) else f"<{tag}>{value}</{tag}>\n"
        for tag, value in tree.items()
    )
