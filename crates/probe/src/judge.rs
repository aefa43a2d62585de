//! Holds an attempt against its control. Only a refusal for the right reason is a pass.

use std::rc::Rc;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::{Cause, Severity, Span};
use mcpwarrant_wire::web::Exchange;

use crate::answer::Answer;
use crate::tools::Ask;

pub(crate) type Seen = Rc<Exchange>;

/// A probe that cannot go on ends with the one check that says why.
pub(crate) type Outcome = Result<Vec<Check>, Check>;

/// The unaltered request that succeeded, or why there is none.
pub(crate) type Control = Result<Seen, Check>;

/// Its texts are not masked yet.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub verdict: Verdict,
    /// What was sent. It is part of a fingerprint, so it holds nothing that varies.
    pub condition: String,
    pub observed: String,
    /// Where it is not the row's usual one.
    pub severity: Option<Severity>,
    pub control: Option<Seen>,
    /// The first is the one to repeat.
    pub attempt: Vec<Seen>,
    pub tool: Option<String>,
    /// Where the plan has the rule that it checks.
    pub line: Option<Span>,
}

/// What a refusal is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Topic {
    Token,
    Session,
    Version,
    Accept,
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct Expect {
    /// The refusals that bear on the probe, beside those that give no reason.
    pub topics: &'static [Topic],
    pub is_regular: fn(&Exchange) -> bool,
}

impl Check {
    pub(crate) fn new(verdict: Verdict, condition: impl Into<String>, observed: impl Into<String>) -> Self {
        let (condition, observed) = (condition.into(), observed.into());
        Self {
            verdict,
            condition,
            observed,
            severity: None,
            control: None,
            attempt: Vec::new(),
            tool: None,
            line: None,
        }
    }

    pub(crate) fn of(verdict: Verdict, condition: impl Into<String>, attempt: &Seen) -> Self {
        Self::new(verdict, condition, attempt.summary()).showing([attempt])
    }

    /// For a fact that is read off a document or a response.
    pub(crate) fn reading(holds: bool, condition: impl Into<String>, observed: impl Into<String>) -> Self {
        Self::new(if holds { Verdict::Enforced } else { Verdict::Violated }, condition, observed)
    }

    pub(crate) fn lacking(what: impl Into<String>) -> Self {
        Self::new(Verdict::NotTested, "", what)
    }

    pub(crate) fn absent(why: impl Into<String>) -> Self {
        Self::new(Verdict::NotApplicable, "", why)
    }

    pub(crate) fn unclear(why: impl Into<String>) -> Self {
        Self::new(Verdict::Inconclusive, "", why)
    }

    /// `what` completes "failed".
    pub(crate) fn failed(what: &str, exchange: &Seen) -> Self {
        match &exchange.response {
            Err(gap) if gap.cause == Cause::NoConsent => Self::lacking(&gap.reason),
            _ => Self::unclear(format!("{what} failed: {}", exchange.summary())).against(exchange),
        }
    }

    pub(crate) fn showing<'a>(mut self, exchanges: impl IntoIterator<Item = &'a Seen>) -> Self {
        self.attempt.extend(exchanges.into_iter().cloned());
        self
    }

    pub(crate) fn against(self, control: &Seen) -> Self {
        Self { control: Some(control.clone()), ..self }
    }

    pub(crate) fn rated(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }

    pub(crate) fn about(self, ask: &Ask) -> Self {
        Self { tool: ask.tool.as_ref().map(|tool| tool.name().to_owned()), ..self }
    }

    pub(crate) fn on(self, condition: &str) -> Self {
        Self { condition: condition.to_owned(), ..self }
    }

    pub(crate) fn noting(self, note: &str) -> Self {
        Self { observed: format!("{}; {note}", self.observed), ..self }
    }

    pub(crate) fn is_violated(&self) -> bool {
        self.verdict == Verdict::Violated
    }
}

pub(crate) fn control(exchange: Seen) -> Control {
    if exchange.is_served() { Ok(exchange) } else { Err(Check::failed("the control", &exchange)) }
}

/// Whether a response says nothing about any boundary.
pub(crate) fn is_trouble(exchange: &Exchange) -> bool {
    matches!(exchange.status(), None | Some(408 | 429 | 500..))
}

/// `attempt` is made again if its refusal is an unusual one.
pub(crate) async fn judge(
    control: &Control,
    condition: &str,
    expect: Expect,
    mut attempt: impl AsyncFnMut() -> Seen,
) -> Check {
    let first = attempt().await;
    let check =
        |verdict| Check { control: control.as_ref().ok().cloned(), ..Check::of(verdict, condition, &first) };
    if first.is_served() {
        return check(Verdict::Violated);
    }
    if let Err(lack) = control {
        return lack.clone().showing([&first]);
    }
    let topic = topic(&first);
    if is_trouble(&first) || first.redirect().is_some() {
        check(Verdict::Inconclusive)
    } else if topic != Topic::Other && !expect.topics.contains(&topic) {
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

pub(crate) fn topic(exchange: &Exchange) -> Topic {
    const WORDS: [(&str, Topic); 5] = [
        ("session", Topic::Session),
        ("not initialized", Topic::Session),
        ("protocol version", Topic::Version),
        ("protocol-version", Topic::Version),
        ("must accept", Topic::Accept),
    ];
    let said = mcpwarrant_document::text::shorten(&exchange.complaint(), 200).to_lowercase();
    match (exchange.status(), exchange.code()) {
        (Some(401), _) => Topic::Token,
        (Some(403), _) if exchange.header("www-authenticate").is_some() => Topic::Token,
        (Some(406), _) => Topic::Accept,
        (_, Some(-32022)) => Topic::Version,
        _ => WORDS.into_iter().find(|(word, _)| said.contains(word)).map_or(Topic::Other, |(_, topic)| topic),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use mcpwarrant_wire::web::{Request, Response};

    use super::*;

    pub(crate) fn seen(status: u16, body: &str) -> Seen {
        let request = Request::new("POST", &"http://127.0.0.1/".parse().unwrap());
        Rc::new(Exchange {
            request,
            response: Ok(Response { status, headers: Vec::new(), body: body.to_owned() }),
        })
    }

    #[tokio::test]
    async fn only_a_refusal_for_the_right_reason_passes() {
        const LIST: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"tools":[]}}"#;
        let expect = Expect { topics: &[Topic::Token], is_regular: |answer| answer.status() == Some(401) };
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
                judge(&control(seen(200, control_body)), "", expect, async || seen(status, body)).await;
            assert_eq!(check.verdict, verdict, "{status} {body}");
        }
    }
}
