//! Renders reviews and inventories as Markdown, with a Mermaid diagram of each agent's data flow.

use std::io::{self, Write};

use mcpwarrant_model::Trait;
use mcpwarrant_model::report::Report;
use mcpwarrant_model::review::AgentReview;

use super::prose;
use crate::blocks::{Block, Card, extensions, inventory, review};
use crate::{flow, html};

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    blocks(&extensions::facts(report, false), out)?;
    let all = review::ordered(report);
    all.iter().try_for_each(|one| card(&review::server_card(one, report), out))?;
    for agent in report.result.agents() {
        review::agent_card(agent).iter().try_for_each(|one| card(one, out))?;
        blocks(Some(mermaid(agent)).filter(|_| !agent.flow.is_empty()).as_slice(), out)?;
    }
    extensions::cards(report, false).iter().try_for_each(|one| card(one, out))?;
    for one in &all {
        writeln!(out, "### The review of {}\n", super::code(&one.server))?;
        blocks(&review::details(one, report), out)?;
    }
    blocks(&inventory::blocks(report), out)
}

fn card(card: &Card, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "### {} {}\n", card.decision.name(), prose(&card.title))?;
    blocks(&card.body, out)
}

fn blocks(all: &[Block], out: &mut dyn Write) -> io::Result<()> {
    for block in all {
        match block {
            Block::Heading(title) => writeln!(out, "#### {title}")?,
            Block::Lines(lines) => lines.iter().try_for_each(|(label, text)| match label.is_empty() {
                true => writeln!(out, "{}", prose(text)),
                false => writeln!(out, "- **{label}:** {}", prose(text)),
            })?,
            Block::Table(header, rows) => {
                writeln!(out, "| {} |\n|{}", header.join(" | "), "---|".repeat(header.len()))?;
                // A bar ends a cell even inside a code span, and a backslash before it would undo its escape.
                let cell = |text: &String| prose(&text.replace('|', "¦"));
                rows.iter().try_for_each(|row| {
                    writeln!(out, "| {} |", Vec::from_iter(row.iter().map(cell)).join(" | "))
                })?;
            }
            Block::Verbatim(language, lines) => {
                let longest =
                    lines.iter().flat_map(|line| line.split(|c| c != '`')).map(str::len).max().unwrap_or(0);
                let fence = "`".repeat(longest.max(2) + 1);
                writeln!(out, "{fence}{language}\n{}\n{fence}", lines.join("\n"))?;
            }
            Block::Folded(title, inner) => {
                // No Markdown is read inside a summary, and nothing in a code element becomes a link or a mention.
                let title = super::with_spans(title, |text| html::prose(&format!("`{text}`")));
                writeln!(out, "<details><summary>{title}</summary>\n")?;
                blocks(inner, out)?;
                writeln!(out, "</details>")?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Mermaid reads HTML, Markdown and its own syntax inside a label, so all but letters and digits become entities.
fn label(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_alphanumeric() || c == ' ' { c.to_string() } else { format!("#{};", u32::from(c)) })
        .collect()
}

fn mermaid(agent: &AgentReview) -> Block {
    let mut lines = vec!["flowchart LR".to_owned(), format!("  agent((\"{}\"))", label(agent.name))];
    for (index, node) in agent.flow.iter().enumerate() {
        let [title, tools] = flow::caption(node).map(|text| label(&text));
        let arrow = format!("{}|{}|", if node.is_on_path { "==>" } else { "-->" }, flow::title(node.leg));
        let class = if node.is_on_path { ":::trifecta" } else { "" };
        lines.push(format!("  n{index}[\"{title}<br>{tools}\"]{class}"));
        lines.push(if node.leg == Trait::WayOut {
            format!("  agent {arrow} n{index}")
        } else {
            format!("  n{index} {arrow} agent")
        });
    }
    lines.push("  classDef trifecta stroke:#d1242f,stroke-width:3px".to_owned());
    Block::Verbatim("mermaid", lines)
}
