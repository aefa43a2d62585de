//! Checks `Host`, `Origin` and `Content-Type`, so that a web page cannot call the server.

use super::{McpServer, method_not_allowed, require};
use crate::fault::Defect;
use crate::http::{HttpResult, Reply, Request};

impl McpServer {
    pub(super) fn check_host(&self, request: &Request) -> HttpResult<()> {
        let is_own = request.header("host").is_some_and(|host| self.is_own(host));
        require(is_own || self.faults.has(Defect::HostUnchecked), 403, "The Host is not allowed.")
    }

    /// Allows same-origin requests. That is safe only because `Host` has been checked first.
    pub(super) fn check_origin(&self, request: &Request) -> HttpResult<()> {
        let Some(origin) = request.header("origin") else { return Ok(()) };
        let allowed = origin
            .split_once("://")
            .is_some_and(|(_, host)| request.header("host") == Some(host) || self.is_own(host));
        require(allowed || self.faults.has(Defect::OriginUnchecked), 403, "The Origin is not allowed.")
    }

    pub(super) fn preflight(&self, request: &Request) -> HttpResult {
        if let Some(origin) = request.header("origin")
            && self.faults.has(Defect::CorsReflected)
        {
            let headers = request.header("access-control-request-headers").unwrap_or("content-type");
            return Ok(Reply::empty(204)
                .header("access-control-allow-origin", origin)
                .header("access-control-allow-credentials", "true")
                .header("access-control-allow-methods", "GET, POST, DELETE")
                .header("access-control-allow-headers", headers));
        }
        self.check_origin(request)?;
        Err(method_not_allowed())
    }

    pub(super) fn check_content_type(&self, request: &Request) -> HttpResult<()> {
        let media_type = request.header("content-type").and_then(|value| value.split(';').next());
        let is_json = media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json"));
        let is_allowed = is_json || self.faults.has(Defect::ContentTypeUnchecked);
        require(is_allowed, 415, "The Content-Type must be application/json.")
    }

    fn is_own(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        (name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost")) && port.parse() == Ok(self.port)
    }
}
