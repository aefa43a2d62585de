//! `inventory` lists every server and extension that is configured or approved, and can merge the inventories of other machines.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::builder::EnumValueParser;
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_model::report::{CommandResult, Outcome, SCHEMA_VERSION};
use mcpwarrant_model::review::{Decision, InventoryEntry, Status};
use mcpwarrant_model::{Ecosystem, Extension, Package, Redactor, RuleId, Server, ServerId};
use mcpwarrant_policy::{Approval, Pin, secrets_worth_hiding};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::facts::{Facts, access, listing, pins};
use crate::files::{read_named, shown};
use crate::flags::reporting::{Format, ReportFlags};
use crate::flags::selection::ServerFlags;
use crate::judge::{Judged, MustBePinned, judge};
use crate::publish::{self, FailOn};
use crate::records::today;
use crate::selection::{Choice, Selection};

#[derive(clap::Args)]
#[command(mut_arg("format", |flag| flag.value_parser(EnumValueParser::<Format>::new())))]
#[command(mut_arg("verbose", |flag| flag.hide(true)))]
pub(crate) struct Arguments {
    /// Merge in these JSON inventories; without a target, list only their servers
    #[arg(long, value_name = "FILE", num_args = 1..)]
    merge: Vec<PathBuf>,

    /// The name of this machine or repository in the inventory [default: the project's folder name]
    #[arg(long, value_name = "NAME")]
    origin: Option<String>,

    /// Take approvals from this lockfile [default: the nearest mcpwarrant.lock, and your own]
    #[arg(long, value_name = "FILE")]
    lockfile: Option<PathBuf>,

    #[command(flatten)]
    reporting: ReportFlags,

    #[command(flatten)]
    selection: ServerFlags,
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let lockfile = arguments.lockfile.map_or(Choice::Nearest, Choice::Named);
    // A machine with no server has an inventory too.
    let selection = Selection { extensions: true, lockfile, allow_empty: true, ..arguments.selection.into() };
    let facts = if arguments.merge.is_empty() || !selection.targets.is_empty() {
        Facts::read(&selection, host)?
    } else {
        Facts::new(&selection, <_>::default(), <_>::default(), host)
    };
    let listings = listing::list_servers(&facts, selection.connect)?;
    let facts = pins::add(listings.add_to(facts), false);
    let judged = judge(&facts, Some(MustBePinned::Configured));
    let mut all = inventory_entries(&facts, &judged, arguments.origin.as_deref());

    // Where two files have the same entry, the later one wins.
    let mut merged = BTreeMap::new();
    for path in &arguments.merge {
        merged.extend(read(path, host)?.into_iter().map(|one| {
            ((one.origin.clone(), one.server.clone(), one.file.clone(), one.source.clone()), one)
        }));
    }
    let redactor = Redactor::new(&[]);
    all.extend(merged.into_values().map(|one| lapse_if_overdue(one).masked(&redactor)));
    let judged = Judged { findings: Vec::new(), ..judged };
    let mut report = publish::report(&facts, &judged, FailOn::default(), |_| CommandResult::Inventory(all));
    report.inputs.extend(arguments.merge.iter().map(|path| host.absolute(path)));
    arguments.reporting.write(&report)
}

const IN_A_PURL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

fn read(path: &Path, host: &Host) -> Result<Vec<InventoryEntry<String>>> {
    #[derive(Deserialize)]
    struct Stored {
        schema_version: u32,
        command: String,
        inventory: Vec<InventoryEntry<String>>,
        #[serde(default)]
        extension_inventory: Vec<InventoryEntry<String>>,
    }
    let failed = |why: &str| anyhow!("{}: {why}", path.display());
    let other =
        |why: &str| failed(&format!("it is not the JSON of `mcpwarrant inventory`: {}", shorten(why, 200)));
    match serde_json::from_str::<Stored>(&read_named(path, host)?)
        .map_err(|error| other(&error.to_string()))?
    {
        stored if stored.schema_version > SCHEMA_VERSION => {
            Err(failed(&format!("it has format version {}: upgrade mcpwarrant", stored.schema_version)))
        }
        stored if stored.command != "inventory" => Err(other(&format!("`{}` wrote it", stored.command))),
        stored => Ok([stored.inventory, stored.extension_inventory].concat()),
    }
}

/// Marks an approval as lapsed if it has become overdue since the inventory was written.
fn lapse_if_overdue(one: InventoryEntry<String>) -> InventoryEntry<String> {
    let is_overdue = mcpwarrant_policy::is_overdue(one.reviewed.as_deref().unwrap_or_default(), today());
    if one.status != Status::Approved || !is_overdue {
        return one;
    }
    let note = Some("it has no valid date of review in the last year".to_owned());
    InventoryEntry { status: Status::Lapsed, note, ..one }
}

/// Returns the package URL (`pkg:npm/name@version`) by which other tools identify `package`.
fn purl(package: &Package) -> Option<String> {
    let kinds = [
        (Ecosystem::Npm, "npm"),
        (Ecosystem::Pypi, "pypi"),
        (Ecosystem::Oci, "docker"),
        (Ecosystem::Go, "golang"),
        (Ecosystem::Nuget, "nuget"),
        (Ecosystem::Cargo, "cargo"),
    ];
    let (_, kind) = kinds.into_iter().find(|(ecosystem, _)| *ecosystem == package.ecosystem)?;
    let encoded = |text: &str| utf8_percent_encode(text, IN_A_PURL).to_string();
    let version = package.version.as_deref().filter(|_| package.pinned);
    let version = version.map(|version| format!("@{}", encoded(version))).unwrap_or_default();
    Some(format!("pkg:{kind}/{}{version}", encoded(&package.ecosystem.normalize(&package.name))))
}

/// Says in one sentence what an extension does by itself.
pub(super) fn reach_of(extension: &Extension) -> String {
    if extension.main.kind == mcpwarrant_model::ExtensionKind::Plugin && extension.declared.is_empty() {
        return "Its hooks, skills and other parts have entries of their own.".to_owned();
    }
    let (starts, rules) = (extension.declared.starts.len(), extension.declared.permissions.len());
    format!(
        "It starts {} by itself, and approves {} in advance.",
        counted(starts, "command"),
        counted(rules, "tool")
    )
}

fn of_approval(approval: Option<&Approval>, lapse: Option<&str>) -> InventoryEntry<String> {
    let Some(approval) = approval.cloned() else { return InventoryEntry::default() };
    let overridden = approval
        .reason
        .filter(|_| approval.decision == Decision::Block)
        .map(|reason| format!("a block was overridden: {reason}"));
    InventoryEntry {
        vendor: approval.vendor,
        scopes: approval.scopes,
        reach: Some(approval.reach),
        reviewer: Some(approval.reviewer),
        decision: Some(approval.decision),
        approved: Some(approval.approved),
        reviewed: Some(approval.reviewed),
        status: if lapse.is_some() { Status::Lapsed } else { Status::Approved },
        note: lapse.map(str::to_owned).or(overridden),
        ..InventoryEntry::default()
    }
}

pub(super) fn inventory_entries(
    facts: &Facts<'_>,
    judged: &Judged,
    origin: Option<&str>,
) -> Vec<InventoryEntry> {
    let Facts { setup, host, selection, .. } = facts;
    let origin = origin.map_or_else(
        || host.project_root().file_name().unwrap_or_default().to_string_lossy().into_owned(),
        str::to_owned,
    );
    let (hiding, mut seen) = (secrets_worth_hiding(&setup.secrets), Vec::new());
    let found = |(id, server): (ServerId, &Server)| {
        // A server of the same name in another config is not the one that the reviewer saw.
        let pin =
            facts.pin_of(id, &[], &hiding).and_then(|(now, pin)| pin.filter(|pin| pin.file == now.file));
        seen.extend(pin);
        let lapse = judged
            .findings
            .iter()
            .find(|finding| finding.server == Some(id) && finding.rule.id == RuleId::APPROVAL_LAPSED);
        let recorded = of_approval(
            pin.and_then(|pin| pin.approval.as_ref()),
            lapse.map(|finding| &*finding.evidence).or_else(|| pin?.lapse(None, today())),
        );
        let address = server.launch.endpoints.first().and_then(|url| url.text.split('?').next());
        let program = server.connection.words().first().map(|word| &*word.text);
        let note = recorded.note.clone().or(server.disabled.then(|| "it is switched off".to_owned()));
        let notes = Vec::from_iter(
            note.into_iter()
                .chain((server.is_confined() == Some(false)).then(|| "it is not confined".to_owned())),
        );
        InventoryEntry {
            server: server.name.clone(),
            client: server.client.map(|client| client.id.to_owned()),
            file: setup.source(server.place.source).origin.path().map(|path| shown(path, host)),
            source: address
                .or(server.launch.package().map(|package| &*package.spec.text))
                .or(program)
                .map(str::to_owned),
            purl: server.launch.package().and_then(purl),
            vendor: recorded.vendor.clone().or_else(|| facts.records.answers(server)?.vendor.clone()),
            scopes: access::scopes(server, facts).map(|(scopes, _)| scopes).or(recorded.scopes.clone()),
            confined: server.is_confined(),
            note: Some(notes.join("; ")).filter(|_| !notes.is_empty()),
            ..recorded
        }
    };
    let mut all: Vec<_> = setup.servers().map(found).collect();
    let pins = facts.records.lockfiles().flat_map(|lock| lock.content.pins());
    let is_unseen = |pin: &&Pin| !seen.iter().any(|known| std::ptr::eq(*known, *pin));
    for pin in pins.filter(|pin| selection.servers.is_empty() && pin.approval.is_some()).filter(is_unseen) {
        let recorded = of_approval(pin.approval.as_ref(), pin.lapse(None, today()));
        all.push(InventoryEntry {
            server: pin.name.clone(),
            file: pin.file.clone(),
            note: recorded.note.clone().or(Some("it is in no config that was read".to_owned())),
            ..recorded
        });
    }
    let lapses = judged.findings.iter().filter(|finding| finding.rule.id == RuleId::APPROVAL_LAPSED);
    let lapses: BTreeMap<_, _> = lapses.map(|finding| (finding.extension, &*finding.evidence)).collect();
    all.extend(setup.extensions().map(|(id, extension)| InventoryEntry {
        server: extension.selector(),
        kind: Some(extension.main.kind),
        client: extension.main.client.map(|client| client.id.to_owned()),
        file: Some(shown(&extension.main.path, host)),
        source: extension.main.plugin.as_ref().map(|plugin| format!("plugin:{plugin}")),
        ..of_approval(
            facts.pin_of_extension(extension).and_then(|pin| pin.approval.as_ref()),
            lapses.get(&Some(id)).copied(),
        )
    }));
    let redactor = Redactor::new(&setup.secrets);
    all.into_iter().map(|one| InventoryEntry { origin: origin.clone(), ..one }.masked(&redactor)).collect()
}
