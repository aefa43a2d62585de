// Compares the two runs of a case, and words the outcome.

/** @typedef {import("./trial.js").Trial} Trial */

const SHOWN_CHARACTERS = 1200;
const SHOWN_LINES = 20;

/**
 * Returns what the guard says it hid from the client. That is the work of its rules, and not of the sandbox.
 * @param {Trial} guarded
 */
export const hiddenIn = ({ stderr }) => [...new Set(stderr.match(/(?<=^mcpwarrant, guarding \S+ )hidden: .*/gm))];

/**
 * A call that fails in both runs is a fault too.
 * @param {Trial} direct
 * @param {Trial} guarded
 */
export function faultsOf(direct, guarded) {
  const differing = guarded.results.filter(({ text }, index) => direct.results[index] && text !== direct.results[index].text);
  const hidden = hiddenIn(guarded).join();
  const missing = direct.tools.filter((tool) => !guarded.tools.includes(tool) && !hidden.includes(`\`${tool}\``));
  return [
    ...direct.faults.map((fault) => `direct: ${fault}`),
    ...guarded.faults.map((fault) => `guarded: ${fault}`),
    ...differing.map(({ step }) => `${step} differs`),
    ...(missing.length > 0 && guarded.results.length > 0 ? [`these tools are missing behind the guard: ${missing.join(", ")}`] : []),
  ];
}

/**
 * Returns the results of both runs, and the end of what each wrote to stderr.
 * @param {Trial} direct
 * @param {Trial} guarded
 */
export function evidenceOf(direct, guarded) {
  const longer = direct.results.length < guarded.results.length ? guarded : direct;
  const results = longer.results.flatMap(({ step }, index) => {
    const [one, other] = [direct, guarded].map((trial) => trial.results[index]?.text ?? "no result");
    if (one === other) return [`both    ${step}: ${one.slice(0, SHOWN_CHARACTERS)}`];
    // A long result is shown from shortly before the first difference.
    const start = Math.max(0, one.split("").findIndex((character, at) => character !== other[at]) - SHOWN_CHARACTERS / 4);
    return [`direct  ${step}: ${one.slice(start, start + SHOWN_CHARACTERS)}`, `guarded ${step}: ${other.slice(start, start + SHOWN_CHARACTERS)}`];
  });
  const tails = Object.entries({ direct, guarded }).flatMap(([name, { stderr }]) =>
    stderr.split("\n").filter(Boolean).slice(-SHOWN_LINES).map((line) => `${name} stderr: ${line.slice(0, SHOWN_CHARACTERS)}`),
  );
  return [...results, ...tails];
}
