//! The code of a server, in each language.

use mcpwarrant_model::SourceId;
use mcpwarrant_source::{File, Role, review};

/// The first byte chooses among these.
const NAMES: [&str; 7] = ["a.ts", "a.js", "a.py", "main.go", "main.rs", "A.java", "A.cs"];

pub fn code(bytes: &[u8]) {
    let Some((first, rest)) = bytes.split_first() else { return };
    let (path, text) =
        (NAMES[usize::from(first.wrapping_sub(b'0')) % NAMES.len()], &*mcpwarrant_document::text_of(rest));
    let role = Role::of(path).expect("each name is that of code");
    let found = review(&[File { path, text, source: SourceId(0), role, is_built: false }], false)
        .expect("threads start");
    for finding in &found.findings {
        for place in finding.flow.iter().map(|step| step.place).chain([finding.place]) {
            assert!(text.get(place.span.range()).is_some(), "{} is outside the text", finding.message);
        }
    }
    let catalog: serde_json::Value = found.definitions.json.parse().expect("the definitions are JSON");
    assert_eq!(catalog["tools"].as_array().map(Vec::len), Some(found.definitions.tools));
}
