"""An operation as an MCP tool."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any

from mcp import types
from pydantic import BaseModel, Field, create_model

from clusterhub.models import Role
from clusterhub.services.arguments import schema_of
from clusterhub.services.operations import Input, Operation


class Scope(Input):
    workspace: str | None = Field(None, max_length=64, description="The workspace's name. Default: the token's.")
    environment: str | None = Field(
        None, max_length=64, description="The environment's name, such as default or demo. Default: the token's."
    )


class Wait(Input):
    wait_seconds: int = Field(
        0, ge=0, le=600, description="Wait up to this long for the run to end, 0 to 600 seconds. Default: 0."
    )


@dataclass(frozen=True)
class Tool:
    """The description opens with the action, then: preconditions, side effects, cost, duration, retry, next tool."""

    name: str
    operation: Operation[Any, Any]
    title: str
    description: str
    read_only: bool
    destructive: bool = False
    idempotent: bool = True
    # It contacts nodes or a cluster's API, rather than only the hub's own database.
    open_world: bool = False
    # Adds `wait_seconds`. The result needs `status`, `phase` and `progress`.
    waits: bool = False
    # A subclass of the operation's input, where an agent needs other defaults.
    input: type[BaseModel] | None = None
    # The name under which a page's `items` are shown.
    items_as: str | None = None

    def open_to(self, role: Role) -> bool:
        return role.rank >= self.operation.role.rank and (self.read_only or role != Role.VIEWER)

    @functools.cached_property
    def arguments(self) -> type[BaseModel]:
        bases = (Scope, *([Wait] if self.waits else []), self.input or self.operation.input)
        return create_model(self.name, __base__=bases)

    @functools.cached_property
    def definition(self) -> types.Tool:
        output = schema_of(self.operation.output)
        if self.items_as:
            required = [self.items_as if name == "items" else name for name in output["required"]]
            output = output | {"properties": self.renamed(output["properties"]), "required": required}
        return types.Tool(
            name=self.name,
            title=self.title,
            description=" ".join(inspect.cleandoc(self.description).split()),
            input_schema={key: value for key, value in schema_of(self.arguments).items() if key != "description"},
            output_schema=output,
            annotations=types.ToolAnnotations(
                read_only_hint=self.read_only,
                destructive_hint=self.destructive,
                idempotent_hint=self.idempotent,
                open_world_hint=self.open_world,
            ),
        )

    def renamed(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {self.items_as if self.items_as and name == "items" else name: value for name, value in fields.items()}
