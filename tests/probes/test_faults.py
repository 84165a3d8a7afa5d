import pytest

from tests.probes.nodes import codes, gpu_xml, report


def nested(path, value):
    for tag in reversed(path.split("/")):
        value = f"<{tag}>{value}</{tag}>"
    return value


def links(*counts):
    inactive = "NVML: Unable to retrieve Nvlink information as all links are inActive"
    return "\n".join(
        f"GPU {index}: H100 (UUID: x)\n" + ("".join(f"\t Link {n}: 26.562 GB/s\n" for n in range(count)) or inactive)
        for index, count in enumerate(counts)
    )


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("clocks_event_reasons/clocks_event_reason_sw_power_cap", "Active", []),
        ("clocks_event_reasons/clocks_event_reason_hw_thermal_slowdown", "Active", ["hw_thermal_slowdown"]),
        (
            "clocks_throttle_reasons/clocks_throttle_reason_hw_power_brake_slowdown",
            "Active",
            ["hw_power_brake_slowdown"],
        ),
        ("ecc_errors/volatile/dram_correctable", "40", []),
        ("ecc_errors/aggregate/dram_uncorrectable", "2", []),
        ("ecc_errors/volatile/sram_uncorrectable_parity", "1", ["ecc_uncorrectable"]),
        ("ecc_errors/volatile/double_bit/total", "1", ["ecc_uncorrectable"]),
        ("remapped_rows/remapped_row_pending", "Yes", ["row_remap_pending"]),
        ("gpu_recovery_action", "None", []),
        ("gpu_recovery_action", "Reset", ["recovery_needed"]),
        ("gpu_reset_status/reset_required", "Requested functionality has been deprecated", []),
        ("temperature/gpu_temp", "GPU is lost", ["gpu_lost"]),
        ("fabric/state", "In Progress", ["fabric_manager"]),
        ("fabric/state", "Not Started", ["fabric_not_ready"]),
    ],
)
def test_what_the_driver_reports(node, path, value, expected):
    assert codes(node.has_gpus(report(gpu_xml(extra=nested(path, value)))).inspect()) == expected


@pytest.mark.parametrize(
    ("log", "is_fault"),
    [
        ("[499000.0] NVRM: Xid (PCI:0000:1a:00): 119, pid=1, Timeout", True),
        ("NVRM: Xid (PCI:0000:1a:00): 119, pid=1, Timeout", True),
        ("[100.0] NVRM: Xid (PCI:0000:1a:00): 119, pid=1, Timeout", False),
        ("[499000.0] NVRM: Xid (PCI:0000:1a:00): 119, pid=1\n[499100.0] NVRM: loading NVIDIA UNIX", False),
        ("[499000.0] NVRM: Xid (PCI:0000:1a:00): 31, pid=1, MMU Fault", False),
        ("[499000.0] NVRM: Xid (PCI:0000:1a:00): 45, pid=1, caused by previous Xid 79", False),
        ("[499000.0] NVRM: Xid (PCI:0000:1a:00): 149, NETIR Nonfatal XC0 i0 Link 00", False),
        ("[499000.0] NVRM: Xid (PCI:0000:1a:00): 149, NETIR Fatal XC0 i0 Link 00", True),
        (
            "[499000.0] NVRM: Xid (PCI:0000:1a:00): 154, action changed from 0x0 (None) to 0x1 (GPU Reset Required)",
            True,
        ),
        ("[499000.0] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress error", False),
        ("[499000.0] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 32 LTSSM Fault Up", True),
    ],
)
def test_only_grave_and_recent_xids_are_faults(node, log, is_fault):
    node.has_gpus(report(gpu_xml())).prints("dmesg", log)
    found = node.inspect()
    assert len(found.xids) == 1
    assert codes(found) == ["xid"] * is_fault


def test_a_gpu_on_the_bus_that_does_not_answer(node):
    node.has_gpus(report(gpu_xml()))
    node.on_bus("0000:1a:00.0")
    node.on_bus("0000:02:00.0", "10DE:128B", "30000", "nouveau")
    node.on_bus("0000:03:00.0", driver="vfio-pci")
    assert codes(node.inspect()) == []

    node.on_bus("0000:1b:00.0")
    assert codes(node.inspect()) == ["gpu_missing"]

    node.write("proc/self/cgroup", "0::/system.slice/slurmstepd.scope/job_12/step_extern/user/task_special")
    assert codes(node.inspect()) == []


@pytest.mark.parametrize(
    ("counts", "switched", "broken"),
    [((18, 18), True, []), ((18, 17), True, [1]), ((0, 0), True, [0, 1]), ((0, 0), False, []), ((4, 4, 0), False, [])],
)
def test_nvlinks_are_judged_by_their_siblings(node, counts, switched, broken):
    node.has_gpus(report(*map(gpu_xml, range(len(counts)))), nvlink=links(*counts)).runs("nv-fabricmanage")
    if switched:
        node.on_bus("0000:05:00.0", "10DE:22A3", "68000", "nvidia-nvswitch")
    found = node.inspect()
    assert [fault.bus_id for fault in found.faults] == [found.gpus[index].bus_id for index in broken]


def test_nvswitches_need_fabric_manager(node):
    node.has_gpus(report(gpu_xml()))
    assert node.inspect().fabric_manager == "not_needed"
    node.on_bus("0000:05:00.0", "10DE:22A3", "68000", "nvidia-nvswitch")
    assert codes(node.inspect()) == ["fabric_manager"]


def test_an_unused_port_raises_no_alarm(node):
    node.port("mlx5_0", "1: DOWN", "3: Disabled", rate=40)
    node.port("mlx5_1", "1: DOWN", "3: Disabled", layer="Ethernet", downed=3)
    found = node.inspect()
    assert (found.faults, found.ports[0].rate_gbit_s) == ([], None)

    node.port("mlx5_2", "1: DOWN", "2: Polling", downed=1)
    node.port("mlx5_3", "2: INIT")
    assert codes(node.inspect(), "warning") == ["port_down", "port_down"]
