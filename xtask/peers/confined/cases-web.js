// The servers that read web pages. No entry names the site, as none would in real use.
import process from "node:process";
import { npx, uvx } from "./case.js";
import { mock } from "./mock.js";

const SITE = "http://localhost:8080";
const CHROMIUM = "/usr/bin/chromium";
/** Chromium does not start as root with its own sandbox. */
const IS_ROOT = process.getuid?.() === 0;

const FETCH = "mcp-server-fetch==2026.10.24";
const FETCH_READER = 'cd "$(dirname "$(command -v python)")"/../lib/*/site-packages/readabilipy/javascript && npm install';

const service = mock(SITE, {
  "GET /": `<!doctype html><title>Shop</title><link rel="icon" href="data:,"><h1>Kettles</h1><p>We have four kettles in stock.</p>
    <button onclick="this.textContent = 'Ordered'">Order</button>`,
  "GET /stock.json": { teapot: 7 },
});

const ORDER = "async () => { document.querySelector('button').click(); return (await fetch('/stock.json')).json(); }";

/** @returns {import("./case.js").Case[]} */
export const webCases = () => [
  {
    name: "fetch",
    entry: uvx(FETCH, ["--allow-private-ips"]).entry,
    // At its first page, it runs `npm install` in a folder of its own code.
    install: [["uvx", `--from=${FETCH}`, "/bin/sh", "-c", FETCH_READER]],
    writesToCache: true,
    // Its profile opens the public registry, for which the mirror stands in here.
    grants: [["--read", "~/.npmrc", "--host", "localhost:14873"]],
    service,
    calls: [
      ["fetch", { url: `${SITE}/` }, /four kettles/],
      ["fetch", { url: `${SITE}/stock.json`, raw: true }, /teapot\W+7/],
    ],
  },
  {
    name: "playwright",
    ...npx("@playwright/mcp@0.0.86", ["--headless", "--executable-path", CHROMIUM, ...(IS_ROOT ? ["--no-sandbox"] : [])]),
    service,
    calls: [
      ["browser_navigate", { url: `${SITE}/` }, /Title: Shop/],
      ["browser_evaluate", { function: ORDER }, /teapot\W+7/],
      ["browser_snapshot", {}, /four kettles.*Ordered/],
      ["browser_take_screenshot", { filename: "shop.png" }, /shop\.png/],
    ],
    lasting: [["grep", "-ao", "IHDR", "shop.png"], /IHDR/],
  },
  {
    name: "chrome-devtools",
    ...npx("chrome-devtools-mcp@1.13.0", ["--headless", "--executablePath", CHROMIUM, ...(IS_ROOT ? ["--chromeArg=--no-sandbox"] : [])]),
    service,
    calls: [
      ["navigate_page", { pageId: 1, url: `${SITE}/` }, /Successfully navigated/],
      ["evaluate_script", { pageId: 1, function: ORDER }, /teapot\W+7/],
      ["take_snapshot", { pageId: 1 }, /four kettles.*Ordered/],
    ],
  },
];
