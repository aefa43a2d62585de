//! What a client's own code can ask of the loader, and the types that pass between them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mcpwarrant_document::Deviation;
use mcpwarrant_model::{
    Client, ExtensionFile, Gap, Node, Place, Plugin, Scope, ServerEntry, ServerId, Setup, SourceId, Span,
    Word,
};

use crate::Host;
use crate::launch::Analysis;
use crate::settings::Settings;

/// The loader, as the readers of plugins and manifests see it.
pub(crate) trait LoaderApi {
    fn host(&self) -> &Host;
    fn setup(&mut self) -> &mut Setup;
    /// The settings files that were read so far.
    fn settings(&self) -> &[Settings];
    /// While a folder is scanned, only the files inside it may be read.
    fn may_read(&self, path: &Path) -> bool;
    /// Parses a file. Returns `None` if it is absent, or if it cannot be parsed, which is recorded as a gap.
    fn document(&mut self, path: &Path) -> Option<Document>;
    /// Parses a file, and records nothing if that fails.
    fn optional_document(&mut self, path: &Path) -> Option<Document>;
    fn note_extension(&mut self, file: ExtensionFile);
    /// Reads a file if it is a config. Without an `identity`, its path and its content decide whose it is.
    fn read(&mut self, path: &Path, identity: Option<Identity>);
    /// Reads the servers in one part of a file that is not a config as a whole.
    fn read_part(&mut self, document: &Document, part: &Node, identity: &Identity);
    /// Reads each file that `list` names. It is one path relative to a plugin's `folder`, or a list of them.
    fn read_files_in(&mut self, list: Option<&Node>, folder: &Path, identity: &Identity);
    /// Adds a server, after reading the scripts and environment files that its launch names.
    fn add_server(&mut self, server: ServerEntry, analysis: Analysis, env_files: Vec<Word>) -> ServerId;
    /// Records a gap, unless the file that it names has one already.
    fn add_gap(&mut self, gap: Gap);
}

/// A file that was parsed.
#[derive(Clone)]
pub(crate) struct Document {
    pub source: SourceId,
    pub path: Option<PathBuf>,
    pub root: Arc<Node>,
    pub deviations: Vec<(Deviation, Span)>,
}

/// Whose config a document is, and where its servers are.
#[derive(Clone)]
pub(crate) struct Identity {
    pub client: Option<&'static Client>,
    pub scope: Scope,
    pub project: Option<PathBuf>,
    pub plugin: Option<Plugin>,
    /// Whether its client ignores the whole file, as it does with a disabled plugin.
    pub is_off: bool,
    pub role: Role,
    pub sections: Vec<Section>,
}

impl Identity {
    pub(crate) fn server(&self, name: &str, place: Place) -> ServerEntry {
        ServerEntry {
            client: self.client,
            project: self.project.clone(),
            plugin: self.plugin.clone(),
            disabled: self.is_off,
            ..ServerEntry::new(name, place, self.scope)
        }
    }
}

/// A path of keys that leads to servers. `*` is any key, `**` is any number of keys, and an empty path is the top level.
pub(crate) type Section = &'static [&'static str];

pub(crate) const TOP_LEVEL: Section = &[];
pub(crate) const MCP_SERVERS: &[Section] = &[&["mcpServers"]];
pub(crate) const WRAPPED_OR_BARE: &[Section] = &[&["mcpServers"], TOP_LEVEL];

/// What a config file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A file that holds only servers. Servers under a key that the client does not read are reported.
    Servers,
    /// A file with a client's settings, which include its servers.
    Settings,
    /// A common file that is an MCP config only if it turns out to name servers.
    Incidental,
    /// A file of an installed plugin. It is not searched for, because only the client's records say which plugins run.
    Plugin,
}
