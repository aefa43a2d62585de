// A mock server on HTTP.
import { json, listen } from "./listen.js";
import { record, respond } from "./mock-server.js";

const METADATA = "/.well-known/oauth-protected-resource";

/**
 * Starts a server on a port of its own, and returns its URL.
 * @param {string} file The record file.
 * @param {string} server
 * @param {boolean} needsSignIn Whether it answers every message with an OAuth challenge.
 */
export async function startHttpServer(file, server, needsSignIn) {
  const origin = await listen(({ method = "", url = "", headers }, body) => {
    const isEndpoint = url.startsWith("/mcp");
    const message = isEndpoint && method === "POST" ? JSON.parse(body) : undefined;
    record(file, { server, event: message?.method ?? method, url, headers });
    const own = `http://${headers.host}`;
    if (needsSignIn && url.startsWith(METADATA)) return json({ resource: `${own}/mcp`, authorization_servers: [own] });
    if (!isEndpoint) return { status: 404 };
    if (needsSignIn) return { status: 401, headers: { "www-authenticate": `Bearer resource_metadata="${own}${METADATA}"` } };
    if (!message) return { status: 405 };
    const response = respond(server, message);
    return response ? json(response) : { status: 202 };
  });
  return `${origin}/mcp`;
}
