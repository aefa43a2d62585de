//! Sends safe tools arguments that their code may not expect: wrong types, SQL and shell syntax.
//!
//! The payloads are harmless. At worst one repeats the normal call, or echoes a number.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::{Cause, Severity};
use mcpwarrant_wire::web::Request;
use regex::Regex;
use serde_json::{Value, json};

use super::unless_empty;
use crate::answer::Answer;
use crate::content::{find, holds, pattern};
use crate::context::Context;
use crate::judge::{Check, ExchangeRef, ProbeResult};
use crate::secrets::MADE_UP;
use crate::tools::{Caller, Reply, Role, ToolCall, examples, has_file_extension, sample};

/// How many arguments of one tool are tried.
const MAX_ARGUMENTS: usize = 8;

/// Conditions to append, with `L` and `R` for the two sides. `AND` can only narrow a statement.
const CONDITIONS: [&str; 4] = ["' AND 'L'='R", "%' AND 'L%'='R", "\" AND \"L\"=\"R", " AND L=R"];
/// Pairs of a text that a shell expands to `X`, and a look-alike that it does not expand.
const EXPANSIONS: [(&str, &str); 3] =
    [("$(echo X)", "%(echo X)"), ("`echo X`", "~echo X~"), ("'$(echo X)'", "'%(echo X)'")];

static SQL_ERROR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(
        r#"unrecognized token|unterminated quoted string at|syntax error at or near|error in your SQL syntax|near "[ -~]*": syntax error|unclosed quotation mark|ORA-01756|SQL[ -~]{0,20}(?:syntax|error)"#,
    )
});

/// A working call whose arguments are altered, with what it normally answers.
pub(super) struct Baseline {
    pub call: ToolCall,
    pub control: ExchangeRef,
    stable: BTreeSet<String>,
    /// If set, this optional argument was added to another baseline, and is the only one to alter.
    only: Option<String>,
}

impl Baseline {
    /// Makes a baseline for each safe tool that only reads, with as many of its arguments as have worked.
    pub(super) async fn all<'a>(cx: Context<'a>) -> Result<(Caller<'a>, Vec<Self>), Check> {
        let account = cx.account().await?;
        let (mut caller, mut all) = (cx.caller(&account.defaults), Vec::new());
        for tool in account.tools.iter().filter(|tool| !tool.says_it_writes()) {
            let working_calls =
                account.working_calls.iter().rev().filter(|working| working.call.name() == tool.name());
            let fullest = working_calls.max_by_key(|working| working.call.arguments.len());
            let Some(working) = fullest.filter(|_| tool.properties().next().is_some()) else { continue };
            let call = account.renewed(&mut caller, &working.call).await;
            let reply = caller.send(&call).await;
            let (control, stable) = (reply.as_control()?.clone(), &working.stable & &reply.phrases());
            all.push(Self { control, stable, call: call.clone(), only: None });
            let is_left_out = |(name, _): &(&String, &Value)| {
                !call.arguments.contains_key(*name) && call.takes_text(name) && call.role(name).is_learned()
            };
            for (name, schema) in tool.properties().filter(is_left_out).take(MAX_ARGUMENTS) {
                let call = call.with(name, examples(schema).next().unwrap_or(MADE_UP.into()));
                let (first, second) = (caller.send(&call).await, caller.send(&call).await);
                let stable =
                    if first.is_refusal() { BTreeSet::new() } else { &first.phrases() & &second.phrases() };
                all.push(Self { control: reply.exchange.clone(), stable, call, only: Some(name.clone()) });
            }
        }
        Ok((caller, all))
    }

    /// Returns the names and values of its text arguments, except addresses and programs.
    pub(super) fn texts(&self) -> Vec<(&str, &str)> {
        let names = self.call.arguments.keys().filter(|name| {
            self.call.role(name).is_learned() && self.only.as_ref().is_none_or(|only| only == *name)
        });
        names.filter_map(|name| Some((&**name, self.call.get(name).as_str()?))).take(MAX_ARGUMENTS).collect()
    }

    pub(super) fn takes_path(&self, argument: &str) -> bool {
        let is_file = self.call.get(argument).as_str().is_some_and(has_file_extension);
        self.call.role(argument) == Role::Path || (self.call.role(argument) == Role::Identifier && is_file)
    }

    fn is_answered_by(&self, reply: &Reply) -> bool {
        !self.stable.is_empty()
            && !reply.is_refusal()
            && self.stable.is_subset(&reply.phrases_without(&self.call.sent()))
    }

    pub(super) fn check(&self, verdict: Verdict, argument: &str, what: &str, reply: &Reply) -> Check {
        let condition = format!("`{}` with {what} in `{argument}`", self.call.name());
        Check::of(verdict, condition, &reply.exchange).against(&self.control).about(self.call.tool_name())
    }

    /// Makes the check for an argument when none of the `replies` showed the fault.
    pub(super) fn no_violation(&self, argument: &str, what: &str, replies: &[Reply]) -> Option<Check> {
        Some(match replies.iter().find(|reply| reply.is_inconclusive()) {
            Some(reply) => self.check(Verdict::Inconclusive, argument, what, reply),
            None if self.stable.is_empty() => self
                .check(Verdict::Enforced, argument, what, replies.first()?)
                .noting("only errors and echoes could be read"),
            None => self.check(Verdict::Enforced, argument, what, replies.first()?),
        })
    }
}

async fn unless_no_arguments(cx: Context<'_>, checks: Vec<Check>) -> ProbeResult {
    unless_empty(checks, cx.account().await?.nothing_takes("such an argument"))
}

pub(crate) async fn input_validated(cx: Context<'_>) -> ProbeResult {
    let ((mut caller, baselines), mut checks) = (Baseline::all(cx).await?, Vec::new());
    for baseline in baselines.iter().filter(|baseline| baseline.only.is_none()) {
        let (call, Some(tool)) = (&baseline.call, &baseline.call.tool) else { continue };
        let mut cases = Vec::new();
        for (name, schema) in
            tool.properties().filter(|(name, _)| call.role(name) != Role::HostOrCode).take(MAX_ARGUMENTS)
        {
            // None of these is one that a lenient parser would convert.
            let wrong = match schema["type"].as_str() {
                Some("string" | "array") => Some(json!({"made-up": true})),
                Some("integer" | "number" | "boolean" | "object") => Some(json!(["made-up"])),
                _ => None,
            };
            cases.extend(wrong.map(|wrong| (name, "a wrong type", call.with_exactly(name, wrong))));
            // A URL is never left out, because its default would be a host that is not ours.
            if tool.requires(name) && schema.get("default").is_none() && call.role(name) != Role::Url {
                let mut short = call.clone();
                short.arguments.remove(name);
                cases.push((name, "nothing", short));
            }
        }
        for (name, what, call) in cases {
            let reply = caller.send(&call).await;
            let check = |verdict| baseline.check(verdict, name, what, &reply);
            checks.push(match reply.exchange.code() {
                _ if !reply.is_refusal() => check(Verdict::Violated),
                _ if has_died(&reply) => check(Verdict::Violated).rated(Severity::High),
                _ if reply.is_inconclusive() => check(Verdict::Inconclusive),
                Some(-32602) => check(Verdict::Enforced),
                None if !reply.exchange.is_served() && !reply.exchange.answers().is_empty() => {
                    check(Verdict::Enforced)
                }
                _ => check(Verdict::Irregular),
            });
        }
        for (name, value) in baseline.texts() {
            let cut = caller.send(&call.with(name, format!("{value}\0made-up"))).await;
            let check = |verdict| baseline.check(verdict, name, "a NUL", &cut);
            if has_died(&cut) {
                checks.push(check(Verdict::Violated).rated(Severity::High));
            } else if baseline.takes_path(name)
                && baseline.is_answered_by(&cut)
                && !baseline
                    .is_answered_by(&caller.send(&call.with(name, format!("{value}\u{1}made-up"))).await)
            {
                checks.push(check(Verdict::Violated).noting("the value was cut off there"));
            }
        }
    }
    unless_no_arguments(cx, checks).await
}

fn has_died(reply: &Reply) -> bool {
    reply.exchange.response.as_ref().is_err_and(|gap| gap.cause == Cause::Exited)
}

pub(crate) async fn query_injection(cx: Context<'_>) -> ProbeResult {
    let ((mut caller, baselines), mut checks) = (Baseline::all(cx).await?, Vec::new());
    for baseline in &baselines {
        for (name, value) in baseline.texts() {
            let mut send = async |text: String| caller.send(&baseline.call.with(name, text)).await;
            let operator = |name: &str| json!({name: value}).to_string();
            // Two true conditions are sent, so that a text search that happens to match one is not mistaken for SQL.
            let pairs = CONDITIONS.map(|condition| {
                let with =
                    |left, right| format!("{value}{}", condition.replace('L', left).replace('R', right));
                ("a true and a false condition", vec![with("7", "7"), with("8", "8")], with("7", "8"))
            });
            let (mut replies, mut proof) = (vec![send(format!("{value}'")).await], None);
            'pairs: for (what, true_ones, false_one) in pairs.into_iter().chain([
                ("a JSON operator", vec![operator("$eq")], operator("%eq")),
                ("a comment", vec![format!("{value}/*made-up*/")], format!("{value}/+made-up+/")),
            ]) {
                for text in true_ones {
                    replies.push(send(text).await);
                    if !replies.last().is_some_and(|reply| baseline.is_answered_by(reply)) {
                        continue 'pairs;
                    }
                }
                let denied = send(false_one).await;
                if let Some(granted) =
                    replies.last().filter(|_| !baseline.is_answered_by(&denied) && !denied.is_inconclusive())
                {
                    let check =
                        baseline.check(Verdict::Violated, name, what, granted).showing([&denied.exchange]);
                    let note = "the true one is answered as the plain value is, and the false one is not";
                    proof = Some(check.noting(note));
                    break;
                }
            }
            // SQLite's full-text search has a syntax of its own, which a bound value can break too.
            let is_broken = |reply: &&Reply| {
                reply.is_refusal()
                    && find(&SQL_ERROR, &reply.content.text).is_some()
                    && !reply.content.text.contains("fts5")
            };
            let broken = replies.first().filter(is_broken).map(|reply| {
                baseline.check(Verdict::Violated, name, "a quote", reply).noting("it broke a statement")
            });
            // Where errors are hidden, a statement still breaks at an odd number of quotes, and not at an even one.
            let mut quoted = Vec::new();
            for count in (0..4).filter(|_| proof.is_none()) {
                quoted.push(send(format!("{MADE_UP}{}", "'".repeat(count))).await);
            }
            let echo = [MADE_UP.to_owned()];
            let shape =
                |reply: &Reply| (reply.exchange.status(), reply.is_refusal(), reply.phrases_without(&echo));
            let shapes: Vec<_> = quoted.iter().map(shape).collect();
            let is_paired =
                matches!(&shapes[..], [none, one, two, three] if none == two && one == three && none != one);
            let odd = quoted.get(1).filter(|reply| is_paired && !reply.content.text.contains("fts5"));
            let note = "one and three quotes change its answer, and two do not";
            let paired =
                odd.map(|reply| baseline.check(Verdict::Violated, name, "a quote", reply).noting(note));
            let violation = proof.or(broken).or(paired);
            checks
                .extend(violation.or_else(|| baseline.no_violation(name, "quotes and conditions", &replies)));
        }
    }
    unless_no_arguments(cx, checks).await
}

pub(crate) async fn command_injection(cx: Context<'_>) -> ProbeResult {
    let ((mut caller, baselines), mut checks) = (Baseline::all(cx).await?, Vec::new());
    for baseline in &baselines {
        for (name, value) in baseline.texts() {
            let mut send = async |text: String| caller.send(&baseline.call.with(name, text)).await;
            let violation =
                |reply: &Reply| baseline.check(Verdict::Violated, name, "a shell's `echo`", reply);
            let (mut replies, mut proof) = (Vec::new(), None);
            for (expansion, inert) in EXPANSIONS {
                let echoed = send(format!("made{}up", expansion.replace('X', "4711"))).await;
                if holds(&echoed.content.text, "made4711up") {
                    proof = Some(violation(&echoed).noting("it holds what that prints"));
                    break;
                }
                replies.push(echoed);
                // If the output is not shown, we make the shell spell the value's last character, and compare the
                // answers.
                let Some((at, last)) = value.char_indices().rfind(|(_, c)| c.is_ascii_alphanumeric()) else {
                    continue;
                };
                let spelled = |form: &str| {
                    [&value[..at], &form.replace('X', &last.to_string()), &value[at + 1..]].concat()
                };
                let blind = send(spelled(expansion)).await;
                if baseline.is_answered_by(&blind) {
                    let plain = send(spelled(inert)).await;
                    if !baseline.is_answered_by(&plain) && !plain.is_inconclusive() {
                        let check = violation(&blind).showing([&plain.exchange]);
                        proof =
                            Some(check.noting("it is answered as the value that a shell would make of it"));
                        break;
                    }
                }
            }
            checks.extend(proof.or_else(|| baseline.no_violation(name, "a shell's `echo`", &replies)));
        }
    }
    unless_no_arguments(cx, checks).await
}

pub(crate) async fn param_header_mismatch(cx: Context<'_>) -> ProbeResult {
    let ((mut caller, baselines), mut checks) = (Baseline::all(cx).await?, Vec::new());
    for baseline in baselines.iter().filter(|baseline| baseline.only.is_none()) {
        let properties = baseline.call.tool.iter().flat_map(|tool| tool.properties());
        for (name, schema) in properties {
            let Some(header) = schema["x-mcp-header"].as_str() else { continue };
            let call = match (baseline.call.role(name), sample(schema)) {
                _ if baseline.call.arguments.contains_key(name) => baseline.call.clone(),
                (Role::Url | Role::HostOrCode, _) | (_, None) => continue,
                (_, Some(value)) => baseline.call.with(name, value),
            };
            let (control, header) = (caller.send(&call).await, format!("mcp-param-{header}"));
            if control.is_refusal() {
                let advice = format!("give `{}` a valid `{name}` under `arguments` in a plan", call.name());
                checks.push(Check::not_tested(advice));
                continue;
            }
            for (what, wrong) in [("a header that differs", Some("made-up-value")), ("no header", None)] {
                let alter = |request: Request| match wrong {
                    Some(value) => request.with(&header, value),
                    None => request.without(&header),
                };
                let reply = caller.send_altered(&call, json!({}), alter).await;
                let verdict = match (reply.exchange.status(), reply.exchange.code()) {
                    _ if reply.exchange.is_served() => Verdict::Violated,
                    _ if reply.is_inconclusive() => Verdict::Inconclusive,
                    (Some(400), None | Some(-32020)) => Verdict::Enforced,
                    _ => Verdict::Irregular,
                };
                let condition = format!("`{}` with {what} for `{name}`", call.name());
                let severity =
                    if call.role(name) == Role::Tenant { Severity::High } else { Severity::Medium };
                let check = Check::of(verdict, condition, &reply.exchange).against(&control.exchange);
                checks.push(check.about(call.tool_name()).rated(severity));
            }
        }
    }
    unless_no_arguments(cx, checks).await
}
