"""OpenSSH's known_hosts files. paramiko's reader knows no wildcards, and gives up at the first marker."""

import base64
import hmac
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple


@dataclass
class Known:
    """What the files say about one host. Keys are `type base64`."""

    keys: list[str] = field(default_factory=list)
    authorities: list[str] = field(default_factory=list)
    revoked: list[str] = field(default_factory=list)


class Entry(NamedTuple):
    marker: str
    hosts: str
    key: str
    salt_and_digest: tuple[bytes, bytes] | None

    def covers(self, name: str) -> bool:
        if self.salt_and_digest:
            salt, digest = self.salt_and_digest
            return hmac.digest(salt, name.encode(), "sha1") == digest
        matching = [pattern for pattern in self.hosts.split(",") if _matches(name, pattern.removeprefix("!"))]
        return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def look_up(files: Iterable[Path], name: str) -> Known:
    """`name` is a host, or `[host]:port` where the port is not 22."""
    known = Known()
    for path in files:
        with suppress(OSError):
            status = path.stat()
            for entry in _entries_for(path, (status.st_mtime_ns, status.st_size), name.lower()):
                lists = {"": known.keys, "@cert-authority": known.authorities, "@revoked": known.revoked}
                lists.get(entry.marker, []).append(entry.key)
    return known


def parse(text: str) -> list[Entry]:
    """Like OpenSSH, passes over the lines that make no sense."""
    entries = []
    for words in map(str.split, text.splitlines()):
        if not words or words[0].startswith("#"):
            continue
        marker = words.pop(0) if words[0].startswith("@") else ""
        with suppress(ValueError):
            hosts, kind, blob = words[:3]
            base64.b64decode(blob, validate=True)
            hashed = None
            if hosts.startswith("|1|"):
                salt, digest = map(base64.b64decode, hosts.split("|")[2:])
                hashed = salt, digest
            entries.append(Entry(marker, hosts.lower(), f"{kind} {blob}", hashed))
    return entries


@lru_cache(maxsize=8192)
def _entries_for(path: Path, version: object, name: str) -> list[Entry]:
    return [entry for entry in _read(path, version) if entry.covers(name)]


@lru_cache(maxsize=16)
def _read(path: Path, version: object) -> list[Entry]:
    return parse(path.read_text(encoding="utf-8-sig", errors="replace"))


def _matches(name: str, pattern: str) -> bool:
    if "*" not in pattern and "?" not in pattern:
        return name == pattern
    return fnmatchcase(name, pattern.replace("[", "[[]"))  # Brackets hold a host here, not a set of characters.
