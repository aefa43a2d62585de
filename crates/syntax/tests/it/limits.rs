//! Tests that no nesting overflows the stack or stalls a parser.

use mcpwarrant_syntax::{Language, parse};

const LEVELS: usize = 50_000;

/// Returns the fault of a text that has `levels` times the second and the fourth of the parts of `shape`.
fn fault(shape: &str, levels: usize, language: Language) -> Option<&'static str> {
    let parts = shape
        .split('…')
        .enumerate()
        .map(|(index, part)| part.repeat(if index % 2 == 1 { levels } else { 1 }));
    parse(&String::from_iter(parts), language).fault.map(|(_, reason)| reason)
}

#[test]
fn deep_scripts_are_refused() {
    let shapes = "…[…a…]… …(…a…)… …{……}… …!…a …a=…a …x=>…a a….b… a…()… …a?b:…c …if(a)…b …`${…a…}`… …f(…a…)… …async(…a…)… \
        …new\ta(…b…)… …a**…b …a-…b …a:…b …class{a=…b…}… let…[…a…]…=b";
    for shape in shapes.split(' ') {
        for language in [Language::JavaScript, Language::TypeScript] {
            assert_eq!(fault(shape, LEVELS, language), Some("is nested too deeply"), "{shape}");
        }
    }
    for shape in ["…<a>……</a>…", "(a:…B<…C…>…)=>a", "(a:B…[]…)=>a", "namespace a….b…{}"]
    {
        assert_eq!(fault(shape, LEVELS, Language::Tsx), Some("is nested too deeply"), "{shape}");
    }
}

#[test]
fn nesting_that_the_estimate_takes_for_a_string_fits_the_stack() {
    for shape in
        ["…[…", "…(…", "…{…", "…({a:…", "…`${…", "…class{a(){…", "let a:…[…", "let a:…B<…", "let a:…keyof …"]
    {
        assert!(fault(&format!("if(a)/'/;{shape}"), LEVELS, Language::TypeScript).is_some(), "{shape}");
    }
}

#[test]
fn back_tracking_is_refused() {
    let shapes = [
        ("…(a=…b…)…", 1_100),
        ("…async(a=…b…)…", 1_100),
        ("…<<…", LEVELS),
        ("…a<…b", LEVELS),
        ("…a<b,…c", LEVELS),
    ];
    let exponential = ["…a<{[…b…]:c}…", "…a<(b=…c…)…", "…a<([b=…c…])…"].map(|shape| (shape, 60));
    for (shape, levels) in shapes.into_iter().chain(exponential) {
        assert_eq!(fault(shape, levels, Language::TypeScript), Some("is nested too deeply"), "{shape}");
    }
}

#[test]
fn deep_python_is_refused() {
    let shapes = [
        "…[…a…]…",
        "…[…a…]…=b",
        "…-…a",
        "…not …a",
        "…a=…a",
        "…lambda:…a",
        "a….b…",
        "a…()…",
        "…a-…b",
        "…a**…b",
        "…a if b else …c",
        "…f(…a…)…",
        "if a:b\n…elif a:b\n…",
    ];
    for shape in shapes {
        assert_eq!(fault(shape, LEVELS, Language::Python), Some("is nested too deeply"), "{shape}");
    }
    assert_eq!(fault("…f'{…a…}'…", 1_000, Language::Python), Some("is nested too deeply"));
    assert_eq!(fault("match a:\n case …[…b…]…: c", LEVELS, Language::Python), None);
}

#[test]
fn long_chains_are_read() {
    assert_eq!(fault("…a+…a", LEVELS, Language::JavaScript), None);
    assert_eq!(fault("…a||…a", LEVELS, Language::TypeScript), None);
    assert_eq!(fault("…a+…a", LEVELS, Language::Python), None);
    assert_eq!(fault("…a or …a", LEVELS, Language::Python), None);
}
