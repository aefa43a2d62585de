//! The folders and variables of the machine that is scanned.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
    /// Where system-wide paths start, if not at the real root.
    pub root: Option<PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// Files to read as an earlier revision had them. `None` for one that was not there yet.
    pub past: BTreeMap<PathBuf, Option<Vec<u8>>>,
}

impl Host {
    pub fn current() -> std::io::Result<Self> {
        let readable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let variables = std::env::vars_os().filter_map(readable).collect();
        let mut host = Self { cwd: std::env::current_dir()?, variables, ..Self::default() };
        host.root = host.folder("MCPWARRANT_ROOT");
        host.home = host.folder("HOME").or_else(std::env::home_dir);
        Ok(host)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let any_case =
            || self.variables.iter().find(|(key, _)| cfg!(windows) && key.eq_ignore_ascii_case(name));
        self.variables.get(name).or_else(|| any_case().map(|(_, value)| value)).map(String::as_str)
    }

    /// The top of the repository that the working directory is in, or else the working directory.
    pub fn project_root(&self) -> &Path {
        self.cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&self.cwd)
    }

    /// `PWD` and `SSH_AUTH_SOCK` only sound like one.
    pub fn holds_secret(variable: &str, value: &str) -> bool {
        mcpwarrant_model::secret::is_secret_name(variable)
            && !(Path::new(value).is_absolute() && Path::new(value).exists())
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        normalize(&self.cwd.join(path))
    }

    /// Where the user's own lockfile and secrets are.
    pub fn own_folder(&self) -> Option<PathBuf> {
        let named = self.folder(if cfg!(windows) { "APPDATA" } else { "XDG_CONFIG_HOME" });
        Some(named.or_else(|| Some(self.home.as_ref()?.join(".config")))?.join("mcpwarrant"))
    }

    pub fn cache_folder(&self) -> Option<PathBuf> {
        Some(
            self.folder("XDG_CACHE_HOME")
                .or_else(|| Some(self.home.as_ref()?.join(".cache")))?
                .join("mcpwarrant"),
        )
    }

    /// The path that a variable names, in the form that the working directory has.
    pub fn folder(&self, variable: &str) -> Option<PathBuf> {
        let path = self.absolute(Path::new(self.variable(variable).filter(|value| !value.is_empty())?));
        Some(if cfg!(unix) { path.canonicalize().unwrap_or(path) } else { path })
    }

    pub(crate) fn system_root(&self) -> PathBuf {
        let drive =
            || format!("{}/", self.variable("SystemDrive").filter(|_| cfg!(windows)).unwrap_or_default());
        self.root.clone().unwrap_or_else(|| drive().into())
    }
}

/// Removes `.` and `..` without following links: a config is known by the path that its client uses.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if !result.is_symlink() => drop(result.pop()),
            _ => result.push(component),
        }
    }
    result
}
