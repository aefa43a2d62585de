//! Recognises a saved catalog, and gives a catalog to its server.

use std::sync::Arc;

use mcpwarrant_document::{self as document, Syntax, limits};
use mcpwarrant_model::{Catalog, Cause, Gap, Node, Origin, Part, ServerId, Setup, Source};

use crate::leaks;

/// Gives `server` the catalog that it answered, written in the saved-catalog format.
pub fn attach_listing(setup: &mut Setup, server: ServerId, json: String) {
    if let Some(catalog) = read_listing(setup, server, json) {
        attach(setup, server, catalog);
    }
}

/// Adds what `server` answered to the sources. A failure is recorded as a gap.
pub fn read_listing(setup: &mut Setup, server: ServerId, json: String) -> Option<Catalog> {
    let parsed = document::parse(&json, Syntax::Json);
    let parsed = parsed.map_err(Gap::from).map_err(|gap| {
        setup.gaps.push(Gap { reason: format!("its catalog is {}", gap.reason), ..gap }.of(server))
    });
    let root = Arc::new(parsed.ok()?.root);
    let source = setup.add_source(Source { origin: Origin::Live, text: json, root: Some(root.clone()) });
    Some(Catalog::new(source, root))
}

pub(crate) fn is_catalog(root: &Node) -> bool {
    let is_list = |list: &Node| {
        list.is_array() && (list.items().is_empty() || list.items().iter().any(Node::is_object))
    };
    // An agent file may have empty lists under the same keys, and resources of its own kind.
    let is_agent = root.first_of(&["mcpServers", "prompt", "allowedTools", "toolsSettings"]).is_some()
        || root.strings_at("tools").next().is_some();
    let defines_tools = root.get("tools").is_some_and(|tools| tools.items().iter().any(Node::is_object));
    let has_lists = |body: &Node| {
        (defines_tools || !is_agent)
            && Part::LISTS.iter().filter_map(|part| body.get(part.key())).any(is_list)
    };
    let is_tool_array =
        is_list(root) && (root.items().is_empty() || root.items().iter().any(|t| t.get("name").is_some()));
    let is_response = root.get("jsonrpc").is_some() && root.first_of(&["result", "error"]).is_some();
    let is_greeting = root.get("serverInfo").is_some() && root.get("protocolVersion").is_some();
    is_tool_array
        || is_response
        || is_greeting
        || has_lists(root)
        || root.get("result").is_some_and(has_lists)
}

pub(crate) fn attach(setup: &mut Setup, server: ServerId, catalog: Catalog) {
    if let Some(part) =
        Part::LISTS.into_iter().find(|part| catalog.definitions(*part).count() > limits::ITEMS)
    {
        let reason = format!("it has more than the limit of {} {}s", limits::ITEMS, part.noun());
        return setup.gaps.push(Gap::failed(Cause::OverLimit, reason).of(server));
    }
    setup.gaps.extend(
        missing_parts(&catalog).into_iter().map(|why| Gap::failed(Cause::ListFailed, why).of(server)),
    );

    let definitions: Vec<_> = catalog.all_definitions().collect();
    let found = mcpwarrant_analysis::secrets::find(&definitions);
    leaks::conceal(&found, setup);
    let server = &mut setup.servers[server.0].listing;
    server.leaks.extend(found);
    server.catalog = Some(catalog);
}

/// Returns the reasons to think that a saved catalog is incomplete.
fn missing_parts(catalog: &Catalog) -> Vec<String> {
    let body = catalog.body();
    let mut reasons: Vec<_> =
        body.strings_at("incomplete").map(|why| format!("it was saved incomplete: {why}")).collect();
    if body.get("nextCursor").is_some() {
        reasons.push("it is one page of a longer list: save all of it with `mcpwarrant inspect`".to_owned());
    }
    if !Part::ALL.into_iter().any(|part| catalog.has(part)) {
        let what = if body.get("error").is_some() { "an error" } else { "no list" };
        reasons.push(format!("the saved response holds {what}"));
    }
    reasons
}
