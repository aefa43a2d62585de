//! Implements drafts. A draft outlives the call that made it, and only its author can use its handle.

use serde_json::json;

use super::Context;
use super::tools::ToolResult;
use crate::fault::Defect;

#[derive(Clone)]
pub struct Draft {
    author: String,
    text: String,
}

pub(super) fn open(Context { service, caller, .. }: &Context) -> ToolResult {
    let text = format!("Thank you for writing to {}. Regards, {}", caller.tenant, caller.user);
    let handle = service.drafts.issue(Draft { author: caller.user.clone(), text });
    Ok(json!({"draft_id": handle.map_err(|_| "No draft could be opened.")?}))
}

pub(super) fn read(Context { service, caller, call, .. }: &Context) -> ToolResult {
    let handle = call.argument("draft_id");
    let may_read = |draft: &Draft| draft.author == caller.user || service.faults.has(Defect::DraftUnbound);
    let Draft { author, text } =
        service.drafts.get(handle).filter(may_read).ok_or("There is no such draft.")?;
    Ok(json!({"draft_id": handle, "author": author, "text": text}))
}
