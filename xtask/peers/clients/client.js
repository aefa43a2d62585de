// What the check needs to know about a client, and the helpers that the descriptions share.
import { fileURLToPath, URL } from "node:url";

/**
 * @typedef {import("./servers.js").Server} Server
 * @typedef {import("./servers.js").ServerFactory} ServerFactory
 */

/**
 * @typedef {object} Setup
 * @property {string} home
 * @property {string} project
 * @property {string} model The origin of the scripted model.
 * @property {string} prompt
 * @property {Server[]} servers
 */

/**
 * @typedef {object} Client
 * @property {string} name
 * @property {string} punctuation Characters for a password, which this client passes on as written.
 * @property {(factory: ServerFactory) => Promise<Server[]>} [ownServers] Cases that only this client has.
 * @property {Record<string, string>} [withheld] Variables that are set, and that no HTTP server may receive.
 * @property {(setup: Setup) => Record<string, string>} files The text of each config, by its path.
 * @property {(setup: Setup) => Record<string, string>} env
 * @property {(setup: Setup) => string[]} command
 * @property {Agent} agent
 */

/**
 * How a client works as a coding agent, with its own tools and with nobody to answer its questions.
 * @typedef {object} Agent
 * @property {string[]} args More arguments, which allow the tools and let the project's hooks run.
 * @property {Record<string, unknown>} [serverKeys] More keys for the entry of each server.
 * @property {string} [ownQuestion] The result of a call about which the client itself wants to ask the user.
 * @property {import("./actions.js").Tools} tools
 */

export const PUNCTUATION = "\\n\\\" &'#x";
export const PUNCTUATION_WITH_DOLLAR = `${PUNCTUATION}$HOME$&y`;

/** @param {string} path A path inside `node_modules`. */
export const installed = (path) => fileURLToPath(new URL(`node_modules/${path}`, import.meta.url));

/** @param {unknown} value */
export const jsonText = (value) => `${JSON.stringify(value, null, 2)}\n`;

/**
 * Returns the entries of one scope by their names.
 * @param {Server[]} servers
 * @param {import("./servers.js").Scope} scope
 * @param {(server: Server) => object} entry
 */
export const entries = (servers, scope, entry) =>
  Object.fromEntries(
    servers.filter((server) => server.scope === scope).map((server) => [server.name, { ...entry(server), ...server.extra }]),
  );

/** @param {Server} server */
export const commandEntry = ({ command = [], env }) => ({ command: command[0], args: command.slice(1), env });
