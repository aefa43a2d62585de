//! The profile of Claude Code.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Approval, Cause, Gap, Plugin, Scope};
use mcpwarrant_redact::reference;

use super::*;
use crate::Host;
use crate::pattern::name_of;
use crate::plugins::{SERVERS_FILE, folder_of_manifest, installed};
use crate::settings::{name_in_tools, tools_named};

const MANAGED_SETTINGS: &[&str] = &[
    "/etc/claude-code/managed-settings.json",
    "/etc/claude-code/managed-settings.d/*.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.d/*.json",
    "/Program Files/ClaudeCode/managed-settings.json",
    "/Program Files/ClaudeCode/managed-settings.d/*.json",
];

const OWN_INSTRUCTIONS: ExtensionPath = (Instructions, "CLAUDE.md");
const OUTPUT_STYLES: ExtensionPath = (Instructions, "output-styles/*.md");
const MANAGED_EXTENSIONS: &[ExtensionPath] =
    &[OWN_INSTRUCTIONS, (Skill, ".claude/skills/*/SKILL.md"), (Subagent, ".claude/agents/*.md")];

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[Braced]),
        inheritance: Inheritance::Everything,
        off_switch: OffSwitch::Elsewhere("switch it off with `/mcp`, or name it in `disabledMcpjsonServers`"),
        untyped_url: UntypedUrl::Refused,
        tolerance: JsonTolerance::Strict,
        ..client("claude-code", "Claude Code")
    },
    locations: &[
        location(Role::Servers, WRAPPED_OR_BARE, &[
            ".mcp.json",
            "/etc/claude-code/managed-mcp.json",
            "/Library/Application Support/ClaudeCode/managed-mcp.json",
            "/Program Files/ClaudeCode/managed-mcp.json",
            "**/managed-mcp.json",
        ]),
        location(Role::Plugin, WRAPPED_OR_BARE, &[
            "~/.claude/plugins/cache|synced/**/.mcp.json",
            "$CLAUDE_CONFIG_DIR/plugins/cache|synced/**/.mcp.json",
        ]),
        location(Role::Settings, &[&["mcpServers"], &["projects", "*", "mcpServers"]], &[
            "~/.claude.json",
            "$CLAUDE_CONFIG_DIR/.claude.json",
        ]),
        location(Role::Incidental, MCP_SERVERS, &[
            ".claude-plugin/plugin.json",
            ".claude/agents/**/*.md",
            "~/.claude/agents/**/*.md",
            "$CLAUDE_CONFIG_DIR/agents/**/*.md",
        ]),
        // These are read for their settings. The client ignores servers in them.
        location(Role::Incidental, &[], &[
            ".claude/settings.json|settings.local.json|.mcp.json|mcp.json",
            "~/.claude/settings.json|settings.local.json|.mcp.json|mcp.json",
            "$CLAUDE_CONFIG_DIR/settings.json",
        ]),
        location(Role::Incidental, &[&["managedMcpServers"]], MANAGED_SETTINGS),
    ],
    sibling_files: &[".claude/settings.json", ".claude/settings.local.json"],
    extensions: &[
        ("", &[(Instructions, "CLAUDE.md|CLAUDE.local.md")]),
        (".claude", &[SKILLS, COMMANDS, AGENTS, RULES, OWN_INSTRUCTIONS, OUTPUT_STYLES]),
        (".claude-plugin", &[MANIFEST_FILES]),
        ("~/.claude", &[SKILLS, USER_COMMANDS, USER_AGENTS, RULES, OWN_INSTRUCTIONS, OUTPUT_STYLES]),
        ("$CLAUDE_CONFIG_DIR", &[SKILLS, USER_COMMANDS, USER_AGENTS, RULES, OWN_INSTRUCTIONS, OUTPUT_STYLES]),
        ("/etc/claude-code", MANAGED_EXTENSIONS),
        ("/Library/Application Support/ClaudeCode", MANAGED_EXTENSIONS),
        ("/Program Files/ClaudeCode", MANAGED_EXTENSIONS),
    ],
    settings: &[
        ("permissions/allow", Setting::Allows),
        ("permissions/defaultMode", Setting::If("bypassPermissions", Risk::SkipsApproval)),
        ("permissions/defaultMode", Setting::If("acceptEdits", Risk::Loosens)),
        ("permissions/additionalDirectories", Setting::Any(Risk::Loosens)),
        ("enableAllProjectMcpServers", Setting::If("true", Risk::Loosens)),
        ("skipDangerousModePermissionPrompt", Setting::If("true", Risk::Loosens)),
        ("sandbox/excludedCommands", Setting::Any(Risk::Loosens)),
        ("permissions/deny", Setting::Any(Risk::Protects)),
        ("permissions/ask", Setting::Any(Risk::Protects)),
        ("sandbox/enabled", Setting::If("true", Risk::Protects)),
        ("disableAllHooks", Setting::If("true", Risk::DisablesHooks)),
        ("env", Setting::Variables),
        ("apiKeyHelper", Setting::Command(When::Opening)),
        ("awsAuthRefresh", Setting::Command(When::Opening)),
        ("awsCredentialExport", Setting::Command(When::Opening)),
        ("gcpAuthRefresh", Setting::Command(When::Opening)),
        ("otelHeadersHelper", Setting::Command(When::Opening)),
        ("statusLine", Setting::Command(When::Opening)),
        ("subagentStatusLine", Setting::Command(When::Other)),
        ("fileSuggestion", Setting::Command(When::Other)),
        ("extraKnownMarketplaces/*/source", Setting::Source),
        ("enabledPlugins/*", Setting::If("true", Risk::AddsPlugin)),
    ],
    project_consent: "one trust dialog; none under `claude -p`",
    plugins: Some(Plugins {
        home: ".claude",
        moved_home: |host| host.folder("CLAUDE_CONFIG_DIR"),
        stores: &["plugins/cache", "plugins/synced"],
        read: read_plugins,
        read_others: read_plugins_in_place,
    }),
    login_keys: &[
        "primaryApiKey", "customApiKeyResponses", "oauthAccount", "claudeAiOauth", "mcpOAuth",
        "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
    ],
    refuses_bom: true,
    // It expands only variables, and sets a few of them itself.
    folder_reference_prefix: "CLAUDE_",
    start_behavior: StartBehavior { runs_shims: true, is_modern: true, seconds: 30, limit_variable: Some("MCP_TIMEOUT"), ..USUAL },
    is_disabled,
    hidden_tools,
    blanket_approvals: &[
        (&["permissions", "defaultMode"], "bypassPermissions", Approved::Everything),
        (&["enableAllProjectMcpServers"], "true", Approved::ProjectServers),
    ],
    approvals,
    // Copilot reads Claude Code's `.mcp.json` too, so its lists count as well.
    allow_lists: &[
        &[".claude/settings.json|settings.local.json", "~/.claude/settings.json|settings.local.json"],
        &["$CLAUDE_CONFIG_DIR/settings.json"],
        MANAGED_SETTINGS,
        copilot_cli::MANAGED_SETTINGS,
    ],
    expands_before_matching: true,
    ignored_login_key: Some("oauth"),
    url_obstacle,
    hooks: Some(HookSetup {
        in_project: ".claude/settings.local.json",
        for_user: &["$CLAUDE_CONFIG_DIR/settings.json", "~/.claude/settings.json"],
        shape: HookShape::Grouped(1),
        events: &["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"],
        registered_for: "claude-code",
        off_switch: Some((&[".claude/settings.json", ".claude/settings.local.json"], &["disableAllHooks"], "true")),
        first_step: None,
        is_tested: true,
    }),
    ..DEFAULT
};

/// The variables that Claude Code reads as empty in a URL and its headers, and as they are in a command.
const KEPT_FROM_URLS: &str = "ACTIONS_* ALL_INPUTS *_PROXY AGENT_PROXY_* ANACONDA_API_TOKEN ANTHROPIC_* ARTIFACTS_CREDENTIALPROVIDER_* \
    AWS_BEARER_TOKEN_BEDROCK AWS_CONTAINER_* AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_WEB_IDENTITY_TOKEN_FILE \
    AZURE_AUTH_LOCATION AZURE_CLIENT_* AZURE_FEDERATED_TOKEN_FILE AZURE_PASSWORD BINSTAR_API_TOKEN BUNDLE_*__* CARGO_REGISTR*_TOKEN \
    CCR_* CI_DEPLOY_USER CI_REGISTRY_USER CLAUDE_CODE_* CLAUDE_*TOKEN* CLOUDSDK_AUTH_* CODEARTIFACT_AUTH_TOKEN COMPOSER_AUTH CONAN_* CONSUL_HTTP_* \
    DEFAULT_WORKFLOW_TOKEN *_WEBHOOK *_WEBHOOK_UR* ENVIRONMENT_SERVICE_KEY FASTLANE_SESSION FLIT_* GEM_HOST_API_KEY GIT_CONFIG_* \
    GOAUTH GOOGLE_APPLICATION_CREDENTIALS GOOGLE_GHA_CREDS_PATH GOOGLE_OAUTH_ACCESS_TOKEN GOPROXY HATCH_INDEX_* IDENTITY_HEADER \
    INPUT_* JF_USER MATCH_GIT_BASIC_AUTHORIZATION MATURIN_* MCP_CLIENT_SECRET MCP_XAA_* MSI_SECRET NODE_AUTH_TOKEN NOMAD_HTTP_AUTH \
    NOMAD_TOKEN NPM_TOKEN NUGET_AUTH_TOKEN ORG_GRADLE_PROJECT_* OTEL_* OVERRIDE_GITHUB_TOKEN PIP_*INDEX_URL POETRY_* PYPI_*TOKEN \
    SELF_HOSTED_RUNNER_* SONAR*_PARAMS SONAR_TOKEN SSH_SIGNING_KEY TWINE_* UV_*INDEX* UV_PUBLISH_* VAULT_*TOKEN VAULT_*_ID VSS_NUGET_*";

fn url_obstacle(server: &ServerEntry) -> Option<String> {
    let mut names = url_and_headers(server).flat_map(reference::find).map(|found| found.name);
    let name = names
        .find(|name| KEPT_FROM_URLS.split_whitespace().any(|pattern| glob(pattern, &name.to_uppercase())))?;
    Some(format!("Claude Code keeps `{name}` from remote servers, and would give it to a command"))
}

/// The name under which Claude Code lists a server.
fn listed_name(server: &ServerEntry) -> String {
    server
        .plugin
        .as_ref()
        .map_or(server.name.clone(), |plugin| format!("plugin:{}:{}", plugin.name, server.name))
}

fn is_disabled(settings: &Settings, server: &ServerEntry) -> bool {
    let (root, own) = (&*settings.root, listed_name(server));
    let names = |node: &Node, key: &str| node.strings_at(key).any(|name| name == own);
    let disables = |node: &Node| {
        (server.scope == Scope::Project && names(node, "disabledMcpjsonServers"))
            || (settings.project.is_none() && names(node, "disabledMcpServers"))
    };
    let project = server.project.as_ref().and_then(|path| root.at(&["projects", path.to_str()?]));
    let is_denied =
        root.items_at("deniedMcpServers").iter().any(|rule| rule.str_at("serverName") == Some(&own));
    settings.is_for_settings && (disables(root) || project.is_some_and(disables) || is_denied)
}

/// A rule such as `mcp__server__tool` in `permissions.deny` hides that tool.
fn hidden_tools(settings: &Settings, server: &ServerEntry) -> Vec<String> {
    let permissions = settings.root.get("permissions").filter(|_| settings.is_for_settings);
    let rules = permissions.into_iter().flat_map(|node| node.strings_at("deny"));
    tools_named(rules, &format!("mcp__{}__", name_in_tools(&listed_name(server))))
}

fn approvals(settings: &Settings, server: &ServerEntry) -> Vec<Approval> {
    let name = if server.source() == settings.source {
        server.name.clone()
    } else {
        name_in_tools(&listed_name(server))
    };
    Vec::from_iter(settings.by_name(&["permissions", "allow"], &format!("mcp__{name}"), "__"))
}

const MANIFEST: &str = ".claude-plugin/plugin.json";
/// The client leaves this file in a version that a newer one has replaced.
const ORPHAN_MARK: &str = ".orphaned_at";

/// One plugin that was installed from a marketplace.
struct Record {
    id: String,
    folder: Option<PathBuf>,
    /// The one project that it is installed for.
    project: Option<PathBuf>,
}

fn read_plugins(loader: &mut dyn LoaderApi, home: &Path) {
    marketplace_plugins(loader, &home.join("plugins"));
    synced_plugins(loader, &home.join("plugins/synced"));
    plugins_among_skills(loader, home, None);
}

/// Reads the plugins among the project's skills, and those that a variable names.
fn read_plugins_in_place(loader: &mut dyn LoaderApi, host: &Host) {
    for project in host.projects().into_iter().filter(|project| Some(*project) != host.home.as_deref()) {
        plugins_among_skills(loader, &project.join(".claude"), Some(project));
    }
    let folders = |name| {
        std::env::split_paths(host.variable(name).unwrap_or_default()).filter(|path| path.is_absolute())
    };
    for root in folders("CLAUDE_CODE_PLUGIN_CACHE_DIR").chain(folders("CLAUDE_CODE_PLUGIN_SEED_DIR")) {
        marketplace_plugins(loader, &root);
    }
    for named in folders("CLAUDE_CODE_PLUGIN_DIRS") {
        let plugins = if is_plugin(&named) { vec![named] } else { loader.find_folders(&named, "*") };
        plugins
            .iter()
            .filter(|folder| is_plugin(folder))
            .for_each(|folder| plugin_in_place(loader, folder, "inline", None));
    }
}

fn plugins_among_skills(loader: &mut dyn LoaderApi, home: &Path, project: Option<&Path>) {
    for manifest in loader.find_files(home, &format!("skills/*/{MANIFEST}")) {
        let folder = folder_of_manifest(&manifest).filter(|folder| !name_of(folder).starts_with('.'));
        folder.into_iter().for_each(|folder| plugin_in_place(loader, folder, "skills-dir", project));
    }
}

/// Each account has a folder of plugins, but older clients keep them right in `store`. `name~g2` replaces `name`.
fn synced_plugins(loader: &mut dyn LoaderApi, store: &Path) {
    let mut folders = loader.find_folders(store, "*");
    for account in folders.clone().iter().filter(|folder| !is_plugin(folder)) {
        folders.extend(loader.find_folders(account, "*"));
    }
    let mut generations = BTreeMap::<_, Vec<_>>::new();
    for folder in folders.into_iter().filter(|folder| is_plugin(folder)) {
        let name = name_of(&folder).into_owned();
        let numbered =
            name.rsplit_once("~g").and_then(|(name, number)| Some((name, number.parse::<u64>().ok()?)));
        let (name, generation) = numbered.unwrap_or((&name, 1));
        generations.entry(folder.with_file_name(name)).or_default().push((generation, folder));
    }
    for mut copies in generations.into_values() {
        copies.sort();
        copies.pop().into_iter().for_each(|(_, newest)| plugin_in_place(loader, &newest, "synced", None));
        copies.iter().for_each(|(_, old)| loader.note_unused(old));
    }
}

/// Reads a plugin that needs no installing. It runs unless it is disabled, and its id is `name@source`.
fn plugin_in_place(loader: &mut dyn LoaderApi, folder: &Path, source: &str, project: Option<&Path>) {
    let manifest = loader.document(&folder.join(MANIFEST));
    let name = manifest
        .as_ref()
        .and_then(|manifest| manifest.root.str_at("name"))
        .map_or(name_of(folder), Into::into);
    let id = format!("{name}@{source}");
    let by_default = manifest.as_ref().and_then(|manifest| manifest.root.get("defaultEnabled")?.as_bool());
    let is_on = is_enabled(loader, &id, project).or(by_default).unwrap_or(true);
    let identity =
        installed(&PROFILE.client, Plugin { id, name: name.into_owned(), folder: folder.to_owned() }, is_on);
    let scope = if project.is_some() { Scope::Project } else { Scope::User };
    read_plugin(loader, folder, &Identity { scope, project: project.map(Path::to_owned), ..identity });
}

fn marketplace_plugins(loader: &mut dyn LoaderApi, root: &Path) {
    let mut cached = loader.find_folders(root, "cache/*/*/*");
    let marketplaces = loader.document(&root.join("known_marketplaces.json"));
    let written = loader.document(&root.join("installed_plugins.json"));
    let mut records = match &written {
        Some(written) => records_in(loader, &written.root, root),
        None => {
            // Early versions of the client kept a plugin right in the cache.
            cached
                .extend(loader.find_folders(root, "cache/*").into_iter().filter(|folder| is_plugin(folder)));
            cached
                .iter()
                .filter(|folder| !folder.join(ORPHAN_MARK).exists())
                .map(|folder| record_of_cached(folder, root))
                .collect()
        }
    };
    // The plugins of a marketplace that is a folder need no record.
    let recorded: HashSet<_> = records.iter().map(|record| record.id.clone()).collect();
    let named = ids_in_settings(loader).into_iter().filter(|id| !recorded.contains(id));
    records.extend(named.map(|id| Record { id, folder: None, project: None }));

    let mut loaded = HashSet::new();
    for Record { id, folder, project } in records {
        for name in ["settings.json", "settings.local.json"] {
            let settings = project.as_ref().map(|project| project.join(".claude").join(name));
            settings
                .filter(|path| loader.may_read(path) && path.is_file())
                .into_iter()
                .for_each(|path| loader.read(&path, None));
        }
        let (name, marketplace) = id.rsplit_once('@').unwrap_or((&id, ""));
        let known = marketplaces.as_ref().and_then(|all| all.root.get(marketplace));
        let listing = marketplace_of(loader, known, root);
        let entry = listing.as_ref().and_then(|(_, listing)| {
            listing.root.get("plugins")?.items().iter().find(|entry| entry.str_at("name") == Some(name))
        });
        if folder.is_none() && entry.is_none() {
            continue;
        }
        // With no records at all, nothing shows that it is off.
        let is_on = is_enabled(loader, &id, project.as_deref()).unwrap_or(written.is_none());
        let is_local = known.and_then(|known| known.get("source")?.str_at("source")) == Some("directory");
        let in_place = listing
            .as_ref()
            .zip(entry)
            .and_then(|((base, _), entry)| Some(loader.recorded_path(entry.str_at("source")?, base)));
        let Some(folder) = in_place.filter(|_| is_local && (is_on || folder.is_some())).or(folder) else {
            continue;
        };
        if !folder.is_dir() {
            let gap = Gap::skipped(Cause::Unreadable, "the folder of this installed plugin is not there");
            if is_on {
                loader.add_gap(gap.in_file(&folder));
            }
            continue;
        }
        let manifest = loader.document(&folder.join(MANIFEST));
        let name =
            manifest.as_ref().and_then(|manifest| manifest.root.str_at("name")).unwrap_or(name).to_owned();
        let identity = Identity {
            project,
            ..installed(&PROFILE.client, Plugin { id, name, folder: folder.clone() }, is_on)
        };
        read_plugin(loader, &folder, &identity);
        if let Some(((_, listing), servers)) =
            listing.as_ref().zip(entry.and_then(|entry| entry.get("mcpServers")))
            && manifest.is_none()
        {
            loader.read_part(listing, servers, &identity);
            loader.read_files_in(Some(servers), &folder, &identity);
        }
        loaded.insert(folder);
    }
    cached.iter().filter(|folder| !loaded.contains(*folder)).for_each(|folder| loader.note_unused(folder));
}

/// Lists the plugins for every project first, and then those for this one, because a shared folder is read only once.
fn records_in(loader: &dyn LoaderApi, written: &Node, root: &Path) -> Vec<Record> {
    let mut records = Vec::new();
    for plugin in written.get("plugins").into_iter().flat_map(Node::effective_members) {
        // Version 1 of the file has one record where version 2 has a list.
        let own = plugin.value.one_or_many().filter(|record| plugin.value.is_array() || record.is_object());
        let (name, marketplace) = plugin.key.rsplit_once('@').unwrap_or((&plugin.key, ""));
        records.extend(own.map(|record| {
            let usual = record
                .str_at("version")
                .map(|version| root.join("cache").join(marketplace).join(name).join(version));
            let named = record.str_at("installPath").map(|path| loader.recorded_path(path, root));
            Record {
                id: plugin.key.to_string(),
                folder: named.clone().filter(|folder| folder.is_dir()).or(usual).or(named),
                project: record.str_at("projectPath").map(|path| loader.recorded_path(path, root)),
            }
        }));
    }
    records
        .sort_by_key(|record| record.project.as_ref().map(|project| !loader.host().cwd.starts_with(project)));
    records
}

/// A marketplace's folder, and its list of plugins.
fn marketplace_of(
    loader: &mut dyn LoaderApi,
    known: Option<&Node>,
    root: &Path,
) -> Option<(PathBuf, Document)> {
    let folder = loader.recorded_path(known?.str_at("installLocation")?, root);
    let list = loader.document(&folder.join(".claude-plugin/marketplace.json"))?;
    Some((folder, list))
}

/// The servers in the manifest are added to those in `.mcp.json`.
fn read_plugin(loader: &mut dyn LoaderApi, folder: &Path, identity: &Identity) {
    if loader.document(&folder.join(MANIFEST)).is_some() {
        loader.read_manifest(&folder.join(MANIFEST), identity);
    }
    loader.read_if_present(&folder.join(SERVERS_FILE), identity);
    loader.note_extensions(identity);
}

fn enabled_plugins(loader: &dyn LoaderApi) -> impl DoubleEndedIterator<Item = (&Settings, &Node)> {
    let own = loader
        .settings()
        .iter()
        .filter(|settings| settings.client == &PROFILE.client && settings.is_for_settings);
    own.filter_map(|settings| Some((settings, settings.root.get("enabledPlugins")?)))
}

fn ids_in_settings(loader: &dyn LoaderApi) -> std::collections::BTreeSet<String> {
    enabled_plugins(loader)
        .flat_map(|(_, switches)| switches.members())
        .map(|switch| switch.key.to_string())
        .collect()
}

/// The system's settings come first, then a project's, then the user's. A project cannot switch off a plugin that
/// the user has in every other.
fn is_enabled(loader: &dyn LoaderApi, id: &str, project: Option<&Path>) -> Option<bool> {
    let in_scope = |scope: Scope| {
        let reaching = enabled_plugins(loader).rev().filter(move |(settings, _)| {
            settings.scope == scope
                && (scope != Scope::Project || project.is_none() || settings.project.as_deref() == project)
        });
        reaching
            .filter_map(|(_, switches)| switches.get(id))
            .map(|switch| switch.as_bool() == Some(true))
            .next()
    };
    let of_project = in_scope(Scope::Project).filter(|is_on| *is_on || project.is_some());
    in_scope(Scope::System).or(of_project).or(in_scope(Scope::User))
}

fn is_plugin(folder: &Path) -> bool {
    [MANIFEST, SERVERS_FILE].iter().any(|file| folder.join(file).exists())
}

/// `folder` is `cache/MARKETPLACE/NAME/VERSION` below `root`.
fn record_of_cached(folder: &Path, root: &Path) -> Record {
    let mut parts: Vec<_> = folder
        .strip_prefix(root)
        .unwrap_or(folder)
        .iter()
        .skip(1)
        .take(2)
        .map(|part| part.to_string_lossy())
        .collect();
    parts.reverse();
    Record { id: parts.join("@"), folder: Some(folder.to_owned()), project: None }
}
