"""Environment variables as the NAME=value lines that a form sends or a vendor's page shows."""

import json
import re
from collections.abc import Mapping
from typing import Any

_LINE = re.compile(r"""(?:export\s+)?([^=]*)=(?:\s*"(.*)"\s*|\s*'(.*)'\s*|(.*?))(?:\s#.*)?""")
_LONGEST_LINE = 5000


def parse_variables(given: Any) -> Any:
    if isinstance(given, str):
        lines = (line.strip() for line in given.split("\n"))
        return dict(_assignment(line) for line in lines if line and not line.startswith("#"))
    if isinstance(given, dict):
        return {name: json.dumps(value) if isinstance(value, int | float) else value for name, value in given.items()}
    return given


def variables_text(variables: Mapping[str, str]) -> str:
    """Quoted where a value would not otherwise be read back as it is."""
    return "\n".join(
        f"{name}={value}" if _assignment(f"{name}={value}")[1] == value else f'{name}="{value}"'
        for name, value in variables.items()
    )


def _assignment(line: str) -> tuple[str, str]:
    if len(line) > _LONGEST_LINE or not (match := _LINE.fullmatch(line)):
        raise ValueError("Write one NAME=value on each line")
    name, double_quoted, single_quoted, bare = match.groups()
    return name.strip(), double_quoted or single_quoted or (bare or "").strip()
