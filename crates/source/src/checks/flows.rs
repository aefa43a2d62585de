//! Turns the sinks that `flow` reached into findings. Each tool's flaw gets its own, unless tools share its place.

use std::collections::{BTreeMap, BTreeSet};

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::{Confidence, Finding, FlowStep, RuleInfo, Severity};
use mcpwarrant_redact::secret::name_words;

use crate::flow::{Doubt, Event, Flow, Hit, Options, Origin, Sink};
use crate::library::Offer;
use crate::project::Project;
use crate::{has_word, rules};

/// A hit, with what it amounts to.
struct Flaw<'h, 'a> {
    hit: &'h Hit<'a>,
    offer: Offer,
    /// The name of the tool, the resource or the prompt.
    name: &'a str,
    rule: &'static RuleInfo,
    severity: Severity,
    /// A phrase that says what the value does.
    what: String,
}

impl<'h, 'a> Flaw<'h, 'a> {
    fn new(flow: &Flow<'a>, hit: &'h Hit<'a>, is_read: bool) -> Option<Self> {
        let (offer, name) = hit
            .handler
            .map_or((Offer::AnyTool, ""), |index| (flow.handlers[index].offer, flow.handlers[index].name));
        let words = name_words(name);
        // A file that the tool reads first has to exist, and to have the format that the tool edits.
        let edits_files = is_read
            || words.iter().any(|word| has_word("file files directory", word))
                && words.iter().any(|word| has_word("write edit create move delete append copy", word));
        let (rule, severity, what) = match hit.sink {
            Sink::Shell => (&rules::SHELL, Severity::High, "reaches a shell"),
            Sink::Program => (&rules::SHELL, Severity::Medium, "names a program to run"),
            Sink::Code => (&rules::CODE, Severity::High, "is run as code"),
            Sink::Option(options) => {
                let severity = match options {
                    Options::Dangerous => Severity::High,
                    Options::Unknown => Severity::Medium,
                    Options::Harmless => Severity::Low,
                };
                (&rules::OPTION, severity, "can add options to a command")
            }
            Sink::Sql => (&rules::SQL, Severity::High, "becomes part of an SQL statement"),
            Sink::Query => (&rules::SQL, Severity::High, "becomes part of a query"),
            Sink::Path { is_below: true, .. } => {
                (&rules::PATH, Severity::High, "can lead out of its folder with `..`")
            }
            Sink::Path { writes: true, .. } => (
                &rules::PATH,
                if edits_files { Severity::Medium } else { Severity::High },
                "chooses any path to write to",
            ),
            Sink::Path { .. } => (&rules::PATH, Severity::Medium, "chooses any path to read"),
            Sink::Folder => (&rules::PATH, Severity::Medium, "chooses the folder of a file"),
            Sink::WeakCheck(_) => (&rules::WEAK, Severity::High, "is checked by the start of its text"),
            Sink::Url => (&rules::URL, Severity::Medium, "chooses the host of a request"),
            Sink::Forwarded => (&rules::FORWARDED, Severity::High, "is sent on in another request"),
            Sink::Logged if hit.taint?.origin == Origin::Argument => {
                (&rules::LOGGED, Severity::Low, "goes into a log")
            }
            Sink::Logged => (&rules::LOGGED, Severity::Medium, "goes into a log"),
            Sink::Stdout => return None,
        };
        let weakness =
            if let Sink::WeakCheck(why) = hit.sink { format!(", and {why}") } else { String::new() };
        let doubt = hit.doubt.map_or("", |doubt| match doubt {
            Doubt::UnreadCheck => ", unless a check that could not be verified prevents that",
            Doubt::UnreadSchema => ", unless something enforces a schema that prevents that",
            Doubt::UnknownReader => ", if the program or the page that gets this text runs it",
        });
        let severity = match severity {
            _ if hit.doubt.is_none() => severity,
            Severity::High => Severity::Medium,
            _ => Severity::Low,
        };
        Some(Self { hit, offer, name, rule, severity, what: format!("{what}{weakness}{doubt}") })
    }

    fn subject(&self) -> String {
        let of = match (self.offer, shorten(self.name, 80)) {
            (Offer::AnyOther, _) => " of a resource or a prompt".to_owned(),
            (Offer::Completion, _) => " of a completion".to_owned(),
            _ if self.name.is_empty() => String::new(),
            (Offer::Resource, name) => format!(" of the resource `{name}`"),
            (Offer::Prompt, name) => format!(" of the prompt `{name}`"),
            (_, name) => format!(" of `{name}`"),
        };
        match self.hit.taint.map(|taint| (taint.origin, taint.name())) {
            Some((Origin::Token, _)) => "the caller's token".to_owned(),
            Some((Origin::Headers, _)) if self.hit.sink == Sink::Forwarded => "the caller's token".to_owned(),
            Some((Origin::Headers, _)) => "each header of the caller's".to_owned(),
            Some((Origin::Header, "…")) => "a header of the request".to_owned(),
            Some((Origin::Header, name)) => format!("the request's header `{}`", shorten(name, 80)),
            Some((_, name)) if !name.is_empty() => format!("the argument `{}`{of}", shorten(name, 80)),
            _ => format!("the whole input{of}"),
        }
    }
}

pub(crate) fn findings<'a>(flow: &Flow<'a>) -> Vec<Finding> {
    let mut places = BTreeMap::<_, Vec<Flaw<'_, '_>>>::new();
    // A folder that the caller chooses leads to many files, of which one is enough to show.
    let mut folders = BTreeSet::new();
    let is_news = |hit: &&Hit<'a>| {
        hit.sink != Sink::Folder || folders.insert((hit.handler, hit.taint.map(|taint| taint.parameter())))
    };
    let argument = |hit: &Hit<'a>| (hit.handler, hit.taint.map(|taint| taint.name()));
    let read: BTreeSet<_> = flow
        .hits
        .iter()
        .filter(|hit| matches!(hit.sink, Sink::Path { writes: false, .. }))
        .map(argument)
        .collect();
    for flaw in
        flow.hits.iter().filter(is_news).filter_map(|hit| Flaw::new(flow, hit, read.contains(&argument(hit))))
    {
        places.entry((flaw.rule.id, flaw.hit.at.file, flaw.hit.at.expr.span)).or_default().push(flaw);
    }
    // The places of one function where the same tools have the same kind of flaw are one finding.
    let mut groups = BTreeMap::<_, Vec<Flaw<'_, '_>>>::new();
    for ((rule, file, _), flaws) in places {
        let names: BTreeSet<_> = flaws.iter().map(|flaw| flaw.name).filter(|name| !name.is_empty()).collect();
        let function =
            flaws.first().and_then(|flaw| flow.project.unit(flaw.hit.at).scope_of(flaw.hit.at.expr));
        groups.entry((rule, file, function.map(|scope| scope.name), names)).or_default().extend(flaws);
    }
    groups.into_iter().filter_map(|((.., names), flaws)| finding(flow.project, &flaws, &names)).collect()
}

fn finding<'a>(project: &Project<'a>, group: &[Flaw<'_, 'a>], names: &BTreeSet<&str>) -> Option<Finding> {
    let flaw = group.iter().min_by_key(|flaw| {
        let taint = flaw.hit.taint;
        (
            std::cmp::Reverse(flaw.severity),
            flaw.name.is_empty(),
            matches!(flaw.hit.sink, Sink::Path { writes: false, .. }),
            taint.is_none_or(|taint| taint.subject.is_empty()),
            taint.map(|taint| taint.trail.count),
        )
    })?;
    let (hit, function) = (flaw.hit, project.function_name(flaw.hit.at));
    let is_in_handler =
        !flaw.name.is_empty() && hit.steps().all(|step| project.function_name(step.at) == function);
    let within = match function.is_empty() || function == flaw.name || is_in_handler {
        true => String::new(),
        false => format!(", in `{}`", shorten(function, 80)),
    };
    let others = Vec::from_iter(names.iter().filter(|name| **name != flaw.name));
    let also = if others.is_empty() {
        String::new()
    } else {
        format!("; the same applies to {}", listed(&others, 3))
    };

    let own = hit.taint.map_or("", |taint| taint.name());
    let alike = group.iter().filter(|other| other.name == flaw.name && other.severity == flaw.severity);
    let arguments =
        alike.filter_map(|other| other.hit.taint).filter(|taint| taint.origin == Origin::Argument);
    let arguments =
        BTreeSet::from_iter(arguments.map(|taint| taint.name()).filter(|name| ![own, ""].contains(name)));
    let as_well = match Vec::from_iter(arguments) {
        arguments if arguments.is_empty() => String::new(),
        arguments => format!(" (as well as {})", listed(&arguments, 3)),
    };
    let step = |at, what| FlowStep {
        place: project.place(at),
        function: project.function_name(at).to_owned(),
        what,
    };
    let mut steps = Vec::from_iter(hit.steps().map(|one| step(one.at, told(one.event))));
    steps.reverse();
    steps.push(step(hit.call, arrival(project, hit)));
    let is_sure = hit.doubt.is_none()
        && !matches!(hit.sink, Sink::Option(Options::Unknown | Options::Harmless) | Sink::Program);
    let statement = format!("{} {}{within}", flaw.subject(), flaw.what);
    let finding = flaw
        .rule
        .finding(project.place(hit.at), format!("{}{as_well} {}{within}{also}", flaw.subject(), flaw.what));
    Some(Finding {
        tool: (flaw.offer == Offer::Tool && !flaw.name.is_empty()).then(|| flaw.name.to_owned()),
        confidence: if is_sure { Confidence::High } else { Confidence::Medium },
        flow: steps,
        // The tools are part of the fingerprint, so that an exception for one tool does not cover a new one.
        ..finding
            .severity(flaw.severity)
            .evidence(statement)
            .basis(Vec::from_iter(names.iter().copied()).join(" "))
    })
}

fn told(event: Event<'_>) -> String {
    match event {
        Event::Arrives(Origin::Token) => "the caller's token is read".to_owned(),
        Event::Arrives(Origin::Headers | Origin::Header) => "the request's headers are read".to_owned(),
        Event::Arrives(Origin::Argument) => "the arguments arrive".to_owned(),
        Event::Chosen(name) => format!("the caller chooses `{}`", shorten(name, 80)),
        Event::Stored(name) => format!("it goes into `{}`", shorten(name, 80)),
        Event::Passed(name) => format!("it is passed to `{}`", shorten(name, 80)),
    }
}

/// Says how the value reaches its sink.
fn arrival<'a>(project: &Project<'a>, hit: &Hit<'a>) -> String {
    if hit.sink == Sink::Forwarded && hit.call.expr.call().is_none() {
        return "it is put into a request's `Authorization`".to_owned();
    }
    let callee = hit.call.expr.callee();
    let whole = project.unit(hit.call).source(callee);
    let is_plain = whole.len() < 40 && !whole.contains(['(', '\n', '[', '"', '\'']);
    format!("it reaches `{}`", if is_plain { whole } else { callee.last_name() })
}
