//! Follows a server's challenge to its resource metadata, and from there to its authorization server's metadata.

use std::rc::Rc;

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::{Cause, Gap};
use serde_json::{Value, json};
use url::Url;

use super::{Challenge, failed};
use crate::Result;
use crate::web::{Exchange, Request, Web};

const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";
const MAX_REDIRECTS: usize = 5;

/// An authorization server's metadata.
#[derive(Clone, Debug)]
pub struct Issuer {
    pub name: String,
    pub metadata: Value,
}

pub struct Discovered {
    /// The value to send as the `resource` parameter.
    pub resource: String,
    pub issuer: Issuer,
    /// The scopes that the server suggests.
    pub scopes: Vec<String>,
}

/// The requests that looked for a metadata document, and the document. It is null if none was found.
#[derive(Default)]
pub struct Search {
    pub exchanges: Vec<Rc<Exchange>>,
    pub document: Value,
}

impl Issuer {
    pub fn endpoint(&self, key: &str) -> Result<Url> {
        let url = self.metadata[key].as_str().and_then(|text| text.parse().ok());
        url.ok_or_else(|| failed(format!("{} has no valid `{key}`", self.name)))
    }

    pub fn lists(&self, key: &str, value: &str) -> bool {
        strings(&self.metadata[key]).iter().any(|listed| listed == value)
    }
}

impl Search {
    /// Tries each URL until one returns a JSON object with one of `keys`. That rules out a page that answers every
    /// path.
    async fn run(web: &Web, urls: Vec<Url>, keys: [&str; 2]) -> Self {
        let mut search = Self::default();
        for url in urls {
            let mut next = Some(url);
            for _ in 0..=MAX_REDIRECTS {
                let Some(url) = next else { break };
                let exchange = web.send(Request::new("GET", &url).with("accept", "application/json")).await;
                let document = if exchange.is_success() { exchange.json() } else { Value::Null };
                next = exchange.redirect();
                search.exchanges.push(exchange);
                if keys.iter().any(|key| document.get(key).is_some()) {
                    return Self { document, ..search };
                }
            }
        }
        search
    }

    pub async fn for_resource(web: &Web, server: &Url, challenge: &Challenge) -> Self {
        let named = challenge.get("resource_metadata").and_then(|text| server.join(text).ok());
        let mut urls = Vec::from_iter(named);
        for url in [format!("{RESOURCE_PATH}{}", path(server)), RESOURCE_PATH.to_owned()]
            .map(|path| at(server, &path))
        {
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
        Self::run(web, urls, ["resource", "authorization_servers"]).await
    }

    pub async fn for_issuer(web: &Web, issuer: &Url) -> Self {
        let (own, openid) = (path(issuer), "/.well-known/openid-configuration");
        let mut paths = vec![
            format!("/.well-known/oauth-authorization-server{own}"),
            format!("{openid}{own}"),
            format!("{own}{openid}"),
        ];
        paths.dedup();
        Self::run(web, paths.iter().map(|path| at(issuer, path)).collect(), ["issuer", "token_endpoint"])
            .await
    }

    /// Fails if the search found nothing but met an error, because the document may then still exist.
    fn check_errors(&self) -> Result<()> {
        let error = |exchange: &Rc<Exchange>| match &exchange.response {
            Err(gap) => Some(gap.clone()),
            Ok(response) if response.status >= 500 => Some(super::refused("reading the metadata", exchange)),
            Ok(_) => None,
        };
        self.exchanges.iter().filter(|_| self.document.is_null()).find_map(error).map_or(Ok(()), Err)
    }
}

/// Finds the authorization server of `server`. `wanted` is the issuer that the user expects.
pub async fn discover(
    web: &Web,
    server: &Url,
    challenge: &Challenge,
    wanted: Option<&str>,
) -> Result<Discovered> {
    let search = Search::for_resource(web, server, challenge).await;
    search.check_errors()?;
    let is_old = search.document.is_null();
    // In the revision of 2025-03-26 a server is its own issuer.
    let document = match search.document {
        Value::Null => {
            json!({"resource": canonical(server), "authorization_servers": [server.origin().ascii_serialization()]})
        }
        document => document,
    };
    let resource = document["resource"].as_str().unwrap_or_default();
    if !covers(resource, server) {
        return Err(failed(format!("its metadata is for `{}`, another resource", shorten(resource, 200))));
    }
    let names = strings(&document["authorization_servers"]);
    let is_wanted = |name: &&String| {
        wanted.is_none_or(|wanted| wanted.trim_end_matches('/') == name.trim_end_matches('/'))
    };
    let name = names.iter().find(is_wanted).ok_or_else(|| match &names[..] {
        [] => failed("its metadata names no authorization server"),
        _ => failed(format!("it sends its clients to {}, and not to the --issuer", listed(&names, 3))),
    })?;
    let issuer = issuer(web, name, is_old && challenge.get("resource_metadata").is_none()).await?;
    let scopes = Some(challenge.scopes()).filter(|scopes| !scopes.is_empty());
    let scopes = scopes.unwrap_or_else(|| strings(&document["scopes_supported"]));
    Ok(Discovered { resource: resource.to_owned(), issuer, scopes })
}

async fn issuer(web: &Web, name: &str, may_guess: bool) -> Result<Issuer> {
    let url: Url =
        name.parse().map_err(|_| failed(format!("its issuer `{}` is not a URL", shorten(name, 200))))?;
    web.reach().check(&url)?;
    let search = Search::for_issuer(web, &url).await;
    search.check_errors()?;
    let metadata = match search.document {
        Value::Null if may_guess => json!({
            "issuer": name,
            "authorization_endpoint": at(&url, "/authorize"),
            "token_endpoint": at(&url, "/token"),
            "registration_endpoint": at(&url, "/register"),
            "code_challenge_methods_supported": ["S256"],
        }),
        Value::Null => {
            return Err(Gap::failed(Cause::ProtocolError, format!("{name} publishes no metadata")));
        }
        metadata => metadata,
    };
    let claimed = metadata["issuer"].as_str().unwrap_or_default().to_owned();
    if !is_same_issuer(name, &claimed) {
        return Err(failed(format!(
            "the metadata of {name} is that of `{}`, another issuer",
            shorten(&claimed, 200)
        )));
    }
    Ok(Issuer { name: claimed, metadata })
}

/// Compares two issuer names. A slash after a bare origin is ignored, because libraries add one.
pub fn is_same_issuer(listed: &str, claimed: &str) -> bool {
    let [listed, claimed] = [listed, claimed]
        .map(|name| name.strip_suffix('/').filter(|bare| bare.matches('/').count() == 2).unwrap_or(name));
    listed == claimed
}

/// Whether `resource` is the server, or a path above it.
pub fn covers(resource: &str, server: &Url) -> bool {
    resource.parse::<Url>().is_ok_and(|resource| {
        resource.origin() == server.origin()
            && format!("{}/", path(server)).starts_with(&format!("{}/", path(&resource)))
    })
}

/// Returns the origin and path of a URL. The rest could hold a secret, or differ between two spellings of one server.
pub fn canonical(server: &Url) -> String {
    server.origin().ascii_serialization() + path(server)
}

pub fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

/// Returns the URL of `path` on the same origin.
pub fn at(origin: &Url, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_must_be_for_this_server_and_this_issuer() {
        let server = "https://a.test/team/mcp".parse().unwrap();
        let resources = [
            "https://a.test/team/mcp/",
            "https://a.test",
            "https://a.test/te",
            "https://b.test/team/mcp",
            "",
        ];
        assert_eq!(resources.map(|resource| covers(resource, &server)), [true, true, false, false, false]);
        assert!(is_same_issuer("https://a.test", "https://a.test/"));
        assert!(
            !is_same_issuer("https://a.test/t", "https://a.test/t/")
                && !is_same_issuer("https://a.test/t", "https://a.test")
        );
    }
}
