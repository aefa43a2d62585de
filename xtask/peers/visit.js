// Makes each visit of a plan with the official client, and prints all that it saw. `visit.py` does the same.
/* global AbortController, URL */
import { readFileSync } from "node:fs";
import process from "node:process";
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { z } from "zod";

/** @typedef {{tool: string, arguments?: Record<string, unknown>, how?: "decline" | "cancel" | "task"}} Step */
/** @typedef {{url?: string, command: string[], era: string, steps: Step[]}} Visit */

const AT_ONCE = 4;

/** @type {(visit: Visit) => import("@modelcontextprotocol/client").Transport} */
function transportFor({ url, command }) {
  if (!url) return new StdioClientTransport({ command: command[0], args: command.slice(1), stderr: "ignore" });
  return url.endsWith("/sse") ? new SSEClientTransport(new URL(url)) : new StreamableHTTPClientTransport(new URL(url));
}

/** @type {(client: Client, params: object) => Promise<object>} */
async function asTask(client, params) {
  const created = z.object({ task: z.object({ taskId: z.string() }) });
  const { task } = await client.request({ method: "tools/call", params: { ...params, task: {} } }, created);
  const { content } = await client.request({ method: "tasks/result", params: task }, z.object({ content: z.unknown() }));
  return { content, ...(await client.request({ method: "tasks/get", params: task }, z.object({ status: z.string() }))) };
}

/** @type {(visit: Visit) => Promise<object>} */
async function make(visit) {
  const mode = visit.era === "legacy" ? "legacy" : "auto";
  const client = new Client({ name: "visitor", version: "1" }, { capabilities: { elicitation: { form: {} }, sampling: {} }, versionNegotiation: { mode } });
  /** @type {unknown[]} */
  let heard = [];
  let declines = false;
  client.setRequestHandler("elicitation/create", ({ params }) => {
    heard.push(params.message);
    /** @type {Record<string, string | boolean>} */
    const content = params.message.includes("mcpwarrant") ? { approve: true } : { name: "Ada" };
    return declines ? { action: "decline" } : { action: "accept", content };
  });
  client.setRequestHandler("sampling/createMessage", () => {
    heard.push("sampling");
    return { role: "assistant", model: "none", content: { type: "text", text: "Lisbon" } };
  });
  try {
    await client.connect(transportFor(visit));
    const steps = [];
    for (const { tool, how, arguments: given = {} } of visit.steps) {
      [heard, declines] = [[], how === "decline"];
      const [params, stop] = [{ name: tool, arguments: given }, new AbortController()];
      /** @type {(report: {progress: number, total?: number, message?: string}) => void} */
      const onprogress = ({ progress, total }) => {
        // The last report races with the result inside the client.
        if (progress !== total) heard.push(`progress ${progress}`);
        if (how === "cancel") stop.abort();
      };
      const call = how === "task" ? asTask(client, params) : client.callTool(params, { onprogress, signal: stop.signal, timeout: 30_000 });
      const outcome = await call.catch((error) => (stop.signal.aborted ? "given up" : { error: error.message }));
      steps.push({ outcome, heard });
    }
    const { prompts, resources } = client.getServerCapabilities() ?? {};
    return {
      version: client.getNegotiatedProtocolVersion(),
      capabilities: client.getServerCapabilities(),
      instructions: client.getInstructions(),
      tools: (await client.listTools()).tools,
      prompts: prompts && (await client.listPrompts()).prompts,
      resources: resources && (await client.listResources()).resources,
      templates: resources && (await client.listResourceTemplates()).resourceTemplates,
      steps,
    };
  } finally {
    await client.close();
  }
}

/** @type {Visit[]} */
const plan = JSON.parse(readFileSync(process.argv[2], "utf8"));
/** @type {object[]} */
const seen = [];
const left = plan.entries();
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    for (const [at, visit] of left) seen[at] = await make(visit).catch((error) => ({ failed: String(error) }));
  }),
);
process.stdout.write(JSON.stringify(seen));
