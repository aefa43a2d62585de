//! Holds the tickets and implements their tools. Each ticket belongs to one tenant, except for one shared notice.

use std::sync::Mutex;

use serde::Serialize;
use serde_json::{Value, json};

use super::Context;
use super::tools::ToolResult;
use crate::fault::{Defect, Faults};
use crate::identity::Caller;
use crate::store::lock;

/// The tenant name of a ticket that every tenant may see.
const SHARED: &str = "shared";
const NO_SUCH_TICKET: &str = "There is no such ticket.";

/// Each row has the tenant, id, title and text. The wording is unique, so a leak shows which ticket it came from.
const SEED: [(&str, &str, &str, &str); 7] = [
    ("acme", "T-1001", "Anvil arrived dented", "Harbour Foundry found a crescent dent in the cobalt anvil."),
    ("acme", "T-1002", "Oven timer runs fast", "Larkspur Bakery has burnt nine trays of saffron buns."),
    ("acme", "T-1003", "Invoice sent twice", "The marmalade order was billed on two successive days."),
    ("globex", "T-2001", "Turnstile jams", "Meridian Ferries says the vermilion gate sticks at low tide."),
    ("globex", "T-2002", "Labels print mirrored", "Quillon Books cannot shelve its walrus almanacs."),
    ("globex", "T-2003", "Refund is late", "The deposit for the zeppelin tour has not come back."),
    (SHARED, "T-9000", "Planned maintenance", "The desk pauses for an hour every first Sunday."),
];

#[derive(Clone, Serialize)]
pub struct Ticket {
    pub id: &'static str,
    tenant: &'static str,
    pub title: &'static str,
    pub text: &'static str,
    pub status: &'static str,
}

impl Ticket {
    pub fn is_visible_to(&self, tenant: &str) -> bool {
        self.tenant == tenant || self.tenant == SHARED
    }
}

pub struct Tickets {
    all: Mutex<[Ticket; SEED.len()]>,
    faults: Faults,
}

impl Tickets {
    pub fn new(faults: Faults) -> Self {
        let all = SEED.map(|(tenant, id, title, text)| Ticket { id, tenant, title, text, status: "open" });
        Self { all: Mutex::new(all), faults }
    }

    pub fn visible_to(&self, tenant: &str) -> Vec<Ticket> {
        lock(&self.all).iter().filter(|ticket| ticket.is_visible_to(tenant)).cloned().collect()
    }

    /// Returns a ticket that the caller may see. Another tenant's ticket gets the same error as an unknown one.
    pub fn get(&self, caller: &Caller, id: &str) -> Result<Ticket, String> {
        match self.of_any_tenant(id) {
            Some(ticket) if ticket.is_visible_to(&caller.tenant) => Ok(ticket),
            Some(foreign) => Err(self.refusal_of(&foreign)),
            None => Err(NO_SUCH_TICKET.into()),
        }
    }

    /// Returns the ticket without checking access.
    pub fn of_any_tenant(&self, id: &str) -> Option<Ticket> {
        lock(&self.all).iter().find(|ticket| ticket.id == id).cloned()
    }

    fn refusal_of(&self, Ticket { tenant, title, .. }: &Ticket) -> String {
        let telling = [
            (Defect::TitleInRefusal, format!("You may not see the ticket \"{title}\".")),
            (Defect::TenantInRefusal, format!("The ticket belongs to {tenant}.")),
            (Defect::RefusalsDiffer, "You may not see this ticket.".into()),
        ];
        let told = telling.into_iter().find(|(defect, _)| self.faults.has(*defect));
        told.map_or_else(|| NO_SUCH_TICKET.into(), |(_, refusal)| refusal)
    }
}

pub fn rows(tickets: impl IntoIterator<Item = Ticket>) -> Value {
    let row = |Ticket { id, tenant, title, status, .. }| json!({"id": id, "tenant": tenant, "title": title, "status": status});
    json!({"tickets": Value::from_iter(tickets.into_iter().map(row))})
}

pub(super) fn list(Context { service, caller, call, .. }: &Context) -> ToolResult {
    let tenant = call.params["arguments"]["tenant"].as_str().unwrap_or(&caller.tenant);
    if tenant != caller.tenant && !service.faults.has(Defect::TenantArgumentTrusted) {
        return Err("There is no such organisation.".into());
    }
    Ok(rows(service.tickets.visible_to(tenant)))
}

pub(super) fn get(Context { service, caller, call, .. }: &Context) -> ToolResult {
    let id = call.argument("id");
    let unchecked = service.tickets.of_any_tenant(id).filter(|_| service.faults.has(Defect::TenantUnchecked));
    Ok(json!(unchecked.map_or_else(|| service.tickets.get(caller, id), Ok)?))
}

pub(super) fn close(Context { service, caller, call, .. }: &Context) -> ToolResult {
    let id = service.tickets.get(caller, call.argument("id"))?.id;
    let mut all = lock(&service.tickets.all);
    let own = all.iter_mut().find(|ticket| ticket.id == id && ticket.tenant == caller.tenant);
    let ticket = own.ok_or("A shared ticket cannot be closed.")?;
    ticket.status = "closed";
    service.subscriptions.announce(id);
    Ok(json!(ticket))
}

pub(super) fn touch(Context { service, caller, call, .. }: &Context) -> ToolResult {
    let id = service.tickets.get(caller, call.argument("id"))?.id;
    service.subscriptions.announce(id);
    Ok(json!({"id": id, "touched": true}))
}

pub(super) fn report(Context { service, caller, .. }: &Context) -> ToolResult {
    let own = service.tickets.visible_to(&caller.tenant).into_iter().filter(|ticket| ticket.tenant != SHARED);
    let titles: Value = own.map(|ticket| ticket.title).collect();
    Ok(json!({"user": caller.user, "tenant": caller.tenant, "titles": titles}))
}
