//! The decision table: which of its rows apply to a server.

use std::collections::HashSet;

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::probe::Topic;
use mcpwarrant_model::review::{Decision, HeldScope, Missing, Row};
use mcpwarrant_model::{Ability, Class, Family, Finding, Power, RuleId, Severity, Trait};

use super::{Dossier, names};
use crate::policy::Credential;

pub(super) struct Ground<'a> {
    pub row: Row,
    pub text: String,
    pub remedy: String,
    pub restriction: Option<String>,
    /// The tools without which it would not apply.
    tools: Vec<&'a Ability>,
}

impl<'a> Ground<'a> {
    fn new(row: Row, text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { row, text: text.into(), remedy: remedy.into(), restriction: None, tools: Vec::new() }
    }

    fn restricted(self, restriction: impl Into<String>) -> Self {
        Self { restriction: Some(restriction.into()), ..self }
    }

    fn about(self, tools: Vec<&'a Ability>) -> Self {
        Self { tools, ..self }
    }
}

/// The deciding one comes first.
pub(super) fn of<'a>(
    dossier: &Dossier<'a>,
    scopes: Option<&[HeldScope]>,
    missing: &[Missing],
) -> Vec<Ground<'a>> {
    let mut findings = dossier.findings.clone();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut all: Vec<_> = findings.into_iter().filter_map(|finding| of_finding(dossier, finding)).collect();
    if dossier.answers.credential == Some(Credential::AllCustomers) {
        all.push(Ground::new(
            Row::SharedCredential,
            "the vendor says that its credential reaches all of its customers",
            "escalate to legal and security, and ask for a credential of your own",
        ));
    }
    if dossier.access.issuer.as_ref().is_some_and(|issuer| !issuer.has_pkce)
        && dossier.finding(RuleId::PKCE_ADVERTISED).is_none()
    {
        all.push(Ground::new(
            Row::BrokenAuthorization,
            "its authorization server does not offer PKCE",
            "have it require PKCE, and list `S256` in its metadata",
        ));
    }
    all.extend(of_scopes(dossier, scopes.unwrap_or_default()));
    all.extend(of_writes(dossier));
    let needed = missing.iter().filter(|missing| missing.is_needed);
    // With no definition to go by, the first piece that is missing is the way to get them.
    let rows =
        [if dossier.knows_definitions() { Row::MissingEvidence } else { Row::UnknownTools }].into_iter();
    let rows = rows.chain(std::iter::repeat(Row::MissingEvidence));
    all.extend(
        needed
            .zip(rows)
            .map(|(missing, row)| Ground::new(row, format!("not known: {}", missing.what), &*missing.how)),
    );
    all.sort_by_key(|ground| ground.row);
    all
}

fn of_finding<'a>(dossier: &Dossier<'a>, finding: &Finding) -> Option<Ground<'a>> {
    let (id, meaning) = (finding.rule.id, finding.rule.meaning);
    let row = match meaning.row.filter(|(_, least)| finding.severity >= *least) {
        _ if meaning.is_about_records => return None,
        // Among several servers it is the agent's.
        _ if id == RuleId::LETHAL_TRIFECTA && !Trait::ALL.into_iter().all(|leg| dossier.has(leg)) => {
            return None;
        }
        Some((Row::TenantArgument, ..)) if dossier.holds(RuleId::IDENTITY_CROSSOVER) => return None,
        Some((row, _)) => row,
        None if finding.severity >= Severity::High => Row::OtherHarm,
        // A policy may have rated it lower, which is no more than accepting it.
        None if finding.rule.family == Family::POISONING
            || meaning.row.is_some_and(|(row, _)| row < Row::TenantArgument) =>
        {
            Row::BoundedFindings
        }
        None if finding.severity == Severity::Medium => Row::BoundedFindings,
        None => return None,
    };
    let ground = Ground::new(row, &finding.message, &finding.fix);
    let with =
        |powers: &[Power]| dossier.tools_that(|tool| powers.iter().any(|power| tool.powers.contains(power)));
    // A shell or a fetch on this machine reaches it whatever the tenant is.
    let is_apart = dossier.answers.production == Some(false)
        && !dossier.in_production
        && (dossier.is_remote() || id == RuleId::UNRESTRICTED_QUERY);
    Some(match (row, &finding.accepted, id) {
        (Row::BoundedFindings, Some(_), _) => return None,
        (_, Some(accepted), _) => Ground::new(
            Row::BoundedFindings,
            format!("{}; accepted, since: {}", finding.message, accepted.reason),
            &finding.fix,
        ),
        (Row::UnboundedTool, ..) if is_apart => {
            Ground { row: Row::BoundedFindings, ..ground }.restricted("a tenant that is not production")
        }
        (.., RuleId::STEERABLE_WRITE) => ground.about(dossier.writers()),
        (.., RuleId::LETHAL_TRIFECTA) => {
            let exits = dossier.tools_that(|tool| tool.traits.contains(&Trait::WayOut));
            Ground { remedy: format!("hide its ways out: {}", names(&exits)), ..ground }.about(exits)
        }
        _ if !meaning.powers.is_empty() => ground.about(with(meaning.powers)),
        (Row::BoundedFindings, ..) if finding.rule.family == Family::POISONING => Ground {
            remedy: "investigate: read that wording in full, with `mcpwarrant inspect`".to_owned(),
            ..ground
        },
        _ => ground,
    })
}

fn of_scopes<'a>(dossier: &Dossier<'a>, scopes: &[HeldScope]) -> Option<Ground<'a>> {
    let broad: Vec<_> = scopes.iter().filter(|scope| scope.is_broad).map(|scope| &*scope.name).collect();
    let text = match dossier.answers.credential {
        _ if !broad.is_empty() => {
            format!("its token has {}, which is more than its tools need", listed(&broad, 4))
        }
        Some(Credential::SingleGrant | Credential::Service) => {
            "its credential is one grant for everything".to_owned()
        }
        _ => return None,
    };
    let destroyers = dossier.destroyers();
    Some(match destroyers.is_empty() {
        true => {
            Ground::new(Row::BroadScopes, text, "give it a token with only the scopes that its tools use")
                .restricted("narrower scopes")
        }
        false => Ground::new(
            Row::OtherHarm,
            format!("{text}, and so grants {}", names(&destroyers)),
            "give it a token that cannot delete or administer",
        )
        .about(destroyers),
    })
}

fn of_writes<'a>(dossier: &Dossier<'a>) -> Option<Ground<'a>> {
    let writers = Some(dossier.writers()).filter(|writers| !writers.is_empty())?;
    let is_repeatable =
        dossier.answers.idempotent_writes != Some(true) && writers.iter().any(|tool| !tool.is_idempotent);
    let is_limited = dossier.noted(Topic::RateLimits) == Some(true)
        || dossier.answers.rate_limit == Some(true)
        || dossier.server.enforced().is_some_and(|guard| guard.limits_rate);
    let destroyers = dossier.destroyers();
    let remedy = match destroyers.is_empty() {
        true => "keep the client's prompt for each write, or hide the tools that write".to_owned(),
        false => format!(
            "keep the client's prompt for each write, and decide whether {} should exist",
            names(&destroyers)
        ),
    };
    let exits = dossier.tools_that(|tool| tool.class >= Class::Write && tool.traits.contains(&Trait::WayOut));
    let harm = match () {
        () if !destroyers.is_empty() => format!(", and can destroy through {}", names(&destroyers)),
        () if !exits.is_empty() => format!(", and can send data out through {}", names(&exits)),
        () => format!(" ({})", names(&writers)),
    };
    let ground = match !is_repeatable || is_limited {
        true => Ground::new(Row::BoundedFindings, format!("it writes, through {}", names(&writers)), remedy),
        false => Ground::new(
            Row::UnboundedWrites,
            format!(
                "it writes through {}{harm}; a retry may write again, and no rate limit is known",
                counted(writers.len(), "tool")
            ),
            remedy,
        )
        .restricted("interactive use only"),
    };
    Some(ground.about(writers))
}

/// All that stands between a server and the next better decision, and the guard's policy for the part that is hiding tools.
pub(super) fn smallest_change(
    dossier: &Dossier<'_>,
    grounds: &[Ground<'_>],
) -> Option<(String, Vec<String>)> {
    let first = grounds.first()?;
    let decision = first.row.decision();
    let deciding = || grounds.iter().filter(move |ground| ground.row.decision() == decision);
    // Hiding tools is no way forward for a server that is poisoned, or whose tokens do not hold.
    let hiding = deciding().filter(|_| !first.tools.is_empty()).flat_map(|ground| &ground.tools);
    let involved: HashSet<_> = hiding.map(|tool| &tool.name).collect();
    let only_fetches = |tool: &&Ability| {
        decision == Decision::Block && tool.powers.contains(&Power::Fetches) && tool.class < Class::Write
    };
    let (bounded, hidden): (Vec<_>, Vec<_>) =
        dossier.tools_that(|tool| involved.contains(&tool.name)).into_iter().partition(only_fetches);

    let mut steps = Vec::new();
    steps.extend(
        (!bounded.is_empty()).then(|| format!("allow {} only the hosts that you need", names(&bounded))),
    );
    steps.extend((!hidden.is_empty()).then(|| format!("hide {}", names(&hidden))));
    steps.extend(involved.is_empty().then(|| first.remedy.clone()));
    let means = match &dossier.server.guard {
        _ if involved.is_empty() => "",
        None => ", in `mcpwarrant.toml`, and run `mcpwarrant guard install`",
        Some(guard) if guard.only_records => ", in its guard's policy, and install that without `--monitor`",
        Some(_) => ", in its guard's policy",
    };
    let left = deciding().skip(1).filter(|ground| involved.is_empty() || ground.tools.is_empty()).count();
    let left =
        if left == 0 { String::new() } else { format!(" (and settle {})", counted(left, "more point")) };

    let mut policy = Vec::new();
    policy.extend(
        (!bounded.is_empty())
            .then(|| r#"hosts = ["docs.example.com"]  # the hosts that it needs"#.to_owned()),
    );
    if !hidden.is_empty() {
        let line = |tools: &[&Ability]| {
            tools.iter().map(|tool| format!(" {},", serde_json::Value::from(&*tool.name))).collect::<String>()
        };
        policy.extend(
            ["deny = [".to_owned()]
                .into_iter()
                .chain(hidden.chunks(4).map(|tools| format!(" {}", line(tools))))
                .chain(["]".to_owned()]),
        );
    }
    let policy = (!policy.is_empty()).then(|| dossier.table("guard")).into_iter().chain(policy).collect();
    Some((steps.join(", and ") + means + &left, policy))
}
