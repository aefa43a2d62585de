//! Reads the extensions that a search has found, and those in an archive. It also looks up their pins.

use std::path::{Path, PathBuf};

use anyhow::Result;
use mcpwarrant_clients::{Host, Loader};
use mcpwarrant_model::extension::FileRole;
use mcpwarrant_model::{Cause, Extension, Gap, Origin, Redactor, Scope, Setup};
use mcpwarrant_policy::{ExtensionPin, ObservedExtension};

use super::Facts;
use super::archive::{self, Holds};
use super::ignored::IgnoredFiles;
use crate::records::LoadedLockfile;

const ARCHIVE_ENDINGS: [&str; 6] = [".zip", ".skill", ".plugin", ".tar.gz", ".tgz", ".tar"];

/// An archive that was unpacked into a temporary folder.
pub(super) struct Unpacked {
    archive: PathBuf,
    pub folder: PathBuf,
    _temporary: tempfile::TempDir,
}

/// Unpacks `file` if it is an archive of extensions. A bundle of a server has a manifest, and is not one.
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
        let top = mcpwarrant_clients::real_path(temporary.path()).map_err(failed)?;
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
    let shared = facts.setup.extensions.iter_mut().filter(|extension| extension.main.scope == Scope::Project);
    for file in shared.flat_map(|extension| &mut extension.files).filter(|file| file.role != FileRole::Other)
    {
        file.source = file.source.filter(|_| !file.path.starts_with(root) || !ignored.contains(&file.path));
    }
    facts
}

impl Facts<'_> {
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
            name_of: Box::new(move |path| names.name_of(path, self.host)),
        }
    }

    /// Returns the pin of `extension` in the lockfile that covers it.
    pub(crate) fn pin_of_extension(&self, extension: &Extension) -> Option<&ExtensionPin> {
        let lock = self.records.lockfile_of(extension.main.scope)?;
        lock.content.extension(&lock.name_of(&extension.main.path, self.host))
    }
}
