"""Opens connections without overrunning any sshd, and keeps them for the next command.

A connection runs one command at a time. So MaxSessions never matters, and a command that hangs can lose its
connection without harm to another.
"""

import random
import resource
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from weakref import WeakSet, WeakValueDictionary

from clusterhub.remote.ssh.connection import Connection
from clusterhub.remote.ssh.errors import SshError
from clusterhub.remote.ssh.route import Route, route_to
from clusterhub.remote.ssh.target import Target
from clusterhub.remote.ssh.wire import dial

MAX_IDLE = 1024
LOGINS_AT_ONCE = 8
"""For one server. By default sshd starts to drop connections when ten have yet to log in."""
TUNNELS_PER_CONNECTION = 128
"""Each takes a file descriptor from one sshd process on the jump host, which often has only 1,024."""
_ATTEMPTS = 4


class _Door:
    """Lets a few logins at a time through to one server."""

    def __init__(self) -> None:
        self._places = threading.Semaphore(LOGINS_AT_ONCE)
        self._passed = 0

    @contextmanager
    def enter(self, target: Target, timeout: float) -> Iterator[None]:
        # Waiting in a queue that moves is no fault of the server's, so only a standstill times out.
        passed, deadline = self._passed, time.monotonic() + timeout
        while not self._places.acquire(timeout=max(0, deadline - time.monotonic())):
            if passed == self._passed:
                raise SshError("ssh_timed_out", target, f"{timeout:g}")
            passed, deadline = self._passed, time.monotonic() + timeout
        try:
            yield
            self._passed += 1
        finally:
            self._places.release()


@dataclass
class _Gateway:
    """A connection to a jump host. Those who need it while it opens share the one attempt, and its failure."""

    opening: Future[Connection] = field(default_factory=Future)
    tunnels: int = 0

    def usable(self) -> bool:
        broken = self.opening.done() and (self.opening.exception() or not self.opening.result().alive)
        return not broken and self.tunnels < TUNNELS_PER_CONNECTION


class Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._all: WeakSet[Connection] = WeakSet()
        self._idle: dict[Target, list[Connection]] = {}  # The target used longest ago comes first.
        self._idle_count = 0
        self._doors: WeakValueDictionary[object, _Door] = WeakValueDictionary()
        self._gateways: dict[Target, _Gateway] = {}

    def take_idle(self, target: Target) -> Connection | None:
        with self._lock:
            return self._pop(target, -1) if target in self._idle else None

    def give_back(self, connection: Connection) -> None:
        with self._lock:
            self._idle[connection.target] = [*self._idle.pop(connection.target, []), connection]
            self._idle_count += 1
            surplus = self._pop(next(iter(self._idle)), 0) if self._idle_count > MAX_IDLE else None
        if surplus:
            surplus.close()

    def connect(self, target: Target, timeout: float) -> Connection:
        _allow_many_sockets()
        route = route_to(target)
        for attempt in range(1, _ATTEMPTS):
            try:
                return self._open(target, route, timeout)
            except SshError as error:
                if error.code != "ssh_dropped":
                    raise
            time.sleep(random.uniform(0.1, 0.3) * attempt)  # Other clients count towards MaxStartups too.
        return self._open(target, route, timeout)

    def close_all(self) -> None:
        """Closes every connection, those in use too. The next command opens a new one."""
        with self._lock:
            connections = list(self._all)
            self._idle, self._idle_count, self._gateways = {}, 0, {}
        for connection in connections:
            connection.close()

    def _pop(self, target: Target, index: int) -> Connection:
        connection = self._idle[target].pop(index)
        self._idle_count -= 1
        if not self._idle[target]:
            del self._idle[target]
        return connection

    def _open(self, target: Target, route: Route, timeout: float) -> Connection:
        with self._lock:
            door = self._doors.setdefault((route.host, route.port, route.jump), _Door())
        via = self._jump_host(route.jump, target, timeout) if route.jump else None
        with door.enter(target, timeout):
            wire = via.tunnel(target, route, timeout) if via else dial(target, route, timeout)
            connection = Connection(target, route, wire, via, timeout)
        with self._lock:
            self._all.add(connection)
        return connection

    def _jump_host(self, jump: Target, target: Target, timeout: float) -> Connection:
        with self._lock:
            gateway = self._gateways.get(jump)
            if not gateway or not gateway.usable():
                gateway = self._gateways[jump] = _Gateway()
            gateway.tunnels += 1
            first = gateway.tunnels == 1
        if first:
            try:
                gateway.opening.set_result(self.connect(jump, timeout))
            except BaseException as error:
                gateway.opening.set_exception(error)
        try:
            return gateway.opening.result()
        except SshError as error:
            if error.offered_key and not target.jump:  # It came from ~/.ssh/config, so there is nowhere to pin its key.
                raise SshError("ssh_jump_untrusted", target, error.target) from error
            raise


@cache
def _allow_many_sockets() -> None:
    """The usual soft limit of 1,024 open files is too few for a large cluster."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10240 if hard == resource.RLIM_INFINITY else min(hard, 65536)
    if 0 < soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


POOL = Pool()
close_all = POOL.close_all
