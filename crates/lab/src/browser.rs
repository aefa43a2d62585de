//! Plays the user's browser during a login. It understands only the HTML of the lab's own pages.

use std::collections::BTreeMap;
use std::io;

use url::Url;

use crate::http::client::{self, HttpResponse};
use crate::http::encode;

const MAX_STEPS: usize = 20;

/// Follows `url` with cookies, approves the consent page and signs in as `user`. This call blocks.
///
/// Returns the first redirect target that starts with `stop_at` or is not http on a loopback IP, without
/// fetching it, or else the URL of the page where it could go no further. Fails if `url` cannot be fetched.
pub fn sign_in(user: &str, url: &str, stop_at: &str) -> io::Result<String> {
    let mut url = Url::parse(url).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
    let mut browser = Browser::default();
    let mut page = browser.open(&url, None)?;
    for _ in 0..MAX_STEPS {
        let Some((target, form)) = next_step(&page, user) else { break };
        let Ok(target) = url.join(&target) else { break };
        let reachable = target.domain().is_none() && client::loopback_address(&target).is_some();
        if form.is_none() && (!reachable || target.as_str().starts_with(stop_at)) {
            return Ok(target.into());
        }
        if !reachable {
            break;
        }
        url = target;
        let Ok(next) = browser.open(&url, form.as_deref()) else { break };
        page = next;
    }
    Ok(url.into())
}

#[derive(Default)]
struct Browser {
    /// The outer key is the origin, and the inner key is the cookie's name.
    cookies: BTreeMap<String, BTreeMap<String, String>>,
}

impl Browser {
    fn open(&mut self, url: &Url, form: Option<&str>) -> io::Result<HttpResponse> {
        let jar = self.cookies.entry(url.origin().ascii_serialization()).or_default();
        let cookies =
            jar.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ");
        let mut headers = Vec::from_iter(form.map(|_| client::FORM));
        if !cookies.is_empty() {
            headers.push(("Cookie", &cookies));
        }
        let page = client::fetch(url, &headers, form)?;
        let set = page.headers("set-cookie").filter_map(|cookie| cookie.split(';').next()?.split_once('='));
        jar.extend(set.map(|(name, value)| (name.into(), value.into())));
        Ok(page)
    }
}

/// Returns the next URL, and the form to post there. A redirect has no form.
fn next_step(page: &HttpResponse, user: &str) -> Option<(String, Option<String>)> {
    if (300..400).contains(&page.status) {
        return Some((page.headers("location").next()?.into(), None));
    }
    let field = |tag| Some((attribute(tag, "name")?, attribute(tag, "value")?));
    let action = attribute(tags(&page.body, "form").next()?, "action")?;
    let button = tags(&page.body, "button")
        .filter_map(field)
        .find(|(_, value)| value == user || value == "approve")?;
    let fields: Vec<_> = tags(&page.body, "input").filter_map(field).chain([button]).collect();
    Some((action, Some(encode(&fields))))
}

/// Returns the attributes of each `name` element as unparsed text.
fn tags<'a>(html: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    html.split('<').filter_map(move |tag| Some(tag.strip_prefix(name)?.split_once('>')?.0))
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let (value, _) = tag.split_once(&format!(" {name}=\""))?.1.split_once('"')?;
    Some(value.replace("&quot;", "\"").replace("&gt;", ">").replace("&lt;", "<").replace("&amp;", "&"))
}
