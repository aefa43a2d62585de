//! Turns a setup and its findings into a report: located, masked and in a fixed order.

mod locate;
mod paths;

use std::cmp::Reverse;
use std::collections::HashMap;

use mcpwarrant_model::report::{self, Location, Outcome, Report};
use mcpwarrant_model::{
    Connection, Finding, Gap, GapKind, Origin, Part, Place, Profile, Redactor, Server, ServerId, Setup,
    Severity, Transport,
};
use mcpwarrant_rules::{Advisories, Judgement};
use sha2::{Digest, Sha256};

use crate::Host;
use locate::Located;
use paths::Paths;

pub(crate) fn report(
    setup: &Setup,
    judgement: &Judgement,
    advisories: &Advisories,
    fail_on: Option<Severity>,
    host: &Host,
) -> Report {
    let (findings, redactor) = (&judgement.findings, Redactor::new(&setup.secrets));
    let profiles = |id: ServerId| judgement.profiles.get(id.0).map_or(&[][..], Vec::as_slice);
    let publisher = Publisher { setup, redactor: &redactor, paths: Paths::new(setup, host, &redactor) };
    let outcome = if setup.gaps.iter().any(|gap| gap.kind == GapKind::Failed) {
        Outcome::Incomplete
    } else if findings.iter().any(|finding| fail_on.is_some_and(|least| finding.severity >= least)) {
        Outcome::Failed
    } else {
        Outcome::Passed
    };
    let files = setup.files.iter().filter_map(|file| {
        let (client, client_name) = file.client.map(|client| (client.id, client.name)).unzip();
        Some(report::File {
            path: publisher.paths.of_source(file.source)?,
            client,
            scope: file.scope,
            client_name,
        })
    });
    let mut gaps: Vec<_> = setup.gaps.iter().collect();
    gaps.sort_by_key(|gap| gap.server);
    Report {
        schema_version: report::SCHEMA_VERSION,
        version: env!("CARGO_PKG_VERSION"),
        outcome,
        fail_on,
        advisories: report::Advisories { date: mcpwarrant_rules::BUILT_IN_DATE, added: advisories.added() },
        files: files.collect(),
        servers: setup.servers().map(|(id, server)| publisher.server(server, profiles(id))).collect(),
        findings: publisher.findings(findings),
        gaps: gaps.into_iter().map(|gap| publisher.gap(gap)).collect(),
        inputs: setup
            .sources
            .iter()
            .filter_map(|source| source.origin.path())
            .chain(setup.gaps.iter().filter_map(|gap| gap.file.as_deref()))
            .map(Into::into)
            .collect(),
    }
}

struct Publisher<'a> {
    setup: &'a Setup,
    redactor: &'a Redactor,
    paths: Paths<'a>,
}

impl Publisher<'_> {
    fn server(&self, server: &Server, profiles: &[Profile]) -> report::Server {
        let clean = |text: &str| self.redactor.clean(text);
        let catalog = server.catalog.as_ref();
        let program =
            if let Connection::Command(command) = &server.connection { command.words.first() } else { None };
        report::Server {
            name: clean(&server.name),
            client: server.client.map(|client| client.id),
            file: self.paths.of_source(server.place.source),
            scope: server.scope,
            transport: server.transport,
            disabled: server.disabled,
            package: server.launch.package().map(|package| report::Package {
                ecosystem: package.ecosystem,
                name: clean(&package.name),
                version: package.version.as_deref().map(clean),
            }),
            url: server
                .launch
                .endpoints
                .first()
                .filter(|_| program.is_some() || server.transport != Some(Transport::Stdio))
                .map(|url| clean(&url.text)),
            command: program.map(|program| clean(&program.text)),
            protocol_version: catalog.and_then(|catalog| catalog.body().str_at("protocolVersion")).map(clean),
            tools: catalog.filter(|catalog| catalog.has(Part::Tool)).map(|catalog| {
                catalog
                    .definitions(Part::Tool)
                    .zip(profiles)
                    .map(|(tool, profile)| report::Tool {
                        name: clean(tool.name()),
                        class: profile.class,
                        traits: profile.traits.clone(),
                    })
                    .collect()
            }),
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
            (Reverse(finding.severity), self.anchor(finding), finding.place, finding.rule.id)
        });
        let places = findings.iter().flat_map(|finding| [finding.place, self.anchor(finding)]);
        let located = locate::all(places.collect(), self.setup, self.redactor);
        let mut seen = HashMap::new();
        let numbered = findings.into_iter().map(|finding| {
            let mut published = self.finding(finding, &located);
            let count =
                seen.entry(published.fingerprint.clone()).and_modify(|count| *count += 1).or_insert(1);
            published.fingerprint = format!("{}:{count}", published.fingerprint);
            published
        });
        numbered.collect()
    }

    /// Where to send the user. What a live server said is in no file, so its entry stands in.
    fn anchor(&self, finding: &Finding) -> Place {
        let is_live = self.setup.source(finding.place.source).origin == Origin::Live;
        finding.server.filter(|_| is_live).map_or(finding.place, |id| self.setup.server(id).place)
    }

    fn finding(&self, finding: &Finding, located: &HashMap<Place, Located>) -> report::Finding {
        let clean = |text: &str| self.redactor.clean(text);
        let server = finding.server.map(|id| self.setup.server(id));
        let (anchor, exact) = (self.anchor(finding), located.get(&finding.place));
        let (line, column) = located.get(&anchor).and_then(|found| found.position).unzip();
        let location = Location {
            file: self.paths.of_source(anchor.source),
            line,
            column,
            pointer: exact.and_then(|found| found.pointer.as_deref()).map(clean),
        };
        let (name, tool) = (server.map(|server| clean(&server.name)), finding.tool.as_deref().map(clean));
        let evidence = clean(&finding.evidence);
        let file = self.paths.stable(anchor.source);
        let fingerprint = digest(&[
            finding.rule.id,
            &file,
            name.as_deref().unwrap_or_default(),
            tool.as_deref().unwrap_or_default(),
            &evidence,
        ]);
        report::Finding {
            rule: finding.rule.id,
            family: finding.rule.family.code,
            owasp: finding.rule.owasp,
            severity: finding.severity,
            confidence: finding.confidence,
            server: name,
            tool,
            location,
            message: clean(&finding.message),
            evidence,
            fix: clean(&finding.fix),
            fingerprint,
            info: finding.rule,
            snippet: exact.and_then(|found| found.snippet.clone()),
        }
    }
}

/// The parts are already masked, so the digest cannot be used to guess a secret.
fn digest(parts: &[&str]) -> String {
    Sha256::digest(parts.join("\n")).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}
