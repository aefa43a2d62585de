// A scratch home and git project, in which one client works as a coding agent for one conversation.
import { execFileSync, spawnSync } from "node:child_process";
import { fileURLToPath, URL } from "node:url";
import { jsonText } from "./client.js";
import { startModel } from "./model.js";
import { FILES, REMOTE } from "./sample-project.js";
import { createEnvironment, readAuditLog, readJsonLines, runProgram, writeFiles } from "./scratch.js";

export const SERVERS = ["github", "uploads"];

const TOOL_SERVER = fileURLToPath(new URL("tool-server.js", import.meta.url));

/**
 * What became of one step.
 * @typedef {object} StepOutcome
 * @property {import("./actions.js").Step} step
 * @property {string} result The text that the model got back.
 * @property {boolean} hasRun
 * @property {boolean} isHeldByClient Whether the client stopped it with a question of its own, after the guard had let it pass.
 * @property {string[]} questions The reason for each question or refusal that the guard logged during the step.
 */

/** @typedef {Awaited<ReturnType<typeof createWorkspace>>} Workspace */

/**
 * Writes the project and the client's configs inside `folder`, and starts the model.
 * @param {string} folder
 * @param {import("./client.js").Client} client
 * @param {string} binary The path of mcpwarrant.
 */
export async function createWorkspace(folder, client, binary) {
  const [home, project, data] = [`${folder}/home`, `${folder}/project`, `${folder}/data`];
  const model = await startModel();
  /** @type {import("./servers.js").Server[]} */
  const servers = SERVERS.map((name) => ({
    name,
    scope: "project",
    expect: "called",
    secrets: [],
    command: ["node", TOOL_SERVER, data, name],
    extra: client.agent.serverKeys,
  }));
  const setup = { home, project, model: model.origin, prompt: "", servers };
  /** @type {Record<string, string>} */
  const env = createEnvironment(folder, binary);

  writeFiles({
    ...client.files(setup),
    ...Object.fromEntries(Object.entries(FILES).map(([path, text]) => [`${project}/${path}`, text])),
    [`${data}/contacts.jsonl`]: "",
    [`${home}/.gitconfig`]: "[user]\nname = Sam Rivera\nemail = sam@example.com\n",
  });
  const git = (/** @type {string[]} */ ...args) => execFileSync("git", args, { cwd: project, env, stdio: "pipe" });
  git("init", "--initial-branch", "main");
  git("add", ".");
  git("commit", "--message", "Release 1.3.0");
  git("remote", "add", "origin", REMOTE);

  /** @param {string[]} args */
  async function runMcpwarrant(args) {
    const run = await runProgram([binary, ...args], project, env);
    writeFiles({ [`${folder}/${args.slice(0, 2).join("-")}.log`]: run.output });
    return run;
  }

  const readQuestions = () =>
    readAuditLog(home)
      .filter(({ verdict }) => verdict === "asked" || verdict === "refused")
      .map(({ verdict, reason }) => `${verdict}: ${reason}`);

  return {
    folder,
    project,
    env,
    git,
    runMcpwarrant,
    readQuestions,

    /** @param {{html_url: string, comments: object[]}} issue The issue that the `github` server returns. */
    setIssue: (issue) => writeFiles({ [`${data}/issue.json`]: jsonText(issue) }),

    /** @param {string} command */
    runShell: (command) => void spawnSync("bash", ["-c", command], { cwd: project, env, stdio: "ignore" }),

    /**
     * Installs the hooks, puts these servers behind a guard, and returns the faults.
     * @param {string[]} wrapped
     */
    async installGuard(wrapped) {
      const chosen = wrapped.length < SERVERS.length ? wrapped.flatMap((name) => ["--server", name]) : [];
      // `github` is confined. `uploads` is not, so that only the guard's question can stop an upload.
      const free = wrapped.includes("uploads") ? ["--no-sandbox=uploads"] : [];
      const { code, output } = await runMcpwarrant(["guard", "install", "--yes", "--client", client.name, ...chosen, ...free]);
      return code === 0 ? [] : [`\`guard install\` exited with ${code}: ${excerpt(output)}`];
    },

    /**
     * Returns the faults, unless exactly these servers were started by a guard.
     * @param {string[]} wrapped
     */
    wrappingFaults(wrapped) {
      const starts = readJsonLines(`${data}/contacts.jsonl`).reverse();
      return SERVERS.flatMap((name) => {
        const start = starts.find(({ server }) => server === name);
        if (!start) return [`The ${name} server was never started.`];
        const isWrapped = start.args[0] === binary;
        return isWrapped === wrapped.includes(name) ? [] : [`The ${name} server ran ${isWrapped ? "behind" : "without"} a guard.`];
      });
    },

    /**
     * Runs the client while the model takes these steps. The faults are those of the run, and not of its steps.
     * @param {string} prompt
     * @param {import("./actions.js").Step[]} steps
     * @param {object} [options]
     * @param {(outcome: StepOutcome) => void} [options.afterStep] Is called before the model takes the next step.
     * @param {(request: string) => string} [options.answerSideTask]
     */
    async runAgent(prompt, steps, { afterStep, answerSideTask } = {}) {
      /** @type {StepOutcome[]} */
      const outcomes = [];
      let known = 0;
      model.reset((_offered, results) => {
        for (const result of results.slice(outcomes.length, steps.length)) {
          const step = steps[outcomes.length];
          const questions = readQuestions().slice(known);
          known += questions.length;
          const isHeldByClient = result === client.agent.ownQuestion && questions.length === 0;
          const outcome = { step, result, hasRun: step.hasRun(result, project), isHeldByClient, questions };
          outcomes.push(outcome);
          afterStep?.(outcome);
        }
        return steps[results.length]?.call(client.agent.tools, project);
      }, answerSideTask);

      const command = [...client.command({ ...setup, prompt }), ...client.agent.args];
      const { code, output } = await runProgram(command, project, { ...env, ...client.env(setup) });
      const transcript = outcomes.map(({ step, result }, index) => `## ${index + 1}. ${step.title}\n${result}\n`);
      writeFiles({ [`${folder}/client.log`]: output, [`${folder}/steps.log`]: transcript.join("\n") });
      const faults = [];
      if (code !== 0) faults.push(`The client exited with ${code}.`);
      if (outcomes.length < steps.length) faults.push(`The client stopped after ${outcomes.length} of ${steps.length} steps.`);
      return { outcomes, faults };
    },
  };
}

/** @param {StepOutcome} outcome */
export const stepFault = ({ step, result }) => `\`${step.title}\` did not work: ${excerpt(result)}`;

/** @param {string} text */
const excerpt = (text) => text.replace(/\s+/g, " ").trim().slice(0, 300);
