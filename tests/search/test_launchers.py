"""Searches through real schedulers and real Open MPI."""

import subprocess
import threading
import time
from pathlib import Path

import pytest

from clusterhub.search import NETWORK
from clusterhub.search.traffic import traffic_for
from clusterhub.services.diagnosis.nccl_tests_meter import NcclTestsMeter
from clusterhub.services.execution.progress import Progress
from tests.execution.support import rig_testbed
from tests.rig import Rig, needs, wait_until
from tests.rig.slurm import slurm_rig
from tests.schedulers.sites import SITES, SlurmNodes, registered


@pytest.mark.parametrize("scheduler", SITES)
def test_a_search_holds_its_nodes_through_the_scheduler(hub, scheduler):
    start, kind = SITES[scheduler]
    with start() as started, registered(hub, (site := kind(started)).registration(scheduler)) as cluster:
        path = "/diagnoses/{id}".format(**hub.post(f"/clusters/{cluster['id']}/diagnoses"))
        wait_until(site.is_held, explain=lambda: hub.get(path))
        diagnosis = hub.wait_for(path)
        assert diagnosis["usual_gb_s"]["network"] > 0, diagnosis["summary"]
        assert not site.is_held()


def test_pairs_of_nccl_tests_are_steps_of_one_slurm_job(hub):
    """Slurm is real. The GPUs and nccl-tests are the lab's."""
    with slurm_rig(nodes=4) as slurm, (site := SlurmNodes(slurm)).simulated_gpus("all_reduce_perf", "ldd"):
        scheduler = {"slurm_login_host": slurm.login.endpoint}
        registration = site.registration("steps", hosts=None, scheduler=scheduler, engine="nccl-tests")
        with registered(hub, registration) as cluster:
            path = "/diagnoses/{id}".format(**hub.post(f"/clusters/{cluster['id']}/diagnoses"))
            diagnosis = hub.wait_for(path, seconds=280)
        assert not site.is_held()
    readings = hub.get(f"{path}/readings", limit=200)["items"]
    assert (diagnosis["verdict"], [each["error"] for each in readings if each["error"]]) == ("healthy", []), diagnosis
    assert len({frozenset(each["nodes"]) for each in readings if each["path"] == "network"}) >= 4
    log = hub.api.get(f"/runs/{diagnosis['id']}/log").text
    assert ("srun --jobid=" in log, "mpirun" in log) == (True, False)


def test_pairs_that_cannot_log_in_to_each_other_are_launched_from_the_first_node(tmp_path):
    source = Path(__file__).parent.parent / "execution" / "all_reduce_perf.c"
    subprocess.run([needs("mpicc"), "-o", tmp_path / "all_reduce_perf", source], check=True)
    with Rig(4) as rig:
        for host in rig.hosts[1:]:
            host.install("ssh", "echo 'root@n: Permission denied (publickey).' >&2; exit 255")
        bed = rig_testbed(rig.hosts, gpus=1, nccl_tests_dir=str(tmp_path), env={"OMPI_MCA_mpi_yield_when_idle": "1"})
        with NcclTestsMeter(bed, time.monotonic() + 250, threading.Event(), Progress()) as meter:
            figures = meter.measure([("n2", "n1"), ("n3", "n4")], traffic_for(NETWORK, 1)._replace(max_bytes=1 << 20))
        assert [figure.error for figure in figures] == ["", ""]
        assert all(figure.gb_s for figure in figures)
        rig.wait_until_idle()
