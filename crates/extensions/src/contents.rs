//! Reads one file, and notes what it would do. A file that several extensions use is read once.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::hex;
use mcpwarrant_document::{Syntax, parse, text_of};
use mcpwarrant_model::behavior::Context;
use mcpwarrant_model::{Cause, Gap, SourceId};
use mcpwarrant_shell::is_in;
use sha2::{Digest, Sha256};

use crate::binaries;
use crate::code::Language;
use crate::notes::{Notes, Spot};

/// Files with these endings hold drawings, styles or tables. They are pinned, but not read as instructions.
const DATA_ENDINGS: &str = "svg css scss xsd csv tsv lock map excalidraw drawio pdf";
/// This many scripts of a `package.json` are followed.
const MAX_PACKAGE_SCRIPTS: usize = 200;

pub(crate) struct Content {
    pub digest: String,
    /// A binary file has no text.
    pub text: Option<String>,
    pub is_code: bool,
    /// The source that the text has become, once an extension has used it.
    pub source: Option<SourceId>,
    pub notes: Notes,
}

/// How a file comes to be used.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Reading {
    /// Whether a command runs it, so that it is code whatever its name.
    pub is_run: bool,
    /// The language of the program that runs it, if that is known.
    pub language: Option<Language>,
    /// Whether a hook runs it, and gives it an event of the conversation.
    pub is_hook: bool,
}

impl Reading {
    pub(crate) const LOADED: Self = Self { is_run: false, language: None, is_hook: false };
}

type Outcome = Arc<OnceLock<Result<Content, Gap>>>;

/// The files that were read, by their path and their use.
#[derive(Default)]
pub(crate) struct Contents(Mutex<HashMap<(PathBuf, Reading), Outcome>>);

impl Contents {
    pub(crate) fn with<T>(
        &self,
        path: &Path,
        reading: Reading,
        host: &Host,
        look: impl FnOnce(&Result<Content, Gap>) -> T,
    ) -> T {
        let key = (path.to_owned(), reading);
        let outcome =
            Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        look(outcome.get_or_init(|| Ok(Content::of(path, &read(path, host)?, reading, host))))
    }

    pub(crate) fn into_map(self) -> HashMap<(PathBuf, Reading), Content> {
        let all = self.0.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter();
        all.filter_map(|(key, outcome)| Some((key, Arc::into_inner(outcome)?.into_inner()?.ok()?))).collect()
    }
}

/// Reads a file as it is now, or as the revision of `host` had it.
pub(crate) fn read(path: &Path, host: &Host) -> Result<Vec<u8>, Gap> {
    match host.past.get(path) {
        Some(earlier) => earlier.clone().ok_or_else(|| Gap::skipped(Cause::NothingFound, "it is new")),
        None => mcpwarrant_clients::read_regular(path).map_err(|gap| gap.in_file(path)),
    }
}

/// Returns the digest of a text. Git may change its line ends, so they do not count.
pub(crate) fn digest_of_text(text: &str) -> String {
    let mut hasher = Sha256::new();
    text.split("\r\n").enumerate().for_each(|(index, line)| {
        hasher.update(if index == 0 { "" } else { "\n" });
        hasher.update(line);
    });
    format!("sha256:{}", hex(&hasher.finalize()))
}

impl Content {
    fn of(path: &Path, bytes: &[u8], reading: Reading, host: &Host) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut notes = Notes::new(reading.is_hook);
        let digest_of_bytes = || format!("sha256:{}", hex(&Sha256::digest(bytes)));
        let is_script = reading.is_run && !binaries::is_program(bytes) && !binaries::is_bytecode(&name);
        if is_script || !binaries::is_binary(&name, bytes) {
            // A shell knows no byte order mark.
            let text = if reading.language == Some(Language::Shell) {
                String::from_utf8_lossy(bytes).into_owned()
            } else {
                text_of(bytes)
            };
            let is_code = notes.file(&name, &text, reading, &Spot::new(0..text.len(), Context::Script));
            // Invalid bytes would all be the same character in the text.
            let digest = if text.contains('\u{FFFD}') { digest_of_bytes() } else { digest_of_text(&text) };
            return Self { digest, text: Some(text), is_code, source: None, notes };
        }
        let spot = Spot::new(0..0, Context::Script);
        if binaries::is_bytecode(&name) {
            notes.bytecode(bytes, source_of(path, &name, host).as_deref(), &spot);
        } else {
            notes.binary(bytes, &spot);
        }
        let is_code = binaries::is_bytecode(&name) || binaries::is_program(bytes);
        Self { digest: digest_of_bytes(), text: None, is_code, source: None, notes }
    }
}

/// Reads the source that Python would have made this bytecode from.
fn source_of(bytecode: &Path, name: &str, host: &Host) -> Option<String> {
    let folder = bytecode.parent()?;
    let folder = if folder.ends_with("__pycache__") { folder.parent()? } else { folder };
    let source =
        Some(folder.join(format!("{}.py", name.split('.').next()?))).filter(|source| !source.is_symlink())?;
    Some(text_of(&read(&source, host).ok()?))
}

impl Notes {
    /// Reads a text by the name of its file. Returns whether it is code.
    pub(crate) fn file(&mut self, name: &str, text: &str, reading: Reading, spot: &Spot) -> bool {
        let is_package = name.rsplit('/').next() == Some("package.json");
        let is_plain_script = reading.is_run && !name.ends_with(".json");
        let language =
            reading.language.or(Language::of_file(name, text)).or(is_plain_script.then_some(Language::Shell));
        if let Some(language) = language {
            self.code(text, language, spot);
            self.obfuscation(text, spot);
            self.named_store(text, spot);
        } else if is_package {
            self.package_scripts(text, spot);
            return true;
        } else if name.rsplit_once('.').is_some_and(|(_, ending)| is_in(DATA_ENDINGS, ending))
            || is_in("package-lock.json pnpm-lock.yaml", name)
        {
            return false;
        } else if crate::lasting::sets_registry(name) {
            self.writes(name, text, &spot.part(0..text.lines().next().map_or(0, str::len)));
        } else {
            self.markdown(text, &spot.clone().at_most(Context::Instruction));
        }
        self.hidden(text, language.is_some(), spot);
        language.is_some()
    }

    fn package_scripts(&mut self, text: &str, spot: &Spot) {
        let Ok(parsed) = parse(text, Syntax::Json) else { return };
        let scripts = parsed.root.members_at("scripts");
        self.is_cut_short |= scripts.len() > MAX_PACKAGE_SCRIPTS;
        for script in scripts.iter().take(MAX_PACKAGE_SCRIPTS) {
            let spot = spot.part(script.value.span.range()).derived();
            self.code(script.value.as_str().unwrap_or_default(), Language::Shell, &spot);
        }
    }
}
