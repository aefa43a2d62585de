//! The calls in which a caller's value can do harm.

use std::rc::Rc;

use mcpwarrant_redact::secret::{is_secret_name, name_words};

use super::Flow;
use super::calls::Given;
use super::guards::{is_open_ended, test};
use super::value::{Harms, Origin, Piece, Step, Taint, Value};
use crate::project::{Thing, among};
use crate::scopes::At;
use crate::syntax::{Expr, Kind};
use crate::tools::{Style, Tool};

const MOST_HITS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sink {
    Shell,
    /// The caller names the program.
    Program,
    Code,
    /// A word of a command, whose program has options that run or write something, or is not known to.
    Option {
        is_potent: bool,
    },
    Sql,
    /// `is_below` a folder of the server's, or wherever the caller says.
    Path {
        writes: bool,
        is_below: bool,
    },
    /// Why the check does not hold.
    WeakCheck(&'static str),
    Url,
    Forwarded,
    Logged(Origin),
    Stdout,
}

pub(crate) struct Hit<'a> {
    pub sink: Sink,
    /// Where the fix goes.
    pub at: At<'a>,
    pub tool: Rc<str>,
    pub argument: Rc<str>,
    pub trail: Option<Rc<Step<'a>>>,
    /// Whether a schema that we cannot read may forbid a hostile value.
    pub is_unsure: bool,
}

const SHELLS: &str = "child_process.exec child_process.execSync os.system os.popen subprocess.getoutput subprocess.getstatusoutput \
                      asyncio.create_subprocess_shell asyncio.subprocess.create_subprocess_shell shelljs.exec";
/// Each takes a program and a list.
const SPAWNS: &str = "child_process.spawn child_process.spawnSync child_process.execFile child_process.execFileSync execa execa.execa \
                      execa.execaSync cross-spawn cross-spawn.sync cross-spawn.spawn node-pty.spawn";
/// Each takes one list.
const RUNS: &str = "subprocess.run subprocess.call subprocess.check_call subprocess.check_output subprocess.Popen anyio.run_process Bun.spawn";
/// Each takes the words one by one.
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
const FILES: &str = "fs fs.promises fs-extra graceful-fs os ioutil shutil";
const READS: &str =
    "readFile readFileSync createReadStream readdir readdirSync readJson ReadFile Open ReadDir listdir";
const WRITES: &str = "writeFile writeFileSync appendFile appendFileSync createWriteStream unlink unlinkSync rm rmSync rmdir remove outputFile \
                      writeJson WriteFile Create OpenFile Remove RemoveAll rmtree";
/// Each reads its first path and writes its second.
const MOVES: &str =
    "copyFile copyFileSync cp cpSync rename renameSync copy copy2 copyfile copytree move Rename";
const CLIENTS: &str =
    "fetch axios got ky needle superagent node-fetch undici http https requests httpx aiohttp urllib";
const VERBS: &str = "fetch get post put patch delete head request stream urlopen Get Post Head NewRequest NewRequestWithContext";

/// Each has an option that runs a command, or reads or writes a file.
const POTENT: &str = "git gh kubectl helm oc curl wget ssh scp rsync tar zip unzip find docker podman npm npx pip uv rg ffmpeg sed awk \
                      make psql mysql sqlite3 terraform aws gcloud az nmap adb pandoc openssl node python python3 hg svn yt-dlp go cargo";
/// Options that take no value, so that the word after them stands alone.
const SWITCHES: &str = "--oneline --cached --staged --hard --soft --force --stat --porcelain --all --name-only --recursive --quiet --silent -r -a -q -s -L -v";
/// An argument of such a name is meant to be run.
const PROGRAMS: &str =
    "command commands cmd script code function args argv flags sql statement program shell";

impl<'a> Flow<'_, 'a> {
    pub(super) fn sink(&mut self, at: At<'a>, path: &str, given: &Given<'a>) {
        let (module, name) = path.rsplit_once('.').unwrap_or(("", path));
        let holder = at.expr.call().and_then(|(callee, _)| callee.owner()).map_or("", Expr::last_name);
        if among("console.log console.info console.debug print fmt.Println fmt.Printf fmt.Print", path)
            && given.keyword("file").is_none()
        {
            self.hits.push(Hit {
                sink: Sink::Stdout,
                at,
                tool: self.tool_name.clone(),
                argument: "".into(),
                trail: None,
                is_unsure: false,
            });
        }
        if !given.all().any(Value::is_chosen) {
            return;
        }
        let (first, from) =
            (given.get(0), |start: usize| given.values.get(start..).unwrap_or_default().to_vec());
        let with_shell = given
            .keyword("shell")
            .cloned()
            .into_iter()
            .chain(
                given
                    .values
                    .iter()
                    .skip(1)
                    .filter(|options| matches!(options, Value::Record(_) | Value::Plain(_)))
                    .map(|options| self.member(options, "shell", at)),
            )
            .any(|shell| is_on(&shell));
        match () {
            () if among(SHELLS, path) => self.shell(at, &first),
            () if among(SPAWNS, path) => {
                let list =
                    Some(given.get(1)).filter(|list| !matches!(list, Value::Record(_))).unwrap_or_default();
                self.command(at, [first].into_iter().chain(self.spread(&list)).collect(), with_shell);
            }
            () if among(RUNS, path) => {
                self.command(at, self.spread(given.keyword("args").unwrap_or(&first)), with_shell)
            }
            () if among(COMMANDS, path) || path == "exec.CommandContext" => {
                self.command(at, from(usize::from(name == "CommandContext")), false)
            }
            // GitPython runs git with the arguments of any method.
            () if holder == "git"
                && module != "git"
                && self.project.language(at) == crate::syntax::Language::Python =>
            {
                self.command(
                    at,
                    [Value::fixed("git")]
                        .into_iter()
                        .chain(given.values.iter().flat_map(|value| self.spread(value)))
                        .collect(),
                    false,
                );
            }
            () if among(CODE, path) => self.whole_or_part(
                at,
                given.values.last().filter(|_| path == "Function").unwrap_or(&first),
                Harms::CODE,
                Sink::Code,
            ),
            () if path == "open" || among("io.open aiofiles.open codecs.open anyio.open_file", path) => {
                let mode = given.keyword("mode").or(given.values.get(1)).and_then(|mode| self.fixed(mode));
                self.file(at, &first, mode.is_some_and(|mode| mode.contains(['w', 'a', 'x'])));
            }
            () if among(FILES, module)
                && (among(READS, name) || among(WRITES, name) || among(MOVES, name)) =>
            {
                self.file(at, &first, among(WRITES, name));
                if among(MOVES, name) {
                    self.file(at, &given.get(1), true);
                }
            }
            () if path == "print" || path.starts_with("fmt.Print") => self.log(at, given),
            () if self.is_request(path, name) => {
                let position = match name {
                    "NewRequestWithContext" => 2,
                    "NewRequest" => 1,
                    "request" | "stream" => {
                        usize::from(given.values.len() > 1 && self.fixed(&first).is_some())
                    }
                    _ => 0,
                };
                let address = given.keyword("url").cloned().unwrap_or(given.get(position));
                self.address(
                    at,
                    path.contains("()"),
                    &if matches!(address, Value::Record(_)) {
                        self.member(&address, "url", at)
                    } else {
                        address
                    },
                );
                let options = given
                    .values
                    .iter()
                    .filter(|options| matches!(options, Value::Record(_)))
                    .map(|options| self.member(options, "headers", at));
                for headers in options.chain(given.keyword("headers").cloned()).collect::<Vec<_>>() {
                    headers
                        .taints()
                        .iter()
                        .filter(|taint| taint.origin == Origin::Headers)
                        .for_each(|taint| self.hit(Sink::Forwarded, at, at, taint));
                }
            }
            () if among(QUERIES, name) => {
                {
                    let text = given.get(usize::from(name.ends_with("Context")));
                    let inner = |key| self.member(&text, key, at);
                    let text =
                        if matches!(text, Value::Record(_)) { inner("text").or(inner("sql")) } else { text };
                    // A name that was looked up in the database's own catalog is one of its tables.
                    if self.fixed(&text).is_some_and(|text| {
                        ["sqlite_master", "sqlite_schema", "information_schema"]
                            .iter()
                            .any(|catalog| text.contains(catalog))
                    }) {
                        self.establish(&test(&Value::list(from(1)), Harms::SQL, None));
                    }
                    self.statement_text(at, &text);
                }
            }
            () if among("save to_csv to_excel savefig", name) && module != "?" || name == "load_workbook" => {
                self.file(at, &first, name != "load_workbook")
            }
            () => {}
        }
    }

    fn is_request(&self, path: &str, name: &str) -> bool {
        let library = path.split(['.', '(']).next().unwrap_or_default();
        among(CLIENTS, library) && (path == library || among(VERBS, name))
    }

    /// The methods of Python's `Path`.
    pub(super) fn path_method(&mut self, at: At<'a>, name: &str, path: &Value<'a>, given: &Given<'a>) {
        let opens_to_write =
            name == "open" && self.fixed(&given.get(0)).is_some_and(|mode| mode.contains(['w', 'a', 'x']));
        if among("read_text read_bytes write_text write_bytes unlink open iterdir", name) {
            self.file(at, path, opens_to_write || name.starts_with("write") || name == "unlink");
        }
    }

    fn hit(&mut self, sink: Sink, at: At<'a>, call: At<'a>, taint: &Taint<'a>) {
        let what = || match (sink, call.expr.call()) {
            (Sink::Forwarded, None) => "it is put into a request's `Authorization`".to_owned(),
            (_, callee) => {
                let whole = callee.map_or("", |(callee, _)| self.project.units[call.file].source(callee));
                let is_plain = whole.len() < 40 && !whole.contains(['(', '\n', '[', '"', '\'']);
                format!(
                    "it reaches `{}`",
                    if is_plain { whole } else { callee.map_or("", |(callee, _)| callee.last_name()) }
                )
            }
        };
        let trail = Some(Taint { steps: 0, ..taint.clone() }.through(call, what).trail);
        let declared = self.parameter(taint.name.split('.').next().unwrap_or_default());
        let is_enforced =
            |tool: &Tool<'a>| tool.has_schema && matches!(tool.handler, Some((_, Style::Record)));
        let is_unsure = taint.origin == Origin::Argument
            && self.tool.is_some_and(is_enforced)
            && declared.is_none_or(|known| known.kind.is_empty() && known.fields.is_empty());
        if self.hits.len() < MOST_HITS {
            self.hits.push(Hit {
                sink,
                at,
                tool: self.tool_name.clone(),
                argument: taint.name.clone(),
                trail,
                is_unsure,
            });
        }
    }

    fn is_open(&self, taint: &Taint<'a>, harm: Harms) -> bool {
        taint.origin == Origin::Argument
            && !self.safety(taint).contains(harm)
            && !self.parameter(&taint.name).is_some_and(|known| known.is_closed)
    }

    /// Whether running this argument is the tool's stated job.
    fn is_meant_to_run(&self, taint: &Taint<'a>) -> bool {
        let words = name_words(taint.name.split('.').next().unwrap_or_default());
        // A calculator's expression is not meant to be a program.
        let is_for_code = || {
            self.tool.and_then(|tool| tool.description.as_ref()).is_some_and(|(text, _)| {
                name_words(text).iter().any(|word| among("javascript script java python code js", word))
            })
        };
        words.last().is_some_and(|last| among(PROGRAMS, last) || (last == "expression" && is_for_code()))
            && !words.iter().any(|word| among("country zip postal status error language", word))
    }

    fn whole_or_part(&mut self, at: At<'a>, text: &Value<'a>, harm: Harms, sink: Sink) {
        let taints = text.taints();
        // Whoever may run anything gains nothing by a second argument.
        if !taints.iter().any(|taint| self.is_meant_to_run(taint)) {
            for taint in taints.iter().filter(|taint| self.is_open(taint, harm)).collect::<Vec<_>>() {
                self.hit(sink, taint.built.unwrap_or(at), at, taint);
            }
        }
    }

    fn shell(&mut self, at: At<'a>, line: &Value<'a>) {
        self.whole_or_part(at, line, Harms::SHELL, Sink::Shell);
    }

    fn command(&mut self, at: At<'a>, words: Vec<Value<'a>>, with_shell: bool) {
        let texts: Vec<_> = words.iter().map(|word| self.fixed(word)).collect();
        let program = texts.first().cloned().flatten().unwrap_or_default();
        let program = program.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe");
        if with_shell {
            return self.shell(at, &Value::list(words));
        } else if let Some(first) = words.first().filter(|first| first.bare().is_some()) {
            return self.whole_or_part(at, first, Harms::SHELL, Sink::Program);
        }
        let is_capability =
            Value::list(words.clone()).taints().iter().any(|taint| self.is_meant_to_run(taint));
        for (index, word) in words.iter().enumerate().skip(1) {
            let before = texts[index - 1].as_deref().unwrap_or_default();
            let is_script = among("-c -lc -ec -ic -xc -euc -lic /c /C -Command", before)
                && among("sh bash zsh dash cmd powershell pwsh", program);
            if is_script || (program == "adb" && texts[..index].contains(&Some("shell".to_owned()))) {
                self.shell(at, word);
            } else if among("-c -e --eval", before)
                && among("python python3 node ruby perl osascript", program)
            {
                self.whole_or_part(at, word, Harms::CODE, Sink::Code);
            } else if let Some(taint) = self
                .pieces(word)
                .first()
                .and_then(Piece::taint)
                .filter(|taint| self.is_open(taint, Harms::OPTION) && !is_capability)
            {
                let is_a_value = before.starts_with('-')
                    && !before.contains('=')
                    && !before.starts_with("--no-")
                    && !among(SWITCHES, before);
                let has_ended =
                    texts[..index].iter().flatten().any(|word| among("-- --end-of-options", word));
                if taint.is_split || !(is_a_value || has_ended) {
                    self.hit(
                        Sink::Option { is_potent: taint.is_split || among(POTENT, program) },
                        taint.built.unwrap_or(at),
                        at,
                        taint,
                    );
                }
            }
        }
    }

    fn statement_text(&mut self, at: At<'a>, text: &Value<'a>) {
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
                among("query where filter condition", &taint.name) && !fixed.contains('\'')
            };
            if !text.taints().iter().any(is_statement) {
                self.whole_or_part(at, text, Harms::SQL, Sink::Sql);
            }
        }
    }

    fn file(&mut self, at: At<'a>, path: &Value<'a>, writes: bool) {
        let pieces = if matches!(path, Value::Text(_)) { self.pieces(path) } else { Vec::new() };
        for (index, taint) in
            pieces.iter().enumerate().filter_map(|(index, piece)| Some((index, piece.taint()?)))
        {
            let weak = self.facts_on(taint).find_map(|fact| fact.weak);
            match weak {
                _ if !self.is_open(taint, Harms::PATH) => {}
                Some((check, why)) => self.hit(Sink::WeakCheck(why), check, at, taint),
                None => self.hit(
                    Sink::Path { writes, is_below: index > 0 },
                    taint.built.filter(|_| index > 0).unwrap_or(at),
                    at,
                    taint,
                ),
            }
            // Whoever chooses the folder gains nothing by choosing the name too.
            if index == 0 && self.is_open(taint, Harms::PATH) {
                break;
            }
        }
    }

    fn address(&mut self, at: At<'a>, may_have_base: bool, url: &Value<'a>) {
        let pieces = if matches!(url, Value::Text(_)) { self.pieces(url) } else { Vec::new() };
        let host = pieces
            .iter()
            .find(|piece| piece.fixed().is_none_or(|text| !is_open_ended(text)))
            .and_then(Piece::taint);
        // A client that has a base URL is given only a path.
        let is_address = |taint: &&Taint<'a>| {
            !may_have_base
                || pieces[0].taint().is_none()
                || name_words(&taint.name).iter().any(|word| {
                    among("url urls uri link href endpoint host address source src webhook", word)
                })
        };
        if let Some(taint) = host.filter(|taint| self.is_open(taint, Harms::URL)).filter(is_address) {
            self.hit(Sink::Url, at, at, taint);
        }
    }

    pub(super) fn log(&mut self, at: At<'a>, given: &Given<'a>) {
        let is_sensitive = |taint: &Taint<'a>| {
            taint.origin != Origin::Argument || taint.name.is_empty() || is_secret_name(&taint.name)
        };
        // Its start or its length tells nothing.
        let is_cut = at.expr.has(&|inner| {
            among("slice substring substr", inner.last_name())
                || inner.last_name().to_lowercase().contains("mask")
                || matches!(&inner.kind, Kind::Index(sides) if sides[1].text().is_none())
        });
        if let Some(taint) = given
            .all()
            .flat_map(Value::taints)
            .find(is_sensitive)
            .filter(|taint| !is_cut && taint.safe != Harms::all())
        {
            self.hit(Sink::Logged(taint.origin), at, at, &taint);
        }
    }

    /// `key` is being given `value`.
    pub(super) fn note_header(&mut self, key: &str, value: &Value<'a>, at: At<'a>) {
        // Asking the issuer about a token is how it is verified.
        let is_verifying = |(function, ..): &(At<'a>, Value<'a>, usize)| {
            let name = self.project.function_name(function.inside(function.expr)).to_lowercase();
            ["verif", "valid", "introspect", "userinfo", "authenticat"].iter().any(|word| name.contains(word))
        };
        if key.eq_ignore_ascii_case("authorization") && !self.calls.iter().any(is_verifying) {
            value
                .taints()
                .iter()
                .filter(|taint| taint.origin == Origin::Token)
                .for_each(|taint| self.hit(Sink::Forwarded, at, at, taint));
        }
    }
}

fn is_on(value: &Value<'_>) -> bool {
    matches!(value, Value::Text(_) if !value.is_chosen())
        || matches!(value.thing(), Thing::Expr(at) if matches!(at.expr.kind, Kind::Bool(true)))
}
