//! Each table holds true cases, and honest look-alikes with an empty answer.

#![allow(clippy::unwrap_used)]

mod arguments;
mod calls;
mod checks;
mod hostile;
mod languages;
mod lockfiles;
mod registries;
mod sinks;
mod surroundings;
mod tools;

use mcpwarrant_model::{Severity, SourceId};
use mcpwarrant_source::{File, Review, Role, files};

fn review(texts: &[(&str, &str)]) -> Review {
    let file = |(index, &(path, text))| File {
        path,
        text,
        source: SourceId(index),
        role: Role::of(path).unwrap(),
        is_built: files::is_built(path),
    };
    mcpwarrant_source::review(&Vec::from_iter(texts.iter().enumerate().map(file)), false).unwrap()
}

/// "rule severity" for each finding, and each gap.
fn found(texts: &[(&str, &str)]) -> String {
    let review = review(texts);
    let findings = review.findings.iter().filter(|finding| finding.severity > Severity::Info);
    let mut all: Vec<_> = findings
        .map(|finding| {
            format!(
                "{} {}",
                finding.rule.id.as_str().trim_start_matches("argument-to-"),
                finding.severity.name()
            )
        })
        .collect();
    all.sort();
    all.extend(review.gaps.iter().map(|(_, why)| format!("it {why}")));
    all.join(", ")
}

/// Puts each case in the place of `BODY`.
#[track_caller]
fn check(path: &str, frame: &str, cases: &[(&str, &str)]) {
    let outcomes =
        cases.iter().map(|(body, expected)| (body, expected, found(&[(path, &frame.replace("BODY", body))])));
    let wrong: Vec<_> = outcomes
        .filter(|(_, expected, found)| *expected != found)
        .map(|(body, expected, found)| format!("{body}\n  expected `{expected}`, found `{found}`"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
