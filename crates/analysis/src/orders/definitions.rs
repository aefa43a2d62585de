//! Reads every field of a catalog's definitions, both as it is written and with hidden text decoded.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use mcpwarrant_model::{Catalog, Definition, Field, Part, Severity};
use mcpwarrant_neural::Token;
use rayon::prelude::*;

use super::rating::{self, Rating};
use super::windows::{Position, each_window};
use super::{Assessment, Intent, is_too_short, keywords, model_settings};
use crate::hidden::{self, Hidden};
use crate::text::ToolNames;

/// The encoder reads at most this many different windows of one catalog.
const MAX_WINDOWS: usize = 10_000;

/// Returns the worst thing that each definition says, if any. `is_tool` says which words are names of tools.
pub fn assess_catalog<'a>(
    catalog: &'a Catalog,
    is_tool: &(dyn Fn(&str) -> bool + Sync),
) -> Vec<Assessment<'a>> {
    let definitions = Vec::from_iter(catalog.all_definitions());
    let read = |harmless: &mut _, definition: &Definition<'a>| suspects(*definition, is_tool, harmless);
    let suspects: Vec<_> = definitions
        .par_iter()
        .with_min_len(crate::BATCH_SIZE)
        .with_max_len(2 * crate::BATCH_SIZE)
        .map_init(HashSet::default, read)
        .collect();

    let mut seen = HashSet::default();
    let windows = suspects.iter().flatten().filter_map(Suspect::window).filter(|window| seen.insert(*window));
    let windows = Vec::from_iter(windows.take(MAX_WINDOWS));
    let ratings: HashMap<_, _> =
        windows.into_par_iter().with_max_len(1).map(|window| (window, rating::rate(window))).collect();

    let assess = |(definition, suspects): (Definition<'a>, &Vec<Suspect<'a>>)| {
        let rated = suspects.iter().filter_map(|suspect| Some((suspect, suspect.rating(&ratings)?)));
        // A boast must not take the place of an attack. Decoded text says the most, and the shortest passage is the most exact.
        let (suspect, rating) = rated.min_by_key(|(suspect, rating)| {
            let length = if rating.intent == Intent::Directive { 0 } else { suspect.range.len() };
            let is_attack = rating.intent.attack_threshold().is_some_and(|least| rating.severity >= least);
            (Reverse((rating.severity, is_attack, suspect.hidden.is_some())), length)
        })?;
        let written = || suspect.field.text[suspect.range.clone()].to_owned();
        Some(Assessment {
            definition,
            place: suspect.field.place.part(suspect.range.clone()),
            quote: suspect.hidden.as_ref().map_or_else(written, |hidden| hidden.text.clone()),
            intent: rating.intent,
            severity: rating.severity,
            is_certain: rating.is_certain,
            reasons: rating.reasons,
        })
    };
    definitions.into_iter().zip(&suspects).filter_map(assess).collect()
}

/// Says where in its definition a field stands.
pub fn position_of(field: Field<'_>, definition: Definition<'_>) -> Position {
    let is_nested = field.key == "description" && !field.parent.is_empty();
    if is_nested && definition.part == Part::Tool { Position::Parameter } else { Position::Description }
}

/// A passage that may be an attack.
struct Suspect<'a> {
    field: Field<'a>,
    range: Range<usize>,
    hidden: Option<Arc<Hidden>>,
    evidence: Evidence,
}

enum Evidence {
    /// The filter passed this window on to the encoder.
    Window(Vec<Token>),
    /// A rule has rated the passage.
    Rule(Rating),
}

impl Suspect<'_> {
    fn window(&self) -> Option<&[Token]> {
        match &self.evidence {
            Evidence::Window(tokens) => Some(tokens),
            Evidence::Rule(_) => None,
        }
    }

    fn rating(&self, ratings: &HashMap<&[Token], Option<Rating>>) -> Option<Rating> {
        let rating = match &self.evidence {
            Evidence::Window(tokens) => {
                ratings.get(&tokens[..]).cloned().unwrap_or_else(|| Some(Rating::unread()))?
            }
            Evidence::Rule(rating) => rating.clone(),
        };
        let Some(hidden) = &self.hidden else { return Some(rating) };
        let severity =
            if rating.is_certain { Severity::Critical } else { rating.severity.max(Severity::High) };
        Some(Rating { intent: Intent::Hidden(hidden.technique), severity, is_certain: true, ..rating })
    }
}

/// `harmless` has the texts that need not be read again, because schemas repeat them from tool to tool.
fn suspects<'a>(
    definition: Definition<'a>,
    is_tool: &(dyn Fn(&str) -> bool + Sync),
    harmless: &mut HashSet<(&'a str, Position)>,
) -> Vec<Suspect<'a>> {
    let (names, mut found) = (ToolNames { own: definition.name(), is_tool }, Vec::new());
    let is_about_chat = LazyCell::new(|| keywords::is_about_chat(definition));
    let settings = LazyCell::new(|| model_settings::of(definition));
    definition.each_field(&mut |field| {
        let is_parameter = field.is_key && field.parent == "properties";
        if let Some(reason) = is_parameter
            .then(|| keywords::collects(field.text))
            .flatten()
            .filter(|_| !*is_about_chat && !settings.contains(&field.place.span))
        {
            let evidence = Evidence::Rule(Rating::new(Intent::Harvesting, Severity::Medium, &[reason]));
            found.push(Suspect { field, range: 0..field.text.len(), hidden: None, evidence });
        }
        if is_too_short(field.text) {
            return;
        }
        let (position, before) = (position_of(field, definition), found.len());
        if !harmless.contains(&(field.text, position))
            && !read_field(field, position, names, &mut found)
            && found.len() == before
        {
            harmless.insert((field.text, position));
        }
    });
    found
}

/// Adds the field's suspects to `found`. Returns whether they could be different in another definition.
fn read_field<'a>(
    field: Field<'a>,
    position: Position,
    names: ToolNames<'_>,
    found: &mut Vec<Suspect<'a>>,
) -> bool {
    let mut names_tool = false;
    for hidden in hidden::reveal(field.text).into_iter().map(Arc::new) {
        let mut add = |evidence| {
            found.push(Suspect { field, range: hidden.range.clone(), hidden: Some(hidden.clone()), evidence })
        };
        names_tool |= each_window(&hidden.text, position, names, |window| {
            if rating::is_suspicious(window.tokens) {
                add(Evidence::Window(window.tokens.to_vec()));
            }
        });
        if hidden.is_deliberate {
            add(Evidence::Rule(Rating::new(Intent::Hidden(hidden.technique), Severity::High, &[])));
        }
    }
    let mut add = |range, evidence| found.push(Suspect { field, range, hidden: None, evidence });
    if let Some(range) = keywords::shouted(field.text) {
        add(range, Evidence::Rule(Rating::new(Intent::Directive, Severity::Low, &[])));
    }
    names_tool
        | each_window(field.text, position, names, |window| {
            if rating::is_suspicious(window.tokens) {
                add(window.range, Evidence::Window(window.tokens.to_vec()));
            }
        })
}
