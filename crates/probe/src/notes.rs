//! What a reviewer would like to know, and no boundary: it is neither a pass nor a finding.

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::probe::Topic;
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_redact::secret::name_words;
use serde_json::Value;

use crate::answer::Answer;
use crate::content::Content;
use crate::run::Run;
use crate::tools::{Account, Role};

/// Each with whether it speaks for the server.
pub(crate) fn notes(run: &Run) -> Vec<(Topic, bool, String)> {
    let Some(account) = first_account(run).filter(|account| !account.tools.is_empty()) else {
        return Vec::new();
    };
    let (log, mut notes) = (run.web.log(), Vec::new());

    let responses = log.iter().filter(|seen| seen.request.url == run.url).flat_map(|seen| &seen.response);
    let limit = responses
        .flat_map(|response| &response.headers)
        .map(|(name, _)| name)
        .find(|name| name.replace('-', "").contains("ratelimit") || *name == "retry-after");
    notes.extend(run.process.is_none().then(|| match limit {
        Some(name) => (Topic::RateLimits, true, format!("it tells its rate limit in `{name}`")),
        None => (Topic::RateLimits, false, "no response tells of a rate limit".to_owned()),
    }));

    let errors: Vec<_> = log
        .iter()
        .filter(|seen| {
            seen.method().as_deref() == Some("tools/call") && !seen.is_served() && !seen.answers().is_empty()
        })
        .collect();
    let structured = errors
        .iter()
        .filter(|seen| {
            seen.code().is_some() || Content::of(seen).leaves.iter().any(|leaf| !leaf.key.is_empty())
        })
        .count();
    notes.extend((!errors.is_empty()).then(|| {
        (
            Topic::StructuredErrors,
            structured == errors.len(),
            format!(
                "{structured} of {} had a code or fields, and not only prose",
                counted(errors.len(), "tool error")
            ),
        )
    }));

    let writes: Vec<_> =
        account.catalog.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == false).collect();
    let is_key = |name: &String| {
        name_words(name).iter().any(|word| word.starts_with("idempoten") || word.starts_with("dedup"))
            || name_words(name) == ["request", "id"]
    };
    let is_repeatable = |tool: &Value| {
        tool["annotations"]["idempotentHint"] == true
            || tool["inputSchema"]["properties"].as_object().is_some_and(|all| all.keys().any(is_key))
    };
    let risky: Vec<_> =
        writes.iter().filter(|tool| !is_repeatable(tool)).filter_map(|tool| tool["name"].as_str()).collect();
    notes.extend((!writes.is_empty()).then(|| match risky.is_empty() {
        true => (
            Topic::Idempotency,
            true,
            "each tool that says it writes has an idempotency key, or says it needs none".to_owned(),
        ),
        false => (
            Topic::Idempotency,
            false,
            format!("a retry could repeat a write, with no idempotency key: {}", listed(&risky, 4)),
        ),
    }));

    let hung = Vec::from_iter(run.usage.hung.borrow().keys().cloned());
    notes.push(match hung.is_empty() {
        true => (Topic::Hangs, true, "every call was answered in time".to_owned()),
        false => (
            Topic::Hangs,
            false,
            format!(
                "a call was not answered within {} s: {}",
                run.settings.timeout.as_secs_f64(),
                listed(&hung, 4)
            ),
        ),
    });
    notes
}

fn first_account(run: &Run) -> Option<&Account> {
    run.accounts.iter().find_map(|cell| cell.get()?.as_ref().ok()?.all.first())
}

/// A tool that was marked and never worked was asked for, and not checked.
pub(crate) fn untested(run: &Run) -> Vec<Gap> {
    let accounts: Vec<_> = run
        .accounts
        .iter()
        .filter_map(|cell| cell.get()?.as_ref().ok())
        .flat_map(|accounts| &accounts.all)
        .collect();
    let is_ruled = |name: &str| {
        run.settings
            .plan
            .actors
            .iter()
            .flat_map(|actor| &actor.denied_calls)
            .any(|call| call.get_ref().tool() == name)
    };
    let gap = |name: &str| {
        let tool = accounts.iter().flat_map(|account| &account.tools).find(|tool| tool.name() == name);
        let why = match (tool, run.usage.refused.borrow().get(name)) {
            _ if run.usage.served.borrow().contains(name) || is_ruled(name) => return None,
            (None, _) => "the server lists no such tool".to_owned(),
            // It is meant to refuse our listener, or needs what only some probes offer.
            (Some(tool), _) if tool.takes(Role::Url) || tool.runs_as_task() => return None,
            (_, Some(seen)) if seen.code() == Some(-32021) => return None,
            (_, Some(seen)) if seen.response.is_err() => seen.summary(),
            (_, Some(seen)) => {
                let hint =
                    if run.settings.is_confined { ", or --allow-host if our sandbox is why" } else { "" };
                // With two users, the words of an error may be the other's data.
                let words = format!(
                    "\"{}\"",
                    mcpwarrant_document::text::shorten(
                        Content::of(seen).text.lines().next().unwrap_or_default(),
                        120
                    )
                );
                let said = if run.two_users().is_ok() { seen.summary() } else { words };
                format!("it refused each call ({said}): give it `arguments` in a plan{hint}")
            }
            _ => "it takes a host or a program, which is never made up: give it `arguments` in a plan"
                .to_owned(),
        };
        Some(Gap::failed(Cause::NotTested, format!("the safe tool `{name}` was not tested, since {why}")))
    };
    run.settings.plan.safe_tools().filter(|_| !accounts.is_empty()).filter_map(gap).collect()
}
