//! Reads the arguments of bridges: programs that act as a stdio server, and forward to another server.

use mcpwarrant_model::{Ecosystem, Word};

use super::{Analysis, Dialect, ProgramReader, is_url, npm, package};

const BRIDGES: &[(&[&str], ProgramReader)] = &[
    (
        &["mcp-remote", "mcp-remote-client", "supergateway", "mcp-proxy", "mcp-proxy-for-aws", "fastmcp"],
        bridge,
    ),
    (&["@smithery/cli", "smithery"], smithery),
];

/// Flags whose value may be a URL that is not the target.
const OTHER_URLS: &[&str] = &["--resource", "--baseUrl", "--token-url", "--host", "--cors", "--allow-origin"];
/// Flags whose value is the command line of a wrapped server.
const COMMAND_LINES: &[&str] = &["--stdio"];
/// Flags that take a name and a value.
const PAIRS: &[&str] = &["-H", "--headers", "-e", "--env", "--named-server"];

pub(super) fn reader_of(name: &str) -> Option<ProgramReader> {
    BRIDGES.iter().find(|(names, _)| names.contains(&name)).map(|(_, read)| *read)
}

fn bridge(analysis: &mut Analysis, mut words: &[Word]) {
    while let [word, after @ ..] = words {
        let (flag, value, rest) = match (word.text.split_once('='), after) {
            (Some((flag, _)), _) if flag.starts_with("--") => (flag, word.tail(flag.len() + 1), after),
            (_, [value, rest @ ..])
                if OTHER_URLS.contains(&&*word.text) || COMMAND_LINES.contains(&&*word.text) =>
            {
                (&*word.text, value.clone(), rest)
            }
            (_, [_name, value, rest @ ..]) if PAIRS.contains(&&*word.text) => {
                (&*word.text, value.clone(), rest)
            }
            _ => ("", word.clone(), after),
        };
        let target = analysis.substitute(&value);
        match flag {
            "--stdio" | "--named-server" => analysis.shell(&value, Dialect::of_line(&value.text)),
            _ if OTHER_URLS.contains(&flag) || PAIRS.contains(&flag) => {}
            _ if is_url(&target.text) => analysis.launch.endpoints.push(target),
            "" if word.text == "--no-verify-ssl" => analysis.launch.unverified_tls.push(value),
            "" if super::is_known(&word.text) => return analysis.command(words),
            _ => {}
        }
        words = rest;
    }
}

/// Pinning the command-line tool does not pin the server that it fetches.
fn smithery(analysis: &mut Analysis, words: &[Word]) {
    let parse = |spec: &Word| {
        let (name, version) = npm::split_version(&spec.text);
        package(Ecosystem::Smithery, name, version, spec)
    };
    if let [verb, name, ..] = words
        && verb.text == "run"
    {
        analysis.package(name, parse, false);
    }
}
