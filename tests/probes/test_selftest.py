import pytest

from clusterhub.probes.inspection import Address
from clusterhub.probes.schedulability import assess
from clusterhub.probes.selftest import check_interface_setting, check_machine
from tests.probes.nodes import gpu_xml, report

MEMLOCK = "Max locked memory         {0}     {0}     bytes"
DISKS = "Filesystem Type 1024-blocks Used Available Capacity Mounted on\nshm tmpfs {0} 0 {0} 0% /dev/shm"


def troubles(node):
    found = node.inspect()
    findings = [finding for finding in check_machine(found, assess(found, [])) if finding.status != "ok"]
    assert all(finding.fix for finding in findings)
    return {finding.check: finding.status for finding in findings}


def test_a_cpu_node_needs_nothing(node):
    assert troubles(node) == {}


def test_each_trouble_of_a_gpu_node_clears_with_its_fix(node):
    node.has_gpus(report(gpu_xml(0), gpu_xml(1))).port("mlx5_0")
    assert troubles(node) == {"memlock": "unknown", "shared_memory": "unknown", "gpudirect": "unknown"}

    node.write("proc/self/limits", MEMLOCK.format(65536))
    node.prints("df", DISKS.format(65536))
    node.write("proc/sys/kernel/osrelease", "6.8.0")
    node.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.1")
    node.on_bus("0000:05:00.0", "10DE:22A3", "68000", "nvidia-nvswitch")
    failed = dict.fromkeys(["gpus", "memlock", "shared_memory", "fabric_manager"], "fail")
    assert troubles(node) == failed | {"gpudirect": "warn"}

    node.write("proc/self/limits", MEMLOCK.format("unlimited"))
    node.prints("df", DISKS.format(2**24))
    node.write("sys/module/nvidia_peermem/refcnt", "0")
    node.runs("nv-fabricmanage")
    assert troubles(node) == {}


@pytest.mark.parametrize(
    ("setting", "works"),
    [
        ("", True),
        ("eth", True),
        ("=eth", False),
        ("ib,=x", False),
        ("=ib0,eth0", True),
        ("^docker", True),
        ("^eth", False),
    ],
)
def test_the_interface_that_nccl_is_told_to_use(node, setting, works):
    found = node.inspect()
    found.addresses = [Address(interface="eth0", address="10.0.0.1", prefix=24)]
    assert (check_interface_setting(found, setting) is None) is works
