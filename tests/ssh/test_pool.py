import threading

import pytest

from clusterhub.errors import Invalid
from clusterhub.remote.ssh import Target, connection, fan_out, generate_key, parallel, pool, shell, wire
from tests.rig import free_port, wait_until
from tests.ssh.conftest import failure


def test_a_connection_is_reused(server):
    for _ in range(20):
        server.shell().run("true", timeout=30)
    assert server.logins() == 1


def test_an_open_connection_serves_no_other_credentials_or_pin(server):
    server.shell().run("true", timeout=30)
    other_private, other_public = generate_key("")
    assert failure(server.target(private_keys=(other_private,))).code == "ssh_login_denied"
    assert failure(server.target(private_keys=())).code == "ssh_login_denied"
    assert failure(server.target(host_key=other_public)).code == "host_key_changed"
    assert failure(server.target(host_key=None)).code == "host_key_unknown"


def test_a_dropped_connection_is_replaced(server):
    server.shell().run("true", timeout=30)
    server.drop_connections()
    assert server.shell().run("echo again", timeout=30).stdout == "again\n"


def test_the_pool_keeps_only_the_most_recent(monkeypatch, start_sshd):
    monkeypatch.setattr(pool, "MAX_IDLE", 2)
    first, second, third = start_sshd(), start_sshd(), start_sshd()
    for server in first, second, first, third:
        server.shell().run("true", timeout=30)
    wait_until(lambda: [server.connections() for server in (first, second, third)] == [1, 0, 1])


def test_idle_connections_close_and_busy_ones_stay(monkeypatch, start_sshd):
    monkeypatch.setattr(wire, "PING_AFTER_SECONDS", 0.1)
    monkeypatch.setattr(connection, "IDLE_SECONDS", 1)
    idle, busy, jump = start_sshd(), start_sshd(), start_sshd()
    process = busy.shell(jump=jump.target()).start("cat")
    idle.shell().run("true", timeout=30)
    wait_until(lambda: not idle.connections())
    process.close_stdin()
    assert process.read(30).ended
    assert process.exit_status == 0
    wait_until(lambda: not busy.connections() and not jump.connections())


def test_a_large_run_through_a_jump_host_with_default_limits(monkeypatch, start_sshd):
    monkeypatch.setattr(pool, "MAX_IDLE", 4)
    monkeypatch.setattr(pool, "TUNNELS_PER_CONNECTION", 32)
    monkeypatch.setattr(shell, "_places", threading.Semaphore(4))
    jump, node = start_sshd(), start_sshd()
    behind = node.shell(jump=jump.target())
    processes = [process for _, process in fan_out(range(60), lambda _: behind.start("cat", timeout=60))]
    assert behind.run("true", timeout=60).jump_host_key == jump.host_key
    for process in processes:
        process.write(b"alive")
    assert [process.read(60).stdout for process in processes] == ["alive"] * 60
    assert jump.logins() == 2
    assert "MaxStartups" not in jump.log.read_text() + node.log.read_text()


def test_a_server_with_tight_limits(start_sshd):
    tight = start_sshd("MaxSessions 1", "MaxStartups 2").shell()
    results = dict(fan_out(range(3), lambda n: [tight.run(f"echo {n}", timeout=60).stdout for _ in range(5)]))
    assert results == {n: [f"{n}\n"] * 5 for n in range(3)}


def test_an_error_names_the_hop_that_failed(start_sshd):
    jump, node, closed = start_sshd(), start_sshd(), start_sshd("AllowTcpForwarding no")
    untrusted, down = jump.target(host_key=None), Target("127.0.0.1", free_port())
    unreachable = node.target(port=free_port(), jump=jump.target())
    for target, code, hop in [
        (node.target(jump=untrusted), "host_key_unknown", untrusted),
        (node.target(jump=down), "ssh_refused", down),
        (node.target(jump=closed.target()), "ssh_forwarding_denied", closed.target()),
        (unreachable, "ssh_refused", unreachable),
    ]:
        error = failure(target)
        assert (error.code, error.target) == (code, hop)


def test_each_of_many_tunnels_gets_its_own_refusal(start_sshd):
    permitted = free_port()
    jump = start_sshd(f"PermitOpen 127.0.0.1:{permitted}").target()
    codes = {permitted: "ssh_refused", free_port(): "ssh_forwarding_denied"}
    for port, error in fan_out([*codes] * 30, lambda port: failure(Target("127.0.0.1", port, jump=jump))):
        assert error.code == codes[port]


def test_a_silent_jump_host_is_dialled_once_for_all(impostor, server):
    clients = []
    target = server.target(jump=impostor(clients.append))
    errors = [error.code for _, error in fan_out(range(20), lambda _: failure(target, timeout=3))]
    assert (errors, len(clients)) == (["ssh_timed_out"] * 20, 1)


def test_stalled_items_hold_up_no_others():
    stalled = range(parallel.WIDTH * 2)
    release = threading.Event()
    results = fan_out([*stalled, "live"], lambda item: item == "live" or release.wait(60))
    assert next(results) == ("live", True)
    release.set()
    assert dict(results) == dict.fromkeys(stalled, True)


def test_fan_out_returns_hub_errors_and_raises_bugs():
    def work(error):
        raise error

    error = Invalid("no")
    assert list(fan_out([error], work)) == [(error, error)]
    with pytest.raises(KeyError):
        list(fan_out([KeyError()], work))
