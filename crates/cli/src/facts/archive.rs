//! Unpacks a zip or tar archive. Links, and paths that leave the folder, are never written.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::path::{Component, Path, PathBuf};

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

/// What an archive holds, which decides which of its files are unpacked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    /// A Python wheel, or a tarball with one folder at its top. Only its source files and source maps are unpacked.
    Package,
    Extensions,
}

struct Unpacker<'a> {
    holds: Holds,
    folder: &'a Path,
    bytes: u64,
    files: usize,
}

impl Unpacker<'_> {
    fn put(&mut self, name: &str, content: impl Read) -> io::Result<()> {
        let is_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
                && !name.contains(['\\', ':']);
        if self.holds == Holds::Package && Role::of(name).is_none() && !name.ends_with("js.map") {
            return Ok(());
        } else if !is_inside || name.matches('/').count() > MAX_DEPTH {
            return Err(io::Error::other(format!("the path `{}` is not safe to write", shorten(name, 80))));
        }
        let path = self.folder.join(name);
        // Tools differ in which of two entries with one name they keep.
        if self.holds == Holds::Extensions && path.exists() {
            return Err(io::Error::other(format!("it has `{}` twice", shorten(name, 80))));
        }
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        // One byte more than the limit is kept, so that reading the file later reports it as too large.
        self.bytes +=
            io::copy(&mut content.take(limits::BYTES as u64 + 1), &mut std::fs::File::create(path)?)?;
        self.files += 1;
        let is_too_much = self.bytes > MAX_BYTES || self.files > MAX_FILES;
        if is_too_much { Err(io::Error::other(TOO_MUCH)) } else { Ok(()) }
    }

    /// Puts a copy in the place of each link, since a file may be read differently under the link's name.
    fn copy_linked(&mut self, links: Vec<(String, PathBuf)>) -> io::Result<()> {
        if self.holds != Holds::Extensions {
            return Ok(());
        }
        for (name, target) in links {
            let target = mcpwarrant_document::path::normalize(&self.folder.join(target));
            if !target.starts_with(self.folder) {
                return Err(io::Error::other(format!(
                    "`{}` is a link out of the archive",
                    shorten(&name, 80)
                )));
            } else if target.is_file() {
                self.put(&name, std::fs::File::open(target)?)?;
            }
        }
        Ok(())
    }
}

pub(super) fn unpack(bytes: &[u8], folder: &Path, holds: Holds) -> io::Result<()> {
    let mut unpacker = Unpacker { holds, folder, bytes: 0, files: 0 };
    let mut links = Vec::new();
    if bytes.starts_with(b"PK") {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        (0..archive.len()).try_for_each(|index| {
            let entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            match () {
                () if entry.is_symlink() => {
                    let target = io::read_to_string(entry.take(MAX_HEADER_BYTES))?;
                    links.push((name.clone(), Path::new(&name).with_file_name(target)));
                    Ok(())
                }
                () if entry.is_file() => unpacker.put(&name, entry),
                () => Ok(()),
            }
        })?;
        return unpacker.copy_linked(links);
    }
    let is_compressed = bytes.starts_with(b"\x1f\x8b");
    let plain: Box<dyn Read> =
        if is_compressed { Box::new(flate2::read::MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let allowed = Cell::new(MAX_HEADER_BYTES);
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
        let (name, kind) = (name.trim_start_matches("./"), entry.header().entry_type());
        let name =
            if holds == Holds::Package { name.split_once('/').map(|(_, below)| below) } else { Some(name) };
        match name {
            Some(name) if kind.is_file() => unpacker.put(name.trim_start_matches('/'), entry)?,
            Some(name) if let Some(target) = entry.link_name()? => {
                let target = if kind.is_symlink() {
                    Path::new(name).with_file_name(target.as_os_str())
                } else {
                    target.into()
                };
                links.push((name.to_owned(), target));
            }
            _ => {}
        }
    }
    unpacker.copy_linked(links)
}
