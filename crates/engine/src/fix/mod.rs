//! `scan --fix`: pins floating packages, and moves secrets out of configs.

mod packages;
pub(crate) mod preview;
mod secrets;
mod vault;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use mcpwarrant_config::{Edit, Forwarding, encode_like, forward_in_codex, read_regular, replace, text_of};
use mcpwarrant_model::{Finding, Place, Setup, SourceId};

use crate::examination::Examination;
use crate::records::shown;
use crate::store::{self, Access};
use crate::{Error, Host, Operator};
use vault::Vault;

/// What is to change in one config.
#[derive(Default)]
struct Mends {
    edits: Vec<Edit>,
    forwardings: Vec<Forwarding>,
    /// The variables that it will then need.
    variables: Vec<String>,
}

struct Plan<'a> {
    examination: &'a Examination<'a>,
    /// The places of the findings that the policy accepts.
    accepted: HashSet<Place>,
    files: BTreeMap<SourceId, Mends>,
    vault: Vault,
    notes: Vec<String>,
}

pub(crate) const UNSURE: &str = "it is written in a way that cannot be edited safely";

pub(crate) struct Rewrite {
    source: SourceId,
    pub path: PathBuf,
    original: Vec<u8>,
    text: String,
    pub bytes: Vec<u8>,
}

impl Rewrite {
    /// `text` is the config's new text, if it could be made.
    pub(crate) fn new(id: SourceId, setup: &Setup, text: Option<String>) -> Result<Self, &'static str> {
        let source = setup.source(id);
        let path = source.origin.path().ok_or(UNSURE)?.to_owned();
        let original = read_regular(&path).ok().filter(|bytes| text_of(bytes) == source.text);
        let original = original.ok_or("it is not a plain file, or it has just changed")?;
        if path.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) {
            return Err("it is read-only");
        }
        let text = text.ok_or(UNSURE)?;
        let bytes = encode_like(&original, &text).ok_or("it mixes encodings")?;
        Ok(Self { source: id, path, original, text, bytes })
    }

    pub(crate) fn save(&self, host: &Host) -> Result<(), Error> {
        // A client may have saved it while the user was reading.
        if read_regular(&self.path).ok().as_ref() != Some(&self.original) {
            return Err(Error::usage(&format!(
                "{} has just changed, and is left as it is: run again",
                shown(&self.path, host)
            )));
        }
        store::save(&self.path, &self.bytes, Access::AsBefore, host)
    }
}

/// Returns the files that were rewritten.
pub(crate) fn run(
    findings: &[Finding],
    examination: &Examination<'_>,
    operator: &dyn Operator,
) -> Result<Vec<PathBuf>, Error> {
    let Examination { setup, host, .. } = examination;
    let accepted =
        findings.iter().filter(|finding| finding.accepted.is_some()).map(|finding| finding.place).collect();
    let mut plan =
        Plan { examination, accepted, files: BTreeMap::new(), vault: Vault::open(host)?, notes: Vec::new() };
    for (id, server) in
        setup.servers().filter(|(_, server)| setup.source(server.place.source).origin.path().is_some())
    {
        packages::plan(&mut plan, id);
        secrets::plan(&mut plan, server);
    }

    let (mut rewrites, mut variables) = (Vec::<Rewrite>::new(), Vec::new());
    let mut seen = HashSet::new();
    for (source, mends) in &plan.files {
        let Some(path) = setup.source(*source).origin.path() else { continue };
        // Two clients may share one file through a link, and only one dialect can be written.
        let rewrite = if seen.insert(path.canonicalize().ok()) {
            rewrite(*source, mends, examination)
        } else {
            Err("it is a link to another config")
        };
        match rewrite {
            Ok(rewrite) => {
                rewrites.push(rewrite);
                variables.extend(mends.variables.iter().cloned());
            }
            Err(why) => plan.notes.push(format!("{} is left as it is: {why}", shown(path, host))),
        }
    }
    plan.vault.keep_only(&variables);
    plan.notes.splice(0..0, plan.vault.note(host));
    if !operator.approves(&preview::of(&rewrites, &plan.notes, examination)) || rewrites.is_empty() {
        return Ok(Vec::new());
    }

    plan.vault.save(host)?;
    rewrites.iter().try_for_each(|rewrite| rewrite.save(host))?;
    Ok(rewrites.into_iter().map(|rewrite| rewrite.path).collect())
}

fn rewrite(id: SourceId, mends: &Mends, examination: &Examination<'_>) -> Result<Rewrite, &'static str> {
    let mut text = replace(examination.setup.source(id), &mends.edits);
    if !mends.forwardings.is_empty() {
        text = text.and_then(|text| forward_in_codex(&text, &mends.forwardings));
    }
    Rewrite::new(id, &examination.setup, text)
}
