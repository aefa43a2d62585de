//! Learns how a server speaks and who may ask it, then runs each probe.

use std::cell::{OnceCell, RefCell};

use mcpwarrant_document::text::listed;
use mcpwarrant_model::Process;
use mcpwarrant_redact::secret::is_secret_name;
use mcpwarrant_wire::oauth::discovery::at;
use mcpwarrant_wire::web::{Params, Reach, Request, Web, is_loopback};
use mcpwarrant_wire::{LEGACY, MODERN};
use url::Url;

use crate::answer::Answer;
use crate::issuer::{Discovery, Logins};
use crate::judge::{self, Check, Control, Seen};
use crate::link::{Dress, Link, Way};
use crate::publish::{self, Judged};
use crate::rows::{self, Over, Row};
use crate::tools::{Accounts, Usage};
use crate::vault::Vault;
use crate::{Anchor, Progress, Results, Settings, Subject};

pub(crate) const LISTS: [&str; 4] =
    ["tools/list", "resources/list", "prompts/list", "resources/templates/list"];
pub(crate) const NO_TOKEN: &str = "pass --token-env VAR, or run `mcpwarrant login`";

pub(crate) struct Run {
    pub settings: Settings,
    pub web: Web,
    pub url: Url,
    pub process: Option<Process>,
    pub vault: Vault,
    /// With no credential.
    pub anonymous: Dress,
    /// With the user's credentials, if there are any.
    credentialed: OnceCell<Dress>,
    pub ways: Vec<Way>,
    /// Whether a list was served with no credential.
    pub is_open: bool,
    /// Whether it is open to lists alone, and wants a token for a read.
    pub guards_reads: bool,
    /// The revisions that it may speak, but was in no state to answer in.
    pub missed: Vec<(&'static str, Seen)>,
    pub discovery: Discovery,
    pub logins: Logins,
    /// Of the legacy era, and of the modern one.
    pub accounts: [tokio::sync::OnceCell<Result<Accounts, Check>>; 2],
    pub usage: Usage,
    /// What ends the sessions that a probe has left open.
    pub farewells: RefCell<Vec<Request>>,
}

pub async fn probe(
    subject: Subject,
    settings: Settings,
    anchor: &Anchor<'_>,
    progress: Progress<'_>,
) -> Results {
    let rows: Vec<_> = rows::all().filter(|row| settings.wanted.contains(&row.info.id)).collect();
    let Some(mut run) = Run::new(subject, settings) else { return Results::default() };
    let failure = if run.settings.is_dry_run { None } else { run.survey().await.err() };
    if run.settings.is_recording {
        let standings = match (failure, run.ways.first()) {
            (None, Some(way)) => crate::checks::access::standings(&run, way).await,
            (failure, _) => {
                Err(failure.unwrap_or_else(|| Check::unclear("the server speaks in no known way")))
            }
        };
        run.end_sessions().await;
        return publish::recording(&run, standings);
    }
    let mut judged = Vec::new();
    // Those that read what the others drew go last.
    for reads_the_log in [false, true] {
        for row in rows.iter().filter(|row| row.reads_the_log() == reads_the_log) {
            progress(row.info.id.as_str());
            judged.push(Judged { row, checks: run.checks(row, failure.as_ref()).await });
        }
    }
    judged.sort_by_key(|one| rows.iter().position(|row| row.info.id == one.row.info.id));
    progress("cleaning up");
    let left_over = run.clean_up().await;
    publish::results(&run, judged, left_over, anchor)
}

impl Run {
    fn new(subject: Subject, settings: Settings) -> Option<Self> {
        let (mut url, headers, reach, process) = match subject {
            Subject::Url { url, headers, reach } => (url, headers, reach, None),
            Subject::Process(process) => {
                let url = "stdio:".parse().ok()?;
                let reach = Reach::for_probes(&url, |_| false);
                (url, Vec::new(), reach, Some(process))
            }
        };
        // An API key is a credential too, wherever the entry puts it.
        let is_plain = |(name, _): &(String, String)| {
            !is_secret_name(name) && !["authorization", "cookie"].contains(&&**name)
        };
        let headers: Vec<_> =
            headers.into_iter().map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let (plain, keys): (Vec<_>, Vec<_>) =
            Params::parse(url.query().unwrap_or_default()).0.into_iter().partition(is_plain);
        if !keys.is_empty() {
            url.set_query(None);
            url = if plain.is_empty() { url } else { Params(plain).added_to(&url) };
        }
        let vault = Vault::new(&settings);
        settings.first_token.iter().for_each(|token| vault.keep("TOKEN", token));
        for (name, value) in headers.iter().chain(&keys).filter(|pair| !is_plain(pair)) {
            vault.keep(
                if name == "authorization" { "TOKEN" } else { "KEY" },
                value.rsplit(' ').next().unwrap_or(value),
            );
        }
        let others = settings.plan.actors.iter().filter_map(|actor| actor.token.as_ref());
        others.for_each(|token| vault.keep("OTHER_TOKEN", token));
        let anonymous = Dress {
            headers: headers.iter().filter(|pair| is_plain(pair)).cloned().collect(),
            ..Dress::default()
        };
        let has_credentials = !keys.is_empty() || anonymous.headers.len() < headers.len();
        let credentialed = if has_credentials {
            Dress { headers, query: Params(keys), ..Dress::default() }.into()
        } else {
            OnceCell::new()
        };
        let web = Web::new(reach, settings.timeout, settings.gap);
        let (ways, is_open, guards_reads, missed, discovery, logins, accounts, usage, farewells) =
            Default::default();
        let mut run = Self {
            settings,
            web,
            url,
            process,
            vault,
            anonymous,
            credentialed,
            ways,
            is_open,
            guards_reads,
            missed,
            discovery,
            logins,
            accounts,
            usage,
            farewells,
        };
        if let Some(token) = &run.settings.first_token {
            run.credentialed = run.holding(token).into();
        }
        Some(run)
    }

    /// The error says why the server cannot be probed at all.
    async fn survey(&mut self) -> Result<(), Check> {
        let (open, refusals) = self.find_ways(&self.anonymous).await;
        self.is_open = !open.is_empty();
        let is_denial = |refusal: &&Seen| matches!(refusal.status(), Some(401 | 403));
        let mut denial = refusals.iter().find(is_denial).cloned();
        if let Some(way) = open.first().filter(|_| self.process.is_none())
            && let Ok(mut link) = Link::open(self, way, &self.anonymous).await
        {
            let request = link.request("resources/read", serde_json::json!({"uri": "made-up://resource"}));
            let read = Some(link.send(request).await).filter(|read| read.status() == Some(401));
            link.close().await;
            (self.guards_reads, denial) = (read.is_some(), denial.or(read));
        }
        self.ways = open;
        if self.process.is_none() && (self.is_open || denial.is_some() || self.has_credentials()) {
            self.discovery = Discovery::read(self, denial.clone()).await;
        }
        if denial.is_some()
            && !self.has_credentials()
            && let Some(token) = self.own_token().await
        {
            self.vault.keep("TOKEN", &token);
            let _ = self.credentialed.set(self.bearing(&token));
        }
        let mut last_refusals = refusals.clone();
        if let Some(dress) = self.credentialed.get().filter(|_| self.ways.len() < 2) {
            let found;
            (found, last_refusals) = self.find_ways(dress).await;
            let is_new = |way: &Way| self.ways.iter().all(|known| known.is_modern() != way.is_modern());
            let new: Vec<_> = found.into_iter().filter(is_new).collect();
            self.ways.extend(new);
        }
        if let ([way], None) = (&self.ways[..], &self.process) {
            let is_down = |seen: &Seen| matches!(seen.status(), None | Some(408 | 429 | 502..=504));
            let other = if way.is_modern() { LEGACY[0] } else { MODERN };
            self.missed.extend(last_refusals.into_iter().find(is_down).map(|seen| (other, seen)));
        }
        match (self.ways.is_empty(), denial, refusals.get(1).or(refusals.first())) {
            (true, None, Some(refusal)) if refusal.status() == Some(404) => {
                return Err(
                    Check::failed("listing", refusal).noting("check the URL's path, which is often `/mcp`")
                );
            }
            (true, None, Some(refusal)) => return Err(Check::failed("listing", refusal)),
            // A 401 says nothing of the era, and either may hold a hole.
            (true, ..) => self.ways = vec![self.way(MODERN), self.way(LEGACY[0])],
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn way(&self, revision: &'static str) -> Way {
        Way { revision, is_sse: false, url: self.url.clone(), method: LISTS[0] }
    }

    /// Those that serve a list, and the refusals of the others.
    async fn find_ways(&self, dress: &Dress) -> (Vec<Way>, Vec<Seen>) {
        let (mut ways, mut refusals) = (Vec::new(), Vec::<Seen>::new());
        for way in [self.way(MODERN), self.way(LEGACY[0]), Way { is_sse: true, ..self.way(LEGACY[0]) }] {
            let is_gone = refusals.last().is_some_and(|last| last.response.is_err());
            if way.is_sse && (!ways.is_empty() || is_gone || self.process.is_some()) {
                break;
            }
            match self.confirm(&way, dress).await {
                Ok(way) => ways.push(way),
                Err(refusal) => refusals.push(refusal),
            }
        }
        (ways, refusals)
    }

    /// `way` with the revision that the server chose, and a list that it has.
    pub(crate) async fn confirm(&self, way: &Way, dress: &Dress) -> Result<Way, Seen> {
        let mut link = Link::open(self, way, dress).await?;
        // Many older servers answer a list without asking how the conversation began.
        let mut last = if way.is_modern() {
            let request = link.request("server/discover", serde_json::json!({}));
            let greeting = if self.process.is_some() {
                link.send_odd(request).await.0
            } else {
                link.send(request).await
            };
            if greeting.result().is_none_or(|result| !result["supportedVersions"].is_array())
                && greeting.status() != Some(401)
            {
                return Err(greeting);
            }
            link.list().await
        } else {
            link.list().await
        };
        for method in &LISTS[1..3] {
            if last.code() == Some(-32601) {
                link.way.method = method;
                last = link.list().await;
            }
        }
        let found = Way { url: way.url.clone(), ..link.way.clone() };
        link.close().await;
        if last.is_served() { Ok(found) } else { Err(last) }
    }

    /// Where servers usually keep the transport of 2024-11-05.
    pub(crate) fn old_endpoint(&self) -> Option<Way> {
        let folder = self.url.path().trim_end_matches('/').rsplit_once('/').map_or("", |(folder, _)| folder);
        let url = at(&self.url, &format!("{folder}/sse"));
        Some(Way { is_sse: true, url, ..self.way("2024-11-05") })
            .filter(|_| self.ways.iter().all(|way| !way.is_sse))
    }

    async fn checks(&self, row: &Row, failure: Option<&Check>) -> Vec<(Option<&'static str>, Check)> {
        let barrier = match failure {
            _ if self.process.is_some() && matches!(row.over, Over::Once | Over::EachWay) => {
                Some(Check::absent("it is about HTTP"))
            }

            _ if self.settings.is_dry_run && (self.settings.allows_state || !row.changes_state) => {
                let safe = listed(&Vec::from_iter(self.settings.plan.safe_tools()), usize::MAX);
                let which = match (row.sent.contains("safe tool"), &*safe) {
                    (false, _) => String::new(),
                    (true, "") => ", if any were marked safe".to_owned(),
                    (true, _) => format!(" ({safe})"),
                };
                Some(Check::lacking(format!("would send {}{which}", row.sent)))
            }
            _ if self.settings.is_dry_run => self.may_change_state().err(),
            // A bad certificate is why it cannot be reached, and a finding too.
            Some(failure)
                if row.info.id.as_str() != "https-only" || !failure.observed.contains("peer certificate") =>
            {
                Some(failure.clone())
            }
            _ => None,
        };
        if let Some(check) = barrier {
            return vec![(None, check)];
        }
        let is_repeated = matches!(row.over, Over::EachWay | Over::Messages);
        let first = || self.ways.first().cloned().unwrap_or_else(|| self.way(MODERN));
        let ways = if is_repeated { self.ways.clone() } else { vec![first()] };
        let mut all = Vec::new();
        for way in &ways {
            let checks = (row.run)(self, way).await.unwrap_or_else(|stop| vec![stop]);
            all.extend(checks.into_iter().map(|check| (is_repeated.then_some(way.revision), check)));
            self.end_sessions().await;
        }
        all
    }

    async fn end_sessions(&self) {
        for request in self.farewells.take() {
            self.web.send(request).await;
        }
    }

    pub(crate) fn may_change_state(&self) -> Result<(), Check> {
        let lack = || Check::lacking("it creates or ends a client, a grant or a session: pass --allow-state");
        if self.settings.allows_state { Ok(()) } else { Err(lack()) }
    }

    pub(crate) fn has_credentials(&self) -> bool {
        self.credentialed.get().is_some()
    }

    /// What a request that should succeed carries.
    pub(crate) fn usual(&self) -> Result<&Dress, Check> {
        let open = || self.is_open.then_some(&self.anonymous);
        self.credentialed.get().or_else(open).ok_or_else(|| Check::lacking(NO_TOKEN))
    }

    pub(crate) fn token(&self) -> Result<&str, Check> {
        let token = self.credentialed.get().ok_or_else(|| Check::lacking(NO_TOKEN))?.token();
        token.ok_or_else(|| Check::absent("its credential is no bearer token"))
    }

    /// A gateway's key beside the token stays, or the gateway would be the one that refuses.
    pub(crate) fn tokenless(&self) -> Dress {
        let mut dress =
            self.credentialed.get().filter(|_| self.token().is_ok()).unwrap_or(&self.anonymous).clone();
        dress.headers.retain(|(name, _)| name != "authorization");
        dress
    }

    pub(crate) fn bearing(&self, token: &str) -> Dress {
        self.tokenless().with("authorization", &format!("Bearer {token}"))
    }

    /// With `secret` where the user's own goes: as a bearer token, or in place of the entry's key.
    pub(crate) fn holding(&self, secret: &str) -> Dress {
        let Some(usual) = self.credentialed.get().filter(|usual| usual.token().is_none()) else {
            return self.bearing(secret);
        };
        let swap = |pair: &(String, String)| {
            let scheme = pair.1.rsplit_once(' ').map(|(scheme, _)| format!("{scheme} ")).unwrap_or_default();
            if self.anonymous.headers.contains(pair) {
                pair.clone()
            } else {
                (pair.0.clone(), scheme + secret)
            }
        };
        Dress {
            headers: usual.headers.iter().map(swap).collect(),
            query: Params(usual.query.0.iter().map(swap).collect()),
            ..Dress::default()
        }
    }

    /// Whether any web page could use it, through the browser of someone on this machine.
    pub(crate) fn is_local_and_open(&self) -> bool {
        self.is_open && is_loopback(&self.url)
    }

    /// A whole conversation. Returns the list, or the first refusal.
    pub(crate) async fn list(&self, way: &Way, dress: &Dress) -> Seen {
        match Link::open(self, way, dress).await {
            Ok(mut link) => {
                let list = link.list().await;
                link.close().await;
                list
            }
            // A server with no sessions may guard nothing but `initialize`.
            Err(refusal) if !way.is_sse && matches!(refusal.status(), Some(400..429)) => {
                Some(Link::unopened(self, way, dress).list().await)
                    .filter(|list| list.is_served())
                    .unwrap_or(refusal)
            }
            Err(refusal) => refusal,
        }
    }

    pub(crate) async fn control(&self, way: &Way) -> Control {
        judge::control(self.list(way, self.usual()?).await)
    }

    /// An open conversation, and the list that shows that it works.
    pub(crate) async fn working_link(&self, way: &Way) -> Result<(Link<'_>, Seen), Check> {
        let link = Link::open(self, way, self.usual()?).await;
        let mut link = link.map_err(|refusal| Check::failed("the control", &refusal))?;
        match judge::control(link.list().await) {
            Ok(list) => Ok((link, list)),
            Err(check) => {
                link.close().await;
                Err(check)
            }
        }
    }
}
