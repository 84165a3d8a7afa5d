"""Real OpenSSH servers."""

import pytest

from clusterhub.errors import Conflict
from clusterhub.models import Cluster
from clusterhub.probes import probe
from clusterhub.services.clusters.lifecycle import create_cluster
from clusterhub.services.readings.live_check import require_free
from clusterhub.services.readings.peers import peer_addresses
from clusterhub.services.readings.selftest import selftest_of
from tests.rig import Rig, Sshd, needs, torch_python


@pytest.fixture(scope="module")
def rig():
    with Rig(3) as rig:
        yield rig


@pytest.fixture
def register(admin, rig):
    def register(**settings):
        login = {"ssh": {"user": "root", "private_key": rig.private_key}, "trust_host_keys": True}
        created = create_cluster.call(admin, {"name": "rig", "hosts": rig.endpoints} | login | settings)
        cluster = Cluster.objects.get(pk=created.id)
        return cluster, list(cluster.nodes.all())

    return register


def test_cpu_nodes_are_up_and_ready_for_a_test(register):
    cluster, nodes = register(python=torch_python())
    result = selftest_of(cluster, nodes)
    assert (result.status, cluster.status, cluster.gpus_per_node) == ("ok", "ready", 0), result


def test_declared_gpus_that_are_not_there_stop_a_test(register):
    cluster, nodes = register(gpus_per_node=8)
    with pytest.raises(Conflict, match="should have GPUs"):
        require_free(cluster, nodes)
    assert cluster.status == "degraded"


def test_the_network_that_works_is_chosen_over_the_one_that_looks_best(register, rig):
    cluster, nodes = register()
    inspections = require_free(cluster, nodes)
    for inspection in inspections.values():
        next(port for port in inspection.ports if port.name == "eth0").rate_gbit_s = 800
    peers = peer_addresses(cluster, nodes, inspections)
    assert [(peers[node.pk].address, peers[node.pk].interface) for node in nodes] == [
        (host.fabric_address, "eth1") for host in rig.hosts
    ]


def test_an_admins_choice_wins_and_the_selftest_tries_it(register, rig):
    cluster, nodes = register(peer_interface="eth0")
    nodes[0].peer_address = rig.hosts[0].fabric_address
    peers = peer_addresses(cluster, nodes, require_free(cluster, nodes))
    assert [peers[node.pk].interface for node in nodes] == ["eth1", "eth0", "eth0"]
    outcomes = {check.name: check.status for check in selftest_of(cluster, nodes[1:]).checks}
    assert (outcomes["network_interface"], outcomes["engine"]) == ("fail", "fail")


def test_a_scheduler_that_cannot_be_asked_stops_a_test_whatever_was_declared(register, rig):
    host = rig.hosts[0]
    cluster, nodes = register()
    host.run(f"cp {needs('sleep')} /dev/shm/kubelet; setsid /dev/shm/kubelet 600 >&- 2>&- <&- & echo $! >/dev/shm/pid")
    try:
        with pytest.raises(Conflict, match=f"Unknown: {host.endpoint}. Kubernetes"):
            require_free(cluster, nodes)
    finally:
        host.run("kill $(cat /dev/shm/pid)")


def test_a_noisy_profile_and_a_banner_change_nothing(tmp_path):
    (tmp_path / "banner").write_text("Authorised use only\n")
    with Sshd(tmp_path / "node", f"Banner {tmp_path}/banner") as server:
        server.add_profile("printf 'Loading modules...'; echo oops >&2; export LC_ALL=de_DE.UTF-8", ".bashrc")
        done = server.shell().run(probe.COMMAND, stdin=probe.script(), timeout=120)
    assert probe.parse_inspection(done.stdout).parts["disks"].status == "ok"
