//! Checks each definition that a server lists against its pin, the scanner's rules and the policy.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use mcpwarrant_analysis::{Assessment, Powers, Tool, assess_catalog, classify_tools, secrets};
use mcpwarrant_document::text::glob;
use mcpwarrant_document::{Syntax, limits};
use mcpwarrant_model::guard::{ToolRules, Treatment};
use mcpwarrant_model::{Class, Definition, Part, RuleId, SourceId, Trait};
use mcpwarrant_policy::{Lockfile, ObservedCatalog, Pin, Standing, secrets_worth_hiding};

use crate::Settings;
use crate::arguments::Parameters;
use crate::refusal::Refusal;
use crate::results::OutputSchema;

const HOW_TO_ACCEPT: &str = "Read the change with `mcpwarrant diff`, accept it with `mcpwarrant pin`, and run `mcpwarrant guard confirm`";

/// The result of checking one definition.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: String,
    /// The reason why it is hidden, if it is.
    pub refusal: Option<Refusal>,
    pub class: Class,
    pub traits: Vec<Trait>,
    pub powers: Powers,
    /// Whether it returns whole pages or files, in which even the structure may be a stranger's.
    pub returns_documents: bool,
    /// Whether the allow lists apply. They do not to a resource, unless it is a web page or a file.
    pub is_held_to_lists: bool,
    /// Whether it is a tool that only the server's own MCP App may call, and that no model is offered.
    pub is_app_only: bool,
    /// The policy key that makes each call need approval, if there is one.
    pub asks: Option<&'static str>,
    pub parameters: Arc<Parameters>,
    /// The input schema. It is kept only if it has arguments that HTTP headers must repeat.
    pub schema: Option<serde_json::Value>,
    pub output_schema: Option<OutputSchema>,
}

impl Entry {
    /// Makes the entry of something that the model only reads, and that is not a tool.
    pub(crate) fn for_reading(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            refusal: None,
            class: Class::ScopedRead,
            traits: Vec::new(),
            powers: Powers::empty(),
            returns_documents: true,
            is_held_to_lists: true,
            is_app_only: false,
            asks: None,
            parameters: <_>::default(),
            schema: None,
            output_schema: None,
        }
    }

    /// Applies the policy's `rules` to a definition. `pinned` is the class and the traits that a tool was pinned with.
    pub(crate) fn new(
        definition: &Definition<'_>,
        tool: Option<&Tool<'_>>,
        pinned: Option<&(Class, Vec<Trait>)>,
        rules: &ToolRules,
        settings: &Settings,
    ) -> Self {
        let name = definition.name();
        let Some(tool) = tool else { return Self::for_reading(name) };
        let (mut class, mut traits) = (tool.profile.class, tool.profile.traits.clone());
        // A new release of mcpwarrant must not give a tool more freedom than it had when it was reviewed.
        if let Some((pinned_class, pinned_traits)) = pinned
            && settings.corrections.iter().all(|known| known.name != name)
        {
            class = class.max(*pinned_class);
            traits = Trait::ALL
                .into_iter()
                .filter(|one| traits.contains(one) || pinned_traits.contains(one))
                .collect();
        }
        let (treatment, key) = rules.treat(name, class, tool.declares_destructive());
        let denial = (treatment == Treatment::Deny).then(|| {
            let next = format!(
                "If it is needed, the user can change {}, and run `mcpwarrant guard confirm`",
                settings.key(key)
            );
            Refusal::new("denied", format!("the policy forbids {}", label(definition)), next)
        });
        Self {
            refusal: denial,
            class,
            traits,
            powers: tool.powers,
            returns_documents: tool.powers.intersects(Powers::FETCHES | Powers::BROWSES | Powers::RUNS_CODE)
                || (tool.takes_path()
                    && class == Class::ScopedRead
                    && !name.contains("list")
                    && !name.contains("search")),
            is_app_only: is_app_only(definition),
            asks: (treatment == Treatment::Ask).then_some(key),
            parameters: Arc::new(Parameters::new(definition.node.get("inputSchema").cloned())),
            ..Self::for_reading(name)
        }
    }
}

#[derive(Default)]
pub(crate) struct List {
    pub entries: HashMap<String, Entry>,
    /// When the whole list was last seen. It is `None` if the list has changed since.
    pub seen: Option<Instant>,
    /// How many `list_changed` notifications the server has sent for it.
    pub notices: u64,
}

pub(crate) struct Catalog {
    lists: HashMap<Part, List>,
    tools: ToolRules,
    first_seen: Pin,
    /// The parts for which `first_seen` accepts no more definitions.
    closed: HashSet<Part>,
}

/// One page of a list, or the server's instructions.
pub(crate) struct Page<'a> {
    pub part: Part,
    /// The JSON of the array or the string.
    pub json: &'a str,
    pub is_first: bool,
    pub is_last: bool,
}

pub(crate) struct CheckedPage {
    /// It has one entry for each definition on the page.
    pub entries: Vec<Entry>,
    /// How many definitions were added to the first-seen pin, which stands in for a missing lockfile.
    pub remembered: usize,
}

impl Catalog {
    pub(crate) fn new(settings: &Settings) -> Self {
        let first_seen = settings.machine.first_seen.clone();
        let mut closed: HashSet<_> = Part::ALL.into_iter().filter(|part| first_seen.has(*part)).collect();
        closed.extend(first_seen.has(Part::Tool).then_some(Part::Instructions));
        Self { lists: HashMap::new(), tools: settings.rules.tools(), first_seen, closed }
    }

    /// Takes new rules. Every list must then be judged again.
    pub(crate) fn follow(&mut self, settings: &Settings) {
        self.tools = settings.rules.tools();
        self.lists.values_mut().for_each(|list| (list.seen, list.notices) = (None, list.notices + 1));
    }

    pub(crate) fn first_seen(&self) -> &Pin {
        &self.first_seen
    }

    pub(crate) fn close(&mut self, part: Part) {
        self.closed.insert(part);
    }

    pub(crate) fn list(&mut self, part: Part) -> &mut List {
        self.lists.entry(part).or_default()
    }

    pub(crate) fn judge(&mut self, page: &Page<'_>, settings: &Settings) -> Result<CheckedPage, Refusal> {
        let (part, machine) = (page.part, &settings.machine);
        let json = format!("{{\"{}\":{}}}", part.key(), page.json);
        let parsed = mcpwarrant_document::parse(&json, Syntax::Json)
            .map_err(|error| Refusal::unavailable(format!("its catalog is {}", error.reason)))?;
        let catalog = mcpwarrant_model::Catalog::new(SourceId(0), parsed.root.into());
        let definitions: Vec<_> = catalog.definitions(part).collect();
        if Part::LISTS.contains(&part) && definitions.len() > limits::ITEMS {
            let why = format!("it has more than the limit of {} {}s", limits::ITEMS, part.noun());
            return Err(Refusal::unavailable(why));
        }
        let corrections = settings.corrections.iter().filter(|known| known.server == settings.name);
        let tools = classify_tools(&catalog, corrections);
        let is_attack = |found: &Assessment<'_>| {
            found.intent.attack_threshold().is_some_and(|least| found.severity >= least)
        };
        let names: HashSet<_> = tools.iter().map(|tool| tool.name).collect();
        let attacks = assess_catalog(&catalog, &|name| names.contains(name)).into_iter().filter(is_attack);
        let poison: HashMap<_, _> =
            attacks.map(|found| (found.definition.node.span, found.intent.rule())).collect();
        let poison_in = |definition: &Definition<'_>| poison.get(&definition.node.span).copied();
        let leaked = secrets::values_to_mask(&secrets::find(&definitions), &json);
        let redactor = secrets_worth_hiding(&[&machine.secrets[..], &machine.credentials, &leaked].concat());
        let profiles: Vec<_> = tools.iter().map(|tool| tool.profile.clone()).collect();
        let now = ObservedCatalog::new(&catalog, &profiles, &machine.machine_values, &redactor);
        let is_clean: Vec<_> = definitions.iter().map(|definition| poison_in(definition).is_none()).collect();
        let remembered = self.remember(&now, page, &is_clean, settings)?;

        let standings =
            now.standings(part, settings.pins.as_deref().unwrap_or(std::slice::from_ref(&self.first_seen)));
        let entry = |(index, (definition, standing)): (usize, (&Definition<'_>, Standing))| {
            let tool = tools.get(index).filter(|_| part == Part::Tool);
            let pinned = if let Standing::Pinned(profile) = &standing { profile.as_ref() } else { None };
            let entry = Entry::new(definition, tool, pinned, &self.tools, settings);
            let written = |key| Some(&json[definition.node.get(key)?.span.range()]);
            Entry {
                refusal: objection(definition, &standing, poison_in(definition), settings).or(entry.refusal),
                output_schema: written("outputSchema").and_then(OutputSchema::of),
                schema: written("inputSchema")
                    .filter(|schema| schema.contains("x-mcp-header"))
                    .and_then(|schema| schema.parse().ok()),
                ..entry
            }
        };
        let mut entries: Vec<_> = definitions.iter().zip(standings).enumerate().map(entry).collect();
        // A call only gives a name, so if several definitions share one, refusing any of them refuses all.
        let refused: HashMap<_, _> =
            entries.iter().filter_map(|entry| Some((entry.name.clone(), entry.refusal.clone()?))).collect();
        entries.iter_mut().for_each(|entry| entry.refusal = refused.get(&entry.name).cloned());
        Ok(CheckedPage { entries, remembered })
    }

    /// Without a lockfile, pins the unpoisoned definitions of the first list that has any. Returns how many it added.
    fn remember(
        &mut self,
        now: &ObservedCatalog<'_>,
        page: &Page<'_>,
        is_clean: &[bool],
        settings: &Settings,
    ) -> Result<usize, Refusal> {
        // A list must not stay open to additions just because nobody asked for its last page.
        if page.is_first && self.first_seen.has(page.part) {
            self.close(page.part);
        }
        if settings.pins.is_some() || self.closed.contains(&page.part) {
            return Ok(0);
        }
        let standings = now.standings(page.part, std::slice::from_ref(&self.first_seen));
        let is_wanted = |index: usize| is_clean[index] && standings[index] == Standing::New;
        let count = (0..standings.len()).filter(|index| is_wanted(*index)).count();
        if count > 0 {
            let mut pin = self.first_seen.clone();
            pin.add(&settings.name, now, page.part, is_wanted);
            let kept = Lockfile::from(pin.clone())
                .to_readable_text()
                .map_err(|why| format!("it is {why}"))
                .and_then(|text| settings.machine.environment.remember(&text));
            kept.map_err(|why| {
                let cause = format!("its catalog cannot be stored: {why}");
                Refusal::new("unavailable", cause, "Pin it with `mcpwarrant pin`")
            })?;
            self.first_seen = pin;
        }
        if page.is_last && self.first_seen.has(page.part) {
            self.close(page.part);
        }
        Ok(count)
    }
}

fn is_app_only(definition: &Definition<'_>) -> bool {
    let callers = definition.node.get("_meta").and_then(|meta| meta.get("ui")?.get("visibility"));
    callers.is_some_and(|callers| matches!(callers.items(), [only] if only.as_str() == Some("app")))
}

/// Names a definition in a refusal. The model reads refusals, so a name that could be an instruction is left out.
fn label(definition: &Definition<'_>) -> String {
    let name = definition.name();
    let is_plain = name.len() <= 48 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain { definition.label() } else { format!("a {}", definition.part.noun()) }
}

fn objection(
    definition: &Definition<'_>,
    standing: &Standing,
    poison: Option<RuleId>,
    settings: &Settings,
) -> Option<Refusal> {
    let name = if definition.part == Part::Instructions { "instructions" } else { definition.name() };
    let is_in = |list: &[String]| list.iter().any(|pattern| glob(pattern, name));
    let (label, is_pinned) = (label(definition), matches!(standing, Standing::Pinned(_)));
    if let Some(rule) =
        poison.filter(|_| !(is_pinned && settings.pins.is_some() && is_in(&settings.rules.trust)))
    {
        // Quoting the poisoned text would pass it to the model through the error.
        let next = "Run `mcpwarrant scan --connect` to see why";
        return Some(Refusal::new("poisoned", format!("{label} looks poisoned ({rule})"), next));
    }
    let check = match standing {
        Standing::Pinned(_) => return None,
        _ if is_in(&settings.rules.unpinned) => return None,
        Standing::Changed => "changed",
        Standing::New => "unpinned",
    };
    let forget =
        format!("If you expect that, run `mcpwarrant guard forget {}` and restart the server", settings.name);
    let (cause, next) = match (&settings.pins, standing) {
        (Some(pins), _) if pins.is_empty() => (
            "the lockfile has no server of that name".to_owned(),
            "Review it, then run `mcpwarrant pin` and `mcpwarrant guard confirm`".to_owned(),
        ),
        (Some(_), Standing::Changed) => {
            (format!("{label} has changed since it was pinned"), HOW_TO_ACCEPT.to_owned())
        }
        (Some(_), _) => (
            format!("{label} is not in the lockfile"),
            format!(
                "{HOW_TO_ACCEPT}. If the server does not list it for `pin`, add it to {}",
                settings.key("unpinned")
            ),
        ),
        (None, Standing::Changed) => (format!("{label} has changed since the guard first saw it"), forget),
        (None, _) => (format!("{label} was not in the catalog that the guard first saw"), forget),
    };
    Some(Refusal::new(check, cause, next))
}
