"""The flags that a user may give `oc adm must-gather`.

It runs whatever else it is given as cluster-admin: other images, and any positional argument as a shell command.
"""

import re
from collections.abc import Sequence

from clusterhub.errors import Invalid

DEFAULT_SECONDS = 600
MAX_SECONDS = 3600

_DURATION = r"(?=.)(?:[0-9]{1,4}h)?(?:[0-9]{1,5}m)?(?:[0-9]{1,6}s)?"
_ALLOWED = {
    "--timeout": (_DURATION, "10m"),
    "--since": (_DURATION, "2h"),
    "--since-time": (
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(?:Z|[+-][0-9]{2}:[0-9]{2})",
        "2026-01-31T08:00:00Z",
    ),
    "--volume-percentage": (r"[1-9][0-9]?", "50"),
    "--node-name": (r"[a-z0-9][a-z0-9.-]{0,252}", "master-0"),
}


def checked_flags(arguments: Sequence[str]) -> dict[str, str]:
    """Each flag with its value, from `--flag=value` or `--flag value`. Always includes the time-out."""
    flags, words = {}, iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag not in _ALLOWED:
            raise Invalid(f"extra_args cannot hold {word[:60]!r}.", hint=f"It takes only {', '.join(_ALLOWED)}.")
        pattern, example = _ALLOWED[flag]
        flags[flag] = value if equals else next(words, "")
        if not re.fullmatch(pattern, flags[flag]):
            raise Invalid(f"{flags[flag][:60]!r} is not a value for {flag}.", hint=f"Write it like {flag}={example}.")
    if {"--since", "--since-time"} <= flags.keys():
        raise Invalid("Give either --since or --since-time.")
    flags.setdefault("--timeout", f"{DEFAULT_SECONDS}s")
    if not 0 < timeout_seconds(flags) <= MAX_SECONDS:
        raise Invalid("--timeout must be from 1s to 1h.")
    return flags


def timeout_seconds(flags: dict[str, str]) -> int:
    parts = re.findall(r"([0-9]+)([hms])", flags["--timeout"])
    return sum(int(number) * {"h": 3600, "m": 60, "s": 1}[unit] for number, unit in parts)
