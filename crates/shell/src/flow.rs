//! Follows data through the variables, pipes, files and functions of a script.

use std::collections::HashMap;
use std::mem::{replace, take};
use std::ops::Range;

use crate::syntax::{Input, Shell};
use crate::{Effect, Word, is_in};

/// A value keeps at most this many origins.
const MAX_ORIGINS: usize = 32;
/// A longer address or path is cut, since each use of a value copies its origins.
const MAX_ORIGIN_BYTES: usize = 300;
/// A call passes its data on to at most this many commands of its function.
const MAX_COMMANDS_PER_FUNCTION: usize = 16;
/// A file takes on the origins of at most this many folders above it.
const MAX_FOLDERS: usize = 8;
/// These programs put the files that they are given into another file that they are given.
const PACKERS: &str = "tar zip 7z 7za gzip gpg openssl ditto sqlite3 compress-archive";
/// These programs send the files that they are given.
const COPIERS: &str = "scp rsync rclone";
/// These programs print nothing of the content of a file.
const ONLY_LIST: &str = "ls tree stat file du wc md5sum sha1sum sha256sum shasum";

/// Where a piece of data comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The answer from this address.
    Download(String),
    File(String),
    /// An environment variable.
    Variable(String),
    /// What this command prints. Only its first words are kept.
    Output(String),
    /// It was decoded from base64, hex or the like.
    Decoded,
    /// The standard input of the script.
    Input,
    /// An argument of the function or the script.
    Argument,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origins(Vec<Origin>);

impl Origins {
    pub fn iter(&self) -> std::slice::Iter<'_, Origin> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, origin: &Origin) -> bool {
        self.0.contains(origin)
    }

    pub fn insert(&mut self, mut origin: Origin) {
        if let Origin::Download(text) | Origin::File(text) | Origin::Output(text) = &mut origin {
            text.truncate(text.floor_char_boundary(MAX_ORIGIN_BYTES));
            text.shrink_to_fit();
        }
        // Many of one kind cannot crowd out another kind.
        let is_alike = |known: &&Origin| std::mem::discriminant(*known) == std::mem::discriminant(&origin);
        if !self.0.contains(&origin) && self.0.iter().filter(is_alike).count() < MAX_ORIGINS {
            self.0.push(origin);
        }
    }

    pub fn add(&mut self, others: &Self) {
        others.iter().for_each(|origin| self.insert(origin.clone()));
    }
}

impl FromIterator<Origin> for Origins {
    fn from_iter<T: IntoIterator<Item = Origin>>(all: T) -> Self {
        let mut origins = Self::default();
        all.into_iter().for_each(|origin| origins.insert(origin));
        origins
    }
}

/// One simple command of a script.
#[derive(Debug, Default)]
pub struct Command {
    /// Where it is in the script. A command inside a quoted text has the range of the command that runs that text.
    pub range: Range<usize>,
    pub words: Vec<Word>,
    /// The origins of each of `words`.
    pub word_origins: Vec<Origins>,
    /// The origins of its standard input, and of the files that it reads.
    pub input: Origins,
    /// Its standard input, if that is written in the script.
    pub input_text: Option<String>,
    /// The origins of the code that it runs.
    pub runs: Origins,
    pub effects: Vec<Effect>,
}

/// The origins of the variables and files, as they are before or after a script.
#[derive(Debug, Default)]
pub struct Known {
    pub variables: HashMap<String, Origins>,
    files: HashMap<String, Origins>,
}

impl Known {
    pub fn write(&mut self, path: &str, origins: &Origins) {
        if !origins.is_empty() {
            self.files.entry(path.replace("./", "")).or_default().add(origins);
        }
    }

    /// Returns the origins of what was written to `path`, or to a folder above it.
    pub fn content(&self, path: &str) -> Origins {
        let path = path.replace("./", "");
        let above = path.rmatch_indices('/').map(|(at, _)| &path[..at]).take(MAX_FOLDERS);
        let found = [&*path].into_iter().chain(above).filter_map(|path| self.files.get(path));
        found.flat_map(Origins::iter).cloned().collect()
    }
}

pub struct Trace {
    pub commands: Vec<Command>,
    /// The origins of what the script prints.
    pub printed: Origins,
    /// Whether the script was within the limits.
    pub is_whole: bool,
}

/// Follows `script`, whose standard input has the origins `input`. Only the origins that pass `matters` are kept.
pub fn trace(script: &str, input: Origins, known: &mut Known, matters: fn(&Origin) -> bool) -> Trace {
    let mut shell = Shell::default();
    shell.flow = Flow { matters: Some(matters), known: take(known), input, ..Flow::default() };
    shell.run_script(script);
    let Flow { mut commands, known: after, printed, .. } = shell.flow;
    *known = after;
    // Escaped line breaks were removed before parsing.
    let removed =
        Vec::from_iter(script.match_indices("\\\n").enumerate().map(|(count, (at, _))| at - 2 * count));
    for Command { range, .. } in &mut commands {
        range.start += 2 * removed.partition_point(|at| *at <= range.start);
        range.end = range.start.max(range.end + 2 * removed.partition_point(|at| *at < range.end));
    }
    Trace { commands, printed, is_whole: !shell.is_cut_short }
}

#[derive(Default)]
pub(crate) struct Flow {
    /// Without this test, no data is followed.
    matters: Option<fn(&Origin) -> bool>,
    known: Known,
    pub commands: Vec<Command>,
    /// How many scripts are being read, one inside the other.
    pub scripts: usize,
    /// The origins of the word that is being read.
    pub in_word: Origins,
    /// The origins of the standard input at this point.
    pub input: Origins,
    /// The origins of what was printed since the last capture started.
    printed: Origins,
    /// The index of the command that is being run.
    current: Option<usize>,
    /// For each effect so far, whether a command has it.
    is_claimed: Vec<bool>,
    /// For each function, its commands that use an argument, and the origins of what it prints.
    functions: HashMap<String, (Vec<usize>, Origins)>,
}

/// The index of a command, and of the command that it is inside of.
pub(crate) struct Started(usize, Option<usize>);

impl Flow {
    pub(crate) fn is_on(&self) -> bool {
        self.matters.is_some()
    }

    fn keep(&self, origins: &mut Origins, origin: Origin) {
        if self.matters.is_some_and(|matters| origin == Origin::Argument || matters(&origin)) {
            origins.insert(origin);
        }
    }

    fn read(&self, origins: &mut Origins, path: &str) {
        self.keep(origins, Origin::File(path.to_owned()));
        origins.add(&self.known.content(path));
    }

    pub(crate) fn expand(&mut self, name: &str) {
        let mut in_word = take(&mut self.in_word);
        match self.known.variables.get(name) {
            Some(origins) if !origins.is_empty() => in_word.add(origins),
            _ if is_in("1 2 3 4 5 @ *", name) => self.keep(&mut in_word, Origin::Argument),
            _ => self.keep(&mut in_word, Origin::Variable(name.to_owned())),
        }
        self.in_word = in_word;
    }

    pub(crate) fn assign(&mut self, name: &str, origins: &Origins) {
        if self.is_on() {
            self.known.variables.insert(name.to_owned(), origins.clone());
        }
    }

    /// Starts to collect what is printed. Pass the result to [`Self::end_capture`].
    pub(crate) fn start_capture(&mut self) -> Origins {
        take(&mut self.printed)
    }

    pub(crate) fn end_capture(&mut self, earlier: Origins) -> Origins {
        replace(&mut self.printed, earlier)
    }

    /// Makes the words and files that the redirections have just read the standard input.
    pub(crate) fn start_redirection(&mut self, outer_word: Origins, effects: &[Effect]) -> Origins {
        let mut input = replace(&mut self.in_word, outer_word);
        for effect in effects {
            if let Effect::Reads(path) = effect {
                self.read(&mut input, &path.text);
            }
        }
        self.input.add(&input);
        self.start_capture()
    }

    /// Stores what was printed in the files `outputs`, and returns its origins.
    pub(crate) fn end_redirection(&mut self, earlier: Origins, outputs: &[Word]) -> Origins {
        let printed = self.end_capture(earlier);
        outputs.iter().for_each(|path| self.known.write(&path.text, &printed));
        if outputs.is_empty() {
            self.printed.add(&printed);
        }
        printed
    }

    /// Gives the effects of redirections, which are at `own`, to the first command from the index `first` on.
    pub(crate) fn add_redirections(
        &mut self,
        first: usize,
        range: Range<usize>,
        effects: &[Effect],
        own: Range<usize>,
    ) {
        if first >= self.commands.len() {
            return;
        }
        let mut claimed = self.claim(effects, own);
        let (is_outermost, command) = (self.scripts == 1, &mut self.commands[first]);
        command.effects.append(&mut claimed);
        if is_outermost {
            command.range.end = range.end;
        }
    }

    /// Returns the effects at `own` that no command has yet.
    fn claim(&mut self, effects: &[Effect], own: Range<usize>) -> Vec<Effect> {
        self.is_claimed.resize(self.is_claimed.len().max(effects.len()), false);
        let free = own.filter(|index| !replace(&mut self.is_claimed[*index], true));
        free.filter_map(|index| effects.get(index).cloned()).collect()
    }

    pub(crate) fn define(&mut self, name: &str, first: usize, printed: Origins) {
        let uses_argument = |index: &usize| {
            let command = &self.commands[*index];
            command.effects.iter().any(|effect| matches!(effect, Effect::Sends(_) | Effect::Fetches(_)))
                && command
                    .word_origins
                    .iter()
                    .chain([&command.input])
                    .any(|own| own.contains(&Origin::Argument))
        };
        let users = (first..self.commands.len()).filter(uses_argument).take(MAX_COMMANDS_PER_FUNCTION);
        self.functions.insert(name.to_owned(), (users.collect(), printed));
    }

    pub(crate) fn start_command(
        &mut self,
        range: Range<usize>,
        words: &[Word],
        mut word_origins: Vec<Origins>,
        given: &Input,
        outer_word: Origins,
    ) -> Option<Started> {
        let mut input = replace(&mut self.in_word, outer_word);
        self.matters?;
        input.add(&self.input);
        word_origins.resize(words.len(), Origins::default());
        let outer = self.current.filter(|_| self.scripts > 1).map(|outer| self.commands[outer].range.clone());
        self.commands.push(Command {
            range: outer.unwrap_or(range),
            words: words.to_vec(),
            word_origins,
            input,
            input_text: if let Input::Text(text) = given { Some(text.text.clone()) } else { None },
            ..Command::default()
        });
        let index = self.commands.len() - 1;
        Some(Started(index, self.current.replace(index)))
    }

    /// Notes that the current command runs the text that it is given.
    pub(crate) fn run_given(&mut self) {
        let Some(command) = self.current.map(|index| &mut self.commands[index]) else { return };
        // A program whose name is in a variable runs neither its input nor its arguments.
        if command.words.first().is_some_and(|program| program.is_dynamic) {
            return command.runs.add(&command.word_origins[0]);
        }
        let is_code = |word: &Word| word.text.trim_start().starts_with(['$', '`', '<']);
        let code = command.words.iter().position(is_code).filter(|_| command.input.is_empty());
        command.runs.add(code.map_or(&command.input, |at| &command.word_origins[at]));
    }

    pub(crate) fn run_file(&mut self, path: &str) {
        if let Some(index) = self.current {
            self.commands[index].runs.add(&self.known.content(path));
        }
    }

    /// Records the effects of a command, which start at `first`, and follows its data.
    pub(crate) fn end_command(&mut self, started: Option<Started>, effects: &[Effect], first: usize) {
        let Some(Started(index, outer)) = started else { return };
        self.current = outer;
        let mut command = take(&mut self.commands[index]);
        command.effects = self.claim(effects, first..effects.len());
        let program = command.program().to_owned();
        for effect in &command.effects {
            match effect {
                Effect::Reads(path) if !is_in(ONLY_LIST, &program) => {
                    self.read(&mut command.input, &path.text)
                }
                Effect::Copies { from, to } => {
                    let mut content = Origins::default();
                    self.read(&mut content, &from.text);
                    self.known.write(&to.text, &content);
                }
                Effect::Saves { address, path } => self
                    .known
                    .write(&path.text, &Origins::from_iter([Origin::Download(address.text.clone())])),
                _ => {}
            }
        }
        let pairs = command
            .words
            .windows(2)
            .filter(|pair| !pair[1].text.starts_with('-') && !is_in("--exclude -x", &pair[0].text));
        let paths = pairs.map(|pair| &pair[1]);
        if is_in(PACKERS, &program) || is_in(COPIERS, &program) {
            paths.clone().for_each(|path| self.read(&mut command.input, &path.text));
        }
        let mut given = command.input.clone();
        command.word_origins.iter().for_each(|origins| given.add(origins));
        if is_in(PACKERS, &program) || program == "tee" {
            paths.clone().for_each(|path| self.known.write(&path.text, &given));
        } else if is_in("read mapfile readarray", &program) {
            paths.for_each(|name| self.assign(&name.text, &command.input));
        }
        let printed = self.output_of(&command, &program, given);
        self.printed.add(&printed);
        self.commands[index] = command;
    }

    /// Returns the origins of what a command prints. `given` are those of its words and its input.
    fn output_of(&mut self, command: &Command, program: &str, mut given: Origins) -> Origins {
        if let Some((users, printed)) = self.functions.get(program) {
            for user in users {
                let user = &mut self.commands[*user];
                let parts = user.word_origins.iter_mut().chain([&mut user.input]);
                parts.filter(|own| own.contains(&Origin::Argument)).for_each(|own| own.add(&given));
            }
            return printed.clone();
        }
        let downloads = command.effects.iter().filter_map(|effect| match effect {
            Effect::Fetches(address) | Effect::Sends(address) => Some(Origin::Download(address.text.clone())),
            _ => None,
        });
        let downloads: Origins = downloads.collect();
        if !downloads.is_empty() {
            return downloads;
        }
        if command.decodes() {
            self.keep(&mut given, Origin::Decoded);
        }
        let first_words = Word::joined(&command.words[..command.words.len().min(4)]);
        self.keep(&mut given, Origin::Output(first_words.text));
        given
    }
}

impl Command {
    /// Returns the name of its program, without a folder or `sudo`.
    pub fn program(&self) -> &str {
        let is_prefix = |text: &&str| is_in("sudo doas nohup exec command", text) || text.starts_with('-');
        let first = self.words.iter().map(|word| &*word.text).find(|text| !is_prefix(text));
        first.and_then(|text| text.rsplit('/').next()).unwrap_or_default()
    }

    /// Whether one of its words is among the space-separated `words`.
    pub fn has(&self, words: &str) -> bool {
        self.words.iter().any(|word| is_in(words, &word.text))
    }

    fn decodes(&self) -> bool {
        match self.program() {
            "base64" | "base32" | "basenc" | "openssl" => self.has("-d -D --decode -di -id"),
            "xxd" => self.has("-r -rp -revert"),
            "printf" | "echo" => self.words.iter().any(|word| word.text.matches("\\x").count() >= 8),
            "tr" => self.words.iter().any(|word| word.text.to_lowercase().contains("n-za-m")),
            program => is_in("rev uudecode", program),
        }
    }
}
