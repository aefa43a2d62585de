// What a case is, and the ways in which an entry starts its server.

/** @typedef {import("./scratch.js").Places} Places */
/** @typedef {{command: string, args: string[], env?: Record<string, string>}} Entry */
/** @typedef {[tool: string, args: object, expected: RegExp]} Call */

/**
 * @typedef {object} Case
 * @property {string} name The server's name in `.mcp.json`.
 * @property {Entry} entry
 * @property {string[][]} install The commands that fetch the server without starting it.
 * @property {Call[]} calls
 * @property {Call[]} [afterRestart] The calls to a second start of the server.
 * @property {[command: string[], expected: RegExp]} [lasting] A command that shows what the server left behind.
 * @property {(places: Places) => Promise<() => Promise<unknown>>} [service] Starts what the server talks to, and returns what stops it.
 * @property {boolean} [writesToCache] The server keeps state beside its code, so it cannot share a launcher's cache.
 * @property {RegExp} [varying] What differs between any two runs, apart from times, ids and scratch paths.
 * @property {(string[] | string)[]} [grants] Each is the arguments after `guard grant NAME`, or lines to add to the policy.
 */

/**
 * @param {string} spec
 * @param {string[]} [args]
 * @param {Entry["env"]} [env]
 */
export const npx = (spec, args = [], env) => ({
  entry: { command: "npx", args: ["-y", spec, ...args], env },
  install: [["npm", "exec", "--yes", `--package=${spec}`, "--call=:"]],
});

/**
 * @param {string} spec
 * @param {string[]} [args]
 * @param {Entry["env"]} [env]
 * @param {string[]} [flags] What goes before the package.
 */
export const uvx = (spec, args = [], env, flags = []) => ({
  entry: { command: "uvx", args: [...flags, spec, ...args], env },
  install: (flags.length > 0 ? [[], flags] : [[]]).map((given) => ["uvx", ...given, `--from=${spec}`, "/bin/sh", "-c", ":"]),
});

/**
 * Starts a package from a `node_modules` folder outside the project.
 * @param {Places} places
 * @param {string} name
 * @param {string} version
 * @param {string[]} [args]
 */
export function node({ work }, name, version, args = []) {
  const folder = `${work}/installed/${name.split("/").at(-1)}`;
  return {
    entry: { command: "node", args: [`${folder}/node_modules/${name}/dist/index.js`, ...args] },
    install: [["npm", "install", `--prefix=${folder}`, `${name}@${version}`]],
  };
}

/**
 * Starts a program of a virtual environment outside the project.
 * @param {Places} places
 * @param {string} python The interpreter that the environment is made from.
 * @param {string[]} specs
 * @param {string[]} command
 * @param {Entry["env"]} [env]
 */
export function venv({ work }, python, specs, [program, ...args], env) {
  const folder = `${work}/installed/${specs[0].split("==")[0]}`;
  return {
    entry: { command: `${folder}/bin/${program}`, args, env },
    install: [
      ["uv", "venv", "--allow-existing", `--python=${python}`, folder],
      ["uv", "pip", "install", `--python=${folder}`, ...specs],
    ],
  };
}
