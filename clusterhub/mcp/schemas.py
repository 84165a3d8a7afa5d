"""Schemas made short, since a client may put every one of them in its model's context."""

from typing import Any

from pydantic import BaseModel

from clusterhub.services.arguments import schema_of

Schema = dict[str, Any]

_NULL = {"type": "null"}


def input_schema(model: type[BaseModel]) -> Schema:
    """Required arguments come first. An optional one shows no null, which only means the same as leaving it out."""
    schema = schema_of(model)
    required = schema.get("required", [])
    fields = schema["properties"]
    properties = {name: fields[name] for name in required}
    properties |= {name: _without_null(field) for name, field in fields.items() if name not in required}
    properties = {name: _without_bounds(field) for name, field in properties.items()}
    return {key: value for key, value in schema.items() if key != "description"} | {"properties": properties}


def output_schema(model: type[BaseModel], *, levels: int, described_levels: int) -> Schema:
    """Names the fields of the outer `levels` of objects, and describes fewer. OpenAPI describes them all."""
    return _shortened(schema_of(model), levels, described_levels)


def _without_null(field: Schema) -> Schema:
    rest = {key: value for key, value in field.items() if key != "anyOf" and value is not None}
    options = [option for option in field.get("anyOf", []) if option != _NULL]
    return {"anyOf": options} | rest if len(options) > 1 else dict(*options) | rest


def _without_bounds(field: Schema) -> Schema:
    """The bounds of an id or name only keep nonsense from the database."""
    if [option.get("type") for option in field.get("anyOf", [])] != ["integer", "string"]:
        return field
    return field | {"anyOf": [{"type": "integer"}, {"type": "string"}]}


def _shortened(schema: Schema, levels: int, described_levels: int, *, described: bool = False) -> Schema:
    kept = ("type", "enum", "description") if described else ("type", "enum")
    short = {key: schema[key] for key in kept if key in schema}
    if levels and "properties" in schema:
        short["properties"] = {
            name: _shortened(field, levels - 1, described_levels - 1, described=described_levels > 0)
            for name, field in schema["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            short[key] = _shortened(schema[key], levels, described_levels)
    match [_shortened(option, levels, described_levels) for option in schema.get("anyOf", [])]:
        case []:
            return short
        case [{"type": str(kind)} as option, {"type": "null"}] if "enum" not in option:
            return option | {"type": [kind, "null"]} | short
        case options:
            return {"anyOf": options} | short
