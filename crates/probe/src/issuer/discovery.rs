//! Reads the OAuth metadata of a server and its issuers once, and keeps it as it was found, faults included.

use mcpwarrant_wire::oauth::discovery::{Search, canonical, covers, is_same_issuer, strings};
use mcpwarrant_wire::oauth::{Challenge, Issuer};

use crate::connection::Connection;
use crate::judge::{Check, ExchangeRef, is_server_trouble};

const MAX_ISSUERS: usize = 4;

pub(crate) struct Discovery {
    /// The refusal of a request with no token.
    pub denial: Option<ExchangeRef>,
    pub challenge: Option<Challenge>,
    pub resource: Search,
    pub issuers: Vec<(String, Search)>,
    /// The issuer that logins go to, or why there is none.
    pub issuer: Result<Issuer, Check>,
    pub resource_name: String,
    pub scopes: Vec<String>,
}

impl Default for Discovery {
    fn default() -> Self {
        let (denial, challenge, resource, issuers, resource_name, scopes) = Default::default();
        let issuer = Err(Check::not_applicable("the server has no OAuth metadata"));
        Self { denial, challenge, resource, issuers, issuer, resource_name, scopes }
    }
}

impl Discovery {
    pub(crate) async fn read(connection: &Connection<'_>, denial: Option<ExchangeRef>) -> Self {
        let (web, server, oauth) = (&connection.web, &connection.target.url, &connection.settings.oauth);
        let challenge = denial.as_deref().and_then(Challenge::of);
        let resource = Search::for_resource(web, server, &challenge.clone().unwrap_or_default()).await;
        let mut found = Self { denial, challenge, resource, ..Self::default() };
        let document = &found.resource.document;
        let mut names = strings(&document["authorization_servers"]);
        // In the revision of 2025-03-26 a server is its own issuer.
        let is_guess = document.is_null() && found.denial.is_some();
        let given = oauth.issuer.clone().filter(|_| names.is_empty());
        let is_guess = is_guess && given.is_none();
        names.extend(given.or(is_guess.then(|| server.origin().ascii_serialization())));
        for name in names.into_iter().take(MAX_ISSUERS) {
            let search = match name.parse() {
                Ok(url) => Search::for_issuer(web, &url).await,
                Err(_) => Search::default(),
            };
            found.issuers.extend((!is_guess || !search.document.is_null()).then_some((name, search)));
        }

        let own = document["resource"].as_str().filter(|name| covers(name, server));
        found.resource_name = own.map_or_else(|| canonical(server), str::to_owned);
        let challenged = found.challenge.as_ref().map(Challenge::scopes).filter(|scopes| !scopes.is_empty());
        found.scopes =
            oauth.scopes.clone().or(challenged).unwrap_or_else(|| strings(&document["scopes_supported"]));
        found.issuer = found.choose(oauth.issuer.as_deref());
        if oauth.scopes.is_none()
            && found.issuer.as_ref().is_ok_and(|issuer| issuer.lists("scopes_supported", "offline_access"))
        {
            found.scopes = [found.asked_scopes(), vec!["offline_access".to_owned()]].concat();
        }
        found
    }

    fn choose(&self, wanted: Option<&str>) -> Result<Issuer, Check> {
        if self.issuers.is_empty() {
            let none = match self.challenge {
                Some(_) => Check::not_tested("it names no authorization server: pass --issuer URL"),
                None => Check::not_applicable("the server names no authorization server"),
            };
            return check_search(&self.resource).and(Err(none));
        }
        let chosen =
            self.issuers.iter().find(|(name, _)| wanted.is_none_or(|wanted| is_same_issuer(wanted, name)));
        let (name, search) = chosen.ok_or_else(|| Check::inconclusive("it does not name the --issuer"))?;
        match search.document["issuer"].as_str() {
            // A wrong name is one fault, and must not hide the others.
            claimed if search.document["token_endpoint"].is_string() => {
                let name = claimed.filter(|claimed| is_same_issuer(name, claimed)).unwrap_or(name).to_owned();
                Ok(Issuer { name, metadata: search.document.clone() })
            }
            _ => check_search(search)
                .and(Err(Check::inconclusive("the issuer has no valid metadata: see `as-metadata-valid`"))),
        }
    }

    /// Returns the scopes without `offline_access`, which only asks for a refresh token.
    pub(crate) fn asked_scopes(&self) -> Vec<String> {
        self.scopes.iter().filter(|scope| *scope != "offline_access").cloned().collect()
    }
}

/// Fails if the search found nothing but met a server error, because the document may then still exist.
pub(crate) fn check_search(search: &Search) -> Result<(), Check> {
    let trouble =
        search.exchanges.iter().find(|exchange| search.document.is_null() && is_server_trouble(exchange));
    trouble.map_or(Ok(()), |trouble| Err(Check::failed("reading the metadata", trouble)))
}
