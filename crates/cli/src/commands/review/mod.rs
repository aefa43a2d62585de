//! `review` gathers the evidence about each server and extension, and decides: approve, approve with fixes, or block.

mod evidence;

use std::path::PathBuf;

use anyhow::Result;
use mcpwarrant_clients::Host;
use mcpwarrant_model::report::{CommandResult, Outcome, Report, ReviewResult};
use mcpwarrant_model::review::Decision;
use mcpwarrant_model::{Connection, Gap, GapKind, Redactor, Scope, Server, ServerId};
use mcpwarrant_policy::{Access, Answers, ReviewInput};

use crate::facts::{Facts, access, code, guards, listing, opinion, pins};
use crate::files::shown;
use crate::flags::reporting::ReportFlags;
use crate::flags::selection::{CodeFlags, ModelFlags, ServerFlags};
use crate::judge::{Judged, MustBePinned, judge};
use crate::publish::{self, FailOn};
use crate::sandboxing::proposal;
use crate::selection::{Choice, Selection};
use crate::target::Target;

/// The flags that add evidence to a review.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct EvidenceFlags {
    /// Include the results that `probe --evidence` saved in this file; can be repeated
    #[arg(long, value_name = "FILE")]
    probes: Vec<PathBuf>,

    #[command(flatten)]
    code: CodeFlags,

    #[command(flatten)]
    judge: ModelFlags,
}

impl EvidenceFlags {
    /// Applies the flags to `selection`, and returns the files of `--probes`.
    pub(super) fn add_to(self, selection: &mut Selection) -> Vec<PathBuf> {
        self.code.add_to(selection);
        selection.judge = self.judge.model();
        self.probes
    }
}

#[derive(clap::Args)]
#[command(mut_arg("verbose", |flag| flag.help("Show each review in full, instead of its summary")))]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: ReportFlags,

    #[command(flatten)]
    evidence: EvidenceFlags,

    /// Test whether the model obeys an instruction planted in a made-up tool result; no real tool is called
    #[arg(long, requires = "judge", help_heading = crate::flags::selection::MODEL)]
    rehearse: bool,

    /// Compare every server with this lockfile [default: the nearest mcpwarrant.lock, and your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    #[command(flatten)]
    selection: ServerFlags,
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let lockfile = arguments.lockfile.map_or(Choice::Nearest, Choice::Named);
    let mut selection = Selection { extensions: true, lockfile, ..arguments.selection.into() };
    let probes = arguments.evidence.add_to(&mut selection);
    arguments.reporting.write(&review(&selection, &probes, arguments.rehearse, host)?)
}

pub(super) fn review(
    selection: &Selection,
    probes: &[PathBuf],
    rehearses: bool,
    host: &Host,
) -> Result<Report> {
    let facts = Facts::read(selection, host)?;
    let facts = listing::list_servers(&facts, selection.connect)?.add_to(facts);
    Ok(decide(facts, probes, rehearses)?.report(CommandResult::Review))
}

/// The decisions of a review, and the facts and findings that they rest on.
pub(super) struct Reviewed<'a> {
    pub facts: Facts<'a>,
    pub judged: Judged,
    pub result: ReviewResult,
    /// The credentials and scopes of each server.
    pub access: Vec<Access>,
    probe_files: &'a [PathBuf],
}

impl Reviewed<'_> {
    pub(super) fn report(&self, result: impl FnOnce(ReviewResult) -> CommandResult) -> Report {
        let mut report =
            publish::report(&self.facts, &self.judged, FailOn::default(), |_| result(self.result.clone()));
        report.inputs.extend(self.probe_files.iter().map(|path| self.facts.host.absolute(path)));
        if self.result.decisions.iter().any(|review| review.decision == Decision::Undecided) {
            report.outcome = Outcome::Incomplete;
        } else if report.outcome == Outcome::Passed && report.worst_decision() == Some(Decision::Block) {
            report.outcome = Outcome::Failed;
        }
        report
    }
}

/// Gathers the rest of the facts about servers that have been listed, and decides on each.
pub(super) fn decide<'a>(
    facts: Facts<'a>,
    probe_files: &'a [PathBuf],
    rehearses: bool,
) -> Result<Reviewed<'a>> {
    let facts = code::add_started(code::add(facts)?)?;
    let (facts, probed) = evidence::add(facts, probe_files)?;
    let access = access::gather(&facts)?;
    let facts = pins::add(opinion::add(facts)?, false);
    let mut judged = judge(&facts, Some(MustBePinned::Configured));
    let outline = mcpwarrant_rules::outline(&facts.setup, &facts.advisories);

    let setup = &facts.setup;
    let (redactor, no_answers) = (Redactor::new(&setup.secrets), Answers::default());
    let review = |(id, server): (ServerId, &Server)| {
        // A policy or an advisory that could not be read may have been about any server.
        let affects_it = |gap: &Gap| gap.kind == GapKind::Failed && gap.server.is_none_or(|own| own == id);
        let dossier = ReviewInput {
            id,
            server,
            target: target_of(server, &facts, &redactor),
            tools: &outline.tools[id.0],
            findings: judged
                .findings
                .iter()
                .chain(&judged.repeats)
                .filter(|finding| finding.server == Some(id))
                .collect(),
            is_whole: !setup.gaps.iter().any(affects_it),
            is_pinned: facts.pin_of(id, &[], &redactor).is_some_and(|(_, pin)| pin.is_some()),
            in_production: outline.in_production[id.0],
            access: &access[id.0],
            probes: &probed[id.0].verdicts,
            notes: &probed[id.0].notes,
            answers: facts.records.answers(server).unwrap_or(&no_answers),
            proposed_sandbox: guards::table_of(server, setup, facts.host)
                .filter(|_| server.sandbox().is_none())
                .and_then(|table| proposal::propose(server, &outline.tools[id.0], setup, &table).ok()),
        };
        mcpwarrant_policy::weigh(&dossier, &redactor)
    };
    let decisions: Vec<_> = setup.servers().filter(|(_, server)| !server.disabled).map(review).collect();
    let mut agents: Vec<_> = outline
        .agents
        .iter()
        .map(|team| mcpwarrant_policy::decide_agent(team, &outline, &decisions, &judged.findings, &redactor))
        .collect();
    // The rehearsal comes after the decisions, because it must not change any of them.
    if rehearses {
        let (rehearsals, gaps) = opinion::rehearse(&facts, &outline)?;
        judged.gaps.extend(gaps);
        agents.iter_mut().zip(rehearsals).for_each(|(agent, rehearsal)| agent.rehearsal = rehearsal);
    }
    Ok(Reviewed { facts, judged, result: ReviewResult { decisions, agents }, access, probe_files })
}

/// Returns the arguments that would select `server` on a command line.
fn target_of(server: &Server, facts: &Facts<'_>, redactor: &Redactor) -> String {
    let quoted = |word: &str| match word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@:=".contains(c)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    // Secrets are masked first, because quoting could keep one from being recognised.
    let words =
        Vec::from_iter(server.connection.words().iter().map(|word| quoted(&redactor.mask(&word.text))))
            .join(" ");
    let file =
        facts.setup.source(server.place.source).origin.path().map(|path| quoted(&shown(path, facts.host)));
    let is_package = facts.selection.targets.iter().any(|target| matches!(target, Target::Package(_)));
    match (server.scope, &server.connection, server.launch.package()) {
        (Scope::Direct, Connection::Command(_), Some(package)) if is_package => {
            let registry = if package.ecosystem == mcpwarrant_model::Ecosystem::Npm { "npm" } else { "pypi" };
            quoted(&format!("{registry}:{}", package.spec.text))
        }
        (Scope::Direct, Connection::Command(_), _) => format!("-- {words}"),
        (Scope::Direct, Connection::Endpoint(_), _) => words,
        (Scope::Direct, ..) => file.unwrap_or_default(),
        _ => format!("{} --server={}", file.unwrap_or_default(), quoted(&server.name)),
    }
}
