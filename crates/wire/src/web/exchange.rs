//! Holds a request and its response as plain data, which a probe can alter and show.

use mcpwarrant_model::Gap;
use serde_json::Value;
use url::{Url, form_urlencoded};

/// A request with its response. Secrets in it are not masked.
#[derive(Debug)]
pub struct Exchange {
    pub request: Request,
    pub response: Result<Response, Gap>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: &'static str,
    pub url: Url,
    /// The header names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    /// The HTTP status, or zero for an answer that came over stdio or a separate stream.
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

/// The fields of a query or a form.
#[derive(Clone, Debug, Default)]
pub struct Params(pub Vec<(String, String)>);

impl Request {
    pub fn new(method: &'static str, url: &Url) -> Self {
        Self { method, url: url.clone(), headers: Vec::new(), body: String::new() }
    }

    pub fn json(url: &Url, body: &Value) -> Self {
        Self { body: body.to_string(), ..Self::new("POST", url) }.with("content-type", "application/json")
    }

    pub fn form(url: &Url, params: &Params) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(&params.0).finish();
        Self { body, ..Self::new("POST", url) }.with("content-type", "application/x-www-form-urlencoded")
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        let mut request = self.without(name);
        request.headers.push((name.to_lowercase(), value.to_owned()));
        request
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self
    }
}

impl Response {
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.headers.iter().filter(move |(known, _)| known == name).map(|(_, value)| &**value)
    }
}

impl Exchange {
    /// Returns the status, or `None` if there was no response.
    pub fn status(&self) -> Option<u16> {
        self.response.as_ref().ok().map(|response| response.status)
    }

    pub fn is_success(&self) -> bool {
        matches!(self.status(), Some(200..300))
    }

    pub fn header<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.response.as_ref().ok()?.all(name).next()
    }

    pub fn body(&self) -> &str {
        self.response.as_ref().map_or("", |response| &response.body)
    }

    /// Parses the body. The value is null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(self.body().trim_start_matches('\u{FEFF}')).unwrap_or_default()
    }

    pub fn redirect(&self) -> Option<Url> {
        let location = self.header("location").filter(|_| matches!(self.status(), Some(300..400)))?;
        self.request.url.join(location).ok()
    }
}

impl Params {
    pub fn of(fields: &[(&str, &str)]) -> Self {
        fields.iter().fold(Self::default(), |params, (name, value)| params.with(name, value))
    }

    pub fn parse(text: &str) -> Self {
        Self(form_urlencoded::parse(text.as_bytes()).into_owned().collect())
    }

    /// Returns the fields of the URL's query, followed by those of its fragment.
    pub fn in_url(url: &Url) -> Self {
        let parts = [url.query(), url.fragment()].into_iter().flatten();
        Self(parts.flat_map(|text| Self::parse(text).0).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| &**value)
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        let mut params = self.without(name);
        params.0.push((name.to_owned(), value.to_owned()));
        params
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|(known, _)| known != name);
        self
    }

    pub fn added_to(&self, url: &Url) -> Url {
        let mut url = url.clone();
        url.query_pairs_mut().extend_pairs(&self.0);
        url
    }
}
