"""The rig does what other tests rely on."""

import pytest

from clusterhub.remote.ssh import SshError
from tests.rig import Rig, wait_until


@pytest.fixture(scope="module")
def rig():
    with Rig(2) as rig:
        yield rig


def test_hosts_reach_each_other_on_the_fabric_only(rig):
    first, second = rig.hosts
    assert first.shell().run("ssh n2 hostname", timeout=30).stdout == "n2\n"
    for address, port in (second.outer_address, 22), (second.address, second.port):
        assert first.run(f"timeout 1 bash -c '</dev/tcp/{address}/{port}'", check=False).returncode


def test_each_host_has_its_own_programs_and_processes(rig):
    first, second = rig.hosts
    first.install("greet", "#!/bin/sh\necho hello\n")
    assert first.shell().run("greet; bash -lc greet", timeout=30).stdout == "hello\nhello\n"
    assert second.shell().run("greet", timeout=30).exit_status == 127
    second.spawn("exec sleep 2")
    wait_until(lambda: rig.processes() == {"n2": ["sleep 2"]}, explain=rig.processes)
    rig.wait_until_idle()


def test_a_cut_link_is_silent_until_restored(rig):
    host = rig["n2"]
    host.cut()
    with pytest.raises(SshError, match="timed out"):
        host.shell().run("true", timeout=1)
    host.restore()
    host.throttle(100)
    assert "rate 100Mbit" in host.shell().run("tc qdisc show dev eth1", timeout=30).stdout
    host.throttle(None)
    assert "tbf" not in host.run("tc qdisc show dev eth1").stdout
