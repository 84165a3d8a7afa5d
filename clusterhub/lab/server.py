"""The lab's child process, which holds every node's SSH server.

Each line of standard input gives the wanted state of some nodes, and is answered with their ports. The end of the input
means that the parent has gone, however it went, and the child then removes every trace of the lab.
"""

import contextlib
import json
import logging
import os
import resource
import selectors
import shutil
import signal
import socket
import sys
import weakref
from pathlib import Path
from typing import TypedDict

from clusterhub.lab.sshd import Connection


class State(TypedDict):
    up: bool
    host_key: str
    env: dict[str, str]


class _Node:
    def __init__(self, selector: selectors.BaseSelector, authorized: set[str]) -> None:
        self.selector = selector
        self.authorized = authorized
        self.listener = _bind(0)
        self.port: int = self.listener.getsockname()[1]
        self.connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        self.state = State(up=False, host_key="", env={})

    def become(self, state: State) -> None:
        if state == self.state:
            return
        if self.state["up"]:
            self._crash()
        self.state = state
        if state["up"]:
            self.listener.listen(128)
            self.selector.register(self.listener, selectors.EVENT_READ, self)

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            client, _ = self.listener.accept()
            self.connections.add(Connection(client, self.state["host_key"], self.authorized, self.state["env"]))

    def _crash(self) -> None:
        self.selector.unregister(self.listener)
        self.listener.close()
        self.listener = _bind(self.port)  # Bound but not listening: it refuses connections, and keeps the port.
        for connection in list(self.connections):
            connection.drop()
        _kill(processes_under(Path(self.state["env"]["SYSROOT"])))


def processes_under(folder: Path) -> list[int]:
    """The ids of the processes on the simulated nodes at or below a folder. Each has its node in its environment."""
    marks = [b"\0SYSROOT=" + bytes(folder) + end for end in (b"\0", b"/")]
    found = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            environment = b"\0" + file.read_bytes()
            if any(mark in environment for mark in marks):
                found.append(int(file.parent.name))
    return found


def _kill(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _bind(port: int) -> socket.socket:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", port))
    listener.setblocking(False)
    return listener


def _serve(authorized: set[str]) -> None:
    nodes: dict[str, _Node] = {}
    selector = selectors.DefaultSelector()
    selector.register(sys.stdin, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.data:
                key.data.accept()
                continue
            if not (line := sys.stdin.readline()):
                return
            wanted: dict[str, State] = json.loads(line)
            for name, state in wanted.items():
                if name not in nodes:
                    nodes[name] = _Node(selector, authorized)
                nodes[name].become(state)
            print(json.dumps({name: nodes[name].port for name in wanted}), flush=True)


def main(folder: str, *authorized: str) -> None:
    logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # It logs a traceback whenever a client hangs up.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16384), most_files))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        _serve(set(authorized))
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # First, so that no new command can start.
        while pids := processes_under(Path(folder)):
            _kill(pids)
