//! Tells which files exist only in this checkout: those that git is told to ignore and does not track.

use std::cell::OnceCell;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use mcpwarrant_clients::{are_reads_confined, is_readable};
use mcpwarrant_document::path::relative_to;

use crate::git;

pub(super) struct IgnoredFiles<'a> {
    /// The top of the repository, or the scanned folder if it is in no repository.
    root: &'a Path,
    /// Git's list of tracked files, read when it is first needed. It is `None` if git gave no answer.
    tracked: OnceCell<Option<Vec<u8>>>,
    excluded: OnceCell<Option<Gitignore>>,
}

impl<'a> IgnoredFiles<'a> {
    pub(super) fn new(folder: &'a Path) -> Self {
        let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
        Self { root, tracked: OnceCell::new(), excluded: OnceCell::new() }
    }

    pub(super) fn contains(&self, path: &Path) -> bool {
        (self.is_in_gitignore(path) || self.is_excluded(path)) && !self.may_be_tracked(path)
    }

    /// Whether this is a repository. In any other folder, an untracked file may have come with a download.
    pub(super) fn is_repository(&self) -> bool {
        self.root.join(".git/HEAD").is_file() || self.root.join(".git").is_file()
    }

    /// The `ignore` crate reads the rules, because they also count in a folder that is no repository.
    fn is_in_gitignore(&self, path: &Path) -> bool {
        let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(self.root));
        let files = folders.map(|folder| folder.join(".gitignore"));
        let mut matches = files
            .filter(|file| file.is_file() && is_readable(file))
            .map(|file| Gitignore::new(file).0.matched_path_or_any_parents(path, path.is_dir()).map(drop));
        matches.find(|found| !found.is_none()).is_some_and(|nearest| nearest.is_ignore())
    }

    /// Whether the rules that belong only to this checkout name it.
    fn is_excluded(&self, path: &Path) -> bool {
        let rules = self.excluded.get_or_init(|| {
            let (mut rules, file) = (GitignoreBuilder::new(self.root), self.root.join(".git/info/exclude"));
            (file.is_file() && is_readable(&file) && rules.add(file).is_none())
                .then(|| rules.build().ok())
                .flatten()
        });
        let is_named = |rules: &Gitignore| rules.matched_path_or_any_parents(path, path.is_dir()).is_ignore();
        path.starts_with(self.root) && rules.as_ref().is_some_and(is_named)
    }

    /// If git cannot say, the file counts as tracked, so that a committed secret is never passed over.
    pub(super) fn may_be_tracked(&self, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| {
            let (dot_git, index) = (self.root.join(".git"), self.root.join(".git/index"));
            // In a worktree or a submodule, `.git` is a file that points to a folder elsewhere.
            let has_index =
                (index.is_file() && is_readable(&index)) || (dot_git.is_file() && !are_reads_confined());
            if has_index { git::run(self.root, &["ls-files", "-z"], "").ok() } else { Some(Vec::new()) }
        });
        let (Some(tracked), Some(name)) = (tracked, relative_to(self.root, path)) else { return true };
        let mut rests =
            tracked.split(|byte| *byte == 0).filter_map(|file| file.strip_prefix(name.as_bytes()));
        rests.any(|rest| matches!(rest, [] | [b'/', ..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs git"]
    fn git_says_what_is_tracked_and_runs_no_command_of_the_repository() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        std::fs::write(root.join(".gitignore"), ".env*").unwrap();
        std::fs::write(root.join(".env.committed"), "").unwrap();
        let ignored =
            || [".env", ".env.committed"].map(|name| IgnoredFiles::new(root).contains(&root.join(name)));
        assert_eq!(ignored(), [true, true]);

        for line in
            [&["init"][..], &["add", "-f", ".env.committed"], &["config", "core.fsmonitor", "echo > ran"]]
        {
            git::run(root, line, "").expect("this test needs git");
        }
        assert_eq!(ignored(), [true, false]);
        assert!(!root.join("ran").exists());

        std::fs::write(root.join(".git/index"), "damaged").unwrap();
        assert_eq!(ignored(), [false, false]);
    }
}
