"""Real Open MPI across real SSH hosts, with a small MPI program in the place of nccl-tests."""

import pytest

from clusterhub.nccl.engines.choice import CannotRun
from tests.execution.support import Drive, build_stand_in, rig_testbed
from tests.rig import Rig

# Open MPI's ranks spin while they wait, and there are more of them here than cores.
YIELD = {"OMPI_MCA_mpi_yield_when_idle": "1"}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return build_stand_in(tmp_path_factory.mktemp("nccl tests"))


@pytest.fixture
def rig():
    with Rig(3) as rig:
        yield rig


def test_every_rank_runs_in_its_own_nodes_login_environment(rig, build):
    for host in rig.hosts:
        host.add_profile(f"echo Welcome; export NCCL_IB_HCA=hca_of_{host.name}")
    bed = rig_testbed(rig.hosts, gpus=2, nccl_tests_dir=build, env=YIELD)
    drive = Drive(bed, min_bytes="64K", max_bytes="512K", max_seconds=100)
    assert (drive.launch.engine, drive.launch.exit_status) == ("nccl-tests", 0), drive.text
    assert drive.phases == ["pilot sweep", "measuring"]
    ((run,),) = [log.runs for log in drive.logs]
    assert (run.hosts, run.wrong, len(run.sizes)) == ({"n1": 2, "n2": 2, "n3": 2}, 0, 4)
    assert "n3:1:1 [0] NCCL INFO NCCL_IB_HCA set to hca_of_n3" in drive.log
    assert drive.launch.node_env == {"NCCL_IB_HCA": "hca_of_n1"}
    assert "-H 10.77.0.1:2,10.77.0.2:2,10.77.0.3:2" in drive.commands[-1]
    rig.wait_until_idle()


def test_an_mpi_build_runs_on_one_node_without_mpirun(rig, build):
    drive = Drive(rig_testbed(rig.hosts[:1], gpus=1, nccl_tests_dir=build), max_bytes="1K")
    assert (drive.launch.exit_status, len(drive.sizes)) == (0, 8), drive.text
    assert drive.commands[0].startswith("env ")


def test_cancel_ends_hung_ranks(rig, build):
    bed = rig_testbed(rig.hosts, gpus=1, nccl_tests_dir=build, env={"HANG": "1", **YIELD})
    drive = Drive(bed, at_first_row=lambda stop: stop.set(), max_bytes="1K")
    assert drive.launch.stopped == "cancelled"
    rig.wait_until_idle()


def test_the_deadline_ends_the_ranks_and_daemon_that_mpirun_cannot_reach(rig, build):
    bed = rig_testbed(rig.hosts, gpus=1, nccl_tests_dir=build, env={"HANG": "1", **YIELD})
    drive = Drive(bed, at_first_row=lambda _: rig["n3"].cut(outer=False), max_bytes="1K", max_seconds=15)
    assert (drive.launch.stopped, len(drive.sizes)) == ("deadline", 1)
    rig.wait_until_idle()


def test_names_are_used_where_the_nodes_trust_only_those(rig, build):
    known_hosts = rig.folder / "known_hosts"
    known_hosts.write_text("".join(f"{host.name} {host.host_key}\n" for host in rig.hosts))
    drive = Drive(rig_testbed(rig.hosts[:2], gpus=1, nccl_tests_dir=build, env=YIELD), max_bytes="1K")
    assert drive.launch.exit_status == 0, drive.text
    assert "-H n1:1,n2:1" in drive.commands[0]


def test_no_ssh_between_nodes_is_found_before_mpirun_starts(build):
    with Rig(2, ssh_between_hosts=False) as rig, pytest.raises(CannotRun) as refusal:
        rig_testbed(rig.hosts, gpus=1, nccl_tests_dir=build, engine="nccl-tests")
    assert [(cause.code, cause.nodes) for cause in refusal.value.causes] == [("ssh_host_key", ["n2"])]
