// Runs one case in a fresh scratch folder, either directly or behind the guard.
import assert from "node:assert/strict";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { visit } from "./client.js";
import { createScratch, run, writeFiles } from "./scratch.js";

/** @typedef {import("./case.js").Case} Case */
/** @typedef {import("./scratch.js").Places} Places */
/** @typedef {import("./client.js").Seen & {profile: string}} Trial */

const TIMES = /\d{4}-\d\d-\d\d[T ]\d\d[:-]\d\d[:-]\d\d([.-]\d+)?/g;
const IDS = /\b([0-9a-f]{40}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})\b/g;

/**
 * @param {Case} server
 * @param {Places} places
 * @param {string} [binary] The path of mcpwarrant, for a run behind the guard.
 */
export async function runTrial(server, places, binary) {
  /** @type {Trial} */
  const trial = { tools: [], results: [], faults: [], questions: [], stderr: "", profile: "" };
  // A guarded launcher always starts with empty caches, so it cannot lean on what a direct run fetched.
  await createScratch(places, !binary && !server.writesToCache);
  writeFiles(places.project, { ".mcp.json": `${JSON.stringify({ mcpServers: { [server.name]: server.entry } }, null, 2)}\n` });
  let stop;
  try {
    stop = await server.service?.(places);
    const entry = binary ? await installGuard(server, places, binary, trial) : server.entry;
    for (const calls of [server.calls, server.afterRestart]) if (calls) await visit(entry, calls, places, trial);
    if (server.lasting) {
      const [command, expected] = server.lasting;
      const text = await run(places, command);
      trial.results.push({ step: "what lasts", text: JSON.stringify(text) });
      if (!expected.test(text)) trial.faults.push(`what lasts does not have ${expected}`);
    }
  } catch (error) {
    trial.faults.push(/** @type {Error} */ (error).message);
  }
  await stop?.();
  for (const result of trial.results) {
    result.text = result.text.replaceAll(places.folder, "SCRATCH").replace(TIMES, "TIME").replace(IDS, "ID");
    if (server.varying) result.text = result.text.replace(new RegExp(server.varying, "g"), "VARYING");
  }
  return trial;
}

/**
 * Notes the proposed profile, adds the case's grants, and returns the rewritten entry.
 * @param {Case} server
 * @param {Places} places
 * @param {string} binary
 * @param {Trial} trial
 * @returns {Promise<import("./case.js").Entry>}
 */
async function installGuard({ name, grants = [] }, places, binary, trial) {
  const policy = `${places.project}/mcpwarrant.toml`;
  await run(places, [binary, "guard", "install", "--yes", "--no-hooks"]);
  const tables = existsSync(policy) ? readFileSync(policy, "utf8").split(/^(?=\[)/m) : [];
  trial.profile = tables.find((table) => /^\[guard\..*\.sandbox\]/.test(table))?.trim() ?? "";
  for (const grant of grants) {
    if (typeof grant === "string") appendFileSync(policy, `\n${grant}\n`);
    else await run(places, [binary, "guard", "grant", name, "--yes", ...grant]);
  }
  const entry = JSON.parse(readFileSync(`${places.project}/.mcp.json`, "utf8")).mcpServers[name];
  assert.ok(entry.args.includes("guard"), "The entry was not put behind a guard.");
  return entry;
}
