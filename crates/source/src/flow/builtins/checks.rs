//! Evaluates checks. Each is believed for exactly what it proves, and its result carries that as facts.

use mcpwarrant_syntax::{Expr, Language};

use super::Call;
use super::paths::is_open_ended;
use crate::flow::control::Exit;
use crate::flow::patterns::{Proof, proof, without_text};
use crate::flow::safety::{Fact, common};
use crate::flow::value::Piece;
use crate::flow::{Anchor, Flow, Part, Risks, Safety, Taint, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;

const BY_PREFIX: &str = "a folder beside it whose name starts the same passes too";
const UNRESOLVED: &str = "`..` is not resolved first";

impl<'a> Flow<'a> {
    pub(super) fn apply_check(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { subject, at, .. } = call;
        let first = call.args.get(0);
        Some(match call.does {
            Does::Assert => {
                self.require(subject);
                Value::Unknown
            }
            Does::ParsesStrictly => self.strictly_parsed(subject),
            Does::ParsesOrReports => {
                let (parsed, failed) = (
                    self.pair(Value::Unknown, Value::Null, at),
                    self.pair(Value::Unknown, Value::Present, at),
                );
                self.outcomes([(parsed, &self.listed(subject)), (failed, &[])])
            }
            Does::ToNumber => self.outcomes([(Value::Present, &self.listed(subject)), (Value::Unknown, &[])]),
            Does::IsNotNumber => match subject {
                Value::Either([number, _]) if matches!(number.value, Value::Present) => {
                    self.test(&[], number.case.map_or(&[], |case| case.facts))
                }
                _ => self.test(&[], &self.listed(subject)),
            },
            Does::Exits if self.request.is_running => {
                self.exit = Exit::Throw;
                Value::Unknown
            }
            Does::Equals => self.equal(subject, first),
            Does::Contains => self.contains(subject, first),
            Does::ContainsAny => self.test(
                &[],
                &self.facts_on(subject, Safety::without(crate::flow::safety::bits(first.fixed()?))),
            ),
            Does::IndexOf => {
                let is_found = self.contains(subject, first);
                let [yes, no] =
                    self.split(is_found).map(|outcome| outcome.map_or(Vec::new(), |outcome| outcome.facts));
                // Any position will do, since the result is only compared with zero or minus one.
                let found = self.any_of([Value::Number(0), Value::Number(1 << 20)]);
                if yes.is_empty() && no.is_empty() {
                    Value::Unknown
                } else {
                    self.outcomes([(found, &yes), (Value::Number(-1), &no)])
                }
            }
            Does::StartsWith | Does::EndsWith => {
                let ends = if self.is_list(first) { self.items(first) } else { vec![first] };
                let test = |end: Value<'a>| {
                    self.checked(subject, |flow, subject| match call.does {
                        Does::StartsWith => flow.starts_with(subject, end, at),
                        _ => flow.ends_with(subject, end),
                    })
                };
                let results = ends.into_iter().map(test).collect();
                self.any_is_true(results)
            }
            Does::Matcher => self.pair(self.regex(subject), first, at),
            Does::Matches(anchor) => {
                let (one, other) = match subject.object().map(|id| &self.objects[id].items[..]) {
                    Some([pattern @ Value::Regex(_), text]) => (*pattern, *text),
                    _ => (subject, first),
                };
                let (pattern, text) = if self.is_tainted(one) { (other, one) } else { (one, other) };
                let is_pattern =
                    pattern.options().any(|option| matches!(option, Value::Regex(_) | Value::Text(_)));
                if !self.is_tainted(text) || (!is_pattern && call.name != "test" && !self.is_tainted(one)) {
                    return is_pattern.then_some(Value::Unknown);
                }
                self.each(pattern, |flow, pattern| flow.matches(pattern, text, anchor))
            }
            Does::IsUpper => Value::Bool(subject.fixed()?.chars().all(char::is_uppercase)),
            Does::IsWord => self.test(&self.listed(subject), &[]),
            Does::IsAbsolute => self.test(
                &self.facts_on(subject, Safety::of(Risks::OPTION)),
                &self.facts_on(subject, Safety::of(Risks::ABSOLUTE)),
            ),
            Does::IsLocal => self.test(&self.facts_on(subject, Safety::of(Risks::PATH)), &[]),
            Does::IsWithin => self.test(&self.within_folder(subject, !call.is_method(), at), &[]),
            Does::RequiresWithin if self.project.unit(at).language == Language::Python => {
                self.facts.extend(self.within_folder(subject, false, at));
                subject
            }
            Does::RequiresWithin => {
                let facts = if subject.text()?.taints().any(|taint| taint.part == Part::Path) {
                    self.within_folder(subject, false, at)
                } else {
                    Vec::new()
                };
                self.outcomes([(subject, &facts), (Value::Null, &[])])
            }
            Does::CommonPath => {
                let taint = self.taints(subject).into_iter().find(|taint| taint.is_resolved);
                taint.map_or(Value::Unknown, |taint| {
                    self.tainted(self.cut_out(taint, "common", Part::Relative))
                })
            }
            Does::IsAddress => {
                // An address can be a private one. Code that tests the host of a URL goes on to judge the address.
                let mut facts = self.listed(subject);
                if subject.bare().is_some_and(|taint| taint.part != Part::Host) {
                    facts.iter_mut().for_each(|fact| fact.safety.risks -= Risks::URL);
                }
                self.outcomes([(Value::Present, &facts), (Value::Null, &[])])
            }
            Does::LooksUp => {
                let hosts = self
                    .taints(subject)
                    .into_iter()
                    .map(|taint| if taint.part == Part::Host { taint.whole() } else { taint.subject });
                self.facts.extend(Vec::from_iter(hosts.map(|subject| Fact::new(subject, Safety::LOOKED_UP))));
                self.run_callbacks(call.written, at);
                Value::Unknown
            }
            // Such a library takes a host, and lets a whole URL pass.
            Does::IsPrivateHost => {
                let hosts = self.taints(subject).into_iter().filter(|taint| taint.part == Part::Host);
                self.test(
                    &[],
                    &Vec::from_iter(hosts.map(|taint| Fact::new(taint.whole(), Safety::of(Risks::URL)))),
                )
            }
            _ => return None,
        })
    }

    /// Returns the facts that give each taint in `value` this safety.
    fn facts_on(&self, value: Value<'a>, safety: Safety) -> Vec<Fact<'a>> {
        let taints = self
            .taints(value)
            .into_iter()
            .filter(|taint| !taint.subject.is_empty() && safety != Safety::NONE);
        let of_whole = |taint: &Taint<'a>| {
            let stays_inside = taint.part == Part::Relative && safety.risks.contains(Risks::DOTS);
            stays_inside.then(|| Fact::new(taint.whole(), Safety::of(Risks::PATH)))
        };
        taints.flat_map(|taint| [Some(Fact::new(taint.subject, safety)), of_whole(taint)]).flatten().collect()
    }

    pub(in crate::flow) fn strictly_parsed(&mut self, value: Value<'a>) -> Value<'a> {
        if value.options().all(|option| option.bare().is_some() || !self.is_tainted(option)) {
            self.facts.extend(self.listed(value));
        }
        Value::Unknown
    }

    fn any_is_true(&mut self, results: Vec<Value<'a>>) -> Value<'a> {
        if let [only] = results[..] {
            return only;
        }
        let (mut if_true, mut if_false, mut can_fail) = (Vec::new(), Vec::new(), true);
        for [yes, no] in results.into_iter().map(|result| self.split(result)) {
            if_true.extend(yes.map(|yes| yes.facts));
            can_fail &= no.is_some();
            if_false.extend(no.into_iter().flat_map(|no| no.facts));
        }
        match (if_true.is_empty(), can_fail) {
            (true, _) | (_, false) => Value::Bool(!can_fail),
            _ => self.test(&common(&Vec::from_iter(if_true.iter().map(Vec::as_slice))), &if_false),
        }
    }

    /// Evaluates `item in whole`.
    pub(in crate::flow) fn contains(&mut self, whole: Value<'a>, item: Value<'a>) -> Value<'a> {
        let is_one_collection = !self.is_tainted(whole) && self.is_tainted(item);
        let whole = if is_one_collection { whole.defaults().last().unwrap_or_default() } else { whole };
        self.checked(whole, |flow, whole| flow.checked(item, |flow, item| flow.contains_once(whole, item)))
    }

    fn contains_once(&mut self, whole: Value<'a>, item: Value<'a>) -> Value<'a> {
        let is_map = whole.object().is_some() && !self.is_list(whole);
        let members = |flow: &mut Self| match is_map {
            true => flow.entries(whole).into_iter().map(|(name, _)| name).collect(),
            false => Vec::from_iter(flow.items(whole).into_iter().filter_map(Value::fixed)),
        };
        match (item, item.fixed()) {
            (Value::ToolName, _) => {
                let names = if whole.text().is_some() { Vec::new() } else { members(self) };
                self.request.asked.extend(names);
                Value::Unknown
            }
            (_, Some(part)) if let Some(all) = whole.fixed() => Value::Bool(all.contains(part)),
            (_, Some(name))
                if self.request.is_dispatching && name == self.request.name && whole.object().is_some() =>
            {
                let names = members(self);
                self.note_name(name, names.contains(&name));
                if names.iter().any(|name| self.is_tool_name(name)) {
                    Value::Bool(names.contains(&name))
                } else {
                    Value::Unknown
                }
            }
            (_, Some(part)) if !is_map && whole.bare().is_none_or(|taint| !taint.subject.is_empty()) => {
                self.test(&[], &self.facts_on(whole, without_text(part)))
            }
            // The field is missing, so there is nothing to check.
            (_, Some(key)) if let Some(all) = whole.bare() => {
                let field = self.field_of(all, key, all.trail.at);
                self.test(&[], &crate::flow::choices::empty(field))
            }
            _ if let Some(parents) = whole.bare().filter(|taint| taint.part == Part::Relative) => {
                self.test(&[Fact::new(parents.whole(), Safety::of(Risks::PATH))], &[])
            }
            _ if self.is_tainted(item) && !self.is_tainted(whole) => {
                // The item may be each character or part of the value in turn.
                let parts = Some(members(self))
                    .filter(|parts| parts.iter().all(|part| part.len() <= 2))
                    .unwrap_or_default();
                let refused = parts
                    .into_iter()
                    .take(100)
                    .fold(Safety::NONE, |all, member| all.and(without_text(member)));
                self.test(&self.listed(item), &self.facts_on(item, refused))
            }
            _ => Value::Unknown,
        }
    }

    fn starts_with(&mut self, value: Value<'a>, start: Value<'a>, at: Site<'a>) -> Value<'a> {
        if let (Some(text), Some(start)) = (value.fixed(), start.fixed()) {
            return Value::Bool(text.starts_with(start));
        }
        let Some(text) = value.text().filter(|text| text.taints().next().is_some()) else {
            return Value::Unknown;
        };
        let starts = Vec::from_iter(start.options().filter_map(Value::text));
        let ends_in_separator = starts.iter().any(|start| {
            start.pieces.last().and_then(Piece::fixed).is_some_and(|end| end.ends_with(['/', '\\']))
        });
        let of = |risks: Risks| self.facts_on(value, Safety::of(risks));
        let is_path = text.taints().any(|taint| taint.part == Part::Path);
        let is_resolved =
            text.taints().all(|taint| taint.is_resolved || self.safety(taint).risks.contains(Risks::DOTS));
        match starts.first().and_then(|start| Some((start.pieces.first()?.fixed()?, start.pieces.len()))) {
            // Code that goes on with an option most likely refuses the harmful ones.
            Some(("-", _)) => self.test(
                &self.facts_on(value, Safety { unread_check: Risks::OPTION, ..Safety::NONE }),
                &of(Risks::OPTION),
            ),
            Some(("~" | "~/" | "." | "./" | "--", 1)) => Value::Unknown,
            Some(("/", 1)) => self.test(&of(Risks::OPTION | Risks::URL), &of(Risks::ABSOLUTE)),
            // A path that has been cleaned can only have `..` at its start.
            Some((".." | "../", _))
                if text.taints().all(|taint| taint.part == Part::Relative || taint.is_resolved) =>
            {
                self.test(&[], &of(Risks::DOTS))
            }
            Some((".." | "../", 1)) => Value::Unknown,
            // `https://a.test.evil.test` also starts with `https://a.test`.
            Some((start, pieces)) if start.contains("://") => {
                let fixes_host = !is_open_ended(start) || (pieces > 1 && ends_in_separator);
                self.test(&of(if fixes_host { Risks::URL | Risks::OPTION } else { Risks::OPTION }), &[])
            }
            // Code most likely handles a value with a tag such as `ext:` apart from its files.
            Some((start, 1)) if start.ends_with(':') && start.len() > 2 => self.test(
                &self.facts_on(
                    value,
                    Safety { unread_check: Risks::PATH | Risks::OPTION, ..Safety::of(Risks::OPTION) },
                ),
                &[],
            ),
            Some((start, _))
                if !start.starts_with(['/', '-'])
                    && !is_path
                    && text.taints().all(|taint| !taint.is_resolved)
                    && text.pieces.len() == 1 =>
            {
                let is_program = start.starts_with(char::is_alphabetic);
                self.test(
                    &of(if is_program { Risks::OPTION | Risks::ANY_PROGRAM } else { Risks::OPTION }),
                    &[],
                )
            }
            _ if is_path && matches!(self.project.unit(at).language, Language::Rust | Language::Java) => {
                self.test(&self.within_folder(value, false, at), &[])
            }
            _ if is_resolved && ends_in_separator => self.test(&of(Risks::PATH | Risks::OPTION), &[]),
            _ if self.is_tainted(start) && !is_resolved => Value::Unknown,
            _ => {
                // We cannot tell whether an unknown start ends after its host, or has been given a separator.
                let adds_separator = is_resolved && self.mentions_separator(at);
                let safety = Safety {
                    unread_check: Risks::URL
                        | Risks::OPTION
                        | if adds_separator { Risks::PATH } else { Risks::empty() },
                    ..Safety::of(if ends_in_separator { Risks::URL | Risks::OPTION } else { Risks::OPTION })
                };
                let weak = Some((at, if is_resolved { BY_PREFIX } else { UNRESOLVED }));
                self.test(
                    &Vec::from_iter(
                        self.facts_on(value, safety).into_iter().map(|fact| Fact { weak, ..fact }),
                    ),
                    &[],
                )
            }
        }
    }

    /// Returns whether the function around `at` names the separator of paths.
    fn mentions_separator(&self, at: Site<'a>) -> bool {
        self.project.unit(at).scope_of(at.expr).is_some_and(|scope| {
            scope.function.body.has(&|expr: &Expr| {
                self.work.update(|work| work + 1);
                has_word("sep Separator PathSeparator DirectorySeparatorChar", expr.last_name())
            })
        })
    }

    fn ends_with(&mut self, value: Value<'a>, end: Value<'a>) -> Value<'a> {
        if let (Some(text), Some(end)) = (value.fixed(), end.fixed()) {
            return Value::Bool(text.ends_with(end));
        }
        let Some(host) = value.bare().filter(|taint| taint.part == Part::Host) else { return Value::Unknown };
        // `evil-a.test` also ends with `a.test`.
        let safety = match end.text().and_then(|end| end.pieces.first()?.fixed()) {
            Some(start) if start.starts_with('.') => Safety::of(Risks::URL),
            Some(_) => return Value::Unknown,
            None => Safety::UNREAD,
        };
        self.test(&[Fact::new(host.whole(), safety)], &[])
    }

    /// Returns what a comparison of `path` with a folder by components proves. An unresolved `..` bypasses it.
    fn within_folder(&self, path: Value<'a>, resolves: bool, at: Site<'a>) -> Vec<Fact<'a>> {
        let fact = |taint: &Taint<'a>| match resolves
            || taint.is_resolved
            || self.safety(taint).risks.contains(Risks::DOTS)
        {
            true => Fact::new(taint.subject, Safety::of(Risks::PATH)),
            false => Fact { weak: Some((at, UNRESOLVED)), ..Fact::new(taint.subject, Safety::NONE) },
        };
        self.taints(path).into_iter().map(fact).collect()
    }

    pub(crate) fn proof(&mut self, pattern: &'a str, anchor: Anchor) -> Option<Proof> {
        *self.proofs.entry((pattern, anchor)).or_insert_with(|| {
            self.steps += pattern.len();
            proof(pattern, anchor)
        })
    }

    fn matches(&mut self, pattern: Value<'a>, text: Value<'a>, anchor: Anchor) -> Value<'a> {
        let known = if let Value::Regex(regex) = self.regex(pattern) {
            self.proof(regex.pattern, anchor)
        } else {
            None
        };
        let proof = known.unwrap_or(Proof {
            matched: Safety::UNREAD,
            unmatched: Safety::UNREAD,
            captured: Safety::UNREAD,
        });
        let mut if_matched = self.facts_on(text, proof.matched);
        // A host that matches a pattern as a whole is one of the server's choice.
        let names_host = matches!(self.regex(pattern), Value::Regex(regex) if regex.pattern.contains(r"\.") && regex.pattern.trim_end_matches([')', '$']).ends_with(char::is_alphabetic) && regex.pattern.ends_with('$'));
        if_matched.extend(
            text.bare()
                .filter(|taint| taint.part == Part::Host && names_host)
                .map(|host| Fact::new(host.whole(), Safety::of(Risks::URL))),
        );
        let group = |taint: &Taint<'a>| Taint {
            safety: taint.safety.and(proof.captured),
            ..self.cut_out(taint, "match", Part::Whole)
        };
        let found =
            Vec::from_iter(self.taints(text).into_iter().take(1).map(|taint| self.tainted(group(taint))));
        let Some(at) = found.first().and_then(|found| found.text()).map(|found| found.at) else {
            return Value::Unknown;
        };
        let groups = self.record(&[("", found[0])], at);
        self.objects[groups].items = found;
        self.objects[groups].is_match = true;
        self.outcomes([
            (Value::Object(groups), &if_matched),
            (Value::Null, &self.facts_on(text, proof.unmatched)),
        ])
    }
}
