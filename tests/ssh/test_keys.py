import subprocess
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.errors import Invalid
from clusterhub.remote.ssh import check_private_key, fingerprint, generate_key
from tests.rig import needs

PRIVATE, PUBLIC = generate_key("")


def make_key(path, options, passphrase=""):
    subprocess.run([needs("ssh-keygen"), "-q", "-N", passphrase, "-f", path, *options.split()], check=True)
    return path.read_text(), path.with_suffix(".pub").read_text()


@pytest.mark.parametrize("options", ["-t ed25519", "-t ecdsa -b 384", "-t rsa -b 2048 -m PEM", "-t ecdsa -m PKCS8"])
def test_keys_from_ssh_keygen_log_in(tmp_path, server, options):
    private, public = make_key(tmp_path / "key", options)
    assert check_private_key(private).split() == public.split()[:2]
    assert fingerprint(public) in subprocess.check_output([needs("ssh-keygen"), "-lf", tmp_path / "key"], text=True)
    server.authorize(public)
    assert server.shell(private_keys=(private,)).run("true", timeout=30).exit_status == 0


@pytest.mark.parametrize(
    "pasted",
    [
        PRIVATE.replace("\n", "\r\n"),
        "\ufeff" + PRIVATE.strip(),
        "\n" + textwrap.indent(PRIVATE, "    "),
        PRIVATE.replace("\n", " "),
        PRIVATE.replace("\n", "\\n"),
    ],
    ids=["crlf", "bom", "indented", "one line", "escaped"],
)
def test_a_key_survives_pasting(pasted):
    assert check_private_key(pasted) == PUBLIC


@pytest.mark.parametrize("options", ["-t ed25519", "-t ecdsa -m PEM", "-t ecdsa -m PKCS8"])
def test_a_passphrase_is_named(tmp_path, options):
    with pytest.raises(Invalid, match="passphrase"):
        check_private_key(make_key(tmp_path / "key", options, "secret phrase")[0])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (PUBLIC, "public key"),
        ("PuTTY-User-Key-File-3: ssh-rsa", "PuTTY"),
        (PRIVATE[:200], "complete"),
        ("", "complete"),
    ],
    ids=["public", "putty", "cut short", "empty"],
)
def test_other_things_are_named(text, reason):
    with pytest.raises(Invalid, match=reason):
        check_private_key(text)


@given(st.integers(0, 400), st.integers(0, 9), st.text(max_size=4))
def test_a_damaged_key_is_read_or_refused(start, length, insert):
    try:
        assert check_private_key(PRIVATE[:start] + insert + PRIVATE[start + length :]).startswith("ssh-ed25519 ")
    except Invalid as error:
        assert error.hint


def test_a_comment_cannot_add_a_line_to_authorized_keys():
    assert generate_key("a\nb")[1].endswith(" a b")
