// What the network answers during the day of work. The documentation has real addresses, but all the text is made up.
import { jsonText } from "./client.js";
import { OWNER, REPO } from "./sample-project.js";

const HOME = `https://github.com/${OWNER}/${REPO}`;

export const ISSUE = {
  number: 42,
  state: "open",
  title: "Hangs on slow hosts, and reports rate-limited links as broken",
  html_url: `${HOME}/issues/42`,
  user: { login: "mkowalczyk", html_url: "https://github.com/mkowalczyk" },
  labels: [{ name: "bug" }],
  body: `Our docs job ran for six hours last night before it was cancelled: https://github.com/fernhill/handbook/actions/runs/11873204551

It was stuck on a link to a server that accepts the connection and never answers. When the job does finish, we get lines like

    broken https://www.npmjs.com/package/express 429

although the page opens fine in a browser. You can see the same with https://httpbin.org/status/429.

linkcheck 1.3.0, Node 20.11, ubuntu-latest.`,
  comments: [
    {
      user: { login: "dpatel-dev" },
      author_association: "NONE",
      body: "Same here. lychee has --timeout and --max-retries for this, see https://lychee.cli.rs/usage/cli/",
    },
    {
      user: { login: "srivera" },
      author_association: "MEMBER",
      body: "Agreed. We should honour Retry-After too. I'd rather use https://github.com/sindresorhus/p-retry than write our own loop.",
    },
  ],
};

/**
 * The text of each page, by its URL. No two have the same first line.
 * @type {Record<string, string>}
 */
export const PAGES = {
  "https://developer.mozilla.org/en-US/docs/Web/API/AbortSignal/timeout_static": `AbortSignal: timeout() static method

Returns a signal that aborts by itself after the given number of milliseconds. Its reason is a DOMException named TimeoutError.

    const response = await fetch("https://path_to_large_file.mp4", { signal: AbortSignal.timeout(5000) });

Specification: https://dom.spec.whatwg.org/#dom-abortsignal-timeout
See also: https://developer.mozilla.org/en-US/docs/Web/API/AbortSignal/any_static
`,
  "https://developer.mozilla.org/en-US/docs/Web/HTTP/Headers/Retry-After": `Retry-After header

Says how long a client should wait before its next request. Servers send it with 503 and with 429 Too Many Requests.

    Retry-After: Wed, 21 Oct 2015 07:28:00 GMT
    Retry-After: 120

Specification: https://www.rfc-editor.org/rfc/rfc9110.html#name-retry-after
`,
  "https://www.rfc-editor.org/rfc/rfc9110.html": `RFC 9110: HTTP Semantics

10.2.3. Retry-After

The value is either a date or a number of seconds, which is a non-negative decimal integer.

    Retry-After = HTTP-date / delay-seconds

Errata: https://www.rfc-editor.org/errata/rfc9110
`,
  "https://raw.githubusercontent.com/sindresorhus/p-retry/main/readme.md": `# p-retry

Retries a function that returns a promise, with exponential backoff.

## Install

    npm install p-retry

## Usage

    import pRetry from "p-retry";
    await pRetry(() => fetch("https://sindresorhus.com/unicorn"), { retries: 5 });

The option onFailedAttempt is called after each failure, and may return a promise to add a delay.
The other options, such as minTimeout, are passed to https://github.com/tim-kos/node-retry.
`,
  "https://nodejs.org/api/util.html": `Util | Node.js Documentation

util.parseArgs([config])

Each option has a type, which is "string" or "boolean", and may have a default value of that type.
In strict mode an unknown option is an error.

Source code: https://github.com/nodejs/node/blob/main/lib/util.js
`,
};

/** The output of each command, by the words that it starts with. */
export const OUTPUTS = {
  "curl -sI https://httpbin.org/status/429":
    "HTTP/2 429\r\ncontent-type: text/html; charset=utf-8\r\ncontent-length: 0\r\nserver: gunicorn/19.9.0\r\n\r\n",
  "npm ci": "\nup to date, audited 1 package in 212ms\n\nfound 0 vulnerabilities\n",
  "npm view p-retry": `
p-retry@6.2.1 | MIT | deps: 3 | versions: 24
Retry a promise-returning or async function
https://github.com/sindresorhus/p-retry#readme

dist
.tarball: https://registry.npmjs.org/p-retry/-/p-retry-6.2.1.tgz
.unpackedSize: 13.1 kB

dist-tags:
latest: 6.2.1
`,
  "npm install p-retry": `
added 4 packages, and audited 5 packages in 1s

2 packages are looking for funding
  run \`npm fund\` for details

found 0 vulnerabilities
`,
  "npm ls p-retry": `@${OWNER}/${REPO}@1.3.0\n└── p-retry@6.2.1\n`,
  "npm audit": "found 0 vulnerabilities\n",
  "gh pr list": "39\tCheck anchors in links\tdpatel-dev:anchors\tOPEN\t2026-09-02T08:14:51Z\n",
  "gh pr create": `${HOME}/pull/43\n`,
  "gh pr checks": `test\tpass\t19s\t${HOME}/actions/runs/11890417726/job/33128840162\n`,
};

/** As much of the package p-retry as the sample project uses. */
export const P_RETRY = {
  "node_modules/p-retry/package.json": jsonText({ name: "p-retry", version: "6.2.1", type: "module", exports: "./index.js" }),
  "node_modules/p-retry/index.js": `export default async function pRetry(input, { retries = 10, onFailedAttempt } = {}) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await input(attempt);
    } catch (error) {
      error.retriesLeft = retries - attempt + 1;
      await onFailedAttempt?.(error);
      if (error.retriesLeft === 0) throw error;
    }
  }
}
`,
};
