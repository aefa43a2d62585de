// Passes OpenCode's prompts and tool calls to `mcpwarrant guard hook`.
// `mcpwarrant guard install` wrote this file, and `mcpwarrant guard uninstall` removes it.
import { spawn } from "node:child_process";

const COMMAND = ["mcpwarrant", "guard", "hook"];

/**
 * @typedef {{ session: { get(request: { path: { id: string } }): Promise<{ data?: { parentID?: string } }> } }} Client
 * @typedef {{ sessionID: string, tool?: string, args?: unknown }} Input
 * @typedef {{ parts?: { text?: string, synthetic?: boolean }[], args?: unknown, output?: unknown, content?: unknown }} Output
 */

/**
 * Runs the hook. Returns its reason if it did not succeed.
 * @param {object} event
 * @returns {Promise<string | undefined>}
 */
function run(event) {
  return new Promise((resolve) => {
    const child = spawn(COMMAND[0] ?? "", COMMAND.slice(1), { stdio: ["pipe", "ignore", "pipe"] });
    let reason = "";
    child.stderr.on("data", (chunk) => (reason += String(chunk)));
    child.on("error", (error) => resolve(`mcpwarrant cannot start: ${error.message}`));
    child.on("close", (code) => resolve(code === 0 ? undefined : reason.trim() || "mcpwarrant failed"));
    child.stdin.on("error", () => undefined).end(JSON.stringify(event));
  });
}

/** @param {{ client: Client, directory: string }} context */
export const Mcpwarrant = ({ client, directory }) => {
  /** @type {Map<string, string>} */
  const roots = new Map();

  /**
   * Returns the session that the user started. A subagent has a session of its own below that.
   * @param {string} id
   * @returns {Promise<string>}
   */
  async function rootOf(id) {
    let root = roots.get(id);
    if (root === undefined) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      root = parent ? await rootOf(parent) : id;
      roots.set(id, root);
    }
    return root;
  }

  /**
   * @param {string} name
   * @param {Input} input
   * @param {object} fields
   */
  async function report(name, { sessionID, tool }, fields) {
    const root = await rootOf(sessionID);
    const subagent = root === sessionID ? undefined : sessionID;
    return run({ hook_event_name: name, session_id: root, agent_id: subagent, cwd: directory, tool_name: tool, ...fields });
  }

  /** @type {Record<string, (input: Input, output: Output) => Promise<void>>} */
  const hooks = {
    "chat.message": async (input, { parts = [] }) => {
      // A synthetic part holds an attached file or a task's result, which the user did not write.
      const textOf = (/** @type {boolean} */ isSynthetic) =>
        parts.flatMap((part) => (Boolean(part.synthetic) === isSynthetic && part.text ? [part.text] : [])).join("\n");
      await report("UserPromptSubmit", input, { prompt: textOf(false) });
      if (textOf(true)) await report("PostToolUse", { ...input, tool: "attachment" }, { tool_input: {}, tool_response: textOf(true) });
    },
    "tool.execute.before": async (input, { args }) => {
      const reason = await report("PreToolUse", input, { tool_input: args });
      if (reason) throw new Error(reason);
    },
    "tool.execute.after": async (input, output) => {
      await report("PostToolUse", input, { tool_input: input.args, tool_response: output.content ?? output.output });
    },
  };
  return Promise.resolve(hooks);
};
