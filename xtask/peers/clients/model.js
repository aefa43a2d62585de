// A scripted model that speaks the APIs of all four clients. It calls once each mock tool that it is offered.
import { json, listen } from "./listen.js";
import { TOOL } from "./mock-server.js";

/** @typedef {{name: string, namespace?: string}} Tool */

/**
 * @typedef {object} Api
 * @property {string} path A part of the request's path that only this API has.
 * @property {(request: any) => Tool[]} tools The tools that a request offers.
 * @property {(id: string, tool?: Tool) => object[]} events An answer that calls the tool, or that ends the turn.
 */

/** @type {Api} */
const ANTHROPIC = {
  path: "/v1/messages",
  tools: (request) => request.tools ?? [],
  events(id, tool) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const block = tool ? { type: "tool_use", id, name: tool.name, input: {} } : { type: "text", text: "" };
    const delta = tool ? { type: "input_json_delta", partial_json: "{}" } : { type: "text_delta", text: "Done." };
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", model: "mock", content: [], usage } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

/** @type {Api} */
const RESPONSES = {
  path: "/v1/responses",
  tools: (request) =>
    (request.tools ?? []).flatMap((/** @type {{name: string, tools?: Tool[]}} */ group) =>
      (group.tools ?? []).map(({ name }) => ({ name, namespace: group.name })),
    ),
  events(id, tool) {
    const item = tool
      ? { type: "function_call", call_id: id, ...tool, arguments: "{}" }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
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
  events(_id, tool) {
    const part = tool ? { functionCall: { name: tool.name, args: {} } } : { text: "Done." };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

/** @type {Api} */
const CHAT = {
  path: "/v1/chat/completions",
  tools: (request) => (request.tools ?? []).map((/** @type {{function: Tool}} */ tool) => tool.function),
  events(id, tool) {
    const delta = tool
      ? { tool_calls: [{ index: 0, id, type: "function", function: { name: tool.name, arguments: "{}" } }] }
      : { content: "Done." };
    return [{ id, choices: [{ index: 0, delta, finish_reason: tool ? "tool_calls" : "stop" }] }];
  },
};

/** Starts the model. `requests` holds all that it has read, and `reset` prepares it for another conversation. */
export async function startModel() {
  /** @type {string[]} */
  const requests = [];
  const called = new Set();
  const origin = await listen(({ url = "" }, body) => {
    const api = [ANTHROPIC, RESPONSES, GEMINI, CHAT].find(({ path }) => url.split("?")[0].endsWith(path));
    if (!api) return json({});
    requests.push(body);
    const key = (/** @type {Tool} */ tool) => `${tool.namespace} ${tool.name}`;
    const next = api.tools(JSON.parse(body)).find((tool) => tool.name.endsWith(TOOL) && !called.has(key(tool)));
    if (next) called.add(key(next));
    const events = api
      .events(`call_${requests.length}`, next)
      .map((event) => `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    return { headers: { "content-type": "text/event-stream" }, body: events.join("") };
  });
  const reset = () => {
    requests.length = 0;
    called.clear();
  };
  return { origin, requests, reset };
}
