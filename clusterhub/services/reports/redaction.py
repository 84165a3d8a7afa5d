"""Takes the values of variables out of text that leaves the hub. Only tuning settings keep theirs."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel

from clusterhub.nccl.disclosure import LOGIN_IN_URL, SOUNDS_SECRET, open_to_anyone
from clusterhub.nccl.tuning import TUNING_VARIABLES

REDACTED = "[redacted]"
SHORTEST_SOUGHT = 6
"""Away from its name, a shorter value cannot be told from ordinary text."""

# Logs are full of pairs such as pid=4 and status=12, which are evidence. A variable is in capitals, or sounds secret.
_VARIABLE = re.compile(rf"^[A-Z_][A-Z0-9_]|(?i:{SOUNDS_SECRET.pattern}|proxy)")
_NAMING = re.compile(r"\b(\w++)=|\b([A-Z]++_\w++) set (?:by environment )?to ")  # The second is how NCCL logs one.
# Where a value ends depends on what stands before its name.
_IN_A_QUOTED_WORD = re.compile(r"""(?:[^'\n]|'"'"')*+""")
_IN_A_COMMAND = re.compile(r"""(?:"[^"\n]*"|'[^'\n]*'|\S)*+""")
_IN_A_LISTING = re.compile(r".*")
_BEFORE_A_LISTING = ("\n", ": ", "] ", "export ", "declare -x ")

Value = TypeVar("Value")


def variables_in(commands: str) -> Iterable[tuple[str, str]]:
    """What commands set. A cluster's settings may have changed since they ran."""
    for command in set(commands.splitlines()):
        with suppress(ValueError):
            for word in shlex.split(command):
                if assignment := re.fullmatch(r"(\w+)=(.*)", word):
                    yield assignment[1], assignment[2]


class Redactor:
    def __init__(self, variables: Iterable[tuple[str, str]] = (), public: Collection[str] = ()) -> None:
        """The values of known `variables` go wherever they stand, except `public` ones such as host names."""
        private = {(name, value) for name, value in variables if not open_to_anyone(name, value)}
        self._names = {name for name, _ in private}
        sought = {value for _, value in private if len(value) >= SHORTEST_SOUGHT and value not in public}
        patterns = [_pattern_for(value) for value in sorted(sought, key=len, reverse=True) if not _is_size(value)]
        self._values = re.compile("|".join(patterns) or "(?!)")

    def text(self, text: str) -> str:
        kept, position = [], 0
        while naming := _NAMING.search(text, position):
            name, start = naming[1] or naming[2], naming.end()
            kept.append(text[position:start])
            position = start
            if name not in TUNING_VARIABLES and (name in self._names or _VARIABLE.search(name)):
                value = _value_after(naming)
                kept.append(value if open_to_anyone(name, value) else REDACTED)
                position += len(value)
        return self._values.sub(REDACTED, LOGIN_IN_URL.sub(REDACTED, "".join(kept) + text[position:]))

    def everywhere(self, value: Value) -> Value:
        """A copy with every string redacted, so that a field added later cannot be forgotten."""
        copy: Any = value
        if type(value) is str:
            copy = self.text(copy)
        elif isinstance(value, list):
            copy = [self.everywhere(item) for item in value]
        elif isinstance(value, Mapping):
            copy = {key: self.everywhere(item) for key, item in value.items()}
        elif isinstance(value, BaseModel):
            copy = value.model_copy(update=self.everywhere(dict(value)))
        return copy  # type: ignore[no-any-return]


def shown_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value if open_to_anyone(name, value) else REDACTED for name, value in sorted(variables.items())}


def _value_after(naming: re.Match[str]) -> str:
    text, at = naming.string, naming.start()
    if naming[2] or not at or text.endswith(_BEFORE_A_LISTING, 0, at):
        extent = _IN_A_LISTING
    else:
        extent = _IN_A_QUOTED_WORD if text[at - 1] == "'" else _IN_A_COMMAND
    value = extent.match(text, naming.end())
    return value[0] if value else ""


def _is_size(value: str) -> bool:
    """A power of two is no secret, and is sure to stand in the table of results."""
    return value.isdecimal() and int(value).bit_count() == 1


def _pattern_for(value: str) -> str:
    return rf"(?<![\d.]){value}(?!\.?\d)" if value.isdecimal() else re.escape(value)
