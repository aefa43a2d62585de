"""Makes each visit of a plan with the official client, and prints all that it saw. `visit.js` does the same."""

import json
import sys
from typing import Any

import anyio
import mcp_types as types
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from pydantic import BaseModel

AT_ONCE = 4
Json = dict[str, Any]


def plain(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def server_of(visit: Json) -> Any:
    if url := visit.get("url"):
        return sse_client(url) if url.endswith("/sse") else url
    return StdioServerParameters(command=visit["command"][0], args=visit["command"][1:])


class Visitor:
    def __init__(self) -> None:
        self.heard: list[str] = []
        self.declines = False

    async def elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        self.heard.append(params.message)
        if self.declines:
            return types.ElicitResult(action="decline")
        is_guard = "mcpwarrant" in params.message
        return types.ElicitResult(action="accept", content={"approve": True} if is_guard else {"name": "Ada"})

    async def sample(self, context: object, params: object) -> types.CreateMessageResult:
        self.heard.append("sampling")
        return types.CreateMessageResult(role="assistant", model="none", content=types.TextContent(text="Lisbon"))

    async def call(self, client: Client, step: Json) -> object:
        with anyio.CancelScope() as scope:

            async def report(progress: float, total: float | None, message: str | None) -> None:
                # The last report races with the result inside the client.
                if progress != total:
                    self.heard.append(f"progress {progress:g}")
                if step.get("how") == "cancel":
                    scope.cancel()

            try:
                return plain(await client.call_tool(step["tool"], step.get("arguments", {}), 30, report))
            except MCPError as error:
                return {"error": str(error)}
        return "given up"

    async def make(self, visit: Json) -> Json:
        mode = "legacy" if visit["era"] == "legacy" else "auto"
        client = Client(server_of(visit), mode=mode, elicitation_callback=self.elicit, sampling_callback=self.sample)
        async with client:
            steps = []
            for step in visit["steps"]:
                self.heard, self.declines = [], step.get("how") == "decline"
                steps.append({"outcome": await self.call(client, step), "heard": self.heard})
            offers = client.server_capabilities
            return {
                "version": client.protocol_version,
                "capabilities": plain(offers),
                "instructions": client.instructions,
                "tools": plain(await client.list_tools())["tools"],
                "prompts": offers.prompts and plain(await client.list_prompts()),
                "resources": offers.resources and plain(await client.list_resources()),
                "templates": offers.resources and plain(await client.list_resource_templates()),
                "steps": steps,
            }


async def main() -> None:
    plan: list[Json] = json.loads(await anyio.Path(sys.argv[1]).read_text())
    seen: list[Json] = [{} for _ in plan]
    left = enumerate(plan)

    async def work() -> None:
        for at, visit in left:
            try:
                seen[at] = await Visitor().make(visit)
            except (MCPError, ExceptionGroup) as error:
                seen[at] = {"failed": repr(error)}

    async with anyio.create_task_group() as group:
        for _ in range(AT_ONCE):
            group.start_soon(work)
    json.dump(seen, sys.stdout)


anyio.run(main)
