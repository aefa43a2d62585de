// How to configure and run Codex.
import { commandEntry, entries, installed, PUNCTUATION_WITH_DOLLAR } from "./client.js";

/** @param {import("./servers.js").Server} server */
const entry = (server) => (server.url ? { url: server.url, http_headers: server.headers } : commandEntry(server));

/**
 * Writes a TOML table. A string or a list of strings has the same form as in JSON.
 * @param {string} name
 * @param {object} members
 */
function table(name, members) {
  /** @type {(object: object) => string[]} */
  const pairs = (object) =>
    Object.entries(object)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => `${key} = ${value.constructor === Object ? `{ ${pairs(value).join(", ")} }` : JSON.stringify(value)}`);
  return `[${name}]\n${pairs(members).join("\n")}\n`;
}

/**
 * @param {import("./servers.js").Server[]} servers
 * @param {import("./servers.js").Scope} scope
 */
const serverTables = (servers, scope) =>
  Object.entries(entries(servers, scope, entry)).map(([name, members]) => table(`mcp_servers.${name}`, members));

/** @param {...string} lines */
const patch = (...lines) => ({ name: "apply_patch", args: ["*** Begin Patch", ...lines, "*** End Patch", ""].join("\n") });

/**
 * Puts a sign before each line.
 * @param {"+" | "-"} sign
 * @param {string} text
 */
const marked = (sign, text) => text.trimEnd().replace(/^/gm, sign);

/** @type {import("./client.js").Client} */
export const codex = {
  name: "codex",
  punctuation: PUNCTUATION_WITH_DOLLAR,
  // Codex refuses the whole config if `oauth_resource` stands beside `command`.
  ownServers: async (factory) => [
    await factory.http("resource", { expect: "called", extra: { oauth_resource: "https://notes.example/mcp" } }),
  ],
  files: ({ home, project, model, servers }) => ({
    [`${project}/.codex/config.toml`]: serverTables(servers, "project").join("\n"),
    [`${home}/.codex/config.toml`]: [
      'model = "mock"\nmodel_provider = "mock"\n',
      table("model_providers.mock", { name: "mock", base_url: `${model}/v1`, wire_api: "responses" }),
      table(`projects.${JSON.stringify(project)}`, { trust_level: "trusted" }),
      ...serverTables(servers, "user"),
    ].join("\n"),
  }),
  env: () => ({}),
  command: ({ prompt }) => ["node", installed("@openai/codex/bin/codex.js"), "exec", "--skip-git-repo-check", "-s", "danger-full-access", prompt],
  agent: {
    // Codex offers `apply_patch` only to a model that it knows, and skips a hook that the user has not reviewed.
    args: ["--model", "gpt-5.5", "--dangerously-bypass-hook-trust"],
    serverKeys: { default_tools_approval_mode: "approve" },
    tools: {
      shell: (cmd) => ({ name: "exec_command", args: { cmd } }),
      write: (path, content) => patch(`*** Add File: ${path}`, marked("+", content)),
      edit: (path, before, after) => patch(`*** Update File: ${path}`, "@@", marked("-", before), marked("+", after)),
      mcp: (server, tool, args) => ({ namespace: `mcp__${server}`, name: tool, args }),
    },
  },
};
