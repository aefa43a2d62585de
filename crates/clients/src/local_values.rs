//! Finds the values of this machine that a server starts with: folders, time zone, settings and its local program.

use std::path::{Path, PathBuf};

use mcpwarrant_document::path::normalize_keeping_links;
use mcpwarrant_model::{
    Connection, MachineValue, MachineValueKind, Process, Scope, ServerEntry, Setup, Word,
};

use crate::resolve::expand_folders;
use crate::{Host, Resolved, Start};

const SCRIPTS: &[&str] =
    &["js", "mjs", "cjs", "ts", "mts", "py", "pyz", "jar", "dll", "sh", "rb", "php", "ps1"];

fn folder(name: &str, path: &Path) -> MachineValue {
    MachineValue {
        name: name.to_owned(),
        value: path.to_string_lossy().into_owned(),
        kind: MachineValueKind::Folder,
    }
}

/// The folders whose paths may appear in an entry or a saved catalog.
pub fn folders(server: &ServerEntry, host: &Host) -> Vec<MachineValue> {
    // A user's own server is the same from whichever folder it is scanned.
    let project = server.project.as_ref().or((server.scope == Scope::Direct).then_some(&host.cwd));
    let mut found = Vec::from_iter(project.map(|project| folder("cwd", project)));
    found.extend(host.home.as_ref().map(|home| folder("home", home)));
    // The home folder may be reached through a link.
    let named = host.variable("HOME").map(Path::new).filter(|named| named.is_absolute());
    found.extend(named.map(|named| folder("home", &normalize_keeping_links(named))));
    found
}

/// The values of this machine that a running server may repeat in its definitions.
pub fn started_with(server: &ServerEntry, resolved: &Resolved, host: &Host) -> Vec<MachineValue> {
    let setting = |name: &str, value: &str| MachineValue {
        name: format!("${name}"),
        value: value.to_owned(),
        kind: MachineValueKind::Setting,
    };
    let mut found = folders(server, host);
    let borrowed = resolved.borrowed.iter().filter_map(|name| name.strip_prefix('$'));
    found.extend(borrowed.filter_map(|name| Some(setting(name, host.variable(name)?))));

    let mut zone = None;
    if let (Start::Command(Process { arguments, env, cwd, .. }), Connection::Command(command)) =
        (&resolved.start, &server.connection)
    {
        let folder = |name: &str, path: &Path| MachineValue {
            kind: MachineValueKind::StartFolder,
            ..folder(name, path)
        };
        found.push(folder("cwd", cwd));
        let above = arguments.iter().filter(|argument| argument.starts_with(".."));
        found.extend(above.map(|argument| folder(argument, &normalize_keeping_links(&cwd.join(argument)))));
        let names = command.env.iter().chain(&command.env_from_file).map(|variable| &variable.name);
        found.extend(names.filter_map(|name| Some(setting(name, env.get(name)?))));
        zone = env.get("TZ").map(|zone| zone.trim_start_matches(':').to_owned());
    }
    let zone = zone.or_else(|| Some(jiff::tz::TimeZone::try_system().ok()?.iana_name()?.to_owned()));
    let zone = zone.as_deref().unwrap_or("UTC");
    let spellings = [zone, zone.trim_start_matches("Etc/")];
    found.extend(spellings.map(|zone| MachineValue {
        name: "timezone".to_owned(),
        value: zone.to_owned(),
        kind: MachineValueKind::Zone,
    }));
    found
}

/// Finds the script that a command runs, or else its program, unless that is an interpreter or a launcher.
pub fn local_program<'a>(server: &'a ServerEntry, setup: &Setup, host: &Host) -> Option<(&'a Word, PathBuf)> {
    let Connection::Command(command) = &server.connection else { return None };
    let expand = |word: &Word| expand_folders(&word.text, server, setup, host);
    let mut base = server.project.clone().unwrap_or_else(|| host.cwd.clone());
    base.extend(command.cwd.as_ref().map(expand));
    base.extend(
        command.words.windows(2).find(|pair| pair[0].text == "--directory").map(|pair| expand(&pair[1])),
    );

    let (program, arguments) = command.words.split_first()?;
    let is_script =
        |path: &Path| path.extension().is_some_and(|end| SCRIPTS.iter().any(|known| end == *known));
    let mut scripts = arguments.iter().map(|word| (word, base.join(expand(word))));
    scripts.find(|(_, path)| is_script(path) && path.is_file()).or_else(|| {
        let name = Some(expand(program)).filter(|name| !crate::launch::is_known(name))?;
        Some((program, which::which_in(name, host.variable("PATH"), &base).ok()?))
    })
}
