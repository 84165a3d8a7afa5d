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
    return {key: value for key, value in schema.items() if key != "description"} | {"properties": properties}


def output_schema(model: type[BaseModel], described_levels: int) -> Schema:
    """Every field keeps its type, and those of the outer levels their descriptions. OpenAPI describes them all."""
    return _shortened(schema_of(model), described_levels)


def _without_null(field: Schema) -> Schema:
    rest = {key: value for key, value in field.items() if key != "anyOf" and value is not None}
    options = [option for option in field.get("anyOf", []) if option != _NULL]
    return {"anyOf": options} | rest if len(options) > 1 else dict(*options) | rest


def _shortened(schema: Schema, levels: int, *, described: bool = False) -> Schema:
    short = {key: value for key, value in schema.items() if key != "default" and (described or key != "description")}
    if "properties" in short:
        short["properties"] = {
            name: _shortened(field, levels - 1, described=levels > 0) for name, field in short["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if isinstance(short.get(key), dict):
            short[key] = _shortened(short[key], levels)
    if "anyOf" in short:
        short["anyOf"] = [_shortened(option, levels) for option in short["anyOf"]]
        match short["anyOf"]:
            case [{"type": str(kind)} as option, {"type": "null"}] if not {"enum", "const"} & option.keys():
                del short["anyOf"]
                return {**option, "type": [kind, "null"], **short}
    return short
