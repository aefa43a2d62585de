//! Counting words, and an imitation of a shell that knows only `echo`. No process is ever started.

use serde_json::json;

use super::Context;
use super::tools::ToolOutcome;
use crate::fault::Defect;

/// How a substitution of `echo` opens and closes.
const SUBSTITUTIONS: [(&str, char); 2] = [("$(echo ", ')'), ("`echo ", '`')];

pub(super) fn count(Context { desk, call, .. }: &Context) -> ToolOutcome {
    let mut text = call.argument("text").to_owned();
    // Each step shortens the text, so this ends.
    while desk.faults.has(Defect::ShellExpands)
        && let Some(expanded) = expand_one(&text)
    {
        text = expanded;
    }
    Ok(json!({"words": text.split_whitespace().count(), "text": text}))
}

/// Takes the last opening that is closed, since that is the innermost of nested ones.
fn expand_one(text: &str) -> Option<String> {
    SUBSTITUTIONS.into_iter().find_map(|(opening, closing)| {
        let (before, _) = text.rsplit_once(closing)?.0.rsplit_once(opening)?;
        let rest = text.strip_prefix(before)?.strip_prefix(opening)?;
        let (arguments, after) = rest.split_once(closing)?;
        let unquoted = arguments.replace(['\'', '"', '\\'], "");
        Some(format!("{before}{}{after}", Vec::from_iter(unquoted.split_whitespace()).join(" ")))
    })
}
