//! `review`: gathers what it is allowed to about each server, and weighs it.

pub(crate) mod access;
mod approve;
mod evidence;
mod inventory;

use std::path::PathBuf;

pub use approve::{Approving, approve};
pub use inventory::{Stocktaking, inventory};
use mcpwarrant_model::report::{Job, Outcome, Report};
use mcpwarrant_model::review::Decision;
use mcpwarrant_model::{Connection, GapKind, Redactor, Scope, Server, ServerId};
use mcpwarrant_policy::{Access, Answers, Dossier};

use crate::examination::{Examination, Judged, MustBePinned};
use crate::publish::{self, Extras};
use crate::records::shown;
use crate::{Error, Host, Operator, Selection, Target, opinion};

#[derive(Debug, Default)]
pub struct Reviewing {
    /// OSV files, folders and archives.
    pub advisories: Vec<PathBuf>,
    /// The files of `probe --evidence`.
    pub evidence: Vec<PathBuf>,
    /// Whether the selection's model is tried with a planted order.
    pub rehearses: bool,
}

struct Weighed {
    judged: Judged,
    extras: Extras,
    /// For each server.
    access: Vec<Access>,
}

pub fn review(
    selection: &Selection,
    reviewing: &Reviewing,
    host: &Host,
    operator: &dyn Operator,
) -> Result<Report, Error> {
    let mut examination = Examination::collect(selection, &reviewing.advisories, host)?;
    examination.connect(selection.connect, operator)?;
    let weighed = weigh(&mut examination, reviewing, operator)?;
    Ok(publish(&examination, &weighed, reviewing))
}

fn publish(
    examination: &Examination<'_>,
    Weighed { judged, extras, .. }: &Weighed,
    reviewing: &Reviewing,
) -> Report {
    let mut report = publish::report(examination, judged, extras);
    report.inputs.extend(reviewing.evidence.iter().map(|path| examination.host.absolute(path)));
    if report.decisions.iter().any(|review| review.decision == Decision::Undecided) {
        report.outcome = Outcome::Incomplete;
    } else if report.outcome == Outcome::Passed && report.worst_decision() == Some(Decision::Block) {
        report.outcome = Outcome::Failed;
    }
    report
}

fn weigh(
    examination: &mut Examination<'_>,
    reviewing: &Reviewing,
    operator: &dyn Operator,
) -> Result<Weighed, Error> {
    examination.read_code(&reviewing.advisories)?;
    examination.read_started_code(&reviewing.advisories)?;
    let probed = evidence::read(&reviewing.evidence, examination)?;
    let access = access::gather(examination)?;
    opinion::ask_judge(examination, operator)?;
    let judged = examination.judge(Some(MustBePinned::Configured));
    let outline = mcpwarrant_rules::outline(&examination.setup, &examination.advisories);

    let setup = &examination.setup;
    let (redactor, silent) = (Redactor::new(&setup.secrets), Answers::default());
    let review = |(id, server): (ServerId, &Server)| {
        let dossier = Dossier {
            id,
            server,
            target: target_of(server, examination, &redactor),
            tools: &outline.tools[id.0],
            findings: judged.findings.iter().filter(|finding| finding.server == Some(id)).collect(),
            // A policy or an advisory that could not be read may have been about any server.
            is_whole: !setup
                .gaps
                .iter()
                .any(|gap| gap.kind == GapKind::Failed && gap.server.is_none_or(|own| own == id)),
            is_pinned: examination.pin_of(id, &[], &redactor).is_some_and(|(_, pin)| pin.is_some()),
            in_production: outline.in_production[id.0],
            access: &access[id.0],
            probes: &probed[id.0].verdicts,
            notes: &probed[id.0].notes,
            answers: examination.records.answers(server).unwrap_or(&silent),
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
        let rehearsals = opinion::rehearse(examination, &outline, operator)?;
        agents.iter_mut().zip(rehearsals).for_each(|(agent, rehearsal)| agent.rehearsal = rehearsal);
    }
    Ok(Weighed {
        judged,
        extras: Extras { job: Job::Review, decisions, agents, ..Extras::default() },
        access,
    })
}

/// The words that name `server` on a command line.
fn target_of(server: &Server, examination: &Examination<'_>, redactor: &Redactor) -> String {
    let quoted = |word: &str| match word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@:=".contains(c)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    // Once it is quoted, a secret may no longer be recognised.
    let words =
        Vec::from_iter(server.connection.words().iter().map(|word| quoted(&redactor.mask(&word.text))))
            .join(" ");
    let file = examination
        .setup
        .source(server.place.source)
        .origin
        .path()
        .map(|path| quoted(&shown(path, examination.host)));
    let is_package = examination.selection.targets.iter().any(|target| matches!(target, Target::Package(_)));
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
