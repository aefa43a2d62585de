//! Implements `count_words`. With the fault, it imitates a shell that knows only `echo`. No process is started.

use serde_json::json;

use super::Context;
use super::tools::ToolResult;
use crate::fault::Defect;

/// Each pair is the opening and the closing of a command substitution that runs `echo`.
const SUBSTITUTIONS: [(&str, char); 2] = [("$(echo ", ')'), ("`echo ", '`')];

pub(super) fn count(Context { service, call, .. }: &Context) -> ToolResult {
    let mut text = call.argument("text").to_owned();
    // Each step shortens the text, so this ends.
    while service.faults.has(Defect::ShellExpands)
        && let Some(expanded) = expand_one(&text)
    {
        text = expanded;
    }
    Ok(json!({"words": text.split_whitespace().count(), "text": text}))
}

/// Expands the last substitution that is closed, because that is the innermost of nested ones.
fn expand_one(text: &str) -> Option<String> {
    SUBSTITUTIONS.into_iter().find_map(|(opening, closing)| {
        let (before, _) = text.rsplit_once(closing)?.0.rsplit_once(opening)?;
        let rest = text.strip_prefix(before)?.strip_prefix(opening)?;
        let (arguments, after) = rest.split_once(closing)?;
        let unquoted = arguments.replace(['\'', '"', '\\'], "");
        Some(format!("{before}{}{after}", Vec::from_iter(unquoted.split_whitespace()).join(" ")))
    })
}
