//! Says who is behind an address that an extension uses, and how that party relates to the extension.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::LazyLock;

use mcpwarrant_model::behavior::{Context, host_of};
use mcpwarrant_model::{Extension, Setup, SourceId};

const HOSTS: &str = include_str!("../data/hosts.txt");
/// These words of a host name say nothing about whose it is.
const COMMON_LABELS: &str = "www api app cdn get dev com net org install installer download downloads setup update updates cli \
    tools tool agent skill skills helper example static files assets raw gist main releases data sync cloud service";
/// Documents use these in the place of a real host.
const PLACEHOLDERS: [&str; 4] = ["myapp", "mycompany", "company", "domain"];
/// Makers add one of these to a name that was taken.
const NAME_ENDINGS: [&str; 10] = ["api", "apis", "lang", "hq", "app", "io", "db", "js", "ai", "labs"];
/// No listed domain has more labels.
const MAX_LABELS: usize = 4;
const MIN_LABEL_BYTES: usize = 3;
/// A party counts as named only within this much of a description, or of a text.
const MAX_DESCRIPTION_BYTES: usize = 2 << 10;
const MAX_SEARCHED_BYTES: usize = 32 << 10;

/// The values are ordered from the least suspicious to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Party {
    /// It is this machine, a private network or a placeholder.
    Nobody,
    Established,
    /// The name or the description of the extension names it.
    Own,
    /// The address is only known at run time.
    Unknown,
    /// The text of the extension names it outside of any address.
    Mentioned,
    Stranger,
    /// It is a bare IP address, a paste site, a tunnel or the like.
    Anonymous,
}

impl Party {
    /// Returns the end of a sentence that says why the address is suspicious.
    pub(crate) fn remark(self) -> &'static str {
        match self {
            Self::Stranger => ", which has no relation to its stated purpose",
            Self::Anonymous => ", where anyone can act without a name",
            _ => "",
        }
    }
}

/// Returns the domain of this kind that `host` is, or is below.
fn domain_of(host: &str, kind: &str) -> Option<&'static str> {
    static KINDS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let lines =
            HOSTS.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
        lines.flat_map(|(kind, domains)| domains.split(' ').map(move |domain| (domain, kind))).collect()
    });
    let mut above = host.rmatch_indices('.').map(|(at, _)| &host[at + 1..]).take(MAX_LABELS).chain([host]);
    above
        .find_map(|domain| KINDS.get_key_value(domain).filter(|(_, known)| **known == kind))
        .map(|(domain, _)| *domain)
}

fn is_below(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// Whether `address` is a site on a free hosting service, whose name anyone can choose.
pub(crate) fn is_freely_hosted(address: &str) -> bool {
    host_of(address).is_some_and(|host| {
        !host.contains("github") && domain_of(&host, "shared").is_some_and(|domain| host != domain)
    })
}

/// Looks up the parties that one extension deals with.
pub(crate) struct Parties<'a> {
    extension: &'a Extension,
    setup: &'a Setup,
    /// The letters of what the extension says that it is about.
    purpose: String,
    /// The letters of each text that was searched.
    texts: HashMap<SourceId, String>,
}

impl<'a> Parties<'a> {
    pub(crate) fn new(extension: &'a Extension, setup: &'a Setup) -> Self {
        let project = extension.main.root.file_name().unwrap_or_default().to_string_lossy();
        let description =
            &extension.description[..extension.description.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
        let purpose =
            [&extension.name, description, extension.main.plugin.as_deref().unwrap_or_default(), &project];
        Self { extension, setup, purpose: letters(&words_of(&purpose.join(" "))), texts: HashMap::new() }
    }

    /// Returns the party of each behavior.
    pub(crate) fn of_behaviors(mut self) -> Vec<Party> {
        let behaviors = self.extension.behaviors.iter();
        behaviors
            .map(|found| {
                found
                    .action
                    .address()
                    .map_or(Party::Unknown, |to| self.of(to, found.context, found.place.source))
            })
            .collect()
    }

    /// Returns the party at an address in a setting.
    pub(crate) fn of_setting(&mut self, address: &str) -> Party {
        self.of(address, Context::Automatic, self.extension.place.source)
    }

    /// `context` and `source` are those of the text that uses `address`.
    fn of(&mut self, address: &str, context: Context, source: SourceId) -> Party {
        let Some(host) = host_of(address) else {
            // A name without a dot is on the local network.
            let name = address.split_once("://").and_then(|(_, rest)| rest.split([':', '/']).next());
            let is_local = name.is_some_and(|name| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            });
            let is_number = name.is_some_and(|name| name.starts_with(|c: char| c.is_ascii_digit()));
            return if !is_local {
                Party::Unknown
            } else if is_number {
                Party::Anonymous
            } else {
                Party::Nobody
            };
        };
        let address = address.to_lowercase();
        let path = address.split_once(&host).map_or("", |(_, path)| path);
        if let Some(ip) = host.parse::<IpAddr>().ok().filter(|_| domain_of(&host, "established").is_none()) {
            let is_private = matches!(ip, IpAddr::V4(ip) if ip.is_private() || ip.is_link_local());
            return if is_private || ip.is_loopback() || ip.is_unspecified() {
                Party::Nobody
            } else {
                Party::Anonymous
            };
        }
        let is_local = ["localhost", "local", "internal", "lan"].iter().any(|domain| is_below(&host, domain));
        let is_sample = ["example.com", "www.example.com", "api.example.com"].contains(&&*host)
            || host
                .rsplit('.')
                .nth(1)
                .is_some_and(|name| name.starts_with("your") || PLACEHOLDERS.contains(&name));
        if is_local || (is_sample && context <= Context::Instruction) {
            return Party::Nobody;
        }
        let is_chat_hook = (is_below(&host, "discord.com") && path.starts_with("/api/webhooks/1"))
            || (host == "api.telegram.org"
                && path.strip_prefix("/bot").is_some_and(|token| token.starts_with(char::is_numeric)));
        if is_chat_hook || host.starts_with("paste.") || domain_of(&host, "anonymous").is_some() {
            return Party::Anonymous;
        }
        let shared = domain_of(&host, "shared");
        let owner = format!("github.com/{}", path.split('/').nth(1).unwrap_or_default());
        let is_on_github = ["github.com", "raw.githubusercontent.com"].contains(&&*host);
        let established = domain_of(if is_on_github { &owner } else { &host }, "established");
        let is_established =
            established.is_some_and(|domain| shared.is_none() || is_on_github || domain == host);
        // Anyone can publish a form or a script below the domain of a large company.
        if is_established
            && !["script.", "docs.google", "drive.", "sites."].iter().any(|start| host.starts_with(start))
        {
            return Party::Established;
        }
        self.relation(&names_in(&host, path, shared), source)
    }

    fn relation(&mut self, names: &[&str], source: SourceId) -> Party {
        // Makers put a verb before a name that was taken, as in `getnotes.dev`.
        let bare = |name: &&str| {
            let after_verb = ["get", "use", "try"].iter().find_map(|verb| name.strip_prefix(verb));
            letters(after_verb.filter(|rest| rest.len() > MIN_LABEL_BYTES).unwrap_or(name))
        };
        let names = Vec::from_iter(names.iter().map(bare).filter(|name| !name.is_empty()));
        let first_word = self.extension.name.split(['-', '_']).next().unwrap_or_default().to_lowercase();
        let has_ending = |name: &String| {
            name.strip_prefix(&first_word).is_some_and(|ending| NAME_ENDINGS.contains(&ending))
        };
        if names.iter().any(|name| self.purpose.contains(name) || has_ending(name)) {
            return Party::Own;
        }
        let (setup, main) = (self.setup, self.extension.place.source);
        let is_document = setup
            .source(source)
            .origin
            .path()
            .is_some_and(|path| path.extension().is_some_and(|ending| ending == "md"));
        let mut mentions = |source: SourceId| {
            let whole = &setup.source(source).text;
            let text = self.texts.entry(source).or_insert_with(|| {
                letters(&words_of(&whole[..whole.floor_char_boundary(MAX_SEARCHED_BYTES)]))
            });
            names.iter().any(|name| text.contains(name))
        };
        if mentions(main) || (is_document && mentions(source)) { Party::Mentioned } else { Party::Stranger }
    }
}

/// Returns the parts of an address that name its owner.
fn names_in<'a>(host: &'a str, path: &'a str, shared: Option<&str>) -> Vec<&'a str> {
    let is_telling = |label: &&str| {
        label.len() >= MIN_LABEL_BYTES && !COMMON_LABELS.split_whitespace().any(|common| common == *label)
    };
    match shared {
        Some(domain) => {
            let labels = host[..host.len() - domain.len()].split('.');
            labels
                .chain(path.split('/').skip(1).take(2).map(|part| part.trim_end_matches(".git")))
                .filter(is_telling)
                .collect()
        }
        // Only the registered name counts, since its owner can put any name before it.
        None => host
            .rsplit('.')
            .skip(1)
            .find(|label| label.len() > 2 && !["com", "org", "net", "example"].contains(label))
            .filter(is_telling)
            .into_iter()
            .collect(),
    }
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// Returns `text` without its addresses.
fn words_of(text: &str) -> String {
    text.split([' ', '\n', '(', ')', '[', ']'])
        .filter(|word| !word.contains("://") && !word.contains('@'))
        .collect()
}
