"""One SSH server on loopback. It runs each command in a real shell, in the environment of a simulated node."""

import contextlib
import io
import os
import selectors
import socket
import subprocess
import threading
from collections.abc import Callable
from typing import IO, Any

import paramiko
from paramiko.common import (
    AUTH_FAILED,
    AUTH_SUCCESSFUL,
    MSG_CHANNEL_REQUEST,
    OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED,
    OPEN_SUCCEEDED,
)

_CHUNK = 65536


class Connection(paramiko.Transport):
    """A client's connection. It allows public-key logins and commands, and nothing else."""

    _active_check_timeout = 5  # The default wakes every idle connection ten times a second.

    def __init__(self, client: socket.socket, host_key: str, authorized: set[str], env: dict[str, str]) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().__init__(client)
        self._client = client
        self._env = env
        self._policy = _Policy(authorized)
        handlers: dict[int, Callable[..., None]] = paramiko.Transport._channel_handler_table  # type: ignore[attr-defined]
        self._answer = handlers[MSG_CHANNEL_REQUEST]
        self._channel_handler_table = {**handlers, MSG_CHANNEL_REQUEST: self._answer_then_run}
        self.add_server_key(paramiko.Ed25519Key.from_private_key(io.StringIO(host_key)))
        self.start_server(threading.Event(), self._policy)

    def drop(self) -> None:
        """Ends the connection without a goodbye, as a crash does."""
        with contextlib.suppress(OSError):
            self._client.shutdown(socket.SHUT_RDWR)

    def _answer_then_run(self, channel: paramiko.Channel, message: paramiko.Message) -> None:
        # Started any earlier, a quick command could close the channel before the client hears that it was accepted.
        self._answer(channel, message)
        if self._policy.commands:
            self.accept(0)  # Otherwise the transport would keep every channel for ever.
            threading.Thread(target=_run, args=(channel, self._policy.commands.pop(), self._env), daemon=True).start()


class _Policy(paramiko.ServerInterface):
    def __init__(self, authorized: set[str]) -> None:
        self.authorized = authorized
        self.commands: list[bytes] = []

    def get_allowed_auths(self, username: str) -> str:
        return "publickey"

    def check_auth_publickey(self, username: str, key: paramiko.PKey) -> int:
        return AUTH_SUCCESSFUL if key.get_base64() in self.authorized else AUTH_FAILED

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED if kind == "session" else OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

    def check_channel_exec_request(self, channel: paramiko.Channel, command: bytes) -> bool:
        self.commands.append(command)
        return True


def _run(channel: paramiko.Channel, command: bytes, env: dict[str, str]) -> None:
    """Like OpenSSH, this sends no signal when the client goes away: the command only finds its pipes closed."""
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with contextlib.suppress(OSError, EOFError), channel:
        # Real nodes have processors of their own, so these must yield to the hub and to this server's handshakes.
        # Linux shares the CPU among sessions first, and a session for each command would undo that.
        argv: list[str | bytes] = ["nice", "-n", "19", "/bin/sh", "-c", command]
        process = subprocess.Popen(argv, env=env, cwd=env["HOME"], process_group=0, **pipes)
        threading.Thread(target=_copy_input, args=(channel, process.stdin), daemon=True).start()
        assert process.stdout and process.stderr
        with contextlib.suppress(OSError, EOFError), process.stdout, process.stderr:
            _copy_output({process.stdout: channel.sendall, process.stderr: channel.sendall_stderr})
        status = process.wait()
        channel.shutdown_write()
        channel.send_exit_status(status if status >= 0 else 128 - status)


def _copy_input(channel: paramiko.Channel, stdin: IO[bytes]) -> None:
    with contextlib.suppress(OSError, EOFError), stdin:
        while data := channel.recv(_CHUNK):
            stdin.write(data)
            stdin.flush()


def _copy_output(senders: dict[IO[bytes], Callable[[bytes], None]]) -> None:
    with selectors.PollSelector() as selector:
        for pipe, send in senders.items():
            selector.register(pipe, selectors.EVENT_READ, send)
        while selector.get_map():
            for key, _ in selector.select():
                if data := os.read(key.fd, _CHUNK):
                    key.data(data)
                else:
                    selector.unregister(key.fd)
