//! Implements the faults that answer a valid token as if it were another user's.
//!
//! They apply after the token and the session have been checked, so those checks stay correct.

use super::McpServer;
use crate::fault::Defect;
use crate::http::Request;
use crate::identity::{Caller, User};

/// Gateways commonly name the signed-in user in one of these headers.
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
    /// Returns the user that the request is answered as. Without a fault, that is `caller`.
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
