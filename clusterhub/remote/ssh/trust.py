"""Whether a server's host key is the right one."""

import base64
import time

import paramiko
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import SSHCertificate, SSHCertificateType

from clusterhub.remote.ssh.errors import SshError
from clusterhub.remote.ssh.keys import public_line
from clusterhub.remote.ssh.known_hosts import look_up
from clusterhub.remote.ssh.route import Route
from clusterhub.remote.ssh.target import Target

# Each signature algorithm, and the type of key that it goes with.
_KEY_TYPES = {
    "ssh-ed25519": "ssh-ed25519",
    "ecdsa-sha2-nistp256": "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384": "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521": "ecdsa-sha2-nistp521",
    "rsa-sha2-512": "ssh-rsa",
    "rsa-sha2-256": "ssh-rsa",
}


class Trust:
    def __init__(self, target: Target, route: Route) -> None:
        self._target = target
        self._principal = (route.host_key_alias or route.host).lower()
        bare = route.host_key_alias or route.port == 22
        self._known = look_up(route.known_hosts_files, self._principal if bare else f"[{route.host}]:{route.port}")
        self._expected = [" ".join(target.host_key.split()[:2])] if target.host_key else self._known.keys
        self._authorities = [] if target.host_key else self._known.authorities

    def algorithms(self) -> list[str]:
        """A server has several keys. Asking first for the kind that is trusted avoids a false "key changed"."""
        trusted_types = {key.split()[0] for key in self._expected}
        plain = sorted(_KEY_TYPES, key=lambda algorithm: _KEY_TYPES[algorithm] not in trusted_types)
        certified = [f"{algorithm}-cert-v01@openssh.com" for algorithm in plain] if self._authorities else []
        return certified + plain

    def check(self, key: paramiko.PKey) -> str:
        """The key as `type base64`, if it is trusted."""
        offered, signer = public_line(key), self._signer(key)
        if offered in self._known.revoked or signer in self._known.revoked:
            raise SshError("host_key_revoked", self._target)
        if offered in self._expected or signer in self._authorities:
            return offered
        if self._expected:
            raise SshError("host_key_changed", self._target, offered_key=offered)
        if not self._target.trust_new_key:
            raise SshError("host_key_unknown", self._target, offered_key=offered)
        return offered

    def _signer(self, key: paramiko.PKey) -> str | None:
        """Who signed the key's certificate, if it has one that is valid for this host now."""
        if not key.public_blob:
            return None
        line = key.public_blob.key_type.encode() + b" " + base64.b64encode(key.public_blob.key_blob)
        try:
            certificate = serialization.load_ssh_public_identity(line)
            if not isinstance(certificate, SSHCertificate):
                return None
            certificate.verify_cert_signature()
        except (ValueError, InvalidSignature, UnsupportedAlgorithm):
            return None
        if (
            certificate.type is not SSHCertificateType.HOST
            or certificate.critical_options
            or not certificate.valid_after <= time.time() < certificate.valid_before
            or (certificate.valid_principals and self._principal.encode() not in certificate.valid_principals)
        ):
            return None
        encoding, layout = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        return certificate.signature_key().public_bytes(encoding, layout).decode()
