//! Unpacks the files that a review reads. No link, no other file and no path that leaves the folder is written.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::path::{Component, Path};

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_source::Role;

const MOST_BYTES: u64 = 512 << 20;
const MOST_FILES: usize = 100_000;
const TOO_MUCH: &str = "it unpacks to more than 512 MiB of code, 2 GiB in all, or 100,000 files";

const DEEPEST: usize = 64;
/// The tar reader holds a whole header in memory, however long its name is.
const LONGEST_HEADER: u64 = 1 << 20;

/// Fails once it has read what it was allowed.
struct Metered<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(count as u64);
        self.1.set(left.ok_or_else(|| io::Error::other("it has a header that is too long"))?);
        Ok(count)
    }
}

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
        if Role::of(name).is_none() {
            return Ok(());
        } else if !is_inside || name.matches('/').count() > DEEPEST {
            return Err(io::Error::other(format!("the path `{}` is not safe to write", shorten(name, 80))));
        }
        let path = self.folder.join(name);
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        // A longer file is refused by name when it is read.
        self.bytes +=
            io::copy(&mut content.take(limits::BYTES as u64 + 1), &mut std::fs::File::create(path)?)?;
        self.files += 1;
        if self.bytes > MOST_BYTES || self.files > MOST_FILES {
            Err(io::Error::other(TOO_MUCH))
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
    let (plain, allowed) = (flate2::read::MultiGzDecoder::new(bytes), Cell::new(LONGEST_HEADER));
    let mut archive = tar::Archive::new(Metered(plain, &allowed));
    let mut whole = 0_u64;
    for entry in archive.entries()? {
        let entry = entry?;
        allowed.set(entry.size().saturating_add(LONGEST_HEADER));
        whole = whole.saturating_add(entry.size()).saturating_add(entry.path_bytes().len() as u64 + 512);
        if whole > 4 * MOST_BYTES {
            return Err(io::Error::other(TOO_MUCH));
        }
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some((_, name)) =
            name.trim_start_matches("./").split_once('/').filter(|_| entry.header().entry_type().is_file())
        {
            unpacking.put(name.trim_start_matches('/'), entry)?;
        }
    }
    Ok(())
}
