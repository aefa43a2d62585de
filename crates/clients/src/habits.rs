//! How each client starts a server: with which variables, where, and for how long it waits.

use std::collections::BTreeMap;
use std::time::Duration;

use mcpwarrant_model::{Client, ServerEntry};

use crate::Host;
use crate::clients::{
    AMAZON_Q, CLAUDE_CODE, CLAUDE_DESKTOP, CLINE, CODEX, COPILOT_CLI, GEMINI_CLI, KILO_CODE, OLDER_KILO_CODE,
    OPENCODE, QWEN_CODE, ROO_CODE, VSCODE,
};

const SDK_LIST: &str = if cfg!(windows) {
    "APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE"
} else {
    "HOME LOGNAME PATH SHELL TERM USER"
};
const CODEX_LIST: &str = if cfg!(windows) {
    "PATH PATHEXT USERNAME USERDOMAIN USERPROFILE TEMP TMP SHELL COMSPEC SYSTEMROOT WINDIR SYSTEMDRIVE HOMEDRIVE HOMEPATH \
     PROGRAMFILES PROGRAMDATA LOCALAPPDATA APPDATA"
} else {
    "HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ"
};
const SECRET_WORDS: [&str; 6] = ["TOKEN", "SECRET", "PASSWORD", "KEY", "AUTH", "CREDENTIAL"];
/// What a program gets that no shell has started.
const DESKTOP_PATH: &str = if cfg!(target_os = "macos") {
    "/usr/bin:/bin:/usr/sbin:/sbin"
} else {
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Passes {
    Everything,
    Only(&'static str),
    AllButSecrets,
}

#[derive(Clone, Copy, Debug)]
pub struct Habits {
    passes: Passes,
    /// It starts in the root folder, with the system's PATH.
    pub is_desktop: bool,
    pub expands_tilde: bool,
    /// It starts a `.cmd` file on Windows by itself.
    pub runs_shims: bool,
    /// It speaks the revision that opens with `server/discover`.
    pub is_modern: bool,
    seconds: u64,
    /// The entry's key for the start-up limit, and how many of its units make a second.
    limit_key: Option<(&'static str, u32)>,
}

const USUAL: Habits = Habits {
    passes: Passes::Everything,
    is_desktop: false,
    expands_tilde: false,
    runs_shims: false,
    is_modern: false,
    seconds: 60,
    limit_key: None,
};

static HABITS: &[(&Client, Habits)] = &[
    (&AMAZON_Q, Habits { expands_tilde: true, seconds: 120, limit_key: Some(("timeout", 1_000)), ..USUAL }),
    (&CLAUDE_CODE, Habits { runs_shims: true, is_modern: true, seconds: 30, ..USUAL }),
    (&CLAUDE_DESKTOP, Habits { passes: Passes::Only(SDK_LIST), is_desktop: true, runs_shims: true, ..USUAL }),
    (&CLINE, Habits { passes: Passes::Only(SDK_LIST), limit_key: Some(("timeout", 1)), ..USUAL }),
    (
        &CODEX,
        Habits {
            passes: Passes::Only(CODEX_LIST),
            seconds: 30,
            limit_key: Some(("startup_timeout_sec", 1)),
            ..USUAL
        },
    ),
    (&COPILOT_CLI, Habits { passes: Passes::Only(SDK_LIST), ..USUAL }),
    (
        &GEMINI_CLI,
        Habits { passes: Passes::AllButSecrets, seconds: 600, limit_key: Some(("timeout", 1_000)), ..USUAL },
    ),
    (&KILO_CODE, Habits { limit_key: Some(("timeout", 1_000)), ..USUAL }),
    (&OLDER_KILO_CODE, Habits { passes: Passes::Only(SDK_LIST), limit_key: Some(("timeout", 1)), ..USUAL }),
    (&QWEN_CODE, Habits { limit_key: Some(("timeout", 1_000)), ..USUAL }),
    (&OPENCODE, Habits { seconds: 5, limit_key: Some(("timeout", 1_000)), ..USUAL }),
    (
        &ROO_CODE,
        Habits { passes: Passes::Only(SDK_LIST), runs_shims: true, limit_key: Some(("timeout", 1)), ..USUAL },
    ),
    (&VSCODE, Habits { expands_tilde: true, runs_shims: true, ..USUAL }),
];

impl Habits {
    pub fn of(client: Option<&Client>) -> Self {
        // With no client to go by, a server is sound if it suits a current one.
        let usual = Self { is_modern: client.is_none(), ..USUAL };
        HABITS.iter().find(|(known, _)| Some(*known) == client).map_or(usual, |(_, habits)| *habits)
    }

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
    pub(crate) fn limit_in(self, entry: &mcpwarrant_model::Node) -> Option<Duration> {
        let (key, per_second) = self.limit_key?;
        Duration::try_from_secs_f64(entry.get(key)?.as_text()?.parse::<f64>().ok()? / f64::from(per_second))
            .ok()
    }

    pub fn limit(self, server: &ServerEntry, host: &Host) -> Duration {
        let by_variable = host.variable("MCP_TIMEOUT").filter(|_| server.client == Some(&CLAUDE_CODE));
        let by_variable = by_variable.and_then(|text| Some(Duration::from_millis(text.parse().ok()?)));
        server.start_limit.or(by_variable).unwrap_or(Duration::from_secs(self.seconds))
    }

    /// How to have the client wait for so long, if there is a way.
    pub fn longer_limit(self, server: &ServerEntry, seconds: u64) -> Option<String> {
        if server.client == Some(&CLAUDE_CODE) {
            return Some(format!("start Claude Code with `MCP_TIMEOUT={}`", seconds * 1_000));
        }
        self.limit_key.map(|(key, per_second)| {
            format!("set `{key}` to {} in the entry", seconds * u64::from(per_second))
        })
    }
}
