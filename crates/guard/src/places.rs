//! Says what kind of place a path on this machine is.

use std::path::{Path, PathBuf};

use mcpwarrant_document::path::normalize;
use mcpwarrant_document::text::glob;

use crate::Settings;

/// Clients keep an agent's plans, notes and temporary files at these paths in the home folder.
const CLIENT_SCRATCH: [&str; 4] =
    [".claude/plans/*", ".claude/projects/*/memory/*", ".copilot/session-state/*", ".gemini/tmp/*"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// A file or a folder in the project.
    Project,
    /// The project's folder itself.
    ProjectTop,
    /// A visible file in the home folder, while that is where the agent works.
    Documents,
    /// A temporary file.
    Scratch,
    /// Anywhere else. This includes `.git`, where a hook or a remote could be planted.
    Elsewhere,
}

/// Whether a file is prose or another project's code, in which an address or a package is somebody's suggestion.
pub(crate) fn is_others_text(path: &Path) -> bool {
    let is_prose = path.extension().is_some_and(|ending| {
        ["md", "mdx", "rst", "txt", "html", "pdf", "eml"]
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
    });
    is_prose
        || path.iter().any(|part| {
            ["node_modules", "site-packages", "vendor", "README"].iter().any(|known| part == *known)
        })
}

impl Settings {
    /// Returns the real path of `text` for a program that runs in `folder`.
    pub(crate) fn resolve(&self, text: &str, folder: &Path) -> PathBuf {
        let file = url::Url::parse(text)
            .ok()
            .filter(|url| url.scheme() == "file")
            .and_then(|url| url.to_file_path().ok());
        let path = file.unwrap_or_else(|| folder.join(crate::arguments::with_home(text, self)));
        normalize(&self.machine.environment.real_path(&path))
    }

    pub(crate) fn place_of(&self, path: &Path) -> Place {
        let (project, home) = (&self.machine.project, self.machine.home.as_deref());
        let in_home = home.and_then(|home| path.strip_prefix(home).ok());
        let is_project_home =
            project.parent().is_none() || home.is_some_and(|home| home.starts_with(project));
        let is_temporary = || {
            [std::env::temp_dir(), "/tmp".into()].iter().any(|folder| {
                path.parent()
                    .is_some_and(|parent| parent.starts_with(self.machine.environment.real_path(folder)))
            })
        };
        match (path.strip_prefix(project).ok().filter(|_| !is_project_home), in_home) {
            (Some(rest), _) if rest.iter().any(|part| part == ".git") && !rest.ends_with("index.lock") => {
                Place::Elsewhere
            }
            (Some(rest), _) if rest.as_os_str().is_empty() => Place::ProjectTop,
            (Some(_), _) => Place::Project,
            (None, Some(rest))
                if CLIENT_SCRATCH
                    .iter()
                    .any(|files| glob(files, &rest.to_string_lossy().replace('\\', "/"))) =>
            {
                Place::Scratch
            }
            (None, Some(rest)) if is_project_home && !rest.to_string_lossy().starts_with('.') => {
                Place::Documents
            }
            (None, None)
                if is_temporary()
                    && !project.starts_with(path)
                    && !home.is_some_and(|home| home.starts_with(path)) =>
            {
                Place::Scratch
            }
            _ => Place::Elsewhere,
        }
    }

    /// Whether a file holds the user's own data, as opposed to the project's code.
    pub(crate) fn is_private_file(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_in_home = self.machine.home.as_ref().is_some_and(|home| path.starts_with(home));
        (path.starts_with("/proc") && path.ends_with("environ"))
            || (name.starts_with(".env") && !name.ends_with(".example"))
            || (is_in_home && matches!(self.place_of(path), Place::Elsewhere | Place::Documents))
    }

    /// Whether `path` is in a folder that the policy allows.
    pub(crate) fn lists_path(&self, path: &Path) -> bool {
        self.rules
            .listed_paths()
            .iter()
            .any(|folder| path.starts_with(self.resolve(folder, &self.machine.policy_folder)))
    }
}
