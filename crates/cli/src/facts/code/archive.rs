//! Unpacks the source files of a package archive. Links, other files and paths that leave the folder are never written.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::path::{Component, Path};

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_source::Role;

const MAX_BYTES: u64 = 512 << 20;
const MAX_FILES: usize = 100_000;
const TOO_MUCH: &str = "it unpacks to more than 512 MiB of code, 2 GiB in all, or 100,000 files";

const MAX_DEPTH: usize = 64;
/// The tar reader holds a whole header in memory, however long its name is.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// A reader that fails once it has used up a shared allowance of bytes.
struct LimitedReader<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(count as u64);
        self.1.set(left.ok_or_else(|| io::Error::other("it has a header that is too long"))?);
        Ok(count)
    }
}

struct Unpacker<'a> {
    folder: &'a Path,
    bytes: u64,
    files: usize,
}

impl Unpacker<'_> {
    fn put(&mut self, name: &str, content: impl Read) -> io::Result<()> {
        let is_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
                && !name.contains(['\\', ':']);
        if Role::of(name).is_none() {
            return Ok(());
        } else if !is_inside || name.matches('/').count() > MAX_DEPTH {
            return Err(io::Error::other(format!("the path `{}` is not safe to write", shorten(name, 80))));
        }
        let path = self.folder.join(name);
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        // One byte more than the limit is kept, so that reading the file later reports it as too large.
        self.bytes +=
            io::copy(&mut content.take(limits::BYTES as u64 + 1), &mut std::fs::File::create(path)?)?;
        self.files += 1;
        let is_too_much = self.bytes > MAX_BYTES || self.files > MAX_FILES;
        if is_too_much { Err(io::Error::other(TOO_MUCH)) } else { Ok(()) }
    }
}

/// Unpacks a Python wheel, or a tarball with one folder at its top.
pub(super) fn unpack(bytes: &[u8], folder: &Path) -> io::Result<()> {
    let mut unpacker = Unpacker { folder, bytes: 0, files: 0 };
    if bytes.starts_with(b"PK") {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        return (0..archive.len()).try_for_each(|index| {
            let entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if entry.is_file() { unpacker.put(&name, entry) } else { Ok(()) }
        });
    }
    let (plain, allowed) = (flate2::read::MultiGzDecoder::new(bytes), Cell::new(MAX_HEADER_BYTES));
    let mut archive = tar::Archive::new(LimitedReader(plain, &allowed));
    let mut whole = 0_u64;
    for entry in archive.entries()? {
        let entry = entry?;
        allowed.set(entry.size().saturating_add(MAX_HEADER_BYTES));
        whole = whole.saturating_add(entry.size()).saturating_add(entry.path_bytes().len() as u64 + 512);
        if whole > 4 * MAX_BYTES {
            return Err(io::Error::other(TOO_MUCH));
        }
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some((_, name)) =
            name.trim_start_matches("./").split_once('/').filter(|_| entry.header().entry_type().is_file())
        {
            unpacker.put(name.trim_start_matches('/'), entry)?;
        }
    }
    Ok(())
}
