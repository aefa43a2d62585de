//! Reads the commands that run or install a Python package: `uvx`, `uv`, `pipx`, `pip` and `python`.

use mcpwarrant_model::{Ecosystem, Package, Word};

use super::flags::{PIPX, UV};
use super::options::Options;
use super::{Analysis, Launcher, is_known, is_local_path, is_url, package, program_name};

const PIP_VALUES: &[&str] = &[
    "-r",
    "--requirement",
    "-c",
    "--constraint",
    "-e",
    "--editable",
    "-t",
    "--target",
    "--prefix",
    "-i",
    "--index-url",
    "--extra-index-url",
    "-f",
    "--find-links",
    "--trusted-host",
    "--cert",
    "--proxy",
    "--index",
    "--default-index",
    "-p",
    "--python",
    "--cache-dir",
];
const INDEX_FLAGS: &[&str] =
    &["--index", "--default-index", "-i", "--index-url", "--extra-index-url", "-f", "--find-links"];
const WITH_FLAGS: &[&str] = &["-w", "--with"];

pub(super) fn uvx(analysis: &mut Analysis, words: &[Word]) {
    run_tool(analysis, Launcher::Uvx, &Options::of(words, &UV), "--from");
}

pub(super) fn uv(analysis: &mut Analysis, words: &[Word]) {
    let global = Options::of(words, &UV);
    analysis.traced(|trace| trace.add_flags(&global));
    analysis.note_unknown(&global);
    match global.subcommand() {
        ("tool", [verb, rest @ ..]) if matches!(verb.text.as_str(), "run" | "uvx" | "install") => {
            uvx(analysis, rest)
        }
        ("run", rest) => uv_run(analysis, &Options::of(rest, &UV)),
        ("pip", rest) => install(analysis, Launcher::UvPip, rest),
        _ => {}
    }
}

pub(super) fn pipx(analysis: &mut Analysis, words: &[Word]) {
    if let ("run" | "install", rest) = Options::with_values(words, &[]).subcommand() {
        run_tool(analysis, Launcher::Pipx, &Options::of(rest, &PIPX), "--spec");
    }
}

pub(super) fn pip(analysis: &mut Analysis, words: &[Word]) {
    install(analysis, Launcher::Pip, words);
}

fn install(analysis: &mut Analysis, launcher: Launcher, words: &[Word]) {
    let ("install", mut words) = Options::with_values(words, &[]).subcommand() else { return };
    analysis.traced(|trace| {
        trace.add_flags(&Options::anywhere(words, |words| Options::with_values(words, PIP_VALUES)));
        trace.add_download(launcher);
    });
    loop {
        let options = Options::with_values(words, PIP_VALUES);
        read_sources(analysis, &options);
        let [spec, rest @ ..] = options.rest else { return };
        analysis.package(spec, parse, spec.text == "pip");
        words = rest;
    }
}

pub(super) fn python(analysis: &mut Analysis, words: &[Word]) {
    // `-m` is read as a switch, so that the module is the first plain word and keeps its own flags.
    let options = Options::with_values(words, &["-c", "-W", "-X"]);
    match options.rest {
        [module, ..] if is_known(&module.text) => analysis.command(options.rest),
        [module, rest @ ..] => analysis.server(&module.text.replace('_', "-"), rest),
        [] => {}
    }
}

pub(super) fn parse(spec: &Word) -> Option<Package> {
    let text = spec.text.split(';').next().unwrap_or_default().trim();
    if let Some(url) =
        text.find("git+").filter(|at| *at == 0 || text[..*at].trim_end().ends_with('@')).map(|at| &text[at..])
    {
        let url = url.split(['#', '[']).next().unwrap_or(url);
        // An `@` before the path belongs to a user name.
        let path = url.match_indices('/').nth(2).map_or(0, |(at, _)| at);
        let at = url[path..].find('@').map(|at| path + at);
        return package(Ecosystem::Git, &url[..at.unwrap_or(url.len())], at.map(|at| &url[at + 1..]), spec);
    }
    if is_url(text) {
        return package(Ecosystem::Url, text, None, spec);
    }
    let end = text.find(|c: char| !(c.is_alphanumeric() || "-_.".contains(c))).unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    if is_local_path(text) || rest.starts_with(['/', '\\']) || name.ends_with(".whl") {
        return None;
    }
    let rest = rest.split_once(']').map_or(rest, |(_extras, rest)| rest).trim();
    let version = rest.trim_start_matches(['@', '=']).trim();
    if is_url(version) {
        return package(Ecosystem::Url, version, None, spec);
    }
    package(Ecosystem::Pypi, name, Some(version), spec).filter(|_| !version.starts_with("file:"))
}

fn run_tool(analysis: &mut Analysis, launcher: Launcher, options: &Options<'_>, source_flag: &str) {
    analysis.download(launcher, options);
    read_sources(analysis, options);
    let Some((program, rest)) = options.rest.split_first() else { return };
    let source = options.values(&[source_flag]).pop();
    let name = analysis.package(source.as_ref().unwrap_or(program), parse, false);
    for spec in with_specs(options) {
        analysis.package(&spec, parse, true);
    }
    analysis.server(&if source.is_some() { program_name(&program.text) } else { name }, rest);
}

/// The project or script is local, so the server's package is one that `--with` adds.
fn uv_run(analysis: &mut Analysis, options: &Options<'_>) {
    analysis.download(Launcher::UvRun, options);
    read_sources(analysis, options);
    let program = options.rest.first().map(|word| word.text.as_str()).unwrap_or_default();
    if let Some(script) = options.rest.first().filter(|_| is_url(program)) {
        analysis.package(script, parse, false);
    }
    let mut specs = with_specs(options);
    specs.sort_by_key(|spec| parse(spec).is_none_or(|package| package.name != program));
    for spec in specs {
        let has_server = analysis.launch.package().is_some();
        analysis.package(&spec, parse, has_server);
    }
    analysis.command(options.rest);
}

/// `--with a,b` names two packages, and `--with a>=1,<2` one.
fn with_specs(options: &Options<'_>) -> Vec<Word> {
    let mut specs = Vec::new();
    for list in options.values(WITH_FLAGS) {
        let (mut start, mut in_extras) = (0, false);
        for (at, c) in list.text.char_indices() {
            in_extras = (in_extras || c == '[') && c != ']';
            if c == ',' && !in_extras && list.text[at + 1..].starts_with(char::is_alphabetic) {
                specs.push(list.slice(start..at));
                start = at + 1;
            }
        }
        specs.push(list.tail(start));
    }
    specs
}

fn read_sources(analysis: &mut Analysis, options: &Options<'_>) {
    analysis.note_unknown(options);
    analysis.launch.registries.extend(options.values(INDEX_FLAGS));
    analysis.env_files.extend(options.values(&["--env-file"]));
    let trusted = options.values(&["--allow-insecure-host", "--trusted-host"]);
    analysis.launch.unverified_tls.extend(trusted);
}
