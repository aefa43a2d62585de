// A server for both eras with what the conformance suite calls, and a call to cancel. With PORT, over HTTP.
import { randomUUID } from "node:crypto";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { createMcpExpressApp } from "@modelcontextprotocol/express";
import { toNodeHandler } from "@modelcontextprotocol/node";
import * as sdk from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

/** @typedef {sdk.ServerContext["mcpReq"]} Call */

/** @type {(text: string) => {type: "text", text: string}} */
const text = (text) => ({ type: "text", text });
/** @type {(words: string) => sdk.CallToolResult} */
const say = (words) => ({ content: [text(words)] });
/** @type {(uri: string) => sdk.EmbeddedResource} */
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "A page." } });
/** @type {(...blocks: sdk.ContentBlock[]) => sdk.GetPromptResult} */
const prompt = (...blocks) => ({ messages: blocks.map((content) => ({ role: "user", content })) });
/** @type {(properties: any) => sdk.InputRequest} */
const form = (properties) => ({ method: "elicitation/create", params: { message: "Fill this in.", requestedSchema: { type: "object", properties } } });

/** @type {sdk.ImageContent} */
const IMAGE = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
/** @type {sdk.InputRequest} */
const SAMPLE = { method: "sampling/createMessage", params: { messages: [{ role: "user", content: text("Name a city.") }], maxTokens: 20 } };
/** @type {sdk.InputRequest} */
const ROOTS = { method: "roots/list", params: {} };
const NAME = form({ name: { type: "string" } });
const OPTIONS = ["option1", "option2", "option3"];
const TITLED = ["value1", "value2", "value3"].map((value) => ({ const: value, title: value }));
const STATE = randomUUID();
/** @type {sdk.JsonSchemaType} */
const RICH_SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", type: "object" } },
  properties: { address: { $ref: "#/$defs/address" }, phone: { type: "string" }, email: { type: "string" } },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { required: ["address"] },
  then: { required: ["phone"] },
  else: { required: ["email"] },
  additionalProperties: false,
};

/** @type {Record<string, Record<string, sdk.InputRequest>[]>} What each tool asks for, round by round. */
const ROUNDS = {
  test_sampling: [{ city: SAMPLE }],
  test_elicitation: [{ user: form({ username: { type: "string" }, email: { type: "string" } }) }],
  test_elicitation_sep1034_defaults: [{
    user: form({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  }],
  test_elicitation_sep1330_enums: [{
    choices: form({
      untitledSingle: { type: "string", enum: OPTIONS },
      titledSingle: { type: "string", oneOf: TITLED },
      legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: OPTIONS },
      untitledMulti: { type: "array", items: { type: "string", enum: OPTIONS } },
      titledMulti: { type: "array", items: { anyOf: TITLED } },
    }),
  }],
  test_missing_capability: [{ city: SAMPLE }],
  test_streaming_elicitation: [{ user_name: NAME }],
  test_input_required_result_elicitation: [{ user_name: NAME }],
  test_input_required_result_sampling: [{ capital_question: SAMPLE }],
  test_input_required_result_capabilities: [{ city: SAMPLE }],
  test_input_required_result_list_roots: [{ client_roots: ROOTS }],
  test_input_required_result_request_state: [{ confirm: form({ ok: { type: "boolean" } }) }],
  test_input_required_result_tampered_state: [{ confirm: form({ ok: { type: "boolean" } }) }],
  test_input_required_result_multiple_inputs: [{ user_name: NAME, greeting: SAMPLE, client_roots: ROOTS }],
  test_input_required_result_multi_round: [{ step1: NAME }, { step2: form({ color: { type: "string" } }) }],
};

/** @type {Set<string>} */
const cancelled = new Set();

/**
 * @param {Record<string, sdk.InputRequest>[]} rounds
 * @param {Call} call
 * @returns {sdk.CallToolResult | sdk.InputRequiredResult}
 */
function gather(rounds, { inputResponses = {}, requestState }) {
  const at = Number(String(requestState() ?? 0)[0]);
  const next = Object.keys(rounds[at]).every((key) => key in inputResponses) ? at + 1 : at;
  if (next === rounds.length) return say(`state-ok ${JSON.stringify(inputResponses)}`);
  return sdk.inputRequired({ inputRequests: rounds[next], requestState: `${next}${STATE}` });
}

/** @type {(call: Call, progress: number) => Promise<void>} */
async function report({ _meta, notify }, progress) {
  const progressToken = _meta?.progressToken;
  if (progressToken !== undefined) await notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
}

/** @type {(act: (percent: number) => Promise<void>) => Promise<sdk.CallToolResult>} */
async function thrice(act) {
  for (const percent of [0, 50, 100]) await act(percent).then(() => sleep(50));
  return say("Done.");
}

/** @param {sdk.McpServer} server */
function addTools(server) {
  /** @type {Record<string, (call: Call) => sdk.CallToolResult | sdk.InputRequiredResult | Promise<sdk.CallToolResult>>} */
  const tools = {
    test_simple_text: () => say("Plain words."),
    test_image_content: () => ({ content: [IMAGE] }),
    test_audio_content: () => ({ content: [{ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }] }),
    test_embedded_resource: () => ({ content: [embedded("test://embedded-resource")] }),
    test_multiple_content_types: () => ({ content: [text("Three kinds."), IMAGE, embedded("test://mixed")] }),
    test_error_handling: () => ({ ...say("It went wrong."), isError: true }),
    test_tool_with_progress: (call) => thrice((percent) => report(call, percent)),
    test_tool_with_logging: (call) => thrice((percent) => call.log("info", `At ${percent}.`)),
    test_logging_tool: (call) => thrice((percent) => call.log("info", `At ${percent}.`)),
    test_trigger_tool_change: () => (modern.notify.toolsChanged(), say("Told.")),
    test_trigger_prompt_change: () => (modern.notify.promptsChanged(), say("Told.")),
  };
  for (const [name, rounds] of Object.entries(ROUNDS)) tools[name] = (call) => gather(rounds, call);
  const description = "A fixture.";
  for (const [name, run] of Object.entries(tools)) server.registerTool(name, { description }, ({ mcpReq }) => run(mcpReq));

  const labelled = { description, inputSchema: z.object({ label: z.string() }) };
  server.registerTool("wait", labelled, async ({ label }, { mcpReq }) => {
    await report(mcpReq, 0);
    await sleep(20_000, undefined, { signal: mcpReq.signal }).catch(() => cancelled.add(label));
    return say("Waited.");
  });
  server.registerTool("how_it_ended", labelled, async ({ label }) => {
    for (let tries = 0; tries < 100 && !cancelled.has(label); tries++) await sleep(50);
    return say(cancelled.delete(label) ? "It was cancelled." : "It went on.");
  });
  server.registerTool("test_reconnection", { description }, async ({ http }) => {
    http?.closeSSE?.();
    return sleep(50, say("Resumed."));
  });
  const inputSchema = sdk.fromJsonSchema(RICH_SCHEMA);
  server.registerTool("json_schema_2020_12_tool", { description, inputSchema }, () => say("Valid."));
  const mirrored = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
  server.registerTool("test_region", { description, inputSchema: mirrored }, ({ region }) => say(`In ${region}.`));
}

/** @returns {sdk.McpServer} */
function fixture() {
  const verify = (/** @type {string} */ state) => {
    if (state.slice(1) !== STATE) throw new Error("the state is not ours");
  };
  const capabilities = { logging: {}, completions: {}, resources: { subscribe: true } };
  const server = new sdk.McpServer({ name: "fixture", version: "1" }, { capabilities, instructions: "Fixtures.", requestState: { verify } });
  addTools(server);

  const about = { description: "A fixture." };
  server.registerResource("text", "test://static-text", about, ({ href }) => ({ contents: [embedded(href).resource] }));
  server.registerResource("binary", "test://static-binary", about, ({ href }) => ({ contents: [{ uri: href, mimeType: IMAGE.mimeType, blob: IMAGE.data }] }));
  const template = new sdk.ResourceTemplate("test://template/{id}/data", { list: undefined });
  server.registerResource("row", template, about, ({ href }, { id }) => ({ contents: [{ uri: href, text: `Row ${id}.` }] }));
  server.server.setRequestHandler("resources/subscribe", () => ({}));
  server.server.setRequestHandler("resources/unsubscribe", () => ({}));
  server.server.setRequestHandler("completion/complete", () => ({ completion: { values: ["paris"] } }));

  const [pair, address, none] = [z.object({ arg1: z.string(), arg2: z.string() }), z.object({ resourceUri: z.string() }), z.object({})];
  server.registerPrompt("test_simple_prompt", about, () => prompt(text("Plain words.")));
  server.registerPrompt("test_prompt_with_image", about, () => prompt(IMAGE, text("A picture.")));
  server.registerPrompt("test_prompt_with_arguments", { ...about, argsSchema: pair }, ({ arg1, arg2 }) => prompt(text(`${arg1} ${arg2}`)));
  server.registerPrompt("test_prompt_with_embedded_resource", { ...about, argsSchema: address }, ({ resourceUri }) => prompt(embedded(resourceUri)));
  server.registerPrompt("test_input_required_result_prompt", { ...about, argsSchema: none }, (_, { mcpReq }) =>
    mcpReq.inputResponses ? prompt(text("Thanks.")) : sdk.inputRequired({ inputRequests: { user_context: form({ context: { type: "string" } }) } }),
  );
  return server;
}

const modern = sdk.createMcpHandler(fixture, { legacy: "reject" });
/** @type {Map<string, sdk.WebStandardStreamableHTTPServerTransport>} */
const sessions = new Map();

/** @returns {sdk.EventStore} */
function eventStore() {
  /** @type {{stream: string, message: sdk.JSONRPCMessage}[]} */
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message }) - 1),
    async replayEventsAfter(last, { send }) {
      const { stream } = events[Number(last)];
      for (const [at, event] of events.entries()) if (at > Number(last) && event.stream === stream) await send(String(at), event.message);
      return stream;
    },
  };
}

/**
 * A legacy server needs sessions to get answers to its own requests.
 * @param {Request} request
 * @returns {Promise<Response>}
 */
async function route(request) {
  if (!(await sdk.isLegacyRequest(request))) return modern.fetch(request);
  const id = request.headers.get("mcp-session-id");
  if (id) return sessions.get(id)?.handleRequest(request) ?? new globalThis.Response(null, { status: 404 });
  /** @type {sdk.WebStandardStreamableHTTPServerTransport} */
  const transport = new sdk.WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    eventStore: eventStore(),
    retryInterval: 200,
    onsessioninitialized: (id) => void sessions.set(id, transport),
    onsessionclosed: (id) => void sessions.delete(id),
  });
  await fixture().connect(transport);
  return transport.handleRequest(request);
}

if (process.env.PORT) {
  const handle = toNodeHandler({ fetch: route });
  createMcpExpressApp()
    .all("/mcp", (request, response) => handle(request, response, request.body))
    .listen(Number(process.env.PORT), "127.0.0.1");
} else {
  serveStdio(fixture);
}
