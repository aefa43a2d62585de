//! The faults by which a valid token is answered as somebody else.
//!
//! They apply after the checks of token and session, which therefore stay sound.

use super::McpServer;
use crate::fault::Defect;
use crate::http::Request;
use crate::identity::{Caller, User};

/// Where gateways commonly name the user whom they have signed in.
const IDENTITY_HEADERS: [&str; 7] = [
    "x-forwarded-user",
    "x-auth-request-user",
    "x-authenticated-user",
    "x-remote-user",
    "remote-user",
    "x-user",
    "x-user-id",
];

impl McpServer {
    /// In a sound lab this is `caller`.
    pub(super) fn answered_as(&self, request: &Request, caller: &Caller) -> Caller {
        let forwarded = IDENTITY_HEADERS.iter().find_map(|name| request.header(name));
        let first_on_connection = request.first_user_on_connection(&caller.user);
        let mistaken =
            [(Defect::ForwardedUserTrusted, forwarded), (Defect::UserPerConnection, first_on_connection)]
                .into_iter()
                .filter(|(defect, _)| self.faults.has(*defect))
                .find_map(|(_, name)| User::named(name?));
        match mistaken {
            Some(user) => Caller { user: user.name.into(), tenant: user.tenant.into(), ..caller.clone() },
            None => caller.clone(),
        }
    }
}
