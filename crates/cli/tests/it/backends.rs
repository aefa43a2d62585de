//! Finds the sandbox backends that this machine has. With `REQUIRE_SANDBOXES`, it must have them all.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{BINARY, Machine, mock_path};

const NOBODY: u32 = 65_534;

pub fn confining(backend: &str, machine: Machine) -> Machine {
    machine.variable("MCPWARRANT_SANDBOX", backend).variable("PATH", "/usr/bin:/bin")
}

pub fn backends() -> Vec<&'static str> {
    static FOUND: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let all: &[_] = if cfg!(target_os = "macos") {
            &["seatbelt"]
        } else {
            &["bubblewrap", "landlock", "landlock-alone"]
        };
        let works = |backend: &&str| {
            let scan = confining(backend, Machine::new()).scan(&["--", &mock_path(), "modern"]);
            scan.report["servers"][0]["sandbox"]["backend"] == *backend
        };
        let found: Vec<_> = all.iter().copied().filter(works).collect();
        assert!(found == all || std::env::var_os("REQUIRE_SANDBOXES").is_none(), "only {found:?} work");
        found
    });
    FOUND.clone()
}

/// Returns each backend with our own user, and if that is root also with an ordinary one.
pub fn backends_and_users() -> Vec<(&'static str, Option<u32>)> {
    let is_root = Machine::new().root.metadata().unwrap().uid() == 0;
    let pairs = backends().into_iter().flat_map(|backend| [(backend, None), (backend, Some(NOBODY))]);
    pairs.filter(|(_, user)| is_root || user.is_none()).collect()
}

/// Copies the binaries to `bin`, where any user can reach them.
pub fn copy_binaries(machine: &Machine) {
    let folder = machine.root.join("bin");
    std::fs::create_dir(&folder).unwrap();
    // Another thread's fork would keep a file that we wrote ourselves open, and so too busy to run.
    assert!(Command::new("cp").args([&*BINARY, &mock_path()]).arg(folder).status().unwrap().success());
}

/// Runs the copy of the binary as `user`.
pub fn command_as(user: Option<u32>, machine: &Machine, arguments: &[&str]) -> Command {
    let (template, mut command) =
        (machine.command(arguments), Command::new(machine.root.join("bin/mcpwarrant")));
    command
        .args(arguments)
        .env_clear()
        .envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(user) = user {
        assert!(
            Command::new("chown")
                .args(["-R", &user.to_string()])
                .arg(&machine.root)
                .status()
                .unwrap()
                .success()
        );
        command.uid(user).gid(user);
    }
    command.current_dir(machine.root.join("project"));
    command
}

pub fn is_running(marker: &str) -> bool {
    let mut lines: Vec<_> = std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(|entry| std::fs::read(entry.path().join("cmdline")))
        .collect();
    if cfg!(target_os = "macos") {
        lines.push(Command::new("ps").args(["-Aww", "-o", "args"]).output().unwrap().stdout);
    }
    lines.iter().any(|line| String::from_utf8_lossy(line).contains(marker))
}
