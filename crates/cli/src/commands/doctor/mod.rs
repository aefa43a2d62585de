//! `doctor` finds out why a server does not start or connect. It checks the config, then the command, and then starts
//! the server as its client would. Each diagnosis has a code such as `B3`, whose letter names its group of causes.

mod exchange;
mod exits;
mod launch;
mod loading;
mod remote;
mod sandbox;
mod trial;
mod windows;

use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use mcpwarrant_clients::{Host, Resolved, Start, StartBehavior, resolve_as_client};
use mcpwarrant_model::report::{CommandResult, DoctorResult, Healthy, Outcome};
use mcpwarrant_model::{Cause, Connection, Diagnosis, Gap, GapKind, Redactor, Server, ServerId, Started};

use crate::credentials::{self, Bearer};
use crate::facts::{Facts, listing};
use crate::flags::reporting::ReportFlags;
use crate::flags::selection::ServerFlags;
use crate::judge::Judged;
use crate::publish::{self, FailOn};
use crate::selection::Selection;
use crate::{consent, processes, terminal};

#[derive(clap::Args)]
#[command(mut_args = for_doctor)]
pub(crate) struct Arguments {
    #[command(flatten)]
    reporting: ReportFlags,

    #[command(flatten)]
    selection: ServerFlags,
}

fn for_doctor(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        // This is longer than clients wait, so that a slow server can be told from one that never answers.
        "timeout" => {
            argument.default_value("90").help("How long each attempt to start a server waits for an answer")
        }
        "no_sandbox" => {
            argument.help("Start all servers, or the named ones, without a sandbox and without asking")
        }

        "connect" | "allowed_hosts" => argument.hide(true),
        _ => argument,
    }
}

/// Few servers are started at once, because start-up times mean little on a busy machine.
const MAX_PARALLEL: usize = 4;
const CHECK_ITS_SETTINGS: &str = "that is the server's own error: check its credentials and settings";

/// A server as its own client would start it.
struct Subject<'a> {
    server: &'a Server,
    start_behavior: StartBehavior,
    host: &'a Host,
    /// How long to wait for an answer.
    timeout: Duration,
}

/// A description of what a healthy server did, or the diagnosis of a broken one.
type Health = Result<String, Diagnosis>;

impl Subject<'_> {
    fn client(&self) -> &'static str {
        self.server.client.map_or("its client", |client| client.name)
    }
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let selection = &Selection::from(arguments.selection);
    let mut facts = Facts::read(selection, host)?;
    let mut diagnoses = loading::faults(&mut facts.setup, selection);
    // A server may be retried with the user's whole environment, and may print it.
    let own = host.variables.iter().filter(|(name, value)| Host::holds_secret(name, value));
    facts.setup.secrets.extend(own.map(|(_, value)| value.clone()));

    let (mut subjects, mut gaps) = (Vec::new(), Vec::new());
    let mut secrets = facts.setup.secrets.clone();
    for (id, server) in facts.setup.servers() {
        if diagnoses.iter().any(|known| known.server == Some(id)) {
            continue;
        }
        let subject = Subject {
            server,
            start_behavior: StartBehavior::of(server.client),
            host,
            timeout: selection.timeout,
        };
        match prepare(&subject, &facts, &mut secrets) {
            Ok(Ok(start)) => subjects.push((id, subject, start)),
            Ok(Err(diagnosis)) => diagnoses.push(Diagnosis { server: Some(id), ..diagnosis }),
            Err(gap) => gaps.push(gap.of(id)),
        }
    }

    let redactor = Redactor::new(&secrets);
    let names: Vec<_> = subjects.iter().map(|(_, subject, _)| redactor.clean(&subject.server.name)).collect();
    terminal::waiting_for(&names.iter().collect::<Vec<_>>());
    let tokens = std::cell::RefCell::new(Vec::new());
    let examine = async |(id, subject, start): &(ServerId, Subject<'_>, Start)| match start {
        Start::Command(process) if subject.server.sandbox().is_some() => {
            let is_allowed = selection.may_run_unconfined(subject.server);
            let health =
                if is_allowed { Some(exchange::examine(subject, process, &redactor).await) } else { None };
            (*id, is_allowed, sandbox::examine(subject, process, health, &facts).await)
        }
        Start::Command(process) => (*id, true, exchange::examine(subject, process, &redactor).await),
        Start::Url { url, headers } => {
            let bearer = credentials::bearer(url, headers, None, selection, host).await.ok().flatten();
            tokens.borrow_mut().extend(bearer.iter().flat_map(|bearer| bearer.secrets.clone()));
            (*id, false, remote::examine(subject, url, &Bearer::added_to(bearer.as_ref(), headers)).await)
        }
    };
    let verdicts = processes::supervise(
        futures_util::stream::iter(&subjects).map(examine).buffered(MAX_PARALLEL).collect::<Vec<_>>(),
    );
    terminal::waiting_for(&[]);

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
    arguments.reporting.write(&publish::report(&facts, &Judged::default(), FailOn::default(), |publisher| {
        let clean = |text: &str| publisher.redactor.clean(text);
        let each = healthy.iter().map(|(id, detail)| Healthy {
            server: clean(&facts.setup.server(*id).name),
            detail: clean(detail),
        });
        let diagnoses = diagnoses.iter().map(|diagnosis| publisher.diagnosis(diagnosis)).collect();
        CommandResult::Doctor(DoctorResult { diagnoses, healthy: each.collect() })
    }))
}

/// Makes the checks that need no start. If they find nothing, it gets the user's consent and returns how to start.
fn prepare(
    subject: &Subject<'_>,
    facts: &Facts<'_>,
    secrets: &mut Vec<String>,
) -> Result<Result<Start, Diagnosis>, Gap> {
    let (server, selection) = (subject.server, facts.selection);
    if matches!(server.connection, Connection::None) {
        return Err(Gap::failed(Cause::Unsupported, "it is a saved catalog, so there is nothing to start"));
    }
    listing::eligible(server, true, facts)?;
    let mut resolved = match resolve_as_client(server, &facts.setup, subject.host) {
        Err(gap) if gap.reason.ends_with("which is not set") => {
            let summary = gap.reason.trim_start_matches("not listed: ");
            let client = subject.client();
            let fix = format!(
                "set it in the environment that {client} starts from, or replace the reference with the value"
            );
            return Ok(Err(Diagnosis::new("B3", summary, fix)));
        }
        Err(gap) if gap.cause == Cause::NeedsInput && !selection.is_narrowed() => {
            return Err(Gap { kind: GapKind::Skipped, ..gap });
        }
        resolved => resolved?,
    };
    secrets.extend(resolved.secrets.iter().cloned());
    if let Start::Command(process) = &resolved.start
        && let Some(diagnosis) = launch::fault(subject, process)
    {
        return Ok(Err(diagnosis));
    }
    if let Some(refusal) = refusal(server, &resolved, selection) {
        consent::ask(server, &resolved, "unconfined, with your environment", secrets)
            .unwrap_or(Err(refusal))?;
    }
    let prepared = consent::prepare_unconfined(server, &mut resolved, selection, subject.host, secrets);
    secrets.extend(resolved.secrets);
    prepared?;
    Ok(Ok(resolved.start))
}

fn refusal(server: &Server, resolved: &Resolved, selection: &Selection) -> Option<Gap> {
    let is_unasked = matches!(resolved.start, Start::Command(_))
        && !selection.may_run_unconfined(server)
        && server.sandbox().is_none();
    let reason = "not started: doctor runs it unconfined, as its client would; pass --no-sandbox to allow it";
    let unconfined = is_unasked.then(|| Gap::failed(Cause::NoConsent, reason));
    unconfined.or_else(|| consent::refusal_to_contact(server, resolved, false, selection))
}
