//! Plans the changes to the clients' hook files, and keeps the proof that a hook has fired.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use mcpwarrant_clients::{HookSetup, Host, read_regular, resolves_inside, with_hooks};
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::text::hex;
use mcpwarrant_document::{encode_like, text_of};
use mcpwarrant_guard::disk::StateFolder;
use mcpwarrant_model::{Client, Scope, Setup};
use sha2::{Digest, Sha256};

use crate::command_line::join_line;
use crate::files::{self, shown};
use crate::selection::{Owner, Selection};

const FIRED: &str = "hooks";

pub(super) fn client_ids() -> clap::builder::PossibleValuesParser {
    with_hooks().map(|(profile, _)| profile.client.id).collect::<Vec<_>>().into()
}

/// The hook file of one client, for a project or for the user.
pub(super) struct HookFile {
    pub client: &'static Client,
    pub setup: &'static HookSetup,
    pub path: PathBuf,
    /// It is `None` for the user's own file.
    pub project: Option<PathBuf>,
}

/// A planned change to a hook file. It is applied to the file as it is when it is saved, because a client may keep its
/// servers in the same file.
pub(super) struct HookChange {
    pub file: HookFile,
    /// The command of the new hooks, as words and as a line for a shell. Without it, the hooks are taken out.
    command: Option<(Vec<String>, String)>,
}

/// Returns the hook files of the clients whose configs are in `setup`, and of the clients that `named` lists.
pub(super) fn chosen(setup: &Setup, named: &[String], selection: &Selection, host: &Host) -> Vec<HookFile> {
    let usual = (selection.owner != Some(Owner::User)).then(|| host.project_root().to_owned());
    // A choice of servers says nothing about the client's own tools.
    let servers = setup
        .servers
        .iter()
        .filter(|server| named.is_empty() && selection.servers.is_empty() && server.scope != Scope::System);
    let owners = servers.filter_map(|server| {
        let project = (server.scope == Scope::Project)
            .then(|| server.project.clone().unwrap_or(host.project_root().to_owned()));
        Some((server.client?.id, project))
    });
    let all = owners.chain(named.iter().map(|id| (&**id, usual.clone())));
    let files = all.filter_map(|(id, project)| HookFile::of(id, project, host));
    BTreeMap::from_iter(files.map(|file| (file.path.clone(), file))).into_values().collect()
}

/// Returns each hook file of this project and of the user that has a hook of the guard.
pub(super) fn installed(host: &Host) -> Vec<HookFile> {
    let places = [Some(host.project_root().to_owned()).filter(|top| Some(top) != host.home.as_ref()), None];
    let files = with_hooks().flat_map(|(profile, _)| {
        places.iter().filter_map(|project| HookFile::of(profile.client.id, project.clone(), host))
    });
    let mut files = Vec::from_iter(
        files.filter(|file| read_regular(&file.path).is_ok_and(|bytes| file.setup.is_in(&text_of(&bytes)))),
    );
    files.dedup_by(|a, b| a.path == b.path && a.client == b.client);
    files
}

impl HookFile {
    fn of(id: &str, project: Option<PathBuf>, host: &Host) -> Option<Self> {
        let (profile, setup) = with_hooks().find(|(profile, _)| profile.client.id == id)?;
        Some(Self { client: &profile.client, setup, path: setup.path(project.as_deref(), host)?, project })
    }

    /// Returns when the client last ran a hook of the guard before a call, in this file's project.
    pub(super) fn last_fired(&self, state: &StateFolder) -> Option<jiff::Timestamp> {
        let folder = state.join(FIRED).join(self.client.id);
        let marks = match &self.project {
            Some(project) => vec![folder.join(name_of(&project.canonicalize().ok()?))],
            None => folder.read_dir().ok()?.flatten().map(|mark| mark.path()).collect(),
        };
        marks.iter().filter_map(|mark| mark.metadata().ok()?.modified().ok()?.try_into().ok()).max()
    }
}

impl HookChange {
    /// Plans to add hooks that run `program` with `flags`, or without a program to take them out.
    pub(super) fn new(file: HookFile, program: Option<&str>, flags: &[String]) -> Result<Self> {
        let Some(program) = program else { return Ok(Self { file, command: None }) };
        let start =
            [program, "guard", "hook", &format!("--client={}", file.setup.registered_for)].map(str::to_owned);
        // These words need no quotes, and the hook is recognised by them.
        let line = [join_line(&start[..1])?, start[1..].join(" "), join_line(flags)?].join(" ");
        Ok(Self { file, command: Some(([&start[..], flags].concat(), line.trim_end().to_owned())) })
    }

    /// Returns the file's bytes, and its new text. That is `None` if the file is to be deleted.
    fn applied(&self) -> Result<(Vec<u8>, Option<String>)> {
        let HookFile { path, project, setup, .. } = &self.file;
        let nearest = path.ancestors().find(|path| path.symlink_metadata().is_ok());
        let leaves = |(project, path): (&PathBuf, &Path)| !path.exists() || !resolves_inside(path, project);
        ensure!(!project.as_ref().zip(nearest).is_some_and(leaves), "it is a link out of the project");
        let original =
            if path.exists() { read_regular(path).map_err(|gap| anyhow!(gap.reason))? } else { Vec::new() };
        let new = match &self.command {
            Some((words, line)) => setup.added_to(&text_of(&original), words, line).map(Some),
            None => setup.removed_from(&text_of(&original)),
        };
        Ok((original, new.map_err(|why| anyhow!(why))?))
    }

    /// Whether it would change the file. It fails if the file cannot be changed.
    pub(super) fn is_needed(&self) -> Result<bool> {
        let (original, new) = self.applied()?;
        let is_needed = new != Some(text_of(&original));
        let is_read_only = self.file.path.metadata().is_ok_and(|metadata| metadata.permissions().readonly());
        ensure!(!is_needed || !is_read_only, "it is read-only");
        Ok(is_needed)
    }

    /// Describes what it takes out and what it adds, since the hooks themselves would fill a screen.
    pub(super) fn summary(&self) -> [String; 2] {
        match &self.command {
            Some((_, line)) => {
                [String::new(), format!("hooks for each prompt and tool call, which run: {line}")]
            }
            None => ["the guard's hooks".to_owned(), String::new()],
        }
    }

    pub(super) fn save(&self, host: &Host) -> Result<()> {
        let (path, name) = (&self.file.path, shown(&self.file.path, host));
        let (original, new) = self.applied().with_context(|| format!("cannot change {name}"))?;
        let Some(text) = &new else {
            fs::remove_file(path).with_context(|| format!("cannot delete {name}"))?;
            // This removes only folders that are empty, such as the ones that were made for the file.
            path.ancestors()
                .skip(1)
                .take(2)
                .take_while(|folder| Some(*folder) != host.home.as_deref() && *folder != host.project_root())
                .for_each(|folder| drop(fs::remove_dir(folder)));
            return Ok(());
        };
        let bytes =
            encode_like(&original, text).with_context(|| format!("{name} is not valid UTF-8 or UTF-16"))?;
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .with_context(|| format!("cannot make the folder of {name}"))?;
        files::save(path, &bytes, Access::AsBefore, host)
    }
}

fn name_of(project: &Path) -> String {
    hex(&Sha256::digest(project.as_os_str().as_encoded_bytes())[..8])
}

/// If this fails, `guard status` only says that the hook has not fired.
pub(super) fn note_fired(state: &StateFolder, client: &str, project: &Path) {
    let folder = state.join(FIRED).join(client);
    let touch = || {
        fs::File::options()
            .append(true)
            .create(true)
            .open(folder.join(name_of(project)))?
            .set_modified(std::time::SystemTime::now())
    };
    let _ = touch().or_else(|_| store::make_private_folder(&folder).and_then(|()| touch()));
}
