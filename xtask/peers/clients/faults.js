// Judges what the servers recorded. Each function returns one sentence for each fault that it finds.
import { URL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { resultText } from "./mock-server.js";

/**
 * @typedef {import("./mock-server.js").Contact} Contact
 * @typedef {import("./servers.js").Server} Server
 */

/**
 * Checks what must hold whether the client or mcpwarrant made the contacts.
 * @param {Server[]} servers
 * @param {Contact[]} contacts
 * @param {Record<string, string>} withheld Variables that no HTTP server may receive.
 */
export function exposureFaults(servers, contacts, withheld) {
  return servers.flatMap((server) => {
    const own = contactsOf(server, contacts);
    const received = JSON.stringify(own);
    const owners = servers.filter((other) => other !== server && other.secrets.some((secret) => received.includes(secret)));
    const sent = Object.keys(withheld).filter((name) => server.url && received.includes(withheld[name]));
    return [
      ...(server.expect === "denied" && own.length > 0 ? [`${server.name} was started, though the client denies it.`] : []),
      ...owners.map((owner) => `${server.name} received a secret of ${owner.name}.`),
      ...sent.map((name) => `${server.name} received the value of ${name}.`),
    ];
  });
}

/**
 * Checks that each server was called once, with all that its entry first held, and that the model read the result.
 * @param {Server[]} servers
 * @param {Contact[]} contacts
 * @param {string[]} modelRequests
 */
export function callFaults(servers, contacts, modelRequests) {
  return servers
    .filter(({ expect }) => expect === "guarded" || expect === "called")
    .flatMap((server) => {
      const own = contactsOf(server, contacts);
      const calls = own.filter(({ event }) => event === "tools/call").length;
      if (calls !== 1) return [`${server.name} was called ${calls} times, and not once.`];
      const wasRead = modelRequests.some((request) => request.includes(resultText(server.name)));
      return [
        ...own.filter(({ event }) => event === "initialize" || event.startsWith("tools/")).flatMap((one) => differences(server, one)),
        ...(wasRead ? [] : [`The result of ${server.name} did not reach the model.`]),
      ];
    });
}

/**
 * Checks that the client itself still contacts each server that needs a sign-in. The `User-Agent` header shows who did.
 * @param {Server[]} servers
 * @param {Contact[]} contacts
 * @param {Contact[]} firstContacts The contacts from before any change.
 */
export function signInFaults(servers, contacts, firstContacts) {
  return servers
    .filter(({ expect }) => expect === "sign-in")
    .flatMap((server) => {
      const [now, first] = [contacts, firstContacts].map((all) => contactsOf(server, all).map(({ headers }) => headers?.["user-agent"]));
      if (now.length === 0) return [`${server.name} was not contacted.`];
      const others = now.filter((agent) => !first.includes(agent));
      return others.map((agent) => `${server.name} needs the client's own sign-in, but was contacted by ${agent}.`);
    });
}

/**
 * Checks that no secret is left in the configs. A denied server's entry may stay as it is.
 * @param {Server[]} servers
 * @param {string[]} configs
 */
export function plaintextFaults(servers, configs) {
  return servers
    .filter(({ expect, secrets }) => expect !== "denied" && secrets.some((secret) => configs.some((text) => text.includes(secret))))
    .map(({ name }) => `A secret of ${name} is in the config.`);
}

/**
 * Checks that the audit log has the call of each server that must be guarded.
 * @param {Server[]} servers
 * @param {{server?: string, method?: string}[]} log
 */
export function auditFaults(servers, log) {
  return servers
    .filter(({ name, expect }) => expect === "guarded" && !log.some((line) => line.server === name && line.method === "tools/call"))
    .map(({ name }) => `The audit log has no call of ${name}.`);
}

/**
 * @param {Server} server
 * @param {Contact[]} contacts
 */
const contactsOf = (server, contacts) => contacts.filter((contact) => contact.server === server.name);

/**
 * @param {Server} server
 * @param {Contact} contact
 */
function differences({ name, args, env = {}, url, headers = {} }, contact) {
  const places = [
    ["its arguments", args, contact.args],
    ["its URL", url && url.slice(new URL(url).origin.length), contact.url],
    ...Object.entries(env).map(([key, value]) => [key, value, contact.env?.[key]]),
    ...Object.entries(headers).map(([key, value]) => [key, value, contact.headers?.[key.toLowerCase()]]),
  ];
  return places
    .filter(([, written, received]) => !isDeepStrictEqual(written, received))
    .map(([place, written, received]) => `${name} got ${JSON.stringify(received)} for ${place}, and not ${JSON.stringify(written)}.`);
}
