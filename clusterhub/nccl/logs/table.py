"""The result table, in every layout that nccl-tests and rccl-tests have printed since 2017.

Patterns are searched for, not anchored, so that any launcher's or log collector's prefix is passed over.
"""

import math
import re
from dataclasses import dataclass

from clusterhub.nccl.result import Reading, SizeResult

_NUMBER = r"(?:(?:0|[1-9]\d{0,17})(?:\.\d{1,12})?(?:e[-+]\d\d)?|-?nan|-?inf)"
_BANDWIDTH = r"(?:\d{1,12}\.\d{1,12}(?:e\+\d\d)?|\d{4,12}|\de\+\d\d|-?nan|-?inf)"
_CHECK = r"(?:N/A|\d{1,12}|\d(?:\.\d{1,12})?e[-+]\d\d|-?nan|-?inf)"

_TYPE_HINT = re.compile(r"float|int|half|double|char|f16|f8|p8")  # Ten times quicker than _HEAD.
_HEAD = re.compile(
    r"(?<![\w.-])(?P<size>\d{1,15})\s+(?P<count>\d{1,15})\s+"
    r"(?P<type>u?int(?:8|32|64)?|half|float|double|bfloat16|bf16|char|(?:f|fp|bf)8\w{0,6})"
    r"(?:\s+(?P<redop>sum|prod|min|max|avg|mulsum|none))?",
)
# NCCL's log can start right after a field, so the last one needs no space behind it. A date is the -S column.
_FIELDS = re.compile(rf"(?:\s+(?!\d{{4}}-\d\d-)(?:-1|N/A|{_NUMBER})\*?)*")
_MPICH_LABEL = re.compile(r"\[\d+\]")  # Repeated before each piece of a row.
_HALF = re.compile(rf"{_NUMBER} {_BANDWIDTH} {_BANDWIDTH} {_CHECK}")
_CONTINUATION = re.compile(rf"(?<![\w.-]){_NUMBER}\s+{_BANDWIDTH}\s+{_BANDWIDTH}\s+{_CHECK}")
_ROUNDING_ERROR = re.compile(r"N/A|0e\+00|.*(?:e-\d+|nan|inf)")
_TYPE_BYTES = {"double": 8, "int64": 8, "uint64": 8, "float": 4, "int": 4, "int32": 4, "uint32": 4}
_TYPE_BYTES |= {"half": 2, "bfloat16": 2, "bf16": 2}


@dataclass(frozen=True)
class Layout:
    has_root: bool
    stride: int  # Fields from the start of one half to the start of the next.
    halves: int = 2
    counts_wrong: bool = True  # Until 2022 the column held a rounding error, which is no count.
    microseconds_per_unit: int = 1

    @property
    def fields(self) -> int:
        return self.has_root + self.stride * (self.halves - 1) + 4


def read_header(line: str) -> Layout | None:
    words = line.replace("#", " ").split()
    starts = [index for index in range(len(words)) if words[index : index + 2] == ["algbw", "busbw"]]
    if not starts or "type" not in words:
        return None
    return Layout(
        has_root="root" in words,
        stride=starts[1] - starts[0] if len(starts) > 1 else 4,
        halves=min(len(starts), 2),
        counts_wrong="wrong" in words,
        microseconds_per_unit=1000 if "res" in words else 1,
    )


@dataclass(frozen=True)
class Row:
    size: SizeResult
    elements_bytes: int  # The count column in bytes: the whole message, or one rank's share of it.
    reduces: bool
    rooted: bool


class RowReader:
    """Puts rows together. A row is printed in three pieces, and other output can land between them."""

    def __init__(self) -> None:
        self.layout: Layout | None = None
        self._head: re.Match[str] | None = None
        self._fields: list[str] = []

    def read(self, line: str) -> Row | None:
        if _TYPE_HINT.search(line) and (head := _HEAD.search(line)):
            self._head, self._fields = head, _fields(line[head.end() :])
        elif self._head and (rest := _CONTINUATION.search(line)):
            self._fields += _fields(" " + line[rest.start() :])
        else:
            return None
        layout = self.layout or self._guess_layout()
        if len(self._fields) < layout.fields:
            return None
        head, self._head = self._head, None
        return _row(head, self._fields, layout)

    def _guess_layout(self) -> Layout:
        count = len(self._fields)
        return Layout(has_root=count % 2 == 1 or self._fields[:1] == ["-1"], stride=8 if count >= 16 else 4)


def _fields(text: str) -> list[str]:
    match = _FIELDS.match(_MPICH_LABEL.sub(" ", text))
    return match[0].replace("*", "").split() if match else []


def _row(head: re.Match[str], fields: list[str], layout: Layout) -> Row | None:
    starts = [layout.has_root + layout.stride * half for half in range(layout.halves)]
    halves = [fields[start : start + 4] for start in starts]
    if not all(_HALF.fullmatch(" ".join(half)) for half in halves):
        return None
    # rccl-tests can leave the out-of-place half out.
    out_of_place, in_place = [None, *(_reading(half, layout) for half in halves)][-2:]
    if not (out_of_place or in_place):
        return None
    return Row(
        SizeResult.of(int(head["size"]), out_of_place, in_place),
        elements_bytes=int(head["count"]) * _TYPE_BYTES.get(head["type"], 1),
        reduces=head["redop"] not in (None, "none"),
        rooted=layout.has_root and fields[0] != "-1",
    )


def _reading(half: list[str], layout: Layout) -> Reading | None:
    time, algbw, busbw = map(float, half[:3])
    if not math.isfinite(time + algbw + busbw):
        return None
    counted = layout.counts_wrong and not _ROUNDING_ERROR.fullmatch(half[3])
    return Reading(
        time_us=time * layout.microseconds_per_unit,
        algbw_gb_s=algbw,
        busbw_gb_s=busbw,
        wrong=int(float(half[3])) if counted else None,
    )
