//! Recognises sinks, which are the library calls where a tainted value can do harm, and records each [`Hit`].

use std::rc::Rc;

use mcpwarrant_analysis::{Argument, Role};
use mcpwarrant_redact::secret::{is_secret_name, name_words};

use super::Flow;
use super::calls::Args;
use super::guards::{is_open_ended, test};
use super::value::{Piece, Risks, Step, Taint, TaintKind, Value};
use crate::project::Binding;
use crate::scopes::ExprRef;
use crate::syntax::{Kind, Language};
use crate::tools::{ArgStyle, Tool};
use crate::words::has_word;

const MAX_HITS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sink {
    Shell,
    /// The caller names the program.
    Program,
    Code,
    /// The value can be read as an option. `is_dangerous` is set if the program has options that run or write something.
    Option {
        is_dangerous: bool,
    },
    Sql,
    /// `is_below` is set if the value is appended to a folder of the server's, and unset if it is the whole path.
    Path {
        writes: bool,
        is_below: bool,
    },
    /// A path check can be bypassed, for this reason.
    WeakCheck(&'static str),
    Url,
    Forwarded,
    Logged(TaintKind),
    Stdout,
}

pub(crate) struct Hit<'a> {
    pub sink: Sink,
    /// Where the fix goes.
    pub at: ExprRef<'a>,
    pub tool: Rc<str>,
    pub argument: Rc<str>,
    pub trail: Option<Rc<Step<'a>>>,
    /// Whether a schema that we cannot read may forbid a hostile value.
    pub is_unsure: bool,
}

impl<'a> Hit<'a> {
    /// Returns the steps that the value took, from the sink back to its source.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step<'a>> {
        std::iter::successors(self.trail.as_deref(), |step| step.before.as_deref())
    }
}

const SHELLS: &str = "child_process.exec child_process.execSync os.system os.popen subprocess.getoutput subprocess.getstatusoutput \
                      asyncio.create_subprocess_shell asyncio.subprocess.create_subprocess_shell shelljs.exec";
/// These functions take a program and a list of arguments.
const SPAWNS: &str = "child_process.spawn child_process.spawnSync child_process.execFile child_process.execFileSync execa execa.execa \
                      execa.execaSync cross-spawn cross-spawn.sync cross-spawn.spawn node-pty.spawn";
/// These functions take the whole command as one list.
const RUNS: &str = "subprocess.run subprocess.call subprocess.check_call subprocess.check_output subprocess.Popen anyio.run_process Bun.spawn";
/// These functions take each word of the command as a separate argument.
const COMMANDS: &str =
    "exec.Command asyncio.create_subprocess_exec asyncio.subprocess.create_subprocess_exec";
const CODE: &str = "eval exec Function vm.runInNewContext vm.runInThisContext vm.runInContext vm.Script";
const QUERIES: &str = "query execute executemany executescript exec prepare raw unsafe $queryRawUnsafe $executeRawUnsafe run all get fetch \
                       fetchrow fetchval fetch_all sql text read_sql read_sql_query Query QueryRow Exec Prepare Raw QueryContext QueryRowContext ExecContext";
const SQL_WORDS: [(&str, &str); 12] = [
    ("SELECT", "FROM"),
    ("INSERT", "INTO"),
    ("UPDATE", "SET"),
    ("DELETE", "FROM"),
    ("PRAGMA", ""),
    ("DESCRIBE", ""),
    ("SHOW", ""),
    ("CREATE", ""),
    ("DROP", ""),
    ("ALTER", ""),
    ("EXPLAIN", ""),
    ("MATCH", "RETURN"),
];
const SQL_CATALOGS: [&str; 3] = ["sqlite_master", "sqlite_schema", "information_schema"];
const FILE_MODULES: &str = "fs fs.promises fs-extra graceful-fs os ioutil shutil";
const READS: &str =
    "readFile readFileSync createReadStream readdir readdirSync readJson ReadFile Open ReadDir listdir";
const WRITES: &str = "writeFile writeFileSync appendFile appendFileSync createWriteStream unlink unlinkSync rm rmSync rmdir remove outputFile \
                      writeJson WriteFile Create OpenFile Remove RemoveAll rmtree";
/// These functions read their first path and write their second.
const MOVES: &str =
    "copyFile copyFileSync cp cpSync rename renameSync copy copy2 copyfile copytree move Rename";
const HTTP_CLIENTS: &str =
    "fetch axios got ky needle superagent node-fetch undici http https requests httpx aiohttp urllib";
const HTTP_METHODS: &str = "fetch get post put patch delete head request stream urlopen Get Post Head NewRequest NewRequestWithContext";

/// These programs have an option that runs a command, or that reads or writes a file.
const DANGEROUS_PROGRAMS: &str = "git gh kubectl helm oc curl wget ssh scp rsync tar zip unzip find docker podman npm npx pip uv rg ffmpeg sed awk \
                      make psql mysql sqlite3 terraform aws gcloud az nmap adb pandoc openssl node python python3 hg svn yt-dlp go cargo";
/// These options take no value, so the word after them can be another option.
const SWITCHES: &str = "--oneline --cached --staged --hard --soft --force --stat --porcelain --all --name-only --recursive --quiet --silent -r -a -q -s -L -v";
/// A name such as `source` may be an address, which is enough for a value that is requested.
const MIN_ADDRESS_PROBABILITY: f32 = 0.2;

impl<'a> Flow<'_, 'a> {
    pub(super) fn sink(&mut self, at: ExprRef<'a>, path: &str, args: &Args<'a>) {
        let (module, name) = path.rsplit_once('.').unwrap_or(("", path));
        if has_word("console.log console.info console.debug print fmt.Println fmt.Printf fmt.Print", path)
            && args.keyword("file").is_none()
        {
            let (tool, argument) = (self.tool_name.clone(), "".into());
            self.hits.push(Hit { sink: Sink::Stdout, at, tool, argument, trail: None, is_unsure: false });
        }
        if !args.all().any(Value::is_tainted) {
            return;
        }
        let (first, from) =
            (args.get(0), |start: usize| args.values.get(start..).unwrap_or_default().to_vec());
        let options =
            args.values.iter().skip(1).filter(|value| matches!(value, Value::Record(_) | Value::Plain(_)));
        let with_shell = args.keyword("shell").is_some_and(is_on)
            || options.map(|options| self.member(options, "shell", at)).any(|shell| is_on(&shell));
        match () {
            () if has_word(SHELLS, path) => self.shell(at, &first),
            () if has_word(SPAWNS, path) => {
                let list =
                    Some(args.get(1)).filter(|list| !matches!(list, Value::Record(_))).unwrap_or_default();
                self.command(at, [first].into_iter().chain(self.spread(&list)).collect(), with_shell);
            }
            () if has_word(RUNS, path) => {
                self.command(at, self.spread(args.keyword("args").unwrap_or(&first)), with_shell)
            }
            () if has_word(COMMANDS, path) || path == "exec.CommandContext" => {
                self.command(at, from(usize::from(name == "CommandContext")), false)
            }
            // GitPython runs git with the arguments of any method.
            () if at.expr.callee().owner_name() == "git"
                && module != "git"
                && self.project.language(at) == Language::Python =>
            {
                let words = args.values.iter().flat_map(|value| self.spread(value));
                self.command(at, [Value::fixed("git")].into_iter().chain(words).collect(), false);
            }
            () if has_word(CODE, path) => {
                let code = args.values.last().filter(|_| path == "Function").unwrap_or(&first);
                self.check_injection(at, code, Risks::CODE, Sink::Code);
            }
            () if has_word("open io.open aiofiles.open codecs.open anyio.open_file", path) => {
                let mode = args.keyword("mode").or(args.values.get(1)).and_then(|mode| self.fixed(mode));
                self.file(at, &first, mode.is_some_and(|mode| mode.contains(['w', 'a', 'x'])));
            }
            () if has_word(FILE_MODULES, module)
                && (has_word(READS, name) || has_word(WRITES, name) || has_word(MOVES, name)) =>
            {
                self.file(at, &first, has_word(WRITES, name));
                if has_word(MOVES, name) {
                    self.file(at, &args.get(1), true);
                }
            }
            () if path == "print" || path.starts_with("fmt.Print") => self.log(at, args),
            () if is_request(path, name) => self.request(at, path, name, args),
            () if has_word(QUERIES, name) => {
                let text = match args.get(usize::from(name.ends_with("Context"))) {
                    query @ Value::Record(_) => {
                        self.member(&query, "text", at).or(self.member(&query, "sql", at))
                    }
                    text => text,
                };
                // A name that is looked up in the database's own catalog can only be one of its tables.
                if self.fixed(&text).is_some_and(|text| SQL_CATALOGS.iter().any(|table| text.contains(table)))
                {
                    self.establish(&test(&Value::list(from(1)), Risks::SQL, None));
                }
                self.check_sql(at, &text);
            }
            () if has_word("save to_csv to_excel savefig", name) && module != "?"
                || name == "load_workbook" =>
            {
                self.file(at, &first, name != "load_workbook")
            }
            () => {}
        }
    }

    /// Checks an outgoing HTTP request for a host that the caller chooses, and for forwarded headers.
    fn request(&mut self, at: ExprRef<'a>, path: &str, name: &str, args: &Args<'a>) {
        let position = match name {
            "NewRequestWithContext" => 2,
            "NewRequest" => 1,
            "request" | "stream" => usize::from(args.values.len() > 1 && self.fixed(&args.get(0)).is_some()),
            _ => 0,
        };
        let url = match args.keyword("url").cloned().unwrap_or(args.get(position)) {
            options @ Value::Record(_) => self.member(&options, "url", at),
            url => url,
        };
        self.address(at, path.contains("()"), &url);
        let options = args.values.iter().filter(|options| matches!(options, Value::Record(_)));
        let headers = options.map(|options| self.member(options, "headers", at));
        let taints: Vec<_> =
            headers.chain(args.keyword("headers").cloned()).flat_map(|all| all.taints()).collect();
        for taint in taints.iter().filter(|taint| taint.origin == TaintKind::Headers) {
            self.hit(Sink::Forwarded, at, at, taint);
        }
    }

    /// Checks a call of a method of Python's `Path`.
    pub(super) fn path_method(&mut self, at: ExprRef<'a>, name: &str, path: &Value<'a>, args: &Args<'a>) {
        let opens_to_write =
            name == "open" && self.fixed(&args.get(0)).is_some_and(|mode| mode.contains(['w', 'a', 'x']));
        if has_word("read_text read_bytes write_text write_bytes unlink open iterdir", name) {
            self.file(at, path, opens_to_write || name.starts_with("write") || name == "unlink");
        }
    }

    fn hit(&mut self, sink: Sink, at: ExprRef<'a>, call: ExprRef<'a>, taint: &Taint<'a>) {
        let what = || match (sink, call.expr.call()) {
            (Sink::Forwarded, None) => "it is put into a request's `Authorization`".to_owned(),
            (_, callee) => {
                let whole = callee.map_or("", |(callee, _)| self.project.units[call.file].source(callee));
                let is_plain = whole.len() < 40 && !whole.contains(['(', '\n', '[', '"', '\'']);
                let name = callee.map_or("", |(callee, _)| callee.last_name());
                format!("it reaches `{}`", if is_plain { whole } else { name })
            }
        };
        let trail = Some(Taint { steps: 0, ..taint.clone() }.through(call, what).trail);
        let declared = self.parameter(taint.name.split('.').next().unwrap_or_default());
        let is_enforced =
            |tool: &Tool<'a>| tool.has_schema && matches!(tool.handler, Some((_, ArgStyle::Record)));
        let is_unsure = taint.origin == TaintKind::Argument
            && self.tool.is_some_and(is_enforced)
            && declared.is_none_or(|known| known.kind.is_empty() && known.fields.is_empty());
        if self.hits.len() < MAX_HITS {
            let (tool, argument) = (self.tool_name.clone(), taint.name.clone());
            self.hits.push(Hit { sink, at, tool, argument, trail, is_unsure });
        }
    }

    fn is_unchecked(&self, taint: &Taint<'a>, harm: Risks) -> bool {
        taint.origin == TaintKind::Argument
            && !self.safety(taint).contains(harm)
            && !self.parameter(&taint.name).is_some_and(|known| known.is_constrained)
    }

    /// Returns whether running this argument is the tool's stated purpose.
    fn is_meant_to_run(&self, taint: &Taint<'a>) -> bool {
        let name = taint.name.split('.').next().unwrap_or_default();
        // A calculator's expression is not meant to be a program.
        let is_for_code = || {
            self.tool.and_then(|tool| tool.description.as_ref()).is_some_and(|(text, _)| {
                name_words(text).iter().any(|word| has_word("javascript script java python code js", word))
            })
        };
        if name.to_lowercase().ends_with("expression") {
            return is_for_code();
        }
        matches!(Argument::named(name).role(), Role::Command | Role::Statement)
    }

    fn check_injection(&mut self, at: ExprRef<'a>, text: &Value<'a>, harm: Risks, sink: Sink) {
        let taints = text.taints();
        // A caller who may already run any command gains nothing from injecting into another argument.
        if !taints.iter().any(|taint| self.is_meant_to_run(taint)) {
            for taint in taints.iter().filter(|taint| self.is_unchecked(taint, harm)).collect::<Vec<_>>() {
                self.hit(sink, taint.built.unwrap_or(at), at, taint);
            }
        }
    }

    fn shell(&mut self, at: ExprRef<'a>, line: &Value<'a>) {
        self.check_injection(at, line, Risks::SHELL, Sink::Shell);
    }

    fn command(&mut self, at: ExprRef<'a>, words: Vec<Value<'a>>, with_shell: bool) {
        let texts: Vec<_> = words.iter().map(|word| self.fixed(word)).collect();
        let program = texts.first().cloned().flatten().unwrap_or_default();
        let program = program.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe");
        if with_shell {
            return self.shell(at, &Value::list(words));
        } else if let Some(first) = words.first().filter(|first| first.bare().is_some()) {
            return self.check_injection(at, first, Risks::SHELL, Sink::Program);
        }
        let is_capability =
            Value::list(words.clone()).taints().iter().any(|taint| self.is_meant_to_run(taint));
        for (index, word) in words.iter().enumerate().skip(1) {
            let before = texts[index - 1].as_deref().unwrap_or_default();
            let is_script = has_word("-c -lc -ec -ic -xc -euc -lic /c /C -Command", before)
                && has_word("sh bash zsh dash cmd powershell pwsh", program);
            if is_script || (program == "adb" && texts[..index].contains(&Some("shell".to_owned()))) {
                self.shell(at, word);
            } else if has_word("-c -e --eval", before)
                && has_word("python python3 node ruby perl osascript", program)
            {
                self.check_injection(at, word, Risks::CODE, Sink::Code);
            } else if let Some(taint) = self
                .pieces(word)
                .first()
                .and_then(Piece::taint)
                .filter(|taint| self.is_unchecked(taint, Risks::OPTION) && !is_capability)
            {
                let is_a_value = before.starts_with('-')
                    && !before.contains('=')
                    && !before.starts_with("--no-")
                    && !has_word(SWITCHES, before);
                let has_ended =
                    texts[..index].iter().flatten().any(|word| has_word("-- --end-of-options", word));
                if taint.is_split || !(is_a_value || has_ended) {
                    let is_dangerous = taint.is_split || has_word(DANGEROUS_PROGRAMS, program);
                    self.hit(Sink::Option { is_dangerous }, taint.built.unwrap_or(at), at, taint);
                }
            }
        }
    }

    fn check_sql(&mut self, at: ExprRef<'a>, text: &Value<'a>) {
        let fixed =
            Vec::from_iter(self.pieces(text).iter().filter_map(Piece::fixed)).join(" ").to_uppercase();
        let start = fixed.trim_start();
        if SQL_WORDS.iter().any(|(first, later)| {
            (start.starts_with(&format!("{first} "))
                || start.starts_with(&format!("{first}\n"))
                || start.starts_with("WITH "))
                && fixed.contains(later)
        }) {
            let is_statement = |taint: &Taint<'a>| {
                matches!(Argument::named(&taint.name).role(), Role::Query | Role::Statement)
                    && !fixed.contains('\'')
            };
            if !text.taints().iter().any(is_statement) {
                self.check_injection(at, text, Risks::SQL, Sink::Sql);
            }
        }
    }

    fn file(&mut self, at: ExprRef<'a>, path: &Value<'a>, writes: bool) {
        let pieces = if matches!(path, Value::Text(_)) { self.pieces(path) } else { Vec::new() };
        for (index, piece) in pieces.iter().enumerate() {
            let Some(taint) = piece.taint().filter(|taint| self.is_unchecked(taint, Risks::PATH)) else {
                continue;
            };
            let is_below = index > 0;
            let (sink, place) = match self.facts_on(taint).find_map(|fact| fact.weak) {
                Some((check, why)) => (Sink::WeakCheck(why), check),
                None => (Sink::Path { writes, is_below }, taint.built.filter(|_| is_below).unwrap_or(at)),
            };
            self.hit(sink, place, at, taint);
            // A caller who chooses the folder gains nothing from also choosing the file name.
            if !is_below {
                break;
            }
        }
    }

    fn address(&mut self, at: ExprRef<'a>, may_have_base: bool, url: &Value<'a>) {
        let pieces = if matches!(url, Value::Text(_)) { self.pieces(url) } else { Vec::new() };
        let host = pieces
            .iter()
            .find(|piece| piece.fixed().is_none_or(|text| !is_open_ended(text)))
            .and_then(Piece::taint);
        // A client that has a base URL is given only a path.
        let is_address = |taint: &&Taint<'a>| {
            !may_have_base
                || pieces[0].taint().is_none()
                || Argument::named(&taint.name).probability_of(Role::Address) >= MIN_ADDRESS_PROBABILITY
        };
        if let Some(taint) = host.filter(|taint| self.is_unchecked(taint, Risks::URL)).filter(is_address) {
            self.hit(Sink::Url, at, at, taint);
        }
    }

    pub(super) fn log(&mut self, at: ExprRef<'a>, args: &Args<'a>) {
        let is_sensitive = |taint: &Taint<'a>| {
            taint.origin != TaintKind::Argument || taint.name.is_empty() || is_secret_name(&taint.name)
        };
        // Logging a slice or a masked copy does not reveal the value.
        let is_cut = at.expr.has(&|inner| {
            has_word("slice substring substr", inner.last_name())
                || inner.last_name().to_lowercase().contains("mask")
                || matches!(&inner.kind, Kind::Index(sides) if sides[1].text().is_none())
        });
        let sensitive = args.all().flat_map(Value::taints).find(is_sensitive);
        if let Some(taint) = sensitive.filter(|taint| !is_cut && taint.safe != Risks::all()) {
            self.hit(Sink::Logged(taint.origin), at, at, &taint);
        }
    }

    /// Reports a forwarded token if the header `key` is `Authorization` and `value` holds the caller's token.
    pub(super) fn note_header(&mut self, key: &str, value: &Value<'a>, at: ExprRef<'a>) {
        // Sending a token to its issuer is how a server verifies it, so that is not reported.
        let is_verifying = |(function, ..): &(ExprRef<'a>, Value<'a>, usize)| {
            let name = self.project.function_name(function.inside(function.expr)).to_lowercase();
            ["verif", "valid", "introspect", "userinfo", "authenticat"].iter().any(|word| name.contains(word))
        };
        if key.eq_ignore_ascii_case("authorization") && !self.calls.iter().any(is_verifying) {
            for taint in value.taints().iter().filter(|taint| taint.origin == TaintKind::Token) {
                self.hit(Sink::Forwarded, at, at, taint);
            }
        }
    }
}

fn is_request(path: &str, name: &str) -> bool {
    let library = path.split(['.', '(']).next().unwrap_or_default();
    has_word(HTTP_CLIENTS, library) && (path == library || has_word(HTTP_METHODS, name))
}

fn is_on(value: &Value<'_>) -> bool {
    matches!(value, Value::Text(_) if !value.is_tainted())
        || matches!(value.binding(), Binding::Expr(at) if matches!(at.expr.kind, Kind::Bool(true)))
}
