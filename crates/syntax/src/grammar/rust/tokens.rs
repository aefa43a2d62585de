//! Reads expressions from the tokens of a macro or an attribute, which the grammar leaves unparsed.

use super::Rust;
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::grammar::{TOO_DEEP, TOO_SLOW};
use crate::{Expr, Kind};

/// The deepest nesting of macro arguments. Each level parses the text inside it once more.
const MAX_FRAGMENTS: usize = 16;

/// The longest chain of names that is read without the parser.
const MAX_SIMPLE: usize = 15;

impl Rust {
    /// Parses `tokens` between `before` and `after`, and lowers the root with `work`.
    pub(super) fn fragment<T>(
        &mut self,
        [before, after]: [&str; 2],
        tokens: &[Node<'_>],
        work: impl FnOnce(&mut Self, Node<'_>) -> T,
    ) -> Option<T> {
        let (first, last) = (*tokens.first()?, *tokens.last()?);
        let start = first.range().start;
        if self.fragments >= MAX_FRAGMENTS || self.reader.is_late() {
            self.state.fault.get_or_insert((start, if self.reader.is_late() { TOO_SLOW } else { TOO_DEEP }));
            return None;
        }
        let text = [before, first.source_to(last), after].concat();
        let tree = self.reader.fragment(&text)?.placed(before.len(), start..last.range().end);
        self.fragments += 1;
        let result = self.nested(first, 2, |rust| work(rust, tree.root()));
        self.fragments -= 1;
        result
    }

    /// Lowers tokens as an expression. Returns `None` if they are not one.
    pub(super) fn argument(&mut self, tokens: &[Node<'_>]) -> Option<Expr> {
        match tokens {
            [one] if one.kind().ends_with("_literal") || one.kind() == "self" => Some(self.expr(*one)),
            _ => self.simple(tokens).or_else(|| {
                self.fragment(["(", ");"], tokens, |rust, root| rust.expr(root.first().first().first()))
            }),
        }
    }

    /// Lowers `a`, `a.b` or `a::b` without the parser. Most arguments have this form.
    fn simple(&mut self, tokens: &[Node<'_>]) -> Option<Expr> {
        let (first, rest) = tokens.split_first().filter(|_| tokens.len() <= MAX_SIMPLE)?;
        let is_step = |step: &[Node<'_>]| matches!(step, [sign, name] if matches!(sign.kind(), "." | "::") && name.kind() == "identifier");
        let is_keyword = matches!(first.kind(), "self" | "crate" | "super" | "return" | "break" | "continue");
        let mut value = match first.kind() {
            _ if !rest.chunks(2).all(is_step) => return None,
            "self" if rest.first()?.kind() == "." => first.named("this"),
            _ if is_word(*first) && !is_keyword => self.word(*first),
            _ => return None,
        };
        for name in rest.iter().skip(1).step_by(2) {
            value = spanning(*first, *name, Kind::Member(Box::new(value), name.identifier().into()));
        }
        Some(value)
    }

    /// Lowers an argument that may be written as `name = value`.
    pub(super) fn keyword_argument(&mut self, tokens: &[Node<'_>]) -> Option<Expr> {
        match tokens {
            [name, sign, value @ ..] if sign.kind() == "=" && (is_word(*name) || name.is_named()) => {
                let key = name.identifier().trim_matches('"').into();
                Some(spanning(*name, *value.last()?, Kind::Pair(key, Box::new(self.argument(value)?))))
            }
            _ => self.argument(tokens),
        }
    }

    /// Lowers the arguments of an attribute, in which `name(…)` holds more of them.
    pub(super) fn settings(&mut self, list: Node<'_>) -> Vec<Expr> {
        let tokens = inside(list);
        let setting = |rust: &mut Self, piece: &[Node<'_>]| {
            if let [path @ .., list] = piece
                && list.kind() == "token_tree"
                && let Some(name) = rust.simple(path)
            {
                return Some(spanning(piece[0], *list, Kind::Call(Box::new(name), rust.settings(*list))));
            }
            rust.keyword_argument(piece)
        };
        let all =
            |rust: &mut Self| pieces(&tokens).into_iter().filter_map(|one| setting(rust, one)).collect();
        self.nested(list, 1, all).unwrap_or_default()
    }
}

pub(super) fn spanning(first: Node<'_>, last: Node<'_>, kind: Kind) -> Expr {
    Expr { span: (first.range().start..last.range().end).into(), kind }
}

fn is_word(token: Node<'_>) -> bool {
    !token.kind().ends_with("_literal") && token.source().starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// Returns the tokens between the brackets of a token tree.
pub(super) fn inside(list: Node<'_>) -> Vec<Node<'_>> {
    let mut tokens: Vec<_> = list.tokens().skip(1).collect();
    tokens.pop();
    tokens
}

/// Splits tokens at `,`, `;` and `=>`, and after a block that follows `=>`. The commas among type arguments and
/// among the parameters of a closure do not count.
pub(super) fn pieces<'a, 't>(tokens: &'a [Node<'t>]) -> Vec<&'a [Node<'t>]> {
    let (mut all, mut start, mut angles, mut is_in_bars) = (Vec::new(), 0, 0usize, false);
    let mut before = ",";
    for (at, token) in tokens.iter().enumerate() {
        match token.kind() {
            "<" if angles > 0 || before == "::" => angles += 1,
            ">" => angles = angles.saturating_sub(1),
            ">>" => angles = angles.saturating_sub(2),
            "|" => {
                is_in_bars =
                    !is_in_bars && (matches!(before, "," | "=" | ":") || tokens[at - 1].source() == "move")
            }
            "," | ";" | "=>" if angles == 0 && !is_in_bars => {
                all.push(&tokens[start..at]);
                start = at + 1;
            }
            "token_tree" if before == "=>" && token.source().starts_with('{') => {
                all.push(&tokens[start..=at]);
                start = at + 1;
            }
            _ => {}
        }
        before = token.kind();
    }
    all.push(&tokens[start..]);
    all.retain(|piece| !piece.is_empty());
    all
}
