//! Gathers the facts that a command works from.
//!
//! [`Facts::read`] reads the configs, the policy and the lockfiles, and starts nothing. Each further stage takes the
//! facts and returns them with more added: [`listing`] starts or contacts servers, [`code`] reads their source,
//! [`opinion`] asks a model, and [`pins`] looks up what a lockfile compares. No stage changes what an earlier one found.

pub(crate) mod access;
pub(crate) mod advisories;
mod archive;
mod cloaking;
pub(crate) mod code;
pub(crate) mod entries;
pub(crate) mod extensions;
pub(crate) mod guards;
mod ignored;
pub(crate) mod listing;
pub(crate) mod opinion;
pub(crate) mod pins;
pub(crate) mod single;

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use mcpwarrant_clients::Host;
use mcpwarrant_model::{Finding, Gap, ServerId, Setup, SourceId};
use mcpwarrant_rules::Advisories;
use mcpwarrant_source::Definitions;

use crate::records::{self, Records};
use crate::selection::Selection;

/// What the user asked about, and everything that was found out about it.
pub(crate) struct Facts<'a> {
    pub selection: &'a Selection,
    pub host: &'a Host,
    /// The project's root and the date are looked up once, so that judging needs no file and no clock.
    pub project_root: &'a Path,
    pub today: jiff::civil::Date,
    pub setup: Setup,
    pub advisories: Advisories,
    pub records: Records,
    /// The findings that a stage made, and not the `rules` crate: from code, a model, or the evidence of probes.
    pub reported: Vec<Finding>,
    /// For each catalog that was taken from code, its source and where in the code each definition is.
    pub definitions: Vec<(SourceId, Definitions)>,
    /// How many definitions the model of `--judge` gave a verdict on.
    pub opinions: usize,
    /// The OAuth scopes that each approved server has now.
    pub scopes: HashMap<ServerId, Vec<String>>,
}

impl<'a> Facts<'a> {
    /// Reads the targets, the policy, the lockfiles and the advisories that `selection` names.
    pub(crate) fn read(selection: &'a Selection, host: &'a Host) -> Result<Self> {
        let mut setup = entries::collect(selection, host)?;
        let records = Records::load(selection, &mut setup, host)?;
        guards::add(&mut setup, host);
        Ok(Self::new(selection, setup, records, host).with_emptied_settings())
    }

    pub(crate) fn new(selection: &'a Selection, mut setup: Setup, records: Records, host: &'a Host) -> Self {
        let advisories = advisories::load(&mut setup, &selection.advisories, host);
        Self {
            selection,
            host,
            project_root: host.project_root(),
            today: records::today(),
            setup,
            advisories,
            records,
            reported: Vec::new(),
            definitions: Vec::new(),
            opinions: 0,
            scopes: HashMap::new(),
        }
    }

    pub(crate) fn with_gaps(mut self, gaps: impl IntoIterator<Item = Gap>) -> Self {
        self.setup.gaps.extend(gaps);
        self
    }

    /// Adds values that must not appear in any output.
    pub(crate) fn with_secrets(mut self, secrets: impl IntoIterator<Item = String>) -> Self {
        self.setup.secrets.extend(secrets);
        self
    }

    /// Returns every file that was read, or that could not be read.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> {
        let read = self.setup.sources.iter().filter_map(|source| source.origin.path());
        let missed = self.setup.gaps.iter().filter_map(|gap| gap.file.as_deref());
        read.chain(missed).chain(self.records.lockfiles().map(|lock| &*lock.path))
    }
}
