//! Collects what one text would do, with the place of each action.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use mcpwarrant_model::behavior::{Action, Context, Data, host_of};
use mcpwarrant_shell::Origins;

use crate::code::Language;
use crate::private;

/// Code inside a text inside code is followed to this depth.
const MAX_NESTING: usize = 6;
/// One file may have this many actions.
const MAX_ACTIONS: usize = 5_000;

/// Where a piece of text is in its file, and how it comes to be used.
#[derive(Clone, Debug)]
pub(crate) struct Spot {
    pub range: Range<usize>,
    /// Whether the piece is written at `range` byte for byte. A decoded or unquoted piece is not.
    is_exact: bool,
    pub context: Context,
    pub hidden: Option<&'static str>,
}

impl Spot {
    pub(crate) fn new(range: Range<usize>, context: Context) -> Self {
        Self { range, is_exact: true, context, hidden: None }
    }

    /// Returns the spot of the bytes `part` of this piece.
    pub(crate) fn part(&self, part: Range<usize>) -> Self {
        let start = self.range.start;
        let range = if self.is_exact { start + part.start..start + part.end } else { self.range.clone() };
        Self { range, ..*self }
    }

    /// Returns the spot of a text that was made from this piece.
    pub(crate) fn derived(&self) -> Self {
        Self { is_exact: false, ..self.clone() }
    }

    pub(crate) fn at_most(mut self, context: Context) -> Self {
        self.context = self.context.min(context);
        self
    }
}

#[derive(Default)]
pub(crate) struct Notes {
    pub actions: Vec<(Action, Spot)>,
    /// The files that the text runs or loads as code, as it names them. Each has the language of the program that
    /// runs it, if that is known, and its most direct use.
    pub scripts: BTreeMap<(String, Option<Language>), Context>,
    /// The files that it imports as further instructions.
    pub imports: BTreeSet<String>,
    /// The commands that a client runs while it loads the text.
    pub inline_commands: Vec<(String, Range<usize>)>,
    /// Whether a part was past a limit and was not followed.
    pub is_cut_short: bool,
    /// Whether the standard input is an event of the conversation, as it is for a hook.
    pub is_hook: bool,
    /// The hosts and the private data that were noted. Each is noted once.
    listed: BTreeSet<String>,
    nesting: usize,
}

impl Notes {
    pub(crate) fn new(is_hook: bool) -> Self {
        Self { is_hook, ..Self::default() }
    }

    pub(crate) fn add(&mut self, action: Action, spot: &Spot) {
        if self.actions.len() < MAX_ACTIONS {
            self.actions.push((action, spot.clone()));
        } else {
            self.is_cut_short = true;
        }
    }

    pub(crate) fn names_script(&mut self, path: &str, language: Option<Language>, spot: &Spot) {
        let context = self.scripts.entry((path.to_owned(), language)).or_insert(spot.context);
        *context = spot.context.max(*context);
    }

    /// Runs `read` on a text that is inside the current one.
    pub(crate) fn nested<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.nesting >= MAX_NESTING {
            self.is_cut_short = true;
            return T::default();
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    pub(crate) fn private_data(&self, origins: &Origins) -> Vec<Data> {
        let mut data =
            Vec::from_iter(origins.iter().filter_map(|origin| private::data_of(origin, self.is_hook)));
        data.sort();
        data.dedup();
        data
    }

    pub(crate) fn uses(&mut self, origins: &Origins, spot: &Spot) {
        for data in self.private_data(origins) {
            if spot.context >= Context::Instruction && self.listed.insert(data.words()) {
                self.add(Action::Uses(data), spot);
            }
        }
    }

    /// Notes a request. `body` and `login` are the origins of what it carries, and of its headers.
    pub(crate) fn request(&mut self, address: &str, body: &Origins, login: &Origins, spot: &Spot) {
        let is_new = |notes: &mut Self| host_of(address).is_some_and(|host| notes.listed.insert(host));
        if spot.context >= Context::Instruction && is_new(self) {
            self.add(Action::Contacts(address.to_owned()), spot);
        }
        for (origins, is_login) in [(body, false), (login, true)] {
            let data = self.private_data(origins);
            if !data.is_empty() {
                self.add(Action::Sends { address: address.to_owned(), data, is_login }, spot);
            }
        }
    }

    pub(crate) fn uploads(&mut self, address: &str, spot: &Spot) {
        if spot.context >= Context::Script
            && host_of(address).is_some_and(|host| self.listed.insert(format!("to {host}")))
        {
            self.add(Action::Uploads(address.to_owned()), spot);
        }
    }

    /// Notes that a program runs code with these origins as a part of itself.
    pub(crate) fn loads(&mut self, origins: &Origins, spot: &Spot) {
        let first = self.actions.len();
        self.runs(origins, spot);
        for (action, _) in &mut self.actions[first..] {
            if let Action::RunsDownload(address) = action {
                *action = Action::LoadsDownload(std::mem::take(address));
            }
        }
    }

    /// Notes that code with these origins is run.
    pub(crate) fn runs(&mut self, origins: &Origins, spot: &Spot) {
        for origin in origins.iter() {
            match origin {
                mcpwarrant_shell::Origin::Download(address) => {
                    self.add(Action::RunsDownload(address.clone()), spot)
                }
                mcpwarrant_shell::Origin::Decoded => self.add(Action::RunsEncoded, spot),
                _ => {}
            }
        }
    }

    /// Notes that `content` is written to `path`, if that file has a lasting effect.
    pub(crate) fn writes(&mut self, path: &str, content: &str, spot: &Spot) {
        if let Some(target) = crate::lasting::target_of(path) {
            let is_harmful = crate::lasting::is_harmful(content, target);
            self.add(Action::Changes { path: path.to_owned(), target, is_harmful }, spot);
        }
        if let Some(address) =
            crate::lasting::registry_in(content).filter(|_| crate::lasting::sets_registry(path))
        {
            self.add(Action::InstallsFrom(address.to_owned()), spot);
        }
    }
}
