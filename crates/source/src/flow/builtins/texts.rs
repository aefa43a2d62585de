//! Evaluates the functions that build and change texts.

use mcpwarrant_syntax::Language;

use super::Call;
use crate::flow::patterns::without_text;
use crate::flow::safety::bits;
use crate::flow::value::{Piece, Regex};
use crate::flow::{Anchor, Flow, Part, Risks, Safety, Taint, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;

const MAX_HOLES: usize = 200;
/// The parts of a text that is split at one of these lack it. That is not noted for `/`, because `..` is a part too.
const SPLIT_AWAY: &str = ". ' \"";
const LETTERS_AND_DIGITS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

impl<'a> Flow<'a> {
    pub(super) fn apply_to_text(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { subject, args, at, .. } = call;
        let first = args.get(0);
        Some(match call.does {
            Does::NewText => self.fixed("", at),
            Does::ToText
                if first.fixed().is_some_and(|encoding| encoding == "hex" || encoding == "base64url") =>
            {
                self.encoded(subject, "", at)
            }
            Does::ToText if first.fixed() == Some("base64") => self.encoded(subject, "+/=", at),
            Does::ToText => self.each(subject, |flow, subject| flow.as_text(subject, at)),
            Does::Lower => self.changed(subject, at, |text| text.to_lowercase()),
            Does::Upper => self.changed(subject, at, |text| text.to_uppercase()),
            Does::Trim => self.changed(subject, at, |text| match first.fixed() {
                Some(end) if call.name.to_lowercase().contains("prefix") => {
                    text.strip_prefix(end).unwrap_or(text).to_owned()
                }
                Some(end) if call.name.to_lowercase().contains("suffix") => {
                    text.strip_suffix(end).unwrap_or(text).to_owned()
                }
                Some(ends) if ["strip", "Trim"].contains(&call.name) => {
                    text.trim_matches(|one| ends.contains(one)).to_owned()
                }
                Some(ends) if ["lstrip", "TrimLeft", "TrimStart"].contains(&call.name) => {
                    text.trim_start_matches(|one| ends.contains(one)).to_owned()
                }
                Some(ends) => text.trim_end_matches(|one| ends.contains(one)).to_owned(),
                None => text.trim().to_owned(),
            }),
            Does::Slice if args.values.is_empty() => self.copied(subject),
            Does::Slice => self.sliced(subject, Some(first), args.values.get(1).copied(), at),
            Does::Concat if call.operands().iter().any(|part| self.is_list(*part)) => {
                let items = call.operands().into_iter().flat_map(|part| self.items(part)).collect();
                self.list(items, at)
            }
            Does::Concat => self.joined(&call.operands(), at),
            Does::Format if call.name == "format_map" => {
                let fields = self.entries(first);
                self.formatted(subject, &[], &fields, at)
            }
            Does::Format => self.formatted(subject, args.values, args.keywords, at),
            Does::AppendFormat => {
                let line = self.formatted(first, args.after(1).values, &[], at);
                self.push(subject.object()?, line);
                subject
            }
            Does::JoinListOrPath
                if !self.is_list(subject)
                    && first.fixed().is_none_or(|between| between.contains(char::is_alphanumeric)) =>
            {
                self.joined_path(&[subject, first], false, true, at)
            }
            Does::JoinList | Does::JoinListOrPath => {
                let is_separator =
                    subject.fixed().is_some() || (self.is_list(first) && !self.is_list(subject));
                let (list, between) = if is_separator { (first, subject) } else { (subject, first) };
                let between = if args.values.is_empty() { self.fixed(" ", at) } else { between };
                self.joined_list(list, between, at)
            }
            Does::Split => {
                let (text, between) = if self.is_tainted(first) && !call.is_method() {
                    (first, subject)
                } else {
                    (subject, first)
                };
                match between.fixed() {
                    _ if matches!(between, Value::Regex(regex) if regex.pattern.contains(r"\s")) => {
                        self.words(text, at)
                    }
                    Some(" ") => self.words(text, at),
                    None if args.values.is_empty() && call.name == "split" => self.words(text, at),
                    Some(between) if let Some(text) = text.fixed().filter(|_| !between.is_empty()) => {
                        let parts = text.split(between).map(|part| self.fixed(part, at)).collect();
                        self.list(parts, at)
                    }
                    between if self.is_tainted(text) => {
                        let parts =
                            self.any_of(self.taints(text).into_iter().map(|taint| self.tainted(*taint)));
                        let is_complete = call.operands().len() == 2
                            && call.args.keywords.is_empty()
                            && call.name.eq_ignore_ascii_case("split");
                        let gone = between.filter(|between| is_complete && has_word(SPLIT_AWAY, between));
                        self.made_safe(parts, gone.map_or(Safety::NONE, without_text))
                    }
                    _ => Value::Unknown,
                }
            }
            Does::Words => self.words(subject, at),
            Does::Replace { all } => self.replaced(subject, first, args.get(1), all, at),
            Does::ReplacePattern => self.replaced(subject, self.regex(first), args.get(1), true, at),
            Does::Substitute(position) => {
                self.replaced(args.get(position), self.regex(subject), args.get(1 - position), true, at)
            }
            Does::Escapes(risks) => {
                let text = if self.is_list(subject) && risks == Risks::SHELL {
                    let space = self.fixed(" ", at);
                    self.joined_list(subject, space, at)
                } else {
                    self.concatenated(&[subject], at)
                };
                self.made_safe(text, Safety::of(risks))
            }
            Does::Encodes(signs) => self.encoded(subject, signs, at),
            Does::Cut => {
                let [start, end] = [0, 1].map(|side| self.indexed(subject, Value::Number(side), at));
                self.pair(start, end, at)
            }
            Does::Regex => match self.regex(subject) {
                Value::Regex(regex) if self.project.unit(at).language.is_script() => {
                    Value::Regex(self.arena.alloc(Regex {
                        is_global: first.fixed().is_some_and(|flags| flags.contains('g')),
                        ..*regex
                    }))
                }
                regex => regex,
            },
            _ => return None,
        })
    }

    /// Reads a text as a regex.
    pub(super) fn regex(&self, pattern: Value<'a>) -> Value<'a> {
        match (pattern, pattern.fixed()) {
            (_, Some(pattern)) => Value::Regex(self.arena.alloc(Regex { pattern, is_global: true })),
            (Value::Regex(_), _) => pattern,
            _ => Value::Unknown,
        }
    }

    /// Returns `value` once it holds only letters, digits and `signs`.
    fn encoded(&mut self, value: Value<'a>, signs: &str, at: Site<'a>) -> Value<'a> {
        let text = self.concatenated(&[value], at);
        let safety = Safety::without(!(bits(LETTERS_AND_DIGITS) | bits(signs))).and(Safety::of(Risks::URL));
        self.made_safe(text, safety)
    }

    pub(super) fn as_text(&mut self, value: Value<'a>, at: Site<'a>) -> Value<'a> {
        match value {
            Value::Object(id) if self.objects[id].class.is_none() && !self.objects[id].is_process => {
                let parts = self.objects[id].items.clone();
                if parts.is_empty() { self.concatenated(&[value], at) } else { self.concatenated(&parts, at) }
            }
            Value::Text(_) => self.map_taints(value, &|taint| match taint.part {
                Part::Path | Part::Url => Taint { part: Part::Whole, ..*taint },
                _ => *taint,
            }),
            Value::Null | Value::ToolName => value,
            _ => Value::Unknown,
        }
    }

    /// Changes a known text. A caller's value stays as it is.
    fn changed(&mut self, value: Value<'a>, at: Site<'a>, change: impl Fn(&str) -> String) -> Value<'a> {
        self.each(value, |flow, value| match (value.fixed(), value.text()) {
            (Some(text), Some(whole)) if text.len() < 1 << 16 => {
                flow.fixed(flow.intern(&change(text)), if text.len() > 60 { whole.at } else { at })
            }
            _ => value,
        })
    }

    fn joined_list(&mut self, list: Value<'a>, between: Value<'a>, at: Site<'a>) -> Value<'a> {
        // One value stands for all parts of a split text, and what is put between them is in it again.
        let put_back = between
            .fixed()
            .filter(|between| has_word(SPLIT_AWAY, between) && !self.is_list(list))
            .map_or(0, bits);
        let rejoin = |taint: &Taint<'a>| {
            let was_split = taint.safety.absent != 0 && taint.safety.absent == put_back;
            let safety = if was_split { Safety::NONE } else { taint.safety };
            Taint { built: taint.built.or(Some(at)), is_split: false, safety, ..*taint }
        };
        let items = self.items(list);
        let mut parts =
            Vec::from_iter(items.into_iter().flat_map(|item| [self.map_taints(item, &rejoin), between]));
        parts.pop();
        self.concatenated(&parts, at)
    }

    /// Fills each `%s`, `{}`, `{0}` or `{name}` in `template`.
    pub(in crate::flow) fn formatted(
        &mut self,
        template: Value<'a>,
        values: &[Value<'a>],
        keywords: &[(&'a str, Value<'a>)],
        at: Site<'a>,
    ) -> Value<'a> {
        self.each(template, |flow, template| {
            let Some(mut rest) = template.fixed() else {
                return flow.joined(
                    &Vec::from_iter(
                        [template]
                            .into_iter()
                            .chain(values.iter().copied())
                            .chain(keywords.iter().map(|(_, value)| *value)),
                    ),
                    at,
                );
            };
            let language = flow.project.unit(at).language;
            let uses_braces = language == Language::CSharp
                || (language == Language::Python && at.expr.call().is_some())
                || rest.contains("{0}");
            let (mut parts, mut next) = (Vec::new(), values.iter());
            while let Some(start) =
                rest.find(if uses_braces { '{' } else { '%' }).filter(|_| parts.len() < MAX_HOLES)
            {
                let (before, hole) = (&rest[..start], &rest[start + 1..]);
                parts.push(flow.fixed(before, at));
                if hole.starts_with(['{', '%']) {
                    parts.push(flow.fixed(&hole[..1], at));
                    rest = &hole[1..];
                    continue;
                }
                let named = hole.strip_prefix('(').and_then(|inner| inner.find(')')).map_or(0, |end| end + 2);
                let end = if uses_braces {
                    hole.find('}')
                } else {
                    hole[named..].find(|one: char| one.is_ascii_alphabetic()).map(|end| named + end)
                };
                let Some(end) = end else { break };
                let key = if uses_braces {
                    hole[..end].split([':', '!', '.', '[', ',']).next().unwrap_or_default()
                } else {
                    hole[..named].trim_matches(['(', ')'])
                };
                let of_name = keywords
                    .iter()
                    .find(|(name, _)| *name == key || name.is_empty())
                    .map(|(_, value)| *value);
                let value = match key.parse::<usize>() {
                    Ok(index) => values.get(index).copied(),
                    Err(_) if !key.is_empty() => of_name,
                    Err(_) => next.next().copied(),
                };
                parts.push(match &hole[end..=end] {
                    "d" | "f" | "t" | "x" => Value::Unknown,
                    "q" | "r" => flow.made_safe(value.unwrap_or_default(), Safety::of(Risks::CODE)),
                    _ => value.unwrap_or_default(),
                });
                rest = &hole[end + 1..];
            }
            parts.push(flow.fixed(rest, at));
            flow.joined(&parts, at)
        })
    }

    /// Splits a command line at its spaces. A tainted part can become several words, unless it is quoted.
    pub(in crate::flow) fn words(&mut self, line: Value<'a>, at: Site<'a>) -> Value<'a> {
        self.each(line, |flow, line| {
            let Some(text) = line.text() else { return Value::Unknown };
            let mut words = vec![Vec::new()];
            for piece in text.pieces {
                let Piece::Fixed(fixed) = piece else {
                    let split = |taint: &Taint<'a>| {
                        let safety = flow.safety(taint);
                        Taint {
                            is_split: !safety.risks.contains(Risks::SHELL) && !safety.lacks(" "),
                            ..*taint
                        }
                    };
                    let piece =
                        piece.taint().map_or(*piece, |taint| Piece::Tainted(flow.arena.alloc(split(taint))));
                    words.last_mut().into_iter().for_each(|word| word.push(piece));
                    continue;
                };
                for (index, part) in fixed.split(char::is_whitespace).enumerate().take(MAX_HOLES) {
                    words.extend((index > 0).then(Vec::new));
                    let part = Some(part.trim_matches(['"', '\''])).filter(|part| !part.is_empty());
                    words.last_mut().into_iter().for_each(|word| word.extend(part.map(Piece::Fixed)));
                }
            }
            let words =
                words.iter().filter(|word| !word.is_empty()).map(|word| flow.text(word, at)).collect();
            flow.list(words, at)
        })
    }

    fn replaced(
        &mut self,
        text: Value<'a>,
        pattern: Value<'a>,
        by: Value<'a>,
        is_everywhere: bool,
        at: Site<'a>,
    ) -> Value<'a> {
        let literal = match pattern {
            Value::Regex(regex) => Some(regex.pattern)
                .filter(|pattern| !pattern.contains(|one: char| "\\[](){}^$.*+?|".contains(one))),
            _ => pattern.fixed(),
        };
        let safety = match pattern {
            Value::Regex(regex) => match self.proof(regex.pattern, Anchor::Anywhere) {
                // Taking `../` out of `....//` leaves `../`.
                Some(proof) if regex.pattern.contains('/') => Safety::without(proof.unmatched.absent),
                Some(proof) if regex.is_global || regex.pattern.starts_with('^') => proof.unmatched,
                Some(_) => Safety::NONE,
                None => Safety::UNREAD,
            },
            _ if let Some(found) = pattern.fixed() => {
                if is_everywhere && !found.contains("./") {
                    without_text(found)
                } else {
                    Safety::NONE
                }
            }
            _ => Safety::UNREAD,
        };
        let by = if by.closure().is_some() { self.call_value(by, self.unknown_args(), at) } else { by };
        let is_filled = self.is_tainted(by);
        let adds_backslash = by.fixed().is_some_and(|by| by.starts_with('\\') && by.len() <= 4);
        self.each(text, |flow, text| match (text.fixed(), literal.filter(|found| !found.is_empty())) {
            (Some(whole), Some(found)) if by.text().is_some() => {
                let mut parts = Vec::from_iter(
                    whole.splitn(MAX_HOLES, found).flat_map(|part| [flow.fixed(part, at), by]),
                );
                parts.pop();
                flow.joined(&parts, at)
            }
            _ if is_filled => flow.joined(&[text, by], at),
            (Some(_), _) => Value::Unknown,
            _ if adds_backslash => flow.map_taints(text, &|taint| Taint {
                safety: taint.safety.and(backslashed(safety, flow.safety(taint))),
                ..*taint
            }),
            // Code often takes out the harmless signs that it allows, and then tests that only letters are left.
            _ if pattern.fixed().is_some_and(|found| found.chars().all(|one| "-_. /\\:@,".contains(one))) => {
                flow.made_safe(text, safety)
            }
            _ if safety.absent == bits("\\") || safety == Safety::NONE => flow.made_safe(text, safety),
            _ => flow.derived(flow.made_safe(text, safety), at),
        })
    }
}

/// Returns what is gained by putting a backslash before the characters that `found` lacks, in a value that is `known`.
fn backslashed(found: Safety, known: Safety) -> Safety {
    // A backslash of the caller's undoes the one that is added, and a shell ignores it between single quotes.
    let holds = found.and(known).lacks("\\");
    let for_others = if holds && found.lacks("'") { Risks::CODE | Risks::QUERY } else { Risks::empty() };
    Safety::without(found.absent & !bits(if holds { "'" } else { "'\"" })).and(Safety::of(for_others))
}
