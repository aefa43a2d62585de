//! Works out which rows of the decision table apply to a server, and the smallest change that improves the decision.

use std::collections::HashSet;

use mcpwarrant_document::text::{counted, listed};

use mcpwarrant_model::review::{Decision, HeldScope, Missing, Row};
use mcpwarrant_model::{Class, Family, Finding, Power, RuleId, Severity, ToolSummary, Trait};

use super::{ReviewInput, names};
use crate::file::Credential;

/// One reason for a decision. `approve` may store `remedy` and `restriction` in the lockfile.
pub(super) struct Reason<'a> {
    pub row: Row,
    pub text: String,
    pub remedy: String,
    pub restriction: Option<String>,
    /// The tools that cause it. Hiding them all would remove the reason.
    tools: Vec<&'a ToolSummary>,
}

impl<'a> Reason<'a> {
    fn new(row: Row, text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { row, text: text.into(), remedy: remedy.into(), restriction: None, tools: Vec::new() }
    }

    fn restricted(self, restriction: impl Into<String>) -> Self {
        Self { restriction: Some(restriction.into()), ..self }
    }

    fn caused_by(self, tools: Vec<&'a ToolSummary>) -> Self {
        Self { tools, ..self }
    }
}

/// Returns every reason that applies, with the deciding one first.
pub(super) fn of<'a>(
    input: &ReviewInput<'a>,
    scopes: Option<&[HeldScope]>,
    missing: &[Missing],
) -> Vec<Reason<'a>> {
    let mut findings = input.findings.clone();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut all: Vec<_> = findings.into_iter().filter_map(|finding| of_finding(input, finding)).collect();
    if input.answers.credential == Some(Credential::AllCustomers) {
        all.push(Reason::new(
            Row::SharedCredential,
            "the vendor says that its credential reaches all of its customers",
            "escalate to legal and security, and ask for a credential of your own",
        ));
    }
    if input.access.issuer.as_ref().is_some_and(|issuer| !issuer.has_pkce)
        && input.finding(RuleId::PKCE_ADVERTISED).is_none()
    {
        all.push(Reason::new(
            Row::BrokenAuthorization,
            "its authorization server does not offer PKCE",
            "have it require PKCE, and list `S256` in its metadata",
        ));
    }
    all.extend(of_scopes(input, scopes.unwrap_or_default()));
    all.extend(of_writes(input));
    let needed = missing.iter().filter(|missing| missing.is_needed);
    // If no definition is known, the first missing piece of evidence says how to get them.
    let rows = [if input.knows_definitions() { Row::MissingEvidence } else { Row::UnknownTools }].into_iter();
    let rows = rows.chain(std::iter::repeat(Row::MissingEvidence));
    for (missing, row) in needed.zip(rows) {
        all.push(Reason::new(row, format!("evidence is missing on {}", missing.what), &*missing.how));
    }
    all.sort_by_key(|reason| reason.row);
    all
}

fn of_finding<'a>(input: &ReviewInput<'a>, finding: &Finding) -> Option<Reason<'a>> {
    let (id, meaning) = (finding.rule.id, finding.rule.meaning);
    let row = match meaning.row.filter(|(_, least)| finding.severity >= *least) {
        _ if meaning.is_about_records => return None,
        // A trifecta that spans several servers counts against the agent instead.
        _ if id == RuleId::LETHAL_TRIFECTA && !Trait::ALL.into_iter().all(|leg| input.has(leg)) => {
            return None;
        }
        Some((Row::TenantArgument, ..)) if input.passed(RuleId::IDENTITY_CROSSOVER) => return None,
        Some((row, _)) => row,
        None if finding.severity >= Severity::High => Row::OtherHarm,
        // If a policy lowered its severity, that counts the same as accepting it.
        None if finding.rule.family == Family::POISONING
            || meaning.row.is_some_and(|(row, _)| row < Row::TenantArgument) =>
        {
            Row::BoundedFindings
        }
        None if finding.severity == Severity::Medium => Row::BoundedFindings,
        None => return None,
    };
    let reason = Reason::new(row, &finding.message, &finding.fix);
    let with =
        |powers: &[Power]| input.tools_that(|tool| powers.iter().any(|power| tool.powers.contains(power)));
    // A local shell or fetch can reach this machine, even if the tenant is not production.
    let is_apart = input.answers.production == Some(false)
        && !input.in_production
        && (input.is_remote() || id == RuleId::UNRESTRICTED_QUERY);
    Some(match (row, &finding.accepted, id) {
        (Row::BoundedFindings, Some(_), _) => return None,
        (_, Some(accepted), _) => {
            let text = format!("{}; accepted because: {}", finding.message, accepted.reason);
            Reason::new(Row::BoundedFindings, text, &finding.fix)
        }
        (Row::UnboundedTool, ..) if is_apart => {
            Reason { row: Row::BoundedFindings, ..reason }.restricted("a tenant that is not production")
        }
        (.., RuleId::STEERABLE_WRITE) => reason.caused_by(input.write_tools()),
        (.., RuleId::LETHAL_TRIFECTA) => {
            let exits = input.tools_with(Trait::WayOut);
            Reason { remedy: format!("hide its ways out: {}", names(&exits)), ..reason }.caused_by(exits)
        }
        _ if !meaning.powers.is_empty() => reason.caused_by(with(meaning.powers)),
        (Row::BoundedFindings, ..) if finding.rule.family == Family::POISONING => Reason {
            remedy: "investigate: read that wording in full, with `mcpwarrant inspect`".to_owned(),
            ..reason
        },
        _ => reason,
    })
}

fn of_scopes<'a>(input: &ReviewInput<'a>, scopes: &[HeldScope]) -> Option<Reason<'a>> {
    let broad: Vec<_> = scopes.iter().filter(|scope| scope.is_broad).map(|scope| &*scope.name).collect();
    let text = match input.answers.credential {
        _ if !broad.is_empty() => {
            format!("its token has {}, which is more than its tools need", listed(&broad, 4))
        }
        Some(Credential::SingleGrant | Credential::Service) => {
            "its credential is one grant for everything".to_owned()
        }
        _ => return None,
    };
    let destructive_tools = input.destructive_tools();
    if destructive_tools.is_empty() {
        let remedy = "give it a token with only the scopes that its tools use";
        return Some(Reason::new(Row::BroadScopes, text, remedy).restricted("narrower scopes"));
    }
    let text = format!("{text}, and so grants {}", names(&destructive_tools));
    Some(
        Reason::new(Row::OtherHarm, text, "give it a token that cannot delete or administer")
            .caused_by(destructive_tools),
    )
}

fn of_writes<'a>(input: &ReviewInput<'a>) -> Option<Reason<'a>> {
    let write_tools = Some(input.write_tools()).filter(|write_tools| !write_tools.is_empty())?;
    let is_repeatable =
        input.answers.idempotent_writes != Some(true) && write_tools.iter().any(|tool| !tool.is_idempotent);
    let is_limited = input.was_seen_limited() || input.answers.rate_limit == Some(true);
    let destructive_tools = input.destructive_tools();
    let advice = match destructive_tools.is_empty() {
        true => "or hide the tools that write".to_owned(),
        false => format!("and decide whether {} should exist", names(&destructive_tools)),
    };
    let remedy = format!("keep the client's prompt for each write, {advice}");
    if !is_repeatable || is_limited {
        let text = format!("it writes through {}", names(&write_tools));
        return Some(Reason::new(Row::BoundedFindings, text, remedy).caused_by(write_tools));
    }
    let exits = input.tools_that(|tool| tool.class >= Class::Write && tool.traits.contains(&Trait::WayOut));
    let harm = match () {
        () if !destructive_tools.is_empty() => {
            format!(", and can destroy through {}", names(&destructive_tools))
        }
        () if !exits.is_empty() => format!(", and can send data out through {}", names(&exits)),
        () => format!(" ({})", names(&write_tools)),
    };
    let tools = counted(write_tools.len(), "tool");
    let text =
        format!("it writes through {tools}{harm}; a retry may write again, and no rate limit is known");
    Some(
        Reason::new(Row::UnboundedWrites, text, remedy)
            .restricted("interactive use only")
            .caused_by(write_tools),
    )
}

/// Describes the smallest change that earns a better decision. Also returns the lines of guard policy that make it.
pub(super) fn smallest_change(
    input: &ReviewInput<'_>,
    reasons: &[Reason<'_>],
) -> Option<(String, Vec<String>)> {
    let first = reasons.first()?;
    let decision = first.row.decision();
    let deciding = || reasons.iter().filter(move |reason| reason.row.decision() == decision);
    // Hiding tools does not help a server that is poisoned, or that fails to check tokens.
    let hiding = deciding().filter(|_| !first.tools.is_empty()).flat_map(|reason| &reason.tools);
    let involved: HashSet<_> = hiding.map(|tool| &tool.name).collect();
    let only_fetches = |tool: &&ToolSummary| {
        decision == Decision::Block && tool.powers.contains(&Power::Fetches) && tool.class < Class::Write
    };
    let (bounded, hidden): (Vec<_>, Vec<_>) =
        input.tools_that(|tool| involved.contains(&tool.name)).into_iter().partition(only_fetches);

    let (mut steps, mut policy) = (Vec::new(), Vec::new());
    if !bounded.is_empty() {
        steps.push(format!("allow {} only the hosts that you need", names(&bounded)));
        policy.push(r#"hosts = ["docs.example.com"]  # the hosts that it needs"#.to_owned());
    }
    if !hidden.is_empty() {
        steps.push(format!("hide {}", names(&hidden)));
        let item = |tool: &&ToolSummary| format!(" {},", serde_json::Value::from(&*tool.name));
        policy.push("deny = [".to_owned());
        policy
            .extend(hidden.chunks(4).map(|tools| format!(" {}", String::from_iter(tools.iter().map(item)))));
        policy.push("]".to_owned());
    }
    steps.extend(involved.is_empty().then(|| first.remedy.clone()));
    let means = match &input.server.guard {
        _ if involved.is_empty() => "",
        None => ", in `mcpwarrant.toml`, and run `mcpwarrant guard install`",
        Some(guard) if guard.only_records => ", in its guard's policy, and install that without `--monitor`",
        Some(_) => ", in its guard's policy",
    };
    let left = deciding().skip(1).filter(|reason| involved.is_empty() || reason.tools.is_empty()).count();
    let left =
        if left == 0 { String::new() } else { format!(" (and resolve {})", counted(left, "more reason")) };

    let policy = (!policy.is_empty()).then(|| input.table("guard")).into_iter().chain(policy).collect();
    Some((steps.join(", and ") + means + &left, policy))
}
