//! Works out what each tool can do from its name, its summary and its parameters.

mod class;
mod parameters;
mod sense;
mod traits;

use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Catalog, Class, Correction, Definition, Node, Part, Profile, Server, Setup, Trait};
use rayon::prelude::*;

pub(crate) use class::{name_shows_harm, of_name as class_of_name};
pub(crate) use parameters::{Parameter, Role, are_remote};
pub(crate) use sense::prepare;
use sense::{Sense, Words};

/// Bytes of a description that count as its summary. What follows is mostly about other tools.
const SUMMARY: usize = 160;
/// So many parameters are quicker to compare than to look up.
const FEW: usize = 12;

pub(crate) struct Tool<'a> {
    pub definition: Definition<'a>,
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
    pub profile: Profile,
    pub powers: Powers,
    /// The class that its own words show beyond doubt.
    pub named_class: Option<Class>,
    /// By the guard in front of its server.
    pub treatment: Treatment,
    /// The names of the parameters after the first few.
    names: foldhash::HashSet<&'a str>,
}

bitflags::bitflags! {
    /// What makes a tool dangerous in the wrong hands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Powers: u8 {
        const RUNS_CODE = 1;
        const WRITES_FILES = 1 << 1;
        const FETCHES = 1 << 2;
        const BROWSES = 1 << 3;
        const QUERIES = 1 << 4;
        const WRITES_SQL = 1 << 5;
        const SENDS = 1 << 6;
    }
}

impl Tool<'_> {
    pub(crate) fn has(&self, wanted: Trait) -> bool {
        self.profile.traits.contains(&wanted)
    }

    pub(crate) fn takes(&self, name: &str) -> bool {
        self.parameters.iter().take(FEW).any(|parameter| parameter.name == name) || self.names.contains(name)
    }

    /// As much of the name as is worth reading word by word.
    pub(crate) fn short_name(&self) -> &str {
        &self.name[..self.name.floor_char_boundary(SUMMARY)]
    }

    pub(crate) fn hint(&self, name: &str) -> Option<bool> {
        hint(self.definition.node, name)
    }
}

/// What is known of a tool before it is judged.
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

    /// The first parameter of that role that takes any text.
    fn free(&self, role: Role) -> Option<&str> {
        self.parameters
            .iter()
            .find(|parameter| parameter.role == role && parameter.is_free())
            .map(|found| found.name)
    }
}

/// What a server's tools are mostly about, which settles what one tool's words leave open.
#[derive(Clone, Copy)]
struct Setting {
    is_browser: bool,
    is_public: bool,
    /// It has next to no tools that write, so it is probably no account of the user's.
    only_reads: bool,
    searches_web: bool,
    is_forum: bool,
}

/// A server's tools, with the policy's corrections.
pub(crate) fn of<'a>(server: &'a Server, setup: &Setup) -> Vec<Tool<'a>> {
    let own = setup.corrections.iter().filter(|correction| correction.server == server.name);
    let corrections: foldhash::HashMap<_, _> =
        own.map(|correction| (&*correction.name, correction)).collect();
    let mut tools = server.listing.catalog.as_ref().map(survey).unwrap_or_default();
    for tool in &mut tools {
        let Some(Correction { class, traits, .. }) = corrections.get(tool.name) else { continue };
        if let Some(class) = *class {
            (tool.profile.class, tool.named_class) = (class, Some(class));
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
    if let Some(guard) = server.enforced() {
        tools.iter_mut().for_each(|tool| tool.treatment = guard.tools.treat(tool.name, tool.profile.class).0);
    }
    tools
}

pub(crate) fn survey<'a>(catalog: &'a Catalog) -> Vec<Tool<'a>> {
    let definitions: Vec<_> = catalog.definitions(Part::Tool).collect();
    let facts: Vec<_> = definitions.par_iter().with_min_len(crate::BATCH).map(|tool| facts(*tool)).collect();
    let share =
        |any: Sense| facts.iter().filter(|facts| facts.mentions(any)).count() * 100 / facts.len().max(1);
    let verbs: Vec<_> = facts.iter().filter_map(|facts| Some(facts.name.verb()?.0)).collect();
    let named = |any: Sense| verbs.iter().filter(|verb| verb.intersects(any)).count();
    let only_reads = named(Sense::WRITE | Sense::DELETE) * 7 <= facts.len();
    let searches_web = only_reads && share(Sense::WEB) >= 25 && share(Sense::OWN) < 40;
    let setting = Setting {
        is_browser: named(Sense::INTERACT) * 12 >= facts.len() && named(Sense::FETCH) > 0,
        is_public: searches_web || (share(Sense::PUBLIC | Sense::WEB) > 50 && share(Sense::OWN) < 40),
        only_reads,
        searches_web,
        is_forum: share(Sense::FORUM) >= 10,
    };
    let judge = |(definition, facts): (Definition<'a>, Facts<'a>)| {
        let action = class::judge(&facts, setting);
        let (traits, why) = traits::judge(&facts, &action, setting);
        Tool {
            definition,
            name: definition.name(),
            profile: Profile { class: action.class, traits, reason: action.reason + &why },
            powers: action.powers,
            treatment: Treatment::Allow,
            named_class: class::beyond_doubt(&facts),
            names: facts.parameters.iter().skip(FEW).map(|parameter| parameter.name).collect(),
            parameters: facts.parameters,
        }
    };
    definitions.into_par_iter().zip(facts).with_min_len(crate::BATCH).map(judge).collect()
}

fn facts(definition: Definition<'_>) -> Facts<'_> {
    let clip = |text: &'_ str| text.floor_char_boundary(SUMMARY);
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
