//! Knows the programs that only print, or that read, write and delete files.

use super::Call;
use crate::options::Arguments;
use crate::syntax::{Input, Shell};
use crate::{Effect, Word, is_in};

const PRINT: &str = "echo printf true false : test [ [[ pwd date sleep which type whoami uname hostname id printenv set \
                     unset exit return wait basename dirname realpath readlink seq tr ps df free mktemp clear shift";
const READ: &str = "cat head tail less more grep egrep fgrep rg ag ls tree wc cut diff cmp comm nl od xxd hexdump file \
                    stat du jq base64 md5sum sha1sum sha256sum shasum strings column paste bat tac rev fold uniq";
/// These programs list the files below the paths that they are given.
const LIST: &str = "find fd ls grep rg git";
/// This name stands for any file that another command has listed.
const LISTED_FILE: &str = "listed-file";

impl Shell {
    pub(super) fn file_tool(&mut self, call: &Call<'_>) -> bool {
        let arguments = |with_value| Arguments::new(call.words, with_value);
        match call.program {
            program if is_in(PRINT, program) => {}
            program if is_in(READ, program) => self.note(Effect::Reads, &arguments("").operands),
            "cd" | "pushd" => {
                self.folder = match arguments("").operands.first() {
                    Some(word) if word.text == "-" => Word::dynamic("$OLDPWD"),
                    Some(word) => self.path(word),
                    None => Word::literal("~"),
                }
            }
            "read" => arguments("").operands.iter().for_each(|name| drop(self.variables.remove(&name.text))),
            "rm" | "rmdir" | "unlink" | "shred" | "trash" => self.note(Effect::Deletes, &arguments("").operands),
            "touch" | "mkdir" | "truncate" => self.note(Effect::Writes, &arguments("-m -s -t -d -r").operands),
            "tee" => {
                for file in &arguments("").operands {
                    self.writes(file).into_iter().for_each(|path| self.save_fetched(0, path));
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
                let effect = if arguments.has("-i --in-place --inplace") { Effect::Writes } else { Effect::Reads };
                // On macOS, `-i` is followed by an empty word.
                let mut operands = arguments.operands.clone();
                operands.retain(|word| !word.text.is_empty());
                self.note(effect, operands.get(usize::from(!arguments.has("-e -f --expression"))..).unwrap_or_default());
            }
            "dd" => {
                let outputs = call.words.iter().filter_map(|word| Some(word.part(word.text.strip_prefix("of=")?)));
                outputs.for_each(|path| drop(self.writes(&path)));
            }
            "find" => self.find(call.words),
            "xargs" => self.xargs(call.words),
            _ => return false,
        }
        if is_in(LIST, call.program) {
            self.variables.insert(LISTED_FILE.to_owned(), listed_by(call.words));
        }
        true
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
            self.note(Effect::Passes, &[Word { text: format!("{}/{name}", to.text), ..to.clone() }]);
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
        let filled = arguments.operands.iter().map(|word| match mark.filter(|mark| word.text.contains(mark)) {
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

/// Returns a path that stands for the files that a command with these arguments lists.
fn listed_by(words: &[Word]) -> Word {
    let leaves_folder = |word: &&Word| word.is_dynamic || word.text.starts_with(['/', '~']) || word.text.starts_with("..");
    let root = words.iter().find(leaves_folder).cloned().unwrap_or(Word::literal("."));
    let name = words.windows(2).find(|pair| is_in("-name -iname", &pair[0].text)).map(|pair| &*pair[1].text);
    Word { text: format!("{}/{}", root.text, name.unwrap_or(LISTED_FILE)), ..root }
}
