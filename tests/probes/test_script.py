"""The probe script, run by a real sh."""

import shutil
import subprocess

import pytest

from clusterhub.errors import Invalid
from clusterhub.probes import probe
from tests.probes.nodes import codes, gpu_xml, report


def test_this_machine_is_read():
    output = subprocess.run(probe.COMMAND, shell=True, input=probe.script(), capture_output=True).stdout
    found = probe.parse_inspection(output.decode())
    assert found.cpu.count >= 1
    assert found.memory.total_mib > found.memory.available_mib > 0
    assert "/" in [disk.mount for disk in found.disks]
    assert found.memlock_kib is not None


def test_a_machine_without_gpus_is_a_cpu_node(node):
    found = node.inspect()
    assert (found.is_cpu_node, found.faults, found.parts["gpus"].status) == (True, [], "missing")
    assert (found.cpu.model, found.cpu.count, found.memory.available_mib) == ("Test CPU", 5, 1024)
    assert (found.disks, found.parts["disks"].status) == (None, "missing")

    node.prints("nvidia-smi", "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", 9)
    assert node.inspect().is_cpu_node


def test_devices_without_a_driver_are_found_on_the_bus(node):
    node.on_bus("0000:1a:00.0", driver="")
    node.on_bus("0000:1a:00.1", "10DE:22BA", "40300", "snd_hda_intel")
    node.on_bus("0000:1b:00.0", "15B3:1021", "20700", "")
    node.on_bus("0000:1c:00.0", "8086:1521", "20000", "igb")
    found = node.inspect()
    assert [(device.kind, device.driver) for device in found.pci_devices] == [("gpu", None), ("rdma", None)]
    assert (found.is_cpu_node, found.gpu_count) == (False, None)
    assert (codes(found), codes(found, "warning")) == (["driver_not_loaded"], ["rdma_driver_missing"])


def test_nvidia_smi_is_found_through_the_login_profile(node):
    node.has_gpus(report(gpu_xml()))
    (node.bin / "bash").symlink_to(shutil.which("bash"))
    (node.bin / "nvidia-smi").rename(node.root / "nvidia-smi")
    node.write("proc/driver/nvidia/version", "NVRM version: 580")
    node.write(".bash_profile", f"echo Welcome; PATH={node.root}")
    assert node.inspect().gpu_count == 1


def test_a_banner_changes_nothing(node):
    output = node.has_gpus(report(gpu_xml())).output()
    clean = probe.parse_inspection(output)
    noisy = ("\x1b[1mWelcome\x1b[0m\nproc/meminfo:MemTotal: 1 kB\nno newline" + output).replace("\n", "\r\n")
    assert probe.parse_inspection(noisy, clean.observed_at) == clean


@pytest.mark.parametrize("output", ["", "This account is currently not available.", "\n@@clusterhub files\n"])
def test_a_probe_that_did_not_run_to_its_end_is_no_reading(output):
    with pytest.raises(Invalid, match="probe"):
        probe.parse_inspection(output)


def test_a_hung_nvidia_smi_costs_only_its_own_part(node):
    node.tool("nvidia-smi", "trap '' TERM; sleep 600")
    found = node.inspect(gpu_seconds=1)
    assert (found.parts["gpus"].status, found.gpu_count, codes(found)) == ("timed_out", None, ["nvidia_smi_hung"])
    assert (found.memory.total_mib, found.xids) == (2048, [])


def test_an_nvidia_smi_that_outlives_the_limit_does_not_hold_the_connection(node):
    (node.bin / "setsid").symlink_to(shutil.which("setsid"))
    gate = node.write("gate", "")
    node.tool("nvidia-smi", f"exec setsid sh -c 'while [ -e {gate} ]; do sleep 0.1; done'")
    try:
        assert node.inspect(gpu_seconds=1).parts["gpus"].status == "timed_out"
    finally:
        gate.unlink()


def test_a_hung_nvlink_query_keeps_the_report(node):
    node.tool("nvidia-smi", f"[ $1 = -q ] || sleep 600; cat {node.write('xml', report(gpu_xml()))}")
    found = node.inspect(gpu_seconds=5)
    assert (found.gpu_count, found.parts["nvlink"].status, found.gpus[0].nvlink) == (1, "timed_out", None)


@pytest.mark.parametrize(("pending", "status"), [("0000000000000100", "timed_out"), ("0000000000000000", "ok")])
def test_no_nvidia_smi_is_started_behind_one_that_will_not_die(node, pending, status):
    node.has_gpus(report(gpu_xml())).runs("nvidia-smi", 77, "D")
    node.write("proc/77/status", f"SigPnd:\t0000000000000000\nShdPnd:\t{pending}")
    assert node.inspect().parts["gpus"].status == status


def test_a_report_that_is_cut_short_lists_no_gpu(node):
    found = node.has_gpus(report(gpu_xml(0), gpu_xml(1))[:-200]).inspect()
    assert (found.parts["gpus"].status, found.gpu_count) == ("failed", None)


def test_a_process_name_need_not_be_valid_xml(node):
    found = node.has_gpus(report(gpu_xml(processes=[("C", "a&b", 900)]))).inspect()
    assert [process.compute for process in found.gpus[0].processes] == [True]


def test_schedulers_are_noticed(node):
    node.runs("slurmd", 1)
    node.runs("raylet", 2, "Z")
    node.runs("pbs_mom", 3)
    node.runs("not-kubelet", 4)
    assert node.inspect().schedulers == ["slurm", "pbs"]

    node.write("sys/fs/cgroup/system.slice/kubelet.service/cgroup.procs", "")
    assert node.inspect().schedulers == ["slurm", "kubernetes", "pbs"]


def test_a_closed_kernel_log_is_unknown_rather_than_clean(node):
    node.prints("dmesg", "dmesg: read kernel buffer failed: Operation not permitted", 1)
    node.tool("journalctl", "echo 'No journal files were opened due to insufficient permissions.' >&2")
    found = node.inspect()
    assert (found.xids, found.parts["kernel_log"].status) == (None, "denied")

    node.prints("journalctl", "[499000.000000] gpu-01 kernel: NVRM: Xid (PCI:0000:1a:00): 79, pid=1, name=x")
    found = node.inspect()
    assert [(xid.code, (found.observed_at - xid.at).total_seconds()) for xid in found.xids] == [(79, 1000)]


def test_a_flood_of_harmless_xids_hides_no_grave_one(node):
    lines = [f"[499000.{at}] NVRM: Xid (PCI:0000:1a:00): {13 if at else 95}, pid={at}" for at in range(20_000)]
    node.prints("dmesg", "\n".join(lines))
    assert len(node.output()) < 2000
    assert [(xid.code, xid.count, xid.alarming) for xid in node.inspect().xids] == [(95, 1, True), (13, 19_999, False)]


def test_addresses_are_found_without_ip(node):
    node.prints("hostname", "10.1.2.3 192.168.7.9")
    rows = ["Iface\tDestination", "ens4\t00000000\t0100010A\t0003\t0\t0\t100\t00000000\t0"]
    node.write("proc/net/route", "\n".join([*rows, "ib0\t0007A8C0\t00000000\t0001\t0\t0\t0\t00FFFFFF\t0"]))
    found = node.inspect()
    assert [tuple(dict(own).values()) for own in found.addresses] == [
        ("ens4", "10.1.2.3", 32),
        ("ib0", "192.168.7.9", 24),
    ]
    assert found.default_interface == "ens4"


def test_ports_are_matched_to_gpus_by_the_pci_tree(node):
    node.has_gpus(report(gpu_xml(0), gpu_xml(1)))
    places = {
        "bus/pci/drivers/nvidia/0000:1a:00.0": "pci0/a/1",
        "bus/pci/drivers/nvidia/0000:1b:00.0": "pci0/b/1",
        "class/infiniband/mlx5_10/device": "pci0/a/2",
        "class/infiniband/mlx5_2/device": "pci0/b/2",
        "class/infiniband/mlx5_3/device": "pci0/c/2",
    }
    for link, place in places.items():
        (node.root / "sys" / link).parent.mkdir(parents=True, exist_ok=True)
        (node.root / "sys" / link).symlink_to(node.write(f"sys/devices/{place}/vendor", "").parent)
    for name in "mlx5_10", "mlx5_2", "mlx5_3":
        node.port(name)
    found = node.inspect()
    assert [gpu.nearest_ports for gpu in found.gpus] == [["mlx5_10"], ["mlx5_2"]]
    assert [port.name for port in found.rails] == ["mlx5_2", "mlx5_10"]


@pytest.mark.parametrize(
    ("rates", "rails"), [([400] * 8 + [100] * 2, [400] * 8), ([400] * 7 + [200, 100], [400] * 7 + [200])]
)
def test_storage_ports_are_no_rails_but_a_slow_rail_is(node, rates, rails):
    for index, rate in enumerate(rates):
        node.port(f"mlx5_{index}", rate=rate)
    assert [port.rate_gbit_s for port in node.inspect().rails] == rails
