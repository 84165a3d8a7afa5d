"""A running command."""

import codecs
import re
import threading
import time
from contextlib import suppress
from typing import NamedTuple, Self

import paramiko

from clusterhub.remote.ssh.connection import BROKEN, Connection
from clusterhub.remote.ssh.errors import SshError
from clusterhub.remote.ssh.pool import POOL
from clusterhub.remote.ssh.transport import WINDOW_BYTES

_MARK = "clusterhub-output-follows"
_MARK_LINE = re.compile(_MARK + r" ([0-9]{1,9})\n")
PROLOGUE = f"eval 'export SHLVL=3; echo {_MARK} $$' || echo {_MARK} 0; "
"""Goes before each command. It marks the end of what a shell profile printed, and names the process group.

At a lower SHLVL, a bash that the command starts would read ~/.bashrc again. The eval is for fish, which has no $$.
"""
KILLED = 255
"""The exit status of a command that a signal ended, as with OpenSSH's client."""
_MAX_PREAMBLE = 8192
_SIGNAL_SECONDS = 3


class Output(NamedTuple):
    """What a process has printed since it was last read. Exactly one Output of each process has `ended` set."""

    stdout: str
    stderr: str
    ended: bool


class _Bell:
    """What paramiko's buffers take for an event. Channel.fileno() would cost two file descriptors for each process."""

    def __init__(self) -> None:
        self.rung = True
        self.listener = threading.Event()

    def set(self) -> None:
        self.rung = True
        self.listener.set()

    def clear(self) -> None:
        """One buffer being empty says nothing of the other."""


class Process:
    """Once it has ended, it has an `exit_status`, or an `error` if the connection was lost, or neither if closed."""

    def __init__(self, connection: Connection, channel: paramiko.Channel) -> None:
        self.target = connection.target
        self.host_key = connection.host_key
        self.jump_host_key = connection.via.host_key if connection.via else None
        self.exit_status: int | None = None
        self.error: SshError | None = None
        self.ended = False
        self._connection = connection
        self._channel = channel
        self._ending = threading.Lock()
        self._group = 0
        self._preamble: str | None = ""
        self._stdout, self._stderr = (codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2))
        self._bell = _Bell()
        channel.settimeout(0)
        for buffer in (channel.in_buffer, channel.in_stderr_buffer):
            buffer.set_event(self._bell)  # type: ignore[arg-type]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, data: bytes, timeout: float = 60) -> None:
        """Writing to a command that has ended is no error: reading tells how it ended."""
        deadline = time.monotonic() + timeout
        while data := self.offer(data):
            if time.monotonic() > deadline:
                raise SshError("ssh_command_timed_out", self.target, f"{timeout:g}")
            time.sleep(0.01)

    def offer(self, data: bytes) -> bytes:
        """Writes what the command has room for, and returns the rest."""
        sent = 0
        try:
            while sent < len(data):
                sent += self._channel.send(data[sent : sent + 32768]) or len(data)
        except TimeoutError:
            return data[sent:]
        except BROKEN:
            pass
        return b""

    def close_stdin(self) -> None:
        with suppress(*BROKEN):
            self._channel.shutdown_write()

    def read(self, timeout: float = 0) -> Output:
        """New output, waiting up to `timeout` seconds for some."""
        deadline, news = time.monotonic() + timeout, self._bell.listener
        while True:
            news.clear()
            if output := self.poll():
                return output
            # A profile that prints without end rings the bell and yields no output.
            if self.ended or (left := deadline - time.monotonic()) <= 0 or not news.wait(left):
                return Output("", "", False)

    def announce_to(self, news: threading.Event) -> None:
        """Sets the event whenever there may be something to poll, so that one thread can wait for many processes."""
        self._bell.listener = news
        news.set()

    def terminate(self) -> None:
        """Sends SIGTERM to the command's process group. SSH has a request for this, which sshd ignores for root."""
        if self._group > 1 and not self._channel.closed:
            kill = f"kill -s TERM -- -{self._group}"
            with suppress(SshError, *BROKEN), self._connection.execute(kill, _SIGNAL_SECONDS) as channel:
                channel.status_event.wait(_SIGNAL_SECONDS)

    def close(self) -> None:
        """Hangs up, unless the command has ended. It sees the end of its input, and gets no signal."""
        if self._ending.acquire(blocking=False):
            self.ended = True
            self._connection.close()

    def poll(self) -> Output | None:
        if self.ended or not self._bell.rung:
            return None
        self._bell.rung = False
        channel = self._channel
        over = channel.closed  # Read first: nothing arrives after it, so the buffers then hold all that is left.
        out = err = b""
        with suppress(*BROKEN):
            out = channel.recv(WINDOW_BYTES) if channel.recv_ready() else b""
            err = channel.recv_stderr(WINDOW_BYTES) if channel.recv_stderr_ready() else b""
        if channel.recv_ready() or channel.recv_stderr_ready():
            self._bell.set()
            over = False
        stdout, stderr = self._after_mark(self._stdout.decode(out, over), over), self._stderr.decode(err, over)
        if over:
            self._finish()
        return Output(stdout, stderr, over) if stdout or stderr or over else None

    def _after_mark(self, text: str, over: bool) -> str:
        if self._preamble is None:
            return text
        text = self._preamble + text
        if mark := _MARK_LINE.search(text):
            self._preamble, self._group = None, int(mark[1])
            return text[mark.end() :]
        self._preamble = text[-_MAX_PREAMBLE:]
        return self._preamble if over else ""  # The command never ran, and what was printed in its place says why.

    def _finish(self) -> None:
        if not self._ending.acquire(blocking=False):
            return
        if self._channel.exit_status >= 0:
            self.exit_status = self._channel.exit_status
        elif self._channel.eof_received and self._connection.alive:
            self.exit_status = KILLED
        else:
            self.error = self._connection.lost()
        self.ended = True
        if self.error:
            self._connection.close()
        else:
            POOL.give_back(self._connection)
