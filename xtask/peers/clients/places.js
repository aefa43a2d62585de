// Checks that mcpwarrant lists the servers that the real clients list, for a home with servers in each place that they load.
// Usage: node places.js BINARY
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";
import { installed, jsonText } from "./client.js";
import { writeFiles } from "./scratch.js";

const top = realpathSync(mkdtempSync(join(tmpdir(), "places-")));
const [home, project, geminiHome] = ["home", "project", "gemini"].map((name) => `${top}/${name}`);
const script = fileURLToPath(new URL("stdio-server.js", import.meta.url));

/** @param {string} name */
const entry = (name) => ({ command: "node", args: [script, `${top}/contacts.jsonl`, name] });
/** @param {...string} names */
const servers = (...names) => ({ mcpServers: Object.fromEntries(names.map((name) => [name, entry(name)])) });
/** @param {string} name */
const table = (name) => `[mcp_servers.${name}]\ncommand = "node"\nargs = ${JSON.stringify(entry(name).args)}\n`;

/**
 * The files of a plugin with one server in its `.mcp.json`.
 * @param {string} folder
 * @param {string} name
 * @param {object} [manifest]
 * @param {string} [kind]
 */
const plugin = (folder, name, manifest = {}, kind = "claude") => ({
  [`${folder}/.${kind}-plugin/plugin.json`]: { name, ...manifest },
  [`${folder}/.mcp.json`]: servers(`${name}-file`),
});

/**
 * A subagent file. No client shows these servers in its list, since they start only with their subagent.
 * @param {string} key
 * @param {object} value
 */
const subagent = (key, value) => `---\nname: helper\ndescription: Helps.\n${key}: ${JSON.stringify(value)}\n---\nHelp.\n`;

const plugins = `${home}/.claude/plugins`;
const cached = ["on", "off", "unnamed", "bare"];
const claudeFiles = {
  [`${home}/.claude.json`]: {
    ...servers("user"),
    hasCompletedOnboarding: true,
    projects: { [project]: { hasTrustDialogAccepted: true, ...servers("local") } },
  },
  [`${project}/.mcp.json`]: servers("project"),
  [`${home}/.claude/settings.json`]: {
    enableAllProjectMcpServers: true,
    enabledPlugins: { "on@shop": true, "off@shop": false, "bare@shop": true, "near@mine": true, "resting@skills-dir": false },
  },
  [`${plugins}/installed_plugins.json`]: {
    version: 2,
    plugins: Object.fromEntries(
      cached.map((name) => [`${name}@shop`, [{ scope: "user", version: "2.0.0", installPath: `${plugins}/cache/shop/${name}/2.0.0` }]]),
    ),
  },
  [`${plugins}/known_marketplaces.json`]: {
    shop: { source: { source: "github", repo: "example/none" }, installLocation: `${plugins}/marketplaces/shop`, lastUpdated: "2026-01-01T00:00:00.000Z" },
    mine: { source: { source: "directory", path: `${top}/mine` }, installLocation: `${top}/mine`, lastUpdated: "2026-01-01T00:00:00.000Z" },
  },
  [`${plugins}/marketplaces/shop/.claude-plugin/marketplace.json`]: {
    name: "shop",
    owner: { name: "Example" },
    plugins: cached.map((name) => ({ name, source: `./${name}`, ...(name === "bare" ? servers("bare-entry") : {}) })),
  },
  [`${top}/mine/.claude-plugin/marketplace.json`]: {
    name: "mine",
    owner: { name: "Example" },
    plugins: ["near", "offered"].map((name) => ({ name, source: `./${name}` })),
  },
  ...plugin(`${plugins}/cache/shop/on/2.0.0`, "on", { mcpServers: ["./more.json", servers("on-inline").mcpServers] }),
  [`${plugins}/cache/shop/on/2.0.0/more.json`]: servers("on-named"),
  ...plugin(`${plugins}/cache/shop/on/1.0.0`, "orphan"),
  [`${plugins}/cache/shop/on/1.0.0/.orphaned_at`]: "1790000000000",
  ...plugin(`${plugins}/cache/shop/off/2.0.0`, "off"),
  ...plugin(`${plugins}/cache/shop/unnamed/2.0.0`, "unnamed"),
  [`${plugins}/cache/shop/bare/2.0.0/.mcp.json`]: servers("bare-file").mcpServers,
  ...plugin(`${top}/mine/near`, "near"),
  ...plugin(`${top}/mine/offered`, "offered"),
  ...plugin(`${home}/.claude/skills/one`, "skill"),
  ...plugin(`${home}/.claude/skills/two`, "resting"),
  ...plugin(`${home}/.claude/skills/three`, "optional", { defaultEnabled: false }),
  ...plugin(`${project}/.claude/skills/one`, "shared"),
  ...plugin(`${top}/named`, "variable"),
  [`${home}/.claude/agents/team/helper.md`]: subagent("mcpServers", [servers("subagent").mcpServers]),
};

const cache = `${home}/.codex/plugins/cache/shop`;
const codexFiles = {
  [`${home}/.codex/config.toml`]: [
    table("user"),
    `[projects.${JSON.stringify(project)}]\ntrust_level = "trusted"\n`,
    ...["on", "inline", "path", "half"].map((name) => `[plugins."${name}@shop"]\nenabled = true\n`),
    '[plugins."off@shop"]\nenabled = false\n',
    '[plugins."half@shop".mcp_servers.half-file]\nenabled = false\n',
  ].join("\n"),
  [`${project}/.codex/config.toml`]: table("project"),
  ...plugin(`${cache}/on/1.10.0`, "on", {}, "codex"),
  ...plugin(`${cache}/on/1.9.0`, "old", {}, "codex"),
  ...plugin(`${cache}/inline/local`, "inline", servers("inline-manifest"), "codex"),
  ...plugin(`${cache}/path/1.0.0`, "path", { mcpServers: "./servers.json" }, "codex"),
  [`${cache}/path/1.0.0/servers.json`]: servers("path-named"),
  ...plugin(`${cache}/half/1.0.0`, "half", {}, "codex"),
  ...plugin(`${cache}/off/1.0.0`, "off", {}, "codex"),
  ...plugin(`${cache}/unnamed/1.0.0`, "unnamed", {}, "codex"),
};

const extensions = `${geminiHome}/.gemini/extensions`;
/** @param {string} name */
const extension = (name) => ({ name, version: "1.0.0", ...servers(`${name}-manifest`) });
const geminiFiles = {
  [`${geminiHome}/.gemini/settings.json`]: { ...servers("user", "excluded"), mcp: { excluded: ["excluded"] } },
  [`${project}/.gemini/settings.json`]: servers("project"),
  [`${extensions}/on/gemini-extension.json`]: extension("on"),
  [`${extensions}/off/gemini-extension.json`]: extension("off"),
  [`${extensions}/linked/.gemini-extension-install.json`]: { type: "link", source: `${top}/linked` },
  [`${top}/linked/gemini-extension.json`]: extension("linked"),
  [`${extensions}/extension-enablement.json`]: { off: { overrides: [`!${top}/*`] }, on: { overrides: [`!${top}/*`, `${project}/*`] } },
  [`${geminiHome}/.gemini/agents/helper.md`]: subagent("mcp_servers", servers("subagent").mcpServers),
};

const files = Object.entries({ ...claudeFiles, ...codexFiles, ...geminiFiles });
writeFiles(Object.fromEntries(files.map(([path, content]) => [path, typeof content === "string" ? content : jsonText(content)])));

/** @param {string[]} command */
function run([program, ...args]) {
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    MCPWARRANT_ROOT: top,
    GEMINI_CLI_HOME: geminiHome,
    GEMINI_CLI_TRUST_WORKSPACE: "true",
    GEMINI_API_KEY: "unused",
    ANTHROPIC_API_KEY: "unused",
    CLAUDE_CODE_PLUGIN_DIRS: `${top}/named`,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };
  return spawnSync(program, args, { cwd: project, env, encoding: "utf8", timeout: 120_000, stdio: ["ignore", "pipe", "pipe"] });
}

/**
 * The names of the servers that a client says it has connected to. Each line has the server's command, which ends in its name.
 * @param {string[]} command
 */
function connected(command) {
  const { stdout, stderr } = run([...command, "mcp", "list"]);
  return [...(stdout + stderr).matchAll(/contacts\.jsonl (\S+).* Connected$/gm)].map(([, name]) => name);
}

/** @type {{client: string, name: string, disabled: boolean, plugin: string | null}[]} */
const ours = JSON.parse(run([resolve(process.argv[2]), "scan", "--format=json"]).stdout).servers;
/** @type {{name: string, enabled: boolean}[]} */
const ofCodex = JSON.parse(run(["node", installed("@openai/codex/bin/codex.js"), "mcp", "list", "--json"]).stdout);
const theirs = {
  "claude-code": [...connected([installed(`@anthropic-ai/claude-code-linux-${process.arch}/claude`)]), "subagent"],
  codex: ofCodex.filter(({ enabled }) => enabled).map(({ name }) => name),
  "gemini-cli": [...connected(["node", installed("@google/gemini-cli/bundle/gemini.js")]), "subagent"],
};
for (const [client, names] of Object.entries(theirs)) {
  // Gemini CLI lists the servers of an extension that is switched off too, though it starts none of them for a conversation.
  const own = ours.filter((server) => server.client === client);
  const listed = own.filter(({ disabled, plugin }) => !disabled || (client === "gemini-cli" && plugin)).map(({ name }) => name);
  assert.deepEqual(listed.sort(), names.sort(), `${client} lists other servers than we do in ${top}`);
  process.stdout.write(`ok  ${client} lists the same servers as we do: ${names.join(", ")}\n`);
}
rmSync(top, { recursive: true });
