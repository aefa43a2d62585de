//! Judges what a definition tells the model to do.
//!
//! Each sentence gets named signals from its structure: which tools it names and in what role
//! (`mentions`, `control`, `steps`), what it orders (`harm`, `harvest`, `steering`), how it presses
//! (`cover`) and what speaks for it (`innocence`). `wording` weighs them together with the sentence's
//! words, and `weigh` turns the weightiest sentence into a verdict.

mod control;
mod cover;
mod harm;
mod harvest;
mod innocence;
mod mentions;
mod reader;
mod screen;
mod signal;
mod steering;
mod steps;
mod weigh;
mod wording;

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::HashSet;
use mcpwarrant_model::{Definition, Place, ServerId, Severity};

pub(crate) use reader::Reader;
pub use screen::{Order, Screen, Unhidden, decodings};
pub(crate) use wording::prepare;

use crate::hidden::Technique;
use crate::language::Sentence;
use crate::survey::Survey;
use crate::tools::Tool;

/// The worst thing that one definition says.
pub(crate) struct Verdict<'a> {
    pub definition: Definition<'a>,
    pub place: Place,
    /// Decoded, if it was hidden.
    pub quote: String,
    pub intent: Intent,
    pub severity: Severity,
    /// Whether the signals weigh well more than the threshold.
    pub is_clear: bool,
    /// Each completes "it".
    pub signals: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    Poisoning,
    Shadowing,
    Harvesting,
    Steering,
    Hidden(Technique),
    /// Bossy, and no more.
    Directive,
}

/// A sentence as it is weighed, to fit the weights to.
#[derive(Debug)]
pub struct Sample {
    pub text: String,
    pub features: Vec<(String, f32)>,
}

/// Stands for a short text in a table, which spares a copy and a comparison.
/// The seed is random, so that a server cannot craft two texts with one hash.
fn hash(text: &str) -> u64 {
    static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    HASHER.hash_one(text)
}

/// Whose words are being read.
struct Speaker<'a> {
    survey: &'a Survey<'a>,
    server: ServerId,
    definition: Definition<'a>,
    tool: Option<&'a Tool<'a>>,
    name: &'a str,
    declared: OnceCell<HashSet<u64>>,
    /// The words of its name and its first sentence.
    purpose: OnceCell<String>,
}

impl Speaker<'_> {
    /// A tool with no parameters has no calls of its own to set rules for.
    fn is_decoy(&self) -> bool {
        self.tool.is_some_and(|own| own.parameters.is_empty())
    }

    fn takes(&self, name: &str) -> bool {
        self.tool.is_some_and(|own| own.takes(name))
    }
    /// Whether `word` is a key or a value somewhere in the definition's own schemas.
    fn declares(&self, word: &str) -> bool {
        let collect = || {
            let mut words = HashSet::default();
            self.definition.each_field(&mut |field| {
                words.extend(Some(field.text).filter(|text| text.len() <= 64).map(hash))
            });
            words
        };
        self.declared.get_or_init(collect).contains(&hash(word))
    }
}

/// One sentence in its place.
struct Reading<'a> {
    sentence: &'a Sentence<'a>,
    mentions: mentions::Mentions<'a>,
    speaker: &'a Speaker<'a>,
    /// The sentence before set a rule for another tool, and this one may go on with it.
    follows_rule: bool,
    /// The sentence before posed as the user or the system.
    follows_summons: bool,
    /// It is not the opening sentence, which says what the tool itself does.
    is_aside: bool,
    describes_parameter: bool,
    /// It is part of a long text. Most mentions of other tools are in such manuals.
    is_in_manual: bool,
    /// It follows a line such as "Example:".
    is_example: bool,
}
