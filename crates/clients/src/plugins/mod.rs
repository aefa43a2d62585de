//! Finds the plugins and extensions that a client would load, by that client's own records.
//!
//! One that is installed and switched off is read, and its servers are marked as off. An old copy is only named.

mod claude;
mod codex;
mod gemini;

use std::path::{Path, PathBuf};

use mcpwarrant_model::{Cause, Client, Extension, Gap, Node, Plugin, Scope};

use crate::clients::{CLAUDE_CODE, CODEX, GEMINI_CLI, QWEN_CODE};
use crate::discover::Search;
use crate::host::normalize;
use crate::loader::{Identity, Outcome};
use crate::locations::{IN_PLUGINS, MCP_SERVERS, Role, Section, WRAPPED_OR_BARE};
use crate::{Host, Loader, pattern};

/// Where a plugin has its manifest, for Codex in the order in which it looks.
const MANIFESTS: [&str; 3] =
    [".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json"];
/// The file that holds a plugin's servers unless its manifest says otherwise.
const SERVERS_FILE: &str = ".mcp.json";

/// A client's own folder, such as `~/.claude`.
pub(crate) struct Home {
    client: &'static Client,
    pub folder: PathBuf,
}

/// A variable moves a client's folder for one shell only, so the usual folder is read as well.
pub(crate) fn homes(host: &Host) -> Vec<Home> {
    let clients = [
        (&CLAUDE_CODE, ".claude", host.folder("CLAUDE_CONFIG_DIR")),
        (&CODEX, ".codex", host.folder("CODEX_HOME")),
        (&GEMINI_CLI, ".gemini", host.folder("GEMINI_CLI_HOME").map(|home| home.join(".gemini"))),
        (&QWEN_CODE, ".qwen", host.folder("QWEN_HOME")),
    ];
    let each = clients.into_iter().flat_map(|(client, name, moved)| {
        let usual =
            host.home.as_ref().map(|home| home.join(name)).filter(|usual| Some(usual) != moved.as_ref());
        moved.into_iter().chain(usual).map(move |folder| Home { client, folder })
    });
    each.filter(|home| home.folder.is_dir()).collect()
}

impl Home {
    /// The folders whose plugins are all accounted for here.
    pub(crate) fn stores(&self) -> Vec<PathBuf> {
        let names: &[_] = match self.client {
            client if client == &CLAUDE_CODE => &["plugins/cache", "plugins/synced"],
            client if client == &CODEX => &["plugins/cache"],
            _ => &["extensions"],
        };
        names.iter().map(|name| self.folder.join(name)).collect()
    }
}

/// The plugin's folder, if `path` is a plugin's manifest.
pub(crate) fn folder_of_manifest(path: &Path) -> Option<&Path> {
    MANIFESTS.iter().find(|manifest| path.ends_with(manifest)).and(path.parent()?.parent())
}

/// The identity of the files of a plugin that the user has installed for every project.
fn installed(client: &'static Client, plugin: Plugin, is_on: bool) -> Identity {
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

impl Loader<'_> {
    pub(crate) fn read_plugins(&mut self, homes: Vec<Home>) {
        for home in homes {
            match home.client {
                client if client == &CLAUDE_CODE => self.claude_plugins(&home.folder),
                client if client == &CODEX => self.codex_plugins(&home.folder),
                client => self.gemini_extensions(client, &home.folder),
            }
        }
    }

    /// Reads each file that `list` names. It is a path from a plugin's `folder`, or a list with such paths.
    pub(crate) fn read_files_in(&mut self, list: Option<&Node>, folder: &Path, identity: &Identity) {
        for name in list.iter().flat_map(|node| node.items().iter().chain([*node])).filter_map(Node::as_str) {
            if name.contains("://") {
                let reason = format!("its servers are in a bundle at {name}, which is not downloaded");
                self.setup.gaps.push(Gap::skipped(Cause::Unsupported, reason).in_file(folder));
                continue;
            }
            let relative =
                ["${CLAUDE_PLUGIN_ROOT}/", "${PLUGIN_ROOT}/"].iter().find_map(|root| name.strip_prefix(root));
            let path = normalize(&folder.join(relative.unwrap_or(name)));
            // A repository that is a plugin is a project too, and its `.mcp.json` then keeps its usual meaning.
            let has_owner = identity.plugin.is_none() && !pattern::owners(&path, self.host).is_empty();
            let inherited =
                Identity { role: Role::Servers, sections: WRAPPED_OR_BARE.to_vec(), ..identity.clone() };
            let left_out = match folder_of_manifest(&path) {
                // One manifest that names another could go on without end.
                Some(_) => Some("it names another manifest for its servers, which is not followed"),
                // A file is read once, so this plugin could otherwise mark the servers of another as off.
                None if identity.is_off && path.exists() && !crate::leads_into(&path, folder) => {
                    Some("it is switched off, and names a file outside its folder, which is not followed")
                }
                None => None,
            };
            match left_out {
                Some(reason) => self.setup.gaps.push(Gap::skipped(Cause::Ignored, reason).in_file(folder)),
                None => self.read(&path, (!has_owner).then_some(inherited)),
            }
        }
    }

    /// Reads a file of a plugin, if it is there.
    fn read_if_present(&mut self, path: &Path, identity: &Identity) {
        if self.document(path).is_some() {
            self.read(path, Some(identity.clone()));
        }
    }

    /// Reads a file that has its servers under one of `sections`, beside other things.
    fn read_section(&mut self, path: &Path, sections: &[Section], identity: &Identity) {
        self.read(
            path,
            Some(Identity { role: Role::Incidental, sections: sections.to_vec(), ..identity.clone() }),
        );
    }

    fn read_manifest(&mut self, path: &Path, identity: &Identity) {
        self.read_section(path, MCP_SERVERS, identity);
    }

    /// Notes the hooks, skills and such of a plugin that runs.
    fn note_extensions(&mut self, identity: &Identity) {
        for (kind, text) in IN_PLUGINS {
            let plugin =
                identity.plugin.as_ref().filter(|plugin| !identity.is_off && self.may_read(&plugin.folder));
            let files = plugin.map(|plugin| self.find_files(&plugin.folder, text)).unwrap_or_default();
            self.setup.extensions.extend(files.into_iter().map(|file| Extension { kind: *kind, file }));
        }
    }

    /// Names a copy of a plugin that its client does not load, if it has servers.
    fn note_unused(&mut self, folder: &Path) {
        let names_servers = |manifest: &&str| {
            crate::read_regular(&folder.join(manifest))
                .is_ok_and(|bytes| mcpwarrant_document::text_of(&bytes).contains("mcpServers"))
        };
        if folder.join(SERVERS_FILE).exists() || MANIFESTS.iter().any(names_servers) {
            self.settle(
                folder,
                Outcome::Missed(Gap::skipped(
                    Cause::Disabled,
                    "its client does not load this copy of a plugin",
                )),
            );
        }
    }

    fn find_files(&mut self, start: &Path, pattern: &str) -> Vec<PathBuf> {
        self.searching(|search| search.files(vec![start.to_owned()], &Vec::from_iter(pattern.split('/'))))
    }

    fn find_folders(&mut self, start: &Path, pattern: &str) -> Vec<PathBuf> {
        self.searching(|search| search.folders(start, &Vec::from_iter(pattern.split('/'))))
    }

    fn searching(&mut self, look: impl FnOnce(&mut Search) -> Vec<PathBuf>) -> Vec<PathBuf> {
        let mut search = Search::default();
        let paths = look(&mut search);
        search.into_gaps().for_each(|gap| self.add_gap(gap));
        paths
    }

    /// A path in a client's records, which may be those of a mounted disk.
    fn recorded_path(&self, text: &str, base: &Path) -> PathBuf {
        let in_home =
            text.strip_prefix("~/").zip(self.host.home.as_ref()).map(|(rest, home)| home.join(rest));
        let path = in_home.unwrap_or_else(|| normalize(&base.join(text)));
        let on_disk = self.host.root.as_ref().and_then(|root| Some(root.join(path.strip_prefix("/").ok()?)));
        on_disk.filter(|path| path.exists()).unwrap_or(path)
    }
}
