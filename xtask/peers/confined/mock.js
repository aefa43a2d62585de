// A web site or an API on a loopback port.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";
import { URL } from "node:url";
import { run } from "./scratch.js";

/** @typedef {import("./scratch.js").Places} Places */

/** @param {Places} places */
export const certificateIn = ({ home }) => `${home}/company-ca.pem`;

/**
 * Returns a case's service. An `https` origin gets a certificate, which is put in the home folder.
 * @param {string} origin
 * @param {Record<string, string | object | ((body: any) => object)>} routes The page or the JSON for each method and path.
 * @param {string} [credential] What one header of each request must hold.
 */
export const mock = (origin, routes, credential = "") => async (/** @type {Places} */ places) => {
  const { protocol, port } = new URL(origin);
  const server = protocol === "https:" ? createTlsServer(await createCertificate(places)) : createServer();
  server.on("request", async (request, response) => {
    const body = await text(request).catch(() => "");
    const route = `${request.method} ${new URL(request.url ?? "", origin).pathname}`;
    const found = routes[route];
    const status = !request.rawHeaders.some((header) => header.includes(credential)) ? 401 : found ? 200 : 404;
    const answer = status !== 200 ? { message: `${status} for ${route}` } : typeof found === "function" ? found(JSON.parse(body || "{}")) : found;
    const isPage = typeof answer === "string";
    response.writeHead(status, { "content-type": isPage ? "text/html" : "application/json" }).end(isPage ? answer : JSON.stringify(answer));
  });
  await once(server.listen(Number(port), "127.0.0.1"), "listening");
  return () => {
    server.close().closeAllConnections();
    return once(server, "close");
  };
};

/** @param {Places} places */
async function createCertificate(places) {
  const [key, cert] = [`${places.folder}/mock.key`, certificateIn(places)];
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  await run(places, ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject]);
  return { key: readFileSync(key), cert: readFileSync(cert) };
}
