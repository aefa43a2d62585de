//! Lays out the inventory as a table.

use mcpwarrant_model::SafeText;
use mcpwarrant_model::report::Report;
use mcpwarrant_model::review::{InventoryEntry, Status};

use super::{Block, quoted};
use crate::phrases::joined;

pub(crate) fn blocks(report: &Report) -> Vec<Block> {
    let entries = report.result.inventory();
    if entries.is_empty() {
        return Vec::new();
    }
    let cell = |text: &Option<SafeText>| text.as_deref().map_or("-".to_owned(), quoted);
    let row = |entry: &InventoryEntry| {
        vec![
            quoted(&entry.origin),
            quoted(&entry.server),
            entry.status.words().to_owned(),
            entry.decision.map_or("-", |decision| decision.name()).to_owned(),
            cell(&entry.client),
            cell(&entry.vendor),
            entry.scopes.as_ref().map_or("-".to_owned(), |scopes| quoted(&joined(scopes, " "))),
            cell(&entry.reviewer),
            cell(&entry.approved),
            cell(&entry.reviewed),
        ]
    };
    let remarks = |pick: fn(&InventoryEntry) -> &Option<SafeText>, label| {
        let line = |entry: &InventoryEntry| {
            Some((label, format!("{}: {}", quoted(&entry.server), pick(entry).as_ref()?)))
        };
        Vec::from_iter(entries.iter().filter_map(line))
    };
    let header = &[
        "Origin", "Name", "Status", "Decision", "Client", "Vendor", "Scopes", "Reviewer", "Approved",
        "Reviewed",
    ];
    let lines = [remarks(|entry| &entry.note, "note"), remarks(|entry| &entry.reach, "exposure")].concat();
    vec![Block::Table(header, entries.iter().map(row).collect()), Block::Lines(lines)]
}

pub(crate) fn counts(entries: &[InventoryEntry]) -> String {
    let count = |status| entries.iter().filter(|entry| entry.status == status).count();
    Status::ALL.map(|status| format!("{} {}", count(status), status.words())).join(", ")
}
