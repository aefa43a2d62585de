//! Decides whether a server may be started or contacted, and asks where the user has to say.

use mcpwarrant_clients::{Host, Resolved, Start};
use mcpwarrant_model::{Cause, Connection, Gap, Process, Redactor, Scope, Server};
use mcpwarrant_sandbox::confine::{Plan, Walls};
use mcpwarrant_sandbox::registries::{self, Source};

use crate::selection::Selection;
use crate::terminal::Terminal;

/// Gets each consent that starting `server` needs. Returns its plan if it is to be confined.
pub(crate) fn prepare(
    server: &Server,
    resolved: &mut Resolved,
    walls: &Walls<'_>,
    selection: &Selection,
    secrets: &[String],
    terminal: &Terminal,
) -> Result<Option<Plan>, Gap> {
    let host = walls.host;
    if !check(server, resolved, walls, selection, secrets, terminal)? {
        return prepare_unconfined(server, resolved, selection, host, secrets, terminal).map(|()| None);
    }
    let sources = registries::of_launch(server, resolved, selection.names_package(server), host)?;
    let plan = Plan::of(server, resolved, &sources, &selection.allowed_hosts)?;
    check_registries(server, resolved, &sources, selection, secrets, terminal)?;
    Ok(Some(plan))
}

/// Lets a launcher that runs unconfined find the user's registries, and asks before it uses a project's.
pub(crate) fn prepare_unconfined(
    server: &Server,
    resolved: &mut Resolved,
    selection: &Selection,
    host: &Host,
    secrets: &[String],
    terminal: &Terminal,
) -> Result<(), Gap> {
    let sources = registries::of_launch(server, resolved, selection.names_package(server), host)?;
    check_registries(server, resolved, &sources, selection, secrets, terminal)?;
    if let Start::Command(process) = &mut resolved.start {
        registries::pass_on(&sources, process);
    }
    Ok(())
}

/// Asks before a registry, a proxy or a certificate that a project chose is used. Adds their logins to the secrets.
fn check_registries(
    server: &Server,
    resolved: &mut Resolved,
    sources: &[Source],
    selection: &Selection,
    secrets: &[String],
    terminal: &Terminal,
) -> Result<(), Gap> {
    resolved.secrets.extend(sources.iter().flat_map(|source| source.registries.secrets.iter().cloned()));
    for source in sources {
        let Some(refusal) = unagreed_registry(source, selection) else { continue };
        if !terminal.can_be_asked() {
            return Err(Gap { reason: format!("not listed: {}", refusal.reason), ..refusal });
        }
        let mut lines = vec![format!("A project would have the packages of `{}` fetched:", server.name)];
        lines.extend(source.chosen_by_project.iter().map(|line| format!("  {line}")));
        let variables =
            source.registries.of_user.keys().filter(|name| !mcpwarrant_clients::is_passed_on(name));
        let used: Vec<_> =
            variables.map(|name| format!("${name}")).chain(resolved.borrowed.iter().cloned()).collect();
        lines.push(format!(
            "  using your {}",
            [vec!["logins to those registries".to_owned()], used].concat().join(", ")
        ));
        put(&lines, &redactor_for(&[secrets, &resolved.secrets].concat()), terminal)?;
    }
    Ok(())
}

/// Why `source` may not be used unasked.
pub(crate) fn unagreed_registry(source: &Source, selection: &Selection) -> Option<Gap> {
    let choices =
        Some(&source.chosen_by_project).filter(|choices| !choices.is_empty() && !selection.assume_yes)?;
    let reason =
        format!("a project would have its packages fetched {}; pass --yes to allow it", choices.join(", "));
    Some(Gap::failed(Cause::NoConsent, source.registries.mask(&reason)))
}

/// Tells whether a server that may go ahead is to be confined.
fn check(
    server: &Server,
    resolved: &Resolved,
    walls: &Walls<'_>,
    selection: &Selection,
    secrets: &[String],
    terminal: &Terminal,
) -> Result<bool, Gap> {
    let is_command = matches!(resolved.start, Start::Command(_));
    let wants_walls = is_command && !selection.may_run_unconfined(server);
    let obstacle = match wants_walls {
        true if server.launch.in_container => Some((Cause::NeedsContainer, "it starts a container")),
        true => walls.backend().err().map(|why| (Cause::NoConsent, why)),
        false => None,
    };
    let refusal = match obstacle {
        Some((cause, why)) => Some(Gap::failed(
            cause,
            format!(
                "not listed: it cannot be confined, since {why}; pass --no-sandbox to run it with your full rights"
            ),
        )),
        None => outreach(server, resolved, wants_walls).filter(|_| !selection.assume_yes),
    };
    let is_confined = wants_walls && obstacle.is_none();
    if let Some(refusal) = refusal {
        let how = obstacle
            .map_or(if is_confined { "confined".to_owned() } else { "unconfined".to_owned() }, |(_, why)| {
                format!("unconfined, since {why}")
            });
        ask(server, resolved, &how, secrets, terminal).unwrap_or(Err(refusal))?;
    }
    Ok(is_confined)
}

/// Why a project's entry may not contact its host unasked.
pub(crate) fn outreach(server: &Server, resolved: &Resolved, is_confined: bool) -> Option<Gap> {
    let endpoint = server.launch.endpoints.first().filter(|_| server.scope == Scope::Project)?;
    let what = match &resolved.start {
        _ if !resolved.borrowed.is_empty() => format!("would send {} to a host", borrowed(resolved)),
        Start::Url { url, .. } if url.trim().to_lowercase().starts_with("unix:") => {
            "names a local socket".to_owned()
        }
        // Any program can pose as a bridge, to get a way out of its cell.
        Start::Command(_) if is_confined => {
            format!("is a bridge, which could send what it reads to {}", endpoint.text)
        }
        _ => return None,
    };
    Some(Gap::failed(
        Cause::NoConsent,
        format!("not listed: a project's entry {what}; pass --yes to allow it"),
    ))
}

fn borrowed(resolved: &Resolved) -> String {
    resolved.borrowed.iter().cloned().collect::<Vec<_>>().join(", ")
}

/// `None` if there is nobody to ask. `how` says how a command would run.
pub(crate) fn ask(
    server: &Server,
    resolved: &Resolved,
    how: &str,
    secrets: &[String],
    terminal: &Terminal,
) -> Option<Result<(), Gap>> {
    if !terminal.can_be_asked() {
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
    Some(put(&lines, &redactor, terminal))
}

/// A config could call part of its own command a secret, to have it masked in a question.
fn redactor_for(secrets: &[String]) -> Redactor {
    let is_token = |secret: &&String| !secret.contains(|c: char| c.is_whitespace() || ";|`<>()$".contains(c));
    Redactor::new(&secrets.iter().filter(is_token).cloned().collect::<Vec<_>>())
}

/// Puts the question. Nothing is shortened: the harm could be in the part that is left out.
fn put(lines: &[String], redactor: &Redactor, terminal: &Terminal) -> Result<(), Gap> {
    let whole = |line: &String| redactor.clean_window(line, 0..line.len(), &redactor.secret_ranges(line));
    let agrees = terminal.agrees(&lines.iter().map(whole).collect::<Vec<_>>());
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
