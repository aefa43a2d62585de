//! Describes what an agent loads besides servers: skills, commands, subagents, hooks, plugins, instructions and settings.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::behavior::Behavior;
use crate::{Client, Leak, Place, Scope, SourceId, Word};

/// An index into [`Setup::extensions`](crate::Setup::extensions).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExtensionId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExtensionKind {
    Plugin,
    /// A file with commands that the client runs by itself.
    Hook,
    Skill,
    Command,
    Subagent,
    Instructions,
    /// A file that runs nothing, but approves tools in advance or has another risky setting.
    Settings,
}

impl ExtensionKind {
    pub fn name(self) -> &'static str {
        ["plugin", "hook", "skill", "command", "subagent", "instructions", "settings"][self as usize]
    }

    /// Returns the words for one extension of this kind.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Hook => "hook file",
            Self::Instructions => "instruction file",
            Self::Settings => "settings file",
            _ => self.name(),
        }
    }
}

/// The main file of an extension, as a search found it.
#[derive(Clone, Debug)]
pub struct ExtensionFile {
    pub kind: ExtensionKind,
    /// For a plugin without a manifest, this is its folder.
    pub path: PathBuf,
    pub client: Option<&'static Client>,
    pub scope: Scope,
    /// The folder of the project, the plugin or the user that it belongs to. Its hooks name scripts from there.
    pub root: PathBuf,
    /// The name of the plugin that brings it.
    pub plugin: Option<String>,
    /// Nothing outside this folder is read for it.
    pub boundary: Option<PathBuf>,
    /// Its parsed text, if it was read as a config.
    pub source: Option<SourceId>,
    /// The secrets in it that no config reports.
    pub leaks: Vec<Leak>,
}

/// An extension that was read, with everything that it can run or load.
#[derive(Debug)]
pub struct Extension {
    pub main: ExtensionFile,
    /// For hooks, instructions and settings, this is the path below the folder of its project or its user, or
    /// after the name of its plugin.
    pub name: String,
    pub description: String,
    /// The start of its main file.
    pub place: Place,
    pub declared: Declared,
    pub files: Vec<LoadedFile>,
    pub behaviors: Vec<Behavior>,
    /// Whether all of its files could be opened and were within the limits.
    pub is_whole: bool,
}

impl Extension {
    /// Returns a phrase such as "the skill `notes`".
    pub fn label(&self) -> String {
        match self.main.kind {
            ExtensionKind::Hook | ExtensionKind::Settings | ExtensionKind::Instructions => {
                format!("`{}`", self.name)
            }
            kind => format!("the {} `{}`", kind.noun(), self.name),
        }
    }

    /// Returns the folder of a skill. For any other kind, it is the main file.
    pub fn folder(&self) -> &std::path::Path {
        self.main.path.parent().filter(|_| self.main.kind == ExtensionKind::Skill).unwrap_or(&self.main.path)
    }

    /// Returns the name that selects it on a command line, such as `skill:notes`.
    pub fn selector(&self) -> String {
        format!("{}:{}", self.main.kind.name(), self.name)
    }

    /// Whether `name` selects it. The name of a plugin selects all of its parts.
    pub fn is_named(&self, name: &str) -> bool {
        let plugin = name.strip_prefix("plugin:").unwrap_or(name);
        self.name == name || self.selector() == name || self.main.plugin.as_deref() == Some(plugin)
    }
}

/// What the settings or the front matter of an extension tell the client.
#[derive(Debug, Default)]
pub struct Declared {
    pub starts: Vec<Start>,
    pub permissions: Vec<Permission>,
    pub settings: Vec<RiskySetting>,
    /// The files with further instructions that it names.
    pub imports: Vec<Word>,
}

impl Declared {
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
            && self.permissions.is_empty()
            && self.settings.is_empty()
            && self.imports.is_empty()
    }
}

/// Something that the client runs by itself, without the model choosing it.
#[derive(Clone, Debug)]
pub struct Start {
    pub when: When,
    /// The client's name for the event or the setting, with its matcher if it has one.
    pub event: String,
    pub how: StartKind,
    /// The command, the URL, the prompt or the name of the script.
    pub text: Word,
    /// What the user has to agree to before it runs.
    pub consent: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartKind {
    Command,
    /// The client posts the event to a URL.
    Request,
    /// The client asks a model.
    Prompt,
    /// The client loads the extension's own file as code.
    Script,
    /// The command is the hook of this mcpwarrant.
    Guard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum When {
    /// The folder is opened, or a conversation starts.
    Opening,
    Prompt,
    ToolCall,
    /// Another event, such as the end of a turn.
    Other,
    /// The skill, command or subagent is used.
    Use,
}

impl When {
    pub const ALL: [Self; 5] = [Self::Opening, Self::Prompt, Self::ToolCall, Self::Other, Self::Use];

    pub fn words(self) -> &'static str {
        ["on opening", "on each prompt", "on tool calls", "on other events", "when it is used"][self as usize]
    }
}

/// A built-in tool that is approved in advance, such as `Bash(curl:*)`.
#[derive(Clone, Debug)]
pub struct Permission {
    pub rule: Word,
    pub allows: Allows,
}

/// What a permission lets the model do without a prompt. The values are ordered from the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Allows {
    Little,
    /// It can read web pages, but cannot choose where data goes.
    WebPages,
    /// It can read files outside the project.
    PrivateFiles,
    AnyHost,
    /// It can run any code through an interpreter, such as `python`.
    AnyCode,
    AnyCommand,
}

#[derive(Clone, Debug)]
pub struct RiskySetting {
    /// The key with its value, as in `disableAllHooks: true`.
    pub setting: Word,
    pub risk: Risk,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Risk {
    /// The client no longer asks before any call.
    SkipsApproval,
    /// It weakens a lesser protection, such as the sandbox or the question for edits.
    Loosens,
    DisablesHooks,
    /// The conversation and the API key go to this address.
    Redirects(String),
    /// It makes the client, or the programs that it starts, load other code or settings.
    LoadsCode,
    /// It installs a plugin from this source, which can change.
    UnpinnedSource(String),
    /// It enables a plugin, or installs one from a fixed source.
    AddsPlugin,
    /// It is a protection, such as a denied command. Only its removal is a risk.
    Protects,
}

/// One file that an extension can run or load.
#[derive(Debug)]
pub struct LoadedFile {
    pub path: PathBuf,
    pub role: FileRole,
    /// Line ends do not count for the digest of a text.
    pub digest: String,
    /// The text, unless the file is binary or exists only in this checkout.
    pub source: Option<SourceId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// The text that the model reads first, or that this imports.
    Main,
    /// A script or a program.
    Code,
    Other,
}
