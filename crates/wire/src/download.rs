//! Fetches one file from a package registry.

use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use url::Url;

use crate::Result;
use crate::transport::http::unreachable;
use crate::web::is_loopback;

/// Also returns where its redirects ended. A `token` does not follow them to another host.
pub async fn download(
    url: &Url,
    accept: &str,
    token: Option<&str>,
    longest: usize,
    patience: Duration,
) -> Result<(Url, Vec<u8>)> {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("mcpwarrant/", env!("CARGO_PKG_VERSION")))
        .timeout(patience)
        .https_only(url.scheme() == "https");
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    let request = builder.build().map_err(unreachable)?.get(url.clone()).header("accept", accept);
    let mut response = token
        .into_iter()
        .fold(request, reqwest::RequestBuilder::bearer_auth)
        .send()
        .await
        .map_err(unreachable)?;
    if !response.status().is_success() {
        return Err(Gap::failed(
            Cause::NotFetched,
            format!("{} answered HTTP {}", url.host_str().unwrap_or_default(), response.status().as_u16()),
        ));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        bytes.extend(chunk);
        if bytes.len() > longest {
            return Err(Gap::failed(Cause::OverLimit, format!("it is larger than {} MiB", longest >> 20)));
        }
    }
    Ok((response.url().clone(), bytes))
}
