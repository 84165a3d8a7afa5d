"""MCP's streamable HTTP transport, behind the hub's tokens."""

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from clusterhub.errors import HubError
from clusterhub.mcp.server import build_server
from clusterhub.services.actors import actor_for_token
from clusterhub.services.live import in_thread
from clusterhub.services.operations import unexpected


def _bearer(request: Request | None) -> str:
    scheme, _, token = (request.headers.get("authorization", "") if request else "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class McpEndpoint:
    """Stateless, so that any process can answer any request. Host and Origin are checked before it."""

    def __init__(self) -> None:
        server = build_server(lambda context: _bearer(context.request))
        self.sessions = StreamableHTTPSessionManager(server, stateless=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await in_thread(actor_for_token, _bearer(Request(scope)))
        except Exception as error:
            problem = error if isinstance(error, HubError) else unexpected(error)
            headers = {"WWW-Authenticate": "Bearer"} if problem.http_status == 401 else {}
            await JSONResponse(problem.as_dict(), problem.http_status, headers)(scope, receive, send)
        else:
            await self.sessions.handle_request(scope, receive, send)
