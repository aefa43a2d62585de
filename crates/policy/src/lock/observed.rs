//! Describes a server as it is now, in the form that the lockfile uses.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use mcpwarrant_model::{
    Catalog, Connection, Definition, MachineValue, Package, Part, Profile, Redactor, Server, ServerId,
    Variable,
};
use mcpwarrant_redact::reference;
use mcpwarrant_redact::secret::{is_secret_name, name_words};
use serde_json::Value;

use super::portable::is_switch;
use super::{Download, Launch, LocalValues, PARTS, Pin, Pinned, Program, canonical, launch_changes};

/// At most this many definitions of one name are searched for a match. More would take quadratic time.
const MAX_COMPARED: usize = 16;

pub struct Observed<'a> {
    pub id: ServerId,
    pub server: &'a Server,
    pub name: String,
    pub file: Option<String>,
    /// The caller sets this for an entry that a user's config has for only one project.
    pub project: Option<String>,
    /// Whether the listing is complete, so that a definition that is absent has really been removed.
    pub is_whole: bool,
    pub(crate) catalog: ObservedCatalog<'a>,
    pub(crate) entry: LocalValues<'a>,
}

/// The definitions of a server as they are now. A guard has only these, and no entry.
pub struct ObservedCatalog<'a> {
    pub(super) listed: Option<&'a Catalog>,
    profiles: &'a [Profile],
    pub(crate) local: LocalValues<'a>,
}

pub(crate) struct CurrentDefinition<'a> {
    pub definition: Definition<'a>,
    pub profile: Option<&'a Profile>,
    pub value: Value,
}

pub(crate) enum Pair<'a, 'p> {
    Same(&'p Pinned),
    Changed(&'p Pinned, CurrentDefinition<'a>),
    Added(CurrentDefinition<'a>),
    Removed(&'p Pinned),
}

impl<'a> Observed<'a> {
    pub fn new(
        id: ServerId,
        server: &'a Server,
        file: Option<String>,
        profiles: &'a [Profile],
        redactor: &'a Redactor,
    ) -> Self {
        let local = LocalValues::new(
            server.machine_values(),
            redactor,
            matches!(server.connection, Connection::None),
        );
        Self {
            id,
            server,
            name: redactor.mask(&server.name),
            file,
            project: None,
            is_whole: true,
            catalog: ObservedCatalog { listed: server.listing.catalog.as_ref(), profiles, local },
            entry: LocalValues::of_entry(server, redactor),
        }
    }

    /// Makes a new pin. Unchanged parts keep the text of `old`, so that pinning on another machine changes no byte.
    pub(super) fn pin(&self, old: Option<&Pin>) -> Pin {
        let [instructions, tools, prompts, templates] = PARTS.map(|part| {
            let pairs = self.catalog.pairs(part, old.map_or(&[], |old| old.part(part)));
            let kept = pairs.into_iter().filter_map(|pair| match pair {
                Pair::Same(pinned) => Some(pinned.clone()),
                Pair::Changed(_, now) | Pair::Added(now) => Some(self.catalog.pinned(&now)),
                Pair::Removed(_) => None,
            });
            let mut kept: Vec<_> = kept.collect();
            kept.sort_by(|left, right| (&left.name, &left.digest).cmp(&(&right.name, &right.digest)));
            kept
        });
        let is_current = |old: &&Pin| {
            old.has_program() == self.server.program.is_some() && launch_changes(old, self).is_empty()
        };
        let unchanged = old.filter(is_current).and_then(|old| old.launch.as_ref());
        let launch = match (self.launch(|text| self.entry.portable(text)), unchanged) {
            (Some(new), Some(old)) if new.adds_nothing_to(old) => Some(old.clone()),
            (new, _) => new,
        };
        let launch = launch.map(|launch| {
            let kept = old.and_then(|old| old.launch.as_ref()).map(|old| &old.values);
            let stored = |(name, value): (String, &str)| {
                let kept =
                    kept.and_then(|kept| kept.get(&name)).filter(|kept| self.entry.setting_fits(kept, value));
                (name, kept.cloned().unwrap_or_else(|| self.entry.portable_setting(value)))
            };
            Launch { values: self.settings().into_iter().map(stored).collect(), ..launch }
        });
        let mut pin = Pin {
            name: self.name.clone(),
            file: self.file.clone(),
            project: self.project.clone(),
            approval: old.and_then(|old| old.approval.clone()),
            launch,
            scopes: self.scopes(),
            instructions,
            tools,
            prompts,
            templates,
        };
        old.into_iter().for_each(|old| pin.keep_approval_across_upgrade(old));
        pin
    }

    pub(crate) fn scopes(&self) -> Option<Vec<String>> {
        self.server.scopes.as_ref().map(|scopes| self.names(scopes.iter()))
    }

    /// Whether `pin` is from before values were recorded, and this server has some.
    pub fn has_values_unknown_to(&self, pin: &Pin) -> bool {
        pin.launch.as_ref().is_some_and(|launch| launch.values.is_empty()) && !self.settings().is_empty()
    }

    /// Returns the values of the variables and headers that are not secrets.
    pub(crate) fn settings(&self) -> BTreeMap<String, &str> {
        // The digest of a PIN would give it away.
        let is_secret =
            |name: &str| is_secret_name(name) || name_words(name).pop().is_some_and(|last| last == "pin");
        let settings = self.server.connection.settings().iter();
        // A reference to a variable or a file that holds the secret is not itself a secret.
        let names_a_place = |value: &str| {
            let is_variable = |found: &reference::Reference<'_>| {
                found.is_plain_variable() && found.range.len() == value.len()
            };
            let is_path = value.starts_with(['/', '~']) && value.contains('.');
            (is_path || reference::find(value).iter().any(is_variable))
                && self.entry.redactor.secret_ranges(value).is_empty()
        };
        let plain = settings.filter(|Variable { name, value }| {
            !is_secret(name) || is_switch(&value.text) || names_a_place(&value.text)
        });
        plain.map(|setting| (self.entry.redactor.mask(&setting.name), &*setting.value.text)).collect()
    }

    /// Returns the launch without `values`, or `None` for a saved catalog. `spell` rewrites each text that may contain
    /// a secret or a folder.
    pub(crate) fn launch(&self, spell: impl Fn(&str) -> String) -> Option<Launch> {
        let found = &self.server.launch;
        let download = |package: &Package| Download {
            ecosystem: package.ecosystem,
            name: spell(&package.name),
            spec: spell(&package.spec.text),
            version: package.version.as_deref().map(&spell),
            resolved: package.ran.clone(),
        };
        let shared = Launch {
            beside: found.beside.iter().map(|line| spell(line)).collect(),
            packages: self.server.packages().iter().map(download).collect(),
            registries: found.registries.iter().map(|registry| spell(&registry.text)).collect(),
            program: self
                .server
                .program
                .as_ref()
                .map(|own| Program { name: spell(&own.name), digest: own.digest.clone() }),
            ..Launch::default()
        };
        let set = self.server.connection.settings().iter().map(|setting| &setting.name);
        Some(match &self.server.connection {
            Connection::Command(command) => Launch {
                command: command.words.iter().map(|word| spell(&word.text)).collect(),
                cwd: command.cwd.as_ref().map(|cwd| spell(&cwd.text)),
                variables: self.names(set.chain(&command.forwarded).chain(&command.stored_names)),
                ..shared
            },
            Connection::Endpoint(endpoint) => Launch {
                url: Some(spell(&endpoint.url.text)),
                headers: self.names(set.chain(endpoint.headers_from_env.iter().map(|(header, ..)| header))),
                ..shared
            },
            Connection::Described(_) => shared,
            Connection::None => return None,
        })
    }

    fn names<'n>(&self, names: impl Iterator<Item = &'n String>) -> Vec<String> {
        Vec::from_iter(names.map(|name| self.entry.redactor.mask(name)).collect::<BTreeSet<_>>())
    }
}

impl<'a> ObservedCatalog<'a> {
    /// `catalog` was listed by a running server. `machine_values` are the values that belong to this machine.
    pub fn new(
        catalog: &'a Catalog,
        profiles: &'a [Profile],
        machine_values: &'a [MachineValue],
        redactor: &'a Redactor,
    ) -> Self {
        Self {
            listed: Some(catalog),
            profiles,
            local: LocalValues::new(machine_values.iter(), redactor, false),
        }
    }

    pub(crate) fn pinned(&self, now: &CurrentDefinition<'_>) -> Pinned {
        let definition = self.local.portable_value(&now.value);
        Pinned {
            name: self.name_of(now.definition),
            class: now.profile.map(|profile| profile.class),
            traits: now.profile.map(|profile| profile.traits.clone()).unwrap_or_default(),
            digest: canonical::digest(&definition),
            definition,
        }
    }

    /// Returns only the `name` field. A template without one is known by its URI, which may be specific to this
    /// machine.
    pub(super) fn name_of(&self, definition: Definition<'_>) -> String {
        self.local.redactor.mask(definition.node.str_at("name").unwrap_or_default())
    }

    /// Yields each definition with its index in its list.
    pub(super) fn current(&self, part: Part) -> impl Iterator<Item = (usize, CurrentDefinition<'a>)> {
        let definitions =
            self.listed.into_iter().flat_map(move |catalog| catalog.definitions(part)).enumerate();
        definitions.filter(|(_, found)| found.node.as_str() != Some("")).map(move |(index, definition)| {
            let profile = self.profiles.get(index).filter(|_| part == Part::Tool).map(Profile::stated);
            (
                index,
                CurrentDefinition {
                    definition,
                    profile,
                    value: canonical::of(definition.node, "", &self.local),
                },
            )
        })
    }

    /// Pairs each pinned definition with its current form.
    pub(crate) fn pairs<'p>(&self, part: Part, pinned: &'p [Pinned]) -> Vec<Pair<'a, 'p>> {
        let mut by_name: BTreeMap<String, (VecDeque<&Pinned>, Vec<CurrentDefinition<'a>>)> = BTreeMap::new();
        pinned.iter().for_each(|old| by_name.entry(old.name.clone()).or_default().0.push_back(old));
        for (_, current) in self.current(part) {
            by_name.entry(self.name_of(current.definition)).or_default().1.push(current);
        }

        let mut pairs = Vec::new();
        for (mut old, mut new) in by_name.into_values() {
            new.sort_by_cached_key(|now| self.pinned(now).digest);
            new.retain(|now| {
                let is_same = |old: &&Pinned| self.local.value_fits(&old.definition, &now.value);
                let same =
                    old.iter().take(MAX_COMPARED).position(is_same).and_then(|index| old.remove(index));
                pairs.extend(same.map(Pair::Same));
                same.is_none()
            });
            pairs.extend(new.into_iter().map(|now| match old.pop_front() {
                Some(old) => Pair::Changed(old, now),
                None => Pair::Added(now),
            }));
            pairs.extend(old.into_iter().map(Pair::Removed));
        }
        pairs
    }
}

impl Launch {
    /// Whether `old` can be kept. A matching launch is still rewritten if it names a release or hides a secret better.
    fn adds_nothing_to(&self, old: &Self) -> bool {
        let secrets = |launch: &Self| {
            let words = launch.command.iter().chain(&launch.url);
            words.map(|word| word.matches("⟦secret⟧").count()).sum::<usize>()
        };
        let words = |launch: &Self| [&launch.command[..], launch.url.as_slice(), &launch.beside].concat();
        let hides_more =
            words(self).iter().zip(&words(old)).any(|(new, old)| super::portable::hides_more(new, old));
        !hides_more
            && secrets(self) >= secrets(old)
            && self.packages.iter().zip(&old.packages).all(|(new, old)| {
                new.version.is_some() == old.version.is_some()
                    && (old.resolved.is_none() || new.version == old.version)
                    && (new.resolved.is_none() || old.resolved.is_some())
            })
    }
}
