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
      privacy: { usageStatisticsEnabled: false },
      mcpServers: entries(servers, "user", entry),
    }),
  }),
  env: ({ model }) => ({ GOOGLE_GEMINI_BASE_URL: model, GEMINI_API_KEY: "unused", GEMINI_CLI_TRUST_WORKSPACE: "true" }),
  command: () => ["node", installed("@google/gemini-cli/bundle/gemini.js"), "-m", "gemini-2.5-flash", "--yolo", "-p", "go"],
};
