//! The metadata of a server and its issuers, read once and kept as it was found.

use mcpwarrant_wire::oauth::discovery::{Search, canonical, covers, is_same_issuer, strings};
use mcpwarrant_wire::oauth::{Challenge, Issuer};

use crate::judge::{Check, Seen, is_trouble};
use crate::run::Run;

const MOST_ISSUERS: usize = 4;

pub(crate) struct Discovery {
    /// The refusal of a request with no token.
    pub denial: Option<Seen>,
    pub challenge: Option<Challenge>,
    pub resource: Search,
    pub issuers: Vec<(String, Search)>,
    /// The one that logins go to, or why there is none.
    pub issuer: Result<Issuer, Check>,
    pub resource_name: String,
    pub scopes: Vec<String>,
}

impl Default for Discovery {
    fn default() -> Self {
        let (denial, challenge, resource, issuers, resource_name, scopes) = Default::default();
        Self {
            denial,
            challenge,
            resource,
            issuers,
            resource_name,
            scopes,
            issuer: Err(Check::absent("it has no OAuth metadata")),
        }
    }
}

impl Discovery {
    pub(crate) async fn read(run: &Run, denial: Option<Seen>) -> Self {
        let challenge = denial.as_deref().and_then(Challenge::of);
        let resource = Search::for_resource(&run.web, &run.url, &challenge.clone().unwrap_or_default()).await;
        let mut found = Self { denial, challenge, resource, ..Self::default() };
        let document = &found.resource.document;
        let mut names = strings(&document["authorization_servers"]);
        // In the revision of 2025-03-26 a server is its own issuer.
        let is_guess = document.is_null() && found.denial.is_some();
        let given = run.settings.oauth.issuer.clone().filter(|_| names.is_empty());
        let is_guess = is_guess && given.is_none();
        names.extend(given.or(is_guess.then(|| run.url.origin().ascii_serialization())));
        for name in names.into_iter().take(MOST_ISSUERS) {
            let search = match name.parse() {
                Ok(url) => Search::for_issuer(&run.web, &url).await,
                Err(_) => Search::default(),
            };
            found.issuers.extend((!is_guess || !search.document.is_null()).then_some((name, search)));
        }

        let own = document["resource"].as_str().filter(|name| covers(name, &run.url));
        found.resource_name = own.map_or_else(|| canonical(&run.url), str::to_owned);
        let challenged = found.challenge.as_ref().map(Challenge::scopes).filter(|scopes| !scopes.is_empty());
        found.scopes = run
            .settings
            .oauth
            .scopes
            .clone()
            .or(challenged)
            .unwrap_or_else(|| strings(&document["scopes_supported"]));
        found.issuer = found.choose(run.settings.oauth.issuer.as_deref());
        if run.settings.oauth.scopes.is_none()
            && found.issuer.as_ref().is_ok_and(|issuer| issuer.lists("scopes_supported", "offline_access"))
        {
            found.scopes = [found.asked_scopes(), vec!["offline_access".to_owned()]].concat();
        }
        found
    }

    fn choose(&self, wanted: Option<&str>) -> Result<Issuer, Check> {
        if self.issuers.is_empty() {
            let none = match self.challenge {
                Some(_) => Check::lacking("it names no authorization server: pass --issuer URL"),
                None => Check::absent("it names no authorization server"),
            };
            return Err(obstacle(&self.resource).unwrap_or(none));
        }
        let chosen =
            self.issuers.iter().find(|(name, _)| wanted.is_none_or(|wanted| is_same_issuer(wanted, name)));
        let (name, search) = chosen.ok_or_else(|| Check::unclear("it does not name the --issuer"))?;
        match search.document["issuer"].as_str() {
            // A wrong name is one fault, and must not hide the others.
            claimed if search.document["token_endpoint"].is_string() => {
                let name = claimed.filter(|claimed| is_same_issuer(name, claimed)).unwrap_or(name).to_owned();
                Ok(Issuer { name, metadata: search.document.clone() })
            }
            _ => Err(obstacle(search).unwrap_or_else(|| {
                Check::unclear("the issuer has no valid metadata: see `as-metadata-valid`")
            })),
        }
    }

    /// Without the one that asks for a refresh token.
    pub(crate) fn asked_scopes(&self) -> Vec<String> {
        self.scopes.iter().filter(|scope| *scope != "offline_access").cloned().collect()
    }

    pub(crate) fn obstacle_to(search: &Search) -> Result<(), Check> {
        obstacle(search).map_or(Ok(()), Err)
    }
}

/// Why a document may be there though it was not found.
fn obstacle(search: &Search) -> Option<Check> {
    let trouble =
        search.exchanges.iter().find(|exchange| search.document.is_null() && is_trouble(exchange))?;
    Some(Check::failed("reading the metadata", trouble))
}
