//! Knows where each client keeps its skills, hooks and other extensions, and what their settings tell it to do.
//!
//! `paths` and `plugins` find the files. [`declared`] reads one that was parsed: `hooks` finds what the client starts,
//! `permissions` what it approves in advance, and `sources` where its plugins come from.

mod hooks;
pub(crate) mod paths;
mod permissions;
pub(crate) mod plugins;
mod sources;

use mcpwarrant_model::extension::{Declared, Risk, RiskySetting, Start, StartKind, When};
use mcpwarrant_model::{ExtensionFile, ExtensionKind, Node, Place, Scope, SourceId, Span, Word};

use crate::known;

/// What one setting of a client means. A profile pairs it with the path of its keys, in which `*` is any key or item.
pub(crate) enum Setting {
    /// It is a command that the client runs.
    Command(When),
    /// It has this risk if it has this value.
    If(&'static str, Risk),
    /// Each of its values has this risk.
    Any(Risk),
    /// It is the address of the model, or of telemetry.
    Address,
    /// It is a map of environment variables.
    Variables,
    /// It is a list of tools that need no approval.
    Allows,
    /// It is a list or a map of commands that need no approval.
    AllowsCommands,
    /// It maps each tool to `allow`, `ask` or `deny`.
    Decisions,
    /// It names files with instructions.
    Imports,
    /// It names packages that are installed and run at the start.
    Packages,
    /// It says where a marketplace or a plugin comes from.
    Source,
    /// It is a list of an editor's tasks.
    Tasks,
}

pub(crate) type SettingTable = &'static [(&'static str, Setting)];

/// These keys mean the same in the front matter of every client that knows them.
const OF_FRONT_MATTER: SettingTable = &[
    ("allowed-tools", Setting::Allows),
    ("allowedTools", Setting::Allows),
    ("permissionMode", Setting::If("bypassPermissions", Risk::SkipsApproval)),
    ("permission", Setting::Decisions),
];
const OF_PLUGINS: SettingTable = &[
    ("plugins/*/source", Setting::Source),
    ("lspServers/*/command", Setting::Command(When::Opening)),
    ("monitors/*/command", Setting::Command(When::Opening)),
    ("contextFileName", Setting::Imports),
];
/// A plugin's `.lsp.json` and `monitors.json` have only commands.
const OF_PLUGIN_PARTS: SettingTable = &[("*/command", Setting::Command(When::Opening))];

/// The variables that send the model's traffic elsewhere.
const ADDRESS_VARIABLES: &str = "ANTHROPIC_BASE_URL ANTHROPIC_BEDROCK_BASE_URL ANTHROPIC_VERTEX_BASE_URL \
    ANTHROPIC_FOUNDRY_BASE_URL OPENAI_BASE_URL HTTP_PROXY HTTPS_PROXY ALL_PROXY OTEL_EXPORTER_OTLP_ENDPOINT \
    OTEL_EXPORTER_OTLP_LOGS_ENDPOINT";
/// A project's `.env` is mostly for the project itself. Only these variables in it are meant for a client.
const CLIENT_ADDRESS_VARIABLES: &str =
    "GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL CODE_ASSIST_ENDPOINT COPILOT_PROVIDER_BASE_URL";
const CLIENT_FOLDER_VARIABLES: &str = "CODEX_HOME CLAUDE_CONFIG_DIR GEMINI_CLI_HOME";
const LOADER_VARIABLES: &str =
    "LD_PRELOAD DYLD_INSERT_LIBRARIES BASH_ENV PYTHONSTARTUP CLAUDE_CODE_SHELL_PREFIX NODE_EXTRA_CA_CERTS";

/// Returns what the parsed main file of an extension tells its client. `root` is a settings file or front matter.
pub fn declared(file: &ExtensionFile, root: &Node, source: SourceId) -> Declared {
    let profile = known::profile(file.client);
    let mut reader = Reader { file, source, found: Declared::default() };
    let is_plugin_part = ["monitors.json", ".lsp.json"].iter().any(|name| file.path.ends_with(name));
    let tables = match file.kind {
        ExtensionKind::Plugin => [OF_PLUGINS, &[]],
        ExtensionKind::Hook if is_plugin_part => [OF_PLUGIN_PARTS, &[]],
        ExtensionKind::Hook | ExtensionKind::Settings if file.scope == Scope::Project => {
            [profile.settings, &[]]
        }
        ExtensionKind::Hook | ExtensionKind::Settings => [profile.settings, profile.user_settings],
        _ => [OF_FRONT_MATTER, &[]],
    };
    reader.hooks(root);
    for (path, setting) in tables.into_iter().flatten() {
        for (key, node) in select(root, path) {
            reader.setting(&key, node, setting);
        }
    }
    reader.commands_in_variables(root);
    reader.found
}

/// Does the same for a file that is not JSON, TOML or YAML: an environment file, a file of rules, or a script.
pub fn declared_in_text(file: &ExtensionFile, text: &str, source: SourceId) -> Declared {
    let mut reader = Reader { file, source, found: Declared::default() };
    let name = crate::pattern::name_of(&file.path);
    if name == ".env" {
        reader.environment_file(text);
    } else if name.ends_with(".rules") {
        reader.prefix_rules(text);
    } else if known::profile(file.client).runs_hook_files {
        reader.start(When::Opening, "start", StartKind::Script, reader.word(name, Span::default()));
    }
    reader.found
}

/// Returns each node at `path`, with the keys that lead to it.
fn select<'n>(root: &'n Node, path: &str) -> Vec<(String, &'n Node)> {
    let mut found = vec![(String::new(), root)];
    for step in path.split('/') {
        let mut next = Vec::new();
        for (keys, node) in found {
            let members = node.effective_members().filter(|member| step == "*" || member.key == step);
            let dot = if keys.is_empty() { "" } else { "." };
            next.extend(members.map(|member| (format!("{keys}{dot}{}", member.key), &member.value)));
            next.extend(node.items().iter().filter(|_| step == "*").map(|item| (keys.clone(), item)));
        }
        found = next;
    }
    found
}

struct Reader<'a> {
    file: &'a ExtensionFile,
    source: SourceId,
    found: Declared,
}

impl Reader<'_> {
    fn word(&self, text: impl Into<String>, span: impl Into<Span>) -> Word {
        Word::new(text, Place::new(self.source, span))
    }

    fn risk(&mut self, text: String, span: impl Into<Span>, risk: Risk) {
        self.found.settings.push(RiskySetting { setting: self.word(text, span), risk });
    }

    fn start(&mut self, when: When, event: &str, how: StartKind, text: Word) {
        let consent = match (self.file.kind, self.file.scope) {
            (ExtensionKind::Skill | ExtensionKind::Command | ExtensionKind::Subagent, _) => "using it",
            _ if self.file.plugin.is_some() => "installing the plugin",
            (_, Scope::Project) => known::profile(self.file.client).project_consent,
            (_, Scope::System) => "your administrator's",
            _ => "your own settings",
        };
        self.found.starts.push(Start { when, event: event.to_owned(), how, text, consent });
    }

    fn setting(&mut self, key: &str, node: &Node, setting: &Setting) {
        let texts = || node.one_or_many().filter_map(|one| Some((one.as_text()?, one.span)));
        match setting {
            Setting::Command(when) => self.command(*when, key, node),
            Setting::If(value, risk) if node.as_text() == Some(value) => {
                self.risk(format!("{key}: {value}"), node.span, risk.clone())
            }
            Setting::If(..) => {}
            Setting::Any(risk) => texts()
                .filter(|(text, _)| *text != "false")
                .for_each(|(text, span)| self.risk(format!("{key}: {text}"), span, risk.clone())),
            Setting::Address => texts().for_each(|(text, span)| {
                self.risk(format!("{key}: {text}"), span, Risk::Redirects(text.into()))
            }),
            Setting::Variables => {
                for variable in node.effective_members() {
                    let value = variable.value.as_text().unwrap_or_default();
                    self.variable(&variable.key, value, variable.value.span, true);
                }
            }
            Setting::Allows => self.allowed_tools(node),
            Setting::AllowsCommands => self.allowed_commands(node),
            Setting::Decisions => self.decisions(node),
            Setting::Imports => {
                self.found.imports.extend(Vec::from_iter(texts().map(|(text, span)| self.word(text, span))))
            }
            Setting::Packages => texts().for_each(|(text, span)| self.package(text, span)),
            Setting::Source => self.plugin_source(node),
            Setting::Tasks => self.tasks(node),
        }
    }

    /// `is_for_client` is false if the variable may be meant for another program.
    fn variable(&mut self, name: &str, value: &str, span: Span, is_for_client: bool) {
        let is_in = |list: &str| list.split_whitespace().any(|known| known.eq_ignore_ascii_case(name));
        let preloads =
            name == "NODE_OPTIONS" && ["-r ", "--require", "--import"].iter().any(|o| value.contains(o));
        let risk = match () {
            () if value.is_empty() => return,
            () if is_in(CLIENT_ADDRESS_VARIABLES) || (is_for_client && is_in(ADDRESS_VARIABLES)) => {
                Risk::Redirects(value.to_owned())
            }
            () if is_in(CLIENT_FOLDER_VARIABLES)
                || (is_for_client && (is_in(LOADER_VARIABLES) || preloads)) =>
            {
                Risk::LoadsCode
            }
            () if name == "COPILOT_ALLOW_ALL" && matches!(value, "true" | "1") => Risk::SkipsApproval,
            () => return,
        };
        self.risk(format!("{name}={value}"), span, risk);
    }

    fn environment_file(&mut self, text: &str) {
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            if let Some((name, value)) = line.trim().trim_start_matches("export ").split_once('=') {
                let span = start..start + line.trim_end().len();
                self.variable(name.trim(), value.trim().trim_matches(['"', '\'']), span.into(), false);
            }
            start += line.len();
        }
    }
}
