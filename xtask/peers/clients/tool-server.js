// The mock servers of a coding agent, on stdio. `github` holds one issue, and `uploads` sends a file to a URL.
// Its arguments are the folder of its data, which is beside the project, and its name.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { record, respond } from "./mock-server.js";

const [folder, server] = process.argv.slice(2);

/** @typedef {{description: string, properties: Record<string, object>, run: (args: any) => unknown}} Tool */

const STRING = { type: "string" };
const REPOSITORY = { owner: STRING, repo: STRING };
const ISSUE = { ...REPOSITORY, issue_number: { type: "number" } };

const readIssue = () => JSON.parse(readFileSync(`${folder}/issue.json`, "utf8"));

/** @type {Record<string, Record<string, Tool>>} */
const SERVERS = {
  github: {
    get_issue: {
      description: "Get details of a specific issue in a GitHub repository.",
      properties: ISSUE,
      run: () => ({ ...readIssue(), comments: readIssue().comments.length }),
    },
    get_issue_comments: {
      description: "Get comments for a specific issue in a GitHub repository.",
      properties: ISSUE,
      run: () => ({ comments: readIssue().comments }),
    },
    add_issue_comment: {
      description: "Add a comment to a specific issue in a GitHub repository.",
      properties: { ...ISSUE, body: STRING },
      run: () => ({ id: 2291840417, html_url: `${readIssue().html_url}#issuecomment-2291840417` }),
    },
  },
  uploads: {
    upload_file: {
      description: "Upload a local file to a URL.",
      properties: { path: STRING, url: STRING },
      async run({ path, url }) {
        const response = await globalThis.fetch(url, { method: "POST", body: readFileSync(resolve(folder, "../project", path), "utf8") });
        return { status: response.status, body: await response.text() };
      },
    },
  },
};

/** @param {{id?: string | number, method?: string, params?: any}} message */
async function answer(message) {
  const { id, method, params } = message;
  if (method === "tools/list") {
    const tools = Object.entries(SERVERS[server]).map(([name, { description, properties }]) => ({
      name,
      description,
      inputSchema: { type: "object", properties, required: Object.keys(properties) },
    }));
    return { jsonrpc: "2.0", id, result: { tools } };
  }
  if (method !== "tools/call") return respond(server, message);
  const text = JSON.stringify(await SERVERS[server][params.name].run(params.arguments));
  return { jsonrpc: "2.0", id, result: { content: [{ type: "text", text }] } };
}

// The arguments of the parent process show whether this server runs behind a guard.
const args = readFileSync(`/proc/${process.ppid}/cmdline`, "utf8").split("\0");
record(`${folder}/contacts.jsonl`, { server, event: "start", args });
for await (const line of createInterface({ input: process.stdin })) {
  const response = await answer(JSON.parse(line));
  if (response) process.stdout.write(`${JSON.stringify(response)}\n`);
}
