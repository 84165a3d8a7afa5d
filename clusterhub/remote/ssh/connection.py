"""One logged-in SSH connection."""

import math
import threading
import time
from contextlib import suppress
from weakref import WeakSet

import paramiko
from paramiko.common import OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED, cMSG_GLOBAL_REQUEST

from clusterhub.remote.ssh.errors import SshError
from clusterhub.remote.ssh.identities import identities
from clusterhub.remote.ssh.route import Route
from clusterhub.remote.ssh.target import Target
from clusterhub.remote.ssh.transport import Transport
from clusterhub.remote.ssh.trust import Trust
from clusterhub.remote.ssh.wire import Wire

IDLE_SECONDS = 300.0
BROKEN = (paramiko.SSHException, OSError, EOFError)

_BUSY = (b"Exceeded MaxStartups", b"Not allowed at this time")  # What sshd says before it turns a client away.


class Connection:
    def __init__(self, target: Target, route: Route, wire: Wire, via: "Connection | None", timeout: float) -> None:
        self.target = target
        self.via = via
        self._wire = wire
        self._channels: WeakSet[paramiko.Channel] = WeakSet()
        self._lock = threading.Lock()
        self._used_at = time.monotonic()
        self._transport = Transport(wire)
        try:
            trust = Trust(target, route)
            wire.deadline = time.monotonic() + timeout
            self.host_key = trust.check(self._exchange_keys(trust, timeout))
            self._log_in(route, timeout)
        except BaseException:
            self.close()
            raise
        wire.logged_in(self._ping_or_retire)

    @property
    def alive(self) -> bool:
        return self._transport.is_active() and not self._wire.closed

    @property
    def timed_out(self) -> bool:
        return self._wire.timed_out

    def execute(self, command: str, timeout: float) -> paramiko.Channel:
        """Starts a command. After `ssh_dropped` it was certainly not sent, so it is safe to send elsewhere."""
        self._wire.deadline = time.monotonic() + timeout
        channel = None
        try:
            channel = self._track(self._transport.open_session(timeout=timeout))
            channel.exec_command(command)
        except BROKEN as error:
            alive = self.alive
            self.close()
            if alive and (channel or isinstance(error, paramiko.ChannelException)):
                raise SshError("ssh_session_denied", self.target) from error
            raise (self.lost() if channel and not self.timed_out else self._cut_short(timeout)) from error
        self._wire.deadline = math.inf
        return channel

    def tunnel(self, target: Target, route: Route, timeout: float) -> Wire:
        """A stream from this machine to another. sshd's MaxSessions does not count these."""
        origin = ("127.0.0.1", 0)
        try:
            channel = self._transport.open_channel("direct-tcpip", (route.host, route.port), origin, timeout=timeout)
        except BROKEN as error:
            if not self.alive:
                raise self._cut_short(timeout) from error
            code, reason = self._transport.take_refusal()
            if code == OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
                raise SshError("ssh_forwarding_denied", self.target, target) from error
            if code is None or "timed out" in reason:
                raise SshError("ssh_timed_out", target, f"{timeout:g}") from error
            if "refused" in reason:
                raise SshError("ssh_refused", target) from error
            raise SshError("ssh_no_route", target, f"the jump host {self.target} says: {reason}") from error
        return Wire(self._track(channel))

    def lost(self) -> SshError:
        # When a jump host is cut off, the connections through it can give up a moment before its own does.
        if self.via and (not self.via.alive or self.via._wire.silent):
            return self.via.lost()
        return SshError("ssh_connection_lost", self.target)

    def close(self) -> None:
        self._wire.close()  # paramiko's thread then closes the channels and ends.

    def _exchange_keys(self, trust: Trust, timeout: float) -> paramiko.PKey:
        self._transport.preferred_keys = trust.algorithms()
        # The wire's deadline comes first.
        self._transport.banner_timeout = self._transport.handshake_timeout = timeout + 5
        try:
            self._transport.start_client()
            return self._transport.get_remote_server_key()
        except Exception as error:  # paramiko passes on whatever a malformed packet made it raise.
            greeting = self._wire.greeting
            if self.timed_out or isinstance(error, EOFError | OSError) or not greeting or greeting.startswith(_BUSY):
                raise self._cut_short(timeout) from error
            reason = error if self._transport.remote_version else "what answers there is not an SSH server"
            raise SshError("ssh_protocol", self.target, reason) from error

    def _log_in(self, route: Route, timeout: float) -> None:
        for key in identities(self.target, route):
            with suppress(*BROKEN):
                self._transport.auth_publickey(route.user, key)
            if self._transport.is_authenticated():
                return
            if self.timed_out or (self.via and not self.via.alive):
                raise self._cut_short(timeout)
            # sshd hangs up after too many keys, and when a PAM rule such as Slurm's objects. A banner may say why.
            if not self.alive:
                if banner := b" ".join((self._transport.get_banner() or b"").split()):
                    said = banner.decode(errors="replace")
                    raise SshError("ssh_login_denied", self.target, f"{route.user}, and said: {said}")
                break
        raise SshError("ssh_login_denied", self.target, route.user)

    def _cut_short(self, timeout: float) -> SshError:
        if self.timed_out:
            return SshError("ssh_timed_out", self.target, f"{timeout:g}")
        return SshError("ssh_dropped", self.target)

    def _track(self, channel: paramiko.Channel) -> paramiko.Channel:
        with self._lock:
            self._channels.add(channel)
            self._used_at = time.monotonic()
        return channel

    def _ping_or_retire(self) -> None:
        with self._lock:
            if not all(channel.closed for channel in self._channels):
                self._used_at = time.monotonic()
        if time.monotonic() - self._used_at > IDLE_SECONDS:
            self.close()
        elif self._transport.clear_to_send.is_set():  # Nothing else may be sent during a key exchange.
            ping = paramiko.Message()
            ping.add_byte(cMSG_GLOBAL_REQUEST)
            ping.add("keepalive@openssh.com", True)  # True asks for an answer.
            self._transport.packetizer.send_message(ping)
