//! Connects to one server, runs the probes, saves the evidence and makes the report.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use mcpwarrant_clients::{Host, Start};
use mcpwarrant_document::store::Access;
use mcpwarrant_document::text::hex;
use mcpwarrant_model::report::{CommandResult, ProbeResult, Report};
use mcpwarrant_model::{Cause, Ecosystem, Gap, Redactor, RuleId, ServerId, Started};
use mcpwarrant_probe::plan::Actor;
use mcpwarrant_probe::{Anchor, Marker, Observer, Results, Settings, Subject, evidence};
use mcpwarrant_sandbox::confine::{Plan, ProbeTargets, Sandboxer};
use mcpwarrant_wire::loopback::is_loopback;
use mcpwarrant_wire::oauth::discovery::canonical;
use mcpwarrant_wire::web::Reach;
use sha2::{Digest, Sha256};
use url::Url;

use super::options::ProbeOptions;
use super::{actors, canaries};
use crate::credentials::{self, Bearer, matches_any};
use crate::facts::{Facts, single};
use crate::judge::judge_given;
use crate::output::masked_error;
use crate::publish::{self, FailOn};
use crate::selection::Selection;
use crate::target::Target;
use crate::{files, processes, terminal};

pub(crate) enum ProbeJob {
    Probe(Vec<RuleId>),
    Replay(Vec<RuleId>),
    /// Runs no probe, and instead finds out what each actor of the plan can do.
    Record(mcpwarrant_probe::plan::Plan),
}

/// Runs `job`. `amend` may change the results before they are saved and reported.
pub(crate) fn run(
    job: ProbeJob,
    selection: &Selection,
    options: &ProbeOptions,
    host: &Host,
    amend: impl FnOnce(&mut Results),
) -> Result<Report> {
    let mut facts = Facts::read(selection, host)?;
    let (is_replay, is_recording) = (matches!(job, ProbeJob::Replay(_)), matches!(job, ProbeJob::Record(_)));
    let (wanted, (probe_plan, plan_source)) = match job {
        ProbeJob::Probe(wanted) | ProbeJob::Replay(wanted) => (wanted, actors::load(options, &mut facts)?),
        ProbeJob::Record(plan) => (Vec::new(), (plan, None)),
    };
    if let Some(path) = &options.evidence {
        check_destination(path, &facts)?;
    }
    let sandboxer = Sandboxer::new(&selection.allowed_hosts, selection.timeout, host);
    let (resolved, plan) = single::start(&facts, if is_replay { "replay" } else { "probe" }, &sandboxer)?;
    let mut facts = facts.with_secrets(resolved.secrets.iter().cloned());
    let mut settings =
        Settings { wanted, plan: probe_plan, is_recording, ..options.settings(selection, host)? };
    settings.secrets.extend(facts.setup.secrets.iter().cloned());

    let server = facts.setup.server(ServerId(0));
    let anchor = Anchor { place: server.place, plan: plan_source, name: &server.name };
    let redactor = Redactor::new(&settings.secrets);
    let progress = |what: &str| terminal::working_on(Some(what));
    let has_token = |actor: &Actor| actor.login.is_some() || actor.token_env.is_some();
    let outcome = match &resolved.start {
        Start::Url { url, headers } => {
            let (url, reach) = authorized(url, options)?;
            settings.gap = options.request_interval(is_loopback(&url));
            processes::wait_for(async {
                settings.first_token = actors::load_tokens(&mut settings, &url, selection, host).await?;
                let headers = with_login(&url, headers, &mut settings, selection, host).await?;
                canaries::set_up(&mut settings, options, None, is_loopback(&url), host).await?;
                let subject = Subject::Url { url, headers, reach };
                Ok((mcpwarrant_probe::probe(subject, settings, &anchor, &progress).await, None))
            })
        }
        Start::Command(_) if settings.plan.actors.iter().any(has_token) => {
            bail!("a server over stdio has one user and takes no token: remove the actors that have one")
        }
        Start::Command(process) => processes::supervise(async {
            let is_local = server.launch.packages.iter().all(|package| package.ecosystem != Ecosystem::Oci);
            canaries::set_up(&mut settings, options, Some(process), is_local, host).await?;
            let plan = plan.as_ref().filter(|_| !settings.is_dry_run);
            over_stdio(process, plan, &sandboxer, settings, &anchor, &progress).await
        }),
    };
    terminal::working_on(None);
    let (mut results, started) = outcome?.map_err(|gap: Gap| masked_error(&gap.reason, &redactor))?;
    amend(&mut results);

    if let Some(path) = options.evidence.as_deref() {
        let url = match &resolved.start {
            Start::Url { url, .. } => url.parse().ok().map(|url| redactor.clean(&canonical(&url))),
            Start::Command(_) => None,
        };
        let time = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let name = redactor.clean(&server.name);
        let text = evidence::to_text(&name, url.as_ref(), &time, &results.probes, &results.probing.notes);
        // A failure to save is only a gap, so that the results of a long run are still reported.
        match files::save(&host.absolute(path), text.as_bytes(), Access::AsBefore, host) {
            Err(error) => results.gaps.push(Gap::failed(Cause::Unreadable, format!("{error:#}"))),
            Ok(()) if matches!(&selection.targets[..], [Target::Url(_)]) => remember(&text, host),
            Ok(()) => {}
        }
    }

    let Results { probes, probing, findings, gaps, .. } = results;
    facts.setup.servers[0].listing.started = started.filter(|_| !probing.is_dry_run);
    let facts = facts.with_gaps(gaps.into_iter().map(|gap| gap.of(ServerId(0))));
    let judged =
        judge_given(&facts, findings.into_iter().map(|finding| finding.server(ServerId(0))).collect());
    let result = if is_replay { CommandResult::Replay } else { CommandResult::Probe };
    let fail_on = FailOn::flag_or_policy(options.fail_on, &facts);
    Ok(publish::report(&facts, &judged, fail_on, |_| result(ProbeResult { probes, probing })))
}

/// Checks the path of `--evidence` first, so that a typo can neither overwrite an input nor waste a whole run.
fn check_destination(path: &Path, facts: &Facts<'_>) -> Result<()> {
    let (whole, shown) = (facts.host.absolute(path), path.display());
    let real = whole.canonicalize().ok();
    let is_input = real.is_some() && facts.inputs().any(|input| input.canonicalize().ok() == real);
    ensure!(!is_input, "--evidence would overwrite {shown}, which is one of the files that were read");
    let is_file_path = !whole.is_dir() && whole.parent().is_some_and(Path::is_dir);
    ensure!(is_file_path, "--evidence needs a file in a folder that exists, and {shown} is not one");
    Ok(())
}

fn authorized(text: &str, options: &ProbeOptions) -> Result<(Url, Reach)> {
    let mut url: Url = text.parse().context("its URL is not valid")?;
    url.set_fragment(None);
    if !url.scheme().starts_with("http") {
        bail!("`{}:` URLs cannot be probed", url.scheme());
    }
    let reach = Reach::for_probes(&url, matches_any(options.authorized.clone()));
    match reach.check(&url) {
        Err(gap) if !options.dry_run => Err(anyhow!("nothing was sent: {}", gap.reason)),
        _ => Ok((url, reach)),
    }
}

/// Returns the entry's headers, with the token of the user's stored login added.
async fn with_login(
    url: &Url,
    headers: &[(String, String)],
    settings: &mut Settings,
    selection: &Selection,
    host: &Host,
) -> Result<Vec<(String, String)>, Gap> {
    // A dry run sends nothing, and renewing a login would send a request.
    let bearer = if settings.is_dry_run || settings.first_token.is_some() {
        None
    } else {
        credentials::bearer(url.as_str(), headers, None, selection, host).await?
    };
    if let Some(Bearer { login, secrets }) = &bearer {
        settings.secrets.extend(secrets.iter().cloned());
        settings.oauth.stored =
            login.redirect_uri.clone().map(|uri| (login.issuer.clone(), login.client.clone(), uri));
        settings.oauth.scopes.get_or_insert_with(|| login.scopes.clone());
    }
    Ok(Bearer::added_to(bearer.as_ref(), headers))
}

async fn over_stdio(
    process: &mcpwarrant_model::Process,
    plan: Option<&Plan>,
    sandboxer: &Sandboxer<'_>,
    mut settings: Settings,
    anchor: &Anchor<'_>,
    progress: mcpwarrant_probe::Progress<'_>,
) -> Result<(Results, Option<Started>), Gap> {
    let Some(plan) = plan else {
        let subject = Subject::Process(process.clone());
        let results = mcpwarrant_probe::probe(subject, settings, anchor, progress).await;
        return Ok((results, Some(Started::Unconfined)));
    };
    let openings = ProbeTargets {
        file: settings.marker.as_ref().map(|marker| marker.path.clone().into()),
        folder: settings.marker.as_ref().and_then(Marker::own_folder).map(Path::to_owned),
        port: settings.observer.as_ref().and_then(Observer::local_port),
        hosts: &mcpwarrant_probe::LOOPBACK,
    };
    let confined = sandboxer.prepare_with(process, plan, &openings).await?;
    settings.is_confined = true;
    settings.sandbox_caveat = confined
        .cannot_reach(settings.timeout)
        .await
        .map(|why| format!("our sandbox may be why, since {why}: pass --no-sandbox"));
    // The server is listed first, so that a failure to start can be traced to the sandbox.
    let address = mcpwarrant_wire::Address::Process(confined.process.clone());
    let mut listing = mcpwarrant_wire::list(&address, mcpwarrant_wire::Options::new(settings.timeout)).await;
    let subject = Subject::Process(confined.process.clone());
    let results = match listing {
        Ok(_) => mcpwarrant_probe::probe(subject, settings, anchor, progress).await,
        Err(_) => Results::default(),
    };
    let ended = confined.end(std::iter::once(&mut listing), plan, sandboxer);
    listing?;
    Ok((results, Some(Started::Confined(ended.confinement))))
}

/// Returns the path of a file that exists only if `evidence` was recorded here, for a URL that the user typed.
pub(crate) fn marker(evidence: &str, host: &Host) -> Option<PathBuf> {
    Some(host.cache_folder()?.join("probed").join(hex(&Sha256::digest(evidence))))
}

fn remember(evidence: &str, host: &Host) {
    // If this fails, the user only has to name the target of a replay.
    let _ = marker(evidence, host).map(|path| {
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, ""))
    });
}
