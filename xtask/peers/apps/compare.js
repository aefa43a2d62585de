// Compares the transcript of a guarded server with those of two direct runs.

/** @typedef {import("./transcript.js").Transcript} Transcript */

/**
 * Returns the faults, and the requests whose answers vary by themselves.
 * Such an answer holds measurements, so it is compared without its numbers.
 * @param {Transcript} direct
 * @param {Transcript} again
 * @param {Transcript} guarded
 */
export function compare(direct, again, guarded) {
  const faults = [];
  const varying = [];
  if (![...direct.keys()].some((request) => request.startsWith("resources/read"))) faults.push("The server lists no page.");
  for (const [request, lines] of direct) {
    const { result } = JSON.parse(lines.at(-1) ?? "{}");
    if (!result || result.isError) faults.push(`${request} fails without the guard: ${lines.at(-1)?.slice(0, 300)}`);

    const texts = [direct, again, guarded].map((transcript) => transcript.get(request)?.join("\n") ?? "");
    const varies = texts[0] !== texts[1];
    if (varies) varying.push(request);
    const [first, second, through] = varies ? texts.map((text) => text.replace(/\d+(\.\d+)?/g, "0")) : texts;
    if (first !== second) faults.push(`${request} differs between two direct runs ${difference(first, second)}`);
    else if (first !== through) faults.push(`${request} differs through the guard ${difference(first, through)}`);
  }
  return { faults, varying };
}

/**
 * Shows the first place where two different texts differ.
 * @param {string} expected
 * @param {string} actual
 */
function difference(expected, actual) {
  let at = 0;
  while (expected[at] === actual[at]) at += 1;
  const excerpt = (/** @type {string} */ text) => `${JSON.stringify(text.slice(Math.max(0, at - 60), at + 340))} (${text.length} bytes)`;
  return `at byte ${at}:\n        expected ${excerpt(expected)}\n        received ${excerpt(actual)}`;
}
