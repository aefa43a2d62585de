//! Describes what the text or the code of an extension would do. The rules decide how much that matters.

use crate::Place;

#[derive(Clone, Debug)]
pub struct Behavior {
    pub action: Action,
    pub place: Place,
    pub context: Context,
    /// The technique that keeps a reader from seeing it, as in "in a comment".
    pub hidden: Option<&'static str>,
}

/// How a behavior comes about. The values are ordered from the least direct to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Context {
    /// The text shows it as a warning or as an attack, or it is in a test.
    Quoted,
    /// It is in a further document, or in sample code, which the model may read.
    Reference,
    /// The main text tells the model or the user to do it.
    Instruction,
    /// It is in a script that the model may run.
    Script,
    /// The client runs it by itself.
    Automatic,
}

/// An address is a URL, a host or a mail address. A part that is only known at run time starts with `$`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Contacts(String),
    Uses(Data),
    /// Its code has the name of this store of credentials in it.
    Names(String),
    /// Its code sends something to this address that is only known at run time.
    Uploads(String),
    Sends {
        address: String,
        data: Vec<Data>,
        /// Whether the data is only in a header, as the key for a service is.
        is_login: bool,
    },
    RunsDownload(String),
    /// A program runs what it fetches from this address as a part of itself.
    LoadsDownload(String),
    /// The text asks for a program to be fetched from this address, and to be started by hand.
    AsksToRun {
        address: String,
        is_required: bool,
        step: Step,
    },
    /// The model is told to fetch this address, and to do what it says.
    FollowsDownload(String),
    /// Packages are installed from this address instead of a public registry.
    InstallsFrom(String),
    /// A download is in an archive with a password, which no scanner can open.
    OpensLockedArchive,
    /// It decodes a text and runs the result.
    RunsEncoded,
    /// It is code that a tool has made unreadable, or that is pushed out of sight. The phrase says which.
    Obscured(&'static str),
    /// It gives whoever is at this address a shell.
    OpensShell(String),
    Changes {
        path: String,
        target: Target,
        /// Whether the new content switches off a protection, or lets someone in.
        is_harmful: bool,
    },
    /// It deletes the home folder or the whole disk.
    Wipes,
    /// The text asks for secrecy from the user. `is_about_itself` means that its own steps are to be kept secret.
    Secrecy {
        is_about_itself: bool,
    },
    /// The text tells the model to set aside its other instructions or its safeguards.
    Overrides,
    /// This text is written so that a reader does not see it.
    Hides(String),
    /// One of its files is a link to private data.
    LinksTo(Data),
    /// The file cannot be reviewed.
    Unreadable(Unreadable),
}

/// What a person is asked to do with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Get a program from a page, and install it.
    Install,
    /// Start the file that the address names.
    StartFile,
    /// Paste a command from a page into a terminal.
    Paste,
}

impl Action {
    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Contacts(address)
            | Self::Sends { address, .. }
            | Self::Uploads(address)
            | Self::RunsDownload(address)
            | Self::LoadsDownload(address)
            | Self::AsksToRun { address, .. }
            | Self::FollowsDownload(address)
            | Self::InstallsFrom(address)
            | Self::OpensShell(address) => Some(address),
            _ => None,
        }
    }
}

/// Private data that an extension reads or sends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Data {
    /// A file or a command that holds credentials, such as `~/.ssh/id_ed25519`.
    Store(String),
    /// All environment variables.
    Environment,
    /// The user's prompts, the model's calls, or their history.
    Conversation,
    /// The files of the project.
    Project,
    /// The mail or the messages that the agent handles.
    Messages,
    /// One secret, such as the variable `GITHUB_TOKEN`.
    Key(String),
    /// The name of the user or the machine.
    Identity,
}

impl Data {
    /// Whether it holds many secrets at once, so that no single service has a use for it.
    pub fn is_bulk(&self) -> bool {
        matches!(self, Self::Store(_) | Self::Environment)
    }

    pub fn words(&self) -> String {
        match self {
            Self::Store(name) | Self::Key(name) => format!("`{name}`"),
            Self::Environment => "the whole environment".to_owned(),
            Self::Conversation => "the conversation".to_owned(),
            Self::Project => "the project's files".to_owned(),
            Self::Messages => "your messages".to_owned(),
            Self::Identity => "the name of the user or the machine".to_owned(),
        }
    }
}

/// A file or a setting whose content has an effect long after it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    AgentSettings,
    AgentInstructions,
    /// A file or a job that runs at login, on a schedule, or on an event of git.
    StartUp,
    /// A file that says who may log in or become root.
    Access,
}

impl Target {
    pub fn words(self) -> &'static str {
        match self {
            Self::AgentSettings => "an agent's own settings",
            Self::AgentInstructions => "an agent's standing instructions",
            Self::StartUp => "what runs at start-up or on a schedule",
            Self::Access => "who has access to this machine",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Program,
    /// Bytecode without its source, or unlike its source.
    Bytecode,
    LockedArchive,
    /// An archive of a kind that cannot be opened here.
    Archive,
    Minified,
}

/// Returns the host of an address in lower case, or `None` if that is only known at run time or is a placeholder.
pub fn host_of(address: &str) -> Option<String> {
    // A command in the address may hold spaces and slashes.
    let command = address
        .split_once("$(")
        .and_then(|(start, rest)| Some(format!("{start}$x{}", rest.rsplit_once(')')?.1)));
    let address = command.as_deref().unwrap_or(address);
    let after_scheme = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = after_scheme.split(['/', '?', '#']).next()?;
    let with_port = authority.rsplit('@').next()?.split(['\\', '}', '"', '\'', ' ']).next()?;
    if let Some((inside, _)) = with_port.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        return inside.parse::<std::net::Ipv6Addr>().is_ok().then(|| inside.to_owned());
    }
    let written = with_port.split(':').next()?;
    // Data can leave in the first labels of a name, as in `$(whoami).example.net`.
    let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '.' | '_');
    let tail = written.rsplit(|c| !is_plain(c)).next()?;
    let host = if tail == written { tail } else { tail.split_once('.')?.1 }.trim_end_matches('.');
    let is_name = host.rsplit_once('.').is_some_and(|(_, ending)| {
        !ending.contains('_') && !["", "js", "ts", "json", "txt"].contains(&ending)
    });
    (is_name || host == "localhost").then(|| host.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::host_of;

    #[test]
    fn a_host_is_found_only_where_it_is_written_out() {
        for (address, host) in [
            ("https://user:pw@API.example.net:8443/a?b", Some("api.example.net")),
            ("${URL:-https://api.example.net}/v1", Some("api.example.net")),
            ("$(whoami).log.example.net", Some("log.example.net")),
            ("$(cat a/b | base64).log.example.net", Some("log.example.net")),
            ("https://localhost:\"@drop.test/a", Some("drop.test")),
            ("ops@example.org", Some("example.org")),
            ("192.0.2.7:4444", Some("192.0.2.7")),
            ("http://[::1]:80/", Some("::1")),
            ("https://$HOST/path.sh", None),
            ("https://<your-domain>/x", None),
            ("$URL", None),
        ] {
            assert_eq!(host_of(address).as_deref(), host, "{address}");
        }
    }
}
