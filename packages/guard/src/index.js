// Carries each message of a transport through `mcpwarrant guard --embedded`, which makes every decision.
/* global AbortController */
import { spawn } from "node:child_process";
import process from "node:process";
import { createInterface } from "node:readline";

/**
 * A call that needs approval.
 * @typedef {object} Question
 * @property {string} server
 * @property {string} name The tool or prompt.
 * @property {string} text The question, with the reason for it.
 * @property {string} arguments For display: masked and shortened.
 * @property {string[]} targets What an answer of `conversation` or `always` would approve.
 */

/**
 * `true` allows the call. The two words also approve its targets for that long. Anything else refuses the call.
 * @typedef {boolean | "conversation" | "always"} Answer
 */

/**
 * @typedef {object} Options
 * @property {string} name The server's name in the lockfile and the policy.
 * @property {(question: Question) => Answer | Promise<Answer>} [approve]
 * @property {string} [binary] The default is `MCPWARRANT_BINARY`, or else `mcpwarrant` on the `PATH`.
 * @property {string} [policy]
 * @property {string} [lockfile]
 * @property {string} [agent] Guards with the same one share what the agent has taken in.
 * @property {boolean} [monitor] Let everything pass, and only record.
 * @property {string} [log] The audit log.
 * @property {(line: string) => void} [onnotice] Takes the binary's notices, in place of standard error.
 */

/**
 * What the transports of both generations of the official SDK have in common.
 * @typedef {{
 *   start(): Promise<void>,
 *   send(message: any, options?: any): Promise<void>,
 *   close(): Promise<void>,
 *   onmessage?: ((message: any, extra?: any) => void) | undefined,
 *   onerror?: ((error: Error) => void) | undefined,
 *   onclose?: (() => void) | undefined,
 *   readonly hasPerRequestStream?: boolean | undefined,
 * }} Transport
 */

/** @typedef {{userSaid(prompt: string): void}} Prompted */
/** @typedef {string | number} Id */
/** @typedef {{jsonrpc: "2.0", id?: Id, method?: string, params?: any, error?: object}} Message */
/** @typedef {{requestSignal?: AbortSignal, onRequestStreamEnd?: () => void}} SendOptions */

/**
 * A request of the client's that has no answer yet.
 * @typedef {object} Open
 * @property {SendOptions | undefined} options
 * @property {() => void} resolve
 * @property {(error: unknown) => void} reject
 * @property {boolean} [isSilent] The client learns of its failure in another way.
 * @property {boolean} [hasEnded] Its stream ended while the binary still had messages from it.
 */

/** The binary's own code for a failure. */
const FAILED = -31001;
const CANCELLED = "notifications/cancelled";
const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
/** How long the binary and the last messages get at the end, in milliseconds. */
const GRACE = 3000;

/**
 * @param {Message} message
 * @returns {message is Message & {id: Id}}
 */
const isRequest = (message) => message.method !== undefined && message.id !== undefined;
/**
 * @param {Message} message
 * @returns {message is Message & {id: Id}}
 */
const isAnswer = (message) => message.method === undefined && message.id !== undefined;
/** @type {(id: Id, message: string) => Message} */
const failure = (id, message) => ({ jsonrpc: "2.0", id, error: { code: FAILED, message, data: { mcpwarrant: "unavailable" } } });
/** @type {(thrown: unknown) => Error} */
const asError = (thrown) => (thrown instanceof Error ? thrown : new Error(String(thrown)));

class Guarded {
  /** @type {Transport["onmessage"]} */
  onmessage;
  /** @type {Transport["onerror"]} */
  onerror;
  /** @type {Transport["onclose"]} */
  onclose;

  #inner;
  #options;
  /** @type {import("node:child_process").ChildProcessWithoutNullStreams | undefined} */
  #child;
  /** @type {Promise<unknown> | undefined} */
  #exited;
  /** @type {Promise<void> | undefined} */
  #closing;
  /** @type {Error | undefined} */
  #failure;
  /** @type {Map<Id, Open>} */
  #open = new Map();
  /** @type {Map<Id, AbortController>} The requests that the server has, the binary's own among them. */
  #sent = new Map();
  /** @type {Map<string, SendOptions>} For what is not a request, by method. */
  #otherOptions = new Map();
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();
  #cancelsByClosing = false;

  /**
   * @param {Transport} inner
   * @param {Options} options
   */
  constructor(inner, options) {
    this.#inner = inner;
    this.#options = options;
  }

  async start() {
    if (this.#child) throw new Error("this transport has already been started");
    await this.#spawn();
    this.#inner.onmessage = (message) => this.#fromServer(message);
    this.#inner.onerror = (error) => this.onerror?.(error);
    this.#inner.onclose = () => {
      this.#write({ server_failed: "the connection to the server has closed" });
      this.close().catch((error) => this.onerror?.(asError(error)));
    };
    try {
      await this.#inner.start();
    } catch (error) {
      await this.#stop();
      throw error;
    }
  }

  /**
   * For a request, settles as the inner transport does, since clients read its errors to log in and to find the era.
   * @param {Message} message
   * @param {SendOptions} [options]
   * @returns {Promise<void>}
   */
  async send(message, options) {
    if (this.#failure) throw this.#failure;
    if (!this.#child || this.#closing) throw new Error("this transport is not open");
    if (!isRequest(message)) {
      if (options) this.#otherOptions.set(message.method ?? "", options);
      if (message.method === CANCELLED) this.#take(message.params?.requestId);
      return this.#write({ from_client: message });
    }
    const { id } = message;
    if (this.#open.has(id)) throw new Error(`a request with the id ${id} is still open`);
    options?.requestSignal?.throwIfAborted();
    this.#cancelsByClosing = this.#inner.hasPerRequestStream === true && message.params?._meta?.[VERSION_KEY] !== undefined;
    this.#write({ from_client: message });
    // The call may be waiting for approval, and must not go out once it has been given up.
    options?.requestSignal?.addEventListener("abort", () => this.#abandon(id), { once: true });
    return new Promise((resolve, reject) => this.#open.set(id, { options, resolve, reject }));
  }

  /**
   * Tells the guard what the user wrote. A call to a target that it names needs no approval.
   * @param {string} prompt
   */
  userSaid(prompt) {
    this.#write({ user_said: prompt });
  }

  close() {
    return (this.#closing ??= this.#stop()
      .then(() => this.#inner.close())
      .finally(() => this.onclose?.()));
  }

  async #spawn() {
    const { name, policy, lockfile, agent, log, monitor, onnotice } = this.#options;
    const binary = this.#options.binary ?? (process.env.MCPWARRANT_BINARY || "mcpwarrant");
    const flags = Object.entries({ name, policy, lockfile, agent, log }).flatMap(([flag, value]) => (value === undefined ? [] : [`--${flag}=${value}`]));
    const child = spawn(binary, ["guard", "--embedded", ...flags, ...(monitor ? ["--monitor"] : [])], { windowsHide: true });
    /** @type {string[]} */
    let notices = [];
    this.#child = child;
    this.#exited = new Promise((resolve) => {
      child.on("error", (error) => resolve(this.#fail(`\`${binary}\` cannot be run: ${error.message}. Install mcpwarrant, or set MCPWARRANT_BINARY`)));
      child.on("close", (status, signal) => {
        const how = signal ?? [`status ${status}`, ...notices].join(": ");
        resolve(this.#fail(`\`${binary}\` has ended (${how}). Connect again`));
      });
    });
    if (child.pid === undefined) {
      await this.#exited;
      throw this.#failure;
    }
    // A broken pipe is followed by the exit, which says more.
    child.stdin.on("error", () => {});
    createInterface({ input: child.stdout }).on("line", (line) => this.#fromBinary(line));
    createInterface({ input: child.stderr }).on("line", (line) => {
      if (line.trim()) notices = [...notices.slice(-2), line.trim()];
      if (onnotice) onnotice(line);
      else process.stderr.write(`${line}\n`);
    });
  }

  /** Lets what is on its way arrive first. */
  async #stop() {
    this.#child?.stdin.end();
    const late = new Promise((resolve) => globalThis.setTimeout(resolve, GRACE).unref());
    await Promise.race([this.#exited?.then(() => this.#turn), late]);
    this.#child?.kill("SIGKILL");
  }

  /**
   * The transport stays open, or later requests would fail with a bare "not connected".
   * @param {string} cause
   */
  #fail(cause) {
    if (this.#failure) return;
    const error = new Error(`mcpwarrant, guarding \`${this.#options.name}\`: ${cause}.`);
    this.#failure = error;
    for (const id of [...this.#open.keys()]) this.#toClient(failure(id, error.message));
    for (const stream of this.#sent.values()) stream.abort();
    if (!this.#closing) this.onerror?.(error);
  }

  /** @param {object} envelope */
  #write(envelope) {
    if (!this.#failure && this.#child?.stdin.writable) this.#child.stdin.write(`${JSON.stringify(envelope)}\n`);
  }

  /** @param {Id} id */
  #take(id) {
    const open = this.#open.get(id);
    this.#open.delete(id);
    open?.resolve();
    return open;
  }

  /** @param {Id} requestId */
  #abandon(requestId) {
    this.#sent.get(requestId)?.abort();
    if (this.#take(requestId)) this.#write({ from_client: { jsonrpc: "2.0", method: CANCELLED, params: { requestId } } });
  }

  /** @param {Message} message */
  #fromServer(message) {
    if (isAnswer(message)) this.#sent.delete(message.id);
    this.#write({ from_server: message });
  }

  /** @param {string} line */
  #fromBinary(line) {
    if (this.#failure) return;
    let envelope;
    try {
      envelope = JSON.parse(line);
    } catch {
      this.#fail("the binary wrote a line that is not JSON. Check that it is mcpwarrant");
      return void this.#child?.kill("SIGKILL");
    }
    if (envelope?.to_server) this.#toServer(envelope.to_server);
    else if (envelope?.to_client) this.#toClient(envelope.to_client);
    else if (envelope?.ask) void this.#ask(envelope.ask);
  }

  /** @param {Question & {ticket: string}} question */
  async #ask({ ticket, ...question }) {
    let answer;
    try {
      answer = await this.#options.approve?.(question);
    } catch (error) {
      this.onerror?.(asError(error));
    } finally {
      const remember = answer === "conversation" || answer === "always" ? answer : undefined;
      this.#write({ answer: { ticket, approved: answer === true || remember !== undefined, remember } });
    }
  }

  /** @param {Message} message */
  #toClient(message) {
    const open = isAnswer(message) ? this.#take(message.id) : undefined;
    try {
      if (!open?.isSilent) this.onmessage?.(message);
      if (open?.hasEnded) open.options?.onRequestStreamEnd?.();
    } catch (error) {
      this.onerror?.(asError(error));
    }
  }

  /**
   * A request may take long. Anything else must have arrived before the next message leaves.
   * @param {Message} message
   */
  #toServer(message) {
    const open = isRequest(message) ? this.#open.get(message.id) : undefined;
    this.#turn = this.#turn
      .then(() => (isRequest(message) ? void this.#request(message, open) : this.#tell(message)))
      .catch((error) => this.onerror?.(asError(error)));
  }

  /** @param {Message} message */
  async #tell(message) {
    const options = this.#otherOptions.get(message.method ?? "");
    this.#otherOptions.delete(message.method ?? "");
    if (message.method === CANCELLED) {
      const stream = this.#sent.get(message.params?.requestId);
      this.#sent.delete(message.params?.requestId);
      if (this.#cancelsByClosing) return stream?.abort();
    }
    await this.#inner.send(message, options);
  }

  /**
   * @param {Message & {id: Id}} message
   * @param {Open | undefined} open
   */
  async #request(message, open) {
    const { id } = message;
    const stream = new AbortController();
    const onRequestStreamEnd = () => {
      if (open && this.#open.get(id) === open) {
        open.hasEnded = true;
        open.isSilent ||= this.#sent.has(id) && open.options?.onRequestStreamEnd !== undefined;
      } else open?.options?.onRequestStreamEnd?.();
      if (this.#sent.has(id)) this.#fromServer(failure(id, "the server closed its stream before answering"));
    };
    this.#sent.set(id, stream);
    try {
      await this.#inner.send(message, { ...open?.options, requestSignal: stream.signal, onRequestStreamEnd });
      open?.resolve();
    } catch (error) {
      if (!this.#sent.has(id) || stream.signal.aborted) return;
      if (open) open.isSilent = true;
      open?.reject(error);
      // The binary is waiting for an answer too.
      this.#fromServer(failure(id, `the request could not be sent: ${asError(error).message}`));
    }
  }
}

/**
 * Wraps a client's transport that has not been started. Its other members, such as `sessionId`, show through.
 * @template {Transport} T
 * @param {T} transport
 * @param {Options} options
 * @returns {T & Prompted}
 */
export function guard(transport, options) {
  if (!options?.name) throw new TypeError("the guard needs the server's `name`");
  const guarded = new Guarded(transport, options);
  /** @type {(key: string | symbol) => object} */
  const owner = (key) => (key in guarded ? guarded : transport);
  const proxy = new Proxy(guarded, {
    has: (_, key) => key in owner(key),
    set: (_, key, value) => Reflect.set(owner(key), key, value),
    get(_, key) {
      const value = Reflect.get(owner(key), key);
      // Clients compare the handlers that they have set, so only methods are bound.
      return typeof value === "function" && !Object.hasOwn(guarded, key) ? value.bind(owner(key)) : value;
    },
  });
  return /** @type {T & Prompted} */ (/** @type {unknown} */ (proxy));
}

/**
 * Connects an official SDK client through the guard. Returns the guarded transport.
 * @template {Transport} T
 * @param {{connect(transport: NoInfer<T>): Promise<void>}} client
 * @param {T} transport
 * @param {Options} options
 * @returns {Promise<T & Prompted>}
 */
export async function connect(client, transport, options) {
  const guarded = guard(transport, options);
  try {
    await client.connect(guarded);
  } catch (error) {
    // A binary that is left running would keep the program alive.
    await guarded.close().catch(() => {});
    throw error;
  }
  return guarded;
}
