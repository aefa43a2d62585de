//! Reads the server entries and the extensions of every target into one `Setup`. No server is started.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use mcpwarrant_clients::{Direct, Host, Loader};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Cause, Gap, GapKind, Scope, Setup};
use mcpwarrant_redact::secret;

use super::extensions;
use crate::selection::{Owner, Selection};
use crate::target::Target;

pub(crate) fn collect(selection: &Selection, host: &Host) -> Result<Setup> {
    check_flags(selection)?;
    let name = selection.name.as_deref();
    let mut loader =
        if selection.extensions { Loader::new(host).with_extensions() } else { Loader::new(host) };
    let (mut empty, mut archives, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
    let sought =
        if selection.extensions { "no MCP config, skill, hook or instruction file" } else { "no MCP config" };
    let reads_only_code =
        !selection.code.paths.is_empty() && selection.servers.is_empty() && !selection.connect;
    if selection.targets.is_empty() && !reads_only_code && !loader.machine() {
        empty.push(Gap::failed(Cause::NothingFound, nothing_on_machine(sought, host)));
    }
    for target in &selection.targets {
        match target {
            Target::Path(folder) if host.absolute(folder).is_dir() => {
                if !loader.folder(folder) {
                    let reason = format!(
                        "{sought} is below this folder. Name a config or a saved catalog by its path. \
                         `scan` also takes --source for a server's code, and --allow-empty"
                    );
                    empty.push(Gap::failed(Cause::NothingFound, reason).in_file(host.absolute(folder)));
                }
            }
            Target::Path(file) => {
                check_file(file, host)?;
                match selection.extensions.then(|| extensions::unpack(file, host)).flatten() {
                    Some(Ok(archive))
                        if !archive.folder.join("manifest.json").exists()
                            || archive.folder.join("SKILL.md").exists() =>
                    {
                        if !loader.folder(&archive.folder) {
                            empty.push(
                                Gap::failed(Cause::NothingFound, format!("{sought} is in this archive"))
                                    .in_file(&archive.folder),
                            );
                        }
                        archives.push(archive);
                    }
                    Some(Err(gap)) => unreadable.push(gap),
                    _ => loader.file(file, name),
                }
            }
            Target::Stdin => loader.stdin(std::io::stdin().lock(), name),
            Target::Url(url) => {
                let token_variable = selection.token_variable.clone();
                loader.direct(&Direct::Url { url: url.clone(), token_variable }, name);
            }
            Target::Command(words) | Target::Package(words) => {
                let (words, forwarded) = (words.clone(), selection.forwarded.clone());
                let is_package = matches!(target, Target::Package(_));
                loader.direct(&Direct::Command { words, forwarded, is_package }, name);
            }
        }
    }
    let mut setup = extensions::finish(loader, host)?;
    let unread =
        setup.gaps.iter().filter(|gap| gap.kind == GapKind::Failed).filter_map(|gap| gap.file.as_ref());
    let found = Vec::from_iter(setup.extensions.iter().map(|extension| &extension.main.path).chain(unread));
    let has_extension =
        |gap: &Gap| found.iter().any(|path| gap.file.as_ref().is_none_or(|folder| path.starts_with(folder)));
    empty.retain(|gap| !selection.allow_empty && !has_extension(gap));
    setup.gaps.extend(empty.into_iter().chain(unreadable));
    archives.iter().for_each(|archive| archive.rename_in(&mut setup));
    for name in selection.unconfined.iter().flatten() {
        let exists = setup.servers.iter().any(|server| server.name == *name);
        ensure!(exists, "--no-sandbox names `{name}`, and no server has that name");
    }
    if let Some(owner) = selection.owner.filter(|_| selection.targets.is_empty()) {
        keep_servers_of(owner, &mut setup, host);
    }
    keep_named_servers(&mut setup, &selection.servers);
    // A stranger's project could borrow the name of a server that the user trusts.
    for name in selection.unconfined.iter().flatten() {
        let scopes = || setup.servers.iter().filter(|server| server.name == *name).map(|server| server.scope);
        if scopes().any(|scope| scope == Scope::Project) && scopes().any(|scope| scope != Scope::Project) {
            bail!(
                "--no-sandbox names `{name}`, which both you and this project have: name one config as the target"
            );
        }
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

fn check_file(file: &Path, host: &Host) -> Result<()> {
    let text = file.to_string_lossy();
    let is_code = mcpwarrant_source::Language::of(&text).is_some();
    ensure!(!is_code, "{text}: this is code; review it with `scan --source`, or start it with `-- COMMAND`");
    match hint(&text, host).filter(|_| !host.absolute(file).exists()) {
        Some(hint) => bail!("{text}: no such file or folder; {hint}"),
        None => Ok(()),
    }
}

/// Guesses what the user meant by a path that does not exist.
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

/// Rejects flags that would have no effect, since they are probably a mistake.
fn check_flags(selection: &Selection) -> Result<()> {
    let count = |test: fn(&Target) -> bool| selection.targets.iter().filter(|target| test(target)).count();
    let starts_none = count(|target| matches!(target, Target::Command(_) | Target::Package(_))) == 0;
    let is_name = |text: &String| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_token = |text: &String| !secret::find(text, secret::Context::Prose).is_empty();
    if selection.name.is_some() && selection.targets.len().max(selection.code.paths.len()) != 1 {
        bail!("--name needs exactly one target");
    }
    if selection.code.packages && count(|target| matches!(target, Target::Package(_))) == 0 {
        bail!("--source needs a folder, or a target such as `npm:NAME@VERSION`");
    }
    if selection.token_variable.is_some() && count(|target| matches!(target, Target::Url(_))) != 1 {
        bail!("--token-env needs exactly one URL as a target");
    }
    ensure!(selection.forwarded.is_empty() || !starts_none, "--env needs a command or a package as a target");
    if selection
        .forwarded
        .iter()
        .chain(&selection.token_variable)
        .any(|text| !is_name(text) || is_token(text))
    {
        bail!("--env and --token-env take the name of a variable, never its value");
    }
    ensure!(count(|target| *target == Target::Stdin) <= 1, "standard input can be read only once");
    Ok(())
}

/// Keeps only the servers and extensions of `owner`. The other configs had to be read, because they may switch a server off.
fn keep_servers_of(owner: Owner, setup: &mut Setup, host: &Host) {
    let is_wanted = |scope: Scope| (scope == Scope::Project) == (owner == Owner::Project);
    setup.retain_servers(|server| is_wanted(server.scope));
    setup.files.retain(|file| is_wanted(file.scope));
    setup.extensions.retain(|extension| is_wanted(extension.main.scope));
    let is_of_project = |path: &Path| path.starts_with(host.project_root());
    setup.gaps.retain(|gap| {
        gap.server.is_some()
            || gap.file.as_deref().is_none_or(|path| is_of_project(path) || owner == Owner::User)
    });
}

/// Applies `--server`. A name that matches no server becomes a gap.
fn keep_named_servers(setup: &mut Setup, wanted: &[String]) {
    if wanted.is_empty() {
        return;
    }
    let names: Vec<_> = setup.servers.iter().map(|server| &server.name).collect();
    let choices = Vec::from_iter(
        names
            .iter()
            .map(ToString::to_string)
            .chain(setup.extensions.iter().map(|extension| extension.selector())),
    );
    let choice = if choices.is_empty() {
        "none was found".to_owned()
    } else {
        format!("choose from {}", listed(&choices, 12))
    };
    // A server comes before an extension of the same name.
    let others = Vec::from_iter(wanted.iter().filter(|name| !names.contains(name)));
    let noun = if setup.extensions.is_empty() { "server" } else { "server or extension" };
    let (kept, dropped): (Vec<_>, Vec<_>) = std::mem::take(&mut setup.extensions)
        .into_iter()
        .partition(|extension| others.iter().any(|name| extension.is_named(name)));
    let folders = HashSet::<_>::from_iter(dropped.iter().map(|extension| extension.folder()));
    let is_of_dropped = |path: &Path| {
        path.ancestors().any(|above| folders.contains(above))
            && !kept.iter().any(|extension| path.starts_with(extension.folder()))
    };
    setup.gaps.retain(|gap| !gap.file.as_deref().is_some_and(is_of_dropped));
    for name in others.iter().filter(|name| !kept.iter().any(|extension| extension.is_named(name))) {
        setup.gaps.push(Gap::failed(Cause::NothingFound, format!("no {noun} is named `{name}`; {choice}")));
    }
    setup.extensions = kept;
    setup.retain_servers(|server| wanted.contains(&server.name));
}

fn nothing_on_machine(sought: &str, host: &Host) -> String {
    let home =
        host.home.as_ref().map(|home| format!(", the home folder ({})", home.display())).unwrap_or_default();
    let root = host.root.as_ref().map(|root| format!(" below {}", root.display())).unwrap_or_default();
    format!(
        "{sought} was found. The search covered each known client's files in this project ({}){home} and the \
         system's folders{root}. Name a target (see --help), or pass `scan --allow-empty` to accept that there is none",
        host.project_root().display()
    )
}
