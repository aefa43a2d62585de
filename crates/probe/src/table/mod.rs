//! The table of probes. A probe's entry says when it runs, and has the words for its finding, its `explain` page and
//! its line in a dry run.

mod calls;
mod discovery;
mod identity;
mod issuer;
mod tokens;
mod transport;

use std::pin::Pin;

use mcpwarrant_model::{RuleId, RuleInfo};

use crate::context::Context;
use crate::judge::ProbeResult;

pub(crate) struct ProbeSpec {
    pub info: RuleInfo,
    pub runs: Runs,
    pub run: for<'a> fn(Context<'a>) -> Pin<Box<dyn Future<Output = ProbeResult> + 'a>>,
    pub traits: Traits,
    pub sent: &'static str,
    pub expected: &'static str,
    /// The part of a specification that requires the behaviour.
    pub clause: &'static str,
}

/// How often a probe runs, and whether it is limited to HTTP servers.
#[derive(Clone, Copy)]
pub(crate) enum Runs {
    Once,
    OnceOverHttp,
    PerEra,
    PerEraOverHttp,
}

/// What is special about a probe. An entry names only those that apply.
pub(crate) struct Traits {
    /// It creates or ends a client, a grant or a session, so it needs `--allow-state`.
    pub changes_state: bool,
    /// It searches the responses to all other probes, so it runs after them.
    pub reads_the_log: bool,
    /// It tests a feature that only the modern era has.
    pub needs_modern: bool,
    /// It still runs if a bad certificate makes the server unreachable.
    pub reports_bad_certificate: bool,
    /// Its line in a dry run lists the safe tools.
    pub names_safe_tools: bool,
    /// If one of these probes fails too, this one's failure is reported as part of the first such finding.
    pub caused_by: &'static [RuleId],
}

const NO_TRAITS: Traits = Traits {
    changes_state: false,
    reads_the_log: false,
    needs_modern: false,
    reports_bad_certificate: false,
    names_safe_tools: false,
    caused_by: &[],
};

pub(crate) fn all() -> impl Iterator<Item = &'static ProbeSpec> {
    [discovery::PROBES, tokens::PROBES, issuer::PROBES, identity::PROBES, transport::PROBES, calls::PROBES]
        .into_iter()
        .flatten()
}

macro_rules! probe {
    (
        $id:expr, $severity:ident, $owasp:expr, $runs:ident, $($run:ident)::+ $(, $name:ident: $value:expr)*;
        $(meaning: $meaning:expr,)? summary: $summary:literal, sent: $sent:literal, expected: $expected:literal,
        clause: $clause:literal, why: $why:literal, fix: $fix:literal,
    ) => {
        ProbeSpec {
            info: mcpwarrant_model::RuleInfo {
                id: $id,
                family: mcpwarrant_model::Family::BOUNDARIES,
                owasp: &$owasp,
                severity: mcpwarrant_model::Severity::$severity,
                summary: $summary,
                why: $why,
                fix: $fix,
                meaning: [$($meaning,)? mcpwarrant_model::Meaning::REQUESTED][0],
                page: concat!(
                    "`mcpwarrant probe` sends ", $sent, ".\nIt expects ", $expected, ".\n\n## Why it matters\n\n",
                    "If this probe fails, ", $why, ".\n\n## Fix\n\nTo fix this, ", $fix, ".\n\n## Source\n\n", $clause, ".\n"
                ),
            },
            runs: super::Runs::$runs,
            run: |cx| Box::pin(crate::checks::$($run)::+(cx)),
            traits: super::Traits { $($name: $value,)* ..super::NO_TRAITS },
            sent: $sent,
            expected: $expected,
            clause: $clause,
        }
    };
}
use probe;
