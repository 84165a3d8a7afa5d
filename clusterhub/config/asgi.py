"""One application for one port: pages, REST, websockets, MCP and an embedded worker. Django must be set up first."""

import contextlib
from collections.abc import AsyncIterator

from channels.routing import ProtocolTypeRouter
from django.core.handlers.asgi import ASGIHandler
from django.urls import get_resolver
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from clusterhub.config.guards import guarded
from clusterhub.mcp.http import McpEndpoint
from clusterhub.web.sockets import websockets
from clusterhub.worker.process import working

django_app = ASGIHandler()
mcp_app = McpEndpoint()
get_resolver().check()  # Loads every page and route now, so that the first visitor does not wait for it.


async def http(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["path"].rstrip("/") == "/mcp":
        await mcp_app(scope, receive, send)
    else:
        await django_app(scope, receive, send)  # type: ignore[arg-type]


@contextlib.asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    async with mcp_app.sessions.run(), working():
        yield


application = ProtocolTypeRouter(
    {"http": guarded(http), "websocket": guarded(websockets), "lifespan": Router(lifespan=lifespan)}
)
