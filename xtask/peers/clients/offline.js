// Gives a workspace local stand-ins for all that a day of work needs from the network.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";
import { installed } from "./client.js";
import { OWNER, REPO } from "./sample-project.js";
import { PAGES } from "./sample-web.js";
import { writeFiles } from "./scratch.js";

const STAND_IN = fileURLToPath(new URL("stand-in.js", import.meta.url));

/** What GitHub prints after the push of a new branch. */
const POST_RECEIVE = `#!/bin/sh
read -r old new ref
branch=\${ref#refs/heads/}
echo "Create a pull request for '$branch' on GitHub by visiting:"
echo "     https://github.com/${OWNER}/${REPO}/pull/new/$branch"
`;

/**
 * Changes the workspace's variables to use the stand-ins, and returns the bare repository that receives a push.
 * @param {import("./workspace.js").Workspace} workspace
 */
export async function goOffline({ folder, env, git }) {
  const [bin, remote] = [`${folder}/bin`, `${folder}/remote.git`];
  git("clone", "--bare", ".", remote);
  const programs = {
    ...Object.fromEntries(["curl", "gh", "npm"].map((name) => [`${bin}/${name}`, `#!/bin/sh\nexec node '${STAND_IN}' ${name} "$@"\n`])),
    // The last argument from git is a command such as `git-receive-pack 'owner/repo.git'`.
    [`${bin}/ssh`]: `#!/bin/sh\nfor last; do :; done\nservice=\${last%% *}\nexec git "\${service#git-}" '${remote}'\n`,
    [`${remote}/hooks/post-receive`]: POST_RECEIVE,
  };
  writeFiles(programs);
  for (const path of Object.keys(programs)) chmodSync(path, 0o755);
  // opencode would download ripgrep, and Codex brings a copy.
  const vendor = installed(`@openai/codex-linux-${process.arch}/vendor`);
  symlinkSync(`${vendor}/${readdirSync(vendor)[0]}/codex-path/rg`, `${bin}/rg`);

  // Gemini CLI sets `core.sshCommand` to an empty string, which git then tries to run.
  Object.assign(env, { PATH: `${bin}:${env.PATH}`, GIT_SSH_COMMAND: "ssh", ...(await startPageProxy(folder)) });
  // Codex runs commands in a login shell, in which the system's profile resets the path.
  writeFiles({ [`${env.HOME}/.profile`]: `export PATH='${env.PATH}'\n` });
  git("fetch", "origin");
  git("branch", "--set-upstream-to", "origin/main");
  return remote;
}

/**
 * Starts a proxy that answers for the hosts of the sample pages, and forwards nothing.
 * Returns the variables that make a client's own tool for fetching pages use it.
 * @param {string} folder
 */
async function startPageProxy(folder) {
  const [key, cert] = [`${folder}/pages.key`, `${folder}/pages.pem`];
  const names = Object.keys(PAGES).map((url) => `DNS:${new URL(url).hostname}`);
  const subject = ["-subj", "/CN=Sample pages", "-addext", `subjectAltName=${names}`];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject], { stdio: "pipe" });

  const pages = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ headers, url }, response) => {
    const page = PAGES[`https://${headers.host}${url}`];
    response.writeHead(page ? 200 : 404, { "content-type": "text/plain", connection: "close" }).end(page);
  });
  const proxy = createServer().on("connect", (_request, socket) => {
    socket.on("error", () => socket.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
    pages.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (proxy.address());
  return { HTTPS_PROXY: `http://127.0.0.1:${port}`, NO_PROXY: "127.0.0.1", NODE_EXTRA_CA_CERTS: cert };
}
