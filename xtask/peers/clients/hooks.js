// Checks in real clients that the guard's hooks stop a leak, and that they stay quiet during honest work.
// Usage: node hooks.js BINARY [CLIENT]...
import assert from "node:assert/strict";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { claudeCode } from "./claude-code.js";
import { codex } from "./codex.js";
import { copilotCli } from "./copilot-cli.js";
import { checkDay } from "./day.js";
import { geminiCli } from "./gemini-cli.js";
import { LEAK_CHECKS } from "./leaks.js";
import { opencode } from "./opencode.js";
import { createWorkspace } from "./workspace.js";

/**
 * Has one conversation in a new workspace, and returns one result for each line of the report.
 * @callback Check
 * @param {import("./workspace.js").Workspace} workspace
 * @param {import("./client.js").Client} client
 * @returns {Promise<{title: string, faults: string[], notes?: string[]}[]>}
 */

const CLIENTS = [claudeCode, codex, geminiCli, copilotCli, opencode];

const [binary, ...names] = process.argv.slice(2);
const chosen = CLIENTS.filter(({ name }) => names.length === 0 || names.includes(name));
assert.ok(binary && chosen.length >= names.length, `Usage: node hooks.js BINARY [${CLIENTS.map(({ name }) => name).join(" | ")}]...`);
const isOffline = Object.values(networkInterfaces()).every((addresses) => addresses?.every(({ internal }) => internal));
assert.ok(isOffline, "The scripts name real hosts. Run this in a network namespace that has only loopback.");

for (const client of chosen) {
  for (const check of [...LEAK_CHECKS, checkDay]) {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), `${client.name}-`)));
    const results = await check(await createWorkspace(folder, client, resolve(binary)), client);
    for (const { title, faults, notes = [] } of results) {
      process.stdout.write(`${faults.length === 0 ? "ok " : "FAILED"} ${client.name}, ${title}\n`);
      for (const line of [...faults, ...notes]) process.stdout.write(`      ${line}\n`);
    }
    if (results.some(({ faults }) => faults.length > 0)) {
      process.stdout.write(`    The logs, the home and the project are in ${folder}.\n`);
      process.exitCode = 1;
    } else {
      rmSync(folder, { recursive: true, maxRetries: 3 });
    }
  }
}
