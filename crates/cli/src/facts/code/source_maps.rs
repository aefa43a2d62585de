//! Finds the source map of each bundle, and adds the sources in it to the files of a project.

use std::collections::HashSet;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_clients::Host;
use mcpwarrant_source::Role;
use mcpwarrant_source::bundles::{self, MapReference};

use super::folder::{Form, SourceFile};

/// Once the maps of a project are this large together, the remaining bundles are read as they are.
const MAX_BYTES: usize = 256 << 20;

/// Each bundle stays among `files`, so that a false map does not hide what can be read.
pub(super) fn add_sources(files: &mut Vec<SourceFile>, top: &Path, host: &Host) {
    let is_folder = top.is_dir();
    let root = top.parent().filter(|_| !is_folder).unwrap_or(top);
    let shipped = HashSet::<_>::from_iter(files.iter().map(|file| file.path.clone()));
    let (mut added, mut paths, mut bytes) = (Vec::new(), HashSet::new(), 0);
    for file in
        files.iter_mut().filter(|file| matches!(file.role, Role::Code(language) if language.is_script()))
    {
        let map = match bundles::map_reference(&file.text) {
            _ if bytes > MAX_BYTES => break,
            Some(MapReference::Inline(encoded)) => BASE64_STANDARD.decode(encoded).ok(),
            // If the target is one file, the map beside it is outside the target.
            Some(MapReference::Beside(name)) if is_folder => read(&file.whole.with_file_name(name), host),
            _ => None,
        };
        let Some(map) = map else { continue };
        bytes += map.len();
        let mut originals = bundles::originals(&file.path, &file.text, &map);
        if originals.is_empty() {
            continue;
        }
        originals.retain(|original| !shipped.contains(&original.path));
        file.form = Form::Bundle { adds_sources: !originals.is_empty() };
        for original in originals.into_iter().filter(|original| paths.insert(original.path.clone())) {
            let (whole, role) = (root.join(&original.path), Role::Code(original.language));
            added.push(SourceFile {
                path: original.path,
                whole,
                role,
                text: original.text,
                form: Form::FromMap,
            });
        }
    }
    files.extend(added);
}

fn read(path: &Path, host: &Host) -> Option<Vec<u8>> {
    match host.past.get(path) {
        Some(past) => past.clone(),
        None if path.is_symlink() => None,
        None => mcpwarrant_clients::read_regular(path).ok(),
    }
}
