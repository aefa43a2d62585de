//! An authorization server that fronts another under one client id, and so can be a confused deputy.

use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::oauth::Client;
use mcpwarrant_wire::web::{Params, Request};
use url::Url;

use super::codes::no_code;
use crate::html::Form;
use crate::issuer::{End, Jar, Stage, Trip};
use crate::judge::{Check, Outcome, Seen};
use crate::link::Way;
use crate::run::Run;

#[derive(Clone, Copy)]
struct Proxy<'a> {
    stage: Stage<'a>,
    client: &'a Client,
}

impl<'a> Proxy<'a> {
    async fn of(run: &'a Run) -> Result<Self, Check> {
        let stage = run.stage().await?;
        run.may_change_state()?;
        Ok(Self { stage, client: stage.client().await? })
    }

    /// Follows `request` until it leaves the issuer.
    async fn out(self, jar: &mut Jar, request: Request, clicks: bool) -> Trip {
        let own = request.url.origin();
        self.stage
            .walk(jar, request, clicks, &|url| {
                url.origin() != own || self.stage.is_end(url, &Params::default())
            })
            .await
    }

    async fn begin(self, jar: &mut Jar, client: &Client, clicks: bool) -> Result<Trip, Check> {
        Ok(self.out(jar, self.stage.start(&self.stage.flow(client).params)?, clicks).await)
    }

    /// The upstream's authorization URL, if the trip ended there.
    fn upstream(self, trip: &Trip) -> Option<&Url> {
        let is_other = trip.param("client_id").is_some_and(|id| id != self.client.id)
            && trip.param("redirect_uri").is_some();
        trip.target().filter(|_| is_other)
    }

    /// A login of the first client, approved and sent upstream.
    async fn approved(self, jar: &mut Jar) -> Result<(Trip, Url), Check> {
        let trip = self.begin(jar, self.client, true).await?;
        match (self.upstream(&trip).cloned(), &trip.end) {
            (Some(url), _) => Ok((trip, url)),
            (None, End::Failed | End::Refused) => {
                Err(Check::unclear(format!("a plain login failed: {}", trip.summary())).showing(trip.ends()))
            }
            _ => Err(Check::absent("the issuer was not seen to front another")),
        }
    }

    /// Logs in at the upstream. Returns the address at which it sends the browser back.
    async fn back_from(self, jar: &mut Jar, upstream: &Url) -> Result<Url, Check> {
        let back = Params::in_url(upstream).get("redirect_uri").and_then(|text| text.parse::<Url>().ok());
        let back = back.ok_or_else(|| Check::unclear("the upstream is given no valid `redirect_uri`"))?;
        let is_back = |url: &Url| (url.origin(), url.path()) == (back.origin(), back.path());
        self.stage.run.web.reach().check(upstream).map_err(|gap| Check::lacking(gap.reason))?;
        let trip = self.stage.walk(jar, Request::new("GET", upstream), true, &is_back).await;
        if let Some(url) = trip.target() {
            return Ok(url.clone());
        }
        match self.stage.hand_over(upstream, back.as_str()).await {
            Some((_, Some(url))) if is_back(&url) => Ok(url),
            Some((exchange, None)) => Err(Check::failed("the upstream's login", &exchange)),
            _ => Err(Check::lacking("it needs a --login-command that stops at $MCPWARRANT_REDIRECT_URI")),
        }
    }
}

fn consent_form(trip: &Trip) -> Option<(&Seen, Form)> {
    trip.exchanges.iter().find_map(|exchange| {
        Some((exchange, Form::to_click(exchange.body()).filter(|_| exchange.is_success())?))
    })
}

pub(crate) async fn consent_per_client(run: &Run, _: &Way) -> Outcome {
    let (proxy, mut jar) = (Proxy::of(run).await?, Jar::default());
    let (first, upstream) = proxy.approved(&mut jar).await?;
    let other = proxy.stage.other_client().await?;
    let second = proxy.begin(&mut jar, other, false).await?;
    let check = |verdict, observed: &str| Check {
        control: first.exchanges.last().cloned(),
        ..Check::new(verdict, "a second client, with the cookies of the first one's approval", observed)
            .showing(second.ends())
    };
    let Some(again) = proxy.upstream(&second) else {
        return Ok(vec![match &second.end {
            End::Waiting if consent_form(&second).is_some() => {
                check(Verdict::Enforced, "it shows a page of its own first")
            }
            _ if second.param("code").is_some() => check(Verdict::Violated, "it gets a code, with no page"),
            _ => check(Verdict::Inconclusive, &second.summary()),
        }]);
    };
    if Params::in_url(again).get("client_id") != Params::in_url(&upstream).get("client_id") {
        return Err(Check::absent("each client has its own id at the upstream"));
    }
    if consent_form(&first).is_some() {
        return Ok(vec![check(Verdict::Violated, "it is sent upstream, with no page")]);
    }
    // An issuer that only signs users in elsewhere may ask for consent afterwards.
    let back = proxy.back_from(&mut jar, again).await?;
    let end = proxy.out(&mut jar, Request::new("GET", &back), false).await;
    Ok(vec![match end.end {
        _ if end.param("code").is_some() => check(Verdict::Violated, "it gets a code, with no page"),
        End::Waiting if consent_form(&end).is_some() => {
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

pub(crate) async fn consent_page(run: &Run, _: &Way) -> Outcome {
    let proxy = Proxy::of(run).await?;
    let (approval, _) = proxy.approved(&mut Jar::default()).await?;
    let (page, _) = consent_form(&approval).ok_or_else(|| Check::absent("it shows no consent page"))?;
    let is_unframed = forbids_frames(page.header("content-security-policy"), page.header("x-frame-options"));
    let framing = Check::reading(
        is_unframed,
        "reading the consent page's headers",
        if is_unframed { "it cannot be framed" } else { "any site can frame it" },
    );
    let mut checks = vec![framing.showing([page])];

    let mut jar = Jar::default();
    let fresh = proxy.begin(&mut jar, proxy.client, false).await?;
    let (page, mut form) =
        consent_form(&fresh).ok_or_else(|| Check::unclear("the consent page did not come again"))?;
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
    jar = if form.fields.0.len() < count { jar } else { Jar::default() };
    if let (Some(request), Some(control)) = (form.request(&page.request.url), approval.exchanges.last()) {
        let trip = proxy.out(&mut jar, request, false).await;
        checks.push(match trip.end {
            _ if proxy.upstream(&trip).is_some() => {
                Check::reading(false, condition, "it is sent upstream").against(control).showing(trip.ends())
            }
            End::Waiting => Check::new(Verdict::Irregular, condition, trip.summary())
                .against(control)
                .showing(trip.ends()),
            _ => no_code(proxy.stage, condition, &[], &trip, control).await,
        });
    }
    for exchange in &approval.exchanges {
        let cookies = exchange.response.iter().flat_map(|response| response.all("set-cookie"));
        let flaws =
            cookies.filter_map(|cookie| cookie_flaw(cookie, exchange.request.url.scheme() == "https"));
        checks.extend(flaws.map(|flaw| {
            Check::reading(false, "reading the consent cookie", format!("it lacks `{flaw}`"))
                .rated(Severity::Low)
                .showing([exchange])
        }));
    }
    Ok(checks)
}

/// What a cookie that remembers consent lacks.
fn cookie_flaw(cookie: &str, is_secure: bool) -> Option<&'static str> {
    let (cookie, wanted) = (cookie.to_lowercase(), ["HttpOnly", "SameSite", "Secure", "__Host-"]);
    let name = cookie.split('=').next()?;
    let is_consent = ["consent", "approv"].iter().any(|word| name.contains(word));
    wanted
        .into_iter()
        .take(if is_secure { 4 } else { 2 })
        .find(|mark| is_consent && !cookie.contains(&mark.to_lowercase()))
}

pub(crate) async fn proxy_callback_state(run: &Run, _: &Way) -> Outcome {
    let (proxy, mut used_jar) = (Proxy::of(run).await?, Jar::default());
    let (_, used) = proxy.approved(&mut used_jar).await?;
    let back = proxy.back_from(&mut used_jar, &used).await?;
    let whole = proxy.out(&mut used_jar, Request::new("GET", &back), true).await;
    let control = whole.exchanges.first().filter(|_| whole.param("code").is_some());
    let control = control
        .ok_or_else(|| Check::unclear(format!("the untouched callback failed: {}", whole.summary())))?;

    let mut checks = Vec::new();
    for (what, state) in [
        ("no `state`", Some("")),
        ("another `state`", Some("made-up-state")),
        ("a `state` that was used", None),
    ] {
        let mut jar = if state.is_some() { Jar::default() } else { used_jar.clone() };
        // The upstream's code is new each time, so that the refusal cannot be about the code.
        let upstream = if state.is_some() { proxy.approved(&mut jar).await?.1 } else { used.clone() };
        let mut url = proxy.back_from(&mut jar, &upstream).await?;
        if let Some(state) = state {
            let params = Params::in_url(&url).without("state");
            url.set_query(None);
            url = if state.is_empty() { params } else { params.with("state", state) }.added_to(&url);
        }
        let trip = proxy.out(&mut jar, Request::new("GET", &url), false).await;
        let condition = format!("the upstream's callback with {what}");
        checks.push(match trip.end {
            End::Waiting => Check::new(Verdict::Irregular, condition, trip.summary())
                .against(control)
                .showing(trip.ends()),
            _ => no_code(proxy.stage, &condition, &[], &trip, control).await,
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
