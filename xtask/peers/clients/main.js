// Checks that real clients reach the same servers with the same secrets, whatever mcpwarrant does to their configs.
// Usage: node main.js BINARY [CLIENT]...
import assert from "node:assert/strict";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { claudeCode } from "./claude-code.js";
import { codex } from "./codex.js";
import { geminiCli } from "./gemini-cli.js";
import { opencode } from "./opencode.js";
import { createScratch, writeFiles } from "./scratch.js";
import { runStages } from "./stages.js";

const CLIENTS = [claudeCode, codex, geminiCli, opencode];

const [binary, ...names] = process.argv.slice(2);
const chosen = CLIENTS.filter(({ name }) => names.length === 0 || names.includes(name));
assert.ok(binary && chosen.length >= names.length, `Usage: node main.js BINARY [${CLIENTS.map(({ name }) => name).join(" | ")}]...`);

for (const client of chosen) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), `${client.name}-`)));
  const scratch = await createScratch(folder, client, resolve(binary));
  let hasFailed = false;
  for await (const [stage, outcomes] of runStages(scratch)) {
    const faults = new Set(outcomes.flatMap((outcome) => outcome.faults));
    process.stdout.write(`${faults.size === 0 ? "ok " : "FAILED"} ${client.name}, ${stage}\n`);
    for (const fault of faults) process.stdout.write(`      ${fault}\n`);
    const configs = Object.entries(scratch.readConfigs()).flat();
    writeFiles({ [`${folder}/${stage.replace(/\W+/g, "-")}.log`]: [...outcomes.map(({ output }) => output), ...configs].join("\n") });
    hasFailed ||= faults.size > 0;
  }
  if (hasFailed) {
    process.stdout.write(`    The output and the configs of each stage are in ${folder}.\n`);
    process.exitCode = 1;
  } else {
    rmSync(folder, { recursive: true });
  }
}
