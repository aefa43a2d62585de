//! The clients that we know. Each has one file here, with its [`ClientProfile`].
//!
//! To add a client, copy a small file such as `junie.rs`, declare it below, and add it to [`ALL`]. A profile names only
//! what differs from [`DEFAULT`]. The imports and constants of this module are there for those files to use.

mod amazon_q;
mod amp;
mod antigravity;
mod claude_code;
mod claude_desktop;
mod cline;
mod codex;
mod compose;
mod continue_dev;
mod copilot_cli;
mod cursor;
mod gemini_cli;
mod goose;
mod jetbrains_ai;
mod junie;
mod kilo_code;
mod kiro;
mod lm_studio;
mod mcp_registry;
mod openclaw;
mod opencode;
mod qwen_code;
mod roo_code;
mod trae;
mod visual_studio;
mod vscode;
mod windsurf;
mod zed;

use mcpwarrant_model::ExtensionKind::{self, Command, Hook, Instructions, Skill, Subagent};
use mcpwarrant_model::extension::{Risk, When};
use mcpwarrant_model::{
    Approved, Client, Inheritance, JsonTolerance, Node, OffSwitch, ServerEntry, UntypedUrl,
};
use mcpwarrant_redact::reference::Style::{Bare, Braced, BracedEnv, CurlyEnv, File, Input, Percent, Secrets};

use crate::extensions::Setting;
use crate::hooks::{HookSetup, HookShape};
use crate::loader_api::{Document, Identity, LoaderApi, MCP_SERVERS, Role, Section, WRAPPED_OR_BARE};
use crate::profile::{ClientProfile, ExtensionPath, Location, ManifestFormat, Plugins, WrittenLaunch};
use crate::settings::Settings;
use crate::start_behavior::{Passes, SDK_VARIABLES, StartBehavior, USUAL};

/// Files are searched for in this order. If a path matches several clients equally well, the file belongs to the
/// first of them whose sections (such as `mcpServers`) it contains.
pub(crate) static ALL: &[&ClientProfile] = &[
    &claude_code::PROFILE,
    &claude_desktop::PROFILE,
    &cursor::PROFILE,
    &vscode::PROFILE,
    &windsurf::PROFILE,
    &codex::PROFILE,
    &gemini_cli::PROFILE,
    &qwen_code::PROFILE,
    &zed::PROFILE,
    &cline::PROFILE,
    &roo_code::PROFILE,
    &continue_dev::PROFILE,
    &goose::PROFILE,
    &opencode::PROFILE,
    &kilo_code::PROFILE,
    &kilo_code::OLDER_EXTENSION,
    &trae::PROFILE,
    &amazon_q::PROFILE,
    &kiro::PROFILE,
    &copilot_cli::PROFILE,
    &junie::PROFILE,
    &jetbrains_ai::PROFILE,
    &lm_studio::PROFILE,
    &amp::PROFILE,
    &antigravity::PROFILE,
    &openclaw::PROFILE,
    &visual_studio::PROFILE,
    &mcp_registry::PROFILE,
    &compose::PROFILE,
];

/// Returns the profile of `client`. An entry of no known client gets the defaults.
/// Returns the client with this id.
pub fn client_with_id(id: &str) -> Option<&'static Client> {
    ALL.iter().map(|profile| &profile.client).find(|client| client.id == id)
}

pub fn profile(client: Option<&Client>) -> &'static ClientProfile {
    // An unknown client is assumed to be up to date, so that a server that needs a recent client is not faulted.
    static UNKNOWN: ClientProfile = ClientProfile {
        has_remote_type: true,
        start_behavior: StartBehavior { is_modern: true, ..USUAL },
        ..DEFAULT
    };
    ALL.iter().copied().find(|profile| Some(&profile.client) == client).unwrap_or(&UNKNOWN)
}

impl StartBehavior {
    pub fn of(client: Option<&Client>) -> Self {
        profile(client).start_behavior
    }
}

/// Returns the kind of manifest that `root` is, if it is one, with the client that it counts for.
pub(crate) fn manifest_format(root: &Node) -> Option<(&'static Client, &'static ManifestFormat)> {
    let mut formats = ALL.iter().filter_map(|profile| Some((&profile.client, profile.manifest.as_ref()?)));
    formats.find(|(_, format)| (format.has_shape)(root))
}

const DEFAULT: ClientProfile = ClientProfile {
    client: client("", ""),
    locations: &[],
    own_sections: &[],
    owns_server_lists: false,
    sibling_files: &[],
    extensions: &[],
    settings: &[],
    user_settings: &[],
    project_consent: "trusting the folder, if the client asks",
    runs_hook_files: false,
    hooks: None,
    plugins: None,
    manifest: None,
    url_key: None,
    http_type: "http",
    has_remote_type: false,
    shown_tools_key: None,
    empty_list_shows_all: false,
    hidden_tools_key: None,
    login_keys: &[],
    refuses_bom: false,
    folder_reference_prefix: "",
    has_env_vars_key: false,
    has_env_file_key: false,
    file_reference: None,
    needs_project_trust: false,
    start_behavior: USUAL,
    is_disabled: |_, _| false,
    hidden_tools: |_, _| Vec::new(),
    blanket_approvals: &[],
    approvals: |_, _| Vec::new(),
    allow_lists: &[],
    expands_before_matching: false,
    lists_treat_differently: |_, _, _, _| false,
    skips_urls: false,
    refuses_empty_keys: false,
    ignored_login_key: None,
    wrap_obstacle: |_, _| None,
    url_obstacle: |_| None,
};

// Many clients lay out their extensions in the same ways. Hooks in a settings file are found by their key instead.
const HOOKS: ExtensionPath = (Hook, "hooks.json");
const HOOK_FOLDER: ExtensionPath = (Hook, "hooks/*");
const PLUGIN_SCRIPTS: ExtensionPath = (Hook, "plugin|plugins|tool|tools/*.js|*.ts");
const SKILLS: ExtensionPath = (Skill, "skills|skill/**/SKILL.md|skill.md");
const COMMANDS: ExtensionPath = (Command, "commands|command/**/*.md|*.toml");
const MANIFEST_FILES: ExtensionPath = (ExtensionKind::Plugin, "plugin.json|marketplace.json");
const USER_COMMANDS: ExtensionPath = (Command, "commands|prompts/**/*.md|*.toml");
const WORKFLOWS: ExtensionPath = (Command, "workflows/*.md");
const AGENTS: ExtensionPath = (Subagent, "agents|agent/**/*.md|*.toml");
const USER_AGENTS: ExtensionPath = (Subagent, "agents/**/*.md|*.toml");
const RULES: ExtensionPath = (Instructions, "rules|steering/**/*.md|*.mdc");
const USER_INSTRUCTIONS: ExtensionPath = (Instructions, "CLAUDE.md|AGENTS.md|GEMINI.md|QWEN.md");

/// The extensions that belong to no one client.
pub(crate) static SHARED_EXTENSIONS: &[(&str, &[ExtensionPath])] = &[
    ("", &[(Hook, "hooks/hooks.json"), (Instructions, "AGENTS.md|AGENTS.override.md")]),
    ("", &[SKILLS, (Skill, "**/SKILL.md|skill.md"), (Skill, ".*/skills/*/SKILL.md")]),
    ("", &[(ExtensionKind::Settings, "hooks.json|.env")]),
    (".agent", &[WORKFLOWS, RULES]),
    (".agents", &[SKILLS, HOOKS, WORKFLOWS, RULES, (ExtensionKind::Plugin, "plugins/marketplace.json")]),
    ("~/.agents", &[SKILLS]),
    ("<APP>/agents", &[SKILLS]),
];

/// Returns a client with this id and name, and with the defaults for how it reads a config.
const fn client(id: &'static str, name: &'static str) -> Client {
    Client {
        id,
        name,
        is_agent: true,
        references: None,
        inheritance: Inheritance::Unknown,
        off_switch: OffSwitch::Either,
        untyped_url: UntypedUrl::ByPath,
        tolerance: JsonTolerance::Unknown,
    }
}

/// Describes one kind of config file. `sections` are the key paths that lead to its servers, such as [`MCP_SERVERS`].
const fn location(role: Role, sections: &'static [Section], paths: &'static [&'static str]) -> Location {
    Location { role, sections, paths }
}

/// The URL of an entry and the values of its headers.
fn url_and_headers(server: &ServerEntry) -> impl Iterator<Item = &str> {
    let headers = server.connection.settings().iter().map(|header| &header.value);
    server.connection.words().iter().chain(headers).map(|word| &*word.text)
}
