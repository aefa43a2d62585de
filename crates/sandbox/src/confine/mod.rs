//! Starts a server in a cell, after fetching its packages in another.

mod fetch;
mod hints;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fetch::{Fetch, Fetched};
use mcpwarrant_clients::{Host, Resolved, Start};
use mcpwarrant_model::{Cause, Confinement, Gap, Process, Scope, Server};
use mcpwarrant_wire::{Listing, Stdio};

use crate::registries::{Logins, Registries, Source, Tool};
use crate::{Backend, Cell, HostPattern, Purpose, Scratch, Terms, Upstream, View};

/// The user's own roots of trust, which a confined process needs for any host that it may reach.
const CERTIFICATES: [&str; 5] =
    ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT"];

pub struct Walls<'a> {
    /// The hosts that the user lets every server reach.
    allowed_hosts: Vec<HostPattern>,
    timeout: std::time::Duration,
    pub host: &'a Host,
    /// Found only once a server needs it, since that starts processes.
    backend: OnceCell<Result<Backend, String>>,
}

/// What one server is allowed.
#[derive(Default, PartialEq, Eq)]
pub struct Plan {
    project: Option<PathBuf>,
    is_own: bool,
    hosts: Vec<HostPattern>,
    fetches: Vec<Fetch>,
    /// The settings of each tool that it downloads with, and whether a project chose them.
    registries: Vec<(Registries, bool)>,
    /// The proxy of a launcher that downloads as it starts.
    upstream: Option<Upstream>,
}

/// What a probe aims at. The walls must not be what keeps a server from it.
#[derive(Default)]
pub struct Openings {
    pub file: Option<PathBuf>,
    pub folder: Option<PathBuf>,
    /// On loopback, by any of the `hosts`.
    pub port: Option<u16>,
    pub hosts: &'static [&'static str],
}

pub struct Confined {
    pub process: Process,
    /// Tries the openings, within the same walls.
    scout: Option<Process>,
    cell: Cell,
    fetched: Fetched,
}

pub struct Ended {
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
        // A target that is written with a variable shows only in the arguments.
        let written = server.connection.words().iter().skip(1).zip(&process.arguments);
        let is_target = |place| server.launch.endpoints.iter().any(|target| target.place == place);
        let expanded = written.filter(|(word, _)| is_target(word.place)).map(|(_, text)| text);
        let targets = server
            .launch
            .endpoints
            .iter()
            .map(|target| &target.text)
            .chain(expanded)
            .filter_map(|url| HostPattern::of_url(url));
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

    /// `sources` are those of one tool, which has one set of settings in a cell.
    fn add_downloads(&mut self, mut sources: Vec<&Source>, server: &Server) -> Result<(), Gap> {
        if sources.iter().any(|source| !source.download.packages.is_empty()) {
            sources.retain(|source| !source.download.packages.is_empty());
        }
        let Some(first) = sources.first() else { return Ok(()) };
        let hint = |gap: Gap| Gap {
            reason: format!("{}; --no-sandbox leaves the choice to its launcher", gap.reason),
            ..gap
        };
        sources.iter().try_for_each(|source| source.require_known()).map_err(hint)?;
        let has_packages = !first.download.packages.is_empty();
        if has_packages
            && sources.iter().any(|source| source.registries.describe() != first.registries.describe())
        {
            return Err(hint(Gap::failed(
                Cause::Unsupported,
                "not fetched: its commands use different registries",
            )));
        }
        match Fetch::of(&sources, server)? {
            Some(fetch) => self.fetches.push(fetch),
            None if has_packages => self.upstream = Some(first.registries.upstream.clone()),
            None => {}
        }
        self.registries.push((first.registries.clone(), !first.chosen_by_project.is_empty()));
        Ok(())
    }
}

/// Lets a cell read the registries that are folders. One that a project chose is shown as any path of its entry is.
fn show_folders(view: &mut View, registries: &Registries, is_chosen_by_project: bool) {
    for folder in registries.folders() {
        if is_chosen_by_project { view.data(&folder) } else { view.trust(&folder) }
    }
}

impl<'a> Walls<'a> {
    pub fn new(allowed_hosts: &[HostPattern], timeout: std::time::Duration, host: &'a Host) -> Self {
        Self { allowed_hosts: allowed_hosts.to_vec(), timeout, host, backend: OnceCell::new() }
    }

    pub fn backend(&self) -> Result<&Backend, &str> {
        self.backend.get_or_init(|| Backend::find(&self.host.variables)).as_ref().map_err(String::as_str)
    }

    pub async fn raise(&self, process: &Process, plan: &Plan) -> Result<Confined, Gap> {
        self.raise_with(process, plan, &Openings::default()).await
    }

    pub async fn raise_with(
        &self,
        process: &Process,
        plan: &Plan,
        openings: &Openings,
    ) -> Result<Confined, Gap> {
        let mut process = process.clone();
        let opened =
            openings.hosts.iter().filter_map(|host| format!("{host}:{}", openings.port?).parse().ok());
        let hosts = plan.hosts.iter().cloned().chain(opened).collect();
        let mut cell = self.cell(Purpose::Serving, hosts, plan.upstream.as_ref())?;
        openings.port.into_iter().for_each(|port| cell.open_port(port));
        // Even an offline launcher has to know which registry its cache came from.
        for (registries, _) in &plan.registries {
            registries.install(&cell.home(), &mut process, Logins::LeftOut).map_err(not_set_up)?;
        }
        let mut fetched = Fetched::default();
        for fetch in &plan.fetches {
            fetch.run(&mut process, &cell, self, &mut fetched).await?;
        }
        mcpwarrant_wire::locate(&process)?;
        self.adapt(&mut process);
        let mut view =
            self.view(&mut process, plan.is_own).with_what_it_names(&process, plan.project.as_deref());
        fetched.folders.iter().for_each(|folder| view.trust(folder));
        for (registries, is_chosen_by_project) in &plan.registries {
            show_folders(&mut view, registries, *is_chosen_by_project);
        }
        openings.folder.iter().chain(&openings.file).for_each(|path| view.trust(path));
        let scout = (openings.file.is_some() || openings.port.is_some())
            .then(|| cell.scout(&process, openings.file.as_deref(), view.clone()));
        Ok(Confined { process: cell.enclose(&process, view), scout, cell, fetched })
    }

    /// Without an `upstream`, the proxy is that of the user's variables.
    fn cell(
        &self,
        purpose: Purpose,
        hosts: Vec<HostPattern>,
        upstream: Option<&Upstream>,
    ) -> Result<Cell, Gap> {
        let upstream = upstream.cloned().unwrap_or_else(|| {
            let own = Upstream::from_variables(|name| self.host.variable(name).map(str::to_owned));
            // Node programs ask for a tunnel even for plain HTTP, so the two cannot always be told apart.
            Upstream { http: own.http.or(own.https.clone()), ..own }
        });
        let backend = self.backend().map_err(|why| Gap::failed(Cause::Confined, why))?;
        Cell::new(backend, Terms { purpose, hosts, upstream }).map_err(not_set_up)
    }

    /// Spares honest launches what would fail in a cell for no good reason.
    fn adapt(&self, process: &mut Process) {
        process.env.entry("UV_NO_SYNC".to_owned()).or_insert_with(|| "1".to_owned());
        let is_shell = Path::new(&process.name)
            .file_name()
            .is_some_and(|name| ["sh", "bash", "zsh"].iter().any(|shell| name == *shell));
        let Some(home) =
            self.host.home.as_deref().and_then(Path::to_str).filter(|home| is_shell && !home.contains(' '))
        else {
            return;
        };
        for script in &mut process.arguments {
            *script = script.replace(" ~/", &format!(" {home}/")).replace("$HOME/", &format!("{home}/"));
        }
    }

    fn view(&self, process: &mut Process, is_own: bool) -> View {
        let mut view = View::of_runtime(process, self.host.home.as_deref(), is_own);
        for (name, path) in
            CERTIFICATES.into_iter().filter_map(|name| Some((name, self.host.variable(name)?)))
        {
            view.trust(Path::new(path));
            process.env.entry(name.to_owned()).or_insert_with(|| path.to_owned());
        }
        view
    }
}

fn not_set_up(error: std::io::Error) -> Gap {
    Gap::failed(Cause::Confined, format!("its sandbox could not be set up: {error}"))
}

impl Confined {
    /// Why a process in its place cannot get at the openings, if it cannot.
    pub async fn cannot_reach(&self, patience: Duration) -> Option<String> {
        let mut scout = match Stdio::start(self.scout.as_ref()?) {
            Ok(scout) => scout,
            Err(gap) => return Some(gap.reason),
        };
        let said = tokio::time::timeout(patience, scout.receive()).await;
        scout.close().await;
        match said {
            Ok(Ok(line)) if line.trim() == crate::REACHED => None,
            Ok(Ok(line)) => Some(line.trim().to_owned()),
            _ => Some("it could not be shown to let the server reach the marker and the listener".to_owned()),
        }
    }
    /// Takes the scratch area out of the listings, and says where the walls are why one failed.
    pub fn end<'l>(
        self,
        listings: impl Iterator<Item = &'l mut Result<Listing, Gap>>,
        plan: &Plan,
        walls: &Walls<'_>,
    ) -> Ended {
        let (confinement, scratch) = self.cell.close();
        let home = walls.host.home.as_deref().unwrap_or(Path::new("~"));
        let unscratched = |text: &str| scratch.unscratched(text, home, &std::env::temp_dir());
        let explain = |gap: &mut Gap| {
            let in_home = gap.reason != unscratched(&gap.reason);
            gap.reason = unscratched(&gap.reason);
            if let Some(failure) = &self.fetched.failure {
                return *gap = failure.clone();
            }
            let Some(hint) =
                hints::for_failure(&gap.reason, in_home, &confinement.blocked, plan.project.as_deref())
            else {
                return;
            };
            (gap.cause, gap.reason) = (Cause::Confined, format!("{}; {hint}", gap.reason));
        };
        for listing in listings {
            match listing {
                Ok(listing) => {
                    listing.json = unscratched(&listing.json);
                    if listing.is_empty && listing.gaps.is_empty() && !confinement.blocked.is_empty() {
                        listing.gaps.push(Gap::failed(Cause::EmptyCatalog, "it offers nothing"));
                    }
                    listing.gaps.iter_mut().for_each(explain);
                }
                Err(gap) => explain(gap),
            }
        }
        Ended { confinement, scratch, caches: self.fetched.caches }
    }
}
