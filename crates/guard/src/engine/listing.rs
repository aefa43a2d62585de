//! Keeps the catalog current: from the client's listings, and by listing it ourselves.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use mcpwarrant_document::limits;
use mcpwarrant_document::text::counted;
use mcpwarrant_model::{Node, Part};

use super::{About, Awaited, Guard, Message, Request, Step};
use crate::catalog::{Entry, Judged, Page};
use crate::message::{Parsed, quoted};
use crate::refusal::Refusal;
use crate::{Verdict, locked, nonce};

const METHODS: [(&str, Part); 3] = [
    ("tools/list", Part::Tool),
    ("prompts/list", Part::Prompt),
    ("resources/templates/list", Part::Template),
];
/// A server can change without notice, so a call after this long waits for a new listing.
const CURRENT_FOR: Duration = Duration::from_secs(60);
/// How often a listing starts over because the list changed meanwhile.
const MOST_RESTARTS: usize = 2;
/// So many pages in a row with no new name show a cursor that leads nowhere.
const MAX_IDLE_PAGES: usize = 3;

/// One of our own, under way.
#[derive(Default)]
pub(super) struct Listing {
    pages: usize,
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
    /// What is known of a name, and whether that is current.
    pub(super) fn look_up(&self, part: Part, name: Option<&str>) -> (Option<Entry>, bool) {
        let ward = &mut *locked(&self.ward);
        let list = ward.catalog.list(part);
        (
            name.and_then(|name| list.entries.get(name)).cloned(),
            list.seen.is_some_and(|seen| seen.elapsed() < CURRENT_FOR),
        )
    }

    pub(super) fn changed(&mut self, part: Part) {
        let was_known = {
            let ward = &mut *locked(&self.ward);
            let list = ward.catalog.list(part);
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
        let notices = locked(&self.ward).catalog.list(part).notices;
        self.listings.insert(part, Listing { restarts, notices, ..Listing::default() });
        self.ask_for_page(part, None);
    }

    fn ask_for_page(&mut self, part: Part, cursor: Option<&str>) {
        let (key, method) = (format!("mcpwarrant-{}", nonce()), method_of(part).unwrap_or_default());
        let members = [
            self.meta.as_ref().map(|meta| format!("\"_meta\":{meta}")),
            cursor.map(|cursor| format!("\"cursor\":{}", quoted(cursor))),
        ];
        let params = Vec::from_iter(members.into_iter().flatten()).join(",");
        let Ok(request) = Parsed::new(format!(
            r#"{{"jsonrpc":"2.0","id":"{key}","method":"{method}","params":{{{params}}}}}"#
        )) else {
            return;
        };
        let limit = Some((Instant::now(), self.settings.machine.timeout));
        self.awaited.insert(
            key,
            Awaited {
                method: method.to_owned(),
                limit,
                is_first_page: cursor.is_none(),
                is_modern: self.meta.is_some(),
                ..Awaited::default()
            },
        );
        self.steps.push(Step::ToServer(self.for_server(request, None)));
    }

    /// Judges a page of a list or the instructions, and logs what is newly hidden.
    pub(super) fn take_page(&mut self, page: &Page<'_>) -> Result<Vec<Entry>, Refusal> {
        let (judged, news) = {
            let ward = &mut *locked(&self.ward);
            let judged = ward.catalog.judge(page, &self.settings)?;
            let known = &mut ward.catalog.list(page.part).entries;
            if known.len() > limits::ITEMS {
                known.clear();
            }
            let is_news = |entry: &&Entry| {
                known
                    .insert(entry.name.clone(), (*entry).clone())
                    .is_none_or(|old| old.refusal != entry.refusal)
                    && entry.refusal.is_some()
            };
            let news: Vec<_> = judged.entries.iter().filter(is_news).cloned().collect();
            (judged, news)
        };
        let Judged { entries, remembered } = judged;
        let about = About { method: method_of(page.part), ..About::default() };
        for entry in news {
            self.log(
                Verdict::Hidden,
                About { name: Some(&*entry.name).filter(|name| !name.is_empty()), ..about },
                entry.refusal.as_ref(),
            );
        }
        if remembered > 0 {
            let what = if page.part == Part::Instructions {
                "its instructions".to_owned()
            } else {
                counted(remembered, page.part.noun())
            };
            let note = format!(
                "there is no lockfile, so the guard holds it to {what} as first seen; `mcpwarrant pin` records a review"
            );
            self.log(Verdict::Noted, about, Some(&Refusal::new("first-seen", note, "")));
        }
        Ok(entries)
    }

    /// Judges the list in the result of `message`.
    pub(super) fn take_list<'m>(
        &mut self,
        part: Part,
        awaited: &Awaited,
        message: &'m Parsed,
    ) -> Result<(&'m Node, Vec<Entry>), Refusal> {
        let list = message.root.at(&["result", part.key()]).filter(|list| list.is_array());
        let list =
            list.ok_or_else(|| Refusal::unavailable(format!("its answer has no list of {}s", part.noun())))?;
        let is_last = message.root.at(&["result", "nextCursor"]).is_none();
        Ok((
            list,
            self.take_page(&Page {
                part,
                json: message.written(list),
                is_first: awaited.is_first_page,
                is_last,
            })?,
        ))
    }

    /// `names` are all that the server offers, unless it has changed since `notices`.
    pub(super) fn seen_whole(&mut self, part: Part, names: &HashSet<String>, notices: u64) -> bool {
        if part == Part::Tool && !std::mem::replace(&mut locked(&self.ward).has_checked_names, true) {
            let settings = self.settings.clone();
            for name in settings.own_rules.idle_names(&Vec::from_iter(names.iter().map(String::as_str))) {
                self.log(
                    Verdict::Noted,
                    About::default(),
                    Some(&Refusal::new(
                        "idle-rule",
                        format!("the policy names `{name}`, and the server has no such tool"),
                        "",
                    )),
                );
            }
        }
        let ward = &mut *locked(&self.ward);
        let list = ward.catalog.list(part);
        list.entries.retain(|name, _| names.contains(name));
        list.seen = (list.notices == notices).then(Instant::now);
        list.seen.is_some()
    }

    /// The answer to a request of our own.
    pub(super) fn listed(&mut self, awaited: &Awaited, message: &Parsed) {
        let Some(part) = part_of(&awaited.method) else { return };
        let entries = match self.take_list(part, awaited, message) {
            Ok((_, entries)) => entries,
            Err(refusal) => return self.listing_failed(awaited, Err(&refusal)),
        };
        let Some(listing) = self.listings.get_mut(&part) else { return };
        let known = listing.names.len();
        listing.names.extend(entries.into_iter().map(|entry| entry.name));
        listing.pages += 1;
        listing.idle_pages = if listing.names.len() == known { listing.idle_pages + 1 } else { 0 };
        let has_room = listing.idle_pages < MAX_IDLE_PAGES
            && listing.pages < limits::PAGES
            && listing.names.len() <= limits::ITEMS;
        let cursor = message.root.at(&["result", "nextCursor"]).and_then(Node::as_str);
        match cursor.filter(|cursor| has_room && listing.cursor.as_deref() != Some(cursor)) {
            Some(cursor) => {
                listing.cursor = Some(cursor.to_owned());
                self.ask_for_page(part, Some(cursor));
            }
            None => self.finish_listing(part),
        }
    }

    /// Decides the calls that waited. A list that had no end counts as far as it was read, and any other name stays unknown.
    fn finish_listing(&mut self, part: Part) {
        let Some(listing) = self.listings.remove(&part) else { return };
        if !self.seen_whole(part, &listing.names, listing.notices) && listing.restarts < MOST_RESTARTS {
            return self.start(part, listing.restarts + 1);
        }
        for request in self.release(part) {
            match self.outage() {
                Some(refusal) => self.refuse(&request, &refusal),
                None => self.decide(Request { has_waited: true, ..request }),
            }
        }
    }

    fn release(&mut self, part: Part) -> Vec<Request> {
        self.listings.remove(&part);
        self.held.extract_if(.., |request| request.part() == Some(part)).collect()
    }

    /// The calls that waited get the server's own error, with its code, since theirs would have got the same.
    pub(super) fn listing_failed(&mut self, awaited: &Awaited, error: Result<(&str, Option<i64>), &Refusal>) {
        // Some servers refuse the cursor that they put on their last page.
        if let Some(part) = part_of(&awaited.method).filter(|_| !awaited.is_first_page && error.is_ok()) {
            return self.finish_listing(part);
        }
        for request in part_of(&awaited.method).map(|part| self.release(part)).unwrap_or_default() {
            let unlisted = Refusal::unavailable(format!(
                "it refused `{}`, so the call could not be checked",
                awaited.method
            ));
            match error {
                Err(refusal) if refusal.check == "cut-off" => self.refuse(&request, refusal),
                Err(refusal) => self.object(request, refusal),
                Ok(_) if self.settings.only_records => self.object(request, &unlisted),
                Ok((error, code)) => {
                    self.log(Verdict::Refused, request.about(), Some(&unlisted));
                    let text = format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, request.id.json);
                    self.steps.push(Step::ToClient(Message {
                        text,
                        exchange: request.arrival.exchange,
                        is_last: true,
                        code,
                        ..Message::default()
                    }));
                }
            }
        }
    }
}
