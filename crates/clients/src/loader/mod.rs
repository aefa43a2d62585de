//! Reads files into a [`Setup`]. Each file ends in an [`Outcome`], so one that cannot be read is a gap, and the rest go on.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mcpwarrant_model::{
    Catalog, Cause, ConfigFile, Gap, GapKind, Holder, Node, Origin, Place, Scope, ServerEntry, ServerId,
    Setup, Source, SourceId, Span, Word,
};

use crate::discover::Found;
use crate::launch::Analysis;
use crate::locations::Role;
use crate::settings::Settings;
use crate::{Host, catalog, discover, files, leaks, pattern, plugins};
use mcpwarrant_document::{self as document, Oddity, Syntax};

mod config;

pub(crate) use config::Identity;

pub struct Loader<'a> {
    pub(crate) host: &'a Host,
    pub(crate) setup: Setup,
    pub(crate) linked: HashMap<PathBuf, SourceId>,
    /// What is left of the bytes that scripts and environment files may cost together.
    pub(crate) linked_budget: u64,
    /// While a folder is read, nothing outside it is.
    boundary: Option<PathBuf>,
    documents: HashMap<PathBuf, Result<Document, Outcome>>,
    /// The files that have a gap already.
    missed: HashSet<PathBuf>,
    configs: HashSet<SourceId>,
    pub(crate) settings: Vec<Settings>,
}

#[derive(Clone)]
pub(crate) struct Document {
    pub source: SourceId,
    pub path: Option<PathBuf>,
    pub root: Arc<Node>,
    oddities: Vec<(Oddity, Span)>,
}

/// How a file came to be read, which decides whether its being no config is a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Asked {
    ByName,
    BySearch,
}

/// What became of one file. It has to go to [`Loader::settle`].
#[derive(Clone)]
#[must_use]
pub(crate) enum Outcome {
    Checked,
    /// All of it was seen, and it names no server.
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
            linked_budget: crate::linked::BUDGET,
            boundary: None,
            documents: HashMap::new(),
            missed: HashSet::new(),
            configs: HashSet::new(),
            settings: Vec::new(),
        }
    }

    /// The project's configs, the user's and the system's. Tells whether there was any.
    pub fn machine(&mut self) -> bool {
        let before = self.extent();
        self.search(discover::on_machine(self.host));
        self.read_plugins(plugins::homes(self.host));
        self.read_plugins_in_place();
        self.extent() > before
    }

    /// Every config below `folder`. Tells whether there was any.
    pub fn folder(&mut self, folder: &Path) -> bool {
        let (folder, before) = (self.host.absolute(folder), self.extent());
        self.boundary = Some(folder.canonicalize().unwrap_or_else(|_| folder.clone()));
        let known = self.setup.files.len();
        // Where a client's own folder is inside, its records say which of its plugins run.
        let mut homes = plugins::homes(self.host);
        homes.retain(|home| home.folder.starts_with(&folder));
        let stores: Vec<_> = homes.iter().flat_map(plugins::Home::stores).collect();
        let is_stored = |path: &Path| stores.iter().any(|store| path.starts_with(store));
        let (stored, found): (Vec<_>, Vec<_>) = discover::below(&folder, self.host)
            .into_iter()
            .partition(|found| found.path().is_some_and(is_stored));
        self.search(found);
        self.read_plugins(homes);
        self.note_unloaded(stored);
        self.boundary = None;
        // An earlier target may have had the same files.
        let is_inside = |file: &ConfigFile| {
            self.setup.source(file.source).origin.path().is_some_and(|path| path.starts_with(&folder))
        };
        self.extent() > before || self.setup.files[..known].iter().any(is_inside)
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
            if !folders.any(|folder| self.missed.contains(folder)) {
                self.add_gap(gap);
            }
        }
    }

    /// How many configs were read, or should have been.
    fn extent(&self) -> usize {
        self.setup.files.len() + self.setup.gaps.iter().filter(|gap| gap.kind == GapKind::Failed).count()
    }

    /// A config or a saved catalog. `name` names a catalog's server.
    pub fn file(&mut self, path: &Path, name: Option<&str>) {
        let path = self.host.absolute(path);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let outcome = self
            .open(&path, Asked::ByName)
            .map(|document| self.config_or_catalog(&document, name.unwrap_or(&stem)));
        self.settle(&path, outcome.unwrap_or_else(|outcome| outcome));
    }

    pub fn stdin(&mut self, input: impl Read, name: Option<&str>) {
        let document =
            files::read_limited(input, 0).and_then(|bytes| self.parse(bytes, None).map_err(|(gap, _)| gap));
        let outcome = document.map_or_else(Outcome::Missed, |document| {
            self.config_or_catalog(&document, name.unwrap_or("stdin"))
        });
        if let Outcome::Missed(gap) = outcome {
            self.setup.gaps.push(Gap { reason: format!("standard input: {}", gap.reason), ..gap })
        }
    }

    pub fn finish(mut self) -> Setup {
        crate::secret_store::add_exports(&mut self.setup, self.host);
        for server in &mut self.setup.servers {
            self.settings.iter().for_each(|settings| settings.apply(&mut server.entry));
        }
        self.setup.extensions.sort();
        self.setup.extensions.dedup();
        self.setup
    }

    pub(crate) fn add_server(
        &mut self,
        mut server: ServerEntry,
        analysis: Analysis,
        env_files: Vec<Word>,
    ) -> ServerId {
        let gaps = self.follow_links(&mut server, analysis, env_files);
        crate::leaks::conceal_possible(&mut server, &mut self.setup);
        let id = self.setup.add_server(server);
        self.setup.gaps.extend(gaps.into_iter().map(|gap| gap.of(id)));
        id
    }

    pub(crate) fn may_read(&self, path: &Path) -> bool {
        let is_inside = |boundary| path.canonicalize().is_ok_and(|real| real.starts_with(boundary));
        self.boundary.as_ref().is_none_or(is_inside)
    }

    pub(crate) fn settle(&mut self, path: &Path, outcome: Outcome) {
        match outcome {
            Outcome::Checked | Outcome::NoConfig => {}
            Outcome::Missed(gap) => {
                self.setup.gaps.extend(self.missed.insert(path.to_owned()).then(|| gap.in_file(path)))
            }
        }
    }

    /// Adds a gap that names its own file.
    pub(crate) fn add_gap(&mut self, gap: Gap) {
        self.settle(&gap.file.clone().unwrap_or_default(), Outcome::Missed(gap));
    }

    /// A file that a search has led to. `None` if it is not there, or has got a gap.
    pub(crate) fn document(&mut self, path: &Path) -> Option<Document> {
        // A folder that cannot be read has its own gap.
        let is_absent = !path.parent()?.is_dir()
            || self.missed.contains(path.parent()?)
            || path.try_exists().is_ok_and(|exists| !exists);
        let opened =
            (!is_absent || self.host.past.contains_key(path)).then(|| self.open(path, Asked::BySearch))?;
        opened.map_err(|outcome| self.settle(path, outcome)).ok()
    }

    /// Reads the file at `path` if it is a config. Without an `identity`, its path and its content tell whose it is.
    pub(crate) fn read(&mut self, path: &Path, identity: Option<Identity>) {
        let outcome = self
            .open(path, Asked::BySearch)
            .map(|document| self.config(&document, identity, Asked::BySearch));
        self.settle(path, outcome.unwrap_or_else(|outcome| outcome));
    }

    /// Parses each file once, however many ways lead to it.
    fn open(&mut self, path: &Path, asked: Asked) -> Result<Document, Outcome> {
        // Case-insensitive disks and linked folders give one file several paths. Two clients that
        // share a file through a link to it keep their own.
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let key =
            folder.zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name));
        if let Some(known) = self.documents.get(&key) {
            return known.clone();
        }
        let bytes = match asked {
            _ if let Some(past) = self.host.past.get(path) => Ok(past.clone().ok_or(Outcome::NoConfig)?),
            _ if !self.may_read(path) => Err(match path.canonicalize() {
                _ if files::are_reads_confined() => files::links_outside(),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound && path.is_symlink() => {
                    files::links_nowhere()
                }
                Err(error) => files::unreadable(error),
                Ok(_) => files::links_outside(),
            }),
            Asked::ByName => files::read_any(path),
            Asked::BySearch => files::read_regular(path),
        };
        let parsed = bytes.and_then(files::unpack_bundle).map_err(|gap| (gap, true));
        let document = parsed.and_then(|bytes| self.parse(bytes, Some(path))).map_err(|(gap, may_matter)| {
            let is_incidental = || {
                path.extension().is_some_and(|ending| ending == "md")
                    || pattern::owners(path, self.host)
                        .iter()
                        .any(|owner| owner.location.role == Role::Incidental)
            };
            let is_harmless =
                asked == Asked::BySearch && !may_matter && gap.cause != Cause::OverLimit && is_incidental();
            if is_harmless { Outcome::NoConfig } else { Outcome::Missed(gap) }
        });
        if !matches!(document, Err(Outcome::NoConfig)) {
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
                    self.settle(&path, outcome);
                }
                Found::Extension(extension) => self.setup.extensions.push(extension),
                Found::Gap(gap) => self.add_gap(gap),
            }
        }
    }

    /// No client is known to load this file, so it does not fail the scan by being invalid.
    fn search_for_secrets(&mut self, path: &Path, reason: &str) -> Outcome {
        let text = match self
            .host
            .past
            .get(path)
            .map_or_else(|| files::read_regular(path), |past| Ok(past.clone().unwrap_or_default()))
        {
            Ok(bytes) => document::decode(bytes).0,
            Err(gap) => return Outcome::Missed(gap),
        };
        let source =
            self.setup.add_source(Source { origin: Origin::File(path.to_owned()), text, root: None });
        let found = leaks::in_text(&self.setup.source(source).text, source, Holder::Config);
        leaks::conceal(&found, &mut self.setup);
        self.setup.files.push(ConfigFile {
            source,
            client: None,
            scope: Scope::Project,
            leaks: found,
            quirks: Vec::new(),
        });
        Outcome::Missed(Gap::skipped(
            Cause::Invalid,
            format!("it names servers, and got only a search for secrets: {reason}"),
        ))
    }

    /// A failure also tells whether the text may hold servers, hooks or approvals.
    fn parse(&mut self, bytes: Vec<u8>, path: Option<&Path>) -> Result<Document, (Gap, bool)> {
        const WORDS: [&str; 8] =
            ["mcp", "Mcp", "MCP", "context_servers", "modelcontext", "\\u00", "\"hooks\"", "[[rule]]"];
        let (text, encoding) = document::decode(bytes);
        let syntax = Syntax::of(path, &text);
        // The front matter of an agent is often no valid YAML, and often names tools such as `mcp__notes__read`.
        let words = if syntax == Syntax::FrontMatter { &crate::layout::TELLING_KEYS[..] } else { &WORDS };
        let may_matter = || words.iter().any(|word| syntax.data_in(&text).contains(word));
        let mut parsed = document::parse(&text, syntax).map_err(|error| (error.into(), may_matter()))?;
        parsed.oddities.extend(encoding.map(|oddity| (oddity, Span::default())));
        let (root, path) = (Arc::new(parsed.root), path.map(Path::to_owned));
        let origin = path.clone().map_or(Origin::Stdin, Origin::File);
        let source = self.setup.add_source(Source { origin, text, root: Some(root.clone()) });
        Ok(Document { source, path, root, oddities: parsed.oddities })
    }

    fn config_or_catalog(&mut self, document: &Document, name: &str) -> Outcome {
        let is_catalog = catalog::is_catalog(&document.root);
        let as_config = match !is_catalog || config::names_servers(&document.root) {
            true => self.config(document, None, Asked::ByName),
            false => Outcome::NoConfig,
        };
        let is_config = !matches!(as_config, Outcome::NoConfig);
        if is_catalog && !(is_config && crate::manifests::is_bundle(&document.root)) {
            if is_config || self.configs.insert(document.source) {
                let server = self.setup.add_server(ServerEntry::new(
                    name,
                    Place::new(document.source, 0..0),
                    Scope::Direct,
                ));
                catalog::attach(
                    &mut self.setup,
                    server,
                    Catalog::new(document.source, document.root.clone()),
                );
            }
            return if is_config { as_config } else { Outcome::Checked };
        }
        if is_config {
            return as_config;
        }
        let what =
            if document.root.value == mcpwarrant_model::Value::Null { "empty" } else { "something else" };
        let reason =
            format!("not an MCP config or a saved catalog: expected servers or `tools`, and it is {what}");
        Outcome::Missed(Gap::failed(Cause::Invalid, reason))
    }
}
