// A server on the current TypeScript SDK that speaks only the modern era. With PORT, over HTTP.
import { createServer } from "node:http";
import process from "node:process";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

/** @returns {McpServer} */
function desk() {
  const server = new McpServer({ name: "desk", version: "2" }, { instructions: "A ticket desk." });
  server.registerTool("count_tickets", { description: "Counts the open tickets." }, () => ({ content: [] }));
  server.registerPrompt("triage", { description: "Sorts new tickets." }, () => ({ messages: [] }));
  server.registerResource("queue", "desk://queue", {}, () => ({ contents: [] }));
  return server;
}

if (process.env.PORT) {
  createServer(toNodeHandler(createMcpHandler(desk, { legacy: "reject" }))).listen(Number(process.env.PORT), "127.0.0.1");
} else {
  serveStdio(desk, { legacy: "reject" });
}
