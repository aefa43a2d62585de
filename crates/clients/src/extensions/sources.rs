//! Reads where plugins come from, and whether that can change.

use mcpwarrant_model::extension::{Risk, StartKind, When};
use mcpwarrant_model::{Node, Span};

use super::Reader;

const COMMIT_DIGITS: usize = 40;

impl Reader<'_> {
    /// `source` belongs to a marketplace, or to one of its plugins. A plain path is part of the marketplace itself.
    pub(super) fn plugin_source(&mut self, source: &Node) {
        if source.str_at("source") == Some("command") {
            return self.command(When::Opening, "source", source);
        }
        let from = source.first_of(&["repo", "url", "package"]).unwrap_or(source);
        let Some(address) = from
            .as_str()
            .filter(|text| !text.starts_with('.') && (source.is_object() || text.contains("://")))
        else {
            return;
        };
        let is_digest =
            |text: &&str| text.len() >= COMMIT_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let digest = ["sha", "sha256", "ref"].iter().filter_map(|key| source.str_at(key)).find(is_digest);
        let version = source.str_at("version").filter(|version| semver::Version::parse(version).is_ok());
        match digest.or(version) {
            Some(fixed) => self.risk(format!("{address}@{fixed}"), from.span, Risk::AddsPlugin),
            None => {
                let moving = source.first_of(&["ref", "version"]).and_then(Node::as_str);
                let text = moving.map_or(address.to_owned(), |moving| format!("{address}@{moving}"));
                self.risk(text, from.span, Risk::UnpinnedSource(address.to_owned()))
            }
        }
    }

    /// `spec` is an npm package, or the path of a script.
    pub(super) fn package(&mut self, spec: &str, span: Span) {
        let path = spec.strip_prefix("file://").or(spec.starts_with(['.', '/', '~']).then_some(spec));
        let line = path.map_or_else(|| format!("bun add {spec}"), |path| format!("bun {path}"));
        self.start(When::Opening, "plugin", StartKind::Command, self.word(line, span));
        let is_exact =
            spec.rsplit_once('@').is_some_and(|(_, version)| semver::Version::parse(version).is_ok());
        if path.is_none() && !is_exact {
            self.risk(spec.to_owned(), span, Risk::UnpinnedSource(spec.to_owned()));
        }
    }
}
