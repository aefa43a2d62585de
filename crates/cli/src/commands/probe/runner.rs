//! Reaches one server as the user allows, runs the probes, and makes the report.

use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Host, Start};
use mcpwarrant_document::store::Access;
use mcpwarrant_document::text::hex;
use mcpwarrant_model::report::{CommandResult, ProbeResult, Report};
use mcpwarrant_model::{Cause, Ecosystem, Gap, Redactor, RuleId, ServerId, Started};
use mcpwarrant_probe::{Anchor, Marker, Observer, Results, Settings, Subject, evidence};
use mcpwarrant_sandbox::confine::{Openings, Plan, Walls};
use mcpwarrant_wire::oauth::discovery::canonical;
use mcpwarrant_wire::web::{Reach, is_loopback};
use sha2::{Digest, Sha256};
use url::Url;

use super::options::ProbeOptions;
use super::{actors, canaries};
use crate::credentials::{self, Bearer, any_of};
use crate::error::Error;
use crate::facts::{Facts, single};
use crate::judge::judge_only;
use crate::processes;
use crate::publish::{self, FailOn};
use crate::selection::Selection;
use crate::target::Target;
use crate::terminal::Terminal;

pub(crate) struct ProbeJob {
    pub is_replay: bool,
    pub wanted: Vec<RuleId>,
    /// The plan whose rules are to be found out, in place of any probe.
    pub recorded: Option<mcpwarrant_probe::plan::Plan>,
}

/// `amend` may change the results before they are reported.
pub(crate) fn run(
    ProbeJob { is_replay, wanted, recorded }: ProbeJob,
    selection: &Selection,
    options: &ProbeOptions,
    host: &Host,
    terminal: &Terminal,
    amend: impl FnOnce(&mut Results),
) -> Result<Report, Error> {
    let mut facts = Facts::read(selection, &[], host)?;
    let is_recording = recorded.is_some();
    let (probe_plan, plan_source) =
        recorded.map_or_else(|| actors::load(options, &mut facts), |plan| Ok((plan, None)))?;
    if let Some(path) = &options.evidence {
        check_destination(path, &facts)?;
    }
    let walls = Walls::new(&selection.allowed_hosts, selection.timeout, host);
    let (resolved, plan) =
        single::start(&facts, if is_replay { "replay" } else { "probe" }, &walls, terminal)?;
    let mut facts = facts.with_secrets(resolved.secrets.iter().cloned());
    let mut settings =
        Settings { wanted, plan: probe_plan, is_recording, ..options.settings(selection, host)? };
    settings.secrets.extend(facts.setup.secrets.iter().cloned());

    let server = facts.setup.server(ServerId(0));
    let (anchor, redactor) = (
        Anchor { place: server.place, plan: plan_source, name: &server.name },
        Redactor::new(&settings.secrets),
    );
    let progress = |what: &str| terminal.working_on(Some(what));
    let outcome = match &resolved.start {
        Start::Url { url, headers } => {
            let (url, reach) = authorized(url, options)?;
            settings.gap = options.gap(is_loopback(&url));
            processes::wait_for(async {
                settings.first_token = actors::admit(&mut settings, &url, selection, host).await?;
                let headers = with_login(&url, headers, &mut settings, selection, host).await?;
                canaries::lay(&mut settings, options, None, is_loopback(&url), host).await?;
                Ok((
                    mcpwarrant_probe::probe(
                        Subject::Url { url, headers, reach },
                        settings,
                        &anchor,
                        &progress,
                    )
                    .await,
                    None,
                ))
            })
        }
        Start::Command(_)
            if settings
                .plan
                .actors
                .iter()
                .any(|actor| actor.login.is_some() || actor.token_env.is_some()) =>
        {
            return Err(Error::usage(
                "a server over stdio has one user and takes no token: name no actor that has one",
            ));
        }
        Start::Command(process) => processes::supervise(async {
            let is_local = server.launch.packages.iter().all(|package| package.ecosystem != Ecosystem::Oci);
            canaries::lay(&mut settings, options, Some(process), is_local, host).await?;
            let plan = plan.as_ref().filter(|_| !settings.is_dry_run);
            over_stdio(process, plan, &walls, settings, &anchor, &progress).await
        }),
    };
    terminal.working_on(None);
    let (mut results, started) = outcome?.map_err(|gap: Gap| Error::Usage(redactor.clean(&gap.reason)))?;
    amend(&mut results);

    if let Some(path) = options.evidence.as_deref() {
        let url = if let Start::Url { url, .. } = &resolved.start {
            url.parse().ok().map(|url| canonical(&url))
        } else {
            None
        };
        let time = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let text = evidence::to_text(
            &redactor.clean(&server.name),
            url.as_deref().map(|url| redactor.clean(url)).as_ref(),
            &time,
            &results.probes,
            &results.probing.notes,
        );
        // The run took too long to be thrown away for this.
        match crate::files::save(&host.absolute(path), text.as_bytes(), Access::AsBefore, host) {
            Err(error) => results.gaps.push(Gap::failed(Cause::Unreadable, error.to_string())),
            Ok(()) if matches!(&selection.targets[..], [Target::Url(_)]) => remember(&text, host),
            Ok(()) => {}
        }
    }

    let Results { probes, probing, findings, gaps, .. } = results;
    facts.setup.servers[0].listing.started = started.filter(|_| !probing.is_dry_run);
    let facts = facts.with_gaps(gaps.into_iter().map(|gap| gap.of(ServerId(0))));
    let judged =
        judge_only(&facts, findings.into_iter().map(|finding| finding.server(ServerId(0))).collect());
    let result = if is_replay { CommandResult::Replay } else { CommandResult::Probe };
    let fail_on = FailOn::flag_or_policy(options.fail_on, &facts);
    Ok(publish::report(&facts, &judged, fail_on, |_| result(ProbeResult { probes, probing })))
}

/// A slip must cost neither one of the user's files nor a whole run.
fn check_destination(path: &Path, facts: &Facts<'_>) -> Result<(), Error> {
    let (whole, shown) = (facts.host.absolute(path), path.display());
    let real = whole.canonicalize().ok();
    if real.is_some() && facts.inputs().any(|input| input.canonicalize().ok() == real) {
        Err(Error::usage(&format!(
            "--evidence would overwrite {shown}, which is one of the files that were read"
        )))
    } else if whole.is_dir() || !whole.parent().is_some_and(Path::is_dir) {
        Err(Error::usage(&format!("--evidence needs a file in a folder that exists, and {shown} is none")))
    } else {
        Ok(())
    }
}

fn authorized(text: &str, options: &ProbeOptions) -> Result<(Url, Reach), Error> {
    let mut url: Url =
        text.parse().map_err(|error| Error::usage(&format!("its URL is not valid: {error}")))?;
    url.set_fragment(None);
    if !url.scheme().starts_with("http") {
        return Err(Error::usage(&format!("`{}:` URLs cannot be probed", url.scheme())));
    }
    let reach = Reach::for_probes(&url, any_of(options.authorized.clone()));
    match reach.check(&url) {
        Err(gap) if !options.is_dry_run => Err(Error::usage(&format!("nothing was sent: {}", gap.reason))),
        _ => Ok((url, reach)),
    }
}

/// The entry's headers, with the token of the user's login.
async fn with_login(
    url: &Url,
    headers: &[(String, String)],
    settings: &mut Settings,
    selection: &Selection,
    host: &Host,
) -> Result<Vec<(String, String)>, Gap> {
    // Renewing a login is a request too.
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
    walls: &Walls<'_>,
    mut settings: Settings,
    anchor: &Anchor<'_>,
    progress: mcpwarrant_probe::Progress<'_>,
) -> Result<(Results, Option<Started>), Gap> {
    let Some(plan) = plan else {
        return Ok((
            mcpwarrant_probe::probe(Subject::Process(process.clone()), settings, anchor, progress).await,
            Some(Started::Unconfined),
        ));
    };
    let openings = Openings {
        file: settings.marker.as_ref().map(|marker| marker.path.clone().into()),
        folder: settings.marker.as_ref().and_then(Marker::own_folder).map(Path::to_owned),
        port: settings.observer.as_ref().and_then(Observer::local_port),
        hosts: &mcpwarrant_probe::LOOPBACK,
    };
    let confined = walls.raise_with(process, plan, &openings).await?;
    settings.is_confined = true;
    settings.doubt_of_reach = confined
        .cannot_reach(settings.timeout)
        .await
        .map(|why| format!("our sandbox may be why, since {why}: pass --no-sandbox"));
    // A listing tells whether the walls are why it does not start.
    let mut listing = match settings.is_dry_run {
        true => Err(Gap::skipped(Cause::NotConnected, "")),
        false => {
            mcpwarrant_wire::list(
                &mcpwarrant_wire::Address::Process(confined.process.clone()),
                mcpwarrant_wire::Options::new(settings.timeout),
            )
            .await
        }
    };
    let results = match listing {
        Ok(_) => Some(
            mcpwarrant_probe::probe(Subject::Process(confined.process.clone()), settings, anchor, progress)
                .await,
        ),
        Err(_) => None,
    };
    let ended = confined.end(std::iter::once(&mut listing), plan, walls);
    listing?;
    Ok((results.unwrap_or_default(), Some(Started::Confined(ended.confinement))))
}

/// It exists if this very `evidence` was recorded here, for a URL that the user named themselves.
pub(crate) fn marker(evidence: &str, host: &Host) -> Option<PathBuf> {
    Some(host.cache_folder()?.join("probed").join(hex(&Sha256::digest(evidence))))
}

fn remember(evidence: &str, host: &Host) {
    // Without it, a replay only has to name its target.
    let _ = marker(evidence, host).map(|path| {
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, ""))
    });
}
