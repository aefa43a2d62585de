//! Reads files into a [`Setup`]. A file that cannot be read is a gap, and the rest go on.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mcpwarrant_model::{
    Catalog, Cause, Gap, Node, Origin, Place, Scope, Server, ServerId, Setup, Source, SourceId, Span, Word,
};

use crate::document::{self, Oddity, Syntax};
use crate::launch::Analysis;
use crate::locations::Role;
use crate::settings::Settings;
use crate::{Host, catalog, discover, files, pattern};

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
    documents: HashMap<PathBuf, Option<Document>>,
    configs: HashSet<SourceId>,
    settings: Vec<Settings>,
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

impl<'a> Loader<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self {
            host,
            setup: Setup::default(),
            linked: HashMap::new(),
            linked_budget: crate::linked::BUDGET,
            boundary: None,
            documents: HashMap::new(),
            configs: HashSet::new(),
            settings: Vec::new(),
        }
    }

    /// The project's configs, the user's and the system's. Tells whether there was any.
    pub fn machine(&mut self) -> bool {
        let paths = discover::on_machine(self.host);
        self.search(paths.into_iter().map(Ok))
    }

    /// Every config below `folder`. Tells whether there was any.
    pub fn folder(&mut self, folder: &Path) -> bool {
        let folder = self.host.absolute(folder);
        self.boundary = Some(folder.canonicalize().unwrap_or_else(|_| folder.clone()));
        let found = self.search(discover::below(&folder, self.host));
        self.boundary = None;
        found
    }

    /// A config or a saved catalog. `name` names a catalog's server.
    pub fn file(&mut self, path: &Path, name: Option<&str>) {
        let path = self.host.absolute(path);
        if let Some(document) = self.open(&path, Asked::ByName) {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            self.config_or_catalog(&document, name.unwrap_or(&stem));
        }
    }

    pub fn stdin(&mut self, input: impl Read, name: Option<&str>) {
        match files::read_limited(input, 0).and_then(|bytes| self.parse(bytes, None).map_err(|(gap, _)| gap))
        {
            Ok(document) => self.config_or_catalog(&document, name.unwrap_or("stdin")),
            Err(gap) => {
                self.setup.gaps.push(Gap { reason: format!("standard input: {}", gap.reason), ..gap })
            }
        }
    }

    pub fn finish(mut self) -> Setup {
        crate::secret_store::add_exports(&mut self.setup, self.host);
        for server in &mut self.setup.servers {
            self.settings.iter().for_each(|settings| settings.apply(server));
        }
        self.setup
    }

    pub(crate) fn add_server(
        &mut self,
        mut server: Server,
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

    /// Parses each file once, however many ways lead to it. A failure is recorded as a gap.
    pub(crate) fn open(&mut self, path: &Path, asked: Asked) -> Option<Document> {
        // Case-insensitive disks and linked folders give one file several paths. Two clients that
        // share a file through a link to it keep their own.
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let key =
            folder.zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name));
        if let Some(known) = self.documents.get(&key) {
            return known.clone();
        }
        let bytes = match asked {
            _ if let Some(past) = self.host.past.get(path) => Ok(past.clone()?),
            _ if !self.may_read(path) => Err(match path.canonicalize() {
                Err(error) if !files::are_reads_confined() => files::unreadable(error),
                _ => Gap::skipped(Cause::OutsideTarget, "not read: it links outside the folder"),
            }),
            Asked::ByName => files::read_any(path),
            Asked::BySearch => files::read_regular(path),
        };
        let parsed = bytes.and_then(files::unpack_bundle).map_err(|gap| (gap, true));
        let document = match parsed.and_then(|bytes| self.parse(bytes, Some(path))) {
            Ok(document) => Some(document),
            Err((gap, mentions_mcp)) => {
                let is_incidental =
                    || pattern::owners(path, self.host).iter().any(|o| o.location.role == Role::Incidental);
                if asked == Asked::BySearch
                    && !mentions_mcp
                    && gap.cause != Cause::OverLimit
                    && is_incidental()
                {
                    return None;
                }
                self.setup.gaps.push(gap.in_file(path));
                None
            }
        };
        self.documents.insert(key, document.clone());
        document
    }

    fn search(&mut self, paths: impl IntoIterator<Item = Result<PathBuf, Gap>>) -> bool {
        let gaps = self.setup.gaps.len();
        let mut found = false;
        for path in paths {
            match path.map(|path| self.open(&path, Asked::BySearch)) {
                Ok(document) => {
                    found |= document.is_some_and(|document| self.config(&document, Asked::BySearch))
                }
                Err(gap) => self.setup.gaps.push(gap),
            }
        }
        found || self.setup.gaps[gaps..].iter().any(|gap| gap.kind == mcpwarrant_model::GapKind::Failed)
    }

    /// A failure also tells whether the text speaks of MCP at all.
    fn parse(&mut self, bytes: Vec<u8>, path: Option<&Path>) -> Result<Document, (Gap, bool)> {
        let (text, encoding) = document::decode(bytes);
        let mentions_mcp = || {
            ["mcp", "Mcp", "MCP", "context_servers", "modelcontext", "\\u00"]
                .iter()
                .any(|word| text.contains(word))
        };
        let mut parsed =
            document::parse(&text, Syntax::of(path, &text)).map_err(|gap| (gap, mentions_mcp()))?;
        parsed.oddities.extend(encoding.map(|oddity| (oddity, Span::default())));
        let (root, path) = (Arc::new(parsed.root), path.map(Path::to_owned));
        let origin = path.clone().map_or(Origin::Stdin, Origin::File);
        let source = self.setup.add_source(Source { origin, text, root: Some(root.clone()) });
        Ok(Document { source, path, root, oddities: parsed.oddities })
    }

    fn config_or_catalog(&mut self, document: &Document, name: &str) {
        let is_catalog = catalog::is_catalog(&document.root);
        let is_config =
            (!is_catalog || config::names_servers(&document.root)) && self.config(document, Asked::ByName);
        if is_catalog && !(is_config && crate::manifests::is_bundle(&document.root)) {
            if is_config || self.configs.insert(document.source) {
                let server = self.setup.add_server(Server::new(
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
        } else if !is_config {
            let what =
                if document.root.value == mcpwarrant_model::Value::Null { "empty" } else { "something else" };
            let reason = format!(
                "not an MCP config or a saved catalog: expected servers or `tools`, and it is {what}"
            );
            self.setup.gaps.push(Gap { file: document.path.clone(), ..Gap::failed(Cause::Invalid, reason) });
        }
    }
}
