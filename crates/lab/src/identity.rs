//! Defines the lab's users, their tenants and the OAuth scopes.

pub const READ: &str = "tickets:read";
pub const WRITE: &str = "tickets:write";
pub const SCOPES: [&str; 2] = [READ, WRITE];
/// This scope implies all others. Only a faulty lab offers it.
pub const CATCH_ALL: &str = "full-access";

pub const ALICE: User = User { name: "alice", tenant: "acme" };
pub const BOB: User = User { name: "bob", tenant: "globex" };
pub const USERS: [User; 2] = [ALICE, BOB];

#[derive(Clone, Copy)]
pub struct User {
    pub name: &'static str,
    pub tenant: &'static str,
}

impl User {
    pub fn named(name: &str) -> Option<Self> {
        USERS.into_iter().find(|user| user.name == name)
    }
}

/// The user on whose behalf a message is answered.
#[derive(Clone)]
pub struct Caller {
    pub user: String,
    pub tenant: String,
    /// The scopes are separated by spaces, as in OAuth.
    pub scope: String,
    /// The access token that the caller sent. Only a faulty lab uses it.
    pub token: Option<String>,
}

impl Caller {
    /// Returns the caller that is assumed when nobody was authenticated.
    pub fn default_user() -> Self {
        Self { user: ALICE.name.into(), tenant: ALICE.tenant.into(), scope: SCOPES.join(" "), token: None }
    }

    pub fn may(&self, scope: &str) -> bool {
        self.scope.split(' ').any(|held| held == scope || held == CATCH_ALL)
    }
}
