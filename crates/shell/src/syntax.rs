//! Walks the syntax tree of a script, and hands each simple command to `programs`.

use std::collections::HashMap;
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser};

use crate::flow::Flow;
use crate::{Effect, Word};

/// A script that is longer, deeper or has more steps than this counts as unknown.
const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 100;
const MAX_STEPS: usize = 50_000;
/// Recovery from syntax errors can take quadratic time, so the parser may report its progress only so often.
const MAX_REPORTS_PER_BYTE: usize = 1;
/// A folder with a longer path counts as unknown.
const MAX_FOLDER_BYTES: usize = 4096;

/// What is known about the shell at one point of a script, and what the script has done so far.
#[derive(Default)]
pub(crate) struct Shell {
    pub effects: Vec<Effect>,
    pub variables: HashMap<String, Word>,
    /// The working folder. It is empty until the script changes it.
    pub folder: Word,
    /// What the last command printed, if that is written in the script.
    pub output: Option<Word>,
    /// The files that the script has filled, each with its content if that is known.
    pub files: HashMap<String, Option<Word>>,
    pub flow: Flow,
    /// Whether the script is past a limit, so that a part of it was not followed.
    pub is_cut_short: bool,
    depth: usize,
    steps: usize,
    loops: usize,
}

/// The standard input of a command.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum Input {
    #[default]
    None,
    Text(Word),
    File(Word),
    Pipe,
}

/// What a command gets from the statement around it.
#[derive(Clone, Default)]
struct Context {
    input: Input,
    /// The grammar attaches the words after a redirection to that redirection.
    more_words: Vec<Word>,
}

pub(crate) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

pub(crate) fn text_of<'s>(node: Node<'_>, script: &'s str) -> &'s str {
    script.get(node.byte_range()).unwrap_or_default()
}

impl Shell {
    pub(crate) fn run_script(&mut self, script: &str) {
        // The grammar ends a word at an escaped line break, but the shell joins the two lines.
        let script = script.replace("\\\n", "");
        let mut parser = Parser::new();
        let is_ready = script.len() <= MAX_SCRIPT_BYTES
            && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let mut reports = 0..=script.len() * MAX_REPORTS_PER_BYTE;
        let mut watch =
            |_: &_| if reports.next().is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        // The grammar's C code reads out of bounds at some characters beyond ASCII. None of them has a meaning in a shell.
        let ascii = Vec::from_iter(script.bytes().map(|byte| if byte.is_ascii() { byte } else { b'.' }));
        let mut read = |at: usize, _| ascii.get(at..).unwrap_or_default();
        let options = ParseOptions::new().progress_callback(&mut watch);
        let Some(tree) =
            is_ready.then(|| parser.parse_with_options(&mut read, None, Some(options))).flatten()
        else {
            self.is_cut_short = true;
            return self.effects.push(Effect::RunsUnknown);
        };
        self.flow.scripts += 1;
        self.statement(tree.root_node(), &script, Context::default());
        self.flow.scripts -= 1;
        if tree.root_node().has_error() {
            self.effects.push(Effect::RunsCode(script));
        }
    }

    /// Runs `step` one level deeper, unless the script is past a limit.
    pub(crate) fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps += 1;
        if self.depth >= MAX_DEPTH || self.steps > MAX_STEPS {
            self.is_cut_short = true;
            if self.effects.last() != Some(&Effect::RunsUnknown) {
                self.effects.push(Effect::RunsUnknown);
            }
            return None;
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        Some(result)
    }

    pub(crate) fn in_subshell(&mut self, node: Node<'_>, script: &str) {
        let (folder, earlier) = (self.folder.clone(), self.flow.start_capture());
        self.each(&children(node), script, Context::default());
        let printed = self.flow.end_capture(earlier);
        self.flow.in_word.add(&printed);
        self.folder = folder;
    }

    /// Returns the path that `word` names in the working folder.
    pub(crate) fn path(&self, word: &Word) -> Word {
        if self.folder.text.is_empty() || word.text.starts_with(['/', '~']) {
            return word.clone();
        }
        if self.folder.text.len() > MAX_FOLDER_BYTES {
            return Word::dynamic(&word.text);
        }
        let text = format!("{}/{}", self.folder.text, word.text);
        Word { text, is_dynamic: word.is_dynamic || self.folder.is_dynamic }
    }

    /// Follows several statements. Each of them could read the input, and only the last one gets further words.
    fn each(&mut self, nodes: &[Node<'_>], script: &str, context: Context) {
        let Some((last, others)) = nodes.split_last() else { return };
        let input = if context.input == Input::None { Input::None } else { Input::Pipe };
        for node in others {
            self.statement(*node, script, Context { input: input.clone(), ..<_>::default() });
        }
        self.statement(*last, script, context);
    }

    fn statement(&mut self, node: Node<'_>, script: &str, context: Context) {
        self.nested(|shell| match node.kind() {
            "command" => shell.command(node, script, context),
            "pipeline" => shell.pipeline(node, script, context),
            "redirected_statement" => shell.redirected(node, script, context),
            "for_statement" => shell.for_loop(node, script),
            "function_definition" => shell.function(node, script),
            "variable_assignment" => drop(shell.assign(node, script)),
            "file_redirect" => drop(shell.redirect(node, script, &mut <_>::default())),
            "subshell" | "command_substitution" | "process_substitution" => {
                let folder = shell.folder.clone();
                shell.each(&children(node), script, context);
                shell.folder = folder;
            }
            _ => shell.each(&children(node), script, context),
        });
    }

    fn pipeline(&mut self, node: Node<'_>, script: &str, context: Context) {
        let (stages, outer_input) = (children(node), self.flow.input.clone());
        for (index, stage) in stages.iter().enumerate() {
            let is_last = index + 1 == stages.len();
            // After a here-document, the pipeline starts with its `|`.
            let is_first = stage.start_byte() == node.start_byte();
            let keeps_input = is_first || (is_last && context.input != Input::None);
            let input = if keeps_input {
                context.input.clone()
            } else {
                self.output.take().map_or(Input::Pipe, Input::Text)
            };
            let more_words = if is_last { context.more_words.clone() } else { Vec::new() };
            let earlier = (!is_last).then(|| self.flow.start_capture());
            self.statement(*stage, script, Context { input, more_words });
            self.flow.input = earlier.map_or(outer_input.clone(), |earlier| self.flow.end_capture(earlier));
        }
    }

    fn redirected(&mut self, node: Node<'_>, script: &str, mut context: Context) {
        let (mut body, mut outputs, mut later) = (node.child_by_field_name("body"), Vec::new(), Vec::new());
        let redirects = Vec::from_iter(children(node).into_iter().filter(|child| Some(*child) != body));
        // In `cd a && b > c`, the grammar attaches the redirection to the whole list, but it belongs to `b`.
        if let Some((last, earlier)) =
            body.filter(|body| body.kind() == "list").map(children).unwrap_or_default().split_last()
        {
            self.each(earlier, script, Context::default());
            body = Some(*last);
        }
        let (outer_word, outer_input) = (std::mem::take(&mut self.flow.in_word), self.flow.input.clone());
        let first_effect = self.effects.len();
        for redirect in redirects {
            outputs.extend(self.redirect(redirect, script, &mut context));
            if redirect.kind() == "heredoc_redirect" {
                let pipelines = children(redirect).into_iter().filter(|part| part.kind() == "pipeline");
                later.extend(pipelines.chain(fields(redirect, "right")));
            }
        }
        let before = self.effects.len();
        let earlier = self.flow.start_redirection(outer_word, &self.effects[first_effect..]);
        let first_command = self.flow.commands.len();
        body.into_iter().for_each(|body| self.statement(body, script, context.clone()));
        let printed = self.flow.end_redirection(earlier, &outputs);
        self.flow.add_redirections(first_command, node.byte_range(), &self.effects, first_effect..before);
        outputs.into_iter().for_each(|path| self.fill(path, before));
        self.flow.input = printed;
        self.each(&later, script, Context::default());
        self.flow.input = outer_input;
    }

    /// Notes that `path` holds the output of the last command, which started at the effect with the index `since`.
    pub(crate) fn fill(&mut self, path: Word, since: usize) {
        if self.last_fetched(since).is_none() {
            self.files.insert(path.text.replace("./", ""), self.output.clone());
        }
        self.save_fetched(since, path);
    }

    /// Notes that `path` holds whatever was fetched since the effect with the index `since`.
    pub(crate) fn save_fetched(&mut self, since: usize, path: Word) {
        self.effects.extend(self.last_fetched(since).map(|address| Effect::Saves { address, path }));
    }

    pub(crate) fn last_fetched(&self, since: usize) -> Option<Word> {
        self.effects.get(since..)?.iter().rev().find_map(|effect| match effect {
            Effect::Fetches(address) | Effect::Sends(address) => Some(address.clone()),
            _ => None,
        })
    }

    /// Applies one redirection, and returns the files that it writes.
    fn redirect(&mut self, node: Node<'_>, script: &str, context: &mut Context) -> Vec<Word> {
        let mut words =
            |nodes: Vec<Node<'_>>| Vec::from_iter(nodes.into_iter().map(|node| self.word(node, script)));
        match node.kind() {
            "file_redirect" => {
                let mut words = words(fields(node, "destination")).into_iter();
                let Some(target) = words.next() else { return Vec::new() };
                context.more_words.extend(words);
                let operator = text_of(node, script).trim_start_matches(|c: char| c.is_ascii_digit());
                self.open(operator, target, context).into_iter().collect()
            }
            "heredoc_redirect" => {
                let arguments = words(fields(node, "argument"));
                // The grammar loses a lone dash before a here-document, as in `python - <<END file`.
                let before = script.get(..node.start_byte()).unwrap_or_default().trim_end();
                let has_dash = before.ends_with(" -") || text_of(node, script).starts_with('-');
                context.more_words.extend((has_dash && !arguments.is_empty()).then(|| Word::literal("-")));
                context.more_words.extend(arguments);
                let body = children(node).into_iter().filter(|part| part.kind() == "heredoc_body");
                context.input = Input::Text(words(body.collect()).pop().unwrap_or_default());
                let inner = fields(node, "redirect").into_iter();
                let inner =
                    inner.filter_map(|inner| self.nested(|shell| shell.redirect(inner, script, context)));
                inner.flatten().collect()
            }
            _ => {
                context.input = Input::Text(words(children(node)).pop().unwrap_or_default());
                Vec::new()
            }
        }
    }

    /// Opens the target of a redirection that starts with `operator`. Returns its path if it is a file that is written.
    fn open(&mut self, operator: &str, target: Word, context: &mut Context) -> Option<Word> {
        let socket = ["/dev/tcp/", "/dev/udp/"].iter().find_map(|start| target.text.strip_prefix(start));
        if let Some(socket) = socket {
            self.effects.push(Effect::Sends(target.part(&socket.replace('/', ":"))));
            return None;
        }
        let is_descriptor = operator.get(1..2) == Some("&") && target.text.parse::<u8>().is_ok();
        if is_descriptor || target.text.starts_with(">(") {
            return None;
        }
        let path = self.path(&target);
        if operator.starts_with('<') && !operator.starts_with("<>") {
            self.effects.push(Effect::Reads(path.clone()));
            context.input = Input::File(path);
            return None;
        }
        self.writes(&target)
    }

    /// Notes that `word` is written, and returns its path. Devices such as `/dev/null` do not count.
    pub(crate) fn writes(&mut self, word: &Word) -> Option<Word> {
        let is_stream = crate::is_in("- /dev/null /dev/stdout /dev/stderr /dev/tty", &word.text);
        let path = (!is_stream).then(|| self.path(word))?;
        self.effects.push(Effect::Writes(path.clone()));
        Some(path)
    }

    fn for_loop(&mut self, node: Node<'_>, script: &str) {
        let name = node.child_by_field_name("variable").map_or("", |name| text_of(name, script));
        let mut values = Vec::from_iter(
            fields(node, "value").into_iter().map(|value| self.word_with_origins(value, script)),
        );
        if values.is_empty() {
            values.push((Word::dynamic("$@"), <_>::default()));
        }
        // Loops inside loops would use up the steps that a long script needs.
        if self.flow.is_on() && self.loops > 0 {
            values.truncate(1);
        }
        self.loops += 1;
        for (value, origins) in values {
            self.variables.insert(name.to_owned(), value);
            self.flow.assign(name, &origins);
            self.each(&fields(node, "body"), script, Context::default());
        }
        self.loops -= 1;
    }

    fn function(&mut self, node: Node<'_>, script: &str) {
        let name = node.child_by_field_name("name").map_or("", |name| text_of(name, script));
        let (first, earlier) = (self.flow.commands.len(), self.flow.start_capture());
        self.each(&children(node), script, Context::default());
        let printed = self.flow.end_capture(earlier);
        self.flow.define(name, first, printed);
    }

    /// Sets a variable, and returns its value.
    fn assign(&mut self, node: Node<'_>, script: &str) -> Word {
        let name = node.child_by_field_name("name").map_or("", |name| text_of(name, script));
        let value = node.child_by_field_name("value").map(|value| self.word_with_origins(value, script));
        let (mut value, origins) = value.unwrap_or_default();
        self.flow.assign(name, &origins);
        // Which of two assignments holds may depend on a condition, and `+=` keeps the earlier value.
        let is_appended = text_of(node, script).get(name.len()..).is_some_and(|rest| rest.starts_with('+'));
        if is_appended || self.variables.get(name).is_some_and(|earlier| *earlier != value) {
            value = Word::dynamic(format!("${name}"));
        }
        self.note_setting(name, &value);
        self.variables.insert(name.to_owned(), value.clone());
        value
    }

    fn command(&mut self, node: Node<'_>, script: &str, mut context: Context) {
        let (mut words, mut outputs, before) = (Vec::new(), Vec::new(), self.effects.len());
        let (mut origins, outer_word) = (Vec::new(), std::mem::take(&mut self.flow.in_word));
        for part in node.children(&mut node.walk()) {
            match part.kind() {
                "variable_assignment" => {
                    // The program gets the value, but the words of this command still see the earlier one.
                    let name = part.child_by_field_name("name").map_or("", |name| text_of(name, script));
                    let to = self.assign(part, script);
                    self.variables.remove(name);
                    self.effects.extend(to.is_url().then_some(Effect::Fetches(to)));
                }
                "file_redirect" | "herestring_redirect" => {
                    outputs.extend(self.redirect(part, script, &mut context))
                }
                _ => {
                    let (word, own) = self.word_with_origins(part, script);
                    words.push(word);
                    origins.push(own);
                }
            }
        }
        words.append(&mut context.more_words);
        self.output = None;
        let started = self.flow.start_command(node.byte_range(), &words, origins, &context.input, outer_word);
        self.run_program(&words, &context.input);
        self.flow.end_command(started, &self.effects, before);
        outputs.into_iter().for_each(|path| self.fill(path, before));
    }
}
