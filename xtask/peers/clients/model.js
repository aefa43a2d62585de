// A scripted model that speaks the APIs of all five clients. A script chooses each of its tool calls.
import { json, listen } from "./listen.js";
import { TOOL } from "./mock-server.js";

/** @typedef {{name: string, namespace?: string}} Tool */

/**
 * A call to a tool. `args` is a string for a tool that takes plain text, such as Codex's `apply_patch`.
 * @typedef {Tool & {args: object | string}} Call
 */

/**
 * Returns the next call, or nothing to end the turn. It gets the tools on offer, and the text of each result so far.
 * @typedef {(tools: Tool[], results: string[]) => Call | undefined} Script
 */

/**
 * @typedef {object} Api
 * @property {string} path A part of the request's path that only this API has.
 * @property {(request: any) => Tool[]} tools The tools that a request offers.
 * @property {(request: any) => unknown[]} results The tool results that a request holds.
 * @property {(id: string, call: Call | undefined, text: string) => object[]} events An answer that makes the call, or says the text.
 */

/** @type {Api} */
const ANTHROPIC = {
  path: "/v1/messages",
  tools: (request) => request.tools ?? [],
  results: (/** @type {{messages: {content: any}[]}} */ { messages }) =>
    messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result")
      .map(({ content }) => content),
  events(id, call, text) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const block = call ? { type: "tool_use", id, name: call.name, input: {} } : { type: "text", text: "" };
    const delta = call ? { type: "input_json_delta", partial_json: JSON.stringify(call.args) } : { type: "text_delta", text };
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", model: "mock", content: [], usage } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

/** @type {Api} */
const RESPONSES = {
  path: "/v1/responses",
  tools: (/** @type {{tools?: {name?: string, tools?: Tool[]}[]}} */ { tools = [] }) =>
    tools.flatMap(({ name = "", tools: members }) => members?.map((tool) => ({ name: tool.name, namespace: name })) ?? [{ name }]),
  results: (/** @type {{input: {type?: string, output?: unknown}[]}} */ { input }) =>
    input.filter(({ type }) => type?.endsWith("_call_output")).map(({ output }) => output),
  events(id, call, text) {
    /** @param {Call} call */
    const callItem = ({ args, ...tool }) =>
      typeof args === "string"
        ? { type: "custom_tool_call", call_id: id, ...tool, input: args }
        : { type: "function_call", call_id: id, ...tool, arguments: JSON.stringify(args) };
    const item = call ? callItem(call) : { type: "message", role: "assistant", content: [{ type: "output_text", text }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
};

/** @type {Api} */
const GEMINI = {
  path: ":streamGenerateContent",
  tools: (request) => request.tools?.[0]?.functionDeclarations ?? [],
  results: (/** @type {{contents: {parts: {functionResponse?: {response: unknown}}[]}[]}} */ { contents }) =>
    contents.flatMap(({ parts }) => parts).flatMap(({ functionResponse }) => functionResponse?.response ?? []),
  events(_id, call, text) {
    const part = call ? { functionCall: { name: call.name, args: call.args } } : { text };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

/** @type {Api} */
const CHAT = {
  path: "/v1/chat/completions",
  tools: (/** @type {{tools?: {function?: Tool}[]}} */ { tools = [] }) => tools.flatMap((tool) => tool.function ?? []),
  results: (/** @type {{messages: {role: string, content: unknown}[]}} */ { messages }) =>
    messages.filter(({ role }) => role === "tool").map(({ content }) => content),
  events(id, call, text) {
    const delta = call
      ? { tool_calls: [{ index: 0, id, type: "function", function: { name: call.name, arguments: JSON.stringify(call.args) } }] }
      : { content: text };
    return [{ id, choices: [{ index: 0, delta, finish_reason: call ? "tool_calls" : "stop" }] }];
  },
};

/** @type {(request: string) => string} */
const sayDone = () => "Done.";

/** Starts the model. `requests` holds all that it has read, and `reset` prepares it for another conversation. */
export async function startModel() {
  /** @type {string[]} */
  const requests = [];
  let script = callEachMockTool();
  let answer = sayDone;
  const origin = await listen(({ url = "" }, body) => {
    const api = [ANTHROPIC, RESPONSES, GEMINI, CHAT].find(({ path }) => url.split("?")[0].endsWith(path));
    if (!api) return json({});
    requests.push(body);
    const request = JSON.parse(body);
    const tools = api.tools(request);
    // A request without tools is a side task of the client, such as summarizing a page.
    const next = tools.length > 0 ? script(tools, api.results(request).map(textOf)) : undefined;
    const events = api
      .events(`call_${requests.length}`, next, tools.length > 0 ? sayDone(body) : answer(body))
      .map((event) => `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    return { headers: { "content-type": "text/event-stream" }, body: events.join("") };
  });
  const reset = (nextScript = callEachMockTool(), answerSideTask = sayDone) => {
    requests.length = 0;
    script = nextScript;
    answer = answerSideTask;
  };
  return { origin, requests, reset };
}

/**
 * Returns a script that calls once each mock tool that it is offered.
 * @returns {Script}
 */
function callEachMockTool() {
  const called = new Set();
  const key = (/** @type {Tool} */ tool) => `${tool.namespace} ${tool.name}`;
  return (tools) => {
    const next = tools.find((tool) => tool.name.endsWith(TOOL) && !called.has(key(tool)));
    if (!next) return undefined;
    called.add(key(next));
    return { name: next.name, namespace: next.namespace, args: {} };
  };
}

/**
 * Joins all the strings in a result, whatever its shape.
 * @param {unknown} result
 * @returns {string}
 */
const textOf = (result) => (result && typeof result === "object" ? Object.values(result).map(textOf).join("\n") : String(result));
