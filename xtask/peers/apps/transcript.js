// A client that declares the UI extension. It keeps each line as it arrived, which an SDK's client would not.
import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers";

const TIME_LIMIT_MS = 60_000;
const CAPABILITIES = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } } };

/**
 * For each request, the lines that arrived up to and including its response.
 * @typedef {Map<string, string[]>} Transcript
 */

/**
 * Starts a server, asks for its lists, reads each `ui://` page, and makes the calls.
 * @param {string[]} command
 * @param {Record<string, object>} calls
 * @param {string} home A scratch folder.
 * @returns {Promise<Transcript>}
 */
export async function recordTranscript([program, ...args], calls, home) {
  const env = { PATH: process.env.PATH, HOME: home, MCPWARRANT_ROOT: home };
  const child = spawn(program, args, { cwd: home, env, stdio: ["pipe", "pipe", "ignore"], timeout: TIME_LIMIT_MS });
  const exited = once(child, "exit");
  // If the server exits early, the missing responses show it.
  child.stdin.on("error", () => {});
  // Latin-1 keeps every byte, whether or not it is valid UTF-8.
  const lines = createInterface({ input: child.stdout.setEncoding("latin1") })[Symbol.asyncIterator]();
  /** @type {Transcript} */
  const transcript = new Map();

  /** @param {object} message */
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

  /**
   * @param {string} method
   * @param {object} [params]
   * @param {string} [subject] The page or the tool that the request is about.
   * @returns {Promise<any>}
   */
  async function request(method, params, subject) {
    /** @type {string[]} */
    const received = [];
    const id = transcript.set(subject ? `${method} ${subject}` : method, received).size;
    send({ id, method, params });
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      received.push(line.value);
      const message = JSON.parse(line.value);
      if (message.id === id && !message.method) return message.result;
    }
    return undefined;
  }

  await request("initialize", { protocolVersion: "2025-11-25", capabilities: CAPABILITIES, clientInfo: { name: "host", version: "1" } });
  send({ method: "notifications/initialized" });
  await request("tools/list");
  await request("resources/templates/list");
  for (const { uri } of (await request("resources/list"))?.resources ?? []) {
    if (uri.startsWith("ui://")) await request("resources/read", { uri }, uri);
  }
  for (const [name, given] of Object.entries(calls)) await request("tools/call", { name, arguments: given }, name);
  child.stdin.end();
  // Some servers keep running when their input ends.
  setTimeout(() => child.kill(), 500).unref();
  await exited;
  return transcript;
}
