//! The profile of Codex.

use std::path::Path;

use mcpwarrant_model::{Approval, Plugin, Scope};

use super::*;
use crate::entry::{Reader, flag};
use crate::pattern::name_of;
use crate::plugins::{MANIFESTS, SERVERS_FILE, installed};

const PASSED_VARIABLES: &str = if cfg!(windows) {
    "PATH PATHEXT USERNAME USERDOMAIN USERPROFILE TEMP TMP SHELL COMSPEC SYSTEMROOT WINDIR SYSTEMDRIVE HOMEDRIVE HOMEPATH \
     PROGRAMFILES PROGRAMDATA LOCALAPPDATA APPDATA"
} else {
    "HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ"
};

const OWN_INSTRUCTIONS: ExtensionPath = (Instructions, "AGENTS.md|AGENTS.override.md");
const PREFIX_RULES: ExtensionPath = (ExtensionKind::Settings, "rules/*.rules");

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[]),
        inheritance: Inheritance::Filtered,
        off_switch: OffSwitch::EnabledFalse,
        untyped_url: UntypedUrl::Http,
        ..client("codex", "Codex")
    },
    locations: &[
        location(Role::Settings, &[&["mcp_servers"]], &[
            ".codex/config.toml",
            "~/.codex/config.toml|*.config.toml",
            "$CODEX_HOME/config.toml|*.config.toml",
            "/etc/codex/config.toml",
            "/ProgramData/OpenAI/Codex/config.toml",
        ]),
        location(Role::Incidental, &[&["mcp_servers"]], &[
            ".codex/agents/**/*.toml",
            "~/.codex/agents/**/*.toml",
            "$CODEX_HOME/agents/**/*.toml",
        ]),
        location(Role::Incidental, MCP_SERVERS, &[".codex-plugin/plugin.json"]),
        location(Role::Plugin, WRAPPED_OR_BARE, &["~/.codex/plugins/**/.mcp.json", "$CODEX_HOME/plugins/**/.mcp.json"]),
    ],
    own_sections: &[&["mcp_servers"]],
    extensions: &[
        (".codex", &[HOOKS, SKILLS, AGENTS, PREFIX_RULES]),
        (".codex-plugin", &[MANIFEST_FILES]),
        ("~/.codex", &[HOOKS, SKILLS, USER_COMMANDS, USER_AGENTS, OWN_INSTRUCTIONS, PREFIX_RULES]),
        ("$CODEX_HOME", &[HOOKS, SKILLS, USER_COMMANDS, USER_AGENTS, OWN_INSTRUCTIONS, PREFIX_RULES]),
        ("/etc/codex", &[SKILLS, (ExtensionKind::Settings, "requirements.toml")]),
    ],
    settings: &[
        ("approval_policy", Setting::If("never", Risk::Loosens)),
        ("sandbox_mode", Setting::If("danger-full-access", Risk::SkipsApproval)),
        ("features/hooks", Setting::If("false", Risk::DisablesHooks)),
        ("model_instructions_file", Setting::Imports),
    ],
    user_settings: &[
        ("notify", Setting::Command(When::Other)),
        ("openai_base_url", Setting::Address),
        ("chatgpt_base_url", Setting::Address),
        ("model_providers/*/base_url", Setting::Address),
        ("otel/exporter/*/endpoint", Setting::Address),
    ],
    project_consent: "trusting the folder, and then each hook",
    plugins: Some(Plugins {
        home: ".codex",
        moved_home: |host| host.folder("CODEX_HOME"),
        stores: &["plugins/cache"],
        read: read_plugins,
        read_others: |_, _| {},
    }),
    shown_tools_key: Some("enabled_tools"),
    hidden_tools_key: Some("disabled_tools"),
    login_keys: &["experimental_bearer_token"],
    has_env_vars_key: true,
    needs_project_trust: true,
    start_behavior: StartBehavior {
        passes: Passes::Only(PASSED_VARIABLES),
        seconds: 30,
        limit_key: Some(("startup_timeout_sec", 1)),
        ..USUAL
    },
    is_disabled,
    blanket_approvals: &[(&["approval_policy"], "never", Approved::Everything)],
    approvals,
    allow_lists: &[&["/etc/codex/requirements.toml", "/ProgramData/OpenAI/Codex/requirements.toml"]],
    lists_treat_differently,
    refuses_empty_keys: true,
    ignored_login_key: Some("scopes"),
    hooks: Some(HookSetup {
        in_project: ".codex/hooks.json",
        for_user: &["$CODEX_HOME/hooks.json", "~/.codex/hooks.json"],
        shape: HookShape::Grouped(1),
        events: &["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"],
        registered_for: "codex",
        off_switch: Some((&[".codex/config.toml"], &["features", "hooks"], "false")),
        first_step: Some("Codex skips them until you trust the project, and then the hooks under `/hooks`"),
        is_tested: true,
    }),
    ..DEFAULT
};

/// The table in `settings` for one server of a plugin.
fn plugin_table<'a>(settings: &'a Settings, server: &ServerEntry) -> Option<&'a Node> {
    settings.root.at(&["plugins", &server.plugin.as_ref()?.id, "mcp_servers", &server.name])
}

fn is_disabled(settings: &Settings, server: &ServerEntry) -> bool {
    plugin_table(settings, server).is_some_and(|table| flag(table, "enabled") == Some(false))
}

fn approvals(settings: &Settings, server: &ServerEntry) -> Vec<Approval> {
    plugin_table(settings, server)
        .map_or(Vec::new(), |table| Reader { source: settings.source }.approvals(table))
}

/// A server's `identity` may reject any change, except that a plain `command` ignores the arguments.
fn lists_treat_differently(lists: &Node, name: &str, before: &WrittenLaunch, after: &WrittenLaunch) -> bool {
    let program = |launch: &WrittenLaunch| {
        if let WrittenLaunch::Command(words) = launch { words.first().cloned() } else { None }
    };
    lists
        .at(&["mcp_servers", name, "identity"])
        .is_some_and(|identity| identity.str_at("command").is_none() || program(before) != program(after))
}

/// It marks a plugin that the user's account has installed, which needs no table in the config.
const ACCOUNT_MARK: &str = ".codex-remote-plugin-install.json";

/// Codex keeps its plugins in `plugins/cache/MARKETPLACE/NAME/VERSION`.
fn read_plugins(loader: &mut dyn LoaderApi, home: &Path) {
    for plugin in loader.find_folders(home, "plugins/cache/*/*") {
        let mut versions = loader.find_folders(&plugin, "*");
        versions.sort_by_cached_key(|folder| {
            let name = name_of(folder).into_owned();
            (name == "local", semver::Version::parse(&name).ok(), name)
        });
        let Some(folder) = versions.pop() else { continue };
        versions.iter().for_each(|old| loader.note_unused(old));
        let id = format!("{}@{}", name_of(&plugin), plugin.parent().map(name_of).unwrap_or_default());
        let is_on = is_enabled(loader, &id).unwrap_or_else(|| plugin.join(ACCOUNT_MARK).exists());
        read_plugin(loader, Plugin { id, name: name_of(&plugin).into_owned(), folder }, is_on);
    }
    // People develop their own plugins next to the cache. Such a plugin runs only once it is installed into the cache.
    for folder in
        loader.find_folders(home, "plugins/*").into_iter().filter(|folder| !folder.ends_with("cache"))
    {
        let name = name_of(&folder).into_owned();
        read_plugin(loader, Plugin { id: name.clone(), name, folder }, false);
    }
}

/// Returns `None` if no config has a table for the plugin. A project can enable a plugin, but cannot disable it.
fn is_enabled(loader: &dyn LoaderApi, id: &str) -> Option<bool> {
    let own = loader.settings().iter().filter(|settings| settings.client == &PROFILE.client);
    let switches = own.filter_map(|settings| {
        let is_on = flag(settings.root.at(&["plugins", id])?, "enabled") != Some(false);
        (is_on || settings.scope != Scope::Project).then_some(is_on)
    });
    switches.max()
}

/// The servers in the manifest replace those in `.mcp.json`.
fn read_plugin(loader: &mut dyn LoaderApi, plugin: Plugin, is_on: bool) {
    let folder = plugin.folder.clone();
    let manifest =
        MANIFESTS.iter().chain(&["plugin.json"]).find_map(|name| loader.document(&folder.join(name)));
    let identity = installed(&PROFILE.client, plugin, is_on && manifest.is_some());
    let path = manifest.as_ref().and_then(|manifest| manifest.path.clone());
    let servers = manifest.as_ref().and_then(|manifest| manifest.root.get("mcpServers"));
    let is_followed =
        |servers: &Node| servers.is_object() || servers.as_str().is_some_and(|path| path.starts_with("./"));
    match path {
        // A manifest at the top follows the Agent Plugins format.
        Some(path) if path.parent() == Some(&folder) => {
            loader.read_if_present(&folder.join("mcp.json"), &identity)
        }
        Some(path) if servers.is_some_and(is_followed) => loader.read_manifest(&path, &identity),
        _ => loader.read_if_present(&folder.join(SERVERS_FILE), &identity),
    }
    loader.note_extensions(&identity);
}
