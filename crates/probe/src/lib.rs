//! Tests from outside that a server and its authorization server enforce their boundaries.
//!
//! `rows` is the table of probes, and `checks` holds what each one sends. A `run` first learns the ways
//! in which the server speaks. A `link` is one conversation with it, and `issuer` does logins. `judge`
//! holds an attempt against its control, and `publish` masks what was seen. `tools` makes the calls that a
//! `plan` allows, and `content` reads their answers.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod answer;
mod checks;
mod content;
pub mod evidence;
mod html;
mod issuer;
mod judge;
mod link;
mod marker;
mod notes;
mod observer;
pub mod plan;
mod publish;
mod rows;
mod run;
mod shown;
mod tools;
mod vault;

use std::time::Duration;

use mcpwarrant_model::probe::{Probe, Probing};
use mcpwarrant_model::{Finding, Gap, Place, Process, RuleInfo, SourceId};
use mcpwarrant_wire::oauth::{Authentication, Client};
use mcpwarrant_wire::web::Reach;
use url::Url;

pub use checks::outbound::LOOPBACK;
pub use marker::Marker;
pub use observer::Observer;
pub use run::probe;

pub enum Subject {
    Url { url: Url, headers: Vec<(String, String)>, reach: Reach },
    Process(Process),
}

#[derive(Default)]
pub struct Settings {
    /// The ids of the probes to run.
    pub wanted: Vec<mcpwarrant_model::RuleId>,
    pub is_public: bool,
    pub allows_state: bool,
    pub is_dry_run: bool,
    pub tokens: Tokens,
    pub oauth: OAuth,
    pub plan: plan::Plan,
    /// The token of the plan's first user, if it takes the place of the entry's own.
    pub first_token: Option<String>,
    /// Finds out what each actor can do, and runs no probe.
    pub is_recording: bool,
    pub observer: Option<Observer>,
    pub marker: Option<Marker>,
    /// The folders that a process is given, and a file in each.
    pub paths: Vec<String>,
    pub is_confined: bool,
    /// Why our sandbox may be what keeps the server from the marker and the observer.
    pub doubt_of_reach: Option<String>,
    pub timeout: Duration,
    /// The least time between two requests.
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
    /// An id, and how it proves itself.
    pub client: Option<(String, Authentication)>,
    /// Whether that client gets tokens for itself, and not for a user.
    pub is_machine: bool,
    pub other_client: Option<String>,
    /// The issuer, the client and the redirect URI of the user's stored login.
    pub stored: Option<(String, Client, Url)>,
    pub metadata_url: Option<String>,
    pub mismatched_metadata_url: Option<String>,
    pub person: Person,
}

/// Who gets past a login page.
#[derive(Default, PartialEq, Eq)]
pub enum Person {
    #[default]
    Nobody,
    Browser,
    Command(Vec<String>),
}

#[derive(Default)]
pub struct Results {
    pub probes: Vec<Probe>,
    pub probing: Probing,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub standings: Vec<plan::Standing>,
}

/// Told the id of each probe as it starts.
pub type Progress<'a> = &'a dyn Fn(&str);

/// Where findings point: the server's entry and its name, or a line of the plan.
pub struct Anchor<'a> {
    pub place: Place,
    pub plan: Option<SourceId>,
    pub name: &'a str,
}

pub fn rules() -> impl Iterator<Item = &'static RuleInfo> {
    rows::all().map(|row| &row.info)
}
