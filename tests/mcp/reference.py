"""The tool reference in docs/mcp-tools.md, written from the tools themselves."""

from collections.abc import Iterable
from typing import Any

from clusterhub.mcp.tool import Scope, Tool

_OPENING = """# MCP tools

Generated from the code: `UPDATE_SNAPSHOTS=1 make test ARGS=tests/mcp` rewrites it. [REST and MCP](interfaces.md) says
how to connect. Every tool also takes `workspace` and `environment`, which default to the token's."""


def reference(tools: Iterable[Tool]) -> str:
    return "\n\n".join([_OPENING, *map(_section, tools)]) + "\n"


def _section(tool: Tool) -> str:
    schema = tool.definition.input_schema
    rows = [
        _row(name, field, name in schema.get("required", []))
        for name, field in schema["properties"].items()
        if name not in Scope.model_fields
    ]
    effect = "read-only" if tool.read_only else "destructive" if tool.destructive else "makes changes"
    table = "\n".join(["| Argument | Meaning |", "|---|---|", *rows])
    return f"## `{tool.name}`\n\nRole: {tool.operation.role}; {effect}. {tool.definition.description}" + (
        f"\n\n{table}" if rows else ""
    )


def _row(name: str, field: dict[str, Any], required: bool) -> str:
    meaning = field["description"].replace("|", "\\|")
    return f"| `{name}`{' (required)' if required else ''} | {meaning} |"
