// Tests the package in `packages/guard` with both official clients. Takes the URLs of the fixture and of server-everything.
/* global AbortController, URL */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OldHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { connect, guard } from "./guard/src/index.js";

/** @typedef {import("./guard/src/index.js").Options} Options */
/** @typedef {{signal?: AbortSignal, onprogress?: () => void}} CallOptions */
/**
 * @typedef {object} Session
 * @property {Client | OldClient} client
 * @property {(name: string, given?: Record<string, unknown>, options?: CallOptions) => Promise<unknown>} call
 */
/** @typedef {(options?: Options) => Promise<Session>} Opener With no options, there is no guard. */

const [FIXTURE, EVERYTHING] = process.argv.slice(2).map((url) => new URL(url));
const STDIO = { command: process.execPath, args: [fileURLToPath(new URL("fixture.js", import.meta.url))] };
const INFO = { name: "embedder", version: "1" };

/** @type {(url: URL | undefined, mode: "auto" | "legacy", version: string) => Opener} */
const current = (url, mode, version) => async (options) => {
  const client = new Client(INFO, { versionNegotiation: { mode } });
  const transport = url ? new StreamableHTTPClientTransport(url) : new StdioClientTransport(STDIO);
  await (options ? connect(client, transport, options) : client.connect(transport));
  assert.equal(client.getNegotiatedProtocolVersion(), version);
  return { client, call: (name, given = {}, options) => client.callTool({ name, arguments: given }, options) };
};

/** @type {(url?: URL) => Opener} */
const old = (url) => async (options) => {
  const [client, inner] = [new OldClient(INFO), url ? new OldHttp(url) : new OldStdio(STDIO)];
  const transport = options ? guard(inner, options) : inner;
  await client.connect(transport);
  if (url) assert.ok("sessionId" in transport && transport.sessionId && transport.protocolVersion);
  return { client, call: (name, given = {}, options) => client.callTool({ name, arguments: given }, undefined, options) };
};

/** @type {(rules?: string) => Options & {policy: string}} */
function optionsWith(rules = "") {
  const [folder, name] = [mkdtempSync(join(process.cwd(), "embedded-")), randomUUID()];
  const [policy, log] = [join(folder, "policy.toml"), join(folder, "audit.jsonl")];
  writeFileSync(policy, `[guard."*"]\n${rules}\n`);
  return { name, agent: name, policy, log, onnotice() {} };
}

/** @type {(open: Opener, tool: string, given: Record<string, unknown>) => Promise<void>} */
async function passesThrough(open, tool, given) {
  const seen = [];
  for (const options of [undefined, optionsWith()]) {
    const { client, call } = await open(options);
    const { tools } = await client.listTools();
    seen.push([tools, await call(tool, given), (await client.listPrompts()).prompts]);
    await client.close();
  }
  assert.match(JSON.stringify(seen[0][1]), /Zürich/);
  assert.deepEqual(seen[1], seen[0]);
}

/** @param {Opener} open */
async function decides(open) {
  /** @type {Options} */
  const options = optionsWith('deny = ["test_image_content"]\nask = ["test_simple_text"]');
  const { client, call } = await open(options);
  // Before any listing, so that the binary has to make a request of its own.
  await assert.rejects(call("test_image_content"), /mcpwarrant.*test_image_content/);
  const names = (await client.listTools()).tools.map(({ name }) => name);
  assert.ok(names.includes("test_simple_text") && !names.includes("test_image_content"));

  for (const approve of [undefined, () => false, () => Promise.reject(new Error("no user"))]) {
    options.approve = approve;
    await assert.rejects(call("test_simple_text"), /did not approve/);
  }
  options.approve = async ({ server, name, text }) => server === options.name && name === "test_simple_text" && text.includes(name);
  assert.match(JSON.stringify(await call("test_simple_text")), /Plain words/);

  const [label, stop] = [options.name, new AbortController()];
  await assert.rejects(call("wait", { label }, { signal: stop.signal, onprogress: () => stop.abort() }));
  assert.match(JSON.stringify(await call("how_it_ended", { label })), /was cancelled/);

  // An approval that comes after the call was given up must not send it.
  const late = new AbortController();
  options.approve = () => sleep(0).then(() => late.abort()).then(() => sleep(20, true));
  await assert.rejects(call("test_simple_text", {}, { signal: late.signal }));
  await sleep(100);
  await client.close();
  assert.equal(readFileSync(options.log ?? "", "utf8").match(/"approved"/g)?.length, 1);
}

/** @param {Opener} open */
async function failsClosed(open) {
  const options = optionsWith();
  const [binary, pid] = [`${options.policy}.sh`, `${options.policy}.pid`];
  writeFileSync(binary, `#!/bin/sh\necho $$ > '${pid}'\nexec "$MCPWARRANT_BINARY" "$@"\n`, { mode: 0o700 });
  const { client, call } = await open({ ...options, binary });
  const onprogress = () => void process.kill(Number(readFileSync(pid, "utf8")), "SIGKILL");
  await assert.rejects(call("wait", { label: options.name }, { onprogress }), /has ended \(SIGKILL\)/);
  await assert.rejects(call("test_simple_text"), /has ended \(SIGKILL\)/);
  await client.close();
}

const OPENERS = {
  "client 2, stdio, modern": current(undefined, "auto", "2026-07-28"),
  "client 2, stdio, legacy": current(undefined, "legacy", "2025-11-25"),
  "client 2, HTTP, modern": current(FIXTURE, "auto", "2026-07-28"),
  "client 2, HTTP, legacy": current(FIXTURE, "legacy", "2025-11-25"),
  "sdk 1, stdio": old(),
  "sdk 1, HTTP": old(FIXTURE),
};
for (const [name, open] of Object.entries(OPENERS)) {
  await Promise.all([passesThrough(open, "test_region", { region: "Zürich" }), decides(open), failsClosed(open)]).catch((cause) => {
    throw new Error(name, { cause });
  });
}
// This server refuses the probe with an HTTP error, which the client must see to fall back.
await passesThrough(current(EVERYTHING, "auto", "2025-11-25"), "echo", { message: "Zürich" });

const { client: listener, call } = await OPENERS["client 2, HTTP, modern"](optionsWith());
assert.ok(listener instanceof Client);
const notice = new Promise((resolve) => listener.setNotificationHandler("notifications/tools/list_changed", () => resolve(undefined)));
await listener.listen({ toolsListChanged: true });
await call("test_trigger_tool_change");
assert.equal(await Promise.race([notice, sleep(10_000, "no change notice", { ref: false })]), undefined);
await listener.close();

const started = join(process.cwd(), randomUUID());
const toucher = new StdioClientTransport({ command: "touch", args: [started] });
await assert.rejects(connect(new Client(INFO), toucher, { ...optionsWith(), binary: `${started}-absent` }), /cannot be run.*ENOENT/);
await assert.rejects(OPENERS["client 2, stdio, modern"](optionsWith("deny = 1")), /cannot start.*policy\.toml/s);
assert.ok(!existsSync(started));

const [client, inner] = [new Client(INFO), new StdioClientTransport(STDIO)];
await connect(client, inner, optionsWith());
const onprogress = () => void process.kill(inner.pid ?? NaN, "SIGKILL");
await assert.rejects(client.callTool({ name: "wait", arguments: { label: "" } }, { onprogress }), /connection to the server has closed/);
