//! The report as one HTML file, with no script and no outside request. Nothing that was read can act as markup.

use std::io::{self, Write};

use mcpwarrant_model::report::{Outcome, Report};
use mcpwarrant_model::review::{AgentReview, Decision};
use mcpwarrant_model::{GapKind, Trait};

use crate::document::{Block, inventory, quoted, review};
use crate::{coverage, flow, wording};

const STYLE: &str = include_str!("report.css");

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Our own sentence, with names in backticks.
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
        Outcome::Passed if wording::is_in_part(report) => worst.unwrap_or(Decision::ApproveWithFixes),
        Outcome::Passed => worst.unwrap_or(Decision::Approve),
        Outcome::Failed | Outcome::Incomplete => Decision::Block,
    };
    writeln!(
        out,
        "<header><p>mcpwarrant {job}</p><h1><span class=\"badge {}\">{word}</span> {}</h1></header>",
        tone.name(),
        prose(&counts)
    )?;

    let all = review::ordered(report);
    all.iter()
        .try_for_each(|one| card(one.decision, &review::headline(one), &review::summary(one, report), out))?;
    for agent in report.result.agents() {
        if review::is_worth_a_word(agent) {
            let (title, all) = review::of_agent(agent);
            card(agent.decision, &title, &all, out)?;
        }
        picture(agent, out)?;
    }
    for one in &all {
        writeln!(out, "<h2>The review of <code>{}</code></h2>", escaped(&one.server))?;
        blocks(&review::details(one, report), out)?;
    }
    blocks(&inventory::blocks(report), out)?;
    blocks(&rest(report), out)?;
    writeln!(out, "<footer>mcpwarrant {}</footer>\n</main>\n</html>", report.version)
}

/// What every command may have.
fn rest(report: &Report) -> Vec<Block> {
    let mut all = Vec::new();
    let mut section = |title: &str, blocks: Vec<Block>| {
        let is_empty = blocks.iter().all(|block| matches!(block, Block::Lines(lines) if lines.is_empty()));
        all.extend([Block::Heading(title.to_owned())].into_iter().chain(blocks).filter(|_| !is_empty));
    };
    let groups = coverage::groups(report).into_iter().map(|group| {
        (
            group.label,
            format!(
                "{}{}{}",
                mcpwarrant_document::text::listed(&group.ids, usize::MAX),
                if group.reason.is_empty() { "" } else { ": " },
                group.reason
            ),
        )
    });
    let headline = report.result.probing().into_iter().map(|_| ("", coverage::headline(report)));
    let notes = report
        .result
        .probing()
        .into_iter()
        .flat_map(|probing| &probing.notes)
        .map(|note| ("noted", note.text.to_string()));
    section("Probe coverage", vec![Block::Lines(headline.chain(groups).chain(notes).collect())]);
    let is_shown = |index| report.result.decisions().iter().any(|one| Some(one.index) == index);
    section(
        "Findings",
        report
            .findings
            .iter()
            .filter(|finding| !is_shown(finding.server_index))
            .map(review::finding)
            .collect(),
    );
    let faults = report.result.diagnoses().iter().map(|diagnosis| {
        let lines = diagnosis
            .evidence
            .iter()
            .map(|line| ("evidence", quoted(line)))
            .chain([("fix", wording::remedy(diagnosis))]);
        Block::Folded(
            format!("`{}` {}", diagnosis.cause, wording::fault(diagnosis)),
            vec![Block::Lines(lines.collect())],
        )
    });
    section("Faults", faults.collect());
    let healthy = report
        .result
        .healthy()
        .iter()
        .map(|well| ("healthy", format!("{} {}", quoted(&well.server), well.detail)));
    let pins = report
        .result
        .pins()
        .iter()
        .map(|pin| (pin.result.name(), format!("{}: {}", quoted(&pin.server), pin.detail)));
    section("Servers", vec![Block::Lines(healthy.chain(pins).collect())]);
    let gaps = report.gaps.iter().map(|gap| {
        let subject =
            gap.server.as_ref().or(gap.file.as_ref().map(|file| &file.short)).map(|name| quoted(name) + ": ");
        (
            if gap.kind == GapKind::Failed { "could not check" } else { "not checked" },
            subject.unwrap_or_default() + &gap.reason,
        )
    });
    section(
        "What this rests on",
        vec![Block::Lines(wording::basis(report).into_iter().chain(gaps).collect())],
    );
    all
}

fn card(decision: Decision, title: &str, all: &[Block], out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "<section class=\"card {0}\"><h2><span class=\"badge\">{0}</span> {1}</h2>",
        decision.name(),
        prose(title)
    )?;
    blocks(all, out)?;
    writeln!(out, "</section>")
}

fn picture(agent: &AgentReview, out: &mut dyn Write) -> io::Result<()> {
    if agent.flow.is_empty() {
        return Ok(());
    }
    let group = |leg: Trait| {
        let nodes = agent.flow.iter().filter(|node| node.leg == leg).map(|node| {
            let [server, tools] = flow::caption(node).map(|text| escaped(&text));
            format!(
                "<div class=\"node{}\"><b>{server}</b><code>{tools}</code></div>",
                if node.is_on_path { " trifecta" } else { "" }
            )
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
            "The marked path is the lethal trifecta: a stranger's text can have private data sent out.",
        ),
        false => ("", "No path leads from a stranger's text through private data to a way out."),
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
            rows.iter().try_for_each(|row| {
                writeln!(
                    out,
                    "<tr><td>{}</tr>",
                    Vec::from_iter(row.iter().map(|cell| prose(cell))).join("<td>")
                )
            })?;
            writeln!(out, "</table></div>")
        }
        Block::Verbatim(_, lines) => writeln!(out, "<pre>{}</pre>", escaped(&lines.join("\n"))),
        Block::Folded(title, inner) => {
            writeln!(out, "<details><summary>{}</summary>", prose(title))?;
            blocks(inner, out).and_then(|()| writeln!(out, "</details>"))
        }
    })
}
