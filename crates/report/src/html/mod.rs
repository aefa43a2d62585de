//! Renders the report as one HTML file without scripts or external requests. Untrusted text is always escaped.

use std::io::{self, Write};

use mcpwarrant_document::text::listed;
use mcpwarrant_model::report::{CommandResult, Diagnosis, Outcome, Report};
use mcpwarrant_model::review::{AgentReview, Decision};
use mcpwarrant_model::{GapKind, Trait};

use crate::blocks::{Block, Card, extensions, inventory, quoted, review};
use crate::{coverage, flow, wording};

const STYLE: &str = include_str!("report.css");

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Renders one of our own sentences, in which backticks mark names.
pub(crate) fn prose(text: &str) -> String {
    let part = |(index, part): (usize, &str)| {
        if index % 2 == 1 { format!("<code>{}</code>", escaped(part)) } else { escaped(part) }
    };
    text.split('`').enumerate().map(part).collect()
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let ((word, counts), job) = (wording::verdict(report, 0), report.result.name());
    writeln!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>mcpwarrant {job}</title>\n<style>\n{STYLE}</style>\n<main>"
    )?;
    let worst = report.worst_decision();
    let tone = match report.outcome {
        Outcome::Passed if wording::passed_in_part(report) => worst.unwrap_or(Decision::ApproveWithFixes),
        Outcome::Passed => worst.unwrap_or(Decision::Approve),
        Outcome::Failed | Outcome::Incomplete => Decision::Block,
    };
    writeln!(
        out,
        "<header><p>mcpwarrant {job}</p><h1><span class=\"badge {}\">{word}</span> {}</h1></header>",
        tone.name(),
        prose(&counts)
    )?;

    blocks(&extensions::facts(report, true), out)?;
    let all = review::ordered(report);
    all.iter().try_for_each(|one| card(&review::server_card(one, report), out))?;
    for agent in report.result.agents() {
        review::agent_card(agent).iter().try_for_each(|one| card(one, out))?;
        diagram(agent, out)?;
    }
    extensions::cards(report, false).iter().try_for_each(|one| card(one, out))?;
    for one in &all {
        writeln!(out, "<h2>The review of <code>{}</code></h2>", escaped(&one.server))?;
        blocks(&review::details(one, report), out)?;
    }
    blocks(&inventory::blocks(report), out)?;
    blocks(&other_sections(report), out)?;
    writeln!(out, "<footer>mcpwarrant {}</footer>\n</main>\n</html>", report.version)
}

/// Returns the sections that are not part of a review or an inventory.
fn other_sections(report: &Report) -> Vec<Block> {
    let mut all = Vec::new();
    let mut section = |title: &str, blocks: Vec<Block>| {
        let is_empty = blocks.iter().all(|block| matches!(block, Block::Lines(lines) if lines.is_empty()));
        all.extend([Block::Heading(title.to_owned())].into_iter().chain(blocks).filter(|_| !is_empty));
    };
    if let CommandResult::Probe(run) | CommandResult::Replay(run) = &report.result {
        let mut lines = vec![("", coverage::headline(run))];
        for group in coverage::groups(&run.probes) {
            let colon = if group.reason.is_empty() { "" } else { ": " };
            lines.push((group.label, listed(&group.ids, usize::MAX) + colon + group.reason));
        }
        lines.extend(run.probing.notes.iter().map(|note| ("note", note.text.to_string())));
        section("Probe coverage", vec![Block::Lines(lines)]);
    }
    let is_shown = |index| report.result.decisions().iter().any(|one| Some(one.index) == index);
    let findings = report.findings.iter().filter(|finding| !is_shown(finding.server_index));
    section("Findings", findings.map(review::finding).collect());
    if let CommandResult::Doctor(doctor) = &report.result {
        section("Faults", doctor.diagnoses.iter().map(fault).collect());
        let lines =
            doctor.healthy.iter().map(|one| ("healthy", format!("{} {}", quoted(&one.server), one.detail)));
        section("Servers", vec![Block::Lines(lines.collect())]);
    }
    if let CommandResult::Pin(pins) = &report.result {
        let lines =
            pins.iter().map(|pin| (pin.result.name(), format!("{}: {}", quoted(&pin.server), pin.detail)));
        section("Servers", vec![Block::Lines(lines.collect())]);
    }
    let mut basis = wording::basis(report);
    for gap in &report.gaps {
        let label = if gap.kind == GapKind::Failed { "could not check" } else { "not checked" };
        let subject = wording::subject(gap).map(|name| quoted(name) + ": ");
        basis.push((label, subject.unwrap_or_default() + &gap.reason));
    }
    section("What was checked", vec![Block::Lines(basis)]);
    all
}

fn fault(diagnosis: &Diagnosis) -> Block {
    let evidence = diagnosis.evidence.iter().map(|line| ("evidence", quoted(line)));
    let lines = Block::Lines(evidence.chain([("fix", wording::remedy(diagnosis))]).collect());
    Block::Folded(format!("`{}` {}", diagnosis.cause, wording::fault(diagnosis)), vec![lines])
}

fn card(card: &Card, out: &mut dyn Write) -> io::Result<()> {
    let (decision, title) = (card.decision.name(), prose(&card.title));
    writeln!(
        out,
        "<section class=\"card {decision}\"><h2><span class=\"badge\">{decision}</span> {title}</h2>"
    )?;
    blocks(&card.body, out)?;
    writeln!(out, "</section>")
}

fn diagram(agent: &AgentReview, out: &mut dyn Write) -> io::Result<()> {
    if agent.flow.is_empty() {
        return Ok(());
    }
    let group = |leg: Trait| {
        let nodes = agent.flow.iter().filter(|node| node.leg == leg).map(|node| {
            let [server, tools] = flow::caption(node).map(|text| escaped(&text));
            let mark = if node.is_on_path { " trifecta" } else { "" };
            format!("<div class=\"node{mark}\"><b>{server}</b><code>{tools}</code></div>")
        });
        let nodes = Some(String::from_iter(nodes))
            .filter(|nodes| !nodes.is_empty())
            .unwrap_or("<div class=\"node none\">none</div>".to_owned());
        format!("<div><small>{}</small>{nodes}</div>", flow::title(leg))
    };
    let [text, data, out_of] = Trait::ALL.map(group);
    let (mark, caption) = match agent.flow.iter().any(|node| node.is_on_path) {
        true => (
            " trifecta",
            "The marked path is the lethal trifecta: untrusted text can make the agent send private data out.",
        ),
        false => ("", "No path leads from untrusted text through private data to a way out."),
    };
    let arrow = format!("<div class=\"arrow{mark}\"></div>");
    writeln!(
        out,
        "<figure><div class=\"flow\"><div>{text}{data}</div>{arrow}<div class=\"node agent\"><b>{}</b></div>{arrow}{out_of}</div><figcaption>{caption}</figcaption></figure>",
        agent.name
    )
}

fn blocks(all: &[Block], out: &mut dyn Write) -> io::Result<()> {
    all.iter().try_for_each(|block| match block {
        Block::Heading(title) => writeln!(out, "<h3>{}</h3>", prose(title)),
        Block::Lines(lines) => {
            let line = |(label, text): &(&str, String)| {
                if label.is_empty() {
                    format!("<dd class=\"whole\">{}</dd>", prose(text))
                } else {
                    format!("<dt>{label}</dt><dd>{}</dd>", prose(text))
                }
            };
            writeln!(out, "<dl>{}</dl>", lines.iter().map(line).collect::<String>())
        }
        Block::Table(header, rows) => {
            writeln!(out, "<div class=\"wide\"><table><tr><th>{}</tr>", header.join("<th>"))?;
            for row in rows {
                writeln!(
                    out,
                    "<tr><td>{}</tr>",
                    Vec::from_iter(row.iter().map(|cell| prose(cell))).join("<td>")
                )?;
            }
            writeln!(out, "</table></div>")
        }
        Block::Verbatim(_, lines) => writeln!(out, "<pre>{}</pre>", escaped(&lines.join("\n"))),
        Block::Folded(title, inner) => {
            writeln!(out, "<details><summary>{}</summary>", prose(title))?;
            blocks(inner, out).and_then(|()| writeln!(out, "</details>"))
        }
    })
}
