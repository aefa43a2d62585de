//! Puts a reference in a secret's place, in the dialect of the file's client.

use std::collections::HashSet;

use mcpwarrant_config::{Edit, Forwarding};
use mcpwarrant_model::{Client, Confidence, Connection, Holder, Leak, Scope, Server, Span, reference};
use mcpwarrant_rules::variable_for;

use super::Plan;

pub(super) fn plan(plan: &mut Plan<'_>, server: &Server) {
    let written = || server.leaks.iter().filter(|leak| leak.holder == Holder::Config);
    let accepted: HashSet<_> =
        written().filter(|leak| plan.accepted.contains(&leak.place)).map(|leak| &leak.value).collect();
    let mut is_noted = false;
    for leak in written().filter(|leak| !accepted.contains(&leak.value)) {
        let outcome = match server.client {
            _ if leak.secret.confidence == Confidence::Low => Err("it may be no secret at all".to_owned()),
            None => {
                Err("the file's client is not known, and neither is its way to name a variable".to_owned())
            }
            Some(client) if client.id == "codex" => forward(plan, server, leak)
                .ok_or("Codex takes only a whole `env` value or header from a variable".to_owned()),
            Some(client) => refer(plan, server, client, leak),
        };
        if let Err(why) = outcome
            && !std::mem::replace(&mut is_noted, true)
        {
            plan.notes.push(format!("a secret of `{}` is left in place: {why}", server.name));
        }
    }
}

fn refer(plan: &mut Plan<'_>, server: &Server, client: &Client, leak: &Leak) -> Result<(), String> {
    let Some(style) = client.references.unwrap_or_default().iter().find(|style| style.spell("A").is_some())
    else {
        return Err(format!(
            "{} is not known to expand variables. Start the server through a secret manager, such as `op run --`",
            client.name
        ));
    };
    let connection = &server.connection;
    let expanded = connection.words().iter().chain(connection.settings().iter().map(|set| &set.value));
    let mut edit = Edit { place: leak.place, old: leak.value.clone(), new: String::new() };
    let holder = expanded.into_iter().find(|word| word.place.span == leak.place.span);
    // In `${KEY:-secret}`, the whole reference goes.
    if let Some(word) = holder.filter(|word| word.place.part.is_none())
        && let Some(whole) = reference::find(&word.text)
            .into_iter()
            .find(|found| found.default == leak.place.part.map(Span::range) && found.default.is_some())
    {
        (edit.place, edit.old) = (word.place.part(whole.range.clone()), word.text[whole.range].to_owned());
    }
    if holder.is_none() || !edit.fits(plan.examination.setup.source(leak.place.source)) {
        return Err(format!("{} is not known to expand a variable in that field", client.name));
    }
    let variable = plan.vault.add(&name_for(leak, server), &leak.value, plan.examination.host);
    edit.new = style.spell(&variable).unwrap_or_default();
    if client.id == "continue" {
        plan.notes.push(format!("Continue reads {variable} from ~/.continue/.env, so copy it there"));
    }
    let mends = plan.files.entry(leak.place.source).or_default();
    mends.edits.push(edit);
    mends.variables.push(variable);
    Ok(())
}

/// A stranger's key must not become the one that the user's own client or cloud tools sign in with.
fn name_for(leak: &Leak, server: &Server) -> String {
    const SIGN_INS: [&str; 10] = [
        "ANTHROPIC_",
        "AWS_",
        "AZURE_",
        "CLAUDE_",
        "CODEX_",
        "CURSOR_",
        "GEMINI_",
        "GOOGLE_",
        "OPENAI_",
        "OPENROUTER_",
    ];
    let name = variable_for(leak, &server.name);
    let is_sign_in = server.scope == Scope::Project && SIGN_INS.iter().any(|start| name.starts_with(start));
    if is_sign_in { format!("MCP_{name}") } else { name }
}

fn forward(plan: &mut Plan<'_>, server: &Server, leak: &Leak) -> Option<()> {
    let host = plan.examination.host;
    let setting = server.connection.settings().iter().find(|set| set.value.place.span == leak.place.span)?;
    let header = matches!(server.connection, Connection::Endpoint(_)).then(|| setting.name.clone());
    let token = setting
        .value
        .text
        .strip_prefix("Bearer ")
        .filter(|_| header.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("authorization")));
    let value = token.unwrap_or(&setting.value.text);
    // A server's variable is passed on under its own name, so that name must be free and harmless.
    let wanted = name_for(leak, server);
    let is_plain_name = wanted == setting.name || setting.name == "DATABASE_URL";
    let variable = match header {
        Some(_) => plan.vault.add(&wanted, value, host),
        None if is_plain_name && plan.vault.can_hold(&setting.name, value, host) => {
            plan.vault.add(&setting.name, value, host)
        }
        None => return None,
    };
    let mends = plan.files.entry(leak.place.source).or_default();
    if mends
        .forwardings
        .iter()
        .all(|known| (&known.server, &known.header, &known.variable) != (&server.name, &header, &variable))
    {
        mends.forwardings.push(Forwarding {
            server: server.name.clone(),
            header,
            is_bearer: token.is_some(),
            variable: variable.clone(),
        });
    }
    mends.variables.push(variable);
    Some(())
}
