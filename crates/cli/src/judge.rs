//! Turns facts into findings: it runs the rules, compares with the lockfile, and applies the policy.
//! It reads no file and no clock, so the same facts always give the same findings.

use std::collections::HashMap;

use mcpwarrant_document::text::listed;
use mcpwarrant_model::{
    Act, Cause, Connection, Finding, Gap, GapKind, Profile, RuleId, Scope, Server, ServerId, Severity,
};
use mcpwarrant_policy::{Coverage, Observed, Pin, secrets_worth_hiding};

use crate::facts::{Facts, code, guards, opinion};
use crate::fingerprint::identify;

#[derive(Default)]
pub(crate) struct Judged {
    pub findings: Vec<Finding>,
    /// The findings on a tool's power that a source rule's finding already covers. Only a review's decision reads them.
    pub repeats: Vec<Finding>,
    /// The class and traits of each tool, by server and then in the order of the server's tools.
    pub profiles: Vec<Vec<Profile>>,
    /// How many findings the policy gave a lower severity.
    pub lowered: usize,
    /// Gaps that only show once all the facts are known.
    pub gaps: Vec<Gap>,
}

/// Which servers are reported when their lockfile has no pin for them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MustBePinned {
    /// The project's servers, and also the user's and the system's if the user has a lockfile.
    Configured,
    /// Those named on the command line too.
    All,
}

/// Runs every rule. With `must_be_pinned` as `None`, nothing is compared with a lockfile.
pub(crate) fn judge(facts: &Facts<'_>, must_be_pinned: Option<MustBePinned>) -> Judged {
    let Facts { setup, selection, records, .. } = facts;
    let mcpwarrant_rules::CheckResult { mut findings, profiles } =
        mcpwarrant_rules::check(setup, &facts.advisories);
    let mut reported = facts.reported.clone();
    opinion::drop_repeats(&mut reported, &findings);
    findings.extend(reported);
    code::relocate(&mut findings, facts);
    findings.extend(setup.servers().filter_map(|(id, server)| Some(records.denial(server)?.server(id))));
    let mut gaps = Vec::new();
    if let Some(must_be_pinned) = must_be_pinned.filter(|_| records.lockfiles().next().is_some()) {
        findings.extend(drift(facts, &findings, &profiles, must_be_pinned));
        findings.extend(extension_drift(facts, must_be_pinned));
        gaps.extend(never_pinned(facts, must_be_pinned));
    }
    identify(&mut findings, facts);

    let Some(policy) = &records.policy else {
        return set_repeats_aside(Judged { findings, profiles, gaps, ..Judged::default() });
    };
    gaps.extend(guards::unmatched_rules(
        &policy.content,
        setup,
        selection.is_narrowed() || selection.owner.is_some(),
    ));
    let has_unread_file = setup.gaps.iter().any(|gap| gap.server.is_none() && gap.kind == GapKind::Failed);
    let rules: Vec<_> = mcpwarrant_rules::all().collect();
    let coverage = Coverage { setup, is_narrowed: selection.is_narrowed() || has_unread_file, rules: &rules };
    let mut stale = policy.content.stale(&findings, &coverage, policy.source, facts.today);
    identify(&mut stale, facts);
    set_repeats_aside(Judged { profiles, gaps, ..apply_policy(facts, findings, stale) })
}

/// Takes out each finding that repeats a flaw, unless it is more severe. This comes after the policy, so that an
/// exception for such a finding does not become stale when the code is read.
fn set_repeats_aside(mut judged: Judged) -> Judged {
    let mut flaws = HashMap::<_, Vec<_>>::new();
    for finding in &judged.findings {
        if let Some(act) = Act::reported_by(finding.rule.id) {
            flaws
                .entry((finding.server, act))
                .or_default()
                .push((finding.severity, finding.accepted.clone()));
        }
    }
    let flaws_of = |finding: &Finding| flaws.get(&(finding.server, finding.repeats?));
    let is_covered = |finding: &mut Finding| {
        let covers = |(severity, _): &(Severity, _)| finding.severity <= Severity::Medium.max(*severity);
        flaws_of(finding).is_some_and(|flaws| flaws.iter().any(covers))
    };
    judged.repeats = judged.findings.extract_if(.., is_covered).collect();
    // An exception for each of the flaws is also one for the power that they give.
    for repeat in judged.repeats.iter_mut().filter(|repeat| repeat.accepted.is_none()) {
        let accepted = flaws_of(repeat).into_iter().flatten().map(|(_, accepted)| accepted.clone());
        repeat.accepted = accepted.reduce(Option::and).flatten();
    }
    judged
}

/// Applies the policy to findings that do not come from the rules, such as those of probes.
pub(crate) fn judge_given(facts: &Facts<'_>, mut findings: Vec<Finding>) -> Judged {
    identify(&mut findings, facts);
    apply_policy(facts, findings, Vec::new())
}

/// Applies exceptions and severities. The `stale` findings report outdated exceptions, and no exception covers them.
fn apply_policy(facts: &Facts<'_>, mut findings: Vec<Finding>, stale: Vec<Finding>) -> Judged {
    let lowered = facts.records.policy.as_ref().map_or(0, |policy| {
        let may_excuse = |finding: &Finding| policy.may_excuse(facts.setup.scope_of(finding));
        policy.content.accept(&mut findings, facts.today, may_excuse);
        findings.extend(stale);
        policy.content.rate(&mut findings, may_excuse)
    });
    Judged { findings, lowered, ..Judged::default() }
}

/// Returns a finding if the approval in `pin` no longer holds.
fn lapse(facts: &Facts<'_>, pin: &Pin, now: &Observed<'_>, drift: &[Finding]) -> Option<Finding> {
    let approval = pin.approval.as_ref()?;
    let changed = drift.first().map(|finding| match finding.rule.id {
        RuleId::CATALOG_DRIFT => "its catalog has changed",
        RuleId::SCOPE_DRIFT => "its scopes have changed",
        _ => "its launch has changed",
    });
    let scopes = facts.scopes.get(&now.id).map(Vec::as_slice);
    let no_longer_asks = (now.server.is_unprompted() && !approval.unprompted)
        .then_some("its calls are now approved automatically");
    let why = changed.or(no_longer_asks).or_else(|| pin.lapse(scopes, facts.today))?;
    let message = format!("the approval of `{}`, of {}, has lapsed: {why}", now.name, approval.reviewed);
    Some(mcpwarrant_policy::LAPSED.finding(now.server.place, message).evidence(why).server(now.id))
}

/// Compares each server with its pin, and reports the differences, the lapsed approvals and the missing pins.
fn drift(
    facts: &Facts<'_>,
    findings: &[Finding],
    profiles: &[Vec<Profile>],
    must_be_pinned: MustBePinned,
) -> Vec<Finding> {
    let redactor = secrets_worth_hiding(&facts.setup.secrets);
    let mut by_server: HashMap<_, Vec<_>> = HashMap::new();
    findings.iter().for_each(|finding| by_server.entry(finding.server).or_default().push(finding));
    let of_server = |(id, server): (ServerId, &Server)| {
        // A lockfile named with `--lockfile` is not expected to contain the user's own servers.
        let is_expected = must_be_pinned == MustBePinned::All
            || server.scope == Scope::Project
            || (server.scope != Scope::Direct && facts.records.user.is_some());
        match facts.pin_of(id, profiles, &redactor) {
            Some((now, Some(pin))) => {
                let mut drift =
                    mcpwarrant_policy::drift(pin, &now, by_server.get(&Some(id)).map_or(&[], Vec::as_slice));
                drift.extend(lapse(facts, pin, &now, &drift));
                drift
            }
            Some((now, None)) if is_expected && !matches!(server.connection, Connection::Described(_)) => {
                vec![mcpwarrant_policy::not_pinned(&now)]
            }
            _ => Vec::new(),
        }
    };
    let is_comparable =
        |server: &Server| !server.disabled && !server.code.as_ref().is_some_and(|code| code.gives_catalog);
    facts.setup.servers().filter(|(_, server)| is_comparable(server)).flat_map(of_server).collect()
}

/// Compares each extension with its pin, and reports the differences, the lapsed approvals and the missing pins.
fn extension_drift(facts: &Facts<'_>, must_be_pinned: MustBePinned) -> Vec<Finding> {
    let (redactor, mut findings) = (secrets_worth_hiding(&facts.setup.secrets), Vec::new());
    for (id, extension) in facts.setup.extensions() {
        let lock = facts
            .records
            .lockfile_of(extension.main.scope)
            .filter(|lock| lock.content.extensions().is_some());
        let Some(lock) = lock else { continue };
        let now = facts.observe_extension(extension, lock, &redactor);
        let Some(pin) = lock.content.extension(&now.file()) else {
            let is_expected = now.has_content() && facts.should_be_pinned(extension, must_be_pinned);
            findings.extend(is_expected.then(|| mcpwarrant_policy::extension_not_pinned(&now).extension(id)));
            continue;
        };
        let drift = mcpwarrant_policy::extension_drift(pin, &now);
        let why = drift.as_ref().map(|_| "it has changed").or_else(|| pin.lapse(facts.today));
        let lapse = pin.approval.as_ref().zip(why).map(|(approval, why)| {
            let message =
                format!("the approval of {}, of {}, has lapsed: {why}", extension.label(), approval.reviewed);
            mcpwarrant_policy::LAPSED.finding(extension.place, message).evidence(why)
        });
        findings.extend(drift.into_iter().chain(lapse).map(|finding| finding.extension(id)));
    }
    findings
}

/// Names the extensions that a lockfile from before their time does not cover.
fn never_pinned(facts: &Facts<'_>, must_be_pinned: MustBePinned) -> Vec<Gap> {
    let redactor = secrets_worth_hiding(&facts.setup.secrets);
    let old = facts.records.lockfiles().filter(|lock| lock.content.extensions().is_none());
    let gap_of = |lock: &crate::records::LoadedLockfile| {
        let is_its = |scope| facts.records.lockfile_of(scope).is_some_and(|own| own.path == lock.path);
        let own = facts.setup.extensions.iter().filter(|extension| {
            is_its(extension.main.scope) && facts.should_be_pinned(extension, must_be_pinned)
        });
        let own = own.filter(|extension| facts.observe_extension(extension, lock, &redactor).has_content());
        let names = Vec::from_iter(own.map(|extension| extension.selector()));
        let reason =
            || format!("not pinned, so a change is not seen: {}; `pin` adds them", listed(&names, 4));
        (!names.is_empty()).then(|| Gap::skipped(Cause::NotRead, reason()).in_file(&lock.path))
    };
    old.filter_map(gap_of).collect()
}
