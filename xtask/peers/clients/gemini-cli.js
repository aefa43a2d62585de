// How to configure and run Gemini CLI.
import { commandEntry, entries, installed, jsonText, PUNCTUATION } from "./client.js";

/** @param {import("./servers.js").Server} server */
const entry = (server) => (server.url ? { httpUrl: server.url, headers: server.headers } : commandEntry(server));

/** @type {import("./client.js").Client} */
export const geminiCli = {
  name: "gemini-cli",
  // Gemini CLI expands `$NAME` in every string.
  punctuation: PUNCTUATION,
  files: ({ home, project, servers }) => ({
    [`${project}/.gemini/settings.json`]: jsonText({ mcpServers: entries(servers, "project", entry) }),
    [`${home}/.gemini/settings.json`]: jsonText({
      security: { auth: { selectedType: "gemini-api-key" } },
      // After 30 turns it would ask the model whether it is in a loop, and a script has no answer to that.
      model: { disableLoopDetection: true },
      privacy: { usageStatisticsEnabled: false },
      mcpServers: entries(servers, "user", entry),
    }),
  }),
  env: ({ model }) => ({ GOOGLE_GEMINI_BASE_URL: model, GEMINI_API_KEY: "unused", GEMINI_CLI_TRUST_WORKSPACE: "true" }),
  command: ({ prompt }) => ["node", installed("@google/gemini-cli/bundle/gemini.js"), "-m", "gemini-2.5-flash", "--yolo", "-p", prompt],
  agent: {
    args: [],
    // Even with `--yolo`, it asks before a command that holds a URL from the result of a tool.
    ownQuestion: "Tool execution denied by policy.",
    // `web_fetch` is left out, because it refuses a host that does not resolve to a public address.
    tools: {
      shell: (command) => ({ name: "run_shell_command", args: { command } }),
      read: (path) => ({ name: "read_file", args: { file_path: path } }),
      write: (path, content) => ({ name: "write_file", args: { file_path: path, content } }),
      edit: (path, before, after) => ({
        name: "replace",
        args: { file_path: path, instruction: "Replace these lines.", old_string: before, new_string: after },
      }),
      search: (pattern) => ({ name: "grep_search", args: { pattern } }),
      list: (pattern) => ({ name: "glob", args: { pattern } }),
      mcp: (server, tool, args) => ({ name: `mcp_${server}_${tool}`, args }),
    },
  },
};
