"""Nodes that misbehave are named, harm no other, and never pass for healthy."""

import pytest

from clusterhub.remote.ssh import fingerprint
from tests.end_to_end.conftest import register
from tests.rig import Sshd

ENDLESS = "exec yes 'and more'"
BINARY = r"head -c 200000 /dev/urandom; printf '\0\377<script>\n' >&2"


@pytest.fixture
def rig(gpu_rig):
    with gpu_rig(2) as rig:
        yield rig


def refreshed(hub, cluster):
    """The cluster's status and its nodes, as they are now."""
    found = hub.post(f"/clusters/{cluster}/refresh")
    return found["status"], *found["nodes"]


def refusal(hub, cluster):
    reply = hub.api.post(f"/clusters/{cluster}/tests", json={})
    assert reply.status_code == 409, reply.text
    return reply.text


def test_a_node_that_accepts_tcp_and_says_nothing(hub, rig):
    cluster = register(hub, rig)
    with rig["n2"].silenced():
        status, well, silent = refreshed(hub, cluster)
        assert (status, well["status"], silent["status"]) == ("degraded", "up", "down")
        assert "timed out" in silent["status_reason"]
        assert silent["host"] in refusal(hub, cluster)
        assert hub.run_test(cluster, nodes=[well["host"]])["result"]["ran_correctly"]
    assert refreshed(hub, cluster)[0] == "ready"


@pytest.mark.parametrize("script", [ENDLESS, BINARY], ids=["endless", "binary"])
def test_a_gpu_tool_that_prints_rubbish(hub, rig, script):
    cluster = register(hub, rig)
    rig["n2"].install("nvidia-smi", f"#!/bin/sh\n{script}\n")
    status, well, broken = refreshed(hub, cluster)
    assert (status, well["status"]) == ("degraded", "up")
    assert broken["status"] in ("faulty", "down")
    assert len(broken["status_reason"]) < 1000
    assert broken["host"] in refusal(hub, cluster)
    rig.wait_until_idle()


@pytest.mark.parametrize("script", [ENDLESS, "exec cat /dev/zero", BINARY], ids=["endless", "no line end", "binary"])
def test_a_benchmark_that_prints_rubbish(hub, rig, script):
    cluster, host = register(hub, rig), rig["n1"]
    host.install("all_reduce_perf", f'#!/bin/sh\n[ "$1" = -h ] && exit\n{script}\n')
    test = hub.run_test(cluster, nodes=[host.endpoint], max_seconds=15)
    assert (test["status"], test["result"]["sizes"]) == ("failed", [])
    assert "fault in the hub" not in test["summary"]
    assert len(hub.api.get(f"/tests/{test['id']}").content) < 20_000
    assert len(hub.api.get(f"/runs/{test['id']}/log").raise_for_status().content) < 10 << 20
    rig.wait_until_idle()


def test_a_changed_host_key_is_refused_until_someone_accepts_it(hub, rig):
    cluster, host = register(hub, rig), rig["n2"]
    host.change_host_key()
    host.drop_connections()
    logins = host.logins()
    status, _, changed = refreshed(hub, cluster)
    assert (status, changed["status"]) == ("degraded", "untrusted")
    assert fingerprint(host.host_key) in changed["status_reason"]
    assert host.endpoint in refusal(hub, cluster)
    accept = f"/clusters/{cluster}/host-keys/accept"
    assert hub.api.post(accept, json={}).status_code == 409
    assert host.logins() == logins
    hub.post(accept, fingerprints=[fingerprint(host.host_key)])
    assert refreshed(hub, cluster)[0] == "ready"


def test_a_banner_and_noisy_profiles_change_nothing(hub, gpu_rig, tmp_path):
    (tmp_path / "banner").write_text("*** Authorised use only ***\n")
    noise = r"printf '\033[1mWelcome\377\n<nvidia_smi_log>\n 8 2 float sum -1 1 9999 9999 0'; echo no tty >&2"
    with gpu_rig(2, sshd_options=[f"Banner {tmp_path}/banner"]) as rig:
        cluster = register(hub, rig)
        quiet = hub.run_test(cluster)["result"]
        for host in rig.hosts:
            host.add_profile(noise)
            host.add_profile(noise, ".bashrc")
        assert [node["status"] for node in refreshed(hub, cluster)[1:]] == ["up", "up"]
        noisy = hub.run_test(cluster)["result"]
    assert noisy["ran_correctly"], noisy
    assert (noisy["ranks"], len(noisy["sizes"])) == (4, len(quiet["sizes"]))
    assert noisy["peak_busbw_gb_s"] == pytest.approx(quiet["peak_busbw_gb_s"], rel=0.1)


def test_a_jump_host_is_pinned_and_blamed_for_its_own_faults(hub, rig, tmp_path):
    with Sshd(tmp_path / "jump") as jump:
        jump.authorize(rig.public_key)
        cluster = register(hub, rig, jump_host=jump.endpoint)
        assert hub.run_test(cluster)["result"]["ran_correctly"]
        pinned = {key["pinned"] for key in hub.get(f"/clusters/{cluster}/host-keys")["items"]}
        assert pinned == {fingerprint(server.host_key) for server in (jump, *rig.hosts)}
        jump.change_host_key()
        jump.drop_connections()
        _, *nodes = refreshed(hub, cluster)
        assert all(f"{jump.endpoint} has changed" in node["status_reason"] for node in nodes), nodes
