//! What is known of Rust, and of the official SDK, `rmcp`, and `rust-mcp-sdk`.

use std::sync::OnceLock;

use super::Does::*;
use super::{Library, Offer, Table};
use crate::flow::{Anchor, Risks};

pub(super) static LIBRARY: Library = Library {
    name: "Rust",
    calls: CALLS,
    methods: METHODS,
    properties: PROPERTIES,
    marks: MARKS,
    lockfiles: "Cargo.lock",
    manifests: "Cargo.toml",
    http_transports: "StreamableHttpService SseServer HyperServerOptions",
    unguarded_transports: "SseServer",
    stdio_transports: "stdio StdioTransport",
    origin_checks: "allowed_hosts allowed_origins with_allowed_hosts with_allowed_origins \
        dns_rebinding_protection",
    authentication: "AUTHORIZATION ValidateRequestHeaderLayer ct_eq",
    runs_top_level: false,
    enforces_types: true,
    sees_members: false,
    has_blocks: true,
    empty_is_false: false,
    loops_over_keys: false,
    adds_lists: true,
    validates_for_dispatcher: false,
    index: OnceLock::new(),
};

#[rustfmt::skip]
const CALLS: Table = &[
    (Registers(Offer::Tool), "ToolRoute.new,new_dyn *.register_tool,with_tool"),
    (Listens { is_open: false }, "TcpListener.bind SseServer.serve"),
    (Spawn, "Command.new duct.cmd"),
    (Read, "fs.read,read_to_string,read_dir File.open WalkDir.new"),
    (Write, "fs.write,remove_file,remove_dir,remove_dir_all File.create,create_new OpenOptions.open"),
    (Move, "fs.copy,rename"),
    (Harmless, "fs.metadata,create_dir_all,create_dir,try_exists"),
    (Request(0), "reqwest|ureq|Client.get,post,put,patch,delete,head"),
    (Request(1), "reqwest|Client.request"),
    (Navigate, "*.goto,navigate_to"),
    (Query, "sqlx.query,query_as,query_scalar,raw_sql diesel.sql_query \
        *.execute,execute_batch,prepare,query,query_row,query_one,simple_query,batch_execute"),
    (SetHeader, "reqwest.header"),
    (Log, "eprintln info debug warn error trace"),
    (Print, "println print"),
    (LooksUp, "net.lookup_host *.lookup_ip"),
    (ParsesStrictly, "Uuid.parse_str IpAddr.from_str"),
    (Decodes, "urlencoding.decode"),
    (Same, "\
        Arc|Rc|Box|Mutex|RwLock|RefCell|Cow|Value|OsString|OsStr.new,from,pin,clone,Borrowed,Owned,Object,String \
        serde_json.from_value,from_str,from_slice,to_value Ok Some shellexpand.tilde \
        String.from_utf8,from_utf8_lossy"),
    (ToText, "String.from"),
    (NewText, "String.new,with_capacity"),
    (Encodes("-._~%+"), "urlencoding.encode percent_encoding.utf8_percent_encode"),
    (Escapes(Risks::CODE), "serde_json.to_string"),
    (Escapes(Risks::SHELL), "shell_escape.escape shlex.try_quote,quote shell_words.quote,join"),
    (Words, "shlex|shell_words.split"),
    (Regex, "Regex.new"),
    (JoinPath { resolves: false, restarts: true }, "Path|PathBuf.new,from"),
    (JoinPath { resolves: true, restarts: true }, "fs|dunce.canonicalize"),
    (Separator, "path.MAIN_SEPARATOR"),
    (ParseUrl, "Url.parse"),
    (NewList, "Vec|HashSet|BTreeSet|VecDeque.new,with_capacity,from"),
    (NewMap, "HashMap|BTreeMap|Map|IndexMap.new,with_capacity,from"),
    (Defers, "tokio|task|thread.spawn,spawn_blocking,block_in_place Lazy|LazyLock.new"),
    (Cast, "time.timeout"),
    (Setting, "env.var,var_os"),
];

#[rustfmt::skip]
const METHODS: Table = &[
    (Same, "clone cloned copied to_owned into as_ref as_str as_deref as_mut as_path as_slice \
        as_bytes as_array as_object to_vec to_path_buf iter into_iter iter_mut collect ok ok_or \
        ok_or_else map_err context with_context lock read await boxed borrow chars lines parent \
        try_into parse components take skip rev"),
    (ToText, "to_string to_str to_string_lossy display as_os_str"),
    (Harmless, "as_i64 as_u64 as_f64 as_bool exists is_file is_dir metadata count port"),
    (Lower, "to_lowercase to_ascii_lowercase"),
    (Upper, "to_uppercase to_ascii_uppercase"),
    (Trim, "trim trim_start trim_end trim_matches trim_start_matches trim_end_matches"),
    (Concat, "chain"),
    (JoinListOrPath, "join"),
    (Split, "split splitn rsplit split_once"),
    (Words, "split_whitespace"),
    (Replace { all: true }, "replace"),
    (Substitute(0), "replace_all"),
    (JoinPath { resolves: true, restarts: true }, "canonicalize"),
    (FileName, "file_name file_stem extension"),
    (Host, "host_str host domain"),
    (Scheme, "scheme"),
    (Append, "push push_str push_back"),
    (Extend, "extend extend_from_slice append"),
    (Put, "insert"),
    (Get, "get get_mut remove"),
    (Keys, "keys"),
    (Values, "values into_values"),
    (Entries, "enumerate"),
    (Item, "next first last pop"),
    (Flatten, "flatten"),
    (Length, "len"),
    (IsEmpty, "is_empty"),
    (Each, "for_each"),
    (Map, "map"),
    (FlatMap, "flat_map filter_map"),
    (Filter, "filter"),
    (Find, "find"),
    (Any, "any is_some_and is_ok_and"),
    (All, "all"),
    (Or, "unwrap_or unwrap_or_else unwrap_or_default or or_else get_or_init"),
    (Unwrap, "unwrap expect"),
    (IsMissing, "is_none is_err"),
    (IsPresent, "is_some is_ok"),
    (Then, "and_then"),
    (Equals, "eq eq_ignore_ascii_case"),
    (Contains, "contains contains_key"),
    (StartsWith, "starts_with"),
    (EndsWith, "ends_with"),
    (Matches(Anchor::Anywhere), "is_match captures"),
    (IsWord, "is_alphanumeric is_ascii_alphanumeric is_ascii_digit is_alphabetic is_ascii_alphabetic \
        is_ascii_hexdigit is_ascii_lowercase"),
    (IsAbsolute, "is_absolute"),
    (RequiresWithin, "strip_prefix"),
    (LooksUp, "to_socket_addrs socket_addrs"),
    (AddWords, "arg args"),
    (Input, "write_all write"),
];

#[rustfmt::skip]
const PROPERTIES: Table = &[];

#[rustfmt::skip]
const MARKS: Table = &[
    (Registers(Offer::Tool), "tool mcp_tool"),
    (Registers(Offer::Prompt), "prompt"),
    (Registers(Offer::AnyTool), "call_tool handle_call_tool_request"),
    (Registers(Offer::AnyOther), "read_resource get_prompt complete handle_read_resource_request handle_get_prompt_request"),
    (Registers(Offer::ToolList), "list_tools handle_list_tools_request"),
];
