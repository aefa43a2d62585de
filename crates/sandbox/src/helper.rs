//! The helper is our own binary, run as the first process of a sandbox. It restricts itself, so no `unsafe` is needed.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::{Command, ExitCode};

use crate::restrictions::{HELD_PREFIX, Restrictions};

/// This first argument makes the binary run as a helper.
pub(crate) const FLAG: &str = "--in-cell";
pub(crate) const REACHED: &str = "reached";
pub(crate) const HAS_NAMESPACES: &str = "yes";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    TryLandlock,
    TryNamespace,
    /// Makes the namespaces, if there are to be any, and runs the next stage as its child.
    Start,
    /// Runs the next stage as its child, and stays beside it.
    Supervise,
    /// Applies the restrictions, and then replaces itself with the server.
    Exec,
    /// Runs instead of the server, and prints [`REACHED`] if it can read a file and reach a port.
    CheckAccess,
}

impl Stage {
    const ALL: [Self; 6] =
        [Self::TryLandlock, Self::TryNamespace, Self::Start, Self::Supervise, Self::Exec, Self::CheckAccess];

    pub(crate) fn name(self) -> &'static str {
        ["try-landlock", "try-namespace", "start", "supervise", "exec", "check-access"][self as usize]
    }
}

/// Returns `None` unless this process is a helper. `main` must call it before it starts any thread.
pub fn run_if_helper() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|first| first == FLAG)?;
    let name = words.next()?;
    let stage = Stage::ALL.into_iter().find(|stage| name == stage.name())?;
    Some(run(stage, &words.collect::<Vec<_>>()).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "Error: the sandbox could not start it: {error}");
        ExitCode::from(127)
    }))
}

/// Tries to read `file` and to reach `port`. An empty argument is skipped.
fn access_check(file: &OsStr, port: &OsStr) -> Result<(), String> {
    let visit = || {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{}", port.to_string_lossy()))?;
        stream.write_all(b"GET /robots.txt HTTP/1.0\r\n\r\n")?;
        stream.read_exact(&mut [0; 5])
    };
    if !file.is_empty() {
        std::fs::read(file)
            .map_err(|error| format!("it stops the server from reading the marker file ({error})"))?;
    }
    if !port.is_empty() {
        visit().map_err(|error| format!("it stops the server from reaching the listener ({error})"))?;
    }
    Ok(())
}

fn run(stage: Stage, words: &[OsString]) -> io::Result<ExitCode> {
    match stage {
        Stage::CheckAccess => {
            let [file, port] = words else { return Err(io::ErrorKind::InvalidInput.into()) };
            writeln!(io::stdout(), "{}", access_check(file, port).err().as_deref().unwrap_or(REACHED))
                .map(|()| ExitCode::SUCCESS)
        }
        #[cfg(target_os = "linux")]
        Stage::TryLandlock => {
            let version = crate::linux::restrict(&Restrictions::default())?;
            writeln!(io::stdout(), "{version}").map(|()| ExitCode::SUCCESS)
        }
        #[cfg(target_os = "linux")]
        Stage::TryNamespace => {
            let answer = crate::linux::enter_namespaces(false).map_or("no", |()| HAS_NAMESPACES);
            writeln!(io::stdout(), "{answer}").map(|()| ExitCode::SUCCESS)
        }
        #[cfg(unix)]
        Stage::Start => crate::supervisor::start(&Restrictions::received()?, words),
        #[cfg(unix)]
        Stage::Supervise => crate::supervisor::supervise(&Restrictions::received()?, words),
        #[cfg(unix)]
        Stage::Exec => {
            let restrictions = Restrictions::received()?;
            let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
            let held = std::env::vars()
                .filter_map(|(name, value)| Some((name.strip_prefix(HELD_PREFIX)?.to_owned(), value)));
            let mut server = Command::new(program);
            server.args(arguments).env_clear().envs(held).current_dir(&restrictions.cwd);
            #[cfg(target_os = "linux")]
            crate::linux::restrict(&restrictions)?;
            restrictions.guarded.iter().for_each(crate::guarded::make_links);
            Err(std::os::unix::process::CommandExt::exec(&mut server))
        }
        #[cfg(not(target_os = "linux"))]
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}
