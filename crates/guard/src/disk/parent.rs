//! Identifies the agent that a guard belongs to, from the client process that started it.

const PREFIX: &str = "process-";
/// The name of the agent if the client's process cannot be found.
pub(super) const UNKNOWN: &str = "default";
/// Clients start servers through these programs. Each server has its own such process, so they are skipped.
const LAUNCHERS: &str = "sh bash dash zsh npm npx pnpm bunx uv uvx pipx timeout sudo time disclaimer";
const MAX_ANCESTORS: usize = 8;

struct Process {
    parent: u32,
    /// The start time. Together with the process id, it is unique.
    started: String,
    command: String,
}

#[cfg(target_os = "linux")]
fn process(id: u32) -> Option<Process> {
    let read =
        |name| Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/{name}")).ok()?).into_owned());
    let stat = read("stat")?;
    // The name comes in brackets and may hold anything.
    let fields: Vec<_> = stat.rsplit(')').next()?.split_whitespace().collect();
    Some(Process {
        parent: fields.get(1)?.parse().ok()?,
        started: (*fields.get(19)?).to_owned(),
        command: read("cmdline")?.replace('\0', " "),
    })
}

#[cfg(all(unix, not(target_os = "linux")))]
fn process(id: u32) -> Option<Process> {
    let output = std::process::Command::new("/bin/ps")
        .env("LC_ALL", "C")
        .args(["-o", "ppid=,lstart=,command=", "-p", &id.to_string()])
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let words: Vec<_> = text.split_whitespace().collect();
    Some(Process {
        parent: words.first()?.parse().ok()?,
        started: words.get(3..5)?.concat().replace(':', ""),
        command: words.get(6..)?.join(" "),
    })
}

#[cfg(not(unix))]
fn process(_: u32) -> Option<Process> {
    None
}

fn is_launcher(command: &str) -> bool {
    let mut programs = command.split(' ').map(|word| word.rsplit('/').next().unwrap_or_default());
    let is_listed = |name: &str| LAUNCHERS.split(' ').any(|known| known == name);
    let is_starter = match programs.next() {
        Some("node") => {
            programs.next().is_some_and(|script| is_listed(script) || script.starts_with("mcpwarrant"))
        }
        first => first.is_some_and(is_listed),
    };
    is_starter && command.contains("mcpwarrant") && command.contains(" guard ")
}

fn ancestors() -> impl Iterator<Item = (u32, Process)> {
    #[cfg(unix)]
    let mut next = std::os::unix::process::parent_id();
    #[cfg(not(unix))]
    let mut next = 0;
    std::iter::from_fn(move || {
        let found = process(next)?;
        Some((std::mem::replace(&mut next, found.parent), found))
    })
}

fn agent_name((id, process): (u32, Process)) -> String {
    format!("{PREFIX}{id}-{}", process.started)
}

/// Names the agent after the client's process. If that is unknown, all guards share one agent, which is safer.
pub fn agent_of_parent() -> String {
    ancestors()
        .take(MAX_ANCESTORS)
        .find(|(_, process)| !is_launcher(&process.command))
        .map_or(UNKNOWN.to_owned(), agent_name)
}

/// Whether this process runs below the process of one of `agents`.
pub fn is_started_by(agents: &[String]) -> bool {
    const MAX_DEPTH: usize = 64;
    ancestors().take(MAX_DEPTH).map(agent_name).any(|name| agents.contains(&name))
}

pub(super) fn is_process(agent: &str) -> bool {
    agent.starts_with(PREFIX)
}

pub(super) fn has_ended(agent: &str) -> bool {
    let known = agent
        .strip_prefix(PREFIX)
        .and_then(|rest| rest.split_once('-'))
        .and_then(|(id, started)| Some((id.parse().ok()?, started)));
    known.is_some_and(|(id, started)| process(id).is_none_or(|process| process.started != started))
}

#[cfg(test)]
mod tests {
    use super::is_launcher;

    #[test]
    fn only_what_starts_this_guard_is_passed_over() {
        for command in [
            "/bin/sh -c mcpwarrant guard --name a -- b",
            "npm exec mcpwarrant guard --name a",
            "node /x/.bin/mcpwarrant guard --name a",
        ] {
            assert!(is_launcher(command), "{command}");
        }
        for command in ["bash", "bash agent.sh", "node client.js mcpwarrant guard --name a", "claude"] {
            assert!(!is_launcher(command), "{command}");
        }
    }
}
