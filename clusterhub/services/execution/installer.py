"""Installs PyTorch on many nodes at once, and only once on each file system that they share."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.nccl import installation
from clusterhub.nccl.commands import in_login, redacted, shown, with_env
from clusterhub.remote.ssh import Shell
from clusterhub.services.execution.crew import Answer, Crew, Ended, ask_each, follow, new_token

INSTALL_SECONDS = 3600
MAX_LINES = 2000
"""From each node. pip prints about a hundred."""


class NodeSetup(BaseModel):
    host: str = Field(description="The node, as registered.")
    state: Literal["waiting", "installing", "checking", "ready", "failed"] = Field(
        default="waiting", description="How far it has come."
    )
    detail: str = Field(default="", description="The last thing that it said. Untrusted text.")
    shares_with: str | None = Field(default=None, description="The node that installs for it, on a shared file system.")


@dataclass(frozen=True)
class Recipient:
    shell: Shell
    gpus: int = 0
    driver: str = ""


@dataclass(kw_only=True)
class Installer:
    recipients: Mapping[str, Recipient]
    folder: str
    python: str = "python3"
    wheel_dir: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    stop: threading.Event = field(default_factory=threading.Event)
    on_change: Callable[[list[NodeSetup]], None] = lambda _: None  # Called about once a second.
    on_log: Callable[[str], None] = lambda _: None
    on_command: Callable[[str], None] = lambda _: None

    def __post_init__(self) -> None:
        self.nodes = {host: NodeSetup(host=host) for host in self.recipients}

    def run(self) -> list[NodeSetup]:
        groups = self._groups()
        builds = {leader: self._build(hosts) for leader, hosts in groups.items()}
        for argv in list(builds.values())[:1]:
            self.on_command(shown(with_env(self.env, argv)))
        self._run_step("installing", builds, "checking")
        for node in self.nodes.values():
            if node.shares_with and self.nodes[node.shares_with].state == "failed":
                node.state, node.detail = "failed", self.nodes[node.shares_with].detail
        unchecked = [host for host, node in self.nodes.items() if node.state != "failed"]
        checks = {host: installation.check(self.folder, self.recipients[host].gpus) for host in unchecked}
        self._run_step("checking", checks, "ready")
        return list(self.nodes.values())

    def _groups(self) -> dict[str, list[str]]:
        """The hosts that see one folder, by the one that claimed it first."""
        token = new_token()
        claims = {
            host: (recipient.shell, installation.claim(self.folder, token, host))
            for host, recipient in self.recipients.items()
        }
        groups: dict[str, list[str]] = {}
        for host, answer in ask_each(claims, 120, self.stop).items():
            leader = answer.lines[-1] if answer.lines else ""
            if answer.status != 0 or leader not in self.nodes:
                self.nodes[host].state, self.nodes[host].detail = "failed", _complaint(answer)
                continue
            groups.setdefault(leader, []).append(host)
            self.nodes[host].shares_with = None if leader == host else leader
        return groups

    def _build(self, hosts: Iterable[str]) -> list[str]:
        group = [self.recipients[host] for host in hosts]
        wanted = installation.requirements((one.driver for one in group), bool(self.wheel_dir))
        return installation.build(self.folder, self.python, self.wheel_dir, max(one.gpus for one in group), wanted)

    def _run_step(
        self,
        state: Literal["installing", "checking"],
        commands: Mapping[str, list[str]],
        then: Literal["checking", "ready"],
    ) -> None:
        room = dict.fromkeys(commands, MAX_LINES)
        deadline = time.monotonic() + INSTALL_SECONDS
        with Crew[str](INSTALL_SECONDS) as crew:
            for host, argv in {} if self.stop.is_set() else commands.items():
                self.nodes[host].state = state
                crew.start(host, self.recipients[host].shell, in_login(with_env(self.env, argv)))
            while crew.running and not self.stop.is_set() and time.monotonic() < deadline:
                self.on_change(list(self.nodes.values()))
                for event in follow(crew, time.monotonic() + 1, self.stop):
                    node = self.nodes[event.key]
                    if isinstance(event, Ended):
                        del room[event.key]
                        node.state = then if event.status == 0 else "failed"
                        node.detail = str(event.lost or node.detail)
                    elif event.text.strip() and room[event.key]:
                        room[event.key] -= 1
                        node.detail = redacted(event.text.strip())[:500]
                        self.on_log(f"[{event.key}] {node.detail}")
        for host in room:
            reason = "Cancelled." if self.stop.is_set() else f"Not finished after {INSTALL_SECONDS // 60} minutes."
            self.nodes[host].state, self.nodes[host].detail = "failed", reason


def uninstall(shells: Mapping[str, Shell], folder: str, seconds: float) -> dict[str, str]:
    """Removes the folder, and returns why for each host on which it may remain."""
    answers = ask_each({host: (shell, installation.remove(folder)) for host, shell in shells.items()}, seconds)
    return {host: _complaint(answer) for host, answer in answers.items() if answer.status != 0}


def _complaint(answer: Answer) -> str:
    return str(answer.lost or (answer.lines[-1][:500] if answer.lines else "It did not answer in time."))
