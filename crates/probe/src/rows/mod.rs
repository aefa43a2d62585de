//! The table of probes. A row's words make its finding, its `explain` page and its line of a dry run.

mod calls;
mod discovery;
mod identity;
mod issuer;
mod tokens;
mod transport;

use std::pin::Pin;

use mcpwarrant_model::RuleInfo;

use crate::judge::Outcome;
use crate::link::Way;
use crate::run::Run;

type Runner = for<'a> fn(&'a Run, &'a Way) -> Pin<Box<dyn Future<Output = Outcome> + 'a>>;

pub(crate) struct Row {
    pub info: RuleInfo,
    pub over: Over,
    pub run: Runner,
    /// Whether it creates or ends a client, a grant or a session.
    pub changes_state: bool,
    pub sent: &'static str,
    pub expected: &'static str,
    pub clause: &'static str,
}

/// How often a row runs, and over what.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Over {
    /// Once, over HTTP.
    Once,
    /// In each era, over HTTP.
    EachWay,
    /// In each era, over stdio too.
    Messages,
    /// Once, over stdio too.
    AllErrors,
}

impl Row {
    pub(crate) fn reads_the_log(&self) -> bool {
        ["token-echo", "error-disclosure", "result-disclosure", "https-only"].contains(&self.info.id.as_str())
    }
}

pub(crate) fn all() -> impl Iterator<Item = &'static Row> {
    [discovery::ROWS, tokens::ROWS, issuer::ROWS, identity::ROWS, transport::ROWS, calls::ROWS]
        .into_iter()
        .flatten()
}

macro_rules! row {
    (
        $id:expr, $severity:ident, $owasp:expr, $over:ident, $($run:ident)::+, changes_state: $state:literal,
        $(meaning: $meaning:expr,)? summary: $summary:literal, sent: $sent:literal, expected: $expected:literal, clause: $clause:literal,
        why: $why:literal, fix: $fix:literal,
    ) => {
        Row {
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
                    "`mcpwarrant probe` sends ", $sent, ".\nThe right answer is ", $expected, ".\n\n## Why it matters\n\nOtherwise ",
                    $why, ".\n\n## Fix\n\nTo mend it, ", $fix, ".\n\n## Source\n\n", $clause, ".\n"
                ),
            },
            over: super::Over::$over,
            run: |run, way| Box::pin(crate::checks::$($run)::+(run, way)),
            changes_state: $state,
            sent: $sent,
            expected: $expected,
            clause: $clause,
        }
    };
}
use row;
