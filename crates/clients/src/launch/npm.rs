//! Reads the commands that run an npm package: `npx`, npm, pnpm, Yarn and Bun.

use mcpwarrant_model::{Ecosystem, Package, Word};

use super::flags::NPM;
use super::options::Options;
use super::{Analysis, Dialect, Launcher, is_known, is_local_path, is_url, package, program_name};

const DLX_VALUES: &[&str] =
    &["-p", "--package", "--allow-build", "--reporter", "-C", "--dir", "--cwd", "--registry", "--filter"];
const DLX_SWITCHES: &[&str] = &[
    "-y",
    "--yes",
    "-q",
    "--quiet",
    "-s",
    "--silent",
    "-b",
    "--bun",
    "-c",
    "--shell-mode",
    "--no-install",
    "--verbose",
];
const NODE_VALUES: &[&str] = &["-r", "--require", "--import", "--loader", "--env-file", "-e", "--eval"];

pub(super) fn npx(analysis: &mut Analysis, words: &[Word]) {
    analysis.traced(|trace| trace.add_flags(&npm_options(words)));
    exec(analysis, words);
}

fn exec(analysis: &mut Analysis, words: &[Word]) {
    let options = npm_options(words);
    let is_installed =
        words[..words.len() - options.rest.len()].iter().any(|flag| flag.text == "--no-install");
    match options.rest {
        [program, rest @ ..]
            if is_installed && !words.iter().any(|flag| matches!(&*flag.text, "-y" | "--yes")) =>
        {
            // Nothing is downloaded, but the name may still be malware.
            analysis.package(program, parse, true);
            analysis.traced(|trace| trace.add_download(Launcher::OtherNpm));
            analysis.server(&program.text, rest);
        }
        _ => run(analysis, Launcher::Npx, &options),
    }
}

pub(super) fn npm(analysis: &mut Analysis, words: &[Word]) {
    // Unlike npx, npm takes its flags from anywhere before `--`.
    analysis.traced(|trace| trace.add_flags(&Options::anywhere(words, npm_options)));
    let global = npm_options(words);
    analysis.note_unknown(&global);
    match global.subcommand() {
        ("exec" | "x", rest) => exec(analysis, rest),
        ("install" | "i" | "add", rest) => install(analysis, rest),
        (_, rest) => analysis.server("", rest),
    }
}

pub(super) fn dlx(analysis: &mut Analysis, words: &[Word]) {
    let options = dlx_options(words);
    analysis.traced(|trace| trace.add_flags(&options));
    run(analysis, Launcher::OtherNpm, &options);
}

pub(super) fn package_manager(analysis: &mut Analysis, words: &[Word]) {
    let global = dlx_options(words);
    match global.subcommand() {
        // pnpm's flags may stand on either side of `dlx`.
        ("dlx" | "x", rest) => dlx(analysis, &[&words[..words.len() - global.rest.len()], rest].concat()),
        ("install" | "i" | "add", rest) => {
            analysis.traced(|trace| trace.add_flags(&Options::anywhere(words, npm_options)));
            install(analysis, rest)
        }
        (_, rest) => analysis.server("", rest),
    }
}

pub(super) fn node(analysis: &mut Analysis, words: &[Word]) {
    let options = Options::with_values(words, NODE_VALUES);
    analysis.env_files.extend(options.values(&["--env-file"]));
    match options.rest {
        [script, ..] if is_known(&script.text) => analysis.command(options.rest),
        [script, rest @ ..] if script.text.contains("mcp-remote") => analysis.server("mcp-remote", rest),
        [_, rest @ ..] => analysis.server("", rest),
        [] => {}
    }
}

pub(super) fn parse(spec: &Word) -> Option<Package> {
    let text = spec.text.as_str();
    let text = text.split_once("@npm:").map_or(text, |(_alias, real)| real);
    let text = text.strip_prefix("npm:").unwrap_or(text);
    // In `name@github:owner/repo` the name is only an alias.
    let source = split_version(text)
        .1
        .filter(|source| source.contains('/') && !text.starts_with("git") && !is_url(text));
    let text = source.unwrap_or(text);
    let (source, git_ref) =
        text.split_once('#').map_or((text, None), |(source, git_ref)| (source, Some(git_ref)));
    let is_hosted = ["git+", "git:", "git@", "github:", "gitlab:", "bitbucket:", "gist:"]
        .iter()
        .any(|p| text.starts_with(p));
    let is_file = [".js", ".mjs", ".cjs", ".ts", ".tgz"].iter().any(|end| text.ends_with(end));
    if is_hosted
        || (is_url(text) && (source.ends_with(".git") || (!is_file && source.matches('/').count() == 4)))
    {
        return package(Ecosystem::Git, source, git_ref, spec);
    }
    if is_url(text) {
        return package(Ecosystem::Url, text, None, spec);
    }
    if is_local_path(text) || text.contains('\\') || (is_file && !text.starts_with('@') && text.contains('/'))
    {
        return None;
    }
    if !text.starts_with('@') && source.contains('/') {
        return package(Ecosystem::Git, source, git_ref, spec);
    }
    let (name, version) = split_version(text);
    package(Ecosystem::Npm, name, version, spec)
}

/// Splits at the first `@` that does not open a scope.
pub(super) fn split_version(text: &str) -> (&str, Option<&str>) {
    let at = text.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
    at.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

/// The flags of `bunx`, `pnpm dlx` and `yarn dlx`. Only the last one can have the next word as its value.
fn dlx_options(words: &[Word]) -> Options<'_> {
    let mut options = Options::with_values(words, DLX_VALUES);
    let last = words[..words.len() - options.rest.len()].last();
    let is_unknown = |flag: &&Word| {
        options.flags.last().is_some_and(|(name, value)| *name == flag.text && value.is_none())
            && !DLX_SWITCHES.contains(&&*flag.text)
    };
    options.unknown = Vec::from_iter(last.filter(is_unknown));
    options
}

fn npm_options(words: &[Word]) -> Options<'_> {
    Options::of(words, &NPM)
}

fn run(analysis: &mut Analysis, launcher: Launcher, options: &Options<'_>) {
    analysis.traced(|trace| trace.add_download(launcher));
    analysis.note_unknown(options);
    analysis.launch.registries.extend(options.values(&["--registry", "--reg"]));
    let named = options.values(&["-p", "--package"]);
    for spec in &named {
        analysis.package(spec, parse, false);
    }
    for call in options.values(&["-c", "--call"]) {
        analysis.shell(&call, Dialect::Posix);
    }
    match options.rest {
        [program, ..] if !named.is_empty() && (is_known(&program.text) || program.text.contains('/')) => {
            analysis.command(options.rest)
        }
        [program, rest @ ..] if !named.is_empty() => analysis.server(&program_name(&program.text), rest),
        [spec, rest @ ..] => {
            let name = analysis.package(spec, parse, false);
            analysis.server(&name, rest);
        }
        [] => {}
    }
}

fn install(analysis: &mut Analysis, mut words: &[Word]) {
    analysis.traced(|trace| trace.add_download(Launcher::OtherNpm));
    while let [spec, rest @ ..] = npm_options(words).rest {
        analysis.package(spec, parse, false);
        words = rest;
    }
}
