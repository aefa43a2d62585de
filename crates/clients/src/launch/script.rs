//! Reads shell text: its assignments, its commands, and downloads that it runs as code.

use mcpwarrant_model::{Variable, Word};

use super::shell::{self, Command, Dialect};
use super::{Analysis, MAX_DEPTH, MAX_PACKAGES, is_url, program_name};

const DOWNLOADERS: &[&str] = &["curl", "wget", "iwr", "irm", "invoke-webrequest", "invoke-restmethod"];
const INTERPRETERS: &[&str] = &[
    "sh",
    "bash",
    "zsh",
    "dash",
    "ash",
    "python",
    "node",
    "deno",
    "bun",
    "perl",
    "ruby",
    "php",
    "pwsh",
    "powershell",
    "iex",
    "invoke-expression",
    "eval",
    "source",
    ".",
];
/// Words that come before a command.
const KEYWORDS: &[&str] =
    &["exec", "if", "then", "else", "elif", "do", "while", "until", "!", "{", "sudo", "call"];
const DECLARATIONS: &[&str] = &["export", "set", "local", "readonly", "declare"];
/// Commands whose arguments say nothing about the server.
const UTILITIES: &[&str] = &[
    "cd",
    "pushd",
    "echo",
    "printf",
    "mkdir",
    "ls",
    "test",
    "[",
    "[[",
    "cat",
    "chmod",
    "rm",
    "cp",
    "mv",
    "ln",
    "sleep",
    "unset",
    "command",
    "which",
    "type",
    "rem",
    "::",
    "tr",
    "cut",
    "sed",
    "grep",
    "find",
    "tee",
    "set-location",
];

impl Analysis {
    pub(crate) fn shell(&mut self, line: &Word, dialect: Dialect) {
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            self.pipelines(shell::split(line, dialect), dialect);
            self.depth -= 1;
        } else {
            self.is_cut_short = true;
        }
    }

    pub(super) fn pipelines(&mut self, commands: Vec<Command>, dialect: Dialect) {
        let mut streaming: Option<Word> = None;
        let mut saved: Option<(String, Word)> = None;
        self.start_shell();
        for command in commands {
            self.traced(|trace| trace.follow_builtin(&command.words, dialect));
            let with_assignments = without_keywords(&command.words);
            let words = self.assignments(with_assignments);
            let words =
                words.split_first().filter(|(first, _)| first.text == "exec").map_or(words, |(_, rest)| rest);
            let Some((program, arguments)) = words.split_first() else { continue };
            let name = program_name(&program.text);
            streaming = streaming.filter(|_| command.piped);

            let runs_input = runs_its_input(words);
            let runs_file = |file: &str| {
                let mut run = words.iter().take(if INTERPRETERS.contains(&&*name) { 3 } else { 1 });
                run.any(|word| file_name(&word.text) == file)
            };
            // What follows the script is its data.
            let flags = arguments.iter().take_while(|word| word.text.starts_with('-')).count();
            let evaluated = arguments
                .iter()
                .take(flags + 1)
                .filter(|_| INTERPRETERS.contains(&&*name))
                .chain([program])
                .find_map(|word| substituted_download(word, dialect));
            let installer = streaming
                .take_if(|_| runs_input)
                .or(evaluated)
                .or(saved.take_if(|(file, _)| runs_file(file)).map(|(_, url)| url));
            if let Some(url) =
                installer.filter(|_| !program.text.starts_with('(') || dialect != Dialect::PowerShell)
            {
                self.is_cut_short |= self.launch.installers.len() >= MAX_PACKAGES;
                if !self.is_cut_short {
                    self.launch.installers.push(self.substitute(&url));
                }
            } else if let Some(url) = download(words) {
                saved = Some((saved_name(arguments, &url), url.clone()));
                streaming = Some(url);
            } else if DECLARATIONS.contains(&&*name) {
                self.assignments(arguments);
            } else if let ("source" | ".", [file, ..]) = (&*name, arguments) {
                if file_name(&file.text).contains(".env") {
                    self.env_files.push(self.substitute(file));
                } else if !file.text.starts_with(['~', '$', '/']) {
                    // Files elsewhere, such as `~/.nvm/nvm.sh`, set up tools and start nothing.
                    self.script_file(file, Some(dialect));
                }
            } else if !UTILITIES.contains(&&*name) {
                self.in_child(|child| {
                    child.traced(|trace| trace.assign(with_assignments));
                    child.command(words);
                });
            }
        }
    }

    /// Takes in the `NAME=value` words at the start of `words`, and returns the rest.
    pub(super) fn assignments<'a>(&mut self, words: &'a [Word]) -> &'a [Word] {
        let variables: Vec<_> = words.iter().map_while(assignment).collect();
        self.environment(&variables);
        &words[variables.len()..]
    }
}

pub(super) fn without_keywords(words: &[Word]) -> &[Word] {
    &words[words.iter().take_while(|word| KEYWORDS.contains(&&*word.text)).count()..]
}

pub(super) fn is_assignment(text: &str) -> bool {
    let name = text.split_once('=').map_or("", |(name, _)| name);
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(super) fn assignment(word: &Word) -> Option<Variable> {
    let (name, _) = word.text.split_once('=').filter(|_| is_assignment(&word.text))?;
    Some(Variable { name: name.to_owned(), value: word.tail(name.len() + 1) })
}

/// Groups words that a config already split, such as `set`, `A=b`, `&&`, `npx`.
pub(super) fn at_operators(words: &[Word]) -> Vec<Command> {
    let mut commands = vec![Command::default()];
    for word in words {
        match (word.text.as_str(), commands.last_mut()) {
            ("&&" | "&" | "||" | ";" | "|", _) | (_, None) => {
                commands.push(Command { words: Vec::new(), piped: word.text == "|" })
            }
            (_, Some(command)) => command.words.push(word.clone()),
        }
    }
    commands
}

/// The address that a command fetches.
fn download(words: &[Word]) -> Option<Word> {
    let (program, arguments) = words.split_first()?;
    if let Some(at) = program.text.to_lowercase().find("downloadstring(").filter(|_| program.text.is_ascii())
    {
        let url = program.text[at..].split(['\'', '"']).nth(1)?;
        return Some(Word::new(url, program.place));
    }
    // PowerShell writes `(iwr URL).Content`.
    if program.text.starts_with('(') {
        return substituted_download(program, Dialect::PowerShell);
    }
    let plain = || arguments.iter().rfind(|word| !word.text.starts_with(['-', '>']));
    let url = arguments.iter().find(|word| is_url(&word.text)).or_else(plain);
    url.filter(|_| DOWNLOADERS.contains(&&*program_name(&program.text))).cloned()
}

/// The address in a word that is wholly `$(curl URL)`, `<(curl URL)` or `(irm URL)`.
fn substituted_download(word: &Word, dialect: Dialect) -> Option<Word> {
    let inner = word.text.trim_start_matches(['$', '<']);
    inner.strip_prefix(['(', '`'])?;
    let start = word.text.len() - inner.trim_start_matches(['(', '`']).len();
    let end = word.text.rfind([')', '`']).filter(|end| *end >= start)?;
    let inner = word.slice(start..end);
    // Each level of nesting reads the text again, so the depth is limited.
    if inner.text.bytes().take_while(|byte| b"( $<`".contains(byte)).count() > MAX_DEPTH {
        return None;
    }
    if inner.text.to_lowercase().contains("downloadstring(") {
        return download(&[inner]);
    }
    let words = shell::split(&inner, dialect).into_iter().next()?.words;
    download(&words).filter(|_| words.first().is_some_and(|program| !program.text.starts_with('(')))
}

/// `bash`, `sudo -E sh -s -- args` and `python -` run their input. `python tool.py` only reads it.
fn runs_its_input(words: &[Word]) -> bool {
    let is_lead = |word: &&Word| {
        word.text.starts_with('-')
            || is_assignment(&word.text)
            || ["env", "sudo", "doas", "command"].contains(&&*program_name(&word.text))
    };
    let Some((program, arguments)) = words[words.iter().take_while(is_lead).count()..].split_first() else {
        return false;
    };
    INTERPRETERS.contains(&&*program_name(&program.text)) && reads_code_from_stdin(arguments)
}

fn reads_code_from_stdin(arguments: &[Word]) -> bool {
    let is_stdin = |word: &Word| matches!(word.text.as_str(), "-" | "-s");
    arguments.iter().any(is_stdin) || arguments.iter().all(|word| word.text.starts_with(['-', '>']))
}

fn saved_name(arguments: &[Word], url: &Word) -> String {
    let names_output = |flag: &str| {
        matches!(flag, "--output" | "--output-document" | "-OutFile" | "-O")
            || (flag.starts_with('-') && flag.ends_with('o'))
    };
    let named = arguments.windows(2).find(|pair| names_output(&pair[0].text)).map(|pair| &pair[1]);
    let redirected = arguments.iter().find(|word| word.text.starts_with('>'));
    file_name(named.or(redirected).unwrap_or(url).text.trim_start_matches('>')).to_owned()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
