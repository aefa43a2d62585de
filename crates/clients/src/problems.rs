//! Finds what a client would refuse, ignore or misread in its config.

use std::collections::HashSet;

use mcpwarrant_model::{
    Client, ConfigProblem, Connection, JsonTolerance, Node, OffSwitch, Place, ServerEntry, SourceId, Span,
    UntypedUrl,
};
use mcpwarrant_redact::reference::{self, Style};

use crate::{entry, known, resolve};
use mcpwarrant_document::Deviation;

pub(crate) fn problem(place: Place, message: impl Into<String>, fix: impl Into<String>) -> ConfigProblem {
    ConfigProblem { place, server: None, message: message.into(), fix: fix.into(), fault: None }
}

pub(crate) fn of_file_format(
    oddity: Deviation,
    place: Place,
    client: Option<&Client>,
) -> Option<ConfigProblem> {
    use JsonTolerance::{Comments, CommentsAndTrailingCommas, Strict, Unknown};
    const RESAVE: &str = "save the file as UTF-8 with no byte order mark";
    let tolerance = client.map_or(Unknown, |client| client.tolerance);
    let (what, certain, fix) = match (oddity, tolerance) {
        (Deviation::Comment, Comments)
        | (Deviation::Bom | Deviation::Comment | Deviation::TrailingComma, CommentsAndTrailingCommas) => {
            return None;
        }
        (Deviation::Bom, _) => ("starts with a byte order mark", known::profile(client).refuses_bom, RESAVE),
        (Deviation::Utf16, _) => ("is saved as UTF-16", tolerance == Strict, RESAVE),
        (Deviation::NotUtf8, _) => ("is not valid UTF-8", false, RESAVE),
        (Deviation::Comment, _) => ("has a comment", tolerance == Strict, "remove the comments"),
        (Deviation::TrailingComma, _) => ("has a trailing comma", tolerance != Unknown, "remove the comma"),
        (Deviation::RawControl, _) => {
            ("has a line break inside a string", true, r"write the line break as `\n`")
        }
        (Deviation::TomlDuplicate, _) => ("defines a key twice", true, "remove one of the two"),
    };
    let who = client.map_or("its client", |client| client.name);
    let verb = if certain { "will not" } else { "may not" };
    let fault = certain.then_some(if fix == RESAVE { "F1" } else { "F2" });
    Some(ConfigProblem { fault, ..problem(place, format!("the file {what}, so {who} {verb} load it"), fix) })
}

/// Adds a note for each key that a later duplicate overrides.
pub(crate) fn of_duplicates(node: &Node, source: SourceId, notes: &mut Vec<ConfigProblem>) {
    let mut later = HashSet::new();
    for member in node.members().iter().rev() {
        if later.insert(&member.key) {
            of_duplicates(&member.value, source, notes);
        } else if !member.key.starts_with(['_', '/']) {
            let message = format!("`{}` is written twice, and only the last one counts", member.key);
            notes.push(problem(Place::new(source, member.key_span), message, "remove one of the two"));
        }
    }
    node.items().iter().for_each(|item| of_duplicates(item, source, notes));
}

pub(crate) fn of_entry(server: &ServerEntry, node: &Node) -> Vec<ConfigProblem> {
    let Some(client) = server.client else { return Vec::new() };
    let (name, who) = (&server.name, client.name);
    let at = |span: Span| Place::new(server.place.source, span);
    let mut notes = Vec::new();

    if server.meant_to_be_disabled
        && let Some(switch) = node.member("disabled").or(node.member("enabled"))
    {
        let fix = match client.off_switch {
            OffSwitch::Elsewhere(how) => how,
            OffSwitch::EnabledFalse => "set `enabled` to false instead",
            OffSwitch::DisabledTrue | OffSwitch::Either => "set `disabled` to true instead",
        };
        notes.push(problem(
            at(switch.key_span),
            format!("{who} does not read `{}`, so `{name}` still runs", switch.key),
            fix,
        ));
    }

    let runner =
        server.wrapper.iter().filter(|_| server.guard.is_none()).find_map(|wrapper| wrapper.words.first());
    if let Some(program) = runner.filter(|program| crate::wrapping::is_missing(&program.text)) {
        let message = format!("`{name}` starts through a copy of mcpwarrant that is not on this machine");
        let note = problem(program.place, message, "write the path of your own mcpwarrant there");
        notes.push(ConfigProblem { fault: Some("A1"), ..note });
    }

    let values = match &server.connection {
        Connection::Command(command) => &command.env[..],
        Connection::Endpoint(endpoint) => {
            if client.untyped_url == UntypedUrl::Refused
                && entry::declared_type(node).is_none()
                && server.wrapper.is_none()
            {
                let message = format!("`{name}` has a `url` and no `type`, so {who} skips it");
                let transport = server.declared_transport.map_or("http", |transport| transport.name());
                let fix = format!("add `\"type\": \"{transport}\"`");
                notes.push(ConfigProblem { fault: Some("F5"), ..problem(endpoint.url.place, message, fix) });
            }
            &endpoint.headers[..]
        }
        Connection::Described(_) | Connection::None => &[],
    };
    let Some(styles) = client.references else { return notes };
    let is_foreign = |found: &reference::Reference| match found.style {
        Style::Braced if resolve::is_folder_name(found.name) => false,
        // Plugins and bundles have `${user_config.key}`, whatever their client.
        Style::Input if found.range.len() == found.name.len() + "${user_config.}".len() => false,
        Style::Other => found.name.starts_with("process.env"),
        Style::Bare | Style::Percent => false,
        Style::Stored => server.secret_folder().is_none(),
        style => !styles.contains(&style),
    };
    for value in values.iter().map(|variable| &variable.value) {
        if let Some(found) = reference::find(&value.text).into_iter().find(is_foreign) {
            let message = format!(
                "{who} does not expand `{}`, so `{name}` gets it as text",
                &value.text[found.range.clone()]
            );
            let fix = match styles.iter().find_map(|style| style.spell("NAME")) {
                Some(spelling) => format!("write the reference as `{spelling}`"),
                None => "pass the value another way: this client expands no references".to_owned(),
            };
            notes.push(problem(value.place.part(found.range), message, fix));
        }
    }
    notes
}
