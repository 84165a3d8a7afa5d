"""Making, checking and naming SSH keys."""

import base64
import hashlib
import io
import re
from functools import lru_cache

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from clusterhub.errors import Invalid

_WHOLE_FILE = "Paste the whole of a file such as ~/.ssh/id_ed25519, from its BEGIN line to its END line."


def generate_key(comment: str) -> tuple[str, str]:
    """A new private key, and its line for authorized_keys."""
    pem = _as_openssh(ed25519.Ed25519PrivateKey.generate())
    return pem, " ".join([check_private_key(pem), *comment.split()])


def check_private_key(pem: str) -> str:
    """The public half of a private key. Raises Invalid, with the reason, for a key that cannot log in."""
    return public_line(load_private_key(pem))


def fingerprint(host_key: str) -> str:
    """The fingerprint of a `type base64` key, as `ssh-keygen -l` prints it."""
    digest = hashlib.sha256(base64.b64decode(host_key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def public_line(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {key.get_base64()}"


@lru_cache(maxsize=256)  # Checking an RSA key takes longer than a login.
def load_private_key(pem: str) -> paramiko.PKey:
    text = pem.removeprefix("\ufeff").strip()
    if text.startswith("PuTTY-"):
        raise Invalid("This key is in PuTTY's format.", hint="In PuTTYgen, choose Conversions > Export OpenSSH key.")
    if text.startswith(("ssh-", "ecdsa-")) or "PUBLIC KEY" in text:
        raise Invalid("This is a public key, and the private one is needed.", hint=_WHOLE_FILE)
    try:
        if "Proc-Type: 4,ENCRYPTED" in text:
            raise TypeError
        load = serialization.load_ssh_private_key if "OPENSSH PRIVATE" in text else serialization.load_pem_private_key
        key = load(_rewrapped(text).encode(), None)
        if isinstance(key, ed25519.Ed25519PrivateKey):
            return paramiko.Ed25519Key.from_private_key(io.StringIO(_as_openssh(key)))
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return paramiko.ECDSAKey(vals=(key, key.public_key()))
        if isinstance(key, rsa.RSAPrivateKey):
            return paramiko.RSAKey(key=key)
        raise UnsupportedAlgorithm(type(key).__name__)
    except TypeError as error:
        hint = "Remove it from a copy with `ssh-keygen -p -N '' -f COPY`, or use the workspace's key."
        raise Invalid("This private key is protected by a passphrase.", hint=hint) from error
    except UnsupportedAlgorithm as error:
        raise Invalid("This kind of key is not supported.", hint="Use an Ed25519, ECDSA or RSA key.") from error
    except (ValueError, paramiko.SSHException) as error:
        raise Invalid("This is not a complete private key.", hint=_WHOLE_FILE) from error


def _rewrapped(text: str) -> str:
    """Pasting indents a key, joins its lines or escapes their ends. None of that changes its content."""
    block = re.search(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)([^-]*)(-----END [A-Z ]+-----)", text)
    if not block:
        raise ValueError
    body = re.sub(r"\s|\\[rn]", "", block[2])
    return f"{block[1]}\n{body}\n{block[3]}\n"


def _as_openssh(key: ed25519.Ed25519PrivateKey) -> str:
    encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
    return key.private_bytes(encoding, layout, serialization.NoEncryption()).decode()
