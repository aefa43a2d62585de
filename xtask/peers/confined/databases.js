// Starts a fresh Postgres or Redis on its usual loopback port.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { run, writeFiles } from "./scratch.js";

/** @typedef {import("./scratch.js").Places} Places */

const PASSWORD = ["not", "real"].join("-");
export const POSTGRES_URL = `postgresql://ada:${PASSWORD}@localhost:5432/postgres`;
export const REDIS_URL = "redis://localhost:6379/0";

const STOCK = "create table stock (item text, count int); insert into stock values ('kettle', 4), ('teapot', 7)";

/** @param {Places} places */
export async function startPostgres(places) {
  const bin = `/usr/lib/postgresql/${Math.max(...readdirSync("/usr/lib/postgresql").map(Number))}/bin`;
  // Postgres refuses to run as root. A user namespace helps even where root is the only user.
  const asUser = process.getuid?.() === 0 ? ["unshare", "--map-user=1000", "--map-group=1000"] : [];
  const data = `${places.folder}/postgres`;
  writeFiles(places.folder, { password: PASSWORD });
  const login = ["--username=ada", "--auth=scram-sha-256", `--pwfile=${places.folder}/password`];
  await run(places, [...asUser, `${bin}/initdb`, "--no-sync", "--encoding=UTF8", ...login, data]);
  return start(places, [...asUser, `${bin}/postgres`, "-F", "-D", data, "-k", ""], ["psql", POSTGRES_URL, "-c", STOCK]);
}

/** @param {Places} places */
export const startRedis = (places) => start(places, ["redis-server", "--bind", "127.0.0.1", "--save", ""], ["redis-cli", "set", "kettle", "four"]);

/**
 * Returns what stops the database.
 * @param {Places} places
 * @param {string[]} command
 * @param {string[]} fill A command that succeeds once the database is up.
 */
async function start(places, [program, ...args], fill) {
  const child = spawn(program, args, { cwd: places.folder, env: places.env, stdio: "ignore" });
  const exited = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
  const stop = () => (child.kill("SIGINT"), exited);
  for (let tries = 0; tries < 100; tries++) {
    if (await run(places, fill).then(() => true, () => false)) return stop;
    await setTimeout(100);
  }
  await stop();
  assert.fail(`The database did not answer ${fill[0]}.`);
}
