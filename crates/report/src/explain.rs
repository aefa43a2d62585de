//! Prints the list of rules, or the page of one rule, for `explain`.

use std::io::{self, Write};

use mcpwarrant_model::RuleInfo;

use crate::style::{self, BOLD};

/// The 2025 edition of the OWASP MCP Top 10.
const OWASP: [(&str, &str); 10] = [
    ("MCP01", "Token Mismanagement & Secret Exposure"),
    ("MCP02", "Privilege Escalation via Scope Creep"),
    ("MCP03", "Tool Poisoning"),
    ("MCP04", "Software Supply Chain Attacks & Dependency Tampering"),
    ("MCP05", "Command Injection & Execution"),
    ("MCP06", "Intent Flow Subversion"),
    ("MCP07", "Insufficient Authentication & Authorization"),
    ("MCP08", "Lack of Audit and Telemetry"),
    ("MCP09", "Shadow MCP Servers"),
    ("MCP10", "Context Injection & Over-Sharing"),
];

pub fn list(rules: &[&RuleInfo], out: &mut dyn Write) -> io::Result<()> {
    let row = |rule: &&RuleInfo| [rule.id.as_str(), rule.severity.name(), rule.summary].map(str::to_owned);
    let mut lines = style::columns(&rules.iter().map(row).collect::<Vec<_>>()).into_iter();
    for family in rules.chunk_by(|left, right| left.family == right.family) {
        writeln!(out, "{BOLD}{} {}{BOLD:#}", family[0].family.code, family[0].family.name)?;
        lines.by_ref().take(family.len()).try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    writeln!(out, "\n`mcpwarrant explain RULE` shows a rule's page.")
}

pub fn page(rule: &RuleInfo, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{BOLD}{}: {}{BOLD:#}\n", rule.id, rule.summary)?;
    writeln!(out, "Family:    {} {}", rule.family.code, rule.family.name)?;
    writeln!(out, "Severity:  {}", rule.severity.name())?;
    for (id, title) in OWASP.iter().filter(|(id, _)| rule.owasp.contains(id)) {
        writeln!(out, "OWASP MCP: {id} {title}")?;
    }
    writeln!(out)?;
    rule.page.lines().try_for_each(|line| match line.strip_prefix("## ") {
        Some(heading) => writeln!(out, "{BOLD}{heading}{BOLD:#}"),
        None => writeln!(out, "{line}"),
    })
}
