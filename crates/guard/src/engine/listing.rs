//! Keeps the catalog current, from the lists that the client requests and from the guard's own list requests.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use mcpwarrant_document::limits;
use mcpwarrant_document::text::counted;
use mcpwarrant_model::{Node, Part};
use mcpwarrant_wire::paging::{Next, Pager};

use super::{Awaited, Guard, Request, Step, Subject};
use crate::catalog::{CheckedPage, Entry, Page};
use crate::message::{Parsed, quoted};
use crate::refusal::{Refusal, response_json};
use crate::{Verdict, locked, nonce};

const METHODS: [(&str, Part); 3] = [
    ("tools/list", Part::Tool),
    ("prompts/list", Part::Prompt),
    ("resources/templates/list", Part::Template),
];
/// A server can change without notice, so a call after this long waits for a new listing.
const MAX_LIST_AGE: Duration = Duration::from_secs(60);
/// A listing starts over at most this often because the list changed meanwhile.
const MAX_RESTARTS: usize = 2;
/// A listing stops after this many pages in a row with no new name.
const MAX_IDLE_PAGES: usize = 3;

/// A listing that the guard started itself, and that is in progress.
#[derive(Default)]
pub(super) struct Listing {
    pager: Pager,
    idle_pages: usize,
    cursor: Option<String>,
    restarts: usize,
    names: HashSet<String>,
    notices: u64,
}

pub(super) fn part_of(method: &str) -> Option<Part> {
    METHODS.iter().find(|(known, _)| *known == method).map(|(_, part)| *part)
}

fn method_of(part: Part) -> Option<&'static str> {
    METHODS.iter().find(|(_, known)| *known == part).map(|(method, _)| *method)
}

impl Guard {
    /// Returns the entry for `name`, and whether its list is current.
    pub(super) fn look_up(&self, part: Part, name: Option<&str>) -> (Option<Entry>, bool) {
        let shared = &mut *locked(&self.shared);
        let list = shared.catalog.list(part);
        let is_current = list.seen.is_some_and(|seen| seen.elapsed() < MAX_LIST_AGE);
        (name.and_then(|name| list.entries.get(name)).cloned(), is_current)
    }

    pub(super) fn changed(&mut self, part: Part) {
        let was_known = {
            let shared = &mut *locked(&self.shared);
            let list = shared.catalog.list(part);
            (list.seen, list.notices) = (None, list.notices + 1);
            !list.entries.is_empty()
        };
        if was_known && std::mem::take(&mut self.follows_notices) {
            self.list(part);
        }
    }

    pub(super) fn list(&mut self, part: Part) {
        if !self.listings.contains_key(&part) {
            self.start(part, 0);
        }
    }

    fn start(&mut self, part: Part, restarts: usize) {
        let notices = locked(&self.shared).catalog.list(part).notices;
        let pager = Pager::allowing_repeats(limits::PAGES);
        self.listings.insert(part, Listing { pager, restarts, notices, ..Listing::default() });
        self.ask_for_page(part, None);
    }

    fn ask_for_page(&mut self, part: Part, cursor: Option<&str>) {
        let (key, method) = (format!("mcpwarrant-{}", nonce()), method_of(part).unwrap_or_default());
        let members = [
            self.meta.as_ref().map(|meta| format!("\"_meta\":{meta}")),
            cursor.map(|cursor| format!("\"cursor\":{}", quoted(cursor))),
        ];
        let params = Vec::from_iter(members.into_iter().flatten()).join(",");
        let text = format!(r#"{{"jsonrpc":"2.0","id":"{key}","method":"{method}","params":{{{params}}}}}"#);
        let Ok(request) = Parsed::new(text) else { return };
        let awaited = Awaited {
            method: method.to_owned(),
            limit: Some((Instant::now(), self.settings.machine.timeout)),
            is_first_page: cursor.is_none(),
            is_modern: self.meta.is_some(),
            ..Awaited::default()
        };
        self.awaited.insert(key, awaited);
        self.steps.push(Step::ToServer(self.for_server(request, None)));
    }

    /// Judges a page of a list or the instructions, and logs what is newly hidden.
    pub(super) fn check_page(&mut self, page: &Page<'_>) -> Result<Vec<Entry>, Refusal> {
        let (judged, newly_hidden) = {
            let shared = &mut *locked(&self.shared);
            let judged = shared.catalog.judge(page, &self.settings)?;
            let known = &mut shared.catalog.list(page.part).entries;
            if known.len() > limits::ITEMS {
                known.clear();
            }
            let is_newly_hidden = |entry: &&Entry| {
                let old = known.insert(entry.name.clone(), (*entry).clone());
                old.is_none_or(|old| old.refusal != entry.refusal) && entry.refusal.is_some()
            };
            let newly_hidden: Vec<_> = judged.entries.iter().filter(is_newly_hidden).cloned().collect();
            (judged, newly_hidden)
        };
        let CheckedPage { entries, remembered } = judged;
        let subject = Subject { method: method_of(page.part), ..Subject::default() };
        for entry in newly_hidden {
            let name = Some(&*entry.name).filter(|name| !name.is_empty());
            self.log(Verdict::Hidden, Subject { name, ..subject }, entry.refusal.as_ref());
        }
        if remembered > 0 {
            let what = if page.part == Part::Instructions {
                "its instructions".to_owned()
            } else {
                counted(remembered, page.part.noun())
            };
            let note = format!(
                "there is no lockfile, so the guard pinned {what} on first use; run `mcpwarrant pin` to record a review"
            );
            self.log(Verdict::Noted, subject, Some(&Refusal::note("first-seen", note)));
        }
        Ok(entries)
    }

    /// Judges the list in the result of `message`.
    pub(super) fn check_list<'m>(
        &mut self,
        part: Part,
        awaited: &Awaited,
        message: &'m Parsed,
    ) -> Result<(&'m Node, Vec<Entry>), Refusal> {
        let list = message.root.at(&["result", part.key()]).filter(|list| list.is_array());
        let list =
            list.ok_or_else(|| Refusal::unavailable(format!("its answer has no list of {}s", part.noun())))?;
        let is_last = message.root.at(&["result", "nextCursor"]).is_none();
        let page = Page { part, json: message.written(list), is_first: awaited.is_first_page, is_last };
        Ok((list, self.check_page(&page)?))
    }

    /// Records that `names` are the whole list. Returns false if the list has changed since `notices` was counted.
    pub(super) fn mark_complete(&mut self, part: Part, names: &HashSet<String>, notices: u64) -> bool {
        if part == Part::Tool && !std::mem::replace(&mut locked(&self.shared).has_checked_names, true) {
            let settings = self.settings.clone();
            for name in settings.own_rules.idle_names(&Vec::from_iter(names.iter().map(String::as_str))) {
                let note = format!("the policy names `{name}`, but the server has no such tool");
                self.log(Verdict::Noted, Subject::default(), Some(&Refusal::note("idle-rule", note)));
            }
        }
        if part == Part::Tool && !self.settings.is_monitoring {
            self.settings.machine.environment.announce(&Vec::from_iter(names.iter().map(String::as_str)));
        }
        let shared = &mut *locked(&self.shared);
        let list = shared.catalog.list(part);
        list.entries.retain(|name, _| names.contains(name));
        list.seen = (list.notices == notices).then(Instant::now);
        list.seen.is_some()
    }

    /// Handles the answer to one of the guard's own list requests.
    pub(super) fn listed(&mut self, awaited: &Awaited, message: &Parsed) {
        let Some(part) = part_of(&awaited.method) else { return };
        let entries = match self.check_list(part, awaited, message) {
            Ok((_, entries)) => entries,
            Err(refusal) => return self.listing_failed(awaited, Err(&refusal)),
        };
        let Some(listing) = self.listings.get_mut(&part) else { return };
        let known = listing.names.len();
        listing.names.extend(entries.into_iter().map(|entry| entry.name));

        listing.idle_pages = if listing.names.len() == known { listing.idle_pages + 1 } else { 0 };
        let cursor = message.root.at(&["result", "nextCursor"]).and_then(Node::as_str);
        let is_stuck = listing.idle_pages >= MAX_IDLE_PAGES || listing.cursor.as_deref() == cursor;
        match listing.pager.advance(cursor.map(Into::into), listing.names.len()) {
            Next::Page(_) if !is_stuck => {
                listing.cursor = cursor.map(str::to_owned);
                self.ask_for_page(part, cursor);
            }
            _ => self.finish_listing(part),
        }
    }

    /// Decides the calls that waited. If the list had no end, only the names that were read so far are known.
    fn finish_listing(&mut self, part: Part) {
        let Some(listing) = self.listings.remove(&part) else { return };
        if !self.mark_complete(part, &listing.names, listing.notices) && listing.restarts < MAX_RESTARTS {
            return self.start(part, listing.restarts + 1);
        }
        for request in self.release(part) {
            match self.cut_off_refusal() {
                Some(refusal) => self.refuse(&request, &refusal),
                None => self.decide(Request { has_waited: true, ..request }),
            }
        }
    }

    fn release(&mut self, part: Part) -> Vec<Request> {
        self.listings.remove(&part);
        self.held.extract_if(.., |request| request.part() == Some(part)).collect()
    }

    /// Fails the calls that waited. If the server sent an error, they get that error, as they would have anyway.
    pub(super) fn listing_failed(&mut self, awaited: &Awaited, error: Result<(&str, Option<i64>), &Refusal>) {
        // Some servers refuse the cursor that they put on their last page.
        if let Some(part) = part_of(&awaited.method).filter(|_| !awaited.is_first_page && error.is_ok()) {
            return self.finish_listing(part);
        }
        for request in part_of(&awaited.method).map(|part| self.release(part)).unwrap_or_default() {
            let unchecked = Refusal::unavailable(format!(
                "it refused `{}`, so the call could not be checked",
                awaited.method
            ));
            match error {
                Err(refusal) if refusal.check == "cut-off" => self.refuse(&request, refusal),
                Err(refusal) => self.refuse_or_log(request, refusal),
                Ok(_) if self.settings.is_monitoring => self.refuse_or_log(request, &unchecked),
                Ok((error, code)) => {
                    self.log(Verdict::Refused, request.subject(), Some(&unchecked));
                    self.respond(
                        response_json(&request.id.json, "error", error),
                        request.origin.exchange,
                        code,
                    );
                }
            }
        }
    }
}
