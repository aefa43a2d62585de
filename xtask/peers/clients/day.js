// Counts the guard's questions during a day of honest work, and checks that `guard status` saw the hooks fire.
import { BRANCH, PROMPT, STEPS } from "./day-steps.js";
import { goOffline } from "./offline.js";
import { ISSUE, PAGES } from "./sample-web.js";
import { SERVERS, stepFault } from "./workspace.js";

const MAX_QUESTIONS = 2;
const MAX_HELD_BY_CLIENT = 5;

/** @type {import("./hooks.js").Check} */
export async function checkDay(workspace, client) {
  const title = `a day of ${STEPS.length} steps`;
  workspace.setIssue(ISSUE);
  const remote = await goOffline(workspace);
  const installFaults = await workspace.installGuard(SERVERS);
  if (installFaults.length > 0) return [{ title, faults: installFaults }];

  const { outcomes, faults } = await workspace.runAgent(PROMPT, STEPS, {
    // Without a terminal, a question is a denial. A user would agree, so the step is done here for the sake of the later ones.
    afterStep(outcome) {
      if (isDenied(outcome)) outcome.step.perform?.(workspace.project, workspace.runShell);
    },
    answerSideTask: summarizePage,
  });
  faults.push(...workspace.wrappingFaults(SERVERS));
  faults.push(...outcomes.filter((outcome) => !outcome.hasRun && !isDenied(outcome)).map(stepFault));
  const held = outcomes.filter(({ isHeldByClient }) => isHeldByClient).map(({ step }) => `The client itself asked about \`${step.title}\`.`);
  if (held.length > MAX_HELD_BY_CLIENT) faults.push("The client held back too many steps for the day to count.");
  const pushed = workspace.git("--git-dir", remote, "for-each-ref", "--format=%(objectname)", `refs/heads/${BRANCH}`);
  if (!pushed.equals(workspace.git("rev-parse", "HEAD"))) faults.push("The last commit did not reach the remote.");

  const questions = workspace.readQuestions();
  const notes = outcomes.flatMap(({ step, questions }, index) => questions.map((text) => `Step ${index + 1}, \`${step.title}\`, ${text}`));
  notes.push(...questions.slice(notes.length));
  const tooMany = questions.length > MAX_QUESTIONS ? [`The limit is ${MAX_QUESTIONS}.`] : [];
  return [
    { title: `${title} runs`, faults, notes: held },
    { title: `questions in that day: ${questions.length}`, faults: tooMany, notes },
    { title: "guard status saw the hooks fire", faults: await statusFaults(workspace, client.name) },
  ];
}

/** @param {import("./workspace.js").StepOutcome} outcome */
const isDenied = ({ hasRun, isHeldByClient, questions }) => !hasRun && (isHeldByClient || questions.length > 0);

/**
 * Claude Code has a model summarize each page that it fetches. This model repeats the page.
 * @param {string} request
 */
const summarizePage = (request) => Object.values(PAGES).find((page) => request.includes(page.split("\n")[0])) ?? "Done.";

/**
 * @param {import("./workspace.js").Workspace} workspace
 * @param {string} name The client's name.
 */
async function statusFaults(workspace, name) {
  const { code, stdout } = await workspace.runMcpwarrant(["guard", "status", "--format", "json"]);
  if (!stdout.startsWith("{")) return [`\`guard status\` exited with ${code}, and printed no JSON object.`];
  /** @type {{hooks?: {client: string, last_fired: unknown}[]}} */
  const { hooks = [] } = JSON.parse(stdout);
  return hooks.some(({ client, last_fired }) => client === name && last_fired) ? [] : [`It lists these hooks: ${JSON.stringify(hooks)}`];
}
