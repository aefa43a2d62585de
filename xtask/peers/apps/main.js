// Checks that the official MCP Apps example servers come through the guard unchanged.
// Usage: node main.js BINARY [EXAMPLE]...
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";
import { compare } from "./compare.js";
import { examples } from "./examples.js";
import { samplePdf } from "./pdf.js";
import { recordTranscript } from "./transcript.js";

/** @param {string} path */
const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

const folder = mkdtempSync(join(tmpdir(), "apps-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
const pdf = join(folder, "report.pdf");
writeFileSync(pdf, samplePdf());
// No prompt names what the calls act on, so the guard would ask about some of them.
const policy = join(folder, "mcpwarrant.toml");
writeFileSync(policy, '[guard."*"]\ntrifecta = "allow"\n');

const [binary, ...names] = process.argv.slice(2);
const chosen = examples(pdf).filter(({ name }) => names.length === 0 || names.includes(name));
assert.ok(binary && chosen.length >= names.length, "Usage: node main.js BINARY [EXAMPLE]...");

for (const { name, calls, args = [] } of chosen) {
  const script = beside(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
  const server = ["node", "--import", beside("repeatable.js"), script, "--stdio", ...args];
  const home = mkdtempSync(join(folder, "home-"));
  // The guarded run is in the middle, so a value that only grows is the same in it if it is in the other two.
  const direct = await recordTranscript(server, calls, home);
  const guarded = await recordTranscript([resolve(binary), "guard", "--name", name, "--policy", policy, "--", ...server], calls, home);
  const again = await recordTranscript(server, calls, home);

  const { faults, varying } = compare(direct, again, guarded);
  if (faults.length === 0) {
    const note = varying.length > 0 ? `, but for the numbers in ${varying.join(" and ")}` : "";
    process.stdout.write(`ok  server-${name}: ${direct.size} answers are the same through the guard${note}\n`);
  } else {
    process.stdout.write(`FAILED server-${name}\n${faults.map((fault) => `      ${fault}\n`).join("")}`);
    process.exitCode = 1;
  }
}
