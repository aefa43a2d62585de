//! Writes and verifies the audit log. Each line holds one decision and the hash of the previous line.
//!
//! A line ends in `,"hash":"…"}`, which is the SHA-256 of all its bytes before that.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Record, Verdict, digest};

const VERSION: u64 = 1;
/// Each line of this version starts so.
const CURRENT_START: &[u8] = b"{\"audit_version\":1,";
const HASH_KEY: &str = ",\"hash\":\"";
/// The guard never writes a longer line.
const MAX_LINE_BYTES: u64 = 1 << 17;
/// This much of a log is read to see that it is one, and that its version is known.
const CHECKED_BYTES: usize = 8 << 10;
/// A summary lists at most this many alarms, breaks and truncated lines.
const MAX_LISTED: usize = 10;
const MAX_TARGETS: usize = 1000;

#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Line {
    pub audit_version: u64,
    pub time: String,
    pub agent: String,
    #[serde(flatten)]
    pub record: Record,
    /// The hash of the previous line. It is empty on the first line.
    pub previous: String,
}

/// Returns the JSON Schema of one line.
pub fn schema() -> serde_json::Value {
    #[derive(schemars::JsonSchema)]
    #[schemars(title = "A line of the audit log")]
    #[expect(dead_code, reason = "the hash is added to the line's bytes")]
    struct Sealed {
        #[schemars(flatten)]
        line: Line,
        /// The SHA-256 of the line's bytes before `,"hash"`.
        hash: String,
    }
    schemars::schema_for!(Sealed).to_value()
}

pub struct Log {
    path: PathBuf,
    agent: String,
    file: File,
    /// The file's length and its last hash after our latest write.
    end: Option<(u64, String)>,
    #[cfg(unix)]
    inode: u64,
}

/// Reads a log that guards may be writing to. On Windows their lock makes a read fail, so this waits and retries.
pub struct RetryingReader<'a>(pub &'a File);

impl Read for RetryingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if is_lock_violation(&error) => {
                self.0.lock_shared()?;
                let read = self.0.read(buffer);
                unlock(self.0).and(read)
            }
            read => read,
        }
    }
}

fn is_lock_violation(error: &io::Error) -> bool {
    const ERROR_LOCK_VIOLATION: i32 = 33;
    cfg!(windows) && error.raw_os_error() == Some(ERROR_LOCK_VIOLATION)
}

/// On Windows `File::unlock` unlocks twice, and Wine answers the second time with another error than it expects.
fn unlock(file: &File) -> io::Result<()> {
    file.unlock().or_else(|error| if is_lock_violation(&error) { Ok(()) } else { Err(error) })
}

fn open(path: &Path) -> io::Result<File> {
    super::make_folder_of(path)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).append(true).create(true).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a plain file")) }
}

/// Returns the value of `previous` for the next line. A truncated line has no hash of its own, so it is hashed whole.
fn hash_of(line: &[u8]) -> String {
    split_hash(line).map_or_else(|| digest(line), |(_, hash)| hash.to_owned())
}

fn split_hash(line: &[u8]) -> Option<(&str, &str)> {
    std::str::from_utf8(line).ok()?.strip_suffix("\"}")?.rsplit_once(HASH_KEY)
}

/// Whether `line` starts like a record. A truncated line only has to match as far as it goes.
fn starts_as_record(line: &[u8]) -> bool {
    line.iter().zip(b"{\"audit_version\":").all(|(byte, wanted)| byte == wanted)
}

fn too_new(version: u64) -> io::Error {
    io::Error::other(format!(
        "it has format version {version}, and this mcpwarrant reads up to {VERSION}: upgrade mcpwarrant"
    ))
}

fn version_of(line: &[u8]) -> Option<u64> {
    serde_json::from_slice::<serde_json::Value>(line).ok()?["audit_version"].as_u64()
}

impl Log {
    pub fn open(path: &Path, agent: &str) -> io::Result<Self> {
        let mut log = Self {
            path: path.to_owned(),
            agent: agent.to_owned(),
            file: open(path)?,
            end: None,
            #[cfg(unix)]
            inode: 0,
        };
        let mut start = Vec::with_capacity(CHECKED_BYTES);
        RetryingReader(&log.file).take(CHECKED_BYTES as u64).read_to_end(&mut start)?;
        log.file.rewind()?;
        let lines = || start.split(|byte| *byte == b'\n');
        // A mistyped path must not damage some other file.
        if !starts_as_record(lines().next().unwrap_or_default()) || start.starts_with(b"\n") {
            return Err(io::Error::other("it is not an audit log"));
        }
        let others = lines().filter(|line| !line.starts_with(CURRENT_START));
        let newer = others.filter_map(version_of).find(|version| *version > VERSION);
        newer.map_or(Ok(log), |version| Err(too_new(version)))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Appends `record` and returns its line. The file is locked meanwhile, because other guards write to it too.
    pub fn append(&mut self, record: Record) -> io::Result<String> {
        self.file.lock()?;
        let written = self.append_locked(record);
        unlock(&self.file).and(written)
    }

    fn append_locked(&mut self, record: Record) -> io::Result<String> {
        let (length, previous) = match self.end.take() {
            Some((length, hash)) if self.still_ends_with(length, &hash) => (length, hash),
            _ => self.reopen()?,
        };
        let line = Line {
            audit_version: VERSION,
            time: format!("{:.3}", jiff::Timestamp::now()),
            agent: self.agent.clone(),
            record,
            previous,
        };
        let mut text = serde_json::to_string(&line)?;
        text.pop();
        let hash = digest(text.as_bytes());
        text.extend([HASH_KEY, &hash, "\"}\n"]);
        // On a full disk part of the line may have been written.
        self.file.write_all(text.as_bytes()).inspect_err(|_| drop(self.file.set_len(length)))?;
        self.end = Some((length + text.len() as u64, hash));
        Ok(text)
    }

    /// Whether the path still leads to our file, unchanged. A rotated log may have the same length by chance.
    #[cfg(unix)]
    fn still_ends_with(&self, length: u64, hash: &str) -> bool {
        use std::os::unix::fs::{FileExt, MetadataExt};
        const AFTER_HASH: usize = "\"}\n".len();
        let mut end = [0; 64 + AFTER_HASH];
        self.path.metadata().is_ok_and(|now| now.len() == length && now.ino() == self.inode)
            && self.file.read_exact_at(&mut end, length.saturating_sub(64 + AFTER_HASH as u64)).is_ok()
            && end.starts_with(hash.as_bytes())
    }

    /// Other systems do not say which file a path leads to, so the end is read again for each line.
    #[cfg(not(unix))]
    fn still_ends_with(&self, _: u64, _: &str) -> bool {
        false
    }

    /// Reopens the log and returns its length and last hash. Another guard may have written to it or rotated it.
    fn reopen(&mut self) -> io::Result<(u64, String)> {
        self.file = open(&self.path)?;
        self.file.lock()?;
        let metadata = self.file.metadata()?;
        let length = metadata.len();
        #[cfg(unix)]
        {
            self.inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        }
        let mut tail = Vec::new();
        for room in [4096, MAX_LINE_BYTES] {
            tail.clear();
            self.file.seek(SeekFrom::Start(length.saturating_sub(room)))?;
            self.file.read_to_end(&mut tail)?;
            if tail.iter().filter(|byte| **byte == b'\n').nth(1).is_some() {
                break;
            }
        }
        let is_truncated = tail.last().is_some_and(|last| *last != b'\n');
        if is_truncated {
            self.file.write_all(b"\n")?;
        }
        let lines = tail.strip_suffix(b"\n").unwrap_or(&tail);
        let last = lines.rsplit(|byte| *byte == b'\n').next().filter(|_| length > 0);
        Ok((length + u64::from(is_truncated), last.map(hash_of).unwrap_or_default()))
    }
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub lines: usize,
    pub first_time: Option<String>,
    pub last_time: Option<String>,
    /// The hash of the last line. Store it elsewhere, since nothing else can show that lines were cut from the end.
    pub last_hash: Option<String>,
    /// The first few places where the hash chain is broken.
    pub breaks: Vec<Break>,
    /// The first few lines that a full disk or a crash truncated. They do not break the chain.
    pub cut_short: Vec<usize>,
    /// For each server, how often each verdict was reached.
    pub servers: BTreeMap<String, BTreeMap<Verdict, usize>>,
    pub latest_alarms: Vec<Line>,
    /// The latest calls whose targets needed approval, whether the user was asked or the call was refused.
    pub latest_questions: Vec<Line>,
    /// How often each target needed approval, unless the user then declined it.
    pub asked_targets: BTreeMap<String, usize>,
}

#[derive(Serialize)]
pub struct Break {
    pub line: usize,
    pub cause: &'static str,
}

/// Checks the hash chain and summarizes the log. If `expected` is given, some line's hash must start with it.
pub fn verify(mut reader: impl BufRead, mut expected: Option<&str>) -> io::Result<Summary> {
    let (mut summary, mut bytes) = (Summary::default(), Vec::new());
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        let has_end = bytes.pop_if(|last| *last == b'\n').is_some();
        if !has_end {
            reader.skip_until(b'\n')?;
        }
        summary.lines += 1;
        let line = serde_json::from_slice::<Line>(&bytes).ok();
        let version = line.as_ref().map(|line| line.audit_version).or_else(|| version_of(&bytes));
        if let Some(version) = version.filter(|version| *version > VERSION) {
            return Err(too_new(version));
        }
        // The next line holds the digest of the truncated bytes, so nobody can truncate a line later unnoticed.
        let is_cut_short = has_end
            && !reader.fill_buf()?.is_empty()
            && !bytes.is_empty()
            && starts_as_record(&bytes)
            && serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_err_and(|error| error.is_eof());
        if is_cut_short && summary.cut_short.len() < MAX_LISTED {
            summary.cut_short.push(summary.lines);
        }
        let cause = match line.as_ref().zip(split_hash(&bytes)) {
            None if is_cut_short && is_chained(&bytes, &summary) => None,
            None => Some("it is damaged, or is not a record"),
            Some((_, (body, hash))) if digest(body.as_bytes()) != hash => Some("it has been changed"),
            Some((line, _)) if line.previous != summary.last_hash.as_deref().unwrap_or_default() => {
                Some("a line before it was removed, added or changed")
            }
            Some(_) => None,
        };
        if let Some(cause) = cause.filter(|_| summary.breaks.len() < MAX_LISTED) {
            summary.breaks.push(Break { line: summary.lines, cause });
        }
        summary.last_hash = Some(hash_of(&bytes));
        expected.take_if(|hash| summary.last_hash.as_ref().is_some_and(|last| last.starts_with(*hash)));
        line.into_iter().for_each(|line| summary.count(line));
        bytes.clear();
    }
    summary.breaks.extend(expected.map(|_| Break {
        line: summary.lines,
        cause: "the log ends here, and no line has the expected hash",
    }));
    Ok(summary)
}

/// Whether a truncated line can follow the lines before it. It may end before or inside its `previous` field.
fn is_chained(line: &[u8], summary: &Summary) -> bool {
    let line = String::from_utf8_lossy(line);
    let previous = line.rsplit_once(",\"previous\":\"").and_then(|(_, rest)| rest.split('"').next());
    previous.is_none_or(|previous| summary.last_hash.as_deref().unwrap_or_default().starts_with(previous))
}

impl Summary {
    fn count(&mut self, line: Line) {
        self.first_time.get_or_insert_with(|| line.time.clone());
        self.last_time = Some(line.time.clone());
        let verdicts = self.servers.entry(line.record.server.clone()).or_default();
        *verdicts.entry(line.record.verdict).or_default() += 1;
        let is_declined = line.record.check.as_deref() == Some(crate::refusal::DECLINED);
        for target in &line.record.targets {
            if is_declined {
                self.asked_targets.remove(target);
            } else if self.asked_targets.len() < MAX_TARGETS || self.asked_targets.contains_key(target) {
                *self.asked_targets.entry(target.clone()).or_default() += 1;
            }
        }
        if line.record.verdict == Verdict::Asked || !line.record.targets.is_empty() {
            self.latest_questions.push(line.clone());
            self.latest_questions.drain(..self.latest_questions.len().saturating_sub(MAX_LISTED));
        }
        self.latest_alarms.extend(Some(line).filter(|line| line.record.is_alarming()));
        self.latest_alarms.drain(..self.latest_alarms.len().saturating_sub(MAX_LISTED));
    }
}
