//! Diagnoses a server that exits (group B), from its log or by starting it again with one thing changed.

use std::path::Path;

use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Connection, Diagnosis, Process};
use mcpwarrant_redact::reference;

use super::trial::{FirstRequest, NEWEST_LEGACY, Transcript};
use super::{Subject, launch, windows};

/// A diagnosis code, the words in a log that point to it, its summary and its fix.
type Signature = (&'static str, &'static [&'static str], &'static str, &'static str);

const SIGNATURES: [Signature; 3] = [
    (
        "B2",
        &[
            "E404",
            "ETARGET",
            "could not determine executable",
            "No solution found",
            "not found in the package registry",
            "is not provided by package",
        ],
        "its registry has no such package, version or program",
        "correct the name or version; use `--from` or `-p` if the program has another name than its package",
    ),
    (
        "B13",
        &["EADDRINUSE", "ddress already in use"],
        "a port that it opens is taken, often by a second copy",
        "stop the other copy, or give this one another port",
    ),
    (
        "B11",
        &[
            "Cannot connect to the Docker daemon",
            "failed to connect to the docker API",
            "Cannot connect to Podman",
            "input device is not a TTY",
        ],
        "the container engine is not running, or was asked for a terminal",
        "start the engine, and use `-i` without `-t`",
    ),
];
const USAGE: [&str; 7] = [
    "usage:",
    "unknown option",
    "unrecognized argument",
    "unknown command",
    "no such option",
    "unexpected argument",
    "bad option",
];
const OLD_RUNTIME: [&str; 5] = [
    "EBADENGINE",
    "NODE_MODULE_VERSION",
    "SyntaxError: Unexpected token",
    "requires Python",
    "ERR_UNKNOWN_BUILTIN_MODULE",
];
const NO_SUCH_PATH: [&str; 5] = ["does not exist", "ENOENT", "No such file", "accessible", "cannot access"];
const MISSING_VARIABLE: [&str; 8] =
    ["not set", "missing", "required", "must be", "KeyError", "environment variable", "undefined", "provide"];

pub(super) async fn explain(subject: &Subject<'_>, process: &Process, first: &Transcript) -> Diagnosis {
    let log = first.log() + &String::from_utf8_lossy(&first.stdout);
    if let Some(diagnosis) = by_signature(subject, process, &log) {
        return diagnosis;
    }
    let lacks_runtime = matches!(first.exit, Some(127 | windows::NOT_RECOGNISED));
    if let Some(diagnosis) = by_retry(subject, process, &log, lacks_runtime).await {
        return diagnosis;
    }
    if lacks_runtime {
        let fix = "install the runtime that the log names, and put its folder on the PATH";
        return Diagnosis::new("B1", "its launcher is found, but the runtime that it starts is not", fix);
    }
    missing_path(subject, process, &log)
        .or_else(|| missing_module(subject, process, &log))
        .or_else(|| missing_variable(subject, process, &log))
        .unwrap_or_else(|| by_general_words(&log))
}

fn mentions(log: &str, words: &[&str]) -> bool {
    let log = log.to_lowercase();
    words.iter().any(|word| log.contains(&word.to_lowercase()))
}

fn missing_path(subject: &Subject<'_>, process: &Process, log: &str) -> Option<Diagnosis> {
    let is_path =
        |word: &str| is_script(word) || (word.starts_with(['/', '~', '.']) && mentions(log, &NO_SUCH_PATH));
    let path = process.arguments.iter().find(|word| is_path(word) && !process.cwd.join(word).exists())?;
    let fix = match launch::folders(subject).map(|folder| folder.join(path)).find(|found| found.exists()) {
        Some(found) => format!("write `{}`", found.display()),
        None if path.starts_with('~') => {
            format!("write the path out: {} does not expand `~`", subject.client())
        }
        None => "correct the path, and write it in full".to_owned(),
    };
    Some(Diagnosis::new("B8", format!("there is no `{path}`, seen from {}", process.cwd.display()), fix))
}

fn missing_module(subject: &Subject<'_>, process: &Process, log: &str) -> Option<Diagnosis> {
    let phrases = ["No module named ", "Cannot find module ", "Cannot find package "];
    let module = phrases.iter().find_map(|words| log.split_once(words)?.1.split_whitespace().next())?;
    let scripts = process.arguments.iter().filter(|word| word.ends_with(".py"));
    let scripts: Vec<_> = scripts.map(|word| process.cwd.join(word)).collect();
    let near = scripts.iter().flat_map(|script| script.ancestors().skip(1).take(3));
    let in_project = launch::folders(subject).filter(|_| log.contains("No module named"));
    let mut pythons = near.chain(in_project).map(|folder| folder.join(".venv/bin/python"));
    let Some(python) = pythons.find(|python| python.exists() && *python != Path::new(&process.name)) else {
        let fix = "install its dependencies for the runtime that starts it";
        return Some(Diagnosis::new("B6", format!("its dependency {module} is not installed"), fix));
    };
    let summary = format!("this Python lacks {module}, and there is a virtual environment nearby");
    Some(Diagnosis::new("B7", summary, format!("write `{}` as the `command`", python.display())))
}

fn missing_variable(subject: &Subject<'_>, process: &Process, log: &str) -> Option<Diagnosis> {
    let mut own = process.env.iter().filter(|(name, _)| subject.is_own(name));
    if let Some((name, value)) = own.find(|(_, value)| !reference::find(value).is_empty()) {
        let summary = format!("{} does not expand `{value}`, so it is the value of {name}", subject.client());
        return Some(Diagnosis::new("B3", summary, subject.how_to_pass(name)).widening());
    }
    let name = log.lines().filter(|line| mentions(line, &MISSING_VARIABLE)).flat_map(variables_in).next()?;
    let diagnosis = Diagnosis::new("B3", format!("it needs the variable {name}"), subject.how_to_pass(name));
    process.env.get(name).is_none_or(String::is_empty).then(|| diagnosis.widening())
}

fn by_general_words(log: &str) -> Diagnosis {
    if mentions(log, &OLD_RUNTIME) {
        let fix = "install a newer runtime, and name it by its absolute path";
        Diagnosis::new("B7", "its runtime is too old, or not the one that it was built for", fix)
    } else if mentions(log, &USAGE) {
        let summary = "it printed its usage: a subcommand is missing, or an option is wrong";
        Diagnosis::new("B14", summary, "correct `args`")
    } else if log.trim().is_empty() {
        let fix = "check that this command is the server's entry point";
        Diagnosis::new("B0", "it exits without any output, so it never started to serve", fix)
    } else {
        let fix = "read its log for the cause, or send the log to its author";
        Diagnosis::new("B0", "it exits, even with your whole environment and in other folders", fix)
    }
}

fn by_signature(subject: &Subject<'_>, process: &Process, log: &str) -> Option<Diagnosis> {
    let has = |words: &[&str]| words.iter().any(|word| log.contains(word));
    if let Some((cause, _, summary, fix)) = SIGNATURES.into_iter().find(|(_, words, ..)| has(words)) {
        return Some(Diagnosis::new(cause, summary, fix));
    }
    let cache = log.split([' ', '\'', '"', '\n']).find_map(|word| {
        let end = word.find("_npx")? + "_npx/".len();
        Some(word[..end + word.get(end..)?.find(['/', '\\'])?].trim_start_matches("file://"))
    });
    if let Some(folder) = cache.filter(|_| has(&["MODULE_NOT_FOUND", "ENOTEMPTY", "Cannot find module"])) {
        let fix = format!("delete {folder}");
        return Some(Diagnosis::new("B5", "its folder in the npx cache is damaged", fix));
    }
    if has(&["No module named 'mcp.server.fastmcp'"]) {
        let fix = match subject.server.launch.package() {
            Some(_) => "upgrade the server, or put `--with` and `mcp<2` before its name".to_owned(),
            None => format!("upgrade the server, or run `{} -m pip install 'mcp<2'`", process.name),
        };
        return Some(Diagnosis::new("B6", "it was written for version 1 of `mcp`, and got version 2", fix));
    }
    if has(&["ModuleNotFoundError", "ImportError"]) && subject.server.launch.package().is_some() {
        let fix = "upgrade the server, or hold that dependency back with `--with`";
        return Some(Diagnosis::new("B6", "a dependency has changed since it was released", fix));
    }
    let program = launch::find(&process.name, process, process.variable("PATH"));
    let is_bare_text = |program: &Path| {
        String::from_utf8(launch::first_line(program))
            .is_ok_and(|line| !line.starts_with("#!") && !line.contains('\0'))
    };
    if cfg!(unix) && program.is_some_and(|program| is_bare_text(&program)) {
        let fix = launch::through_interpreter(&process.name);
        return Some(Diagnosis::new("B10", "its script has no `#!` line, so a shell reads it", fix));
    }
    windows::in_log(process, log, cfg!(windows))
}

/// Starts the server again with one thing changed at a time: the PATH, the environment, the folder, or links resolved.
async fn by_retry(
    subject: &Subject<'_>,
    process: &Process,
    log: &str,
    lacks_runtime: bool,
) -> Option<Diagnosis> {
    let works = async |changed: Process| {
        changed != *process && subject.start(&changed, FirstRequest::Initialize(NEWEST_LEGACY)).await.works()
    };
    let with = |names: &[&String]| {
        let mut changed = process.clone();
        for (name, value) in names.iter().filter_map(|name| Some((name, subject.host.variable(name)?))) {
            changed.set_variable(name, value.to_owned());
        }
        changed
    };
    let client = subject.client();

    if works(with(&[&"PATH".to_owned()])).await {
        let differs = |name: &&str| {
            let [ours, theirs] = [subject.host.variable("PATH"), process.variable("PATH")]
                .map(|path| launch::find(name, process, path));
            ours.filter(|ours| Some(ours) != theirs.as_ref())
        };
        let found = [&*process.name, "node", "python3", "uv", "bun", "deno", "java"].iter().find_map(differs);
        let fix = found.map_or("copy your terminal's `PATH` under `env`".to_owned(), |program| {
            launch::add_to_path(&program)
        });
        let (cause, what) = if lacks_runtime {
            ("B1", "lacks its runtime")
        } else {
            ("B7", "finds a different runtime than your terminal does")
        };
        return Some(
            Diagnosis::new(cause, format!("the PATH that {client} gives it {what}"), fix)
                .seen("retry: it works with your terminal's PATH"),
        );
    }

    let mut lacking: Vec<_> =
        subject.host.variables.keys().filter(|name| process.variable(name).is_none()).collect();
    if works(with(&lacking)).await {
        // Bisection finds the variable that the server needs, so that the fix does not expose all the others.
        while lacking.len() > 1 {
            let (left, right) = lacking.split_at(lacking.len() / 2);
            let halves = if right.iter().any(|name| log.contains(name.as_str())) {
                [right, left]
            } else {
                [left, right]
            };
            lacking = match halves {
                [first, _] if works(with(first)).await => first.to_vec(),
                [_, second] if works(with(second)).await => second.to_vec(),
                _ => break,
            };
        }
        let named: Vec<_> =
            lacking.iter().filter(|name| lacking.len() == 1 || log.contains(name.as_str())).collect();
        let what = if named.is_empty() { "several variables".to_owned() } else { listed(&named, 4) };
        let diagnosis = Diagnosis::new(
            "B3",
            format!("it needs {what}, which {client} does not pass on"),
            subject.how_to_pass(named.first().map_or("NAME", |name| name)),
        );
        return Some(diagnosis.seen("retry: it works with that from your environment").widening());
    }

    let scripts = process.arguments.iter().filter(|word| is_script(word));
    let beside = scripts.filter_map(|word| Path::new(word).parent()).filter(|folder| folder.is_absolute());
    for folder in launch::folders(subject).chain(beside.take(1)) {
        if works(Process { cwd: folder.to_owned(), ..process.clone() }).await {
            let is_there = |word: &&String| Path::new(word).is_relative() && folder.join(word).exists();
            let fix = match process.arguments.iter().find(is_there) {
                Some(word) => format!("write `{}`", folder.join(word.trim_start_matches("./")).display()),
                None => format!("give it absolute paths, or start it in {}", folder.display()),
            };
            let (cwd, folder) = (process.cwd.display(), folder.display());
            let summary = format!("it depends on its working folder, and {client} starts it in {cwd}");
            return Some(Diagnosis::new("B8", summary, fix).seen(format!("retry: it works in {folder}")));
        }
    }

    let real = |path: std::path::PathBuf| {
        let real = mcpwarrant_clients::real_path(&path).ok().filter(|_| path.is_symlink())?;
        Some(real.to_string_lossy().into_owned())
    };
    let mut resolved = process.clone();
    for word in &mut resolved.arguments {
        *word = real(process.cwd.join(&*word)).unwrap_or(word.clone());
    }
    resolved.name = launch::find(&process.name, process, process.variable("PATH"))
        .and_then(real)
        .unwrap_or(resolved.name);
    let line = [&resolved.name].into_iter().chain(&resolved.arguments).cloned().collect::<Vec<_>>().join(" ");
    let summary = "when started through a link, it acts as an imported library and exits silently";
    (log.trim().is_empty() && works(resolved).await).then(|| {
        Diagnosis::new("B9", summary, format!("report it to its author; meanwhile start `{line}`"))
            .seen("retry: it works by its real path")
    })
}

fn is_script(word: &str) -> bool {
    [".js", ".mjs", ".cjs", ".ts", ".py", ".jar", ".sh"].iter().any(|end| word.ends_with(end))
        && !word.starts_with('-')
}

fn variables_in(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| {
        word.contains('_')
            && !word.starts_with("ERR_")
            && word.starts_with(|c: char| c.is_ascii_uppercase())
            && !word.contains(|c: char| c.is_ascii_lowercase())
    })
}

impl Subject<'_> {
    fn is_own(&self, variable: &str) -> bool {
        matches!(&self.server.connection, Connection::Command(command) if command.env.iter().any(|set| set.name == variable))
    }

    fn how_to_pass(&self, name: &str) -> String {
        let styles = self.server.client.and_then(|client| client.references).unwrap_or_default();
        match styles.iter().find_map(|style| style.spell(name)) {
            _ if mcpwarrant_clients::profile(self.server.client).has_env_vars_key => format!(
                "add `\"{name}\"` to `env_vars`, keep it out of `env`, and set it where {} starts",
                self.client()
            ),
            Some(reference) => format!(
                "write `\"{name}\": \"{reference}\"` under `env`, and set it where {} starts",
                self.client()
            ),
            _ => format!(
                "give `{name}` its value under `env`; start the server through a secret manager if that is a secret"
            ),
        }
    }
}
