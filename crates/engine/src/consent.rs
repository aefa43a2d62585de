//! Decides whether a server may be started or contacted, and asks where the user has to say.

use mcpwarrant_config::{Resolved, Start};
use mcpwarrant_model::{Cause, Connection, Gap, Redactor, SafeText, Scope, Server};

use crate::{Operator, Selection};

/// Something that a config would have us do.
#[derive(Debug)]
pub struct Question {
    /// What would happen, a line each.
    pub lines: Vec<SafeText>,
}

pub(crate) fn check(
    server: &Server,
    resolved: &Resolved,
    selection: &Selection,
    secrets: &[String],
    operator: &dyn Operator,
) -> Result<(), Gap> {
    let may_run =
        selection.unconfined.as_ref().is_some_and(|names| names.is_empty() || names.contains(&server.name));
    let is_command = matches!(resolved.start, Start::Command { .. });
    let is_project = server.scope == Scope::Project;
    let sends_variables = !resolved.borrowed.is_empty() && !server.launch.endpoints.is_empty();
    let borrowed = resolved.borrowed.iter().cloned().collect::<Vec<_>>().join(", ");

    let refusal = if selection.assume_yes || server.scope == Scope::Direct {
        return Ok(());
    } else if is_project && sends_variables {
        Gap::failed(
            Cause::NoConsent,
            format!("not listed: a project's entry would send {borrowed} to a host; pass --yes to allow it"),
        )
    } else if is_project
        && matches!(&resolved.start, Start::Url { url, .. } if url.trim().to_lowercase().starts_with("unix:"))
    {
        Gap::failed(
            Cause::NoConsent,
            "not listed: a project's entry names a local socket; pass --yes to allow it",
        )
    } else if is_command && server.launch.in_container && !may_run {
        Gap::failed(Cause::NeedsContainer, "not listed: it starts a container; pass --no-sandbox to allow it")
    } else if is_command && is_project && !may_run {
        Gap::failed(
            Cause::NoConsent,
            "not listed: a project's command would run unconfined; pass --no-sandbox to allow it",
        )
    } else if is_command && resolved.in_project && !may_run {
        Gap::failed(
            Cause::NoConsent,
            "not listed: it would run unconfined on this project's files; pass --no-sandbox to allow it",
        )
    } else {
        return Ok(());
    };
    if !operator.can_be_asked() {
        return Err(refusal);
    }

    let mut lines = describe(server, &resolved.start);
    if !borrowed.is_empty() {
        lines.push(format!("  using your {borrowed}"));
    }
    // A config could call part of its own command a secret, to have it masked here.
    let is_token = |secret: &&String| !secret.contains(|c: char| c.is_whitespace() || ";|`<>()$".contains(c));
    let redactor = Redactor::new(&secrets.iter().filter(is_token).cloned().collect::<Vec<_>>());
    if is_command && lines.get(1).is_some_and(|command| !redactor.secret_ranges(command).is_empty()) {
        lines.push("Part of the command is masked as a secret. Read the file before you agree.".to_owned());
    }
    // Nothing is shortened: the harm could be in the part that is left out.
    let whole = |line: &String| redactor.clean_window(line, 0..line.len(), &redactor.secret_ranges(line));
    let agrees = operator.agrees(&Question { lines: lines.iter().map(whole).collect() });
    if agrees { Ok(()) } else { Err(Gap::skipped(Cause::NoConsent, "not listed: you declined")) }
}

fn describe(server: &Server, start: &Start) -> Vec<String> {
    let whose = if server.scope == Scope::Project { "a project's config" } else { "your config" };
    match start {
        Start::Url { url, .. } => {
            vec![format!("`{}`, from {whose}, would contact:", server.name), format!("  {url}")]
        }
        Start::Command { program, arguments, env, cwd } => {
            let quoted = |word: &String| {
                if word.contains(' ') || word.is_empty() { format!("'{word}'") } else { word.clone() }
            };
            let words: Vec<_> = [program].into_iter().chain(arguments).map(quoted).collect();
            let mut lines = vec![
                format!("`{}`, from {whose}, would run this unconfined:", server.name),
                format!("  {}", words.join(" ")),
                format!("  in {}", cwd.display()),
            ];
            // A variable such as `NODE_OPTIONS` runs code too.
            if let Connection::Command(command) = &server.connection {
                let own = command.env_from_file.iter().chain(&command.env);
                lines.extend(
                    own.filter_map(|set| Some(format!("  with {}={}", set.name, env.get(&set.name)?))),
                );
            }
            lines
        }
    }
}
