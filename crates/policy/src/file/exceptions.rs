//! Handles exceptions, which are findings that someone has reviewed and accepted.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use jiff::civil::Date;
use mcpwarrant_model::{
    Acceptance, Family, Finding, Meaning, Needs, Part, Place, RuleId, RuleInfo, Setup, Severity, SourceId,
};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;
use toml_edit::{ArrayOfTables, DocumentMut, Table, value};

use super::Policy;

pub(crate) static STALE: RuleInfo = RuleInfo {
    id: RuleId::STALE_EXCEPTION,
    family: Family::UPKEEP,
    owasp: &["MCP08"],
    severity: Severity::Low,
    summary: "An exception or a correction in the policy no longer applies",
    why: "entries that have no effect make a policy hard to review",
    fix: "remove it from the policy",
    meaning: Meaning::ENTRY.about_records(),
    page: include_str!("stale_exception.md"),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Exception {
    /// The finding's fingerprint, in full. It changes with the text that was accepted.
    #[schemars(with = "String", regex(pattern = "^[0-9a-f]{32}:[0-9]+$"))]
    fingerprint: Spanned<Fingerprint>,
    /// Why the finding is acceptable.
    #[schemars(with = "String", length(min = 1))]
    reason: Reason,
    /// The last day on which it holds, in UTC, such as 2027-06-30.
    #[schemars(with = "Option<String>")]
    expires: Option<Day>,
    /// The finding's rule. With `server`, it tells which scans can find this exception stale.
    #[schemars(with = "Option<String>")]
    pub rule: Option<Spanned<String>>,
    /// The finding's server.
    server: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Fingerprint(String);

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Reason(String);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Day(Date);

impl TryFrom<String> for Fingerprint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_whole = text.split_once(':').is_some_and(|(digest, count)| {
            digest.len() == 32
                && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
                && count.parse::<usize>().is_ok()
        });
        is_whole
            .then(|| Self(text.to_lowercase()))
            .ok_or("expected a whole fingerprint, as `scan -v` shows it")
    }
}

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("an exception needs a reason") } else { Ok(Self(text)) }
    }
}

impl TryFrom<toml::Value> for Day {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let text = value.as_str().map(str::to_owned).or(value.as_datetime().map(ToString::to_string));
        text.and_then(|text| text.parse().ok()).map(Self).ok_or("expected a date such as 2027-06-30")
    }
}

/// Says what this run has checked, so that an exception is not called stale merely because its server was skipped.
pub struct Coverage<'a> {
    pub setup: &'a Setup,
    /// Whether the user named targets or servers, so that others may exist.
    pub is_narrowed: bool,
    /// Every rule of the product.
    pub rules: &'a [&'static RuleInfo],
}

impl Coverage<'_> {
    /// Whether this run would have reported the exception's finding, if the problem were still there.
    fn would_show(&self, exception: &Exception) -> bool {
        let rule = exception.rule.as_ref().map_or("", |rule| rule.get_ref());
        let known = self.rules.iter().find(|known| known.id.as_str() == rule);
        let needs = known.map_or(Needs::Entry, |known| known.meaning.needs);
        let has_read_it = |server: &mcpwarrant_model::Server| {
            server.code.is_some() && exception.server.as_ref().is_none_or(|name| *name == server.name)
        };
        if needs == Needs::Request || (needs == Needs::Code && !self.setup.servers.iter().any(has_read_it)) {
            return false;
        }
        if self.is_narrowed && known.is_some_and(|known| known.family == Family::EXTENSIONS) {
            return false;
        }
        let Some(name) = &exception.server else { return true };
        let mut servers = self.setup.servers.iter().filter(|server| server.name == *name).peekable();
        if servers.peek().is_none() {
            return !self.is_narrowed;
        }
        needs != Needs::Catalog || servers.all(|server| server.listing.catalog.is_some())
    }
}

impl Policy {
    /// Returns the fingerprint of each exception, with its rule if that is stated.
    pub fn excepted(&self) -> HashMap<&str, Option<&str>> {
        let entries = self.exceptions.iter().map(|exception| {
            (&*exception.fingerprint.get_ref().0, exception.rule.as_ref().map(|rule| &**rule.get_ref()))
        });
        entries.collect()
    }

    /// Marks the findings that an exception covers.
    pub fn accept(&self, findings: &mut [Finding], today: Date, may_excuse: impl Fn(&Finding) -> bool) {
        let valid = self.exceptions.iter().filter(|one| one.expires.is_none_or(|Day(last)| today <= last));
        let by_fingerprint: HashMap<_, _> = valid.map(|one| (&one.fingerprint.get_ref().0, one)).collect();
        for finding in findings {
            let exception = by_fingerprint.get(&finding.fingerprint).filter(|_| may_excuse(finding));
            finding.accepted = exception.map(|exception| Acceptance {
                reason: exception.reason.0.clone(),
                expires: exception.expires.map(|Day(last)| last.to_string()),
            });
        }
    }

    /// Reports the exceptions and corrections that no longer apply. `source` is the policy file.
    pub fn stale(
        &self,
        findings: &[Finding],
        coverage: &Coverage<'_>,
        source: SourceId,
        today: Date,
    ) -> Vec<Finding> {
        let finding = |span: Range<usize>, message: String| {
            STALE.finding(Place::new(source, span), &message).evidence(message)
        };
        let found: HashSet<_> = findings.iter().map(|finding| &finding.fingerprint).collect();
        let exceptions = self.exceptions.iter().filter_map(|exception| {
            let (Fingerprint(fingerprint), span) =
                (exception.fingerprint.get_ref(), exception.fingerprint.span());
            let rule = exception.rule.as_ref().map_or(fingerprint, Spanned::get_ref);
            let server = exception.server.as_ref().map(|name| format!(" in `{name}`")).unwrap_or_default();
            let what = format!("the exception for `{rule}`{server}");
            match exception.expires.filter(|Day(last)| *last < today) {
                Some(Day(last)) => Some(
                    finding(span, format!("{what} expired on {last}"))
                        .fix("accept the finding again, or remove the exception"),
                ),
                None if found.contains(fingerprint) || !coverage.would_show(exception) => None,
                None => Some(finding(
                    span,
                    format!("{what} matches no finding: it is fixed, or its text has changed"),
                )),
            }
        });
        let corrections = self.tools.iter().filter_map(|tool| {
            let (server, name) = (&tool.get_ref().server, &tool.get_ref().name);
            let own = || coverage.setup.servers.iter().filter(|known| known.name == *server);
            let mut tools = own()
                .flat_map(|own| &own.listing.catalog)
                .flat_map(|catalog| catalog.definitions(Part::Tool));
            let is_seen = if own().next().is_some() {
                own().all(|own| own.listing.catalog.is_some())
            } else {
                !coverage.is_narrowed
            };
            (is_seen && tools.all(|known| known.name() != name)).then(|| {
                finding(tool.span(), format!("the correction for `{server}/{name}` matches no tool"))
            })
        });
        exceptions.chain(corrections).collect()
    }
}

pub struct NewException<'a> {
    pub fingerprint: &'a str,
    pub rule: &'a str,
    pub server: Option<&'a str>,
    pub reason: &'a str,
    pub expires: Option<Date>,
}

/// Adds an exception to the policy `text`, or renews an earlier one. It keeps comments and layout.
pub fn add_exception(text: &str, new: &NewException<'_>) -> Result<String, &'static str> {
    let start = if text.trim().is_empty() { "version = 1\n" } else { text };
    let mut document: DocumentMut = start.parse().map_err(|_| "it is not TOML")?;
    let list = document
        .get("exception")
        .map(|list| list.as_array_of_tables().ok_or("write its exceptions as `[[exception]]` tables"));
    let earlier = list.transpose()?.and_then(|list| {
        list.iter()
            .position(|table| table.get("fingerprint").and_then(|own| own.as_str()) == Some(new.fingerprint))
    });

    let fill = |table: &mut Table| {
        table["fingerprint"] = value(new.fingerprint);
        table["rule"] = value(new.rule);
        if let Some(server) = new.server {
            table["server"] = value(server);
        }
        table["reason"] = value(new.reason);
        match new.expires.and_then(|day| day.to_string().parse::<toml_edit::Datetime>().ok()) {
            Some(day) => table["expires"] = value(day),
            None => drop(table.remove("expires")),
        }
    };
    if let Some(table) =
        earlier.and_then(|index| document["exception"].as_array_of_tables_mut()?.get_mut(index))
    {
        fill(table);
        return Ok(document.to_string());
    }
    // Appending as text keeps a closing comment where it is.
    let mut table = Table::new();
    fill(&mut table);
    let mut addition = DocumentMut::new();
    addition["exception"] = ArrayOfTables::from_iter([table]).into();
    Ok(format!("{}\n\n{addition}", start.trim_end()))
}
