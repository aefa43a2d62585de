//! Builds the HTTP responses that the listeners send.

use std::io;

use serde_json::Value;

use crate::outbox::Receiver;

/// An `Err` is sent to the client just like an `Ok`. It lets a check refuse a request with `?`.
pub type HttpResult<T = Reply> = Result<T, Reply>;

pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: String,
    pub(super) feed: Option<Receiver>,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: String::new(), feed: None }
    }

    pub fn text(status: u16, text: &str) -> Self {
        Self::typed(status, "text/plain; charset=utf-8", format!("{text}\n"))
    }

    pub fn json(status: u16, value: &Value) -> Self {
        Self::typed(status, "application/json", value.to_string())
    }

    /// Starts an event stream. It opens with a comment, so that a client can tell that an empty stream is alive.
    pub fn events(messages: &[Value]) -> Self {
        let events: String = messages.iter().map(event).collect();
        Self::typed(200, "text/event-stream", format!(": open\n\n{events}")).uncached()
    }

    /// Builds an HTML page. The caller must escape any text in `content`.
    pub fn page(status: u16, title: &str, content: &str) -> Self {
        let html = format!(
            "<!doctype html>\n<html lang=en>\n<title>{title}</title>\n<h1>{title}</h1>\n{content}\n</html>\n"
        );
        Self::typed(status, "text/html; charset=utf-8", html).uncached()
    }

    pub fn error_page(status: u16, reason: &str) -> Self {
        Self::page(status, "Request refused", &format!("<p>{}</p>", escape(reason))).unframeable()
    }

    pub fn redirect(location: impl Into<String>) -> Self {
        Self::empty(302).header("location", location).uncached()
    }

    pub fn not_found() -> Self {
        Self::text(404, "Not found.")
    }

    pub fn internal_error() -> Self {
        Self::text(500, "Internal error.")
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn uncached(self) -> Self {
        self.header("cache-control", "no-store")
    }

    pub fn unframeable(self) -> Self {
        self.header("content-security-policy", "frame-ancestors 'none'").header("x-frame-options", "DENY")
    }

    /// Keeps the response open for the events of `feed`, until that ends or the lab stops.
    pub fn followed_by(self, feed: Receiver) -> Self {
        Self { feed: Some(feed), ..self }
    }

    fn typed(status: u16, content_type: &str, body: String) -> Self {
        Self { body, ..Self::empty(status) }.header("content-type", content_type)
    }
}

impl From<io::Error> for Reply {
    fn from(_: io::Error) -> Self {
        Self::internal_error()
    }
}

pub(super) fn event(message: &Value) -> String {
    format!("event: message\ndata: {message}\n\n")
}

/// Makes text safe in an element or a double-quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
