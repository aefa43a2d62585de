// How to configure and run opencode.
import process from "node:process";
import { entries, installed, jsonText, PUNCTUATION_WITH_DOLLAR } from "./client.js";

/** @param {import("./servers.js").Server} server */
const entry = ({ url, headers, command, env }) =>
  url ? { type: "remote", url, headers } : { type: "local", command, environment: env };

/** @type {import("./client.js").Client} */
export const opencode = {
  name: "opencode",
  punctuation: PUNCTUATION_WITH_DOLLAR,
  files: ({ home, project, model, servers }) => ({
    [`${project}/opencode.json`]: jsonText({ mcp: entries(servers, "project", entry) }),
    [`${home}/.config/opencode/opencode.json`]: jsonText({
      model: "mock/mock",
      provider: { mock: { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${model}/v1` }, models: { mock: {} } } },
      mcp: entries(servers, "user", entry),
    }),
  }),
  // Once it has a plugin, opencode tries for over a minute to install the package with the types for plugins.
  env: () => ({ OPENCODE_DISABLE_MODELS_FETCH: "1", npm_config_offline: "true" }),
  command: ({ prompt }) => [installed(`opencode-linux-${process.arch}/bin/opencode`), "run", prompt],
  agent: {
    args: [],
    tools: {
      shell: (command) => ({ name: "bash", args: { command } }),
      read: (filePath) => ({ name: "read", args: { filePath } }),
      write: (filePath, content) => ({ name: "write", args: { filePath, content } }),
      edit: (filePath, oldString, newString) => ({ name: "edit", args: { filePath, oldString, newString } }),
      search: (pattern) => ({ name: "grep", args: { pattern } }),
      list: (pattern) => ({ name: "glob", args: { pattern } }),
      fetch: (url) => ({ name: "webfetch", args: { url, format: "markdown" } }),
      mcp: (server, tool, args) => ({ name: `${server}_${tool}`, args }),
    },
  },
};
