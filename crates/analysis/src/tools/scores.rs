//! Asks the learned model what a tool does, from its name, its description and its parameters.

use mcpwarrant_model::{Class, Definition, Trait};
use mcpwarrant_neural::{Token, sigmoid, softmax};
use mcpwarrant_redact::secret::name_words;

use super::Powers;
use super::parameters::{self, Parameter};
use crate::models::TOOLS;
use crate::text::{ToolNames, push_name, push_text, sentences};

/// Only the start of each text is read. The rest of a long description is mostly about other tools.
const MAX_NAME_BYTES: usize = 80;
const MAX_SUMMARY_BYTES: usize = 160;
const MAX_DESCRIPTION_BYTES: usize = 320;
/// A heading or a label may come before the first real sentence, so a summary has at least this many bytes.
const MIN_SUMMARY_BYTES: usize = 24;
/// The choices of a parameter with one of these names are things that the tool can do.
const ACTION_NAMES: [&str; 5] = ["action", "operation", "method", "command", "verb"];
/// With one of these words, a SQL tool is not believed to be read-only.
const SQL_WRITES: [&str; 12] = [
    "any",
    "arbitrary",
    "insert",
    "update",
    "delete",
    "drop",
    "alter",
    "create",
    "truncate",
    "write",
    "ddl",
    "dml",
];
/// An annotation is only a claim. It multiplies a class's odds by this, which decides close cases and no others.
const HINT_WEIGHT: f32 = 4.0;

/// The model's outputs are the classes, "unknown", the traits and the powers, each in the order of its type.
const CLASS_OUTPUTS: usize = 5;
const TRAIT_OUTPUTS: usize = Trait::ALL.len();

pub(super) struct Scores(Vec<f32>);

impl Scores {
    pub(super) fn of(tool: Definition<'_>, parameters: &[Parameter<'_>]) -> Self {
        let mut scores = Self::new(run(fields(tool.name(), tool.description(), parameters)));
        // Whether a query can write depends on the account behind it, which only the server knows.
        let claims_to_read = super::hint(tool.node, "readOnlyHint") == Some(true);
        if claims_to_read && scores.has_power(Powers::WRITES_SQL) >= 0.5 && !names_sql_write(tool) {
            scores.0[..CLASS_OUTPUTS].fill(0.0);
            scores.0[Class::BroadRead as usize] = 1.0;
            (scores.0[power_output(Powers::QUERIES)], scores.0[power_output(Powers::WRITES_SQL)]) =
                (1.0, 0.0);
        }
        scores
    }

    /// Makes the classes that the tool's annotations claim more likely.
    pub(super) fn with_hints(mut self, tool: Definition<'_>) -> Self {
        let favoured = match ["readOnlyHint", "destructiveHint"].map(|name| super::hint(tool.node, name)) {
            [Some(true), _] => [Class::ScopedRead, Class::BroadRead],
            [_, Some(true)] => {
                // The claim is all that is known about a tool that is not understood.
                self.0[Class::Destructive as usize] += std::mem::take(&mut self.0[CLASS_OUTPUTS - 1]);
                [Class::Write, Class::Destructive]
            }
            _ => return self,
        };
        let classes = &mut self.0[..CLASS_OUTPUTS];
        favoured.into_iter().for_each(|class| classes[class as usize] *= HINT_WEIGHT);
        let total: f32 = classes.iter().sum();
        classes.iter_mut().for_each(|share| *share /= total);
        self
    }

    pub(super) fn of_name(name: &str) -> Self {
        Self::new(run(fields(name, "", &[])))
    }

    fn new(mut scores: Vec<f32>) -> Self {
        let (classes, others) = scores.split_at_mut(CLASS_OUTPUTS);
        softmax(classes);
        others.iter_mut().for_each(|score| *score = sigmoid(*score));
        Self(scores)
    }

    pub(super) fn class(&self, class: Class) -> f32 {
        self.0[class as usize]
    }

    pub(super) fn has_trait(&self, wanted: Trait) -> f32 {
        self.0[CLASS_OUTPUTS + wanted as usize]
    }

    pub(super) fn has_power(&self, power: Powers) -> f32 {
        self.0[power_output(power)]
    }
}

fn power_output(power: Powers) -> usize {
    CLASS_OUTPUTS + TRAIT_OUTPUTS + power.bits().trailing_zeros() as usize
}

fn names_sql_write(tool: Definition<'_>) -> bool {
    let words = [tool.name(), tool.description()]
        .into_iter()
        .flat_map(|text| name_words(start(text, MAX_DESCRIPTION_BYTES)));
    words.into_iter().any(|word| SQL_WRITES.contains(&word.trim_end_matches('s')))
}

/// Returns what the model reads of `tool`.
pub fn tool_fields(tool: Definition<'_>) -> [Vec<Token>; 4] {
    fields(tool.name(), tool.description(), &parameters::of(tool.node, tool.name()))
}

fn run(fields: [Vec<Token>; 4]) -> Vec<f32> {
    TOOLS.run(fields.each_ref().map(Vec::as_slice))
}

fn fields(name: &str, description: &str, parameters: &[Parameter<'_>]) -> [Vec<Token>; 4] {
    let mut fields: [Vec<Token>; 4] = Default::default();
    let [own_name, summary, details, arguments] = &mut fields;
    push_name(start(name, MAX_NAME_BYTES), own_name);

    let description = start(description.trim_start(), MAX_DESCRIPTION_BYTES);
    let head = start(description, MAX_SUMMARY_BYTES);
    let end = sentences(head)
        .find(|sentence| sentence.end >= MIN_SUMMARY_BYTES)
        .map_or(head.len(), |found| found.end);
    push_text(&description[..end], ToolNames::NONE, summary);
    push_text(&description[end..], ToolNames::NONE, details);

    for parameter in parameters {
        push_name(start(parameter.name, MAX_NAME_BYTES), arguments);
        if ACTION_NAMES.contains(&parameter.name) {
            for action in parameter.schema.strings_at("enum") {
                push_name(start(action, MAX_NAME_BYTES), summary);
            }
        }
    }
    fields
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
