//! Exports the inventory as CSV or CycloneDX.

use std::io::{self, Write};

use mcpwarrant_model::SafeText;
use mcpwarrant_model::report::Report;
use mcpwarrant_model::review::InventoryEntry;
use serde_json::{Value, json};

use crate::phrases::joined;

fn fields(one: &InventoryEntry) -> [(&'static str, String); 15] {
    let text = |text: &Option<SafeText>| text.as_deref().unwrap_or_default().to_owned();
    [
        ("origin", one.origin.to_string()),
        ("server", one.server.to_string()),
        ("status", one.status.words().replace(' ', "-")),
        ("client", text(&one.client)),
        ("file", text(&one.file)),
        ("source", text(&one.source)),
        ("vendor", text(&one.vendor)),
        ("scopes", joined(one.scopes.iter().flatten(), " ")),
        ("reach", text(&one.reach)),
        ("reviewer", text(&one.reviewer)),
        ("decision", one.decision.map_or("", |decision| decision.name()).to_owned()),
        ("approved", text(&one.approved)),
        ("reviewed", text(&one.reviewed)),
        ("note", text(&one.note)),
        ("kind", one.kind.map_or("", |kind| kind.name()).to_owned()),
    ]
}

/// A spreadsheet runs a cell that starts like a formula, even in quotes.
fn cell(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        "'"
    } else {
        ""
    };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

pub fn csv(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{}\r\n", fields(&InventoryEntry::default()).map(|(name, _)| name).join(","))?;
    report
        .result
        .inventory()
        .iter()
        .try_for_each(|one| write!(out, "{}\r\n", fields(one).map(|(_, text)| cell(&text)).join(",")))
}

/// A server that is reached by its URL becomes a service. Any other server or extension becomes a component.
pub fn cyclonedx(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (mut components, mut services) = (Vec::new(), Vec::new());
    for (index, one) in report.result.inventory().iter().enumerate() {
        let known = fields(one).into_iter().filter(|(_, text)| !text.is_empty());
        let properties: Value = known
            .map(|(name, value)| json!({"name": format!("mcpwarrant:{name}"), "value": value}))
            .collect();
        let mut entry =
            json!({"bom-ref": format!("server-{index}"), "name": one.server, "properties": properties});
        let scheme =
            one.source.as_deref().and_then(|source| Some(source.split_once("://")?.0.to_lowercase()));
        let is_service = matches!(scheme.as_deref(), Some("http" | "https" | "ws" | "wss"));
        if let Some(vendor) = &one.vendor {
            entry[if is_service { "provider" } else { "supplier" }] = json!({"name": vendor});
        }
        if let Some(purl) = one.purl.as_ref().filter(|_| !is_service) {
            entry["purl"] = json!(purl);
        }
        if is_service {
            services.push(entry);
        } else {
            entry["type"] = "application".into();
            components.push(entry);
        }
    }
    let tool = json!({"type": "application", "name": "mcpwarrant", "version": report.version});
    let bom = json!({"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1, "metadata": {"tools": {"components": [tool]}}, "components": components, "services": services});
    writeln!(out, "{bom:#}")
}
