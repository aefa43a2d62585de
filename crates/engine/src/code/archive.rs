//! Unpacks the files that a review reads. No link, no other file and no path that leaves the folder is written.

use std::io::{self, Cursor, Read};
use std::path::{Component, Path};

use mcpwarrant_model::limits;
use mcpwarrant_source::Role;

const MOST_BYTES: u64 = 512 << 20;
const MOST_FILES: usize = 100_000;

struct Unpacking<'a> {
    folder: &'a Path,
    bytes: u64,
    files: usize,
}

impl Unpacking<'_> {
    fn put(&mut self, name: &str, content: impl Read) -> io::Result<()> {
        let is_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
                && !name.contains(['\\', ':']);
        if !is_inside || Role::of(name).is_none() {
            return Ok(());
        }
        let path = self.folder.join(name);
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        // A longer file is refused by name when it is read.
        self.bytes +=
            io::copy(&mut content.take(limits::BYTES as u64 + 1), &mut std::fs::File::create(path)?)?;
        self.files += 1;
        if self.bytes > MOST_BYTES || self.files > MOST_FILES {
            Err(io::Error::other("it unpacks to more than the limit"))
        } else {
            Ok(())
        }
    }
}

/// A wheel, or a tarball with one folder at its top.
pub(super) fn unpack(bytes: &[u8], folder: &Path) -> io::Result<()> {
    let mut unpacking = Unpacking { folder, bytes: 0, files: 0 };
    if bytes.starts_with(b"PK") {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        return (0..archive.len()).try_for_each(|index| {
            let entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if entry.is_file() { unpacking.put(&name, entry) } else { Ok(()) }
        });
    }
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(bytes).take(4 * MOST_BYTES));
    for entry in archive.entries()? {
        let entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some((_, name)) =
            name.trim_start_matches("./").split_once('/').filter(|_| entry.header().entry_type().is_file())
        {
            unpacking.put(name, entry)?;
        }
    }
    Ok(())
}
