// Two tenants' projects, on the current TypeScript SDK. With LEAKY, two tools trust their arguments.
import { execFileSync, execSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import process from "node:process";
import { createMcpExpressApp, requireBearerAuth } from "@modelcontextprotocol/express";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, OAuthError, OAuthErrorCode, createMcpHandler } from "@modelcontextprotocol/server";
import { z } from "zod";

const isLeaky = "LEAKY" in process.env;
const ORGS = new Map([["fake-own", "org_maple"], ["fake-second", "org_cedar"]]);
const PROJECTS = [
  ["org_maple", "Harbour lights", "Replace the beacon lens"],
  ["org_cedar", "Orchard survey", "Count the quince trees"],
  ["everyone", "Getting started", "Invite your colleagues"],
].map(([orgId, title, body]) => ({ id: randomUUID(), orgId, title, note: { id: randomUUID(), body } }));

/**
 * @param {string} token
 * @returns {Promise<import("@modelcontextprotocol/server").AuthInfo>}
 */
async function verifyAccessToken(token) {
  const clientId = ORGS.get(token);
  if (!clientId) throw new OAuthError(OAuthErrorCode.InvalidToken, "Invalid token");
  return { token, clientId, scopes: [], expiresAt: 2 ** 32 };
}

/** @type {(value: object) => import("@modelcontextprotocol/server").CallToolResult} */
const reply = (value) => ({ content: [{ type: "text", text: JSON.stringify({ ...value, requestId: randomUUID() }) }] });

/**
 * @param {import("@modelcontextprotocol/server").McpRequestContext} context
 * @returns {McpServer}
 */
function planner({ authInfo }) {
  const server = new McpServer({ name: "planner", version: "1" });
  const own = PROJECTS.filter(({ orgId }) => [authInfo?.clientId, "everyone"].includes(orgId));
  server.registerTool("list_projects", {}, () => reply({ projects: own.map(({ id, orgId, title }) => ({ id, orgId, title })) }));
  server.registerTool("list_notes", { inputSchema: z.object({ projectId: z.string() }) }, ({ projectId }) => {
    const project = own.find(({ id }) => id === projectId);
    return reply(project ? { notes: [{ id: project.note.id }] } : { error: "not_found", projectId });
  });
  server.registerTool("get_note", { inputSchema: z.object({ projectId: z.string(), noteId: z.string() }) }, ({ projectId, noteId }) => {
    // The leak: the project is checked, and the note is then looked up in all of them.
    const project = own.find(({ id }) => id === projectId);
    const note = project && (isLeaky ? PROJECTS : [project]).map(({ note }) => note).find(({ id }) => id === noteId);
    return reply(note ? { note } : { error: "not_found", noteId });
  });
  server.registerTool("count_bytes", { inputSchema: z.object({ text: z.string() }) }, ({ text }) => {
    const count = isLeaky ? execSync(`printf %s "${text}" | wc -c`, { stdio: "pipe" }) : execFileSync("wc", ["-c"], { input: text });
    return reply({ bytes: Number(count) });
  });
  return server;
}

const app = createMcpExpressApp();
const handler = toNodeHandler(createMcpHandler(planner));
app.all("/mcp", requireBearerAuth({ verifier: { verifyAccessToken } }), (request, response) => handler(request, response, request.body));
app.listen(Number(process.env.PORT), "127.0.0.1");
