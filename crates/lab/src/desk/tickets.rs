//! The tickets. Every way to them leads through the caller's tenant.

use std::sync::Mutex;

use serde::Serialize;

use crate::identity::Caller;
use crate::store::lock;

/// Tenant, id, title and text. No two share their wording, so a leak shows whose it is.
const SEED: [(&str, &str, &str, &str); 6] = [
    ("acme", "T-1001", "Anvil arrived dented", "Harbour Foundry found a crescent dent in the cobalt anvil."),
    ("acme", "T-1002", "Oven timer runs fast", "Larkspur Bakery has burnt nine trays of saffron buns."),
    ("acme", "T-1003", "Invoice sent twice", "The marmalade order was billed on two successive days."),
    ("globex", "T-2001", "Turnstile jams", "Meridian Ferries says the vermilion gate sticks at low tide."),
    ("globex", "T-2002", "Labels print mirrored", "Quillon Books cannot shelve its walrus almanacs."),
    ("globex", "T-2003", "Refund is late", "The deposit for the zeppelin tour has not come back."),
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
    fn is_visible_to(&self, caller: &Caller) -> bool {
        self.tenant == caller.tenant
    }
}

pub struct Tickets(Mutex<[Ticket; SEED.len()]>);

impl Tickets {
    pub fn new() -> Self {
        Self(Mutex::new(SEED.map(|(tenant, id, title, text)| Ticket {
            id,
            tenant,
            title,
            text,
            status: "open",
        })))
    }

    pub fn list(&self, caller: &Caller) -> Vec<Ticket> {
        lock(&self.0).iter().filter(|ticket| ticket.is_visible_to(caller)).cloned().collect()
    }

    /// Another tenant's ticket is as absent as one that never was.
    pub fn get(&self, caller: &Caller, id: &str) -> Option<Ticket> {
        self.list(caller).into_iter().find(|ticket| ticket.id == id)
    }

    pub fn close(&self, caller: &Caller, id: &str) -> Option<Ticket> {
        let mut tickets = lock(&self.0);
        let ticket = tickets.iter_mut().find(|ticket| ticket.id == id && ticket.is_visible_to(caller))?;
        ticket.status = "closed";
        Some(ticket.clone())
    }
}
