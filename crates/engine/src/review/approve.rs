//! `approve`: reviews one server, and records the decision beside its pin.

use mcpwarrant_document::text::listed;
use mcpwarrant_model::report::{Job, Outcome, Report};
use mcpwarrant_model::review::{Decision, Row};
use mcpwarrant_model::{Cause, Finding, Redactor, RuleId, ServerId};
use mcpwarrant_policy::{Approval, secrets_worth_hiding};

use super::{Reviewing, inventory};
use crate::examination::Examination;
use crate::{Choice, Error, Host, Operator, Selection, Target, pin, today};

#[derive(Debug, Default)]
pub struct Approving {
    pub server: String,
    pub reviewer: String,
    pub vendor: Option<String>,
    pub reason: Option<String>,
    /// Beside those of the review.
    pub restrictions: Vec<String>,
}

/// The finding that blocks the agent of the one server under review. The others are not started.
fn in_its_agent(alone: &Examination<'_>) -> Result<Option<Finding>, Error> {
    let selection = Selection { servers: Vec::new(), ..alone.selection.clone() };
    if selection.targets.contains(&Target::Stdin) {
        return Ok(None);
    }
    let mut all = Examination::collect(&selection, &[], alone.host)?;
    all.borrow_listings(alone, |_, _| true);
    let findings = all.judge(None).findings;
    let is_its = |id: &ServerId| alone.selection.servers.contains(&all.setup.server(*id).name);
    let agents = mcpwarrant_rules::outline(&all.setup, &all.advisories).agents;
    let paths: Vec<_> =
        agents.iter().filter_map(|team| team.path).filter(|path| path.iter().any(is_its)).collect();
    Ok(findings.into_iter().find(|finding| {
        mcpwarrant_policy::blocks_an_agent(finding)
            && paths.iter().any(|[.., exit]| finding.server == Some(*exit))
    }))
}

pub fn approve(
    selection: &Selection,
    reviewing: &Reviewing,
    approving: &Approving,
    host: &Host,
    operator: &dyn Operator,
) -> Result<Report, Error> {
    let is_named = matches!(selection.lockfile, Choice::Named(_));
    let (path, owner, mut selection) = pin::destination(selection, host)?;
    selection.servers = vec![approving.server.clone()];
    let mut examination = Examination::collect(&selection, &reviewing.advisories, host)?;

    pin::check_owner(&examination, is_named)?;
    match &examination.setup.servers[..] {
        [one] if !one.disabled => {}
        [_] => return Err(Error::usage(&format!("`{}` is switched off in its config", approving.server))),
        [] => {
            let gap = examination.setup.gaps.iter().rfind(|gap| gap.cause == Cause::NothingFound);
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
    pin::list_all(&mut examination, operator)?;
    let mut weighed = super::weigh(&mut examination, reviewing, operator)?;
    weighed.extras.job = Job::Approve;
    if let Some((review, trifecta)) = weighed.extras.decisions.first_mut().zip(in_its_agent(&examination)?) {
        mcpwarrant_policy::block_for_agent(review, &trifecta, &Redactor::new(&examination.setup.secrets));
    }
    let report = super::publish(&examination, &weighed, reviewing);
    let Some(review) = report.decisions.first().filter(|_| report.outcome != Outcome::Incomplete) else {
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

    let (server, redactor) =
        (examination.setup.server(ServerId(0)), Redactor::new(&examination.setup.secrets));
    let mask = |text: &str| redactor.mask(text);
    let fixes = review
        .grounds
        .iter()
        .filter(|ground| ground.row != Row::MissingEvidence && review.restrictions.is_empty())
        .take(1)
        .map(|ground| &*ground.remedy);
    let approval = Approval {
        reviewer: mask(&approving.reviewer),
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
            .or_else(|| examination.records.answers(server)?.vendor.as_deref())
            .map(mask),
        unprompted: server.is_unprompted(),
        reach: review.reach.to_string(),
        unacceptable: review.unacceptable.to_string(),
        bound_to: String::new(),
    };
    let (_turn, mut lock) = pin::take_turn(path, owner, host)?;
    let hiding = secrets_worth_hiding(&examination.setup.secrets);
    let now = examination.observe(ServerId(0), &lock, &weighed.judged.profiles, &hiding);
    lock.content.approve(&now, approval);
    pin::save(&lock, host)?;

    examination.records.use_only(lock);
    weighed
        .judged
        .findings
        .retain(|finding| !matches!(finding.rule.id, RuleId::SERVER_NOT_PINNED | RuleId::APPROVAL_LAPSED));
    weighed.extras.inventory = inventory::holdings(&examination, &weighed.judged, None);
    Ok(Report { outcome: Outcome::Passed, ..super::publish(&examination, &weighed, reviewing) })
}
