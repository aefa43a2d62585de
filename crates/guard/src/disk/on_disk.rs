//! Gives one proxy or hook its view of the shared files, and of this machine.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::text::glob;
use mcpwarrant_policy::{Lockfile, Pin};

use super::{
    ApprovedTargets, CUT, FIRST_SEEN, RUNNING, StateFolder, file_name, make_folder_of, parent, project,
};
use crate::environment::{Environment, OWN_FILES, OpenQuestion, Project, Protection, is_own_file};
use crate::locked;
use crate::provenance::Conversation;

/// This names a proxy among those that have used an approval. The others are hooks.
const PROXY: &str = "proxy";
/// A wildcard is compared with at most this many files.
const MAX_MATCHED_FILES: usize = 10_000;

/// Returns the protection of a client's config or hook, or with `true` also of a folder that holds one.
pub type ClientFiles = Arc<dyn Fn(&Path, bool) -> Option<Protection> + Send + Sync>;

/// What the binary knows about the place in which a guard runs.
#[derive(Clone)]
pub struct Surroundings {
    pub state: StateFolder,
    pub agent: String,
    pub project: PathBuf,
    /// The folder with the user's own lockfile, secrets and approvals.
    pub own_folder: PathBuf,
    /// Other files that the guard depends on, such as a policy that a flag names.
    pub own_files: Vec<PathBuf>,
    pub client_files: ClientFiles,
}

pub struct OnDisk {
    around: Surroundings,
    server: String,
    cut: PathBuf,
    first_seen: PathBuf,
    /// This file stays locked while the proxy runs.
    running: Mutex<Option<File>>,
}

impl OnDisk {
    /// `launch` tells apart servers that share a name.
    pub fn new(around: Surroundings, server: &str, launch: &str) -> Self {
        let lock = format!("{}.lock", &crate::digest(launch.as_bytes())[..16]);
        let (cut, first_seen) =
            (around.state.path_of(CUT, server), around.state.path_of(FIRST_SEEN, server).join(lock));
        Self { around, server: server.to_owned(), cut, first_seen, running: Mutex::new(None) }
    }

    pub fn first_seen(&self) -> Result<Pin, String> {
        let unusable = |why: String| {
            format!("{}: {why}. Run `mcpwarrant guard forget` to remove it", self.first_seen.display())
        };
        match fs::read_to_string(&self.first_seen) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Pin::default()),
            Err(error) => Err(unusable(error.to_string())),
            Ok(text) => {
                let lockfile = Lockfile::parse(&text).map_err(|fault| unusable(fault.message))?;
                Ok(lockfile.pins().first().cloned().unwrap_or_default())
            }
        }
    }

    /// Deletes the first-seen pin, once a lockfile has replaced it.
    pub fn forget(&self) {
        let _ = fs::remove_file(&self.first_seen).map(|()| self.first_seen.parent().map(fs::remove_dir));
    }
}

/// Clients join and respell the names of a server and a tool in different ways, but keep their letters and digits.
pub(crate) fn bare_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl StateFolder {
    /// Whether a running proxy of `agent` judges the tool whose name, after its server's, is `name`.
    pub(crate) fn has_proxy_for(&self, agent: &str, name: &str) -> bool {
        let (name, files) = (bare_name(name), self.path_of(RUNNING, agent).read_dir());
        files.into_iter().flatten().flatten().map(|file| file.path()).any(|list| {
            let is_running =
                || File::open(list.with_extension("lock")).is_ok_and(|lock| lock.try_lock().is_err());
            list.extension().is_none()
                && fs::read_to_string(&list).is_ok_and(|tools| tools.lines().any(|tool| tool == name))
                && is_running()
        })
    }
}

impl Environment for OnDisk {
    fn conversation(&self) -> Arc<dyn Conversation> {
        Arc::new(self.around.state.current_conversation(&self.around.agent))
    }

    fn is_cut_off(&self) -> bool {
        self.cut.try_exists().unwrap_or(true)
    }

    fn remember(&self, lockfile: &str) -> Result<(), String> {
        make_folder_of(&self.first_seen)
            .and_then(|()| store::write(&self.first_seen, lockfile.as_bytes(), Access::OwnerOnly))
            .map_err(|error| format!("{}: {error}", self.first_seen.display()))
    }

    /// If this fails, the hook judges the calls too.
    fn announce(&self, tools: &[&str]) {
        // Several clients may share that name, and another of them may run the same server unguarded.
        if self.around.agent == parent::UNKNOWN {
            return;
        }
        let list = self.around.state.path_of(RUNNING, &self.around.agent).join(file_name(&self.server));
        let names = Vec::from_iter(tools.iter().map(|tool| bare_name(&format!("{}{tool}", self.server))));
        let lock = || File::options().read(true).append(true).create(true).open(list.with_extension("lock"));
        let written =
            make_folder_of(&list).and_then(|()| fs::write(&list, names.join("\n"))).and_then(|()| lock());
        *locked(&self.running) = written.ok().filter(|lock| lock.lock_shared().is_ok());
    }

    fn always_approved(&self) -> Vec<String> {
        ApprovedTargets::read(&ApprovedTargets::path_in(&self.around.own_folder))
            .map(|known| known.targets)
            .unwrap_or_default()
    }

    fn approve_always(&self, targets: &[String]) -> Result<(), String> {
        ApprovedTargets::add(&ApprovedTargets::path_in(&self.around.own_folder), targets)
    }

    fn leave_question(&self, question: &OpenQuestion) -> Option<String> {
        self.around.state.leave_question(question, &self.around.agent, false).ok()
    }

    fn take_approval(&self, question: &OpenQuestion) -> bool {
        let (state, OpenQuestion { conversation, call, name, server, .. }) = (&self.around.state, question);
        let is_for_this = |stored: &super::StoredQuestion| {
            let was_from_hook = stored.is_with_client || stored.used_by.iter().any(|user| *user != PROXY);
            if was_from_hook {
                !question.is_for_terminal || stored.is_approved
            } else {
                stored.is_approved && stored.question.server == *server && stored.question.name == *name
            }
        };
        state
            .question_about(conversation, call, name)
            .filter(is_for_this)
            .is_some_and(|stored| state.use_approval(stored, PROXY))
    }

    /// Resolves the part of `path` that exists, and appends the rest. A dangling link counts as outside every folder.
    fn real_path(&self, path: &Path) -> PathBuf {
        let Some(known) = path.ancestors().find(|known| known.symlink_metadata().is_ok()) else {
            return path.to_owned();
        };
        let resolved = known.canonicalize().ok().zip(path.strip_prefix(known).ok());
        resolved.map_or("a link to nowhere".into(), |(real, rest)| {
            real.components().chain(rest.components()).collect()
        })
    }

    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    /// A path that is directly under the root, or under no existing folder, probably belongs to a remote store.
    fn has_folder_for(&self, path: &Path) -> bool {
        // The empty path stands for the working folder, and counts only for a bare name.
        let is_bare = path.parent().is_some_and(|folder| folder.as_os_str().is_empty());
        let nearest = path.ancestors().skip(1).find(|folder| folder.is_dir());
        (is_bare || nearest.is_some_and(|folder| folder.parent().is_some()))
            && !path.to_string_lossy().contains("://")
    }

    fn matching_files(&self, path: &Path) -> Vec<PathBuf> {
        const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
        let mut found = vec![PathBuf::new()];
        for part in path
            .iter()
            .filter(|_| path.to_string_lossy().contains(WILDCARDS))
            .map(|part| part.to_string_lossy())
        {
            let Some(start) = part.find(WILDCARDS) else {
                found.iter_mut().for_each(|path| path.push(&*part));
                continue;
            };
            // Whatever lies between the first and the last wildcard is taken to match anything.
            let end = part.rfind(['*', '?', ']', '}']).map_or(part.len(), |at| at + 1).max(start);
            let pattern = format!("{}*{}", &part[..start], &part[end..]);
            let fits =
                |name: &str| glob(&pattern, name) && (!name.starts_with('.') || part.starts_with(['.', '{']));
            let files = found
                .iter()
                .filter_map(|folder| folder.read_dir().ok())
                .flatten()
                .flatten()
                .take(MAX_MATCHED_FILES);
            found = files
                .filter(|file| fits(&file.file_name().to_string_lossy()))
                .map(|file| file.path())
                .collect();
        }
        found.retain(|path| !path.as_os_str().is_empty());
        found
    }

    fn read_text(&self, path: &Path) -> Option<String> {
        project::read_text(path)
    }

    fn protection(&self, path: &Path, with_contents: bool) -> Option<Protection> {
        let Surroundings { state, own_folder, own_files, client_files, .. } = &self.around;
        let touches = |own: &Path| path.starts_with(own) || (with_contents && own.starts_with(path));
        let holds_own_file = || {
            with_contents
                && OWN_FILES.iter().any(|name| path.join(name).exists())
                && path == self.around.project
        };
        if touches(&state.0) || touches(&ApprovedTargets::path_in(own_folder)) {
            return Some(Protection::State);
        }
        let is_settings = is_own_file(path)
            || touches(own_folder)
            || own_files.iter().any(|own| touches(own))
            || holds_own_file();
        is_settings.then_some(Protection::Settings).or_else(|| client_files(path, with_contents))
    }

    fn project(&self) -> Project {
        project::read(&self.around.project)
    }

    fn declares_package(&self, name: &str) -> bool {
        project::declares_package(&self.around.project, name)
    }
}
