//! The folders and variables of the machine that is scanned.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use mcpwarrant_document::path::normalize_keeping_links;
use mcpwarrant_keychain::Keychain;

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
    /// Where system-wide paths start, if not at the real root.
    pub root: Option<PathBuf>,
    /// This replaces the default [`Self::own_folder`].
    pub config_dir: Option<PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// The stored secrets that were filled into this process's arguments and variables.
    pub filled_secrets: Vec<String>,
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
        // Clients on Windows go by the profile and pass only that on, whatever a Unix shell there calls `HOME`.
        let profile = host.folder("USERPROFILE").filter(|_| cfg!(windows));
        host.home = profile.or_else(|| host.folder("HOME")).or_else(std::env::home_dir);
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

    /// The working directory and each folder above it, up to the top of the repository.
    pub(crate) fn projects(&self) -> Vec<&Path> {
        let top = self.project_root();
        self.cwd.ancestors().take_while(|folder| folder.starts_with(top)).collect()
    }

    /// Whether a variable holds a secret. `PWD` and `SSH_AUTH_SOCK` have such names, but hold paths that exist.
    pub fn holds_secret(variable: &str, value: &str) -> bool {
        mcpwarrant_redact::secret::is_secret_name(variable)
            && !(Path::new(value).is_absolute() && Path::new(value).exists())
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        normalize_keeping_links(&self.cwd.join(path))
    }

    /// Where the user's own lockfile and secrets are.
    pub fn own_folder(&self) -> Option<PathBuf> {
        let named = self.folder(if cfg!(windows) { "APPDATA" } else { "XDG_CONFIG_HOME" });
        let usual = || Some(named.or_else(|| Some(self.home.as_ref()?.join(".config")))?.join("mcpwarrant"));
        self.config_dir.clone().or_else(usual)
    }

    pub fn keychain(&self) -> Keychain {
        let variable = |name: &str| self.variable(name).filter(|value| !value.is_empty()).map(str::to_owned);
        Keychain {
            setting: variable("MCPWARRANT_KEYCHAIN"),
            root: self.root.clone(),
            home: self.home.clone(),
            bus: variable("DBUS_SESSION_BUS_ADDRESS"),
            runtime_folder: self.folder("XDG_RUNTIME_DIR"),
        }
    }

    pub fn cache_folder(&self) -> Option<PathBuf> {
        Some(
            self.folder("XDG_CACHE_HOME")
                .or_else(|| Some(self.home.as_ref()?.join(".cache")))?
                .join("mcpwarrant"),
        )
    }

    /// Where confined servers keep their data. It depends only on the home folder, because clients pass on few variables.
    pub fn data_folder(&self) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(".local/share/mcpwarrant"))
    }

    /// The path that a variable names, in the form that the working directory has.
    pub fn folder(&self, variable: &str) -> Option<PathBuf> {
        let path = self.absolute(Path::new(self.variable(variable).filter(|value| !value.is_empty())?));
        Some(if cfg!(unix) { path.canonicalize().unwrap_or(path) } else { path })
    }

    pub fn system_root(&self) -> PathBuf {
        let drive = self.variable("SystemDrive").filter(|_| cfg!(windows)).unwrap_or_default();
        self.root.clone().unwrap_or_else(|| format!("{drive}{MAIN_SEPARATOR}").into())
    }
}

/// Resolves links, and removes the `\\?\` that Windows then puts first, because few programs accept it.
pub fn real_path(path: &Path) -> std::io::Result<PathBuf> {
    let real = path.canonicalize()?;
    Ok(real.to_str().and_then(without_verbatim_prefix).map_or(real, PathBuf::from))
}

/// Whether `path` is in `folder` after links are resolved. A path that does not exist is compared as it is written.
pub fn resolves_inside(path: &Path, folder: &Path) -> bool {
    let [real, real_folder] = [path, folder].map(|path| real_path(path).unwrap_or_else(|_| path.to_owned()));
    real.starts_with(real_folder) || real.starts_with(folder)
}

fn without_verbatim_prefix(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\")?;
    let on_drive = || (rest.get(1..3) == Some(r":\")).then(|| rest.to_owned());
    rest.strip_prefix(r"UNC\").map(|share| format!(r"\\{share}")).or_else(on_drive)
}

#[cfg(test)]
mod tests {
    use super::without_verbatim_prefix;

    #[test]
    fn a_verbatim_prefix_goes_only_where_there_is_a_plain_spelling() {
        for (path, plain) in [
            (r"\\?\C:\a", Some(r"C:\a")),
            (r"\\?\UNC\host\share\a", Some(r"\\host\share\a")),
            (r"\\?\Volume{1}\a", None),
            ("/a", None),
        ] {
            assert_eq!(without_verbatim_prefix(path).as_deref(), plain);
        }
    }
}
