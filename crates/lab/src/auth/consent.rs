//! Shows the proxy's consent page, and then sends the user to the upstream to sign in.
//!
//! The upstream sees one client id for everybody, so only this page can tell a person which client is asking.

use super::authorize::Authorization;
use super::{AuthServer, OAuthError};
use crate::fault::Defect;
use crate::http::{HttpResult, Params, Reply, Request, escape};
use crate::secret;
use crate::store::lock;

const COOKIE: &str = "__Host-consent";

impl AuthServer {
    pub(super) fn ask_for_consent(&self, request: &Request, authorization: Authorization) -> HttpResult {
        let approved = self.known_browser(request).is_some_and(|browser| {
            self.approvals.contains(&approval(browser, &authorization))
                || self.faults.has(Defect::ConsentShared)
        });
        if approved {
            return self.send_upstream(authorization);
        }
        let csrf_token = secret::generate()?;
        let id = self.awaiting_consent.issue((authorization.clone(), csrf_token.clone()))?;
        let page = Reply::page(200, "Allow access to your tickets?", &form(&authorization, &id, &csrf_token));
        Ok(if self.faults.has(Defect::ConsentFrameable) { page } else { page.unframeable() })
    }

    pub(super) fn decide(&self, request: &Request) -> HttpResult {
        let form = request.form();
        let id = form.get("request").unwrap_or_default();
        let unknown = || Reply::error_page(400, "The request is unknown or has expired.");
        let (_, csrf_token) = self.awaiting_consent.get(id).ok_or_else(unknown)?;
        // Anybody can fetch the form and read its CSRF value, so the submitting origin is checked too.
        let is_genuine = secret::matches(form.get("csrf_token"), &csrf_token)
            && request.header("origin").is_none_or(|origin| origin == self.issuer);
        if !is_genuine && !self.faults.has(Defect::CsrfUnchecked) {
            return Err(Reply::error_page(403, "The form did not come from the consent page."));
        }
        let (authorization, _) = self.awaiting_consent.take(id).ok_or_else(unknown)?;
        if form.get("decision") != Some("approve") {
            return Ok(self.deny(&authorization.return_to, OAuthError("access_denied", "The user declined.")));
        }

        let browser = match self.known_browser(request) {
            Some(browser) => browser.into(),
            None => self.browsers.issue(())?,
        };
        self.approvals.insert(&approval(&browser, &authorization), ());
        let cookie = format!("{COOKIE}={browser}; Path=/; Secure; HttpOnly; SameSite=Lax");
        Ok(self.send_upstream(authorization)?.header("set-cookie", cookie))
    }

    /// The `state` is single-use but not tied to the cookie, so that a login can pass between user agents.
    pub(super) fn callback(&self, query: &Params) -> HttpResult {
        let mut waiting = query.get("state").and_then(|state| self.awaiting_login.take(state));
        if waiting.is_none() && self.faults.has(Defect::CallbackStateUnchecked) {
            waiting = lock(&self.latest_login).clone();
        }
        let authorization = waiting.ok_or_else(|| Reply::error_page(400, "The state is unknown or used."))?;
        let user = query.get("code").and_then(|code| self.upstream.redeem(code));
        self.complete(authorization, user.ok_or_else(|| Reply::error_page(400, "The sign-in failed."))?)
    }

    fn send_upstream(&self, authorization: Authorization) -> HttpResult {
        *lock(&self.latest_login) = Some(authorization.clone());
        let state = self.awaiting_login.issue(authorization)?;
        Ok(Reply::redirect(self.upstream.login_url(&self.callback_url(), &state)))
    }

    fn known_browser<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.cookie(COOKIE).filter(|browser| self.browsers.contains(browser))
    }
}

/// Returns the key of an approval. A client that wants another scope or resource needs a new approval.
fn approval(browser: &str, Authorization { client, scope, resource, .. }: &Authorization) -> String {
    [browser, &client.id, scope, resource].join("\n")
}

fn form(authorization: &Authorization, id: &str, csrf_token: &str) -> String {
    let Authorization { client, return_to, scope, resource, .. } = authorization;
    let [name, client_id, scope, resource, redirect_uri] =
        [&client.name, &client.id, scope, resource, &return_to.redirect_uri].map(|text| escape(text));
    format!(
        r#"<dl>
<dt>Client</dt><dd>{name} ({client_id})</dd>
<dt>Scopes</dt><dd>{scope}</dd>
<dt>Resource</dt><dd>{resource}</dd>
<dt>Redirect URI</dt><dd>{redirect_uri}</dd>
</dl>
<form method="post" action="/consent">
<input type="hidden" name="request" value="{id}">
<input type="hidden" name="csrf_token" value="{csrf_token}">
<button type="submit" name="decision" value="approve">Approve</button>
<button type="submit" name="decision" value="deny">Deny</button>
</form>"#
    )
}
