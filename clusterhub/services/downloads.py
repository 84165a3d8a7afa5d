"""An operation's result that is a file."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header


@dataclass(frozen=True)
class Download:
    filename: str
    content_type: str
    content: str | bytes | Path

    def response(self) -> HttpResponseBase:
        headers = {
            "Content-Type": self.content_type,
            "Content-Disposition": content_disposition_header(True, self.filename),
        }
        if isinstance(self.content, Path):
            size = {"Content-Length": self.content.stat().st_size}
            return StreamingHttpResponse(_chunks(self.content), headers=headers | size)
        return HttpResponse(self.content, headers=headers)


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    """Under ASGI, Django's FileResponse would read the whole file into memory first."""
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, 2**20):
            yield chunk
