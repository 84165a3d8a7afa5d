import socket
import time

import pytest

from clusterhub.remote.ssh import Shell, Target, fingerprint, generate_key, wire
from tests.rig import Rig, free_port
from tests.ssh.conftest import failure


def test_refused_timed_out_denied_and_changed_read_differently(server, impostor):
    pinned = server.host_key
    errors = {
        "refused": failure(Target("127.0.0.1", free_port())),
        "timed out": failure(impostor(lambda client: None), timeout=1),
        "denied the login": failure(server.target(private_keys=(generate_key("other")[0],))),
    }
    server.change_host_key()
    errors["has changed"] = failure(server.target(host_key=pinned, trust_new_key=True))
    codes = [error.code for error in errors.values()]
    assert codes == ["ssh_refused", "ssh_timed_out", "ssh_login_denied", "host_key_changed"]
    assert all(words in error.message and str(error.target) in error.message for words, error in errors.items())
    assert errors["has changed"].offered_key == server.host_key
    assert server.logins() == 0


def test_a_new_key_needs_acceptance(server):
    error = failure(server.target(host_key=None))
    assert (error.code, error.offered_key) == ("host_key_unknown", server.host_key)
    assert fingerprint(server.host_key) in error.message
    assert server.shell(host_key=None, trust_new_key=True).run("true", timeout=30).host_key == server.host_key


def test_running_out_of_tries_is_a_denied_login(server):
    keys = tuple(generate_key("wrong")[0] for _ in range(9))
    assert failure(server.target(private_keys=keys)).code == "ssh_login_denied"


def drip(client):
    while client.send(b"x"):
        time.sleep(0.05)


def flood(client):
    while client.send(b"x" * 10_000):
        pass


def answer(text):
    def behave(client):
        client.sendall(text)
        client.shutdown(socket.SHUT_WR)

    return behave


@pytest.mark.parametrize(
    ("behave", "code"),
    [
        (lambda client: client.sendall(b"SSH-2.0-stalls\r\n"), "ssh_timed_out"),
        (drip, "ssh_timed_out"),
        (flood, "ssh_protocol"),
        (answer(b"HTTP/1.1 400 Bad Request\r\n\r\n"), "ssh_protocol"),
        (answer(b"SSH-1.5-old\r\n"), "ssh_protocol"),
        (answer(b"Exceeded MaxStartups\r\n"), "ssh_dropped"),
        (answer(b""), "ssh_dropped"),
    ],
)
def test_a_port_that_does_not_speak_ssh(impostor, behave, code):
    assert failure(impostor(behave), timeout=2).code == code


@pytest.mark.parametrize(
    "options", [["Ciphers aes256-cbc,3des-cbc"], ["Ciphers aes128-ctr", "MACs hmac-md5,hmac-sha1"]]
)
def test_weak_algorithms_are_refused(start_sshd, options):
    error = failure(start_sshd(*options).target())
    assert error.code == "ssh_protocol"
    assert "no acceptable" in error.message


@pytest.mark.parametrize("option", ["Ciphers aes256-ctr", "KexAlgorithms ecdh-sha2-nistp384", "RekeyLimit 64K"])
def test_hardened_servers_work(start_sshd, option):
    assert len(start_sshd(option).shell().run("head -c 1000000 /dev/zero", timeout=60).stdout) == 1_000_000


def test_a_server_that_allows_no_session(start_sshd):
    assert failure(start_sshd("MaxSessions 0").target()).code == "ssh_session_denied"


@pytest.mark.parametrize("cut", ["jump", "node"])
def test_a_cut_link_is_noticed_and_a_quiet_command_is_not(monkeypatch, cleanup, cut):
    monkeypatch.setattr(wire, "PING_AFTER_SECONDS", 0.2)
    monkeypatch.setattr(wire, "ANSWER_WITHIN_SECONDS", 2)
    rig = cleanup.enter_context(Rig(["jump", "node"]))
    targets = {"jump": rig["jump"].target()}
    targets["node"] = rig["node"].target(host="node", port=None, jump=targets["jump"])
    process = Shell(targets["node"]).start("cat")
    assert not process.read(4).ended
    rig[cut].cut()
    assert process.read(30).ended
    assert (process.error.code, process.error.target) == ("ssh_connection_lost", targets[cut])
