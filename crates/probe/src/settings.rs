//! What the user asked for: the server, the probes to run, and the tokens and permissions that they may use.

use std::time::Duration;

use mcpwarrant_model::Process;
use mcpwarrant_wire::oauth::{Authentication, Client};
use mcpwarrant_wire::web::Reach;
use url::Url;

use crate::{Marker, Observer, plan};

pub enum Subject {
    Url { url: Url, headers: Vec<(String, String)>, reach: Reach },
    Process(Process),
}

#[derive(Default)]
pub struct Settings {
    /// The ids of the probes to run.
    pub wanted: Vec<mcpwarrant_model::RuleId>,
    pub is_public: bool,
    /// Whether probes may create or end clients, grants and sessions.
    pub allows_state: bool,
    pub is_dry_run: bool,
    pub tokens: Tokens,
    pub oauth: OAuth,
    pub plan: plan::Plan,
    /// The token of the plan's first user, if it takes the place of the entry's own.
    pub first_token: Option<String>,
    /// Whether to record what each actor can do, instead of running probes.
    pub is_recording: bool,
    pub observer: Option<Observer>,
    pub marker: Option<Marker>,
    /// The folders that a process is given, and a file in each.
    pub paths: Vec<String>,
    pub is_confined: bool,
    /// If set, our sandbox may be what keeps the server from the marker and the observer. The text says why.
    pub sandbox_caveat: Option<String>,
    pub timeout: Duration,
    /// The shortest time between two requests.
    pub gap: Duration,
    /// Values to keep out of the results.
    pub secrets: Vec<String>,
}

/// Genuine tokens that the server should refuse.
#[derive(Default)]
pub struct Tokens {
    pub expired: Option<String>,
    pub other_audience: Option<String>,
    pub wrong_kind: Option<String>,
    pub narrow: Option<String>,
}

#[derive(Default)]
pub struct OAuth {
    pub issuer: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub redirect_uri: Option<Url>,
    /// The id of a client that the user supplied, and how it authenticates.
    pub client: Option<(String, Authentication)>,
    /// Whether that client gets tokens for itself, and not for a user.
    pub is_machine: bool,
    pub other_client: Option<String>,
    /// The issuer, the client and the redirect URI of the user's stored login.
    pub stored: Option<(String, Client, Url)>,
    pub metadata_url: Option<String>,
    pub mismatched_metadata_url: Option<String>,
    pub person: LoginMethod,
}

/// Who completes a login page.
#[derive(Default, PartialEq, Eq)]
pub enum LoginMethod {
    #[default]
    Nobody,
    Browser,
    Command(Vec<String>),
}
