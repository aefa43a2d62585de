//! Works out what a tool can do. The answer depends on its own definition and code, and never on the other tools.

mod conduct;
mod parameters;
mod patterns;
mod profile;
mod scores;

use foldhash::HashMap;
use mcpwarrant_model::{Catalog, Class, Code, Correction, Definition, Node, Part, Profile, Trait};
use rayon::prelude::*;

use crate::roles::Role;
use parameters::{Parameter, are_remote};
use scores::Scores;
pub use scores::tool_fields;

/// From this probability up, a class is beyond doubt.
const CERTAIN: f32 = 0.9;

/// A tool definition, with what the tool can do.
#[derive(Clone)]
pub struct Tool<'a> {
    pub definition: Definition<'a>,
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
    pub profile: Profile,
    pub powers: Powers,
    /// The powers that its code shows, and its definition does not.
    pub unstated_powers: Powers,
    /// The most harmful class that the tool has beyond doubt.
    pub certain_class: Class,
    is_corrected: bool,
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

impl Powers {
    /// Returns the least harmful class that a tool with these powers can have.
    fn least_class(self) -> Option<Class> {
        let classes = [
            (Self::RUNS_CODE | Self::WRITES_SQL, Class::Destructive),
            (Self::WRITES_FILES | Self::SENDS, Class::Write),
            (Self::all(), Class::BroadRead),
        ];
        classes.into_iter().find(|(powers, _)| self.intersects(*powers)).map(|(_, class)| class)
    }
}

impl<'a> Tool<'a> {
    fn new(definition: Definition<'a>) -> Self {
        let name = definition.name();
        let parameters = parameters::of(definition.node, name);
        let scores = Scores::of(definition, &parameters);
        let (destroys, writes) = (scores.class(Class::Destructive), scores.class(Class::Write));
        let (profile, powers) = profile::decide(definition, &scores.with_hints(definition), &parameters);
        let certain_class = match destroys + writes {
            _ if destroys >= CERTAIN || powers.least_class() == Some(Class::Destructive) => {
                Class::Destructive
            }
            CERTAIN.. => Class::Write,
            _ => Class::ScopedRead,
        };
        let unstated_powers = Powers::empty();
        Self {
            definition,
            name,
            parameters,
            profile,
            powers,
            unstated_powers,
            certain_class,
            is_corrected: false,
        }
    }

    fn correct(&mut self, correction: &Correction) {
        if let Some(class) = correction.class {
            (self.profile.class, self.certain_class, self.profile.is_guess) = (class, class, false);
            self.is_corrected = true;
            self.powers = self.powers.iter().filter(|power| power.least_class() <= Some(class)).collect();
        }
        if let Some(traits) = &correction.traits {
            self.profile.traits = Trait::ALL.into_iter().filter(|one| traits.contains(one)).collect();
        }
        self.profile.reason = "the policy says so".to_owned();
    }

    pub fn takes_path(&self) -> bool {
        self.parameters.iter().any(|found| found.role() == Role::Path)
    }

    pub fn takes_local_path(&self) -> bool {
        self.takes_path() && !are_remote(&self.parameters)
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.profile.traits.contains(&wanted)
    }

    pub fn hint(&self, name: &str) -> Option<bool> {
        hint(self.definition.node, name)
    }

    /// Whether the tool's own annotations say that it can destroy data. A class from the policy overrules them.
    pub fn declares_destructive(&self) -> bool {
        !self.is_corrected
            && self.hint("destructiveHint") == Some(true)
            && self.hint("readOnlyHint") != Some(true)
    }
}

/// Classifies the tools of one server, and then applies the `corrections` that the user's policy has for it.
pub fn classify_tools<'a, 'c>(
    catalog: &'a Catalog,
    corrections: impl IntoIterator<Item = &'c Correction>,
) -> Vec<Tool<'a>> {
    classify_tools_with_code(catalog, None, corrections)
}

/// Like [`classify_tools`], but what the server's `code` does overrules the definitions. The policy overrules both.
pub fn classify_tools_with_code<'a, 'c>(
    catalog: &'a Catalog,
    code: Option<&Code>,
    corrections: impl IntoIterator<Item = &'c Correction>,
) -> Vec<Tool<'a>> {
    let corrections: HashMap<_, _> = corrections.into_iter().map(|found| (&*found.name, found)).collect();
    let classify = |definition| {
        let mut tool = Tool::new(definition);
        let mut by_code = code.and_then(|code| conduct::corrected(&tool, code));
        if let Some(correction) = corrections.get(tool.name) {
            by_code.iter_mut().chain([&mut tool]).for_each(|tool| tool.correct(correction));
        }
        let Some(mut by_code) = by_code else { return tool };
        by_code.unstated_powers = by_code.powers - tool.powers;
        by_code.profile.before_code = Some(Box::new(tool.profile));
        by_code
    };
    let definitions = Vec::from_iter(catalog.definitions(Part::Tool));
    definitions.into_par_iter().with_min_len(crate::BATCH_SIZE).map(classify).collect()
}

/// Whether a tool that is known only by its name may run code, write files or delete.
pub fn name_shows_harm(name: &str) -> bool {
    let scores = Scores::of_name(name);
    scores.class(Class::Destructive) + scores.has_power(Powers::WRITES_FILES) >= profile::MIN_DESTRUCTIVE
}

fn hint(tool: &Node, name: &str) -> Option<bool> {
    tool.at(&["annotations", name])?.as_bool()
}
