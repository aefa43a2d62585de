//! Probes an authorization server that forwards logins to an upstream under one client id. Such a proxy can be a
//! confused deputy.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::Client;
use mcpwarrant_wire::web::{Params, Request};
use url::Url;

use super::codes::no_code;
use crate::context::Context;
use crate::html::Form;
use crate::issuer::{AuthServer, CookieJar, Login, LoginEnd};
use crate::judge::{Check, ExchangeRef, ProbeResult};

#[derive(Clone, Copy)]
struct Proxy<'a> {
    auth: AuthServer<'a>,
    client: &'a Client,
}

impl<'a> Proxy<'a> {
    async fn of(cx: Context<'a>) -> Result<Self, Check> {
        let auth = cx.auth_server().await?;
        cx.may_change_state()?;
        Ok(Self { auth, client: auth.client().await? })
    }

    /// Follows `request` until it leaves the issuer.
    async fn follow(self, jar: &mut CookieJar, request: Request, clicks: bool) -> Login {
        let own = request.url.origin();
        let is_end = |url: &Url| url.origin() != own || self.auth.is_end(url, &Params::default());
        self.auth.browse(jar, request, clicks, &is_end).await
    }

    async fn begin(self, jar: &mut CookieJar, client: &Client, clicks: bool) -> Result<Login, Check> {
        Ok(self.follow(jar, self.auth.start(&self.auth.flow(client).params)?, clicks).await)
    }

    /// Returns the upstream's authorization URL, if the login was redirected there.
    fn upstream(self, login: &Login) -> Option<&Url> {
        let is_other = login.param("client_id").is_some_and(|id| id != self.client.id)
            && login.param("redirect_uri").is_some();
        login.target().filter(|_| is_other)
    }

    /// Starts a login of the first client, approves it, and returns it with its upstream URL.
    async fn approved(self, jar: &mut CookieJar) -> Result<(Login, Url), Check> {
        let login = self.begin(jar, self.client, true).await?;
        match (self.upstream(&login).cloned(), &login.end) {
            (Some(url), _) => Ok((login, url)),
            (None, LoginEnd::Failed | LoginEnd::ErrorPage) => Err(login.failure("an unaltered login")),
            _ => Err(Check::not_applicable("the issuer does not forward logins to an upstream")),
        }
    }

    /// Logs in at the upstream. Returns the address at which it sends the browser back.
    async fn back_from(self, jar: &mut CookieJar, upstream: &Url) -> Result<Url, Check> {
        let back = Params::in_url(upstream).get("redirect_uri").and_then(|text| text.parse::<Url>().ok());
        let back =
            back.ok_or_else(|| Check::inconclusive("the upstream is given no valid `redirect_uri`"))?;
        let is_back = |url: &Url| (url.origin(), url.path()) == (back.origin(), back.path());
        self.auth.connection.web.reach().check(upstream).map_err(|gap| Check::not_tested(gap.reason))?;
        let login = self.auth.browse(jar, Request::new("GET", upstream), true, &is_back).await;
        if let Some(url) = login.target() {
            return Ok(url.clone());
        }
        match self.auth.hand_to_user(upstream, back.as_str()).await {
            Some((_, Some(url))) if is_back(&url) => Ok(url),
            Some((exchange, None)) => Err(Check::failed("the upstream's login", &exchange)),
            _ => Err(Check::not_tested(
                "this probe needs a --login-command that stops at $MCPWARRANT_REDIRECT_URI",
            )),
        }
    }
}

fn consent_form(login: &Login) -> Option<(&ExchangeRef, Form)> {
    login.exchanges.iter().find_map(|exchange| {
        Some((exchange, Form::to_click(exchange.body()).filter(|_| exchange.is_success())?))
    })
}

pub(crate) async fn consent_per_client(cx: Context<'_>) -> ProbeResult {
    let (proxy, mut jar) = (Proxy::of(cx).await?, CookieJar::default());
    let (first, upstream) = proxy.approved(&mut jar).await?;
    let other = proxy.auth.other_client().await?;
    let second = proxy.begin(&mut jar, other, false).await?;
    let condition = "a second client, with the cookies of the first one's approval";
    let check = |verdict, observed: &str| {
        Check::new(verdict, condition, observed)
            .showing(second.first_and_last())
            .against(first.exchanges.last())
    };
    let Some(again) = proxy.upstream(&second) else {
        return Ok(vec![match &second.end {
            LoginEnd::NeedsUser if consent_form(&second).is_some() => {
                check(Verdict::Enforced, "it shows a page of its own first")
            }
            _ if second.param("code").is_some() => check(Verdict::Violated, "it gets a code, with no page"),
            _ => check(Verdict::Inconclusive, &second.summary()),
        }]);
    };
    if Params::in_url(again).get("client_id") != Params::in_url(&upstream).get("client_id") {
        return Err(Check::not_applicable("each client has its own id at the upstream"));
    }
    if consent_form(&first).is_some() {
        return Ok(vec![check(Verdict::Violated, "it is sent upstream, with no page")]);
    }
    // An issuer that only signs users in elsewhere may ask for consent afterwards.
    let back = proxy.back_from(&mut jar, again).await?;
    let end = proxy.follow(&mut jar, Request::new("GET", &back), false).await;
    Ok(vec![match end.end {
        _ if end.param("code").is_some() => check(Verdict::Violated, "it gets a code, with no page"),
        LoginEnd::NeedsUser if consent_form(&end).is_some() => {
            check(Verdict::Irregular, "it shows a page only after the upstream's login")
        }
        _ => check(Verdict::Inconclusive, &end.summary()),
    }])
}

/// Browsers ignore the older header where the policy names ancestors.
fn forbids_frames(policy: Option<&str>, option: Option<&str>) -> bool {
    let mut directives = policy.unwrap_or_default().split(';');
    match directives.find_map(|directive| directive.trim().strip_prefix("frame-ancestors")) {
        Some(sources) => {
            !sources.split(' ').any(|source| ["*", "https:", "http:", "https://*"].contains(&source))
        }
        None => option.is_some_and(|option| ["deny", "sameorigin"].contains(&&*option.trim().to_lowercase())),
    }
}

pub(crate) async fn consent_page(cx: Context<'_>) -> ProbeResult {
    let proxy = Proxy::of(cx).await?;
    let (approval, _) = proxy.approved(&mut CookieJar::default()).await?;
    let (page, _) =
        consent_form(&approval).ok_or_else(|| Check::not_applicable("the issuer shows no consent page"))?;
    let is_unframed = forbids_frames(page.header("content-security-policy"), page.header("x-frame-options"));
    let observed = if is_unframed { "it cannot be framed" } else { "any site can frame it" };
    let framing = Check::passes_if(is_unframed, "reading the consent page's headers", observed);
    let mut checks = vec![framing.showing([page])];

    let mut jar = CookieJar::default();
    let fresh = proxy.begin(&mut jar, proxy.client, false).await?;
    let (page, mut form) =
        consent_form(&fresh).ok_or_else(|| Check::inconclusive("the consent page did not come again"))?;
    let count = form.fields.0.len();
    form.fields
        .0
        .retain(|(name, _)| !["srf", "token", "nonce"].iter().any(|word| name.to_lowercase().contains(word)));
    // With no such value, only a cookie could tell a forged submit from a real one.
    let condition = if form.fields.0.len() < count {
        "the consent form without its CSRF value"
    } else {
        "the consent form without its cookies"
    };
    jar = if form.fields.0.len() < count { jar } else { CookieJar::default() };
    if let (Some(request), Some(control)) = (form.request(&page.request.url), approval.exchanges.last()) {
        let login = proxy.follow(&mut jar, request, false).await;
        checks.push(match login.end {
            _ if proxy.upstream(&login).is_some() => {
                Check::passes_if(false, condition, "it is sent upstream")
                    .against(control)
                    .showing(login.first_and_last())
            }
            LoginEnd::NeedsUser => login.check(Verdict::Irregular, condition).against(control),
            _ => no_code(proxy.auth, condition, &[], &login, control).await,
        });
    }
    for exchange in &approval.exchanges {
        let cookies = exchange.response.iter().flat_map(|response| response.all("set-cookie"));
        let flaws =
            cookies.filter_map(|cookie| cookie_flaw(cookie, exchange.request.url.scheme() == "https"));
        checks.extend(flaws.map(|flaw| {
            Check::passes_if(false, "reading the consent cookie", format!("it lacks `{flaw}`"))
                .rated(Severity::Low)
                .showing([exchange])
        }));
    }
    Ok(checks)
}

/// Returns the first protection that a consent cookie lacks.
fn cookie_flaw(cookie: &str, is_secure: bool) -> Option<&'static str> {
    let (cookie, wanted) = (cookie.to_lowercase(), ["HttpOnly", "SameSite", "Secure", "__Host-"]);
    let name = cookie.split('=').next()?;
    let is_consent = ["consent", "approv"].iter().any(|word| name.contains(word));
    let mut wanted = wanted.into_iter().take(if is_secure { 4 } else { 2 });
    wanted.find(|mark| is_consent && !cookie.contains(&mark.to_lowercase()))
}

pub(crate) async fn proxy_callback_state(cx: Context<'_>) -> ProbeResult {
    let (proxy, mut first_jar) = (Proxy::of(cx).await?, CookieJar::default());
    let (_, first) = proxy.approved(&mut first_jar).await?;
    let back = proxy.back_from(&mut first_jar, &first).await?;
    let whole = proxy.follow(&mut first_jar, Request::new("GET", &back), true).await;
    let control = whole.exchanges.first().filter(|_| whole.param("code").is_some());
    let control = control
        .ok_or_else(|| Check::inconclusive(format!("the unaltered callback failed: {}", whole.summary())))?;

    let mut checks = Vec::new();
    for (what, state) in [
        ("no `state`", Some("")),
        ("another `state`", Some("made-up-state")),
        ("a `state` that was used", None),
    ] {
        let mut jar = if state.is_some() { CookieJar::default() } else { first_jar.clone() };
        // The upstream's code is new each time, so that the refusal cannot be about the code.
        let upstream = if state.is_some() { proxy.approved(&mut jar).await?.1 } else { first.clone() };
        let mut url = proxy.back_from(&mut jar, &upstream).await?;
        if let Some(state) = state {
            let params = Params::in_url(&url).without("state");
            url.set_query(None);
            url = if state.is_empty() { params } else { params.with("state", state) }.added_to(&url);
        }
        let login = proxy.follow(&mut jar, Request::new("GET", &url), false).await;
        let condition = format!("the upstream's callback with {what}");
        checks.push(match login.end {
            LoginEnd::NeedsUser => login.check(Verdict::Irregular, condition).against(control),
            _ => no_code(proxy.auth, &condition, &[], &login, control).await,
        });
    }
    Ok(checks)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_header_that_allows_any_frame_forbids_none() {
        for (policy, option, forbids) in [
            (Some("img-src *; frame-ancestors 'none'"), None, true),
            (Some("img-src *"), Some("DENY"), true),
            (Some("frame-ancestors *"), Some("DENY"), false),
            (None, Some("ALLOWALL"), false),
        ] {
            assert_eq!(super::forbids_frames(policy, option), forbids, "{policy:?} {option:?}");
        }
    }
}
