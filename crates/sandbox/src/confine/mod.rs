//! Prepares a server to run in a sandbox, after fetching its packages in a separate one.

mod fetch;
mod hints;
mod lasting;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fetch::{Fetch, Fetched};
use mcpwarrant_clients::{Host, Resolved, Start};
use mcpwarrant_model::{Cause, Confinement, Gap, Process, Scope, Server};
use mcpwarrant_wire::{Listing, Stdio};

use crate::backend::Backend;
use crate::instance::{Purpose, SandboxInstance};
use crate::proxy::Proxy;
use crate::registries::{Logins, Registries, Source, Tool};
use crate::visible::VisiblePaths;
use crate::{HostPattern, Scratch, Upstream};

/// These variables name the user's trusted certificates, which a confined process needs for the allowed hosts.
const CERTIFICATES: [&str; 5] =
    ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT"];

/// Creates the sandboxes of one run.
pub struct Sandboxer<'a> {
    /// The hosts that the user lets every server reach.
    allowed_hosts: Vec<HostPattern>,
    timeout: Duration,
    pub host: &'a Host,
    /// The backend is detected on first use, because the detection starts processes.
    backend: OnceCell<Result<Backend, String>>,
}

/// What one server's sandbox allows, and which packages are fetched for it.
#[derive(Default, PartialEq, Eq)]
pub struct Plan {
    project: Option<PathBuf>,
    is_own: bool,
    hosts: Vec<HostPattern>,
    fetches: Vec<Fetch>,
    /// The registry settings of each download tool, and whether a project chose them.
    registries: Vec<(Registries, bool)>,
    /// The user's proxy, for a launcher that downloads its packages while it starts.
    pub(crate) upstream: Option<Upstream>,
    /// The registries of such a launcher.
    pub registry_hosts: Vec<HostPattern>,
}

/// The targets of a probe. The sandbox must allow them, or it would hide that the server fails to protect them.
#[derive(Default)]
pub struct ProbeTargets {
    pub file: Option<PathBuf>,
    pub folder: Option<PathBuf>,
    /// A loopback port, which the server may reach under any of the names in `hosts`.
    pub port: Option<u16>,
    pub hosts: &'static [&'static str],
}

pub struct Confined {
    pub process: Process,
    /// A command that tests, in the same sandbox, whether the probe's targets are reachable.
    access_check: Option<Process>,
    sandbox: SandboxInstance,
    fetched: Fetched,
}

pub struct SandboxOutcome {
    pub confinement: Confinement,
    pub scratch: Scratch,
    pub caches: BTreeMap<String, String>,
}

impl Plan {
    pub fn of(
        server: &Server,
        resolved: &Resolved,
        sources: &[Source],
        allowed_hosts: &[HostPattern],
    ) -> Result<Self, Gap> {
        let Start::Command(process) = &resolved.start else { return Ok(Self::default()) };
        // A URL that is written with a variable is known only from the expanded arguments.
        let written = server.connection.words().iter().skip(1).zip(&process.arguments);
        let is_target = |place| server.launch.endpoints.iter().any(|target| target.place == place);
        let expanded = written.filter(|(word, _)| is_target(word.place)).map(|(_, text)| text);
        let urls = server.launch.endpoints.iter().map(|target| &target.text).chain(expanded);
        let targets = urls.filter_map(|url| HostPattern::of_url(url));
        let mut plan = Self {
            project: server.project.clone(),
            is_own: server.scope != Scope::Project,
            hosts: targets.chain(allowed_hosts.iter().cloned()).collect(),
            ..Self::default()
        };
        for tool in [Tool::Npm, Tool::Uv, Tool::Pip] {
            plan.add_downloads(sources.iter().filter(|source| source.tool == tool).collect(), server)?;
        }
        Ok(plan)
    }

    /// All `sources` must have the same tool. A sandbox has one set of settings for each tool.
    fn add_downloads(&mut self, mut sources: Vec<&Source>, server: &Server) -> Result<(), Gap> {
        if sources.iter().any(|source| !source.download.packages.is_empty()) {
            sources.retain(|source| !source.download.packages.is_empty());
        }
        let Some(first) = sources.first() else { return Ok(()) };
        let hint = |gap: Gap| Gap {
            reason: format!("{}; --no-sandbox lets its launcher choose the registry", gap.reason),
            ..gap
        };
        sources.iter().try_for_each(|source| source.require_known()).map_err(hint)?;
        let has_packages = !first.download.packages.is_empty();
        let differs = |source: &&Source| source.registries.describe() != first.registries.describe();
        if has_packages && sources.iter().any(differs) {
            let reason = "not fetched: its commands use different registries";
            return Err(hint(Gap::failed(Cause::Unsupported, reason)));
        }
        match Fetch::of(&sources, server)? {
            Some(fetch) => self.fetches.push(fetch),
            None if has_packages => {
                self.upstream = Some(first.registries.upstream.clone());
                self.registry_hosts.extend(first.registries.hosts(first.tool == Tool::Npm));
            }
            None => {}
        }
        self.registries.push((first.registries.clone(), !first.chosen_by_project.is_empty()));
        Ok(())
    }
}

/// Makes the registries that are local folders visible. One that a project chose is checked like any path in an entry.
fn show_folders(view: &mut VisiblePaths, registries: &Registries, is_chosen_by_project: bool) {
    for folder in registries.folders() {
        if is_chosen_by_project { view.add_data(&folder) } else { view.trust(&folder) }
    }
}

impl<'a> Sandboxer<'a> {
    pub fn new(allowed_hosts: &[HostPattern], timeout: Duration, host: &'a Host) -> Self {
        Self { allowed_hosts: allowed_hosts.to_vec(), timeout, host, backend: OnceCell::new() }
    }

    pub fn backend(&self) -> Result<&Backend, &str> {
        self.backend.get_or_init(|| Backend::find(&self.host.variables)).as_ref().map_err(String::as_str)
    }

    pub async fn prepare(&self, process: &Process, plan: &Plan) -> Result<Confined, Gap> {
        self.prepare_with(process, plan, &ProbeTargets::default()).await
    }

    pub async fn prepare_with(
        &self,
        process: &Process,
        plan: &Plan,
        openings: &ProbeTargets,
    ) -> Result<Confined, Gap> {
        let mut process = process.clone();
        let opened =
            openings.hosts.iter().filter_map(|host| format!("{host}:{}", openings.port?).parse().ok());
        let hosts = plan.hosts.iter().cloned().chain(opened).collect();
        let mut sandbox = self.create(Purpose::Serving, hosts, plan.upstream.as_ref())?;
        sandbox.opened.extend(openings.port);
        // Even an offline launcher has to know which registry its cache came from.
        for (registries, _) in &plan.registries {
            registries.install(&sandbox.home(), &mut process, Logins::LeftOut).map_err(not_set_up)?;
        }
        let mut fetched = Fetched::default();
        for fetch in &plan.fetches {
            fetch.run(&mut process, &sandbox, self, &mut fetched).await?;
        }
        mcpwarrant_wire::locate(&process)?;
        self.adapt(&mut process);
        let mut view =
            self.view(&mut process, plan.is_own).with_named_paths(&process, plan.project.as_deref());
        fetched.folders.iter().for_each(|folder| view.trust(folder));
        for (registries, is_chosen_by_project) in &plan.registries {
            show_folders(&mut view, registries, *is_chosen_by_project);
        }
        openings.folder.iter().chain(&openings.file).for_each(|path| view.trust(path));
        let access_check = (openings.file.is_some() || openings.port.is_some())
            .then(|| sandbox.access_check(&process, openings.file.as_deref(), view.clone()));
        Ok(Confined { process: sandbox.wrap(&process, view), access_check, sandbox, fetched })
    }

    pub(crate) fn cache_folder(&self) -> Result<PathBuf, Gap> {
        self.host
            .cache_folder()
            .ok_or_else(|| Gap::failed(Cause::Confined, "there is no home folder for the sandbox's cache"))
    }

    /// Returns what a guarded server can read without a grant: its runtime and its code.
    pub(crate) fn view_of_code(
        &self,
        process: &mut Process,
        plan: &Plan,
        writable: Vec<PathBuf>,
    ) -> Result<VisiblePaths, Gap> {
        mcpwarrant_wire::locate(process)?;
        self.adapt(process);
        let mut view = self.view_with(process, true, writable).with_named_code(process);
        self.backend().into_iter().for_each(|backend| view.trust(&backend.helper));
        plan.registries.iter().for_each(|(registries, _)| show_folders(&mut view, registries, true));
        Ok(view)
    }

    /// Creates a sandbox. Without an `upstream`, it uses the proxy that the user's variables name.
    pub(crate) fn create(
        &self,
        purpose: Purpose,
        hosts: Vec<HostPattern>,
        upstream: Option<&Upstream>,
    ) -> Result<SandboxInstance, Gap> {
        let upstream = upstream.cloned().unwrap_or_else(|| {
            let own = Upstream::from_variables(|name| self.host.variable(name).map(str::to_owned));
            // Node programs ask for a tunnel even for plain HTTP, so the two cannot always be told apart.
            Upstream { http: own.http.or(own.https.clone()), ..own }
        });
        let backend = self.backend().map_err(|why| Gap::failed(Cause::Confined, why))?;
        SandboxInstance::new(backend, purpose, Proxy::new(hosts, upstream)).map_err(not_set_up)
    }

    /// Adjusts a harmless launch that would fail in a sandbox: uv must not sync, and `~` must mean the real home.
    fn adapt(&self, process: &mut Process) {
        process.env.entry("UV_NO_SYNC".to_owned()).or_insert_with(|| "1".to_owned());
        let is_shell = Path::new(&process.name)
            .file_name()
            .is_some_and(|name| ["sh", "bash", "zsh"].iter().any(|shell| name == *shell));
        let home = self.host.home.as_deref().and_then(Path::to_str);
        let Some(home) = home.filter(|home| is_shell && !home.contains(' ')) else { return };
        for script in &mut process.arguments {
            *script = script.replace(" ~/", &format!(" {home}/")).replace("$HOME/", &format!("{home}/"));
        }
    }

    fn view(&self, process: &mut Process, is_own: bool) -> VisiblePaths {
        self.view_with(process, is_own, Vec::new())
    }

    fn view_with(&self, process: &mut Process, is_own: bool, writable: Vec<PathBuf>) -> VisiblePaths {
        let mut view = VisiblePaths::of_runtime(process, self.host.home.as_deref(), is_own, writable);
        for name in CERTIFICATES {
            let Some(path) = self.host.variable(name) else { continue };
            view.trust(Path::new(path));
            process.env.entry(name.to_owned()).or_insert_with(|| path.to_owned());
        }
        view
    }
}

pub(crate) fn not_set_up(error: std::io::Error) -> Gap {
    Gap::failed(Cause::Confined, format!("its sandbox could not be set up: {error}"))
}

impl Confined {
    /// Returns the reason, if a process in this sandbox cannot reach the probe's targets.
    pub async fn cannot_reach(&self, timeout: Duration) -> Option<String> {
        let mut access_check = match Stdio::start(self.access_check.as_ref()?) {
            Ok(access_check) => access_check,
            Err(gap) => return Some(gap.reason),
        };
        let said = tokio::time::timeout(timeout, access_check.receive()).await;
        access_check.close().await;
        match said {
            Ok(Ok(line)) if line.trim() == crate::helper::REACHED => None,
            Ok(Ok(line)) => Some(line.trim().to_owned()),
            _ => Some(
                "the check that it lets the server reach the marker file and the listener got no answer"
                    .to_owned(),
            ),
        }
    }

    /// Closes the sandbox. Removes scratch paths from the listings, and adds a hint to failures that it may have
    /// caused.
    pub fn end<'l>(
        self,
        listings: impl Iterator<Item = &'l mut Result<Listing, Gap>>,
        plan: &Plan,
        sandboxer: &Sandboxer<'_>,
    ) -> SandboxOutcome {
        let (confinement, scratch) = self.sandbox.close();
        let home = sandboxer.host.home.as_deref().unwrap_or(Path::new("~"));
        let with_real_paths = |text: &str| scratch.with_real_paths(text, home, &std::env::temp_dir());
        let explain = |gap: &mut Gap| {
            let in_home = gap.reason != with_real_paths(&gap.reason);
            gap.reason = with_real_paths(&gap.reason);
            if let Some(failure) = &self.fetched.failure {
                return *gap = failure.clone();
            }
            let project = plan.project.as_deref();
            if let Some(hint) = hints::for_failure(&gap.reason, in_home, &confinement.blocked, project) {
                (gap.cause, gap.reason) = (Cause::Confined, format!("{}; {hint}", gap.reason));
            }
        };
        for listing in listings {
            match listing {
                Ok(listing) => {
                    listing.json = with_real_paths(&listing.json);
                    if listing.is_empty && listing.gaps.is_empty() && !confinement.blocked.is_empty() {
                        listing.gaps.push(Gap::failed(Cause::EmptyCatalog, "it offers nothing"));
                    }
                    listing.gaps.iter_mut().for_each(explain);
                }
                Err(gap) => explain(gap),
            }
        }
        SandboxOutcome { confinement, scratch, caches: self.fetched.caches }
    }
}
