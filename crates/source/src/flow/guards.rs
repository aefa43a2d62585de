//! Recognises the checks that make an argument safe, and decides which risks each one removes.

use mcpwarrant_redact::secret::name_words;

use super::Flow;
use super::calls::Args;
use super::value::{Piece, Risks, SafetyFact, Taint, TaintKind, Value};
use crate::project::Binding;
use crate::scopes::ExprRef;
use crate::syntax::{Expr, Kind};
use crate::tools::{is_safe_pattern, parameters};
use crate::words::has_word;

const VALIDATOR_WORDS: &str = "validate valid sanitize sanitise assert check ensure safe allowed verify escape quote guard within inside confine";
/// Words in a validator's name, and the risks that such a validator is assumed to remove.
const VALIDATOR_SUBJECTS: [(&str, Risks); 5] = [
    ("path paths dir directory file filename root", Risks::PATH),
    ("url uri host hostname ssrf endpoint domain", Risks::URL),
    ("sql query identifier ident table literal", Risks::SQL),
    ("arg args argv flag flags option ref revision", Risks::OPTION),
    ("shell command cmd", Risks::SHELL.union(Risks::OPTION)),
];
const BY_PREFIX: &str = "a folder beside it whose name starts the same passes too";
const UNRESOLVED: &str = "`..` is not resolved first";

/// Returns whether text appended to this start of a URL can still change its host.
pub(super) fn is_open_ended(start: &str) -> bool {
    start.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?', '#']))
}

impl<'a> SafetyFact<'a> {
    pub(super) fn new(taint: &Taint<'a>, safe: Risks, when: Option<bool>) -> Self {
        Self { name: taint.name.clone(), safe, when, weak: None, is_local: false }
    }
}

pub(super) fn test<'a>(value: &Value<'a>, safe: Risks, when: Option<bool>) -> Value<'a> {
    let is_checked = |taint: &&Taint<'a>| taint.origin == TaintKind::Argument && !taint.name.is_empty();
    let facts: Vec<_> =
        value.taints().iter().filter(is_checked).map(|taint| SafetyFact::new(taint, safe, when)).collect();
    if facts.is_empty() || safe.is_empty() { Value::default() } else { Value::Test(facts.into()) }
}

/// Returns the risks that code most likely guards against when it searches for `text` or removes it.
pub(super) fn risks_of(text: &str) -> Risks {
    let is_path =
        matches!(text, "/" | r"\/") || ["..", r"\.\.", r"\\/", r"/\\"].iter().any(|part| text.contains(part));
    let unescaped = text.replace('\\', "");
    let kinds = [
        (is_path, Risks::PATH),
        (text.contains([';', '`']) || text.contains(r"\$") || text.contains("$("), Risks::SHELL),
        (text.contains(['\'', '"']), Risks::SHELL | Risks::SQL | Risks::CODE),
        (text.starts_with('-') || text.starts_with("^-"), Risks::OPTION),
        (["localhost", "127.", "169.254", "192.168"].iter().any(|host| unescaped.contains(host)), Risks::URL),
    ];
    kinds.into_iter().filter(|(is_meant, _)| *is_meant).fold(Risks::empty(), |all, (_, risks)| all | risks)
}

impl<'a> Flow<'_, 'a> {
    /// Returns all risks that `taint` is safe from at this point.
    pub(super) fn safety(&self, taint: &Taint<'a>) -> Risks {
        self.facts_on(taint).fold(taint.safe, |all, fact| all | fact.safe)
    }

    /// Applies the current facts to `value`, so that the unchecked value wins when two are merged.
    pub(super) fn with_known_facts(&self, value: &Value<'a>) -> Value<'a> {
        value.map(&|taint| Taint { safe: self.safety(taint), ..taint.clone() })
    }

    pub(super) fn facts_on<'s>(&'s self, taint: &'s Taint<'a>) -> impl Iterator<Item = &'s SafetyFact<'a>> {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        // A check on a part of a URL or a path covers the whole value. A check on a record's field does not.
        let is_part = move |fact: &SafetyFact<'a>| {
            let field = || fact.name.rsplit('.').next().unwrap_or_default();
            is_within(&fact.name, &taint.name)
                && has_word("hostname host netloc origin parent parts", field())
        };
        let recent = self.facts.iter().rev().take(400);
        recent.filter(move |fact| is_within(&taint.name, &fact.name) || is_part(fact))
    }

    pub(super) fn equality(&self, left: &Value<'a>, right: &Value<'a>, sides: &'a [Expr; 2]) -> Value<'a> {
        let is_scheme =
            |taint: &Taint<'a>| taint.name.ends_with(".protocol") || taint.name.ends_with(".scheme");
        match (left, right) {
            // In `err != nil` or `index === -1`, we cannot tell which outcome means that the check passed.
            (Value::Test(facts), _) | (_, Value::Test(facts)) => {
                Value::Test(facts.iter().map(|fact| SafetyFact { when: None, ..fact.clone() }).collect())
            }
            _ if sides.iter().any(|side| {
                matches!(side.kind, Kind::Nothing | Kind::Number | Kind::Bool(_)) || side.text() == Some("")
            }) =>
            {
                Value::default()
            }
            (tainted, other) | (other, tainted) if tainted.is_tainted() && !other.is_tainted() => {
                match (self.fixed(other), tainted.bare()) {
                    (_, Some(taint)) if is_scheme(taint) => Value::default(),
                    (Some(text), _) if matches!(&*text, "-" | "..") => test(tainted, risks_of(&text), None),
                    // Comparing a path with the root folder is only half of a containment check.
                    (None, _) if tainted.taints().iter().any(|taint| taint.is_resolved) => Value::default(),
                    _ => test(tainted, Risks::all(), Some(true)),
                }
            }
            // This covers checks such as `basename(x) === x`.
            _ => {
                let both = [left.taints(), right.taints()].concat();
                test(left, both.iter().map(|taint| taint.safe).collect(), None)
            }
        }
    }

    /// Evaluates `item in whole` or `whole.includes(item)`.
    pub(super) fn membership(&self, whole: &Value<'a>, item: &Value<'a>, at: ExprRef<'a>) -> Value<'a> {
        match (whole.is_tainted(), item.bare(), self.fixed(item)) {
            (true, None, _) if at.expr.last_name() == "parents" => test(whole, Risks::PATH, None),
            (true, None, Some(text)) => test(whole, risks_of(&text), None),
            // The code probably loops over a list of forbidden characters.
            (true, None, None)
                if matches!(whole, Value::Text(_))
                    && whole.bare().is_none_or(|taint| !taint.name.is_empty()) =>
            {
                test(whole, Risks::SHELL | Risks::SQL, None)
            }
            (false, Some(taint), _)
                if !taint.name.ends_with(".protocol") && !taint.name.ends_with(".scheme") =>
            {
                let is_barred = name_words(at.expr.last_name()).iter().any(|word| {
                    has_word("blocked denied forbidden dangerous blocklist denylist blacklist", word)
                });
                test(item, Risks::all(), (!is_barred).then_some(true))
            }
            _ => Value::default(),
        }
    }

    pub(super) fn prefix(&self, value: &Value<'a>, start: &Value<'a>, at: ExprRef<'a>) -> Value<'a> {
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
            _ if start.is_tainted() && !is_resolved => return Value::default(),
            // `https://a.test.evil.test` also starts with `https://a.test`.
            (Some(text), _) if text.contains("://") => {
                let host_can_change = is_open_ended(text) && pieces.len() == 1;
                let safe = if host_can_change { Risks::OPTION } else { Risks::URL | Risks::OPTION };
                return test(value, safe, Some(true));
            }
            (Some(text), _) if text.len() < 4 || !text.starts_with('/') => {
                let other = if text.starts_with("..") { Risks::PATH } else { Risks::URL };
                return test(value, risks_of(text) & (Risks::OPTION | other), None);
            }
            _ if !is_resolved => UNRESOLVED,
            _ if ends_in_separator || self.mentions_separator(at) => return test(value, Risks::PATH, None),
            _ => BY_PREFIX,
        };
        let weak = |taint: Taint<'a>| SafetyFact {
            weak: Some((at, weakness)),
            ..SafetyFact::new(&taint, Risks::URL | Risks::OPTION, None)
        };
        Value::Test(value.taints().into_iter().map(weak).collect())
    }

    /// Evaluates a check that compares `path` with a folder by components. An unresolved `..` bypasses it.
    pub(super) fn containment(&self, path: &Value<'a>, at: ExprRef<'a>) -> Value<'a> {
        let fact = |taint: Taint<'a>| match taint.is_resolved {
            true => SafetyFact::new(&taint, Risks::PATH, None),
            false => {
                SafetyFact { weak: Some((at, UNRESOLVED)), ..SafetyFact::new(&taint, Risks::empty(), None) }
            }
        };
        Value::Test(path.taints().into_iter().map(fact).collect())
    }

    /// Returns whether the function mentions a path separator, which it may have appended to the prefix.
    fn mentions_separator(&self, at: ExprRef<'a>) -> bool {
        let function = self.project.units[at.file].scopes[at.scope].function;
        function.is_some_and(|function| {
            function.expr.has(&|inner| has_word("sep Separator PathSeparator", inner.last_name()))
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
                    && is_safe_pattern(&text)
                    && (is_whole || text.contains('^') || !self.is_in_script()) =>
            {
                let has_dots = text
                    .split('[')
                    .skip(1)
                    .any(|class| class.split(']').next().is_some_and(|class| class.contains('.')));
                let lets_paths_by = text.contains('/') && has_dots;
                test(value, if lets_paths_by { Risks::all() - Risks::PATH } else { Risks::all() }, Some(true))
            }
            Some(text) if text.starts_with("[^") && is_safe_pattern(&text[2..]) => {
                test(value, Risks::all(), Some(false))
            }
            Some(text) => test(value, risks_of(&text), None),
            None => test(value, Risks::all(), None),
        }
    }

    fn is_in_script(&self) -> bool {
        self.calls.last().is_some_and(|(function, ..)| self.project.language(*function).is_script())
    }

    /// Returns the source of a regex, whether or not it is compiled.
    pub(super) fn pattern(&self, value: &Value<'a>) -> Option<String> {
        match value.binding() {
            Binding::Expr(at) if let Kind::Regex(text) = &at.expr.kind => Some(text.to_string()),
            Binding::Expr(at) if let Some((_, [first, ..])) = at.expr.call() => {
                self.project.text(at.to(first))
            }
            _ => self.fixed(value),
        }
    }

    /// Records that the arguments in `value` have been validated against `schema`.
    pub(super) fn validated(&mut self, schema: ExprRef<'a>, value: &Value<'a>) -> Value<'a> {
        if let Some(taint) = value.bare().filter(|taint| taint.name.is_empty()) {
            let closed =
                parameters(self.project, schema).into_iter().filter(|parameter| parameter.is_constrained);
            self.facts.extend(closed.map(|parameter| SafetyFact {
                name: parameter.name.into(),
                ..SafetyFact::new(taint, Risks::all(), None)
            }));
        }
        value.clone()
    }

    /// Trusts a function that is named like a validator, because its code may be in a library or too hard to follow.
    pub(super) fn checked_by_name(
        &mut self,
        name: &str,
        args: &Args<'a>,
        value: Value<'a>,
        is_own: bool,
    ) -> Value<'a> {
        let words = if args.all().any(Value::is_tainted) { name_words(name) } else { Vec::new() };
        let has = |list| words.iter().any(|word| has_word(list, word));
        let makes_a_file = words.len() <= 3
            && has("ensure")
            && has("dir directory file")
            && !has("safe within inside allowed");
        if !has(VALIDATOR_WORDS) || has("exists exist installed available output call") || makes_a_file {
            return value;
        }
        let named: Risks =
            VALIDATOR_SUBJECTS.into_iter().filter(|(list, _)| has(list)).map(|(_, risks)| risks).collect();
        let rewrites = has("sanitize sanitise escape quote");
        let mut safe = if rewrites && !named.contains(Risks::PATH) {
            named | Risks::SHELL | Risks::SQL | Risks::CODE
        } else if named.is_empty() && !is_own && !has("check assert ensure verify") {
            Risks::all()
        } else {
            named
        };
        let tainted = Value::list(args.all().cloned());
        let is_weak = |facts: &[SafetyFact<'a>]| facts.iter().any(|fact| fact.weak.is_some());
        if tainted.taints().iter().any(|taint| self.facts_on(taint).any(|fact| fact.weak.is_some()))
            || matches!(&value, Value::Test(facts) if is_weak(facts))
        {
            safe -= Risks::PATH;
        }
        match test(&tainted, safe, None) {
            _ if rewrites => (if is_own { value } else { args.get(0) }).made_safe(safe),
            check @ Value::Test(_) if has_word("is has can", &words[0]) => check.or(value),
            Value::Test(facts) => {
                self.facts.extend(facts.iter().cloned());
                if is_own { value } else { args.get(0) }
            }
            _ => value,
        }
    }
}
