"""A snapshot from files: a bundle, a must-gather folder or archive, or the output of kubectl."""

import gzip
import json
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from pydantic import ValidationError

from clusterhub.errors import Invalid, TooLarge
from clusterhub.kueue import excerpts
from clusterhub.kueue.documents import parse_documents
from clusterhub.kueue.manifest import MANIFEST_FILE, Manifest
from clusterhub.kueue.snapshot import Snapshot
from clusterhub.kueue.words import clip
from clusterhub.schedulers.kubernetes import Object

MAX_FILE_BYTES = 128 * 2**20
MAX_TOTAL_BYTES = 2**30
MAX_FILES = 100_000
MAX_OBJECTS = 250_000

_HINT = "Give a bundle, a must-gather folder, or the output of `kubectl get workloads -A -o yaml`."
# What surrounds output that was copied from a terminal or a chat.
_NOT_OUTPUT = re.compile(r"^(?:```.*|(?:\S{0,200}[$%>#❯] )?(?:kubectl|oc|k) [-a-z].*)$", re.MULTILINE)  # noqa: RUF001
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class Loader:
    """Takes files one at a time. Archives are read in place, and nothing is unpacked to disk."""

    def __init__(self) -> None:
        self._snapshot = Snapshot()
        self._bytes = self._files = self._objects = 0
        self._unreadable = False

    def add_file(self, name: str, file: IO[bytes]) -> None:
        """A file that the user chose, which must be readable."""
        start = file.read(262)
        file.seek(0)
        try:
            if start.startswith(b"PK\x03\x04"):
                self._add_zip(file)
            elif start.startswith(b"\x1f\x8b") and gzip.GzipFile(fileobj=file).read(262)[257:] != b"ustar":
                file.seek(0)
                self._add_chosen(name, self._text(name, gzip.GzipFile(fileobj=file)))  # type: ignore[arg-type]
            elif start.startswith((b"\x1f\x8b", b"\xfd7zXZ", b"BZh")) or start[257:] == b"ustar":
                file.seek(0)
                self._add_tar(file)
            else:
                self._add_chosen(name, self._text(name, file))
        except _DAMAGE as error:
            raise Invalid(f"{name} is damaged or cut short: {clip(str(error), 200)}.") from None

    def add_member(self, name: str, file: IO[bytes]) -> None:
        """One of the many files in a folder or an archive. If it is unreadable, the answer says so."""
        text = self._text(name, file)
        try:
            if PurePosixPath(name).name == MANIFEST_FILE:
                self._add_manifest(text)
            elif not text.strip():
                raise Invalid(f"{name} is empty, so collecting it may have failed.")
            else:
                self._add_documents(parse_documents(text, name))
        except Invalid as error:
            self._snapshot.gaps.append(clip(error.message, 400))
            self._unreadable = True

    def snapshot(self) -> Snapshot:
        if not (self._snapshot.size() or self._snapshot.complete):
            found = " ".join(self._snapshot.gaps[:2])
            raise Invalid(f"No Kueue object or job was found. {found}".strip(), hint=_HINT)
        if self._unreadable:  # What a manifest calls complete may have been in that file.
            self._snapshot.complete.clear()
        return self._snapshot

    def _add_chosen(self, name: str, text: str) -> None:
        text = _NOT_OUTPUT.sub("", _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))
        before = self._snapshot.size()
        problem = None
        try:
            documents = parse_documents(text, name)
        except Invalid as error:
            documents, problem = [], error
        self._add_documents(documents)
        # Broken YAML is reported as such: picking a message out of it would hide the rest.
        if self._snapshot.size() == before and not re.search(r'(?:^|\s)(?:apiVersion|conditions):|"kind":', text):
            self._add_documents(list(excerpts.from_text(text)))
        if problem and self._snapshot.size() == before:
            raise Invalid(problem.message, hint=_HINT)

    def _add_zip(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                if holds_objects(member.filename):
                    with archive.open(member) as content:
                        self.add_member(member.filename, content)

    def _add_tar(self, file: IO[bytes]) -> None:
        with tarfile.open(fileobj=file, tarinfo=_BoundedHeader) as archive:
            for member in archive:
                if member.isfile() and holds_objects(member.name) and (content := archive.extractfile(member)):
                    self.add_member(member.name, content)
                else:  # It is unpacked all the same, to reach the next.
                    self._count(member.size // 8)

    def _text(self, name: str, file: IO[bytes]) -> str:
        data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise TooLarge(f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB, the limit for one file.")
        self._count(len(data))
        return data.decode(json.detect_encoding(data), errors="replace")

    def _count(self, size: int) -> None:
        self._bytes += size
        self._files += 1
        if self._bytes > MAX_TOTAL_BYTES or self._files > MAX_FILES:
            raise TooLarge(
                f"There are more than {MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 20:,} MiB, the limit.",
                hint="Give only the folder that holds Kueue's objects.",
            )

    def _add_documents(self, documents: list[Any]) -> None:
        for raw in _objects(documents):
            self._snapshot.add(raw)
            self._objects += 1
            if self._objects > MAX_OBJECTS and self._snapshot.size() > MAX_OBJECTS:
                raise TooLarge(f"There are more than {MAX_OBJECTS:,} objects, the limit.")

    def _add_manifest(self, text: str) -> None:
        try:
            manifest = Manifest.model_validate_json(text)
        except ValidationError:
            raise Invalid(f"{MANIFEST_FILE} is not a bundle's manifest.") from None
        snapshot = self._snapshot
        snapshot.observed_at, snapshot.node_faults = manifest.collected_at, manifest.node_faults
        snapshot.complete = set(manifest.complete_kinds)
        snapshot.gaps += [clip(f"{entry.what}: {entry.error}", 400) for entry in manifest.entries if entry.error]


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads a long name or an extended header whole, whatever size it claims."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_BoundedHeader":
        header = super().frombuf(buf, encoding, errors)
        if not header.isfile() and header.size > 2**16:
            raise TooLarge("The archive has a file header larger than 64 KiB, the limit.")
        return header


def holds_objects(name: str) -> bool:
    # macOS adds a binary ._NAME beside each file that it archives.
    return name.lower().endswith((".yaml", ".yml", ".json")) and not PurePosixPath(name).name.startswith("._")


def _objects(documents: list[Any]) -> Iterator[Object]:
    for document in documents:
        items = document.get("items") if isinstance(document, dict) else document
        if isinstance(items, list):
            # The items of a NodeList or a PodList have no kind of their own.
            kind = str(document.get("kind", "")).removesuffix("List") if isinstance(document, dict) else ""
            entries = [item for item in items if isinstance(item, dict)]
            if entries and all({"type", "status"} <= entry.keys() for entry in entries):
                entries = [{"conditions": entries}]
        else:
            kind, entries = "", [document] if isinstance(document, dict) else []
        for entry in entries:
            if raw := entry if entry.get("kind") else {**entry, "kind": kind} if kind else excerpts.from_status(entry):
                yield raw
