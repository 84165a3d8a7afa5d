"""MCP, over HTTP and stdio. Each module lists the `tools` or `prompts` of one feature."""
