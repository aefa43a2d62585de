// A mock server on stdio. Its arguments are the record file, its name, and then anything.
import process from "node:process";
import { createInterface } from "node:readline";
import { record, respond } from "./mock-server.js";

const [file, server, ...args] = process.argv.slice(2);

record(file, { server, event: "start", args, env: process.env });
for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  record(file, { server, event: message.method, args, env: process.env });
  const response = respond(server, message);
  if (response) process.stdout.write(`${JSON.stringify(response)}\n`);
}
