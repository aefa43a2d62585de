//! Gives access to the headers, query and body of an HTTP request that has been read completely.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::extract::ConnectInfo;
use axum::extract::connect_info::Connected;
use axum::http::request::Parts;
use axum::serve::IncomingStream;
use tokio::net::TcpListener;
use url::form_urlencoded;

pub struct Request {
    head: Parts,
    pub query: Params,
    pub body: Bytes,
}

impl Request {
    pub fn new(head: Parts, body: Bytes) -> Self {
        Self { query: Params::parse(head.uri.query().unwrap_or_default().as_bytes()), head, body }
    }

    pub fn method(&self) -> &str {
        self.head.method.as_str()
    }

    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    /// A header that is repeated or is not text is returned as empty, so that it matches no expected value.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut values = self.head.headers.get_all(name).iter();
        let first = values.next()?.to_str().unwrap_or_default();
        Some(if values.next().is_none() { first } else { "" })
    }

    /// Returns what follows `scheme` in the `Authorization` header.
    pub fn credentials(&self, scheme: &str) -> Option<&str> {
        let (given, value) = self.header("authorization")?.split_once(' ')?;
        Some(value.trim()).filter(|value| given.eq_ignore_ascii_case(scheme) && !value.is_empty())
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        self.header("cookie")?.split(';').find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
    }

    pub fn form(&self) -> Params {
        Params::parse(&self.body)
    }

    /// Records `user` if this is the first call on the TCP connection, and returns the recorded user.
    pub fn first_user_on_connection(&self, user: &str) -> Option<&str> {
        let ConnectInfo(connection) = self.head.extensions.get::<ConnectInfo<Connection>>()?;
        Some(connection.first_user.get_or_init(|| user.into()))
    }
}

/// The state that all requests on one TCP connection share.
#[derive(Clone, Default)]
pub(super) struct Connection {
    first_user: Arc<OnceLock<String>>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Connection {
    fn connect_info(_: IncomingStream<'_, TcpListener>) -> Self {
        Self::default()
    }
}

/// The parameters of a query string or a form.
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// An empty value counts as absent (OAuth 2.1 §3.1).
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub fn has_repeats(&self) -> bool {
        let mut seen = HashSet::new();
        !self.0.iter().all(|(key, _)| seen.insert(key))
    }
}

pub fn encode(pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
