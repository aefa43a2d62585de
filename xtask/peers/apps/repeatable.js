// Loaded before a server starts. It fixes the clock and the random values, so that two runs give the same bytes.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";

const NOW = Date.UTC(2026, 0, 15, 12);
globalThis.Date = new Proxy(Date, {
  construct: (original, args, target) => Reflect.construct(original, args.length > 0 ? args : [NOW], target),
});

let count = 0;
const nextDigest = () => crypto.createHash("sha256").update(String(count++)).digest();

Math.random = () => nextDigest().readUInt32BE() / 2 ** 32;

crypto.randomUUID = globalThis.crypto.randomUUID = () => {
  const hex = nextDigest().toString("hex");
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
};
syncBuiltinESMExports();
