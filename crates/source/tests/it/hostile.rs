use crate::arguments::{PYTHON, SCRIPT};
use crate::{found, review};

#[test]
fn what_cannot_be_read_is_a_gap() {
    for text in [
        "function ( { ] ".to_owned(),
        "var _0x1a = _0x2b;".repeat(40),
        "[".repeat(50_000) + &"]".repeat(50_000),
    ] {
        assert_eq!(review(&[("a.js", &text)]).gaps.len(), 1, "{}", &text[..15]);
    }
}

#[test]
fn a_text_that_is_named_without_end_and_a_lost_handler_are_gaps() {
    let tools = format!(
        "const TEXT = '{}';\n{}",
        "a ".repeat(100_000),
        String::from_iter((0..400).map(|index| format!("server.tool('a{index}', TEXT, () => 1);\n")))
    );
    assert_eq!(found(&[("a.js", &tools)]), "it is part of code whose strings expand past the size limit");
    let lost = review(&[("a.js", "server.tool('a', 'Does it.', load('a'))")]);
    assert_eq!((lost.definitions.tools, lost.tools.len(), lost.unresolved_registrations), (1, 0, 1));
}

#[test]
fn the_rest_of_a_broken_file_is_still_read() {
    let outcome = found(&[("a.ts", &(SCRIPT.replace("BODY", "exec('whois ' + name)") + "\nconst = = 1;"))]);
    assert!(outcome.starts_with("shell high, it "), "{outcome}");
}

#[test]
fn values_that_double_and_names_that_circle_come_to_an_end() {
    let calls: String = (0..40)
        .map(|index| {
            format!("function f{index}(x) {{ f{0}(x + 'a'); f{0}(x + 'b'); f{index}(x); }}\n", index + 1)
        })
        .collect();
    for body in [
        format!("let a = name; {}", "a = a + a;".repeat(200)),
        format!("let a = [name]; {}", "a = [a, a, ...a, { a }];".repeat(200)),
        "var a = b, b = a; class A extends A {}; new A().run(a.c, name);".to_owned(),
        "a[".repeat(40) + "0" + &"] += 1".repeat(40),
        format!("'x'{};", " + name".repeat(20_000)),
    ] {
        let text = SCRIPT.replace("BODY", &format!("exec('whois ' + name); {body}"));
        assert!(found(&[("a.ts", &text)]).contains("shell high"), "{}", &body[..30]);
    }
    let last = "function f40(x) { exec('whois ' + x) }";
    assert_eq!(found(&[("a.ts", &(calls + last + &SCRIPT.replace("BODY", "f0(name)")))]), "shell high");
    let long = SCRIPT.replace("BODY", &"work(name, 1, 2, 3, 4, 5, 6, 7);\n".repeat(60_000));
    assert_eq!(found(&[("a.ts", &long)]), "it has code that is too long to follow to its end");
}

#[test]
fn every_beginning_of_a_file_is_read_without_a_panic() {
    let whole = PYTHON.replace("BODY", "os.system(f'é {name!r:>{size}} \\N{DASH} \\x4' '%é' % name)");
    let beginnings: Vec<_> = whole.char_indices().map(|(end, _)| ("a.py", &whole[..end])).collect();
    assert!(!review(&beginnings).gaps.is_empty());
}
