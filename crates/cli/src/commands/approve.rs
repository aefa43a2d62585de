//! `approve`: reviews one server, and records the decision beside its pin.

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::listed;
use mcpwarrant_model::report::{CommandResult, Outcome, Report};
use mcpwarrant_model::review::{Decision, Row};
use mcpwarrant_model::{Cause, Finding, Redactor, RuleId, ServerId};
use mcpwarrant_policy::{Approval, secrets_worth_hiding};

use super::review::{self, Reviewing};
use super::{inventory, lockfile};
use crate::error::Error;
use crate::facts::Facts;
use crate::facts::listing::Listings;
use crate::flags::selection::Locked;
use crate::judge::judge;
use crate::records::today;
use crate::selection::{Choice, Selection};
use crate::target::Target;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_arg("servers", |flag| flag.hide(true).conflicts_with("server")))]
pub(crate) struct Arguments {
    #[command(flatten)]
    approving: Approving,

    #[command(flatten)]
    evidence: super::review::Evidence,

    #[command(flatten)]
    reporting: crate::flags::reporting::Arguments,

    #[command(flatten)]
    selection: Locked,
}

#[derive(clap::Args)]
#[group(skip)]
struct Approving {
    /// The server's name in its config
    server: String,

    /// Who approves it [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reviewer: Option<String>,

    /// Who makes it [default: as the policy says]
    #[arg(long, value_name = "NAME")]
    vendor: Option<String>,

    /// Why; without one, a block is not overridden
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// A term of the approval, beside those of the review; can be repeated
    #[arg(long = "restriction", value_name = "TEXT")]
    restrictions: Vec<String>,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let user = || ["USER", "USERNAME"].into_iter().find_map(|name| host.variable(name)).map(str::to_owned);
    let reviewer =
        arguments.approving.reviewer.clone().or_else(user).context("say who approves it, with --reviewer")?;
    let mut selection = Selection::from(arguments.selection);
    let reviewing = arguments.evidence.added_to(&mut selection);
    let report =
        approve(&selection, &reviewing, &arguments.approving, &reviewer, &host, &Terminal::default())?;
    arguments.reporting.write(&report)
}

/// The finding that blocks the agent of the one server under review. The others are not started.
fn in_its_agent(alone: &Facts<'_>, listings: &Listings) -> Result<Option<Finding>, Error> {
    let selection = Selection { servers: Vec::new(), ..alone.selection.clone() };
    if selection.targets.contains(&Target::Stdin) {
        return Ok(None);
    }
    let all = listings.reuse_for(Facts::read(&selection, &[], alone.host)?, alone, |_, _| true);
    let findings = judge(&all, None).findings;
    let is_its = |id: &ServerId| alone.selection.servers.contains(&all.setup.server(*id).name);
    let agents = mcpwarrant_rules::outline(&all.setup, &all.advisories).agents;
    let paths: Vec<_> =
        agents.iter().filter_map(|team| team.path).filter(|path| path.iter().any(is_its)).collect();
    Ok(findings.into_iter().find(|finding| {
        mcpwarrant_policy::blocks_an_agent(finding)
            && paths.iter().any(|[.., exit]| finding.server == Some(*exit))
    }))
}

fn approve(
    selection: &Selection,
    reviewing: &Reviewing,
    approving: &Approving,
    reviewer: &str,
    host: &Host,
    terminal: &Terminal,
) -> Result<Report, Error> {
    let is_named = matches!(selection.lockfile, Choice::Named(_));
    let (path, owner, mut selection) = lockfile::destination(selection, host)?;
    selection.servers = vec![approving.server.clone()];
    let facts = Facts::read(&selection, &reviewing.advisories, host)?;

    lockfile::check_owner(&facts, is_named)?;
    match &facts.setup.servers[..] {
        [one] if !one.disabled => {}
        [_] => return Err(Error::usage(&format!("`{}` is switched off in its config", approving.server))),
        [] => {
            let gap = facts.setup.gaps.iter().rfind(|gap| gap.cause == Cause::NothingFound);
            let absent = || format!("no server is named `{}`", approving.server);
            return Err(Error::usage(&gap.map_or_else(absent, |gap| gap.reason.clone())));
        }
        _ => {
            return Err(Error::usage(&format!(
                "several configs have `{}`: name one of them after it",
                approving.server
            )));
        }
    }
    let (facts, listings) = lockfile::list_all(facts, terminal)?;
    let mut weighed = review::weigh(facts, reviewing, terminal)?;
    let trifecta = in_its_agent(&weighed.facts, &listings)?;
    if let Some((review, trifecta)) = weighed.result.decisions.first_mut().zip(trifecta) {
        mcpwarrant_policy::block_for_agent(review, &trifecta, &Redactor::new(&weighed.facts.setup.secrets));
    }
    let (facts, report) =
        (&weighed.facts, weighed.report(reviewing, |result| CommandResult::Approve(result, Vec::new())));
    let Some(review) = weighed.result.decisions.first().filter(|_| report.outcome != Outcome::Incomplete)
    else {
        return Ok(report);
    };

    let drift: Vec<_> = weighed.judged.findings.iter().filter(|finding| finding.rule.id.is_drift()).collect();
    if !drift.is_empty() {
        let rules: Vec<_> = drift.iter().map(|finding| finding.rule.id).collect();
        return Err(Error::usage(&format!(
            "`{}` differs from its pin ({}): read the change with `mcpwarrant diff`, and accept it with `mcpwarrant pin` first",
            approving.server,
            listed(&rules, 1)
        )));
    }
    let reason = approving.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    if review.decision == Decision::Block && reason.is_none() {
        return Ok(report);
    }

    let (server, redactor) = (facts.setup.server(ServerId(0)), Redactor::new(&facts.setup.secrets));
    let mask = |text: &str| redactor.mask(text);
    let fixes = review
        .grounds
        .iter()
        .filter(|ground| ground.row != Row::MissingEvidence && review.restrictions.is_empty())
        .take(1)
        .map(|ground| &*ground.remedy);
    let approval = Approval {
        reviewer: mask(reviewer),
        approved: today().to_string(),
        reviewed: today().to_string(),
        decision: review.decision,
        reason: reason.map(mask),
        restrictions: review
            .restrictions
            .iter()
            .map(|text| &**text)
            .chain(fixes)
            .chain(approving.restrictions.iter().map(String::as_str))
            .map(mask)
            .collect(),
        scopes: weighed.access[0].scopes.as_ref().map(|(scopes, _)| scopes.clone()),
        vendor: approving
            .vendor
            .as_deref()
            .or_else(|| facts.records.answers(server)?.vendor.as_deref())
            .map(mask),
        unprompted: server.is_unprompted(),
        reach: review.reach.to_string(),
        unacceptable: review.unacceptable.to_string(),
        bound_to: String::new(),
    };
    let (_turn, mut lock) = lockfile::take_turn(path, owner, host)?;
    let hiding = secrets_worth_hiding(&facts.setup.secrets);
    let now = facts.observe(ServerId(0), &lock, &weighed.judged.profiles, &hiding);
    lock.content.approve(&now, approval);
    lockfile::save(&lock, host)?;

    weighed.facts.records.use_only(lock);
    weighed
        .judged
        .findings
        .retain(|finding| !matches!(finding.rule.id, RuleId::SERVER_NOT_PINNED | RuleId::APPROVAL_LAPSED));
    let recorded = inventory::holdings(&weighed.facts, &weighed.judged, None);
    let report = weighed.report(reviewing, |result| CommandResult::Approve(result, recorded));
    Ok(Report { outcome: Outcome::Passed, ..report })
}
