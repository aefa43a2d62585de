//! Surveys a server, runs each wanted probe in each protocol variant, and cleans up.

use mcpwarrant_document::text::listed;
use mcpwarrant_wire::MODERN;
use mcpwarrant_wire::web::Reach;

use crate::checks::access;
use crate::connection::{Connection, NO_STATE};
use crate::context::{Context, Learned};
use crate::credentials::Credentials;
use crate::judge::Check;
use crate::publish::{self, Anchor, ProbeChecks, Results};
use crate::secrets::Secrets;
use crate::settings::{Settings, Subject};
use crate::survey::Survey;
use crate::table::{self, ProbeSpec, Runs};
use crate::target::Target;

/// A callback that is given the id of each probe as it starts.
pub type Progress<'a> = &'a dyn Fn(&str);

pub async fn probe(
    subject: Subject,
    settings: Settings,
    anchor: &Anchor<'_>,
    progress: Progress<'_>,
) -> Results {
    let (mut url, headers, reach, process) = match subject {
        Subject::Url { url, headers, reach } => (url, headers, reach, None),
        Subject::Process(process) => {
            let Ok(url) = "stdio:".parse() else { return Results::default() };
            let reach = Reach::for_probes(&url, |_| false);
            (url, Vec::new(), reach, Some(process))
        }
    };
    let mut credentials = Credentials::extract(&mut url, headers);
    let (settings, target) = (&settings, &Target { url, process });
    let connection = &Connection::new(settings, target, reach, Secrets::new(settings, &credentials));
    if let Some(token) = &settings.first_token {
        credentials.user = Some(credentials.replaced_by(token));
    }
    let (mut survey, learned) = (Survey::default(), &Learned::default());
    let failure = match settings.is_dry_run {
        true => None,
        false => survey.take(connection, &mut credentials, &learned.logins).await.err(),
    };
    let variant = &survey.variants.first().cloned().unwrap_or_else(|| target.variant(MODERN));
    let cx = Context {
        settings,
        target,
        credentials: &credentials,
        connection,
        survey: &survey,
        learned,
        variant,
    };

    if settings.is_recording {
        let standings = match failure {
            Some(failure) => Err(failure),
            None if survey.variants.is_empty() => {
                Err(Check::inconclusive("the server speaks no known revision of MCP"))
            }
            None => access::standings(cx).await,
        };
        connection.end_sessions().await;
        return publish::recording(cx, standings);
    }
    let wanted = table::all().filter(|spec| settings.wanted.contains(&spec.info.id));
    let mut judged: Vec<_> = wanted.map(|spec| ProbeChecks { spec, checks: Vec::new() }).collect();
    for reads_the_log in [false, true] {
        for one in judged.iter_mut().filter(|one| one.spec.traits.reads_the_log == reads_the_log) {
            progress(one.spec.info.id.as_str());
            one.checks = match reason_to_skip(cx, one.spec, failure.as_ref()) {
                Some(check) => vec![(None, check)],
                None => run_in_each_variant(cx, one.spec).await,
            };
        }
    }
    progress("cleaning up");
    let left_over = learned.logins.clean_up(connection, &survey.discovery).await;
    publish::results(cx, judged, left_over, anchor)
}

/// Returns the check that stands in for a probe that does not run. `failure` is why the survey failed, if it did.
fn reason_to_skip(cx: Context<'_>, spec: &ProbeSpec, failure: Option<&Check>) -> Option<Check> {
    if cx.target.process.is_some() && matches!(spec.runs, Runs::OnceOverHttp | Runs::PerEraOverHttp) {
        return Some(Check::not_applicable("this probe applies only to HTTP servers"));
    }
    if !cx.settings.is_dry_run {
        let is_finding = |failure: &Check| {
            spec.traits.reports_bad_certificate && failure.observed.contains("peer certificate")
        };
        return failure.filter(|failure| !is_finding(failure)).cloned();
    }
    if spec.traits.changes_state && !cx.settings.allows_state {
        return Some(Check::not_tested(NO_STATE));
    }
    let safe = listed(&Vec::from_iter(cx.settings.plan.safe_tools()), usize::MAX);
    let which = match (spec.traits.names_safe_tools, &*safe) {
        (false, _) => String::new(),
        (true, "") => ", if any were marked safe".to_owned(),
        (true, _) => format!(" ({safe})"),
    };
    Some(Check::not_tested(format!("would send {}{which}", spec.sent)))
}

async fn run_in_each_variant(cx: Context<'_>, spec: &ProbeSpec) -> Vec<(Option<&'static str>, Check)> {
    let is_repeated = matches!(spec.runs, Runs::PerEraOverHttp | Runs::PerEra);
    let mut all = Vec::new();
    for variant in if is_repeated { &cx.survey.variants[..] } else { std::slice::from_ref(cx.variant) } {
        let checks = match spec.traits.needs_modern && !variant.is_modern() {
            true => vec![Check::not_applicable(format!("this probe applies only to revision {MODERN}"))],
            false => (spec.run)(Context { variant, ..cx }).await.unwrap_or_else(|stop| vec![stop]),
        };
        all.extend(checks.into_iter().map(|check| (is_repeated.then_some(variant.revision), check)));
        cx.connection.end_sessions().await;
    }
    all
}
