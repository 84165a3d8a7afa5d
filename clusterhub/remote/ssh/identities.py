"""The keys to log in with, in the order in which they are tried."""

import copy
import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import paramiko
from paramiko.agent import AgentSSH

from clusterhub.errors import Invalid
from clusterhub.remote.ssh.keys import load_private_key
from clusterhub.remote.ssh.route import Route
from clusterhub.remote.ssh.target import Target

_AGENT_SECONDS = 10


def identities(target: Target, route: Route) -> Iterator[paramiko.PKey]:
    """Lazy, so the agent is asked only when no other key fits. Each key comes once, since sshd allows six tries."""
    tried = set()
    for key in _candidates(target, route):
        blob = key.public_blob.key_blob if key.public_blob else key.asbytes()
        if blob not in tried:
            tried.add(blob)
            yield key


def _candidates(target: Target, route: Route) -> Iterator[paramiko.PKey]:
    yield from map(load_private_key, target.private_keys)
    for path in route.identity_files:
        # As in OpenSSH, a missing file is passed over, and one with a passphrase is left to the agent.
        with suppress(OSError, ValueError, Invalid):
            key = load_private_key(path.read_text())
            yield key
            certified = copy.copy(key)
            certified.load_certificate(Path(f"{path}-cert.pub").read_text())
            yield certified
    if route.agent:
        yield from _agent_keys(os.environ.get(route.agent.removeprefix("$"), route.agent), route)


def _agent_keys(address: str, route: Route) -> Iterator[paramiko.PKey]:
    public_files = (Path(f"{str(path).removesuffix('.pub')}.pub") for path in route.identity_files)
    with socket.socket(socket.AF_UNIX) as link, suppress(OSError, paramiko.SSHException):
        named = " ".join(path.read_text() for path in public_files if path.is_file())
        link.settimeout(_AGENT_SECONDS)  # paramiko.Agent would wait for ever.
        link.connect(address)
        agent = AgentSSH()
        agent._connect(link)  # type: ignore[attr-defined]
        # The keys that the configuration names go first: a full agent would use up the tries.
        for key in sorted(agent.get_keys(), key=lambda key: key.get_base64() not in named):
            if key.get_base64() in named or not route.identities_only:
                yield key
