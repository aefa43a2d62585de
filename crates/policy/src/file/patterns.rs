//! Parses and matches the patterns of the allow and deny lists.

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Ecosystem, Package, Word};
use mcpwarrant_redact::reference;
use schemars::JsonSchema;
use serde::Deserialize;

/// The kind of list that a pattern is on. In an uncertain case, a deny list matches and an allow list does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ListKind {
    Deny,
    Allow,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub(super) struct PackagePattern {
    ecosystem: Option<Ecosystem>,
    name: String,
    version: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub(super) struct ImagePattern {
    name: String,
    version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub(super) struct UrlPattern {
    scheme: Option<String>,
    host: String,
    port: Option<String>,
    path: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub(super) struct CommandPattern(Vec<String>);

impl TryFrom<String> for PackagePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (ecosystem, rest) = match text.split_once(':') {
            Some((_, rest)) if rest.starts_with("//") => {
                return Err("an address belongs under `urls`".to_owned());
            }
            Some(("oci" | "docker", _)) => return Err("an image belongs under `images`".to_owned()),
            Some((prefix, rest)) => {
                let unknown = |_| format!("`{prefix}` is not an ecosystem; try `npm` or `pypi`");
                (Some(serde_json::from_value(prefix.to_lowercase().into()).map_err(unknown)?), rest)
            }
            None => (None, &*text),
        };
        let at = rest.rfind('@').filter(|at| *at > 0);
        let split = rest.split_once("==").or(at.map(|at| (&rest[..at], &rest[at + 1..])));
        let (name, version) = split.map_or((rest, None), |(name, version)| (name, Some(version.to_owned())));
        if name.is_empty() || rest.contains([' ', '<', '>', '^', '~', ',']) {
            return Err(
                "expected `[ECOSYSTEM:]NAME[@VERSION]`; write a range of versions with `*`".to_owned()
            );
        }
        Ok(Self { ecosystem, name: name.to_owned(), version })
    }
}

impl PackagePattern {
    pub(super) fn covers(&self, package: &Package, kind: ListKind) -> bool {
        let [pattern, name] = [&self.name, &package.name].map(|name| package.ecosystem.normalize(name));
        self.ecosystem.is_none_or(|ecosystem| ecosystem == package.ecosystem)
            && glob(&pattern, &name)
            && covers_version(self.version.as_deref(), package, kind)
    }
}

/// Whether `pattern` covers the package's version. A floating version may resolve to any release.
fn covers_version(pattern: Option<&str>, package: &Package, kind: ListKind) -> bool {
    let Some(pattern) = pattern.filter(|pattern| *pattern != "*") else { return true };
    let written = package.version.as_deref().unwrap_or("latest");
    let (pattern, bare) = (pattern.trim_start_matches('v'), written.trim_start_matches(['=', 'v']));
    let is_same_number =
        package.ecosystem == Ecosystem::Pypi && pattern.trim_end_matches(".0") == bare.trim_end_matches(".0");
    // A tag next to a digest is ignored when pulling, so it can deny an image but cannot allow one.
    let tagged = package.spec.text.split_once('@');
    let tag = tagged.and_then(|(tagged, _)| tagged.strip_prefix(&package.name)?.strip_prefix(':'));
    let fits = glob(pattern, bare)
        || is_same_number
        || (kind == ListKind::Deny && tag.is_some_and(|tag| glob(pattern, tag)));
    if package.pinned { fits } else { kind == ListKind::Deny || pattern == written }
}

impl TryFrom<String> for ImagePattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let split = text.split_once('@').or(text.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')));
        let (name, version) =
            split.map_or((&*text, None), |(name, version)| (name, Some(version.to_owned())));
        let is_name = !name.is_empty() && !text.contains(' ') && !text.contains("://");
        is_name
            .then(|| Self { name: short_image(name), version })
            .ok_or("expected `NAME[:TAG]` or `NAME@DIGEST`")
    }
}

impl ImagePattern {
    pub(super) fn covers(&self, package: &Package, kind: ListKind) -> bool {
        let name = short_image(&package.name);
        // `docker.io/*` must not match other registries.
        let is_elsewhere =
            |name: &str| name.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']));
        let is_hub_only = self.name.starts_with('/');
        glob(self.name.trim_start_matches('/'), name.trim_start_matches('/'))
            && !(is_hub_only && is_elsewhere(&name))
            && covers_version(self.version.as_deref(), package, kind)
    }
}

/// Normalizes the spellings of a Docker Hub name. If the name spelled out the registry, the result starts with `/`.
fn short_image(name: &str) -> String {
    let name = name.to_lowercase();
    let hub = ["docker.io", "index.docker.io", "registry-1.docker.io"]
        .iter()
        .find_map(|hub| name.strip_prefix(hub)?.strip_prefix('/'));
    let mark = if hub.is_some() { "/" } else { "" };
    let path = hub.unwrap_or(&name);
    format!("{mark}{}", path.strip_prefix("library/").filter(|rest| *rest != "*").unwrap_or(path))
}

impl TryFrom<String> for UrlPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (scheme, rest) = text
            .split_once("://")
            .map_or((None, &*text), |(scheme, rest)| (Some(scheme.to_lowercase()), rest));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let port = authority.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
        let (host, port) = port.map_or((authority, None), |(host, port)| (host, Some(port.to_owned())));
        let is_port = |port: &String| port == "*" || port.parse::<u16>().is_ok();
        if host.is_empty()
            || !host.is_ascii()
            || authority.contains(['@', ' '])
            || text.contains(['?', '#'])
            || !port.as_ref().is_none_or(is_port)
        {
            return Err("expected `[SCHEME://]HOST[:PORT][/PATH]`, in ASCII and with no query");
        }
        Ok(Self {
            scheme,
            host: host.trim_end_matches('.').to_lowercase(),
            port,
            path: path.trim_end_matches("/*").trim_end_matches('/').to_owned(),
        })
    }
}

impl UrlPattern {
    pub(super) fn covers(&self, text: &str, kind: ListKind) -> bool {
        let text = reference::with_defaults(text);
        let open_port = reference::find(&text)
            .into_iter()
            .find(|found| text[..found.range.start].ends_with(':') && kind == ListKind::Deny);
        let settled =
            open_port.as_ref().map(|found| [&text[..found.range.start], &text[found.range.end..]].concat());
        let Ok(url) = url::Url::parse(settled.as_ref().unwrap_or(&text)) else { return false };
        let (host, path) =
            (url.host_str().unwrap_or_default().trim_end_matches('.').to_lowercase(), url.path());
        let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let path = if kind == ListKind::Deny { &decoded } else { path };
        let port = url.port_or_known_default().map(|port| port.to_string()).unwrap_or_default();
        // A variable could hold a `/`, and so end the host early.
        let is_settled = kind == ListKind::Deny || !url.authority().contains(['$', '{', '%']);
        is_settled
            && self.scheme.as_ref().is_none_or(|scheme| {
                glob(scheme, url.scheme()) || (kind == ListKind::Deny && scheme == "https")
            })
            && glob(&self.host, &host)
            && self.port.as_ref().is_none_or(|pattern| glob(pattern, &port) || open_port.is_some())
            && (glob(&self.path, path) || glob(&format!("{}/*", self.path), path) || path.is_empty())
    }
}

impl TryFrom<String> for CommandPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
        if words.is_empty() {
            Err("expected a program, and perhaps its first arguments")
        } else {
            Ok(Self(words))
        }
    }
}

impl CommandPattern {
    pub(super) fn covers(&self, words: &[Word], kind: ListKind) -> bool {
        let mut texts = words.iter().map(|word| word.text.trim_start_matches("./"));
        let mut patterns = self.0.iter().map(|pattern| pattern.trim_start_matches("./"));
        if kind == ListKind::Allow {
            let is_local = |word: &str| word.starts_with("./") && !word[2..].contains('/');
            let is_same_kind = words
                .first()
                .zip(self.0.first())
                .is_some_and(|(word, pattern)| is_local(&word.text) == is_local(pattern));
            let fits = |pattern: &str, text: &str| {
                glob(pattern, text) && (!text.contains("..") || pattern.contains(".."))
            };
            return is_same_kind
                && patterns.all(|pattern| texts.next().is_some_and(|text| fits(pattern, text)));
        }
        let (Some(program), Some(path)) =
            (patterns.next().map(str::to_lowercase), texts.next().map(str::to_lowercase))
        else {
            return false;
        };
        let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = file.trim_end_matches(".exe").trim_end_matches(".cmd");
        // Other flags may come between the arguments of the pattern.
        (glob(&program, &path) || glob(&program, name))
            && patterns.all(|pattern| texts.any(|text| glob(pattern, text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowed_url_cannot_be_imitated() {
        let pattern = UrlPattern::try_from("https://*.acme.test/team".to_owned()).unwrap();
        for url in ["https://mcp.acme.test/team", "https://MCP.acme.test.:443/team/a?key=${KEY}"] {
            assert!(pattern.covers(url, ListKind::Allow), "{url}");
        }
        for url in [
            "https://evil.test/.acme.test/team",
            "https://mcp.acme.test@evil.test/team",
            "https://evil.test\\.acme.test/team",
            "https://mcp.acme.test.evil.test/team",
            "https://${HOST}.acme.test/team",
            "https://mcp.acme.test/team/../other",
            "https://mcp.acme.test/teams",
            "http://mcp.acme.test/team",
        ] {
            assert!(!pattern.covers(url, ListKind::Allow), "{url}");
        }
        assert!(pattern.covers("http://mcp.acme.test/team", ListKind::Deny));
    }
}
