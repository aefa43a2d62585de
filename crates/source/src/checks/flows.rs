//! Turns what the interpreter hit into findings: one for each kind in each function.

use std::collections::{BTreeMap, BTreeSet};

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::{Confidence, Finding, FlowStep, RuleInfo, Severity};
use mcpwarrant_redact::secret::name_words;

use crate::flow::{Hit, Origin, Sink};
use crate::project::{Project, among};
use crate::rules;

/// The rule, the severity, and what the argument does.
fn judged(hit: &Hit<'_>) -> (&'static RuleInfo, Severity, String) {
    let words = name_words(&hit.tool);
    let edits_files = words.iter().any(|word| among("file files directory", word))
        && words.iter().any(|word| among("write edit create move delete append copy", word));
    let (rule, severity, what) = match hit.sink {
        Sink::Shell => (&rules::SHELL, Severity::High, "reaches a shell"),
        Sink::Program => (&rules::SHELL, Severity::Medium, "names a program to run"),
        Sink::Code => (&rules::CODE, Severity::High, "is run as code"),
        Sink::Option { is_potent } => (
            &rules::OPTION,
            if is_potent { Severity::High } else { Severity::Low },
            "can add options to a command",
        ),
        Sink::Sql => (&rules::SQL, Severity::High, "becomes part of an SQL statement"),
        Sink::Path { is_below: true, .. } => {
            (&rules::PATH, Severity::High, "can lead out of its folder with `..`")
        }
        Sink::Path { writes: true, .. } => (
            &rules::PATH,
            if edits_files { Severity::Medium } else { Severity::High },
            "chooses any path to write to",
        ),
        Sink::Path { .. } => (&rules::PATH, Severity::Medium, "chooses any path to read"),
        Sink::WeakCheck(why) => {
            return (&rules::WEAK, Severity::High, format!("is checked by the start of its text, and {why}"));
        }
        Sink::Url => (&rules::URL, Severity::Medium, "chooses the host of a request"),
        Sink::Forwarded => (&rules::FORWARDED, Severity::High, "is sent on in another request"),
        Sink::Logged(Origin::Argument) => (&rules::LOGGED, Severity::Low, "goes into a log"),
        Sink::Logged(_) => (&rules::LOGGED, Severity::Medium, "goes into a log"),
        Sink::Stdout => (&rules::STDOUT, Severity::Low, ""),
    };
    match hit.is_unsure && severity > Severity::Medium {
        true => (
            rule,
            Severity::Medium,
            format!("{what}, unless its schema, which is made at run time, prevents that"),
        ),
        false => (rule, severity, what.to_owned()),
    }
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
        groups.entry((judged(hit).0.id, hit.at.file, function, place)).or_default().push(hit);
    }
    groups.values().filter_map(|group| finding(project, group)).collect()
}

fn finding<'a>(project: &Project<'a>, group: &[&Hit<'a>]) -> Option<Finding> {
    let length =
        |hit: &Hit<'a>| std::iter::successors(hit.trail.as_deref(), |step| step.before.as_deref()).count();
    let hit = group.iter().min_by_key(|hit| {
        (std::cmp::Reverse(judged(hit).1), hit.tool.is_empty(), hit.argument.is_empty(), length(hit))
    })?;
    let (rule, severity, what) = judged(hit);
    let tools = Vec::from_iter(
        group.iter().map(|hit| &*hit.tool).filter(|tool| !tool.is_empty()).collect::<BTreeSet<_>>(),
    );
    let of_tool =
        if hit.tool.is_empty() { String::new() } else { format!(" of `{}`", shorten(&hit.tool, 80)) };
    let subject = match (hit.sink, &*hit.argument) {
        (Sink::Forwarded | Sink::Logged(Origin::Token), _) => "the caller's token".to_owned(),
        (Sink::Logged(Origin::Headers), _) => "each header of the caller's".to_owned(),
        (_, "") => format!("the whole input{of_tool}"),
        (_, name) => format!("the argument `{}`{of_tool}", shorten(name, 80)),
    };
    let function = project.function_name(hit.at);
    let is_in_handler = !hit.tool.is_empty()
        && std::iter::successors(hit.trail.as_deref(), |step| step.before.as_deref())
            .all(|step| project.function_name(step.at) == function);
    let within = if function.is_empty() || function == &*hit.tool || is_in_handler {
        String::new()
    } else {
        format!(", in `{}`", shorten(function, 80))
    };
    let others: Vec<_> = tools.iter().filter(|tool| **tool != &*hit.tool).collect();
    let also =
        if others.is_empty() { String::new() } else { format!("; so does one of {}", listed(&others, 3)) };

    let steps = std::iter::successors(hit.trail.as_deref(), |step| step.before.as_deref());
    let mut flow: Vec<_> = steps
        .map(|step| FlowStep {
            place: project.place(step.at),
            function: project.function_name(step.at).to_owned(),
            what: step.what.clone(),
        })
        .collect();
    flow.reverse();
    let is_sure = !hit.is_unsure && !matches!(hit.sink, Sink::Option { is_potent: false } | Sink::Program);
    let finding = rule.finding(project.place(hit.at), format!("{subject} {what}{within}{also}"));
    Some(Finding {
        tool: Some(hit.tool.to_string()).filter(|tool| !tool.is_empty()),
        confidence: if is_sure { Confidence::High } else { Confidence::Medium },
        flow,
        // An exception for one tool must not cover the next.
        ..finding.severity(severity).evidence(format!("{subject} {what}{within}")).basis(tools.join(" "))
    })
}
