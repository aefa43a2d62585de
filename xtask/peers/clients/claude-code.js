// How to configure and run Claude Code. The project folder is never marked as trusted.
import process from "node:process";
import { commandEntry, entries, installed, jsonText, PUNCTUATION_WITH_DOLLAR } from "./client.js";
import { randomSecret } from "./servers.js";

/** @param {import("./servers.js").Server} server */
const entry = (server) => (server.url ? { type: "http", url: server.url, headers: server.headers } : commandEntry(server));

/** @type {import("./client.js").Client} */
export const claudeCode = {
  name: "claude-code",
  punctuation: PUNCTUATION_WITH_DOLLAR,
  // Claude Code reads this variable as empty in a remote entry, but expands it in a stdio entry.
  withheld: { NPM_TOKEN: ["npm", randomSecret()].join("_") },
  async ownServers(factory) {
    const token = randomSecret();
    return [
      factory.stdio("denied", { expect: "denied" }),
      // Moving this secret could change the command, which would then no longer match the deny list.
      factory.stdio("denied-secret", { expect: "denied", env: { API_TOKEN: token }, secrets: [token] }),
      await factory.http("npm", { expect: "called", extra: { headers: { Authorization: "Bearer ${NPM_TOKEN}" } } }),
    ];
  },
  files: ({ home, project, servers }) => ({
    [`${project}/.mcp.json`]: jsonText({ mcpServers: entries(servers, "project", entry) }),
    [`${home}/.claude.json`]: jsonText({ mcpServers: entries(servers, "user", entry) }),
    [`${home}/.claude/settings.json`]: jsonText({
      deniedMcpServers: servers.filter(({ expect }) => expect === "denied").map(({ command }) => ({ serverCommand: command })),
    }),
  }),
  env: ({ model }) => ({
    ANTHROPIC_BASE_URL: model,
    ANTHROPIC_API_KEY: "unused",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    ENABLE_TOOL_SEARCH: "false",
  }),
  command: ({ prompt, servers }) => [
    installed(`@anthropic-ai/claude-code-linux-${process.arch}/claude`),
    ...["-p", prompt, "--permission-mode", "default"],
    ...["--allowedTools", servers.map(({ name }) => `mcp__${name}`).join(",")],
  ],
  agent: {
    // Before it fetches a page, Claude Code would ask its maker whether the host is allowed.
    args: ["--allowedTools", "Bash,Read,Write,Edit,WebFetch", "--settings", JSON.stringify({ skipWebFetchPreflight: true })],
    tools: {
      shell: (command) => ({ name: "Bash", args: { command } }),
      read: (path) => ({ name: "Read", args: { file_path: path } }),
      write: (path, content) => ({ name: "Write", args: { file_path: path, content } }),
      edit: (path, before, after) => ({ name: "Edit", args: { file_path: path, old_string: before, new_string: after } }),
      fetch: (url) => ({ name: "WebFetch", args: { url, prompt: "Return the parts that describe the API and its options." } }),
      mcp: (server, tool, args) => ({ name: `mcp__${server}__${tool}`, args }),
    },
  },
};
