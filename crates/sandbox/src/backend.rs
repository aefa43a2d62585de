//! Finds the strongest way to confine a process that works on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mcpwarrant_model::Protection;

use crate::bubblewrap;
use crate::helper::{self, Stage};

/// Landlock cannot stop a truncation before this version, or a signal before the next.
const WHOLE_FILES: u8 = 3;
const SIGNALS: u8 = 6;

#[derive(Clone, Debug)]
pub struct Backend {
    pub(crate) kind: Kind,
    /// Our own binary.
    pub(crate) helper: PathBuf,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Bubblewrap(PathBuf),
    Landlock { version: u8, has_namespace: bool },
    Seatbelt,
}

impl Backend {
    /// `MCPWARRANT_SANDBOX` keeps to one backend. The error says why there is none.
    pub fn find(variables: &BTreeMap<String, String>) -> Result<Self, String> {
        let helper = std::env::current_exe()
            .map_err(|error| format!("mcpwarrant cannot find its own binary: {error}"))?;
        let bubblewrap = || bubblewrap(&helper, variables.get("PATH"));
        let kind = match variables.get("MCPWARRANT_SANDBOX").map_or("", String::as_str) {
            "" if cfg!(target_os = "macos") => seatbelt(),
            "" if cfg!(target_os = "linux") => bubblewrap()
                .or_else(|first| landlock(&helper, true).map_err(|second| format!("{first}, and {second}"))),
            "" => Err("this system has no sandbox".to_owned()),
            "bubblewrap" => bubblewrap(),
            "landlock" => landlock(&helper, true).and_then(|kind| match kind {
                Kind::Landlock { has_namespace: true, .. } => Ok(kind),
                _ => Err("`landlock` needs user namespaces".to_owned()),
            }),
            "landlock-alone" => landlock(&helper, false),
            "seatbelt" => seatbelt(),
            _ => {
                Err("MCPWARRANT_SANDBOX is none of `bubblewrap`, `landlock`, `landlock-alone` and `seatbelt`"
                    .to_owned())
            }
        }?;
        Ok(Self { kind, helper })
    }

    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Bubblewrap(_) => "bubblewrap",
            Kind::Landlock { has_namespace: true, .. } => "landlock",
            Kind::Landlock { has_namespace: false, .. } => "landlock-alone",
            Kind::Seatbelt => "seatbelt",
        }
    }

    /// Whether the process gets a loopback of its own, and no other network.
    pub fn has_own_network(&self) -> bool {
        matches!(self.kind, Kind::Bubblewrap(_) | Kind::Landlock { has_namespace: true, .. })
    }

    /// Landlock opens a port on every host or on none, so there the proxy is opened only when it is needed.
    pub(crate) fn has_tight_proxy(&self) -> bool {
        !matches!(self.kind, Kind::Landlock { has_namespace: false, .. })
    }

    pub(crate) fn protections(&self, has_proxy: bool) -> Vec<Protection> {
        let hides_processes = !matches!(self.kind, Kind::Landlock { version: ..SIGNALS, .. });
        let holds = [true, true, hides_processes, self.has_tight_proxy() || !has_proxy];
        Protection::ALL
            .into_iter()
            .zip(holds)
            .filter(|(_, holds)| *holds)
            .map(|(protection, _)| protection)
            .collect()
    }
}

fn bubblewrap(helper: &Path, path: Option<&String>) -> Result<Kind, String> {
    // A relative folder on the PATH could be a stranger's project.
    let folders = path
        .iter()
        .flat_map(std::env::split_paths)
        .filter(|folder| folder.is_absolute() && !folder.ends_with(".bin"));
    let mut programs =
        [PathBuf::from("/usr/bin")].into_iter().chain(folders).map(|folder| folder.join("bwrap"));
    let program = programs.find(|program| program.is_file()).ok_or("bubblewrap is not installed")?;
    let mut trial = Command::new(&program);
    trial
        .args(bubblewrap::WALLS)
        .args(["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"])
        .arg(helper)
        .arg("--version");
    answer(&mut trial)
        .map(|_| Kind::Bubblewrap(program))
        .map_err(|why| format!("bubblewrap does not work here ({why})"))
}

fn landlock(helper: &Path, wants_namespace: bool) -> Result<Kind, String> {
    let ask = |stage: Stage| answer(Command::new(helper).args([helper::MARK, stage.name()]));
    let version = ask(Stage::TryLandlock).ok().and_then(|version| version.trim().parse().ok());
    let version = version
        .filter(|version| *version >= WHOLE_FILES)
        .ok_or("Landlock needs Linux 6.2 or later, and to be allowed")?;
    Ok(Kind::Landlock { version, has_namespace: wants_namespace && ask(Stage::TryNamespace).is_ok() })
}

fn seatbelt() -> Result<Kind, String> {
    if Path::new(crate::seatbelt::PROGRAM).is_file() {
        Ok(Kind::Seatbelt)
    } else {
        Err("there is no sandbox-exec".to_owned())
    }
}

fn answer(command: &mut Command) -> Result<String, String> {
    let output = command
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| error.to_string())?;
    let first_line =
        |bytes: &[u8]| String::from_utf8_lossy(bytes).lines().next().unwrap_or_default().to_owned();
    if output.status.success() { Ok(first_line(&output.stdout)) } else { Err(first_line(&output.stderr)) }
}
