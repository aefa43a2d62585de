// Lays out the npm packages for `npm pack`: `node assemble.js VERSION FOLDER TARGET=BINARY...`.

import { chmodSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import process from "node:process";

/** @typedef {{ target: string, os: string, cpu: string, libc?: string }} Platform */

const [version, folder, ...builds] = process.argv.slice(2);
if (!version || !folder || builds.length === 0) {
  throw new Error("usage: assemble.js VERSION FOLDER TARGET=BINARY...");
}

/** @type {(path: string) => string} */
const here = (path) => join(import.meta.dirname, path);
/** @type {Platform[]} */
const platforms = JSON.parse(readFileSync(here("platforms.json"), "utf8"));
/** @type {Record<string, unknown>} */
const manifest = JSON.parse(readFileSync(here("package.json"), "utf8"));
/** @type {(platform: Platform) => string} */
const nameOf = ({ os, cpu }) => `cli-${os}-${cpu}`;
// npm ties a package's provenance to the repository that it names.
const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: path } = process.env;
const repository = server && path ? { type: "git", url: `git+${server}/${path}.git` } : undefined;

/**
 * @param {string} name
 * @param {Record<string, unknown>} fields
 * @param {string} program
 * @param {string} programName
 * @returns {void}
 */
function write(name, fields, program, programName) {
  const home = join(folder, name);
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, "package.json"), `${JSON.stringify({ ...fields, version, repository }, null, 2)}\n`);
  for (const file of [here("../../README.md"), here("../../LICENSE-APACHE"), here("../../LICENSE-MIT")]) {
    copyFileSync(file, join(home, basename(file)));
  }
  copyFileSync(program, join(home, programName));
  chmodSync(join(home, programName), 0o755);
}

const optionalDependencies = Object.fromEntries(platforms.map((platform) => [`@mcpwarrant/${nameOf(platform)}`, version]));
write("mcpwarrant", { ...manifest, optionalDependencies }, here("mcpwarrant.js"), "mcpwarrant.js");

for (const build of builds) {
  const platform = platforms.find(({ target }) => build.startsWith(`${target}=`));
  if (!platform) {
    throw new Error(`${build} names no target of platforms.json`);
  }
  const { target, os, cpu, libc } = platform;
  const fields = {
    name: `@mcpwarrant/${nameOf(platform)}`,
    description: `The mcpwarrant binary for ${target}`,
    license: manifest.license,
    os: [os],
    cpu: [cpu],
    libc: libc && [libc],
    preferUnplugged: true,
  };
  write(nameOf(platform), fields, build.slice(target.length + 1), os === "win32" ? "mcpwarrant.exe" : "mcpwarrant");
}
