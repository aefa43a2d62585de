//! Lays out what the extensions run, approve and touch, and the decisions about them.

use std::collections::{BTreeMap, HashSet};

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::report::{CommandResult, Extension, Report};
use mcpwarrant_model::review::Decision;
use mcpwarrant_model::{ExtensionKind, SafeText, Severity};

use super::{Block, Card, quoted};

/// The short table has this many rows, but at least one for each moment.
const MAX_ROWS: usize = 6;
const MAX_COMMAND_CHARS: usize = 44;
const MAX_NAMES: usize = 4;

fn title(extension: &Extension) -> String {
    match (&extension.plugin, extension.kind) {
        (Some(plugin), ExtensionKind::Hook | ExtensionKind::Settings) => format!("plugin:{plugin}"),
        (None, ExtensionKind::Hook | ExtensionKind::Settings | ExtensionKind::Instructions) => {
            extension.file.short.to_string()
        }
        (_, kind) => format!("{}:{}", kind.name(), extension.name),
    }
}

/// Cuts a command to the width of its column, without the comments and the usual folders at its start.
fn briefly(command: &SafeText) -> String {
    let mut text =
        Vec::from_iter(command.split("\\n").map(str::trim).filter(|line| !line.starts_with('#'))).join(" ");
    text = text.replace('"', "");
    for folder in
        ["${CLAUDE_PLUGIN_ROOT}/", "$CLAUDE_PLUGIN_ROOT/", "${CLAUDE_PROJECT_DIR}/", "$CLAUDE_PROJECT_DIR/"]
    {
        text = text.replace(folder, "");
    }
    text.char_indices().nth(MAX_COMMAND_CHARS).map_or(text.clone(), |(cut, _)| format!("{}…", &text[..cut]))
}

/// Says what runs, when and with whose consent. Unless `is_full`, it is cut to a few lines.
pub(crate) fn facts(report: &Report, is_full: bool) -> Vec<Block> {
    if !matches!(
        report.result,
        CommandResult::Scan(_) | CommandResult::Review(_) | CommandResult::Approve(..)
    ) {
        return Vec::new();
    }
    let all = || report.extensions.iter();
    let mut by_moment = BTreeMap::<_, Vec<_>>::new();
    for (extension, start) in
        all().flat_map(|extension| extension.starts.iter().map(move |start| (extension, start)))
    {
        by_moment.entry(start.when).or_default().push((extension, start));
    }
    let total: usize = by_moment.values().map(Vec::len).sum();
    let (mut rows, mut spare) = (Vec::new(), MAX_ROWS.saturating_sub(by_moment.len()));
    for (when, starts) in by_moment {
        let shown = if is_full { starts.len() } else { starts.len().min(spare + 1) };
        spare = spare.saturating_sub(shown - 1);
        rows.extend(starts[..shown].iter().map(|(extension, start)| {
            let runs = if is_full { start.runs.to_string() } else { briefly(&start.runs) };
            vec![when.words().to_owned(), quoted(&runs), quoted(&title(extension)), start.consent.to_owned()]
        }));
    }
    let most = if is_full { usize::MAX } else { MAX_NAMES };
    let names = |names: &mut dyn Iterator<Item = &SafeText>| {
        let mut seen = HashSet::new();
        let names =
            Vec::from_iter(names.filter(|name| seen.insert(*name)).map(|name| name.replace('`', "ʼ")));
        (!names.is_empty()).then(|| listed(&names, most))
    };
    let is_standing = |one: &&Extension| matches!(one.kind, ExtensionKind::Hook | ExtensionKind::Settings);
    let standing = || all().filter(is_standing).flat_map(|one| &one.permissions);
    let narrow = standing().filter(|one| !one.is_broad).count();
    let granting =
        all().filter(|one| !is_standing(one) && one.permissions.iter().any(|one| one.is_broad)).count();
    let approved = [
        names(&mut standing().filter(|one| one.is_broad || is_full).map(|one| &one.rule)),
        (narrow > 0 && !is_full).then(|| counted(narrow, "narrow rule")),
        (granting > 0).then(|| {
            format!("the shell or the web for {} while one is used", counted(granting, "extension"))
        }),
    ];
    let approved = Vec::from_iter(approved.into_iter().flatten()).join("; ");
    // What the hooks touch comes first.
    let by_directness = || all().filter(|one| !one.starts.is_empty()).chain(all());
    let lines = [
        ("also runs", (total > rows.len()).then(|| format!("{} more; -v lists them", total - rows.len()))),
        ("approved in advance", Some(approved).filter(|text| !text.is_empty())),
        ("hosts", names(&mut by_directness().flat_map(|one| &one.hosts))),
        ("secrets", names(&mut by_directness().flat_map(|one| &one.secrets))),
    ];
    let lines = Vec::from_iter(lines.into_iter().filter_map(|(label, text)| Some((label, text?))));
    let table = (!rows.is_empty()).then_some(Block::Table(&["When", "What runs", "From", "Consent"], rows));
    table.into_iter().chain((!lines.is_empty()).then_some(Block::Lines(lines))).collect()
}

/// Returns a card for each extension that a review does not simply approve. With `is_full`, those get one too.
pub(crate) fn cards(report: &Report, is_full: bool) -> Vec<Card> {
    let mut findings = BTreeMap::<_, Vec<_>>::new();
    for finding in report.open().iter().filter(|finding| finding.severity >= Severity::Medium) {
        findings.entry(finding.extension_index).or_default().push(finding);
    }
    let card = |(index, extension): (usize, &Extension)| {
        let own = findings.get(&Some(index)).map_or(&[][..], Vec::as_slice);
        let is_shown = |decision: &Decision| {
            *decision != Decision::Approve || !own.is_empty() || is_full || report.extensions.len() == 1
        };
        let decision = extension.decision.filter(is_shown)?;
        let mut lines =
            Vec::from_iter(own.iter().take(MAX_NAMES).map(|finding| ("reason", finding.message.to_string())));
        lines.extend(own.first().map(|finding| ("to improve", finding.fix.to_string())));
        let summary = match decision {
            Decision::Approve => "it has no significant open finding",
            Decision::ApproveWithFixes => "its findings need fixes, but do not block it",
            Decision::Undecided => "some of its files were not read",
            Decision::Block => "a finding could lead to credential theft or code execution",
        };
        Some(Card {
            decision,
            title: format!("{}: {summary}", quoted(&title(extension))),
            body: vec![Block::Lines(lines)],
        })
    };
    let mut cards = Vec::from_iter(report.extensions.iter().enumerate().filter_map(card));
    cards.sort_by_key(|card| std::cmp::Reverse(card.decision));
    cards
}

/// Returns phrases such as "3 skills".
pub(crate) fn counts(report: &Report) -> impl Iterator<Item = String> {
    let mut by_kind = BTreeMap::<_, usize>::new();
    report.extensions.iter().for_each(|extension| *by_kind.entry(extension.kind).or_default() += 1);
    by_kind.into_iter().map(|(kind, count)| counted(count, kind.noun()))
}
