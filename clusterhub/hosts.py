"""Host lists as people write them: ranges, pasted lists and MPI hostfiles."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException
from ClusterShell.RangeSet import RangeSetException

from clusterhub.errors import Invalid, TooLarge

MAX_HOSTS = 4096
_USUAL_SLOTS = (1, 2, 4, 8, 16)
_EXAMPLE = "Write hosts as gpu-[01-16], 10.0.0.7:2222 or user@gpu-01, separated by commas or lines."

# What word processors and chat programs make of a list.
_AS_TYPED = str.maketrans("\u2010\u2011\u2013\u2018\u2019\u201c\u201d", "---''\"\"", "\ufeff\u200b")
_JSON_LIST = re.compile(r"""\[\s*["'].*\]""", re.DOTALL)
_ADDRESS_BESIDE_NAME = re.compile(r"(\d+\.){3}\d+ [A-Za-z]|[A-Za-z]\S* (\d+\.){3}\d+$")
_WORD = re.compile(r"(?:\[[^\[\]]*\]|[^\s,;\[])+|\[")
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
    for host, endpoint in hosts.items():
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
    hosts = list(hosts)
    # Ranges inside addresses and ports read worse than the list itself.
    names = [host for host in hosts if re.fullmatch(r"[A-Za-z][\w.-]*", host)]
    folded = str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
    return ",".join(filter(None, [folded, *sorted(set(hosts) - set(names), key=natural_order)]))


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
