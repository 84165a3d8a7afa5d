"""What a kubeconfig would make the hub do."""

import base64
import re
from pathlib import Path
from typing import Any

from clusterhub.errors import Invalid, TooLarge
from clusterhub.kueue.documents import parse_documents

MAX_CHARACTERS = 1_000_000

_HINT = "Use the output of `kubectl config view --minify --flatten`."
# Allow-lists, so that a field which a later client learns is not trusted by default.
_SELF_CONTAINED = {
    "cluster": {
        "server",
        "certificate-authority-data",
        "insecure-skip-tls-verify",
        "tls-server-name",
        "proxy-url",
        "disable-compression",
        "extensions",
    },
    "user": {"token", "client-certificate-data", "client-key-data", "username", "password", "extensions"},
}
_RUNS_A_PROGRAM = {"exec", "auth-provider"}
_NAMES_A_FILE = {"certificate-authority", "client-certificate", "client-key", "tokenFile"}


def local_access(kubeconfig: str) -> str | None:
    """Why only the instance administrator may use this kubeconfig, such as "runs a program (exec)", if so."""
    for section, fields in _current(kubeconfig).items():
        for field in sorted(fields.keys() - _SELF_CONTAINED[section]):
            if field in _RUNS_A_PROGRAM:
                return f"runs a program ({field})"
            if field in _NAMES_A_FILE:
                return f"names a local file ({field})"
            return f"has a setting that is not known to be safe ({field[:40]})"
    return None


def minimal(kubeconfig: str, key_folder: Path) -> dict[str, Any]:
    """The kubeconfig cut to its current context, which is all that `local_access` judged.

    TLS needs the client's key in a file. Left to the official client, that file would stay until the hub exits.
    """
    cluster, user = _current(kubeconfig).values()
    if key := user.pop("client-key-data", None):
        try:
            (key_folder / "client.key").write_bytes(base64.b64decode(str(key)))
        except ValueError:
            raise Invalid("The kubeconfig's client-key-data is not base64.", hint=_HINT) from None
        user["client-key"] = str(key_folder / "client.key")
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "hub",
        "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "hub"}}],
        "clusters": [{"name": "hub", "cluster": cluster}],
        "users": [{"name": "hub", "user": user}],
    }


def _current(kubeconfig: str) -> dict[str, dict[str, Any]]:
    if len(kubeconfig) > MAX_CHARACTERS:
        raise TooLarge("The kubeconfig is larger than 1 MB, the limit.", hint=_HINT)
    config = next((d for d in parse_documents(kubeconfig, "The kubeconfig") if isinstance(d, dict)), {})
    context = _entry(config, "context", config.get("current-context"))
    cluster = _entry(config, "cluster", context.get("cluster"))
    user = _entry(config, "user", context["user"]) if context.get("user") else {}
    if not re.fullmatch(r"https?://[^\s@]+", str(cluster.get("server"))):
        raise Invalid("The kubeconfig's server is not an http or https address.", hint=_HINT)
    if any(value in ("REDACTED", "DATA+OMITTED") for value in [*cluster.values(), *user.values()]):
        raise Invalid("The kubeconfig's credentials were left out when it was printed.", hint=_HINT)
    return {"cluster": cluster, "user": user}


def _entry(config: dict[str, Any], section: str, name: object) -> dict[str, Any]:
    entries = config.get(f"{section}s")
    found = [
        entry[section]
        for entry in (entries if isinstance(entries, list) else [])
        if isinstance(entry, dict) and isinstance(entry.get(section), dict) and (not name or entry.get("name") == name)
    ]
    if len(found) != 1:
        wanted = f"{section} named {str(name)[:80]}" if name else f"current {section}"
        raise Invalid(f"The kubeconfig has no single {wanted}.", hint=_HINT)
    return {field: value for field, value in found[0].items() if value not in (None, "")}
