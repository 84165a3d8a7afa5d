"""Checked text that several kinds of settings share."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints, ValidationError, WrapValidator

from clusterhub.hosts import parse_endpoint


def explained(rule: str) -> WrapValidator:
    """Refuses text with the rule in words, where pydantic would quote the regular expression."""

    def check(given: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(given)
        except ValidationError:
            raise ValueError(rule) from None

    return WrapValidator(check)


def _checked_endpoint(text: str) -> str:
    if text:
        parse_endpoint(text)
    return text


Endpoint = Annotated[str, StringConstraints(max_length=330), AfterValidator(_checked_endpoint)]
RemotePath = Annotated[
    str,
    StringConstraints(max_length=500, pattern=r"^([A-Za-z0-9_~/.][^\x00-\x1f]*)?$"),
    explained("Give a path of up to 500 characters, such as /opt/tools or ~/tools"),
]
