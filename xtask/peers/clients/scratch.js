// A scratch home and project, in which one client is configured and run.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import process from "node:process";
import { setTimeout } from "node:timers";
import { startModel } from "./model.js";
import { ServerFactory } from "./servers.js";

const TIME_LIMIT_MS = 120_000;

/**
 * @typedef {object} Run
 * @property {number | null} code
 * @property {string} output
 * @property {import("./mock-server.js").Contact[]} contacts What the servers recorded while the program ran.
 */

/** @typedef {Awaited<ReturnType<typeof createScratch>>} Scratch */

/**
 * Starts the HTTP servers and the model, and writes the client's configs inside `folder`.
 * @param {string} folder
 * @param {import("./client.js").Client} client
 * @param {string} binary The path of mcpwarrant.
 */
export async function createScratch(folder, client, binary) {
  const [home, project, records] = ["home", "project", "contacts.jsonl"].map((name) => `${folder}/${name}`);
  const model = await startModel();
  const servers = [];
  for (const scope of /** @type {const} */ (["project", "user"])) {
    const factory = new ServerFactory(records, scope);
    servers.push(...(await factory.common(client.punctuation)), ...((await client.ownServers?.(factory)) ?? []));
  }
  const setup = { home, project, model: model.origin, prompt: "go", servers };
  const files = client.files(setup);
  writeFiles(files);

  const shared = { ...createEnvironment(folder, binary), ...client.withheld };

  /**
   * @param {string[]} command
   * @param {Record<string, string>} env
   * @returns {Promise<Run>}
   */
  async function run(command, env) {
    const known = readJsonLines(records).length;
    return { ...(await runProgram(command, project, env)), contacts: readJsonLines(records).slice(known) };
  }

  return {
    servers,
    withheld: client.withheld ?? {},
    /** @param {string[]} args */
    runMcpwarrant: (args) => run([binary, ...args], shared),
    async runClient() {
      model.reset();
      return { ...(await run(client.command(setup), { ...shared, ...client.env(setup) })), modelRequests: model.requests };
    },
    readConfigs: () => Object.fromEntries(Object.keys(files).map((path) => [path, readFileSync(path, "utf8")])),
    readAuditLog: () => readAuditLog(home),
  };
}

/**
 * Returns the variables that keep a program inside `folder`, and makes the folder for its temporary files.
 * @param {string} folder
 * @param {string} binary The path of mcpwarrant.
 */
export function createEnvironment(folder, binary) {
  // An entry may name mcpwarrant without a path, as it would after an ordinary installation.
  const PATH = `${dirname(binary)}:${process.env.PATH}`;
  mkdirSync(`${folder}/tmp`);
  return { PATH, HOME: `${folder}/home`, MCPWARRANT_ROOT: folder, TMPDIR: `${folder}/tmp` };
}

/**
 * Runs a program without a terminal. `output` is both of its streams together.
 * @param {string[]} command
 * @param {string} cwd
 * @param {Record<string, string>} env
 * @returns {Promise<{code: number | null, stdout: string, output: string}>}
 */
export async function runProgram([program, ...args], cwd, env) {
  const child = spawn(program, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"], timeout: TIME_LIMIT_MS, killSignal: "SIGKILL" });
  let [stdout, output] = ["", ""];
  child.stdout.on("data", (chunk) => (stdout += chunk));
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  // A server that outlives the program would hold these streams open for ever.
  child.on("exit", () => setTimeout(() => [child.stdout, child.stderr].forEach((stream) => stream.destroy()), 1000).unref());
  const [code] = await once(child, "close");
  return { code, stdout, output };
}

/** @param {Record<string, string>} files The text of each file, by its path. */
export function writeFiles(files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

/** @param {string} home */
export const readAuditLog = (home) => readJsonLines(`${home}/.local/state/mcpwarrant/audit.jsonl`);

/** @param {string} path */
export function readJsonLines(path) {
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}
