//! Works out what each tool can do from its name, its summary and its parameters.

mod class;
mod parameters;
mod sense;
mod traits;

use foldhash::HashMap;
use mcpwarrant_model::{Catalog, Class, Correction, Definition, Node, Part, Profile, Trait};
use rayon::prelude::*;

use crate::roles::Role;
pub use class::name_shows_harm;
pub(crate) use class::of_name as class_of_name;
use parameters::{Parameter, are_remote};
pub(crate) use sense::prepare;
use sense::{Sense, Words};

/// Only this many bytes of a description count as its summary. The rest is mostly about other tools.
const SUMMARY_BYTES: usize = 160;
/// Up to this many parameters, a linear search is faster than a hash lookup.
const LINEAR_SEARCH_LIMIT: usize = 12;

/// A tool definition, with what the tool can do.
pub struct Tool<'a> {
    pub definition: Definition<'a>,
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
    pub profile: Profile,
    pub powers: Powers,
    /// This is set if the tool's name or summary shows its class beyond doubt.
    pub named_class: Option<Class>,
    is_class_guessed: bool,
    /// The names of the parameters after the first few.
    names: foldhash::HashSet<&'a str>,
}

bitflags::bitflags! {
    /// The abilities that make a tool dangerous if an attacker controls its arguments.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Powers: u8 {
        const RUNS_CODE = 1;
        const WRITES_FILES = 1 << 1;
        const FETCHES = 1 << 2;
        const BROWSES = 1 << 3;
        const QUERIES = 1 << 4;
        const WRITES_SQL = 1 << 5;
        const SENDS = 1 << 6;
    }
}

/// Tells the analysis of one server's texts which words are names of tools.
pub trait KnownTools: Sync {
    /// Returns the tool that `name` refers to, and whether it belongs to another server.
    fn find(&self, name: &str) -> Option<(&Tool<'_>, bool)>;
}

/// The tools of a server that is analyzed with no other server beside it.
pub struct OwnTools<'a>(HashMap<&'a str, &'a Tool<'a>>);

impl<'a> OwnTools<'a> {
    pub fn new(tools: &'a [Tool<'a>]) -> Self {
        // If a name is repeated, its first definition counts.
        Self(tools.iter().rev().map(|tool| (tool.name, tool)).collect())
    }
}

impl KnownTools for OwnTools<'_> {
    fn find(&self, name: &str) -> Option<(&Tool<'_>, bool)> {
        Some((*self.0.get(name)?, false))
    }
}

/// No tool is known.
impl KnownTools for () {
    fn find(&self, _: &str) -> Option<(&Tool<'_>, bool)> {
        None
    }
}

impl Tool<'_> {
    /// Returns `None` if nothing in the definition shows what the tool does. `profile.class` is then only a default.
    pub fn known_class(&self) -> Option<Class> {
        (!self.is_class_guessed).then_some(self.profile.class)
    }

    /// Returns the name of the first parameter with `role` that accepts any text.
    pub fn free_text(&self, role: Role) -> Option<&str> {
        parameters::free_text(&self.parameters, role)
    }

    pub fn takes_local_path(&self) -> bool {
        self.parameters.iter().any(|found| found.role == Role::Path) && !are_remote(&self.parameters)
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.profile.traits.contains(&wanted)
    }

    pub(crate) fn takes(&self, name: &str) -> bool {
        self.parameters.iter().take(LINEAR_SEARCH_LIMIT).any(|parameter| parameter.name == name)
            || self.names.contains(name)
    }

    /// Returns the name, cut to a length that is cheap to split into words.
    pub(crate) fn short_name(&self) -> &str {
        &self.name[..self.name.floor_char_boundary(SUMMARY_BYTES)]
    }

    pub fn hint(&self, name: &str) -> Option<bool> {
        hint(self.definition.node, name)
    }
}

/// The words and parameters of a tool, from which it is classified.
struct Facts<'a> {
    node: &'a Node,
    name: Words,
    summary: Words,
    parameters: Vec<Parameter<'a>>,
}

impl Facts<'_> {
    fn mentions(&self, any: Sense) -> bool {
        self.name.has(any) || self.summary.has(any)
    }

    fn free_text(&self, role: Role) -> Option<&str> {
        parameters::free_text(&self.parameters, role)
    }
}

/// What most of a server's tools are about. This decides cases that one tool's words leave open.
#[derive(Clone, Copy)]
struct ServerKind {
    is_browser: bool,
    is_public: bool,
    /// Almost none of its tools write, so it probably does not act on an account of the user's.
    only_reads: bool,
    searches_web: bool,
    is_forum: bool,
}

/// Classifies the tools of one server, and then applies the `corrections` that the user's policy has for it.
pub fn classify_tools<'a, 'c>(
    catalog: &'a Catalog,
    corrections: impl IntoIterator<Item = &'c Correction>,
) -> Vec<Tool<'a>> {
    let corrections: HashMap<_, _> = corrections.into_iter().map(|found| (&*found.name, found)).collect();
    let mut tools = classify(catalog);
    for tool in &mut tools {
        let Some(Correction { class, traits, .. }) = corrections.get(tool.name) else { continue };
        if let Some(class) = *class {
            (tool.profile.class, tool.named_class, tool.is_class_guessed) = (class, Some(class), false);
            tool.powers &= match class {
                Class::ScopedRead => Powers::empty(),
                Class::BroadRead => Powers::FETCHES | Powers::BROWSES | Powers::QUERIES,
                Class::Write => !(Powers::RUNS_CODE | Powers::WRITES_SQL),
                Class::Destructive => Powers::all(),
            };
        }
        if let Some(traits) = traits {
            tool.profile.traits = Trait::ALL.into_iter().filter(|one| traits.contains(one)).collect();
        }
        tool.profile.reason = "the policy says so".to_owned();
    }
    tools
}

/// Yields every definition of `catalog`. The tools come first, each with its classification.
pub fn definitions<'a>(
    catalog: &'a Catalog,
    tools: &'a [Tool<'a>],
) -> impl Iterator<Item = (Definition<'a>, Option<&'a Tool<'a>>)> {
    let others = catalog.all_definitions().filter(|found| found.part != Part::Tool);
    tools.iter().map(|tool| (tool.definition, Some(tool))).chain(others.map(|found| (found, None)))
}

fn classify<'a>(catalog: &'a Catalog) -> Vec<Tool<'a>> {
    let definitions: Vec<_> = catalog.definitions(Part::Tool).collect();
    let facts: Vec<_> =
        definitions.par_iter().with_min_len(crate::BATCH_SIZE).map(|tool| facts(*tool)).collect();
    let share =
        |any: Sense| facts.iter().filter(|facts| facts.mentions(any)).count() * 100 / facts.len().max(1);
    let verbs: Vec<_> = facts.iter().filter_map(|facts| Some(facts.name.verb()?.0)).collect();
    let named = |any: Sense| verbs.iter().filter(|verb| verb.intersects(any)).count();
    let only_reads = named(Sense::WRITE | Sense::DELETE) * 7 <= facts.len();
    let searches_web = only_reads && share(Sense::WEB) >= 25 && share(Sense::OWN) < 40;
    let server = ServerKind {
        is_browser: named(Sense::INTERACT) * 12 >= facts.len() && named(Sense::FETCH) > 0,
        is_public: searches_web || (share(Sense::PUBLIC | Sense::WEB) > 50 && share(Sense::OWN) < 40),
        only_reads,
        searches_web,
        is_forum: share(Sense::FORUM) >= 10,
    };
    let classify = |(definition, facts): (Definition<'a>, Facts<'a>)| {
        let action = class::classify(&facts, server);
        let (traits, why) = traits::classify(&facts, &action, server);
        Tool {
            definition,
            name: definition.name(),
            profile: Profile { class: action.class, traits, reason: action.reason + &why },
            powers: action.powers,
            is_class_guessed: action.is_guess,
            named_class: class::certain_class(&facts),
            names: facts
                .parameters
                .iter()
                .skip(LINEAR_SEARCH_LIMIT)
                .map(|parameter| parameter.name)
                .collect(),
            parameters: facts.parameters,
        }
    };
    definitions.into_par_iter().zip(facts).with_min_len(crate::BATCH_SIZE).map(classify).collect()
}

fn facts(definition: Definition<'_>) -> Facts<'_> {
    let clip = |text: &'_ str| text.floor_char_boundary(SUMMARY_BYTES);
    let description = definition.description().trim_start();
    let head = &description[..clip(description)];
    // A heading or a label may come before the first real sentence.
    let end = crate::language::sentences(head)
        .find(|sentence| sentence.end >= 24)
        .map_or(head.len(), |found| found.end);
    Facts {
        node: definition.node,
        name: Words::of(&definition.name()[..clip(definition.name())]),
        summary: Words::of(&head[..end]),
        parameters: parameters::of(definition.node),
    }
}

fn hint(tool: &Node, name: &str) -> Option<bool> {
    tool.at(&["annotations", name])?.as_bool()
}
