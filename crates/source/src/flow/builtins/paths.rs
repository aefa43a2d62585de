//! Evaluates the functions that put paths and URLs together and take them apart.

use super::Call;
use crate::flow::value::Piece;
use crate::flow::{Flow, Part, Risks, Safety, Taint, Text, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;

/// Returns whether text appended to this start of a URL can still change its host.
pub(in crate::flow) fn is_open_ended(start: &str) -> bool {
    start.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?', '#']))
}

/// Returns the caller's value that decides the host of `url`, if there is one.
pub(in crate::flow) fn host_taint<'a>(url: &Text<'a>) -> Option<&'a Taint<'a>> {
    match url.pieces {
        [Piece::Tainted(taint), ..] => Some(taint),
        [Piece::Fixed(start), Piece::Tainted(taint), rest @ ..] if is_open_ended(start) => {
            // What comes before `@` is a user's name.
            Some(*taint).filter(|_| !rest.iter().filter_map(Piece::fixed).any(|fixed| fixed.starts_with('@')))
        }
        [Piece::Unknown, Piece::Fixed("://"), Piece::Tainted(taint), ..] => Some(taint),
        _ => None,
    }
}

impl<'a> Flow<'a> {
    pub(super) fn apply_to_path(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { subject, at, .. } = call;
        let operands = call.operands();
        let operand = |index: usize| operands.get(index).copied().unwrap_or_default();
        Some(match call.does {
            Does::JoinPath { .. }
                if call.is_method()
                    && subject.text().is_none()
                    && !call.args.values.iter().any(|part| part.text().is_some()) =>
            {
                return None;
            }
            Does::JoinPath { resolves, restarts } => self.joined_path(&operands, resolves, restarts, at),
            Does::ResolvesToText => {
                let path = self.joined_path(&operands, true, true, at);
                self.each(path, |flow, path| flow.as_text(path, at))
            }
            Does::SplitPath => {
                let (start, end) =
                    (self.derived(subject, at), self.apply_to_path(Call { does: Does::FileName, ..call })?);
                let parts = self.pair(start, end, at);
                for (name, part) in [("dir", start), ("base", end), ("name", end), ("ext", end)] {
                    self.set_field(parts.object()?, name, part);
                }
                parts
            }
            Does::ParseUrlInto => {
                let url = self.apply_to_path(Call { does: Does::ParseUrl, args: <_>::default(), ..call })?;
                self.assign(call.target(Some(operands.len().checked_sub(1)?))?, url, true);
                Value::Unknown
            }
            Does::FileName => self.part_of(subject, |flow, taint| {
                Some(Taint {
                    safety: taint.safety.and(Safety::of(Risks::PATH)),
                    ..flow.cut_out(taint, call.name, Part::Whole)
                })
            }),
            Does::Relative(position) => self.part_of(operand(position), |flow, taint| {
                Some(flow.cut_out(taint, "relative", Part::Relative))
            }),
            Does::Parents => self.part_of(subject, |flow, taint| {
                taint.is_resolved.then(|| flow.cut_out(taint, "parents", Part::Relative))
            }),
            Does::ParseUrl if operands.len() > 1 && self.project.unit(at).language.is_script() => {
                self.joined_url(subject, operand(1), at)
            }
            Does::ParseUrl
                if operands.len() == 2
                    && operand(1).options().any(|option| option.text().is_some())
                    && self.library().sees_members =>
            {
                self.joined_url(operand(1), subject, at)
            }
            Does::ParseUrl if subject.options().any(|option| option.text().is_some()) => {
                self.map_taints(subject, &|taint| Taint { part: Part::Url, ..*taint })
            }
            Does::JoinUrl(position) => self.joined_url(operand(position), operand(1 - position), at),
            Does::Host | Does::Scheme if subject.options().any(|option| option.text().is_some()) => self
                .each(subject, |flow, url| {
                    let (label, part) =
                        if call.does == Does::Host { ("host", Part::Host) } else { ("scheme", Part::Scheme) };
                    url.text()
                        .and_then(host_taint)
                        .map_or(Value::Unknown, |taint| flow.tainted(flow.cut_out(taint, label, part)))
                }),
            _ => return None,
        })
    }

    /// Returns the parts that `cut` takes out of the taints in `value`.
    fn part_of(
        &mut self,
        value: Value<'a>,
        cut: impl Fn(&Self, &Taint<'a>) -> Option<Taint<'a>>,
    ) -> Value<'a> {
        self.each(value, |flow, value| {
            let parts = flow.taints(value).into_iter().filter_map(|taint| cut(flow, taint));
            let pieces = Vec::from_iter(parts.map(|part| Piece::Tainted(flow.arena.alloc(part))));
            value
                .text()
                .filter(|_| !pieces.is_empty())
                .map_or(Value::Unknown, |text| flow.text(&pieces, text.at))
        })
    }

    /// Returns a member of a parsed URL. Only the whole URL can choose a host.
    pub(in crate::flow) fn url_part(&self, url: Value<'a>, name: &str) -> Value<'a> {
        self.map_taints(url, &|taint| match name {
            "href" => Taint { part: Part::Whole, ..*taint },
            _ => Taint {
                safety: taint.safety.and(Safety::of(Risks::URL)),
                ..self.cut_out(taint, name, Part::Whole)
            },
        })
    }

    fn joined_url(&mut self, relative: Value<'a>, base: Value<'a>, at: Site<'a>) -> Value<'a> {
        let whole = self.each(relative, |flow, relative| {
            match relative.text().and_then(|text| text.pieces.first()) {
                // An absolute URL replaces the base.
                Some(Piece::Tainted(_)) => relative,
                _ => flow.concatenated(&[base, flow.fixed("/", at), relative], at),
            }
        });
        self.map_taints(whole, &|taint| Taint { part: Part::Url, ..*taint })
    }

    pub(in crate::flow) fn joined_path(
        &mut self,
        parts: &[Value<'a>],
        resolves: bool,
        restarts: bool,
        at: Site<'a>,
    ) -> Value<'a> {
        // Cleaning a path that starts at the root leaves no `..` in it.
        if let [Value::Text(Text { pieces: [Piece::Fixed("/"), Piece::Tainted(_)], .. })] = parts
            && resolves
        {
            return self.made_safe(parts[0], Safety::of(Risks::PATH));
        }
        // If a path is only joined to the working directory, the caller still controls all of it.
        let is_start = |part: &&Value<'a>| {
            part.outside()
                .is_some_and(|made| has_word("cwd getcwd Getwd current_dir GetCurrentDirectory", made.name))
        };
        let (parts, mut all) = (Vec::from_iter(parts.iter().skip_while(is_start).copied()), Vec::new());
        for (index, part) in parts.iter().enumerate() {
            let changed = |taint: &Taint<'a>| Taint {
                part: if taint.part == Part::Relative { taint.part } else { Part::Path },
                is_resolved: resolves || (taint.is_resolved && index == 0),
                can_replace_folder: taint.can_replace_folder
                    || (restarts
                        && index > 0
                        && part.options().any(|option| {
                            option.text().is_some_and(|text| {
                                text.pieces.first().is_some_and(|first| first.taint().is_some())
                            })
                        })),
                built: if index == 0 { taint.built.or(Some(at)) } else { Some(at) },
                ..*taint
            };
            all.extend((index > 0).then(|| self.fixed("/", at)));
            all.push(self.map_taints(*part, &changed));
        }
        if all.is_empty() { Value::Unknown } else { self.concatenated(&all, at) }
    }
}
