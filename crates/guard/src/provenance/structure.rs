//! Finds the structure of a result that a tool returned as text.

use mcpwarrant_document::Syntax;
use mcpwarrant_model::Node;

/// A longer result is not tried as YAML.
const MAX_YAML_BYTES: usize = 256 << 10;

/// Parses a result that is wholly a list or a map. JSON and the dumps of Python's values are YAML too.
pub(super) fn structure_of(text: &str) -> Option<Node> {
    let start = text.trim_start();
    if start.starts_with(['{', '['])
        && let Ok(root) = mcpwarrant_document::parse_strict_json(text)
    {
        return Some(root);
    }
    // One line such as `Error: no such note` is a sentence.
    let first_line = start.lines().next()?;
    let has_key = first_line.split_once(':').is_some_and(|(key, _)| !key.contains(' '))
        && start.trim_end().contains('\n');
    let may_be_yaml = text.len() <= MAX_YAML_BYTES && (has_key || start.starts_with(['{', '[', '-']));
    let root = may_be_yaml.then(|| mcpwarrant_document::parse(text, Syntax::Yaml).ok()).flatten()?.root;
    // A parser drops comments and later documents, but the model reads them.
    let is_whole = !text.contains("\n---") && !text.lines().any(|line| is_comment(line, text, &root));
    (is_whole && (root.is_object() || root.is_array())).then_some(root)
}

/// Whether `line` has a `#` that starts a comment, because it lies in no string of `root`.
fn is_comment(line: &str, text: &str, root: &Node) -> bool {
    let start = line.as_ptr().addr() - text.as_ptr().addr();
    line.rfind('#').is_some_and(|at| {
        let mut node = root;
        while let Some(inner) = child_at(node, start + at) {
            node = inner;
        }
        node.as_str().is_none()
    })
}

fn child_at(node: &Node, offset: usize) -> Option<&Node> {
    let (items, members) = (node.items(), node.members());
    let item = items.get(items.partition_point(|item| item.span.end() <= offset));
    let member = members.get(members.partition_point(|member| member.value.span.end() <= offset));
    item.or(member.map(|member| &member.value)).filter(|child| child.span.start() <= offset)
}
