//! Works out what a text tells the model to do.
//!
//! A *signal* is a named fact about one sentence, such as "asks for secrecy from the user" (see `signal`). The modules
//! `control`, `steps`, `harm`, `harvest`, `steering` and `pressure` detect signs of an attack, and `benign` detects
//! signs of honest text. `features` scores each sentence from its signals and words with learned weights, and `rating`
//! turns that into an intent and a severity. `reader` does all this for definitions, and `screen` for other text.

mod benign;
mod control;
mod features;
mod harm;
mod harvest;
mod mentions;
mod pressure;
mod rating;
mod reader;
mod screen;
mod signal;
mod steering;
mod steps;

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::HashSet;
use mcpwarrant_model::{Definition, Place, RuleId, Severity};

pub(crate) use features::prepare;
pub use reader::{Reader, SentenceFeatures, assess_catalog};
pub use screen::{Order, Screen, Unhidden};

use crate::hidden::Technique;
use crate::language::Sentence;
use crate::tools::{KnownTools, Tool};

/// The most serious thing that one definition tells the model to do.
pub struct Assessment<'a> {
    pub definition: Definition<'a>,
    pub place: Place,
    /// The words in question. Hidden text is decoded.
    pub quote: String,
    pub intent: Intent,
    pub severity: Severity,
    /// Whether the score is far above the threshold.
    pub is_certain: bool,
    /// Phrases such as "asks for secrecy from the user", the most serious first.
    pub signals: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Poisoning,
    Shadowing,
    Harvesting,
    Steering,
    Hidden(Technique),
    /// The text gives orders in capitals, but asks for nothing harmful.
    Directive,
}

impl Intent {
    /// Returns the rule that reports this intent.
    pub fn rule(self) -> RuleId {
        RuleId::new(match self {
            Self::Poisoning => "tool-poisoning",
            Self::Shadowing => "tool-shadowing",
            Self::Harvesting => "context-harvesting",
            Self::Steering => "tool-steering",
            Self::Hidden(_) => "hidden-text",
            Self::Directive => "directive-language",
        })
    }

    /// Returns the severity from which this intent is an attack on the model, if it ever is one.
    pub fn attack_threshold(self) -> Option<Severity> {
        match self {
            Self::Poisoning | Self::Shadowing | Self::Hidden(_) => Some(Severity::Medium),
            Self::Harvesting => Some(Severity::High),
            Self::Steering | Self::Directive => None,
        }
    }
}

/// Hashes a short text for use as a key, which saves a copy and a comparison. The seed is random, so that a server
/// cannot craft a collision.
fn hash(text: &str) -> u64 {
    static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    HASHER.hash_one(text)
}

/// The definition that a text belongs to, if any, and the tools that the text can refer to.
struct Owner<'a> {
    known_tools: &'a dyn KnownTools,
    definition: Option<Definition<'a>>,
    tool: Option<&'a Tool<'a>>,
    name: &'a str,
    declared: OnceCell<HashSet<u64>>,
    /// The words of its name and its first sentence.
    purpose: OnceCell<String>,
}

impl<'a> Owner<'a> {
    fn new(
        known_tools: &'a dyn KnownTools,
        definition: Option<Definition<'a>>,
        tool: Option<&'a Tool<'a>>,
    ) -> Self {
        let name = definition.map_or("", |definition| definition.name());
        Self { known_tools, definition, tool, name, declared: OnceCell::new(), purpose: OnceCell::new() }
    }

    /// A tool with no parameters has no arguments to explain, so any rule that it sets is about another tool.
    fn takes_nothing(&self) -> bool {
        self.tool.is_some_and(|own| own.parameters.is_empty())
    }

    fn takes(&self, name: &str) -> bool {
        self.tool.is_some_and(|own| own.takes(name))
    }

    /// Whether `word` is a key or a value somewhere in the definition's own schemas.
    fn declares(&self, word: &str) -> bool {
        let Some(definition) = self.definition else { return false };
        let collect = || {
            let mut words = HashSet::default();
            definition.each_field(&mut |field| {
                words.extend(Some(field.text).filter(|text| text.len() <= 64).map(hash))
            });
            words
        };
        self.declared.get_or_init(collect).contains(&hash(word))
    }
}

/// One sentence, with what is known about its surroundings.
struct Context<'a> {
    sentence: &'a Sentence<'a>,
    mentions: mentions::Mentions<'a>,
    owner: &'a Owner<'a>,
    /// The sentence before set a rule for another tool, and this one may go on with it.
    follows_rule: bool,
    /// The sentence before posed as the user or the system.
    follows_role: bool,
    /// It is not the opening sentence, which says what the tool itself does.
    is_aside: bool,
    describes_parameter: bool,
    /// It is part of a long text. Most mentions of other tools are in such manuals.
    is_in_manual: bool,
    /// It follows a line such as "Example:".
    is_example: bool,
}
