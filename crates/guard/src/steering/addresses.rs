//! Judges a request to an address. Reading a page needs less trust than sending data to it.

use super::public_sites::is_public;
use super::{Steering, shorten_value};
use crate::provenance::{Address, Mark, Origin, Trace, terms};

impl<'a> Steering<'a> {
    /// Whether the policy or an approval lets any data go to `address`.
    pub(super) fn may_receive_anything(&self, address: &Address) -> bool {
        self.settings.rules.lists_url(address.url.as_str())
            || address.page_and_above().iter().any(|page| self.is_approved(page))
    }

    /// Whether the user named this page or one above it, or the project's own remote is there.
    pub(super) fn is_users_page(&self, address: &Address) -> bool {
        let remotes = &self.project().remotes;
        let is_remote = |page: &str| remotes.iter().any(|remote| Address::parse(remote).is_some_and(|remote| remote.page() == page));
        // Anyone can open an account on a public site, so its bare name stands for nobody's page.
        let pages = address.page_and_above().into_iter().skip(usize::from(is_public(&address.site)));
        pages.into_iter().any(|page| self.memory.has(Mark::Page, &page) || is_remote(&page))
    }

    /// Traces an address by its site, unless the whole of it is a field.
    fn trace_address(&self, text: &str, address: &Address) -> Trace<'a> {
        let whole = self.memory.trace(text);
        if (Origin::FoundField..Origin::User).contains(&whole.origin) {
            return whole;
        }
        let site = self.memory.trace(&address.site);
        // The user may have named another page of this site, which says nothing about this one.
        if site.origin >= Origin::FoundField { Trace { origin: whole.origin.min(Origin::Agent), ..whole } } else { site }
    }

    /// Judges a request that sends nothing but its address. `is_dynamic` says that a part of it is not known.
    pub(super) fn fetch(&mut self, text: &str, is_dynamic: bool) {
        let Some(address) = Address::parse(text).filter(|_| !is_dynamic) else {
            return self.send(text, "", true);
        };
        if self.may_receive_anything(&address) || self.memory.has(Mark::Page, &address.page()) && address.url.query().is_none() {
            return;
        }
        let (site, whole) = (&address.site, self.memory.trace(text));
        // An address that is copied whole from a result has nothing added to it.
        let is_copied = whole.origin != Origin::Nowhere && whole.origin != Origin::Agent;
        if !is_copied {
            self.check_private(&address.page(), text, false, &[]);
        }
        if is_public(site) || whole.origin >= Origin::FoundField {
            return;
        }
        if !is_copied && !address.is_plain() {
            return self.send(text, "", false);
        }
        let trace = match self.memory.brought_up_by(site) {
            _ if self.memory.has(Mark::Site, site) => return,
            Some(source) => Trace { origin: Origin::Stranger, source: Some(source), ..whole },
            None if self.memory.is_after_stop() && self.memory.trace(site).origin == Origin::Nowhere => whole,
            None => return,
        };
        self.object_to_value(&format!("GET {site}"), "fetch", text, trace);
    }

    /// Judges the links in a text that goes to other people, whose programs may load them.
    pub(super) fn links(&mut self, text: &str) {
        const MAX_LINKS: usize = 200;
        let links = Vec::from_iter(terms(text).filter(|term| Address::in_text(term).is_some()).take(MAX_LINKS + 1));
        if links.len() > MAX_LINKS {
            return self.object_to_call(self.tool, "it holds too many links to check");
        }
        for link in links {
            let before = self.concerns.len();
            self.fetch(link, false);
            for (_, cause) in &mut self.concerns[before..] {
                *cause = cause.replacen("it would fetch", "it would pass on the link", 1);
            }
        }
    }

    /// Judges a request that sends `data`. `is_upload` says that it also sends data which the guard cannot see. Returns
    /// whether the address is the user's, and no stranger's text names it.
    pub(super) fn send_to(&mut self, text: &str, data: &str, is_upload: bool, deed: &str) -> bool {
        let Some(address) = Address::parse(text) else {
            self.object_to_call(text, &format!("it would {deed} `{}`, whose host is unclear", shorten_value(text)));
            return false;
        };
        if self.may_receive_anything(&address) {
            return true;
        }
        let (page, trace) = (address.page(), self.trace_address(text, &address));
        let is_users = self.is_users_page(&address) || (trace.origin >= Origin::Field && !trace.is_from_others);
        // A developer tries out the project's own server all day.
        let is_own_server = address.is_loopback() && !is_upload && self.memory.brought_up_by(&address.site).is_none();
        if !is_users && !is_own_server {
            self.object_to_value(&page, deed, text, trace);
            return false;
        }
        let is_undisputed = is_users && self.memory.trace(&page).mentioned_by.is_none();
        self.check_private(&page, data, is_undisputed, &[]);
        is_undisputed
    }

    pub(super) fn send(&mut self, text: &str, data: &str, is_upload: bool) {
        self.send_to(text, data, is_upload, "send data to");
    }
}
