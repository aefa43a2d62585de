//! Fetches files from a package registry.

use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use url::Url;

use crate::Result;
use crate::http::{self, Redirects, unreachable};

/// Returns the proxy for a URL, or `None` to connect directly.
pub type ChooseProxy = Box<dyn Fn(&Url) -> Option<Url> + Send + Sync>;

/// The certificate authorities that the user's settings name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorities {
    pub pem: String,
    /// Whether they replace the system's authorities. Otherwise both are trusted.
    pub replace_usual: bool,
}

/// How to fetch one file.
pub struct Download<'a> {
    pub accept: &'a str,
    /// The `Authorization` header. It does not follow a redirect to another host.
    pub login: Option<&'a str>,
    /// `None` leaves the choice to the system's settings.
    pub proxy: Option<ChooseProxy>,
    pub authorities: Option<&'a Authorities>,
    pub longest: usize,
    pub patience: Duration,
}

impl Download<'_> {
    /// Returns the URL after redirects and the file's bytes, or `None` if the registry has no such file.
    pub async fn get(self, url: &Url) -> Result<Option<(Url, Vec<u8>)>> {
        let mut builder =
            http::builder(url, Redirects::Follow).timeout(self.patience).https_only(url.scheme() == "https");
        if let Some(choose) = self.proxy {
            builder = builder.proxy(reqwest::Proxy::custom(choose));
        }
        if let Some(Authorities { pem, replace_usual }) = self.authorities {
            let roots = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).map_err(unreachable)?;
            builder =
                if *replace_usual { builder.tls_certs_only(roots) } else { builder.tls_certs_merge(roots) };
        }
        let mut request =
            builder.build().map_err(unreachable)?.get(url.clone()).header("accept", self.accept);
        if let Some(login) = self.login {
            request = request.header("authorization", login);
        }
        let mut response = request.send().await.map_err(unreachable)?;
        match response.status().as_u16() {
            200..300 => {}
            404 => return Ok(None),
            status => {
                let host = url.host_str().unwrap_or_default();
                return Err(Gap::failed(Cause::NotFetched, format!("{host} answered HTTP {status}")));
            }
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes.extend(chunk);
            if bytes.len() > self.longest {
                let reason = format!("it is larger than {} MiB", self.longest >> 20);
                return Err(Gap::failed(Cause::OverLimit, reason));
            }
        }
        Ok(Some((response.url().clone(), bytes)))
    }
}
