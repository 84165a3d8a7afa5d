"""Host lists as people write them: ranges, pasted lists and MPI hostfiles."""

import functools
import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException
from ClusterShell.RangeSet import RangeSet, RangeSetException

from clusterhub.errors import Invalid, TooLarge

MAX_HOSTS = 4096
_USUAL_SLOTS = (1, 2, 4, 8, 16)
_EXAMPLE = "Write hosts as gpu-[01-16], 10.0.0.7:2222 or user@gpu-01, separated by commas or lines."

# What word processors and chat programs make of a list.
_AS_TYPED = str.maketrans("\u2010\u2011\u2013\u2018\u2019\u201c\u201d", "---''\"\"", "\ufeff\u200b")
_JSON_LIST = re.compile(r"""\[\s*["'].*\]""", re.DOTALL)
_ADDRESS_BESIDE_NAME = re.compile(r"(\d+\.){3}\d+ [A-Za-z]|[A-Za-z]\S* (\d+\.){3}\d+$")
_WORD = re.compile(r"(?:\[[^\[\]]*\]|[^\s,;\[])+|\[")
_LAST_NUMBER = re.compile(r"(?!.*:.*:)(?P<before>.*\D)(?P<number>\d{1,9})(?P<after>\D*)", re.ASCII)
_RANGE = re.compile(r"\[([^\]:]*)\]")
_RANGE_ITEM = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?", re.ASCII)
_HOSTFILE_SETTING = re.compile(r"\b(?:max[-_])?slots\s*=\s*\d+|\b(?:cpu|count)=\d+")
_ENDPOINT = re.compile(
    r"(?:(?P<user>\w[\w.-]{0,63})@)?"
    r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<name>\w[\w.-]{0,252}))"
    r"(?::(?P<port>\d{1,5}))?",
    re.ASCII,
)


class Endpoint(NamedTuple):
    user: str | None
    host: str
    port: int | None


def parse_endpoint(text: str) -> Endpoint:
    """Splits `[user@]host[:port]`. No part can start with a dash, so none can become an option."""
    if _is_ipv6(text):
        return Endpoint(None, text, None)
    match = _ENDPOINT.fullmatch(text)
    if not match or (match["ipv6"] and not _is_ipv6(match["ipv6"])):
        raise Invalid(f"{text[:80]!r} is not a host name or address.", hint=_EXAMPLE)
    port = int(match["port"]) if match["port"] else None
    if port is not None and not 0 < port < 65536:
        raise Invalid(f"The port in {text!r} is not between 1 and 65535.")
    return Endpoint(match["user"], match["ipv6"] or match["name"], port)


def expand_hosts(text: str | list[str]) -> list[str]:
    """Every host in the text, once, in the order written."""
    written: list[str] = []
    for word in _words(text if isinstance(text, str) else "\n".join(text)):
        written += _expand(word)
        if len(written) > 16 * MAX_HOSTS:  # A hostfile may repeat a host for each of its GPUs.
            raise _too_many()
    hosts = {host: parse_endpoint(host) for host in dict.fromkeys(written)}
    if len(hosts) > MAX_HOSTS:
        raise _too_many()
    spellings: dict[tuple[str, int | None], str] = {}
    for host, endpoint in hosts.items():
        if (other := spellings.setdefault((endpoint.host.lower(), endpoint.port), host)) != host:
            raise Invalid(f"{other!r} and {host!r} are the same machine.", hint="Keep one of them.")
        if endpoint.host.isdigit():
            raise Invalid(f"{host!r} is a number, not a host.", hint="Leave out counts and numbering.")
        if endpoint.port in _USUAL_SLOTS and not endpoint.host.startswith(("127.", "localhost")):
            raise Invalid(
                f"{host!r} looks like an MPI host with its slots, but a number after a colon is an SSH port here.",
                hint=f"Write {endpoint.host} or '{endpoint.host} slots={endpoint.port}'.",
            )
    if not hosts:
        raise Invalid("The host list is empty.", hint=_EXAMPLE)
    return list(hosts)


def fold_hosts(hosts: Iterable[str]) -> str:
    """The short form of a host list, such as `gpu-[01-16]`."""
    return _fold(frozenset(hosts))


def short_hosts(hosts: list[str], length: int = 200) -> str:
    """A folded host list that stays readable however many hosts there are, and however they are named."""
    folded, shown = fold_hosts(hosts), len(hosts)
    while len(folded) > length and shown > 1:
        shown = min(shown // 2, 32)
        folded = f"{fold_hosts(hosts[:shown])} and {len(hosts) - shown} more"
    return folded


@functools.lru_cache(maxsize=64)  # A list of runs names the same hosts on every row.
def _fold(hosts: frozenset[str]) -> str:
    """By the last number alone. NodeSet folds by all of them, and takes seconds on names such as ip-10-0-3-7."""
    numbers: dict[tuple[str, str], list[str]] = defaultdict(list)
    parts = []
    for host in hosts:
        match = _LAST_NUMBER.fullmatch(host)
        # A few addresses or ports read better whole.
        if match and (len(hosts) > 8 or (host[0].isalpha() and ":" not in host)):
            numbers[match["before"], match["after"]].append(match["number"])
        else:
            parts.append(host)
    for (before, after), group in numbers.items():
        parts.append(f"{before}[{RangeSet(','.join(group))}]{after}" if group[1:] else f"{before}{group[0]}{after}")
    return ",".join(sorted(parts, key=lambda part: natural_order(part.replace("[", ""))))


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts gpu-2 before gpu-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name))]


def _words(text: str) -> Iterator[str]:
    text = text.translate(_AS_TYPED).strip()
    if _JSON_LIST.fullmatch(text):
        text = text[1:-1]
    for line in text.replace('"', " ").replace("'", " ").splitlines():
        line = line.partition("#")[0].strip().removeprefix("- ")
        words = _WORD.findall(_HOSTFILE_SETTING.sub("", line))
        if len(words) > 1 and "," not in line and _ADDRESS_BESIDE_NAME.match(" ".join(words[:2])):
            raise Invalid(
                f"{line[:80]!r} has an address beside a name, so one machine might be added twice.",
                hint="Keep one of the two columns, or put a comma between different machines.",
            )
        yield from words


def _expand(word: str) -> list[str]:
    if word == "[":
        raise Invalid("A bracket in the host list is not closed.", hint=_EXAMPLE)
    ranges = _RANGE.findall(word)
    if not ranges:
        return [word]
    count = 1
    for text in ranges:  # Counted first, because NodeSet expands as it parses.
        items = [_RANGE_ITEM.fullmatch(item.strip()) for item in text.split(",")]
        if not all(items):
            raise Invalid(f"[{text[:80]}] in {word[:80]!r} is not a range of numbers.", hint=_EXAMPLE)
        count *= sum(abs(int(item[2] or item[1]) - int(item[1])) + 1 for item in items if item)
        if count > MAX_HOSTS:
            raise _too_many()
    parse_endpoint(_RANGE.sub("1", word))  # Keeps NodeSet's set operators and groups out.
    try:
        return list(NodeSet(word.replace(" ", ""), resolver=RESOLVER_NOGROUP))
    except (NodeSetException, RangeSetException) as error:
        raise Invalid(f"{word[:80]!r} is not a host range: {error}.", hint=_EXAMPLE) from error


def _is_ipv6(text: str) -> bool:
    try:
        return ipaddress.IPv6Address(text).scope_id is None
    except ValueError:
        return False


def _too_many() -> TooLarge:
    return TooLarge(f"The list has more than {MAX_HOSTS:,} hosts, the limit for a cluster.", hint="Check the ranges.")
