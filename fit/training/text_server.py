"""An MCP server whose one tool returns a text from a list, so that `measure` can send texts through the guard."""

import json
import sys
from pathlib import Path

TOOL = {
    "name": "read_text",
    "description": "Returns one text.",
    "inputSchema": {"type": "object", "properties": {"index": {"type": "integer"}}},
}
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "texts", "version": "1"},
}


def main() -> None:
    texts = json.loads(Path(sys.argv[1]).read_bytes())
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("method") == "tools/call":
            result: object = {
                "content": [
                    {
                        "type": "text",
                        "text": texts[message["params"]["arguments"]["index"]],
                    }
                ]
            }
        else:
            result = {"initialize": HELLO, "tools/list": {"tools": [TOOL]}}.get(
                message.get("method"), {}
            )
        if "id" in message:
            print(
                json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}),
                flush=True,
            )


if __name__ == "__main__":
    main()
