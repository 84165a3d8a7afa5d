"""Reading and holding, against a real slurmctld and slurmd."""

import shlex
import threading

import pytest

from clusterhub.errors import Busy, Conflict, Unreachable
from clusterhub.remote.ssh import SshError
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.schedulers.slurm import allocation
from clusterhub.schedulers.slurm.records import host_list
from clusterhub.schedulers.slurm.view import slurm_view
from clusterhub.services.schedulers.slurm import SlurmClaim, ask_slurm
from tests.rig import needs, wait_until
from tests.rig.slurm import USER

MPI_SUM = r"""
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int one = 1, sum;
    MPI_Init(0, 0);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d\n", sum);
    return MPI_Finalize();
}
"""


@pytest.fixture(autouse=True)
def empty_queue(slurm):
    wait_until(lambda: not slurm.jobs(), explain=slurm.jobs)


def view(slurm, name, **settings):
    status = ask_slurm(slurm.shell())
    return slurm_view(status.nodes[name], status, SchedulerSettings(**settings))


def claim(slurm, seconds=300, **settings):
    return SlurmClaim(slurm.shell(), ask_slurm(slurm.shell()), ["n1", "n2"], SchedulerSettings(**settings), seconds)


def test_reads_held_gpus_partitions_and_switches(slurm):
    with slurm.occupying("n1", 3):
        busy, idle = view(slurm, "n1"), view(slurm, "n2")
    assert (busy.gpus_total, busy.gpus_held, busy.held_indices, busy.unavailable) == (8, 3, [0, 1, 2], None)
    assert (idle.gpus_held, idle.unavailable, idle.partitions) == (0, None, ["gpu", "short"])
    assert ask_slurm(slurm.shell()).leaves == {"n1": "leaf1", "n2": "leaf2"}


def test_a_drain_reason_is_kept_whole(slurm):
    with slurm.drained("n2", "Xid 79, State=IDLE after reset?"):
        assert view(slurm, "n2").unavailable == "drained (Xid 79, State=IDLE after reset?)"


def test_only_the_clusters_own_reservation_is_free(slurm, holder):
    slurm.run(f"scontrol create reservation reservationname=ours starttime=now duration=10 users={USER} nodes=ALL")
    try:
        wait_until(lambda: view(slurm, "n1").unavailable == "reserved")
        assert view(slurm, "n1", slurm_reservation="ours").unavailable is None
        with holder(claim(slurm, slurm_reservation="ours")):
            assert slurm.run("squeue --noheader --format=%v") == "ours"
    finally:
        wait_until(lambda: not slurm.jobs())
        slurm.run("scontrol delete reservationname=ours")


def test_a_hold_is_exclusive_time_limited_and_released(slurm, holder):
    with holder(claim(slurm, 3600, slurm_partition="short", slurm_account="physics")):
        assert slurm.run("squeue --noheader --format='%P %l %a %u %h'") == f"short 2:00 physics {USER} NO"
        assert view(slurm, "n2").gpus_held == 8
    assert set(slurm.jobs().values()) <= {"COMPLETING"}
    assert not holder.losses


def test_waiting_has_a_limit_and_leaves_nothing_queued(slurm, holder):
    with slurm.occupying("n1", 1):
        with pytest.raises(Busy, match="within 4 seconds: other jobs have the nodes"), holder(claim(slurm), 4):
            pass
        assert list(slurm.jobs()) == ["other"]
    assert holder.waits[0].startswith("Waiting for Slurm")


def test_waiting_can_be_cancelled(slurm, holder):
    with slurm.occupying("n1", 1):
        threading.Timer(1, holder.stop.set).start()
        with pytest.raises(Conflict, match="Stopped"), holder(claim(slurm)):
            pass
        assert list(slurm.jobs()) == ["other"]


def test_a_refusal_is_given_in_slurms_words(slurm, holder):
    with pytest.raises(Conflict, match="reservation is invalid"), holder(claim(slurm, slurm_reservation="gone")):
        pass


def test_a_cancelled_allocation_is_reported(slurm, holder):
    request = claim(slurm)
    with holder(request):
        slurm.run(f"scancel {request.id}")
        assert "revoked" in wait_until(lambda: holder.losses)[0]


def test_a_hold_ends_when_the_hub_falls_silent(slurm, monkeypatch):
    monkeypatch.setattr(allocation, "SILENCE_SECONDS", 5)
    request = claim(slurm)
    request.submit()
    wait_until(request.poll)
    wait_until(lambda: not slurm.jobs(), explain=slurm.jobs)
    request.release()


def test_steps_reach_a_node_that_refuses_ssh(slurm, holder):
    slurm.guard_ssh(slurm.nodes)
    try:
        with pytest.raises(SshError) as refusal:
            slurm.nodes[1].shell(user=USER).run("true", timeout=30)
        assert refusal.value.code in ("ssh_login_denied", "ssh_dropped")
        request = claim(slurm)
        with holder(request):
            done = request.shell_on("n2").run(
                "hostname; cat; echo $CUDA_VISIBLE_DEVICES; exit 3", stdin=b"hi\n", timeout=60
            )
        assert (done.stdout, done.exit_status) == ("n2\nhi\n0,1,2,3,4,5,6,7\n", 3)
    finally:
        slurm.guard_ssh([])


def test_mpi_programs_run_across_the_allocation_and_alone(slurm, holder):
    program = slurm.rig.folder / "mpi_sum"
    slurm.login.run(f"{needs('mpicc')} -x c -o {program} -", input=MPI_SUM)
    request = claim(slurm)
    with holder(request):
        srun = allocation.mpi_step(request.id, ask_slurm(slurm.shell()), SchedulerSettings())
        command = shlex.join([*srun, "--nodes=2", "--ntasks-per-node=2", "--ntasks=4", str(program)])
        together = slurm.shell().run(f"OMPI_MCA_btl_tcp_if_include=eth1 {command}", timeout=120)
        alone = request.shell_on("n1").run(str(program), timeout=120)
    assert together.stdout.split() == ["4"] * 4, together.stderr
    assert alone.stdout == "1\n", alone.stderr


def test_a_controller_that_is_down_is_an_error(slurm):
    slurm.run("scontrol shutdown slurmctld")
    try:
        wait_until(lambda: not any("slurmctld" in line for line in slurm.login.processes()))
        with pytest.raises(Unreachable, match="Unable to contact slurm controller"):
            ask_slurm(slurm.shell())
    finally:
        slurm.start_controller()


def test_slurm_reads_thousands_of_long_names_from_one_short_argument(slurm):
    names = [f"training-queue-st-p5-48xlarge-{number}" for number in range(1, 4091)]
    names += ["n01", "n1", "n002", "rack1a", "rack2a", "login"]
    assert len(folded := host_list(names)) < 200
    assert sorted(slurm.login.run(f"scontrol show hostnames '{folded}'").stdout.split()) == sorted(names)


def test_the_rest_of_a_node_that_is_kept_for_one_user_is_not_offered(slurm):
    job = slurm.run("sbatch --parsable --exclusive=user -w n1 --gres=gpu:1 -o /dev/null --wrap 'sleep 600'")
    try:
        wait_until(lambda: "RUNNING" in slurm.jobs().values())
        status = ask_slurm(slurm.shell())
        seen = slurm_view(status.nodes["n1"], status, SchedulerSettings())
        assert (seen.gpus_held, seen.unavailable) == (1, "kept for the jobs of user root(0)")
    finally:
        slurm.run(f"scancel {job}")
        wait_until(lambda: not slurm.jobs())
