// Takes one client through the four stages: as written, fixed, guarded, and with the guards removed.
import { auditFaults, callFaults, exposureFaults, plaintextFaults, signInFaults } from "./faults.js";
import { writeFiles } from "./scratch.js";

/**
 * The result of one step. `output` is what its programs printed.
 * @typedef {{faults: string[], output: string}} Outcome
 */

/**
 * Yields the name of each stage, and the outcomes of its steps.
 * @param {import("./scratch.js").Scratch} scratch
 * @returns {AsyncGenerator<[string, Outcome[]]>}
 */
export async function* runStages(scratch) {
  const { servers, withheld } = scratch;
  /** @type {import("./mock-server.js").Contact[] | undefined} */
  let firstContacts;

  async function runClient() {
    const { code, output, contacts, modelRequests } = await scratch.runClient();
    firstContacts ??= contacts;
    const exposed = exposureFaults(servers, contacts, withheld);
    if (code !== 0) return { output, faults: [`The client exited with ${code}.`, ...exposed] };
    const calls = callFaults(servers, contacts, modelRequests);
    return { output, faults: [...exposed, ...calls, ...signInFaults(servers, contacts, firstContacts)] };
  }

  /**
   * @param {string} command
   * @param {(number | null)[]} codes The exit codes that are right.
   */
  async function runMcpwarrant(command, codes) {
    const { code, output, contacts } = await scratch.runMcpwarrant(command.split(" "));
    const faults = codes.includes(code) ? [] : [`\`${command}\` exited with ${code}, and not ${codes.join(" or ")}.`];
    return { output, faults: [...faults, ...exposureFaults(servers, contacts, withheld)] };
  }

  /** @param {string[]} faults */
  const inspection = (faults) => ({ faults, output: "" });
  const findPlaintext = () => inspection(plaintextFaults(servers, Object.values(scratch.readConfigs())));

  yield ["as written", [await runClient()]];

  // A scan exits with 1 if it has findings.
  const fix = await runMcpwarrant("scan --fix --yes", [0, 1]);
  yield ["after --fix", [fix, findPlaintext(), await runClient()]];

  // Each scope has a server that needs a sign-in. It cannot be guarded, so both commands exit with 2.
  const fixed = scratch.readConfigs();
  const installs = [await runMcpwarrant("guard install --yes", [2]), await runMcpwarrant("guard install --yes --user", [2])];
  const guarded = scratch.readConfigs();
  const guardedRun = await runClient();
  const audit = inspection(auditFaults(servers, scratch.readAuditLog()));
  yield ["after guard install", [...installs, findPlaintext(), guardedRun, audit]];

  // Claude Code keeps its own state in its config. Undoing that leaves only the changes that mcpwarrant made.
  writeFiles(guarded);
  const removals = [await runMcpwarrant("guard uninstall --yes", [0]), await runMcpwarrant("guard uninstall --yes --user", [0])];
  const changed = Object.entries(scratch.readConfigs()).filter(([path, text]) => text !== fixed[path]);
  const restored = inspection(changed.map(([path]) => `${path} is not as it was before the guards were installed.`));
  yield ["after guard uninstall", [...removals, restored, await runClient()]];
}
