// Installs the pinned servers into a folder, and fills the mirror that `main.js` replays. It starts no server.
// Usage: node prepare.js WORK
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import process from "node:process";
import { cases } from "./cases.js";
import { startMirror } from "./mirror.js";
import { createScratch, placesIn, run } from "./scratch.js";

assert.ok(process.argv[2], "Usage: node prepare.js WORK");
mkdirSync(process.argv[2], { recursive: true });
const work = realpathSync(process.argv[2]);

/** @param {string[]} command */
const output = ([program, ...args]) => execFileSync(program, args, { cwd: work, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });

/**
 * Runs the commands unless the same ones have already succeeded under this name.
 * @param {string} name
 * @param {string[][]} commands
 * @param {(command: string[]) => unknown} runOne
 */
async function installOnce(name, commands, runOne) {
  const [stamp, content] = [`${work}/stamps/${name}`, JSON.stringify(commands)];
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === content) return;
  for (const command of commands) await runOne(command);
  mkdirSync(`${work}/stamps`, { recursive: true });
  writeFileSync(stamp, content);
  process.stdout.write(`installed ${name}\n`);
}

const pip = `${work}/uv/bin/pip`;
await installOnce("uv", [["python3", "-m", "venv", "--clear", `${work}/uv`], [pip, "install", "--quiet", "uv==0.13.15"]], output);
// One server needs a newer Python than Debian's.
const conda = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"];
await installOnce("python", [[...conda, "--prefix", `${work}/python`, "python=3.12"]], output);

// The help of pip shows the index that it would use, whether or not one is configured.
const pypi = /--index-url.*?\(default\s+(.*?)\)/s.exec(output([pip, "install", "--help"]))?.[1].replace(/\s/g, "");
assert.ok(pypi, "pip did not name its index.");
await startMirror(work, { npm: output(["npm", "config", "get", "registry"]).trim(), pypi });

const places = placesIn(work, "prepare");
await createScratch(places, true);
for (const { name, install } of cases(places)) {
  // The network is open here, so the packages' own scripts do not run.
  await installOnce(`server-${name}`, install, (command) => run(places, command, { npm_config_ignore_scripts: "true" }));
}
rmSync(places.folder, { recursive: true });
