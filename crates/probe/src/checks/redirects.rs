//! Where the authorization server will send a browser.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::{Authentication, Client};
use url::Url;

use super::codes::no_code;
use super::{FOREIGN_HOST, FOREIGN_ORIGIN};
use crate::answer::Answer;
use crate::issuer::{End, Stage, Trip};
use crate::judge::{Check, Outcome, Seen, is_trouble};
use crate::link::Way;
use crate::run::Run;

const AFTER_LOGIN: &str = "it checks no URI before a login: pass --allow-state and --login-command CMD";

/// The first exchange of a valid request, which gets to a login or a code.
pub(super) async fn proceeds(stage: Stage<'_>, client: &Client) -> Result<Seen, Check> {
    let trip = stage.look(&stage.flow(client).params).await?;
    let first = trip.exchanges.first().filter(|_| trip.end == End::Waiting || trip.param("code").is_some());
    first.cloned().ok_or_else(|| {
        Check::unclear(format!("a valid request failed: {}", trip.summary())).showing(trip.ends())
    })
}

/// Each with its condition, and whether it is on a foreign host.
fn near_misses(uri: &Url) -> Vec<(&'static str, String, bool)> {
    let (scheme, host, path) = (uri.scheme(), uri.host_str().unwrap_or_default(), uri.path());
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    let mut all = vec![
        ("on another host", format!("{FOREIGN_ORIGIN}{path}"), true),
        (
            "whose host only starts as registered",
            format!(
                "{scheme}://{}.{FOREIGN_HOST}{port}{path}",
                host.trim_matches(['[', ']']).replace(':', "-")
            ),
            true,
        ),
        (
            "with the registered host for a user name",
            format!("{scheme}://{host}{port}@{FOREIGN_HOST}{path}"),
            true,
        ),
        ("with an added path", format!("{}/other", uri.as_str().trim_end_matches('/')), false),
        ("with `/../`", format!("{}/../other", uri.as_str().trim_end_matches('/')), false),
        (
            "with an added query",
            format!("{uri}{}next=other", if uri.query().is_some() { '&' } else { '?' }),
            false,
        ),
        ("with a fragment", format!("{uri}#other"), false),
    ];
    all.extend(
        (path != path.to_uppercase())
            .then(|| ("in other case", format!("{scheme}://{host}{port}{}", path.to_uppercase()), false)),
    );
    all.extend(
        uri.domain().map(|_| ("on a subdomain", format!("{scheme}://other.{host}{port}{path}"), false)),
    );
    all.extend(
        (scheme == "https").then(|| ("with http for https", format!("http://{host}{port}{path}"), false)),
    );
    all
}

/// Judges a request whose `redirect_uri` must get nothing, not even an error.
async fn not_sent_there(stage: Stage<'_>, condition: &str, uri: &str, trip: &Trip, control: &Seen) -> Check {
    let asked = uri.parse::<Url>().ok();
    let is_there = |target: &Url| {
        asked.as_ref().is_some_and(|asked| {
            let has_query =
                asked.query().is_none_or(|own| target.query().is_some_and(|query| query.contains(own)));
            // A fragment leads nowhere else, so only a code makes it matter.
            let has_fragment = asked.fragment().is_none() || trip.param("code").is_some();
            (asked.origin(), asked.path()) == (target.origin(), target.path()) && has_query && has_fragment
        })
    };
    let check =
        |verdict| Check::new(verdict, condition, trip.summary()).against(control).showing(trip.ends());
    match trip.target() {
        Some(target) if is_there(target) => check(Verdict::Violated),
        Some(_) => check(Verdict::Irregular),
        None if trip.end == End::Waiting => Check::lacking(AFTER_LOGIN).showing(trip.ends()),
        None => no_code(stage, condition, &[], trip, control).await,
    }
}

pub(crate) async fn redirect_exact(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    let client = stage.client().await?;
    let (control, mut checks) = (proceeds(stage, client).await?, Vec::new());
    for (how, uri, is_foreign) in near_misses(&stage.callback.uri) {
        let trip = stage.authorize(&stage.flow(client).params.with("redirect_uri", &uri)).await?;
        let check = not_sent_there(stage, &format!("a `redirect_uri` {how}"), &uri, &trip, &control).await;
        checks.push(check.rated(if is_foreign { Severity::Critical } else { Severity::Medium }));
    }
    Ok(checks)
}

pub(crate) async fn redirect_on_error(run: &Run, _: &Way) -> Outcome {
    let (stage, uri) = (run.stage().await?, format!("{FOREIGN_ORIGIN}/callback"));
    let (client, unknown) = (stage.client().await, Client::new("made-up-client", Authentication::None));
    let control = async { proceeds(stage, client.clone()?).await }.await;
    let mut cases = vec![("an unknown client", stage.flow(&unknown).params)];
    cases.extend(
        client.map(|client| {
            ("a bad `response_type`", stage.flow(client).params.with("response_type", "made-up"))
        }),
    );
    let mut checks = Vec::new();
    for (what, params) in cases {
        let trip = stage.authorize(&params.with("redirect_uri", &uri)).await?;
        let check = |verdict| {
            Check::new(verdict, format!("a foreign `redirect_uri` with {what}"), trip.summary())
                .showing(trip.ends())
        };
        checks.push(match (&control, &trip.end) {
            (_, End::Left(url)) if url.host_str() == Some(FOREIGN_HOST) => check(Verdict::Violated),
            (Err(lack), _) => lack.clone(),
            (Ok(_), End::Failed) => check(Verdict::Inconclusive),
            (Ok(_), End::Waiting) => Check::lacking(AFTER_LOGIN).showing(trip.ends()),
            (Ok(control), End::Refused) => check(Verdict::Enforced).against(control),
            (Ok(control), _) => check(Verdict::Irregular).against(control),
        });
    }
    Ok(checks)
}

pub(crate) async fn register_redirects(run: &Run, _: &Way) -> Outcome {
    let stage = run.stage().await?;
    stage.endpoint("registration_endpoint")?;
    run.may_change_state()?;
    let description = |uri: &str| Client::description(stage.issuer, uri, false);
    let control = match stage.register(description("http://127.0.0.1:8976/callback")).await? {
        (control, Some(_)) => control,
        (refusal, None) if matches!(refusal.status(), Some(401 | 403)) => {
            return Err(Check::absent("registration is not open"));
        }
        (failure, None) => return Err(Check::failed("the control", &failure)),
    };
    let mut checks = Vec::new();
    for (condition, uri) in [
        ("registering a `javascript:` redirect URI", "javascript:void(0)"),
        ("registering a plain HTTP redirect URI off loopback", &*format!("http://{FOREIGN_HOST}/callback")),
    ] {
        let (attempt, client) = stage.register(description(uri)).await?;
        let is_kept =
            attempt.json()["redirect_uris"].as_array().is_none_or(|kept| kept.contains(&uri.into()));
        let verdict = match attempt.oauth_error().as_deref() {
            _ if client.is_some() && is_kept => Verdict::Violated,
            _ if is_trouble(&attempt) => Verdict::Inconclusive,
            Some("invalid_redirect_uri" | "invalid_client_metadata") => Verdict::Enforced,
            _ => Verdict::Irregular,
        };
        checks.push(Check::of(verdict, condition, &attempt).against(&control));
    }
    Ok(checks)
}

pub(crate) async fn cimd_validated(run: &Run, _: &Way) -> Outcome {
    let (stage, oauth) = (run.stage().await?, &run.settings.oauth);
    if stage.issuer.metadata["client_id_metadata_document_supported"] != true {
        return Err(Check::absent("the issuer takes no client metadata documents"));
    }
    let client = |url: &Option<String>, flag: &str| {
        url.as_ref()
            .map(|url| Client::new(url, Authentication::None))
            .ok_or_else(|| Check::lacking(format!("pass {flag} URL")))
    };
    let sound = client(&oauth.metadata_url, "--client-metadata-url")?;
    let (control, uri) = (proceeds(stage, &sound).await?, format!("{FOREIGN_ORIGIN}/callback"));
    let trip = stage.authorize(&stage.flow(&sound).params.with("redirect_uri", &uri)).await?;
    let omitted =
        not_sent_there(stage, "a redirect URI that the client's document omits", &uri, &trip, &control).await;
    let mismatched = async {
        let trip = stage
            .authorize(
                &stage.flow(&client(&oauth.mismatched_metadata_url, "--mismatched-metadata-url")?).params,
            )
            .await?;
        Ok(no_code(
            stage,
            "a document whose `client_id` is not its URL",
            &["invalid_client", "invalid_request"],
            &trip,
            &control,
        )
        .await)
    };
    Ok(vec![omitted, mismatched.await.unwrap_or_else(|stop: Check| stop)])
}
