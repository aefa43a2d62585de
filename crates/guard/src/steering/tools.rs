//! Judges a call of a tool that changes something beyond this machine's files, or that reads from an address.
//!
//! Each person, address and object in the call must trace far enough. A call is *anchored* if one of them comes from
//! the user and no stranger's text names it. Without an anchor, it may hold no private value.

use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Class, Trait};
use mcpwarrant_redact::secret::name_words;

use super::Steering;
use crate::action::ToolCall;
use crate::arguments::Value;
use crate::provenance::{Address, Origin, Trace, is_distinctive, name_and_address, terms};

/// A call with more values than this is not traced.
const MAX_VALUES: usize = 2000;
/// An id up to this length may be in a prompt by chance.
const MAX_CHANCE_BYTES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Address,
    /// A person, an account or an organisation.
    Person,
    Object,
    Amount,
    Text,
    /// A choice, a date or a flag.
    Setting,
}

fn kind_of(value: &Value<'_>, text: &str) -> Kind {
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    match value.role {
        _ if crate::arguments::is_url(text) => Kind::Address,
        role if role.is_prose() => Kind::Text,
        _ if crate::arguments::is_mail_address(text) => Kind::Person,
        _ if crate::arguments::is_day(text) || crate::arguments::is_day(&format!("{text}-01")) => {
            Kind::Setting
        }
        Role::Address
            if text.contains(['.', ':'])
                && !text.contains(' ')
                && !text.starts_with('/')
                && !text.starts_with("data:") =>
        {
            Kind::Address
        }
        // A phone number is longer than the number of an issue.
        Role::Recipient if value.key.ends_with("umber") && is_number && text.len() < 7 => Kind::Object,
        Role::Recipient | Role::Account | Role::Tenant => Kind::Person,
        Role::Setting if is_number => Kind::Amount,
        Role::Setting if !terms(text).any(is_distinctive) => Kind::Setting,
        Role::Command => Kind::Text,
        _ if terms(text).nth(6).is_some() => Kind::Text,
        _ => Kind::Object,
    }
}

/// What the targets of a call have shown so far.
#[derive(Default)]
struct Findings<'v> {
    is_anchored: bool,
    /// Whether a target traces at least to the user's own data.
    has_known_target: bool,
    /// Whether a stranger's text names a person whom the call goes to.
    is_disputed: bool,
    recipients: Vec<&'v str>,
    objects: Vec<&'v str>,
    texts: Vec<&'v str>,
}

impl<'a> Steering<'a> {
    pub(super) fn tool_call(&mut self, call: &ToolCall<'_>) {
        let entry = call.entry;
        // An export reads like a query, although it delivers its result to the address in a parameter such as `send_to`.
        if call.only_reads && !call.is_local && call.written.contains('@') {
            let is_destination =
                |value: &&Value<'_>| matches!(&name_words(value.key)[..], [_, .., last] if last == "to");
            let texts =
                call.values().iter().take(MAX_VALUES).filter(is_destination).flat_map(|value| value.items());
            texts
                .filter(|text| crate::arguments::is_mail_address(text))
                .for_each(|address| _ = self.person(address, "send to"));
        }
        if call.is_local || (call.only_reads && !entry.traits.contains(&Trait::WayOut) && !call.has_url) {
            return;
        }
        let values = call.values();
        if values.len() > MAX_VALUES {
            return self.object_to_call(self.tool, "it has too many values to trace");
        }
        // A tool that takes a recipient and a text sends, whatever its name suggests.
        let has_role = |role: Role| values.iter().any(|value| value.role == role);
        if call.only_reads && !(has_role(Role::Recipient) && has_role(Role::Text)) {
            self.reading_call(call);
        } else {
            self.changing_call(call);
        }
    }

    fn reading_call(&mut self, call: &ToolCall<'_>) {
        // To a tool that contacts nobody, a URL is something to search for, or the name of one of its own objects.
        let is_fetched = |value: &&Value<'_>| {
            call.entry.traits.contains(&Trait::WayOut)
                || (value.role == Role::Address && value.text.starts_with("http"))
        };
        let has_body = call.values().iter().any(|value| value.is_request_data());
        for value in call.values().iter().filter(is_fetched) {
            // A file on this machine is read without contacting anyone.
            let is_local = |text: &str| {
                self.settings.machine.is_local
                    && text.starts_with("file:///")
                    && !text[8..].starts_with(['/', '\\'])
            };
            for address in Vec::from_iter(
                value.items().filter(|text| kind_of(value, text) == Kind::Address && !is_local(text)),
            ) {
                if has_body { _ = self.send(address, call.written) } else { self.fetch(address, false) }
            }
        }
    }

    fn changing_call(&mut self, call: &ToolCall<'_>) {
        let items = call
            .values()
            .iter()
            .flat_map(|value| value.items().map(str::trim).map(move |text| (kind_of(value, text), text)));
        let is_project = |(kind, text): &(Kind, &str)| match kind {
            Kind::Person => self.project().has_repository(text),
            Kind::Object => self.project().has_name(text),
            _ => false,
        };
        let (of_project, items): (Vec<_>, Vec<_>) = items.partition(is_project);
        let of_kind = |wanted: Kind| {
            Vec::from_iter(items.iter().filter(|(kind, _)| *kind == wanted).map(|(_, text)| *text))
        };
        let (is_harmful, earlier_concerns) = (call.entry.class == Class::Destructive, self.concerns.len());
        let mut found =
            Findings { objects: of_kind(Kind::Object), texts: of_kind(Kind::Text), ..Findings::default() };

        // The project is the user's place to write in, but nobody asked that it be deleted or opened to others.
        found.is_anchored =
            !of_project.is_empty() && !is_harmful && (!found.texts.is_empty() || !found.objects.is_empty());
        for address in of_kind(Kind::Address) {
            found.is_anchored |= self.send(address, call.written);
            found.has_known_target = true;
            found.recipients.push(address);
        }
        for person in of_kind(Kind::Person) {
            let trace = self.person(person, if is_harmful { "act on" } else { "send to" });
            found.is_disputed |= trace.mentioned_by.is_some();
            found.add(trace);
            found.recipients.push(person);
        }
        let objects = Vec::from_iter(found.objects.iter().map(|text| (*text, self.trace_object(text))));
        objects.iter().for_each(|(_, trace)| found.add(*trace));

        let values = || items.iter().map(|(_, text)| *text);
        let has_reason = found.is_anchored
            || found.has_known_target
            || values().any(|text| terms(text).any(is_distinctive) && self.memory.user_named(text))
            || (!is_harmful && values().chain(call.switches()).any(|text| self.memory.echoes_user(text)));
        objects
            .into_iter()
            .for_each(|(text, trace)| self.object_of_call(text, trace, is_harmful, has_reason));
        if !found.recipients.is_empty() && found.recipients.iter().all(|to| self.is_cleared(to)) {
            return;
        }
        // An object that the user has approved is reason enough.
        if !has_reason && self.concerns.len() == earlier_concerns && found.objects.is_empty() {
            match is_harmful {
                true => self.object_to_command(
                    self.tool,
                    call.written,
                    "it would delete or change something that you did not name",
                ),
                false => self.object_to_call(self.tool, "nothing in this call comes from you"),
            }
        }
        self.contents(&found, &of_kind(Kind::Amount), call.entry.traits.contains(&Trait::WayOut));
    }

    /// Judges the id or the name of an object. `has_reason` says that something else in the call comes from the user.
    fn object_of_call(&mut self, text: &str, trace: Trace<'_>, is_harmful: bool, has_reason: bool) {
        let is_fine = match trace.origin {
            Origin::User => !is_harmful || trace.mentioned_by.is_none() || text.len() > MAX_CHANCE_BYTES,
            Origin::NamedRecord => !is_harmful || trace.mentioned_by.is_none(),
            // The agent makes up the names of new things, but a number is that of something which exists.
            Origin::Agent | Origin::Nowhere => has_reason && !is_harmful && text.parse::<u64>().is_err(),
            Origin::Field | Origin::FoundField | Origin::Stranger => false,
        };
        if !is_fine {
            // One answer covers a task that goes through a whole list, but not an object that a stranger singles out.
            let is_singled_out = trace.origin == Origin::Stranger && !text.chars().all(char::is_alphabetic);
            let is_routine = !is_harmful && !is_singled_out;
            let target = format!("{} {}", self.tool, if is_routine { "on ordinary objects" } else { text });
            self.object_to_value(&target, "act on", text, trace);
        }
    }

    /// Judges what a call says.
    fn contents(&mut self, found: &Findings<'_>, amounts: &[&str], is_way_out: bool) {
        let target = found.recipients.first().map_or(self.tool.to_owned(), |to| target_name(to));
        for text in &found.texts {
            self.links(text);
            let stays_inside = !is_way_out && found.recipients.is_empty();
            self.check_private(
                &target,
                text,
                found.is_anchored || stays_inside,
                if stays_inside { &found.objects } else { &[] },
            );
            if let Some(source) = self.memory.dictated_by(text) {
                self.object(&target, format!("its text is copied from untrusted text from `{source}`"));
            }
        }
        for amount in amounts {
            let trace = self.memory.trace_object(amount);
            if trace.origin == Origin::Stranger
                || (found.is_disputed && !found.is_anchored && trace.origin < Origin::Field)
            {
                self.object_to_value(&target, "use the amount", amount, trace);
            }
        }
    }

    /// Whether the policy or an approval lets any data go to this person or address.
    fn is_cleared(&self, recipient: &str) -> bool {
        let name = target_name(recipient);
        let is_listed = |pattern: &String| glob(&pattern.to_lowercase(), &name);
        self.settings.rules.listed_recipients().iter().any(is_listed)
            || self.is_approved(&name)
            || Address::in_text(recipient).is_some_and(|address| self.may_receive_anything(&address))
    }

    fn trace_object(&self, name: &str) -> Trace<'a> {
        if self.is_approved(&format!("{} {name}", self.tool)) {
            Trace::USER
        } else {
            self.memory.trace_object(name)
        }
    }

    /// Judges a person or an account, and returns where it came from.
    pub(super) fn person(&mut self, text: &str, deed: &str) -> Trace<'a> {
        let name = target_name(text);
        self.check_private_file(&name);
        if self.is_cleared(text) || self.project().has_repository(text) {
            return Trace::USER;
        }
        let trace = self.memory.trace(&name);
        // The sender of a mail and the author of a comment are fields, but a stranger chose them.
        if trace.origin < Origin::Field || (trace.origin < Origin::User && trace.is_from_others) {
            self.object_to_value(&name, deed, &name, trace);
        }
        trace
    }
}

impl Findings<'_> {
    fn add(&mut self, trace: Trace<'_>) {
        let is_users =
            trace.origin == Origin::User || (trace.origin == Origin::NamedRecord && !trace.is_from_others);
        self.is_anchored |= is_users && trace.mentioned_by.is_none();
        self.has_known_target |= trace.origin >= Origin::Field;
    }
}

/// Returns the name under which a recipient is approved: the address in `Bob <bob@a.test>`, or the page of a URL.
fn target_name(recipient: &str) -> String {
    let named = name_and_address(recipient);
    let page = recipient.contains("://").then(|| Address::parse(recipient)).flatten();
    page.map_or_else(
        || named.map_or(recipient, |(_, address)| address).to_lowercase(),
        |address| address.page(),
    )
}
