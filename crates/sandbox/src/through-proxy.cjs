// Sends each TCP connection of a confined Node process through the sandbox's proxy, since Node ignores HTTP_PROXY.
// The sandbox is secure without this script. It lets a server reach the allowed hosts, and reveals which it tried.
"use strict";

const net = require("node:net");
const process = require("node:process");
const { URL } = require("node:url");

const connect = net.Socket.prototype.connect;
const proxyPort = Number(new URL(process.env.HTTP_PROXY ?? "http://unset").port);

/** @type {(port: number) => net.Socket} */
const toLoopback = (port) => Reflect.apply(connect, new net.Socket(), [{ host: "127.0.0.1", port }]);

/** @type {(one: net.Socket, other: net.Socket) => void} */
const join = (one, other) => {
  other.unref().on("error", () => one.destroy());
  one.on("close", () => other.destroy()).pipe(other).pipe(one);
};

/** @type {(client: net.Socket, host: string, port: number) => void} */
const tunnel = (client, host, port) => {
  client.unref().on("error", () => client.destroy());
  const proxy = toLoopback(proxyPort).on("error", () => client.destroy());
  proxy.write(`CONNECT ${host.includes(":") ? `[${host}]` : host}:${port} HTTP/1.1\r\n\r\n`);
  proxy.once("data", (answer) => {
    if (answer.includes(" 200 OK\r\n")) {
      client.write(answer.subarray(answer.indexOf("\r\n\r\n") + 4));
      join(client, proxy);
    } else if (["localhost", "127.0.0.1", "::1"].includes(host)) {
      // It may be calling a listener of its own.
      join(client, toLoopback(port));
    } else {
      client.resetAndDestroy();
    }
  });
};

/** @type {(this: net.Socket, ...args: unknown[]) => net.Socket} */
function connectThroughProxy(...args) {
  const [options, listener] = Array.isArray(args[0]) ? args[0] : Reflect.get(net, "_normalizeArgs")(args);
  if (!proxyPort || options.path || Number(options.port) === proxyPort) {
    return Reflect.apply(connect, this, args);
  }
  // TLS takes the socket over at once, so the tunnel is opened by a relay in between.
  const relay = net.createServer((client) => {
    relay.close();
    tunnel(client, options.host ?? "localhost", Number(options.port));
  });
  const { port } = /** @type {net.AddressInfo} */ (relay.unref().listen(0).address());
  return Reflect.apply(connect, this, [{ ...options, host: "127.0.0.1", port, family: 4 }, listener]);
}

net.Socket.prototype.connect = connectThroughProxy;
