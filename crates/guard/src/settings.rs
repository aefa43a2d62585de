//! Holds the settings that a guard starts with.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mcpwarrant_model::{Correction, MachineValue};
use mcpwarrant_policy::{Fault, GuardRules, Lockfile, Pin, Policy};

use crate::Agent;
use crate::environment::Environment;

/// This stands for the server of a client's own tools.
pub(crate) const BUILT_IN: &str = "built-in";

/// The policy, the pins and the options for guarding one server.
#[derive(Clone)]
pub struct Settings {
    pub(crate) name: String,
    pub(crate) rules: GuardRules,
    /// The tool rules of the server's own table, without those of `[guard."*"]`. Each name should match a tool.
    pub(crate) own_rules: mcpwarrant_model::guard::ToolRules,
    pub(crate) corrections: Vec<Correction>,
    /// It is `None` if there is no lockfile.
    pub(crate) pins: Option<Vec<Pin>>,
    /// Why a policy that changed while the guard ran forbids the whole server.
    pub(crate) denial: Option<String>,
    pub(crate) is_monitoring: bool,
    pub(crate) hands_over_questions: bool,
    pub(crate) machine: Machine,
}

/// Facts about this machine, which only the binary supplies.
#[derive(Clone)]
pub struct Machine {
    pub environment: Arc<dyn Environment>,
    /// The catalog that an earlier run without a lockfile saw first.
    pub first_seen: Pin,
    pub machine_values: Vec<MachineValue>,
    /// The values in the server's launch that may be secrets. They are masked in the log and in the first-seen pin.
    pub secrets: Vec<String>,
    /// The values in the user's configs that certainly are secrets. They are masked in results too.
    pub credentials: Vec<String>,
    /// Whether the server is known to run on this machine.
    pub is_local: bool,
    pub home: Option<PathBuf>,
    /// The top of the project that the agent works in, with its links resolved.
    pub project: PathBuf,
    /// The folders that the server's command names.
    pub served_folders: Vec<PathBuf>,
    /// Reports changes to the policy and the lockfile.
    pub rule_files: Option<Arc<dyn RuleFiles>>,
    /// It is `None` if the server is not confined.
    pub sandbox: Option<Arc<dyn crate::sandbox::Sandbox>>,
    /// The folder at which the policy's relative paths start.
    pub policy_folder: PathBuf,
    pub logs_arguments: bool,
    /// The time limit for the guard's own requests.
    pub timeout: Duration,
}

pub const LOCKFILE_PART: &str = "lockfile";

/// The files that a running guard takes its rules from.
pub trait RuleFiles: Send + Sync {
    /// Calls `take` with their content if it has changed, or has been confirmed, since the last call. `take` returns the
    /// parts that wait for a confirmation: keys of the policy, or [`LOCKFILE_PART`].
    fn if_changed(&self, take: &mut dyn FnMut(Result<NewRules<'_>, String>) -> Vec<&'static str>);
}

pub struct NewRules<'a> {
    pub policy: &'a Policy,
    pub lockfile: Option<&'a Lockfile>,
    /// Why the policy forbids the whole server, if it does.
    pub denial: Option<String>,
    /// Whether the user has confirmed the policy as it is now.
    pub is_policy_confirmed: bool,
    pub is_lockfile_confirmed: bool,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            environment: Arc::new(Agent::default()),
            first_seen: Pin::default(),
            machine_values: Vec::new(),
            secrets: Vec::new(),
            credentials: Vec::new(),
            is_local: false,
            home: None,
            project: PathBuf::new(),
            served_folders: Vec::new(),
            rule_files: None,
            sandbox: None,
            policy_folder: PathBuf::new(),
            logs_arguments: false,
            timeout: Duration::from_secs(60),
        }
    }
}

/// The reason why a policy or a lockfile cannot be used.
#[derive(Debug)]
pub struct Invalid(Fault);

impl std::fmt::Display for Invalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}: {}", self.0.line, self.0.message)
    }
}

impl std::error::Error for Invalid {}

impl Settings {
    /// Makes the default settings for the server that has this name in the policy and the lockfile.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            rules: GuardRules::default(),
            own_rules: <_>::default(),
            corrections: Vec::new(),
            pins: None,
            is_monitoring: false,
            hands_over_questions: false,
            denial: None,
            machine: Machine::default(),
        }
    }

    /// Takes the text of a `mcpwarrant.toml`. Paths are compared as they are written, so use absolute ones.
    pub fn policy(self, text: &str) -> Result<Self, Invalid> {
        Ok(self.with_policy(&Policy::parse_for_any_rules(text).map_err(Invalid)?))
    }

    /// Takes the text of a `mcpwarrant.lock`. Without one, the guard pins the first unpoisoned catalog that it sees.
    pub fn lockfile(self, text: &str) -> Result<Self, Invalid> {
        Ok(self.with_lockfile(&Lockfile::parse(text).map_err(Invalid)?))
    }

    /// Shares what the model has read with the other guards of `agent`.
    pub fn agent(mut self, agent: &Agent) -> Self {
        self.machine.environment = Arc::new(agent.clone());
        self
    }

    /// Lets every message pass, and only logs what would have been done.
    pub fn monitor(self, is_monitoring: bool) -> Self {
        Self { is_monitoring, ..self }
    }

    /// Returns each question as a [`Step::Ask`](crate::Step::Ask), instead of asking through the client.
    pub fn hand_over_questions(self, hands_over_questions: bool) -> Self {
        Self { hands_over_questions, ..self }
    }

    #[doc(hidden)]
    pub fn with_policy(self, policy: &Policy) -> Self {
        let corrections = policy.corrections().filter(|known| known.server == self.name).cloned().collect();
        let (rules, own_rules) = (policy.guard_rules(&self.name), policy.own_tool_rules(&self.name));
        Self { rules, own_rules, corrections, ..self }
    }

    #[doc(hidden)]
    pub fn with_lockfile(self, lockfile: &Lockfile) -> Self {
        let pins = lockfile.pins().iter().filter(|pin| pin.name == self.name).cloned().collect();
        Self { pins: Some(pins), ..self }
    }

    #[doc(hidden)]
    pub fn on(self, machine: Machine) -> Self {
        Self { machine, ..self }
    }

    /// Takes what is stricter in `new`, and what is looser only if the user has confirmed it. Returns the settings, and
    /// the names of the parts that wait for a confirmation.
    #[doc(hidden)]
    pub fn updated(&self, new: &NewRules<'_>) -> (Self, Vec<&'static str>) {
        let (mut next, mut waiting) = (self.clone().with_policy(new.policy), Vec::new());
        next.denial = new.denial.clone();
        if !new.is_policy_confirmed {
            waiting = next.rules.limit_to(&self.rules);
            if next.corrections != self.corrections {
                next.corrections = self.corrections.clone();
                waiting.push("tool");
            }
            if next.denial.is_none() && self.denial.is_some() {
                next.denial = self.denial.clone();
                waiting.push("deny");
            }
        }
        let pins = new.lockfile.and_then(|lockfile| self.clone().with_lockfile(lockfile).pins);
        let known = self.pins.as_deref().unwrap_or(std::slice::from_ref(&self.machine.first_seen));
        match pins {
            pins if new.is_lockfile_confirmed || pins == self.pins => next.pins = pins,
            Some(pins) if pins.iter().all(|pin| pin.is_within(known)) => next.pins = Some(pins),
            _ => waiting.push(LOCKFILE_PART),
        }
        (next, waiting)
    }

    /// Whether the same tools are hidden under both settings.
    pub(crate) fn offers_same_tools_as(&self, other: &Self) -> bool {
        let lists = |settings: &Self| {
            (settings.rules.tools(), settings.rules.trust.clone(), settings.rules.unpinned.clone())
        };
        std::ptr::eq(self, other)
            || (lists(self) == lists(other)
                && self.pins == other.pins
                && self.corrections == other.corrections)
    }

    /// Names a key of this server's table in the policy, for use in a message.
    pub(crate) fn key(&self, key: &str) -> String {
        let server = if self.name == BUILT_IN { "*" } else { &self.name };
        format!("`{key}` in the policy's `[guard]` rules for `{server}`")
    }
}
