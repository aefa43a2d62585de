//! Follows an authorization request as a browser would, until it is redirected to the client.

use std::collections::BTreeMap;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::oauth::discovery::canonical;
use mcpwarrant_wire::oauth::open_browser;
use mcpwarrant_wire::web::{Params, Request, Response};
use url::Url;

use super::{AuthServer, NO_LOGIN};
use crate::LoginMethod;
use crate::answer::Answer;
use crate::html::Form;
use crate::judge::{Check, ExchangeRef, is_server_trouble};

const MAX_HOPS: usize = 20;
/// The stand-in for an HTTP method when the user's part of a login is logged.
const LOGIN: &str = "LOGIN";

/// The cookies of one login, by host and name.
#[derive(Clone, Default)]
pub(crate) struct CookieJar(BTreeMap<(String, String), String>);

/// The requests of one login, and where it ended.
#[derive(Clone)]
pub(crate) struct Login {
    pub exchanges: Vec<ExchangeRef>,
    pub end: LoginEnd,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum LoginEnd {
    /// It was redirected to this URL, which we did not load.
    Redirected(Url),
    /// It ended on an error page.
    ErrorPage,
    /// It ended on a page that needs the user.
    NeedsUser,
    /// The user took over, and ended on a page that we did not see.
    UnseenPage,
    Failed,
}

impl CookieJar {
    fn add_to(&self, request: Request) -> Request {
        let own = self.0.iter().filter(|((host, _), _)| Some(&**host) == request.url.host_str());
        let pairs: Vec<_> = own.map(|((_, name), value)| format!("{name}={value}")).collect();
        let request = request.with("accept", "text/html, */*");
        if pairs.is_empty() { request } else { request.with("cookie", &pairs.join("; ")) }
    }

    fn store(&mut self, exchange: &ExchangeRef) {
        let host = exchange.request.url.host_str().unwrap_or_default();
        let lines = exchange.response.iter().flat_map(|response| response.all("set-cookie"));
        for (name, value) in lines.filter_map(|line| line.split(';').next()?.split_once('=')) {
            self.0.insert((host.to_owned(), name.trim().to_owned()), value.trim().to_owned());
        }
        self.0.retain(|_, value| !value.is_empty());
    }
}

impl Login {
    pub(crate) fn target(&self) -> Option<&Url> {
        if let LoginEnd::Redirected(url) = &self.end { Some(url) } else { None }
    }

    pub(crate) fn param(&self, name: &str) -> Option<String> {
        Params::in_url(self.target()?).get(name).map(str::to_owned)
    }

    /// Returns the first exchange and the last.
    pub(crate) fn first_and_last(&self) -> impl Iterator<Item = &ExchangeRef> {
        self.exchanges.first().into_iter().chain(self.exchanges.iter().skip(1).next_back())
    }

    pub(crate) fn summary(&self) -> String {
        let Some(url) = self.target() else {
            return match self.end {
                LoginEnd::UnseenPage => "the login ended on a page, with no code".to_owned(),
                _ => self.exchanges.last().map(|last| last.summary()).unwrap_or_default(),
            };
        };
        let carried = match (self.param("code"), self.param("access_token"), self.param("error")) {
            (Some(_), ..) => "a code".to_owned(),
            (_, Some(_), _) => "a token".to_owned(),
            (.., Some(error)) => format!("`{error}`"),
            _ => "nothing".to_owned(),
        };
        format!("a redirect to {} with {carried}", canonical(url))
    }

    pub(crate) fn check(&self, verdict: Verdict, condition: impl Into<String>) -> Check {
        Check::new(verdict, condition, self.summary()).showing(self.first_and_last())
    }

    /// Makes the check for a login that should have worked.
    pub(crate) fn failure(&self, what: &str) -> Check {
        Check::inconclusive(format!("{what} failed: {}", self.summary())).showing(self.first_and_last())
    }

    /// Returns the reason why this login proves nothing, if it could not be followed to its end.
    pub(crate) fn obstacle(&self) -> Option<Check> {
        match self.end {
            LoginEnd::NeedsUser => Some(Check::not_tested(NO_LOGIN)),
            LoginEnd::Failed => self.exchanges.last().map(|last| Check::failed("the request", last)),
            _ => None,
        }
    }
}

impl AuthServer<'_> {
    pub(crate) fn start(self, params: &Params) -> Result<Request, Check> {
        Ok(Request::new("GET", &params.added_to(&self.endpoint("authorization_endpoint")?)))
    }

    /// Whether a login ends at `url`, because it is a redirect URI or a host that we made up.
    pub(crate) fn is_end(self, url: &Url, asked: &Params) -> bool {
        let asked = asked.get("redirect_uri").and_then(|text| text.parse::<Url>().ok());
        let is_like = |own: &Url| {
            own.origin() == url.origin()
                && (own.origin() != self.connection.target.url.origin() || own.path() == url.path())
        };
        !url.scheme().starts_with("http")
            || url.host_str().is_some_and(|host| host.ends_with(".invalid"))
            || asked.iter().chain([&self.callback.uri]).any(is_like)
    }

    /// Follows a login as far as it goes without the user and without a click.
    pub(crate) async fn preview(self, params: &Params) -> Result<Login, Check> {
        Ok(self
            .browse(&mut CookieJar::default(), self.start(params)?, false, &|url| self.is_end(url, params))
            .await)
    }

    /// Follows a login to its end, if `--allow-state` permits that. The user is involved only if a page needs them.
    pub(crate) async fn authorize(self, params: &Params) -> Result<Login, Check> {
        let (settings, start) = (self.connection.settings, self.start(params)?);
        let clicks = settings.allows_state && settings.oauth.person == LoginMethod::Nobody;
        let mut login = self
            .browse(&mut CookieJar::default(), start.clone(), clicks, &|url| self.is_end(url, params))
            .await;
        if login.end != LoginEnd::NeedsUser || !settings.allows_state {
            return Ok(login);
        }
        let uri = params.get("redirect_uri").unwrap_or(self.callback.uri.as_str());
        if let Some((exchange, url)) = self.hand_to_user(&start.url, uri).await {
            login.exchanges.push(exchange);
            login.end = url.map_or(LoginEnd::Failed, |url| {
                if self.is_end(&url, params) { LoginEnd::Redirected(url) } else { LoginEnd::UnseenPage }
            });
        }
        Ok(login)
    }

    /// Hands the login to the user's browser or command. Returns `None` if neither can report where it ends.
    pub(crate) async fn hand_to_user(self, url: &Url, stop_at: &str) -> Option<(ExchangeRef, Option<Url>)> {
        let (settings, callback) = (self.connection.settings, self.callback);
        let end = match &settings.oauth.person {
            LoginMethod::Command(command) => callback.through(command, url, stop_at, settings.timeout).await,
            LoginMethod::Browser if stop_at == callback.uri.as_str() && open_browser(url) => {
                let late = "the browser did not come back; raise --timeout";
                let state = |url: &Url| Params::in_url(url).get("state").unwrap_or_default().to_owned();
                let abandoned = &self.logins.abandoned;
                let own = async {
                    loop {
                        let back = callback.arrival().await;
                        if !abandoned.borrow().contains(&state(&back)) {
                            break back;
                        }
                    }
                };
                let end = tokio::time::timeout(settings.timeout, own).await;
                abandoned.borrow_mut().extend(end.is_err().then(|| state(url)));
                end.map_err(|_| Gap::failed(Cause::TimedOut, late))
            }
            _ => return None,
        };
        let response = end.clone().map(|url| Response { body: url.into(), ..Response::default() });
        Some((self.connection.web.record(Request::new(LOGIN, url), response), end.ok()))
    }

    /// Follows redirects from `request`. With `clicks`, it also submits forms that need no typing, and crosses origins.
    pub(crate) async fn browse(
        self,
        jar: &mut CookieJar,
        mut request: Request,
        clicks: bool,
        is_end: &dyn Fn(&Url) -> bool,
    ) -> Login {
        let mut exchanges = Vec::new();
        let end = loop {
            let exchange = self.connection.web.send(jar.add_to(request)).await;
            jar.store(&exchange);
            exchanges.push(exchange.clone());
            let here = &exchange.request.url;
            let may_go = |url: &Url| {
                url.origin() == here.origin() || (clicks && self.connection.web.reach().check(url).is_ok())
            };
            request = match exchange.redirect() {
                Some(url) if is_end(&url) => break LoginEnd::Redirected(url),
                _ if is_server_trouble(&exchange) || exchanges.len() == MAX_HOPS => break LoginEnd::Failed,
                Some(url) if may_go(&url) => Request::new("GET", &url),
                None if matches!(exchange.status(), Some(400 | 402..)) => break LoginEnd::ErrorPage,
                _ => match Form::to_click(exchange.body()).and_then(|form| form.request(here)) {
                    Some(submit) if clicks => submit.with("origin", &here.origin().ascii_serialization()),
                    _ => break LoginEnd::NeedsUser,
                },
            };
        };
        Login { exchanges, end }
    }
}
