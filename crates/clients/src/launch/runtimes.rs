//! Reads the commands of Deno, Go and .NET that download and run a package.

use mcpwarrant_model::{Ecosystem, Package, Word};

use super::options::Options;
use super::{Analysis, Launcher, is_url, npm, package};

const DENO_VALUES: &[&str] = &["-c", "--config", "--import-map", "--cert", "--location", "--seed"];
const GO_VALUES: &[&str] = &["-C", "-tags", "-ldflags", "-gcflags", "-mod", "-modfile", "-exec", "-p"];
const DNX_VALUES: &[&str] = &["--version", "--source", "--add-source", "--configfile", "-v", "--verbosity"];

pub(super) fn deno(analysis: &mut Analysis, words: &[Word]) {
    let global = Options::with_values(words, DENO_VALUES);
    let (parse, words): (fn(&Word) -> Option<Package>, _) = match global.subcommand() {
        ("x", rest) => (|spec| deno_module(spec).or_else(|| npm::parse(spec)), rest),
        ("run" | "serve", rest) => (deno_module, rest),
        _ => (deno_module, global.rest),
    };
    let options = Options::with_values(words, DENO_VALUES);
    analysis.download(Launcher::OtherNpm, &options);
    run(analysis, options.rest, parse);
}

pub(super) fn go(analysis: &mut Analysis, words: &[Word]) {
    let module = |spec: &Word| {
        let (path, version) = spec.text.split_once('@')?;
        package(Ecosystem::Go, path, Some(version), spec)
    };
    if let ("run" | "install", rest) = Options::with_values(words, GO_VALUES).subcommand() {
        run(analysis, Options::with_values(rest, GO_VALUES).rest, module);
    }
}

pub(super) fn dotnet(analysis: &mut Analysis, words: &[Word]) {
    match Options::with_values(words, &[]).subcommand() {
        ("dnx", rest) => dnx(analysis, rest),
        ("tool", [verb, rest @ ..]) if matches!(verb.text.as_str(), "exec" | "execute") => {
            dnx(analysis, rest)
        }
        (_, rest) => analysis.server("", rest),
    }
}

/// Its own flags may follow the package. The server's come after `--`.
pub(super) fn dnx(analysis: &mut Analysis, words: &[Word]) {
    let before = Options::with_values(words, DNX_VALUES);
    let [spec, rest @ ..] = before.rest else { return };
    let after = Options::with_values(rest, DNX_VALUES);
    let values = |names: &[&str]| [before.values(names), after.values(names)].concat();
    analysis.launch.registries.extend(values(&["--source", "--add-source"]));
    let spec = match values(&["--version"]).pop() {
        Some(version) => Word::new(format!("{}@{}", spec.text, version.text), spec.place),
        None => spec.clone(),
    };
    let parse = |spec: &Word| {
        let (name, version) = npm::split_version(&spec.text);
        package(Ecosystem::Nuget, name, version, spec)
    };
    analysis.package(&spec, parse, false);
    analysis.server("", after.rest);
}

fn run(analysis: &mut Analysis, words: &[Word], parse: fn(&Word) -> Option<Package>) {
    if let [spec, rest @ ..] = words {
        let name = analysis.package(spec, parse, false);
        analysis.server(&name, rest);
    }
}

fn deno_module(spec: &Word) -> Option<Package> {
    if is_url(&spec.text) {
        // A registry such as deno.land keeps `name@1.2.3` unchanged.
        let version = spec.text.split('/').skip(3).find_map(|part| npm::split_version(part).1);
        return package(Ecosystem::Url, &spec.text, version, spec);
    }
    let (ecosystem, text) = match spec.text.split_once(':')? {
        ("npm", text) => (Ecosystem::Npm, text),
        ("jsr", text) => (Ecosystem::Jsr, text),
        _ => return None,
    };
    // A path to a module may follow the name or the version.
    let end =
        text.match_indices('/').nth(usize::from(text.starts_with('@'))).map_or(text.len(), |(at, _)| at);
    let (name, version) = npm::split_version(&text[..end]);
    package(ecosystem, name, version, spec)
}
