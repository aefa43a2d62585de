//! Defines [`ClientProfile`], which holds everything that we know about one client. The profiles are in `known`.

use std::path::{Path, PathBuf};

use mcpwarrant_document::Syntax;
use mcpwarrant_model::{Approval, Approved, Client, ExtensionKind, Node, ServerEntry};

use crate::Host;
use crate::extensions::SettingTable;
use crate::hooks::HookSetup;
use crate::loader_api::{Document, Identity, LoaderApi, Role, Section};
use crate::settings::Settings;
use crate::start_behavior::StartBehavior;

/// The files, dialect and behaviour of one client. The top of `pattern.rs` explains how paths are written.
///
/// In the comments on the fields, "it" is the client.
pub struct ClientProfile {
    pub client: Client,

    // Its files.
    /// Where its configs are. For a simple client, this and `client` are the only fields to set.
    pub(crate) locations: &'static [Location],
    /// The key paths, such as `context_servers`, under which only this client keeps servers. They show whose a config
    /// is when its path does not.
    pub(crate) own_sections: &'static [Section],
    /// Whether an `mcpServers` that is a list, and not a map, identifies its config.
    pub(crate) owns_server_lists: bool,
    /// Settings files that change what a config does, relative to the config's folder.
    pub(crate) sibling_files: &'static [&'static str],
    /// The folders with its hooks, skills and other extensions. An empty name is the project's folder.
    pub(crate) extensions: &'static [(&'static str, &'static [ExtensionPath])],
    /// Its settings that run a command, approve a built-in tool or are risky in another way.
    pub(crate) settings: SettingTable,
    /// More such settings, which it ignores in a project.
    pub(crate) user_settings: SettingTable,
    /// What the user has to agree to before it runs a project's hooks.
    pub(crate) project_consent: &'static str,
    /// Whether each script in its folder of hooks or plugins is run, with no settings that name it.
    pub(crate) runs_hook_files: bool,
    /// How the guard's hooks are set up for it.
    pub(crate) hooks: Option<HookSetup>,
    pub(crate) plugins: Option<Plugins>,
    pub(crate) manifest: Option<ManifestFormat>,

    // How it reads a config and starts a server.
    /// The key for a URL that it prefers to `url`.
    pub(crate) url_key: Option<&'static str>,
    /// Its spelling of the `type` of a Streamable HTTP server.
    pub(crate) http_type: &'static str,
    /// Whether an entry's `type` is `local` or `remote`, instead of the name of a transport.
    pub(crate) has_remote_type: bool,
    /// The key of an entry that lists the only tools to show.
    pub(crate) shown_tools_key: Option<&'static str>,
    /// Whether an empty list under that key shows every tool.
    pub(crate) empty_list_shows_all: bool,
    /// The key of an entry that lists the tools to hide.
    pub(crate) hidden_tools_key: Option<&'static str>,
    /// The keys under which it keeps its own login. Their values are masked, and are not reported.
    pub(crate) login_keys: &'static [&'static str],
    /// Whether it is known to refuse a file that starts with a byte order mark.
    pub(crate) refuses_bom: bool,
    /// It expands a folder reference, such as `${workspaceFolder}`, only if the name starts with this. Empty means all.
    pub(crate) folder_reference_prefix: &'static str,
    /// Whether an entry passes on variables by naming them in `env_vars`.
    pub has_env_vars_key: bool,
    /// Whether an entry can take its variables from the file that `envFile` names.
    pub has_env_file_key: bool,
    /// How a reference to the content of a file starts, if the client has such references.
    pub file_reference: Option<&'static str>,
    /// Whether it reads a project's config only once the user's config has a `trust_level` for the project.
    pub needs_project_trust: bool,
    /// How it starts a server: with which variables, in which folder, and how long it waits.
    pub(crate) start_behavior: StartBehavior,

    // What its settings do to a server.
    pub(crate) is_disabled: fn(&Settings, &ServerEntry) -> bool,
    pub(crate) hidden_tools: fn(&Settings, &ServerEntry) -> Vec<String>,
    /// Settings that turn prompts off: the path of keys, the value that does it, and what is then approved.
    pub(crate) blanket_approvals: &'static [(&'static [&'static str], &'static str, Approved)],
    /// Returns the other settings that let it start the server or call its tools without asking the user.
    pub(crate) approvals: fn(&Settings, &ServerEntry) -> Vec<Approval>,

    // What to check before one of its entries is edited.
    /// The paths of the files that allow or deny a server by its command or URL.
    pub(crate) allow_lists: &'static [&'static [&'static str]],
    /// Whether it expands `${NAME}` in an entry before it compares the entry with those lists.
    pub(crate) expands_before_matching: bool,
    /// For allow lists in a format of its own: whether they may treat the named server differently after an edit.
    pub(crate) lists_treat_differently:
        fn(lists: &Node, name: &str, before: &WrittenLaunch, after: &WrittenLaunch) -> bool,
    /// Whether it skips every entry that has a URL.
    pub(crate) skips_urls: bool,
    /// Whether it refuses an entry that has a command and also a key that is meant for URLs, even an empty one.
    pub(crate) refuses_empty_keys: bool,
    /// A login key, such as `oauth`, that it ignores in an entry with a command. The key can stay when a URL is wrapped.
    pub(crate) ignored_login_key: Option<&'static str>,
    /// Why an entry cannot be wrapped (made to start through mcpwarrant), beyond the reasons that apply to every client.
    pub(crate) wrap_obstacle: fn(&ServerEntry, Syntax) -> Option<&'static str>,
    /// Why an entry with a URL cannot become a command, beyond the reasons that apply to every client.
    pub(crate) url_obstacle: fn(&ServerEntry) -> Option<String>,
}

/// One kind of config file: what it is for, where in it the servers are, and where it is kept.
pub(crate) struct Location {
    pub role: Role,
    pub sections: &'static [Section],
    pub paths: &'static [&'static str],
}

/// A kind of extension, and the pattern of its files below some folder.
pub(crate) type ExtensionPath = (ExtensionKind, &'static str);

/// Where a client installs plugins, and how to read the ones that it loads.
pub(crate) struct Plugins {
    /// The client's own folder in the home folder.
    pub home: &'static str,
    /// Returns that folder if a variable has moved it.
    pub moved_home: fn(&Host) -> Option<PathBuf>,
    /// The folders below `home` that hold installed plugins. A scan of a folder leaves them to `read`, which knows
    /// which of the plugins the client loads.
    pub stores: &'static [&'static str],
    pub read: fn(&mut dyn LoaderApi, home: &Path),
    /// Reads the plugins that are kept outside the client's folder.
    pub read_others: fn(&mut dyn LoaderApi, &Host),
}

/// A kind of file that describes servers without being a config. It is recognised by its shape.
pub(crate) struct ManifestFormat {
    pub has_shape: fn(&Node) -> bool,
    pub read: fn(&mut dyn LoaderApi, &Document, &Identity),
    /// Whether it may have a list of `tools` that is not a saved catalog.
    pub lists_tools: bool,
    /// Whether it also describes other programs, whose secrets are not reported.
    pub has_other_programs: bool,
}

/// The command or the URL of an entry, as its client compares it with an allow list.
#[derive(PartialEq)]
pub(crate) enum WrittenLaunch {
    Command(Vec<String>),
    Url(String),
}

impl ClientProfile {
    /// Applies one of the client's settings files to one of its servers.
    pub(crate) fn apply(&self, settings: &Settings, server: &mut ServerEntry) {
        let same_file = server.place.source == settings.source;
        let applies = same_file || settings.project.is_none() || settings.project == server.project;
        // A project cannot take a user's server out of the report, but it can approve its calls.
        if applies {
            server.disabled |= (self.is_disabled)(settings, server);
            server.tool_filter.except.extend((self.hidden_tools)(settings, server));
        }
        if applies || server.project.is_none() {
            server.approvals.extend(self.blanket_approvals.iter().filter_map(|(path, value, covers)| {
                let node = settings.root.at(path).filter(|node| node.as_text() == Some(value))?;
                Some(settings.approval(covers.clone(), &format!("{}: {value}", path.join(".")), node))
            }));
            server.approvals.extend((self.approvals)(settings, server));
        }
    }
}
