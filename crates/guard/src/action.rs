//! Describes what the agent is about to do, in the same way for a proxy and for a hook.

use std::cell::OnceCell;
use std::path::PathBuf;

use mcpwarrant_analysis::{Powers, Role};
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Class, Node, Trait};
use mcpwarrant_shell::{Effect, Word};

use crate::Settings;
use crate::arguments::{self, MAX_PATH_BYTES, Value, is_url, visit_texts};
use crate::catalog::Entry;
use crate::places::is_others_text;
use crate::provenance::{Address, Source, terms};

/// A database statement only reads if it starts with one of the first words, and has none of the second.
const READING_STARTS: &str = "select with show explain describe";
const WRITING_WORDS: &str = "insert update delete merge into drop alter create truncate grant revoke copy call execute \
                             set dblink load_file lo_export pg_terminate_backend";

/// A short value under a key that starts with one of these shapes a list, and does not say what is looked up.
const PAGING_KEYS: [&str; 13] = [
    "limit",
    "max",
    "per_page",
    "perpage",
    "page",
    "offset",
    "count",
    "top",
    "sort",
    "direction",
    "state",
    "status",
    "format",
];
const MAX_PAGING_BYTES: usize = 10;

pub(crate) struct Action<'a> {
    /// The server and the tool, as in `mail/send`, or the name of a built-in tool.
    pub name: String,
    /// It is `None` for a client's built-in tool.
    pub tool: Option<ToolCall<'a>>,
    /// What it would do on this machine, or through a shell.
    pub effects: Vec<Effect>,
    /// The command or the arguments, as the agent wrote them.
    pub text: &'a str,
    /// The folder at which its relative paths start.
    pub folder: PathBuf,
}

/// A call of an MCP tool, or a request for a prompt or a resource.
pub(crate) struct ToolCall<'a> {
    pub entry: &'a Entry,
    pub arguments: Option<&'a Node>,
    pub written: &'a str,
    pub only_reads: bool,
    pub has_url: bool,
    /// Whether the action's effects are all that it does.
    pub is_local: bool,
    values: OnceCell<Vec<Value<'a>>>,
}

impl<'a> ToolCall<'a> {
    pub(crate) fn values(&self) -> &[Value<'a>] {
        self.values
            .get_or_init(|| self.arguments.map(|all| arguments::values(all, self.entry)).unwrap_or_default())
    }

    /// Returns the names of the switches that the call sets.
    pub(crate) fn switches(&self) -> impl Iterator<Item = &'a str> {
        let members = self.arguments.into_iter().flat_map(Node::members);
        members.filter(|member| member.value.as_bool().is_some()).map(|member| &*member.key)
    }

    fn texts_with(&self, role: Role) -> impl Iterator<Item = &'a str> {
        self.values().iter().filter(move |value| value.role == role).flat_map(|value| value.items())
    }

    /// Returns the effects of a tool that runs commands, or that only changes files on this machine.
    fn local_effects(&self, settings: &Settings) -> Option<Vec<Effect>> {
        let (entry, machine) = (self.entry, &settings.machine);
        let goes_elsewhere =
            |role: Role| matches!(role, Role::Address | Role::Recipient | Role::Account | Role::Tenant);
        if !machine.is_local || self.has_url || self.values().iter().any(|value| goes_elsewhere(value.role)) {
            return None;
        }
        let is_here = |text: &&str| {
            let written = arguments::with_home(text, settings);
            let may_be_new = written.is_absolute() || entry.powers.contains(Powers::WRITES_FILES);
            machine.environment.exists(&machine.project.join(&written))
                || (may_be_new && machine.environment.has_folder_for(&written))
        };
        let paths = Vec::from_iter(self.texts_with(Role::Path));
        let effect = if entry.class == Class::Destructive { Effect::Deletes } else { Effect::Writes };
        let effect = |path: &&str| {
            // The project's own folder only says where a tool such as `git_reset` works.
            let is_top =
                settings.resolve(path, &machine.project) == machine.project && entry.name.contains("git");
            if is_top { Effect::Writes(Word::literal(*path)) } else { effect(Word::literal(*path)) }
        };
        let is_local =
            !paths.is_empty() && !entry.traits.contains(&Trait::WayOut) && paths.iter().all(is_here);
        is_local.then(|| paths.iter().map(effect).collect())
    }

    /// Returns the effects of the shell commands in the call, if it is known to run them in a shell.
    fn command_effects(&self) -> Option<Vec<Effect>> {
        let commands = Vec::from_iter(self.values().iter().filter(|value| value.role == Role::Command));
        let is_shell =
            |value: &&Value<'_>| ["command", "cmd"].iter().any(|key| value.key.to_lowercase().contains(key));
        let has_more_words = self.values().iter().any(|value| value.key.starts_with("arg") || value.is_item);
        if commands.is_empty() || !self.entry.powers.contains(Powers::RUNS_CODE) {
            return None;
        }
        let effects = commands.iter().flat_map(|value| mcpwarrant_shell::effects(value.text));
        let unknown = (has_more_words || !commands.iter().all(is_shell)).then_some(Effect::RunsUnknown);
        Some(effects.chain(unknown).collect())
    }
}

fn is_reading_statement(statement: &str) -> bool {
    let is_in = |list: &str, term: &str| list.split(' ').any(|word| word.eq_ignore_ascii_case(term));
    let words = || statement.split(|c: char| !c.is_alphanumeric() && c != '_');
    terms(statement).next().is_some_and(|first| is_in(READING_STARTS, first))
        && !statement.trim_end().trim_end_matches(';').contains(';')
        && !words().any(|word| !word.is_empty() && is_in(WRITING_WORDS, word))
}

impl<'a> Action<'a> {
    /// Describes a call of `entry`. `written` is the JSON of its arguments.
    pub(crate) fn of_tool(
        entry: &'a Entry,
        arguments: Option<&'a Node>,
        written: &'a str,
        settings: &Settings,
    ) -> Self {
        let finds_url = |all| {
            visit_texts(all, &mut Vec::new(), &mut |_, text| {
                if text.contains("://") && is_url(text) { Err(()) } else { Ok(()) }
            })
        };
        let has_url = arguments.is_some_and(|all| finds_url(all).is_err());
        let only_reads = entry.class < Class::Write;
        let mut call = ToolCall {
            entry,
            arguments,
            written,
            only_reads,
            has_url,
            is_local: false,
            values: OnceCell::new(),
        };
        if entry.powers.contains(Powers::WRITES_SQL) {
            let mut statements =
                call.texts_with(Role::Statement).chain(call.texts_with(Role::Query)).peekable();
            let only_reads = statements.peek().is_some() && statements.all(is_reading_statement);
            drop(statements);
            call.only_reads = only_reads;
        }
        let mut effects = Vec::new();
        if !call.only_reads {
            if let Some(of_commands) = call.command_effects() {
                let is_elsewhere = call
                    .values()
                    .iter()
                    .any(|value| matches!(value.role, Role::Address | Role::Tenant | Role::Identifier));
                (effects, call.is_local) = (of_commands, settings.machine.is_local && !is_elsewhere);
            } else if let Some(on_files) = call.local_effects(settings) {
                (effects, call.is_local) = (on_files, true);
            }
        }
        let name = format!("{}/{}", settings.name, shorten(&entry.name, 80));
        Self { name, tool: Some(call), effects, text: written, folder: settings.machine.project.clone() }
    }

    pub(crate) fn resolve(&self, path: &Word, settings: &Settings) -> PathBuf {
        settings.resolve(&path.text, &self.folder)
    }

    pub(crate) fn read_files(&self, settings: &Settings) -> impl Iterator<Item = PathBuf> {
        self.effects.iter().filter_map(|effect| {
            if let Effect::Reads(path) = effect { Some(self.resolve(path, settings)) } else { None }
        })
    }

    /// Yields the files of this machine that a tool which sends is given, as for an attachment.
    pub(crate) fn attached_files(&self, settings: &Settings) -> impl Iterator<Item = PathBuf> {
        let senders = self.tool.iter().filter(|call| !call.only_reads && !call.is_local);
        let texts = senders
            .flat_map(|call| call.values())
            .filter(|value| !value.role.is_prose() && value.text.contains(['.', '/']));
        let paths = texts
            .filter(|value| value.text.len() <= MAX_PATH_BYTES)
            .map(|value| settings.resolve(value.text, &self.folder));
        paths.filter(|path| settings.machine.environment.exists(path))
    }

    /// Whether it is a call of a tool, or a command that reads a file before it sends anything.
    pub(crate) fn may_upload(&self) -> bool {
        let last_request =
            self.effects.iter().rposition(|effect| matches!(effect, Effect::Sends(_) | Effect::Fetches(_)));
        self.tool.is_some()
            || self.effects[..last_request.unwrap_or(0)]
                .iter()
                .any(|effect| matches!(effect, Effect::Reads(_)))
    }

    pub(crate) fn reads_private_file(&self, settings: &Settings) -> bool {
        self.read_files(settings).any(|path| settings.is_private_file(&path))
    }

    /// Returns the sites whose pages it reads.
    pub(crate) fn visited_sites(&self) -> Vec<String> {
        let fetched = self.effects.iter().filter_map(|effect| {
            if let Effect::Fetches(address) = effect { Some(&*address.text) } else { None }
        });
        let reader = self
            .tool
            .iter()
            .filter(|call| call.only_reads && (call.has_url || call.entry.traits.contains(&Trait::WayOut)));
        let site = |text: &str| Some(Address::parse(text)?.site);
        fetched
            .filter_map(site)
            .chain(reader.flat_map(|call| call.texts_with(Role::Address)).filter_map(site))
            .collect()
    }

    /// Tells this call of a built-in tool from the many others, as in `Bash: gh issue view` and `Read: README.md`.
    fn built_in_name(&self) -> String {
        let is_plain = |word: &&str| {
            word.len() <= 20 && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
        };
        let subject = match &self.effects[..] {
            [Effect::Reads(path)] if path.text == self.text => {
                path.text.rsplit(['/', '\\']).next().map(str::to_owned)
            }
            [] => None,
            _ => self.visited_sites().into_iter().next().or_else(|| {
                let command = self
                    .text
                    .strip_prefix("cd ")
                    .and_then(|rest| Some(rest.split_once("&&")?.1))
                    .unwrap_or(self.text);
                Some(Vec::from_iter(command.split_whitespace().take(3).take_while(is_plain)).join(" "))
            }),
        };
        subject
            .filter(|subject| (1..=60).contains(&subject.len()))
            .map_or(self.name.clone(), |subject| format!("{}: {subject}", self.name))
    }

    /// Describes the action as the source of its result.
    pub(crate) fn source(&self, settings: &Settings) -> Source {
        let is_remote = |effect: &Effect| {
            matches!(
                effect,
                Effect::Fetches(_)
                    | Effect::Sends(_)
                    | Effect::ReadsCodeHost
                    | Effect::Alters { .. }
                    | Effect::RunsCode(_)
                    | Effect::RunsUnknown
            )
        };
        let (name, is_private) = (self.name.clone(), self.reads_private_file(settings));
        let Some(call) = &self.tool else {
            let is_local = !self.effects.is_empty()
                && !self.effects.iter().any(is_remote)
                && !self.read_files(settings).any(|path| is_others_text(&path));
            let is_write = self.effects.iter().all(|effect| matches!(effect, Effect::Writes(_)));
            return Source {
                name: self.built_in_name(),
                is_local,
                is_private,
                is_public: !is_private,
                is_from_others: true,
                is_document: true,
                is_write: is_write && is_local,
                ..Source::default()
            };
        };
        let has = |wanted: Trait| call.entry.traits.contains(&wanted);
        Source {
            name,
            is_local: false,
            is_private: is_private || has(Trait::PrivateData),
            is_public: !has(Trait::PrivateData)
                && (call.has_url || call.entry.powers.intersects(Powers::FETCHES | Powers::BROWSES)),
            is_from_others: has(Trait::UntrustedInput),
            is_document: call.has_url || call.entry.returns_documents,
            is_write: !call.only_reads && !call.entry.powers.contains(Powers::RUNS_CODE),
            is_after_stranger: false,
        }
    }

    /// Returns the values that the agent chose for the action.
    pub(crate) fn given_values(&self) -> Vec<&str> {
        let mut values = Vec::new();
        if let Some(arguments) = self.tool.as_ref().and_then(|call| call.arguments) {
            let Ok(()) =
                visit_texts::<std::convert::Infallible>(arguments, &mut Vec::new(), &mut |names, text| {
                    let is_paging = |key: &&str| {
                        PAGING_KEYS.iter().any(|start| {
                            key.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start))
                        })
                    };
                    values.extend(
                        names
                            .last()
                            .filter(|key| !is_paging(key) || text.len() > MAX_PAGING_BYTES)
                            .map(|_| text),
                    );
                    Ok(())
                });
        } else if self.tool.is_none() {
            values.push(self.text);
        }
        values
    }
}
