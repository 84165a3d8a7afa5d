"""The byte stream under a connection, and its clock."""

import math
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

import paramiko

from clusterhub.remote.ssh.errors import SshError
from clusterhub.remote.ssh.route import Route
from clusterhub.remote.ssh.target import Target

PING_AFTER_SECONDS = 5.0
ANSWER_WITHIN_SECONDS = 15.0
_LOGIN_TICK_SECONDS = 0.5
_MAX_BYTES_BEFORE_LOGIN = 256 * 1024


class Wire:
    """Stands where paramiko expects a socket.

    paramiko has waits without an end, and its keepalives ask for no answer, so it never notices a cut link. Every one
    of those waits ends when the stream does. The time-outs therefore live here, and run on paramiko's own thread.
    """

    def __init__(self, stream: socket.socket | paramiko.Channel, proxy: subprocess.Popen[bytes] | None = None) -> None:
        stream.settimeout(_LOGIN_TICK_SECONDS)
        self._stream = stream
        self._proxy = proxy
        self._unread = b""
        self._heard_at = time.monotonic()
        self._pinged_at = math.inf
        self._closed = False
        self._received = 0
        self._gave_up = False
        self._ping: Callable[[], None] | None = None
        self.greeting = b""
        self.deadline = math.inf

    @property
    def closed(self) -> bool:
        return self._closed

    @property
    def timed_out(self) -> bool:
        return self._gave_up or time.monotonic() > self.deadline

    @property
    def silent(self) -> bool:
        """A ping is long overdue, though the wait for it is not yet over."""
        return time.monotonic() - self._pinged_at > ANSWER_WITHIN_SECONDS / 3

    def logged_in(self, ping: Callable[[], None]) -> None:
        """`ping` must make the server say something.

        From now on the clock is read only when one is due: hundreds of threads that keep waking jam the GIL.
        """
        self.deadline, self._ping = math.inf, ping
        with suppress(OSError):
            self._stream.settimeout(PING_AFTER_SECONDS)

    def recv(self, size: int) -> bytes:
        if not self._unread:
            self._unread = self._receive()
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def send(self, data: bytes) -> int:
        try:
            return self._stream.send(data)
        except TimeoutError:
            self._end_if_overdue()
            raise
        except (OSError, EOFError):
            self.close()
            raise

    def settimeout(self, seconds: float) -> None:
        """paramiko would wake each idle connection ten times a second."""

    def close(self) -> None:
        self._closed = True
        with suppress(OSError, EOFError, paramiko.SSHException):
            if isinstance(self._stream, socket.socket):
                self._stream.shutdown(socket.SHUT_RDWR)  # Wakes the thread that is reading.
        with suppress(OSError, EOFError, paramiko.SSHException):
            self._stream.close()
        if self._proxy:
            self._proxy.kill()
            self._proxy.wait()

    def _receive(self) -> bytes:
        try:
            # One large read, where paramiko makes two or three for each packet and gives up the GIL for each.
            data = self._stream.recv(65536)
        except TimeoutError:
            self._end_if_overdue()
            now = time.monotonic()
            if self._ping and self._pinged_at == math.inf and now - self._heard_at >= PING_AFTER_SECONDS:
                self._pinged_at = now
                self._ping()
            raise
        except OSError:
            data = b""
        self._heard_at, self._pinged_at = time.monotonic(), math.inf
        self._received += len(data)
        self.greeting = self.greeting or data[:64]
        if not data or (not self._ping and self._received > _MAX_BYTES_BEFORE_LOGIN):
            self.close()
            return b""
        self._end_if_overdue()
        return data

    def _end_if_overdue(self) -> None:
        if time.monotonic() > min(self.deadline, self._pinged_at + ANSWER_WITHIN_SECONDS):
            self._gave_up = True
            self.close()
            raise EOFError


def dial(target: Target, route: Route, timeout: float) -> Wire:
    if route.proxy_command:
        ours, theirs = socket.socketpair()
        with theirs:
            command, end = f"exec {route.proxy_command}", theirs.fileno()
            return Wire(ours, subprocess.Popen(command, shell=True, stdin=end, stdout=end, stderr=subprocess.DEVNULL))
    try:
        stream = socket.create_connection((route.host, route.port), timeout)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each command waits 40 ms for an ACK.
    except ConnectionRefusedError as error:
        raise SshError("ssh_refused", target) from error
    except TimeoutError as error:
        raise SshError("ssh_timed_out", target, f"{timeout:g}") from error
    except (socket.gaierror, UnicodeError) as error:
        raise SshError("ssh_unknown_host", target, route.host) from error
    except OSError as error:
        raise SshError("ssh_no_route", target, error.strerror) from error
    return Wire(stream)
