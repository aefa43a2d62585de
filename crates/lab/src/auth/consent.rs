//! The proxy's own consent page, and the trip to the upstream that follows it.
//!
//! The upstream sees one client id for everybody, so only this page can tell a person which client is asking.

use super::authorize::Authorization;
use super::{Authority, Denial};
use crate::fault::Defect;
use crate::http::{Outcome, Params, Reply, Request, escape};
use crate::secret;
use crate::store::lock;

const COOKIE: &str = "__Host-consent";

impl Authority {
    pub(super) fn seek_consent(&self, request: &Request, authorization: Authorization) -> Outcome {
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

    pub(super) fn decide(&self, request: &Request) -> Outcome {
        let form = request.form();
        let id = form.get("request").unwrap_or_default();
        let unknown = || Reply::error_page(400, "The request is unknown or has expired.");
        let (_, csrf_token) = self.awaiting_consent.get(id).ok_or_else(unknown)?;
        // Anybody can fetch a form for its CSRF value, so the site that submits it matters as well.
        let is_genuine = secret::matches(form.get("csrf_token"), &csrf_token)
            && request.header("origin").is_none_or(|origin| origin == self.issuer);
        if !is_genuine && !self.faults.has(Defect::CsrfUnchecked) {
            return Err(Reply::error_page(403, "The form did not come from the consent page."));
        }
        let (authorization, _) = self.awaiting_consent.take(id).ok_or_else(unknown)?;
        if form.get("decision") != Some("approve") {
            return Ok(self.deny(&authorization.way_back, Denial("access_denied", "The user declined.")));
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
    pub(super) fn callback(&self, query: &Params) -> Outcome {
        let mut waiting = query.get("state").and_then(|state| self.awaiting_login.take(state));
        if waiting.is_none() && self.faults.has(Defect::CallbackStateUnchecked) {
            waiting = lock(&self.latest_login).clone();
        }
        let authorization = waiting.ok_or_else(|| Reply::error_page(400, "The state is unknown or used."))?;
        let user = query.get("code").and_then(|code| self.upstream.redeem(code));
        self.complete(authorization, user.ok_or_else(|| Reply::error_page(400, "The sign-in failed."))?)
    }

    fn send_upstream(&self, authorization: Authorization) -> Outcome {
        *lock(&self.latest_login) = Some(authorization.clone());
        let state = self.awaiting_login.issue(authorization)?;
        Ok(Reply::redirect(self.upstream.login_url(&self.callback_url(), &state)))
    }

    fn known_browser<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.cookie(COOKIE).filter(|browser| self.browsers.contains(browser))
    }
}

/// The same client is asked about again when it wants something else.
fn approval(browser: &str, Authorization { client, scope, resource, .. }: &Authorization) -> String {
    [browser, &client.id, scope, resource].join("\n")
}

fn form(
    Authorization { client, way_back, scope, resource, .. }: &Authorization,
    id: &str,
    csrf_token: &str,
) -> String {
    let [name, client_id, scope, resource, redirect_uri] =
        [&client.name, &client.id, scope, resource, &way_back.redirect_uri].map(|text| escape(text));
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
