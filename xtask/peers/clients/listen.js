// Starts an HTTP server on a free loopback port.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @typedef {{status?: number, headers?: Record<string, string>, body?: string}} Reply */

/**
 * Returns the server's origin. The server does not keep the process alive.
 * @param {(request: import("node:http").IncomingMessage, body: string) => Reply} handle
 * @param {string} [host] A loopback address.
 */
export async function listen(handle, host = "127.0.0.1") {
  const server = createServer((request, response) => {
    text(request).then(
      (body) => {
        const reply = handle(request, body);
        response.writeHead(reply.status ?? 200, { connection: "close", ...reply.headers }).end(reply.body);
      },
      // A client that exits can leave a request unfinished.
      () => response.destroy(),
    );
  });
  await once(server.listen(0, host).unref(), "listening");
  return `http://${host}:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/**
 * @param {unknown} value
 * @returns {Reply}
 */
export const json = (value) => ({ headers: { "content-type": "application/json" }, body: JSON.stringify(value) });
