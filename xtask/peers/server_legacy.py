"""A server on version 1 of the Python SDK. With PORT, over HTTP."""

import os

from mcp.server.fastmcp import FastMCP

server = FastMCP("sums", port=int(os.environ.get("PORT", "0")))


@server.tool()
def add(left: int, right: int) -> int:
    """Adds two numbers."""
    return left + right


server.run("streamable-http" if "PORT" in os.environ else "stdio")
