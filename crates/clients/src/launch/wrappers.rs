//! Reads the arguments of wrappers: shells and other programs that only start another program.

use base64::Engine;
use mcpwarrant_model::Word;

use super::downloads::Trace;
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

const ENV_FILE_FLAGS: &[&str] = &["-e", "-f", "--env-file", "--file"];

pub(super) fn prefix(analysis: &mut Analysis, words: &[Word]) {
    analysis.env_files.extend(
        Options::with_values(words.get(1..).unwrap_or_default(), &["--env-file"]).values(&["--env-file"]),
    );
    let after_dashes = words.iter().position(|word| word.text == "--").map(|dashes| dashes + 1);
    let known = words.iter().position(|word| is_known(&word.text) && !PREFIXES.contains(&&*word.text));
    let plain = || words.iter().position(|word| !word.text.starts_with('-'));
    if let Some(start) = after_dashes.into_iter().chain(known).min().or_else(plain) {
        analysis.traced(|trace| follow_prefix(trace, &words[..start]));
        analysis.command(&words[start..]);
    }
}

/// Tells `trace` which variables a prefix with the arguments `own` gives to its command.
fn follow_prefix(trace: &mut Trace, own: &[Word]) {
    let options = Options::anywhere(own, |words| Options::with_values(words, ENV_FILE_FLAGS));
    let mut files: Vec<_> = options.values(ENV_FILE_FLAGS).into_iter().map(|file| file.text).collect();
    match &*trace.program_name() {
        name @ ("op" | "doppler" | "infisical") => {
            trace.cannot_follow(format!("`{name}` gives it variables that are stored elsewhere"))
        }
        "dotenv" | "dotenvx" | "envmcp" | "pipenv" if files.is_empty() => files.push(".env".to_owned()),
        "dotenv" | "dotenvx" | "envmcp" => {}
        "direnv" => files = vec![".envrc".to_owned()],
        _ => files.clear(),
    }
    files.iter().for_each(|file| trace.load_variables(file, true, true));
    own.chunks(1).for_each(|word| trace.assign(word));
}

/// Tells `trace` what `env` does with `options`, and with the assignments at the start of `words`.
fn follow_env(trace: &mut Trace, options: &Options<'_>, words: &[Word]) {
    if options.flags.iter().any(|(name, _)| matches!(*name, "-" | "-i" | "--ignore-environment")) {
        trace.environment.clear();
    }
    options.values(&["-u", "--unset"]).iter().for_each(|name| trace.environment.unset(&name.text));
    options.values(&["-C", "--chdir"]).iter().for_each(|folder| trace.change_folder(&folder.text));
    trace.assign(words);
}

/// Tells `trace` about the profiles that a shell with `flags` reads before its command.
fn follow_profiles(trace: &mut Trace, flags: &[Word]) {
    let has = |letter, long| {
        flags
            .iter()
            .any(|flag| flag.text == long || (!flag.text.starts_with("--") && flag.text.contains(letter)))
    };
    let (is_login, is_interactive) = (has('l', "--login"), has('i', "--interactive"));
    let profiles: &[_] = match &*trace.program_name() {
        "zsh" => &[(".zshenv", true), (".zprofile", is_login), (".zshrc", is_interactive)],
        "bash" => &[(".profile", is_login), (".bash_profile", is_login), (".bashrc", is_interactive)],
        _ => &[(".profile", is_login)],
    };
    for (name, _) in profiles.iter().filter(|(_, is_read)| *is_read) {
        trace.load_variables(&format!("~/{name}"), false, true);
    }
}

pub(super) fn env(analysis: &mut Analysis, words: &[Word]) {
    let options = Options::with_values(words, &["-u", "--unset", "-C", "--chdir", "-S", "--split-string"]);
    let split: Vec<_> = options.values(&["-S", "--split-string"]).iter().flat_map(split_arguments).collect();
    let words = [&split, options.rest].concat();
    analysis.traced(|trace| follow_env(trace, &options, &words));
    // Unlike a shell, `env` can set a name such as `npm_config_@scope:registry`.
    let count = words.iter().take_while(|word| word.text.contains('=')).count();
    words[..count].chunks(1).for_each(|word| _ = analysis.assignments(word));
    analysis.command(&words[count..]);
}

pub(super) fn posix_shell(analysis: &mut Analysis, words: &[Word]) {
    let options =
        Options::read(words, |flag| flag == "--rcfile" || (!flag.starts_with("--") && flag.ends_with('o')));
    let flags = &words[..words.len() - options.rest.len()];
    let has_command = flags
        .iter()
        .any(|flag| flag.text.starts_with('-') && !flag.text.starts_with("--") && flag.text.contains('c'));
    analysis.traced(|trace| follow_profiles(trace, flags));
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
                // PowerShell always reads the command as UTF-16LE.
                let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
                let text = String::from_utf16_lossy(&units).trim_start_matches('\u{FEFF}').to_owned();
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
    /// Reads a command for a shell, which is either one string or already split into words.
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
