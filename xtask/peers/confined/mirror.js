// A loopback mirror of the npm registry and of PyPI's index, which records once and then replays offline.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { URL } from "node:url";

/** The port is fixed, because the launchers' caches and the recorded lists hold this address. */
const PORT = 14873;
const ORIGIN = `http://127.0.0.1:${PORT}`;
/** @type {Record<string, string>} */
const TYPES = { npm: "application/json", pypi: "application/vnd.pypi.simple.v1+json", file: "application/octet-stream" };

/** The files in a home folder that send npm and uv to the mirror. */
export const MIRROR_SETTINGS = {
  ".npmrc": `registry=${ORIGIN}/npm/\n`,
  ".config/uv/uv.toml": `[[index]]\nurl = "${ORIGIN}/pypi/"\ndefault = true\n`,
};

/**
 * Starts the mirror, which does not keep the process alive. Returns a growing list of the paths that it lacked.
 * @param {string} work
 * @param {Record<string, string>} [upstream] The addresses of `npm` and `pypi`. Without them it only replays.
 */
export async function startMirror(work, upstream) {
  /** @type {string[]} */
  const missed = [];
  mkdirSync(`${work}/mirror`, { recursive: true });
  const server = createServer(async ({ method, url = "" }, response) => {
    const [, kind, ...parts] = url.split("/");
    if (!(kind in TYPES) || (method !== "GET" && method !== "HEAD")) return void response.writeHead(404).end();
    const file = `${work}/mirror/${createHash("sha256").update(url).digest("hex")}`;
    try {
      const fetched = upstream && !existsSync(file) && (await download(kind, parts, upstream));
      if (fetched) {
        writeFileSync(`${file}.part`, fetched);
        renameSync(`${file}.part`, file);
      }
    } catch (error) {
      return void response.writeHead(502).end(String(error));
    }
    if (!existsSync(file)) {
      missed.push(url);
      return void response.writeHead(404).end();
    }
    const body = readFileSync(file);
    response.writeHead(200, { "content-type": TYPES[kind], "content-length": body.length }).end(body);
  });
  await once(server.listen(PORT, "127.0.0.1").unref(), "listening");
  return missed;
}

/**
 * Returns a file, or a list of releases whose links lead to the mirror. Returns nothing if the registry has neither.
 * @param {string} kind
 * @param {string[]} parts The rest of the path.
 * @param {Record<string, string>} upstream
 */
async function download(kind, parts, upstream) {
  const [base, ...path] = kind === "file" ? [Buffer.from(parts[0], "base64url").toString(), parts[1]] : [upstream[kind], ...parts];
  const response = await globalThis.fetch([base.replace(/\/$/, ""), ...path].join("/"), { headers: { accept: `${TYPES[kind]}, */*;q=0.1` } });
  if (response.status === 404) return undefined;
  if (!response.ok) throw new Error(`The registry answered ${response.status}.`);
  if (kind === "file") return Buffer.from(await response.arrayBuffer());

  /** @param {string} link */
  function mirrored(link) {
    const { href } = new URL(link, response.url);
    const end = href.lastIndexOf("/");
    return `${ORIGIN}/file/${Buffer.from(href.slice(0, end)).toString("base64url")}${href.slice(end)}`;
  }
  const list = /** @type {any} */ (await response.json());
  if (kind === "pypi") for (const file of list.files) file.url = mirrored(file.url);
  else for (const { dist } of Object.values(list.versions ?? {})) dist.tarball = mirrored(dist.tarball);
  return JSON.stringify(list);
}
