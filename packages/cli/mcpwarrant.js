#!/usr/bin/env node
// Runs the binary of this platform's package. The guard knows this file by its name, and looks past it for the client.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";
import process from "node:process";

const COULD_NOT_CHECK = 2;
const home = `@mcpwarrant/cli-${process.platform}-${process.arch}`;

/**
 * @param {string} cause
 * @returns {never}
 */
function fail(cause) {
  process.stderr.write(`error: ${cause}\n`);
  process.exit(COULD_NOT_CHECK);
}

/** @returns {string} */
function binary() {
  try {
    return createRequire(import.meta.url).resolve(`${home}/mcpwarrant${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(`${home} is not installed. Install mcpwarrant with its optional dependencies. On a platform with no package, such as Alpine, build it with cargo`);
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`the binary of ${home} cannot be run: ${error.message}`));
child.on("exit", (code, signal) => process.exit(code ?? 128 + (signal ? constants.signals[signal] : 0)));
for (const signal of /** @type {const} */ (["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"])) {
  // A Windows console tells the binary itself, and `kill` would end it there before it could end its servers.
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
