//! The inventory as a table.

use mcpwarrant_model::SafeText;
use mcpwarrant_model::report::Report;
use mcpwarrant_model::review::{Holding, Status};

use super::{Block, quoted};

pub(crate) fn blocks(report: &Report) -> Vec<Block> {
    let cell = |text: &Option<SafeText>| text.as_deref().map_or("-".to_owned(), quoted);
    let row = |one: &Holding| {
        let scopes = one.scopes.as_ref().map_or("-".to_owned(), |all| {
            quoted(&Vec::from_iter(all.iter().map(|scope| &**scope)).join(" "))
        });
        vec![
            quoted(&one.origin),
            quoted(&one.server),
            one.status.words().to_owned(),
            one.decision.map_or("-", |decision| decision.name()).to_owned(),
            cell(&one.client),
            cell(&one.vendor),
            scopes,
            cell(&one.reviewer),
            cell(&one.approved),
            cell(&one.reviewed),
        ]
    };
    let remarks =
        |pick: fn(&Holding) -> &Option<SafeText>, label| {
            Vec::from_iter(
                report.result.inventory().iter().filter_map(|one| {
                    Some((label, format!("{}: {}", quoted(&one.server), pick(one).as_ref()?)))
                }),
            )
        };
    let header = &[
        "Origin", "Server", "Status", "Decision", "Client", "Vendor", "Scopes", "Reviewer", "Approved",
        "Reviewed",
    ];
    match report.result.inventory().is_empty() {
        true => Vec::new(),
        false => vec![
            Block::Table(header, report.result.inventory().iter().map(row).collect()),
            Block::Lines([remarks(|one| &one.note, "note"), remarks(|one| &one.reach, "reach")].concat()),
        ],
    }
}

pub(crate) fn tally(report: &Report) -> String {
    let count = |status: Status| {
        format!(
            "{} {}",
            report.result.inventory().iter().filter(|one| one.status == status).count(),
            status.words()
        )
    };
    Status::ALL.map(count).join(", ")
}
