//! Spells out what the common macros of Rust do. Any other macro becomes a call.

use super::Rust;
use super::control::pattern_of;
use super::patterns::{alternatives, is_constant};
use super::tokens::{inside, pieces, spanning};
use crate::grammar::branches::{Case, Subject, chain, chained};
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Expr, Kind, Operator};

impl Rust {
    pub(super) fn invocation(&mut self, node: Node<'_>) -> Expr {
        let (path, tokens) = (node.field("macro"), inside(node.last()));
        let (name, pieces) = (path.field("name").or(path).source(), pieces(&tokens));
        let (first, rest) = pieces.split_first().map_or((&[][..], &[][..]), |(first, rest)| (*first, rest));
        let failure = || node.returning(node.at(Kind::Null));
        match name {
            "format" | "format_args" | "formatdoc" => self.format(node, &pieces),
            "anyhow" | "eyre" | "format_err" => node.call(node.named(name), vec![self.format(node, &pieces)]),
            "print" | "println" | "eprint" | "eprintln" | "trace" | "debug" | "info" | "warn" | "error"
            | "log" | "event" => node.call(path.named("println"), vec![self.log_message(node, &pieces)]),
            "dbg" => node.one_or_list(self.arguments(&pieces)),
            "write" | "writeln" | "writedoc" => {
                let push = node.member(self.argument_or_nothing(node, first), "push_str");
                let mut text = self.format(node, rest);
                if let (Kind::Join(all), "writeln") = (&mut text.kind, name) {
                    all.push(node.text("\n"));
                }
                node.call(push, vec![text])
            }
            "vec" if tokens.iter().any(|token| token.kind() == ";") => node.list(self.arguments(&[first])),
            "vec" | "smallvec" | "join" | "try_join" => node.list(self.arguments(&pieces)),
            "concat" | "indoc" => node.at(Kind::Join(self.arguments(&pieces))),
            "json" => self.json(node, &tokens),
            "object" if first.len() == 1 => self.json(node, &tokens),
            "matches" => self.matches(node, first, tokens.get(first.len() + 1..).unwrap_or_default()),
            "select" => self.select(node, &tokens, &pieces),
            "bail" => failure(),
            "ensure" => {
                let condition = self.argument_or_nothing(node, first);
                node.branch(node.not(condition), failure(), node.nothing())
            }
            "assert" => {
                let condition = self.argument_or_nothing(node, first);
                node.branch(node.not(condition), node.throw(self.format(node, rest)), node.nothing())
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => node.throw(self.format(node, &pieces)),
            "lazy_static" | "thread_local" => {
                let mut all = Vec::new();
                self.macro_items(node.last(), &mut all);
                node.sequence(all)
            }
            _ => node.call(self.expr(path), self.arguments(&pieces)),
        }
    }

    /// Lowers what a macro holds, if that is a list of items.
    pub(super) fn macro_items(&mut self, list: Node<'_>, all: &mut Vec<Expr>) {
        let tokens = inside(list);
        if tokens.iter().any(|token| matches!(token.kind(), "static" | "const" | "fn" | "struct" | "enum")) {
            self.fragment(["", ";"], &tokens, |rust, root| rust.items(root, all));
        }
    }

    pub(super) fn arguments(&mut self, pieces: &[&[Node<'_>]]) -> Vec<Expr> {
        pieces.iter().filter_map(|piece| self.keyword_argument(piece)).collect()
    }

    fn argument_or_nothing(&mut self, node: Node<'_>, tokens: &[Node<'_>]) -> Expr {
        self.argument(tokens).unwrap_or_else(|| node.nothing())
    }

    fn json(&mut self, node: Node<'_>, tokens: &[Node<'_>]) -> Expr {
        match tokens {
            [word] if word.source() == "null" => word.at(Kind::Null),
            [list] if list.source().starts_with(['{', '[']) => self.deeper(*list, |rust| {
                let tokens = inside(*list);
                let pieces = pieces(&tokens).into_iter();
                if list.source().starts_with('[') {
                    return list.list(pieces.map(|item| rust.json(*list, item)).collect());
                }
                list.record(list.nothing(), pieces.filter_map(|field| rust.json_field(field)).collect())
            }),
            _ => self.argument_or_nothing(node, tokens),
        }
    }

    fn json_field(&mut self, tokens: &[Node<'_>]) -> Option<Expr> {
        let (first, last) = (*tokens.first()?, *tokens.last()?);
        let colon = tokens.iter().position(|token| token.kind() == ":")?;
        let (key, value) = (self.argument(&tokens[..colon])?, self.json(last, &tokens[colon + 1..]));
        Some(spanning(first, last, first.keyed(key, value).kind))
    }

    fn matches(&mut self, node: Node<'_>, value: &[Node<'_>], pattern: &[Node<'_>]) -> Expr {
        let value = self.argument_or_nothing(node, value);
        let pattern = match pattern {
            [rest @ .., comma] if comma.kind() == "," => rest,
            all => all,
        };
        let condition = self.fragment(["match x{", "=>x}"], pattern, |rust, root| {
            let arm = root.first().first().field("body").first();
            let (pattern, guard) = (pattern_of(arm), arm.field("pattern").field("condition"));
            let labels = alternatives(pattern);
            if !guard.exists() && labels.iter().all(|label| is_constant(*label)) {
                return node.binary(Operator::In, value, pattern.list(rust.every(labels.into_iter())));
            }
            let subject = Subject::new(node, "$v", value);
            let mut tests: Vec<_> = rust.test(pattern, &subject.value).into_iter().collect();
            if guard.exists() {
                let binding = rust.bind(pattern, &subject.value);
                tests.push(guard.block(binding.into_iter().chain([rust.expr(guard)]).collect()));
            }
            node.one_or_sequence(subject.before(node.joined(Operator::And, tests)))
        });
        condition.unwrap_or_else(|| node.nothing())
    }

    /// Lowers the arms `pattern = future => body`, any one of which runs.
    fn select(&mut self, node: Node<'_>, tokens: &[Node<'_>], pieces: &[&[Node<'_>]]) -> Expr {
        let mut arrows = tokens.iter().filter(|token| token.kind() == "=>").peekable();
        let cases = chained(self, node, pieces.len() / 2, |rust| {
            let (mut cases, mut parts) = (Vec::new(), Vec::new());
            for piece in pieces {
                if arrows.next_if(|arrow| arrow.range().start < piece[0].range().start).is_some() {
                    parts.extend(rust.argument(piece));
                    let body = node.block(std::mem::take(&mut parts));
                    cases.push(Case { tests: vec![node.nothing()], body });
                } else if piece.iter().any(|token| token.kind() == "=") {
                    parts.extend(rust.fragment(["let ", ";"], piece, |rust, root| rust.expr(root.first())));
                }
            }
            cases
        });
        chain(node, cases)
    }
}
