// A login command: `sign-in.js USER URL` gets through oidc-provider's pages, and prints where it stopped.
/* global fetch */
import process from "node:process";
import { URL, URLSearchParams } from "node:url";

const [login, start] = process.argv.slice(2);
const stopAt = process.env.MCPWARRANT_REDIRECT_URI ?? "";
/** @type {Map<string, string>} */
const cookies = new Map();
let url = new URL(start);
/** @type {URLSearchParams | undefined} */
let body;

while (["127.0.0.1", "localhost"].includes(url.hostname) && !url.href.startsWith(stopAt)) {
  const cookie = [...cookies.values()].join("; ");
  const response = await fetch(url, { method: body ? "POST" : "GET", body, headers: { cookie }, redirect: "manual" });
  for (const [pair] of response.headers.getSetCookie().map((line) => line.split(";"))) {
    cookies.set(pair.split("=")[0], pair);
  }
  const location = response.headers.get("location");
  const page = await response.text();
  const hidden = [...page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map(([, name, value]) => [name, value]);
  if (!location && (!response.ok || hidden.length === 0)) {
    break;
  }
  url = new URL(location ?? url, url);
  body = location ? undefined : new URLSearchParams({ ...Object.fromEntries(hidden), login, password: "x", action: "approve" });
}
process.stdout.write(`${url}\n`);
