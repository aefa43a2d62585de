//! Compares an attempt with its control. An attempt passes only if it is refused for the right reason.

use std::rc::Rc;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::{Cause, Severity, Span};
use mcpwarrant_wire::web::Exchange;

use crate::answer::Answer;

pub(crate) type ExchangeRef = Rc<Exchange>;

/// What a probe returns. One that cannot go on returns a single check that says why.
pub(crate) type ProbeResult = Result<Vec<Check>, Check>;

/// The unaltered request that succeeded, or why there is none.
pub(crate) type Control = Result<ExchangeRef, Check>;

/// One thing that a probe tried, with its verdict. Secrets in it are not masked yet.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub verdict: Verdict,
    /// What was sent. It is part of a finding's fingerprint, so it must be the same in every run.
    pub condition: String,
    /// What came back. For a violation, `review` makes this part of a fingerprint too.
    pub observed: String,
    /// The severity, if it differs from the probe's usual one.
    pub severity: Option<Severity>,
    pub control: Option<ExchangeRef>,
    /// The exchanges of the attempt. The `curl` line of a finding repeats the first.
    pub attempt: Vec<ExchangeRef>,
    pub tool: Option<String>,
    /// The place in the plan of the rule that this checks.
    pub line: Option<Span>,
}

/// The reason that a server gives for a refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RefusedFor {
    Token,
    Session,
    Version,
    Accept,
    Other,
}

/// How an attempt should be refused.
#[derive(Clone, Copy)]
pub(crate) struct Expect {
    /// The reasons that count as a pass. A refusal that gives no reason always counts.
    pub topics: &'static [RefusedFor],
    /// Whether a refusal has the form that the specification asks for.
    pub is_regular: fn(&Exchange) -> bool,
}

impl Check {
    pub(crate) fn new(verdict: Verdict, condition: impl Into<String>, observed: impl Into<String>) -> Self {
        let (condition, observed) = (condition.into(), observed.into());
        let (severity, control, attempt, tool, line) = Default::default();
        Self { verdict, condition, observed, severity, control, attempt, tool, line }
    }

    pub(crate) fn of(verdict: Verdict, condition: impl Into<String>, attempt: &ExchangeRef) -> Self {
        Self::new(verdict, condition, attempt.summary()).showing([attempt])
    }

    /// Makes a check that passes if `holds`, for something that is simply read from a document or a response.
    pub(crate) fn passes_if(holds: bool, condition: impl Into<String>, observed: impl Into<String>) -> Self {
        Self::new(if holds { Verdict::Enforced } else { Verdict::Violated }, condition, observed)
    }

    pub(crate) fn not_tested(what: impl Into<String>) -> Self {
        Self::new(Verdict::NotTested, "", what)
    }

    pub(crate) fn not_applicable(why: impl Into<String>) -> Self {
        Self::new(Verdict::NotApplicable, "", why)
    }

    pub(crate) fn inconclusive(why: impl Into<String>) -> Self {
        Self::new(Verdict::Inconclusive, "", why)
    }

    /// Makes the check for a preparatory `step` that failed, such as "registering a client".
    pub(crate) fn failed(step: &str, exchange: &ExchangeRef) -> Self {
        match &exchange.response {
            Err(gap) if gap.cause == Cause::NoConsent => Self::not_tested(&gap.reason),
            _ => Self::inconclusive(format!("{step} failed: {}", exchange.summary())).against(exchange),
        }
    }

    pub(crate) fn control_failed(exchange: &ExchangeRef) -> Self {
        Self::failed("the control request", exchange)
    }

    pub(crate) fn showing<'a>(mut self, exchanges: impl IntoIterator<Item = &'a ExchangeRef>) -> Self {
        self.attempt.extend(exchanges.into_iter().cloned());
        self
    }

    pub(crate) fn against<'a>(self, control: impl Into<Option<&'a ExchangeRef>>) -> Self {
        Self { control: control.into().cloned(), ..self }
    }

    pub(crate) fn rated(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }

    pub(crate) fn about(self, tool: Option<&str>) -> Self {
        Self { tool: tool.map(str::to_owned), ..self }
    }

    pub(crate) fn with_verdict(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }

    pub(crate) fn with_condition(self, condition: &str) -> Self {
        Self { condition: condition.to_owned(), ..self }
    }

    pub(crate) fn noting(self, note: &str) -> Self {
        Self { observed: format!("{}; {note}", self.observed), ..self }
    }

    pub(crate) fn is_violated(&self) -> bool {
        self.verdict == Verdict::Violated
    }
}

pub(crate) fn control(exchange: ExchangeRef) -> Control {
    if exchange.is_served() { Ok(exchange) } else { Err(Check::control_failed(&exchange)) }
}

/// Whether the server failed, timed out or limited our rate. Such a response proves nothing about a boundary.
pub(crate) fn is_server_trouble(exchange: &Exchange) -> bool {
    matches!(exchange.status(), None | Some(408 | 429 | 500..))
}

/// Makes an attempt and judges it. An unusual refusal is tried a second time, in case it was a passing error.
pub(crate) async fn judge(
    control: &Control,
    condition: &str,
    expect: Expect,
    mut attempt: impl AsyncFnMut() -> ExchangeRef,
) -> Check {
    let first = attempt().await;
    let check = |verdict| Check::of(verdict, condition, &first).against(control.as_ref().ok());
    if first.is_served() {
        return check(Verdict::Violated);
    }
    if let Err(reason) = control {
        return reason.clone().showing([&first]);
    }
    let topic = topic(&first);
    if is_server_trouble(&first) || first.redirect().is_some() {
        check(Verdict::Inconclusive)
    } else if topic != RefusedFor::Other && !expect.topics.contains(&topic) {
        check(Verdict::Inconclusive).noting("that is a refusal for another reason")
    } else if (expect.is_regular)(&first) {
        check(Verdict::Enforced)
    } else {
        match attempt().await {
            second if second.is_served() => {
                Check { attempt: vec![second], ..check(Verdict::Violated) }.noting("then it was served")
            }
            second if second.status() == first.status() => check(Verdict::Irregular),
            second => {
                check(Verdict::Inconclusive).noting(&format!("then {}", second.summary())).showing([&second])
            }
        }
    }
}

pub(crate) fn topic(exchange: &Exchange) -> RefusedFor {
    const WORDS: [(&str, RefusedFor); 5] = [
        ("session", RefusedFor::Session),
        ("not initialized", RefusedFor::Session),
        ("protocol version", RefusedFor::Version),
        ("protocol-version", RefusedFor::Version),
        ("must accept", RefusedFor::Accept),
    ];
    let said = mcpwarrant_document::text::shorten(&exchange.error_message(), 200).to_lowercase();
    match (exchange.status(), exchange.code()) {
        (Some(401), _) => RefusedFor::Token,
        (Some(403), _) if exchange.header("www-authenticate").is_some() => RefusedFor::Token,
        (Some(406), _) => RefusedFor::Accept,
        (_, Some(-32022)) => RefusedFor::Version,
        _ => WORDS
            .into_iter()
            .find(|(word, _)| said.contains(word))
            .map_or(RefusedFor::Other, |(_, topic)| topic),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::content::tests::answered;

    #[tokio::test]
    async fn only_a_refusal_for_the_right_reason_passes() {
        const LIST: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"tools":[]}}"#;
        let expect =
            Expect { topics: &[RefusedFor::Token], is_regular: |answer| answer.status() == Some(401) };
        for (control_body, status, body, verdict) in [
            (LIST, 401, "", Verdict::Enforced),
            ("", 401, "", Verdict::Inconclusive),
            (LIST, 403, "no", Verdict::Irregular),
            (LIST, 200, r#"{"id":1,"result":{"isError":true}}"#, Verdict::Irregular),
            (LIST, 200, LIST, Verdict::Violated),
            (LIST, 401, r#"{"error":{"data":[{"inputSchema":{}}]}}"#, Verdict::Violated),
            (LIST, 400, r#"{"error":{"message":"Missing session ID"}}"#, Verdict::Inconclusive),
            (LIST, 406, "", Verdict::Inconclusive),
            (LIST, 429, "", Verdict::Inconclusive),
            (LIST, 500, "", Verdict::Inconclusive),
        ] {
            let check =
                judge(&control(answered(200, control_body)), "", expect, async || answered(status, body))
                    .await;
            assert_eq!(check.verdict, verdict, "{status} {body}");
        }
    }
}
