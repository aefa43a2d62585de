//! What the commands share about confining a server while it runs.
//!
//! [`grants`] says which grants of a policy are in force, [`proposal`] writes a profile for a server, and [`start`] makes
//! the sandbox.

mod conduct;
pub(crate) mod grants;
mod hosts_in_code;
mod named;
pub(crate) mod own_folders;
pub(crate) mod proposal;
pub(crate) mod start;

use mcpwarrant_model::sandbox::SandboxProfile;
use mcpwarrant_model::{Connection, Server};
use mcpwarrant_policy::Policy;

/// Says why a sandbox does not suit a server, if it does not.
pub(crate) fn obstacle(server: &Server) -> Option<&'static str> {
    match server.connection {
        Connection::Command(_) if server.launch.in_container => Some("it starts a container"),
        Connection::Command(_) if !server.launch.endpoints.is_empty() => {
            Some("it is a bridge to a remote server, and may need your browser to log in")
        }
        Connection::Command(_) => None,
        _ => Some("it does not run on this machine"),
    }
}

/// Returns the profile under which the guard `name` confines `server`, if it does. `has_flag` is its `--sandbox`.
pub(crate) fn profile_for(
    server: &Server,
    name: &str,
    has_flag: bool,
    policy: &Policy,
) -> Option<SandboxProfile> {
    let is_asked =
        (has_flag || policy.has_own_sandbox(name)) && matches!(server.connection, Connection::Command(_));
    let profile = policy.guard_rules(name).sandbox;
    if is_asked { Some(profile.unwrap_or_default()) } else { profile.filter(|_| obstacle(server).is_none()) }
}
