// All the servers. Each entry is written as the server's own README has it, with a pinned release.
import { apiCases } from "./cases-api.js";
import { databaseCases } from "./cases-databases.js";
import { localCases } from "./cases-local.js";
import { webCases } from "./cases-web.js";

/** @param {import("./scratch.js").Places} places */
export const cases = (places) => [localCases, databaseCases, webCases, apiCases].flatMap((group) => group(places));
