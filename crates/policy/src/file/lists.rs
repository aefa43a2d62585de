//! Checks what a server downloads, contacts or runs against the policy's allow and deny lists.

use mcpwarrant_model::{
    Ecosystem, Family, Finding, Meaning, Place, RuleId, RuleInfo, Server, Severity, Word,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Policy;
use super::patterns::{CommandPattern, ImagePattern, ListKind, PackagePattern, UrlPattern};

pub(crate) static DENIED: RuleInfo = RuleInfo {
    id: RuleId::DENIED_SERVER,
    family: Family::KNOWN_BAD,
    owasp: &["MCP09"],
    severity: Severity::High,
    summary: "The policy does not allow a server",
    why: "your team has decided which servers its agents may use",
    fix: "remove the server, or have the policy's owners change its lists",
    meaning: Meaning::ENTRY,
    page: include_str!("denied_server.md"),
};

/// In each pattern, `*` stands for any text.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    /// `[ECOSYSTEM:]NAME[@VERSION]`, such as `npm:@acme/*` or `pypi:mcp-server-git@2026.*`.
    #[serde(default)]
    packages: Vec<Item<PackagePattern>>,
    /// `NAME[:TAG]` or `NAME@DIGEST`, such as `ghcr.io/acme/*`.
    #[serde(default)]
    images: Vec<Item<ImagePattern>>,
    /// `[SCHEME://]HOST[:PORT][/PATH]`, such as `https://*.acme.example`. A path covers those below it.
    #[serde(default)]
    urls: Vec<Item<UrlPattern>>,
    /// A program, and perhaps its first arguments, such as `node tools/*.js`.
    #[serde(default)]
    commands: Vec<Item<CommandPattern>>,
}

/// This wrapper makes an error point at the item's own line, instead of the first line of its list.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(inline, description = "")]
struct Item<T>(T);

/// Something that a server downloads, contacts or runs.
struct Dependency {
    noun: &'static str,
    text: String,
    place: Place,
    is_listed: bool,
}

impl List {
    fn dependencies<'a>(
        &'a self,
        server: &'a Server,
        kind: ListKind,
    ) -> impl Iterator<Item = Dependency> + 'a {
        let launch = &server.launch;
        let has_url = move |url: &str| self.urls.iter().any(|Item(known)| known.covers(url, kind));
        let dependency = |noun, word: &Word, is_listed| Dependency {
            noun,
            text: word.text.clone(),
            place: word.place,
            is_listed,
        };
        let packages = launch.packages.iter().map(move |package| {
            if package.ecosystem == Ecosystem::Oci {
                let is_listed = self.images.iter().any(|Item(image)| image.covers(package, kind));
                return dependency("image", &package.spec, is_listed);
            }
            let by_url = package.name.contains("://") && has_url(package.name.trim_start_matches("git+"));
            let is_listed = by_url || self.packages.iter().any(|Item(known)| known.covers(package, kind));
            dependency("package", &package.spec, is_listed)
        });
        let urls = launch.endpoints.iter().chain(&launch.registries).chain(&launch.installers);
        let urls = urls.map(move |url| dependency("URL", url, has_url(&url.text)));
        let runs = launch.runs.iter().filter(move |run| run.is_own || kind == ListKind::Deny);
        let commands = runs.filter_map(move |run| {
            let line = run.words.iter().take(2).map(|word| &*word.text).collect::<Vec<_>>().join(" ");
            let is_listed = self.commands.iter().any(|Item(known)| known.covers(&run.words, kind));
            Some(dependency("command", &Word::new(line, run.words.first()?.place), is_listed))
        });
        packages.chain(urls).chain(commands)
    }
}

impl Policy {
    pub fn denial(&self, server: &Server) -> Option<Finding> {
        let denied = self.deny.dependencies(server, ListKind::Deny).find(|dependency| dependency.is_listed);
        let unlisted = || {
            self.allow
                .as_ref()?
                .dependencies(server, ListKind::Allow)
                .find(|dependency| !dependency.is_listed)
        };
        let (dependency, verdict) = denied
            .map(|dependency| (dependency, "denies"))
            .or_else(|| Some((unlisted()?, "does not allow")))?;
        let text = mcpwarrant_document::text::shorten(&dependency.text, 200);
        let message =
            format!("`{}` uses the {} `{text}`, which the policy {verdict}", server.name, dependency.noun);
        let finding = DENIED.finding(dependency.place, message).evidence(text);
        Some(if server.disabled { finding.severity(Severity::Low) } else { finding })
    }
}
