//! Judges each definition that a server lists: against its pin, the scanner's rules and the policy.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use mcpwarrant_analysis::{Assessment, OwnTools, assess_catalog, classify_tools, secrets};
use mcpwarrant_document::text::glob;
use mcpwarrant_document::{Syntax, limits};
use mcpwarrant_model::guard::{ToolRules, Treatment};
use mcpwarrant_model::{Class, Definition, Part, RuleId, SourceId, Trait};
use mcpwarrant_policy::{Lockfile, ObservedCatalog, Pin, Standing, secrets_worth_hiding};

use crate::Settings;
use crate::refusal::Refusal;
use crate::results::OutputSchema;

const REVIEW: &str =
    "Read the change with `mcpwarrant diff`, accept it with `mcpwarrant pin`, and restart the server";

/// What is known of one definition.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: String,
    /// Why it is hidden.
    pub refusal: Option<Refusal>,
    pub class: Class,
    pub traits: Vec<Trait>,
    /// Whether it is a tool that only the server's own page may call, and that no model is offered.
    pub is_for_page: bool,
    /// The policy's key, if each call needs approval.
    pub asks: Option<&'static str>,
    /// Kept only if it has arguments repeated in headers.
    pub schema: Option<serde_json::Value>,
    pub output_schema: Option<OutputSchema>,
}

#[derive(Default)]
pub(crate) struct List {
    pub entries: HashMap<String, Entry>,
    /// When it was last seen whole, unless it has changed since.
    pub seen: Option<Instant>,
    /// How often the server has said that it changed.
    pub notices: u64,
}

pub(crate) struct Catalog {
    lists: HashMap<Part, List>,
    tools: ToolRules,
    first_seen: Pin,
    /// The parts of which `first_seen` takes no more.
    closed: HashSet<Part>,
}

/// One page of a list, or the instructions.
pub(crate) struct Page<'a> {
    pub part: Part,
    /// The JSON of the array or the string.
    pub json: &'a str,
    pub is_first: bool,
    pub is_last: bool,
}

pub(crate) struct Judged {
    /// For each definition of the page.
    pub entries: Vec<Entry>,
    /// How many were taken as the pin, since there is none.
    pub remembered: usize,
}

impl Catalog {
    pub(crate) fn new(settings: &Settings) -> Self {
        let first_seen = settings.machine.first_seen.clone();
        let mut closed: HashSet<_> = Part::ALL.into_iter().filter(|part| first_seen.has(*part)).collect();
        closed.extend(first_seen.has(Part::Tool).then_some(Part::Instructions));
        Self { lists: HashMap::new(), tools: settings.rules.tools(), first_seen, closed }
    }

    pub(crate) fn close(&mut self, part: Part) {
        self.closed.insert(part);
    }

    pub(crate) fn list(&mut self, part: Part) -> &mut List {
        self.lists.entry(part).or_default()
    }

    pub(crate) fn judge(&mut self, page: &Page<'_>, settings: &Settings) -> Result<Judged, Refusal> {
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
        let attacks = assess_catalog(&catalog, &tools, &OwnTools::new(&tools)).into_iter().filter(is_attack);
        let poison: HashMap<_, _> =
            attacks.map(|found| (found.definition.node.span, found.intent.rule())).collect();
        let poison_in = |definition: &Definition<'_>| poison.get(&definition.node.span).copied();
        let leaked = secrets::values_to_mask(&secrets::find(&definitions), &json);
        let redactor = secrets_worth_hiding(&[&machine.secrets[..], &machine.credentials, &leaked].concat());
        let profiles: Vec<_> = tools.into_iter().map(|tool| tool.profile).collect();
        let now = ObservedCatalog::new(&catalog, &profiles, &machine.locals, &redactor);
        let is_clean: Vec<_> = definitions.iter().map(|definition| poison_in(definition).is_none()).collect();
        let remembered = self.remember(&now, page, &is_clean, settings)?;

        let standings =
            now.standings(part, settings.pins.as_deref().unwrap_or(std::slice::from_ref(&self.first_seen)));
        let entry = |(index, (definition, standing)): (usize, (&Definition<'_>, Standing))| {
            let name = definition.name();
            let present = profiles.get(index).filter(|_| part == Part::Tool);
            // A class depends on the tools around it, so one that is added must not change what was reviewed.
            let (class, traits) = match (&standing, present) {
                (Standing::Pinned(Some(pinned)), _)
                    if settings.corrections.iter().all(|known| known.name != name) =>
                {
                    pinned.clone()
                }
                (_, Some(present)) => (present.class, present.traits.clone()),
                (_, None) => (Class::ScopedRead, Vec::new()),
            };
            let (treatment, key) =
                if part == Part::Tool { self.tools.treat(name, class) } else { (Treatment::Allow, "") };
            let denial = (treatment == Treatment::Deny).then(|| {
                Refusal::new(
                    "denied",
                    format!("the policy forbids {}", label(definition)),
                    format!("If it is needed, change {}", settings.key(key)),
                )
            });
            let written = |key| Some(&json[definition.node.get(key)?.span.range()]);
            Entry {
                name: name.to_owned(),
                refusal: objection(definition, &standing, poison_in(definition), settings).or(denial),
                class,
                traits,
                is_for_page: is_for_page(definition),
                asks: (treatment == Treatment::Ask).then_some(key),
                output_schema: written("outputSchema").and_then(OutputSchema::of),
                schema: written("inputSchema")
                    .filter(|schema| schema.contains("x-mcp-header"))
                    .and_then(|schema| schema.parse().ok()),
            }
        };
        let mut entries: Vec<_> = definitions.iter().zip(standings).enumerate().map(entry).collect();
        // A call names a tool and no more, so a name is as bad as its worst definition.
        let refused: HashMap<_, _> =
            entries.iter().filter_map(|entry| Some((entry.name.clone(), entry.refusal.clone()?))).collect();
        entries.iter_mut().for_each(|entry| entry.refusal = refused.get(&entry.name).cloned());
        Ok(Judged { entries, remembered })
    }

    /// With no lockfile, the clean definitions of the first list that has any are the pin.
    fn remember(
        &mut self,
        now: &ObservedCatalog<'_>,
        page: &Page<'_>,
        is_clean: &[bool],
        settings: &Settings,
    ) -> Result<usize, Refusal> {
        // A list whose last page nobody asks for must not stay open to additions.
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
                .and_then(|text| settings.machine.surroundings.remember(&text));
            kept.map_err(|why| {
                Refusal::new(
                    "unavailable",
                    format!("its catalog cannot be remembered: {why}"),
                    "Pin it with `mcpwarrant pin`",
                )
            })?;
            self.first_seen = pin;
        }
        if page.is_last && self.first_seen.has(page.part) {
            self.close(page.part);
        }
        Ok(count)
    }
}

fn is_for_page(definition: &Definition<'_>) -> bool {
    let callers = definition.node.get("_meta").and_then(|meta| meta.get("ui")?.get("visibility"));
    callers.is_some_and(|callers| matches!(callers.items(), [only] if only.as_str() == Some("app")))
}

/// A refusal reaches the model, and a name can be an order.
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
        // The words themselves would reach the model through the error.
        return Some(Refusal::new(
            "poisoned",
            format!("{label} looks poisoned ({rule})"),
            "See why with `mcpwarrant scan --connect`",
        ));
    }
    let check = match standing {
        Standing::Pinned(_) => return None,
        _ if is_in(&settings.rules.unpinned) => return None,
        Standing::Changed => "changed",
        Standing::New => "unpinned",
    };
    let forget =
        format!("If you expect that, run `mcpwarrant guard forget {}` and restart the server", settings.name);
    Some(match (&settings.pins, check) {
        (Some(pins), _) if pins.is_empty() => Refusal::new(
            check,
            "the lockfile has no server of that name",
            "Review it, run `mcpwarrant pin`, and restart the server",
        ),
        (Some(_), "changed") => {
            Refusal::new(check, format!("{label} has changed since it was pinned"), REVIEW)
        }
        (Some(_), _) => Refusal::new(
            check,
            format!("{label} is not in the lockfile"),
            format!("{REVIEW}. If `pin` is not offered it, add it to {}", settings.key("unpinned")),
        ),
        (None, "changed") => {
            Refusal::new(check, format!("{label} has changed since the guard first saw it"), forget)
        }
        (None, _) => {
            Refusal::new(check, format!("{label} was not in the catalog that the guard first saw"), forget)
        }
    })
}
