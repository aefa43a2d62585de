//! Builds every HTTP client of this crate, and reads responses within a size limit.
//!
//! `Client` stays on the origin that the user named. It is public so that the guard's proxy can forward requests.

mod events;

use std::error::Error;

use mcpwarrant_document::limits;
use mcpwarrant_model::{Cause, Gap};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, WWW_AUTHENTICATE};
use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Method, Response, StatusCode};
use serde_json::Value;
use url::Url;

pub use events::Events;

use crate::loopback::is_loopback;
use crate::message::{Refusal, too_large};
use crate::{Remote, Result};

pub const EVENT_STREAM: &str = "text/event-stream";

const MAX_REDIRECTS: usize = 5;
/// How much of a refusal's body is read.
const REFUSAL_BYTES: usize = 64 << 10;

/// Whether the HTTP library follows redirects itself, or returns them to the caller.
pub(crate) enum Redirects {
    Follow,
    Return,
}

/// Starts the settings of a client for requests to `url`. Loopback is never reached through the system's proxy.
pub(crate) fn builder(url: &Url, redirects: Redirects) -> ClientBuilder {
    let builder = reqwest::Client::builder().user_agent(concat!("mcpwarrant/", env!("CARGO_PKG_VERSION")));
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    match redirects {
        Redirects::Follow => builder,
        Redirects::Return if url.scheme() == "https" => {
            builder.redirect(Policy::none()).tls_certs_merge(extra_roots())
        }
        // This client never uses TLS. Loading the system's root certificates is slow, and fails where there are none.
        Redirects::Return => builder.redirect(Policy::none()).tls_certs_only([]),
    }
}

pub struct Client {
    inner: reqwest::Client,
    pub url: Url,
}

impl Client {
    pub fn new(remote: &Remote, (client, version): (&str, &str)) -> Result<Self> {
        let invalid = |what: String| Gap::failed(Cause::Invalid, what);
        let parse =
            |text: &str| Url::parse(text).map_err(|error| invalid(format!("its URL is not valid: {error}")));
        let mut url = parse(&remote.url)?;
        let mut headers = HeaderMap::new();
        for (name, value) in &remote.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, value) = header
                .ok_or_else(|| invalid(format!("its header `{name}` has a character that HTTP forbids")))?;
            headers.insert(name, value);
        }
        let socket = (cfg!(unix) && url.scheme() == "unix").then(|| url.path().to_owned());
        if socket.is_some() {
            url = parse(&format!(
                "http://localhost/{}",
                url.fragment().unwrap_or_default().trim_start_matches('/')
            ))?;
        }
        url.set_fragment(None);
        #[cfg_attr(not(unix), expect(unused_mut))]
        let mut builder = builder(&url, Redirects::Return)
            .user_agent(format!("{client}/{version}"))
            .default_headers(headers);
        #[cfg(unix)]
        if let Some(socket) = socket {
            builder = builder.unix_socket(socket);
        }
        match url.scheme() {
            "http" | "https" => {}
            _ if !remote.url.contains("://") => {
                return Err(invalid("its URL does not start with `http://` or `https://`".to_owned()));
            }
            scheme => {
                return Err(Gap::failed(Cause::Unsupported, format!("`{scheme}:` URLs cannot be listed")));
            }
        }
        Ok(Self { inner: builder.build().map_err(unreachable)?, url })
    }

    pub async fn post(&self, url: &Url, mut headers: HeaderMap, json: &Value) -> Result<Response> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        self.send(Method::POST, url, headers, Some(json.to_string())).await
    }

    pub(crate) async fn get_stream(&self, mut headers: HeaderMap) -> Result<Response> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        self.send(Method::GET, &self.url, headers, None).await
    }

    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<String>,
    ) -> Result<Response> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.inner.request(method.clone(), url.clone()).headers(headers.clone());
            if let Some(body) = &body {
                request = request.body(body.clone());
            }
            let response = request.send().await.map_err(unreachable)?;
            let status = response.status();
            match header(&response, LOCATION.as_str()).filter(|_| status.is_redirection()) {
                Some(location) => url = self.on_origin(&url, location, "redirects")?,
                None if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                    let reason =
                        format!("it wants a login or another token (HTTP status {})", status.as_u16());
                    let challenges = response.headers().get_all(WWW_AUTHENTICATE).into_iter();
                    let challenges: Vec<_> = challenges.filter_map(|value| value.to_str().ok()).collect();
                    let challenge = Some(Box::new((status.as_u16(), challenges.join(", "))));
                    return Err(Gap { challenge, ..Gap::failed(Cause::NeedsLogin, reason) });
                }
                None => return Ok(response),
            }
        }
        Err(Gap::failed(Cause::ProtocolError, format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    /// Resolves an address that the server gave. It must be on the server's origin, because our headers go with it.
    pub fn on_origin(&self, base: &Url, address: &str, verb: &str) -> Result<Url> {
        let broken = |what: String| Gap::failed(Cause::ProtocolError, format!("it {verb} to {what}"));
        let url = base.join(address).map_err(|_| broken("an address that is not valid".to_owned()))?;
        if url.origin() != self.url.origin() {
            let origin = url.origin().ascii_serialization();
            return Err(broken(format!("another origin, {origin}, which was not followed")));
        }
        Ok(url)
    }
}

pub fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub fn content_type(response: &Response) -> String {
    let value = header(response, CONTENT_TYPE.as_str()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_lowercase()
}

pub async fn body(response: Response) -> Result<String> {
    read(response, limits::BYTES).await
}

pub(crate) async fn refusal(response: Response) -> Refusal {
    let status = Some(response.status().as_u16());
    let text = read(response, REFUSAL_BYTES).await.unwrap_or_default();
    let error = serde_json::from_str::<Value>(&text).ok().and_then(|body| body.get("error").cloned());
    Refusal { status, error: error.unwrap_or_default() }
}

async fn read(mut response: Response, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        bytes.extend(chunk);
    }
    Ok(lossy(bytes))
}

pub fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Reports only the root cause, because the outer errors repeat the URL, which may hold a secret.
pub(crate) fn unreachable(error: reqwest::Error) -> Gap {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
    let cause = root.unwrap_or(&error).to_string();
    let cause = if cause.contains("InvalidContentType") {
        "the port does not speak TLS; try `http://`"
    } else {
        &cause
    };
    Gap::failed(Cause::Unreachable, format!("it could not be reached: {cause}"))
}

/// Reads the extra root certificates that MCP clients trust. A company's servers and proxies often need them.
fn extra_roots() -> Vec<reqwest::Certificate> {
    let files = ["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"].into_iter().filter_map(std::env::var_os);
    let bundles = files.filter_map(|file| std::fs::read(file).ok());
    bundles.flat_map(|bundle| reqwest::Certificate::from_pem_bundle(&bundle).unwrap_or_default()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_from_the_server_must_stay_on_its_origin() {
        let client =
            Client::new(&Remote { url: "http://a.test:81/mcp".to_owned(), headers: Vec::new() }, ("a", "1"))
                .unwrap();
        let follows = |address| client.on_origin(&client.url, address, "redirects").is_ok();
        assert!(follows("/mcp/") && follows("messages?id=1") && follows("http://a.test:81/other"));
        for address in [
            "//b.test:81/mcp",
            "http://a.test:82/",
            "https://a.test:81/",
            "http://a.test:81@b.test/",
            "\\\\b.test",
        ] {
            assert!(!follows(address), "{address}");
        }
    }
}
