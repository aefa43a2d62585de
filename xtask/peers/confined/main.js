// Checks that real servers give the same results behind the guard, which confines them, as on their own.
// It runs after `prepare.js`, in a network namespace with only loopback.
// `--reuse` takes the direct results of an earlier run. `--verbose` shows the results and keeps the folders of good cases too.
import assert from "node:assert/strict";
import { existsSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { networkInterfaces } from "node:os";
import process from "node:process";
import { inspect, parseArgs } from "node:util";
import { cases } from "./cases.js";
import { startMirror } from "./mirror.js";
import { evidenceOf, faultsOf, hiddenIn } from "./report.js";
import { placesIn, writeFiles } from "./scratch.js";
import { runTrial } from "./trial.js";

/** Only the first line of a question counts, because the arguments of a call follow it. */
const ABOUT_A_HOST = /^.*\bsandbox\b/;

const { values, positionals } = parseArgs({ options: { reuse: { type: "boolean" }, verbose: { type: "boolean" } }, allowPositionals: true });
assert.ok(positionals.length >= 2, "Usage: node main.js [--reuse] [--verbose] BINARY WORK [SERVER]...");
assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "Run this in a network namespace with only loopback, which must be up.");
const [binary, work] = positionals.slice(0, 2).map((path) => realpathSync(path));
const names = positionals.length > 2 ? positionals.slice(2) : cases(placesIn(work, "")).map(({ name }) => name);
const missed = await startMirror(work);

/**
 * @param {string} name
 * @param {string} side
 */
function setUp(name, side) {
  const places = placesIn(work, `${name}/${side}`);
  return { places, server: cases(places).find((server) => server.name === name) ?? assert.fail(`No server is called ${name}.`) };
}

/**
 * A good run is saved, and is reused only while its case stays the same.
 * @param {ReturnType<typeof setUp>} setup
 * @returns {Promise<import("./trial.js").Trial>}
 */
async function runDirectly({ server, places }) {
  const [file, key] = [`results/${server.name}.json`, inspect({ ...server, grants: [] }, { depth: null })];
  const saved = values.reuse && existsSync(`${work}/${file}`) && JSON.parse(readFileSync(`${work}/${file}`, "utf8"));
  if (saved && saved.key === key) return saved.trial;
  const trial = await runTrial(server, places);
  if (trial.faults.length === 0) writeFiles(work, { [file]: JSON.stringify({ key, trial }) });
  return trial;
}

/** @type {Record<string, string[]>} */
const summary = { failed: [], "raised a question": [], "needed a grant": [] };
for (const name of names) {
  const [started, folder] = [Date.now(), placesIn(work, name).folder];
  const direct = await runDirectly(setUp(name, "direct"));
  const { server, places } = setUp(name, "guarded");
  const guarded = await runTrial(server, places, binary);
  const faults = faultsOf(direct, guarded);
  const grants = (server.grants ?? []).map((grant) => [grant].flat().join(" "));
  const lacked = [...new Set(missed.splice(0))].map((path) => `the mirror lacks ${path}`);

  const notes = [guarded.profile, ...hiddenIn(guarded), ...grants.map((grant) => `grant: ${grant}`)];
  notes.push(...guarded.questions.map((text) => `question: ${text}`), ...faults);
  if (faults.length > 0 || values.verbose) notes.push(...evidenceOf(direct, guarded), ...lacked, `the files are in ${folder}`);
  else rmSync(folder, { recursive: true });
  const outcome = faults.length > 0 ? `FAILED ${name}` : `ok  ${name}: ${guarded.results.length} results are the same behind the guard`;
  const details = notes.flatMap((note) => note.split("\n")).filter(Boolean).map((line) => `      ${line}\n`);
  process.stdout.write(`${outcome} (${Math.round((Date.now() - started) / 1000)} s)\n${details.join("")}`);

  if (faults.length > 0) summary.failed.push(name);
  if (guarded.questions.length > 0) summary["raised a question"].push(name);
  if (guarded.questions.some((text) => ABOUT_A_HOST.test(text))) grants.push("a question about a host");
  if (grants.length > 0) summary["needed a grant"].push(`${name} (${grants.join("; ")})`);
}
for (const [what, which] of Object.entries(summary)) {
  process.stdout.write(`${which.length} of ${names.length} ${what}${which.length > 0 ? `: ${which.join(", ")}` : ""}\n`);
}
process.exitCode = summary.failed.length > 0 ? 1 : 0;
