"""The `Key=value` records that scontrol prints, on one line or on several."""

import re
from collections.abc import Iterator, Sequence

from clusterhub.errors import HubError
from clusterhub.hosts import expand_hosts, fold_hosts

_KEY = re.compile(r"(?:^|(?<=\s))([A-Z][A-Za-z_]{1,40})=")
_UNSET = {"", "(null)", "N/A", "None"}
# What people type into these can look like further fields.
_FREE_TEXT = {"Reason", "Comment", "Extra"}
_AFTER_FREE_TEXT = _FREE_TEXT | {"ReservationName"}


def records(text: str, first_key: str) -> Iterator[dict[str, str]]:
    """Each record's fields, without those that are unset. Text before the first record is skipped."""
    starts = [match.start() for match in re.finditer(rf"^{first_key}=", text, re.MULTILINE)]
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        fields = _fields(text[start:end])
        if first_key in fields:
            yield fields


def _fields(record: str) -> dict[str, str]:
    keys: dict[str, re.Match[str]] = {}
    in_free_text = False
    for match in _KEY.finditer(record):
        if not in_free_text or match[1] in _AFTER_FREE_TEXT:
            keys.setdefault(match[1], match)
            in_free_text |= match[1] in _FREE_TEXT
    ends = [*(match.start() for match in keys.values()), len(record)][1:]
    values = {key: record[match.end() : end].strip() for (key, match), end in zip(keys.items(), ends, strict=False)}
    return {key: value for key, value in values.items() if value not in _UNSET}


def number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"[0-9]{1,18}", text) else None


def names(text: str | None) -> list[str]:
    return text.split(",") if text else []


def node_list(text: str | None) -> list[str]:
    """The nodes in one of Slurm's host lists; none if it cannot be read."""
    try:
        return expand_hosts(text or "")
    except HubError:
        return []


def host_list(nodes: Sequence[str]) -> str:
    """In ranges, since Linux allows an argument only 128 KiB. Older Slurm takes a range only at the end of a name."""
    folded = fold_hosts(node for node in nodes if node[-1].isdigit())
    return ",".join(filter(None, [folded, *(node for node in nodes if not node[-1].isdigit())]))
