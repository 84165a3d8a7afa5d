"""The built-in runner, with real PyTorch and Gloo on hosts that share no SSH keys."""

from dataclasses import replace
from typing import get_args

import pytest

from clusterhub.nccl.engines.choice import CannotRun
from clusterhub.nccl.options import MIB, Collective
from clusterhub.nccl.site import Member
from tests.execution.support import Drive, rig_testbed
from tests.rig import Rig, torch_python

FACTORS_AT_3 = {"all_reduce": 4 / 3, "broadcast": 1, "sendrecv": 1}


@pytest.fixture
def rig():
    with Rig(3, ssh_between_hosts=False) as rig:
        yield rig


def bed_on(hosts):
    return rig_testbed(hosts, python=torch_python())


def with_gpus(bed, gpus):
    members = tuple(replace(member, gpus=gpus) for member in bed.site.members)
    return replace(bed, site=replace(bed.site, members=members))


def with_fault(host, code):
    """Changes what PyTorch does on one host."""
    (host.home / "sitecustomize.py").write_text(f"import os, torch, torch.distributed as dist\n{code}")
    host.add_profile("export PYTHONPATH=$HOME")


@pytest.mark.parametrize("collective", get_args(Collective))
def test_each_collective_gives_right_values_and_the_arithmetic_of_nccl_tests(rig, collective):
    drive = Drive(bed_on(rig.hosts), collective=collective, max_bytes="256K")
    assert (drive.launch.exit_status, drive.launch.backend, drive.launch.stopped) == (0, "gloo", None), drive.text
    ((run,),) = [log.runs for log in drive.logs]
    assert (run.collective, run.ranks, run.wrong, run.complete) == (collective, 3, 0, True)
    assert run.hosts == {"n1": 1, "n2": 1, "n3": 1}
    last = run.sizes[-1]
    assert last.size_bytes == (262144 if collective in FACTORS_AT_3 else 262128)
    assert last.algbw_gb_s == pytest.approx(last.size_bytes / last.time_us / 1000, rel=0.02)
    assert last.busbw_gb_s == pytest.approx(last.algbw_gb_s * FACTORS_AT_3.get(collective, 2 / 3), rel=0.02)
    rig.wait_until_idle()


def test_a_slow_link_is_measured_and_stops_the_sweep_early(rig):
    rig["n2"].throttle(100)
    drive = Drive(bed_on(rig.hosts[:2]), min_bytes="1M", max_seconds=40)
    assert (drive.launch.exit_status, drive.launch.stopped) == (0, "slow"), drive.text
    assert "would not finish within the limit of 40 s" in drive.launch.note
    assert MIB <= drive.sizes[-1].size_bytes < 64 * MIB
    assert max(size.busbw_gb_s for size in drive.sizes) == pytest.approx(0.0125, rel=0.15)


def test_one_wrong_value_on_one_rank_is_counted(rig):
    bed = bed_on(rig.hosts[:2])
    with_fault(
        rig["n2"],
        "real = dist.all_reduce\n"
        "def flip(values, *op):\n"
        "    real(values, *op)\n"
        "    if len(values) == 1024: values[700] += 1\n"
        "dist.all_reduce = flip",
    )
    drive = Drive(bed, min_bytes="2K", max_bytes="8K")
    assert drive.launch.exit_status == 7
    assert [size.wrong for size in drive.sizes] == [0, 2, 0]


def test_several_ranks_on_a_node_are_numbered_in_order(rig, monkeypatch):
    monkeypatch.setattr(Member, "ranks", 2)
    drive = Drive(bed_on(rig.hosts[:2]), collective="alltoall", max_bytes="4K")
    (run,) = drive.logs[0].runs
    assert (run.hosts, run.ranks, run.wrong) == ({"n1": 2, "n2": 2}, 4, 0)


SIMULATED_CUDA = """
from types import SimpleNamespace
cpu, start = torch.device("cpu"), dist.init_process_group
torch.device = lambda *_: cpu
dist.init_process_group = lambda _, **options: start("gloo", **options)
dist.get_backend = lambda: "nccl"
torch.cuda.init = torch.cuda.set_device = torch.cuda.synchronize = lambda *_: None
torch.cuda.device_count, torch.cuda.get_device_name = lambda: 2, lambda _: "Simulated"
torch.cuda.get_device_properties = lambda _: SimpleNamespace(total_memory=(2 << 30) + 3 * 5000)
"""


@pytest.mark.parametrize("collective", ["all_gather", "reduce_scatter"])
def test_the_gpu_path_runs_a_rank_for_each_gpu_up_to_its_memory(rig, collective):
    bed = with_gpus(bed_on(rig.hosts[:1]), 2)
    with_fault(rig["n1"], SIMULATED_CUDA)
    drive = Drive(bed, collective=collective)
    assert drive.launch.exit_status == 0, drive.text
    (run,) = drive.logs[0].runs
    assert (run.hosts, run.wrong, run.sizes[-1].size_bytes) == ({"n1": 2}, 0, 4096)
    assert "8K and more were left out" in drive.launch.note


def test_a_rank_that_crashes_ends_the_test_on_every_node(rig):
    bed = bed_on(rig.hosts[:2])
    with_fault(rig["n2"], "dist.init_process_group = lambda *_, **__: os.kill(os.getpid(), 11)")
    drive = Drive(bed)
    assert drive.launch.exit_status == 139
    assert "n2: rank 1 was killed by signal 11" in drive.text
    rig.wait_until_idle()


def test_cancel_keeps_the_rows_and_leaves_nothing(rig):
    drive = Drive(bed_on(rig.hosts[:2]), at_first_row=lambda stop: stop.set())
    assert (drive.launch.stopped, drive.launch.exit_status) == ("cancelled", None)
    assert drive.logs[0].runs[0].sizes
    rig.wait_until_idle()


def test_a_host_that_is_cut_off_is_named_and_cleans_itself(rig):
    drive = Drive(bed_on(rig.hosts[:2]), at_first_row=lambda _: rig["n2"].cut())
    assert [(cause.code, cause.nodes) for cause in drive.launch.causes] == [("connection_lost", ["n2"])]
    rig.wait_until_idle()


def test_a_node_with_gpus_never_falls_back_to_gloo(rig):
    with pytest.raises(CannotRun, match=r"CPU build.* on n1"):
        rig_testbed(rig.hosts[:1], gpus=8, python=torch_python())
    drive = Drive(with_gpus(bed_on(rig.hosts[:1]), 1))
    assert (drive.launch.backend, drive.launch.exit_status, drive.sizes) == ("nccl", 1, [])
    assert "CUDA" in drive.text
