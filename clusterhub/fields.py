"""Checked text that several kinds of settings share."""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from clusterhub.hosts import parse_endpoint


def _checked_endpoint(text: str) -> str:
    if text:
        parse_endpoint(text)
    return text


Endpoint = Annotated[str, StringConstraints(max_length=330), AfterValidator(_checked_endpoint)]
RemotePath = Annotated[str, StringConstraints(max_length=500, pattern=r"^([A-Za-z0-9_~/.][^\x00-\x1f]*)?$")]
