//! Reads the extensions that a search has found, and those in an archive. It also looks up their pins.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use mcpwarrant_clients::{Host, Loader, real_path};
use mcpwarrant_model::extension::FileRole;
use mcpwarrant_model::{
    Cause, Extension, ExtensionFile, ExtensionKind, Gap, GapKind, Origin, Place, Redactor, Scope, Setup,
    Source,
};
use mcpwarrant_policy::{ExtensionPin, ObservedExtension};

use super::Facts;
use super::archive::{self, Holds};
use super::ignored::IgnoredFiles;
use crate::judge::MustBePinned;
use crate::records::LoadedLockfile;
use crate::target::Target;

const ARCHIVE_ENDINGS: [&str; 6] = [".zip", ".skill", ".plugin", ".tar.gz", ".tgz", ".tar"];

/// An archive that was unpacked into a temporary folder.
pub(super) struct Unpacked {
    archive: PathBuf,
    pub folder: PathBuf,
    _temporary: tempfile::TempDir,
}

/// Unpacks `file` into a temporary folder, or returns `None` if its name is not that of an archive.
pub(super) fn unpack(file: &Path, host: &Host) -> Option<Result<Unpacked, Gap>> {
    let (archive, name) = (host.absolute(file), file.file_name()?.to_string_lossy().to_lowercase());
    let stem = ARCHIVE_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))?;
    if mcpwarrant_clients::are_reads_confined() {
        return Some(Err(Gap::failed(
            Cause::Unsupported,
            "an archive can be vetted only on the command line",
        )
        .in_file(archive)));
    }
    let failed =
        |error: std::io::Error| Gap::failed(Cause::Invalid, format!("the archive cannot be vetted: {error}"));
    let unpacked = mcpwarrant_clients::read_regular(&archive).and_then(|bytes| {
        let temporary = tempfile::tempdir().map_err(failed)?;
        let top = real_path(temporary.path()).map_err(failed)?;
        let folder =
            top.join(Some(stem.trim_matches('.')).filter(|stem| !stem.is_empty()).unwrap_or("archive"));
        std::fs::create_dir(&folder)
            .and_then(|()| archive::unpack(&bytes, &folder, Holds::Extensions))
            .map_err(failed)?;
        Ok(Unpacked { archive: archive.clone(), folder, _temporary: temporary })
    });
    Some(unpacked.map_err(|gap| gap.in_file(&archive)))
}

impl Unpacked {
    /// Makes each path of `setup` that is in the temporary folder a path in the archive.
    pub(super) fn rename_in(&self, setup: &mut Setup) {
        let sources = setup.sources.iter_mut().filter_map(|source| match &mut source.origin {
            Origin::File(path) => Some(path),
            _ => None,
        });
        let of_extensions = setup.extensions.iter_mut().flat_map(|Extension { main, files, .. }| {
            [&mut main.path, &mut main.root].into_iter().chain(files.iter_mut().map(|file| &mut file.path))
        });
        for path in sources.chain(of_extensions).chain(setup.gaps.iter_mut().flat_map(|gap| &mut gap.file)) {
            if let Ok(below) = path.strip_prefix(&self.folder) {
                *path = self.archive.iter().chain(below).collect();
            }
        }
    }
}

/// Reads the configs of `loader`, and then its extensions.
pub(super) fn finish(loader: Loader<'_>, host: &Host) -> Result<Setup> {
    let mut setup = loader.finish();
    let ignored = IgnoredFiles::new(host.project_root());
    let is_in_repository = |path: &Path| ignored.is_repository() && path.starts_with(host.project_root());
    for file in setup.extension_files.iter_mut().filter(|file| file.scope == Scope::Project) {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        // A client keeps a user's own choices for one project in such a file. If it is committed, it is the project's.
        if (name.contains(".local.") || name == ".env")
            && is_in_repository(&file.path)
            && !ignored.may_be_tracked(&file.path)
        {
            file.scope = Scope::User;
        }
    }
    mcpwarrant_extensions::read(&mut setup, host)?;
    Ok(setup)
}

/// Keeps the text of each file that git ignores out of the lockfile, which is committed.
pub(crate) fn without_ignored_texts(mut facts: Facts<'_>) -> Facts<'_> {
    let (ignored, root) = (IgnoredFiles::new(facts.project_root), facts.project_root);
    let is_ignored = |path: &Path| {
        path.starts_with(root) && (path.starts_with(root.join(".git")) || ignored.contains(path))
    };
    let shared = facts.setup.extensions.iter_mut().filter(|extension| extension.main.scope == Scope::Project);
    for file in shared.flat_map(|extension| &mut extension.files).filter(|file| file.role != FileRole::Other)
    {
        file.source = file.source.filter(|_| {
            !is_ignored(&file.path) && !real_path(&file.path).is_ok_and(|real| is_ignored(&real))
        });
    }
    facts
}

/// Returns the name of a file in `lock`. It is the same through every link, and for every version of an installed plugin.
fn recorded_name(path: &Path, lock: &LoadedLockfile, host: &Host) -> String {
    let name = lock.name_of(&real_path(path).unwrap_or_else(|_| path.to_owned()), host);
    let Some((store, rest)) = name.split_once("/plugins/cache/") else { return name };
    let parts = rest.splitn(4, '/').enumerate().map(|(index, part)| if index == 2 { "*" } else { part });
    format!("{store}/plugins/cache/{}", Vec::from_iter(parts).join("/"))
}

impl Facts<'_> {
    /// Adds an empty extension for each pinned file of hooks or settings that declares nothing now, so that the loss is drift.
    pub(super) fn with_emptied_settings(mut self) -> Self {
        let locks = self.records.lockfiles().filter(|_| self.selection.extensions);
        let gone =
            locks.flat_map(|lock| self.unread_extensions(lock).into_iter().map(move |unread| (lock, unread)));
        let emptied = gone.filter(|(_, (pin, is_gone))| {
            *is_gone
                && matches!(pin.kind, ExtensionKind::Hook | ExtensionKind::Settings)
                && !pin.file.contains('*')
        });
        let emptied = Vec::from_iter(emptied.map(|(lock, (pin, _))| {
            let is_users = self.records.user.as_ref().is_some_and(|own| own.path == lock.path);
            (
                pin.kind,
                pin.name.clone(),
                lock.path_of(&pin.file, self.host),
                if is_users { Scope::User } else { Scope::Project },
            )
        }));
        for (kind, name, path, scope) in emptied {
            if self.setup.extensions.iter().any(|extension| extension.main.path == path) {
                continue;
            }
            let source = self.setup.add_source(Source {
                origin: Origin::File(path.clone()),
                text: String::new(),
                root: None,
            });
            let root = self.project_root.to_owned();
            let main = ExtensionFile {
                kind,
                path,
                client: None,
                scope,
                root,
                plugin: None,
                boundary: None,
                source: Some(source),
                leaks: Vec::new(),
            };
            self.setup.extensions.push(Extension {
                main,
                name,
                description: String::new(),
                place: Place::new(source, 0..0),
                declared: <_>::default(),
                files: Vec::new(),
                behaviors: Vec::new(),
                is_whole: true,
            });
        }
        self
    }

    /// Whether the lockfile should have `extension`. What is only named as a target may be there to be vetted.
    pub(crate) fn should_be_pinned(&self, extension: &Extension, must_be_pinned: MustBePinned) -> bool {
        let is_loaded = self.selection.targets.is_empty() || extension.main.root == self.project_root;
        must_be_pinned == MustBePinned::All
            || (is_loaded && (extension.main.scope == Scope::Project || self.records.user.is_some()))
    }

    /// Returns the pins of extensions that this run should have read but did not, each with whether it is gone for good.
    pub(crate) fn unread_extensions<'a>(&self, lock: &'a LoadedLockfile) -> Vec<(&'a ExtensionPin, bool)> {
        let Facts { setup, selection, host, .. } = self;
        let hiding = mcpwarrant_policy::secrets_worth_hiding(&[]);
        let observed =
            setup.extensions.iter().map(|extension| self.observe_extension(extension, lock, &hiding));
        let present: HashSet<_> = observed.filter(|now| now.has_content()).map(|now| now.file()).collect();
        let read: HashSet<_> = setup.sources.iter().filter_map(|source| source.origin.path()).collect();
        let is_sure = selection.servers.is_empty()
            && setup.gaps.iter().all(|gap| gap.server.is_some() || gap.kind == GapKind::Skipped);
        let is_in_targets = |path: &Path| {
            let is_above =
                |target: &Target| matches!(target, Target::Path(top) if path.starts_with(host.absolute(top)));
            selection.targets.is_empty() || selection.targets.iter().any(is_above)
        };
        let pins = lock
            .content
            .extensions()
            .unwrap_or_default()
            .iter()
            .filter(|pin| is_sure && !present.contains(&pin.file));
        let state = |pin: &'a ExtensionPin| {
            let path = lock.path_of(&pin.file, host);
            let is_in_archive = path.ancestors().skip(1).any(Path::is_file);
            is_in_targets(&path).then(|| (pin, read.contains(&*path) || !(path.exists() || is_in_archive)))
        };
        pins.filter_map(state).collect()
    }

    pub(crate) fn observe_extension<'a>(
        &'a self,
        extension: &'a Extension,
        lock: &LoadedLockfile,
        redactor: &'a Redactor,
    ) -> ObservedExtension<'a> {
        let names = lock.without_content();
        ObservedExtension {
            extension,
            setup: &self.setup,
            redactor,
            name_of: Box::new(move |path| recorded_name(path, &names, self.host)),
        }
    }

    /// Returns the pin of `extension` in the lockfile that covers it.
    pub(crate) fn pin_of_extension(&self, extension: &Extension) -> Option<&ExtensionPin> {
        let lock = self.records.lockfile_of(extension.main.scope)?;
        lock.content.extension(&recorded_name(&extension.main.path, lock, self.host))
    }
}
