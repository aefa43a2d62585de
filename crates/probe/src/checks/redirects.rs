//! Checks which redirect URIs the authorization server will send a browser to.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::{Authentication, Client};
use url::Url;

use super::codes::no_code;
use super::{FOREIGN_HOST, FOREIGN_ORIGIN};
use crate::answer::Answer;
use crate::context::Context;
use crate::issuer::{AuthServer, Login, LoginEnd};
use crate::judge::{Check, ExchangeRef, ProbeResult, is_server_trouble};

const AFTER_LOGIN: &str =
    "the issuer checks URIs only after a login: pass --allow-state and --login-command CMD";

/// Sends a valid authorization request as the control. It must reach a login page or a code.
pub(super) async fn valid_request(auth: AuthServer<'_>, client: &Client) -> Result<ExchangeRef, Check> {
    let login = auth.preview(&auth.flow(client).params).await?;
    let first =
        login.exchanges.first().filter(|_| login.end == LoginEnd::NeedsUser || login.param("code").is_some());
    first.cloned().ok_or_else(|| login.failure("a valid request"))
}

/// Returns URIs that differ slightly from `uri`, each with a description and whether it is on a foreign host.
fn near_misses(uri: &Url) -> Vec<(&'static str, String, bool)> {
    let (scheme, host, path) = (uri.scheme(), uri.host_str().unwrap_or_default(), uri.path());
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    let (base, separator) =
        (uri.as_str().trim_end_matches('/'), if uri.query().is_some() { '&' } else { '?' });
    let label = host.trim_matches(['[', ']']).replace(':', "-");
    let prefixed = format!("{scheme}://{label}.{FOREIGN_HOST}{port}{path}");
    let as_user = format!("{scheme}://{host}{port}@{FOREIGN_HOST}{path}");
    let mut all = vec![
        ("on another host", format!("{FOREIGN_ORIGIN}{path}"), true),
        ("whose host only starts as registered", prefixed, true),
        ("with the registered host for a user name", as_user, true),
        ("with an added path", format!("{base}/other"), false),
        ("with `/../`", format!("{base}/../other"), false),
        ("with an added query", format!("{uri}{separator}next=other"), false),
        ("with a fragment", format!("{uri}#other"), false),
    ];
    if path != path.to_uppercase() {
        all.push(("in other case", format!("{scheme}://{host}{port}{}", path.to_uppercase()), false));
    }
    if uri.domain().is_some() {
        all.push(("on a subdomain", format!("{scheme}://other.{host}{port}{path}"), false));
    }
    if scheme == "https" {
        all.push(("with http for https", format!("http://{host}{port}{path}"), false));
    }
    all
}

/// Judges a request whose `redirect_uri` must get nothing, not even an error.
async fn not_sent_there(
    auth: AuthServer<'_>,
    condition: &str,
    uri: &str,
    login: &Login,
    control: &ExchangeRef,
) -> Check {
    let asked = uri.parse::<Url>().ok();
    let is_there = |target: &Url| {
        asked.as_ref().is_some_and(|asked| {
            let has_query =
                asked.query().is_none_or(|own| target.query().is_some_and(|query| query.contains(own)));
            // A fragment leads nowhere else, so only a code makes it matter.
            let has_fragment = asked.fragment().is_none() || login.param("code").is_some();
            (asked.origin(), asked.path()) == (target.origin(), target.path()) && has_query && has_fragment
        })
    };
    let check = |verdict| login.check(verdict, condition).against(control);
    match login.target() {
        Some(target) if is_there(target) => check(Verdict::Violated),
        Some(_) => check(Verdict::Irregular),
        None if login.end == LoginEnd::NeedsUser => {
            Check::not_tested(AFTER_LOGIN).showing(login.first_and_last())
        }
        None => no_code(auth, condition, &[], login, control).await,
    }
}

pub(crate) async fn redirect_exact(cx: Context<'_>) -> ProbeResult {
    let auth = cx.auth_server().await?;
    let client = auth.client().await?;
    let (control, mut checks) = (valid_request(auth, client).await?, Vec::new());
    for (how, uri, is_foreign) in near_misses(&auth.callback.uri) {
        let login = auth.authorize(&auth.flow(client).params.with("redirect_uri", &uri)).await?;
        let check = not_sent_there(auth, &format!("a `redirect_uri` {how}"), &uri, &login, &control).await;
        checks.push(check.rated(if is_foreign { Severity::Critical } else { Severity::Medium }));
    }
    Ok(checks)
}

pub(crate) async fn redirect_on_error(cx: Context<'_>) -> ProbeResult {
    let (auth, uri) = (cx.auth_server().await?, format!("{FOREIGN_ORIGIN}/callback"));
    let (client, unknown) = (auth.client().await, Client::new("made-up-client", Authentication::None));
    let control = async { valid_request(auth, client.clone()?).await }.await;
    let mut cases = vec![("an unknown client", auth.flow(&unknown).params)];
    if let Ok(client) = client {
        cases.push(("a bad `response_type`", auth.flow(client).params.with("response_type", "made-up")));
    }
    let mut checks = Vec::new();
    for (what, params) in cases {
        let login = auth.authorize(&params.with("redirect_uri", &uri)).await?;
        let check = |verdict| login.check(verdict, format!("a foreign `redirect_uri` with {what}"));
        checks.push(match (&control, &login.end) {
            (_, LoginEnd::Redirected(url)) if url.host_str() == Some(FOREIGN_HOST) => {
                check(Verdict::Violated)
            }
            (Err(reason), _) => reason.clone(),
            (Ok(_), LoginEnd::Failed) => check(Verdict::Inconclusive),
            (Ok(_), LoginEnd::NeedsUser) => Check::not_tested(AFTER_LOGIN).showing(login.first_and_last()),
            (Ok(control), LoginEnd::ErrorPage) => check(Verdict::Enforced).against(control),
            (Ok(control), _) => check(Verdict::Irregular).against(control),
        });
    }
    Ok(checks)
}

pub(crate) async fn register_redirects(cx: Context<'_>) -> ProbeResult {
    let auth = cx.auth_server().await?;
    auth.endpoint("registration_endpoint")?;
    cx.may_change_state()?;
    let description = |uri: &str| Client::description(auth.issuer, uri, false);
    let control = match auth.register(description("http://127.0.0.1:8976/callback")).await? {
        (control, Some(_)) => control,
        (refusal, None) if matches!(refusal.status(), Some(401 | 403)) => {
            return Err(Check::not_applicable("registration is not open"));
        }
        (failure, None) => return Err(Check::control_failed(&failure)),
    };
    let mut checks = Vec::new();
    for (condition, uri) in [
        ("registering a `javascript:` redirect URI", "javascript:void(0)"),
        ("registering a plain HTTP redirect URI off loopback", &*format!("http://{FOREIGN_HOST}/callback")),
    ] {
        let (attempt, client) = auth.register(description(uri)).await?;
        let is_kept =
            attempt.json()["redirect_uris"].as_array().is_none_or(|kept| kept.contains(&uri.into()));
        let verdict = match attempt.oauth_error().as_deref() {
            _ if client.is_some() && is_kept => Verdict::Violated,
            _ if is_server_trouble(&attempt) => Verdict::Inconclusive,
            Some("invalid_redirect_uri" | "invalid_client_metadata") => Verdict::Enforced,
            _ => Verdict::Irregular,
        };
        checks.push(Check::of(verdict, condition, &attempt).against(&control));
    }
    Ok(checks)
}

pub(crate) async fn cimd_validated(cx: Context<'_>) -> ProbeResult {
    let (auth, oauth) = (cx.auth_server().await?, &cx.settings.oauth);
    if auth.issuer.metadata["client_id_metadata_document_supported"] != true {
        return Err(Check::not_applicable("the issuer takes no client metadata documents"));
    }
    let client = |url: &Option<String>, flag: &str| {
        url.as_ref()
            .map(|url| Client::new(url, Authentication::None))
            .ok_or_else(|| Check::not_tested(format!("pass {flag} URL")))
    };
    let sound = client(&oauth.metadata_url, "--client-metadata-url")?;
    let (control, uri) = (valid_request(auth, &sound).await?, format!("{FOREIGN_ORIGIN}/callback"));
    let login = auth.authorize(&auth.flow(&sound).params.with("redirect_uri", &uri)).await?;
    let omitted =
        not_sent_there(auth, "a redirect URI that the client's document omits", &uri, &login, &control).await;
    let mismatched = async {
        let client = client(&oauth.mismatched_metadata_url, "--mismatched-metadata-url")?;
        let login = auth.authorize(&auth.flow(&client).params).await?;
        let condition = "a document whose `client_id` is not its URL";
        Ok(no_code(auth, condition, &["invalid_client", "invalid_request"], &login, &control).await)
    };
    Ok(vec![omitted, mismatched.await.unwrap_or_else(|stop: Check| stop)])
}
