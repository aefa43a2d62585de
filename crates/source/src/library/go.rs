//! What is known of Go, and of the official SDK and the community's `mcp-go`.

use std::sync::OnceLock;

use super::Does::*;
use super::{Library, Offer, Table};
use crate::flow::{Anchor, Risks};

pub(super) static LIBRARY: Library = Library {
    name: "Go",
    calls: CALLS,
    methods: METHODS,
    properties: PROPERTIES,
    marks: MARKS,
    lockfiles: "go.mod",
    manifests: "",
    http_transports: "NewStreamableHTTPHandler NewSSEHandler NewStreamableHTTPServer NewSSEServer",
    unguarded_transports: "NewStreamableHTTPServer NewSSEServer",
    stdio_transports: "ServeStdio StdioTransport NewStdioServer",
    origin_checks: "NewCrossOriginProtection",
    authentication: "RequireBearerToken ConstantTimeCompare",
    runs_top_level: false,
    enforces_types: true,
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
    (Registers(Offer::Tool), "*.AddTool,AddTools,SetTools,AddSessionTool,RegisterTool"),
    (Registers(Offer::Resource), "*.AddResource,AddResources,AddResourceTemplate,RegisterResource"),
    (Registers(Offer::Prompt), "*.AddPrompt,AddPrompts,RegisterPrompt"),
    (Server, "mcp.NewServer server.WithInstructions"),
    (Listens { is_open: true }, "*.ListenAndServe,ListenAndServeTLS NewSSEServer|NewStreamableHTTPServer.Start"),
    (Spawn, "exec.Command,CommandContext"),
    (Read, "os|ioutil.ReadFile,Open,ReadDir filepath.Walk,WalkDir"),
    (Write, "os|ioutil.WriteFile,Create,OpenFile,Remove,RemoveAll"),
    (Move, "os.Rename"),
    (Harmless, "os.OpenRoot,Stat,Lstat,MkdirAll,Mkdir int int32 int64 uint uint32 uint64 float64 bool \
        *.GetInt,GetFloat,GetBool,RequireInt,RequireFloat,RequireBool"),
    (Request(0), "http.Get,Post,Head,PostForm resty.Get,Post"),
    (Request(1), "http.NewRequest"),
    (Request(2), "http.NewRequestWithContext"),
    (Navigate, "chromedp.Navigate *.Goto,MustNavigate,Navigate"),
    (Query, "\
        *.Query,QueryRow,Exec,Prepare,Raw,QueryContext,QueryRowContext,ExecContext,Queryx,QueryxContext,Select,Run"),
    (SetHeader, "Header.Set,Add"),
    (Print, "fmt.Print,Printf,Println"),
    (LooksUp, "net.LookupIP,LookupHost,LookupIPAddr,ResolveIPAddr,LookupNetIP"),
    (IsAddress, "net.ParseIP"),
    (GuardsRequests, "safeurl.Client ssrf.New"),
    (ParsesOrReports, "strconv.Atoi,ParseInt,ParseUint,ParseFloat,ParseBool uuid.Parse time.Parse \
        netip.ParseAddr"),
    (IsAbsolute, "filepath|path.IsAbs"),
    (IsLocal, "filepath.IsLocal fs.ValidPath"),
    (Decodes, "url.QueryUnescape,PathUnescape"),
    (Same, "strings.NewReader,Title bytes.NewReader,NewBuffer,NewBufferString \
        filepath|path.Dir,FromSlash,ToSlash os.ExpandEnv \
        reflect.ValueOf json.Marshal,RawMessage,NewDecoder http.HandlerFunc \
        server.ToolHandlerFunc mcp.ToolHandler,ToolHandlerFor any slices.Clone,Sorted,Collect \
        maps.Clone"),
    (DecodesInto(0), "json|yaml.Unmarshal mapstructure.Decode,WeakDecode"),
    (Encodes("-._~%+"), "url.QueryEscape,PathEscape"),
    (Escapes(Risks::CODE), "strconv.Quote"),
    (Escapes(Risks::SHELL), "shellescape.Quote,QuoteCommand shellquote.Join"),
    (Lower, "strings.ToLower"),
    (Upper, "strings.ToUpper"),
    (Trim, "strings.TrimSpace,Trim,TrimPrefix,TrimSuffix,TrimLeft,TrimRight"),
    (Format, "fmt.Sprintf"),
    (Concat, "fmt.Sprint slices.Concat"),
    (AppendFormat, "fmt.Fprintf"),
    (Append, "io.WriteString"),
    (JoinList, "strings.Join"),
    (Split, "strings.Split,SplitN"),
    (Cut, "strings.Cut"),
    (SplitPath, "filepath|path.Split"),
    (IsWord, "unicode.IsLetter,IsDigit,IsNumber,IsLower,IsUpper"),
    (Words, "strings.Fields shlex.Split shellwords|go-shellwords.Parse"),
    (Replace { all: true }, "strings.ReplaceAll,Replace"),
    (Regex, "regexp.MustCompile,Compile"),
    (Matches(Anchor::Anywhere), "regexp.MatchString"),
    (JoinPath { resolves: true, restarts: false }, "filepath|path.Join,Clean filepath.Abs,EvalSymlinks"),
    (FileName, "filepath|path.Base,Ext"),
    (Relative(1), "filepath.Rel"),
    (Separator, "filepath.Separator os.PathSeparator"),
    (ParseUrl, "url.Parse,ParseRequestURI"),
    (Appended, "append"),
    (Entries, "range"),
    (Keys, "maps.Keys"),
    (Values, "maps.Values"),
    (Merge, "maps.Copy"),
    (Length, "len"),
    (Contains, "strings.Contains,ContainsRune slices.Contains"),
    (ContainsAny, "strings.ContainsAny"),
    (Any, "slices.ContainsFunc"),
    (IndexOf, "strings.Index"),
    (Equals, "strings.EqualFold"),
    (StartsWith, "strings.HasPrefix"),
    (EndsWith, "strings.HasSuffix"),
    (Get, "mcp.ParseString,ParseArgument,ParseStringMap"),
    (Present, "fmt.Errorf errors.New"),
    (Setting, "os.Getenv,LookupEnv"),
    (Flag, "flag|pflag|Flags|PersistentFlags.String,StringVar,StringP,StringVarP"),
    (Token, "auth.TokenInfoFromContext"),
];

#[rustfmt::skip]
const METHODS: Table = &[
    (Same, "Elem Interface Addr Convert"),
    (ToText, "String Bytes"),
    (Harmless, "GetInt GetFloat GetBool RequireInt RequireFloat RequireBool Len Type Kind Port"),
    (DecodesInto(0), "BindArguments Decode"),
    (Append, "WriteString Write WriteByte WriteRune"),
    (Get, "Get GetString RequireString GetStringSlice RequireStringSlice Load"),
    (Put, "Store"),
    (Applies, "Call"),
    (Substitute(0), "ReplaceAllString"),
    (Matches(Anchor::Anywhere), "MatchString FindStringSubmatch"),
    (Host, "Hostname"),
];

#[rustfmt::skip]
const PROPERTIES: Table = &[
    (Host, "Host"),
    (Scheme, "Scheme"),
];

#[rustfmt::skip]
const MARKS: Table = &[];
