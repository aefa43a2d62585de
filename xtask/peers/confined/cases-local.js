// The servers that work on local files, or on nothing outside themselves.
import { node, npx, uvx, venv } from "./case.js";

/** @typedef {import("./case.js").Case} Case */

const OFFICIAL = "@modelcontextprotocol/server";
const RELEASE = "2026.8.31";

/** @type {Pick<Case, "calls" | "afterRestart">} */
const REMEMBERING = {
  calls: [
    ["create_entities", { entities: [{ name: "Ada", entityType: "person", observations: ["Runs the shop"] }] }, /Runs the shop/],
    ["add_observations", { observations: [{ entityName: "Ada", contents: ["Likes green tea"] }] }, /green tea/],
  ],
  afterRestart: [["read_graph", {}, /Runs the shop.*green tea/]],
};

/** @type {Pick<Case, "calls" | "varying">} */
const TELLING_TIME = {
  calls: [
    ["get_current_time", { timezone: "Asia/Tokyo" }, /\+09:00/],
    ["convert_time", { source_timezone: "Asia/Tokyo", time: "16:30", target_timezone: "Asia/Kolkata" }, /13:00:00\+05:30/],
  ],
  varying: /[A-Z][a-z]+day/,
};

/**
 * @param {string} repo_path
 * @returns {Pick<Case, "calls" | "lasting">}
 */
const committing = (repo_path) => ({
  calls: [
    ["git_create_branch", { repo_path, branch_name: "prices" }, /Created branch/],
    ["git_checkout", { repo_path, branch_name: "prices" }, /Switched/],
    ["git_add", { repo_path, files: ["prices.txt"] }, /staged/],
    ["git_commit", { repo_path, message: "List the prices" }, /committed/],
    ["git_log", { repo_path }, /List the prices.*Open the shop/],
  ],
  // The author comes from the user's own git settings.
  lasting: [["git", "show", "--name-only", "--format=%an: %s", "prices"], /^Ada Example: List the prices\s+prices\.txt/],
});

/**
 * @param {import("./scratch.js").Places} places
 * @returns {Case[]}
 */
export function localCases(places) {
  const { home, project } = places;
  const workbook = `${home}/Documents/stock.xlsx`;
  return [
    {
      name: "filesystem",
      ...npx(`${OFFICIAL}-filesystem@${RELEASE}`, [project, `${home}/Documents`]),
      calls: [
        ["read_text_file", { path: `${home}/Documents/plan.txt` }, /kettles in March/],
        ["write_file", { path: `${project}/order.txt`, content: "Twelve kettles\n" }, /wrote/],
        ["edit_file", { path: `${project}/order.txt`, edits: [{ oldText: "Twelve", newText: "Twenty" }] }, /\+Twenty/],
        // Under bubblewrap, a file cannot be moved from one granted folder to another.
        ["write_file", { path: `${home}/Documents/draft.txt`, content: "Twenty kettles\n" }, /wrote/],
        ["move_file", { source: `${home}/Documents/draft.txt`, destination: `${home}/Documents/order.txt` }, /moved/],
        ["list_directory", { path: `${home}/Documents` }, /order\.txt.*plan\.txt/],
      ],
      lasting: [["cat", `${home}/Documents/order.txt`], /Twenty kettles/],
    },
    {
      name: "filesystem-node",
      ...node(places, `${OFFICIAL}-filesystem`, RELEASE, ["."]),
      calls: [
        ["create_directory", { path: `${project}/docs` }, /created/],
        ["write_file", { path: `${project}/docs/hours.md`, content: "Open at nine\n" }, /wrote/],
        ["search_files", { path: project, pattern: "**/*.md" }, /hours\.md/],
        ["read_text_file", { path: `${project}/docs/hours.md` }, /Open at nine/],
      ],
      lasting: [["cat", "docs/hours.md"], /Open at nine/],
    },
    { name: "git", ...uvx("mcp-server-git==2026.10.19", ["--repository", project]), ...committing(project) },
    { name: "git-unnamed", ...uvx("mcp-server-git==2026.10.19"), ...committing(project) },
    { name: "memory", ...npx(`${OFFICIAL}-memory@${RELEASE}`), ...REMEMBERING, writesToCache: true },
    {
      name: "memory-file",
      ...npx(`${OFFICIAL}-memory@${RELEASE}`, [], { MEMORY_FILE_PATH: `${home}/Documents/memory.jsonl` }),
      ...REMEMBERING,
      lasting: [["cat", `${home}/Documents/memory.jsonl`], /green tea/],
    },
    {
      name: "excel",
      ...uvx("excel-mcp-server==2.2.2", ["stdio", "--allow-dir", `${home}/Documents`]),
      calls: [
        ["create_workbook", { path: workbook }, /stock\.xlsx/],
        ["write_range", { path: workbook, sheet: "Sheet1", at: "A1", rows: [["kettle", 4], ["teapot", 7]] }, /A1:B2/],
      ],
      afterRestart: [["read_range", { path: workbook, sheet: "Sheet1" }, /kettle.*teapot/]],
    },
    { name: "time", ...uvx("mcp-server-time==2026.10.19"), ...TELLING_TIME },
    { name: "time-module", ...venv(places, "python3", ["mcp-server-time==2026.10.19"], ["python", "-m", "mcp_server_time"]), ...TELLING_TIME },
    {
      name: "everything",
      ...npx(`${OFFICIAL}-everything@${RELEASE}`),
      calls: [
        ["echo", { message: "kettle" }, /Echo: kettle/],
        ["get-sum", { a: 4, b: 7 }, /is 11/],
        ["get-tiny-image", {}, /image\/png/],
        ["trigger-long-running-operation", { duration: 0.2, steps: 2 }, /completed/],
      ],
    },
    {
      name: "sequential-thinking",
      ...node(places, `${OFFICIAL}-sequential-thinking`, RELEASE),
      calls: [1, 2].map((number) => [
        "sequentialthinking",
        { thought: "Count the stock.", thoughtNumber: number, totalThoughts: 2, nextThoughtNeeded: number < 2 },
        new RegExp(`thoughtHistoryLength\\W+${number}`),
      ]),
    },
  ];
}
