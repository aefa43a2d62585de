// A client that starts an entry, makes its calls, and approves each question.
import { spawn } from "node:child_process";
import process from "node:process";
import { createInterface } from "node:readline";
import { clearTimeout, setTimeout } from "node:timers";

const TIME_LIMIT_MS = 180_000;
const TIME_TO_EXIT_MS = 3000;
const HELLO = { protocolVersion: "2025-11-25", capabilities: { elicitation: {} }, clientInfo: { name: "host", version: "1" } };

/**
 * @typedef {object} Seen
 * @property {string[]} tools
 * @property {{step: string, text: string}[]} results
 * @property {string[]} faults
 * @property {string[]} questions
 * @property {string} stderr
 */

/**
 * Adds what happens to `seen`. It throws if the server stops answering.
 * @param {import("./case.js").Entry} entry
 * @param {import("./case.js").Call[]} calls
 * @param {import("./scratch.js").Places} places
 * @param {Seen} seen
 */
export async function visit({ command, args, env }, calls, places, seen) {
  const child = spawn(command, args, { cwd: places.project, env: { ...places.env, ...env }, detached: true });
  const exited = new Promise((resolve) => child.on("exit", resolve).on("error", (error) => resolve((seen.stderr += error))));
  child.stderr.on("data", (chunk) => (seen.stderr += chunk));
  // If the server exits early, the missing answer shows it.
  child.stdin.on("error", () => {});
  const reader = createInterface({ input: child.stdout });
  const lines = reader[Symbol.asyncIterator]();
  const limit = setTimeout(() => reader.close(), TIME_LIMIT_MS);
  let lastId = 0;

  /** @param {object} message */
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

  /**
   * @param {string} method
   * @param {object} params
   */
  async function request(method, params) {
    send({ id: ++lastId, method, params });
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      // Some servers print lines that are not messages, and real clients skip them.
      const message = line.value.startsWith("{") ? JSON.parse(line.value) : {};
      if (message.method === "elicitation/create") {
        seen.questions.push(message.params.message);
        send({ id: message.id, result: { action: "accept", content: { approve: true, remember: "conversation" } } });
      } else if (message.method && "id" in message) {
        send({ id: message.id, ...(message.method === "ping" ? { result: {} } : { error: { code: -32601, message: "Method not found" } }) });
      } else if (message.id === lastId) return message;
    }
    throw new Error(`The server exited or ran out of time before it answered ${method}.`);
  }

  try {
    const hello = await request("initialize", HELLO);
    if (hello.error) throw new Error(`The server did not start: ${hello.error.message}`);
    send({ method: "notifications/initialized" });
    const { result: listed } = await request("tools/list", {});
    seen.tools = listed?.tools.map((/** @type {{name: string}} */ tool) => tool.name) ?? [];
    for (const [name, given, expected] of calls) {
      const { result, error } = await request("tools/call", { name, arguments: given });
      const text = JSON.stringify(result ?? error);
      seen.results.push({ step: name, text });
      if (error || result.isError) seen.faults.push(`${name} failed`);
      else if (!expected.test(text)) seen.faults.push(`${name} did not give ${expected}`);
    }
  } finally {
    clearTimeout(limit);
    child.stdin.end();
    // Some servers keep running when their input ends, and some leave children behind.
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      await Promise.race([exited, new Promise((resolve) => setTimeout(resolve, TIME_TO_EXIT_MS).unref())]);
      signalGroup(child.pid, signal);
    }
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
  }
}

/**
 * @param {number | undefined} leader
 * @param {string} signal
 */
function signalGroup(leader, signal) {
  try {
    if (leader) process.kill(-leader, signal);
  } catch {
    // The whole group has already ended.
  }
}
