//! The private file that a secret moves to, so that its only copy is never lost.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mcpwarrant_model::text::listed;

use crate::store::{self, Access};
use crate::{Error, Host};

const HEADER: &str =
    "# Secrets that `mcpwarrant scan --fix` took out of configs. Load them before you start a client.\n";

pub(super) struct Vault {
    path: Option<PathBuf>,
    /// The file as it is. It is only ever added to.
    text: String,
    added: BTreeMap<String, String>,
}

impl Vault {
    pub(super) fn open(host: &Host) -> Result<Self, Error> {
        let path = host.own_folder().map(|folder| folder.join("secrets.env"));
        let mut vault = Self { path, text: String::new(), added: BTreeMap::new() };
        vault.text = vault.read()?;
        Ok(vault)
    }

    fn read(&self) -> Result<String, Error> {
        let Some(path) = self.path.as_ref().filter(|path| path.exists()) else { return Ok(String::new()) };
        mcpwarrant_config::require_regular(path)
            .and_then(std::fs::read_to_string)
            .map_err(|error| Error::usage(&format!("cannot read {}: {error}", path.display())))
    }

    /// A name that means something else here would hand the server another of the user's secrets.
    pub(super) fn can_hold(&self, name: &str, value: &str, host: &Host) -> bool {
        let is_taken = self
            .text
            .lines()
            .any(|own| own.trim_start().trim_start_matches("export ").starts_with(&format!("{name}=")));
        (!is_taken || self.text.contains(&line(name, value)))
            && host.variable(name).is_none_or(|own| own == value)
            && self.added.get(name).is_none_or(|own| own == value)
    }

    /// Returns the name that `value` goes by: `wanted`, or that with a number.
    pub(super) fn add(&mut self, wanted: &str, value: &str, host: &Host) -> String {
        let mut names =
            [wanted.to_owned()].into_iter().chain((2..).map(|number| format!("{wanted}_{number}")));
        let name = names.find(|name| self.can_hold(name, value, host)).unwrap_or_default();
        self.added.insert(name.clone(), value.to_owned());
        name
    }

    pub(super) fn keep_only(&mut self, names: &[String]) {
        self.added.retain(|name, _| names.contains(name));
    }

    pub(super) fn note(&self, host: &Host) -> Option<String> {
        let path = self.path.as_ref().filter(|_| !self.added.is_empty())?;
        let in_home = host.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        let path = in_home.map_or(path.display().to_string(), |below| {
            format!("~/{}", below.display()).replace(std::path::MAIN_SEPARATOR, "/")
        });
        Some(format!(
            "{} must be set when your client starts. The values go to {path}, which only you can read: load it with \
             `. {path}`, or move them to a secret store. Replace any that was ever committed or shared",
            listed(&self.added.keys().collect::<Vec<_>>(), 12)
        ))
    }

    pub(super) fn save(&self, host: &Host) -> Result<(), Error> {
        if self.added.is_empty() {
            return Ok(());
        }
        let path = self.path.as_ref().ok_or_else(|| {
            Error::usage("there is no home folder to keep the secrets in, so nothing is changed")
        })?;
        let _ = path.parent().map(std::fs::create_dir_all);
        let _turn = store::reserve(path);
        if self.read()? != self.text {
            return Err(Error::usage(&format!(
                "{} has just changed, so nothing is fixed: run again",
                path.display()
            )));
        }
        let mut text =
            if self.text.is_empty() { HEADER.to_owned() } else { format!("{}\n", self.text.trim_end()) };
        text.extend(
            self.added.iter().map(|(name, value)| line(name, value)).filter(|line| !self.text.contains(line)),
        );
        store::save(path, text.as_bytes(), Access::OwnerOnly, host)
    }
}

fn line(name: &str, value: &str) -> String {
    format!("export {name}='{}'\n", value.replace('\'', r"'\''"))
}
