"""paramiko's transport, with strong algorithms only, and with the reasons for refusals that it drops."""

import logging
import threading
from collections.abc import Sequence

import paramiko

from clusterhub.remote.ssh.wire import Wire

WINDOW_BYTES = 512 * 1024
"""How much a command can print before it has to wait for the hub to read."""

# paramiko logs a traceback for each failure, and each reaches the caller as an SshError anyway.
logging.getLogger(__name__).setLevel(logging.CRITICAL)


class Transport(paramiko.Transport):
    preferred_ciphers = ("aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "aes128-ctr", "aes192-ctr", "aes256-ctr")
    preferred_macs = (
        "hmac-sha2-256-etm@openssh.com",
        "hmac-sha2-512-etm@openssh.com",
        "hmac-sha2-256",
        "hmac-sha2-512",
    )
    preferred_keys: Sequence[str] = ()  # Chosen for each host.

    def __init__(self, wire: Wire) -> None:
        super().__init__(wire, default_window_size=WINDOW_BYTES)  # type: ignore[arg-type]
        self.set_log_channel(__name__)
        self._asked = threading.local()
        self._refusals: dict[int, tuple[int, str]] = {}

    def take_refusal(self) -> tuple[int | None, str]:
        """The code and words with which the server refused this thread's last channel, or None if it did not answer.

        paramiko keeps one error for all threads, and not the words, which tell a closed port from an unknown name.
        """
        return self._refusals.pop(self._asked.channel, (None, ""))

    def _next_channel(self) -> int:
        self._asked.channel = number = int(super()._next_channel())  # type: ignore[misc]
        return number

    def _parse_channel_open_failure(self, message: paramiko.Message) -> None:
        copy = paramiko.Message(message.get_remainder())
        number = copy.get_int()
        if number in self.channel_events:
            self._refusals[number] = copy.get_int(), copy.get_binary().decode(errors="replace")
        super()._parse_channel_open_failure(message)  # type: ignore[misc]
