"""Where a target really is, once the hub account's ~/.ssh/config has had its say."""

import getpass
import re
import shlex
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from clusterhub.errors import Invalid
from clusterhub.hosts import parse_endpoint
from clusterhub.remote.ssh.errors import SshError
from clusterhub.remote.ssh.target import Target

_MAX_HOPS = 8


@dataclass(frozen=True)
class Route:
    host: str
    port: int
    user: str
    jump: Target | None = None
    proxy_command: str | None = None
    identity_files: tuple[Path, ...] = ()
    identities_only: bool = False
    agent: str | None = None
    """The path of the agent's socket, or the name of the variable that holds it."""
    known_hosts_files: tuple[Path, ...] = ()
    host_key_alias: str | None = None


def route_to(target: Target, hops: int = 0) -> Route:
    plain = Route(target.host, target.port or 22, target.user or getpass.getuser(), target.jump)
    if not target.hub_account:
        return plain
    folder = Path.home() / ".ssh"
    config = folder / "config"
    if not config.is_file():
        return replace(
            plain,
            identity_files=tuple(folder / name for name in ("id_ed25519", "id_ecdsa", "id_rsa")),
            agent="SSH_AUTH_SOCK",
            known_hosts_files=(folder / "known_hosts", Path("/etc/ssh/ssh_known_hosts")),
        )
    # The minute is part of the version because the file can include others.
    route = _configured(target, config, version=(config.stat().st_mtime_ns, time.monotonic() // 60))
    if route.jump:
        if hops == _MAX_HOPS:
            raise SshError("ssh_config", target, "its ProxyJump settings form a loop")
        route_to(route.jump, hops + 1)
    return route


@lru_cache(maxsize=8192)
def _configured(target: Target, config: Path, version: object) -> Route:
    settings = _ask_openssh(target, config)
    first = {name: values[0] for name, values in settings.items() if values[0] != "none"}
    host, port, user = first["hostname"], first["port"], first["user"]
    tokens = {"h": host, "p": port, "r": user, "n": target.host, "d": str(Path.home()), "u": getpass.getuser()}

    def expand(text: str, quote: Callable[[str], str] = str) -> str:
        return re.sub("%(.)", lambda token: quote(tokens.get(token[1], token[1])), text)

    def paths(names: list[str]) -> tuple[Path, ...]:
        return tuple(Path(expand(name)).expanduser() for name in names)

    jump = target.jump
    if not jump and "proxyjump" in first:
        for hop in expand(first["proxyjump"]).split(","):
            hop_user, hop_host, hop_port = parse_endpoint(re.sub(r"\[([\d.]+)\]", r"\1", hop.removeprefix("ssh://")))
            jump = Target(hop_host, hop_port, hop_user, target.private_keys, hub_account=True, jump=jump)
    known_hosts = f"{first.get('userknownhostsfile', '')} {first.get('globalknownhostsfile', '')}"
    return Route(
        host,
        int(port),
        user,
        jump,
        proxy_command=expand(first["proxycommand"], shlex.quote) if "proxycommand" in first else None,
        identity_files=paths(settings.get("identityfile", [])),
        identities_only=first.get("identitiesonly") == "yes",
        agent=first.get("identityagent") if "identityagent" in settings else "SSH_AUTH_SOCK",
        known_hosts_files=paths(known_hosts.split()),
        host_key_alias=first.get("hostkeyalias"),
    )


def _ask_openssh(target: Target, config: Path) -> dict[str, list[str]]:
    """OpenSSH reads the file, because paramiko ignores Include and takes an unknown Match for a match."""
    if parse_endpoint(target.host).host != target.host:
        raise Invalid(f"{target.host[:80]!r} is not a host name or address.")
    options = [*(["-p", str(target.port)] if target.port else []), *(["-l", target.user] if target.user else [])]
    command = ["ssh", "-G", "-T", "-F", str(config), *options, "--", target.host]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SshError("ssh_config", target, f"OpenSSH's client did not run ({error})") from error
    if answer.returncode:
        raise SshError("ssh_config", target, answer.stderr.partition("\n")[0])
    settings: dict[str, list[str]] = {}
    for line in answer.stdout.splitlines():
        name, _, value = line.partition(" ")
        settings.setdefault(name, []).append(value)
    return settings
