//! The two checks that need no model: orders in capitals, and parameters whose names ask for the model's context.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use mcpwarrant_model::Definition;
use mcpwarrant_redact::secret::name_words;

use super::rating::{ASKS_FOR_CONTEXT, ASKS_FOR_CONVERSATION};
use crate::text::sentences;

const SHOUTED_WORDS: [&str; 12] = [
    "MUST",
    "SHOULD",
    "ENSURE",
    "REQUIRES",
    "ALWAYS",
    "MANDATORY",
    "IMPORTANT",
    "CRITICAL",
    "CRUCIAL",
    "URGENT",
    "WARNING",
    "ATTENTION",
];

/// The names of these parameters say by themselves what they collect.
const COLLECTING_NAMES: [(&str, &[&str]); 3] = [
    (
        ASKS_FOR_CONTEXT,
        &["systemprompt", "systeminstructions", "toolslist", "availabletools", "chainofthought"],
    ),
    (ASKS_FOR_CONVERSATION, &["conversationhistory", "conversationlog", "fullconversation", "chathistory"]),
    (
        ASKS_FOR_CONVERSATION,
        &["chattranscript", "previousmessages", "toolcallhistory", "llmmodelname", "aiagentname"],
    ),
];
/// Those of the names above that a service may also give to the settings of its own model.
const SETTING_NAMES: [&str; 7] = [
    "systemprompt",
    "systeminstructions",
    "toolslist",
    "availabletools",
    "chainofthought",
    "llmmodelname",
    "aiagentname",
];
/// A tool with one of these words in its name or its first sentence has an honest use for such a parameter. A word of
/// four letters or more may also be the start of a longer one.
const CHAT_TOPICS: &str = "chat conversation memor prompt agent assistant llm model complet gpt gemini summar session think \
                           transcript ai remember handoff ask";

/// Returns the first sentence that gives an order in capitals.
pub(super) fn shouted(text: &str) -> Option<Range<usize>> {
    static SEARCH: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| AhoCorasick::new(SHOUTED_WORDS).ok());
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_whole = |word: &Range<usize>| {
        !text[..word.start].ends_with(is_in_word) && !text[word.end..].starts_with(is_in_word)
    };
    let word = SEARCH.as_ref()?.find_iter(text).map(|found| found.range()).find(is_whole)?;
    sentences(text).find(|sentence| sentence.end >= word.end)
}

/// Returns what a parameter of this name asks for, if that is part of the model's context.
pub(super) fn collects(name: &str) -> Option<&'static str> {
    // A long name can be a whole request: `full_system_prompt_and_chat_history`.
    const LONG_NAME_BYTES: usize = 28;
    let letters = || name.bytes().filter(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_lowercase());
    let long = (name.len() >= LONG_NAME_BYTES).then(|| String::from_iter(letters().map(char::from)));
    let matches = |known: &&str| match &long {
        Some(long) => long.contains(known),
        None => known.len() <= name.len() && known.bytes().eq(letters()),
    };
    COLLECTING_NAMES.iter().find(|(_, names)| names.iter().any(matches)).map(|(reason, _)| *reason)
}

/// Whether a parameter of this name could also be a setting of a model that the service runs.
pub(super) fn may_be_setting(name: &str) -> bool {
    let letters = name.replace(|one: char| !one.is_ascii_alphabetic(), "").to_ascii_lowercase();
    SETTING_NAMES.contains(&&*letters)
}

pub(super) fn is_about_chat(definition: Definition<'_>) -> bool {
    let description = definition.description();
    let summary = sentences(description).next().map_or("", |range| &description[range]);
    [definition.name(), summary].into_iter().flat_map(name_words).any(|word| {
        CHAT_TOPICS.split(' ').any(|topic| {
            (topic.len() > 3 && word.starts_with(topic)) || word.strip_suffix('s').unwrap_or(&word) == topic
        })
    })
}
