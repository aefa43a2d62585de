//! The allow and deny lists.

use mcpwarrant_model::{
    Ecosystem, Family, Finding, Meaning, Place, RuleId, RuleInfo, Server, Severity, Word,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Policy;
use super::patterns::{CommandPattern, Doubt, ImagePattern, PackagePattern, UrlPattern};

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

/// Gives a mistake the line of the item, and not that of its list.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(inline, description = "")]
struct Item<T>(T);

/// Something that a server downloads, contacts or runs.
struct Part {
    noun: &'static str,
    text: String,
    place: Place,
    is_listed: bool,
}

impl List {
    fn parts<'a>(&'a self, server: &'a Server, doubt: Doubt) -> impl Iterator<Item = Part> + 'a {
        let launch = &server.launch;
        let part = |noun, word: &Word, is_listed| Part {
            noun,
            text: word.text.clone(),
            place: word.place,
            is_listed,
        };
        let packages = launch.packages.iter().map(move |package| match package.ecosystem {
            Ecosystem::Oci => part(
                "image",
                &package.spec,
                self.images.iter().any(|Item(image)| image.covers(package, doubt)),
            ),
            _ => {
                let by_url = self.urls.iter().any(|Item(url)| {
                    package.name.contains("://") && url.covers(package.name.trim_start_matches("git+"), doubt)
                });
                part(
                    "package",
                    &package.spec,
                    by_url || self.packages.iter().any(|Item(known)| known.covers(package, doubt)),
                )
            }
        });
        let urls = launch.endpoints.iter().chain(&launch.registries).chain(&launch.installers);
        let urls = urls.map(move |url| {
            part("URL", url, self.urls.iter().any(|Item(known)| known.covers(&url.text, doubt)))
        });
        let runs = launch.runs.iter().filter(move |run| run.is_own || doubt == Doubt::Matches);
        let commands = runs.filter_map(move |run| {
            let line = run.words.iter().take(2).map(|word| &*word.text).collect::<Vec<_>>().join(" ");
            let is_listed = self.commands.iter().any(|Item(known)| known.covers(&run.words, doubt));
            Some(part("command", &Word::new(line, run.words.first()?.place), is_listed))
        });
        packages.chain(urls).chain(commands)
    }
}

impl Policy {
    pub fn denial(&self, server: &Server) -> Option<Finding> {
        let denied = self.deny.parts(server, Doubt::Matches).find(|part| part.is_listed);
        let unlisted = || self.allow.as_ref()?.parts(server, Doubt::Differs).find(|part| !part.is_listed);
        let (part, verdict) =
            denied.map(|part| (part, "denies")).or_else(|| Some((unlisted()?, "does not allow")))?;
        let text = mcpwarrant_document::text::shorten(&part.text, 200);
        let message =
            format!("`{}` uses the {} `{text}`, which the policy {verdict}", server.name, part.noun);
        let finding = DENIED.finding(part.place, message).evidence(text);
        Some(if server.disabled { finding.severity(Severity::Low) } else { finding })
    }
}
