"""Searches with real Gloo traffic between six hosts, through a real hub."""

import re
import signal
from contextlib import suppress

import psutil
import pytest

from tests.rig import Rig, torch_python, wait_until
from tests.schedulers.sites import registered

# Slow enough that the link sets the pace and not the machine's load.
EVEN_MBIT, THROTTLED_MBIT = 200, 40


@pytest.fixture(scope="module")
def hosts():
    with Rig(6, ssh_between_hosts=False) as rig:
        yield rig


@pytest.fixture
def rig(hosts):
    for host in hosts.hosts:
        host.restore()
        host.throttle(EVEN_MBIT)
    return hosts


@pytest.fixture
def start(hub, rig, request):
    ssh = {"user": "root", "private_key": rig.private_key}
    body = {
        "name": re.sub(r"\W", "", request.node.name)[5:45],
        "hosts": rig.endpoints,
        "ssh": ssh,
        "python": torch_python(),
    }
    with registered(hub, body | {"trust_host_keys": True}) as cluster:
        yield lambda **options: "/diagnoses/{id}".format(**hub.post(f"/clusters/{cluster['id']}/diagnoses", **options))


def in_round(number):
    return lambda diagnosis: diagnosis["rounds"] >= number or diagnosis["status"] != "running"


def runners(host):
    """The Python processes that are no child of another, and so no rank."""
    everything = psutil.Process(host._namespaces.pid).children(recursive=True)
    parents = {}
    for process in everything:
        with suppress(psutil.NoSuchProcess):  # Ranks come and go.
            if process.name().startswith("python"):
                parents[process] = process.parent()
    return [process for process, parent in parents.items() if parent not in parents]


def test_the_throttled_host_is_named(hub, rig, start):
    rig["n4"].throttle(THROTTLED_MBIT)
    path = start()
    hub.wait_for(path, in_round(2))
    started = [runners(host) for host in rig.hosts]
    hub.wait_for(path, in_round(4))
    assert [runners(host) for host in rig.hosts] == started
    diagnosis = hub.wait_for(path)
    assert [(each["kind"], each["nodes"]) for each in diagnosis["findings"]] == [("node", [rig["n4"].endpoint])]
    assert diagnosis["usual_gb_s"]["network"] == pytest.approx(EVEN_MBIT / 8000, rel=0.4)
    assert (diagnosis["engine"], diagnosis["slurm_exclude"]) == ("pytorch", "n4")
    assert hub.api.get(f"{path}/hostfile").text == "".join(f"n{number} slots=1\n" for number in (1, 2, 3, 5, 6))
    rig.wait_until_idle()


def test_evenly_throttled_links_name_nobody(hub, rig, start):
    for host in rig.hosts:
        host.throttle(THROTTLED_MBIT)
    diagnosis = hub.wait_for(start())
    assert (diagnosis["findings"], diagnosis["untested"]) == ([], [])
    assert diagnosis["usual_gb_s"]["network"] == pytest.approx(THROTTLED_MBIT / 8000, rel=0.3)


def test_the_other_hosts_finish_when_one_is_cut_off(hub, rig, start):
    rig["n5"].throttle(THROTTLED_MBIT)
    path = start()
    hub.wait_for(path, in_round(2))
    rig["n2"].cut()
    diagnosis = hub.wait_for(path)
    assert [each["node"] for each in diagnosis["untested"]] == [rig["n2"].endpoint]
    assert (diagnosis["bad_nodes"], diagnosis["undecided"]) == (rig["n5"].endpoint, [])
    assert diagnosis["slurm_exclude"] == "n[2,5]"
    rig.wait_until_idle()  # The host that was cut off ends its runner by itself.
    rig["n2"].restore()


@pytest.mark.parametrize("mishap", [signal.SIGSTOP, signal.SIGKILL], ids=["stuck", "dead"])
def test_a_runner_is_restarted(hub, rig, start, mishap):
    rig["n5"].throttle(THROTTLED_MBIT)
    path = start()
    hub.wait_for(path, in_round(2))
    (runner,) = runners(rig["n1"])
    runner.send_signal(mishap)
    diagnosis = hub.wait_for(path)
    assert (diagnosis["bad_nodes"], diagnosis["untested"]) == (rig["n5"].endpoint, [])
    assert f"Starting the runner on {rig['n1'].endpoint} again" in hub.api.get(f"/runs/{diagnosis['id']}/log").text
    rig.wait_until_idle()


def test_cancelling_keeps_the_readings_and_leaves_nothing(hub, rig, start):
    rig["n5"].throttle(THROTTLED_MBIT)
    path = start()
    hub.wait_for(path, in_round(2))
    hub.post(f"{path}/cancel")
    diagnosis = hub.wait_for(path)
    assert (diagnosis["status"], diagnosis["verdict"]) == ("cancelled", "inconclusive")
    assert all(reading["busbw_gb_s"] for reading in hub.get(f"{path}/readings")["items"][:3])
    wait_until(lambda: not any(map(runners, rig.hosts)))
