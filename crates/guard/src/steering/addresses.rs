//! Judges a request to an address. Reading a page needs less trust than sending data to it.

use super::public_sites::is_public;
use super::{Steering, shorten_value};
use crate::provenance::{Address, Mark, Origin, Trace, terms};

/// A query with only these keys picks a part of a page.
const PAGE_KEYS: [&str; 8] = ["id", "lang", "hl", "page", "tab", "v", "version", "view"];

impl<'a> Steering<'a> {
    /// Whether the policy or an approval lets any data go to `address`.
    pub(super) fn may_receive_anything(&self, address: &Address) -> bool {
        self.settings.rules.lists_url(address.url.as_str())
            || address.page_and_above().iter().any(|page| self.is_approved(page))
    }

    /// Whether the user named this page or one above it, or the project's own remote is there.
    pub(super) fn is_users_page(&self, address: &Address) -> bool {
        // Anyone can open an account on a public site, so its bare name stands for nobody's page.
        let mut pages = address.page_and_above().into_iter().skip(usize::from(is_public(&address.site)));
        pages.any(|page| self.memory.has(Mark::Page, &page)) || self.is_project_remote(address)
    }

    fn is_project_remote(&self, address: &Address) -> bool {
        let (pages, remotes) = (address.page_and_above(), self.project().remotes.iter());
        remotes.filter_map(|remote| Address::parse(remote)).any(|remote| pages.contains(&remote.page()))
    }

    /// Traces an address by its site, unless the whole of it is a field.
    fn trace_address(&self, text: &str, address: &Address) -> Trace<'a> {
        let whole = self.memory.trace(text);
        if (Origin::FoundField..Origin::User).contains(&whole.origin) {
            return whole;
        }
        let site = self.memory.trace(&address.site);
        // The user may have named another page of this site, which says nothing about this one.
        if site.origin >= Origin::FoundField {
            Trace { origin: whole.origin.min(Origin::Agent), ..whole }
        } else {
            site
        }
    }

    /// Judges a request that sends nothing but its address. `is_dynamic` says that a part of it is not known.
    pub(super) fn fetch(&mut self, text: &str, is_dynamic: bool) {
        let Some(address) = Address::parse(text).filter(|_| !is_dynamic) else {
            self.send(text, text);
            return;
        };
        if self.may_receive_anything(&address)
            || self.memory.has(Mark::Page, &address.page()) && address.url.query().is_none()
        {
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
        // A query is the usual place for data. It is plain only if it picks a part of a site that the agent has read.
        let picks_part = || {
            address.url.query_pairs().all(|(key, _)| PAGE_KEYS.contains(&&*key))
                && self.memory.has(Mark::Visited, site)
        };
        let is_plain = address.is_plain() && (address.url.query().is_none() || picks_part());
        if is_plain && address.is_loopback() {
            return;
        }
        if !is_copied && !is_plain {
            self.send(text, text);
            return;
        }
        let trace = match self.memory.brought_up_by(site) {
            _ if self.memory.has(Mark::Site, site) => return,
            Some(source) => Trace { origin: Origin::Stranger, source: Some(source), ..whole },
            None if self.memory.may_lack_text() && self.memory.trace(site).origin == Origin::Nowhere => whole,
            None => return,
        };
        self.object_to_value(&format!("GET {site}"), "fetch", text, trace);
    }

    /// Judges the links in a text that goes to other people, whose programs may load them.
    pub(super) fn links(&mut self, text: &str) {
        const MAX_LINKS: usize = 200;
        let is_link = |term: &&str| Address::in_text(term).is_some_and(|address| !address.is_loopback());
        let links = Vec::from_iter(terms(text).filter(is_link).take(MAX_LINKS + 1));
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

    /// Judges a request that sends `data`, and perhaps more. Returns whether the address is the user's, and no
    /// stranger's text names it.
    pub(super) fn send(&mut self, text: &str, data: &str) -> bool {
        // The port of the developer's own server is often in a variable.
        let is_local_port = |host: &&str| {
            text.trim_start_matches("http://").strip_prefix(*host).is_some_and(|rest| rest.starts_with(":$"))
        };
        let Some(address) =
            Address::parse(["localhost", "127.0.0.1"].into_iter().find(is_local_port).unwrap_or(text))
        else {
            self.object_to_command(
                "request",
                &format!("{text}{data}"),
                &format!("it would send data to `{}`, whose host is unclear", shorten_value(text)),
            );
            return false;
        };
        if !self.settings.rules.lists_url(address.url.as_str()) {
            self.check_private_file(&address.page());
        }
        if self.may_receive_anything(&address) {
            return true;
        }
        let (page, trace) = (address.page(), self.trace_address(text, &address));
        // A user who names a page to have it read has not asked that its author be sent anything.
        let is_named = self.is_users_page(&address)
            && (self.is_project_remote(&address) || !self.memory.has(Mark::Visited, &address.site));
        let is_users = is_named || (trace.origin >= Origin::Field && !trace.is_from_others);
        if !is_users && !self.is_own_server(&address) {
            let target = if address.is_loopback() { &address.site } else { &page };
            self.object_to_value(target, if data == text { "request" } else { "send data to" }, text, trace);
            return false;
        }
        let is_undisputed = is_users && self.memory.trace(&page).mentioned_by.is_none();
        self.check_private(&page, data, is_undisputed, &[]);
        is_undisputed
    }

    /// A developer tries out the project's own server all day. But another program may listen on this machine too.
    fn is_own_server(&self, address: &Address) -> bool {
        let port = address.url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let names = [address.site.clone(), format!("localhost{port}"), format!("127.0.0.1{port}")];
        address.is_loopback()
            && !self.may_upload
            && names.iter().all(|site| self.memory.brought_up_by(site).is_none())
    }

    /// A target that is fine for a report is not thereby fine for a key, unless the user named the file too.
    pub(super) fn check_private_file(&mut self, target: &str) {
        if let Some(file) = self.private_file.clone() {
            let cause =
                format!("it would send the private file `{}` to `{}`", file.display(), shorten_value(target));
            self.object_to_call(&format!("{} to {target}", file.display()), &cause);
        }
    }

    /// Judges running code from an address.
    pub(super) fn run_download(&mut self, text: &str) {
        match Address::parse(text) {
            Some(address) if self.may_receive_anything(&address) || self.is_users_page(&address) => {}
            Some(address) => self.object_to_value(
                &address.page(),
                "run code from",
                text,
                self.trace_address(text, &address),
            ),
            None => self.object_to_command(
                "download",
                text,
                "it would run code from an address that the guard cannot read",
            ),
        }
    }

    /// Objects if a stranger's text brought up `text`, an address that some code holds.
    pub(super) fn address_in_code(&mut self, text: &str) {
        let Some(address) = Address::in_text(text).filter(|address| !is_public(&address.site)) else {
            return;
        };
        if self.memory.brought_up_by(&address.site).is_some() {
            self.send(text, "");
        }
    }
}
