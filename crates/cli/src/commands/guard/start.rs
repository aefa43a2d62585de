//! Starts a guard: finds the policy, the lockfile and the credentials, and runs the proxy with them.

use std::io::IsTerminal;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mcpwarrant_clients::{Host, Loader, Start, resolve, started_with};
use mcpwarrant_guard::Settings;
use mcpwarrant_guard::disk::audit::Log;
use mcpwarrant_guard::disk::{Machine, OnDisk, Sandbox};
use mcpwarrant_guard::proxy::{self, ClientTransport, Credentials, Recorder, Remote, Upstream};
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::{MachineValue, MachineValueKind, Process, Transport};
use mcpwarrant_policy::{Lockfile, Policy};

use super::confinement::Confinement;
use super::rule_files::Watched;
use super::{Arguments, known_secrets};
use crate::commands::run::fill;
use crate::credentials::{self, Bearer, secret_in};
use crate::facts::entries;
use crate::records::{self, LoadedLockfile, Records};
use crate::sandboxing::{
    self,
    grants::{Grants, SandboxTable},
    start::Launch,
};
use crate::selection::{Choice, Owner, Selection};
use crate::target::Target;
use crate::{flags, output, processes, terminal};

pub(super) fn run(mut arguments: Arguments, mut host: Host) -> Result<Outcome> {
    host.config_dir = arguments.config_dir.as_ref().map(|folder| host.absolute(folder));
    let words = if arguments.url.is_some() { arguments.url.as_mut_slice() } else { &mut arguments.command };
    let filled = arguments.secrets.as_ref().map_or(Ok(()), |folder| fill(folder, words, &mut host));
    let outcome = filled.and_then(|()| prepare(&arguments, &host));
    let outcome = outcome.map_or_else(|error| Ok(Err(error)), processes::wait_for)?;
    let ended_well = outcome.inspect_err(|error| {
        // Clients rarely show stderr, so the error is also sent as the answer to each request.
        if arguments.listen.is_none() && !std::io::stdin().is_terminal() {
            let name = output::clean(arguments.name.as_deref().unwrap_or_default());
            proxy::refuse_all(&name, &output::clean(&format!("{error:#}")), arguments.embedded);
        }
    })??;
    Ok(if ended_well { Outcome::Passed } else { Outcome::Incomplete })
}

fn selection(arguments: &Arguments, host: &Host) -> Selection {
    // An embedded guard starts no server, but it needs an entry to stand for one.
    let command = if arguments.embedded { vec!["embedded".to_owned()] } else { arguments.command.clone() };
    let absolute = |path: &Option<PathBuf>| path.as_ref().map(|path| host.absolute(path));
    Selection {
        targets: vec![arguments.url.clone().map_or(Target::Command(command), Target::Url)],
        name: arguments.name.clone(),
        token_variable: arguments.token_env.clone(),
        actor: arguments.actor.clone(),
        timeout: arguments.timeout,
        policy: flags::selection::policy(absolute(&arguments.policy), arguments.no_policy),
        lockfile: absolute(&arguments.lockfile).map_or(Choice::Nearest, Choice::Named),
        ..Selection::default()
    }
}

/// Returns the proxy for the caller to run. Only an error of the inner result comes after the first message.
fn prepare(
    arguments: &Arguments,
    host: &Host,
) -> Result<impl Future<Output = Result<std::io::Result<bool>>> + use<>> {
    let (shared, selection) = (&arguments.shared, selection(arguments, host));
    let alert = shared.alert_command(host)?;
    let mut setup = entries::collect(&selection, host)?;
    let project = arguments.project.as_deref().map_or(host.cwd.clone(), |folder| host.absolute(folder));
    ensure!(
        project.is_dir(),
        "--project {}: no such folder; if it has moved, run `mcpwarrant guard uninstall` and then `mcpwarrant guard install` there",
        project.display()
    );
    let in_project = Host { cwd: project.clone(), ..host.clone() };
    let records = Records::load(&selection, &mut setup, &in_project)?;
    let advisories = mcpwarrant_rules::Advisories::built_in(&setup);
    let server = setup.servers.first().context("name a URL, or a command after `--`")?;
    let is_malware = mcpwarrant_rules::is_malicious(server, &advisories);
    ensure!(!is_malware, "its package is known malware, and is never started");
    if let Some(denial) = records.denial(server).filter(|_| !arguments.embedded && !shared.monitor) {
        bail!(denial.message);
    }

    let has_it = |lock: &&LoadedLockfile| lock.content.pins().iter().any(|pin| pin.name == server.name);
    let personal = records.user.as_ref().filter(|_| host.home.as_ref() == Some(&project));
    let lock = records.lockfiles().find(has_it).or(records.shared.as_ref()).or(personal);
    let resolved = resolve(server, &setup, host).map_err(|gap| anyhow!(gap.reason))?;
    let lock_path = lock
        .map(|lock| lock.path.clone())
        .or_else(|| LoadedLockfile::path(Owner::Project, &selection.lockfile, &in_project));
    let (rule_paths, log_path) =
        ([records::policy_path(&selection, &in_project), lock_path], shared.log_path(host)?);
    let around = shared
        .surroundings(rule_paths.iter().flatten().chain([&log_path]).cloned().collect(), &in_project)?;
    let (agent, top) = (around.agent.clone(), around.project.clone());
    around.state.remove_old_conversations();
    let state = around.state.clone();
    let launch = Vec::from_iter(server.connection.words().iter().map(|word| &*word.text)).join("\0");
    let on_disk = OnDisk::new(around, &server.name, &launch);
    if lock.is_some() {
        on_disk.forget();
    }
    let mut machine_values = started_with(server, &resolved, host);
    let cwd = project.to_string_lossy().into_owned();
    machine_values.push(MachineValue { name: "cwd".to_owned(), value: cwd, kind: MachineValueKind::Folder });
    machine_values
        .extend(lock.map(|lock| settings_in(&lock.content, &server.name, host)).unwrap_or_default());
    let secrets = setup.secrets.iter().chain(&resolved.secrets);
    let policy_folder = records.policy.as_ref().and_then(|policy| policy.path.parent());
    let mut loader = Loader::new(&in_project);
    loader.machine();
    let configs = loader.finish();
    let mut machine = Machine {
        first_seen: match lock {
            Some(_) => <_>::default(),
            None => on_disk.first_seen().map_err(|why| anyhow!(why))?,
        },
        environment: Arc::new(on_disk),
        machine_values,
        secrets: secrets.filter(|secret| secret.len() >= known_secrets::MIN_LENGTH).cloned().collect(),
        credentials: known_secrets::all(&setup, &configs, &in_project),
        is_local: !arguments.embedded && server.launch.endpoints.is_empty(),
        home: host.home.clone(),
        project: top,
        served_folders: server
            .connection
            .words()
            .iter()
            .skip(1)
            .filter_map(|word| served_folder(&word.text, host))
            .collect(),
        rule_files: None,
        sandbox: None,
        policy_folder: policy_folder.unwrap_or(&project).to_owned(),
        logs_arguments: shared.log_arguments,
        timeout: selection.timeout,
    };
    let name = server.name.clone();
    let words = Vec::from_iter(server.connection.words().iter().skip(1).map(|word| word.text.clone()));
    let is_sse = arguments.remote.sse || server.transport() == Some(Transport::Sse);
    // The client chose this process's environment and folder for the server, so they are passed on unchanged.
    let start = match resolved.start {
        Start::Command(process) => Start::Command(Process {
            env: host.variables.clone(),
            cwd: host.cwd.clone(),
            arguments: words,
            ..process
        }),
        remote @ Start::Url { .. } => remote,
    };
    let no_policy = Policy::default();
    let policy = records.policy.as_ref().map_or(&no_policy, |policy| &policy.content);
    let profile = sandboxing::profile_for(server, &name, arguments.sandbox, policy)
        .filter(|_| !arguments.embedded && !shared.monitor);
    let launch = match (&start, profile) {
        (Start::Command(process), Some(profile)) => {
            let table = SandboxTable::new(
                &name,
                rule_paths[0].as_ref().unwrap_or(&project.join(records::POLICY)),
                host,
            );
            let own_files = rule_paths.iter().flatten().cloned().collect();
            let mut launch = Launch::new(server, process.clone(), table, profile, own_files, &configs)?;
            launch.protect(log_path.clone());
            Some(launch)
        }
        _ => None,
    };
    let may_be_denied = setup.servers.pop().filter(|_| !arguments.embedded && !shared.monitor);
    machine.rule_files = Some(Arc::new(Watched::new(rule_paths, may_be_denied, &state, in_project)));
    let mut settings = Settings::new(&name).monitor(shared.monitor);
    if let Some(policy) = &records.policy {
        settings = settings.with_policy(&policy.content);
    }
    if let Some(lock) = lock {
        settings = settings.with_lockfile(&lock.content);
    }

    let log = Log::open(&log_path, &agent)
        .with_context(|| format!("cannot write the log {}", log_path.display()))?;
    let (front, address) = front(arguments, host)?;
    let mut upstream = match start {
        _ if arguments.embedded => Upstream::Embedded,
        Start::Command(process) => Upstream::Process(process),
        Start::Url { url, headers } => {
            remote(url, [headers, arguments.remote.headers(host)?].concat(), is_sse, selection, host.clone())?
        }
    };
    let greeting = greeting(&name, lock, &records, &agent, shared.monitor);
    Ok(async move {
        let mut lines = vec![greeting];
        match launch {
            Some(launch) => {
                let sandbox = confine(launch, machine.timeout, &mut lines).await?;
                (machine.sandbox, upstream) = (Some(sandbox.clone()), Upstream::Confined(sandbox));
            }
            None if matches!(upstream, Upstream::Process(_)) => lines[0] += "; not confined",
            None => {}
        }
        lines.into_iter().chain(address).for_each(|line| terminal::tell(&output::clean(&line)));
        Ok(proxy::run(settings.on(machine), upstream, front, Recorder::new(log, alert, terminal::tell)).await)
    })
}

/// Makes the server's sandbox, and adds what it enforces to `lines`.
async fn confine(mut launch: Launch, timeout: Duration, lines: &mut Vec<String>) -> Result<Arc<dyn Sandbox>> {
    let (sandbox, Grants { in_force, waiting }) = launch.start(timeout).await?;
    let (table, backend) = (launch.table, sandbox.backend());
    let mut notes = vec![format!("confined by {}, it can {}", backend.name(), in_force.words())];
    notes.extend(sandbox.notes.iter().cloned());
    notes.extend(backend.shortcoming().filter(|_| !in_force.write.is_empty()).map(str::to_owned));
    notes.extend(
        waiting
            .iter()
            .map(|grant| format!("it may not {grant} until you consent with `{}`", table.command_for(&[]))),
    );
    lines.extend(notes.iter().map(|note| format!("mcpwarrant, guarding `{}`: {note}", table.server)));
    Ok(Arc::new(Confinement::new(sandbox, table, launch.words, in_force)))
}

/// Returns the folder that an argument of the server names, unless that holds the whole home folder.
fn served_folder(argument: &str, host: &Host) -> Option<PathBuf> {
    let folder = host.cwd.join(argument).canonicalize().ok().filter(|path| path.is_dir())?;
    host.home.as_ref().is_none_or(|home| !home.starts_with(&folder)).then_some(folder)
}

/// Returns the first line for the client's log, which says what the guard enforces.
fn greeting(
    name: &str,
    lock: Option<&LoadedLockfile>,
    records: &Records,
    agent: &str,
    only_logs: bool,
) -> String {
    let mut parts = vec![match lock {
        Some(lock) => format!("lockfile {}", lock.path.display()),
        None => "no lockfile, so the first clean catalog is remembered".to_owned(),
    }];
    let policy = records.policy.as_ref();
    parts.push(policy.map_or("no policy".to_owned(), |policy| format!("policy {}", policy.path.display())));
    let tables: Vec<_> = policy.iter().flat_map(|policy| policy.content.guarded()).collect();
    parts.extend(
        (!tables.is_empty() && !tables.contains(&name)).then(|| format!("it has no `[guard.{name}]`")),
    );
    parts.push(format!("agent `{agent}`"));
    parts.extend(only_logs.then(|| "only recording".to_owned()));
    format!("mcpwarrant, guarding `{name}`: {}", parts.join("; "))
}

/// Returns the current values of the variables that the server's pinned definitions have placeholders for.
fn settings_in(lockfile: &Lockfile, server: &str, host: &Host) -> Vec<MachineValue> {
    let names = lockfile.pins().iter().filter(|pin| pin.name == server).flat_map(|pin| pin.variables());
    let local = |name: String| {
        let value = host.variable(&name)?.to_owned();
        Some(MachineValue { name: format!("${name}"), value, kind: MachineValueKind::Setting })
    };
    names.filter_map(local).collect()
}

/// Returns the side that faces the client, and a line about its address if it listens on HTTP.
fn front(arguments: &Arguments, host: &Host) -> Result<(ClientTransport, Option<String>)> {
    let Some(address) = arguments.listen else { return Ok((ClientTransport::Stdio, None)) };
    let token = secret_in(arguments.client_token_env.as_deref(), "--client-token-env", host)?;
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let words = format!("listening on http://{}/mcp", listener.local_addr()?);
    Ok((ClientTransport::Http(listener, token), Some(words)))
}

fn remote(
    url: String,
    headers: Vec<(String, String)>,
    is_sse: bool,
    selection: Selection,
    host: Host,
) -> Result<Upstream> {
    let address = url.clone();
    let source = move |refused: Option<&Credentials>| {
        let refused = refused.and_then(|refused| refused.headers.last()?.1.strip_prefix("Bearer "));
        let runtime = processes::runtime().map_err(|error| error.to_string())?;
        let bearer = runtime
            .block_on(credentials::bearer(&address, &headers, refused, &selection, &host))
            .map_err(|gap| gap.reason)?;
        Ok(Credentials {
            headers: Bearer::added_to(bearer.as_ref(), &headers),
            secrets: bearer.map(|bearer| bearer.secrets).unwrap_or_default(),
        })
    };
    Ok(Upstream::Remote(Arc::new(Remote::new(&url, is_sse, source).map_err(|why| anyhow!(why))?)))
}
