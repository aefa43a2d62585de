//! Follows an authorization request as a browser would, up to where it leaves for the client.

use std::collections::BTreeMap;

use mcpwarrant_wire::oauth::discovery::canonical;
use mcpwarrant_wire::oauth::open_browser;
use mcpwarrant_wire::web::{Params, Request, Response};
use url::Url;

use super::{NO_PERSON, Stage};
use crate::Person;
use crate::answer::Answer;
use crate::html::Form;
use crate::judge::{Check, Seen, is_trouble};

const MOST_HOPS: usize = 20;
/// The method under which a person's part of a login is recorded.
const LOGIN: &str = "LOGIN";

/// The cookies of one walk, by host and name.
#[derive(Clone, Default)]
pub(crate) struct Jar(BTreeMap<(String, String), String>);

#[derive(Clone)]
pub(crate) struct Trip {
    pub exchanges: Vec<Seen>,
    pub end: End,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum End {
    /// It was sent to this address, which was not loaded.
    Left(Url),
    /// It came to an error page.
    Refused,
    /// It came to a page that needs a person.
    Waiting,
    /// A person went on from there, and came to a page that we did not see.
    Stopped,
    Failed,
}

impl Jar {
    fn dress(&self, request: Request) -> Request {
        let own = self.0.iter().filter(|((host, _), _)| Some(&**host) == request.url.host_str());
        let pairs: Vec<_> = own.map(|((_, name), value)| format!("{name}={value}")).collect();
        let request = request.with("accept", "text/html, */*");
        if pairs.is_empty() { request } else { request.with("cookie", &pairs.join("; ")) }
    }

    fn absorb(&mut self, exchange: &Seen) {
        let host = exchange.request.url.host_str().unwrap_or_default();
        let lines = exchange.response.iter().flat_map(|response| response.all("set-cookie"));
        for (name, value) in lines.filter_map(|line| line.split(';').next()?.split_once('=')) {
            self.0.insert((host.to_owned(), name.trim().to_owned()), value.trim().to_owned());
        }
        self.0.retain(|_, value| !value.is_empty());
    }
}

impl Trip {
    pub(crate) fn target(&self) -> Option<&Url> {
        if let End::Left(url) = &self.end { Some(url) } else { None }
    }

    pub(crate) fn param(&self, name: &str) -> Option<String> {
        Params::in_url(self.target()?).get(name).map(str::to_owned)
    }

    /// The first exchange, and the last.
    pub(crate) fn ends(&self) -> impl Iterator<Item = &Seen> {
        self.exchanges.first().into_iter().chain(self.exchanges.iter().skip(1).next_back())
    }

    pub(crate) fn summary(&self) -> String {
        let Some(url) = self.target() else {
            return match self.end {
                End::Stopped => "the login ended on a page, with no code".to_owned(),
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

    /// Why it shows nothing either way.
    pub(crate) fn obstacle(&self) -> Option<Check> {
        match self.end {
            End::Waiting => Some(Check::lacking(NO_PERSON)),
            End::Failed => self.exchanges.last().map(|last| Check::failed("the request", last)),
            _ => None,
        }
    }
}

impl Stage<'_> {
    pub(crate) fn start(self, params: &Params) -> Result<Request, Check> {
        Ok(Request::new("GET", &params.added_to(&self.endpoint("authorization_endpoint")?)))
    }

    /// Whether `url` is the client's, or one that we made up.
    pub(crate) fn is_end(self, url: &Url, asked: &Params) -> bool {
        let asked = asked.get("redirect_uri").and_then(|text| text.parse::<Url>().ok());
        let is_like = |own: &Url| {
            own.origin() == url.origin()
                && (own.origin() != self.run.url.origin() || own.path() == url.path())
        };
        !url.scheme().starts_with("http")
            || url.host_str().is_some_and(|host| host.ends_with(".invalid"))
            || asked.iter().chain([&self.callback.uri]).any(is_like)
    }

    /// Goes as far as it can with no login and no click.
    pub(crate) async fn look(self, params: &Params) -> Result<Trip, Check> {
        Ok(self.walk(&mut Jar::default(), self.start(params)?, false, &|url| self.is_end(url, params)).await)
    }

    /// Goes to the end, if the user has allowed it. A person is called on only for a page that needs one.
    pub(crate) async fn authorize(self, params: &Params) -> Result<Trip, Check> {
        let (settings, start) = (&self.run.settings, self.start(params)?);
        let clicks = settings.allows_state && settings.oauth.person == Person::Nobody;
        let mut trip =
            self.walk(&mut Jar::default(), start.clone(), clicks, &|url| self.is_end(url, params)).await;
        if trip.end != End::Waiting || !settings.allows_state {
            return Ok(trip);
        }
        let uri = params.get("redirect_uri").unwrap_or(self.callback.uri.as_str());
        if let Some((exchange, url)) = self.hand_over(&start.url, uri).await {
            trip.exchanges.push(exchange);
            trip.end = url.map_or(End::Failed, |url| {
                if self.is_end(&url, params) { End::Left(url) } else { End::Stopped }
            });
        }
        Ok(trip)
    }

    /// `None` if there is no person who could tell us where it ends.
    pub(crate) async fn hand_over(self, url: &Url, stop_at: &str) -> Option<(Seen, Option<Url>)> {
        let (settings, callback) = (&self.run.settings, self.callback);
        let end = match &settings.oauth.person {
            Person::Command(command) => callback.through(command, url, stop_at, settings.timeout).await,
            Person::Browser if stop_at == callback.uri.as_str() && open_browser(url) => {
                let late = || {
                    mcpwarrant_model::Gap::failed(
                        mcpwarrant_model::Cause::TimedOut,
                        "the browser did not come back; raise --timeout",
                    )
                };
                let state = |url: &Url| Params::in_url(url).get("state").unwrap_or_default().to_owned();
                let abandoned = &self.run.logins.abandoned;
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
                end.map_err(|_| late())
            }
            _ => return None,
        };
        let response = end.clone().map(|url| Response { body: url.into(), ..Response::default() });
        Some((self.run.web.record(Request::new(LOGIN, url), response), end.ok()))
    }

    /// With `clicks`, it submits each form that needs no typing, and follows a login to another origin.
    pub(crate) async fn walk(
        self,
        jar: &mut Jar,
        mut request: Request,
        clicks: bool,
        is_end: &dyn Fn(&Url) -> bool,
    ) -> Trip {
        let mut exchanges = Vec::new();
        let end = loop {
            let exchange = self.run.web.send(jar.dress(request)).await;
            jar.absorb(&exchange);
            exchanges.push(exchange.clone());
            let here = &exchange.request.url;
            let may_go = |url: &Url| {
                url.origin() == here.origin() || (clicks && self.run.web.reach().check(url).is_ok())
            };
            request = match exchange.redirect() {
                Some(url) if is_end(&url) => break End::Left(url),
                _ if is_trouble(&exchange) || exchanges.len() == MOST_HOPS => break End::Failed,
                Some(url) if may_go(&url) => Request::new("GET", &url),
                None if matches!(exchange.status(), Some(400 | 402..)) => break End::Refused,
                _ => match Form::to_click(exchange.body())
                    .filter(|_| clicks)
                    .and_then(|form| form.request(here))
                {
                    Some(submit) => submit.with("origin", &here.origin().ascii_serialization()),
                    None => break End::Waiting,
                },
            };
        };
        Trip { exchanges, end }
    }
}
