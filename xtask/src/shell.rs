//! Runs other programs, away from the network and from the developer's own files.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const ISOLATED: &str = "XTASK_ISOLATED";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().map(Path::to_owned).unwrap_or_default()
}

pub fn target() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| repository().join("target"), PathBuf::from)
}

pub fn run(command: &mut Command) -> Result<()> {
    // `cargo run` sets these for us. Build scripts watch them, so a nested build would start afresh.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}

/// Returns all that the command printed, having checked its exit code.
pub fn ending_with(code: i32, command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    let arguments: Vec<_> = command.get_args().collect();
    ensure!(
        output.status.code() == Some(code),
        "{program} {arguments:?} ended with {}:\n{printed}",
        output.status
    );
    Ok(printed.into_owned())
}

/// A command with `home` for its home, its system root and its working directory.
pub fn in_scratch(program: impl AsRef<Path>, home: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", home).env("MCPWARRANT_ROOT", home).current_dir(home);
    command
}

/// The benchmarks time what is shipped. All else uses the quicker build.
pub fn profile() -> &'static str {
    if std::env::args().nth(1).as_deref() == Some("bench") { "dist" } else { "release" }
}

/// A program that the build of [`profile`] makes.
pub fn built(name: &str) -> PathBuf {
    target().join(profile()).join(name)
}

pub fn binary() -> PathBuf {
    built("mcpwarrant")
}

/// Builds the binary and runs `prepare`, then runs `task` in a network namespace with only loopback.
pub fn offline(prepare: impl FnOnce() -> Result<()>, task: impl FnOnce() -> Result<()>) -> Result<()> {
    if std::env::var_os(ISOLATED).is_some() {
        run(Command::new("ip").args(["link", "set", "lo", "up"]))?;
        return task();
    }
    run(Command::new(env!("CARGO")).args([
        "build",
        "--profile",
        profile(),
        "--locked",
        "--package",
        "mcpwarrant",
    ]))?;
    prepare()?;
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--net"]).arg(std::env::current_exe()?).args(std::env::args().skip(1));
    run(again.env(ISOLATED, "1"))
}

/// An HTTP server, which ends when this is dropped.
pub struct Listening(Child);

impl Listening {
    pub fn start(command: &mut Command, port: u16) -> Result<Self> {
        command.env("PORT", port.to_string()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = Self(command.spawn()?);
        let started = Instant::now();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            ensure!(
                server.0.try_wait()?.is_none() && started.elapsed() < Duration::from_secs(60),
                "{command:?} does not listen"
            );
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(server)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
