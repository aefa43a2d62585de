//! The steps that the clients' readers of plugins share. Each reader follows its client's own records.
//!
//! A plugin that is installed but disabled is read, and its servers are marked as disabled. An old copy only gets a gap.

use std::path::{Path, PathBuf};

use mcpwarrant_document::path::normalize_keeping_links;
use mcpwarrant_model::{Cause, Client, Gap, Plugin, Scope};

use crate::loader_api::{Identity, LoaderApi, MCP_SERVERS, Role, Section, WRAPPED_OR_BARE};
use crate::search::Search;

/// The places where a plugin may have its manifest, in the order in which they are tried.
pub(crate) const MANIFESTS: [&str; 3] =
    [".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json"];
/// The file that holds a plugin's servers unless its manifest says otherwise.
pub(crate) const SERVERS_FILE: &str = ".mcp.json";

/// The plugin's folder, if `path` is a plugin's manifest.
pub(crate) fn folder_of_manifest(path: &Path) -> Option<&Path> {
    MANIFESTS.iter().find(|manifest| path.ends_with(manifest)).and(path.parent()?.parent())
}

/// The identity of the files of a plugin that the user has installed for every project.
pub(crate) fn installed(client: &'static Client, plugin: Plugin, is_on: bool) -> Identity {
    let (role, sections) = (Role::Servers, WRAPPED_OR_BARE.to_vec());
    Identity {
        client: Some(client),
        scope: Scope::User,
        project: None,
        plugin: Some(plugin),
        is_off: !is_on,
        role,
        sections,
    }
}

impl dyn LoaderApi + '_ {
    /// Reads a file of a plugin, if it is there.
    pub(crate) fn read_if_present(&mut self, path: &Path, identity: &Identity) {
        if self.document(path).is_some() {
            self.read(path, Some(identity.clone()));
        }
    }

    /// Reads a file that has its servers under one of `sections`, beside other things.
    pub(crate) fn read_section(&mut self, path: &Path, sections: &[Section], identity: &Identity) {
        self.read(
            path,
            Some(Identity { role: Role::Incidental, sections: sections.to_vec(), ..identity.clone() }),
        );
    }

    pub(crate) fn read_manifest(&mut self, path: &Path, identity: &Identity) {
        self.read_section(path, MCP_SERVERS, identity);
    }

    /// Records a gap for a copy of a plugin that its client does not load, if the copy has servers.
    pub(crate) fn note_unused(&mut self, folder: &Path) {
        let names_servers = |manifest: &&str| {
            crate::files::read_regular(&folder.join(manifest))
                .is_ok_and(|bytes| mcpwarrant_document::text_of(&bytes).contains("mcpServers"))
        };
        if folder.join(SERVERS_FILE).exists() || MANIFESTS.iter().any(names_servers) {
            self.add_gap(
                Gap::skipped(Cause::Disabled, "its client does not load this copy of a plugin")
                    .in_file(folder),
            );
        }
    }

    pub(crate) fn find_files(&mut self, start: &Path, pattern: &str) -> Vec<PathBuf> {
        self.searching(|search| search.files(vec![start.to_owned()], &Vec::from_iter(pattern.split('/'))))
    }

    pub(crate) fn find_folders(&mut self, start: &Path, pattern: &str) -> Vec<PathBuf> {
        self.searching(|search| search.folders(start, &Vec::from_iter(pattern.split('/'))))
    }

    fn searching(&mut self, look: impl FnOnce(&mut Search) -> Vec<PathBuf>) -> Vec<PathBuf> {
        let mut search = Search::default();
        let paths = look(&mut search);
        search.into_gaps().for_each(|gap| self.add_gap(gap));
        paths
    }

    /// Resolves a path from a client's records, which may be on a mounted disk.
    pub(crate) fn recorded_path(&self, text: &str, base: &Path) -> PathBuf {
        let in_home =
            text.strip_prefix("~/").zip(self.host().home.as_ref()).map(|(rest, home)| home.join(rest));
        let path = in_home.unwrap_or_else(|| normalize_keeping_links(&base.join(text)));
        let on_disk =
            self.host().root.as_ref().and_then(|root| Some(root.join(path.strip_prefix("/").ok()?)));
        on_disk.filter(|path| path.exists()).unwrap_or(path)
    }
}
