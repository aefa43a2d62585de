//! Our own binary, run again as the first process of a cell. That confines a server with no `unsafe`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use serde::{Deserialize, Serialize};

/// The first argument of a helper.
pub(crate) const MARK: &str = "--in-cell";
pub const REACHED: &str = "reached";
const ORDERS: &str = "MCPWARRANT_CELL";
/// The server's variables go by other names until the walls are up, or `LD_PRELOAD` would run before that.
const HELD: &str = "MCPWARRANT_HELD_";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    TryLandlock,
    TryNamespace,
    /// Carries the cell's own loopback to the proxy, and runs the next stage as its child.
    Relay,
    /// Restricts itself, and becomes the server.
    Become,
    /// Runs in a server's place, and tries a file and a port.
    Scout,
}

impl Stage {
    const ALL: [Self; 5] = [Self::TryLandlock, Self::TryNamespace, Self::Relay, Self::Become, Self::Scout];

    pub(crate) fn name(self) -> &'static str {
        ["try-landlock", "try-namespace", "relay", "become", "scout"][self as usize]
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub cwd: PathBuf,
    pub port: Option<u16>,
    /// A port of the machine's loopback that it may reach with no proxy.
    pub opened: Option<u16>,
    /// Where the proxy is, if the cell has a network of its own.
    pub socket: Option<PathBuf>,
    pub is_in_bubblewrap: bool,
    pub is_fetching: bool,
}

impl Orders {
    pub(crate) fn in_variables(&self, env: BTreeMap<String, String>) -> BTreeMap<String, String> {
        let held = env.into_iter().map(|(name, value)| (format!("{HELD}{name}"), value));
        held.chain([(ORDERS.to_owned(), serde_json::to_string(self).unwrap_or_default())]).collect()
    }

    fn received() -> io::Result<Self> {
        Ok(serde_json::from_str(&std::env::var(ORDERS).unwrap_or_default())?)
    }
}

/// `main` calls this first, while it has one thread. `None` if this process is no helper.
pub fn run_if_helper() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|first| first == MARK)?;
    let name = words.next()?;
    let stage = Stage::ALL.into_iter().find(|stage| name == stage.name())?;
    Some(run(stage, &words.collect::<Vec<_>>()).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "Error: the sandbox could not start it: {error}");
        ExitCode::from(127)
    }))
}

/// Each is empty if there is none.
fn scout(file: &OsStr, port: &OsStr) -> Result<(), String> {
    let visit = || {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{}", port.to_string_lossy()))?;
        stream.write_all(b"GET /robots.txt HTTP/1.0\r\n\r\n")?;
        stream.read_exact(&mut [0; 5])
    };
    if !file.is_empty() {
        std::fs::read(file).map_err(|error| format!("it keeps the server from the marker ({error})"))?;
    }
    if port.is_empty() {
        Ok(())
    } else {
        visit().map_err(|error| format!("it keeps the server from the listener ({error})"))
    }
}

fn run(stage: Stage, words: &[OsString]) -> io::Result<ExitCode> {
    match stage {
        Stage::Scout => {
            let [file, port] = words else { return Err(io::ErrorKind::InvalidInput.into()) };
            writeln!(io::stdout(), "{}", scout(file, port).err().as_deref().unwrap_or(REACHED))
                .map(|()| ExitCode::SUCCESS)
        }
        #[cfg(target_os = "linux")]
        Stage::TryLandlock => {
            let version = crate::linux::restrict(&Orders::default())?;
            writeln!(io::stdout(), "{version}").map(|()| ExitCode::SUCCESS)
        }
        #[cfg(target_os = "linux")]
        Stage::TryNamespace => crate::linux::leave_the_network().map(|()| ExitCode::SUCCESS),
        #[cfg(target_os = "linux")]
        Stage::Relay => {
            let mut next = Command::new(std::env::current_exe()?);
            crate::linux::relay(&Orders::received()?, next.args([MARK, Stage::Become.name()]).args(words))
        }
        #[cfg(unix)]
        Stage::Become => {
            let orders = Orders::received()?;
            let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
            let held = std::env::vars()
                .filter_map(|(name, value)| Some((name.strip_prefix(HELD)?.to_owned(), value)));
            let mut server = Command::new(program);
            server.args(arguments).env_clear().envs(held).current_dir(&orders.cwd);
            #[cfg(target_os = "linux")]
            crate::linux::restrict(&orders)?;
            Err(std::os::unix::process::CommandExt::exec(&mut server))
        }
        #[cfg(not(target_os = "linux"))]
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}
