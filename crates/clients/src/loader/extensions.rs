//! Collects the main files of extensions while configs are searched. The `extensions` crate reads them.

use std::collections::HashSet;
use std::path::Path;

use mcpwarrant_model::{Confidence, ExtensionFile, ExtensionKind, Leak, Scope};

use super::Loader;
use crate::extensions::paths::{self, extension_at};
use crate::loader_api::{Document, Identity, LoaderApi, Role};
use crate::locations;

impl Loader<'_> {
    /// Makes the loader also look for skills, hooks and other extensions.
    pub fn with_extensions(self) -> Self {
        Self { finds_extensions: true, ..self }
    }

    /// Notes a file that the user named, if it is an extension. Any Markdown file counts as instructions.
    pub(super) fn named_extension(&mut self, path: &Path) -> bool {
        let is_markdown = path.extension().is_some_and(|ending| ending == "md" || ending == "mdc");
        let other = || {
            is_markdown.then(|| paths::file(ExtensionKind::Instructions, path, path.parent().unwrap_or(path)))
        };
        let found =
            extension_at(path, self.host).or_else(other).filter(|_| self.finds_extensions && path.is_file());
        found.map(|found| self.found_extension(found)).is_some()
    }

    pub(super) fn found_extension(&mut self, found: ExtensionFile) {
        match found.kind {
            ExtensionKind::Plugin if self.finds_extensions => <dyn LoaderApi>::note_plugin(self, found),
            _ => self.note_extension(found),
        }
    }

    /// A folder with the parts of a plugin is one, even without a manifest.
    pub(super) fn bare_plugin(&mut self, folder: &Path) {
        let has_manifest = |file: &ExtensionFile| file.kind == ExtensionKind::Plugin && file.root == folder;
        let has_parts = ["commands", "agents"].iter().any(|part| folder.join(part).is_dir());
        let is_other = ["SKILL.md", ".git"].iter().any(|name| folder.join(name).exists());
        let known = self.setup.extension_files.len();
        if has_parts && !is_other && !self.setup.extension_files.iter().any(has_manifest) {
            self.found_extension(paths::file(ExtensionKind::Plugin, folder, folder));
        }
        // Folders of these names are common, and may hold no Markdown at all.
        if self.setup.extension_files.len() == known + 1 {
            self.setup.extension_files.pop();
        }
    }

    /// Notes a client's settings file. `leaks` are the secrets in it that no config reports.
    pub(super) fn note_settings(&mut self, document: &Document, identity: &Identity, mut leaks: Vec<Leak>) {
        let Some((path, client)) = document.path.as_ref().zip(identity.client) else { return };
        let is_settings = identity.role != Role::Servers && identity.plugin.is_none() && client.is_agent;
        if !is_settings
            || extension_at(path, self.host).is_some_and(|other| other.kind != ExtensionKind::Settings)
        {
            return;
        }
        // An editor's settings are mostly for other things than its agent.
        leaks.retain(|leak| leak.secret.confidence > Confidence::Low && !locations::is_editor_settings(path));
        let own_folder = if identity.scope == Scope::Project {
            identity.project.as_ref()
        } else {
            self.host.home.as_ref()
        };
        let file = paths::file(ExtensionKind::Settings, path, own_folder.unwrap_or(&self.host.cwd));
        let (scope, source) = (identity.scope, Some(document.source));
        self.note_extension(ExtensionFile { client: Some(client), scope, source, leaks, ..file });
    }

    pub(super) fn add_extension(&mut self, file: ExtensionFile) {
        // A stranger's files must not make us read, show or pin the user's own.
        let own = match file.scope {
            Scope::Project if file.path.starts_with(self.host.project_root()) => {
                Some(self.host.project_root())
            }
            Scope::Project => Some(&*file.root),
            _ => None,
        };
        let boundary = self.boundary.clone().or_else(|| own?.canonicalize().ok());
        self.setup
            .extension_files
            .extend(self.finds_extensions.then_some(ExtensionFile { boundary, ..file }));
    }

    /// Keeps one entry for each file, however many links and searches lead to it.
    pub(super) fn drop_repeated_extensions(&mut self) {
        let files = &mut self.setup.extension_files;
        files.sort_by_key(|file| {
            (
                file.plugin.is_none(),
                file.source.is_none(),
                file.scope == Scope::Project,
                file.client.is_none(),
                file.path.clone(),
            )
        });
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.path.canonicalize().unwrap_or_else(|_| file.path.clone())));
        files.sort_by(|left, right| (left.scope, &left.path).cmp(&(right.scope, &right.path)));
    }
}
