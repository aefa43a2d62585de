//! Labels the two kinds of data flow: the diagram of an agent, and the steps of a finding in code.

use mcpwarrant_model::Trait;
use mcpwarrant_model::report::Finding;
use mcpwarrant_model::review::FlowNode;

pub(crate) fn title(leg: Trait) -> &'static str {
    ["untrusted text", "private data", "way out"][leg as usize]
}

/// Returns the two lines of a node: its server and its tools.
pub(crate) fn caption(node: &FlowNode) -> [String; 2] {
    let tools = match &node.tools[..] {
        [] => "not listed".to_owned(),
        [only] => cut(only),
        [first, rest @ ..] => format!("{} and {} more", cut(first), rest.len()),
    };
    [cut(&node.server), tools]
}

/// Returns the place and the text of each step of a finding. A file is named only when it changes.
pub(crate) fn steps(finding: &Finding) -> Vec<(String, String)> {
    let mut file = finding.location.file.as_ref();
    let each = finding.flow.iter().map(|step| {
        let line = step.location.line.unwrap_or(1);
        let place = match (std::mem::replace(&mut file, step.location.file.as_ref()), file) {
            (before, Some(now)) if before != Some(now) => {
                let folders = now.short.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1);
                format!("{}:{line}", &now.short[folders..])
            }
            _ => format!("line {line}"),
        };
        (place, step.message.to_string())
    });
    each.collect()
}

/// The text is masked already, so it may be cut within a word.
fn cut(text: &str) -> String {
    text.char_indices().nth(40).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
