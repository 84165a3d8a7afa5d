"""An operation as an MCP tool."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any

from mcp import types
from pydantic import BaseModel, Field, create_model

from clusterhub.mcp.replies import with_short_host_lists
from clusterhub.mcp.schemas import input_schema, output_schema
from clusterhub.models import Role
from clusterhub.services.operations import Input, Operation


class Scope(Input):
    workspace: str | None = Field(None, description="Its name. Default: the token's.")
    environment: str | None = Field(None, description="Its name, such as demo. Default: the token's.")


class Wait(Input):
    wait_seconds: int = Field(
        0,
        ge=0,
        le=600,
        description="Wait up to this long for the run to end, 0 to 600 seconds. Many clients give up after 60, so "
        "pass 50 and call again while the status is running. Default: 0.",
    )


class Detail(Input):
    detail: bool = Field(
        True,
        description="False leaves out a test's commands, each size's out-of-place and in-place readings, and the "
        "sources of the expected figure, which are two thirds of it. Default: true.",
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
    # Adds `wait_seconds`. The result must be a run.
    waits: bool = False
    # A subclass of the operation's input, where an agent needs other defaults.
    input: type[BaseModel] | None = None
    # The name under which a page's `items` are shown.
    items_as: str | None = None
    # The part of the result to show, where the whole would be needlessly large.
    shown_as: type[BaseModel] | None = None
    # Adds `detail`, without which these fields are left out. In the form of pydantic's `exclude`.
    detail: dict[str, Any] | None = None

    def open_to(self, role: Role) -> bool:
        return role.rank >= self.operation.role.rank and (self.read_only or role != Role.VIEWER)

    @functools.cached_property
    def arguments(self) -> type[BaseModel]:
        added = [base for base, wanted in ((Wait, self.waits), (Detail, self.detail)) if wanted]
        return create_model(self.name, __base__=(Scope, *added, self.input or self.operation.input))

    @functools.cached_property
    def definition(self) -> types.Tool:
        # What an action returns is described by the tool that reads it. A page's items are one level down.
        described = (2 if self.items_as else 1) if self.read_only else 0
        output = output_schema(self.shown_as or self.operation.output, levels=described + 1, described_levels=described)
        return types.Tool(
            name=self.name,
            title=self.title,
            description=" ".join(inspect.cleandoc(self.description).split()),
            input_schema=input_schema(self.arguments),
            output_schema=output | {"properties": self._renamed(output["properties"])},
            annotations=types.ToolAnnotations(
                read_only_hint=self.read_only,
                destructive_hint=self.destructive,
                idempotent_hint=self.idempotent,
                open_world_hint=self.open_world,
            ),
        )

    def reply(self, result: BaseModel, *, in_detail: bool) -> dict[str, Any]:
        shown = self.shown_as(**dict(result)) if self.shown_as else result
        fields = shown.model_dump(mode="json", exclude=None if in_detail else self.detail)
        return self._renamed(with_short_host_lists(fields))

    def _renamed(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {self.items_as if self.items_as and name == "items" else name: value for name, value in fields.items()}
