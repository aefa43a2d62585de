//! Finds the strongest way to confine a process that works on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mcpwarrant_model::Protection;

use crate::bubblewrap;
use crate::helper::{self, Stage};

/// The first versions of Landlock that can block the truncation of files, and signals.
const TRUNCATE_ABI: u8 = 3;
const SIGNAL_ABI: u8 = 6;

#[derive(Clone, Debug)]
pub struct Backend {
    pub(crate) kind: Kind,
    /// The path of our own binary.
    pub(crate) helper: PathBuf,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// With `can_nest`, the helper can make further namespaces inside those of bubblewrap.
    Bubblewrap {
        program: PathBuf,
        can_nest: bool,
    },
    Landlock {
        version: u8,
        has_namespace: bool,
    },
    Seatbelt,
}

impl Backend {
    /// Finds a working backend, or says why there is none. `MCPWARRANT_SANDBOX` selects a specific one.
    pub(crate) fn find(variables: &BTreeMap<String, String>) -> Result<Self, String> {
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
            _ => Err("MCPWARRANT_SANDBOX must be `bubblewrap`, `landlock`, `landlock-alone` or `seatbelt`"
                .to_owned()),
        }?;
        Ok(Self { kind, helper })
    }

    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Bubblewrap { .. } => "bubblewrap",
            Kind::Landlock { has_namespace: true, .. } => "landlock",
            Kind::Landlock { has_namespace: false, .. } => "landlock-alone",
            Kind::Seatbelt => "seatbelt",
        }
    }

    /// Whether the process gets a loopback interface of its own, and no other network.
    pub(crate) fn has_own_network(&self) -> bool {
        matches!(self.kind, Kind::Bubblewrap { .. } | Kind::Landlock { has_namespace: true, .. })
    }

    /// Whether the proxy's port can be allowed on loopback only. Landlock alone would allow that port on every host.
    pub(crate) fn limits_proxy_to_loopback(&self) -> bool {
        !matches!(self.kind, Kind::Landlock { has_namespace: false, .. })
    }

    /// Whether the helper can make namespaces, in which it may change mounts and routes.
    pub(crate) fn can_make_namespaces(&self) -> bool {
        matches!(
            self.kind,
            Kind::Bubblewrap { can_nest: true, .. } | Kind::Landlock { has_namespace: true, .. }
        )
    }

    /// Whether a closed file looks as if it did not exist.
    pub(crate) fn hides_names(&self) -> bool {
        matches!(self.kind, Kind::Bubblewrap { .. })
    }

    /// Whether a path inside a writable folder can be read-only or hidden.
    pub fn protects_files(&self) -> bool {
        !matches!(self.kind, Kind::Landlock { has_namespace: false, .. })
    }

    pub(crate) fn protects_missing_files(&self) -> bool {
        matches!(self.kind, Kind::Seatbelt)
    }

    /// Says what this backend cannot enforce for a guarded server that has a writable folder.
    pub fn shortcoming(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Landlock { has_namespace: false, .. } => Some(
                "`landlock-alone` cannot protect git hooks, client configs or start-up files inside a writable folder, nor run Chromium or DuckDB, which need `/proc`; bubblewrap can",
            ),
            Kind::Bubblewrap { can_nest: false, .. } => Some(
                "this system's bubblewrap stops protecting a file inside a writable folder once you replace it, until the server restarts",
            ),
            Kind::Seatbelt => Some("`seatbelt` is untested, and does not limit memory or processes"),
            _ => None,
        }
    }

    pub(crate) fn protections(&self, has_proxy: bool) -> Vec<Protection> {
        let holds = |protection: &Protection| match protection {
            Protection::NoHome | Protection::ReadOnly => true,
            Protection::NoProcesses => {
                !matches!(self.kind, Kind::Landlock { version: ..SIGNAL_ABI, has_namespace: false })
            }
            Protection::NoNetwork => self.limits_proxy_to_loopback() || !has_proxy,
        };
        Protection::ALL.into_iter().filter(holds).collect()
    }
}

fn bubblewrap(helper: &Path, path: Option<&String>) -> Result<Kind, String> {
    // A relative folder or a `.bin` folder on the PATH could belong to an untrusted project.
    let folders = path
        .iter()
        .flat_map(std::env::split_paths)
        .filter(|folder| folder.is_absolute() && !folder.ends_with(".bin"));
    let mut programs =
        [PathBuf::from("/usr/bin")].into_iter().chain(folders).map(|folder| folder.join("bwrap"));
    let program = programs.find(|program| program.is_file()).ok_or("bubblewrap is not installed")?;
    let mut trial = Command::new(&program);
    trial
        .args(bubblewrap::isolation_flags(true))
        .args(["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"])
        .arg(helper)
        .args([helper::FLAG, Stage::TryNamespace.name()]);
    first_output_line(&mut trial)
        .map(|answer| Kind::Bubblewrap { program, can_nest: answer == helper::HAS_NAMESPACES })
        .map_err(|why| format!("bubblewrap does not work here ({why})"))
}

fn landlock(helper: &Path, wants_namespace: bool) -> Result<Kind, String> {
    let ask = |stage: Stage| first_output_line(Command::new(helper).args([helper::FLAG, stage.name()]));
    let version = ask(Stage::TryLandlock).ok().and_then(|version| version.trim().parse().ok());
    let version = version
        .filter(|version| *version >= TRUNCATE_ABI)
        .ok_or("Landlock needs Linux 6.2 or later and must be enabled")?;
    Ok(Kind::Landlock {
        version,
        has_namespace: wants_namespace
            && ask(Stage::TryNamespace).is_ok_and(|answer| answer == helper::HAS_NAMESPACES),
    })
}

fn seatbelt() -> Result<Kind, String> {
    let is_installed = Path::new(crate::seatbelt::PROGRAM).is_file();
    is_installed.then_some(Kind::Seatbelt).ok_or_else(|| "there is no sandbox-exec".to_owned())
}

fn first_output_line(command: &mut Command) -> Result<String, String> {
    command.env_clear().current_dir("/").stdin(Stdio::null());
    let output = command.output().map_err(|error| error.to_string())?;
    let first_line =
        |bytes: &[u8]| String::from_utf8_lossy(bytes).lines().next().unwrap_or_default().to_owned();
    if output.status.success() { Ok(first_line(&output.stdout)) } else { Err(first_line(&output.stderr)) }
}
