//! Turns checks into masked results, and violations into findings: one for each cause.

use mcpwarrant_model::probe::{self, Message, Probe, Probing, Proof, Verdict};
use mcpwarrant_model::text::{counted, listed};
use mcpwarrant_model::{Cause, Finding, Gap, SafeText, Severity};
use mcpwarrant_wire::web::{Exchange, Request};
use serde_json::Value;

use crate::answer::Answer;
use crate::judge::Check;
use crate::rows::Row;
use crate::run::Run;
use crate::vault::Mask;
use crate::{Anchor, Results, html, link};

/// A fault, and the probes that cannot hold while it is there.
const CAUSES: [(&str, &[&str]); 7] = [
    ("token-missing", &["token-invalid", "era-downgrade", "challenge-present"]),
    (
        "token-invalid",
        &[
            "token-expired",
            "token-audience",
            "token-alg-none",
            "token-signature",
            "token-wrong-kind",
            "token-revoked",
        ],
    ),
    ("token-signature", &["token-alg-none"]),
    ("pkce-absent", &["pkce-downgrade"]),
    ("pkce-wrong-verifier", &["pkce-verifier-missing", "pkce-downgrade"]),
    ("redirect-exact", &["redirect-on-error"]),
    ("origin-validated", &["era-downgrade"]),
];
/// Headers that say nothing about a boundary.
const NOISE: [&str; 7] =
    ["date", "content-length", "connection", "keep-alive", "transfer-encoding", "etag", "vary"];
/// What is shown of a token or a client that was issued. The secrets among these are masked by their names.
const ISSUED: &str = "token_type expires_in scope access_token refresh_token id_token client_id client_secret \
                      redirect_uris grant_types response_types token_endpoint_auth_method";
/// The variables of a `curl` line that the user has not supplied themselves.
const VARIABLES: [(&str, &str); 8] = [
    ("BAD_TOKEN", "a token as the condition describes it"),
    ("SESSION", "the Mcp-Session-Id that a new `initialize` returns"),
    ("CLIENT_ID", "a client of yours, since the run's own was deleted"),
    ("CODE", "from a new login"),
    ("VERIFIER", "the PKCE verifier, as the condition describes it"),
    ("REFRESH_TOKEN", "from a new login"),
    ("FORM_VALUE", "the hidden field of a new page"),
    ("HANDLE", "a new one of the first user's"),
];
const LONGEST_BODY: usize = 1_500;
const LONGEST_LINE: usize = 1_000;

pub(crate) struct Judged {
    pub row: &'static Row,
    /// Each with the revision that it was made in.
    pub checks: Vec<(Option<&'static str>, Check)>,
}

impl Judged {
    fn severity(&self, check: &Check) -> Severity {
        check.severity.unwrap_or(self.row.info.severity)
    }

    /// The check that decides the probe.
    fn worst(&self) -> Option<&Check> {
        let mut checks: Vec<_> = self.checks.iter().map(|(_, check)| check).collect();
        // The oldest revision has the most telling reason.
        if checks.iter().all(|check| check.verdict == Verdict::NotApplicable) {
            checks.reverse();
        }
        let checks = checks.into_iter();
        checks.min_by_key(|check| {
            (check.verdict, std::cmp::Reverse(check.is_violated().then(|| self.severity(check))))
        })
    }

    fn violation(&self) -> Option<&Check> {
        self.worst().filter(|check| check.is_violated())
    }

    /// The deciding condition, with its revision if it differs between revisions.
    fn condition(&self, worst: &Check) -> String {
        let revisions = |is_alike: bool| {
            let same = self.checks.iter().filter(|(_, check)| {
                check.condition == worst.condition && (check.verdict == worst.verdict) == is_alike
            });
            same.filter_map(|(revision, _)| *revision).next()
        };
        match (revisions(true), revisions(false)) {
            (Some(revision), Some(_)) if !worst.condition.is_empty() => {
                format!("{}, in {revision}", worst.condition)
            }
            _ => worst.condition.clone(),
        }
    }
}

pub(crate) fn results(
    run: &Run,
    judged: Vec<Judged>,
    left_over: Option<String>,
    anchor: &Anchor<'_>,
) -> Results {
    let log = run.web.log();
    log.iter().for_each(|exchange| run.vault.learn(exchange));
    let mask = run.vault.mask(&run.settings.secrets);
    let probes: Vec<_> = judged.iter().map(|one| probe(one, &mask)).collect();

    let violated: Vec<_> = judged.iter().filter(|one| one.violation().is_some()).collect();
    let root = |one: &Judged| {
        let cause_of = |id: &&str| {
            let is_violated = |cause: &str| violated.iter().any(|other| other.row.info.id == cause);
            CAUSES
                .iter()
                .find(|(cause, effects)| effects.contains(id) && is_violated(cause))
                .map(|(cause, _)| *cause)
        };
        std::iter::successors(Some(one.row.info.id), cause_of).last()
    };
    let findings = violated.iter().filter(|one| root(one) == Some(one.row.info.id)).filter_map(|one| {
        let effects =
            violated.iter().filter(|other| root(other) == root(one) && other.row.info.id != one.row.info.id);
        finding(one, &effects.copied().collect::<Vec<_>>(), &mask, anchor)
    });

    let unclear: Vec<_> =
        probes.iter().filter(|probe| probe.verdict == Verdict::Inconclusive).map(|probe| probe.id).collect();
    let unclear = (!unclear.is_empty()).then(|| {
        Gap::failed(
            Cause::Inconclusive,
            format!("{} proved nothing: {}", counted(unclear.len(), "probe"), listed(&unclear, 3)),
        )
    });
    let missed = run.missed.iter().map(|(revision, refusal)| {
        let reason = format!("it was not probed in {revision}, which it may speak: {}", refusal.summary());
        Gap::failed(Cause::Inconclusive, &*mask.text(&reason, LONGEST_LINE))
    });
    let not_public = (run.settings.is_public && !run.is_open && run.discovery.denial.is_some()).then(|| {
        Gap::failed(
            Cause::NotTested,
            "--public leaves the token probes out, yet it refuses a request with no token",
        )
    });
    let left_behind = left_over.map(|what| mask.text(&what, LONGEST_LINE));
    let revisions = run.ways.iter().map(|way| way.revision).collect();
    Results {
        findings: findings.collect(),
        gaps: unclear.into_iter().chain(missed).chain(not_public).collect(),
        probing: Probing { revisions, requests: log.len(), is_dry_run: run.settings.is_dry_run, left_behind },
        probes,
    }
}

fn probe(judged: &Judged, mask: &Mask) -> Probe {
    let check = |(revision, check): &(Option<&'static str>, Check)| probe::Check {
        revision: *revision,
        condition: mask.text(&check.condition, LONGEST_LINE),
        verdict: check.verdict,
        observed: mask.text(&check.observed, LONGEST_LINE),
        exchanges: exchanges(check, mask),
    };
    let reason = judged.worst().map(|worst| match judged.condition(worst) {
        condition if condition.is_empty() => worst.observed.clone(),
        condition => format!("{condition}: {}", worst.observed),
    });
    Probe {
        id: judged.row.info.id,
        verdict: judged.worst().map_or(Verdict::NotApplicable, |worst| worst.verdict),
        reason: mask.text(&reason.unwrap_or_default(), LONGEST_LINE),
        replay: None,
        checks: judged.checks.iter().map(check).collect(),
    }
}

fn finding(judged: &Judged, effects: &[&Judged], mask: &Mask, anchor: &Anchor<'_>) -> Option<Finding> {
    let (row, check) = (judged.row, judged.violation()?);
    let severities = effects.iter().chain([&judged]).filter_map(|one| Some(one.severity(one.violation()?)));
    let proof = Proof {
        condition: mask.text(&judged.condition(check), LONGEST_LINE),
        expected: row.expected,
        observed: mask.text(&check.observed, LONGEST_LINE),
        clause: row.clause,
        curl: check.attempt.first().and_then(|exchange| curl(&exchange.request, mask)),
        exchanges: exchanges(check, mask),
        also: effects.iter().map(|effect| effect.row.info.id).collect(),
    };
    let (initial, rest) = row.info.summary.split_at_checked(1)?;
    let finding =
        row.info.finding(anchor.place, format!("`{}`: {}{rest}", anchor.name, initial.to_lowercase()));
    Some(Finding {
        proof: Some(Box::new(proof)),
        ..finding.severity(severities.max()?).evidence(&*mask.text(&check.condition, LONGEST_LINE))
    })
}

fn exchanges(check: &Check, mask: &Mask) -> Vec<probe::Exchange> {
    let all = check
        .control
        .iter()
        .map(|seen| ("control", seen))
        .chain(check.attempt.iter().map(|seen| ("attempt", seen)));
    let message = |line: &str, headers: &[(String, String)], body: &str| Message {
        line: mask.text(line, LONGEST_LINE),
        headers: headers
            .iter()
            .filter(|(name, _)| !NOISE.contains(&&**name))
            .map(|(name, value)| mask.text(&format!("{name}: {value}"), LONGEST_LINE))
            .collect(),
        body: mask.text(body, LONGEST_BODY),
    };
    all.map(|(role, exchange)| {
        let Request { method, url, headers, body } = &exchange.request;
        let line = if *method == link::STDIN { (*method).to_owned() } else { format!("{method} {url}") };
        let response = match &exchange.response {
            Ok(response) if response.status == 0 => message("", &[], &shown_body(exchange)),
            Ok(response) => {
                message(&format!("HTTP {}", response.status), &response.headers, &shown_body(exchange))
            }
            Err(gap) => message(&gap.reason, &[], ""),
        };
        probe::Exchange { role, request: message(&line, headers, body), response }
    })
    .collect()
}

/// A result is the user's data, so only its shape is kept.
fn shown_body(exchange: &Exchange) -> String {
    let shape = |(key, value): (&String, &Value)| {
        (
            key.clone(),
            Value::from(value.as_array().map_or("…".to_owned(), |items| counted(items.len(), "item"))),
        )
    };
    match exchange.result() {
        Some(Value::Object(result)) => {
            serde_json::json!({"result": result.iter().map(shape).collect::<Value>()}).to_string()
        }
        _ if exchange.is_served() => "(data, left out)".to_owned(),
        _ => match exchange.json() {
            Value::Object(mut issued)
                if exchange.request.method == "POST"
                    && exchange.is_success()
                    && exchange.answers().is_empty() =>
            {
                let unknown =
                    issued.iter_mut().filter(|(key, _)| ISSUED.split_whitespace().all(|known| known != *key));
                unknown.for_each(|(_, value)| *value = "…".into());
                Value::Object(issued).to_string()
            }
            _ => html::text(exchange.body()),
        },
    }
}

fn curl(request: &Request, mask: &Mask) -> Option<SafeText> {
    let verb = match request.method {
        "GET" | "POST" => String::new(),
        "DELETE" | "OPTIONS" => format!(" -X {}", request.method),
        _ => return None,
    };
    let headers: String = request
        .headers
        .iter()
        .map(|(name, value)| format!(" -H {}", mask.word(&format!("{name}: {value}"))))
        .collect();
    let body = if request.body.is_empty() {
        String::new()
    } else {
        format!(" --data-raw {}", mask.word(&request.body))
    };
    let line = format!("curl -gi{verb} {}{headers}{body}", mask.word(request.url.as_str()));
    let used = VARIABLES.iter().filter(|(name, _)| line.contains(&format!("\"${name}\"")));
    let legend: String = used.map(|(name, what)| format!("  # {name}: {what}")).collect();
    Some(mask.line(&(line + &legend)))
}
