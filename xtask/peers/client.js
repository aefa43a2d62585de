// Prints what the official client sees of each server in a config.
import { readFileSync } from "node:fs";
import process from "node:process";
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { URL } from "node:url";

/** @typedef {{type?: string, url: string, command: string, args: string[]}} Entry */

const CAPABILITIES = {
  roots: { listChanged: true },
  elicitation: { form: {}, url: {} },
  sampling: {},
  extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
};

/**
 * @param {Entry} entry
 * @returns {import("@modelcontextprotocol/client").Transport}
 */
function transportFor({ type, url, command, args }) {
  if (type === "sse") return new SSEClientTransport(new URL(url));
  if (type === "http") return new StreamableHTTPClientTransport(new URL(url));
  return new StdioClientTransport({ command, args, stderr: "ignore" });
}

/**
 * @param {Entry} entry
 * @returns {Promise<object>}
 */
async function catalogOf(entry) {
  const client = new Client({ name: "reference", version: "1" }, { capabilities: CAPABILITIES, versionNegotiation: { mode: "auto" } });
  client.setRequestHandler("roots/list", () => ({ roots: [] }));
  await client.connect(transportFor(entry));
  const { prompts, resources } = client.getServerCapabilities() ?? {};
  const templates = resources && (await client.listResourceTemplates().catch(() => undefined));
  const catalog = {
    instructions: client.getInstructions(),
    tools: (await client.listTools()).tools,
    prompts: prompts ? (await client.listPrompts()).prompts : [],
    resources: resources ? (await client.listResources()).resources : [],
    resourceTemplates: templates?.resourceTemplates ?? [],
  };
  await client.close();
  return catalog;
}

/** @type {Record<string, Entry>} */
const entries = JSON.parse(readFileSync(process.argv[2], "utf8")).mcpServers;
/** @type {Record<string, object>} */
const catalogs = {};
for (const [name, entry] of Object.entries(entries)) catalogs[name] = await catalogOf(entry);
process.stdout.write(JSON.stringify(catalogs));
