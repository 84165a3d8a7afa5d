"""Each way in which SSH fails, in words that tell it from the others."""

from clusterhub.errors import Unreachable
from clusterhub.remote.ssh.keys import fingerprint
from clusterhub.remote.ssh.target import Target

_FAILURES = {
    "ssh_refused": (
        "{host} refused the connection.",
        "Check that its SSH server is running, and that the port is right.",
    ),
    "ssh_timed_out": (
        "{host} timed out: no SSH answer within {detail} seconds.",
        "Check that the machine is up, and that no firewall stands between it and the hub.",
    ),
    "ssh_login_denied": (
        "{host} denied the login as {detail}.",
        "Check the user name, and add the workspace's public key to that user's ~/.ssh/authorized_keys.",
    ),
    "host_key_changed": (
        "The host key of {host} has changed: it now offers {key}.",
        "If the machine was reinstalled or replaced, accept the new key. If not, someone may be posing as it.",
    ),
    "host_key_unknown": (
        "The host key of {host} is not trusted yet: it offers {key}.",
        "Compare the fingerprint with the one from your provider, then accept it.",
    ),
    "host_key_revoked": (
        "{host} offers a host key that known_hosts marks as revoked.",
        "Give the machine a new host key.",
    ),
    "ssh_unknown_host": ("The name {detail} does not resolve.", "Check the spelling, or give the machine's address."),
    "ssh_no_route": ("{host} cannot be reached: {detail}.", "Check the address, and that the machine is up."),
    "ssh_dropped": (
        "{host} accepted the connection and closed it before the login.",
        "Its SSH server may be starting, overloaded or blocking the hub's address. Try again.",
    ),
    "ssh_protocol": (
        "{host} did not complete an SSH handshake: {detail}.",
        "Check that the port is that of an SSH server, and one that offers current algorithms.",
    ),
    "ssh_forwarding_denied": (
        "The jump host {host} does not allow forwarding to {detail}.",
        "Set AllowTcpForwarding and PermitOpen in its sshd_config, and check the key's options in authorized_keys.",
    ),
    "ssh_jump_untrusted": (
        "{host} is reached through {detail}, whose host key known_hosts does not vouch for.",
        "Log in to that jump host once with ssh, as the account that the hub runs as.",
    ),
    "ssh_config": ("The hub account's ~/.ssh/config cannot be used for {host}: {detail}.", "Correct that file."),
    "ssh_session_denied": (
        "{host} accepted the login but would not run a command.",
        "Check that the user has a shell, and that MaxSessions in sshd_config is not 0.",
    ),
    "ssh_command_timed_out": (
        "A command on {host} did not finish within {detail} seconds.",
        "The machine answers, so look for a hung driver, a hung mount or a shell profile that waits.",
    ),
    "ssh_connection_lost": (
        "The connection to {host} was lost.",
        "Check whether the machine restarted or its network link went down.",
    ),
}


class SshError(Unreachable):
    """`target` is the hop that failed, which may be a jump host. `offered_key` is a host key awaiting acceptance."""

    def __init__(self, code: str, target: Target, detail: object = "", *, offered_key: str | None = None) -> None:
        message, hint = _FAILURES[code]
        key = fingerprint(offered_key) if offered_key else ""
        # The detail can quote what a server sent.
        printable = "".join(filter(str.isprintable, str(detail)[:200])).rstrip(".")
        super().__init__(message.format(host=target, detail=printable, key=key), hint=hint, code=code)
        self.target = target
        self.offered_key = offered_key
        self.retryable = not code.startswith("host_key") and not code.endswith(("denied", "untrusted", "config"))
