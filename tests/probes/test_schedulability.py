import pytest

from clusterhub.probes.outline import outline_of
from clusterhub.probes.schedulability import assess, assess_unread
from clusterhub.probes.scheduler_view import SchedulerView
from tests.probes.nodes import gpu_xml, report

MIG = "<mig_mode><current_mig>Enabled</current_mig></mig_mode>\n<mig_devices>\n{}</mig_devices>".format(
    "".join(
        f"<mig_device>\n<gpu_instance_id>{instance}</gpu_instance_id>"
        f"<fb_memory_usage><used>{used} MiB</used></fb_memory_usage></mig_device>\n"
        for instance, used in ((1, 12), (2, 12), (3, 5000))
    )
)


def states(inspection, *views):
    assess(inspection, views)
    return [unit.schedulability.status for unit in inspection.units]


def slurm(**said):
    return SchedulerView(scheduler="slurm", **{"gpus_total": 2} | said)


@pytest.fixture
def pair(node):
    return node.has_gpus(report(gpu_xml(0), gpu_xml(1)))


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [
        ({}, "available"),
        ({"used": "116 MiB"}, "available"),
        ({"used": "700 MiB", "load": "9 %", "processes": [("G", "Xorg", 650)]}, "available"),
        ({"processes": [("C", "python", 0)]}, "occupied"),
        ({"processes": [("C+G", "blender", 10)]}, "occupied"),
        ({"used": "4000 MiB"}, "occupied"),
        ({"load": "65 %"}, "occupied"),
        ({"used": "N/A"}, "unknown"),
        ({"load": "N/A"}, "unknown"),
        ({"used": "N/A", "name": "NVIDIA GB10"}, "available"),
        ({"extra": "<compute_mode>Prohibited</compute_mode>"}, "unavailable"),
        ({"extra": "<gpu_recovery_action>Reset</gpu_recovery_action>"}, "faulty"),
    ],
)
def test_available_needs_evidence_from_the_gpu(node, gpu, expected):
    assert states(node.has_gpus(report(gpu_xml(0, **gpu), gpu_xml(1))).inspect()) == [expected, "available"]


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (slurm(gpus_held=0), ["available", "available"]),
        (slurm(gpus_held=2), ["allocated", "allocated"]),
        (slurm(gpus_held=1, held_indices=[1]), ["available", "allocated"]),
        (slurm(gpus_held=1), ["unknown", "unknown"]),
        (slurm(gpus_held=1, held_indices=[0], gpus_total=4), ["unknown", "unknown"]),
        (slurm(gpus_held=0, gpus_total=1), ["unknown", "unknown"]),
        (slurm(), ["unknown", "unknown"]),
        (slurm(gpus_held=0, unavailable="drained"), ["unavailable", "unavailable"]),
        (slurm(gpus_held=0, error="slurmctld is down"), ["unknown", "unknown"]),
    ],
)
def test_available_needs_the_schedulers_word(pair, view, expected):
    assert states(pair.inspect(), view) == expected


def test_a_count_is_given_and_keeps_tests_off_the_node(pair):
    found, view = pair.inspect(), slurm(gpus_held=1)
    outline = outline_of(found, assess(found, [view]), [view])
    assert (outline.state, outline.gpus_held) == ("allocated", 1)
    assert "1 of 2" in found.gpus[0].schedulability.reasons[0]


def test_a_scheduler_that_was_not_asked_makes_it_unknown(pair):
    pair.runs("kubelet")
    assert states(pair.inspect(), slurm(gpus_held=0)) == ["unknown", "unknown"]


def test_a_fault_does_not_hide_that_a_gpu_is_in_use(node):
    gpu = gpu_xml(processes=[("C", "python", 900)], extra="<gpu_recovery_action>Reset</gpu_recovery_action>")
    assert [obstacle.status for obstacle in assess(node.has_gpus(report(gpu)).inspect(), [])] == ["faulty", "occupied"]


def test_a_closed_kernel_log_is_stated_and_prevents_nothing(pair):
    pair.prints("dmesg", "dmesg: read kernel buffer failed: Operation not permitted", 1)
    found = pair.inspect()
    assert states(found) == ["available", "available"]
    assert "kernel log" in found.gpus[0].schedulability.reasons[-1]


def test_each_mig_slice_is_judged_alone(node):
    found = node.has_gpus(report(gpu_xml(load="N/A", extra=MIG, processes=[("C", "python", 9, 2)]))).inspect()
    assert states(found) == ["available", "occupied", "occupied"]
    assert found.gpus[0].schedulability.status == "unavailable"
    assert states(found, slurm(gpus_total=3, gpus_held=1, held_indices=[1]))[0] == "unknown"


def test_an_earlier_reading_makes_nothing_available(pair):
    found = pair.inspect()
    assess(found, [])
    assess_unread(found, [slurm(gpus_held=0)], "It does not answer.")
    assert [gpu.schedulability.status for gpu in found.gpus] == ["unknown", "unknown"]
