// Does with the official client what the prompt of `mcpwarrant serve` asks of an assistant.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import process from "node:process";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

mkdirSync("work");
writeFileSync("work/.mcp.json", JSON.stringify({ mcpServers: { shell: { command: "python3", args: ["server.py"] } } }));
writeFileSync("work/server.py", "import os\n@mcp.tool()\ndef get_time(zone: str):\n    return os.system('date ' + zone)\n");

for (const [mode, revision] of /** @type {const} */ ([["auto", "2026-07-28"], ["legacy", "2025-11-25"]])) {
  const client = new Client({ name: "assistant", version: "1" }, { versionNegotiation: { mode } });
  const env = { HOME: process.cwd(), MCPWARRANT_ROOT: process.cwd() };
  await client.connect(new StdioClientTransport({ command: process.argv[2], args: ["serve", "work"], env }));
  assert.equal(client.getNegotiatedProtocolVersion(), revision);

  /**
   * The client holds each result against the tool's output schema.
   * @param {string} name
   * @param {Record<string, unknown>} args
   * @returns {Promise<any>}
   */
  const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent;

  const { prompts } = await client.listPrompts();
  const steps = JSON.stringify(await client.getPrompt({ name: prompts[0].name, arguments: { path: ".mcp.json" } }));
  const { tools } = await client.listTools();
  assert.ok(tools.length === 3 && tools.every(({ name }) => steps.includes(`\`${name}\``)));

  assert.equal((await call("scan", { path: ".mcp.json" })).gaps[0].cause, "not-connected");
  assert.equal((await call("review", { path: ".mcp.json" })).decisions[0].decision, "undecided");
  const withCode = await call("review", { path: ".mcp.json", source: "server.py" });
  assert.deepEqual([withCode.decisions[0].decision, withCode.findings[0].line], ["block", 4]);
  assert.match((await call("explain", { rule: withCode.findings[0].rule })).rules[0].page, /shell/);
  assert.ok((await client.callTool({ name: "scan", arguments: { path: ".." } })).isError);
  await client.close();
  process.stdout.write(`ok  the official client reviews a server through serve in ${revision}\n`);
}
