//! Parses a file with tree-sitter, and converts ("lowers") it to the language-neutral tree in `tree`.

mod go;
mod python;
mod script;
mod tree;

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use compact_str::CompactString;
pub use tree::{Class, Expr, Function, Kind, Operator, Slot};
use tree_sitter::{Node, ParseOptions, Parser};

/// The deepest nesting that is read. A chain of `else if` or of calls also counts as nesting.
pub(crate) const MAX_DEPTH: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Language {
    JavaScript,
    TypeScript,
    Tsx,
    Python,
    Go,
}

pub struct Parsed {
    pub root: Expr,
    /// How many functions it has.
    pub functions: usize,
    /// The offset of the first part that could not be read, and the reason.
    pub fault: Option<(usize, &'static str)>,
}

struct Lowerer<'t> {
    text: &'t str,
    language: Language,
    depth: usize,
    functions: usize,
    fault: Option<(usize, &'static str)>,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        let (stem, ending) = path.rsplit_once('.')?;
        match ending {
            "js" | "mjs" | "cjs" | "jsx" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" if !stem.ends_with(".d") => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "py" => Some(Self::Python),
            "go" => Some(Self::Go),
            _ => None,
        }
    }

    pub(crate) fn is_script(self) -> bool {
        !matches!(self, Self::Python | Self::Go)
    }

    /// Parses `text`. Returns `None` if that takes far longer than it should for a text of this length.
    pub fn parse(self, text: &str) -> Option<tree_sitter::Tree> {
        let grammar = match self {
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        // Recovery from errors can take quadratic time.
        let deadline = Instant::now() + Duration::from_millis(10_000 + text.len() as u64 / 50);
        let mut watch = |_: &_| {
            if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut watch)))
    }
}

pub fn parse(text: &str, language: Language) -> Parsed {
    let Some(tree) = language.parse(text) else {
        let root = Expr { span: Default::default(), kind: Kind::Nothing };
        return Parsed { root, functions: 0, fault: Some((0, "takes too long to parse")) };
    };
    let mut lower = Lowerer { text, language, depth: 0, functions: 0, fault: None };
    let root = lower.expr(tree.root_node());
    let broken = |node: Node<'_>| {
        let first =
            std::iter::successors(Some(node), |node| node.children(&mut node.walk()).find(Node::has_error))
                .last();
        (first.unwrap_or(node).start_byte(), "does not parse")
    };
    let fault = lower.fault.or(Some(tree.root_node()).filter(Node::has_error).map(broken));
    Parsed { root, functions: lower.functions, fault }
}

fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra() || child.is_error()).collect()
}

fn at(node: Node<'_>, kind: Kind) -> Expr {
    Expr { span: node.byte_range().into(), kind }
}

fn assign(node: Node<'_>, target: Expr, value: Expr, declares: bool) -> Expr {
    at(node, Kind::Assign { sides: Box::new([target, value]), declares })
}

fn member(node: Node<'_>, owner: Expr, name: &str) -> Expr {
    at(node, Kind::Member(Box::new(owner), name.into()))
}

impl<'t> Lowerer<'t> {
    fn expr(&mut self, node: Node<'_>) -> Expr {
        if self.depth >= MAX_DEPTH {
            self.fault.get_or_insert((node.start_byte(), "is nested too deeply"));
            return at(node, Kind::Nothing);
        }
        self.depth += 1;
        let expr = match self.language {
            Language::Python => self.python(node),
            Language::Go => self.go(node),
            _ => self.script(node),
        };
        self.depth -= 1;
        expr
    }

    fn source(&self, node: Node<'_>) -> &'t str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Returns the source text of a field, or an empty string if the node lacks it.
    fn word(&self, node: Node<'_>, field: &str) -> &'t str {
        node.child_by_field_name(field).map_or("", |child| self.source(child))
    }

    fn maybe(&mut self, parent: Node<'_>, node: Option<Node<'_>>) -> Expr {
        node.map_or_else(|| at(parent, Kind::Nothing), |node| self.expr(node))
    }

    fn field(&mut self, node: Node<'_>, field: &str) -> Expr {
        self.maybe(node, node.child_by_field_name(field))
    }

    fn fields<const N: usize>(&mut self, node: Node<'_>, fields: [&str; N]) -> Box<[Expr; N]> {
        Box::new(fields.map(|field| self.field(node, field)))
    }

    fn first(&mut self, node: Node<'_>) -> Expr {
        let first = node.named_child(0);
        let is_comment = first.is_some_and(|first| first.is_extra());
        self.maybe(node, if is_comment { parts(node).first().copied() } else { first })
    }

    fn all(&mut self, node: Node<'_>) -> Vec<Expr> {
        parts(node).into_iter().map(|child| self.expr(child)).collect()
    }

    fn all_of(&mut self, node: Node<'_>, field: &str) -> Vec<Expr> {
        node.child_by_field_name(field).map(|list| self.all(list)).unwrap_or_default()
    }

    fn function(&mut self, node: Node<'_>, is_method: bool, parameters: Vec<Slot>, body: Expr) -> Expr {
        self.functions += 1;
        let (scope, name) = (self.functions, self.word(node, "name").into());
        let function = Function { scope, name, is_method, parameters, decorators: Vec::new(), body };
        at(node, Kind::Function(Box::new(function)))
    }

    /// Lowers a binary operation. A chain of `+` is handled in a loop, because it can have thousands of parts.
    fn binary(&mut self, node: Node<'_>) -> Expr {
        let (mut left, mut added) = (node, Vec::new());
        while left.kind_id() == node.kind_id() && self.word(left, "operator") == "+" {
            added.push(self.field(left, "right"));
            let Some(next) = left.child_by_field_name("left") else { break };
            left = next;
        }
        if !added.is_empty() {
            added.push(self.expr(left));
            added.reverse();
            return at(node, Kind::Join(added));
        }
        let sides = self.fields(node, ["left", "right"]);
        operation(node, self.word(node, "operator"), sides)
    }

    /// Lowers `left = right`, or a compound assignment such as `left += right`.
    fn update(&mut self, node: Node<'_>, declares: bool) -> Expr {
        let [target, value] = *self.fields(node, ["left", "right"]);
        let value = match self.word(node, "operator") {
            "" | "=" | ":=" => value,
            // Lowering such a target again would double the work at each level.
            _ if self.word(node, "left").contains('=') => value,
            "+=" => at(node, Kind::Join(vec![self.field(node, "left"), value])),
            other => {
                operation(node, other.trim_end_matches('='), Box::new([self.field(node, "left"), value]))
            }
        };
        assign(node, target, value, declares)
    }
}

fn operation(node: Node<'_>, sign: &str, sides: Box<[Expr; 2]>) -> Expr {
    let operator = match sign {
        "&&" | "and" => Operator::And,
        "||" | "or" | "??" => Operator::Or,
        "==" | "===" | "!=" | "!==" | "is" | "is not" => Operator::Equal,
        "in" | "not in" => Operator::In,
        "/" => Operator::Slash,
        "%" => Operator::Percent,
        _ => Operator::Other,
    };
    let plain = at(node, Kind::Binary(operator, sides));
    if sign.starts_with('!') || sign.contains("not") { at(node, Kind::Not(Box::new(plain))) } else { plain }
}

/// Decodes the escapes that all supported languages share. An unknown one keeps its backslash, as a regex needs.
fn unescaped(written: &str) -> CompactString {
    if !written.contains('\\') {
        return written.into();
    }
    let (mut text, mut rest) = (CompactString::default(), written);
    let mut units: Vec<u16> = Vec::new();
    while let Some((before, after)) = rest.split_once('\\') {
        let mut characters = after.chars();
        let (sign, tail) = (characters.next().unwrap_or('\\'), characters.as_str());
        let digits = match sign {
            'u' if tail.starts_with('{') => {
                tail.get(1..).and_then(|inner| inner.split_once('}')).filter(|(digits, _)| digits.len() <= 6)
            }
            'x' | 'u' | 'U' => tail.split_at_checked([2, 4, 8]["xuU".find(sign).unwrap_or(0)]),
            _ => None,
        };
        let code = digits.and_then(|(digits, rest)| Some((u32::from_str_radix(digits, 16).ok()?, rest)));
        if !before.is_empty() || code.is_none_or(|(code, _)| code > 0xFFFF) {
            text.extend(char::decode_utf16(units.drain(..)).flatten());
        }
        text.push_str(before);
        rest = code.map_or(tail, |(_, rest)| rest);
        match (sign, code) {
            // A surrogate is half of a character.
            (_, Some((code @ ..=0xFFFF, _))) => units.push(code as u16),
            (_, Some((code, _))) => text.extend(char::from_u32(code)),
            ('n', _) => text.push('\n'),
            ('t', _) => text.push('\t'),
            ('r' | '\n', _) => {}
            ('\\' | '"' | '\'' | '`', _) => text.push(sign),
            _ => text.extend(['\\', sign]),
        }
    }
    text.extend(char::decode_utf16(units).flatten());
    text + rest
}

/// Lowers a string with the interpolated expressions `holes`. `inside` is the range between its quotes.
fn template(
    node: Node<'_>,
    text: &str,
    inside: Range<usize>,
    holes: Vec<(Node<'_>, Expr)>,
    decode: fn(&str) -> CompactString,
) -> Expr {
    let fixed = |range: Range<usize>| Expr {
        kind: Kind::Text(decode(text.get(range.clone()).unwrap_or_default())),
        span: range.into(),
    };
    if holes.is_empty() {
        return at(node, fixed(inside).kind);
    }
    let (mut pieces, mut from) = (Vec::new(), inside.start);
    for (hole, value) in holes {
        pieces.extend((from < hole.start_byte()).then(|| fixed(from..hole.start_byte())));
        pieces.push(value);
        from = hole.end_byte();
    }
    pieces.extend((from < inside.end).then(|| fixed(from..inside.end)));
    at(node, Kind::Join(pieces))
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_are_undone() {
        assert_eq!(
            super::unescaped(r"a\n\u200b\ud83d\ude00\u{E0041}\x41\d\'\u12"),
            "a\n\u{200b}😀\u{E0041}A\\d'\\u12"
        );
    }
}
