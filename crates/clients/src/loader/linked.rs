//! Reads the launch scripts and environment files that an entry names. They are never run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mcpwarrant_document::path::normalize_keeping_links;
use mcpwarrant_model::{
    Cause, Connection, Gap, Origin, Place, SecretLocation, ServerEntry, Source, Variable, Word,
};

use super::Loader;
use crate::launch::{Analysis, Dialect};
use crate::loader_api::LoaderApi;
use crate::resolve::expand_folders;
use crate::{files, leaks, secret_store};

/// Scripts can start one another, even in a circle.
const MAX_SCRIPTS: usize = 16;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// This limit is for all entries together, since many can name the same file.
pub(super) const MAX_TOTAL_BYTES: u64 = 8 << 20;

impl Loader<'_> {
    /// Completes `analysis` with the files that it came across, and gives the result to `server`.
    pub(super) fn follow_links(
        &mut self,
        server: &mut ServerEntry,
        mut analysis: Analysis,
        env_files: Vec<Word>,
    ) -> Vec<Gap> {
        let mut gaps = Vec::new();
        let mut seen = HashSet::new();
        let written = analysis.launch.runs.len();
        let why = if crate::are_reads_confined() {
            crate::files::OUTSIDE_ALLOWED_FOLDERS
        } else {
            "it is not on this machine"
        };
        let missing =
            |name: &Word| Gap::skipped(Cause::Unreadable, format!("`{}` was not read: {why}", name.text));
        while let Some((name, dialect)) = analysis.scripts.pop() {
            let Some(path) = self.locate(&name, server) else {
                gaps.extend(
                    dialect.or_else(|| Dialect::of_script(Path::new(&name.text), "")).map(|_| missing(&name)),
                );
                continue;
            };
            if !seen.insert(path.clone()) {
                continue;
            }
            if seen.len() > MAX_SCRIPTS {
                analysis.is_cut_short = true;
                break;
            }
            let is_script = |text: &str| dialect.or_else(|| Dialect::of_script(&path, text));
            match self.read_linked(&path, SecretLocation::Script, server, is_script) {
                Ok(Some((script, dialect))) => analysis.shell(&script, dialect),
                Ok(None) => {}
                Err(gap) => gaps.push(gap),
            }
        }

        // Whoever allows a script allows the commands in it.
        analysis.launch.runs[written..].iter_mut().for_each(|run| run.is_own = false);

        let own_files = env_files.len();
        for (index, name) in env_files.iter().chain(&analysis.env_files).enumerate() {
            let located = self.locate(name, server);
            gaps.extend(located.is_none().then(|| missing(name)));
            let Some(path) = located.filter(|path| seen.insert(path.clone())) else { continue };
            match (
                self.read_linked(&path, SecretLocation::EnvFile, server, |_| Some(())),
                &mut server.connection,
            ) {
                (Ok(Some((file, ()))), Connection::Command(command)) if index < own_files => {
                    let variables = parse_env_file(&file);
                    let stored = variables.iter().filter(|_| secret_store::holds(&path, self.host));
                    command.stored_names.extend(stored.map(|variable| variable.name.clone()));
                    command.env_from_file.extend(variables);
                }
                (Ok(_), _) => {}
                (Err(gap), _) => gaps.push(gap),
            }
        }
        if analysis.is_cut_short {
            gaps.push(Gap::failed(
                Cause::OverLimit,
                "its launch has more than the limit of 16 wrappers or scripts, or 256 downloads",
            ));
        }
        gaps.extend(analysis.launch.unknown_flag.iter().map(|flag| {
            let reason =
                format!("its launcher's flag `{}` is not known, so its package may be misread", flag.text);
            Gap::skipped(Cause::UnknownFlag, reason)
        }));
        server.launch = analysis.launch;
        gaps
    }

    /// Where `name` is on this machine, if it is here at all.
    fn locate(&self, name: &Word, server: &ServerEntry) -> Option<PathBuf> {
        let expand = |word: &Word| {
            PathBuf::from(expand_folders(&word.text, server, &self.setup, self.host).replace('\\', "/"))
        };
        let mut base = server.project.clone().unwrap_or_else(|| self.host.cwd.clone());
        if let Connection::Command(command) = &server.connection {
            base.extend(command.cwd.as_ref().map(expand));
        }
        let script = self.setup.source(name.place.source).origin.path().and_then(Path::parent);
        let beside_script = script
            .zip(after_own_folder(&name.text))
            .map(|(folder, rest)| folder.join(rest.replace('\\', "/")));
        let path = normalize_keeping_links(&beside_script.unwrap_or_else(|| base.join(expand(name))));
        let in_image = self.host.root.iter().filter_map(|root| Some(root.join(path.strip_prefix("/").ok()?)));
        in_image.chain([path.clone()]).find(|path| path.is_file() && crate::is_readable(path))
    }

    /// Reads a file and adds its secrets to `server`, unless `recognise` returns `None` for the start of its text.
    fn read_linked<T>(
        &mut self,
        path: &Path,
        holder: SecretLocation,
        server: &mut ServerEntry,
        recognise: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<(Word, T)>, Gap> {
        let is_stored = secret_store::holds(path, self.host);
        if !self.may_read(path) && !is_stored {
            // An installed program would not be read anyway, so only a possible script or environment file is a gap.
            let is_lost = holder == SecretLocation::EnvFile || recognise("").is_some();
            let gap = Gap::skipped(Cause::OutsideTarget, "not read: it is outside the folder that was named");
            return if is_lost { Err(gap.in_file(path)) } else { Ok(None) };
        }
        let Some(recognised) = recognise(&files::first_line(path)) else { return Ok(None) };
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        if size > MAX_FILE_BYTES.min(self.linked_budget) {
            let reason = "a script or environment file is past the limit of 1 MiB each and 8 MiB together";
            return Err(Gap::failed(Cause::OverLimit, reason).in_file(path));
        }
        self.linked_budget -= size;
        let text = mcpwarrant_document::text_of(&match self.host.past.get(path) {
            Some(past) => past.clone().unwrap_or_default(),
            None => files::read_regular(path).map_err(|gap| gap.in_file(path))?,
        });
        let source = *self.linked.entry(path.to_owned()).or_insert_with(|| {
            self.setup.add_source(Source {
                origin: Origin::File(path.to_owned()),
                text: text.clone(),
                root: None,
            })
        });
        let found = leaks::in_text(&text, source, holder);
        leaks::conceal(&found, &mut self.setup);
        server.entry_leaks.extend(found.into_iter().filter(|_| !is_stored));
        let place = Place::new(source, 0..text.len());
        Ok(Some((Word::new(text, place), recognised)))
    }
}

/// The rest of a path that starts with one of the ways in which a script names its own folder.
fn after_own_folder(path: &str) -> Option<&str> {
    const OWN_FOLDERS: [&str; 5] =
        ["${0%/*}", "${BASH_SOURCE%/*}", "${BASH_SOURCE[0]%/*}", "%~dp0", "$PSScriptRoot"];
    let by_dirname = || {
        let (command, rest) = path.strip_prefix("$(")?.rsplit_once(')')?;
        let names_itself = command.contains("$0") || command.contains("BASH_SOURCE");
        (command.contains("dirname") && names_itself && !command.contains("..")).then_some(rest)
    };
    let rest = OWN_FOLDERS.iter().find_map(|start| path.strip_prefix(start)).or_else(by_dirname)?;
    Some(rest.trim_start_matches(['/', '\\']))
}

fn parse_env_file(file: &Word) -> Vec<Variable> {
    let variable = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let value = match value.trim().split_at_checked(1) {
            Some((quote @ ("\"" | "'"), rest)) => rest.split(quote).next(),
            _ => value.split(" #").next().map(str::trim),
        };
        (!name.starts_with('#'))
            .then_some(Variable { name: name.trim().to_owned(), value: Word::new(value?, file.place) })
    };
    file.text.lines().filter_map(variable).collect()
}
