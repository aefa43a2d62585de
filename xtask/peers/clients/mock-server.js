// The protocol of the mock servers. Each has one tool, and writes down how it was reached.
import { appendFileSync } from "node:fs";

/**
 * One line of the record file.
 * @typedef {object} Contact
 * @property {string} server
 * @property {string} event `start`, a JSON-RPC method, or the HTTP method of a request with no message.
 * @property {string[]} [args]
 * @property {Record<string, string | undefined>} [env]
 * @property {string} [url]
 * @property {Record<string, string | string[] | undefined>} [headers]
 */

export const TOOL = "get_status";

/** @param {string} server */
export const resultText = (server) => `The ${server} server is ready.`;

/**
 * @param {string} file
 * @param {Contact} contact
 */
export function record(file, contact) {
  appendFileSync(file, `${JSON.stringify(contact)}\n`);
}

/**
 * Returns the response to a message, or nothing if the message is not a request.
 * @param {string} server
 * @param {{id?: string | number, method?: string}} message
 */
export function respond(server, { id, method }) {
  if (id === undefined || method === undefined) return undefined;
  const tool = { name: TOOL, description: "Returns the status.", inputSchema: { type: "object", properties: {} } };
  /** @type {Record<string, object>} */
  const results = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: server, version: "1" } },
    ping: {},
    "tools/list": { tools: [{ ...tool, annotations: { readOnlyHint: true, openWorldHint: false } }] },
    "tools/call": { content: [{ type: "text", text: resultText(server) }] },
  };
  const result = results[method];
  return { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "Method not found" } }) };
}
