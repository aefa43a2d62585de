//! Knows the programs that only print, or that read, write and delete files.

use super::Invocation;
use crate::options::Arguments;
use crate::syntax::{Input, Shell};
use crate::{Effect, Word, is_in};

const PRINT: &str = "true false : test [ [[ pwd date sleep which type whoami uname hostname id set \
                     unset exit return wait basename dirname realpath readlink seq tr ps df free mktemp clear shift";
const READ: &str = "cat head tail less more grep egrep fgrep rg ag ls tree wc cut diff cmp comm nl od xxd hexdump file \
                    stat du jq base64 md5sum sha1sum sha256sum shasum strings column paste bat tac rev fold uniq json.tool get-content";
/// These programs list the files below the paths that they are given.
const LIST: &str = "find ls grep rg";
/// This name stands for any file that another command has listed.
const LISTED_FILE: &str = "listed-file";

impl Shell {
    pub(super) fn file_tool(&mut self, call: &Invocation<'_>) -> bool {
        let arguments = |with_value| Arguments::new(call.words, with_value);
        match call.program {
            program if is_in(PRINT, program) => {}
            "echo" | "printf" => self.output = Some(Word::joined(&arguments("").operands)),
            "cat" if call.words.is_empty() => self.output = call.text().cloned(),
            "printenv" => self.effects.push(Effect::Reads(Word::literal(crate::ENVIRONMENT))),
            "patch" | "apply_patch"
                if let Some(patch) =
                    call.text().or(call.words.last().filter(|word| word.text.contains('\n'))) =>
            {
                self.note(Effect::Writes, &Vec::from_iter(patched_files(&patch.text).map(Word::literal)))
            }
            "patch" if let Input::File(patch) = call.input => {
                self.effects.push(Effect::Applies(patch.clone()))
            }
            "tar" | "unzip" => self.unpack(&arguments("-C -d -f --directory --file --exclude"), call),
            "set-content" | "add-content" | "out-file" => {
                arguments("").operands.first().into_iter().for_each(|path| drop(self.writes(path)))
            }
            program if is_in(READ, program) => self.note(Effect::Reads, &arguments("").operands),
            "cd" | "pushd" => {
                self.folder = match arguments("").operands.first() {
                    Some(word) if word.text == "-" => Word::dynamic("$OLDPWD"),
                    Some(word) => self.path(word),
                    None => Word::literal("~"),
                }
            }
            "read" => arguments("").operands.iter().for_each(|name| drop(self.variables.remove(&name.text))),
            "rm" | "rmdir" | "unlink" | "shred" | "trash" | "remove-item" | "del" => {
                self.note(Effect::Deletes, &arguments("").operands)
            }
            "touch" | "mkdir" | "truncate" => {
                self.note(Effect::Writes, &arguments("-m -s -t -d -r").operands)
            }
            "tee" => {
                for file in &arguments("").operands {
                    self.output = call.text().cloned();
                    self.writes(file).into_iter().for_each(|path| self.fill(path, 0));
                }
            }
            "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => {
                // The mode may start with a dash, as in `chmod -x file`.
                let operands = arguments("").operands;
                self.note(Effect::Writes, &operands[usize::from(operands.len() > 1)..]);
            }
            "cp" | "mv" | "ln" | "install" => self.copy(call.program, &arguments("-t -m --target-directory")),
            "sort" => {
                let arguments = arguments("-o -k -t --output");
                self.note(Effect::Reads, &arguments.operands);
                arguments.values("-o --output").for_each(|path| drop(self.writes(path)));
            }
            "sed" | "yq" => {
                let arguments = arguments("-e -f --expression");
                let effect =
                    if arguments.has("-i --in-place --inplace") { Effect::Writes } else { Effect::Reads };
                // On macOS, `-i` is followed by an empty word.
                let mut operands = arguments.operands.clone();
                operands.retain(|word| !word.text.is_empty());
                self.note(
                    effect,
                    operands.get(usize::from(!arguments.has("-e -f --expression"))..).unwrap_or_default(),
                );
            }
            "dd" => {
                let outputs =
                    call.words.iter().filter_map(|word| Some(word.part(word.text.strip_prefix("of=")?)));
                outputs.for_each(|path| drop(self.writes(&path)));
            }
            "find" => self.find(call.words),
            "xargs" => self.xargs(call.words),
            _ => return false,
        }
        if is_in(LIST, call.program) {
            self.note_listing(call.words);
        }
        true
    }

    /// Notes which files a command with these arguments lists, for an `xargs` that follows.
    pub(super) fn note_listing(&mut self, words: &[Word]) {
        self.variables.insert(LISTED_FILE.to_owned(), listed_by(words));
    }

    fn unpack(&mut self, arguments: &Arguments, call: &Invocation<'_>) {
        let to = self.path(arguments.values("-C -d --directory").next().unwrap_or(&Word::literal(".")));
        let unpacks =
            call.program == "unzip" || arguments.has("-x --extract") || arguments.operand(0).starts_with('x');
        if !unpacks {
            let read = arguments.operands.iter().chain(arguments.values("-C -f --directory --file"));
            return self.note(Effect::Reads, &Vec::from_iter(read.cloned()));
        }
        self.effects.extend([Effect::Writes(to.clone()), Effect::Passes(to.clone())]);
        for from in Vec::from_iter(
            arguments.values("-f --file").chain(&arguments.operands).map(|file| self.path(file)),
        ) {
            self.effects.push(Effect::Copies { from, to: to.clone() });
        }
        if *call.input == Input::Pipe {
            self.save_fetched(0, to);
        }
    }

    pub(super) fn note(&mut self, effect: fn(Word) -> Effect, paths: &[Word]) {
        self.effects.extend(Vec::from_iter(paths.iter().map(|word| effect(self.path(word)))));
    }

    fn copy(&mut self, program: &str, arguments: &Arguments) {
        let named = arguments.values("-t --target-directory").next().map(|to| (to, &arguments.operands[..]));
        let Some((to, sources)) = named.or(arguments.operands.split_last()) else { return };
        // What is written through a link changes the file behind it.
        let effect = match program {
            "mv" => Effect::Deletes,
            "ln" => Effect::Passes,
            _ => Effect::Reads,
        };
        self.note(effect, sources);
        self.writes(to);
        // The target may be a folder.
        for source in sources {
            let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            let inside = self.path(&Word { text: format!("{}/{name}", to.text), ..to.clone() });
            // A target with an ending is taken for the new name of a file.
            let is_file =
                to.text.rsplit('/').next().is_some_and(|name| name.trim_start_matches('.').contains('.'));
            let copy = Effect::Copies {
                from: self.path(source),
                to: if is_file { self.path(to) } else { inside.clone() },
            };
            self.effects.extend([Effect::Passes(inside), copy]);
        }
    }

    fn find(&mut self, words: &[Word]) {
        let found = listed_by(words);
        self.note(Effect::Reads, std::slice::from_ref(&found));
        if words.iter().any(|word| word.text == "-delete") {
            self.note(Effect::Deletes, std::slice::from_ref(&found));
        }
        for action in words.split(|word| is_in("-exec -execdir -ok -okdir", &word.text)).skip(1) {
            let command = action.iter().take_while(|word| !is_in("; +", &word.text));
            let command = command.map(|word| if word.text == "{}" { found.clone() } else { word.clone() });
            self.run_program(&Vec::from_iter(command), &Input::None);
        }
    }

    fn xargs(&mut self, words: &[Word]) {
        let arguments = Arguments::before_subcommand(words, "-I -n -P -L -d -a -s -E");
        let mark = arguments.values("-I").next().map(|mark| &*mark.text);
        let takes_files = !is_in("curl wget dig nslookup host ping sh bash", arguments.operand(0));
        let listed = self.variables.get(LISTED_FILE).filter(|_| takes_files).cloned();
        let item = listed.unwrap_or(Word::dynamic("$(xargs)"));
        let filled =
            arguments.operands.iter().map(|word| match mark.filter(|mark| word.text.contains(mark)) {
                Some(mark) if word.text == mark => item.clone(),
                Some(mark) => Word::dynamic(word.text.replacen(mark, "$(xargs)", 1)),
                None => word.clone(),
            });
        let words = Vec::from_iter(filled.chain(mark.is_none().then(|| item.clone())));
        if !arguments.operands.is_empty() {
            self.run_program(&words, &Input::None);
        }
    }
}

/// Yields the files that a unified diff, or a patch in the format of OpenAI's models, changes.
pub fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    const HEADERS: [&str; 7] =
        ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:", "+++ b/", "--- a/", "+++ "];
    let paths = patch
        .lines()
        .filter_map(|line| HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header)));
    paths.filter_map(|path| path.trim().split('\t').next()).filter(|path| *path != "/dev/null")
}

/// Returns a path that stands for the files that a command with these arguments lists.
fn listed_by(words: &[Word]) -> Word {
    let leaves_folder =
        |word: &&Word| word.is_dynamic || word.text.starts_with(['/', '~']) || word.text.starts_with("..");
    let root = words.iter().find(leaves_folder).cloned().unwrap_or(Word::literal("."));
    let name = words.windows(2).find(|pair| is_in("-name -iname", &pair[0].text)).map(|pair| &*pair[1].text);
    Word { text: format!("{}/{}", root.text, name.unwrap_or(LISTED_FILE)), ..root }
}
