"""Matching a registered machine to the name that a scheduler knows it by."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping


class Directory:
    """A scheduler's nodes, each with its other names and addresses."""

    def __init__(self, aliases: Mapping[str, Iterable[str]]) -> None:
        self._names = set(aliases)
        self._by_alias: dict[str, set[str]] = defaultdict(set)
        self._by_short_name: dict[str, set[str]] = defaultdict(set)
        for name, others in aliases.items():
            for alias in (name, *others):
                self._by_alias[alias.lower()].add(name)
                self._by_short_name[_short(alias)].add(name)

    def find(self, known_as: Iterable[str]) -> str | None:
        """The one node that fits, trying the machine's names in order. One that fits several settles nothing."""
        known_as = list(known_as)
        matches = [
            *({name} & self._names for name in known_as),
            *(self._by_alias.get(name.lower(), set()) for name in known_as),
            *(self._by_short_name.get(_short(name), set()) for name in known_as),
        ]
        return next((next(iter(match)) for match in matches if len(match) == 1), None)


def _short(name: str) -> str:
    is_address = re.fullmatch(r"[0-9.]+|.*:.*", name)
    return name if is_address else name.lower().partition(".")[0]
