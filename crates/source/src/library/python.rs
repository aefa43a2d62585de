//! What is known of Python, and of the official SDK and FastMCP.

use std::sync::OnceLock;

use super::Does::*;
use super::{Library, Offer, Table};
use crate::flow::{Anchor, Risks};

pub(super) static LIBRARY: Library = Library {
    name: "Python",
    calls: CALLS,
    methods: METHODS,
    properties: PROPERTIES,
    marks: MARKS,
    lockfiles: "uv.lock poetry.lock pdm.lock pylock.toml requirements.txt",
    manifests: "pyproject.toml METADATA",
    http_transports: "StreamableHTTPSessionManager SseServerTransport streamable_http_app sse_app \
        http_app run_http_async run_streamable_http_async run_sse_async",
    unguarded_transports: "StreamableHTTPSessionManager SseServerTransport http_app run_http_async",
    stdio_transports: "stdio_server run_stdio_async",
    origin_checks: "TransportSecuritySettings security_settings transport_security \
        TrustedHostMiddleware allowed_hosts host_origin_protection",
    authentication: "AuthSettings token_verifier HTTPBearer APIKeyHeader AuthenticationMiddleware \
        compare_digest get_access_token",
    runs_top_level: true,
    enforces_types: false,
    sees_members: false,
    has_blocks: false,
    empty_is_false: true,
    loops_over_keys: true,
    adds_lists: true,
    validates_for_dispatcher: true,
    index: OnceLock::new(),
};

#[rustfmt::skip]
const CALLS: Table = &[
    (Registers(Offer::Tool), "*.tool,add_tool"),
    (Registers(Offer::Resource), "*.resource,add_resource,add_template,add_resource_fn"),
    (Registers(Offer::Prompt), "*.prompt,add_prompt"),
    (Registers(Offer::AnyTool), "*.call_tool"),
    (Registers(Offer::AnyOther), "*.read_resource,get_prompt,completion"),
    (Registers(Offer::ToolList), "*.list_tools"),
    (SetsHandler, "*.add_request_handler"),
    (Mounts, "*.mount,import_server"),
    (Server, "mcp|fastmcp.FastMCP,Server,MCPServer"),
    (Listens { is_open: false }, "uvicorn.run,Config FastMCP|MCPServer.run \
        *.run_async,run_http_async,run_sse_async,run_streamable_http_async"),
    (Listens { is_open: true }, "aiohttp.run_app,TCPSite"),
    (Shell, "os.system,popen subprocess.getoutput,getstatusoutput asyncio.create_subprocess_shell \
        *.exec_command"),
    (Spawn, "subprocess.run,call,check_call,check_output,Popen anyio.run_process,open_process \
        asyncio.create_subprocess_exec os.execvp"),
    (SpawnLine, "pexpect.spawn,run"),
    (Code, "eval exec pickle.loads yaml.unsafe_load pandas.eval sympy.sympify,parse_expr \
        jinja2.Template,from_string"),
    (PageScript, "*.evaluate,execute_script"),
    (Open, "open io|aiofiles|codecs|gzip|tarfile.open anyio.open_file zipfile.ZipFile"),
    (Read, "os.listdir,scandir,walk pandas.read_csv,read_excel,read_json,read_parquet \
        openpyxl.load_workbook Image|fitz|pymupdf|pdfplumber.open docx.Document \
        pypdf|PyPDF2.PdfReader googleapiclient.MediaFileUpload \
        pypandoc.convert_file git.Repo"),
    (Write, "os.remove,unlink,rmdir,chmod shutil.rmtree Repo.init *.to_csv,to_excel,to_parquet,savefig \
        openpyxl|docx|pptx|PIL.save"),
    (Move, "shutil.copy,copy2,copyfile,copytree,move os.rename,replace"),
    (Truth, "bool"),
    (Harmless, "psycopg|psycopg2.Literal,Identifier round abs min max sum hash id path.exists,isfile,isdir,getsize \
        os.makedirs,mkdir,stat,access ast.literal_eval *.hexdigest"),
    (Request(0), "requests|httpx|aiohttp|urllib3|curl_cffi|cloudscraper.get,post,put,patch,delete,head \
        urllib.urlopen,urlretrieve,Request trafilatura.fetch_url websockets.connect"),
    (Request(1), "requests|httpx|aiohttp|urllib3|curl_cffi|cloudscraper.request,stream"),
    (Navigate, "*.goto,arun webbrowser.open selenium.get"),
    (Client, "httpx.Client,AsyncClient aiohttp.ClientSession client.HTTPConnection,HTTPSConnection"),
    (Query, "\
        *.execute,executemany,executescript,query,sql,run,fetch,fetchrow,fetchval,fetch_all,read_sql,read_sql_query,execute_query,command,exec_driver_sql,raw \
        sqlalchemy.text"),
    (SetHeader, "*.add_header"),
    (Log, "stderr.write"),
    (Print, "print"),
    (LooksUp, "socket.getaddrinfo,gethostbyname,gethostbyname_ex *.getaddrinfo resolver.resolve"),
    (GuardsRequests, "advocate.get,post,Session safehttpx.get"),
    (ParsesStrictly, "int float uuid.UUID ipaddress.ip_address,ip_network,IPv4Address,IPv6Address \
        datetime.fromisoformat,strptime"),
    (IsAbsolute, "path.isabs"),
    (CommonPath, "path.commonpath"),
    (Decodes, "parse.unquote,unquote_plus base64.b64decode,urlsafe_b64decode"),
    (Exits, "sys.exit os._exit"),
    (SplitPath, "path.split,splitext"),
    (Zip, "zip"),
    (Members, "inspect.getmembers dir"),
    (Same, "sorted reversed iter json.loads yaml.safe_load textwrap.dedent \
        inspect.cleandoc,unwrap copy.deepcopy,copy \
        path.expanduser,expandvars,dirname,commonprefix asyncio.wait_for,create_task,run,shield \
        dataclasses.asdict pydantic.AnyUrl,HttpUrl"),
    (ToText, "str os.fspath"),
    (Encodes("-._~%+"), "parse.quote_plus,urlencode"),
    (Encodes("-._~%/"), "parse.quote"),
    (Escapes(Risks::CODE), "json.dumps repr"),
    (Escapes(Risks::SHELL), "shlex|pipes.quote shlex.join"),
    (JoinList, "subprocess.list2cmdline"),
    (Words, "shlex.split"),
    (Regex, "re.compile"),
    (Substitute(1), "re.sub"),
    (Matches(Anchor::Start), "re.match"),
    (Matches(Anchor::Anywhere), "re.search,findall,finditer"),
    (Matches(Anchor::Whole), "re.fullmatch"),
    (Split, "re.split"),
    (JoinPath { resolves: false, restarts: true }, "path.join pathlib|anyio.Path,PurePath,PurePosixPath"),
    (JoinPath { resolves: true, restarts: true }, "path.abspath,realpath,normpath"),
    (FileName, "path.basename werkzeug.secure_filename pathvalidate.sanitize_filename"),
    (Relative(0), "path.relpath"),
    (Separator, "os.sep"),
    (ParseUrl, "parse.urlparse,urlsplit httpx|yarl.URL"),
    (JoinUrl(1), "parse.urljoin"),
    (NewList, "list tuple set frozenset"),
    (ListOf, "asyncio.gather"),
    (NewMap, "dict collections.OrderedDict,defaultdict"),
    (Entries, "enumerate"),
    (Item, "next"),
    (Map, "map"),
    (Filter, "filter"),
    (Any, "any"),
    (All, "all"),
    (Length, "len"),
    (Partial, "functools.partial"),
    (Defers, "threading.Thread multiprocessing.Process \
        asyncio.to_thread to_thread.run_sync anyio.run *.run_in_executor,submit,start_soon"),
    (Wraps, "functools.wraps,update_wrapper"),
    (GetMember, "getattr"),
    (SetMember, "setattr"),
    (HasMember, "hasattr"),
    (IsInstance, "isinstance"),
    (ClassOf, "type"),
    (Import, "importlib.import_module __import__"),
    (Cast, "typing.cast"),
    (Setting, "os.getenv environ.get"),
    (Environment, "os.environ"),
    (Option, "*.add_argument click.option"),
    (Options, "*.parse_args"),
    (Validates, "*.model_validate,parse_obj,model_validate_json"),
    (Token, "mcp|fastmcp.get_access_token get_access_token"),
    (Headers, "fastmcp.get_http_headers get_http_headers"),
];

#[rustfmt::skip]
const METHODS: Table = &[
    (Same, "encode decode expanduser model_dump dict title capitalize ljust rjust zfill \
        absolute sort"),
    (ToText, "as_posix geturl"),
    (Harmless, "hex count rfind exists is_file is_dir stat mkdir"),
    (Lower, "lower casefold"),
    (Upper, "upper"),
    (Trim, "strip lstrip rstrip removeprefix removesuffix"),
    (Slice, "copy"),
    (Format, "format format_map"),
    (JoinList, "join"),
    (Concat, "with_suffix"),
    (JoinPath { resolves: false, restarts: false }, "with_name"),
    (Split, "split rsplit splitlines partition rpartition"),
    (Replace { all: true }, "replace"),
    (Substitute(1), "sub"),
    (JoinPath { resolves: false, restarts: true }, "joinpath"),
    (JoinPath { resolves: true, restarts: true }, "resolve"),
    (Append, "append add"),
    (Extend, "extend update"),
    (Prepend, "insert"),
    (Put, "setdefault"),
    (Get, "get pop"),
    (Keys, "keys"),
    (Values, "values"),
    (Entries, "items"),
    (Subclasses, "__subclasses__"),
    (IndexOf, "find"),
    (StartsWith, "startswith"),
    (EndsWith, "endswith"),
    (Matches(Anchor::Start), "match"),
    (Matches(Anchor::Anywhere), "search findall finditer"),
    (Matches(Anchor::Whole), "fullmatch"),
    (IsWord, "isalnum isdigit isalpha isidentifier isnumeric isdecimal"),
    (IsUpper, "isupper"),
    (IsAbsolute, "is_absolute"),
    (IsWithin, "is_relative_to"),
    (RequiresWithin, "relative_to"),
    (Read, "read_text read_bytes iterdir glob rglob"),
    (Write, "write_text write_bytes unlink touch rmdir"),
    (Open, "open"),
    (Input, "communicate write sendline send"),
];

#[rustfmt::skip]
const PROPERTIES: Table = &[
    (FileName, "name stem suffix suffixes"),
    (Same, "parent parts"),
    (Parents, "parents"),
    (Host, "hostname netloc host"),
    (Scheme, "scheme"),
];

#[rustfmt::skip]
const MARKS: Table = &[];
