"""Reading, storing and judging simulated nodes over real SSH."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from clusterhub.errors import Busy, Conflict
from clusterhub.models import Node
from clusterhub.models.readings import Reading
from clusterhub.probes import probe
from clusterhub.remote.ssh import Completed
from clusterhub.services.readings.live_check import require_free
from clusterhub.services.readings.nodes import inspect_node, list_nodes
from clusterhub.services.readings.overview import get_cluster_overview, refresh_cluster
from clusterhub.services.readings.probing import probe_nodes
from clusterhub.services.readings.selftest import selftest_cluster, selftest_node
from tests.rig import wait_until


@pytest.fixture
def refresh(admin):
    return lambda: refresh_cluster.call(admin, {"id": "four"})


@pytest.fixture
def inspect(admin, lab):
    return lambda name, **options: inspect_node.call(admin, {"node_id": lab.address(name)} | options)


@pytest.fixture
def overview(admin):
    return lambda: get_cluster_overview.call(admin, {"id": "four"})


def statuses(detail):
    return [node.status for node in detail.nodes]


def test_hardware_is_discovered(cluster, refresh):
    found = refresh()
    assert (found.status, found.gpus_per_node) == ("ready", 8)
    assert (found.gpu_type, found.interconnect) == ("NVIDIA H100 80GB HBM3", "8 x 400G InfiniBand")


def test_readings_are_cached_until_refresh(cluster, lab, inspect):
    assert inspect("gpu-1").gpu_states == {"available": 8}
    lab.change("gpu-1", busy_gpus=(2,))
    Node.objects.update(checked_at=timezone.now())
    assert inspect("gpu-1").gpu_states == {"available": 8}
    assert inspect("gpu-1", refresh=True).gpus[2].schedulability.status == "occupied"

    lab.change("gpu-1", busy_gpus=())
    Node.objects.update(checked_at=timezone.now() - timedelta(minutes=1))
    assert inspect("gpu-1").gpu_states == {"available": 8}


def test_a_node_that_goes_down_keeps_its_reading_but_offers_nothing(cluster, lab, refresh, inspect):
    refresh()
    lab.change("gpu-2", up=False)
    assert (refresh().status, statuses(refresh())) == ("degraded", ["up", "down", "up", "up"])
    found = inspect("gpu-2")
    assert (found.stale, found.gpu_states, found.cpu.count) == (True, {"unknown": 8}, 224)
    assert {gpu.schedulability.status for gpu in found.gpus} == {"unknown"}

    lab.change("gpu-2", up=True)
    assert refresh().status == "ready"


def test_a_node_that_never_answered_has_no_figures(cluster, lab, inspect):
    lab.change("gpu-2", up=False)
    found = inspect("gpu-2")
    assert (found.status, found.state, found.observed_at, found.gpu_count) == ("down", "unknown", None, None)


def test_an_overdue_reading_makes_nothing_available(admin, cluster, refresh, overview):
    refresh()
    Reading.objects.update(due_at=timezone.now() - timedelta(minutes=5))
    assert overview().gpu_states == {"unknown": 32}
    assert list_nodes.call(admin, {"min_available_gpus": 1}).items == []
    assert list_nodes.call(admin, {"gpu_state": "available"}).items == []
    assert len(list_nodes.call(admin, {"gpu_state": "unknown"}).items) == 4


def test_a_changed_host_key_waits_to_be_accepted(cluster, lab, refresh):
    refresh()
    lab.change("gpu-3", host_key_serial=1)
    assert statuses(refresh()) == ["up", "up", "untrusted", "up"]


def test_a_short_node_is_faulty_even_if_it_answered_first(cluster, lab, refresh, inspect, overview):
    lab.change("gpu-1", gpus=7)
    assert inspect("gpu-1").status == "up"
    inspect("gpu-2")
    assert cluster.nodes.first().status_reason == "It has 7 GPUs where 8 GPUs should be."
    assert refresh().status == "degraded"
    assert overview().gpu_states == {"available": 31, "faulty": 1}
    assert [odd.trait for odd in overview().odd_ones] == ["gpu_count"], "Its eighth port is still there."


def test_gpus_that_vanish_everywhere_do_not_lower_the_count(cluster, lab, refresh):
    refresh()
    for name in lab.machines:
        lab.change(name, gpus=7)
    assert (refresh().gpus_per_node, statuses(refresh())) == (8, ["faulty"] * 4)


def test_what_was_declared_is_checked(add_cluster, lab, refresh, overview):
    add_cluster(gpu_type="H100 SXM", gpus_per_node=8, interconnect="8x400G IB")
    lab.change("gpu-2", half_rate_rails=(3,))
    lab.change("gpu-4", driver="570.86.15")
    assert statuses(refresh()) == ["up", "faulty", "up", "up"]
    assert [line.verdict for line in overview().delivery] == ["ok", "ok", "fail"]
    odd = {odd.trait: odd.hosts for odd in overview().odd_ones}
    assert odd == {"interconnect": lab.address("gpu-2"), "driver": lab.address("gpu-4")}


def test_the_wrong_gpu_degrades_the_cluster(add_cluster, refresh):
    add_cluster(gpu_type="H200")
    assert "NVIDIA H100 80GB HBM3 where H200 should be" in refresh().status_reason


def test_a_replacement_is_recorded_once(cluster, lab, inspect):
    old = inspect("gpu-1").gpus[7]
    lab.change("gpu-1", gpus=7)
    assert inspect("gpu-1", refresh=True).gpu_changes == []
    lab.change("gpu-1", gpus=8, replaced_gpus=(7,))
    inspect("gpu-1", refresh=True)
    found = inspect("gpu-1", refresh=True)
    assert [(change.old_uuid, change.new_uuid) for change in found.gpu_changes] == [(old.uuid, found.gpus[7].uuid)]


def test_lists_filter_stored_readings_in_one_query(admin, cluster, lab, refresh):
    lab.change("gpu-2", busy_gpus=(0, 1))
    refresh()
    lab.change("gpu-3", up=False)

    def listed(**filters):
        with CaptureQueriesContext(connection) as queries:
            items = list_nodes.call(admin, filters).items
        assert len(queries) == 1
        return [item.host for item in items]

    assert listed(gpu_state="occupied") == [lab.address("gpu-2")]
    assert len(listed(min_available_gpus=7, status="up", gpu_type="h100")) == 3
    assert listed(gpu_type="A100") == listed(excluded=True) == []


def test_the_live_check_names_the_machines_and_offers_the_rest(cluster, lab):
    lab.change("gpu-1", busy_gpus=(0,))
    lab.change("gpu-2", up=False)
    lab.change("gpu-3", ecc_gpus=(1,))
    nodes = list(cluster.nodes.all())
    with pytest.raises(Conflict) as refusal:
        require_free(cluster, nodes)
    for label, node in zip(("In use", "Not reachable", "Faulty"), nodes, strict=False):
        assert f"{label}: {node.host}" in refusal.value.message
    assert f'nodes="{nodes[3].host}"' in refusal.value.hint
    assert not refusal.value.retryable

    assert len(require_free(cluster, nodes[2:], allow_faulty=True)) == 2
    lab.change("gpu-3", busy_gpus=(1,))
    with pytest.raises(Busy, match="In use"):
        require_free(cluster, nodes[2:], allow_faulty=True)


class HeldShell:
    """Answers only once it is let go, and counts the probes that it runs."""

    def __init__(self, output):
        self.output, self.go, self.runs = output, threading.Event(), 0

    def run(self, *_, **__):
        self.runs += 1
        assert self.go.wait(120)
        return Completed(0, self.output, "", False, "")


def test_a_slow_node_delays_no_other_and_probes_do_not_pile_up(cluster, lab):
    first, second = cluster.nodes.all()[:2]
    slow, quick = HeldShell("\n@@clusterhub end\n"), HeldShell("\n@@clusterhub end\n")
    quick.go.set()
    batches = probe_nodes(cluster, [first, second], {first.pk: slow, second.pk: quick})
    assert list(next(batches)) == [second]
    wait_until(lambda: slow.runs == 1)

    with ThreadPoolExecutor(10) as pool:
        others = [pool.submit(list, probe_nodes(cluster, [first], {first.pk: slow})) for _ in range(10)]
        threading.Event().wait(2)
        assert slow.runs == 1
        slow.go.set()
        assert all(other.result()[0][first].inspection for other in others)
    assert list(next(batches)) == [first]
    assert slow.runs < 6


def test_a_hung_nvidia_smi_makes_the_node_faulty(cluster, lab, inspect, monkeypatch):
    monkeypatch.setattr(probe, "script", lambda script=probe.script: script(1))
    lab.change("gpu-1", nvidia_smi="hung")
    found = inspect("gpu-1")
    assert (found.status, found.parts["gpus"].status, found.gpu_count) == ("faulty", "timed_out", None)
    assert found.memory.total_mib > 0


@pytest.mark.parametrize(
    ("traits", "check", "status"),
    [
        ({"failure": "memlock"}, "memlock", "fail"),
        ({"failure": "no_mpi"}, "mpi_build", "fail"),
        ({"failure": "no_ssh"}, "ssh_between_nodes", "fail"),
        ({"up": False}, "ssh", "fail"),
        ({"gpus": 7}, "gpus", "fail"),
    ],
)
def test_the_selftest_names_the_node_and_the_fix(admin, cluster, lab, traits, check, status):
    lab.change("gpu-3", **traits)
    result = selftest_cluster.call(admin, {"id": "four"})
    [found] = [each for each in result.checks if each.name == check and each.status != "ok"]
    assert (result.status, found.status, found.hosts) == (status, status, lab.address("gpu-3"))
    assert found.fix


def test_a_sound_node_passes_every_check(admin, cluster, lab, refresh):
    refresh()
    result = selftest_node.call(admin, {"node_id": lab.address("gpu-2")})
    assert (result.summary, len(result.checks)) == ("Ready for a test.", 11)


def test_the_selftest_catches_a_wrong_interface_setting(admin, add_cluster):
    add_cluster(env={"NCCL_SOCKET_IFNAME": "bond0"})
    worst = selftest_cluster.call(admin, {"id": "four"}).checks[0]
    assert (worst.name, worst.status, worst.count) == ("network_interface", "fail", 4)
