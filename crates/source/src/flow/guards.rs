//! The checks that make an argument safe, and what for.

use mcpwarrant_redact::secret::name_words;

use super::Flow;
use super::calls::Given;
use super::value::{Fact, Harms, Origin, Piece, Taint, Value};
use crate::project::{Thing, among};
use crate::scopes::At;
use crate::syntax::{Expr, Kind};
use crate::tools::{is_closed_pattern, parameters};

const CHECKING: &str = "validate valid sanitize sanitise assert check ensure safe allowed verify escape quote guard within inside confine";
/// What a function that is named as a check is taken to check for.
const SUBJECTS: [(&str, Harms); 5] = [
    ("path paths dir directory file filename root", Harms::PATH),
    ("url uri host hostname ssrf endpoint domain", Harms::URL),
    ("sql query identifier ident table literal", Harms::SQL),
    ("arg args argv flag flags option ref revision", Harms::OPTION),
    ("shell command cmd", Harms::SHELL.union(Harms::OPTION)),
];
const BY_PREFIX: &str = "a folder beside it whose name starts the same passes too";
const UNRESOLVED: &str = "`..` is not resolved first";

/// Whether what follows this start of a URL can still change its host.
pub(super) fn is_open_ended(start: &str) -> bool {
    start.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?', '#']))
}

impl<'a> Fact<'a> {
    pub(super) fn new(taint: &Taint<'a>, safe: Harms, when: Option<bool>) -> Self {
        Self { name: taint.name.clone(), safe, when, weak: None, is_local: false }
    }
}

pub(super) fn test<'a>(value: &Value<'a>, safe: Harms, when: Option<bool>) -> Value<'a> {
    let taints = value
        .taints()
        .into_iter()
        .filter(|taint| taint.origin == Origin::Argument && !taint.name.is_empty() && !safe.is_empty());
    Some(taints.map(|taint| Fact::new(&taint, safe, when)).collect::<Vec<_>>())
        .filter(|facts| !facts.is_empty())
        .map(|facts| Value::Test(facts.into()))
        .unwrap_or_default()
}

/// What looking for `text` in a value, or taking it out, is meant to prevent.
pub(super) fn harms_of(text: &str) -> Harms {
    let kinds = [
        (
            text.contains("..")
                || text.contains(r"\.\.")
                || matches!(text, "/" | r"\/")
                || text.contains(r"\\/")
                || text.contains(r"/\\"),
            Harms::PATH,
        ),
        (text.contains([';', '`']) || text.contains(r"\$") || text.contains("$("), Harms::SHELL),
        (text.contains(['\'', '"']), Harms::SHELL | Harms::SQL | Harms::CODE),
        (text.starts_with('-') || text.starts_with("^-"), Harms::OPTION),
        (
            ["localhost", "127.", "169.254", "192.168"]
                .iter()
                .any(|host| text.replace('\\', "").contains(host)),
            Harms::URL,
        ),
    ];
    kinds.into_iter().filter(|(is_meant, _)| *is_meant).fold(Harms::empty(), |all, (_, harms)| all | harms)
}

impl<'a> Flow<'_, 'a> {
    /// All that `taint` is safe for here.
    pub(super) fn safety(&self, taint: &Taint<'a>) -> Harms {
        self.facts_on(taint).fold(taint.safe, |all, fact| all | fact.safe)
    }

    /// With what is known about it here, so that of two values the unchecked one wins.
    pub(super) fn settled(&self, value: &Value<'a>) -> Value<'a> {
        value.map(&|taint| Taint { safe: self.safety(taint), ..taint.clone() })
    }

    pub(super) fn facts_on<'s>(&'s self, taint: &'s Taint<'a>) -> impl Iterator<Item = &'s Fact<'a>> {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        // The parts of a URL stand for the whole, and the parts of a record do not.
        let is_part = move |fact: &Fact<'a>| {
            is_within(&fact.name, &taint.name)
                && among(
                    "hostname host netloc origin parent parts",
                    fact.name.rsplit('.').next().unwrap_or_default(),
                )
        };
        self.facts
            .iter()
            .rev()
            .take(400)
            .filter(move |fact| is_within(&taint.name, &fact.name) || is_part(fact))
    }

    pub(super) fn equality(&self, left: &Value<'a>, right: &Value<'a>, sides: &'a [Expr; 2]) -> Value<'a> {
        let is_scheme =
            |taint: &Taint<'a>| taint.name.ends_with(".protocol") || taint.name.ends_with(".scheme");
        match (left, right) {
            // `err != nil`, `index === -1`: which way round is not known.
            (Value::Test(facts), _) | (_, Value::Test(facts)) => {
                Value::Test(facts.iter().map(|fact| Fact { when: None, ..fact.clone() }).collect())
            }
            _ if sides.iter().any(|side| {
                matches!(side.kind, Kind::Nothing | Kind::Number | Kind::Bool(_)) || side.text() == Some("")
            }) =>
            {
                Value::default()
            }
            (chosen, other) | (other, chosen) if chosen.is_chosen() && !other.is_chosen() => {
                match (self.fixed(other), chosen.bare()) {
                    (_, Some(taint)) if is_scheme(taint) => Value::default(),
                    (Some(text), _) if matches!(&*text, "-" | "..") => test(chosen, harms_of(&text), None),
                    // That a path is the root itself is one half of a containment check.
                    (None, _) if chosen.taints().iter().any(|taint| taint.is_resolved) => Value::default(),
                    _ => test(chosen, Harms::all(), Some(true)),
                }
            }
            // `basename(x) === x`.
            _ => test(
                left,
                right
                    .taints()
                    .iter()
                    .chain(&left.taints())
                    .fold(Harms::empty(), |all, taint| all | taint.safe),
                None,
            ),
        }
    }

    /// `item in whole`, or `whole.includes(item)`.
    pub(super) fn membership(&self, whole: &Value<'a>, item: &Value<'a>, at: At<'a>) -> Value<'a> {
        match (whole.is_chosen(), item.bare(), self.fixed(item)) {
            (true, None, _) if at.expr.last_name() == "parents" => test(whole, Harms::PATH, None),
            (true, None, Some(text)) => test(whole, harms_of(&text), None),
            // It looks for each of a list of characters.
            (true, None, None)
                if matches!(whole, Value::Text(_))
                    && whole.bare().is_none_or(|taint| !taint.name.is_empty()) =>
            {
                test(whole, Harms::SHELL | Harms::SQL, None)
            }
            (false, Some(taint), _)
                if !taint.name.ends_with(".protocol") && !taint.name.ends_with(".scheme") =>
            {
                let is_barred = name_words(at.expr.last_name()).iter().any(|word| {
                    among("blocked denied forbidden dangerous blocklist denylist blacklist", word)
                });
                test(item, Harms::all(), (!is_barred).then_some(true))
            }
            _ => Value::default(),
        }
    }

    pub(super) fn prefix(&self, value: &Value<'a>, start: &Value<'a>, at: At<'a>) -> Value<'a> {
        let pieces = self.pieces(start);
        let ends_in_separator =
            pieces.last().and_then(Piece::fixed).is_some_and(|end| end.ends_with(['/', '\\']));
        let is_resolved = value.taints().iter().any(|taint| taint.is_resolved);
        let weakness = match (pieces.first().and_then(Piece::fixed), start) {
            (_, Value::List(options)) => {
                return options
                    .iter()
                    .fold(Value::default(), |all, option| all.or(self.prefix(value, option, at)));
            }
            _ if start.is_chosen() && !is_resolved => return Value::default(),
            // `https://a.test` starts `https://a.test.evil.test` too.
            (Some(text), _) if text.contains("://") => {
                return test(
                    value,
                    if is_open_ended(text) && pieces.len() == 1 {
                        Harms::OPTION
                    } else {
                        Harms::URL | Harms::OPTION
                    },
                    Some(true),
                );
            }
            (Some(text), _) if text.len() < 4 || !text.starts_with('/') => {
                return test(
                    value,
                    harms_of(text)
                        & (Harms::OPTION | if text.starts_with("..") { Harms::PATH } else { Harms::URL }),
                    None,
                );
            }
            _ if !is_resolved => UNRESOLVED,
            _ if ends_in_separator || self.mentions_separator(at) => return test(value, Harms::PATH, None),
            _ => BY_PREFIX,
        };
        let weak = |taint: Taint<'a>| Fact {
            weak: Some((at, weakness)),
            ..Fact::new(&taint, Harms::URL | Harms::OPTION, None)
        };
        Value::Test(value.taints().into_iter().map(weak).collect())
    }

    /// `at` holds `path` to a folder part by part, which `..` gets round.
    pub(super) fn containment(&self, path: &Value<'a>, at: At<'a>) -> Value<'a> {
        let fact = |taint: Taint<'a>| match taint.is_resolved {
            true => Fact::new(&taint, Harms::PATH, None),
            false => Fact { weak: Some((at, UNRESOLVED)), ..Fact::new(&taint, Harms::empty(), None) },
        };
        Value::Test(path.taints().into_iter().map(fact).collect())
    }

    /// Whether the prefix of a check may have been given its separator elsewhere in the function.
    fn mentions_separator(&self, at: At<'a>) -> bool {
        let function = self.project.units[at.file].scopes[at.scope].function;
        function.is_some_and(|function| {
            function.expr.has(&|inner| among("sep Separator PathSeparator", inner.last_name()))
        })
    }

    pub(super) fn matching(&self, pattern: &Value<'a>, value: &Value<'a>, is_whole: bool) -> Value<'a> {
        let written = self.pattern(pattern);
        let is_anchored = |text: &str| {
            is_whole || (text.trim_end_matches(')').ends_with(['$', 'Z', 'z']) && !text.ends_with(r"\$"))
        };
        match written {
            Some(text)
                if is_anchored(&text)
                    && is_closed_pattern(&text)
                    && (is_whole || text.contains('^') || !self.units_are_scripts()) =>
            {
                let has_dots = text
                    .split('[')
                    .skip(1)
                    .any(|class| class.split(']').next().is_some_and(|class| class.contains('.')));
                let lets_paths_by = text.contains('/') && has_dots;
                test(value, if lets_paths_by { Harms::all() - Harms::PATH } else { Harms::all() }, Some(true))
            }
            Some(text) if text.starts_with("[^") && is_closed_pattern(&text[2..]) => {
                test(value, Harms::all(), Some(false))
            }
            Some(text) => test(value, harms_of(&text), None),
            None => test(value, Harms::all(), None),
        }
    }

    fn units_are_scripts(&self) -> bool {
        self.calls.last().is_some_and(|(function, ..)| self.project.language(*function).is_script())
    }

    /// The text of a regex, compiled or not.
    pub(super) fn pattern(&self, value: &Value<'a>) -> Option<String> {
        match value.thing() {
            Thing::Expr(at) if let Kind::Regex(text) = &at.expr.kind => Some(text.to_string()),
            Thing::Expr(at) if let Some((_, [first, ..])) = at.expr.call() => self.project.text(at.to(first)),
            _ => self.fixed(value),
        }
    }

    /// The arguments, once they have passed `schema`.
    pub(super) fn validated(&mut self, schema: At<'a>, value: &Value<'a>) -> Value<'a> {
        if let Some(taint) = value.bare().filter(|taint| taint.name.is_empty()) {
            let closed = parameters(self.project, schema).into_iter().filter(|parameter| parameter.is_closed);
            self.facts.extend(closed.map(|parameter| Fact {
                name: parameter.name.into(),
                ..Fact::new(taint, Harms::all(), None)
            }));
        }
        value.clone()
    }

    /// A function that says it checks is believed, where its code is a library's or more than we can read.
    pub(super) fn checked_by_name(
        &mut self,
        name: &str,
        given: &Given<'a>,
        value: Value<'a>,
        is_own: bool,
    ) -> Value<'a> {
        let words = if given.all().any(Value::is_chosen) { name_words(name) } else { Vec::new() };
        let has = |list| words.iter().any(|word| among(list, word));
        let makes_a_file = words.len() <= 3
            && has("ensure")
            && has("dir directory file")
            && !has("safe within inside allowed");
        if !has(CHECKING) || has("exists exist installed available output call") || makes_a_file {
            return value;
        }
        let named = SUBJECTS
            .into_iter()
            .filter(|(list, _)| words.iter().any(|word| among(list, word)))
            .fold(Harms::empty(), |all, (_, harms)| all | harms);
        let rewrites = words.iter().any(|word| among("sanitize sanitise escape quote", word));
        let mut safe = if rewrites && !named.contains(Harms::PATH) {
            named | Harms::SHELL | Harms::SQL | Harms::CODE
        } else if named.is_empty() && !is_own && !has("check assert ensure verify") {
            Harms::all()
        } else {
            named
        };
        let chosen = Value::list(given.all().cloned());
        let is_weak = |facts: &[Fact<'a>]| facts.iter().any(|fact| fact.weak.is_some());
        if chosen.taints().iter().any(|taint| self.facts_on(taint).any(|fact| fact.weak.is_some()))
            || matches!(&value, Value::Test(facts) if is_weak(facts))
        {
            safe -= Harms::PATH;
        }
        match test(&chosen, safe, None) {
            _ if rewrites => (if is_own { value } else { given.get(0) }).made_safe(safe),
            verdict @ Value::Test(_) if among("is has can", &words[0]) => verdict.or(value),
            Value::Test(facts) => {
                self.facts.extend(facts.iter().cloned());
                if is_own { value } else { given.get(0) }
            }
            _ => value,
        }
    }
}
