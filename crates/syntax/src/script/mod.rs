//! Parses JavaScript and TypeScript with oxc. Imports and exports become assignments, as in CommonJS.

mod classes;
mod effort;
mod expressions;
mod modules;
mod patterns;
mod statements;
mod types;

use std::ops::Range;

use mcpwarrant_model::Span;
use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser, ParserReturn};
use oxc_span::{GetSpan, SourceType};

use crate::nodes::{BROKEN, Depth, TOO_DEEP, nothing, unread};
use crate::{Expr, Language, Parsed, thread};

/// The parser keeps nothing after most errors, so up to this many broken parts are blanked out, one at a time.
const MAX_REPAIRS: usize = 32;

#[derive(Default)]
struct Lowerer {
    depth: Depth,
    /// Whether the statement is in a block inside its function, so that a `var` outlives that block.
    is_in_block: bool,
    /// The offsets of each `in` that was replaced with `<=` for the parser.
    replaced_ins: Vec<usize>,
}

pub fn parse(text: &str, language: Language) -> Parsed {
    thread::run(text, move |text| read(text, language))
}

/// Runs on the caller's stack, and is only for code that is known to be ordinary.
pub fn only_parse(text: &str, language: Language) {
    run_parser(&Allocator::new(), text, source_type(language));
}

fn read(mut text: String, language: Language) -> Parsed {
    let (mut fault, mut lowerer) = (None, Lowerer::default());
    for _ in 0..MAX_REPAIRS {
        if let Some(offset) = effort::first_excess(&text, language) {
            fault = Some((offset, TOO_DEEP));
            text.truncate(paragraph(&text, offset).start);
        }
        let allocator = Allocator::new();
        let mut parsed = run_parser(&allocator, &text, source_type(language));
        // A module without imports and exports is taken for a script, which cannot `await` at the top.
        if parsed.diagnostics.has_errors() && text.contains("await") {
            let module = run_parser(&allocator, &text, source_type(language).with_module(true));
            if error_offset(&module).is_none_or(|offset| Some(offset) > error_offset(&parsed)) {
                parsed = module;
            }
        }
        let error = error_offset(&parsed);
        // The parser wrongly refuses `in` inside a function that is in the first part of a `for`.
        if let Some(offset) = error.filter(|_| parsed.panicked).and_then(|offset| in_at(&text, offset)) {
            text.replace_range(offset..offset + 2, "<=");
            lowerer.replaced_ins.push(offset);
            continue;
        }
        fault = fault.or(error.map(|offset| (offset, BROKEN)));
        if !parsed.panicked {
            let root = lowerer.program(&parsed.program);
            return Parsed { root, fault: lowerer.depth.fault.or(fault) };
        }
        let broken = broken_part(&text, error.unwrap_or(0));
        text.replace_range(broken.clone(), &" ".repeat(broken.len()));
    }
    let (offset, reason) = fault.unwrap_or((0, BROKEN));
    unread(offset, reason)
}

fn source_type(language: Language) -> SourceType {
    let source_type = if language == Language::JavaScript { SourceType::mjs() } else { SourceType::ts() };
    source_type.with_unambiguous(true).with_jsx(language != Language::TypeScript)
}

fn run_parser<'a>(allocator: &'a Allocator, text: &'a str, source_type: SourceType) -> ParserReturn<'a> {
    let options = ParseOptions {
        allow_return_outside_function: true,
        preserve_parens: false,
        enable_ident_hashes: false,
        ..ParseOptions::default()
    };
    Parser::new(allocator, text, source_type).with_options(options).parse()
}

/// Returns the offset of the error that stopped the parser, or else of the first one.
fn error_offset(parsed: &ParserReturn<'_>) -> Option<usize> {
    let offsets =
        parsed.diagnostics.errors().map(|error| error.labels.iter().map(|label| label.offset()).max());
    let offsets = offsets.map(|offset| offset.unwrap_or(0) as usize);
    if parsed.panicked { offsets.max() } else { offsets.min() }
}

/// Returns the offset of the word `in` if that comes next.
fn in_at(text: &str, offset: usize) -> Option<usize> {
    let rest = text.get(offset..)?.trim_start();
    let is_word =
        !rest.strip_prefix("in")?.starts_with(|c: char| c.is_alphanumeric() || c == '_' || c == '$');
    is_word.then_some(text.len() - rest.len())
}

/// Returns the statement's line around an error if its brackets are paired, or else its whole paragraph.
fn broken_part(text: &str, offset: usize) -> Range<usize> {
    let offset = text.floor_char_boundary(offset.min(text.trim_end().len().saturating_sub(1)));
    let start = text[..offset].rfind(['\n', ';']).map_or(0, |before| before + 1);
    let end = text[offset..].find('\n').map_or(text.len(), |length| offset + length);
    let (line, is_last) = (&text[start..end], text[end..].trim().is_empty());
    let (opened, closed) = (line.matches(['(', '[', '{']).count(), line.matches([')', ']', '}']).count());
    let is_enough = !line.trim().is_empty() && (opened == closed || (is_last && opened > closed));
    if is_enough { start..end } else { paragraph(text, offset) }
}

/// Returns the lines around `offset`, from one that starts a statement in the first column to the next such line.
fn paragraph(text: &str, offset: usize) -> Range<usize> {
    let bytes = text.as_bytes();
    let is_start = |at: &usize| bytes[at - 1] == b'\n' && bytes[*at].is_ascii_alphabetic();
    let after = (offset + 1).min(bytes.len());
    (1..after).rfind(is_start).unwrap_or(0)..(after.max(1)..bytes.len()).find(is_start).unwrap_or(bytes.len())
}

fn span(node: &impl GetSpan) -> Span {
    let span = node.span();
    (span.start as usize..span.end as usize).into()
}

impl Lowerer {
    /// Lowers a node one level further down, unless that is too deep.
    fn nested(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Expr) -> Expr {
        if !self.depth.enter(span) {
            return nothing(span);
        }
        let expr = lower(self);
        self.depth.leave();
        expr
    }
}
