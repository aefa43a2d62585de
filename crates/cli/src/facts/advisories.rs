//! Reads the OSV records that `--advisories` names.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::limits;
use mcpwarrant_model::{Cause, Gap, Setup};
use mcpwarrant_rules::Advisories;
use walkdir::WalkDir;

pub(crate) fn load(setup: &mut Setup, paths: &[PathBuf], host: &Host) -> Advisories {
    let mut reader = Reader { advisories: Advisories::built_in(setup), faults: Vec::new() };
    for path in paths.iter().map(|path| host.absolute(path)) {
        let before = reader.advisories.added();
        reader.read_folder(&path);
        let reason = match &std::mem::take(&mut reader.faults)[..] {
            [] if reader.advisories.added() > before => continue,
            [] => "it holds no OSV record".to_owned(),
            [only] => only.clone(),
            [first, rest @ ..] => format!("{first}, and {} more could not be read", rest.len()),
        };
        setup.gaps.push(Gap::failed(Cause::Invalid, format!("advisories not read: {reason}")).in_file(path));
    }
    reader.advisories
}

struct Reader {
    advisories: Advisories,
    faults: Vec<String>,
}

impl Reader {
    fn read_folder(&mut self, top: &Path) {
        for entry in WalkDir::new(top).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.path().is_file() => {
                    let name = entry.file_name().to_string_lossy();
                    if entry.depth() == 0 || name.ends_with(".json") || name.ends_with(".zip") {
                        let outcome = self.read_file(entry.path());
                        self.note(&name, outcome);
                    }
                }
                Ok(_) => {}
                Err(error) => {
                    self.faults.push(error.io_error().map_or(error.to_string(), ToString::to_string))
                }
            }
        }
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let file = BufReader::new(File::open(path)?);
        if path.extension().is_none_or(|extension| extension != "zip") {
            return self.read_record(file);
        }
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if name.ends_with(".json") {
                let outcome = self.read_record(entry);
                self.note(&name, outcome);
            }
        }
        Ok(())
    }

    fn read_record(&mut self, input: impl Read) -> Result<()> {
        let mut bytes = Vec::new();
        let length = input.take(limits::BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(length <= limits::BYTES, "larger than the limit of {}", limits::BYTES_NAME);
        let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes);
        self.advisories.add_osv(json).map_err(|error| anyhow!("not an OSV record ({error})"))
    }

    fn note(&mut self, name: &str, outcome: Result<()>) {
        self.faults.extend(outcome.err().map(|error| format!("{name}: {error}")));
    }
}
