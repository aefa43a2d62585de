//! `guard`: finds the policy, the lockfile and the credentials, and runs the proxy with them.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use mcpwarrant_clients::{Host, Start, resolve, started_with};
use mcpwarrant_guard::Settings;
use mcpwarrant_guard::disk::audit::Log;
use mcpwarrant_guard::disk::{Machine, StateFolder, agent_of_parent};
use mcpwarrant_guard::proxy::{self, Credentials, Front, Journal, Remote, Upstream};
use mcpwarrant_model::{Local, LocalKind, Process, Transport};
use mcpwarrant_policy::Lockfile;

use super::known_secrets;
use crate::commands::run::UrlOptions;
use crate::credentials::{self, Bearer};
use crate::error::{Error, secret_in};
use crate::facts::entries;
use crate::processes;
use crate::records::Records;
use crate::selection::Selection;
use crate::target::Target;

const LOG: &str = "audit.jsonl";

#[derive(Debug, Default)]
pub(crate) struct Guarding {
    /// Where to look for the policy and the lockfile, in place of the working directory.
    pub project: Option<PathBuf>,
    pub agent: Option<String>,
    pub only_records: bool,
    pub log: Option<PathBuf>,
    pub logs_arguments: bool,
    pub url_options: UrlOptions,
    pub listen: Option<SocketAddr>,
    /// The variable that holds the token which clients must send.
    pub client_token_variable: Option<String>,
}

/// A guard that has all that it needs.
pub(crate) struct Prepared {
    settings: Settings,
    upstream: Upstream,
    front: Front,
    log: Log,
    /// What it goes by, for the client's log.
    pub greeting: Vec<String>,
}

pub(crate) fn state_folder(host: &Host) -> Result<StateFolder, Error> {
    host.home
        .as_deref()
        .map(StateFolder::in_home)
        .ok_or_else(|| Error::usage("there is no home folder for the guard's state"))
}

/// The words of an alert hook, with the whole path of its program, since a client may start the guard anywhere.
pub(crate) fn hook(mut words: Vec<String>, host: &Host) -> Result<Vec<String>, Error> {
    if let Some(program) = words.first_mut() {
        let path = which::which_in(&*program, host.variable("PATH"), &host.cwd)
            .map_err(|_| Error::usage(&format!("--alert: there is no program `{program}`")))?;
        *program = host.absolute(&path).to_string_lossy().into_owned();
    }
    Ok(words)
}

pub(crate) fn usual_log(host: &Host) -> Result<PathBuf, Error> {
    Ok(state_folder(host)?.join(LOG))
}

/// With no target in `selection`, the program that started us has both transports.
pub(crate) fn prepare(selection: &Selection, guarding: &Guarding, host: &Host) -> Result<Prepared, Error> {
    let targets = if selection.targets.is_empty() {
        vec![Target::Command(vec!["embedded".to_owned()])]
    } else {
        selection.targets.clone()
    };
    let mut setup = entries::collect(&Selection { targets, ..selection.clone() }, host)?;
    let project = guarding.project.as_deref().map_or(host.cwd.clone(), |folder| host.absolute(folder));
    if !project.is_dir() {
        return Err(Error::usage(&format!(
            "--project {}: no such folder; if it has moved, run `mcpwarrant guard uninstall` and then `mcpwarrant guard install` there",
            project.display()
        )));
    }
    let absolute = |choice: &crate::selection::Choice| {
        if let crate::selection::Choice::Named(path) = choice {
            crate::selection::Choice::Named(host.absolute(path))
        } else {
            choice.clone()
        }
    };
    let choices = Selection {
        policy: absolute(&selection.policy),
        lockfile: absolute(&selection.lockfile),
        ..Selection::default()
    };
    let records = Records::load(&choices, &mut setup, &Host { cwd: project.clone(), ..host.clone() })?;
    let advisories = crate::facts::advisories::load(&mut setup, &[], host);
    let server = setup.servers.first().ok_or_else(|| Error::usage("name a URL, or a command after `--`"))?;
    let is_malware = mcpwarrant_rules::is_malicious(server, &advisories)
        .then(|| "its package is known malware, and is never started".to_owned());
    let denial = records
        .denial(server)
        .filter(|_| !selection.targets.is_empty() && !guarding.only_records)
        .map(|denial| denial.message);
    is_malware.or(denial).map_or(Ok(()), |why| Err(Error::usage(&why)))?;

    let has_it = |lock: &&crate::records::Lock| lock.content.pins().iter().any(|pin| pin.name == server.name);
    let is_personal = host.home.as_ref() == Some(&project);
    let lock = records
        .lockfiles()
        .find(has_it)
        .or(records.shared.as_ref())
        .or(records.user.as_ref().filter(|_| is_personal));
    let resolved = resolve(server, &setup, host).map_err(|gap| Error::usage(&gap.reason))?;
    let agent = guarding
        .agent
        .as_deref()
        .or(host.variable("MCPWARRANT_AGENT"))
        .filter(|name| !name.is_empty())
        .map_or_else(agent_of_parent, str::to_owned);
    let launch = Vec::from_iter(server.connection.words().iter().map(|word| &*word.text)).join("\0");
    let on_disk = state_folder(host)?.for_guard(&server.name, &launch, &agent);
    if lock.is_some() {
        on_disk.forget();
    }
    let mut locals = started_with(server, &resolved, host);
    locals.push(Local {
        name: "cwd".to_owned(),
        value: project.to_string_lossy().into_owned(),
        kind: LocalKind::Folder,
    });
    locals.extend(lock.map(|lock| settings_in(&lock.content, &server.name, host)).unwrap_or_default());
    let machine = Machine {
        first_seen: if lock.is_some() {
            <_>::default()
        } else {
            on_disk.first_seen().map_err(|why| Error::usage(&why))?
        },
        surroundings: Arc::new(on_disk),
        locals,
        secrets: [&setup.secrets, &resolved.secrets]
            .into_iter()
            .flatten()
            .filter(|secret| secret.len() >= known_secrets::SHORTEST)
            .cloned()
            .collect(),
        credentials: known_secrets::all(&setup, &Host { cwd: project.clone(), ..host.clone() }),
        is_local: !selection.targets.is_empty() && server.launch.endpoints.is_empty(),
        home: host.home.clone(),
        policy_folder: records
            .policy
            .as_ref()
            .and_then(|policy| policy.path.parent())
            .unwrap_or(&project)
            .to_owned(),
        logs_arguments: guarding.logs_arguments,
        timeout: selection.timeout,
    };
    let mut settings = Settings::new(&server.name).monitor(guarding.only_records).on(machine);
    if let Some(policy) = &records.policy {
        settings = settings.with_policy(&policy.content);
    }
    if let Some(lock) = lock {
        settings = settings.with_lockfile(&lock.content);
    }

    let path = guarding.log.as_deref().map_or_else(|| usual_log(host), |path| Ok(host.absolute(path)))?;
    let log = Log::open(&path, &agent)
        .map_err(|error| Error::usage(&format!("cannot write the log {}: {error}", path.display())))?;
    let (front, address) = front(guarding, host)?;
    let basis = [
        Some(lock.map_or("no lockfile, so the first clean catalog is remembered".to_owned(), |lock| {
            format!("lockfile {}", lock.path.display())
        })),
        Some(
            records
                .policy
                .as_ref()
                .map_or("no policy".to_owned(), |policy| format!("policy {}", policy.path.display())),
        ),
        records
            .policy
            .as_ref()
            .filter(|policy| {
                policy.content.guarded().next().is_some()
                    && policy.content.guarded().all(|name| name != server.name)
            })
            .map(|_| format!("it has no `[guard.{}]`", server.name)),
        Some(format!("agent `{agent}`")),
        guarding.only_records.then(|| "only recording".to_owned()),
    ];
    let greeting = format!(
        "mcpwarrant, guarding `{}`: {}",
        server.name,
        Vec::from_iter(basis.into_iter().flatten()).join("; ")
    );
    let upstream = match resolved.start {
        _ if selection.targets.is_empty() => Upstream::Embedded,
        // The client has chosen what this process gets, and meant it for the server.
        Start::Command(process) => Upstream::Process(Process {
            env: host.variables.clone(),
            cwd: host.cwd.clone(),
            arguments: server.connection.words().iter().skip(1).map(|word| word.text.clone()).collect(),
            ..process
        }),
        Start::Url { url, headers } => remote(
            url,
            headers,
            guarding.url_options.is_sse || server.transport() == Some(Transport::Sse),
            guarding,
            selection,
            host,
        )?,
    };
    Ok(Prepared { settings, upstream, front, log, greeting: [greeting].into_iter().chain(address).collect() })
}

impl Prepared {
    /// Tells whether the server and the log held out.
    pub(crate) fn run(self, hook: Vec<String>, tell: fn(&str)) -> Result<bool, Error> {
        Ok(processes::wait_for(proxy::run(
            self.settings,
            self.upstream,
            self.front,
            Journal::new(self.log, hook, tell),
        ))??)
    }
}

/// The values of the variables for which a pinned definition has a place.
fn settings_in(lockfile: &Lockfile, server: &str, host: &Host) -> Vec<Local> {
    let names = lockfile.pins().iter().filter(|pin| pin.name == server).flat_map(|pin| pin.variables());
    let local = |name: String| {
        Some(Local {
            value: host.variable(&name)?.to_owned(),
            name: format!("${name}"),
            kind: LocalKind::Setting,
        })
    };
    names.filter_map(local).collect()
}

fn front(guarding: &Guarding, host: &Host) -> Result<(Front, Option<String>), Error> {
    let Some(address) = guarding.listen else { return Ok((Front::Stdio, None)) };
    let token = secret_in(guarding.client_token_variable.as_deref(), "--client-token-env", host)?;
    let listener = TcpListener::bind(address)
        .map_err(|error| Error::usage(&format!("cannot listen on {address}: {error}")))?;
    let words = format!("listening on http://{}/mcp", listener.local_addr()?);
    Ok((Front::Http(listener, token), Some(words)))
}

fn remote(
    url: String,
    mut headers: Vec<(String, String)>,
    is_sse: bool,
    guarding: &Guarding,
    selection: &Selection,
    host: &Host,
) -> Result<Upstream, Error> {
    headers.extend(guarding.url_options.header_values(host)?);
    let (address, selection, host) = (url.clone(), selection.clone(), host.clone());
    let source = move |refused: Option<&Credentials>| {
        let refused = refused.and_then(|refused| refused.headers.last()?.1.strip_prefix("Bearer "));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        let bearer = runtime
            .block_on(credentials::bearer(&address, &headers, refused, &selection, &host))
            .map_err(|gap| gap.reason)?;
        Ok(Credentials {
            headers: Bearer::added_to(bearer.as_ref(), &headers),
            secrets: bearer.map(|bearer| bearer.secrets).unwrap_or_default(),
        })
    };
    Ok(Upstream::Remote(Arc::new(Remote::new(&url, is_sse, source).map_err(|why| Error::usage(&why))?)))
}
