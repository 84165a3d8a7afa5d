"""An operation's input as the interfaces meet it: described as a schema, or sent as a form or query string."""

import functools
from typing import Any

from django.http import QueryDict
from pydantic import BaseModel


@functools.cache
def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """The JSON schema with its references written out, since many MCP clients do not follow them."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(value: Any) -> Any:
        if isinstance(value, list):
            return [inline(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$ref" in value:
            value = definitions[value["$ref"].rpartition("/")[2]] | {k: v for k, v in value.items() if k != "$ref"}
        return {key: inline(item) for key, item in value.items() if not (key == "title" and isinstance(item, str))}

    return inline(schema)  # type: ignore[no-any-return]


def from_form(model: type[BaseModel], form: QueryDict, *, keep_blank: bool = False) -> dict[str, Any]:
    """Nests dotted names and gathers repeated ones. A blank field is left out, or is None with `keep_blank`."""
    properties = schema_of(model)["properties"]
    arguments: dict[str, Any] = {}
    for key, values in form.lists():
        filled = [value for value in values if value.strip()]
        if key in ("csrfmiddlewaretoken", "workspace", "environment") or not (filled or keep_blank):
            continue
        group, dot, name = key.partition(".")
        if dot and group in properties and group not in form:
            arguments.setdefault(group, {})[name] = filled[-1] if filled else None
        elif _takes_list(properties.get(key, {}), len(filled)):
            arguments[key] = filled
        else:
            arguments[key] = filled[-1] if filled else None
    return arguments


def _takes_list(schema: dict[str, Any], count: int) -> bool:
    types = {option.get("type") for option in schema.get("anyOf", [schema])}
    return "array" in types and (count > 1 or "string" not in types)
