//! Writes a path in the three forms that a report needs: for people, for scripts and for SARIF.

use std::path::Path;

use mcpwarrant_clients::Host;
use mcpwarrant_document::path::relative_to;
use mcpwarrant_model::report::FileName;
use mcpwarrant_model::{Origin, Redactor, SourceId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::facts::Facts;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(crate) struct Paths<'a> {
    host: &'a Host,
    redactor: &'a Redactor,
    repository: &'a Path,
    sources: Vec<Option<FileName>>,
}

impl<'a> Paths<'a> {
    pub(crate) fn new(facts: &Facts<'a>, redactor: &'a Redactor) -> Self {
        let mut paths =
            Self { host: facts.host, redactor, repository: facts.project_root, sources: Vec::new() };
        let name = |origin: &Origin| match origin {
            Origin::File(path) => Some(paths.of(path)),
            Origin::Stdin => Some(FileName {
                path: redactor.clean("-"),
                short: redactor.clean("<stdin>"),
                uri: redactor.clean("stdin"),
            }),
            Origin::Arguments | Origin::Live => None,
        };
        paths.sources = facts.setup.sources.iter().map(|source| name(&source.origin)).collect();
        paths
    }

    pub(crate) fn of_source(&self, source: SourceId) -> Option<FileName> {
        self.sources.get(source.0)?.clone()
    }

    /// Returns a name for `source` that depends as little as possible on the machine and the working directory.
    pub(crate) fn stable(&self, source: SourceId) -> String {
        let name = self.of_source(source);
        name.map(|name| if name.uri.starts_with("file:") { name.short } else { name.uri }.to_string())
            .unwrap_or_default()
    }

    pub(crate) fn of(&self, path: &Path) -> FileName {
        let below =
            |base| relative_to(base, path).map(|below| if below.is_empty() { ".".to_owned() } else { below });
        let relative = below(&self.host.cwd);
        let whole = || path.to_string_lossy().into_owned();
        let in_repository = || {
            let depth = self.host.cwd.strip_prefix(self.repository).ok()?.iter().count();
            Some("../".repeat(depth) + &below(self.repository)?)
        };
        let in_home = || Some(format!("~/{}", below(self.host.home.as_ref()?)?));
        let uri = match below(self.repository) {
            Some(relative) => utf8_percent_encode(&relative, ENCODED).to_string(),
            None => url::Url::from_file_path(path).map_or_else(|()| whole(), String::from),
        };
        let path = self.redactor.clean(&relative.clone().unwrap_or_else(whole));
        let short = relative.or_else(in_repository).or_else(in_home).unwrap_or_else(whole);
        FileName { path, short: self.redactor.clean(&short), uri: self.redactor.clean(&uri) }
    }
}
