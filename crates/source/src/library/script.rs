//! What is known of JavaScript and TypeScript, of Node, and of the official SDK and FastMCP.

use std::sync::OnceLock;

use super::Does::*;
use super::{Library, Offer, Table};
use crate::flow::{Anchor, Risks};

pub(super) static LIBRARY: Library = Library {
    name: "JavaScript",
    calls: CALLS,
    methods: METHODS,
    properties: PROPERTIES,
    marks: MARKS,
    lockfiles: "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock",
    manifests: "package.json",
    http_transports: "StreamableHTTPServerTransport NodeStreamableHTTPServerTransport \
        WebStandardStreamableHTTPServerTransport SSEServerTransport createMcpHandler \
        StreamableHTTPTransport",
    unguarded_transports: "StreamableHTTPServerTransport NodeStreamableHTTPServerTransport \
        SSEServerTransport createMcpHandler StreamableHTTPTransport",
    stdio_transports: "StdioServerTransport serveStdio",
    origin_checks: "allowedOrigins allowedHosts enableDnsRebindingProtection createMcpExpressApp \
        createMcpHonoApp hostHeaderValidation localhostHostValidation",
    authentication: "requireBearerAuth timingSafeEqual bearerAuth expressjwt withMcpAuth \
        authenticate",
    runs_top_level: true,
    enforces_types: false,
    sees_members: false,
    has_blocks: true,
    empty_is_false: false,
    loops_over_keys: false,
    adds_lists: false,
    validates_for_dispatcher: false,
    index: OnceLock::new(),
};

#[rustfmt::skip]
const CALLS: Table = &[
    (Registers(Offer::Tool), "*.tool,registerTool,addTool,addTools,registerToolTask,registerAppTool \
        ext-apps.registerAppTool"),
    (Registers(Offer::Resource), "*.resource,registerResource,addResource,addResourceTemplate"),
    (Registers(Offer::Prompt), "*.prompt,registerPrompt,addPrompt"),
    (Registers(Offer::Completion), "@modelcontextprotocol.completable"),
    (SetsHandler, "*.setRequestHandler"),
    (Server, "*.McpServer,Server,FastMCP McpServer"),
    (Listens { is_open: true }, "*.listen Bun|Deno|node-server.serve"),
    (Shell, "child_process.exec,execSync shelljs.exec execa.execaCommand,execaCommandSync"),
    (Spawn, "child_process.spawn,spawnSync,execFile,execFileSync execa execa.execa,execaSync \
        cross-spawn cross-spawn.sync,spawn node-pty|Bun.spawn,spawnSync Deno.Command \
        spawn-rx.spawnPromise tinyexec.x"),
    (Code, "eval Function vm.runInNewContext,runInThisContext,runInContext,Script,compileFunction \
        run-applescript.runAppleScript"),
    (PageScript, "*.evaluate,evaluateHandle,executeScript,executeJavaScript"),
    (Read, "\
        fs|fs-extra|graceful-fs.readFile,readFileSync,createReadStream,readdir,readdirSync,readJson,readJSON,readJsonSync,opendir \
        Bun.file Deno.readTextFile,readFile xlsx|exceljs.readFile sharp"),
    (Write, "\
        fs|fs-extra|graceful-fs.writeFile,writeFileSync,appendFile,appendFileSync,createWriteStream,unlink,unlinkSync,rm,rmSync,rmdir,rmdirSync,remove,removeSync,outputFile,writeJson,writeJSON,emptyDir,truncate,chmod \
        Bun.write Deno.writeTextFile,writeFile,remove xlsx|exceljs.writeFile rimraf \
        rimraf.rimraf,sync *.toFile,saveAs"),
    (Open, "fs|fs-extra|graceful-fs.open,openSync"),
    (Move, "\
        fs|fs-extra|graceful-fs.copyFile,copyFileSync,cp,cpSync,rename,renameSync,copy,copySync,move,moveSync"),
    (Harmless, "\
        fs|fs-extra|graceful-fs.stat,statSync,lstat,lstatSync,existsSync,access,accessSync,mkdir,mkdirSync,pathExists,ensureDir \
        parseInt parseFloat Date Math.min,max,floor,round,ceil Number.parseInt,parseFloat \
        *.digest"),
    (Request(0), "fetch axios got ky needle node-fetch cross-fetch ofetch.ofetch \
        globalThis|undici|node-fetch.fetch \
        axios|got|ky|needle|superagent|undici|http|https.get,post,put,patch,delete,head,request,stream \
        jsdom.fromURL ws WebSocket ws.WebSocket"),
    (Navigate, "*.goto,navigate,loadURL"),
    (Client, "axios|ky.create got|ky.extend"),
    (Query, "\
        *.query,execute,exec,prepare,raw,unsafe,run,all,$queryRawUnsafe,$executeRawUnsafe,batch,executeQuery,runQuery"),
    (SetHeader, "*.setHeader"),
    (Log, "console.error,warn stderr.write"),
    (Print, "console.log,info,debug"),
    (LooksUp, "dns.lookup,resolve,resolve4,resolve6,resolveAny"),
    (IsAddress, "net.isIP,isIPv4,isIPv6 ipaddr.js.isValid is-ip is-ip.isIP validator.isIP"),
    (IsPrivateHost, "private-ip is-private-ip is-localhost-ip ip.isPrivate"),
    (GuardsRequests, "ssrf-req-filter \
        request-filtering-agent.useAgent,RequestFilteringHttpAgent,RequestFilteringHttpsAgent"),
    (IsWithin, "is-path-inside path-is-inside"),
    (IsAbsolute, "path.isAbsolute"),
    (IsWord, "validator.isAlphanumeric,isUUID,isNumeric uuid.validate \
        Number.isInteger,isFinite,isSafeInteger"),
    (Assert, "assert assert.ok"),
    (Truth, "Boolean"),
    (ToNumber, "Number"),
    (IsNotNumber, "isNaN Number.isNaN"),
    (Exits, "process.exit"),
    (Decodes, "decodeURIComponent decodeURI atob"),
    (SplitPath, "path.parse"),
    (Same, "encodeURI structuredClone Buffer.from JSON.parse \
        Promise.resolve,all,allSettled Object.freeze,seal util.promisify path.dirname \
        url.fileURLToPath dedent untildify __importDefault __importStar __toESM \
        _interopRequireDefault _interopRequireWildcard __name"),
    (ToText, "String"),
    (Encodes("-._~%!'()*"), "encodeURIComponent"),
    (Escapes(Risks::CODE), "JSON.stringify"),
    (Escapes(Risks::SHELL), "shell-quote.quote shell-escape shlex.quote,join"),
    (Words, "shell-quote.parse shlex.split string-argv string-argv.parseArgsStringToArgv"),
    (Format, "util.format"),
    (Regex, "RegExp"),
    (JoinPath { resolves: true, restarts: false }, "path.join,normalize fs|fs-extra|graceful-fs.realpath,realpathSync"),
    (JoinPath { resolves: true, restarts: true }, "path.resolve"),
    (FileName, "path.basename,extname sanitize-filename filenamify"),
    (Relative(1), "path.relative"),
    (Separator, "path.sep"),
    (ParseUrl, "URL url.URL,parse URL.parse"),
    (NewList, "Set Array.from"),
    (NewMap, "Map WeakMap Object.fromEntries,create"),
    (Keys, "Object.keys,getOwnPropertyNames"),
    (Values, "Object.values"),
    (Entries, "Object.entries"),
    (Merge, "Object.assign __assign __spreadValues __spreadProps"),
    (HasMember, "Object.hasOwn"),
    (Define, "Object.defineProperty"),
    (SetMember, "__publicField"),
    (Defers, "__awaiter __async setTimeout setImmediate queueMicrotask"),
    (Promises, "Promise"),
    (ExportAll, "__exportStar"),
    (TypeName, "typeof"),
    (Import, "import"),
    (Present, "Error TypeError RangeError"),
    (Environment, "process|Bun.env"),
    (Option, "commander.option,requiredOption,Option yargs.option"),
    (Options, "commander.opts yargs.argv,parse,parseSync"),
    (Validates, "*.parse,parseAsync,safeParse,safeParseAsync"),
    (Instance, "tsyringe|inversify.resolve,get"),
];

#[rustfmt::skip]
const METHODS: Table = &[
    (Same, "normalize valueOf padEnd padStart repeat reverse sort toSorted finally catch unref"),
    (ToText, "toString"),
    (Harmless, "lastIndexOf localeCompare charCodeAt codePointAt findIndex delete clear toFixed"),
    (Lower, "toLowerCase toLocaleLowerCase"),
    (Upper, "toUpperCase toLocaleUpperCase"),
    (Trim, "trim trimStart trimEnd"),
    (Slice, "slice substring substr"),
    (Concat, "concat"),
    (JoinList, "join"),
    (Split, "split"),
    (Replace { all: false }, "replace"),
    (Replace { all: true }, "replaceAll"),
    (Append, "push add"),
    (Prepend, "unshift"),
    (Splice, "splice"),
    (Put, "set"),
    (Get, "get at charAt"),
    (Keys, "keys"),
    (Values, "values"),
    (Entries, "entries"),
    (Item, "pop shift"),
    (Flatten, "flat"),
    (Each, "forEach"),
    (Map, "map"),
    (FlatMap, "flatMap"),
    (Filter, "filter"),
    (Find, "find findLast"),
    (Any, "some"),
    (All, "every"),
    (Reduce, "reduce"),
    (Then, "then"),
    (Bind, "bind"),
    (Calls(1), "call"),
    (Applies, "apply"),
    (Contains, "includes has hasOwnProperty"),
    (IndexOf, "indexOf"),
    (StartsWith, "startsWith"),
    (EndsWith, "endsWith"),
    (Matches(Anchor::Anywhere), "test match exec matchAll"),
    (Input, "write end"),
];

#[rustfmt::skip]
const PROPERTIES: Table = &[
    (Length, "length size"),
    (Host, "hostname host origin"),
    (Scheme, "protocol"),
];

#[rustfmt::skip]
const MARKS: Table = &[
    (Registers(Offer::Tool), "Tool"),
    (Registers(Offer::Resource), "Resource ResourceTemplate"),
    (Registers(Offer::Prompt), "Prompt"),
];
