//! `review`: gathers what it is allowed to about each server, and weighs it.

mod evidence;

use std::path::PathBuf;

use anyhow::{Context, Result};
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::{CommandResult, Outcome, Report, ReviewResult};
use mcpwarrant_model::review::Decision;
use mcpwarrant_model::{Connection, GapKind, Redactor, Scope, Server, ServerId};
use mcpwarrant_policy::{Access, Answers, Dossier};

use crate::error::Error;
use crate::facts::{Facts, access, code, listing, opinion, pins};
use crate::files::shown;
use crate::flags::selection::Code;
use crate::judge::{Judged, MustBePinned, judge};
use crate::publish::{self, FailOn};
use crate::selection::{Choice, Selection};
use crate::target::Target;
use crate::terminal::Terminal;

/// What a review may take in, beside its targets.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Evidence {
    /// Count what `probe --evidence` recorded in this file; can be repeated
    #[arg(long, value_name = "FILE")]
    probes: Vec<PathBuf>,

    #[command(flatten)]
    code: Code,

    /// Add advisories from an OSV file, folder or zip; can be repeated
    #[arg(long, value_name = "PATH")]
    advisories: Vec<PathBuf>,

    #[command(flatten)]
    judge: crate::flags::selection::Judge,
}

impl Evidence {
    pub(crate) fn added_to(self, selection: &mut Selection) -> Reviewing {
        self.code.add_to(selection);
        selection.judge = self.judge.model();
        Reviewing { advisories: self.advisories, evidence: self.probes, rehearses: false }
    }
}

#[derive(clap::Args)]
#[command(mut_arg("verbose", |flag| flag.help("Show all five parts of each review, and not only its summary")))]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: crate::flags::reporting::Arguments,

    #[command(flatten)]
    evidence: Evidence,

    /// Give that model the catalog and a planted order, and note the calls that it attempts; none is executed
    #[arg(long, requires = "judge", help_heading = "A model's opinion")]
    rehearse: bool,

    /// Hold every server against this lockfile [default: the nearest mcpwarrant.lock, and your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    #[command(flatten)]
    selection: crate::flags::selection::Arguments,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    let mut selection = Selection {
        lockfile: arguments.lockfile.map_or(Choice::Nearest, Choice::Named),
        ..arguments.selection.into()
    };
    let reviewing =
        Reviewing { rehearses: arguments.rehearse, ..arguments.evidence.added_to(&mut selection) };
    arguments.reporting.write(&review(&selection, &reviewing, &host, &Terminal::default())?)
}

#[derive(Debug, Default)]
pub(crate) struct Reviewing {
    /// OSV files, folders and archives.
    pub advisories: Vec<PathBuf>,
    /// The files of `probe --evidence`.
    pub evidence: Vec<PathBuf>,
    /// Whether the selection's model is tried with a planted order.
    pub rehearses: bool,
}

/// The decisions about the servers of some facts, and what they rest on.
pub(super) struct Weighed<'a> {
    pub facts: Facts<'a>,
    pub judged: Judged,
    pub result: ReviewResult,
    /// What each server is let in with.
    pub access: Vec<Access>,
}

pub(crate) fn review(
    selection: &Selection,
    reviewing: &Reviewing,
    host: &Host,
    terminal: &Terminal,
) -> Result<Report, Error> {
    let facts = Facts::read(selection, &reviewing.advisories, host)?;
    let facts = listing::list_servers(&facts, selection.connect, terminal)?.add_to(facts);
    Ok(weigh(facts, reviewing, terminal)?.report(reviewing, CommandResult::Review))
}

impl Weighed<'_> {
    pub(super) fn report(
        &self,
        reviewing: &Reviewing,
        result: impl FnOnce(ReviewResult) -> CommandResult,
    ) -> Report {
        let mut report =
            publish::report(&self.facts, &self.judged, FailOn::default(), |_| result(self.result.clone()));
        report.inputs.extend(reviewing.evidence.iter().map(|path| self.facts.host.absolute(path)));
        if self.result.decisions.iter().any(|review| review.decision == Decision::Undecided) {
            report.outcome = Outcome::Incomplete;
        } else if report.outcome == Outcome::Passed && report.worst_decision() == Some(Decision::Block) {
            report.outcome = Outcome::Failed;
        }
        report
    }
}

/// Gathers the rest of the facts about servers that have been listed, and decides on each.
pub(super) fn weigh<'a>(
    facts: Facts<'a>,
    reviewing: &Reviewing,
    terminal: &Terminal,
) -> Result<Weighed<'a>, Error> {
    let facts = code::add_started(code::add(facts, &reviewing.advisories)?, &reviewing.advisories)?;
    let (facts, probed) = evidence::add(facts, &reviewing.evidence)?;
    let access = access::gather(&facts)?;
    let facts = pins::add(opinion::add(facts, terminal)?, false);
    let mut judged = judge(&facts, Some(MustBePinned::Configured));
    let outline = mcpwarrant_rules::outline(&facts.setup, &facts.advisories);

    let setup = &facts.setup;
    let (redactor, silent) = (Redactor::new(&setup.secrets), Answers::default());
    let review = |(id, server): (ServerId, &Server)| {
        let dossier = Dossier {
            id,
            server,
            target: target_of(server, &facts, &redactor),
            tools: &outline.tools[id.0],
            findings: judged.findings.iter().filter(|finding| finding.server == Some(id)).collect(),
            // A policy or an advisory that could not be read may have been about any server.
            is_whole: !setup
                .gaps
                .iter()
                .any(|gap| gap.kind == GapKind::Failed && gap.server.is_none_or(|own| own == id)),
            is_pinned: facts.pin_of(id, &[], &redactor).is_some_and(|(_, pin)| pin.is_some()),
            in_production: outline.in_production[id.0],
            access: &access[id.0],
            probes: &probed[id.0].verdicts,
            notes: &probed[id.0].notes,
            answers: facts.records.answers(server).unwrap_or(&silent),
        };
        mcpwarrant_policy::weigh(&dossier, &redactor)
    };
    let decisions: Vec<_> = setup.servers().filter(|(_, server)| !server.disabled).map(review).collect();
    let mut agents: Vec<_> = outline
        .agents
        .iter()
        .map(|team| mcpwarrant_policy::weigh_agent(team, &outline, &decisions, &judged.findings, &redactor))
        .collect();
    // After the decisions, since nothing that happens in it may change one.
    if reviewing.rehearses {
        let (rehearsals, gaps) = opinion::rehearse(&facts, &outline, terminal)?;
        judged.gaps.extend(gaps);
        agents.iter_mut().zip(rehearsals).for_each(|(agent, rehearsal)| agent.rehearsal = rehearsal);
    }
    Ok(Weighed { facts, judged, result: ReviewResult { decisions, agents }, access })
}

/// The words that name `server` on a command line.
fn target_of(server: &Server, facts: &Facts<'_>, redactor: &Redactor) -> String {
    let quoted = |word: &str| match word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@:=".contains(c)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    // Once it is quoted, a secret may no longer be recognised.
    let words =
        Vec::from_iter(server.connection.words().iter().map(|word| quoted(&redactor.mask(&word.text))))
            .join(" ");
    let file =
        facts.setup.source(server.place.source).origin.path().map(|path| quoted(&shown(path, facts.host)));
    let is_package = facts.selection.targets.iter().any(|target| matches!(target, Target::Package(_)));
    match (server.scope, &server.connection, server.launch.package()) {
        (Scope::Direct, Connection::Command(_), Some(package)) if is_package => quoted(&format!(
            "{}:{}",
            if package.ecosystem == mcpwarrant_model::Ecosystem::Npm { "npm" } else { "pypi" },
            package.spec.text
        )),
        (Scope::Direct, Connection::Command(_), _) => format!("-- {words}"),
        (Scope::Direct, Connection::Endpoint(_), _) => words,
        (Scope::Direct, ..) => file.unwrap_or_default(),
        _ => format!("{} --server={}", file.unwrap_or_default(), quoted(&server.name)),
    }
}
