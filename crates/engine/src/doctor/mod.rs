//! `doctor`: why a server does not start or connect. It goes from the config, to the launch, to trial starts.

mod exchange;
mod exits;
mod launch;
mod loading;
mod remote;
mod trial;
mod windows;

use std::time::Duration;

use futures_util::StreamExt;
use mcpwarrant_clients::{Habits, Resolved, Start, resolve_as_client};
use mcpwarrant_model::report::{Job, Report};

use mcpwarrant_model::{
    Cause, Connection, Diagnosis, Gap, GapKind, Process, Redactor, Server, ServerId, Started,
};

use crate::credentials::{self, Bearer};
use crate::examination::{Examination, Judged};
use crate::publish::{self, Extras};
use crate::{Error, Host, Operator, Selection, connect, consent, processes};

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

pub fn doctor(selection: &Selection, host: &Host, operator: &dyn Operator) -> Result<Report, Error> {
    let mut examination = Examination::collect(selection, &[], host)?;
    let mut diagnoses = loading::faults(&mut examination.setup, selection);
    // A trial may get the whole environment, and print it.
    let own = host
        .variables
        .iter()
        .filter(|(name, value)| Host::holds_secret(name, value))
        .map(|(_, value)| value.clone());
    examination.setup.secrets.extend(own);

    let (mut cases, mut gaps) = (Vec::new(), Vec::new());
    let mut secrets = examination.setup.secrets.clone();
    for (id, server) in examination.setup.servers() {
        if diagnoses.iter().any(|known| known.server == Some(id)) {
            continue;
        }
        let case = Case { server, habits: Habits::of(server.client), host, patience: selection.timeout };
        match prepare(&case, &examination, &mut secrets, operator) {
            Ok(Ok(start)) => cases.push((id, case, start)),
            Ok(Err(diagnosis)) => diagnoses.push(Diagnosis { server: Some(id), ..diagnosis }),
            Err(gap) => gaps.push(gap.of(id)),
        }
    }

    let redactor = Redactor::new(&secrets);
    let names: Vec<_> = cases.iter().map(|(_, case, _)| redactor.clean(&case.server.name)).collect();
    operator.waiting_for(&names.iter().collect::<Vec<_>>());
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
    operator.waiting_for(&[]);

    let mut healthy = Vec::new();
    for (id, is_process, verdict) in verdicts? {
        examination.setup.servers[id.0].listing.started = is_process.then_some(Started::Unconfined);
        match verdict {
            Ok(detail) => healthy.push((id, detail)),
            Err(diagnosis) => diagnoses.push(Diagnosis { server: Some(id), ..diagnosis }),
        }
    }
    diagnoses.sort_by_key(|diagnosis| diagnosis.server);
    examination.setup.secrets = [secrets, tokens.take()].concat();
    examination.setup.gaps.extend(gaps);
    Ok(publish::report(
        &examination,
        &Judged::default(),
        &Extras { job: Job::Doctor, diagnoses, healthy, ..Extras::default() },
    ))
}

/// All that can be told without starting anything, and then the user's consent to go on.
fn prepare(
    case: &Case<'_>,
    examination: &Examination<'_>,
    secrets: &mut Vec<String>,
    operator: &dyn Operator,
) -> Result<Result<Start, Diagnosis>, Gap> {
    let (server, selection) = (case.server, examination.selection);
    if matches!(server.connection, Connection::None) {
        return Err(Gap::failed(Cause::Unsupported, "it is a saved catalog, so there is nothing to start"));
    }
    connect::eligible(server, true, examination)?;
    let mut resolved = match resolve_as_client(server, &examination.setup, case.host) {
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
        consent::ask(server, &resolved, "unconfined, with your environment", secrets, operator)
            .unwrap_or(Err(refusal))?;
    }
    let prepared =
        consent::prepare_unconfined(server, &mut resolved, selection, case.host, secrets, operator);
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
