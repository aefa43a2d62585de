//! Compares single definitions with pins, as a guard does during a session.

use std::collections::{BTreeSet, HashMap, HashSet};

use mcpwarrant_model::{Class, Part, Trait};

use super::{Lockfile, ObservedCatalog, PARTS, Pin, canonical};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It matches a pin. A tool comes with the class and the traits that it was pinned with.
    Pinned(Option<(Class, Vec<Trait>)>),
    Changed,
    New,
}

impl ObservedCatalog<'_> {
    /// Returns the standing of each definition of `part`, in order. A match in any of `pins` is enough.
    pub fn standings(&self, part: Part, pins: &[Pin]) -> Vec<Standing> {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        pins.iter()
            .flat_map(|pin| pin.part(part))
            .for_each(|pinned| by_name.entry(&*pinned.name).or_default().push(pinned));
        let definitions = self.listed.iter().flat_map(|catalog| catalog.definitions(part));
        let standing = |definition: mcpwarrant_model::Definition<'_>| {
            let Some(same_name) = by_name.get(&*self.name_of(definition)) else { return Standing::New };
            let value = canonical::of(definition.node, "", &self.local);
            let same = same_name.iter().find(|old| self.local.value_fits(&old.definition, &value));
            same.map_or(Standing::Changed, |same| {
                Standing::Pinned(same.class.map(|class| (class, same.traits.clone())))
            })
        };
        definitions.map(standing).collect()
    }
}

impl Pin {
    pub fn has(&self, part: Part) -> bool {
        !self.part(part).is_empty()
    }

    /// Whether each of its definitions is also in one of `others`.
    pub fn is_within(&self, others: &[Pin]) -> bool {
        PARTS.into_iter().all(|part| {
            let known: HashSet<_> =
                others.iter().flat_map(|other| other.part(part)).map(|pinned| &pinned.definition).collect();
            self.part(part).iter().all(|pinned| known.contains(&pinned.definition))
        })
    }

    /// Returns the environment variables for which its definitions have a placeholder.
    pub fn variables(&self) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for text in
            PARTS.into_iter().flat_map(|part| self.part(part)).map(|pinned| pinned.definition.to_string())
        {
            let names = text
                .split('⟦')
                .skip(1)
                .filter_map(|placeholder| placeholder.split(['⟧', '=', '#']).next())
                .flat_map(|names| names.split('|'));
            found.extend(names.filter_map(|name| name.strip_prefix('$')).map(str::to_owned));
        }
        found
    }

    /// Adds the definitions of `part` that `is_wanted` picks by their index.
    pub fn add(
        &mut self,
        server: &str,
        now: &ObservedCatalog<'_>,
        part: Part,
        is_wanted: impl Fn(usize) -> bool,
    ) {
        let new =
            now.current(part).filter(|(index, _)| is_wanted(*index)).map(|(_, current)| now.pinned(&current));
        self.name = now.local.redactor.mask(server);
        match part {
            Part::Instructions => self.instructions.extend(new),
            Part::Tool => self.tools.extend(new),
            Part::Prompt => self.prompts.extend(new),
            Part::Template => self.templates.extend(new),
            Part::Identity | Part::Resource => {}
        }
    }
}

impl From<Pin> for Lockfile {
    fn from(pin: Pin) -> Self {
        Self { servers: vec![pin], ..Self::default() }
    }
}
