//! `doctor`: why a server does not start or connect. It goes from the config, to the launch, to trial starts.

mod exchange;
mod exits;
mod launch;
mod loading;
mod remote;
mod trial;
mod windows;

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use mcpwarrant_clients::{Habits, Host, Resolved, Start, resolve_as_client};
use mcpwarrant_model::report::{CommandResult, DoctorResult, Healthy, Outcome, Report};
use mcpwarrant_model::{
    Cause, Connection, Diagnosis, Gap, GapKind, Process, Redactor, Server, ServerId, Started,
};

use crate::credentials::{self, Bearer};
use crate::error::Error;
use crate::facts::{Facts, listing};
use crate::judge::Judged;
use crate::publish::{self, FailOn};
use crate::selection::Selection;
use crate::terminal::Terminal;
use crate::{consent, processes};

#[derive(clap::Args)]
#[command(mut_args = for_doctor)]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: crate::flags::reporting::Arguments,

    #[command(flatten)]
    selection: crate::flags::selection::Arguments,
}

fn for_doctor(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        // Past the usual limit of a client, so that slow can be told from never.
        "timeout" => argument.default_value("90").help("How long each trial waits for an answer"),
        "no_sandbox" => argument.help("Start servers unconfined without asking: all, or those named"),

        "connect" | "allowed_hosts" => argument.hide(true),
        _ => argument,
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    arguments.reporting.write(&doctor(&arguments.selection.into(), &host, &Terminal::default())?)
}

/// Times mean little on a machine that is busy with many starts.
const AT_ONCE: usize = 4;

/// A server as its own client would start it.
struct Case<'a> {
    server: &'a Server,
    habits: Habits,
    host: &'a Host,
    /// How long a trial waits.
    patience: Duration,
}

/// What a healthy server did.
type Verdict = Result<String, Diagnosis>;

impl Case<'_> {
    fn client(&self) -> &'static str {
        self.server.client.map_or("its client", |client| client.name)
    }
}

fn doctor(selection: &Selection, host: &Host, terminal: &Terminal) -> Result<Report, Error> {
    let mut facts = Facts::read(selection, &[], host)?;
    let mut diagnoses = loading::faults(&mut facts.setup, selection);
    // A trial may get the whole environment, and print it.
    let own = host
        .variables
        .iter()
        .filter(|(name, value)| Host::holds_secret(name, value))
        .map(|(_, value)| value.clone());
    facts.setup.secrets.extend(own);

    let (mut cases, mut gaps) = (Vec::new(), Vec::new());
    let mut secrets = facts.setup.secrets.clone();
    for (id, server) in facts.setup.servers() {
        if diagnoses.iter().any(|known| known.server == Some(id)) {
            continue;
        }
        let case = Case { server, habits: Habits::of(server.client), host, patience: selection.timeout };
        match prepare(&case, &facts, &mut secrets, terminal) {
            Ok(Ok(start)) => cases.push((id, case, start)),
            Ok(Err(diagnosis)) => diagnoses.push(Diagnosis { server: Some(id), ..diagnosis }),
            Err(gap) => gaps.push(gap.of(id)),
        }
    }

    let redactor = Redactor::new(&secrets);
    let names: Vec<_> = cases.iter().map(|(_, case, _)| redactor.clean(&case.server.name)).collect();
    terminal.waiting_for(&names.iter().collect::<Vec<_>>());
    let tokens = std::cell::RefCell::new(Vec::new());
    let examine = async |(id, case, start): &(ServerId, Case<'_>, Start)| match start {
        Start::Command(process) => (*id, true, exchange::examine(case, process, &redactor).await),
        Start::Url { url, headers } => {
            let bearer = credentials::bearer(url, headers, None, selection, host).await.ok().flatten();
            tokens.borrow_mut().extend(bearer.iter().flat_map(|bearer| bearer.secrets.clone()));
            (*id, false, remote::examine(case, url, &Bearer::added_to(bearer.as_ref(), headers)).await)
        }
    };
    let verdicts = processes::supervise(
        futures_util::stream::iter(&cases).map(examine).buffered(AT_ONCE).collect::<Vec<_>>(),
    );
    terminal.waiting_for(&[]);

    let mut healthy = Vec::new();
    for (id, is_process, verdict) in verdicts? {
        facts.setup.servers[id.0].listing.started = is_process.then_some(Started::Unconfined);
        match verdict {
            Ok(detail) => healthy.push((id, detail)),
            Err(diagnosis) => diagnoses.push(Diagnosis { server: Some(id), ..diagnosis }),
        }
    }
    diagnoses.sort_by_key(|diagnosis| diagnosis.server);
    facts.setup.secrets = [secrets, tokens.take()].concat();
    facts.setup.gaps.extend(gaps);
    Ok(publish::report(&facts, &Judged::default(), FailOn::default(), |publisher| {
        let clean = |text: &str| publisher.redactor.clean(text);
        let each = healthy.iter().map(|(id, detail)| Healthy {
            server: clean(&facts.setup.server(*id).name),
            detail: clean(detail),
        });
        let diagnoses = diagnoses.iter().map(|diagnosis| publisher.diagnosis(diagnosis)).collect();
        CommandResult::Doctor(DoctorResult { diagnoses, healthy: each.collect() })
    }))
}

/// All that can be told without starting anything, and then the user's consent to go on.
fn prepare(
    case: &Case<'_>,
    facts: &Facts<'_>,
    secrets: &mut Vec<String>,
    terminal: &Terminal,
) -> Result<Result<Start, Diagnosis>, Gap> {
    let (server, selection) = (case.server, facts.selection);
    if matches!(server.connection, Connection::None) {
        return Err(Gap::failed(Cause::Unsupported, "it is a saved catalog, so there is nothing to start"));
    }
    listing::eligible(server, true, facts)?;
    let mut resolved = match resolve_as_client(server, &facts.setup, case.host) {
        Err(gap) if gap.reason.ends_with("which is not set") => {
            let summary = gap.reason.trim_start_matches("not listed: ");
            return Ok(Err(Diagnosis::new(
                "B3",
                summary,
                format!(
                    "set it in the environment that {} starts from, or write the value in the reference's place",
                    case.client()
                ),
            )));
        }
        Err(gap) if gap.cause == Cause::NeedsInput && !selection.is_narrowed() => {
            return Err(Gap { kind: GapKind::Skipped, ..gap });
        }
        resolved => resolved?,
    };
    secrets.extend(resolved.secrets.iter().cloned());
    if let Start::Command(process) = &resolved.start
        && let Some(diagnosis) = launch::fault(case, process)
    {
        return Ok(Err(diagnosis));
    }
    if let Some(refusal) = refusal(server, &resolved, selection) {
        consent::ask(server, &resolved, "unconfined, with your environment", secrets, terminal)
            .unwrap_or(Err(refusal))?;
    }
    let prepared =
        consent::prepare_unconfined(server, &mut resolved, selection, case.host, secrets, terminal);
    secrets.extend(resolved.secrets);
    prepared?;
    Ok(Ok(resolved.start))
}

fn refusal(server: &Server, resolved: &Resolved, selection: &Selection) -> Option<Gap> {
    let is_unasked =
        matches!(resolved.start, Start::Command(Process { .. })) && !selection.may_run_unconfined(server);
    let reason = "not started: doctor runs it unconfined, as its client would; pass --no-sandbox to allow it";
    let unconfined = is_unasked.then(|| Gap::failed(Cause::NoConsent, reason));
    unconfined.or_else(|| consent::outreach(server, resolved, false).filter(|_| !selection.assume_yes))
}
