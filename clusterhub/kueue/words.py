"""Amounts and lists as a person would say them."""

from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from functools import lru_cache

from clusterhub.errors import NotFound


def is_gpu(resource: str) -> bool:
    return resource.endswith("/gpu")


@lru_cache(maxsize=4096)
def amount(value: Decimal, resource: str) -> str:
    """The number alone, such as 24, 0.5 or 1.5Ti."""
    if "memory" in resource or "storage" in resource or resource.startswith("hugepages-"):
        for power, unit in ((5, "Pi"), (4, "Ti"), (3, "Gi"), (2, "Mi"), (1, "Ki")):
            if abs(value) >= 1024**power:
                return _number(value / 1024**power) + unit
    return _number(value)


@lru_cache(maxsize=4096)
def measure(value: Decimal, resource: str) -> str:
    """The number with what it counts, such as 24 GPUs or 64Gi of memory."""
    noun = "GPU" if is_gpu(resource) else {"cpu": "CPU", "pods": "pod"}.get(resource)
    return f"{amount(value, resource)} " + (f"{noun}{'' if value == 1 else 's'}" if noun else f"of {resource}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str], most: int = 5) -> str:
    shown = list(names)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def clip(text: str, most: int = 1000) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def sentence(text: str) -> str:
    text = clip(text).rstrip(". ")
    return f"{text[:1].upper()}{text[1:]}." if text else ""


def suggestion(name: str, known: Iterable[str]) -> str:
    # Comparing is slow, and a slip seldom changes a name's length by much.
    candidates = sorted(set(known), key=lambda other: (abs(len(other) - len(name)), other))[:2000]
    near = get_close_matches(name, candidates, n=3)
    return f"Did you mean {' or '.join(near)}?" if near else ""


def no_such(what: str, name: str, known: Iterable[str]) -> NotFound:
    known = sorted(known)
    hint = suggestion(name, known) or (f"Those that exist: {listing(known, 10)}." if known else "There are none.")
    return NotFound(f"There is no {what} named {name}.", hint=hint)


def _number(value: Decimal) -> str:
    return f"{value:.3f}".rstrip("0").rstrip(".")
