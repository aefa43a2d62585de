//! Starts a server in the sandbox of its guard, and says what that sandbox keeps from it.

use mcpwarrant_model::sandbox::SandboxGrant;
use mcpwarrant_model::{Diagnosis, Process};
use mcpwarrant_sandbox::guarded::Refused;

use super::trial::{self, FirstRequest, NEWEST_LEGACY};
use super::{Health, Subject};
use crate::facts::{Facts, guards};
use crate::sandboxing::start::Launch;

const NO_SANDBOX: &str = "S1";
const LACKS_GRANT: &str = "S2";
const FAILS_INSIDE: &str = "S3";

/// `health` is that of the server without a sandbox, if the user let it run so.
pub(super) async fn examine(
    subject: &Subject<'_>,
    process: &Process,
    health: Option<Health>,
    facts: &Facts<'_>,
) -> Health {
    let health = health.transpose()?;
    let (server, setup) = (subject.server, &facts.setup);
    let cannot_start = |why: String| {
        Diagnosis::new(
            NO_SANDBOX,
            "its guard cannot make its sandbox",
            "fix that, or remove its sandbox from the policy and `--sandbox` from its entry",
        )
        .seen(why)
    };
    let (sandbox, table) = server
        .sandbox()
        .zip(guards::table_of(server, setup, subject.host))
        .ok_or_else(|| cannot_start("its policy is not known".to_owned()))?;
    let rule_files = vec![table.policy.clone()];
    let mut launch = Launch::new(server, process.clone(), table, sandbox.profile.clone(), rule_files, setup)
        .map_err(|error| cannot_start(format!("{error:#}")))?;
    let (sandbox, grants) =
        launch.start(subject.timeout).await.map_err(|error| cannot_start(format!("{error:#}")))?;
    let mut seen =
        trial::run(&sandbox.command(), FirstRequest::Initialize(NEWEST_LEGACY), subject.timeout).await;
    if !seen.works() && seen.reply.is_some() {
        seen = trial::run(&sandbox.command(), FirstRequest::Discover, subject.timeout).await;
    }

    let (table, log) = (&launch.table, seen.log());
    let at_start = if seen.works() {
        Vec::new()
    } else {
        [sandbox.take_refused(true), sandbox.refused_in(&log, "", false)].concat()
    };
    let at_start = at_start
        .into_iter()
        .filter_map(|refused| if let Refused::Lacks(grant) = refused { Some(grant) } else { None });
    let mut lacked: Vec<SandboxGrant> =
        grants.waiting.iter().cloned().chain(at_start).chain(table.lacked()).collect();
    lacked.retain(|grant| !grants.in_force.includes(grant));
    lacked.sort();
    lacked.dedup();
    if !lacked.is_empty() {
        let summary = format!(
            "its sandbox does not let it {}",
            Vec::from_iter(lacked.iter().map(ToString::to_string)).join(", ")
        );
        let fix = format!("if it should, run `{}`", table.command_for(&lacked));
        return Err(Diagnosis::new(LACKS_GRANT, summary, fix).widening());
    }
    let backend = sandbox.backend().name();
    match (&seen.tools, health) {
        (Some(Ok(count)), _) if seen.works() => Ok(format!(
            "lists {} in its {backend} sandbox",
            mcpwarrant_document::text::counted(*count, "tool")
        )),
        (_, health) => {
            let (summary, fix) = match health {
                Some(_) => (
                    format!("it works, but not in its {backend} sandbox"),
                    "grant what its error names with `mcpwarrant guard grant`, or remove its sandbox from the policy and `--sandbox` from its entry",
                ),
                None => (
                    format!("it does not work in its {backend} sandbox"),
                    "pass --no-sandbox to learn whether it works with your full rights",
                ),
            };
            Err(Diagnosis::new(FAILS_INSIDE, summary, fix)
                .seen(mcpwarrant_wire::error_line(&log).unwrap_or("it gave no answer")))
        }
    }
}
