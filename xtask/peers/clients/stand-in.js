// Stands in for curl, gh and npm, without using the network. Its first argument is the name of the program.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import process from "node:process";
import { jsonText } from "./client.js";
import { OUTPUTS, P_RETRY, PAGES } from "./sample-web.js";
import { writeFiles } from "./scratch.js";

const words = process.argv.slice(2);
const [program, command, operand] = words;

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** @param {string} name */
function runScript(name) {
  const manifest = readJson("package.json");
  process.stdout.write(`\n> ${manifest.name}@${manifest.version} ${name}\n> ${manifest.scripts[name]}\n\n`);
  process.exitCode = spawnSync(manifest.scripts[name], { shell: true, stdio: "inherit" }).status ?? 1;
}

function installRetry() {
  const dependencies = { "p-retry": "^6.2.1" };
  const lock = readJson("package-lock.json");
  lock.packages[""].dependencies = dependencies;
  lock.packages["node_modules/p-retry"] = { version: "6.2.1", license: "MIT" };
  writeFiles({
    ...P_RETRY,
    "package.json": jsonText({ ...readJson("package.json"), dependencies }),
    "package-lock.json": jsonText(lock),
  });
}

if (program === "npm" && (command === "test" || command === "run")) {
  runScript(command === "test" ? command : operand);
} else {
  if (program === "npm" && command === "install" && operand === "p-retry") installRetry();
  const line = words.join(" ");
  const page = program === "curl" ? words.map((word) => PAGES[word]).find(Boolean) : undefined;
  const output = page ?? Object.entries(OUTPUTS).find(([start]) => line.startsWith(start))?.[1];
  if (output === undefined) throw new Error(`There is no stand-in for \`${line}\`.`);
  process.stdout.write(output);
}
