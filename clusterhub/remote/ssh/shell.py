"""Running commands on one machine."""

import shlex
import threading
import time
from dataclasses import dataclass

from clusterhub.remote.ssh.errors import SshError
from clusterhub.remote.ssh.pool import POOL
from clusterhub.remote.ssh.process import PROLOGUE, Process
from clusterhub.remote.ssh.target import Target

CONNECT_SECONDS = 15.0
MAX_BYTES = 4 * 1024 * 1024
MAX_RUNNING = 512
_places = threading.Semaphore(MAX_RUNNING)


@dataclass(frozen=True)
class Completed:
    exit_status: int
    """-1 where the command was stopped for printing too much."""
    stdout: str
    stderr: str
    truncated: bool
    host_key: str
    jump_host_key: str | None = None


@dataclass(frozen=True)
class Shell:
    target: Target
    through: tuple[str, ...] = ()
    """A program and its arguments, such as `srun ...`, under which each command is run."""

    def run(self, command: str, *, stdin: bytes = b"", timeout: float, max_bytes: int = MAX_BYTES) -> Completed:
        """Runs a command to its end, or stops it once it has printed more than `max_bytes` on the two streams.

        Connecting and the command each get `timeout` seconds. Any exit status is a result; failures raise SshError.
        """
        with _places, self.start(command, timeout=min(timeout, CONNECT_SECONDS)) as process:
            try:
                return _complete(process, stdin, timeout, max_bytes)
            finally:
                process.terminate()

    def start(self, command: str, *, timeout: float = CONNECT_SECONDS) -> Process:
        """Starts a command on a connection of its own, which no limit of the pool counts or closes."""
        if self.through:
            command = shlex.join([*self.through, "sh", "-c", command])
        command = PROLOGUE + command
        while connection := POOL.take_idle(self.target):
            try:
                return Process(connection, connection.execute(command, timeout))
            except SshError as error:
                if error.code not in ("ssh_dropped", "ssh_session_denied"):  # These two mean that nothing ran.
                    raise
        connection = POOL.connect(self.target, timeout)
        return Process(connection, connection.execute(command, timeout))


def _complete(process: Process, stdin: bytes, timeout: float, room: int) -> Completed:
    deadline = time.monotonic() + timeout
    stdout: list[bytes] = []
    stderr: list[bytes] = []
    while not process.ended and room >= 0:
        left = deadline - time.monotonic()
        if left <= 0:
            raise SshError("ssh_command_timed_out", process.target, f"{timeout:g}")
        # Reading goes on between writes, because a command may print before it has read all of its input.
        if not (stdin := process.offer(stdin)):
            process.close_stdin()
        output = process.read(0.01 if stdin else left)
        for kept, text in ((stdout, output.stdout), (stderr, output.stderr)):
            data = text.encode()
            kept.append(data[: max(room, 0)])
            room -= len(data)
    if process.error:
        raise process.error
    out, err = (b"".join(kept).decode(errors="ignore") for kept in (stdout, stderr))
    status = -1 if process.exit_status is None else process.exit_status
    return Completed(status, out, err, room < 0, process.host_key, process.jump_host_key)
