//! Turns the sinks that `flow` reached into findings, with one finding for each rule in each function.

use std::collections::{BTreeMap, BTreeSet};

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::{Confidence, Finding, FlowStep, RuleInfo, Severity};
use mcpwarrant_redact::secret::name_words;

use crate::flow::{Hit, Sink, TaintKind};
use crate::project::Project;
use crate::rules;
use crate::words::has_word;

/// Returns the rule, the severity, and a phrase that says what the argument does.
fn classify(hit: &Hit<'_>) -> (&'static RuleInfo, Severity, String) {
    let words = name_words(&hit.tool);
    let edits_files = words.iter().any(|word| has_word("file files directory", word))
        && words.iter().any(|word| has_word("write edit create move delete append copy", word));
    let (rule, severity, what) = match hit.sink {
        Sink::Shell => (&rules::SHELL, Severity::High, "reaches a shell"),
        Sink::Program => (&rules::SHELL, Severity::Medium, "names a program to run"),
        Sink::Code => (&rules::CODE, Severity::High, "is run as code"),
        Sink::Option { is_dangerous: true } => {
            (&rules::OPTION, Severity::High, "can add options to a command")
        }
        Sink::Option { .. } => (&rules::OPTION, Severity::Low, "can add options to a command"),
        Sink::Sql => (&rules::SQL, Severity::High, "becomes part of an SQL statement"),
        Sink::Path { is_below: true, .. } => {
            (&rules::PATH, Severity::High, "can lead out of its folder with `..`")
        }
        Sink::Path { writes: true, .. } => {
            let severity = if edits_files { Severity::Medium } else { Severity::High };
            (&rules::PATH, severity, "chooses any path to write to")
        }
        Sink::Path { .. } => (&rules::PATH, Severity::Medium, "chooses any path to read"),
        Sink::WeakCheck(why) => {
            return (&rules::WEAK, Severity::High, format!("is checked by the start of its text, and {why}"));
        }
        Sink::Url => (&rules::URL, Severity::Medium, "chooses the host of a request"),
        Sink::Forwarded => (&rules::FORWARDED, Severity::High, "is sent on in another request"),
        Sink::Logged(TaintKind::Argument) => (&rules::LOGGED, Severity::Low, "goes into a log"),
        Sink::Logged(_) => (&rules::LOGGED, Severity::Medium, "goes into a log"),
        Sink::Stdout => (&rules::STDOUT, Severity::Low, ""),
    };
    if hit.is_unsure && severity > Severity::Medium {
        let what = format!("{what}, unless its schema, which is made at run time, prevents that");
        return (rule, Severity::Medium, what);
    }
    (rule, severity, what.to_owned())
}

pub(crate) fn findings<'a>(project: &Project<'a>, hits: &[Hit<'a>]) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<&Hit<'a>>>::new();
    for hit in hits.iter().filter(|hit| hit.sink != Sink::Stdout) {
        let function = project.function_name(hit.at);
        // Handlers with no name of their own are told apart by their tools.
        let is_inline = project.units[hit.at.file].scopes[hit.at.scope]
            .function
            .and_then(|at| at.expr.function())
            .is_none_or(|own| own.name.is_empty());
        let place = if is_inline && !matches!(hit.sink, Sink::WeakCheck(_)) { hit.at.scope } else { 0 };
        groups.entry((classify(hit).0.id, hit.at.file, function, place)).or_default().push(hit);
    }
    groups.values().filter_map(|group| finding(project, group)).collect()
}

fn finding<'a>(project: &Project<'a>, group: &[&Hit<'a>]) -> Option<Finding> {
    let hit = group.iter().min_by_key(|hit| {
        (
            std::cmp::Reverse(classify(hit).1),
            hit.tool.is_empty(),
            hit.argument.is_empty(),
            hit.steps().count(),
        )
    })?;
    let (rule, severity, what) = classify(hit);
    let tools: BTreeSet<_> = group.iter().map(|hit| &*hit.tool).filter(|tool| !tool.is_empty()).collect();
    let of_tool =
        if hit.tool.is_empty() { String::new() } else { format!(" of `{}`", shorten(&hit.tool, 80)) };
    let subject = match (hit.sink, &*hit.argument) {
        (Sink::Forwarded | Sink::Logged(TaintKind::Token), _) => "the caller's token".to_owned(),
        (Sink::Logged(TaintKind::Headers), _) => "each header of the caller's".to_owned(),
        (_, "") => format!("the whole input{of_tool}"),
        (_, name) => format!("the argument `{}`{of_tool}", shorten(name, 80)),
    };
    let function = project.function_name(hit.at);
    let is_in_handler =
        !hit.tool.is_empty() && hit.steps().all(|step| project.function_name(step.at) == function);
    let within = if function.is_empty() || function == &*hit.tool || is_in_handler {
        String::new()
    } else {
        format!(", in `{}`", shorten(function, 80))
    };
    let others: Vec<_> = tools.iter().filter(|tool| **tool != &*hit.tool).collect();
    let also = if others.is_empty() {
        String::new()
    } else {
        format!("; the same applies to {}", listed(&others, 3))
    };

    let mut flow: Vec<_> = hit
        .steps()
        .map(|step| FlowStep {
            place: project.place(step.at),
            function: project.function_name(step.at).to_owned(),
            what: step.what.clone(),
        })
        .collect();
    flow.reverse();
    let is_sure = !hit.is_unsure && !matches!(hit.sink, Sink::Option { is_dangerous: false } | Sink::Program);
    let finding = rule.finding(project.place(hit.at), format!("{subject} {what}{within}{also}"));
    Some(Finding {
        tool: Some(hit.tool.to_string()).filter(|tool| !tool.is_empty()),
        confidence: if is_sure { Confidence::High } else { Confidence::Medium },
        flow,
        // The tools are part of the fingerprint, so that an exception for one tool does not cover a new one.
        ..finding
            .severity(severity)
            .evidence(format!("{subject} {what}{within}"))
            .basis(Vec::from_iter(tools).join(" "))
    })
}
