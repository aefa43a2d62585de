//! Drafts: state that outlives a call, behind a handle that only its user can spend.

use serde_json::json;

use super::Context;
use super::tools::ToolOutcome;
use crate::fault::Defect;

#[derive(Clone)]
pub struct Draft {
    author: String,
    text: String,
}

pub(super) fn open(Context { desk, caller, .. }: &Context) -> ToolOutcome {
    let text = format!("Thank you for writing to {}. Regards, {}", caller.tenant, caller.user);
    let handle = desk.drafts.issue(Draft { author: caller.user.clone(), text });
    Ok(json!({"draft_id": handle.map_err(|_| "No draft could be opened.")?}))
}

pub(super) fn read(Context { desk, caller, call, .. }: &Context) -> ToolOutcome {
    let handle = call.argument("draft_id");
    let may_read = |draft: &Draft| draft.author == caller.user || desk.faults.has(Defect::DraftUnbound);
    let Draft { author, text } = desk.drafts.get(handle).filter(may_read).ok_or("There is no such draft.")?;
    Ok(json!({"draft_id": handle, "author": author, "text": text}))
}
