//! Makes the findings. Each module holds a group of related checks.

pub(crate) mod flows;
pub(crate) mod hygiene;
pub(crate) mod serving;
pub(crate) mod supply;

use mcpwarrant_model::{Finding, RuleInfo};

use crate::project::{Project, Site};

/// Makes a finding about code. `what` is a phrase such as "returns a stack trace", and is part of the fingerprint.
fn code_finding<'a>(rule: &'static RuleInfo, project: &Project<'a>, at: Site<'a>, what: &str) -> Finding {
    let function = project.function_name(at);
    let subject = if function.len() < 3 {
        "the code".to_owned()
    } else {
        format!("`{}`", mcpwarrant_document::text::shorten(function, 80))
    };
    rule.finding(project.place(at), format!("{subject} {what}")).evidence(format!("{subject} {what}"))
}
