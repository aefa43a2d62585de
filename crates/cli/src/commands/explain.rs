//! `explain` shows the documentation of a rule, or lists rules.

use anyhow::{Result, bail};
use mcpwarrant_model::RuleInfo;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_report::explain;
use mcpwarrant_rules::all as rules;

use crate::output::{self, Colour};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A rule such as `unpinned-source`, a family such as `MCP008`, or an OWASP entry such as `MCP04`
    rule: Option<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Outcome> {
    let wanted = arguments.rule.as_deref().unwrap_or_default();
    let listed: Vec<_> = if wanted.is_empty() { rules().collect() } else { rules_named(wanted).collect() };
    if let Some(rule) = listed.iter().find(|rule| rule.id.as_str().eq_ignore_ascii_case(wanted)) {
        output::write(None, Colour::Used, |out| explain::page(rule, out))?;
    } else if !listed.is_empty() {
        output::write(None, Colour::Used, |out| explain::list(&listed, out))?;
    } else {
        let is_near = |rule: &&RuleInfo| {
            rule.id.as_str().contains(wanted) || strsim::osa_distance(rule.id.as_str(), wanted) <= 3
        };
        let hint =
            rules().find(is_near).map(|rule| format!("did you mean `{}`? ", rule.id)).unwrap_or_default();
        bail!("no rule or family is named `{wanted}`: {hint}`mcpwarrant explain` lists them");
    }
    Ok(Outcome::Passed)
}

/// Returns the rules that `name` stands for. It is a rule's id, a family's code or an OWASP entry.
pub(super) fn rules_named(name: &str) -> impl Iterator<Item = &'static RuleInfo> {
    let is = move |own: &&str| own.eq_ignore_ascii_case(name);
    rules().filter(move |rule| [rule.id.as_str(), rule.family.code].iter().chain(rule.owasp).any(is))
}
