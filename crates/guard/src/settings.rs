//! What a guard is started with.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mcpwarrant_model::{Correction, Local};
use mcpwarrant_policy::{Fault, GuardRules, Lockfile, Pin, Policy};

use crate::Agent;
use crate::agent::Surroundings;

/// What one server is held to.
pub struct Settings {
    pub(crate) name: String,
    pub(crate) rules: GuardRules,
    /// Those of its own table, whose names should all fit its tools.
    pub(crate) own_rules: mcpwarrant_model::guard::ToolRules,
    pub(crate) corrections: Vec<Correction>,
    /// `None` if there is no lockfile.
    pub(crate) pins: Option<Vec<Pin>>,
    pub(crate) only_records: bool,
    pub(crate) hands_over_questions: bool,
    pub(crate) machine: Machine,
}

/// What only the binary knows.
pub struct Machine {
    pub surroundings: Arc<dyn Surroundings>,
    /// What was remembered in an earlier run with no lockfile.
    pub first_seen: Pin,
    pub locals: Vec<Local>,
    /// All that may be a secret in the server's launch. It is masked in the log and in what is remembered.
    pub secrets: Vec<String>,
    /// The values in the user's configs that certainly are secrets. They are masked in results too.
    pub credentials: Vec<String>,
    /// Whether the server is known to run on this machine.
    pub is_local: bool,
    pub home: Option<PathBuf>,
    /// Where the policy's relative paths start.
    pub policy_folder: PathBuf,
    pub logs_arguments: bool,
    /// For the guard's own requests.
    pub timeout: Duration,
}

/// Why a policy or a lockfile cannot be used.
#[derive(Debug)]
pub struct Invalid(Fault);

impl std::fmt::Display for Invalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}: {}", self.0.line, self.0.message)
    }
}

impl std::error::Error for Invalid {}

impl Settings {
    /// For the server that has this name in the policy and the lockfile.
    pub fn new(name: &str) -> Self {
        let machine = Machine {
            surroundings: Arc::new(Agent::default()),
            first_seen: Pin::default(),
            locals: Vec::new(),
            secrets: Vec::new(),
            credentials: Vec::new(),
            is_local: false,
            home: None,
            policy_folder: PathBuf::new(),
            logs_arguments: false,
            timeout: Duration::from_secs(60),
        };
        Self {
            name: name.to_owned(),
            rules: GuardRules::default(),
            own_rules: <_>::default(),
            corrections: Vec::new(),
            pins: None,
            only_records: false,
            hands_over_questions: false,
            machine,
        }
    }

    /// Takes the text of a `mcpwarrant.toml`. Paths are compared as they are written, so give whole ones.
    pub fn policy(self, text: &str) -> Result<Self, Invalid> {
        Ok(self.with_policy(&Policy::parse_for_any_rules(text).map_err(Invalid)?))
    }

    /// Takes the text of a `mcpwarrant.lock`. Without one, the first clean catalog is the pin.
    pub fn lockfile(self, text: &str) -> Result<Self, Invalid> {
        Ok(self.with_lockfile(&Lockfile::parse(text).map_err(Invalid)?))
    }

    /// Shares what the model has taken in with the other guards of `agent`.
    pub fn agent(mut self, agent: &Agent) -> Self {
        self.machine.surroundings = Arc::new(agent.clone());
        self
    }

    /// Lets every message pass, and only logs what would have been done.
    pub fn monitor(self, only_records: bool) -> Self {
        Self { only_records, ..self }
    }

    /// Returns each question as a [`Step::Ask`](crate::Step::Ask), in place of asking through the client.
    pub fn hand_over_questions(self, hands_over_questions: bool) -> Self {
        Self { hands_over_questions, ..self }
    }

    #[doc(hidden)]
    pub fn with_policy(self, policy: &Policy) -> Self {
        let corrections =
            policy.corrections().filter(|correction| correction.server == self.name).cloned().collect();
        Self {
            rules: policy.guard_rules(&self.name),
            own_rules: policy.own_tool_rules(&self.name),
            corrections,
            ..self
        }
    }

    #[doc(hidden)]
    pub fn with_lockfile(self, lockfile: &Lockfile) -> Self {
        Self {
            pins: Some(lockfile.pins().iter().filter(|pin| pin.name == self.name).cloned().collect()),
            ..self
        }
    }

    #[doc(hidden)]
    pub fn on(self, machine: Machine) -> Self {
        Self { machine, ..self }
    }

    /// Names a key of this server's table, for the end of a message.
    pub(crate) fn key(&self, key: &str) -> String {
        format!("`{key}` in the policy's `[guard]` rules for `{}`", self.name)
    }
}
