//! Knows the programs that run a script from an argument, a file or their standard input.

use super::Invocation;
use crate::options::Arguments;
use crate::syntax::{Input, Shell};
use crate::{Effect, Word, is_in};

const SHELLS: &str = "sh bash zsh dash ash ksh fish source . su";
/// Each interpreter, with its options whose value is code, and its other options that have a value.
const INTERPRETERS: [(&str, &str, &str); 5] = [
    ("python pypy py", "-c", "-m -W -X"),
    ("node nodejs deno bun tsx ts-node", "-e -p --eval --print", "-r --require --import --loader"),
    ("perl ruby osascript lua rscript", "-e -E", "-I"),
    ("php", "-r", "-d"),
    ("awk gawk", "", "-F -v -f -i"),
];

impl Shell {
    pub(super) fn interpreter(&mut self, call: &Invocation<'_>) -> bool {
        let program = if call.program == "." {
            "."
        } else {
            call.program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
        };
        if is_in("eval iex invoke-expression", program) {
            match call.words {
                [] => self.run_input(call.input, Self::run_text),
                _ => self.run_text(&Word::joined(call.words)),
            }
        } else if is_in("pwsh powershell cmd", program) {
            self.run_code(&Word::joined(call.words));
        } else if is_in("trap alias", program) {
            call.words.first().into_iter().for_each(|word| {
                self.run_text(
                    &word.part(
                        word.text
                            .split_once('=')
                            .filter(|_| program == "alias")
                            .map_or(&word.text, |(_, text)| text),
                    ),
                )
            });
        } else if is_in(SHELLS, program) {
            let arguments = Arguments::before_subcommand(call.words, "-o -O");
            match arguments.operands.first() {
                Some(script) if arguments.has("-c") => self.run_text(script),
                Some(file) if !arguments.has("-s") => self.run_file(file, call, Self::run_text),
                _ => self.run_input(call.input, Self::run_text),
            }
        } else if let Some((_, code, others)) = INTERPRETERS.iter().find(|(names, ..)| is_in(names, program))
        {
            self.other_language(program, code, &format!("{code} {others}"), call);
        } else {
            return false;
        }
        true
    }

    fn other_language(&mut self, program: &str, code: &str, with_value: &str, call: &Invocation<'_>) {
        if let Some(at) =
            call.words.iter().position(|word| word.text == "-m").filter(|_| program.starts_with("py"))
        {
            call.words.get(at + 1).into_iter().for_each(|module| {
                self.run_path(self.path(&module.part(&format!("{}.py", module.text.replace('.', "/")))))
            });
            return self.run_program(&call.words[at + 1..], call.input);
        }
        let arguments = Arguments::before_subcommand(call.words, with_value);
        let after_subcommand = Arguments::before_subcommand(arguments.operands_after(1), "").operands;
        let has_subcommand = is_in("run eval", arguments.operand(0)) && is_in("deno bun", program);
        let operands = if has_subcommand { &after_subcommand } else { &arguments.operands };
        let is_inline = program.ends_with("awk") || (has_subcommand && arguments.operand(0) == "eval");
        let mut texts = arguments.values(code).chain(operands.first().filter(|_| is_inline)).peekable();
        if texts.peek().is_some() {
            texts.for_each(|text| self.run_code(text));
            self.note(
                if is_inline && arguments.has("-i") {
                    Effect::Writes
                } else if is_inline {
                    Effect::Reads
                } else {
                    Effect::Passes
                },
                operands.get(usize::from(is_inline)..).unwrap_or_default(),
            );
        } else if let Some((file, words)) = operands.split_first() {
            self.run_file(file, call, Self::run_code);
            self.other_program(&Invocation { words, ..*call });
        } else {
            self.run_input(call.input, Self::run_code);
        }
    }

    /// Follows a text of shell code.
    pub(super) fn run_text(&mut self, script: &Word) {
        let is_all_made = script.is_dynamic && script.text.trim_start().starts_with(['$', '`']);
        if is_all_made {
            return self.run_unknown();
        }
        self.nested(|shell| shell.run_script(&script.text));
    }

    fn run_code(&mut self, code: &Word) {
        if code.is_dynamic && code.text.trim_start().starts_with(['$', '`']) {
            self.run_unknown();
        }
        self.effects.push(Effect::RunsCode(code.text.clone()));
    }

    fn run_file(&mut self, file: &Word, call: &Invocation<'_>, run: fn(&mut Self, &Word)) {
        if is_in("- /dev/stdin", &file.text) {
            self.run_input(call.input, run);
        } else if file.is_url() {
            self.effects.push(Effect::RunsDownload(file.clone()));
        } else if file.text.starts_with("<(") {
            self.run_unknown();
        } else {
            self.run_path(self.path(file));
        }
    }

    /// Returns what the script itself has put into a file. The inner `None` stands for content that is not known.
    pub(super) fn content_of(&self, path: &Word) -> Option<Option<Word>> {
        self.files.get(&path.text.replace("./", "")).cloned()
    }

    pub(super) fn run_path(&mut self, path: Word) {
        self.flow.run_file(&path.text);
        match self.content_of(&path) {
            Some(Some(text)) if crate::is_shell_script(&path.text, &text.text) => self.run_text(&text),
            Some(Some(text)) => self.run_code(&text),
            Some(None) => self.run_unknown(),
            None => self.effects.push(Effect::Runs(path)),
        }
    }

    fn run_input(&mut self, input: &Input, run: fn(&mut Self, &Word)) {
        match input {
            // It may be the input of the script as a whole.
            Input::None => self.flow.run_given(),
            Input::Text(text) => run(self, text),
            Input::File(path) => self.run_path(path.clone()),
            Input::Pipe => self.run_unknown(),
        }
    }
}
