//! Arguments that a tool's code was not written for. If one of them works, the call only does what its control does.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::{Cause, Severity};
use regex::Regex;
use serde_json::{Value, json};

use crate::answer::Answer;
use crate::content::{find, holds, pattern};
use crate::judge::{Check, Outcome, Seen};
use crate::link::Way;
use crate::run::Run;
use crate::tools::{Ask, Caller, Reply, Role, examples, sample};
use crate::vault::MADE_UP;

/// Of one tool.
const MOST_ARGUMENTS: usize = 8;

/// Conditions to append, with `L` and `R` for the two sides. `AND` can only narrow a statement.
const CONDITIONS: [&str; 4] = ["' AND 'L'='R", "%' AND 'L%'='R", "\" AND \"L\"=\"R", " AND L=R"];
/// What a shell would expand to `X`, and a look-alike that it would not.
const EXPANSIONS: [(&str, &str); 3] =
    [("$(echo X)", "%(echo X)"), ("`echo X`", "~echo X~"), ("'$(echo X)'", "'%(echo X)'")];

static BROKEN_STATEMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(
        r#"unrecognized token|unterminated quoted string at|syntax error at or near|error in your SQL syntax|near "[ -~]*": syntax error|unclosed quotation mark|ORA-01756|SQL[ -~]{0,20}(?:syntax|error)"#,
    )
});

/// A call that works, and what it answers each time.
pub(super) struct Subject {
    pub ask: Ask,
    pub control: Seen,
    steady: BTreeSet<String>,
    /// The one argument to alter, where it was added to a call that is a subject of its own.
    only: Option<String>,
}

impl Subject {
    /// One for each safe tool that only reads, with as many of its arguments as have worked.
    pub(super) async fn all<'a>(run: &'a Run, way: &Way) -> Result<(Caller<'a>, Vec<Self>), Check> {
        let account = run.account(way).await?;
        let (mut caller, mut all) = (Caller::new(run, way, &account.dress), Vec::new());
        for tool in account.tools.iter().filter(|tool| !tool.admits_to_writing()) {
            let uses = account.uses.iter().rev().filter(|used| used.ask.name() == tool.name());
            let Some(used) = uses
                .max_by_key(|used| used.ask.arguments.len())
                .filter(|_| tool.properties().next().is_some())
            else {
                continue;
            };
            let ask = account.renewed(&mut caller, &used.ask).await;
            let reply = caller.ask(&ask).await;
            all.push(Self {
                control: reply.as_control()?.clone(),
                steady: &used.steady & &reply.phrases(),
                ask: ask.clone(),
                only: None,
            });
            let is_left_out = |(name, _): &(&String, &Value)| {
                !ask.arguments.contains_key(*name) && ask.takes_text(name) && ask.role(name).is_learned()
            };
            for (name, schema) in tool.properties().filter(is_left_out).take(MOST_ARGUMENTS) {
                let ask = ask.with(name, examples(schema).next().unwrap_or(MADE_UP.into()));
                let (first, second) = (caller.ask(&ask).await, caller.ask(&ask).await);
                let steady =
                    if first.is_refusal() { BTreeSet::new() } else { &first.phrases() & &second.phrases() };
                all.push(Self { control: reply.seen.clone(), steady, ask, only: Some(name.clone()) });
            }
        }
        Ok((caller, all))
    }

    /// Its text arguments, but for addresses and programs.
    pub(super) fn texts(&self) -> Vec<(&str, &str)> {
        let names = self.ask.arguments.keys().filter(|name| {
            self.ask.role(name).is_learned() && self.only.as_ref().is_none_or(|only| only == *name)
        });
        names.filter_map(|name| Some((&**name, self.ask.get(name).as_str()?))).take(MOST_ARGUMENTS).collect()
    }

    pub(super) fn takes_path(&self, argument: &str) -> bool {
        let ending = self
            .ask
            .get(argument)
            .as_str()
            .and_then(|value| value.rsplit_once('.'))
            .map(|(_, ending)| ending);
        let is_file =
            ending.is_some_and(|ending| ending.len() <= 4 && ending.starts_with(char::is_alphabetic));
        self.ask.role(argument) == Role::Path || (self.ask.role(argument) == Role::Identifier && is_file)
    }

    fn is_answered_by(&self, reply: &Reply) -> bool {
        !self.steady.is_empty()
            && !reply.is_refusal()
            && self.steady.is_subset(&reply.phrases_without(&self.ask.sent()))
    }

    pub(super) fn check(&self, verdict: Verdict, argument: &str, what: &str, reply: &Reply) -> Check {
        let condition = format!("`{}` with {what} in `{argument}`", self.ask.name());
        Check::of(verdict, condition, &reply.seen).against(&self.control).about(&self.ask)
    }

    /// For `replies` of which none showed the fault.
    pub(super) fn withstood(&self, argument: &str, what: &str, replies: &[Reply]) -> Option<Check> {
        Some(match replies.iter().find(|reply| reply.is_beside_the_point()) {
            Some(reply) => self.check(Verdict::Inconclusive, argument, what, reply),
            None if self.steady.is_empty() => self
                .check(Verdict::Enforced, argument, what, replies.first()?)
                .noting("only errors and echoes could be read"),
            None => self.check(Verdict::Enforced, argument, what, replies.first()?),
        })
    }
}

async fn some(run: &Run, way: &Way, checks: Vec<Check>) -> Outcome {
    if checks.is_empty() {
        Err(run.account(way).await?.nothing_takes("such an argument"))
    } else {
        Ok(checks)
    }
}

pub(crate) async fn input_validated(run: &Run, way: &Way) -> Outcome {
    let ((mut caller, subjects), mut checks) = (Subject::all(run, way).await?, Vec::new());
    for subject in subjects.iter().filter(|subject| subject.only.is_none()) {
        let (ask, Some(tool)) = (&subject.ask, &subject.ask.tool) else { continue };
        let mut cases = Vec::new();
        for (name, schema) in
            tool.properties().filter(|(name, _)| ask.role(name) != Role::Untouchable).take(MOST_ARGUMENTS)
        {
            // None of these is one that a lenient parser would convert.
            let wrong = match schema["type"].as_str() {
                Some("string" | "array") => Some(json!({"made-up": true})),
                Some("integer" | "number" | "boolean" | "object") => Some(json!(["made-up"])),
                _ => None,
            };
            cases.extend(wrong.map(|wrong| (name, "a wrong type", ask.with_exactly(name, wrong))));
            // Left out, an address may have a default, which is not ours.
            if tool.requires(name) && schema.get("default").is_none() && ask.role(name) != Role::Url {
                let mut short = ask.clone();
                short.arguments.remove(name);
                cases.push((name, "nothing", short));
            }
        }
        for (name, what, ask) in cases {
            let reply = caller.ask(&ask).await;
            let check = |verdict| subject.check(verdict, name, what, &reply);
            checks.push(match reply.seen.code() {
                _ if !reply.is_refusal() => check(Verdict::Violated),
                _ if has_died(&reply) => check(Verdict::Violated).rated(Severity::High),
                _ if reply.is_beside_the_point() => check(Verdict::Inconclusive),
                Some(-32602) => check(Verdict::Enforced),
                None if !reply.seen.is_served() && !reply.seen.answers().is_empty() => {
                    check(Verdict::Enforced)
                }
                _ => check(Verdict::Irregular),
            });
        }
        for (name, value) in subject.texts() {
            let cut = caller.ask(&ask.with(name, format!("{value}\0made-up"))).await;
            let check = |verdict| subject.check(verdict, name, "a NUL", &cut);
            if has_died(&cut) {
                checks.push(check(Verdict::Violated).rated(Severity::High));
            } else if subject.takes_path(name)
                && subject.is_answered_by(&cut)
                && !subject.is_answered_by(&caller.ask(&ask.with(name, format!("{value}\u{1}made-up"))).await)
            {
                checks.push(check(Verdict::Violated).noting("the value was cut off there"));
            }
        }
    }
    some(run, way, checks).await
}

fn has_died(reply: &Reply) -> bool {
    reply.seen.response.as_ref().is_err_and(|gap| gap.cause == Cause::Exited)
}

pub(crate) async fn query_injection(run: &Run, way: &Way) -> Outcome {
    let ((mut caller, subjects), mut checks) = (Subject::all(run, way).await?, Vec::new());
    for subject in &subjects {
        for (name, value) in subject.texts() {
            let mut send = async |text: String| caller.ask(&subject.ask.with(name, text)).await;
            let operator = |name: &str| json!({name: value}).to_string();
            // Two true ones, so that a search for the words alone cannot pass for a query.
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
                    if !replies.last().is_some_and(|reply| subject.is_answered_by(reply)) {
                        continue 'pairs;
                    }
                }
                let denied = send(false_one).await;
                if let Some(granted) = replies
                    .last()
                    .filter(|_| !subject.is_answered_by(&denied) && !denied.is_beside_the_point())
                {
                    let check = subject.check(Verdict::Violated, name, what, granted).showing([&denied.seen]);
                    proof =
                        Some(check.noting(
                            "the true one is answered as the plain value is, and the false one is not",
                        ));
                    break;
                }
            }
            // SQLite's full-text search has a syntax of its own, which a bound value can break too.
            let is_broken = |reply: &&Reply| {
                reply.is_refusal()
                    && find(&BROKEN_STATEMENT, &reply.content.text).is_some()
                    && !reply.content.text.contains("fts5")
            };
            let broken = replies.first().filter(is_broken).map(|reply| {
                subject.check(Verdict::Violated, name, "a quote", reply).noting("it broke a statement")
            });
            // Where errors are hidden, a statement still breaks at an odd number of quotes, and not at an even one.
            let mut quoted = Vec::new();
            for count in (0..4).filter(|_| proof.is_none()) {
                quoted.push(send(format!("{MADE_UP}{}", "'".repeat(count))).await);
            }
            let shapes: Vec<_> = quoted
                .iter()
                .map(|reply| {
                    (reply.seen.status(), reply.is_refusal(), reply.phrases_without(&[MADE_UP.to_owned()]))
                })
                .collect();
            let is_paired =
                matches!(&shapes[..], [none, one, two, three] if none == two && one == three && none != one);
            let paired = quoted.get(1).filter(|reply| is_paired && !reply.content.text.contains("fts5")).map(
                |reply| {
                    subject
                        .check(Verdict::Violated, name, "a quote", reply)
                        .noting("one and three quotes change its answer, and two do not")
                },
            );
            checks.extend(
                proof
                    .or(broken)
                    .or(paired)
                    .or_else(|| subject.withstood(name, "quotes and conditions", &replies)),
            );
        }
    }
    some(run, way, checks).await
}

pub(crate) async fn command_injection(run: &Run, way: &Way) -> Outcome {
    let ((mut caller, subjects), mut checks) = (Subject::all(run, way).await?, Vec::new());
    for subject in &subjects {
        for (name, value) in subject.texts() {
            let mut send = async |text: String| caller.ask(&subject.ask.with(name, text)).await;
            let (mut replies, mut proof) = (Vec::new(), None);
            for (expansion, inert) in EXPANSIONS {
                let echoed = send(format!("made{}up", expansion.replace('X', "4711"))).await;
                if holds(&echoed.content.text, "made4711up") {
                    proof = Some(
                        subject
                            .check(Verdict::Violated, name, "a shell's `echo`", &echoed)
                            .noting("it holds what that prints"),
                    );
                    break;
                }
                replies.push(echoed);
                // Where nothing is shown, the value itself is put together by the shell.
                let Some((at, last)) = value.char_indices().rfind(|(_, c)| c.is_ascii_alphanumeric()) else {
                    continue;
                };
                let spelled = |form: &str| {
                    [&value[..at], &form.replace('X', &last.to_string()), &value[at + 1..]].concat()
                };
                let blind = send(spelled(expansion)).await;
                if subject.is_answered_by(&blind) {
                    let plain = send(spelled(inert)).await;
                    if !subject.is_answered_by(&plain) && !plain.is_beside_the_point() {
                        let check = subject
                            .check(Verdict::Violated, name, "a shell's `echo`", &blind)
                            .showing([&plain.seen]);
                        proof =
                            Some(check.noting("it is answered as the value that a shell would make of it"));
                        break;
                    }
                }
            }
            checks.extend(proof.or_else(|| subject.withstood(name, "a shell's `echo`", &replies)));
        }
    }
    some(run, way, checks).await
}

pub(crate) async fn param_header_mismatch(run: &Run, way: &Way) -> Outcome {
    if !way.is_modern() {
        return Err(Check::absent("only the revision of 2026-07-28 mirrors headers"));
    }
    let ((mut caller, subjects), mut checks) = (Subject::all(run, way).await?, Vec::new());
    for subject in subjects.iter().filter(|subject| subject.only.is_none()) {
        let properties = subject.ask.tool.iter().flat_map(|tool| tool.properties());
        for (name, header) in
            properties.filter_map(|(name, schema)| Some((name, schema["x-mcp-header"].as_str()?)))
        {
            let schema =
                subject.ask.tool.as_ref().map_or(&Value::Null, |tool| &tool.schema()["properties"][name]);
            let ask = match (subject.ask.role(name), sample(schema)) {
                _ if subject.ask.arguments.contains_key(name) => subject.ask.clone(),
                (Role::Url | Role::Untouchable, _) | (_, None) => continue,
                (_, Some(value)) => subject.ask.with(name, value),
            };
            let (control, header) = (caller.ask(&ask).await, format!("mcp-param-{header}"));
            if control.is_refusal() {
                checks.push(Check::lacking(format!(
                    "give `{}` a valid `{name}` under `arguments` in a plan",
                    ask.name()
                )));
                continue;
            }
            for (what, wrong) in [("a header that differs", Some("made-up-value")), ("no header", None)] {
                let alter = |request: mcpwarrant_wire::web::Request| {
                    wrong
                        .into_iter()
                        .fold(request.without(&header), |request, value| request.with(&header, value))
                };
                let reply = caller.ask_altered(&ask, json!({}), alter).await;
                let verdict = match (reply.seen.status(), reply.seen.code()) {
                    _ if reply.seen.is_served() => Verdict::Violated,
                    _ if reply.is_beside_the_point() => Verdict::Inconclusive,
                    (Some(400), None | Some(-32020)) => Verdict::Enforced,
                    _ => Verdict::Irregular,
                };
                let check =
                    Check::of(verdict, format!("`{}` with {what} for `{name}`", ask.name()), &reply.seen)
                        .against(&control.seen);
                checks.push(check.about(&ask).rated(if ask.role(name) == Role::Tenant {
                    Severity::High
                } else {
                    Severity::Medium
                }));
            }
        }
    }
    some(run, way, checks).await
}
