"""Checks that come before any interface, since websockets and MCP bypass Django's middleware."""

import time
from collections import Counter

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clusterhub.errors import Forbidden, HubError, Invalid, RateLimited, TooLarge

REQUESTS_A_MINUTE = 12_000


class _RateLimit:
    """By client address, in this process."""

    def __init__(self) -> None:
        self._minute = 0
        self._requests: Counter[str] = Counter()

    def check(self, address: str) -> None:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._requests = minute, Counter()
        self._requests[address] += 1
        if self._requests[address] > REQUESTS_A_MINUTE:
            raise RateLimited(f"More than {REQUESTS_A_MINUTE:,} requests in a minute.", hint="Try again in a minute.")


def guarded(app: ASGIApp) -> ASGIApp:
    rate = _RateLimit()

    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            headers = Headers(scope=scope)
            rate.check((scope.get("client") or [""])[0])
            _check_site(headers)
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise Invalid("The address holds a NUL character.")
            _check_size(int(headers.get("content-length", 0)))
            await app(scope, _counting(receive), send)
        except HubError as error:
            if scope["type"] == "websocket":
                await send({"type": "websocket.close"})
            else:
                await JSONResponse(error.as_dict(), error.http_status)(scope, receive, send)

    return check


def _check_site(headers: Headers) -> None:
    host, origin = headers.get("host", ""), headers.get("origin")
    hint = "Set CLUSTERHUB_URL to the address at which people open the hub."
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        raise Forbidden(f"This hub does not answer to the name {host[:100]!r}.", hint=hint)
    if origin and origin != settings.PUBLIC_URL and origin.partition("://")[2] != host:
        raise Forbidden(f"Requests from pages of {origin[:100]!r} are refused.", hint=hint)


def _check_size(size: int) -> None:
    if size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        raise TooLarge(f"The request is larger than the limit of {settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MiB.")


def _counting(receive: Receive) -> Receive:
    """A chunked request states no length, and Django would spool all of it to disk."""
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size)
        return message

    return counted
