"""The agent, configuration, key files and known_hosts of the account that the hub runs as."""

import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.remote.ssh import Shell, Target, generate_key, known_hosts
from tests.rig import needs, wait_until
from tests.rig.sshd import write_key
from tests.ssh.conftest import failure

OTHER_KEY = generate_key("")[1]
RELAY = """
import os, socket, sys, threading
link = socket.create_connection((sys.argv[1], sys.argv[2]))
threading.Thread(target=lambda: [link.sendall(data) for data in iter(lambda: os.read(0, 9999), b"")]).start()
for data in iter(lambda: link.recv(9999), b""):
    os.write(1, data)
"""


@pytest.fixture(autouse=True)
def dot_ssh(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh"


def keygen(*arguments):
    subprocess.run([needs("ssh-keygen"), "-q", *map(str, arguments)], check=True, capture_output=True)


def works(target):
    return Shell(target).run("echo in", timeout=30).stdout == "in\n"


def unpinned(server):
    return server.target(hub_account=True, host_key=None)


def configure(dot_ssh, *lines):
    own_files = ["Host *", f"UserKnownHostsFile {dot_ssh}/known_hosts", "IdentityFile ~/.ssh/work"]
    (dot_ssh / "config").write_text("\n".join([*lines, *own_files]) + "\n")


def test_key_files_and_known_hosts_are_for_the_hub_account_only(server, dot_ssh):
    server.authorize(write_key(dot_ssh / "id_ed25519"))
    (dot_ssh / "known_hosts").write_text(f"[127.0.0.1]:{server.port} {server.host_key}\n")
    assert works(Target("127.0.0.1", server.port, hub_account=True))
    assert failure(server.target(private_keys=())).code == "ssh_login_denied"
    assert failure(server.target(host_key=None)).code == "host_key_unknown"


def test_the_agent_is_for_the_hub_account_only(server, dot_ssh, monkeypatch, cleanup):
    address = dot_ssh / "a"
    agent = cleanup.enter_context(subprocess.Popen([needs("ssh-agent"), "-Da", address], stdout=subprocess.DEVNULL))
    cleanup.callback(agent.kill)
    wait_until(address.exists)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(address))
    files = [dot_ssh / name for name in [*"1234567", "work"]]  # More than sshd allows tries, with the right one last.
    *_, public = map(write_key, files)
    subprocess.run([needs("ssh-add"), "-q", *files], check=True)
    keygen("-p", "-N", "passphrase", "-f", dot_ssh / "work")
    server.authorize(public)
    configure(dot_ssh)
    assert works(server.target(private_keys=(), hub_account=True))
    assert failure(server.target(private_keys=())).code == "ssh_login_denied"


def test_an_included_alias_with_a_jump_host(start_sshd, dot_ssh):
    jump, node = start_sshd(), start_sshd()
    public = write_key(dot_ssh / "work")
    jump.authorize(public)
    node.authorize(public)
    (dot_ssh / "more").write_text(f"Host localhost\nHostName 127.0.0.1\nPort {node.port}\nProxyJump {jump.endpoint}\n")
    configure(dot_ssh, f"Include {dot_ssh}/more")
    alias = Target("localhost", hub_account=True, host_key=node.host_key)
    error = failure(alias)
    assert (error.code, error.offered_key) == ("ssh_jump_untrusted", None)
    (dot_ssh / "known_hosts").write_text(f"[127.0.0.1]:{jump.port} {jump.host_key}\n")
    assert works(alias)
    assert jump.logins() == 1


def test_a_proxy_command_is_for_the_hub_account_only(server, dot_ssh):
    (dot_ssh / "relay.py").write_text(RELAY)
    configure(dot_ssh, f"ProxyCommand sh -c 'touch ~/used; exec {sys.executable} {dot_ssh}/relay.py %h %p'")
    assert works(server.target())
    assert not (dot_ssh.parent / "used").exists()
    assert works(server.target(hub_account=True))
    assert (dot_ssh.parent / "used").exists()


@pytest.mark.parametrize(("line", "reason"), [("Prot 22", "line 1"), ("ProxyJump localhost:1", "loop")])
def test_a_broken_configuration_says_why(server, dot_ssh, line, reason):
    configure(dot_ssh, line)
    error = failure(server.target(hub_account=True))
    assert error.code == "ssh_config"
    assert reason in error.message


def test_a_user_certificate(start_sshd, dot_ssh):
    write_key(dot_ssh / "ca")
    write_key(dot_ssh / "id_ed25519")
    server = start_sshd(f"TrustedUserCAKeys {dot_ssh}/ca.pub")
    keygen("-s", dot_ssh / "ca", "-I", "me", "-n", server.user, dot_ssh / "id_ed25519.pub")
    assert works(server.target(private_keys=(), hub_account=True))


def test_a_hashed_entry_among_lines_of_every_kind(server, dot_ssh):
    file = dot_ssh / "known_hosts"
    file.write_text(f"[127.0.0.1]:{server.port} {server.host_key} a comment\n")
    keygen("-H", "-f", file)
    assert "127.0.0.1" not in file.read_text()
    others = ["# note", f"@cert-authority *.corp {OTHER_KEY}", f"@revoked * {OTHER_KEY}", "|1|x ssh-rsa !", "@", ""]
    file.write_bytes("\r\n".join([*others, file.read_text()]).encode() + b"\xff\n")
    assert works(unpinned(server))


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("[127.0.0.?]:* {key}", None),
        ("other,[127.*]:{port} {other}\n[127.0.0.1]:{port} {key}", None),
        ("*,![127.0.0.1]:* {key}", "host_key_unknown"),
        ("127.0.0.1 {key}", "host_key_unknown"),
        ("[127.0.0.1]:{port} {other}", "host_key_changed"),
        ("* {key}\n@revoked * {key}", "host_key_revoked"),
    ],
)
def test_known_hosts_patterns(server, dot_ssh, lines, code):
    (dot_ssh / "known_hosts").write_text(lines.format(key=server.host_key, other=OTHER_KEY, port=server.port))
    if code is None:
        assert works(unpinned(server))
    else:
        assert failure(replace(unpinned(server), trust_new_key=code != "host_key_unknown")).code == code


@pytest.mark.parametrize("kind", ["rsa", "ecdsa"])
def test_a_server_is_asked_for_the_kind_of_key_that_is_trusted(start_sshd, dot_ssh, kind):
    keygen("-t", kind, "-N", "", "-f", dot_ssh / "second")
    server, key = start_sshd(f"HostKey {dot_ssh}/second"), (dot_ssh / "second.pub").read_text()
    (dot_ssh / "known_hosts").write_text(f"* {key}")
    assert works(unpinned(server))
    assert works(server.target(host_key=key))


@pytest.mark.parametrize(
    ("kind", "signing", "line", "code"),
    [
        ("ed25519", "-n 127.0.0.1", "@cert-authority * {ca}", None),
        ("rsa", "-n 127.0.0.1", "@cert-authority * {ca}", None),
        ("ed25519", "-n elsewhere", "@cert-authority * {ca}", "host_key_unknown"),
        ("ed25519", "-n 127.0.0.1 -V -2d:-1d", "@cert-authority * {ca}", "host_key_unknown"),
        ("ed25519", "-n 127.0.0.1", "@cert-authority * {other}", "host_key_unknown"),
        ("ed25519", "-n 127.0.0.1", "@cert-authority *.corp {ca}", "host_key_unknown"),
        ("ed25519", "-n 127.0.0.1", "@cert-authority * {ca}\n@revoked * {ca}", "host_key_revoked"),
    ],
)
def test_host_certificates(start_sshd, dot_ssh, kind, signing, line, code):
    authority = write_key(dot_ssh / "ca")
    keygen("-t", kind, "-N", "", "-f", dot_ssh / "host")
    keygen("-s", dot_ssh / "ca", "-h", "-I", "node", *signing.split(), dot_ssh / "host.pub")
    server = start_sshd(f"HostKey {dot_ssh}/host", f"HostCertificate {dot_ssh}/host-cert.pub")
    (dot_ssh / "known_hosts").write_text(line.format(ca=authority, other=OTHER_KEY))
    if code:
        assert failure(unpinned(server)).code == code
    else:
        certified = Shell(unpinned(server)).run("true", timeout=30).host_key
        assert works(server.target(host_key=certified))


@given(st.lists(st.sampled_from(["@revoked", "|1|", "|", "*", "[", "!", ",", " ", "#", "=", OTHER_KEY]) | st.text()))
def test_no_line_hides_the_next(pieces):
    entries = known_hosts.parse("".join(pieces) + f"\nnode {OTHER_KEY}")
    assert [entry.key for entry in entries if entry.covers("node")][-1] == OTHER_KEY
