//! Programs whose job is to start another.

use base64::Engine;
use mcpwarrant_model::Word;

use super::options::Options;
use super::{Analysis, Dialect, is_known, script, split_arguments};

/// These set something up, then run the command in their arguments.
pub(super) const PREFIXES: &[&str] = &[
    "sudo",
    "doas",
    "sshpass",
    "nohup",
    "nice",
    "time",
    "timeout",
    "stdbuf",
    "setsid",
    "xvfb-run",
    "caffeinate",
    "arch",
    "exec",
    "call",
    "start",
    "op",
    "doppler",
    "infisical",
    "dotenvx",
    "dotenv",
    "aws-vault",
    "direnv",
    "mise",
    "asdf",
    "fnm",
    "nvm",
    "volta",
    "conda",
    "mamba",
    "micromamba",
    "poetry",
    "pipenv",
    "pdm",
    "pixi",
    "corepack",
    "flatpak-spawn",
];

pub(super) fn prefix(analysis: &mut Analysis, words: &[Word]) {
    analysis.env_files.extend(
        Options::with_values(words.get(1..).unwrap_or_default(), &["--env-file"]).values(&["--env-file"]),
    );
    let after_dashes = words.iter().position(|word| word.text == "--").map(|dashes| dashes + 1);
    let known = words.iter().position(|word| is_known(&word.text) && !PREFIXES.contains(&&*word.text));
    let plain = || words.iter().position(|word| !word.text.starts_with('-'));
    if let Some(start) = after_dashes.into_iter().chain(known).min().or_else(plain) {
        analysis.command(&words[start..]);
    }
}

pub(super) fn env(analysis: &mut Analysis, words: &[Word]) {
    let options = Options::with_values(words, &["-u", "--unset", "-C", "--chdir", "-S", "--split-string"]);
    let split: Vec<_> = options.values(&["-S", "--split-string"]).iter().flat_map(split_arguments).collect();
    let words = [&split, options.rest].concat();
    let command = analysis.assignments(&words);
    analysis.command(command);
}

pub(super) fn posix_shell(analysis: &mut Analysis, words: &[Word]) {
    let options =
        Options::read(words, |flag| flag == "--rcfile" || (!flag.starts_with("--") && flag.ends_with('o')));
    let flags = &words[..words.len() - options.rest.len()];
    let has_command = flags
        .iter()
        .any(|flag| flag.text.starts_with('-') && !flag.text.starts_with("--") && flag.text.contains('c'));
    match options.rest {
        [line, ..] if has_command => analysis.shell(line, Dialect::Posix),
        [file, rest @ ..] => {
            analysis.script_file(file, Some(Dialect::Posix));
            analysis.server_arguments(rest);
        }
        [] => {}
    }
}

pub(super) fn cmd(analysis: &mut Analysis, words: &[Word]) {
    let runs = |word: &Word| {
        word.text
            .get(..2)
            .is_some_and(|flag| flag.eq_ignore_ascii_case("/c") || flag.eq_ignore_ascii_case("/k"))
    };
    let Some(at) = words.iter().position(runs) else { return };
    let attached = Some(words[at].tail(2)).filter(|rest| !rest.text.trim().is_empty());
    let words: Vec<_> = attached.into_iter().chain(words[at + 1..].iter().cloned()).collect();
    analysis.line_or_words(&words, Dialect::Cmd);
}

pub(super) fn powershell(analysis: &mut Analysis, mut words: &[Word]) {
    while let [word, rest @ ..] = words {
        let Some(flag) = word.text.strip_prefix('-').map(str::to_lowercase) else { break };
        // PowerShell accepts any unambiguous start of a parameter's name.
        let is = |name: &str| !flag.is_empty() && name.starts_with(&flag);
        words = match rest {
            _ if is("command") => return analysis.line_or_words(rest, Dialect::PowerShell),
            [file, rest @ ..] if is("file") => {
                analysis.script_file(file, Some(Dialect::PowerShell));
                return analysis.server_arguments(rest);
            }
            [encoded, ..] if is("encodedcommand") || flag == "ec" => {
                let bytes =
                    base64::engine::general_purpose::STANDARD.decode(encoded.text.trim()).unwrap_or_default();
                let (text, _) = crate::document::decode(bytes);
                return analysis.shell(&Word::new(text, encoded.place), Dialect::PowerShell);
            }
            [_value, rest @ ..]
                if is("executionpolicy") || flag == "ep" || is("windowstyle") || is("workingdirectory") =>
            {
                rest
            }
            _ => rest,
        };
    }
    analysis.line_or_words(words, Dialect::PowerShell);
}

pub(super) fn wsl(analysis: &mut Analysis, words: &[Word]) {
    let options =
        Options::with_values(words, &["-d", "--distribution", "-u", "--user", "--cd", "--shell-type"]);
    let rest = options
        .rest
        .split_first()
        .filter(|(first, _)| first.text == "~")
        .map_or(options.rest, |(_, rest)| rest);
    analysis.line_or_words(rest, Dialect::Posix);
}

pub(super) fn nix_shell(analysis: &mut Analysis, words: &[Word]) {
    if let Some([_, line]) = words.windows(2).find(|pair| matches!(&*pair[0].text, "--run" | "--command")) {
        analysis.shell(line, Dialect::Posix);
    }
}

pub(super) fn ssh(analysis: &mut Analysis, words: &[Word]) {
    let options = Options::with_values(words, &["-i", "-p", "-l", "-o", "-F", "-J", "-L", "-R"]);
    if let [_host, command @ ..] = options.rest {
        analysis.in_container(|remote| remote.line_or_words(command, Dialect::Posix));
    }
}

impl Analysis {
    /// A command for a shell, in one string or already in words.
    fn line_or_words(&mut self, words: &[Word], dialect: Dialect) {
        match words {
            [line] => self.shell(line, dialect),
            [first, rest @ ..] => {
                let words = [super::split_command(first), rest.to_vec()].concat();
                self.pipelines(script::at_operators(&words), dialect);
            }
            [] => {}
        }
    }
}
