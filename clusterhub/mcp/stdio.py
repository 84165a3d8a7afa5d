"""MCP's stdio transport. It works on the hub's database directly, and leaves runs to `serve`."""

from mcp.server.stdio import stdio_server

from clusterhub.mcp.server import build_server


async def serve_stdio(token: str) -> None:
    server = build_server(lambda _: token)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
