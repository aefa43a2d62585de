//! Finds the skills, commands, subagents and hooks that a plugin brings.

use std::path::Path;

use mcpwarrant_document::path::normalize_keeping_links;
use mcpwarrant_model::ExtensionKind::{self, Command, Hook, Instructions, Plugin, Settings, Skill, Subagent};
use mcpwarrant_model::{ExtensionFile, Node};

use super::paths;
use crate::loader_api::{Identity, LoaderApi};
use crate::pattern::name_of;
use crate::plugins::MANIFESTS;

/// These manifests are at the top of their plugin, or in `.github/plugin`.
const OTHER_MANIFESTS: [&str; 6] = [
    ".github/plugin/plugin.json",
    "plugin.json",
    "gemini-extension.json",
    "qwen-extension.json",
    "openclaw.plugin.json",
    "POWER.md",
];

/// Each kind of part, with the key under which a manifest can name more, its usual folder, and its files in a folder.
const PARTS: [(ExtensionKind, &str, &str, &str); 9] = [
    (Hook, "hooks", "hooks", "hooks.json"),
    (Hook, "lspServers", "", "hooks.json|.lsp.json"),
    (Hook, "monitors", "monitors", "monitors.json"),
    (Skill, "skills", "skills", "**/SKILL.md"),
    (Command, "commands", "commands", "**/*.md|*.toml"),
    (Subagent, "agents", "agents", "**/*.md"),
    (Instructions, "outputStyles", "output-styles|rules|steering", "*.md|*.mdc"),
    (Instructions, "", "", "GEMINI.md|QWEN.md"),
    (Settings, "", "", "settings.json"),
];

/// Returns the folder of the plugin whose main file is `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    let manifest = MANIFESTS.iter().chain(&OTHER_MANIFESTS).find(|manifest| path.ends_with(manifest));
    manifest.and_then(|manifest| path.ancestors().nth(manifest.split('/').count())).unwrap_or(path)
}

impl dyn LoaderApi + '_ {
    /// Notes the extensions of an installed plugin, if it runs.
    pub(crate) fn note_extensions(&mut self, identity: &Identity) {
        let Some(plugin) =
            identity.plugin.as_ref().filter(|plugin| !identity.is_off && self.may_read(&plugin.folder))
        else {
            return;
        };
        let (client, scope, name) = (identity.client, identity.scope, Some(plugin.name.clone()));
        self.note_plugin(ExtensionFile {
            client,
            scope,
            plugin: name,
            ..paths::file(Plugin, &plugin.folder, &plugin.folder)
        });
    }

    /// Notes a plugin and its parts. The path of `found` is a manifest, a marketplace's list or a plugin's folder.
    pub(crate) fn note_plugin(&mut self, found: ExtensionFile) {
        if found.path.ends_with("marketplace.json") {
            return self.note_marketplace(found);
        }
        let folder = folder_of(&found.path).to_owned();
        let mut manifests = MANIFESTS.iter().chain(&OTHER_MANIFESTS).map(|name| folder.join(name));
        let path = if found.path == folder {
            manifests.find(|path| path.is_file())
        } else {
            Some(found.path.clone())
        };
        let manifest = path.as_ref().and_then(|path| self.optional_document(path));
        let named = manifest.as_ref().and_then(|manifest| manifest.root.first_of(&["name", "id"])?.as_str());
        let name =
            found.plugin.clone().unwrap_or_else(|| named.map_or(name_of(&folder), Into::into).into_owned());
        let plugin = ExtensionFile { root: folder.clone(), plugin: Some(name), ..found };

        for (kind, key, usual, pattern) in PARTS {
            let mut files = self.find_files(&folder, format!("{usual}/{pattern}").trim_start_matches('/'));
            for named in manifest.iter().flat_map(|manifest| manifest.root.strings_at(key)) {
                let path = normalize_keeping_links(&folder.join(named));
                match path.starts_with(&folder) {
                    true if path.is_file() => files.push(path),
                    true => files.extend(self.find_files(&path, pattern)),
                    false => {}
                }
            }
            files
                .into_iter()
                .for_each(|path| self.note_extension(ExtensionFile { kind, path, ..plugin.clone() }));
        }
        let source = manifest.map(|manifest| manifest.source);
        self.note_extension(ExtensionFile { path: path.unwrap_or(folder), source, ..plugin });
    }

    /// A plugin inside a marketplace needs no manifest of its own.
    fn note_marketplace(&mut self, found: ExtensionFile) {
        let list = self.optional_document(&found.path);
        let mut seen = std::collections::HashSet::new();
        for entry in list.iter().flat_map(|list| list.root.items_at("plugins")) {
            let source = entry.get("source").and_then(|source| source.get("path").unwrap_or(source).as_str());
            let folder = normalize_keeping_links(&found.root.join(source.unwrap_or("..")));
            // Several entries may share the marketplace's own folder, whose skills are found anyway.
            if folder.starts_with(&found.root)
                && folder != found.root
                && folder.is_dir()
                && self.may_read(&folder)
                && seen.insert(folder.canonicalize().ok())
            {
                let plugin = entry.get("name").and_then(Node::as_str).map(str::to_owned);
                self.note_plugin(ExtensionFile { path: folder, plugin, ..found.clone() });
            }
        }
        self.note_extension(ExtensionFile { source: list.map(|list| list.source), ..found });
    }
}
