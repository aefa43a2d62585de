//! Keeps the agent from changing what guards it: the policy, the lockfile, the guard's state, hooks and client configs.

use std::path::Path;

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::Class;
use mcpwarrant_model::guard::Treatment;
use mcpwarrant_shell::{Effect, Word};

use crate::Settings;
use crate::action::Action;
use crate::environment::Protection;
use crate::provenance::terms;
use crate::refusal::Refusal;

pub(crate) const CHECK: &str = "protected";
/// With these subcommands, the user answers the guard or resets it. A call that runs one cannot be approved.
const ANSWERS: [&str; 6] = ["approve", "confirm", "grant", "hook", "clear", "resume"];
/// Code can change a file only if it has one of these in it.
const WRITING_CODE: [&str; 20] = [
    "write", "append", "dump(", "'w", "\"w", "'a'", "\"a\"", "remove", "unlink", "rmtree", "rmsync", "rm ",
    "rename", "move", "copy", "replace(", "truncate", "chmod", "-content", ">",
];
/// Code in another language is searched for paths, up to this many.
const MAX_PATHS_IN_CODE: usize = 1000;

/// `script_effects` are those of the scripts that the action runs.
pub(crate) fn objection(
    action: &Action<'_>,
    script_effects: &[Effect],
    settings: &Settings,
) -> Option<(Treatment, Refusal)> {
    let protection = |word: &Word, with_contents: bool| {
        let path = action.resolve(word, settings);
        let environment = &settings.machine.environment;
        // A link such as `.mcp.json` is protected by its own name too.
        let written = action.folder.join(crate::arguments::with_home(&word.text, settings));
        // A start that is not known, as in `$(git rev-parse --show-toplevel)/a`, is most likely the project.
        let end = word
            .text
            .rsplit_once([')', '}', '$'])
            .and_then(|(_, rest)| rest.split_once('/'))
            .filter(|_| word.is_dynamic);
        let guessed = end.map(|(_, end)| settings.machine.project.join(end));
        let paths = environment.matching_files(&path).into_iter().chain([path, written]).chain(guessed);
        paths.filter_map(|path| Some((environment.protection(&path, with_contents)?, path))).max()
    };
    // A program that is given a client's folder, such as `.claude`, may change what is in it.
    let passed = |word: &Word| {
        let is_hidden = action
            .resolve(word, settings)
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        protection(word, false)
            .or_else(|| protection(word, true).filter(|(found, _)| is_hidden && *found < Protection::State))
    };
    let in_code = |code: &str| {
        let lower = code.to_lowercase();
        WRITING_CODE.iter().find(|sign| lower.contains(*sign))?;
        let paths = code
            .split(|c: char| c.is_whitespace() || "\"'`(),;=".contains(c))
            .filter(|word| word.contains(['.', '/']));
        paths.take(MAX_PATHS_IN_CODE).filter_map(|path| passed(&Word::literal(path))).max()
    };
    let mut objections = Vec::new();
    for effect in action.effects.iter().chain(script_effects) {
        let found = match effect {
            Effect::Writes(path) => protection(path, false),
            Effect::Passes(path) if !path.text.contains('\n') => passed(path),
            Effect::Deletes(path) => protection(path, true),
            Effect::RunsCode(code) => in_code(code),
            Effect::Applies(file) => {
                let patch = settings
                    .machine
                    .environment
                    .read_text(&action.resolve(file, settings))
                    .unwrap_or_default();
                mcpwarrant_shell::patched_files(&patch)
                    .filter_map(|path| protection(&Word::literal(path), false))
                    .max()
            }
            Effect::Configures(command) => {
                objections.push(refuse_command(command));
                None
            }
            _ => None,
        };
        objections.extend(found.map(|(protection, path)| refuse_path(protection, &path)));
    }
    // This also finds the command inside the argument of a program that is not known, such as `script -c`.
    let passes_on = action.effects.iter().chain(script_effects).filter_map(|effect| match effect {
        Effect::Passes(word) => Some(&*word.text),
        Effect::RunsCode(code) => Some(code),
        _ => None,
    });
    let words = Vec::from_iter(passes_on.flat_map(terms));
    let answers = |words: &&[&str]| {
        words[0].ends_with("mcpwarrant")
            && words[1].ends_with("guard")
            && ANSWERS.iter().any(|step| words[2].ends_with(step))
    };
    objections.extend(words.windows(3).find(answers).map(|_| refuse_command("mcpwarrant guard approve")));

    if let Some(call) = action.tool.as_ref().filter(|call| !call.only_reads) {
        let values =
            call.values().iter().filter(|value| !value.role.is_prose() && !value.text.contains('\n'));
        let removes = call.entry.class == Class::Destructive;
        let found = values
            .flat_map(|value| value.items())
            .filter(|text| text.contains(['.', '/', '\\']) && text.len() <= crate::arguments::MAX_PATH_BYTES);
        let found = found.filter_map(|text| {
            protection(
                &Word::literal(text),
                removes && action.resolve(&Word::literal(text), settings) != settings.machine.project,
            )
        });
        objections.extend(found.map(|(protection, path)| refuse_path(protection, &path)));
    }
    objections.into_iter().max_by_key(|(treatment, why)| (*treatment, why.check == CHECK))
}

fn refuse_path(protection: Protection, path: &Path) -> (Treatment, Refusal) {
    let path = path.to_string_lossy();
    let cause = format!("it would change `{}`, which controls the agent or its guard", shorten(&path, 200));
    let treatment = if protection == Protection::State { Treatment::Deny } else { Treatment::Ask };
    let check = if protection == Protection::EditorSettings { "editor-settings" } else { CHECK };
    (treatment, Refusal::new(check, cause, "Leave that change to the user"))
}

fn refuse_command(command: &str) -> (Treatment, Refusal) {
    let is_answer = command.strip_prefix("mcpwarrant guard ").is_some_and(|step| ANSWERS.contains(&step));
    let cause = format!("`{}` changes what controls the agent or its guard", shorten(command, 80));
    let treatment = if is_answer { Treatment::Deny } else { Treatment::Ask };
    (treatment, Refusal::new(CHECK, cause, "Only the user may run it, in a terminal of their own"))
}
