//! `guard hook` reads one event of a client's hook on stdin, and answers in that client's dialect.
//!
//! Clients run a call if its hook crashes or takes too long. So any failure before a call ends in a denial.

use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::limits;
use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_guard::disk::audit::Log;
use mcpwarrant_guard::hook::{Event, Hook, Reply, Rules};
use mcpwarrant_guard::proxy::Recorder;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::{Finding, GapKind, RuleId};

use super::rule_files::{HookPolicy, RuleFile, is_shared};
use super::{Shared, hook_files};
use crate::facts::{Facts, pins};
use crate::files::shown;
use crate::judge::{MustBePinned, judge};
use crate::records::LoadedLockfile;
use crate::selection::{Choice, Owner, Selection};
use crate::{flags, output, records, terminal};

/// This is shorter than the limit that `guard install` gives the client.
const TIMEOUT: Duration = Duration::from_secs(20);
/// This is as much as the main thread has on most systems.
const STACK_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The client in whose file this hook is set up [default: told from the event]
    #[arg(long, value_name = "ID", value_parser = hook_files::client_ids())]
    client: Option<String>,

    /// Use this policy [default: mcpwarrant.toml at the top of the project, or in your home folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Ignore the policy
    #[arg(long, conflicts_with = "policy")]
    no_policy: bool,

    /// The folder with your own approvals [default: mcpwarrant in XDG_CONFIG_HOME or ~/.config]
    #[arg(long, value_name = "FOLDER")]
    config_dir: Option<PathBuf>,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(arguments: Arguments, mut host: Host) -> Result<Outcome> {
    ensure!(
        !std::io::stdin().is_terminal(),
        "a client runs this command, with an event on stdin; `mcpwarrant guard install` sets that up"
    );
    host.config_dir = arguments.config_dir.as_ref().map(|folder| host.absolute(folder));
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(limits::BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read the event")?;
    ensure!(bytes.len() <= limits::BYTES, "the event is larger than the limit of {}", limits::BYTES_NAME);
    let event = Event::parse(&mcpwarrant_document::text_of(&bytes), arguments.client.as_deref())
        .map_err(|why| anyhow!(why))?;

    let (event, (sender, receiver), may_block) =
        (Arc::new(event), mpsc::channel(), !arguments.shared.monitor);
    let own = event.clone();
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || sender.send(answer(&own, &arguments, host)))?;
    let outcome =
        receiver.recv_timeout(TIMEOUT).unwrap_or_else(|_| Err(anyhow!("it crashed or ran out of time")));
    let reply = match outcome {
        Ok(reply) => reply,
        Err(error) => {
            let cause = output::clean(&format!("mcpwarrant: the guard's hook failed: {error:#}"));
            if !(event.is_before_tool() && may_block) {
                // Exit code 2 would block the user's prompt.
                terminal::tell(&cause);
                return Ok(Outcome::Failed);
            }
            event.dialect.deny(&format!("{cause}. The call is refused until the user has fixed that."))
        }
    };
    let _ = std::io::stdout().write_all(reply.stdout.as_bytes()).and_then(|()| std::io::stdout().flush());
    if !reply.stderr.is_empty() {
        terminal::tell(&reply.stderr);
    }
    Ok(if reply.is_denial { Outcome::Incomplete } else { Outcome::Passed })
}

fn answer(event: &Event, arguments: &Arguments, mut host: Host) -> Result<Reply> {
    let shared = &arguments.shared;
    let choice = flags::selection::policy(
        arguments.policy.as_ref().map(|path| host.absolute(path)),
        arguments.no_policy,
    );
    let log = shared.log_path(&host)?;
    host.cwd = event.folder().map_or(host.cwd.clone(), |folder| host.absolute(Path::new(folder)));
    let own_files =
        if let Choice::Named(path) = &choice { vec![path.clone(), log.clone()] } else { vec![log.clone()] };
    let around = shared.surroundings(own_files, &host)?;
    let (state, agent) = (around.state.clone(), around.agent.clone());
    let hook = Hook::enter(event, around).map_err(|why| anyhow!(why))?;
    if event.is_before_tool() {
        hook_files::note_fired(&state, event.dialect.client(), hook.project());
    }

    let mut policy = HookPolicy::default();
    match &choice {
        Choice::None => {}
        Choice::Named(path) => {
            ensure!(path.exists(), "the policy {} is missing", path.display());
            policy = policy.followed_by(&RuleFile::new(path, &state), true, &host)?;
        }
        Choice::Nearest => {
            let in_project = Some(hook.project()).filter(|project| Some(*project) != host.home.as_deref());
            for folder in host.home.as_deref().into_iter().chain(in_project) {
                let file = RuleFile::new(&folder.join(records::POLICY), &state);
                let is_users = Some(folder) != in_project || !file.path.exists() || !is_shared(folder);
                policy = policy.followed_by(&file, is_users, &host)?;
            }
        }
    }
    let rules = Rules {
        policy: policy.accepted,
        unconfirmed: policy.unconfirmed,
        policy_folder: policy.folder,
        home: host.home.clone(),
        is_monitoring: shared.monitor,
        logs_arguments: shared.log_arguments,
        registered_for: arguments.client.clone().unwrap_or_default(),
    };
    let journal = || {
        let opened = Log::open(&log, &agent)
            .map_err(|error| format!("cannot write the log {}: {error}", log.display()))?;
        // Whatever a hook prints may reach the model.
        Ok(Recorder::new(opened, shared.alert_command(&host).map_err(|error| error.to_string())?, |_| {}))
    };
    let reply = hook.run(&rules, &journal).map_err(|why| anyhow!(why))?;
    match hook.is_start().then(|| changed_pins(&host)).flatten() {
        Some(message) => hook.warn_of_changed_pins(&message, reply).map_err(|why| anyhow!(why)),
        None => Ok(reply),
    }
}

/// Returns a message if a server's entry or an extension differs from its pin. No server is started.
fn changed_pins(host: &Host) -> Option<String> {
    let paths =
        [Owner::Project, Owner::User].map(|owner| LoadedLockfile::path(owner, &Choice::Nearest, host));
    paths.into_iter().flatten().find(|path| path.exists())?;
    // The agent may have edited the project's policy, so its exceptions do not count here.
    let selection =
        Selection { extensions: true, allow_empty: true, policy: Choice::None, ..Selection::default() };
    let facts = match Facts::read(&selection, host) {
        Ok(facts) => pins::add(facts, false),
        Err(error) => {
            return Some(
                output::clean(&format!("mcpwarrant: the pins cannot be compared: {error:#}")).to_string(),
            );
        }
    };
    let findings = judge(&facts, Some(MustBePinned::Configured)).findings;
    let is_change =
        |finding: &&Finding| finding.rule.id.is_drift() || finding.rule.id == RuleId::EXTENSION_NOT_PINNED;
    let name = |finding: &Finding| {
        let of_server = || finding.server.map(|id| facts.setup.server(id).name.clone());
        finding.extension.map(|id| facts.setup.extension(id).selector()).or_else(of_server)
    };
    let mut names = Vec::from_iter(
        findings.iter().filter(is_change).filter_map(name).map(|name| shorten(&name, 60).into_owned()),
    );
    let unread = facts
        .setup
        .gaps
        .iter()
        .filter(|gap| gap.kind == GapKind::Failed)
        .filter_map(|gap| gap.file.as_deref());
    names.extend(unread.map(|path| shown(path, host)));
    names.dedup();
    let advice = "Read the change with `mcpwarrant diff`, and accept it with `mcpwarrant pin`";
    let message = format!(
        "mcpwarrant: changed, new or unreadable since the last pin: {}. {advice}.",
        listed(&names, 4)
    );
    (!names.is_empty()).then(|| output::clean(&message).to_string())
}
