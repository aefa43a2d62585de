//! Codex's plugins, which it keeps in `plugins/cache/MARKETPLACE/NAME/VERSION`.

use std::path::Path;

use mcpwarrant_model::{Node, Plugin, Scope};

use super::{MANIFESTS, SERVERS_FILE, installed};
use crate::Loader;
use crate::clients::CODEX;
use crate::entry::flag;
use crate::pattern::name_of;

/// It marks a plugin that the user's account has installed, which needs no table in the config.
const ACCOUNT_MARK: &str = ".codex-remote-plugin-install.json";

impl Loader<'_> {
    pub(super) fn codex_plugins(&mut self, home: &Path) {
        for plugin in self.find_folders(home, "plugins/cache/*/*") {
            let mut versions = self.find_folders(&plugin, "*");
            versions.sort_by_cached_key(|folder| {
                let name = name_of(folder).into_owned();
                (name == "local", semver::Version::parse(&name).ok(), name)
            });
            let Some(folder) = versions.pop() else { continue };
            versions.iter().for_each(|old| self.note_unused(old));
            let id = format!("{}@{}", name_of(&plugin), plugin.parent().map(name_of).unwrap_or_default());
            let is_on = self.is_on_in_codex(&id).unwrap_or_else(|| plugin.join(ACCOUNT_MARK).exists());
            self.codex_plugin(Plugin { id, name: name_of(&plugin).into_owned(), folder }, is_on);
        }
        // People write their own plugins beside the cache. One runs only once it is installed into that.
        for folder in
            self.find_folders(home, "plugins/*").into_iter().filter(|folder| !folder.ends_with("cache"))
        {
            let name = name_of(&folder).into_owned();
            self.codex_plugin(Plugin { id: name.clone(), name, folder }, false);
        }
    }

    /// `None` if no config has a table for it. A project can switch it on, and not off.
    fn is_on_in_codex(&self, id: &str) -> Option<bool> {
        let own = self.settings.iter().filter(|settings| settings.client == &CODEX);
        let switches = own.filter_map(|settings| {
            let is_on = flag(settings.root.at(&["plugins", id])?, "enabled") != Some(false);
            (is_on || settings.scope != Scope::Project).then_some(is_on)
        });
        switches.max()
    }

    /// The servers of the manifest take the place of those of the usual file.
    fn codex_plugin(&mut self, plugin: Plugin, is_on: bool) {
        let folder = plugin.folder.clone();
        let manifest =
            MANIFESTS.iter().chain(&["plugin.json"]).find_map(|name| self.document(&folder.join(name)));
        let identity = installed(&CODEX, plugin, is_on && manifest.is_some());
        let path = manifest.as_ref().and_then(|manifest| manifest.path.clone());
        let servers = manifest.as_ref().and_then(|manifest| manifest.root.get("mcpServers"));
        let is_followed = |servers: &Node| {
            servers.is_object() || servers.as_str().is_some_and(|path| path.starts_with("./"))
        };
        match path {
            // A manifest at the top follows the Agent Plugins format.
            Some(path) if path.parent() == Some(&folder) => {
                self.read_if_present(&folder.join("mcp.json"), &identity)
            }
            Some(path) if servers.is_some_and(is_followed) => self.read_manifest(&path, &identity),
            _ => self.read_if_present(&folder.join(SERVERS_FILE), &identity),
        }
        self.note_extensions(&identity);
    }
}
