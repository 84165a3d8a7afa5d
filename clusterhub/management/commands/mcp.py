import asyncio
import os
from typing import Any

from clusterhub.errors import Unauthenticated
from clusterhub.management.base import HubCommand
from clusterhub.mcp.stdio import serve_stdio
from clusterhub.services.actors import actor_for_token


class Command(HubCommand):
    help = "Serves MCP on standard input and output, acting as the token in CLUSTERHUB_TOKEN."

    def handle(self, **_: Any) -> None:
        token = os.environ.get("CLUSTERHUB_TOKEN", "").strip()
        if not token:
            raise Unauthenticated("CLUSTERHUB_TOKEN is not set.", hint="Get one with `clusterhub token create NAME`.")
        actor_for_token(token)
        asyncio.run(serve_stdio(token))
