//! Checks for faults that show in a single expression, such as a hardcoded secret or a disabled certificate check.

use mcpwarrant_model::{Confidence, Finding, Severity};
use mcpwarrant_redact::secret::{self, Context, is_secret_name, name_words};

use mcpwarrant_syntax::{Expr, Kind};

use super::code_finding;
use crate::project::{Node, Project, Site};
use crate::{has_word, rules};

/// A key with one of these words in its name is meant to be public.
const PUBLIC: &str = "public publishable anon posthog segment mixpanel amplitude analytics telemetry sentry algolia example sample test dummy fake";

/// Returns each name that `expr` sets, with its value.
fn settings(expr: &Expr) -> impl Iterator<Item = (&str, &Expr)> {
    let assigned = match &expr.kind {
        Kind::Assign { sides, .. } => Some((sides[0].last_name(), &sides[1])),
        _ => None,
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
            has_word("rejectUnauthorized strictSSL check_hostname", key)
                || (has_word("verify verify_ssl", key) && is_client())
        }
        Kind::Bool(true) => has_word("InsecureSkipVerify", key),
        Kind::Number(Some(0)) | Kind::Text(_) => {
            key == "NODE_TLS_REJECT_UNAUTHORIZED" && value.text().is_none_or(|text| text == "0")
        }
        _ => {
            has_word("CERT_NONE DangerousAcceptAnyServerCertificateValidator", value.last_name())
                || value.callee().last_name() == "_create_unverified_context"
        }
    }
}

/// Returns whether the enclosing function or class is named as insecure, which suggests that users opt in to it.
fn is_opt_in<'a>(project: &Project<'a>, at: Site<'a>) -> bool {
    let class = project.unit(at).scope_of(at.expr).and_then(|scope| Some(&*scope.class()?.name));
    class
        .into_iter()
        .chain([project.function_name(at)])
        .map(str::to_lowercase)
        .any(|name| ["ignore", "insecure", "unverified"].iter().any(|word| name.contains(word)))
}

fn tls_finding<'a>(project: &Project<'a>, at: Site<'a>, is_conditional: bool) -> Finding {
    let (what, severity) = match is_conditional || is_opt_in(project, at) {
        true => ("can turn certificate checks off", Severity::Low),
        false => ("turns certificate checks off", Severity::Medium),
    };
    code_finding(&rules::TLS, project, at, what).severity(severity)
}

fn is_whole_environment<'a>(project: &Project<'a>, at: Site<'a>, depth: usize) -> bool {
    let is_it = |expr: &Expr| {
        matches!((expr.owner_name(), expr.last_name()), ("process", "env") | ("os", "environ" | "Environ"))
    };
    // A variable stands for the first value that its function gives it.
    let assigned = |name: &str| {
        let body =
            project.unit(at).scope_of(at.expr).map_or(project.unit(at).root, |scope| &scope.function.body);
        first_value(body, name)
    };
    let plain = at.to(at.expr.name().and_then(assigned).unwrap_or(at.expr));
    let any = |parts: &'a [Expr]| {
        depth > 0 && parts.iter().any(|part| is_whole_environment(project, plain.to(part), depth - 1))
    };
    is_it(at.expr)
        || match &plain.expr.kind {
            Kind::Spread(inner) | Kind::SpreadKeywords(inner) => is_it(inner),
            Kind::Record(_, fields) => any(fields),
            Kind::Call(callee, arguments) => {
                is_it(callee)
                    || (callee.last_name() == "copy" && callee.owner().is_some_and(is_it))
                    || (has_word("dict append assign", callee.last_name()) && any(arguments))
            }
            _ => is_it(plain.expr),
        }
}

fn first_value<'a>(code: &'a Expr, name: &str) -> Option<&'a Expr> {
    let mut found = match &code.kind {
        Kind::Assign { sides, .. } if sides[0].name() == Some(name) => Some(&sides[1]),
        _ => None,
    };
    code.each_child(&mut |child| found = found.or_else(|| first_value(child, name)));
    found
}

fn starts_stdio(transports: &str, callee: &Expr, arguments: &[Expr]) -> bool {
    let is_run = callee.last_name() == "run" && has_word("mcp server app", callee.owner_name());
    let names_stdio = |argument: &Expr| argument.has(&|inner| inner.text() == Some("stdio"));
    has_word(transports, callee.last_name()) || (is_run && arguments.iter().all(names_stdio))
}

fn has_stack_trace(expr: &Expr) -> bool {
    let mut is_found = match expr.last_name() {
        "stack" => expr.owner_name().starts_with('e') || expr.owner_name().ends_with("rror"),
        "Stack" => expr.owner_name() == "debug",
        name => has_word("format_exc format_exception", name),
    };
    if expr.function().is_none() {
        expr.each_child(&mut |child| is_found = is_found || has_stack_trace(child));
    }
    is_found
}

/// Finds the secrets in the strings of `at`. Each comes with the value that must stay out of the report.
fn secrets<'a>(project: &Project<'a>, at: Site<'a>) -> Vec<(Finding, String)> {
    let named = settings(at.expr).filter(|(key, value)| {
        value
            .text()
            .is_some_and(|text| text.len() >= 16 && is_secret_name(key) && text.contains(char::is_numeric))
    });
    let bare = Some(("", at.expr)).filter(|_| {
        at.expr.text().is_some_and(|text| {
            (20..10_000).contains(&text.len()) && text.contains(|c: char| c.is_ascii_digit())
        })
    });
    let each = |(key, value): (&'a str, &'a Expr)| {
        let text = value.text()?;
        let context = if key.is_empty() { Context::Prose } else { Context::Setting(key) };
        let found = secret::find(text, context).into_iter().next()?;
        let is_random = text.contains(|c: char| c.is_ascii_digit())
            && text.contains(char::is_alphabetic)
            && !text.contains([' ', '/', ':']);
        let is_known = found.name.is_none() && found.confidence == Confidence::High;
        let is_public = name_words(key).iter().any(|word| has_word(PUBLIC, word))
            || text.starts_with("phc_")
            || text.starts_with("pk_")
            || text.contains("EXAMPLE")
            || text.contains("sentry.io");
        (if key.is_empty() { is_known } else { !text.contains(' ') && !text.contains("://") })
            .then_some(())?;
        let is_test_or_vendored = is_public || (!key.is_empty() && !is_random);
        // Web pages and apps often publish these kinds of key on purpose.
        let is_often_public = ["Google", "JWT", "JSON Web"].iter().any(|kind| found.kind.contains(kind));
        let severity = if is_known && !is_often_public { Severity::High } else { Severity::Medium };
        let finding = code_finding(&rules::SECRET, project, at.to(value), &format!("holds {}", found.kind))
            .severity(if is_test_or_vendored { Severity::Info } else { severity });
        Some((finding, text.get(found.range)?.to_owned()))
    };
    named.chain(bare).filter_map(each).collect()
}

/// What single expressions show.
pub(crate) struct Hygiene {
    pub findings: Vec<Finding>,
    /// The values of the secrets that were found.
    pub secrets: Vec<String>,
    /// Whether standard output carries the protocol, and nothing is reported yet for printing to it.
    pub guards_stdout: bool,
}

pub(crate) fn printing<'a>(project: &Project<'a>, at: Site<'a>) -> Finding {
    code_finding(&rules::STDOUT, project, at, "prints to standard output, which carries the protocol")
}

pub(crate) fn check(project: &Project<'_>) -> Hygiene {
    let (mut findings, mut values, mut stdio, mut prints, mut is_redirected) =
        (Vec::<Finding>::new(), Vec::new(), Vec::new(), Vec::new(), false);
    let (mut seen, mut environments) = (foldhash::HashSet::default(), Vec::new());
    for Node { at, scope, is_conditional } in project.nodes() {
        for (finding, value) in secrets(project, at) {
            // A public key is still marked as seen, so that its string is not reported later for its format alone.
            if seen.insert(finding.place) && finding.severity > Severity::Info {
                findings.push(finding);
            }
            values.push(value);
        }
        for (key, value) in settings(at.expr) {
            if turns_tls_off(key, value, at.expr) {
                findings.push(tls_finding(project, at.to(value), is_conditional));
            } else if has_word("env Env", key)
                && (at.expr.pairs().next().is_some() || key == "Env")
                && environments.is_empty()
                && is_whole_environment(project, at.to(value), 3)
            {
                environments.push(at.to(value));
            }
            is_redirected |= matches!(&at.expr.kind, Kind::Assign { sides, .. } if has_word("log write stdout", key) && has_word("console stdout sys", sides[0].owner_name()));
        }
        match &at.expr.kind {
            Kind::Return(value)
                if has_stack_trace(value)
                    && (!project.unit(at).language.is_script()
                        || value.has(&|inner| inner.field("content").is_some())) =>
            {
                findings.push(code_finding(&rules::STACK, project, at, "returns a stack trace"));
            }
            Kind::Call(callee, arguments)
                if starts_stdio(project.unit(at).library.stdio_transports, callee, arguments) =>
            {
                stdio.push((at.file, scope))
            }
            Kind::Record(Some(kind), _) if kind.last_name() == "StdioTransport" => {
                stdio.push((at.file, scope))
            }
            Kind::Call(callee, arguments)
                if callee.last_name() == "danger_accept_invalid_certs"
                    && matches!(arguments[..], [Expr { kind: Kind::Bool(true), .. }]) =>
            {
                findings.push(tls_finding(project, at, is_conditional))
            }
            Kind::Call(callee, _) if !is_conditional && at.field("file").is_none() => {
                if let ("console", "log") | ("", "print") | ("fmt", "Println" | "Printf") =
                    (callee.owner_name(), callee.last_name())
                {
                    prints.push((at, scope));
                }
            }
            _ => {}
        }
    }
    findings.extend(environments.first().map(|at| {
        code_finding(&rules::ENVIRONMENT, project, *at, "hands the whole environment to a child process")
    }));
    prints.retain(|(print, scope)| stdio.iter().take(16).any(|start| *start == (print.file, *scope)));
    let uses_stdout = !stdio.is_empty() && !is_redirected;
    findings.extend(prints.first().filter(|_| uses_stdout).map(|(at, _)| printing(project, *at)));
    Hygiene { findings, secrets: values, guards_stdout: uses_stdout && prints.is_empty() }
}
