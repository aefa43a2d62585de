//! Keeps the questions that wait for the user in a terminal, and the targets that the user has approved for good.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use mcpwarrant_document::Syntax;
use mcpwarrant_document::store::{self, Access};
use serde::{Deserialize, Serialize};

use super::{StateFolder, make_folder_of, remove};
use crate::Answer;
use crate::decision::keep_for_conversation;
use crate::environment::OpenQuestion;

const QUESTIONS: &str = "questions";
/// A question, and an approval that is not used, lapse after this long.
const LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// Past this many questions, the oldest is dropped.
const MAX_QUESTIONS: usize = 100;
const ID_DIGITS: usize = 8;
const APPROVED_VERSION: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredQuestion {
    pub id: String,
    pub time: String,
    pub agent: String,
    #[serde(flatten)]
    pub question: OpenQuestion,
    /// Whether a hook has had the client ask. If the call then goes ahead, the user has said yes.
    pub(crate) is_with_client: bool,
    pub(crate) is_approved: bool,
    /// The hooks and proxies that have let the call pass. One call can reach several, and each uses the approval once.
    pub(crate) used_by: Vec<String>,
}

fn id_of(conversation: &str, call: &str) -> String {
    crate::digest(format!("{conversation}\0{call}").as_bytes())[..ID_DIGITS].to_owned()
}

impl StateFolder {
    /// Returns the question with this id, unless it has lapsed.
    fn stored_question(&self, id: &str) -> Option<StoredQuestion> {
        let stored: StoredQuestion =
            serde_json::from_slice(&fs::read(self.path_of(QUESTIONS, id)).ok()?).ok()?;
        (Timestamp::now().duration_since(stored.time.parse().ok()?) < LIFETIME).then_some(stored)
    }

    /// Returns the question about the call with this digest. A hook knows a tool by a longer name than a proxy does.
    pub(crate) fn question_about(
        &self,
        conversation: &str,
        call: &str,
        name: &str,
    ) -> Option<StoredQuestion> {
        let is_same_tool = |known: &str| known.ends_with(name) || name.ends_with(known);
        self.stored_question(&id_of(conversation, call))
            .filter(|stored| stored.question.call == call && is_same_tool(&stored.question.name))
    }

    /// Returns the questions that have no answer yet, the oldest first.
    pub fn open_questions(&self) -> Vec<StoredQuestion> {
        self.remove_lapsed_questions();
        let mut all = Vec::from_iter(self.names(QUESTIONS).iter().filter_map(|id| self.stored_question(id)));
        all.retain(|stored| !stored.is_approved);
        all.sort_by(|a, b| a.time.cmp(&b.time));
        all
    }

    pub(super) fn remove_lapsed_questions(&self) {
        self.names(QUESTIONS)
            .iter()
            .filter(|id| self.stored_question(id).is_none())
            .for_each(|id| drop(self.remove_question(id)));
    }

    fn save_question(&self, stored: &StoredQuestion) -> io::Result<()> {
        let path = self.path_of(QUESTIONS, &stored.id);
        make_folder_of(&path).and_then(|()| super::write_at_once(&path, &serde_json::to_vec(stored)?))
    }

    pub(crate) fn remove_question(&self, id: &str) -> io::Result<bool> {
        remove(&self.path_of(QUESTIONS, id))
    }

    pub(crate) fn leave_question(
        &self,
        question: &OpenQuestion,
        agent: &str,
        is_with_client: bool,
    ) -> io::Result<String> {
        let mut others = Vec::from_iter(
            self.names(QUESTIONS)
                .into_iter()
                .filter_map(|id| Some((self.path_of(QUESTIONS, &id).metadata().ok()?.modified().ok()?, id))),
        );
        others.sort();
        let surplus = (others.len() + 1).saturating_sub(MAX_QUESTIONS);
        for (_, id) in &others[..surplus] {
            self.remove_question(id)?;
        }
        let stored = StoredQuestion {
            id: id_of(&question.conversation, &question.call),
            time: format!("{:.3}", Timestamp::now()),
            agent: agent.to_owned(),
            question: question.clone(),
            is_with_client,
            is_approved: false,
            used_by: Vec::new(),
        };
        self.save_question(&stored).map(|()| stored.id)
    }

    /// Uses up the approval of `stored` for one hook or proxy. Returns false if that has already used it.
    pub(crate) fn use_approval(&self, mut stored: StoredQuestion, user: &str) -> bool {
        if stored.used_by.iter().any(|known| known == user) {
            return false;
        }
        stored.used_by.push(user.to_owned());
        self.save_question(&stored).is_ok()
    }

    /// Takes the user's answer. `approved_file` is where an answer for good is kept.
    pub fn answer(
        &self,
        stored: &StoredQuestion,
        answer: Answer,
        approved_file: &Path,
    ) -> Result<(), String> {
        let OpenQuestion { targets, conversation, .. } = &stored.question;
        if answer == Answer::No {
            return self.remove_question(&stored.id).map(drop).map_err(|error| error.to_string());
        }
        if answer == Answer::Always {
            ApprovedTargets::add(approved_file, targets)?;
        }
        keep_for_conversation(answer, targets, &self.conversation(conversation))?;
        let approved = StoredQuestion {
            is_approved: true,
            is_with_client: false,
            used_by: Vec::new(),
            ..stored.clone()
        };
        self.save_question(&approved).map_err(|error| error.to_string())
    }
}

/// The file in the user's own settings with the targets that need no question.
#[derive(Serialize)]
pub struct ApprovedTargets {
    version: u64,
    pub targets: Vec<String>,
}

impl ApprovedTargets {
    pub fn path_in(own_folder: &Path) -> PathBuf {
        own_folder.join("approved.json")
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        let unusable = |why: String| format!("{}: {why}", path.display());
        let text = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            bytes => mcpwarrant_document::text_of(&bytes.map_err(|error| unusable(error.to_string()))?),
        };
        // People take lines out of this file, and may leave a comma behind.
        let root =
            mcpwarrant_document::parse(&text, Syntax::Json).map_err(|error| unusable(error.reason))?.root;
        let version = root.get("version").and_then(|version| version.as_text()?.parse::<f64>().ok());
        if let Some(newer) = version.filter(|version| *version > APPROVED_VERSION as f64) {
            return Err(unusable(format!(
                "it has format version {newer}, and this mcpwarrant reads up to {APPROVED_VERSION}: upgrade mcpwarrant"
            )));
        }
        let is_list = root
            .get("targets")
            .is_some_and(|list| list.is_array() && list.items().iter().all(|item| item.as_str().is_some()));
        if !is_list && !text.trim().is_empty() {
            return Err(unusable("expected `targets`, with a list of strings".to_owned()));
        }
        Ok(Self {
            version: APPROVED_VERSION,
            targets: root.strings_at("targets").map(str::to_owned).collect(),
        })
    }

    pub fn add(path: &Path, targets: &[String]) -> Result<(), String> {
        let failed = |error: io::Error| format!("{}: {error}", path.display());
        make_folder_of(path).map_err(failed)?;
        let _lock = store::reserve(path);
        let mut known = Self::read(path)?;
        known.targets.extend_from_slice(targets);
        known.targets.sort();
        known.targets.dedup();
        let text = serde_json::to_string_pretty(&known).map_err(|error| failed(error.into()))?;
        store::write(path, (text + "\n").as_bytes(), Access::OwnerOnly).map_err(failed)
    }
}
