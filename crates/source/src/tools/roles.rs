//! Tells from a member's name what it is to a tool that is written as an object or a class.

use mcpwarrant_redact::secret::name_words;

use crate::has_word;

/// These are the names that the SDKs and their users give the parts of a tool.
pub(super) const NAMES: &str = "name Name name_or_fn toolName";
pub(super) const DESCRIPTIONS: &str = "description Description";
pub(super) const SCHEMAS: &str =
    "inputSchema input_schema InputSchema parameters schema argsSchema paramsSchema zodSchema inputs";
pub(super) const HANDLERS: &str =
    "handler Handler execute run call handle load callback cb fn func createTask";
/// The function that runs a tool has one of these words in its name. An earlier one is the more likely.
const VERBS: &str = "handler execute run call handle invoke apply logic callback cb fn func impl";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It holds or returns the part that the SDKs call by this name.
    Part(&'static str),
    /// It may run the tool. The one with the lowest rank does.
    Runs(usize),
}

pub(crate) fn role_of(member: &str) -> Option<Role> {
    let words = name_words(member);
    let mut words =
        Vec::from_iter(words.iter().map(String::as_str).filter(|word| !has_word("get async", word)));
    if words.len() > 1 {
        words.retain(|word| !has_word("tool mcp", word));
    }
    Some(Role::Part(match words[..] {
        ["name"] => "name",
        ["description"] => "description",
        ["annotations"] => "annotations",
        ["tool" | "definition"] => "Tool",
        ["schema" | "parameters" | "inputs"] | ["input" | "args" | "params" | "zod" | "json", "schema"] => {
            "inputSchema"
        }
        [first, ..] if words.len() <= 2 => {
            return Some(Role::Runs(
                VERBS.split(' ').position(|verb| verb == first)? + 20 * (words.len() - 1),
            ));
        }
        _ => return None,
    }))
}

/// Returns whether members of these names make an object a tool: it has a name, and something that runs it.
pub(crate) fn looks_like_tool<'n>(members: impl Iterator<Item = &'n str>) -> bool {
    let roles = Vec::from_iter(members.take(200).filter_map(role_of));
    let has = |part| roles.contains(&Role::Part(part));
    let is_described = (has("name") && (has("description") || has("inputSchema"))) || has("Tool");
    is_described && roles.iter().any(|role| matches!(role, Role::Runs(_)))
}
