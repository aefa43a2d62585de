//! Starts or contacts the servers of a setup, several at a time, and asks each for its catalog.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use futures_util::StreamExt;
use mcpwarrant_clients::{Start, attach_listing, resolve, started_with};
use mcpwarrant_model::{
    CatalogVariant, Cause, Connection, Gap, GapKind, MachineValue, Package, Redactor, Scope, Server,
    ServerId, Setup, Started, Transport,
};
use mcpwarrant_sandbox::confine::{Plan, Sandboxer};
use mcpwarrant_sandbox::{Scratch, installed};
use mcpwarrant_wire::{Address, Listing, Options};

use crate::facts::{Facts, cloaking};
use crate::remote::{self, RemoteListing};
use crate::selection::Selection;
use crate::{consent, processes, terminal};

/// Starting servers is heavy, and too many at once would run into their deadlines.
const MAX_PARALLEL_PER_CORE: usize = 4;

/// One server start or connection, shared by all the entries that would do exactly the same.
struct Job {
    start: Start,
    /// The sandbox plan. It is `None` for a URL, and for a command that runs without a sandbox.
    plan: Option<Plan>,
    transport: Option<Transport>,
    /// The indexes of the attempts that share this job.
    attempts: Vec<usize>,
}

struct JobResult {
    first: Result<Listing, Gap>,
    /// The further listings that `--check-cloaking` makes.
    others: Vec<cloaking::Relisting>,
    started: Option<Started>,
    /// The variables that name the caches that a confined launcher used.
    caches: BTreeMap<String, String>,
    /// The secrets of the stored login that was used.
    secrets: Vec<String>,
    /// The sandbox's scratch folder, which is kept until no process can still write to it.
    _scratch: Option<Scratch>,
}

impl JobResult {
    fn failed(gap: Gap) -> Self {
        Self {
            first: Err(gap),
            others: Vec::new(),
            started: None,
            caches: BTreeMap::new(),
            secrets: Vec::new(),
            _scratch: None,
        }
    }
}

fn not_started() -> Gap {
    Gap::failed(Cause::DidNotStart, "it was not started")
}

/// The result of trying to list each live server. It can be reused after a config has been read again.
pub(crate) struct Listings(Vec<Attempt>);

/// What came of trying to list one server.
struct Attempt {
    server: ServerId,
    outcome: Result<Rc<JobResult>, Gap>,
    machine_values: Vec<MachineValue>,
    secrets: Vec<String>,
    /// The server's packages, with the release that actually ran for each.
    packages: Vec<Package>,
}

/// Lists the servers named on the command line. With `with_configs`, it also lists those found in configs.
pub(crate) fn list_servers(facts: &Facts<'_>, with_configs: bool) -> Result<Listings> {
    list_chosen(facts, with_configs, |server| !matches!(server.connection, Connection::None))
}

/// Does the same for only the servers that pass `is_chosen`.
pub(crate) fn list_chosen(
    facts: &Facts<'_>,
    with_configs: bool,
    is_chosen: impl Fn(&Server) -> bool,
) -> Result<Listings> {
    let Facts { setup, selection, host, .. } = facts;
    let live = setup.servers().filter(|(_, server)| is_chosen(server));
    let resolved = live.map(|(id, server)| {
        let is_asked = match server.scope {
            Scope::Direct => selection.connect || !selection.names_package(server),
            _ => with_configs,
        };
        (id, eligible(server, is_asked, facts).and_then(|()| resolve(server, setup, host)))
    });
    let resolved: Vec<_> = resolved.collect();
    let own_secrets = resolved.iter().flat_map(|(_, resolved)| resolved).flat_map(|found| &found.secrets);
    let secrets: Vec<_> = setup.secrets.iter().chain(own_secrets).cloned().collect();

    let sandboxer = Sandboxer::new(&selection.allowed_hosts, selection.timeout, host);
    let (mut attempts, mut jobs) = (Vec::new(), Vec::<Job>::new());
    for (id, resolved) in resolved {
        let server = setup.server(id);
        let (machine_values, mut own_secrets) = resolved
            .as_ref()
            .map(|found| (started_with(server, found, host), found.secrets.clone()))
            .unwrap_or_default();
        let allowed = resolved.and_then(|mut found| {
            let plan = consent::prepare(server, &mut found, &sandboxer, selection, &secrets);
            own_secrets = found.secrets;
            Ok((plan?, found.start))
        });
        let gap = match allowed {
            Err(gap) => gap,
            Ok((plan, start)) => {
                let (transport, index) = (server.transport(), attempts.len());
                match jobs.iter_mut().find(|job| job.start == start && job.plan == plan) {
                    Some(job) => job.attempts.push(index),
                    None => jobs.push(Job { start, plan, transport, attempts: vec![index] }),
                }
                // A placeholder, which the job's result replaces below.
                not_started()
            }
        };
        attempts.push(Attempt {
            server: id,
            outcome: Err(gap),
            machine_values,
            secrets: own_secrets,
            packages: Vec::new(),
        });
    }

    if !jobs.is_empty() {
        let redactor = Redactor::new(&secrets);
        let name = |job: &Job| redactor.clean(&setup.server(attempts[job.attempts[0]].server).name);
        let outcomes = run(&jobs, &jobs.iter().map(name).collect::<Vec<_>>(), &sandboxer, selection)?;
        for (job, outcome) in jobs.iter().zip(outcomes.into_iter().map(Rc::new)) {
            for index in &job.attempts {
                let attempt = &mut attempts[*index];
                attempt.packages =
                    installed::that_ran(setup.server(attempt.server), &job.start, &outcome.caches);
                attempt.outcome = Ok(outcome.clone());
            }
        }
    }
    Ok(Listings(attempts))
}

impl Listings {
    pub(crate) fn add_to<'a>(&self, mut facts: Facts<'a>) -> Facts<'a> {
        self.0.iter().for_each(|attempt| attempt.record(&mut facts.setup, attempt.server, facts.selection));
        facts
    }

    /// Gives `facts` the listings that were made for the same servers in `listed`, so that none is started twice.
    pub(crate) fn reuse_for<'a>(
        &self,
        mut facts: Facts<'a>,
        listed: &Facts<'_>,
        is_alike: impl Fn(&Server, &Server) -> bool,
    ) -> Facts<'a> {
        let key = |setup: &Setup, id: ServerId| {
            let server = setup.server(id);
            let file = setup.source(server.source()).origin.path().map(Path::to_owned);
            (server.name.clone(), server.project.clone(), file)
        };
        let attempts: HashMap<_, _> =
            self.0.iter().map(|attempt| (key(&listed.setup, attempt.server), attempt)).collect();
        for id in (0..facts.setup.servers.len()).map(ServerId) {
            if let Some(attempt) = attempts.get(&key(&facts.setup, id))
                && is_alike(facts.setup.server(id), listed.setup.server(attempt.server))
            {
                attempt.record(&mut facts.setup, id, facts.selection);
            }
        }
        facts
    }
}

impl Attempt {
    /// Adds the catalog, or the gap that explains its absence, to the server `id` of `setup`.
    fn record(&self, setup: &mut Setup, id: ServerId, selection: &Selection) {
        let first_gap = setup.gaps.len();
        setup.secrets.extend(self.secrets.iter().cloned());
        let server = &mut setup.servers[id.0];
        server.listing.machine_values.clone_from(&self.machine_values);
        let as_run = |(package, resolved): (&Package, &Package)| Package {
            ran: resolved.ran.clone().filter(|_| !package.pinned),
            own_copy: resolved.own_copy.clone(),
            ..package.clone()
        };
        if server.launch.packages.len() == self.packages.len() {
            server.listing.packages = server.launch.packages.iter().zip(&self.packages).map(as_run).collect();
        }
        match &self.outcome {
            Err(gap) => setup.gaps.push(gap.clone().of(id)),
            Ok(outcome) => {
                setup.secrets.extend(outcome.secrets.iter().cloned());
                setup.servers[id.0].listing.started = outcome.started.clone();
                setup.servers[id.0].listing.caches.clone_from(&outcome.caches);
                record(setup, id, &outcome.first);
                outcome.others.iter().for_each(|other| cloaking::record(setup, id, other));
            }
        }
        const UNEXPLAINED: [Cause; 5] =
            [Cause::DidNotStart, Cause::Exited, Cause::Unreachable, Cause::TimedOut, Cause::ProtocolError];
        for gap in setup.gaps[first_gap..].iter_mut().filter(|gap| UNEXPLAINED.contains(&gap.cause)) {
            gap.reason += "; `mcpwarrant doctor` looks for the cause";
        }
        // In a scan of the whole machine, a server that needs a login, input or a container is only skipped.
        for gap in setup.gaps[first_gap..].iter_mut().filter(|_| !selection.is_narrowed()) {
            if matches!(gap.cause, Cause::NeedsLogin | Cause::NeedsInput | Cause::NeedsContainer) {
                gap.kind = GapKind::Skipped;
            }
        }
    }
}

/// Returns the reason of a gap without its "not listed" prefix, for use in another sentence.
pub(crate) fn bare_reason(gap: &Gap) -> &str {
    gap.reason.trim_start_matches("tools ").trim_start_matches("not listed: ")
}

/// Checks that `server` may be started or contacted at all. `is_asked` says whether the user asked for that.
pub(crate) fn eligible(server: &Server, is_asked: bool, facts: &Facts<'_>) -> Result<(), Gap> {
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
    } else if mcpwarrant_rules::is_malicious(server, &facts.advisories) {
        Err(Gap::skipped(Cause::KnownMalicious, "tools not listed: known malware is never started"))
    } else if facts.records.denial(server).is_some() {
        let reason = "tools not listed: a server that the policy forbids is never started";
        Err(Gap::skipped(Cause::Denied, reason))
    } else if !is_asked {
        Err(Gap::skipped(Cause::NotConnected, "tools not listed: pass --connect"))
    } else if server.transport() == Some(Transport::Ws) {
        Err(Gap::failed(Cause::Unsupported, "not listed: the WebSocket transport is not supported"))
    } else {
        Ok(())
    }
}

fn run(
    jobs: &[Job],
    names: &[mcpwarrant_model::SafeText],
    sandboxer: &Sandboxer<'_>,
    selection: &Selection,
) -> Result<Vec<JobResult>> {
    let waiting = RefCell::new(names.iter().map(Some).collect::<Vec<_>>());
    let show = || terminal::waiting_for(&waiting.borrow().iter().copied().flatten().collect::<Vec<_>>());
    let list = async |(index, job): (usize, &Job)| {
        let outcome = list(job, sandboxer, selection).await;
        waiting.borrow_mut()[index] = None;
        show();
        (index, outcome)
    };
    let at_once = std::thread::available_parallelism().map_or(1, usize::from) * MAX_PARALLEL_PER_CORE;
    let listing = futures_util::stream::iter(jobs.iter().enumerate()).map(list).buffer_unordered(at_once);

    show();
    let outcomes = processes::supervise(listing.collect::<Vec<_>>());
    terminal::waiting_for(&[]);
    let mut outcomes = outcomes?;
    outcomes.sort_by_key(|(index, _)| *index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

async fn list(job: &Job, sandboxer: &Sandboxer<'_>, selection: &Selection) -> JobResult {
    let options = Options::new(selection.timeout);
    let with_others = async |address: Address, first: Result<Listing, Gap>| {
        let others = match &first {
            Ok(first) if selection.check_cloaking => cloaking::list_again(&address, options, first).await,
            _ => Vec::new(),
        };
        JobResult { first, others, ..JobResult::failed(not_started()) }
    };
    let list_at = async |address: Address| {
        let first = mcpwarrant_wire::list(&address, options).await;
        with_others(address, first).await
    };
    match (&job.start, &job.plan) {
        (Start::Url { url, headers }, _) => {
            match remote::list(url, headers, job.transport, selection, sandboxer.host).await {
                Ok(RemoteListing { bearer, address, listing }) => JobResult {
                    secrets: bearer.map(|bearer| bearer.secrets).unwrap_or_default(),
                    ..with_others(address, listing).await
                },
                Err(gap) => JobResult::failed(gap),
            }
        }
        (Start::Command(process), None) => JobResult {
            started: Some(Started::Unconfined),
            ..list_at(Address::Process(process.clone())).await
        },
        (Start::Command(process), Some(plan)) => match sandboxer.prepare(process, plan).await {
            Err(gap) => JobResult::failed(gap),
            Ok(confined) => {
                let mut outcome = list_at(Address::Process(confined.process.clone())).await;
                let listings = [&mut outcome.first]
                    .into_iter()
                    .chain(outcome.others.iter_mut().map(|other| &mut other.outcome));
                let ended = confined.end(listings, plan, sandboxer);
                JobResult {
                    started: Some(Started::Confined(ended.confinement)),
                    caches: ended.caches,
                    _scratch: Some(ended.scratch),
                    ..outcome
                }
            }
        },
    }
}

fn record(setup: &mut Setup, id: ServerId, outcome: &Result<Listing, Gap>) {
    let listing = match outcome {
        Ok(listing) => listing,
        Err(gap) => return setup.gaps.push(gap.clone().of(id)),
    };
    setup.gaps.extend(listing.gaps.iter().map(|gap| gap.clone().of(id)));
    setup.servers[id.0].listing.transport = Some(listing.transport);
    if !listing.is_empty || listing.gaps.is_empty() {
        attach_listing(setup, id, listing.json.clone());
    }
    for json in &listing.earlier {
        let view = |catalog| CatalogVariant { label: "right after it starts", catalog, is_outdated: true };
        let view = mcpwarrant_clients::read_listing(setup, id, json.clone()).map(view);
        setup.servers[id.0].listing.variants.extend(view);
    }
    if listing.is_empty && listing.gaps.is_empty() {
        let reason = "it offers nothing; servers often do so when a variable or login is missing";
        setup.gaps.push(Gap::skipped(Cause::EmptyCatalog, reason).of(id));
    }
}
