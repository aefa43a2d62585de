// A scratch home folder with a project in it, as a user of these servers has them.
import { execFile } from "node:child_process";
import { linkSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import process from "node:process";
import { promisify } from "node:util";
import { MIRROR_SETTINGS } from "./mirror.js";

/** @typedef {ReturnType<typeof placesIn>} Places */

const HOME_FILES = {
  ...MIRROR_SETTINGS,
  ".gitconfig": "[user]\nname = Ada Example\nemail = ada@example.com\n[init]\ndefaultBranch = main\n",
  "Documents/plan.txt": "Order more kettles in March.\n",
  "code/shop/README.md": "# Shop\n\nIt sells kettles.\n",
  "code/shop/stock.csv": "item,count\nkettle,4\nteapot,7\n",
};

/**
 * @param {string} work The folder that `prepare.js` fills.
 * @param {string} name The name of one scratch folder in it.
 */
export function placesIn(work, name) {
  const folder = `${work}/scratch/${name}`;
  const home = `${folder}/home`;
  const { MCPWARRANT_SANDBOX } = process.env;
  const PATH = [...new Set([`${home}/.local/bin`, dirname(process.execPath), "/usr/local/bin", "/usr/bin", "/bin"])].join(":");
  const env = { HOME: home, PATH, MCPWARRANT_ROOT: folder, ...(MCPWARRANT_SANDBOX && { MCPWARRANT_SANDBOX }) };
  return { work, folder, home, project: `${home}/code/shop`, env };
}

/**
 * Makes the home folder and the project afresh.
 * @param {Places} places
 * @param {boolean} isWarm Whether npm and uv get the caches that `prepare.js` filled, or empty ones.
 */
export async function createScratch(places, isWarm) {
  const { work, folder, home } = places;
  rmSync(folder, { recursive: true, force: true });
  writeFiles(home, HOME_FILES);
  for (const name of [".local/bin", ".cache"]) mkdirSync(`${home}/${name}`, { recursive: true });
  // This is where uv's own installer puts it.
  for (const name of ["uv", "uvx"]) linkSync(`${work}/uv/bin/${name}`, `${home}/.local/bin/${name}`);
  for (const cache of isWarm ? [".npm", ".cache/uv"] : []) {
    mkdirSync(`${work}/caches/${cache}`, { recursive: true });
    symlinkSync(`${work}/caches/${cache}`, `${home}/${cache}`);
  }
  await run(places, ["sh", "-c", "git init && git add . && git commit -m 'Open the shop'"]);
  writeFiles(places.project, { "prices.txt": "This file is not committed yet.\n" });
}

/**
 * Runs a program in the project, and returns its output. It throws if the program fails.
 * @param {Places} places
 * @param {string[]} command
 * @param {Record<string, string>} [more] More variables.
 */
export async function run({ project, env }, [program, ...args], more) {
  return (await promisify(execFile)(program, args, { cwd: project, env: { ...env, ...more }, timeout: 600_000 })).stdout;
}

/**
 * @param {string} folder
 * @param {Record<string, string>} files The text of each file, by its path in the folder.
 */
export function writeFiles(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(`${folder}/${path}`), { recursive: true });
    writeFileSync(`${folder}/${path}`, text);
  }
}
