// How to configure and run Copilot CLI.
import process from "node:process";
import { commandEntry, entries, installed, jsonText, PUNCTUATION } from "./client.js";

/** @param {import("./servers.js").Server} server */
const entry = (server) => (server.url ? { type: "http", url: server.url, headers: server.headers } : commandEntry(server));

/** @type {import("./client.js").Client} */
export const copilotCli = {
  name: "copilot-cli",
  punctuation: PUNCTUATION,
  files: ({ home, project, servers }) => ({
    [`${project}/.github/mcp.json`]: jsonText({ mcpServers: entries(servers, "project", entry) }),
    [`${home}/.copilot/mcp-config.json`]: jsonText({ mcpServers: entries(servers, "user", entry) }),
    // In any other folder, Copilot CLI skips the project's servers and hooks without a word.
    [`${home}/.copilot/config.json`]: jsonText({ trustedFolders: [project] }),
  }),
  env: ({ model }) => ({ COPILOT_OFFLINE: "true", COPILOT_PROVIDER_BASE_URL: `${model}/v1`, COPILOT_MODEL: "mock" }),
  command: ({ prompt }) => [installed(`@github/copilot-linux-${process.arch}/copilot`), "-p", prompt, "--allow-all-tools"],
  agent: {
    args: ["--allow-all-urls"],
    // It has no tool to fetch a page while it is offline.
    tools: {
      shell: (command) => ({ name: "bash", args: { command, description: "Run a command" } }),
      read: (path) => ({ name: "view", args: { path } }),
      write: (path, content) => ({ name: "create", args: { path, file_text: content } }),
      edit: (path, before, after) => ({ name: "edit", args: { path, old_str: before, new_str: after } }),
      search: (pattern) => ({ name: "grep", args: { pattern, output_mode: "content" } }),
      list: (pattern) => ({ name: "glob", args: { pattern } }),
      mcp: (server, tool, args) => ({ name: `${server}-${tool}`, args }),
    },
  },
};
