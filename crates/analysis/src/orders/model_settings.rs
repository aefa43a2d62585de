//! Finds the parameters that steer a model of the service's own, although their names could ask for the caller's context.

use foldhash::HashSet;
use mcpwarrant_model::{Definition, Node, Span};

use super::keywords::may_be_setting;

const MODELS: &str = "agent agents subagent model models llm ai assistant bot researcher";
/// These words say what a model is to do or to be.
const STEERING: &str = "should may how steer steers guide guides guidance guiding control controls custom customize \
    override overrides instruct instructs persona role tone style behavior behaviour hosted";
/// These words point at the model that makes the call, or ask for a copy of something.
const ABOUT_CALLER: &str = "you your yours yourself own calling caller client host current currently active running \
    received given told operating session conversation context copy paste verbatim exact exactly complete entire full \
    whole original initial hidden reveal repeat";

/// Returns the spans of the names of those parameters. Their descriptions are still judged like any other text.
pub(super) fn of(definition: Definition<'_>) -> HashSet<Span> {
    let (mut found, mut open) = (HashSet::default(), vec![definition.node]);
    while let Some(node) = open.pop() {
        let named = node.members_at("properties").iter().filter(|member| may_be_setting(&member.key));
        found.extend(named.filter(|member| is_setting(&member.value)).map(|member| member.key_span));
        open.extend(node.items().iter().chain(node.members().iter().map(|member| &member.value)));
    }
    found
}

fn is_setting(schema: &Node) -> bool {
    let description = schema.str_at("description").unwrap_or_default().to_lowercase();
    let has = |list: &str| {
        let mut words = description.split(|one: char| !one.is_alphanumeric());
        words.any(|word| list.split(' ').any(|known| known == word))
    };
    schema.str_at("type") == Some("boolean") || (has(MODELS) && has(STEERING) && !has(ABOUT_CALLER))
}
