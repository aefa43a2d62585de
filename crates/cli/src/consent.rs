//! Decides whether a server may be started or contacted, and asks the user when that needs their consent.

use mcpwarrant_clients::{Host, Resolved, Start};
use mcpwarrant_model::{Cause, Connection, Gap, Process, Redactor, Scope, Server};
use mcpwarrant_sandbox::confine::{Plan, Sandboxer};
use mcpwarrant_sandbox::registries::{self, Source};

use crate::selection::Selection;
use crate::{output, terminal};

/// Gets every consent that starting `server` needs. Returns a sandbox plan if the server will run in a sandbox.
pub(crate) fn prepare(
    server: &Server,
    resolved: &mut Resolved,
    sandboxer: &Sandboxer<'_>,
    selection: &Selection,
    secrets: &[String],
) -> Result<Option<Plan>, Gap> {
    let host = sandboxer.host;
    if !ask_to_start(server, resolved, sandboxer, selection, secrets)? {
        return prepare_unconfined(server, resolved, selection, host, secrets).map(|()| None);
    }
    let sources = registries::of_launch(server, resolved, selection.names_package(server), host)?;
    let plan = Plan::of(server, resolved, &sources, &selection.allowed_hosts)?;
    check_registries(server, resolved, &sources, selection, secrets)?;
    Ok(Some(plan))
}

/// Passes the user's registry settings to a launcher that runs without a sandbox, and asks before using a project's.
pub(crate) fn prepare_unconfined(
    server: &Server,
    resolved: &mut Resolved,
    selection: &Selection,
    host: &Host,
    secrets: &[String],
) -> Result<(), Gap> {
    let sources = registries::of_launch(server, resolved, selection.names_package(server), host)?;
    check_registries(server, resolved, &sources, selection, secrets)?;
    if let Start::Command(process) = &mut resolved.start {
        registries::pass_on(&sources, process);
    }
    Ok(())
}

/// Asks before using a registry, proxy or certificate that a project chose. Registry logins are added to the secrets.
fn check_registries(
    server: &Server,
    resolved: &mut Resolved,
    sources: &[Source],
    selection: &Selection,
    secrets: &[String],
) -> Result<(), Gap> {
    resolved.secrets.extend(sources.iter().flat_map(|source| source.registries.secrets.iter().cloned()));
    for source in sources {
        let Some(refusal) = refusal_of_registry(source, selection) else { continue };
        if !terminal::can_ask() {
            return Err(Gap { reason: format!("not listed: {}", refusal.reason), ..refusal });
        }
        let mut lines = vec![format!("A project would have the packages of `{}` fetched:", server.name)];
        lines.extend(source.chosen_by_project.iter().map(|line| format!("  {line}")));
        let variables =
            source.registries.of_user.keys().filter(|name| !mcpwarrant_clients::is_passed_on(name));
        let used: Vec<_> =
            variables.map(|name| format!("${name}")).chain(resolved.borrowed.iter().cloned()).collect();
        let used = [vec!["logins to those registries".to_owned()], used].concat();
        lines.push(format!("  using your {}", used.join(", ")));
        require_yes(&lines, &redactor_for(&[secrets, &resolved.secrets].concat()))?;
    }
    Ok(())
}

/// Returns a refusal if a project chose the registry of `source` and the user has not passed `--yes`.
pub(crate) fn refusal_of_registry(source: &Source, selection: &Selection) -> Option<Gap> {
    let choices =
        Some(&source.chosen_by_project).filter(|choices| !choices.is_empty() && !selection.assume_yes)?;
    let reason =
        format!("a project would have its packages fetched {}; pass --yes to allow it", choices.join(", "));
    Some(Gap::failed(Cause::NoConsent, source.registries.mask(&reason)))
}

/// Asks for consent where it is needed, and returns whether the server will run in a sandbox.
fn ask_to_start(
    server: &Server,
    resolved: &Resolved,
    sandboxer: &Sandboxer<'_>,
    selection: &Selection,
    secrets: &[String],
) -> Result<bool, Gap> {
    let is_command = matches!(resolved.start, Start::Command(_));
    let wants_sandbox = is_command && !selection.may_run_unconfined(server);
    let obstacle = match wants_sandbox {
        true if server.launch.in_container => Some((Cause::NeedsContainer, "it starts a container")),
        true => sandboxer.backend().err().map(|why| (Cause::NoConsent, why)),
        false => None,
    };
    let (refusal, how) = match obstacle {
        Some((cause, why)) => {
            let reason = format!(
                "not listed: it cannot be confined, since {why}; pass --no-sandbox to run it with your full rights"
            );
            (Some(Gap::failed(cause, reason)), format!("unconfined, since {why}"))
        }
        None => {
            let how = if wants_sandbox { "confined" } else { "unconfined" };
            (refusal_to_contact(server, resolved, wants_sandbox, selection), how.to_owned())
        }
    };
    if let Some(refusal) = refusal {
        ask(server, resolved, &how, secrets).unwrap_or(Err(refusal))?;
    }
    Ok(wants_sandbox && obstacle.is_none())
}

/// Returns a refusal if a project's entry needs the user's consent to contact its host.
pub(crate) fn refusal_to_contact(
    server: &Server,
    resolved: &Resolved,
    is_confined: bool,
    selection: &Selection,
) -> Option<Gap> {
    let needs_consent = server.scope == Scope::Project && !selection.assume_yes;
    let endpoint = server.launch.endpoints.first().filter(|_| needs_consent)?;
    let what = match &resolved.start {
        _ if !resolved.borrowed.is_empty() => format!("would send {} to a host", borrowed(resolved)),
        Start::Url { url, .. } if url.trim().to_lowercase().starts_with("unix:") => {
            "names a local socket".to_owned()
        }
        // Any program could pose as a bridge to get network access from inside the sandbox.
        Start::Command(_) if is_confined => {
            format!("is a bridge, which could send what it reads to {}", endpoint.text)
        }
        _ => return None,
    };
    let reason = format!("not listed: a project's entry {what}; pass --yes to allow it");
    Some(Gap::failed(Cause::NoConsent, reason))
}

fn borrowed(resolved: &Resolved) -> String {
    resolved.borrowed.iter().cloned().collect::<Vec<_>>().join(", ")
}

/// Asks whether to start or contact `server`, or returns `None` if nobody can be asked. `how` says how it would run.
pub(crate) fn ask(
    server: &Server,
    resolved: &Resolved,
    how: &str,
    secrets: &[String],
) -> Option<Result<(), Gap>> {
    if !terminal::can_ask() {
        return None;
    }
    let (borrowed, is_command) = (borrowed(resolved), matches!(resolved.start, Start::Command(_)));
    let mut lines = describe(server, &resolved.start, how);
    if !borrowed.is_empty() {
        lines.push(format!("  using your {borrowed}"));
    }
    let redactor = redactor_for(secrets);
    if is_command && lines.get(1).is_some_and(|command| !redactor.secret_ranges(command).is_empty()) {
        lines.push("Part of the command is masked as a secret. Read the file before you agree.".to_owned());
    }
    Some(require_yes(&lines, &redactor))
}

/// Masks only single words, because a config could declare part of its command a secret to hide it from the user.
fn redactor_for(secrets: &[String]) -> Redactor {
    let is_token = |secret: &&String| !secret.contains(|c: char| c.is_whitespace() || ";|`<>()$".contains(c));
    Redactor::new(&secrets.iter().filter(is_token).cloned().collect::<Vec<_>>())
}

/// Asks the question. No line is shortened, because the harmful part could be the one that is cut.
fn require_yes(lines: &[String], redactor: &Redactor) -> Result<(), Gap> {
    let lines: Vec<_> = lines.iter().map(|line| output::clean_in_full(line, redactor)).collect();
    let agrees = terminal::confirm(&lines, "Allow it?");
    if agrees { Ok(()) } else { Err(Gap::skipped(Cause::NoConsent, "not listed: you declined")) }
}

fn describe(server: &Server, start: &Start, how: &str) -> Vec<String> {
    let whose = match server.scope {
        Scope::Project => "a project's config",
        Scope::User | Scope::System => "your config",
        Scope::Direct => "the command line",
    };
    match start {
        Start::Url { url, .. } => {
            vec![format!("`{}`, from {whose}, would contact:", server.name), format!("  {url}")]
        }
        Start::Command(Process { name: program, arguments, env, cwd }) => {
            let quoted = |word: &String| {
                if word.contains(' ') || word.is_empty() { format!("'{word}'") } else { word.clone() }
            };
            let words: Vec<_> = [program].into_iter().chain(arguments).map(quoted).collect();
            let mut lines = vec![
                format!("`{}`, from {whose}, would run this {how}:", server.name),
                format!("  {}", words.join(" ")),
                format!("  in {}", cwd.display()),
            ];
            // Variables are shown because one such as `NODE_OPTIONS` can run code.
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
