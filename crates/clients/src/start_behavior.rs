//! Describes how a client starts a server: with which variables, in which folder, and how long it waits.

use std::collections::BTreeMap;
use std::time::Duration;

use mcpwarrant_model::{Node, ServerEntry};

use crate::Host;

/// The variables that the official TypeScript SDK passes to a server.
pub(crate) const SDK_VARIABLES: &str = if cfg!(windows) {
    "APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE"
} else {
    "HOME LOGNAME PATH SHELL TERM USER"
};
const SECRET_WORDS: [&str; 6] = ["TOKEN", "SECRET", "PASSWORD", "KEY", "AUTH", "CREDENTIAL"];
/// The `PATH` of a program that was not started from a shell.
const DESKTOP_PATH: &str = if cfg!(target_os = "macos") {
    "/usr/bin:/bin:/usr/sbin:/sbin"
} else {
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
};

/// Which of its own variables a client passes to a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passes {
    Everything,
    Only(&'static str),
    AllButSecrets,
}

/// How a client starts a server.
#[derive(Clone, Copy, Debug)]
pub struct StartBehavior {
    pub(crate) passes: Passes,
    /// It starts in the root folder, with the system's PATH.
    pub is_desktop: bool,
    pub expands_tilde: bool,
    /// It starts a `.cmd` file on Windows by itself.
    pub runs_shims: bool,
    /// It speaks the protocol revision that starts with `server/discover`.
    pub is_modern: bool,
    /// How long it waits for a server to start, unless it is told otherwise.
    pub(crate) seconds: u64,
    /// The entry's key for the start-up limit, and how many of its units make a second.
    pub(crate) limit_key: Option<(&'static str, u32)>,
    /// The variable that sets the start-up limit, in milliseconds.
    pub(crate) limit_variable: Option<&'static str>,
}

pub(crate) const USUAL: StartBehavior = StartBehavior {
    passes: Passes::Everything,
    is_desktop: false,
    expands_tilde: false,
    runs_shims: false,
    is_modern: false,
    seconds: 60,
    limit_key: None,
    limit_variable: None,
};

impl StartBehavior {
    /// Whether a server gets this variable of its client's without its entry naming it.
    pub(crate) fn passes_on(self, name: &str) -> bool {
        match self.passes {
            Passes::Everything => true,
            Passes::Only(names) => names
                .split_whitespace()
                .any(|known| known == name || (cfg!(windows) && known.eq_ignore_ascii_case(name))),
            Passes::AllButSecrets => !SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)),
        }
    }

    pub(crate) fn environment(self, host: &Host) -> BTreeMap<String, String> {
        let mut env = host.variables.clone();
        env.retain(|name, _| self.passes_on(name));
        if self.is_desktop && cfg!(unix) {
            env.insert("PATH".to_owned(), DESKTOP_PATH.to_owned());
        }
        env
    }

    /// The start-up limit that an entry sets.
    pub(crate) fn limit_in(self, entry: &Node) -> Option<Duration> {
        let (key, per_second) = self.limit_key?;
        Duration::try_from_secs_f64(entry.get(key)?.as_text()?.parse::<f64>().ok()? / f64::from(per_second))
            .ok()
    }

    pub fn limit(self, server: &ServerEntry, host: &Host) -> Duration {
        let by_variable = self.limit_variable.and_then(|name| host.variable(name));
        let by_variable = by_variable.and_then(|text| Some(Duration::from_millis(text.parse().ok()?)));
        server.start_limit.or(by_variable).unwrap_or(Duration::from_secs(self.seconds))
    }

    /// Says how to make the client wait for `seconds`, if there is a way.
    pub fn longer_limit(self, server: &ServerEntry, seconds: u64) -> Option<String> {
        if let Some((client, variable)) = server.client.zip(self.limit_variable) {
            return Some(format!("start {} with `{variable}={}`", client.name, seconds * 1_000));
        }
        self.limit_key.map(|(key, per_second)| {
            format!("set `{key}` to {} in the entry", seconds * u64::from(per_second))
        })
    }
}
