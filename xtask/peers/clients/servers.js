// Describes the mock servers that go into a client's configs, with new secrets for each.
import { randomInt } from "node:crypto";
import { fileURLToPath, URL } from "node:url";
import { startHttpServer } from "./http-server.js";

/** @typedef {"project" | "user"} Scope */

/**
 * @typedef {object} Server
 * @property {string} name
 * @property {Scope} scope
 * @property {"guarded" | "called" | "sign-in" | "denied"} expect A `called` server must work, with or without a guard.
 * @property {string[]} secrets The random part of each secret. No encoding or escaping changes it.
 * @property {string[]} [command]
 * @property {string[]} [args] The arguments that follow the server's name in `command`.
 * @property {Record<string, string>} [env]
 * @property {string} [url]
 * @property {Record<string, string>} [headers]
 * @property {Record<string, unknown>} [extra] More keys for the entry. The server need not receive them as written.
 */

const STDIO_SERVER = fileURLToPath(new URL("stdio-server.js", import.meta.url));
const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/** Returns 36 random characters. A digit and a letter of each case are always among them. */
export const randomSecret = () => `${Array.from({ length: 33 }, () => ALPHABET[randomInt(ALPHABET.length)]).join("")}7qZ`;

/** Makes the servers of one scope. */
export class ServerFactory {
  /**
   * @param {string} file The file in which the servers record their contacts.
   * @param {Scope} scope
   */
  constructor(file, scope) {
    this.file = file;
    this.scope = scope;
  }

  /**
   * @param {string} kind
   * @param {Partial<Server>} [details]
   * @returns {Server}
   */
  stdio(kind, details = {}) {
    const name = `${this.scope}-${kind}`;
    const args = details.args ?? [];
    const command = ["node", STDIO_SERVER, this.file, name, ...args];
    return { name, scope: this.scope, expect: "guarded", secrets: [], ...details, args, command };
  }

  /**
   * @param {string} kind
   * @param {Partial<Server>} [details]
   * @param {string} [query]
   * @returns {Promise<Server>}
   */
  async http(kind, details = {}, query = "") {
    const name = `${this.scope}-${kind}`;
    const url = (await startHttpServer(this.file, name, details.expect === "sign-in")) + query;
    return { name, scope: this.scope, expect: "guarded", secrets: [], ...details, url };
  }

  /**
   * Returns the servers that every client gets. Both scopes use the same variable names for different secrets.
   * @param {string} punctuation The characters that follow the random part of the password.
   */
  async common(punctuation) {
    const [token, password, argument, bearer, key] = Array.from({ length: 5 }, randomSecret);
    const env = { GITHUB_TOKEN: ["ghp", token].join("_"), DB_PASSWORD: password + punctuation, LOG_LEVEL: "info" };
    return [
      this.stdio("env", { env, secrets: [token, password] }),
      this.stdio("argument", { args: ["--api-key", argument, "two words"], secrets: [argument] }),
      this.stdio("plain"),
      await this.http("bearer", { headers: { Authorization: `Bearer ${bearer}` }, secrets: [bearer] }),
      await this.http("query", { secrets: [key] }, `?region=eu&api_key=${key}`),
      await this.http("open"),
      await this.http("sign-in", { expect: "sign-in" }),
    ];
  }
}
