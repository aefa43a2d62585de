//! Claude Code's plugins: those of marketplaces, those of the user's account, and those that are loaded in place.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use mcpwarrant_model::{Cause, Gap, Node, Plugin, Scope};

use super::{SERVERS_FILE, installed};
use crate::clients::CLAUDE_CODE;
use crate::loader::{Document, Identity, Outcome};
use crate::pattern::name_of;
use crate::{Loader, discover};

const MANIFEST: &str = ".claude-plugin/plugin.json";
/// The client leaves this file in a version that a newer one has replaced.
const ORPHAN_MARK: &str = ".orphaned_at";

/// One plugin that a marketplace has given.
struct Record {
    id: String,
    folder: Option<PathBuf>,
    /// The one project that it is installed for.
    project: Option<PathBuf>,
}

impl Loader<'_> {
    pub(super) fn claude_plugins(&mut self, home: &Path) {
        self.marketplace_plugins(&home.join("plugins"));
        self.synced_plugins(&home.join("plugins/synced"));
        self.plugins_among_skills(home, None);
    }

    /// Those of the project's skills, and those that a variable names.
    pub(crate) fn read_plugins_in_place(&mut self) {
        let host = self.host;
        for project in
            discover::projects(host).into_iter().filter(|project| Some(*project) != host.home.as_deref())
        {
            self.plugins_among_skills(&project.join(".claude"), Some(project));
        }
        let folders = |name| {
            std::env::split_paths(host.variable(name).unwrap_or_default()).filter(|path| path.is_absolute())
        };
        for root in folders("CLAUDE_CODE_PLUGIN_CACHE_DIR").chain(folders("CLAUDE_CODE_PLUGIN_SEED_DIR")) {
            self.marketplace_plugins(&root);
        }
        for named in folders("CLAUDE_CODE_PLUGIN_DIRS") {
            let plugins = if is_plugin(&named) { vec![named] } else { self.find_folders(&named, "*") };
            plugins
                .iter()
                .filter(|folder| is_plugin(folder))
                .for_each(|folder| self.plugin_in_place(folder, "inline", None));
        }
    }

    fn plugins_among_skills(&mut self, home: &Path, project: Option<&Path>) {
        for manifest in self.find_files(home, &format!("skills/*/{MANIFEST}")) {
            let folder =
                super::folder_of_manifest(&manifest).filter(|folder| !name_of(folder).starts_with('.'));
            folder.into_iter().for_each(|folder| self.plugin_in_place(folder, "skills-dir", project));
        }
    }

    /// A plugin is in a folder of its account, or of an older client in no such folder. `name~g2` replaces `name`.
    fn synced_plugins(&mut self, store: &Path) {
        let mut folders = self.find_folders(store, "*");
        for account in folders.clone().iter().filter(|folder| !is_plugin(folder)) {
            folders.extend(self.find_folders(account, "*"));
        }
        let mut generations = BTreeMap::<_, Vec<_>>::new();
        for folder in folders.into_iter().filter(|folder| is_plugin(folder)) {
            let name = name_of(&folder).into_owned();
            let numbered =
                name.rsplit_once("~g").and_then(|(name, number)| Some((name, number.parse::<u64>().ok()?)));
            let (name, generation) = numbered.unwrap_or((&name, 1));
            generations.entry(folder.with_file_name(name)).or_default().push((generation, folder));
        }
        for mut copies in generations.into_values() {
            copies.sort();
            copies.pop().into_iter().for_each(|(_, newest)| self.plugin_in_place(&newest, "synced", None));
            copies.iter().for_each(|(_, old)| self.note_unused(old));
        }
    }

    /// It runs unless it is switched off. `source` stands where the id of another has its marketplace.
    fn plugin_in_place(&mut self, folder: &Path, source: &str, project: Option<&Path>) {
        let manifest = self.document(&folder.join(MANIFEST));
        let name = manifest
            .as_ref()
            .and_then(|manifest| manifest.root.str_at("name"))
            .map_or(name_of(folder), Into::into);
        let id = format!("{name}@{source}");
        let by_default =
            manifest.as_ref().and_then(|manifest| manifest.root.get("defaultEnabled")?.as_bool());
        let is_on = self.switch_of(&id, project).or(by_default).unwrap_or(true);
        let identity =
            installed(&CLAUDE_CODE, Plugin { id, name: name.into_owned(), folder: folder.to_owned() }, is_on);
        let scope = if project.is_some() { Scope::Project } else { Scope::User };
        self.claude_plugin(folder, &Identity { scope, project: project.map(Path::to_owned), ..identity });
    }

    fn marketplace_plugins(&mut self, root: &Path) {
        let mut cached = self.find_folders(root, "cache/*/*/*");
        let marketplaces = self.document(&root.join("known_marketplaces.json"));
        let written = self.document(&root.join("installed_plugins.json"));
        let mut records = match &written {
            Some(written) => self.records_in(&written.root, root),
            None => {
                // Early versions of the client kept a plugin right in the cache.
                cached.extend(
                    self.find_folders(root, "cache/*").into_iter().filter(|folder| is_plugin(folder)),
                );
                cached
                    .iter()
                    .filter(|folder| !folder.join(ORPHAN_MARK).exists())
                    .map(|folder| record_of_cached(folder, root))
                    .collect()
            }
        };
        // The plugins of a marketplace that is a folder need no record.
        let recorded: HashSet<_> = records.iter().map(|record| record.id.clone()).collect();
        let named = self.switched_ids().into_iter().filter(|id| !recorded.contains(id));
        records.extend(named.map(|id| Record { id, folder: None, project: None }));

        let mut loaded = HashSet::new();
        for Record { id, folder, project } in records {
            for name in ["settings.json", "settings.local.json"] {
                let settings = project.as_ref().map(|project| project.join(".claude").join(name));
                settings
                    .filter(|path| self.may_read(path) && path.is_file())
                    .into_iter()
                    .for_each(|path| self.read(&path, None));
            }
            let (name, marketplace) = id.rsplit_once('@').unwrap_or((&id, ""));
            let known = marketplaces.as_ref().and_then(|all| all.root.get(marketplace));
            let offer = self.offer_of(known, root);
            let entry = offer.as_ref().and_then(|(_, offer)| {
                offer.root.get("plugins")?.items().iter().find(|entry| entry.str_at("name") == Some(name))
            });
            if folder.is_none() && entry.is_none() {
                continue;
            }
            // With no records at all, nothing shows that it is off.
            let is_on = self.switch_of(&id, project.as_deref()).unwrap_or(written.is_none());
            let is_local = known.and_then(|known| known.get("source")?.str_at("source")) == Some("directory");
            let in_place = offer
                .as_ref()
                .zip(entry)
                .and_then(|((base, _), entry)| Some(self.recorded_path(entry.str_at("source")?, base)));
            let Some(folder) = in_place.filter(|_| is_local && (is_on || folder.is_some())).or(folder) else {
                continue;
            };
            if !folder.is_dir() {
                let gap = Gap::skipped(Cause::Unreadable, "the folder of this installed plugin is not there");
                self.settle(&folder, if is_on { Outcome::Missed(gap) } else { Outcome::NoConfig });
                continue;
            }
            let manifest = self.document(&folder.join(MANIFEST));
            let name = manifest
                .as_ref()
                .and_then(|manifest| manifest.root.str_at("name"))
                .unwrap_or(name)
                .to_owned();
            let identity = Identity {
                project,
                ..installed(&CLAUDE_CODE, Plugin { id, name, folder: folder.clone() }, is_on)
            };
            self.claude_plugin(&folder, &identity);
            if let Some(((_, offer), servers)) =
                offer.as_ref().zip(entry.and_then(|entry| entry.get("mcpServers")))
                && manifest.is_none()
            {
                self.read_part(offer, servers, &identity);
                self.read_files_in(Some(servers), &folder, &identity);
            }
            loaded.insert(folder);
        }
        cached.iter().filter(|folder| !loaded.contains(*folder)).for_each(|folder| self.note_unused(folder));
    }

    /// Those for every project come first, and then those for this one, since a folder that several records share is read once.
    fn records_in(&self, written: &Node, root: &Path) -> Vec<Record> {
        let mut records = Vec::new();
        for plugin in written.get("plugins").into_iter().flat_map(Node::effective_members) {
            // Version 1 of the file has one record where version 2 has a list.
            let own = if plugin.value.is_object() {
                std::slice::from_ref(&plugin.value)
            } else {
                plugin.value.items()
            };
            let (name, marketplace) = plugin.key.rsplit_once('@').unwrap_or((&plugin.key, ""));
            records.extend(own.iter().map(|record| {
                let usual = record
                    .str_at("version")
                    .map(|version| root.join("cache").join(marketplace).join(name).join(version));
                let named = record.str_at("installPath").map(|path| self.recorded_path(path, root));
                Record {
                    id: plugin.key.to_string(),
                    folder: named.clone().filter(|folder| folder.is_dir()).or(usual).or(named),
                    project: record.str_at("projectPath").map(|path| self.recorded_path(path, root)),
                }
            }));
        }
        records
            .sort_by_key(|record| record.project.as_ref().map(|project| !self.host.cwd.starts_with(project)));
        records
    }

    /// A marketplace's folder, and its list of plugins.
    fn offer_of(&mut self, known: Option<&Node>, root: &Path) -> Option<(PathBuf, Document)> {
        let folder = self.recorded_path(known?.str_at("installLocation")?, root);
        let list = self.document(&folder.join(".claude-plugin/marketplace.json"))?;
        Some((folder, list))
    }

    /// The servers of the manifest add to those of the usual file.
    fn claude_plugin(&mut self, folder: &Path, identity: &Identity) {
        if self.document(&folder.join(MANIFEST)).is_some() {
            self.read_manifest(&folder.join(MANIFEST), identity);
        }
        self.read_if_present(&folder.join(SERVERS_FILE), identity);
        self.note_extensions(identity);
    }

    fn switches(&self) -> impl DoubleEndedIterator<Item = (&crate::settings::Settings, &Node)> {
        let own = self
            .settings
            .iter()
            .filter(|settings| settings.client == &CLAUDE_CODE && settings.is_for_settings);
        own.filter_map(|settings| Some((settings, settings.root.get("enabledPlugins")?)))
    }

    fn switched_ids(&self) -> std::collections::BTreeSet<String> {
        self.switches()
            .flat_map(|(_, switches)| switches.members())
            .map(|switch| switch.key.to_string())
            .collect()
    }

    /// The system's settings come first, then a project's, then the user's. A project cannot switch off a plugin that
    /// the user has in every other.
    fn switch_of(&self, id: &str, project: Option<&Path>) -> Option<bool> {
        let in_scope = |scope: Scope| {
            let reaching = self.switches().rev().filter(move |(settings, _)| {
                settings.scope == scope
                    && (scope != Scope::Project
                        || project.is_none()
                        || settings.project.as_deref() == project)
            });
            reaching
                .filter_map(|(_, switches)| switches.get(id))
                .map(|switch| switch.as_bool() == Some(true))
                .next()
        };
        let of_project = in_scope(Scope::Project).filter(|is_on| *is_on || project.is_some());
        in_scope(Scope::System).or(of_project).or(in_scope(Scope::User))
    }
}

fn is_plugin(folder: &Path) -> bool {
    [MANIFEST, SERVERS_FILE].iter().any(|file| folder.join(file).exists())
}

/// `folder` is `cache/MARKETPLACE/NAME/VERSION` below `root`.
fn record_of_cached(folder: &Path, root: &Path) -> Record {
    let mut parts: Vec<_> = folder
        .strip_prefix(root)
        .unwrap_or(folder)
        .iter()
        .skip(1)
        .take(2)
        .map(|part| part.to_string_lossy())
        .collect();
    parts.reverse();
    Record { id: parts.join("@"), folder: Some(folder.to_owned()), project: None }
}
