//! The findings: from what the interpreter hit, from single places in the code, and from the files around it.

pub(crate) mod flows;
pub(crate) mod hygiene;
pub(crate) mod serving;
pub(crate) mod supply;

use mcpwarrant_model::{Finding, RuleInfo};

use crate::project::Project;
use crate::scopes::At;

/// `what` completes the function's name, or "the code".
fn at_code<'a>(rule: &'static RuleInfo, project: &Project<'a>, at: At<'a>, what: &str) -> Finding {
    let function = project.function_name(at);
    let subject = if function.len() < 3 {
        "the code".to_owned()
    } else {
        format!("`{}`", mcpwarrant_document::text::shorten(function, 80))
    };
    rule.finding(project.place(at), format!("{subject} {what}")).evidence(format!("{subject} {what}"))
}
