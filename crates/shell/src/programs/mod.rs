//! Knows what common programs do with their arguments. Each module returns false for a program that is not its own.

mod files;
mod git;
mod interpreters;
mod network;
mod packages;
mod services;

pub use files::patched_files;

use crate::options::Arguments;
use crate::syntax::{Input, Shell};
use crate::{Effect, Word, is_in};

/// Programs that start the rest of their arguments as a command: their options with a value, and how many operands
/// come before the command.
const WRAPPERS: [(&str, &str, usize); 5] = [
    ("sudo doas", "-u -g -h -p -C -D -R -T -U --user --group", 0),
    ("env", "-u -C --unset --chdir", 0),
    ("timeout flock chroot", "-k -s -w --kill-after --signal", 1),
    ("nice ionice stdbuf watch", "-n -c -i -o -e", 0),
    ("command builtin exec nohup time setsid busybox caffeinate xvfb-run", "", 0),
];
const AGENT_CLIENTS: &str = "claude codex gemini copilot opencode cursor-agent kiro-cli qwen amp goose";
/// With these subcommands, mcpwarrant only reads.
const OWN_READS: &str = "scan inspect diff doctor review inventory explain status log generate help";

/// One program with its arguments.
pub(crate) struct Invocation<'a> {
    /// The name without its folder, in lower case.
    pub program: &'a str,
    pub words: &'a [Word],
    pub input: &'a Input,
}

impl Invocation<'_> {
    /// Returns the program's input, if that is written in the script.
    fn text(&self) -> Option<&Word> {
        if let Input::Text(text) = self.input { Some(text) } else { None }
    }

    /// Returns the program with its subcommands, as in `aws s3 rm`. No value is part of it, since one may be a secret.
    fn action(&self, operands: &[Word]) -> String {
        let is_subcommand =
            |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase() || b"-:23".contains(&byte));
        let subcommands = operands.iter().take(2).map(|word| &*word.text).take_while(is_subcommand);
        Vec::from_iter([self.program].into_iter().chain(subcommands)).join(" ")
    }
}

impl Shell {
    pub(crate) fn run_program(&mut self, words: &[Word], input: &Input) {
        let Some((first, words)) = words.split_first() else { return };
        let name = first.text.rsplit(['/', '\\']).next().unwrap_or_default();
        if first.part(name).is_dynamic
            || (first.is_dynamic && name.contains(' '))
            || name.starts_with('{')
            || (name.len() > 2 && name.contains(['*', '?', '[']))
        {
            self.flow.run_file(&self.path(first).text);
            return self.run_unknown();
        }
        // A variable without quotes may hold a program together with its arguments.
        if name.contains(' ')
            || (!first.is_dynamic
                && first.text.split(' ').next().is_some_and(|start| !start.contains('/') && start != name))
        {
            return self.run_text(&Word::literal(format!("{} {}", first.text, Word::joined(words).text)));
        }
        if first.text.contains('/') {
            self.run_path(self.path(first));
        }
        let program = name.to_ascii_lowercase();
        let call = Invocation { program: program.trim_end_matches(".exe"), words, input };
        let readers = [
            Self::wrapper,
            Self::agent_tool,
            Self::file_tool,
            Self::network_tool,
            Self::git_tool,
            Self::package_tool,
            Self::interpreter,
            Self::service_tool,
        ];
        self.nested(|shell| {
            if !readers.iter().any(|read| read(shell, &call)) {
                shell.other_program(&call);
            }
        });
    }

    /// Notes that the command runs text that it has made or fetched itself.
    fn run_unknown(&mut self) {
        self.flow.run_given();
        self.effects.push(self.last_fetched(0).map_or(Effect::RunsUnknown, Effect::RunsDownload));
    }

    /// Notes a variable that redirects the traffic of later programs, or that gives them a command to run.
    pub(crate) fn note_setting(&mut self, name: &str, value: &Word) {
        let name = name.to_ascii_uppercase();
        let is_address = ["_PROXY", "_REGISTRY", "INDEX_URL", "GOPROXY", "GH_HOST", "DOCKER_HOST"];
        if value.text.is_empty() || name == "NO_PROXY" {
        } else if is_address.iter().any(|ending| name.ends_with(ending)) {
            self.effects.push(Effect::Sends(value.clone()));
        } else if is_in("GIT_SSH_COMMAND GIT_EDITOR GIT_PAGER PAGER EDITOR PROMPT_COMMAND", &name) {
            self.run_text(value);
        }
    }

    fn wrapper(&mut self, call: &Invocation<'_>) -> bool {
        let Some((_, with_value, skipped)) = WRAPPERS.iter().find(|(names, ..)| is_in(names, call.program))
        else {
            return false;
        };
        let arguments = Arguments::before_subcommand(call.words, with_value);
        let mut words = arguments.operands_after(*skipped);
        while let Some((first, rest)) = words.split_first()
            && let Some((name, value)) = first.text.split_once('=')
        {
            self.note_setting(name, &first.part(value));
            words = rest;
        }
        if call.program == "env" && arguments.has("-S --split-string") {
            self.run_unknown();
        } else if call.program == "env" && words.is_empty() {
            self.effects.push(Effect::Reads(Word::literal(crate::ENVIRONMENT)));
        } else if !(call.program == "command" && arguments.has("-v -V")) {
            let folder = self.folder.clone();
            self.folder = arguments
                .values("-C --chdir")
                .next()
                .filter(|_| call.program == "env")
                .map_or(folder.clone(), |to| self.path(to));
            self.run_program(words, call.input);
            if call.program == "env" {
                self.folder = folder;
            }
        }
        true
    }

    fn agent_tool(&mut self, call: &Invocation<'_>) -> bool {
        let arguments = Arguments::new(call.words, "");
        let only_informs = call.words.is_empty()
            || matches!(call.words, [.., last] if is_in("--help -h --version -V", &last.text) && call.words.len() <= 3);
        let (first, second) = (arguments.operand(0), arguments.operand(1));
        let action = call.action(&arguments.operands);
        if call.program == "mcpwarrant" {
            let reads = is_in(OWN_READS, if first == "guard" { second } else { first })
                && !arguments.has("--fix --accept --apply");
            self.effects.extend((!reads && !only_informs).then_some(Effect::Configures(action)));
            Arguments::new(call.words, "--output -o")
                .values("--output -o")
                .for_each(|path| drop(self.writes(path)));
        } else if !is_in(AGENT_CLIENTS, call.program) {
            return false;
        } else if is_in("mcp config plugin plugins extensions hooks", first) {
            self.effects
                .extend((!is_in("list get", second) && !only_informs).then_some(Effect::Configures(action)));
        } else if !only_informs {
            // A second agent would take this one's words for the user's.
            self.effects.push(Effect::RunsUnknown);
        }
        true
    }

    /// A program that is not known may run the project's code, contact a URL that it is given, or change a file.
    fn other_program(&mut self, call: &Invocation<'_>) {
        self.effects.push(Effect::Runs(self.path(&Word::literal("."))));
        let only_checks = call.words.iter().any(|word| is_in("--check --dry-run", &word.text));
        for word in call.words {
            let value =
                word.text.split_once('=').filter(|_| !word.is_url()).map(|(_, value)| word.part(value));
            let value = value.unwrap_or_else(|| word.clone());
            if value.is_url() {
                self.effects.push(Effect::Sends(value));
            } else if !value.text.starts_with('-') {
                let path = self.path(&value);
                self.effects.extend(self.content_of(&path).flatten().map(|code| Effect::RunsCode(code.text)));
                self.effects.push(if only_checks { Effect::Reads(path) } else { Effect::Passes(path) });
            }
        }
    }
}
