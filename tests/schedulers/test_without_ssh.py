"""Clusters whose nodes the hub cannot log in to, through a real hub."""

import pytest

from clusterhub.remote.kubernetes import NODES
from tests.execution.test_setup import stand_in_wheel
from tests.rig import wait_until
from tests.rig.kubernetes import HUB, NOBODY
from tests.schedulers.kubernetes_objects import node
from tests.schedulers.sites import SlurmNodes, gpu_states, registered

SMALL = {"max_bytes": 2**20}


@pytest.fixture(scope="module")
def guarded(slurm):
    """Compute nodes under the real pam_slurm_adopt."""
    slurm.guard_ssh(slurm.nodes)
    return SlurmNodes(slurm)


def by_login_node(site, name, **changes):
    return site.registration(name, hosts=None, scheduler={"slurm_login_host": site.slurm.login.endpoint}, **changes)


def jobs_ever(slurm):
    return slurm.run("scontrol -o show job").count("JobName=clusterhub-")


def test_a_login_node_gives_the_nodes_which_are_up_and_are_probed_only_on_request(hub, guarded):
    slurm = guarded.slurm
    with guarded.simulated_gpus(), registered(hub, by_login_node(guarded, "probed")) as cluster:
        assert (cluster["status"], cluster["stack"], cluster["gpus_per_node"]) == ("ready", "slurm", 8)
        assert [(each["host"], each["status"]) for each in cluster["nodes"]] == [("n1", "up"), ("n2", "up")]
        assert jobs_ever(slurm) == 0
        first, second = cluster["nodes"]
        assert gpu_states(hub, first) == ["available"] * 8
        checks = hub.call_tool("compute_node_selftest", node_id=str(second["id"]))["checks"]
        assert {check["status"] for check in checks} > {"ok"}
        assert jobs_ever(slurm) >= 2
        assert not slurm.jobs()
        with slurm.drained("n2", "new cables"):
            refusal = hub.api.post(f"/clusters/{cluster['id']}/tests", json={})
        assert (refusal.status_code, "n2: drained (new cables)" in refusal.text) == (409, True)


def test_nccl_tests_run_under_srun(hub, guarded):
    registration = by_login_node(guarded, "mpi", engine="nccl-tests")
    with guarded.simulated_gpus("all_reduce_perf", "ldd"), registered(hub, registration) as cluster:
        test = hub.run_test(cluster["id"])
    assert test["result"]["sizes"], test["summary"]
    assert "srun --jobid=" in test["command"]
    assert "mpirun" not in test["command"]
    assert not guarded.is_held()


def test_a_real_all_reduce_waits_its_turn_and_runs_under_srun(hub, guarded):
    with registered(hub, by_login_node(guarded, "queued", gpus_per_node=0)) as cluster:
        with guarded.slurm.occupying("n1", 0):
            started = hub.post(f"/clusters/{cluster['id']}/tests", **SMALL)
            path = f"/tests/{started['id']}"
            hub.wait_for(path, lambda test: test["phase"] == "waiting for Slurm")
        test = hub.wait_for(path)
    assert test["status"] == "passed", test["summary"]
    assert not guarded.is_held()


def test_a_run_ends_when_slurm_takes_its_nodes_back(hub, guarded):
    with registered(hub, by_login_node(guarded, "preempted", gpus_per_node=0)) as cluster:
        started = hub.post(f"/clusters/{cluster['id']}/tests")
        wait_until(lambda: any("python" in line for line in guarded.hosts[0].processes()))
        guarded.slurm.run(f"scancel --user={guarded.user}")
        test = hub.wait_for(f"/tests/{started['id']}")
        assert (test["status"], "Slurm ended early" in test["summary"]) == ("failed", True), test["summary"]
        assert hub.get(f"/clusters/{cluster['id']}")["status"] == "ready"


def test_a_search_for_slow_nodes_runs_under_srun(hub, guarded):
    with registered(hub, by_login_node(guarded, "searched", gpus_per_node=0)) as cluster:
        started = hub.post(f"/clusters/{cluster['id']}/diagnoses")
        diagnosis = hub.wait_for(f"/diagnoses/{started['id']}", seconds=280)
    assert diagnosis["rounds"], diagnosis["summary"]
    assert not guarded.is_held()


def test_set_up_and_its_removal_go_through_srun(hub, guarded):
    wheels = guarded.rig.folder / "wheels"
    wheels.mkdir()
    stand_in_wheel(wheels, "2.12.0", works=True)
    with registered(hub, by_login_node(guarded, "bare", gpus_per_node=0, python=None)) as cluster:
        started = hub.post(f"/clusters/{cluster['id']}/setups", wheel_dir=str(wheels), python=guarded.python)
        setup = hub.wait_for(f"/setups/{started['id']}")
        assert setup["status"] == "passed", setup["summary"]
        assert all(list(host.home.glob(".clusterhub/**/torch")) for host in guarded.hosts)
        assert not guarded.is_held()
    hub.wait_for(f"/clusters/{cluster['id']}", lambda cluster: cluster["status"] == "terminated")
    assert not any(list(host.home.glob(".clusterhub/**/torch")) for host in guarded.hosts)


def test_a_login_nodes_key_must_be_accepted_first(hub, guarded):
    path = f"/clusters/{hub.post('/clusters', **by_login_node(guarded, 'new', trust_host_keys=False))['id']}"
    hub.wait_for(path, lambda cluster: "not trusted yet" in cluster["status_reason"])
    hub.post(f"{path}/host-keys/accept")
    hub.wait_for(path, lambda cluster: cluster["node_count"] == 2)
    hub.api.delete(path).raise_for_status()


def test_a_kubeconfig_alone_gives_the_inventory_and_a_test_says_what_is_missing(hub, kubernetes):
    with registered(hub, {"name": "api-only", "kubeconfig": kubernetes.kubeconfig(HUB)}) as cluster:
        assert (cluster["status"], cluster["node_count"], cluster["gpus_per_node"]) == ("ready", 2, 8)
        assert "H100" in cluster["gpu_type"]
        refusal = hub.api.post(f"/clusters/{cluster['id']}/tests", json={})
        assert (refusal.is_client_error, "SSH user" in refusal.text) == (True, True)
        kubernetes.admin.create(NODES, node("n3", unschedulable=True))
        assert hub.post(f"/clusters/{cluster['id']}/discover")["node_count"] == 3
        hub.post(f"/clusters/{cluster['id']}/refresh")
        with hub.browser() as page:
            page.goto(f"/clusters/{cluster['id']}")
            panel = page.locator("#schedulers").inner_text()
        assert "16 of its 24 GPUs" in panel
        assert "cordoned" in panel


def test_a_kubeconfig_that_may_not_list_nodes_says_so(hub, kubernetes):
    path = f"/clusters/{hub.post('/clusters', name='denied', kubeconfig=kubernetes.kubeconfig(NOBODY))['id']}"
    cluster = hub.wait_for(path, lambda cluster: cluster["status"] != "provisioning")
    assert cluster["status"] == "degraded"
    assert "lacks the permission to list nodes" in cluster["status_reason"]
    hub.api.delete(path).raise_for_status()
