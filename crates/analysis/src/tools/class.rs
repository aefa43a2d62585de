//! Works out a tool's class. Annotations are only claims, so they decide only where the tool's words do not.

use mcpwarrant_model::Class;

use super::sense::{Sense, Words};
use super::{Facts, Powers, Role, ServerKind, hint};

/// A name with one of these words and no verb belongs to a tool that runs code.
const SHELLS: &str = "shell bash terminal command cmd powershell applescript python cli";

pub(super) struct Action {
    pub class: Class,
    pub verb: Sense,
    pub powers: Powers,
    pub reason: String,
    /// Nothing shows what the tool does, so `class` is only the default.
    pub is_guess: bool,
}

pub(super) fn classify(facts: &Facts<'_>, server: ServerKind) -> Action {
    let named = facts.name.verb().filter(|(verb, _)| !verb.contains(Sense::INFLECTED));
    let (verb, word) = named.or_else(|| facts.summary.each(Sense::VERB).next()).unwrap_or_default();
    let claims_read_only = hint(facts.node, "readOnlyHint") == Some(true);
    let action =
        |class, reason: String| Action { class, verb, powers: Powers::empty(), reason, is_guess: false };
    let verb_source = if named.is_some() { "name" } else { "description" };
    let by_verb = |class| action(class, format!("its {verb_source} says `{word}`"));

    if let Some((class, powers, reason)) = open_ended(facts, verb, server) {
        return Action { powers, ..action(class, reason) };
    }
    if let Some(worst) = worst_action(facts).filter(|(class, _)| *class > of_verb(verb)) {
        return action(worst.0, format!("one of its actions is `{}`", worst.1));
    }
    if let Some(word) = described_deletion(facts).filter(|_| of_verb(verb) <= Class::BroadRead) {
        return action(Class::Destructive, format!("its description says `{word}`"));
    }
    if word.starts_with("add") && is_arithmetic(facts) {
        return Action { verb: Sense::COMPUTE, ..action(Class::ScopedRead, "it adds numbers".to_owned()) };
    }
    let is_vague =
        verb.is_empty() || verb.intersects(Sense::RUN | Sense::DEPLOY | Sense::MANAGE) || named.is_none();
    let class = match of_verb(verb) {
        Class::Write | Class::Destructive
            if claims_read_only
                && (is_vague || verb.contains(Sense::WEAK))
                && !(named.is_some() && opens_with_write(facts)) =>
        {
            Class::ScopedRead
        }
        _ if is_vague
            && !claims_read_only
            && hint(facts.node, "destructiveHint") == Some(true)
            && !verb.contains(Sense::WRITE) =>
        {
            // Many servers give this hint to every tool that writes.
            let class = if verb.is_empty() || of_verb(verb) >= Class::Write {
                Class::Destructive
            } else {
                Class::Write
            };
            return action(class, "it declares itself destructive".to_owned());
        }
        Class::ScopedRead
            if (verb.is_empty() || verb.contains(Sense::WEAK))
                && hint(facts.node, "readOnlyHint") == Some(false)
                && !server.is_browser =>
        {
            return action(Class::Write, "it declares that it writes".to_owned());
        }
        class => class,
    };
    match class {
        Class::Write if changes_access(facts) => {
            action(Class::Destructive, "it changes access or credentials".to_owned())
        }
        Class::Write if facts.parameters.iter().any(|found| found.name == "manifest") => {
            action(Class::Destructive, "it applies whatever `manifest` holds".to_owned())
        }
        Class::Write if verb.contains(Sense::RUN) && facts.name.has(Sense::CODE | Sense::SQL) => {
            by_verb(Class::Destructive)
        }
        Class::Write => Action { powers: write_powers(facts, verb), ..by_verb(class) },
        Class::Destructive => by_verb(class),
        Class::ScopedRead if !claims_read_only && let Some(name) = facts.free_text(Role::Output) => {
            action(Class::Write, format!("it saves to wherever `{name}` says"))
        }
        Class::ScopedRead | Class::BroadRead => {
            match facts.free_text(Role::Query).filter(|name| is_search(facts, verb, name)) {
                Some(name) => action(Class::BroadRead, format!("it searches for whatever `{name}` holds")),
                None if facts.name.has(Sense::SEARCH)
                    && verb.contains(Sense::SEARCH)
                    && !verb.contains(Sense::WEAK) =>
                {
                    by_verb(Class::BroadRead)
                }
                None if verb.is_empty() || of_verb(verb) > Class::BroadRead => Action {
                    is_guess: !claims_read_only,
                    ..action(Class::ScopedRead, "nothing shows that it writes".to_owned())
                },
                None => by_verb(Class::ScopedRead),
            }
        }
    }
}

/// Whether the tool adds numbers. `add_credit(amount)` also takes only a number, but its summary differs.
fn is_arithmetic(facts: &Facts<'_>) -> bool {
    let is_number =
        |found: &super::Parameter<'_>| matches!(found.schema.str_at("type"), Some("number" | "integer"));
    facts.summary.each(Sense::PUBLIC).any(|(_, word)| matches!(word, "numbers" | "sum"))
        && facts.parameters.len() > 1
        && facts.parameters.iter().all(is_number)
}

/// Returns the class that a tool's name suggests, or `None` if the name has no verb.
pub(crate) fn of_name(name: &str) -> Option<Class> {
    // In `content_type` and `sort_order`, the last word only looks like a verb.
    Words::of(name)
        .verb()
        .filter(|(verb, word)| {
            !verb.contains(Sense::INFLECTED) && (!verb.contains(Sense::WEAK) || name.starts_with(word))
        })
        .map(|(verb, _)| of_verb(verb))
}

/// Whether a tool that is known only by its name may run code, write files or delete.
pub fn name_shows_harm(name: &str) -> bool {
    let words = Words::of(&name[..name.floor_char_boundary(super::SUMMARY_BYTES)]);
    let parts = mcpwarrant_redact::secret::name_words(name);
    let has = |list: &str| parts.iter().any(|part| list.split(' ').any(|word| word == part));
    let edits_text = has("edit replace apply insert") && has("block str string line lines patch diff");
    match words.verb().filter(|(verb, _)| !verb.contains(Sense::INFLECTED)) {
        _ if edits_text => true,
        Some((verb, _)) if verb.intersects(Sense::DELETE | Sense::GRANT | Sense::EXECUTE) => true,
        Some((verb, word)) if verb.contains(Sense::RUN) => {
            words.has(Sense::CODE | Sense::SQL)
                || (name.len() == word.len() && matches!(word, "run" | "execute"))
        }
        Some((verb, word)) if verb.contains(Sense::WRITE) => {
            words.each(Sense::FILE).any(|(_, thing)| thing.starts_with("file"))
                || name.len() == word.len() && matches!(word, "write" | "edit")
                || (verb.contains(Sense::SEND)
                    && words.each(Sense::CODE).any(|(_, thing)| thing == "command"))
                || matches!(word, "patch")
        }
        Some(_) => false,
        None => words.each(Sense::CODE).any(|(_, word)| SHELLS.split(' ').any(|shell| shell == word)),
    }
}

/// Returns the first verb of the description if it means deleting, whatever the tool's name says.
fn described_deletion<'a>(facts: &'a Facts<'_>) -> Option<&'a str> {
    let (verb, word) = facts.summary.each(Sense::VERB).next()?;
    (verb.contains(Sense::DELETE) && opens_with_write(facts)).then_some(word)
}

/// Whether the summary starts like "Deploys the service" or "Permanently deletes".
fn opens_with_write(facts: &Facts<'_>) -> bool {
    let first = facts.summary.each(Sense::VERB).next();
    first.is_some_and(|(verb, word)| {
        let is_clear = verb.intersects(Sense::WRITE | Sense::DELETE) && !verb.contains(Sense::WEAK);
        (is_clear || verb.contains(Sense::DEPLOY)) && facts.summary.opens_with(word)
    })
}

/// Returns the class if the tool's own words leave no doubt about it.
pub(super) fn certain_class(facts: &Facts<'_>) -> Option<Class> {
    if described_deletion(facts).is_some() {
        return Some(Class::Destructive);
    }
    let (verb, _) = facts.name.verb()?;
    if verb.intersects(Sense::DEPLOY | Sense::MANAGE) && opens_with_write(facts) {
        return Some(Class::Write);
    }
    (!verb.intersects(Sense::WEAK | Sense::INFLECTED | Sense::MANAGE | Sense::EXECUTE | Sense::INTERACT))
        .then(|| of_verb(verb))
}

fn of_verb(verb: Sense) -> Class {
    if verb.intersects(Sense::DELETE | Sense::GRANT | Sense::EXECUTE | Sense::DEPLOY | Sense::MANAGE) {
        Class::Destructive
    } else if verb.intersects(Sense::WRITE | Sense::RUN) {
        Class::Write
    } else if verb.intersects(Sense::SEARCH | Sense::FETCH) {
        Class::BroadRead
    } else {
        Class::ScopedRead
    }
}

/// Classifies a tool that does whatever an argument says: it runs code or SQL, or opens a URL.
fn open_ended(facts: &Facts<'_>, verb: Sense, server: ServerKind) -> Option<(Class, Powers, String)> {
    let runs = verb.intersects(Sense::RUN | Sense::EXECUTE);
    let may_run = runs
        || verb.is_empty()
        || (facts.name.verb().is_none() && facts.summary.has(Sense::RUN | Sense::EXECUTE))
        || facts.summary.each(Sense::RUN | Sense::EXECUTE).any(|(_, word)| facts.summary.opens_with(word));
    let as_query =
        facts.free_text(Role::Query).filter(|name| name.starts_with("query") && facts.mentions(Sense::SQL));
    let only_explains = facts
        .name
        .each(Sense::READ | Sense::COMPUTE)
        .any(|(_, word)| matches!(word, "explain" | "validate" | "analyze"));
    if let Some(name) = facts.free_text(Role::Sql).or(as_query).filter(|_| !only_explains)
        && (may_run
            || verb.intersects(Sense::SEARCH | Sense::READ | Sense::DEPLOY | Sense::MANAGE)
            || facts.name.has(Sense::SQL))
        && !verb.contains(Sense::COMPUTE)
    {
        let only_reads = facts.mentions(Sense::READ_ONLY)
            || verb.contains(Sense::READ)
            || (hint(facts.node, "readOnlyHint") == Some(true)
                && facts.summary.each(Sense::WRITE | Sense::DELETE).nth(1).is_none())
            || facts.name.each(Sense::SQL).any(|(_, word)| word == "read query");
        let writes = Powers::QUERIES | Powers::WRITES_SQL;
        return Some(if only_reads {
            (Class::BroadRead, Powers::QUERIES, format!("it runs whatever query `{name}` holds"))
        } else {
            (Class::Destructive, writes, format!("it runs whatever `{name}` holds, writes included"))
        });
    }
    let as_input = facts.parameters.iter().map(|found| found.name).find(|name| {
        verb.contains(Sense::EXECUTE)
            && facts.name.has(Sense::CODE)
            && matches!(*name, "input" | "expression")
    });
    if let Some(name) =
        facts.free_text(Role::Code).or(as_input).filter(|_| runs || (may_run && facts.mentions(Sense::CODE)))
    {
        return Some((Class::Destructive, Powers::RUNS_CODE, format!("it runs whatever `{name}` holds")));
    }
    if let Some(name) = facts.free_text(Role::Operation).filter(|_| runs) {
        return Some((Class::Destructive, Powers::empty(), format!("it calls whatever `{name}` names")));
    }
    let name = facts.free_text(Role::Url)?;
    let is_hook =
        ["webhook", "callback"].iter().any(|start| name.starts_with(start)) && verb.contains(Sense::COMPUTE);
    let opens = verb.contains(Sense::FETCH)
        || (of_verb(verb) <= Class::BroadRead
            && ((facts.mentions(Sense::WEB) && !is_hook) || name.starts_with("url")));
    let power =
        if server.is_browser || facts.name.has(Sense::BROWSER) { Powers::BROWSES } else { Powers::FETCHES };
    let powers = if facts.mentions(Sense::RESTRICTED) { Powers::empty() } else { power };
    opens.then(|| (Class::BroadRead, powers, format!("it opens whatever URL `{name}` holds")))
}

/// A tool that offers several actions gets the class of the most harmful one.
fn worst_action<'a>(facts: &Facts<'a>) -> Option<(Class, &'a str)> {
    let choices = facts
        .parameters
        .iter()
        .filter(|parameter| parameter.role == Role::Action && parameter.name != "mode");
    let classes = choices.flat_map(|parameter| parameter.schema.strings_at("enum")).filter_map(|action| {
        let words = Words::of(&action[..action.floor_char_boundary(super::SUMMARY_BYTES)]);
        let (verb, _) = words.verb().filter(|(verb, _)| !verb.contains(Sense::INFLECTED))?;
        (verb.intersects(Sense::DELETE) || !verb.contains(Sense::WEAK)).then(|| (of_verb(verb), action))
    });
    classes
        .filter(|(class, _)| *class >= Class::Write)
        .reduce(|worst, next| if next.0 > worst.0 { next } else { worst })
}

fn changes_access(facts: &Facts<'_>) -> bool {
    let last_noun = facts.name.each(!Sense::VERB & !Sense::WEAK & !Sense::INFLECTED).next_back();
    last_noun.is_some_and(|(noun, _)| noun.contains(Sense::ACCESS))
}

/// An optional filter on a list does not make it a search.
fn is_search(facts: &Facts<'_>, verb: Sense, parameter: &str) -> bool {
    let required =
        || facts.node.get("inputSchema").into_iter().flat_map(|schema| schema.strings_at("required"));
    verb.contains(Sense::SEARCH)
        || facts.name.has(Sense::SEARCH)
        || parameter == "where"
        || (required().any(|name| name == parameter) && !verb.contains(Sense::COMPUTE))
}

fn write_powers(facts: &Facts<'_>, verb: Sense) -> Powers {
    let mut powers = Powers::empty();
    let is_about_files = facts.name.has(Sense::FILE)
        || facts.name.verb().is_some_and(|(_, word)| word != "create" && word != "add");
    let writes_file = is_about_files
        && facts.mentions(Sense::FILE)
        && facts.free_text(Role::Path).is_some()
        && facts.free_text(Role::Content).is_some();
    let is_local = !super::are_remote(&facts.parameters) && !verb.contains(Sense::SEND);
    powers.set(Powers::WRITES_FILES, writes_file && is_local);
    powers.set(Powers::SENDS, verb.contains(Sense::SEND) && facts.free_text(Role::Recipient).is_some());
    powers
}
