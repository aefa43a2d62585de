//! Describes the sandbox of a server, as far as the guard needs to know it.

use mcpwarrant_model::Process;

use crate::Answer;

/// The check under which the log has what a sandbox refused.
pub(crate) const CHECK: &str = "sandbox";

/// The sandbox that a server runs in. Only the binary has one.
pub trait Sandbox: Send + Sync {
    /// Returns the command that starts the server in the sandbox.
    fn command(&self) -> Process;

    /// Asks the server to end.
    fn stop(&self);

    /// Returns what the sandbox has refused since the last time. `is_in_call` says whether the server is working on a
    /// call. Without `is_thorough`, it returns only what it can find out in a few microseconds.
    fn take_refusals(&self, is_in_call: bool, is_thorough: bool) -> Vec<SandboxRefusal>;

    /// Returns the refusals that an error of the server shows. `arguments` has a line for each string of the call, and
    /// `writes` says whether the call was one that writes.
    fn refusals_in(&self, error: &str, arguments: &str, writes: bool) -> Vec<SandboxRefusal>;

    /// Returns those of the hosts and ports that the server would contact itself and cannot, if a yes from the user
    /// would open them at once.
    fn closed_among(&self, targets: &[(String, u16)]) -> Vec<String>;

    /// Takes the user's answer about `hosts`.
    fn answer(&self, hosts: &[String], answer: Answer) -> Result<(), String>;

    /// Closes the hosts that were allowed for one call.
    fn calls_ended(&self);
}

#[derive(Clone, PartialEq, Eq)]
pub struct SandboxRefusal {
    /// What happened, and how to allow it.
    pub text: String,
    /// The host, if a connection was refused.
    pub host: Option<String>,
    /// Whether to ask the user about that host. A yes would take effect at once.
    pub may_ask: bool,
    /// It is false for a change that the user may have made.
    pub is_certain: bool,
}
