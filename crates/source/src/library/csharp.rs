//! What is known of C# and .NET, and of the official SDK.

use std::sync::OnceLock;

use super::Does::*;
use super::{Library, Offer, Table};
use crate::flow::{Anchor, Risks};

pub(super) static LIBRARY: Library = Library {
    name: "C#",
    calls: CALLS,
    methods: METHODS,
    properties: PROPERTIES,
    marks: MARKS,
    lockfiles: "packages.lock.json",
    manifests: ".csproj Directory.Packages.props",
    http_transports: "MapMcp WithHttpTransport",
    unguarded_transports: "",
    stdio_transports: "WithStdioServerTransport",
    origin_checks: "UseHostFiltering AllowedHosts",
    authentication: "RequireAuthorization AddAuthentication AddJwtBearer FixedTimeEquals",
    runs_top_level: false,
    enforces_types: true,
    sees_members: true,
    has_blocks: true,
    empty_is_false: false,
    loops_over_keys: false,
    adds_lists: false,
    validates_for_dispatcher: false,
    index: OnceLock::new(),
};

#[rustfmt::skip]
const CALLS: Table = &[
    (Registers(Offer::Tool), "McpServerTool.Create"),
    (Registers(Offer::Resource), "McpServerResource.Create"),
    (Registers(Offer::Prompt), "McpServerPrompt.Create"),
    (Registers(Offer::AnyTool), "*.WithCallToolHandler"),
    (Registers(Offer::AnyOther), "*.WithReadResourceHandler,WithGetPromptHandler,WithCompleteHandler"),
    (Registers(Offer::ToolList), "*.WithListToolsHandler"),
    (Server, "McpServerHandlers ToolsCapability McpServerOptions"),
    (Listens { is_open: false }, "*.UseUrls WebApplication.Run,RunAsync"),
    (Listens { is_open: true }, "*.ListenAnyIP"),
    (SpawnLine, "ProcessStartInfo Process Process.Start Diagnostics.ProcessStartInfo,Process"),
    (Code, "CSharpScript.EvaluateAsync,RunAsync PowerShell.AddScript"),
    (PageScript, "*.EvaluateAsync,ExecuteScript"),
    (Read, "\
        File.ReadAllText,ReadAllTextAsync,ReadAllBytes,ReadAllBytesAsync,ReadAllLines,ReadAllLinesAsync,ReadLines,OpenRead,OpenText \
        Directory.GetFiles,GetDirectories,EnumerateFiles StreamReader"),
    (Write, "\
        File.WriteAllText,WriteAllTextAsync,WriteAllBytes,WriteAllBytesAsync,WriteAllLines,WriteAllLinesAsync,AppendAllText,AppendAllTextAsync,Create,CreateText,OpenWrite,Delete \
        Directory.Delete StreamWriter"),
    (Open, "FileStream File.Open"),
    (Move, "File|Directory.Copy,Move"),
    (Harmless, "File|Directory.Exists,CreateDirectory Convert.ToInt32,ToInt64,ToBoolean,ToDouble"),
    (Request(0), "\
        HttpClient|CreateClient.GetAsync,GetStringAsync,GetStreamAsync,GetByteArrayAsync,PostAsync,PutAsync,DeleteAsync,GetFromJsonAsync,PostAsJsonAsync"),
    (Request(1), "HttpRequestMessage"),
    (Navigate, "*.GotoAsync,GoToAsync,GoToUrl"),
    (Query, "SqlCommand NpgsqlCommand SqliteCommand SQLiteCommand MySqlCommand OracleCommand \
        SqlDataAdapter \
        *.Query,QueryAsync,Execute,ExecuteAsync,ExecuteSqlRaw,ExecuteSqlRawAsync,FromSqlRaw,ExecuteQuery,ExecuteQueryAsync,CreateCommand"),
    (Log, "Error.WriteLine"),
    (Print, "Console.WriteLine,Write"),
    (LooksUp, "Dns.GetHostAddresses,GetHostAddressesAsync,GetHostEntry,GetHostEntryAsync"),
    (IsAddress, "IPAddress.TryParse"),
    (ParsesStrictly, "int|long|double|bool|Guid|Enum|DateTime|IPAddress.Parse"),
    (IsWord, "int|long|double|Guid|Enum.TryParse char.IsLetterOrDigit,IsDigit,IsLetter"),
    (IsAbsolute, "Path.IsPathRooted,IsPathFullyQualified"),
    (Decodes, "Uri.UnescapeDataString"),
    (Same, "Task|ValueTask.FromResult JsonSerializer.Deserialize JsonConvert.DeserializeObject \
        Path.GetDirectoryName,ChangeExtension Environment.ExpandEnvironmentVariables \
        "),
    (Encodes("-._~%+"), "Uri.EscapeDataString WebUtility|HttpUtility.UrlEncode"),
    (Escapes(Risks::CODE), "JsonSerializer.Serialize"),
    (Format, "string|String.Format"),
    (Concat, "string|String.Concat"),
    (JoinList, "string|String.Join"),
    (IsEmpty, "string|String.IsNullOrEmpty,IsNullOrWhiteSpace"),
    (Equals, "string|String.Equals"),
    (Regex, "Regex"),
    (Matches(Anchor::Anywhere), "Regex.IsMatch,Match"),
    (ReplacePattern, "Regex.Replace"),
    (JoinPath { resolves: false, restarts: true }, "Path.Combine FileInfo DirectoryInfo"),
    (JoinPath { resolves: false, restarts: false }, "Path.Join"),
    (JoinPath { resolves: true, restarts: true }, "Path.GetFullPath"),
    (FileName, "Path.GetFileName,GetFileNameWithoutExtension,GetExtension"),
    (Relative(1), "Path.GetRelativePath"),
    (Separator, "Path.DirectorySeparatorChar"),
    (ParseUrl, "Uri"),
    (ParseUrlInto, "Uri.TryCreate"),
    (NewList, "List HashSet StringBuilder"),
    (NewMap, "Dictionary ConcurrentDictionary"),
    (Defers, "Task.Run"),
    (Setting, "Environment.GetEnvironmentVariable"),
];

#[rustfmt::skip]
const METHODS: Table = &[
    (Same, "ToList ToArray AsSpan ConfigureAwait GetAwaiter GetResult OrderBy Distinct GetString \
        Deserialize"),
    (ToText, "ToString"),
    (Harmless, "GetInt32 GetInt64 GetBoolean GetDouble LastIndexOf"),
    (Lower, "ToLower ToLowerInvariant"),
    (Upper, "ToUpper ToUpperInvariant"),
    (Trim, "Trim TrimStart TrimEnd"),
    (Slice, "Substring"),
    (Concat, "Concat"),
    (Split, "Split"),
    (Replace { all: true }, "Replace"),
    (Append, "Append AppendLine"),
    (AppendFormat, "AppendFormat"),
    (Put, "Add TryAdd"),
    (Extend, "AddRange"),
    (Get, "GetValueOrDefault GetProperty"),
    (TryGet, "TryGetValue TryGetProperty"),
    (Each, "ForEach"),
    (Map, "Select"),
    (FlatMap, "SelectMany"),
    (Filter, "Where"),
    (Find, "FirstOrDefault First SingleOrDefault Find"),
    (IndexBy, "ToDictionary"),
    (Any, "Any"),
    (All, "All"),
    (Calls(0), "Invoke"),
    (Equals, "Equals"),
    (Contains, "Contains ContainsKey"),
    (IndexOf, "IndexOf"),
    (StartsWith, "StartsWith"),
    (EndsWith, "EndsWith"),
    (Matches(Anchor::Anywhere), "IsMatch Match"),
    (Input, "Write WriteLine WriteAsync WriteLineAsync"),
];

#[rustfmt::skip]
const PROPERTIES: Table = &[
    (Length, "Length Count"),
    (Keys, "Keys"),
    (Values, "Values"),
    (Same, "FullName Result AbsoluteUri"),
    (Host, "Host DnsSafeHost Authority"),
    (Scheme, "Scheme"),
];

#[rustfmt::skip]
const MARKS: Table = &[
    (Registers(Offer::Tool), "Tool McpToolTrigger"),
    (Registers(Offer::Resource), "McpServerResource"),
    (Registers(Offer::Prompt), "McpServerPrompt"),
];
