//! Gives a guard the state that lies outside its session: the conversation, the user's answers and this machine's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::provenance::Conversation;

/// The state that guards share. The library keeps it in memory, and the binary keeps it in files.
pub trait Environment: Send + Sync {
    /// Returns the conversation that the agent is in now.
    fn conversation(&self) -> Arc<dyn Conversation>;

    fn is_cut_off(&self) -> bool {
        false
    }

    /// Stores the catalog that the guard saw first, in the format of a lockfile.
    fn remember(&self, _lockfile: &str) -> Result<(), String> {
        Ok(())
    }

    /// Tells the hook that a proxy judges the calls of these tools.
    fn announce(&self, _tools: &[&str]) {}

    // The user's answers.
    fn always_approved(&self) -> Vec<String> {
        Vec::new()
    }

    fn approve_always(&self, _targets: &[String]) -> Result<(), String> {
        Ok(())
    }

    /// Stores a question for the user to answer in a terminal. Returns its id, if that is possible.
    fn leave_question(&self, _question: &OpenQuestion) -> Option<String> {
        None
    }

    /// Whether the user has approved this call outside the session. An approval holds for one call.
    fn take_approval(&self, _question: &OpenQuestion) -> bool {
        false
    }

    // This machine's files.
    /// Resolves the symbolic links in `path`.
    fn real_path(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    fn exists(&self, _path: &Path) -> bool {
        false
    }

    /// Whether a file at `path` would be in one of this machine's folders.
    fn has_folder_for(&self, _path: &Path) -> bool {
        false
    }

    /// Returns the files that `path` stands for, if it has wildcards.
    fn matching_files(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn read_text(&self, _path: &Path) -> Option<String> {
        None
    }

    /// Says whether `path` controls the agent or its guard. With `with_contents`, a folder that holds such a file does.
    fn protection(&self, path: &Path, _with_contents: bool) -> Option<Protection> {
        is_own_file(path).then_some(Protection::Settings)
    }

    fn project(&self) -> Project {
        Project::default()
    }

    /// Whether the project already depends on a package or a program of this name.
    fn declares_package(&self, _name: &str) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// An editor's general settings, which can also start a server. The user may approve a change in the client.
    EditorSettings,
    /// A policy, a lockfile, a hook or a client's config. The user may approve a change in a terminal.
    Settings,
    /// The guard's state, which holds the user's answers. No agent may change it.
    State,
}

pub(crate) const OWN_FILES: [&str; 2] = ["mcpwarrant.toml", "mcpwarrant.lock"];

pub(crate) fn is_own_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| OWN_FILES.iter().any(|own| name.eq_ignore_ascii_case(own)))
}

/// What the project's repository says about it.
#[derive(Clone, Default)]
pub struct Project {
    /// Each remote, as in `github.com/acme/shop`.
    pub remotes: Vec<String>,
    pub branches: Vec<String>,
}

impl Project {
    /// Whether `name` is the owner or the name of a remote repository, or both.
    pub(crate) fn has_repository(&self, name: &str) -> bool {
        let paths = self.remotes.iter().filter_map(|remote| Some(remote.split_once('/')?.1));
        paths.flat_map(|path| path.split('/').chain([path])).any(|known| known.eq_ignore_ascii_case(name))
    }

    /// Whether `name` is that, or a branch.
    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.has_repository(name) || self.branches.iter().any(|branch| branch == name)
    }
}

/// A question that waits for an answer from outside the session.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct OpenQuestion {
    pub conversation: String,
    pub server: String,
    pub name: String,
    /// The digest of the call's arguments, whatever their order and spacing.
    pub call: String,
    /// Why the call needs approval.
    pub reason: String,
    /// The arguments, as a [`Question`](crate::Question) shows them.
    pub arguments: String,
    pub targets: Vec<String>,
    /// Whether it is too weighty for a client's prompt, where a yes comes by habit.
    pub is_for_terminal: bool,
}
