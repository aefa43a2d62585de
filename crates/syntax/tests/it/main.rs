//! Tests the trees that code is converted to, by printing them as S-expressions.

mod grammar;
mod limits;
mod python;
mod script;

use mcpwarrant_syntax::{Class, Expr, Form, Function, Kind, Language, Receiver, Slot, parse};

/// Prints the statements of a file, and then its fault if it has one. `_` stands for `Nothing`.
fn show(text: &str, language: Language) -> String {
    let parsed = parse(text, language);
    let mut words = match &parsed.root.kind {
        Kind::Sequence(all) => Vec::from_iter(all.iter().map(print)),
        _ => vec![print(&parsed.root)],
    };
    words.extend(parsed.fault.map(|(offset, reason)| format!("<{offset}: {reason}>")));
    words.join(" ")
}

fn print(expr: &Expr) -> String {
    let head = match &expr.kind {
        Kind::Nothing => return "_".to_owned(),
        Kind::Null => return "null".to_owned(),
        Kind::Name(name) => return name.to_string(),
        Kind::Text(text) => return format!("{text:?}"),
        Kind::Number(value) => return value.map_or("#".to_owned(), |value| value.to_string()),
        Kind::Bool(value) => return value.to_string(),
        Kind::Regex { pattern, is_global } => {
            return format!("/{pattern}/{}", if *is_global { "g" } else { "" });
        }
        Kind::Member(owner, name) => return format!("{}.{name}", print(owner)),
        Kind::Pair(key, value) => return format!("{key}:{}", print(value)),
        Kind::Import(module) => return format!("(import {module})"),
        Kind::Function(function) => return print_function(function),
        Kind::Class(class) => return print_class(class),
        Kind::Break => return "break".to_owned(),
        Kind::Continue => return "continue".to_owned(),
        Kind::Binary(operator, _) => &format!("{operator:?}").to_lowercase(),
        Kind::Assign { declares: true, .. } => "let",
        Kind::Assign { .. } => "set",
        Kind::Join(_) => "join",
        Kind::Index(_) => "index",
        Kind::Slice(_) => "slice",
        Kind::Call(..) => "call",
        Kind::Entry(_) => "entry",
        Kind::Spread(_) => "*",
        Kind::SpreadKeywords(_) => "**",
        Kind::List(_) => "list",
        Kind::Record(..) => "record",
        Kind::Comprehension(_) => "each",
        Kind::Default(_) => "default",
        Kind::Cast(_) => "cast",
        Kind::Unwrap(_) => "unwrap",
        Kind::Not(_) => "not",
        Kind::If(_) => "if",
        Kind::Switch(_) => "switch",
        Kind::Loop(_) => "loop",
        Kind::Try(_) => "try",
        Kind::Block(_) => "block",
        Kind::Sequence(_) => "do",
        Kind::Return(_) => "return",
        Kind::Yield(_) => "yield",
        Kind::Throw(_) => "throw",
    };
    let mut words = vec![head.to_owned()];
    expr.each_child(&mut |child| words.push(print(child)));
    format!("({})", words.join(" "))
}

/// Prints `expr` after `mark`, or nothing if it is missing.
fn marked(mark: &str, expr: &Expr) -> String {
    if expr.is_nothing() { String::new() } else { format!("{mark}{}", print(expr)) }
}

fn each_marked(mark: &str, all: &[Expr]) -> String {
    all.iter().map(|expr| marked(mark, expr)).collect()
}

fn print_slots(slots: &[Slot]) -> String {
    let one = |slot: &Slot| {
        let place = if slot.is_static { "static " } else { "" };
        let (annotation, value) = (marked(":", &slot.annotation), marked("=", &slot.value));
        format!("{place}{}{annotation}{value}{}", print(&slot.target), each_marked("@", &slot.decorators))
    };
    format!("[{}]", Vec::from_iter(slots.iter().map(one)).join(", "))
}

fn print_function(function: &Function) -> String {
    let head = match function.receiver {
        _ if function.is_getter => "getter",
        Receiver::None => "fn",
        Receiver::Object => "method",
        Receiver::Class => "classmethod",
    };
    let notes = each_marked(" @", &function.decorators) + &marked(" doc:", &function.doc);
    let (parameters, returns) = (print_slots(&function.parameters), marked(":", &function.returns));
    format!("({head} {}{parameters}{returns}{notes} {})", function.name, print(&function.body))
}

fn print_class(class: &Class) -> String {
    let head = match class.form {
        Form::Plain => "class",
        Form::Interface => "interface",
        Form::Enum => "enum",
        Form::Addition => "addition",
    };
    let notes = each_marked(" @", &class.decorators) + &marked(" doc:", &class.doc);
    format!(
        "({head} {}{}{notes} {})",
        class.name,
        each_marked(" <", &class.bases),
        print_slots(&class.members)
    )
}

/// Checks rows of code and of the tree that it is to have, with ` ==> ` between them. `⏎` is a line break.
fn check(language: Language, rows: &str) {
    for (code, tree) in rows.lines().filter_map(|row| row.trim().split_once(" ==> ")) {
        assert_eq!(show(&code.replace('⏎', "\n"), language), tree, "{code}");
    }
}
