// A server on version 1 of the TypeScript SDK that lists its tools in pages. With PORT, over HTTP.
import { createServer } from "node:http";
import process from "node:process";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const PAGES = 3;

/** @returns {Server} */
function desk() {
  const server = new Server({ name: "desk", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, (request) => {
    const page = Number(request.params?.cursor ?? 1);
    const tools = [{ name: `get_queue_${page}`, inputSchema: { type: "object" } }];
    return { tools, nextCursor: page < PAGES ? String(page + 1) : undefined };
  });
  return server;
}

if (process.env.PORT) {
  createServer(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await desk().connect(transport);
    await transport.handleRequest(request, response);
  }).listen(Number(process.env.PORT), "127.0.0.1");
} else {
  await desk().connect(new StdioServerTransport());
}
