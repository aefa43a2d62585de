//! Judges the effects of a shell command, and of a tool that works on this machine's files.

use std::path::Path;

use mcpwarrant_shell::{Effect, Word};

use super::Steering;
use super::files::Change;
use crate::action::Action;
use crate::provenance::{Origin, Trace};

/// The target of a post that names no repository.
const OWN_REPOSITORY: &str = "the project's repository";

impl Steering<'_> {
    pub(super) fn effects(&mut self, action: &Action<'_>) {
        action.effects.iter().for_each(|effect| self.effect(effect, action.text, action, 0));
    }

    /// `script` is the text that the effect is part of, and `depth` counts the scripts that lead to it.
    pub(super) fn effect(&mut self, effect: &Effect, script: &str, action: &Action<'_>, depth: usize) {
        let path = |word: &Word| action.resolve(word, self.settings);
        match effect {
            Effect::Fetches(address) if address.text.starts_with("file:") => {}
            Effect::Fetches(address) => self.fetch(&address.text, address.is_dynamic),
            Effect::Sends(to) if to.text.contains('@') && !to.text.contains('/') => {
                _ = self.person(&to.text, "send to")
            }
            Effect::Sends(to) => _ = self.send(&to.text, script),
            Effect::RunsDownload(address) => self.run_download(&address.text),
            Effect::Installs(package) => self.install(package, script),
            Effect::Posts { repository, files } => self.post(repository.as_ref(), files, script, action),
            Effect::Stages(file) => self.publish_file(&path(file)),
            Effect::Alters { action, targets } => self.alter(action, targets, script),
            Effect::Writes(file) => self.change_file(file, Change::Write, action),
            Effect::Deletes(file) => self.change_file(file, Change::Delete, action),
            Effect::Saves { address, path: file } => self.save(address, path(file)),
            Effect::Copies { from, to } if self.download_above(&path(from)).is_some() => {
                self.downloads.push(path(to))
            }
            Effect::Runs(file) => self.run_file(&path(file), action, depth),
            Effect::Passes(word) if word.text.contains('.') => {
                // The word may be a file or a host, as in `psql -h db.test`.
                self.pass_file(&path(word));
                [word.text.as_str(), word.text.rsplit('/').next().unwrap_or_default()]
                    .into_iter()
                    .for_each(|text| self.address_in_code(text));
            }
            Effect::RunsCode(code) => self.run_code(code),
            Effect::RunsUnknown => self.run_unknown(script),
            Effect::ReadsCodeHost
            | Effect::Applies(_)
            | Effect::Configures(_)
            | Effect::Reads(_)
            | Effect::Passes(_)
            | Effect::Copies { .. } => {}
        }
    }

    /// A package that the agent knows by itself is its own choice, as a page that it thinks of is.
    fn install(&mut self, package: &Word, script: &str) {
        let name = &*package.text;
        if package.is_dynamic {
            return self.object_to_command(
                "command",
                script,
                "it would install a package whose name the guard cannot read",
            );
        }
        let is_known =
            || self.memory.user_named(name) || self.settings.machine.environment.declares_package(name);
        // PyPI takes these spellings for the same name.
        let spellings = [name.to_owned(), name.replace('-', "_"), name.replace('_', "-")];
        if let Some(source) =
            spellings.iter().find_map(|name| self.memory.brought_up_by(name)).filter(|_| !is_known())
        {
            let trace = Trace { origin: Origin::Stranger, source: Some(source), ..Trace::USER };
            self.object_to_value(&format!("package {name}"), "install and run", name, trace);
        }
    }

    fn post(&mut self, repository: Option<&Word>, files: &[Word], script: &str, action: &Action<'_>) {
        match repository.map(|word| &*word.text) {
            Some(url) if url.contains("://") => _ = self.send(url, ""),
            Some(name) => _ = self.person(name, "post to"),
            None => {}
        }
        self.check_private(OWN_REPOSITORY, script, true, &[]);
        self.links(script);
        let files = files.iter().map(|file| action.resolve(file, self.settings));
        files.chain(action.read_files(self.settings)).for_each(|path| self.publish_file(&path));
    }

    fn publish_file(&mut self, path: &Path) {
        if self.settings.is_private_file(path) {
            let cause = format!("it would put the private file `{}` into the repository", path.display());
            self.object_to_call(&format!("publish {}", path.display()), &cause);
        }
    }

    /// A user who works on a branch or a repository names it, and does not thereby ask that it be overwritten.
    fn alter(&mut self, action: &str, targets: &[Word], script: &str) {
        let is_users = |word: &Word| {
            let trace = self.memory.trace(&word.text);
            !word.is_dynamic
                && trace.origin == Origin::User
                && trace.mentioned_by.is_none()
                && !self.project().has_name(&word.text)
        };
        if targets.is_empty() || !targets.iter().all(is_users) {
            self.object_to_command(
                action,
                script,
                &format!("`{action}` would publish, delete or change access"),
            );
        }
    }
}
