"""A server on the current Python SDK. With PORT, over HTTP."""

import os

from mcp.server.mcpserver import MCPServer

server = MCPServer("notes", instructions="A notebook.")


@server.tool()
def count_words(text: str) -> int:
    """Counts the words in a text."""
    return len(text.split())


@server.resource("notes://{title}")
def note(title: str) -> str:
    """One note."""
    return title


if "PORT" in os.environ:
    server.run("streamable-http", port=int(os.environ["PORT"]))
else:
    server.run()
