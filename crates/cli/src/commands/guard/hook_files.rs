//! Plans the changes to the clients' hook files, and keeps the proof that a hook has fired.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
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

/// A planned change to a hook file.
pub(super) struct HookChange {
    pub path: PathBuf,
    original: Vec<u8>,
    pub old: String,
    /// It is `None` if the file is to be deleted.
    pub new: Option<String>,
}

/// Returns the hook files of the clients whose configs are in `setup`, and of the clients that `named` lists.
pub(super) fn chosen(setup: &Setup, named: &[String], selection: &Selection, host: &Host) -> Vec<HookFile> {
    let usual = (selection.owner != Some(Owner::User)).then(|| host.project_root().to_owned());
    // A choice of servers says nothing about the client's own tools.
    let servers = setup.servers.iter().filter(|server| named.is_empty() && selection.servers.is_empty() && server.scope != Scope::System);
    let owners = servers.filter_map(|server| {
        let project = (server.scope == Scope::Project).then(|| server.project.clone().unwrap_or(host.project_root().to_owned()));
        Some((server.client?.id, project))
    });
    let all = owners.chain(named.iter().map(|id| (&**id, usual.clone())));
    let files = all.filter_map(|(id, project)| HookFile::of(id, project, host));
    BTreeMap::from_iter(files.map(|file| (file.path.clone(), file))).into_values().collect()
}

/// Returns each hook file of this project and of the user that has a hook of the guard.
pub(super) fn installed(host: &Host) -> Vec<HookFile> {
    let places = [Some(host.project_root().to_owned()).filter(|top| Some(top) != host.home.as_ref()), None];
    let files = with_hooks().flat_map(|(profile, _)| places.iter().filter_map(|project| HookFile::of(profile.client.id, project.clone(), host)));
    let mut files = Vec::from_iter(files.filter(|file| read_regular(&file.path).is_ok_and(|bytes| file.setup.is_in(&text_of(&bytes)))));
    files.dedup_by(|a, b| a.path == b.path && a.client == b.client);
    files
}

impl HookFile {
    fn of(id: &str, project: Option<PathBuf>, host: &Host) -> Option<Self> {
        let (profile, setup) = with_hooks().find(|(profile, _)| profile.client.id == id)?;
        Some(Self { client: &profile.client, setup, path: setup.path(project.as_deref(), host)?, project })
    }

    /// Plans to add hooks that run `program` with `flags`, or without a program to take them out. Returns `None` if
    /// the file is already so.
    pub(super) fn change(&self, program: Option<&str>, flags: &[String]) -> Result<Option<HookChange>, String> {
        let nearest = self.path.ancestors().find(|path| path.symlink_metadata().is_ok());
        if self.project.as_ref().zip(nearest).is_some_and(|(project, path)| !path.exists() || !resolves_inside(path, project)) {
            return Err("it is a link out of the project".to_owned());
        }
        let original = if self.path.exists() { read_regular(&self.path).map_err(|gap| gap.reason)? } else { Vec::new() };
        if self.path.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) {
            return Err("it is read-only".to_owned());
        }
        let old = text_of(&original);
        let new = match program {
            Some(program) => {
                let start = [program, "guard", "hook", &format!("--client={}", self.setup.registered_for)].map(str::to_owned);
                let words = [&start[..], flags].concat();
                // A flag needs no quotes for its `=`, and the hook is recognised by its first words.
                let line = [join_line(&words[..1]), Ok(words[1..start.len()].join(" ")), join_line(flags)];
                let line = line.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?.join(" ");
                Some(self.setup.added_to(&old, &words, line.trim_end())?)
            }
            None => self.setup.removed_from(&old)?,
        };
        Ok((new.as_ref() != Some(&old)).then(|| HookChange { path: self.path.clone(), original, old, new }))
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
    pub(super) fn save(&self, host: &Host) -> Result<()> {
        let name = shown(&self.path, host);
        ensure!(read_regular(&self.path).unwrap_or_default() == self.original, "{name} has just changed, and is left as it is: run again");
        let Some(text) = &self.new else {
            fs::remove_file(&self.path).with_context(|| format!("cannot delete {name}"))?;
            // This removes only folders that are empty, such as the ones that were made for the file.
            self.path.ancestors().skip(1).take(2).take_while(|folder| Some(*folder) != host.home.as_deref() && *folder != host.project_root()).for_each(|folder| drop(fs::remove_dir(folder)));
            return Ok(());
        };
        let bytes = encode_like(&self.original, text).with_context(|| format!("{name} is not valid UTF-8 or UTF-16"))?;
        self.path.parent().map_or(Ok(()), fs::create_dir_all).with_context(|| format!("cannot make the folder of {name}"))?;
        files::save(&self.path, &bytes, Access::AsBefore, host)
    }
}

fn name_of(project: &Path) -> String {
    hex(&Sha256::digest(project.as_os_str().as_encoded_bytes())[..8])
}

/// If this fails, `guard status` only says that the hook has not fired.
pub(super) fn note_fired(state: &StateFolder, client: &str, project: &Path) {
    let folder = state.join(FIRED).join(client);
    let touch = || fs::File::options().append(true).create(true).open(folder.join(name_of(project)))?.set_modified(std::time::SystemTime::now());
    let _ = touch().or_else(|_| store::make_private_folder(&folder).and_then(|()| touch()));
}
