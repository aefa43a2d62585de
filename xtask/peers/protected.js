// The current TypeScript SDK on Express, behind tokens from ISSUER. With STRICT, it checks their audience.
import process from "node:process";
import { URL } from "node:url";
import { createMcpExpressApp, requireBearerAuth } from "@modelcontextprotocol/express";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, OAuthError, OAuthErrorCode, createMcpHandler } from "@modelcontextprotocol/server";
import { createRemoteJWKSet, jwtVerify } from "jose";

const issuer = process.env.ISSUER ?? "";
const resource = new URL(`http://127.0.0.1:${process.env.PORT}/mcp`);
const metadataPath = "/.well-known/oauth-protected-resource/mcp";
const keys = createRemoteJWKSet(new URL("/jwks", issuer));

/** @type {Record<string, {exp: number, scope: string}>} */
const FIXED = {
  "fake-own": { exp: 2 ** 32, scope: "desk:read" },
  "fake-expired": { exp: 1, scope: "desk:read" },
  "fake-narrow": { exp: 2 ** 32, scope: "" },
};

/**
 * @param {string} token
 * @returns {Promise<import("@modelcontextprotocol/server").AuthInfo>}
 */
async function verifyAccessToken(token) {
  try {
    const claims = token in FIXED ? { aud: resource.href, ...FIXED[token] } : (await jwtVerify(token, keys, { issuer, typ: "at+jwt" })).payload;
    return { token, clientId: "any", scopes: String(claims.scope).split(" "), expiresAt: claims.exp, resource: new URL(String(claims.aud)) };
  } catch {
    throw new OAuthError(OAuthErrorCode.InvalidToken, "Invalid token");
  }
}

/** @returns {McpServer} */
function desk() {
  const server = new McpServer({ name: "desk", version: "2" });
  server.registerTool("count_tickets", { description: "Counts the open tickets." }, () => ({ content: [] }));
  server.registerTool("read_report", { description: "Throws." }, () => {
    throw new Error("cannot open /var/lib/desk/report.db");
  });
  server.registerResource("queue", "desk://queue", {}, () => ({ contents: [] }));
  return server;
}

const app = createMcpExpressApp();
const handler = toNodeHandler(createMcpHandler(desk));
const guard = requireBearerAuth({
  verifier: { verifyAccessToken },
  requiredScopes: ["desk:read"],
  resourceMetadataUrl: new URL(metadataPath, resource).href,
  expectedResource: process.env.STRICT ? resource : undefined,
});
app.get(metadataPath, (_, response) => response.json({ resource, authorization_servers: [issuer], scopes_supported: ["desk:read"] }));
app.all("/mcp", guard, (request, response) => handler(request, response, request.body));
app.listen(Number(resource.port), "127.0.0.1");
