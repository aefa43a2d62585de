//! Reads the targets into one setup. Nothing is started yet.

use std::path::Path;

use mcpwarrant_clients::{Direct, Host, Loader};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Cause, Gap, Scope, Setup};

use crate::error::Error;
use crate::selection::{Owner, Selection};
use crate::target::Target;

pub(crate) fn collect(selection: &Selection, host: &Host) -> Result<Setup, Error> {
    check_flags(selection)?;
    let name = selection.name.as_deref();
    let mut loader = Loader::new(host);
    let mut empty = Vec::new();
    let reads_only_code =
        !selection.reading.paths.is_empty() && selection.servers.is_empty() && !selection.connect;
    if selection.targets.is_empty() && !reads_only_code && !loader.machine() {
        empty.push(Gap::failed(Cause::NothingFound, nothing_on_machine(host)));
    }
    for target in &selection.targets {
        match target {
            Target::Path(folder) if host.absolute(folder).is_dir() => {
                if !loader.folder(folder) {
                    let reason = "no MCP config is below this folder. Name a config or a saved catalog by its path. \
                                  `scan` also takes --source for a server's code, and --allow-empty";
                    empty.push(Gap::failed(Cause::NothingFound, reason).in_file(host.absolute(folder)));
                }
            }
            Target::Path(file) if mcpwarrant_source::Language::of(&file.to_string_lossy()).is_some() => {
                return Err(Error::usage(&format!(
                    "{}: this is code; review it with `scan --source`, or start it with `-- COMMAND`",
                    file.display()
                )));
            }
            Target::Path(file) => match hint(&file.to_string_lossy(), host)
                .filter(|_| !host.absolute(file).exists())
            {
                Some(hint) => {
                    return Err(Error::usage(&format!("{}: no such file or folder; {hint}", file.display())));
                }
                None => loader.file(file, name),
            },
            Target::Stdin => loader.stdin(std::io::stdin().lock(), name),
            Target::Url(url) => {
                loader.direct(
                    &Direct::Url { url: url.clone(), token_variable: selection.token_variable.clone() },
                    name,
                );
            }
            Target::Command(words) | Target::Package(words) => {
                loader.direct(
                    &Direct::Command {
                        words: words.clone(),
                        forwarded: selection.forwarded.clone(),
                        is_package: matches!(target, Target::Package(_)),
                    },
                    name,
                );
            }
        }
    }
    let mut setup = loader.finish();
    if !selection.allow_empty {
        setup.gaps.extend(empty);
    }
    if let Some(name) = selection
        .unconfined
        .iter()
        .flatten()
        .find(|name| setup.servers.iter().all(|server| server.name != **name))
    {
        return Err(Error::usage(&format!("--no-sandbox names `{name}`, and no server has that name")));
    }
    if let Some(owner) = selection.owner.filter(|_| selection.targets.is_empty()) {
        keep_those_of(owner, &mut setup, host);
    }
    narrow(&mut setup, &selection.servers);
    // A stranger's project could borrow the name of a server that the user trusts.
    let has = |name: &String, of_project| {
        setup
            .servers
            .iter()
            .any(|server| server.name == *name && (server.scope == Scope::Project) == of_project)
    };
    if let Some(name) = selection.unconfined.iter().flatten().find(|name| has(name, true) && has(name, false))
    {
        return Err(Error::usage(&format!(
            "--no-sandbox names `{name}`, which both you and this project have: name one config as the target"
        )));
    }
    for server in &mut setup.servers {
        server.entry.folders = mcpwarrant_clients::folders(server, host);
    }
    let saved =
        setup.servers().filter(|(_, server)| selection.check_cloaking && server.transport().is_none());
    let unchecked =
        saved.map(|(id, _)| Gap::skipped(Cause::Unsupported, "cloaking shows only on a live server").of(id));
    setup.gaps.extend(unchecked.collect::<Vec<_>>());
    Ok(setup)
}

/// What the user may have meant by a path that is not there.
fn hint(text: &str, host: &Host) -> Option<&'static str> {
    let mut folders = std::env::split_paths(host.variable("PATH").unwrap_or_default());
    let has_port =
        text.split('/').next()?.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if text.starts_with('@') {
        Some("write a package as `npm:NAME`")
    } else if has_port {
        Some("start a URL with `http://` or `https://`")
    } else {
        (!text.contains(['/', '.']) && folders.any(|folder| folder.join(text).is_file()))
            .then_some("put `--` before a command, and `=` between --no-sandbox and a name")
    }
}

/// A flag that would do nothing is a mistake, and the user should hear of it.
fn check_flags(selection: &Selection) -> Result<(), Error> {
    let count = |test: fn(&Target) -> bool| selection.targets.iter().filter(|target| test(target)).count();
    let starts_none = count(|target| matches!(target, Target::Command(_) | Target::Package(_))) == 0;
    let is_name = |text: &String| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_token = |text: &String| {
        !mcpwarrant_redact::secret::find(text, mcpwarrant_redact::secret::Context::Prose).is_empty()
    };
    let mistakes = [
        (
            selection.name.is_some() && selection.targets.len().max(selection.reading.paths.len()) != 1,
            "--name needs exactly one target",
        ),
        (
            selection.reading.packages && count(|target| matches!(target, Target::Package(_))) == 0,
            "--source needs a folder, or a target such as `npm:NAME@VERSION`",
        ),
        (
            selection.token_variable.is_some() && count(|target| matches!(target, Target::Url(_))) != 1,
            "--token-env needs exactly one URL as a target",
        ),
        (!selection.forwarded.is_empty() && starts_none, "--env needs a command or a package as a target"),
        (
            selection
                .forwarded
                .iter()
                .chain(&selection.token_variable)
                .any(|text| !is_name(text) || is_token(text)),
            "--env and --token-env take the name of a variable, never its value",
        ),
        (count(|target| *target == Target::Stdin) > 1, "standard input can be read only once"),
    ];
    mistakes
        .into_iter()
        .find(|(is_made, _)| *is_made)
        .map_or(Ok(()), |(_, message)| Err(Error::usage(message)))
}

/// The other's files are still read, since they may switch a server off.
fn keep_those_of(owner: Owner, setup: &mut Setup, host: &Host) {
    let is_wanted = |scope: Scope| (scope == Scope::Project) == (owner == Owner::Project);
    setup.retain_servers(|server| is_wanted(server.scope));
    setup.files.retain(|file| is_wanted(file.scope));
    let is_of_project = |path: &Path| path.starts_with(host.project_root());
    setup.gaps.retain(|gap| {
        gap.server.is_some()
            || gap.file.as_deref().is_none_or(|path| is_of_project(path) || owner == Owner::User)
    });
}

fn narrow(setup: &mut Setup, wanted: &[String]) {
    if wanted.is_empty() {
        return;
    }
    let names: Vec<_> = setup.servers.iter().map(|server| &server.name).collect();
    let choice = if names.is_empty() {
        "none was found".to_owned()
    } else {
        format!("choose from {}", listed(&names, 12))
    };
    for name in wanted.iter().filter(|name| !names.contains(name)) {
        setup.gaps.push(Gap::failed(Cause::NothingFound, format!("no server is named `{name}`; {choice}")));
    }
    setup.retain_servers(|server| wanted.contains(&server.name));
}

fn nothing_on_machine(host: &Host) -> String {
    let home =
        host.home.as_ref().map(|home| format!(", the home folder ({})", home.display())).unwrap_or_default();
    let root = host.root.as_ref().map(|root| format!(" below {}", root.display())).unwrap_or_default();
    format!(
        "no MCP config was found. The search covered each known client's files in this project ({}){home} and the \
         system's folders{root}. Name a target, as --help shows. `scan --allow-empty` accepts none",
        host.project_root().display()
    )
}
