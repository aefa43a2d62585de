//! Finds the line, column, JSON pointer and snippet of many places in one pass over each source.

use std::collections::HashMap;
use std::ops::Range;

use mcpwarrant_document::Position;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::report::Snippet;
use mcpwarrant_model::{Node, Origin, Place, Redactor, Setup, Source, Span, Value};

/// How many bytes of a line a snippet shows before, in and after the highlighted part.
const BEFORE: usize = 40;
const FOCUS: usize = 100;
const AFTER: usize = 24;
/// Secrets are searched for this far around a value. It is more than the longest private key takes.
const SECRET_MARGIN: usize = 8192;

pub(super) struct Located {
    /// The line and column, if the place is in a file.
    pub position: Option<(usize, usize)>,
    pub pointer: Option<String>,
    pub snippet: Option<Snippet>,
}

pub(super) fn all(mut places: Vec<Place>, setup: &Setup, redactor: &Redactor) -> HashMap<Place, Located> {
    places.sort_unstable();
    places.dedup();
    let by_source = places.chunk_by(|left, right| left.source == right.source);
    by_source.flat_map(|places| in_source(places, setup.source(places[0].source), redactor)).collect()
}

fn in_source(places: &[Place], source: &Source, redactor: &Redactor) -> Vec<(Place, Located)> {
    let text = source.text.as_str();
    let is_nested = text.trim_start().starts_with('{');
    let mut search = Search { wanted: places, is_nested, path: Vec::new(), found: HashMap::new() };
    if let Some(root) = &source.root {
        search.visit(root);
    }
    let value_of = |place: &Place| search.found.get(&place.span).and_then(|(_, value)| *value);
    let written = |place: &Place| {
        let value = value_of(place).or(text.get(place.span.range())).unwrap_or_default();
        (*place, place.written_range(text, value))
    };
    let mut ranges: Vec<_> = places.iter().map(written).collect();
    ranges.sort_by_key(|(_, range)| range.start);

    let is_file = matches!(source.origin, Origin::File(_) | Origin::Stdin);
    let mut cursor = Cursor { text, position: Position::START, searched: 0..0, secrets: Vec::new() };
    let locate = |(place, range): (Place, Range<usize>)| {
        cursor.position = cursor.position.advance(text, range.start);
        let snippet = match value_of(&place).filter(|_| !is_file) {
            // A live server's JSON is in no file, so the string is shown decoded instead of as written.
            Some(value) => {
                let focus = place.part.map_or(0..value.len(), Span::range);
                Some(snippet(value, focus, &redactor.secret_ranges(value), None, redactor))
            }
            None => (!range.is_empty()).then(|| cursor.snippet(range.end, place.span, is_file, redactor)),
        };
        let pointer = search.found.get(&place.span).map(|(pointer, _)| pointer.clone());
        (
            place,
            Located {
                position: is_file.then_some((cursor.position.line, cursor.position.column)),
                pointer,
                snippet,
            },
        )
    };
    ranges.into_iter().map(locate).collect()
}

struct Cursor<'a> {
    text: &'a str,
    position: Position,
    /// The part of the text that `secrets` were found in.
    searched: Range<usize>,
    secrets: Vec<Range<usize>>,
}

impl Cursor<'_> {
    /// Shows no value but the one in `span`, since a neighbour may be a secret that was not recognised.
    fn snippet(&mut self, end: usize, span: Span, is_file: bool, redactor: &Redactor) -> Snippet {
        let (text, Position { offset: at, line_start, line, .. }) = (self.text, self.position);
        let own_start = span.start().clamp(line_start, at);
        let key = text.as_bytes()[line_start..own_start]
            .iter()
            .rev()
            .take(BEFORE)
            .take_while(|byte| !b",[{".contains(byte));
        let start = text.ceil_char_boundary(own_start - key.count());
        let rest = text.get(at..span.end()).unwrap_or_default();
        let own = start..at + memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        let all = self.secrets_around(span, redactor);
        let from = all.partition_point(|secret| secret.end <= at.saturating_sub(2 * BEFORE).max(own.start));
        let near = all[from..].iter().take_while(|secret| secret.start < own.end.min(at + 2 * FOCUS + AFTER));
        let secrets: Vec<_> =
            near.map(|secret| secret.start.max(own.start) - start..secret.end.min(own.end) - start).collect();
        let focus = at - start..end.clamp(at, own.end) - start;
        let mut snippet = snippet(&text[own.clone()], focus, &secrets, is_file.then_some(line), redactor);
        let next = text[own.end..].bytes().find(|byte| !b", \t".contains(byte));
        snippet.is_cut[0] |= text[line_start..start].bytes().rev().any(|byte| !byte.is_ascii_whitespace());
        snippet.is_cut[1] |= next.is_some_and(|byte| !b"\r\n".contains(&byte));
        snippet
    }

    /// Searching only the snippet would miss a secret that the snippet cuts in two.
    fn secrets_around(&mut self, span: Span, redactor: &Redactor) -> &[Range<usize>] {
        let start = self.text.floor_char_boundary(span.start().saturating_sub(SECRET_MARGIN));
        let end = self.text.floor_char_boundary(span.end() + SECRET_MARGIN);
        if start < self.searched.start || end > self.searched.end {
            // Where places are close together, one longer search serves many of them.
            let more = if start < self.searched.end { 4 * SECRET_MARGIN } else { 0 };
            self.searched = start..self.text.floor_char_boundary(end + more);
            let found = redactor.secret_ranges(&self.text[self.searched.clone()]);
            self.secrets = found.into_iter().map(|secret| start + secret.start..start + secret.end).collect();
        }
        &self.secrets
    }
}

fn snippet(
    text: &str,
    focus: Range<usize>,
    secrets: &[Range<usize>],
    line: Option<usize>,
    redactor: &Redactor,
) -> Snippet {
    let boundary = |offset: usize| {
        let offset = text.floor_char_boundary(offset);
        // A cut inside a secret would show its mask twice.
        let next = secrets.get(secrets.partition_point(|secret| secret.end <= offset));
        next.filter(|secret| secret.start < offset).map_or(offset..offset, Range::clone)
    };
    let start = boundary(focus.start).start;
    let end = boundary(focus.end.min(start + FOCUS)).end.max(start);
    let first = boundary(start.saturating_sub(BEFORE)).start;
    let last = if end < focus.end { end } else { boundary(end + AFTER).end };
    let indent = text[first..start].len() - text[first..start].trim_start().len();
    Snippet {
        line,
        is_cut: [
            text[..first].bytes().rev().any(|byte| !byte.is_ascii_whitespace()),
            text[last..].bytes().any(|byte| !b", \t".contains(&byte)),
        ],
        before: redactor.clean_window(text, first + indent..start, secrets),
        focus: redactor.clean_window(text, start..end, secrets),
        after: redactor.clean_window(text, end..last, secrets),
    }
}

struct Search<'a> {
    /// The places to find, sorted.
    wanted: &'a [Place],
    /// Whether each span lies inside its parent's, so that subtrees can be skipped. That holds for JSON and not for TOML.
    is_nested: bool,
    path: Vec<Step<'a>>,
    /// The pointer to each wanted span, and its text if it is a key or a string.
    found: HashMap<Span, (String, Option<&'a str>)>,
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Search<'a> {
    fn visit(&mut self, node: &'a Node) {
        let next =
            self.wanted.get(self.wanted.partition_point(|place| place.span.start() < node.span.start()));
        if self.is_nested && next.is_none_or(|place| place.span.start() >= node.span.end()) {
            return;
        }
        match &node.value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.path.push(Step::Index(index));
                    self.visit(item);
                    self.path.pop();
                }
            }
            Value::Object(members) => {
                for member in members {
                    self.path.push(Step::Key(&member.key));
                    self.note(member.key_span, Some(&member.key));
                    self.visit(&member.value);
                    self.path.pop();
                }
            }
            _ => {}
        }
        self.note(node.span, node.as_text());
    }

    fn note(&mut self, span: Span, text: Option<&'a str>) {
        if self.wanted.binary_search_by_key(&span, |place| place.span).is_ok() {
            let step = |step: &Step<'_>| match step {
                Step::Key(key) => format!("/{}", shorten(key, 256).replace('~', "~0").replace('/', "~1")),
                Step::Index(index) => format!("/{index}"),
            };
            self.found.entry(span).or_insert_with(|| (self.path.iter().map(step).collect(), text));
        }
    }
}
