//! Keeps each conversation in a folder, and knows which one an agent is in.
//!
//! A hook names the conversation of each event. A proxy cannot, so it follows the last one that a hook of its agent has
//! named. Until then, the agent's own folder serves as the conversation.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use mcpwarrant_model::Trait;

use super::{AGENTS, StateFolder, file_name, is_old, make_folder_of, parent, remove};
use crate::provenance::{Conversation, Log, MAX_LOG_BYTES};

const CONVERSATIONS: &str = "conversations";
/// This file of an agent holds the name of its current conversation.
const CURRENT: &str = "conversation";
/// This file of a conversation holds the path of the project in which it began.
const PROJECT: &str = "project";

pub struct StoredConversation {
    /// The path below the state folder.
    name: String,
    folder: PathBuf,
}

/// Says where one agent first read untrusted input and private data.
#[derive(serde::Serialize)]
pub struct AgentState {
    pub agent: String,
    pub untrusted_input: Option<String>,
    pub private_data: Option<String>,
    /// Whether a hook reports its prompts and its built-in tools.
    pub has_hooks: bool,
}

impl StateFolder {
    /// `name` is what [`Conversation::name`] returned.
    pub fn conversation(&self, name: &str) -> StoredConversation {
        StoredConversation { name: name.to_owned(), folder: self.join(name) }
    }

    fn own_conversation_of(&self, agent: &str) -> StoredConversation {
        self.conversation(&format!("{AGENTS}/{}", file_name(agent)))
    }

    pub(crate) fn current_conversation(&self, agent: &str) -> StoredConversation {
        let own = self.own_conversation_of(agent);
        let current =
            fs::read_to_string(own.folder.join(CURRENT)).ok().filter(|name| name.starts_with(CONVERSATIONS));
        current.map_or(own, |name| self.conversation(&name))
    }

    /// A session can be resumed in another process, so its conversation belongs to an agent only if that has a name.
    pub(crate) fn conversation_of_session(&self, agent: &str, session: &str) -> StoredConversation {
        let owner = if parent::is_process(agent) { "" } else { agent };
        self.conversation(&format!(
            "{CONVERSATIONS}/{}",
            &crate::digest(format!("{owner}\0{session}").as_bytes())[..32]
        ))
    }

    /// Makes `conversation` the one that the agent's proxies follow. With `continues`, it is the one that they have
    /// been in so far, if no hook has spoken for this agent before.
    pub(crate) fn enter(
        &self,
        agent: &str,
        conversation: &StoredConversation,
        continues: bool,
    ) -> io::Result<()> {
        let (current, own) = (self.current_conversation(agent), self.own_conversation_of(agent));
        if current.name == conversation.name || conversation.name == own.name {
            return Ok(());
        }
        if continues && current.name == own.name && !conversation.folder.exists() {
            make_folder_of(&conversation.folder)?;
            let _ = fs::rename(&own.folder, &conversation.folder);
        }
        let current = own.folder.join(CURRENT);
        make_folder_of(&current).and_then(|()| super::write_at_once(&current, conversation.name.as_bytes()))
    }

    pub fn clear(&self, agent: &str) -> io::Result<bool> {
        remove(&self.current_conversation(agent).folder)
            .and_then(|existed| Ok(remove(&self.own_conversation_of(agent).folder)? || existed))
    }

    /// Returns the state of each agent that may still be running.
    pub fn agents(&self) -> Vec<AgentState> {
        let state = |agent: String| {
            let conversation = self.current_conversation(&agent);
            let [untrusted_input, private_data] =
                [Trait::UntrustedInput, Trait::PrivateData].map(|kind| conversation.source_of(kind));
            AgentState {
                agent,
                untrusted_input,
                private_data,
                has_hooks: conversation.name.starts_with(CONVERSATIONS),
            }
        };
        self.names(AGENTS).into_iter().filter(|agent| !parent::has_ended(agent)).map(state).collect()
    }

    /// Deletes the conversations that have long been idle, lapsed questions, and the records of agents that have long ended.
    pub fn remove_old_conversations(&self) {
        self.remove_lapsed_questions();
        let agents = self.names(AGENTS).into_iter().partition::<Vec<_>, _>(|agent| parent::has_ended(agent));
        let in_use = Vec::from_iter(agents.1.iter().map(|agent| self.current_conversation(agent).folder));
        let ended = agents
            .0
            .iter()
            .flat_map(|agent| [self.path_of(AGENTS, agent), self.path_of(super::RUNNING, agent)]);
        let all =
            self.join(CONVERSATIONS).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for folder in ended.chain(all.filter(|folder| !in_use.contains(folder))) {
            if is_old(&folder)
                && folder.read_dir().into_iter().flatten().flatten().all(|file| is_old(&file.path()))
            {
                let _ = remove(&folder);
            }
        }
    }
}

impl StoredConversation {
    pub(crate) fn exists(&self) -> bool {
        self.folder.exists()
    }

    pub(crate) fn clear(&self) -> io::Result<bool> {
        remove(&self.folder)
    }

    /// Returns the project in which the conversation began, so that an agent cannot widen it by changing its folder.
    pub(crate) fn project_or(&self, now: &Path) -> io::Result<PathBuf> {
        let file = self.folder.join(PROJECT);
        if let Some(path) = fs::read_to_string(&file).ok().filter(|path| !path.is_empty()) {
            return Ok(path.into());
        }
        make_folder_of(&file)
            .and_then(|()| fs::write(file, now.to_string_lossy().as_bytes()))
            .map(|()| now.to_owned())
    }

    /// Returns the paths of the previous and the current part of a log.
    fn parts_of(&self, log: Log) -> [PathBuf; 2] {
        let name = ["user", "results"][log as usize];
        [format!("{name}.previous"), name.to_owned()].map(|name| self.folder.join(name))
    }
}

fn append_to([previous, current]: &[PathBuf; 2], note: &[u8]) -> io::Result<()> {
    let open = || File::options().read(true).append(true).create(true).open(current);
    let mut file = open().or_else(|_| make_folder_of(current).and_then(|()| open()))?;
    // The lock keeps a reader from seeing half a note, and lets a note that did not fit be taken back.
    file.lock()?;
    let length = file.metadata()?.len();
    file.write_all(note).inspect_err(|_| drop(file.set_len(length)))?;
    if length as usize <= MAX_LOG_BYTES && length as usize + note.len() > MAX_LOG_BYTES {
        fs::rename(current, previous)?;
    }
    Ok(())
}

fn read_part(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        file => drop(file.and_then(|mut file| {
            file.lock_shared().and_then(|()| io::Read::read_to_end(&mut file, &mut bytes))
        })?),
    }
    Ok(bytes)
}

impl Conversation for StoredConversation {
    fn record_read(&self, kind: Trait, source: &str) -> Result<(), String> {
        let path = self.folder.join(kind.name());
        if path.exists() {
            return Ok(());
        }
        match make_folder_of(&path).and_then(|()| File::create_new(&path)?.write_all(source.as_bytes())) {
            Err(error) if !path.exists() => Err(format!("{}: {error}", path.display())),
            _ => Ok(()),
        }
    }

    /// To be safe, an unreadable record counts as an unknown source.
    fn source_of(&self, kind: Trait) -> Option<String> {
        match fs::read_to_string(self.folder.join(kind.name())) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            outcome => Some(
                outcome.ok().filter(|source| !source.is_empty()).unwrap_or("an unknown source".to_owned()),
            ),
        }
    }

    fn has_read(&self, kind: Trait) -> bool {
        self.folder.join(kind.name()).try_exists().unwrap_or(true)
    }

    fn append(&self, log: Log, note: &[u8]) -> Result<(), String> {
        append_to(&self.parts_of(log), note).map_err(|error| format!("{}: {error}", self.folder.display()))
    }

    fn load(&self, log: Log) -> Result<[Vec<u8>; 2], String> {
        // The current part is read first, because it may become the previous one meanwhile.
        let [previous, current] = self.parts_of(log);
        let parts = read_part(&current).and_then(|current| Ok([read_part(&previous)?, current]));
        parts.map_err(|error| format!("{}: {error}", self.folder.display()))
    }

    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }
}
