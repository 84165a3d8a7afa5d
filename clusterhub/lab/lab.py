"""Starts simulated nodes, and changes them while they run."""

import json
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import clusterhub
from clusterhub.errors import HubError
from clusterhub.lab.machine import Machine
from clusterhub.lab.scenarios import Scenario
from clusterhub.lab.server import State, processes_under
from clusterhub.lab.site import Site
from clusterhub.remote.ssh import Target, generate_key


class Lab:
    """The machines of some scenarios, as SSH servers on loopback, in a child process that ends with this one.

    They accept `private_key` and the `authorized_keys`, under any user name. At a `pace` of 1 a sweep takes some
    seconds, and at 0 it never waits. The lab owns its `folder`, and removes it at the end.
    """

    def __init__(
        self, *scenarios: Scenario, authorized_keys: Iterable[str] = (), pace: float = 0, folder: Path | None = None
    ) -> None:
        self.scenarios = scenarios
        self.machines: dict[str, Machine] = {}
        self.ports: dict[str, int] = {}
        self.private_key, public_key = generate_key("lab")
        self._host_keys: dict[tuple[str, int], tuple[str, str]] = defaultdict(lambda: generate_key("host"))
        self._lock = threading.Lock()
        self.site = Site(folder or Path(tempfile.mkdtemp(prefix="clusterhub-lab-")), pace)
        authorized = [line.split()[1] for line in (public_key, *authorized_keys)]
        self._child = subprocess.Popen(
            [sys.executable, "-m", "clusterhub.lab", self.site.folder, *authorized],
            cwd=Path(clusterhub.__file__).parent.parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C must not take the nodes away while the hub is still ending its runs.
        )
        self._apply([machine for scenario in scenarios for machine in scenario.machines])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.communicate()

    def change(self, name: str, **traits: Any) -> None:
        """Changes fields of a `Machine`. Going down or getting a new host key ends its connections and processes."""
        with self._lock:
            self._apply([replace(self.machines[name], **traits)])

    def address(self, name: str) -> str:
        return f"127.0.0.1:{self.ports[name]}"

    def host_key(self, name: str) -> str:
        _, public_key = self._host_keys[name, self.machines[name].host_key_serial]
        return " ".join(public_key.split()[:2])

    def target(self, name: str) -> Target:
        return Target("127.0.0.1", self.ports[name], "lab", (self.private_key,), host_key=self.host_key(name))

    def registration(self, scenario: Scenario) -> dict[str, Any]:
        """The body of the REST request that adds a scenario's cluster to a hub."""
        return {
            "name": scenario.name,
            "hosts": ",".join(self.address(machine.name) for machine in scenario.machines),
            "ssh": {"user": "lab", "private_key": self.private_key},
            "trust_host_keys": True,
        }

    def processes(self) -> list[int]:
        """The ids of the processes that are running on the nodes."""
        return processes_under(self.site.folder)

    def _apply(self, machines: list[Machine]) -> None:
        wanted = {}
        for machine in machines:
            self.machines[machine.name] = machine
            self.site.write(machine)
            host_key, _ = self._host_keys[machine.name, machine.host_key_serial]
            wanted[machine.name] = State(up=machine.up, host_key=host_key, env=self.site.environment(machine.name))
        assert self._child.stdin and self._child.stdout
        print(json.dumps(wanted), file=self._child.stdin, flush=True)
        if not (answer := self._child.stdout.readline()):
            raise HubError("The lab's process ended.", hint="Its error is printed above.")
        self.ports |= json.loads(answer)
