//! `approve` reviews one server or extension, and records the decision in the lockfile beside its pin.

use anyhow::{Context, Result, bail, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::listed;
use mcpwarrant_model::report::{CommandResult, Outcome, Report};
use mcpwarrant_model::review::{Decision, Review, Row};
use mcpwarrant_model::{Cause, Finding, Redactor, RuleId, ServerId};
use mcpwarrant_policy::{Approval, secrets_worth_hiding};

use super::lockfile::{self, Destination};
use super::{inventory, review};
use crate::facts::listing::Listings;
use crate::facts::{Facts, extensions};
use crate::flags::reporting::ReportFlags;
use crate::flags::selection::LockfileFlags;
use crate::judge::judge;
use crate::records::today;
use crate::selection::Selection;
use crate::target::Target;

#[derive(clap::Args)]
#[command(mut_arg("servers", |flag| flag.hide(true).conflicts_with("server")))]
pub(crate) struct Arguments {
    /// The server's name in its config, or an extension such as `skill:notes` or `plugin:tools`
    server: String,

    /// The person who approves the server [default: your user name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reviewer: Option<String>,

    /// The server's vendor [default: the vendor in the policy]
    #[arg(long, value_name = "NAME")]
    vendor: Option<String>,

    /// Why you approve it; required to approve a server that the review blocks
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Add a restriction to those that the review sets; can be repeated
    #[arg(long = "restriction", value_name = "TEXT")]
    restrictions: Vec<String>,

    #[command(flatten)]
    evidence: review::EvidenceFlags,

    #[command(flatten)]
    reporting: ReportFlags,

    #[command(flatten)]
    selection: LockfileFlags,
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let user = || ["USER", "USERNAME"].into_iter().find_map(|name| host.variable(name)).map(str::to_owned);
    let reviewer = arguments.reviewer.or_else(user).context("name the reviewer with --reviewer")?;
    let (name, mut selection) =
        (&arguments.server, Selection { extensions: true, ..arguments.selection.into() });
    let probes = arguments.evidence.add_to(&mut selection);
    let destination = Destination::choose(&mut selection, host)?;
    selection.servers = vec![name.clone()];
    let facts = Facts::read(&selection, host)?;
    lockfile::check_owner(&facts, destination.is_named)?;
    let reason = arguments.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    if facts.setup.servers.is_empty() && !facts.setup.extensions.is_empty() {
        let approval = Approval {
            reviewer,
            approved: today().to_string(),
            reviewed: today().to_string(),
            decision: Decision::Approve,
            reason: reason.map(str::to_owned),
            restrictions: arguments.restrictions,
            scopes: None,
            vendor: arguments.vendor,
            unprompted: false,
            reach: String::new(),
            unacceptable: "any change of its files or of what it declares".to_owned(),
            bound_to: String::new(),
        };
        return arguments.reporting.write(&approve_extensions(facts, name, approval, destination)?);
    }
    require_one_enabled_server(&facts, name)?;

    let (facts, listings) = lockfile::list_all(facts)?;
    let mut reviewed = review::decide(facts, &probes, false)?;
    let redactor = Redactor::new(&reviewed.facts.setup.secrets);
    let trifecta = finding_that_blocks_its_agent(&reviewed.facts, &listings)?;
    if let Some((review, trifecta)) = reviewed.result.decisions.first_mut().zip(trifecta) {
        mcpwarrant_policy::block_for_agent(review, &trifecta, &redactor);
    }
    let report = reviewed.report(|result| CommandResult::Approve(result, Vec::new()));
    let Some(review) = reviewed.result.decisions.first().filter(|_| report.outcome != Outcome::Incomplete)
    else {
        return arguments.reporting.write(&report);
    };
    require_no_drift(&reviewed.judged.findings, name)?;
    if review.decision == Decision::Block && reason.is_none() {
        return arguments.reporting.write(&report);
    }

    let (facts, mask) = (&reviewed.facts, |text: &str| redactor.mask(text));
    let server = facts.setup.server(ServerId(0));
    let vendor = arguments.vendor.as_deref().or_else(|| facts.records.answers(server)?.vendor.as_deref());
    let restrictions = restrictions_of(review).chain(arguments.restrictions.iter().map(String::as_str));
    let approval = Approval {
        reviewer: mask(&reviewer),
        approved: today().to_string(),
        reviewed: today().to_string(),
        decision: review.decision,
        reason: reason.map(mask),
        restrictions: restrictions.map(mask).collect(),
        scopes: reviewed.access[0].scopes.as_ref().map(|(scopes, _)| scopes.clone()),
        vendor: vendor.map(mask),
        unprompted: server.is_unprompted(),
        reach: review.reach.to_string(),
        unacceptable: review.unacceptable.to_string(),
        bound_to: String::new(),
    };
    let (file_lock, mut lock) = destination.open(host)?;
    let hiding = secrets_worth_hiding(&facts.setup.secrets);
    let now = facts.observe(ServerId(0), &lock, &reviewed.judged.profiles, &hiding);
    lock.content.approve(&now, approval);
    lockfile::save(&lock, host)?;
    drop(file_lock);

    reviewed.facts.records.use_only(lock);
    let is_settled = |id| matches!(id, RuleId::SERVER_NOT_PINNED | RuleId::APPROVAL_LAPSED);
    reviewed.judged.findings.retain(|finding| !is_settled(finding.rule.id));
    let recorded = inventory::inventory_entries(&reviewed.facts, &reviewed.judged, None);
    let report = reviewed.report(|result| CommandResult::Approve(result, recorded));
    arguments.reporting.write(&Report { outcome: Outcome::Passed, ..report })
}

/// Approves the one extension that `name` selects, or all parts of a plugin.
fn approve_extensions(
    facts: Facts<'_>,
    name: &str,
    given: Approval,
    destination: Destination,
) -> Result<Report> {
    let all = &facts.setup.extensions;
    let is_one_plugin = all.iter().all(|one| one.main.plugin.is_some() && one.main.root == all[0].main.root);
    ensure!(
        all.len() == 1 || is_one_plugin,
        "several extensions are named `{name}`: add the path of one of them after the name"
    );
    let mut reviewed = review::decide(extensions::without_ignored_texts(facts), &[], false)?;
    let report = reviewed.report(|result| CommandResult::Approve(result, Vec::new()));
    if report.outcome == Outcome::Incomplete {
        return Ok(report);
    }
    require_no_drift(&reviewed.judged.findings, name)?;
    if report.outcome == Outcome::Failed && given.reason.is_none() {
        return Ok(report);
    }
    let facts = &reviewed.facts;
    let (redactor, hiding) =
        (Redactor::new(&facts.setup.secrets), secrets_worth_hiding(&facts.setup.secrets));
    let mask = |text: &String| redactor.mask(text);
    let (file_lock, mut lock) = destination.open(facts.host)?;
    for (extension, shown) in facts.setup.extensions.iter().zip(&report.extensions) {
        let approval = Approval {
            reviewer: mask(&given.reviewer),
            decision: shown.decision.unwrap_or(Decision::Block),
            reason: given.reason.as_ref().map(mask),
            restrictions: given.restrictions.iter().map(mask).collect(),
            vendor: given.vendor.as_ref().map(mask),
            reach: inventory::reach_of(extension),
            ..given.clone()
        };
        let now = facts.observe_extension(extension, &lock, &hiding);
        lock.content.record_extension(&now, Some(&approval));
    }
    lockfile::save(&lock, facts.host)?;
    drop(file_lock);

    reviewed.facts.records.use_only(lock);
    reviewed.judged.findings.retain(|finding| !finding.rule.meaning.is_about_records);
    reviewed.judged.gaps.clear();
    let recorded = inventory::inventory_entries(&reviewed.facts, &reviewed.judged, None);
    Ok(Report {
        outcome: Outcome::Passed,
        ..reviewed.report(|result| CommandResult::Approve(result, recorded))
    })
}

fn require_one_enabled_server(facts: &Facts<'_>, name: &str) -> Result<()> {
    let not_found = facts.setup.gaps.iter().rfind(|gap| gap.cause == Cause::NothingFound);
    match (&facts.setup.servers[..], not_found) {
        ([one], _) if !one.disabled => Ok(()),
        ([_], _) => bail!("`{name}` is switched off in its config"),
        ([], Some(gap)) => bail!("{}", gap.reason),
        ([], None) => bail!("no server is named `{name}`"),
        _ => bail!("several configs have `{name}`: add the path of one of them after the server's name"),
    }
}

fn require_no_drift(findings: &[Finding], name: &str) -> Result<()> {
    let rules: Vec<_> = findings.iter().map(|finding| finding.rule.id).filter(|id| id.is_drift()).collect();
    ensure!(
        rules.is_empty(),
        "`{name}` differs from its pin ({}): read the change with `mcpwarrant diff`, and accept it with `mcpwarrant pin` first",
        listed(&rules, 1)
    );
    Ok(())
}

/// Returns the review's restrictions. If it has none, its first remedy becomes one.
fn restrictions_of(review: &Review) -> impl Iterator<Item = &str> {
    let ground = review.grounds.iter().find(|ground| ground.row != Row::MissingEvidence);
    let remedy = ground.filter(|_| review.restrictions.is_empty()).map(|ground| &*ground.remedy);
    review.restrictions.iter().map(|text| &**text).chain(remedy)
}

/// Looks for a finding that blocks the whole agent that uses this server. The agent's other servers are not started.
fn finding_that_blocks_its_agent(alone: &Facts<'_>, listings: &Listings) -> Result<Option<Finding>> {
    let selection = Selection {
        extensions: false,
        servers: Vec::new(),
        advisories: Vec::new(),
        ..alone.selection.clone()
    };
    if selection.targets.contains(&Target::Stdin) {
        return Ok(None);
    }
    let all = listings.reuse_for(Facts::read(&selection, alone.host)?, alone, |_, _| true);
    let findings = judge(&all, None).findings;
    let is_its = |id: &ServerId| alone.selection.servers.contains(&all.setup.server(*id).name);
    let agents = mcpwarrant_rules::outline(&all.setup, &all.advisories).agents;
    let paths = agents.iter().filter_map(|team| team.path).filter(|path| path.iter().any(is_its));
    let mut trifectas = paths.filter_map(|path| mcpwarrant_policy::trifecta_along(path, &findings));
    Ok(trifectas.find(|finding| mcpwarrant_policy::blocks_an_agent(finding)).cloned())
}
