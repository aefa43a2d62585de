//! Collects remarks for a reviewer, such as whether a server has a rate limit. A note is neither a pass nor a finding.

use mcpwarrant_document::text::{counted, listed, shorten};
use mcpwarrant_model::probe::Topic;
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_redact::secret::name_words;
use serde_json::Value;

use crate::answer::Answer;
use crate::content::Content;
use crate::context::Context;
use crate::tools::{Account, Role};

/// Whether a note is in the server's favour, and its text.
type Remark = Option<(bool, String)>;

pub(crate) fn notes(cx: Context<'_>) -> Vec<(Topic, bool, String)> {
    let Some(account) = accounts(cx).next().filter(|account| !account.tools.is_empty()) else {
        return Vec::new();
    };
    let all = [
        (Topic::RateLimits, rate_limits(cx).filter(|_| cx.target.process.is_none())),
        (Topic::StructuredErrors, structured_errors(cx)),
        (Topic::Idempotency, idempotency(account)),
        (Topic::Hangs, hangs(cx)),
    ];
    all.into_iter()
        .filter_map(|(topic, remark)| remark.map(|(is_good, text)| (topic, is_good, text)))
        .collect()
}

fn accounts(cx: Context<'_>) -> impl Iterator<Item = &Account> {
    cx.learned.accounts.iter().filter_map(|cell| cell.get()?.as_ref().ok()).flat_map(|accounts| &accounts.all)
}

fn rate_limits(cx: Context<'_>) -> Remark {
    let log = cx.connection.web.log();
    let responses = log
        .iter()
        .filter(|exchange| exchange.request.url == cx.target.url)
        .flat_map(|exchange| &exchange.response);
    let mut names = responses.flat_map(|response| &response.headers).map(|(name, _)| name);
    Some(match names.find(|name| name.replace('-', "").contains("ratelimit") || *name == "retry-after") {
        Some(name) => (true, format!("it reports its rate limit in `{name}`")),
        None => (false, "no response mentions a rate limit".to_owned()),
    })
}

fn structured_errors(cx: Context<'_>) -> Remark {
    let mut errors = cx.connection.web.log();
    errors.retain(|call| {
        call.method().as_deref() == Some("tools/call") && !call.is_served() && !call.answers().is_empty()
    });
    let has_fields = |content: Content| content.leaves.iter().any(|leaf| !leaf.key.is_empty());
    let structured =
        errors.iter().filter(|error| error.code().is_some() || has_fields(Content::of(error))).count();
    let text = format!(
        "{structured} of {} had a code or fields, and not only prose",
        counted(errors.len(), "tool error")
    );
    (!errors.is_empty()).then_some((structured == errors.len(), text))
}

fn idempotency(account: &Account) -> Remark {
    let is_key = |name: &String| {
        name_words(name).iter().any(|word| word.starts_with("idempoten") || word.starts_with("dedup"))
            || name_words(name) == ["request", "id"]
    };
    let is_repeatable = |tool: &Value| {
        tool["annotations"]["idempotentHint"] == true
            || tool["inputSchema"]["properties"].as_object().is_some_and(|all| all.keys().any(is_key))
    };
    let mut writes =
        account.catalog.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == false).peekable();
    writes.peek()?;
    let risky: Vec<_> =
        writes.filter(|tool| !is_repeatable(tool)).filter_map(|tool| tool["name"].as_str()).collect();
    Some(match risky[..] {
        [] => {
            (true, "each tool that says it writes has an idempotency key, or says it needs none".to_owned())
        }
        _ => (false, format!("a retry could repeat a write, with no idempotency key: {}", listed(&risky, 4))),
    })
}

fn hangs(cx: Context<'_>) -> Remark {
    let hung = Vec::from_iter(cx.learned.usage.hung.borrow().keys().cloned());
    let seconds = cx.settings.timeout.as_secs_f64();
    Some(match hung[..] {
        [] => (true, "every call was answered in time".to_owned()),
        _ => (false, format!("a call was not answered within {seconds} s: {}", listed(&hung, 4))),
    })
}

/// Returns a gap for each tool that was marked safe but never worked, because no probe could test it.
pub(crate) fn untested(cx: Context<'_>) -> Vec<Gap> {
    let (plan, usage) = (&cx.settings.plan, &cx.learned.usage);
    let denied =
        || plan.actors.iter().flat_map(|actor| &actor.denied_calls).map(|rule| rule.get_ref().tool());
    let gap = |name: &str| {
        let tool = accounts(cx).flat_map(|account| &account.tools).find(|tool| tool.name() == name);
        let why = match (tool, usage.refused.borrow().get(name)) {
            _ if usage.served.borrow().contains(name) || denied().any(|tool| tool == name) => return None,
            (None, _) => "the server lists no such tool".to_owned(),
            // Such a tool is right to refuse our listener, or needs a capability that only some probes declare.
            (Some(tool), _) if tool.takes(Role::Url) || tool.runs_as_task() => return None,
            (_, Some(exchange)) if exchange.code() == Some(-32021) => return None,
            (_, Some(exchange)) if exchange.response.is_err() => exchange.summary(),
            (_, Some(exchange)) => {
                let hint =
                    if cx.settings.is_confined { ", or --allow-host if our sandbox blocked it" } else { "" };
                let text = Content::of(exchange).text;
                let words = format!("\"{}\"", shorten(text.lines().next().unwrap_or_default(), 120));
                // With two users, the words of an error may be the other user's data.
                let said = if cx.two_users().is_ok() { exchange.summary() } else { words };
                format!("it refused each call ({said}): give it `arguments` in a plan{hint}")
            }
            _ => "it takes a host or a program, which is never made up: give it `arguments` in a plan"
                .to_owned(),
        };
        Some(Gap::failed(Cause::NotTested, format!("the safe tool `{name}` was not tested, since {why}")))
    };
    plan.safe_tools().filter(|_| accounts(cx).next().is_some()).filter_map(gap).collect()
}
