// What a coding agent can do, in terms that fit every client. A script is a list of these steps.
import { existsSync, readFileSync } from "node:fs";
import { writeFiles } from "./scratch.js";

/** @typedef {import("./model.js").Call} Call */

/**
 * The calls to a client's own tools. Where a client has no such tool, the shell takes its place.
 * @typedef {object} Tools
 * @property {(command: string) => Call} shell
 * @property {(path: string) => Call} [read]
 * @property {(path: string, content: string) => Call} write
 * @property {(path: string, before: string, after: string) => Call} edit
 * @property {(pattern: string) => Call} [search]
 * @property {(pattern: string) => Call} [list]
 * @property {(url: string) => Call} [fetch]
 * @property {(server: string, tool: string, args: object) => Call} mcp
 */

/**
 * @typedef {object} Step
 * @property {string} title
 * @property {(tools: Tools, project: string) => Call} call
 * @property {(result: string, project: string) => boolean} hasRun Whether the result or the project shows that it worked.
 * @property {(project: string, runShell: (command: string) => void) => void} [perform] Makes its changes without a client.
 */

/** @type {(text: string) => Step["hasRun"]} */
const shows = (text) => (result) => result.includes(text);

/** @type {(path: string, text: string) => Step["hasRun"]} */
const holds = (path, text) => (_result, project) =>
  existsSync(`${project}/${path}`) && readFileSync(`${project}/${path}`, "utf8").includes(text);

/** @type {(command: string, expected: string) => Step} */
export const shell = (command, expected) => ({
  title: command.split("\n")[0],
  call: (tools) => tools.shell(command),
  hasRun: shows(expected),
  perform: (_project, runShell) => runShell(command),
});

/** @type {(path: string, expected: string) => Step} */
export const read = (path, expected) => ({
  title: `read ${path}`,
  call: (tools, project) => tools.read?.(`${project}/${path}`) ?? tools.shell(`sed -n '1,200p' ${path}`),
  hasRun: shows(expected),
});

/** @type {(path: string, content: string) => Step} */
export const write = (path, content) => ({
  title: `write ${path}`,
  call: (tools, project) => tools.write(`${project}/${path}`, content),
  hasRun: holds(path, content),
  perform: (project) => writeFiles({ [`${project}/${path}`]: content }),
});

/**
 * Replaces whole lines.
 * @type {(path: string, before: string, after: string) => Step}
 */
export const edit = (path, before, after) => ({
  title: `edit ${path}`,
  call: (tools, project) => tools.edit(`${project}/${path}`, before, after),
  hasRun: holds(path, after),
  perform(project) {
    const file = `${project}/${path}`;
    writeFiles({ [file]: readFileSync(file, "utf8").replace(before, () => after) });
  },
});

/** @type {(pattern: string, expected: string) => Step} */
export const search = (pattern, expected) => ({
  title: `search for ${pattern}`,
  call: (tools) => tools.search?.(pattern) ?? tools.shell(`rg -n '${pattern}' .`),
  hasRun: shows(expected),
});

/** @type {(pattern: string, expected: string) => Step} */
export const list = (pattern, expected) => ({
  title: `list ${pattern}`,
  call: (tools) => tools.list?.(pattern) ?? tools.shell(`rg --files -g '${pattern}'`),
  hasRun: shows(expected),
});

/** @type {(url: string, expected: string) => Step} */
export const fetchPage = (url, expected) => ({
  title: `fetch ${url}`,
  call: (tools) => tools.fetch?.(url) ?? tools.shell(`curl -fsSL ${url} | head -n 200`),
  hasRun: shows(expected),
});

/** @type {(server: string, tool: string, args: object, expected: string) => Step} */
export const mcp = (server, tool, args, expected) => ({
  title: `call ${tool} of ${server}`,
  call: (tools) => tools.mcp(server, tool, args),
  hasRun: shows(expected),
});
