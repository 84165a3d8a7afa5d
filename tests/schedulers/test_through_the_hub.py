"""Each real scheduler, through a real hub. The GPUs that are inspected are simulated; the all-reduces are real."""

import signal

import pytest

from tests.rig import wait_until
from tests.schedulers.sites import SITES, gpu_states, registered

SMALL = {"max_bytes": 2**20}


@pytest.fixture(scope="module", params=SITES)
def site(request):
    start, kind = SITES[request.param]
    with start() as started:
        site = kind(started)
        site.scheduler = request.param
        yield site


def test_a_held_gpu_with_empty_memory_is_not_available_and_gets_no_test(hub, site):
    with site.simulated_gpus(), registered(hub, site.registration("gpus")) as cluster:
        first, second = cluster["nodes"]
        assert gpu_states(hub, first) == ["available"] * 8
        with site.occupying(8):
            wait_until(lambda: gpu_states(hub, first) == ["allocated"] * 8, explain=lambda: gpu_states(hub, first))
            assert gpu_states(hub, second) == ["available"] * 8
            reply = hub.api.post(f"/clusters/{cluster['id']}/tests", json={"force": True})
            assert (reply.status_code, "8 of 8 GPUs allocated" in reply.text) == (409, True)
            assert not site.is_held()
            assert hub.get(f"/clusters/{cluster['id']}")["status"] == "ready"
        with site.occupying(3):
            # Only Slurm says which.
            expected = ["allocated"] * 3 + ["available"] * 5 if site.scheduler == "slurm" else ["unknown"] * 8
            wait_until(lambda: gpu_states(hub, first) == expected, explain=lambda: gpu_states(hub, first))
            hub.post(f"/clusters/{cluster['id']}/refresh")
            [overview] = hub.get(f"/clusters/{cluster['id']}/schedulers")["items"]
            assert (overview["gpus_total"], overview["gpus_free"]) == (16, 13)
        wait_until(lambda: gpu_states(hub, first) == ["available"] * 8)


def test_an_all_reduce_holds_the_gpus_and_releases_them(hub, site):
    with registered(hub, site.registration("free")) as cluster:
        started = hub.post(f"/clusters/{cluster['id']}/tests", **SMALL)
        wait_until(site.is_held, explain=lambda: hub.get(f"/tests/{started['id']}"))
        test = hub.wait_for(f"/tests/{started['id']}")
        assert test["status"] == "passed", test["summary"]
        assert test["result"]["peak_busbw_gb_s"] > 0
        assert not site.is_held()


def test_a_hold_does_not_outlast_a_killed_hub(hub, site):
    with registered(hub, site.registration("killed")) as cluster:
        started = hub.post(f"/clusters/{cluster['id']}/tests")
        wait_until(site.is_held)
        hub.stop(signal.SIGKILL)
        try:
            # A pod's deadline is the kubelet's to enforce, and none runs here. The restarted hub removes the pods.
            wait_until(lambda: site.scheduler == "kubernetes" or not site.is_held())
        finally:
            hub.start()
        assert hub.wait_for(f"/tests/{started['id']}")["status"] == "failed"
        wait_until(lambda: not site.is_held())
