//! Reads files into a [`Setup`]. A file that cannot be read becomes a gap, and the other files are still read.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mcpwarrant_document::path::normalize_keeping_links;
use mcpwarrant_document::{self as document, Syntax};
use mcpwarrant_model::{
    Catalog, Cause, ConfigFile, ExtensionFile, Gap, GapKind, Node, Origin, Place, Scope, SecretLocation,
    ServerEntry, ServerId, Setup, Source, SourceId, Span, Word,
};

use crate::discover::Found;
use crate::launch::Analysis;
use crate::loader_api::{Document, Identity, LoaderApi, Role, WRAPPED_OR_BARE};
use crate::plugins::folder_of_manifest;
use crate::profile::Plugins;
use crate::settings::Settings;
use crate::{Host, catalog, discover, files, known, layout, leaks, locations};

mod config;
mod direct;
mod extensions;
mod linked;

pub use direct::Direct;

pub struct Loader<'a> {
    host: &'a Host,
    setup: Setup,
    linked: HashMap<PathBuf, SourceId>,
    /// How many more bytes of scripts and environment files may be read.
    linked_budget: u64,
    /// While a folder is read, nothing outside it is.
    boundary: Option<PathBuf>,
    documents: HashMap<PathBuf, Result<Document, FileOutcome>>,
    /// The files that have a gap already.
    files_with_gaps: HashSet<PathBuf>,
    configs: HashSet<SourceId>,
    settings: Vec<Settings>,
    finds_extensions: bool,
}

/// Whether the user named a file or a search found it. A named file that is not a config is a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Via {
    Name,
    Search,
}

/// The result of reading one file. It must be passed to [`Loader::record`].
#[derive(Clone)]
#[must_use]
enum FileOutcome {
    Checked,
    /// The whole file was read, and it has no servers.
    NoConfig,
    /// The gap says whether it was skipped or has failed.
    Missed(Gap),
}

impl<'a> Loader<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self {
            host,
            setup: Setup::default(),
            linked: HashMap::new(),
            linked_budget: linked::MAX_TOTAL_BYTES,
            boundary: None,
            documents: HashMap::new(),
            files_with_gaps: HashSet::new(),
            configs: HashSet::new(),
            settings: Vec::new(),
            finds_extensions: false,
        }
    }

    /// Reads the configs of the project, the user and the system. Returns whether there were any.
    pub fn machine(&mut self) -> bool {
        let before = self.config_count();
        self.search(discover::on_machine(self.host, self.finds_extensions));
        let host = self.host;
        plugin_homes(host).iter().for_each(|(plugins, home)| (plugins.read)(self, home));
        all_plugins().for_each(|plugins| (plugins.read_others)(self, host));
        self.config_count() > before
    }

    /// Reads every config below `folder`. Returns whether there were any.
    pub fn folder(&mut self, folder: &Path) -> bool {
        let (folder, before) = (self.host.absolute(folder), self.config_count());
        self.boundary = Some(folder.canonicalize().unwrap_or_else(|_| folder.clone()));
        let known = self.setup.files.len();
        // Where a client's own folder is inside, its records say which of its plugins run.
        let mut homes = plugin_homes(self.host);
        homes.retain(|(_, home)| home.starts_with(&folder));
        let stores: Vec<_> = homes
            .iter()
            .flat_map(|(plugins, home)| plugins.stores.iter().map(|store| home.join(store)))
            .collect();
        let is_stored = |path: &Path| stores.iter().any(|store| path.starts_with(store));
        let (stored, found): (Vec<_>, Vec<_>) = discover::below(&folder, self.host)
            .into_iter()
            .partition(|found| found.path().is_some_and(is_stored));
        self.search(found);
        homes.iter().for_each(|(plugins, home)| (plugins.read)(self, home));
        self.note_unloaded(stored);
        self.bare_plugin(&folder);
        self.boundary = None;
        // An earlier target may have had the same files.
        let is_inside = |file: &ConfigFile| {
            self.setup.source(file.source).origin.path().is_some_and(|path| path.starts_with(&folder))
        };
        self.config_count() > before || self.setup.files[..known].iter().any(is_inside)
    }

    /// Gives a gap to each config among a client's plugins that the client does not load.
    fn note_unloaded(&mut self, stored: Vec<Found>) {
        let sources = self.setup.sources.iter();
        let read: HashSet<_> = sources.filter_map(|source| Some(source.origin.path()?.to_owned())).collect();
        for found in stored {
            let gap = match found {
                Found::Config(path) | Found::Unparsed(path, _) if !read.contains(&path) => {
                    let reason = "its client does not load this file of a plugin; name it to scan it";
                    Gap::skipped(Cause::Ignored, reason).in_file(path)
                }
                Found::Gap(gap) => gap,
                Found::Config(_) | Found::Unparsed(..) | Found::Extension(_) => continue,
            };
            let mut folders = gap.file.iter().flat_map(|path| path.ancestors());
            if !folders.any(|folder| self.files_with_gaps.contains(folder)) {
                self.add_gap(gap);
            }
        }
    }

    /// How many configs were read, or should have been.
    fn config_count(&self) -> usize {
        self.setup.files.len() + self.setup.gaps.iter().filter(|gap| gap.kind == GapKind::Failed).count()
    }

    /// Reads a config or a saved catalog. `name` is the name to give a catalog's server.
    pub fn file(&mut self, path: &Path, name: Option<&str>) {
        let path = self.host.absolute(path);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        // A subagent's file may define servers too, but need not.
        if self.named_extension(&path) && locations::owners(&path, self.host).is_empty() {
            return;
        } else if self.finds_extensions
            && path.is_file()
            && path.extension().is_some_and(|ending| ending == "md")
        {
            return self.read(&path, None);
        }
        let outcome = self
            .open(&path, Via::Name)
            .map(|document| self.config_or_catalog(&document, name.unwrap_or(&stem)));
        self.record(&path, outcome.unwrap_or_else(|outcome| outcome));
    }

    pub fn stdin(&mut self, input: impl Read, name: Option<&str>) {
        let document =
            files::read_limited(input, 0).and_then(|bytes| self.parse(bytes, None).map_err(|(gap, _)| gap));
        let outcome = document.map_or_else(FileOutcome::Missed, |document| {
            self.config_or_catalog(&document, name.unwrap_or("stdin"))
        });
        if let FileOutcome::Missed(gap) = outcome {
            self.setup.gaps.push(Gap { reason: format!("standard input: {}", gap.reason), ..gap })
        }
    }

    pub fn finish(mut self) -> Setup {
        crate::secret_store::add_exports(&mut self.setup, self.host);
        for server in &mut self.setup.servers {
            let id = server.client.map(|client| client.id);
            for settings in self.settings.iter().filter(|settings| Some(settings.client.id) == id) {
                known::profile(Some(settings.client)).apply(settings, &mut server.entry);
            }
        }
        self.drop_repeated_extensions();
        self.setup
    }

    fn record(&mut self, path: &Path, outcome: FileOutcome) {
        match outcome {
            FileOutcome::Checked | FileOutcome::NoConfig => {}
            FileOutcome::Missed(gap) => self
                .setup
                .gaps
                .extend(self.files_with_gaps.insert(path.to_owned()).then(|| gap.in_file(path))),
        }
    }

    /// Parses each file once, however many ways lead to it.
    fn open(&mut self, path: &Path, via: Via) -> Result<Document, FileOutcome> {
        // Case-insensitive disks and linked folders give one file several paths. Two clients that
        // share a file through a link to it keep their own.
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let key =
            folder.zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name));
        if let Some(known) = self.documents.get(&key) {
            return known.clone();
        }
        let bytes = match via {
            _ if let Some(past) = self.host.past.get(path) => {
                Ok(past.clone().ok_or(FileOutcome::NoConfig)?)
            }
            _ if !self.may_read(path) => Err(match path.canonicalize() {
                _ if files::are_reads_confined() => files::link_to_outside(),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound && path.is_symlink() => {
                    files::broken_link()
                }
                Err(error) => files::unreadable(error),
                Ok(_) => files::link_to_outside(),
            }),
            Via::Name => files::read_any(path),
            Via::Search => files::read_regular(path),
        };
        let parsed = bytes.and_then(files::unpack_bundle).map_err(|gap| (gap, true));
        let document = parsed.and_then(|bytes| self.parse(bytes, Some(path))).map_err(|(gap, may_matter)| {
            let is_incidental = || {
                path.extension().is_some_and(|ending| ending == "md")
                    || locations::owners(path, self.host)
                        .iter()
                        .any(|owner| owner.location.role == Role::Incidental)
            };
            let is_harmless =
                via == Via::Search && !may_matter && gap.cause != Cause::OverLimit && is_incidental();
            if is_harmless { FileOutcome::NoConfig } else { FileOutcome::Missed(gap) }
        });
        if !matches!(document, Err(FileOutcome::NoConfig)) {
            self.documents.insert(key, document.clone());
        }
        document
    }

    fn search(&mut self, all: Vec<Found>) {
        for found in all {
            match found {
                Found::Config(path) => self.read(&path, None),
                Found::Unparsed(path, reason) => {
                    let outcome = self.search_for_secrets(&path, &reason);
                    self.record(&path, outcome);
                }
                Found::Extension(extension) => self.found_extension(extension),
                Found::Gap(gap) => self.add_gap(gap),
            }
        }
    }

    /// Searches a file that cannot be parsed for secrets. No client is known to load it, so the scan does not fail.
    fn search_for_secrets(&mut self, path: &Path, reason: &str) -> FileOutcome {
        let text = match self
            .host
            .past
            .get(path)
            .map_or_else(|| files::read_regular(path), |past| Ok(past.clone().unwrap_or_default()))
        {
            Ok(bytes) => document::text_of(&bytes),
            Err(gap) => return FileOutcome::Missed(gap),
        };
        let source =
            self.setup.add_source(Source { origin: Origin::File(path.to_owned()), text, root: None });
        let found = leaks::in_text(&self.setup.source(source).text, source, SecretLocation::Config);
        leaks::conceal(&found, &mut self.setup);
        self.setup.files.push(ConfigFile {
            source,
            client: None,
            scope: Scope::Project,
            leaks: found,
            problems: Vec::new(),
        });
        FileOutcome::Missed(Gap::skipped(
            Cause::Invalid,
            format!("it names servers but cannot be parsed, so it was only searched for secrets: {reason}"),
        ))
    }

    /// Parses a file. An error also tells whether the text may hold servers, hooks or approvals.
    fn parse(&mut self, bytes: Vec<u8>, path: Option<&Path>) -> Result<Document, (Gap, bool)> {
        const WORDS: [&str; 8] =
            ["mcp", "Mcp", "MCP", "context_servers", "modelcontext", "\\u00", "\"hooks\"", "[[rule]]"];
        let (text, encoding) = document::decode(&bytes);
        let syntax = Syntax::of(path, &text);
        // An agent's front matter is often invalid YAML, and often names tools such as `mcp__notes__read`.
        let words = if syntax == Syntax::FrontMatter { &layout::MCP_ONLY_KEYS[..] } else { &WORDS };
        let may_matter = || words.iter().any(|word| syntax.data_in(&text).contains(word));
        // Such a file would otherwise parse as one long string, or as Markdown with no front matter.
        if text.bytes().take(2).any(|byte| byte == 0) {
            let reason = "it is binary, or UTF-16 without a byte order mark; save it as UTF-8";
            let letters = text.replace('\0', "");
            return Err((
                Gap::failed(Cause::Invalid, reason),
                words.iter().any(|word| letters.contains(word)),
            ));
        }
        let mut parsed = document::parse(&text, syntax).map_err(|error| (error.into(), may_matter()))?;
        parsed.deviations.extend(encoding.map(|oddity| (oddity, Span::default())));
        let (root, path) = (Arc::new(parsed.root), path.map(Path::to_owned));
        let origin = path.clone().map_or(Origin::Stdin, Origin::File);
        let source = self.setup.add_source(Source { origin, text, root: Some(root.clone()) });
        Ok(Document { source, path, root, deviations: parsed.deviations })
    }

    fn config_or_catalog(&mut self, document: &Document, name: &str) -> FileOutcome {
        let is_catalog = catalog::is_catalog(&document.root);
        let as_config = match !is_catalog || config::names_servers(&document.root) {
            true => self.config(document, None, Via::Name),
            false => FileOutcome::NoConfig,
        };
        let is_config = !matches!(as_config, FileOutcome::NoConfig);
        if is_catalog
            && !(is_config
                && known::manifest_format(&document.root).is_some_and(|(_, format)| format.lists_tools))
        {
            if is_config || self.configs.insert(document.source) {
                let entry = ServerEntry::new(name, Place::new(document.source, 0..0), Scope::Direct);
                let catalog = Catalog::new(document.source, document.root.clone());
                let server = self.setup.add_server(entry);
                catalog::attach(&mut self.setup, server, catalog);
            }
            return if is_config { as_config } else { FileOutcome::Checked };
        }
        if is_config {
            return as_config;
        }
        let what =
            if document.root.value == mcpwarrant_model::Value::Null { "empty" } else { "something else" };
        let reason =
            format!("not an MCP config or a saved catalog: expected servers or `tools`, and it is {what}");
        FileOutcome::Missed(Gap::failed(Cause::Invalid, reason))
    }
}

impl LoaderApi for Loader<'_> {
    fn host(&self) -> &Host {
        self.host
    }

    fn setup(&mut self) -> &mut Setup {
        &mut self.setup
    }

    fn settings(&self) -> &[Settings] {
        &self.settings
    }

    fn add_server(&mut self, mut server: ServerEntry, analysis: Analysis, env_files: Vec<Word>) -> ServerId {
        let gaps = self.follow_links(&mut server, analysis, env_files);
        crate::leaks::conceal_possible(&mut server, &mut self.setup);
        let id = self.setup.add_server(server);
        self.setup.gaps.extend(gaps.into_iter().map(|gap| gap.of(id)));
        id
    }

    fn may_read(&self, path: &Path) -> bool {
        let is_inside = |boundary| path.canonicalize().is_ok_and(|real| real.starts_with(boundary));
        self.boundary.as_ref().is_none_or(is_inside)
    }

    fn add_gap(&mut self, gap: Gap) {
        self.record(&gap.file.clone().unwrap_or_default(), FileOutcome::Missed(gap));
    }

    fn document(&mut self, path: &Path) -> Option<Document> {
        // A folder that cannot be read has its own gap.
        let is_absent = !path.parent()?.is_dir()
            || self.files_with_gaps.contains(path.parent()?)
            || path.try_exists().is_ok_and(|exists| !exists);
        let opened =
            (!is_absent || self.host.past.contains_key(path)).then(|| self.open(path, Via::Search))?;
        opened.map_err(|outcome| self.record(path, outcome)).ok()
    }

    fn optional_document(&mut self, path: &Path) -> Option<Document> {
        self.open(path, Via::Search).ok()
    }

    fn note_extension(&mut self, file: ExtensionFile) {
        self.add_extension(file);
    }

    fn read(&mut self, path: &Path, identity: Option<Identity>) {
        let outcome =
            self.open(path, Via::Search).map(|document| self.config(&document, identity, Via::Search));
        self.record(path, outcome.unwrap_or_else(|outcome| outcome));
    }

    fn read_part(&mut self, document: &Document, part: &Node, identity: &Identity) {
        let (source, client, scope) = (document.source, identity.client, identity.scope);
        leaks::conceal(&leaks::in_node(part, source), &mut self.setup);
        let mut file = ConfigFile { source, client, scope, leaks: Vec::new(), problems: Vec::new() };
        self.entries(&layout::in_container(part), document, identity, &mut file);
        match self.setup.files.iter_mut().find(|known| known.source == source) {
            Some(known) => known.problems.extend(file.problems),
            None => self.setup.files.push(file),
        }
    }

    fn read_files_in(&mut self, list: Option<&Node>, folder: &Path, identity: &Identity) {
        for name in list.iter().flat_map(|node| node.one_or_many()).filter_map(Node::as_str) {
            if name.contains("://") {
                let reason = format!("its servers are in a bundle at {name}, which is not downloaded");
                self.setup.gaps.push(Gap::skipped(Cause::Unsupported, reason).in_file(folder));
                continue;
            }
            let relative =
                ["${CLAUDE_PLUGIN_ROOT}/", "${PLUGIN_ROOT}/"].iter().find_map(|root| name.strip_prefix(root));
            let path = normalize_keeping_links(&folder.join(relative.unwrap_or(name)));
            // A repository that is a plugin is a project too, and its `.mcp.json` then keeps its usual meaning.
            let has_owner = identity.plugin.is_none() && !locations::owners(&path, self.host).is_empty();
            let inherited =
                Identity { role: Role::Servers, sections: WRAPPED_OR_BARE.to_vec(), ..identity.clone() };
            let left_out = match folder_of_manifest(&path) {
                // One manifest that names another could go on without end.
                Some(_) => Some("it names another manifest for its servers, which is not followed"),
                // A file is read once, so this plugin could otherwise mark the servers of another as off.
                None if identity.is_off && path.exists() && !crate::resolves_inside(&path, folder) => {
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
}

fn all_plugins() -> impl Iterator<Item = &'static Plugins> {
    known::ALL.iter().filter_map(|profile| profile.plugins.as_ref())
}

/// The folders in which clients keep plugins. A variable moves one for one shell only, so the usual one is read too.
fn plugin_homes(host: &Host) -> Vec<(&'static Plugins, PathBuf)> {
    let homes = all_plugins().flat_map(|plugins| {
        let moved = (plugins.moved_home)(host);
        let usual = host
            .home
            .as_ref()
            .map(|home| home.join(plugins.home))
            .filter(|usual| Some(usual) != moved.as_ref());
        moved.into_iter().chain(usual).map(move |home| (plugins, home))
    });
    homes.filter(|(_, home)| home.is_dir()).collect()
}
