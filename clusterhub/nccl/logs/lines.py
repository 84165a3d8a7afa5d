"""Cuts a stream into clean lines, whatever the chunks, the terminal and the launcher did to it."""

import codecs
import io
import re
from collections.abc import Iterator

MAX_LINE = 16 * 2**20  # A -J file is one line.

_INVISIBLE = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\ufeff]")
_OPEN_MPI_TAG = re.compile(r"\[[\w@.-]{1,80},(\d{1,7})\](?:\[[\w.:-]{1,80}\])?<std(?:out|err)>:")


class LineReader:
    def __init__(self) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._unfinished = io.StringIO()

    def feed(self, chunk: bytes | str, *, final: bool = False) -> Iterator[str]:
        text = chunk if isinstance(chunk, str) else self._utf8.decode(chunk, final)
        first, *others = (self._newlines.decode(text, final) + "\n" * final).split("\n")
        self._unfinished.write(first[: MAX_LINE - self._unfinished.tell()])
        if not others:
            return
        lines = [self._unfinished.getvalue(), *others[:-1]]
        self._unfinished = io.StringIO()
        self._unfinished.write(others[-1][:MAX_LINE])
        for line in filter(str.strip, lines):
            if not line.isprintable():
                line = _INVISIBLE.sub("", line).replace("\xa0", " ")
            if "<std" in line:
                yield from _untagged(line)
            else:
                yield line


def _untagged(line: str) -> list[str]:
    """Open MPI tags every fragment, and one line can hold fragments of several ranks. Each rank's are rejoined."""
    prefix, *rest = _OPEN_MPI_TAG.split(line)
    by_rank: dict[str, list[str]] = {}
    for rank, fragment in zip(rest[::2], rest[1::2], strict=True):
        by_rank.setdefault(rank, []).append(fragment)
    return [text for text in (prefix, *map("".join, by_rank.values())) if text]
