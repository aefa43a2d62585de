//! Turns facts and findings into a report, in which places have line numbers, secrets are masked and the order is fixed.

mod extensions;
mod locate;
mod not_checked;

use std::cmp::Reverse;
use std::collections::HashMap;

use locate::Located;
use mcpwarrant_model::report::{self, CommandResult, Location, Outcome, Report};
use mcpwarrant_model::{
    Connection, Definition, Finding, Gap, GapKind, Part, Place, Profile, Redactor, Server, ServerId, Setup,
    Severity, Started, Threshold, Transport,
};

use crate::facts::Facts;
use crate::fingerprint::{anchor, order};
use crate::judge::Judged;
use crate::paths::Paths;

/// The lowest severity that fails a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct FailOn {
    /// With `None`, no finding fails the run.
    least: Option<Severity>,
    is_from_policy: bool,
}

impl FailOn {
    /// The flag wins over the policy. With neither, a high finding fails the run.
    pub(crate) fn flag_or_policy(flag: Option<Threshold>, facts: &Facts<'_>) -> Self {
        let from_policy = facts.records.policy.as_ref().and_then(|policy| policy.content.fail_on);
        let least = flag.or(from_policy).unwrap_or(Threshold::High).severity();
        Self { least, is_from_policy: flag.is_none() && from_policy.is_some() }
    }

    pub(crate) fn exactly(threshold: Threshold) -> Self {
        Self { least: threshold.severity(), is_from_policy: false }
    }
}

/// Masks and locates the facts and findings of a run. `result` makes the part that only this command has.
pub(crate) fn report(
    facts: &Facts<'_>,
    judged: &Judged,
    threshold: FailOn,
    result: impl FnOnce(&Publisher<'_>) -> CommandResult,
) -> Report {
    let Facts { setup, advisories, records, .. } = facts;
    let (findings, redactor, fail_on) = (&judged.findings, Redactor::new(&setup.secrets), threshold.least);
    let profiles = |id: ServerId| judged.profiles.get(id.0).map_or(&[][..], Vec::as_slice);
    let publisher = Publisher { setup, redactor: &redactor, paths: Paths::new(facts, &redactor) };
    let result = result(&publisher);
    let fails = |finding: &Finding| {
        finding.accepted.is_none() && fail_on.is_some_and(|least| finding.severity >= least)
    };
    let outcome = if setup.gaps.iter().chain(&judged.gaps).any(|gap| gap.kind == GapKind::Failed) {
        Outcome::Incomplete
    } else if findings.iter().any(fails) || !result.diagnoses().is_empty() {
        Outcome::Failed
    } else {
        Outcome::Passed
    };
    let is_listed = |name: &&String| {
        setup.servers.iter().any(|server| server.name == **name && server.listing.catalog.is_some())
    };
    let policy = records.policy.as_ref().map(|policy| report::Policy {
        file: publisher.paths.of(&policy.path),
        lowered: judged.lowered,
        corrected: setup.corrections.iter().map(|correction| &correction.server).filter(is_listed).count(),
        sets_fail_on: threshold.is_from_policy,
    });
    let files = setup.files.iter().filter_map(|file| {
        let (client, client_name) = file.client.map(|client| (client.id, client.name)).unzip();
        Some(report::File {
            path: publisher.paths.of_source(file.source)?,
            client,
            scope: file.scope,
            client_name,
        })
    });
    let mut gaps: Vec<_> = setup.gaps.iter().chain(&judged.gaps).collect();
    gaps.sort_by_key(|gap| gap.server);
    let not_checked = not_checked::summary(setup, &judged.gaps, result.probes());
    let is_review = matches!(result, CommandResult::Review(_) | CommandResult::Approve(..));
    let extensions = publisher.extensions(is_review.then_some(findings));
    let model = facts.selection.judge.as_ref();
    Report {
        version: env!("CARGO_PKG_VERSION"),
        outcome,
        fail_on,
        advisories: report::Advisories {
            date: mcpwarrant_rules::BUILT_IN_DATE,
            is_stale: is_stale(mcpwarrant_rules::BUILT_IN_DATE, facts.today),
            added: advisories.added(),
        },
        policy,
        lockfiles: records.lockfiles().map(|lock| publisher.paths.of(&lock.path)).collect(),
        judge: model
            .map(|model| report::Judge { model: redactor.clean(&model.name), definitions: facts.opinions }),
        files: files.collect(),
        servers: setup.servers().map(|(id, server)| publisher.server(server, profiles(id))).collect(),
        extensions,
        findings: publisher.findings(findings),
        gaps: gaps.into_iter().map(|gap| publisher.gap(gap)).collect(),
        not_checked: not_checked.iter().map(|words| redactor.clean(words)).collect(),
        inputs: facts.inputs().map(Into::into).collect(),
        result,
    }
}

/// Converts each part of the facts to its masked form in a report.
pub(crate) struct Publisher<'a> {
    setup: &'a Setup,
    pub redactor: &'a Redactor,
    pub paths: Paths<'a>,
}

impl Publisher<'_> {
    fn server(&self, server: &Server, profiles: &[Profile]) -> report::Server {
        let clean = |text: &str| self.redactor.clean(text);
        let catalog = server.listing.catalog.as_ref();
        let program =
            if let Connection::Command(command) = &server.connection { command.words.first() } else { None };
        // A command has a URL if it is a bridge. A stdio server that is only described has none to show.
        let shows_url = program.is_some() || server.transport() != Some(Transport::Stdio);
        let tool = |(tool, profile): (Definition<'_>, &Profile)| report::Tool {
            name: clean(tool.name()),
            class: profile.class,
            traits: profile.traits.clone(),
            guess: profile.is_guess,
        };
        report::Server {
            name: clean(&server.name),
            client: server.client.map(|client| client.id),
            file: self.paths.of_source(server.place.source),
            scope: server.scope,
            plugin: server.plugin.as_ref().map(|plugin| clean(&plugin.id)),
            transport: server.transport(),
            disabled: server.disabled,
            package: server.launch.package().map(|package| report::Package {
                ecosystem: package.ecosystem,
                name: clean(&package.name),
                version: package.version.as_deref().map(clean),
            }),
            url: server.launch.endpoints.first().filter(|_| shows_url).map(|url| clean(&url.text)),
            guard: server.guard.as_ref().map(|guard| report::Guard {
                state: match (&guard.enforced, guard.only_records && !guard.is_missing) {
                    (Some(_), _) => "guarded",
                    (None, true) => "monitored",
                    (None, false) => "guard-broken",
                },
                does: guard.words(),
                confined: server.is_confined(),
            }),
            sandbox: server.listing.started.as_ref().map(|started| match started {
                Started::Unconfined => report::Sandbox::default(),
                Started::Confined(sandbox) => report::Sandbox {
                    backend: Some(sandbox.backend),
                    protections: sandbox.protections.clone(),
                    decoys_read: sandbox.decoys.iter().map(|decoy| decoy.path).collect(),
                    hosts_reached: sandbox.reached.iter().map(|host| clean(host)).collect(),
                    hosts_blocked: sandbox
                        .sees_hosts
                        .then(|| sandbox.blocked.iter().map(|host| clean(host)).collect()),
                },
            }),
            source: server.code.as_ref().map(|code| report::SourceRead {
                files: code.files,
                handlers: code.handlers,
                dependencies: code.dependencies.len(),
                gives_tools: code.gives_catalog,
                tools_not_followed: code.not_followed.iter().map(|name| clean(name)).collect(),
            }),
            command: program.map(|program| clean(&program.text)),
            protocol_version: catalog.and_then(|catalog| catalog.body().str_at("protocolVersion")).map(clean),
            tools: catalog
                .filter(|catalog| catalog.has(Part::Tool))
                .map(|catalog| catalog.definitions(Part::Tool).zip(profiles).map(tool).collect()),
        }
    }

    pub(crate) fn diagnosis(&self, diagnosis: &mcpwarrant_model::Diagnosis) -> report::Diagnosis {
        let (clean, server) =
            (|text: &str| self.redactor.clean(text), diagnosis.server.map(|id| self.setup.server(id)));
        let own_file = diagnosis.file.as_deref().map(|path| self.paths.of(path));
        report::Diagnosis {
            server: server.map(|server| clean(&server.name)),
            file: own_file.or_else(|| self.paths.of_source(server?.place.source)),
            cause: diagnosis.cause,
            summary: clean(&diagnosis.summary),
            evidence: diagnosis.evidence.iter().map(|line| clean(line)).collect(),
            fix: clean(&diagnosis.fix),
            widens_permissions: diagnosis.widens,
        }
    }

    fn gap(&self, gap: &Gap) -> report::Gap {
        let server = gap.server.map(|id| self.setup.server(id));
        let own_file = gap.file.as_deref().map(|path| self.paths.of(path));
        report::Gap {
            server: server.map(|server| self.redactor.clean(&server.name)),
            file: own_file.or_else(|| self.paths.of_source(server?.place.source)),
            kind: gap.kind,
            cause: gap.cause,
            reason: self.redactor.clean(&gap.reason),
        }
    }

    fn findings(&self, findings: &[Finding]) -> Vec<report::Finding> {
        let mut findings: Vec<_> = findings.iter().collect();
        findings.sort_by_key(|finding| {
            (finding.accepted.is_some(), Reverse(finding.severity), finding.drift, order(finding, self.setup))
        });
        let places = findings.iter().flat_map(|finding| {
            [finding.place, anchor(finding, self.setup)]
                .into_iter()
                .chain(finding.flow.iter().map(|step| step.place))
        });
        let located = locate::all(places.collect(), self.setup, self.redactor);
        findings.into_iter().map(|finding| self.finding(finding, &located)).collect()
    }

    fn finding(&self, finding: &Finding, located: &HashMap<Place, Located>) -> report::Finding {
        let clean = |text: &str| self.redactor.clean(text);
        let server = finding.server.map(|id| self.setup.server(id));
        let locate = |place: Place| {
            let (line, column) = located.get(&place).and_then(|found| found.position).unzip();
            Location { file: self.paths.of_source(place.source), line, column, pointer: None }
        };
        let exact = located.get(&finding.place);
        let pointer = exact.and_then(|found| found.pointer.as_deref()).map(clean);
        let location = Location { pointer, ..locate(anchor(finding, self.setup)) };
        let reveal = |text: &Option<String>| text.as_deref().map(|text| self.redactor.reveal(text));
        let changes = finding.changes.iter().map(|change| report::Change {
            field: self.redactor.reveal(&change.field),
            old: reveal(&change.old),
            new: reveal(&change.new),
            authority: change.authority,
        });
        let step = |step: &mcpwarrant_model::FlowStep| report::FlowStep {
            location: locate(step.place),
            function: Some(&*step.function).filter(|name| !name.is_empty()).map(clean),
            message: clean(&step.what),
        };
        report::Finding {
            flow: finding.flow.iter().map(step).collect(),
            rule: finding.rule.id,
            family: finding.rule.family.code,
            owasp: finding.rule.owasp,
            severity: finding.severity,
            confidence: finding.confidence,
            server: server.map(|server| clean(&server.name)),
            tool: finding.tool.as_deref().map(clean),
            location,
            message: clean(&finding.message),
            evidence: clean(&finding.evidence),
            fix: clean(&finding.fix),
            fingerprint: finding.fingerprint.clone(),
            accepted: finding.accepted.as_ref().map(|accepted| report::Acceptance {
                reason: clean(&accepted.reason),
                expires: accepted.expires.as_deref().map(clean),
            }),
            drift: finding.drift,
            changes: changes.collect(),
            proof: finding.proof.clone(),
            server_index: finding.server.map(|id| id.0),
            extension: finding.extension.map(|id| clean(&self.setup.extension(id).selector())),
            extension_index: finding.extension.map(|id| id.0),
            info: finding.rule,
            snippet: exact.and_then(|found| found.snippet.clone()),
        }
    }
}

/// Whether advisories up to `date` are over 90 days old.
fn is_stale(date: &str, today: jiff::civil::Date) -> bool {
    date.parse::<jiff::civil::Date>().is_ok_and(|date| (today - date).get_days() > 90)
}

#[cfg(test)]
mod tests {
    #[test]
    fn advisories_are_stale_from_their_91st_day() {
        let on = |day| super::is_stale("2026-01-01", jiff::civil::date(2026, 4, day));
        assert_eq!((on(1), on(2)), (false, true));
    }
}
