"""YAML and JSON text as plain data, within limits on nesting and aliases.

The values are built from libyaml's events because PyYAML's own loader recurses in C without a bound, expands aliases
for whoever walks the result, and takes several times as long on a large `kubectl get -o yaml`.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from clusterhub.errors import Invalid, TooLarge

MAX_DEPTH = 100
MAX_VALUES = 10_000_000
MAX_ALIASED_VALUES = 200_000

_CONSTANTS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_NO_KEY = object()
_COLLECTIONS = (dict, list)


def parse_documents(text: str, source: str) -> list[Any]:
    """Every document in the text. Times and fractions stay text, which is how Kubernetes reads them."""
    text = text.removeprefix("\ufeff")
    # An estimate, which is quick and errs on the high side.
    if sum(map(text.count, ("\n", ",", "[", "{", "- "))) > MAX_VALUES:
        raise TooLarge(f"{source} holds more than {MAX_VALUES:,} values, the limit.", hint="Split it into files.")
    try:
        if text.lstrip().startswith(("{", "[")):
            # Not all JSON is YAML 1.1, and YAML in flow style is not JSON.
            try:
                return list(_json_documents(text))
            except ValueError:
                pass
        return list(_yaml_documents(text, source))
    except RecursionError:
        raise _too_deep(source) from None
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise Invalid(f"{source} is not valid YAML or JSON{place}: {problem}.") from None


def _json_documents(text: str) -> Iterator[Any]:
    decoder, word, position = json.JSONDecoder(parse_float=str, parse_constant=str), re.compile(r"\S"), 0
    while start := word.search(text, position):
        document, position = decoder.raw_decode(text, start.start())
        yield document


@dataclass(slots=True)
class _Open:
    """A mapping or sequence whose end has not been read yet."""

    value: dict[str, Any] | list[Any]
    anchor: str | None
    values_before: int
    key: Any = _NO_KEY

    def add(self, item: Any) -> None:
        if isinstance(self.value, list):
            self.value.append(item)
        elif self.key is _NO_KEY:
            if isinstance(item, _COLLECTIONS):
                raise yaml.MarkedYAMLError(problem="a key is not plain text, as in an unfilled {{ template }}")
            self.key = str(item)
        else:
            if self.key == "<<":
                for merged in item if isinstance(item, list) else [item]:
                    for key in merged if isinstance(merged, dict) else ():
                        self.value.setdefault(key, merged[key])
            elif self.key == "apiVersion" and {"apiVersion", "kind"} <= self.value.keys():
                raise yaml.MarkedYAMLError(problem="two objects follow each other with no --- line between them")
            else:
                self.value[self.key] = item
            self.key = _NO_KEY


def _yaml_documents(text: str, source: str) -> Iterator[Any]:
    stack: list[_Open] = []
    anchors: dict[str | None, tuple[Any, int]] = {}
    values = aliased = 0
    value: Any
    event: Any
    plain = lru_cache(maxsize=10_000)(_plain_scalar)  # Most are keys, which then share their memory too.
    for event in iter(yaml.CSafeLoader(text).get_event, None):
        if type(event) is yaml.ScalarEvent:
            value = plain(event.value) if event.implicit[0] else event.value
            if event.anchor:
                anchors[event.anchor] = value, 1 + len(event.value) // 100
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(stack) == MAX_DEPTH:
                raise _too_deep(source)
            stack.append(_Open({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor, values))
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            value = closed.value
            if closed.anchor:
                anchors[closed.anchor] = value, 1 + values - closed.values_before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise yaml.MarkedYAMLError(problem="an alias has no anchor", problem_mark=event.start_mark)  # type: ignore[arg-type]
            value, size = anchors[event.anchor]
            values += size
            aliased += size
            if aliased > MAX_ALIASED_VALUES:
                raise TooLarge(f"The aliases in {source} stand for more than {MAX_ALIASED_VALUES:,} values, the limit.")
        else:
            continue
        values += 1
        if not stack:
            yield value
            continue
        try:
            stack[-1].add(value)
        except yaml.MarkedYAMLError as error:
            error.problem_mark = event.start_mark
            raise


def _plain_scalar(text: str) -> str | int | None:
    return int(text) if _INTEGER.fullmatch(text) else _CONSTANTS.get(text, text)


def _too_deep(source: str) -> TooLarge:
    return TooLarge(f"{source} is nested more than {MAX_DEPTH} levels deep, the limit.")
