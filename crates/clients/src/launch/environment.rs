//! The variables and the working folder that a command has, once the wrappers before it have run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mcpwarrant_model::Process;
use mcpwarrant_redact::reference::{self, Style};

use crate::Host;

/// Values are limited in length, because each assignment can double one.
const LONGEST_VALUE: usize = 1 << 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Environment {
    variables: BTreeMap<String, Assigned>,
    /// This is `None` if it can only be known by running the launch.
    pub cwd: Option<PathBuf>,
    assignments: usize,
}

/// The value of one variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assigned {
    /// This is `None` if it can only be known by running the launch.
    pub text: Option<String>,
    /// It is 0 for the user's own variables, and grows with each later assignment.
    pub order: usize,
    is_exported: bool,
}

impl Environment {
    /// The user's own variables, with no working folder.
    pub fn of_user(host: &Host) -> Self {
        let own = |text: &String| Assigned { text: Some(text.clone()), order: 0, is_exported: true };
        let variables = host.variables.iter().map(|(name, text)| (key(name), own(text))).collect();
        Self { variables, cwd: None, assignments: 1 }
    }

    /// The variables of `process`, on top of the user's. Many clients pass all of those on.
    pub(super) fn of_process(process: &Process, host: &Host) -> Self {
        let mut environment = Self { cwd: Some(process.cwd.clone()), ..Self::of_user(host) };
        for (name, text) in process.env.iter().filter(|(name, text)| host.variable(name) != Some(text)) {
            let assigned = Assigned { text: Some(text.clone()), order: 1, is_exported: true };
            environment.variables.insert(key(name), assigned);
        }
        environment
    }

    pub fn get(&self, name: &str) -> Option<&Assigned> {
        self.variables.get(&key(name)).filter(|assigned| assigned.is_exported)
    }

    /// The variables that a started program gets.
    pub fn exported(&self) -> impl Iterator<Item = (&str, &Assigned)> {
        self.variables.iter().filter(|(_, value)| value.is_exported).map(|(name, value)| (&**name, value))
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(&key(name));
    }

    pub(super) fn clear(&mut self) {
        self.variables.clear();
    }

    /// Sets a variable. One that was exported before stays exported.
    pub(super) fn set(&mut self, name: &str, text: Option<String>, exports: bool) {
        self.assignments += 1;
        let is_exported = exports || self.get(name).is_some();
        self.variables.insert(key(name), Assigned { text, order: self.assignments, is_exported });
    }

    pub(super) fn export(&mut self, name: &str) {
        self.variables.entry(key(name)).and_modify(|assigned| assigned.is_exported = true);
    }

    /// Expands `text` as a shell would. `None` if it runs a command, or needs a variable that is not set.
    pub(super) fn expand(&self, text: &str) -> Option<String> {
        let text = text.strip_prefix("~/").map_or(text.to_owned(), |rest| format!("${{HOME}}/{rest}"));
        let (mut expanded, mut at) = (String::new(), 0);
        if text.contains("$(") || text.contains('`') {
            return None;
        }
        for found in reference::find(&text).iter().filter(|found| text[found.range.clone()].starts_with('$'))
        {
            let known = match self.variables.get(&key(found.name)) {
                _ if !matches!(found.style, Style::Bare | Style::Braced) => return None,
                _ if found.name == "PWD" => Some(self.cwd.as_ref()?.to_str()?),
                Some(assigned) => Some(assigned.text.as_deref()?),
                None => None,
            };
            let default = found.default.clone().map(|range| &text[range]);
            let value = known.filter(|value| !value.is_empty() || default.is_none()).or(default)?;
            expanded.extend([&text[at..found.range.start], value]);
            at = found.range.end;
            if expanded.len() > LONGEST_VALUE {
                return None;
            }
        }
        Some(expanded + &text[at..])
    }
}

/// On Windows `Path` and `PATH` are one variable.
fn key(name: &str) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name.to_owned() }
}
