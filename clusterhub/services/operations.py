"""An operation is a typed function from an actor and a pydantic input to a pydantic result."""

import errno
import functools
import inspect
import logging
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

from django.db import InterfaceError, OperationalError
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError
from pydantic_core import ErrorDetails

from clusterhub.errors import Fault, HubError, Invalid, Unavailable
from clusterhub.fields import explained
from clusterhub.models import Role
from clusterhub.services.actors import Actor

logger = logging.getLogger(__name__)

In = TypeVar("In", bound=BaseModel)
Out = TypeVar("Out")

Id = Annotated[int, Field(ge=1, le=2**53)]
Reference = Id | Annotated[str, StringConstraints(min_length=1, max_length=400)]
# Not all digits, so that a name can stand wherever an id can.
Name = Annotated[
    str,
    StringConstraints(max_length=64, pattern=r"^([0-9][0-9 ._-]*)?[A-Za-z][A-Za-z0-9 ._-]*$"),
    explained("Use up to 64 letters, digits, spaces, dots, dashes and underscores, with at least one letter"),
]


class Input(BaseModel):
    """Unknown arguments are refused, since a misspelt one would otherwise be silently ignored."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)


class Nothing(Input):
    pass


class Done(BaseModel):
    message: str = Field(description="What was done.")


class Operation(Generic[In, Out]):
    def __init__(self, function: Callable[[Actor, In], Out], role: Role) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.role = role
        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        *_, self.input, self.output = get_type_hints(function).values()

    def __call__(self, actor: Actor, request: In) -> Out:
        actor.require(self.role)
        return self.function(actor, request)

    def call(self, actor: Actor, arguments: Mapping[str, Any]) -> Out:
        """Runs the operation on arguments as they came from outside."""
        actor.require(self.role)
        return self.function(actor, validated(self.input, arguments))


def operation(role: Role) -> Callable[[Callable[[Actor, In], Out]], Operation[In, Out]]:
    return lambda function: Operation(function, role)


def unexpected(error: Exception) -> HubError:
    """What to tell the user of an error that no rule raised. Its own text may hold secrets, so it goes to the log."""
    logger.error("Unexpected error", exc_info=error)
    if isinstance(error, OperationalError | InterfaceError) or getattr(error, "errno", None) == errno.ENOSPC:
        return Unavailable("The hub cannot use its storage.", hint="Check its database, and the room on its disk.")
    return Fault("The hub ran into a fault of its own.", hint="Its log has the details.")


def validated(model: type[In], arguments: Mapping[str, Any]) -> In:
    if _holds_nul(arguments):
        raise Invalid("The input holds a NUL character.", hint="Send plain text, saved as UTF-8.")
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem) for problem in error.errors()[:5])
        unknown = any(problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1 for problem in error.errors())
        hint = f"The arguments are: {', '.join(model.model_fields) or 'none'}." if unknown else ""
        raise Invalid(" ".join(problems), hint=hint) from None


def _describe(problem: ErrorDetails) -> str:
    """Never the value itself, which may be a key."""
    # pydantic also names the member of a union that it tried.
    field = ".".join(str(part)[:64] for part in problem["loc"] if not str(part).startswith("constrained-"))
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "extra_forbidden":
        message = "Unknown argument"
    return f"{field}: {message}." if field else f"{message}."


def _holds_nul(arguments: Mapping[str, Any]) -> bool:
    """PostgreSQL cannot store one, and a shell cannot be given one."""
    pending: list[Any] = [arguments]
    while pending:
        value = pending.pop()
        if isinstance(value, Mapping):
            pending += [*value.keys(), *value.values()]
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str) and "\0" in value:
            return True
    return False
