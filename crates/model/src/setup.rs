//! Holds everything that was collected for one run.

use crate::extension::{Extension, ExtensionFile, ExtensionId};
use crate::{Client, Gap, Leak, Place, Scope, Server, ServerEntry, ServerId, Source, SourceId};

#[derive(Debug, Default)]
pub struct Setup {
    /// Every text that a [`Place`] can point into, such as a config or the answer of a live server.
    pub sources: Vec<Source>,
    pub files: Vec<ConfigFile>,
    pub servers: Vec<Server>,
    pub gaps: Vec<Gap>,
    /// The hooks, skills and other files that agents load. They were found, and are still to be read.
    pub extension_files: Vec<ExtensionFile>,
    pub extensions: Vec<Extension>,
    /// The values to mask in all output, whether or not a finding reports them.
    pub secrets: Vec<String>,
    /// The variables in the user's `secrets.env`.
    pub exports: Vec<Export>,
    pub corrections: Vec<crate::Correction>,
}

impl Setup {
    pub fn add_source(&mut self, source: Source) -> SourceId {
        self.sources.push(source);
        SourceId(self.sources.len() - 1)
    }

    pub fn add_server(&mut self, entry: ServerEntry) -> ServerId {
        self.servers.push(Server::new(entry));
        ServerId(self.servers.len() - 1)
    }

    /// Keeps only some servers, and drops what belongs to the others or to a file as a whole.
    /// The gaps of files are kept, because an unreadable file may define a wanted server.
    pub fn retain_servers(&mut self, keep: impl Fn(&Server) -> bool) {
        let mut kept = (0..).map(ServerId);
        let new_ids: Vec<_> =
            self.servers.iter().map(|server| keep(server).then(|| kept.next()).flatten()).collect();
        let renumber = |id: &mut Option<ServerId>| {
            *id = id.and_then(|old| new_ids[old.0]);
            id.is_some()
        };
        self.servers.retain(keep);
        self.gaps.retain_mut(|gap| gap.server.is_none() || renumber(&mut gap.server));
        for file in &mut self.files {
            file.leaks.clear();
            file.problems.retain_mut(|problem| renumber(&mut problem.server));
        }
    }

    /// Returns the scope of the server, the extension or the file that a finding is about.
    pub fn scope_of(&self, finding: &crate::Finding) -> Scope {
        let of_file =
            || self.files.iter().find(|file| file.source == finding.place.source).map(|file| file.scope);
        let of_extension = finding.extension.map(|id| self.extension(id).main.scope);
        finding
            .server
            .map(|id| self.server(id).scope)
            .or(of_extension)
            .or_else(of_file)
            .unwrap_or(Scope::Project)
    }

    pub fn source(&self, id: SourceId) -> &Source {
        &self.sources[id.0]
    }

    pub fn server(&self, id: ServerId) -> &Server {
        &self.servers[id.0]
    }

    pub fn extension(&self, id: ExtensionId) -> &Extension {
        &self.extensions[id.0]
    }

    pub fn extensions(&self) -> impl Iterator<Item = (ExtensionId, &Extension)> {
        self.extensions.iter().enumerate().map(|(index, extension)| (ExtensionId(index), extension))
    }

    pub fn servers(&self) -> impl Iterator<Item = (ServerId, &Server)> {
        self.servers.iter().enumerate().map(|(index, server)| (ServerId(index), server))
    }
}

/// A secret that the user was told to export before starting a client.
#[derive(Debug)]
pub struct Export {
    pub name: String,
    /// Whether our own environment has this variable with the stored value.
    pub is_loaded: bool,
}

/// A config file, with the facts that belong to the file instead of one of its servers.
#[derive(Debug)]
pub struct ConfigFile {
    pub source: SourceId,
    pub client: Option<&'static Client>,
    pub scope: Scope,
    pub leaks: Vec<Leak>,
    pub problems: Vec<ConfigProblem>,
}

/// A part of a config that the client refuses, ignores, or interprets differently than its author meant.
#[derive(Debug)]
pub struct ConfigProblem {
    pub place: Place,
    pub server: Option<ServerId>,
    pub message: String,
    pub fix: String,
    /// The cause code for `doctor`, if this problem certainly keeps a server from loading. `F4`, for example, means
    /// that servers are where the client does not look, or that an entry has no command or URL to use.
    pub fault: Option<&'static str>,
}
