//! Parses a target: a file, folder, URL, command or package that the user names on the command line.

use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// A config, a saved catalog or a folder.
    Path(PathBuf),
    Stdin,
    Url(String),
    Command(Vec<String>),
    /// A package, held as the command that would download and start it.
    Package(Vec<String>),
}

const SCHEMES: &[&str] = &["http", "https", "ws", "wss", "unix"];
const REGISTRIES: &[(&str, &[&str])] = &[("npm:", &["npx", "-y"]), ("pypi:", &["uvx"])];

impl Target {
    /// Whether it is a file so large that it is more likely a catalog than a config.
    pub(crate) fn is_large(&self, host: &mcpwarrant_clients::Host) -> bool {
        matches!(self, Self::Path(path) if host.absolute(path).metadata().is_ok_and(|file| file.len() > 1 << 16))
    }
}

impl From<OsString> for Target {
    fn from(argument: OsString) -> Self {
        let text = argument.to_str().unwrap_or_default();
        let package = REGISTRIES.iter().find_map(|(prefix, launcher)| {
            let spec = text.strip_prefix(prefix).filter(|spec| !spec.is_empty() && !spec.starts_with('-'))?;
            Some(launcher.iter().chain([&spec]).map(|word| (*word).to_owned()).collect())
        });
        match (text.split_once("://"), package) {
            _ if text == "-" => Self::Stdin,
            (_, Some(words)) => Self::Package(words),
            (Some((scheme, _)), _) if SCHEMES.contains(&&*scheme.to_lowercase()) => {
                Self::Url(text.to_owned())
            }
            _ => Self::Path(argument.into()),
        }
    }
}
