//! What one place in the code shows by itself: secrets, certificate checks, environments, traces and prints.

use mcpwarrant_model::{Confidence, Finding, Severity};
use mcpwarrant_redact::secret::{self, Context, is_secret_name, name_words};

use super::at_code;
use crate::flow::{Hit, Sink};
use crate::project::{Project, among};
use crate::rules;
use crate::scopes::{At, Node};
use crate::syntax::{Expr, Kind};

const STDIO: &str = "StdioServerTransport serveStdio stdio_server ServeStdio StdioTransport NewStdioServer";
/// A key with such a word in its name is meant to be seen.
const PUBLIC: &str = "public publishable anon posthog segment mixpanel amplitude analytics telemetry sentry algolia example sample test dummy fake";

/// Each name that `expr` gives a value, and that value.
fn settings(expr: &Expr) -> impl Iterator<Item = (&str, &Expr)> {
    let assigned = if let Kind::Assign { sides, .. } = &expr.kind {
        Some((sides[0].last_name(), &sides[1]))
    } else {
        None
    };
    expr.pairs().chain(assigned)
}

fn turns_tls_off(key: &str, value: &Expr, holder: &Expr) -> bool {
    let is_client = || {
        holder.call().is_some_and(|(callee, _)| !callee.last_name().contains("decode"))
            || matches!(holder.kind, Kind::Assign { ref sides, .. } if sides[0].owner().is_some())
    };
    match &value.kind {
        Kind::Bool(false) => {
            among("rejectUnauthorized strictSSL check_hostname", key)
                || (among("verify verify_ssl", key) && is_client())
        }
        Kind::Bool(true) => key == "InsecureSkipVerify",
        Kind::Number | Kind::Text(_) => {
            key == "NODE_TLS_REJECT_UNAUTHORIZED" && value.text().is_none_or(|text| text == "0")
        }
        _ => {
            value.last_name() == "CERT_NONE"
                || value.call().map_or(value, |(callee, _)| callee).last_name()
                    == "_create_unverified_context"
        }
    }
}

/// A function or a class that says it is insecure is there for users who ask for that.
fn is_opt_in<'a>(project: &Project<'a>, at: At<'a>) -> bool {
    let class = project.units[at.file].scopes[at.scope]
        .class
        .and_then(|at| if let Kind::Class(class) = &at.expr.kind { Some(&*class.name) } else { None });
    class
        .into_iter()
        .chain([project.function_name(at)])
        .map(str::to_lowercase)
        .any(|name| ["ignore", "insecure", "unverified"].iter().any(|word| name.contains(word)))
}

fn is_whole_environment<'a>(project: &Project<'a>, at: At<'a>, depth: usize) -> bool {
    let is_it = |expr: &Expr| {
        matches!(
            (expr.owner().map(Expr::last_name), expr.last_name()),
            (Some("process"), "env") | (Some("os"), "environ" | "Environ")
        )
    };
    let plain = project.plain(at);
    let any = |parts: &'a [Expr]| {
        depth > 0 && parts.iter().any(|part| is_whole_environment(project, plain.to(part), depth - 1))
    };
    is_it(at.expr)
        || match &plain.expr.kind {
            Kind::Spread(inner) => is_it(inner),
            Kind::Record(_, fields) => any(fields),
            Kind::Call(callee, arguments) => {
                is_it(callee)
                    || (callee.last_name() == "copy" && callee.owner().is_some_and(is_it))
                    || (among("dict append assign", callee.last_name()) && any(arguments))
            }
            _ => false,
        }
}

fn holds_a_trace(expr: &Expr) -> bool {
    let mut is_found = match expr.last_name() {
        "stack" => expr
            .owner()
            .is_some_and(|error| error.last_name().starts_with('e') || error.last_name().ends_with("rror")),
        name => {
            among("format_exc format_exception", name)
                || (name == "Stack" && expr.owner().is_some_and(|owner| owner.last_name() == "debug"))
        }
    };
    if expr.function().is_none() {
        expr.each_child(&mut |child| is_found = is_found || holds_a_trace(child));
    }
    is_found
}

/// The secrets among the texts of `at`, each with the value that must stay out of the report.
fn secrets<'a>(project: &Project<'a>, at: At<'a>) -> Vec<(Finding, String)> {
    let named = settings(at.expr).filter(|(key, value)| {
        value.text().is_some_and(|text| text.len() >= 16)
            && is_secret_name(key)
            && value.text().is_some_and(|text| text.contains(char::is_numeric))
    });
    let bare = Some(("", at.expr)).filter(|_| {
        at.expr.text().is_some_and(|text| {
            (20..10_000).contains(&text.len()) && text.contains(|c: char| c.is_ascii_digit())
        })
    });
    let each = |(key, value): (&'a str, &'a Expr)| {
        let text = value.text()?;
        let found = secret::find(text, if key.is_empty() { Context::Prose } else { Context::Setting(key) })
            .into_iter()
            .next()?;
        let is_random = |text: &str| {
            text.contains(|c: char| c.is_ascii_digit())
                && text.contains(char::is_alphabetic)
                && !text.contains([' ', '/', ':'])
        };
        let is_known = found.name.is_none() && found.confidence == Confidence::High;
        let is_public = name_words(key).iter().any(|word| among(PUBLIC, word))
            || text.starts_with("phc_")
            || text.starts_with("pk_")
            || text.contains("EXAMPLE")
            || text.contains("sentry.io");
        (if key.is_empty() { is_known } else { !text.contains(' ') && !text.contains("://") })
            .then_some(())?;
        let is_quiet = is_public || (!key.is_empty() && !is_random(text));
        // Browsers and apps carry these in the open.
        let severity = if is_known
            && !found.kind.contains("Google")
            && !found.kind.contains("JWT")
            && !found.kind.contains("JSON Web")
        {
            Severity::High
        } else {
            Severity::Medium
        };
        let finding = at_code(&rules::SECRET, project, at.to(value), &format!("holds {}", found.kind))
            .severity(if is_quiet { Severity::Info } else { severity });
        Some((finding, text.get(found.range)?.to_owned()))
    };
    named.chain(bare).filter_map(each).collect()
}

/// Also returns the secrets that were found.
pub(crate) fn findings<'a>(project: &Project<'a>, hits: &[Hit<'a>]) -> (Vec<Finding>, Vec<String>) {
    let (mut findings, mut values, mut stdio, mut prints, mut is_redirected) =
        (Vec::<Finding>::new(), Vec::new(), Vec::new(), Vec::new(), false);
    let (mut seen, mut environments) = (foldhash::HashSet::default(), Vec::new());
    for Node { at, is_conditional } in project.units.iter().flat_map(|unit| &unit.nodes).copied() {
        for (finding, value) in secrets(project, at) {
            // A public key is not reported, and not again for its shape.
            findings.extend(
                Some(finding)
                    .filter(|finding| seen.insert(finding.place) && finding.severity > Severity::Info),
            );
            values.push(value);
        }
        for (key, value) in settings(at.expr) {
            if turns_tls_off(key, value, at.expr) {
                let is_conditional = is_conditional || is_opt_in(project, at);
                let finding = at_code(
                    &rules::TLS,
                    project,
                    at.to(value),
                    if is_conditional {
                        "can turn certificate checks off"
                    } else {
                        "turns certificate checks off"
                    },
                );
                findings.push(finding.severity(if is_conditional {
                    Severity::Low
                } else {
                    Severity::Medium
                }));
            } else if among("env Env", key)
                && (at.expr.pairs().next().is_some() || key == "Env")
                && is_whole_environment(project, at.to(value), 3)
            {
                environments.push(at.to(value));
            }
            is_redirected |= matches!(&at.expr.kind, Kind::Assign { sides, .. } if among("log write stdout", key) && sides[0].owner().is_some_and(|owner| among("console stdout sys", owner.last_name())));
        }
        let name = at.expr.call().map_or(at.expr, |(callee, _)| callee).last_name();
        match &at.expr.kind {
            Kind::Return(value)
                if holds_a_trace(value)
                    && (!project.language(at).is_script()
                        || value.has(&|inner| inner.field("content").is_some())) =>
            {
                findings.push(at_code(&rules::STACK, project, at, "returns a stack trace"));
            }
            Kind::Call(callee, arguments)
                if among(STDIO, name)
                    || (name == "run"
                        && callee
                            .owner()
                            .is_some_and(|server| among("mcp server app", server.last_name()))
                        && arguments
                            .iter()
                            .all(|argument| argument.has(&|inner| inner.text() == Some("stdio")))) =>
            {
                stdio.push(at)
            }
            Kind::Record(Some(kind), _) if kind.last_name() == "StdioTransport" => stdio.push(at),
            Kind::Call(callee, _) if !is_conditional && at.field("file").is_none() => {
                let holder = callee.owner().map_or("", Expr::last_name);
                prints.extend(
                    matches!(
                        (holder, name),
                        ("console", "log") | ("", "print") | ("fmt", "Println" | "Printf")
                    )
                    .then_some(at),
                );
            }
            _ => {}
        }
    }
    findings.extend(environments.first().map(|at| {
        at_code(&rules::ENVIRONMENT, project, *at, "hands the whole environment to a child process")
    }));
    prints.retain(|print| {
        stdio.iter().take(16).any(|start| (start.file, start.scope) == (print.file, print.scope))
    });
    prints.extend(hits.iter().filter(|hit| hit.sink == Sink::Stdout).map(|hit| hit.at));
    findings.extend(prints.first().filter(|_| !stdio.is_empty() && !is_redirected).map(|at| {
        at_code(&rules::STDOUT, project, *at, "prints to standard output, which carries the protocol")
    }));
    (findings, values)
}
