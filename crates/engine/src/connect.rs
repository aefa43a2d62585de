//! Lists the live servers of a setup, several at a time.

use std::cell::RefCell;

use futures_util::StreamExt;
use mcpwarrant_config::{Start, attach_listing, resolve};
use mcpwarrant_model::{
    Cause, Connection, Gap, GapKind, Redactor, Scope, Server, ServerId, Setup, Transport,
};
use mcpwarrant_rules::Advisories;
use mcpwarrant_wire::{Address, Listing, Options, Orphans, Program, Remote};

use crate::{Error, Host, Operator, Selection, Target, cloaking, consent};

/// Starting servers is heavy, and too many at once would run into their deadlines.
const AT_ONCE_PER_CORE: usize = 4;

/// One start, for all the entries that spell out the same one.
struct Job {
    start: Start,
    transport: Option<Transport>,
    servers: Vec<ServerId>,
}

struct Outcome {
    first: Result<Listing, Gap>,
    others: Vec<cloaking::Other>,
}

/// `with_configs` says whether to start the servers of configs too, or only those that were named.
pub(crate) fn list_servers(
    setup: &mut Setup,
    selection: &Selection,
    with_configs: bool,
    advisories: &Advisories,
    host: &Host,
    operator: &dyn Operator,
) -> Result<(), Error> {
    let first_gap = setup.gaps.len();
    let mut resolved = Vec::new();
    for (id, server) in setup.servers().filter(|(_, server)| !matches!(server.connection, Connection::None)) {
        let is_asked = match server.scope {
            Scope::Direct => selection.connect || !is_package(server, selection),
            _ => with_configs,
        };
        resolved
            .push((id, eligible(server, is_asked, advisories).and_then(|()| resolve(server, setup, host))));
    }
    setup
        .secrets
        .extend(resolved.iter().flat_map(|(_, resolved)| resolved).flat_map(|found| found.secrets.clone()));

    let mut jobs: Vec<Job> = Vec::new();
    for (id, resolved) in resolved {
        let server = &setup.servers[id.0];
        let allowed = resolved.and_then(|found| {
            consent::check(server, &found, selection, &setup.secrets, operator).map(|()| found.start)
        });
        match allowed {
            Err(gap) => setup.gaps.push(gap.of(id)),
            Ok(start) => match jobs.iter_mut().find(|job| job.start == start) {
                Some(job) => job.servers.push(id),
                None => jobs.push(Job { start, transport: server.transport, servers: vec![id] }),
            },
        }
    }

    if !jobs.is_empty() {
        let redactor = Redactor::new(&setup.secrets);
        let names: Vec<_> =
            jobs.iter().map(|job| redactor.clean(&setup.server(job.servers[0]).name)).collect();
        let outcomes = run(&jobs, &names, selection, operator)?;
        for (job, outcome) in jobs.iter().zip(outcomes) {
            for id in &job.servers {
                record(setup, *id, &outcome.first);
                outcome.others.iter().for_each(|other| cloaking::record(setup, *id, other));
            }
        }
    }
    for (id, server) in setup.servers.iter().enumerate().filter(|_| selection.check_cloaking) {
        if matches!(server.connection, Connection::None) {
            let reason = "cloaking shows only on a live server";
            setup.gaps.push(Gap::skipped(Cause::Unsupported, reason).of(ServerId(id)));
        }
    }
    // Someone who scans a whole machine did not ask for any one server.
    for gap in setup.gaps[first_gap..]
        .iter_mut()
        .filter(|_| selection.targets.is_empty() && selection.servers.is_empty())
    {
        if matches!(gap.cause, Cause::NeedsLogin | Cause::NeedsInput | Cause::NeedsContainer) {
            gap.kind = GapKind::Skipped;
        }
    }
    Ok(())
}

fn is_package(server: &Server, selection: &Selection) -> bool {
    let Connection::Command(command) = &server.connection else { return false };
    let words = command.words.iter().map(|word| word.text.clone()).collect();
    selection.targets.contains(&Target::Package(words))
}

fn eligible(server: &Server, is_asked: bool, advisories: &Advisories) -> Result<(), Gap> {
    const STILL_RUNS: &str =
        "tools not listed: it is marked as off, but its client ignores the mark and runs it";
    if server.disabled {
        Err(Gap::skipped(Cause::Disabled, "tools not listed: switched off"))
    } else if server.meant_to_be_disabled {
        // A project must not keep its server from being listed with a field that does nothing.
        let gap = if is_asked && server.scope == Scope::Project { Gap::failed } else { Gap::skipped };
        Err(gap(Cause::Disabled, STILL_RUNS))
    } else if let Connection::Described(why) = server.connection {
        Err(Gap::skipped(Cause::Unsupported, format!("tools not listed: {why}")))
    } else if mcpwarrant_rules::is_malicious(server, advisories) {
        Err(Gap::skipped(Cause::KnownMalicious, "tools not listed: known malware is never started"))
    } else if !is_asked {
        Err(Gap::skipped(Cause::NotConnected, "tools not listed: pass --connect"))
    } else if server.transport == Some(Transport::Ws) {
        Err(Gap::failed(Cause::Unsupported, "not listed: the WebSocket transport is not supported"))
    } else {
        Ok(())
    }
}

fn run(
    jobs: &[Job],
    names: &[mcpwarrant_model::SafeText],
    selection: &Selection,
    operator: &dyn Operator,
) -> Result<Vec<Outcome>, Error> {
    let waiting = RefCell::new(names.iter().map(Some).collect::<Vec<_>>());
    let show = || operator.waiting_for(&waiting.borrow().iter().copied().flatten().collect::<Vec<_>>());
    let list = async |(index, job): (usize, &Job)| {
        let (address, options) = (address(job), Options::new(selection.timeout));
        let first = mcpwarrant_wire::list(&address, options).await;
        let others = match &first {
            Ok(first) if selection.check_cloaking => cloaking::list_again(&address, options, first).await,
            _ => Vec::new(),
        };
        let outcome = Outcome { first, others };
        waiting.borrow_mut()[index] = None;
        show();
        (index, outcome)
    };
    let at_once = std::thread::available_parallelism().map_or(1, usize::from) * AT_ONCE_PER_CORE;
    let listing = futures_util::stream::iter(jobs.iter().enumerate()).map(list).buffer_unordered(at_once);

    show();
    let orphans = Orphans::adopt();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcomes = runtime.block_on(async {
        tokio::select! {
            // The handlers must be in place before the first process starts.
            biased;
            signal = interruption() => Err(signal.map_or_else(Error::Runtime, |()| Error::Interrupted)),
            outcomes = listing.collect::<Vec<_>>() => Ok(outcomes),
        }
    });
    drop(orphans);
    // Signal handlers cannot be taken back, so something has to go on acting on them.
    std::thread::spawn(move || {
        if runtime.block_on(interruption()).is_ok() {
            std::process::exit(crate::INTERRUPTED.into());
        }
    });
    operator.waiting_for(&[]);
    let mut outcomes = outcomes?;
    outcomes.sort_by_key(|(index, _)| *index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

#[cfg(unix)]
async fn interruption() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()];
    let mut signals = kinds.into_iter().map(signal).collect::<Result<Vec<_>, _>>()?;
    futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    Ok(())
}

#[cfg(not(unix))]
async fn interruption() -> std::io::Result<()> {
    tokio::signal::ctrl_c().await
}

fn address(job: &Job) -> Address {
    match &job.start {
        Start::Command { program, arguments, env, cwd } => Address::Program(Program {
            name: program.clone(),
            arguments: arguments.clone(),
            env: env.clone(),
            cwd: cwd.clone(),
        }),
        Start::Url { url, headers } => {
            let remote = Remote { url: url.clone(), headers: headers.clone() };
            if job.transport == Some(Transport::Sse) { Address::Sse(remote) } else { Address::Http(remote) }
        }
    }
}

fn record(setup: &mut Setup, id: ServerId, outcome: &Result<Listing, Gap>) {
    let listing = match outcome {
        Ok(listing) => listing,
        Err(gap) => return setup.gaps.push(gap.clone().of(id)),
    };
    setup.gaps.extend(listing.gaps.iter().map(|gap| gap.clone().of(id)));
    setup.servers[id.0].transport = Some(listing.transport);
    if !listing.is_empty || listing.gaps.is_empty() {
        attach_listing(setup, id, listing.json.clone());
    }
    if listing.is_empty && listing.gaps.is_empty() {
        let reason = "it offers nothing; servers often do so when a variable or login is missing";
        setup.gaps.push(Gap::skipped(Cause::EmptyCatalog, reason).of(id));
    }
}
