//! Checks the calls that run a shell, start a program or evaluate code.

use mcpwarrant_model::Act;
use mcpwarrant_syntax::{Expr, Language};

use super::purpose::Job;
use super::{Doubt, Hole, Options, Sink};
use crate::flow::builtins::Call;
use crate::flow::objects::Object;
use crate::flow::value::Piece;
use crate::flow::{Args, Flow, ObjectId, Risks, Safety, Text, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;

const SHELLS: &str = "sh bash zsh dash ash cmd powershell pwsh";
/// These programs start another one, which their arguments name.
const LAUNCHERS: &str = "sudo env nohup timeout nice docker podman kubectl wsl nsenter chroot uv";
const SCRIPT_OPTIONS: &str = "-c -lc -ec -ic -xc -euc -lic /c /C -Command -command";
const INTERPRETERS: &str =
    "python python3 node deno bun ruby perl php lua osascript Rscript R julia octave matlab gnuplot gdb lldb";
const CODE_OPTIONS: &str = "-c -e --eval -r -ex -batch";
const DATABASES: &str = "psql mysql sqlite3 duckdb sqlcmd sqlplus clickhouse-client";
/// These programs have an option that runs a command, that writes a file, or that sends credentials elsewhere.
const DANGEROUS_PROGRAMS: &str = "git kubectl helm oc curl wget ssh scp rsync tar zip find npx pip uv rg sed awk make psql mysql sqlite3 \
    aws nmap pandoc node python python3 hg svn yt-dlp go cargo";
const HARMLESS_PROGRAMS: &str = "echo whois ping traceroute nslookup host ls cat head tail wc du df stat which where id ps pgrep kill say";
/// These options take no value, so the word after them can be another option.
const SWITCHES: &str = "--oneline --cached --staged --hard --soft --force --stat --porcelain --all --name-only --recursive --quiet --silent";
/// These take none either, in these programs.
const SHORT_SWITCHES: &str = "-r -a -q -s -L -v";
const PROGRAMS_WITH_SWITCHES: &str = "git curl wget rg grep tar zip rsync scp cp rm ls";

impl<'a> Flow<'a> {
    pub(super) fn apply_to_process(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { subject, at, written, .. } = call;
        let process = subject.object().filter(|id| self.objects[*id].is_process);
        match call.does {
            Does::Code | Does::PageScript => {
                let code = if call.name == "Function" { *written.values.last()? } else { subject };
                let doubt = (call.does == Does::PageScript).then_some(Doubt::UnknownReader);
                // Many methods have the name of those that run a script in a page.
                let is_script = |text: &&Text<'a>| text.shown().contains('(') || self.is_job(Job::Code);
                if doubt.is_some() && !self.texts(code).iter().any(is_script) {
                    return None;
                }
                self.check_code(code, doubt, at);
                Some(Value::Unknown)
            }
            Does::AddWords => {
                let id = process?;
                let words = Vec::from_iter(call.args.values.iter().flat_map(|value| self.words_of(*value)));
                words.into_iter().for_each(|word| {
                    self.push(id, if word.bare().is_some() { self.built_at(word, at) } else { word })
                });
                self.check_command(id, at);
                Some(subject)
            }
            Does::Input => {
                self.pass_on(call.args.all());
                self.check_input(process?, call.args.keyword("input").unwrap_or(call.args.get(0)), at);
                Some(Value::Unknown)
            }
            _ if let Some(given) = process.map(Value::Object).or(written.keyword("StartInfo")) => Some(given),
            _ => {
                let values = match call.does {
                    Does::Shell => &written.values[..written.values.len().min(1)],
                    _ => written.after(usize::from(call.name == "CommandContext")).values,
                };
                let mut items = Vec::new();
                for value in values
                    .iter()
                    .copied()
                    .chain(written.keyword("args FileName"))
                    .chain(written.keyword("Arguments"))
                    .chain(written.keyword("ArgumentList"))
                {
                    let is_line = call.does == Does::SpawnLine
                        && !self.is_list(value)
                        && (!items.is_empty() || has_word("exec spawn run", call.name));
                    let value = if is_line { self.words(value, at) } else { value };
                    items.extend(self.words_of(value));
                }
                let is_on = |value: Value<'a>| {
                    value
                        .defaults()
                        .any(|option| matches!(option, Value::Bool(true) | Value::Text(_) | Value::Unknown))
                };
                let has_shell = call.does == Does::Shell || self.option(written, "shell").is_some_and(is_on);
                let id =
                    self.add_object(Object { items, is_list: true, is_process: true, ..Object::new(at) });
                self.objects[id].fields.set("$shell", Value::Bool(has_shell));
                self.check_command(id, at);
                self.option(written, "input").into_iter().for_each(|input| self.check_input(id, input, at));
                self.run_callbacks(written, at);
                Some(Value::Object(id))
            }
        }
    }

    /// Returns the words that an argument adds to a command. Options and callbacks add none.
    fn words_of(&mut self, value: Value<'a>) -> Vec<Value<'a>> {
        match value {
            _ if self.is_list(value) => self.items(value),
            Value::Object(_) | Value::Function(_) | Value::Null => Vec::new(),
            _ => vec![value],
        }
    }

    /// Handles an assignment to a field of a process, as Go and C# use them.
    pub(in crate::flow) fn configure_process(
        &mut self,
        id: ObjectId,
        name: &str,
        value: Value<'a>,
        at: Site<'a>,
    ) {
        match name {
            "Stdin" => return self.check_input(id, value, at),
            "FileName" => self.objects[id].items.insert(0, value),
            "Arguments" | "Args" | "StartInfo" => {
                let list = if self.is_list(value) { value } else { self.words(value, at) };
                let words = self.items(list);
                self.objects[id].items.extend(words);
            }
            _ => return,
        }
        self.check_command(id, at);
    }

    fn program_of(&self, id: ObjectId) -> &'a str {
        let first = self.objects[id]
            .items
            .first()
            .and_then(|first| first.defaults().chain(first.options()).find_map(Value::text));
        let start = first.and_then(|first| {
            if first.pieces.len() == 1 {
                first.pieces.first()?.fixed()
            } else {
                first.pieces.iter().find_map(Piece::fixed)
            }
        });
        let is_running_one = self.objects[id]
            .items
            .first()
            .and_then(|first| first.outside())
            .is_some_and(|path| has_word("executable execPath", path.name));
        let path =
            start.unwrap_or(if is_running_one { "python" } else { "" }).split(' ').next().unwrap_or_default();
        path.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe")
    }

    fn check_command(&mut self, id: ObjectId, at: Site<'a>) {
        self.act(Act::RunsProcess);
        let (words, program) = (self.objects[id].items.clone(), self.program_of(id));
        self.steps += words.len();
        // Whether a command is a flaw also depends on its fixed words and on the tool.
        self.results.sinks += usize::from(words.iter().any(|word| self.is_tainted(*word)));
        self.pass_on(words.iter().copied());
        if !matches!(self.objects[id].fields.get("$shell"), Some(Value::Bool(true))) {
            return self.check_words(program, &words, at);
        }
        // With a shell, Python runs only the first word as a script.
        let count = if self.project.unit(at).language == Language::Python { 1 } else { words.len() };
        let line =
            Vec::from_iter(words.iter().take(count).flat_map(|word| [self.fixed(" ", at), *word]).skip(1));
        let line = self.concatenated(&line, at);
        self.check_shell(line, at);
        // Quoting stops the shell, but not the program's options.
        let mut quoted = self.texts(line);
        quoted.retain(|text| text.taints().any(|taint| !self.is_open_to(taint, Risks::SHELL)));
        for text in quoted {
            let list = self.words(Value::Text(text), at);
            let words = self.items(list);
            if words.iter().all(|word| self.taints(*word).iter().all(|taint| !taint.is_split))
                && !has_word(SHELLS, program)
            {
                self.check_words(program, &words, at);
            }
        }
    }

    /// GitPython runs git with the arguments of any method.
    pub(super) fn check_git_call(&mut self, args: Args<'a>, at: Site<'a>) {
        let callee = at.expr.callee();
        if callee.owner_name() == "git"
            && callee.owner().is_some_and(|git| git.owner().is_some())
            && self.project.unit(at).language == Language::Python
        {
            let words = Vec::from_iter(
                [self.fixed("git", at)]
                    .into_iter()
                    .chain(args.values.iter().flat_map(|value| self.words_of(*value))),
            );
            self.act(Act::RunsProcess);
            self.check_words("git", &words, at);
        }
    }

    fn check_words(&mut self, program: &str, words: &[Value<'a>], at: Site<'a>) {
        let Some((first, rest)) = words.split_first() else { return };
        let named = self.texts(*first).into_iter().find_map(|text| text.pieces.first()?.taint());
        if let Some(taint) = named.filter(|taint| {
            self.is_open_to(taint, Risks::SHELL) && self.is_open_to(taint, Risks::ANY_PROGRAM)
        }) {
            self.act(Act::RunsAnyCommand);
            if !self.is_job(Job::Command) {
                self.hit(Sink::Program, Risks::SHELL, taint, taint.built.unwrap_or(at), at, None);
            }
            return;
        }
        let (mut before, mut has_ended, mut is_script) = ("", false, false);
        let names_shell =
            |word: &Expr| word.has(&|inner| inner.text().unwrap_or(inner.last_name()) == "SHELL");
        let mut program = if program.is_empty()
            && at.expr.call().and_then(|(_, given)| given.first()).is_some_and(names_shell)
        {
            "sh"
        } else {
            program
        };
        for word in rest {
            is_script |= (has_word(SCRIPT_OPTIONS, before)
                && (has_word(SHELLS, program) || program.is_empty() && before != "-c"))
                || (program, before) == ("adb", "shell");
            // `ssh` gives its command to a shell on the other machine.
            let is_line = |text: &&Text<'a>| {
                text.pieces
                    .first()
                    .and_then(Piece::fixed)
                    .is_some_and(|start| start.contains(' ') && !start.starts_with('-'))
            };
            is_script |= program == "ssh" && before != "-o" && self.texts(*word).iter().any(is_line);
            if is_script {
                self.check_shell(*word, at);
                // The words after a script are its parameters, unless they were split from it.
                has_ended = true;
                is_script = program == "adb"
                    || !has_word("sh bash zsh dash ash", program)
                    || word.fixed().is_some_and(|script| !script.contains('$'));
            } else if has_word(CODE_OPTIONS, before) && has_word(INTERPRETERS, program) {
                self.check_code(*word, None, at);
                has_ended = true;
            } else if has_word(DATABASES, program) && self.check_query(*word, true, at) {
            } else {
                let is_switch = before.starts_with("--no-")
                    || has_word(SWITCHES, before)
                    || (has_word(SHORT_SWITCHES, before) && has_word(PROGRAMS_WITH_SWITCHES, program));
                let is_value = before.starts_with('-') && !before.contains('=') && !is_switch;
                for hole in self.texts(*word).into_iter().flat_map(|text| Hole::all(text, "")) {
                    let is_word = hole.before.is_empty()
                        && (!is_value
                            || hole.taint.shape.is_some_and(|shape| shape.kind == "array")
                                && before.starts_with("--")
                                && is_command_line(hole.taint.name()))
                        && !has_ended
                        && self.is_open_to(hole.taint, Risks::OPTION);
                    let is_split = hole.taint.is_split && self.is_open_to(hole.taint, Risks::SHELL);
                    // A tool that is there to run this program is meant to give it options.
                    if (is_word || is_split)
                        && !(self.is_job(Job::Command) && is_command_line(hole.taint.name()))
                    {
                        let sink = Sink::Option(options_of(program));
                        self.hit(sink, Risks::OPTION, hole.taint, hole.taint.built.unwrap_or(at), at, None);
                    }
                }
            }
            before = word.any_fixed().unwrap_or_default();
            has_ended |= has_word("-- --end-of-options", before);
            let inner = before.rsplit('/').next().unwrap_or_default();
            if has_word(LAUNCHERS, program) && (has_word(SHELLS, inner) || has_word(INTERPRETERS, inner)) {
                program = inner;
            }
        }
    }

    fn check_shell(&mut self, line: Value<'a>, at: Site<'a>) {
        let holes = Vec::from_iter(self.texts(line).into_iter().flat_map(|text| Hole::all(text, "'\"")));
        let starts_command = |hole: &Hole<'a>| {
            let before = hole.text_before().trim_end_matches([' ', '\'', '"', '(', '{']);
            before.ends_with(['&', ';', '\n'])
                || before.ends_with("sudo")
                || has_word(SCRIPT_OPTIONS, before.rsplit(' ').next().unwrap_or_default())
                || before.is_empty()
                    && hole.before.iter().all(|piece| piece.taint().is_none())
                    && (hole.before.is_empty() || is_command_line(hole.taint.name()))
        };
        let is_open = |hole: &Hole<'a>| {
            let needed = match hole.quote {
                Some('\'') => "'",
                Some(_) => "\"$`",
                None => ";&|`$\n",
            };
            // The quotes that a library adds do not hold between other quotes.
            let is_quoted_twice = hole.quote == Some('"') && hole.taint.safety == Safety::of(Risks::SHELL);
            (is_quoted_twice || self.is_open_to(hole.taint, Risks::SHELL))
                && !self.safety(hole.taint).lacks(needed)
        };
        let is_any_command =
            holes.iter().any(|hole| starts_command(hole) && self.is_open_to(hole.taint, Risks::ANY_PROGRAM));
        let open = Vec::from_iter(holes.into_iter().filter(is_open));
        if is_any_command || !open.is_empty() {
            self.act(Act::RunsAnyCommand);
        }
        // A caller who may already run any command gains nothing from injecting into another argument.
        if !(is_any_command && self.is_job(Job::Command)) {
            open.into_iter().for_each(|hole| {
                self.hit(Sink::Shell, Risks::SHELL, hole.taint, hole.taint.built.unwrap_or(at), at, None)
            });
        }
    }

    fn check_code(&mut self, code: Value<'a>, doubt: Option<Doubt>, at: Site<'a>) {
        let holes = Vec::from_iter(self.texts(code).into_iter().flat_map(|text| Hole::all(text, "'\"`")));
        let is_open = |hole: &Hole<'a>| {
            let safety = self.safety(hole.taint);
            // Without letters, a text can only do sums.
            let is_closed = hole
                .quote
                .map_or(safety.lacks("aeiouAEIOU[\\"), |quote| safety.lacks(quote.encode_utf8(&mut [0; 4])));
            self.is_open_to(hole.taint, Risks::CODE) && !is_closed
        };
        let is_any_code = holes
            .iter()
            .any(|hole| hole.quote.is_none() && is_command_line(hole.taint.name()) || hole.before.is_empty());
        let open = Vec::from_iter(holes.into_iter().filter(is_open));
        self.pass_on([code].into_iter());
        self.results.sinks += open.len();
        if !open.is_empty() && doubt.is_none() {
            self.act(Act::RunsAnyCommand);
        }
        if !(is_any_code && (self.is_job(Job::Code) || self.is_job(Job::Command))) {
            open.into_iter().for_each(|hole| {
                self.hit(Sink::Code, Risks::CODE, hole.taint, hole.taint.built.unwrap_or(at), at, doubt)
            });
        }
    }

    /// Checks what is written to the input of a process. An interpreter without a script of its own runs it.
    fn check_input(&mut self, id: ObjectId, input: Value<'a>, at: Site<'a>) {
        let (program, words) = (self.program_of(id), &self.objects[id].items);
        let has_script = words.iter().skip(1).any(|word| {
            word.any_fixed().is_none_or(|word| !word.starts_with('-') || has_word(CODE_OPTIONS, word))
        });
        self.pass_on([input].into_iter());
        match program {
            _ if has_word(DATABASES, program) => drop(self.check_query(input, true, at)),
            _ if has_word(SHELLS, program) && !has_script => self.check_shell(input, at),
            _ if has_word(INTERPRETERS, program) && !has_script => self.check_code(input, None, at),
            // A caller's value between quotes in the server's own lines is most likely part of a command.
            "" if self.texts(input).into_iter().flat_map(|text| Hole::all(text, "\"")).any(|hole| {
                hole.quote.is_some() && hole.text_before().ends_with(" \"")
                    || hole.quote.is_some() && hole.text_before().ends_with('/')
            }) =>
            {
                self.check_code(input, Some(Doubt::UnknownReader), at)
            }
            _ => {}
        }
    }
}

/// Returns whether an argument is the one that holds the command, in a tool whose job is to run one.
fn is_command_line(name: &str) -> bool {
    let words = mcpwarrant_redact::secret::name_words(name);
    words.iter().any(|word| has_word("command commands cmd script code args arguments argv expression function source input flags options", word))
}

fn options_of(program: &str) -> Options {
    match program {
        _ if has_word(DANGEROUS_PROGRAMS, program) => Options::Dangerous,
        _ if has_word(HARMLESS_PROGRAMS, program) => Options::Harmless,
        _ => Options::Unknown,
    }
}
