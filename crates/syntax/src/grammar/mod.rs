//! Parses Go, Rust, Java and C# with tree-sitter, and hands the result to the lowering of that language.

mod branches;
mod build;
mod csharp;
mod go;
mod java;
mod literals;
mod lower;
mod node;
mod reader;
mod repair;
mod rust;

use reader::Reader;

use crate::nodes::{BROKEN, TOO_DEEP, unread};
use crate::{Language, Parsed, thread};

const TOO_SLOW: &str = "takes too long to parse";

pub fn parse(text: &str, language: Language) -> Parsed {
    // The deepest nesting needs more stack than the caller may have.
    thread::run(text, move |text| read(&text, language))
}

fn read(text: &str, language: Language) -> Parsed {
    let mut reader = Reader::new(language, text.len());
    let Some(tree) = reader.file(text, language) else { return unread(0, TOO_SLOW) };
    let root = tree.root();
    let (parts, fault) = match language {
        Language::Rust => rust::file(root, reader),
        Language::Java => java::file(root),
        Language::CSharp => csharp::file(root),
        _ => go::file(root),
    };
    let fault = fault.or(tree.first_error.map(|offset| (offset, BROKEN)));
    Parsed { root: root.sequence(parts), fault }
}

pub fn only_parse(text: &str, language: Language) {
    Reader::new(language, text.len()).run(text.as_bytes(), false);
}
