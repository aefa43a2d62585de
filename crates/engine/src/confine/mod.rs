//! Starts a server in a cell, after fetching its packages in another.

mod fetch;
mod hints;
mod registries;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fetch::{Fetch, Fetched};
use mcpwarrant_config::{Resolved, Start};
use mcpwarrant_model::{Cause, Confinement, Gap, Process, Scope, Server};
use mcpwarrant_sandbox::{Backend, Cell, HostPattern, Purpose, Scratch, Terms, View};
use mcpwarrant_wire::{Listing, Stdio};

pub(crate) use registries::Registries;

use crate::{Host, Selection};

/// The user's own roots of trust, which a confined process needs for any host that it may reach.
const CERTIFICATES: [&str; 5] =
    ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT"];

pub(crate) struct Walls<'a> {
    pub selection: &'a Selection,
    pub host: &'a Host,
    /// Found only once a server needs it, since that starts processes.
    backend: OnceCell<Result<Backend, String>>,
}

/// What one server is allowed.
#[derive(PartialEq, Eq)]
pub(crate) struct Plan {
    project: Option<PathBuf>,
    is_own: bool,
    hosts: Vec<HostPattern>,
    fetch: Option<Fetch>,
}

/// What a probe aims at. The walls must not be what keeps a server from it.
#[derive(Default)]
pub(crate) struct Openings {
    pub file: Option<PathBuf>,
    pub folder: Option<PathBuf>,
    /// On loopback, by any of the `hosts`.
    pub port: Option<u16>,
    pub hosts: &'static [&'static str],
}

pub(crate) struct Confined {
    pub process: Process,
    /// Tries the openings, within the same walls.
    scout: Option<Process>,
    cell: Cell,
    fetched: Fetched,
}

pub(crate) struct Ended {
    pub confinement: Confinement,
    pub scratch: Scratch,
    pub caches: BTreeMap<String, String>,
}

impl Plan {
    pub(crate) fn of(server: &Server, resolved: &Resolved, selection: &Selection) -> Self {
        let Start::Command(process) = &resolved.start else {
            return Self { project: None, is_own: false, hosts: Vec::new(), fetch: None };
        };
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
        Self {
            project: server.project.clone(),
            is_own: server.scope != Scope::Project,
            hosts: targets.chain(selection.allowed_hosts.iter().cloned()).collect(),
            fetch: Fetch::of(server, process, crate::connect::is_package(server, selection)),
        }
    }
}

impl<'a> Walls<'a> {
    pub(crate) fn new(selection: &'a Selection, host: &'a Host) -> Self {
        Self { selection, host, backend: OnceCell::new() }
    }

    pub(crate) fn backend(&self) -> Result<&Backend, &str> {
        self.backend.get_or_init(|| Backend::find(&self.host.variables)).as_ref().map_err(String::as_str)
    }

    pub(crate) async fn raise(&self, process: &Process, plan: &Plan) -> Result<Confined, Gap> {
        self.raise_with(process, plan, &Openings::default()).await
    }

    pub(crate) async fn raise_with(
        &self,
        process: &Process,
        plan: &Plan,
        openings: &Openings,
    ) -> Result<Confined, Gap> {
        let mut process = process.clone();
        let opened =
            openings.hosts.iter().filter_map(|host| format!("{host}:{}", openings.port?).parse().ok());
        let mut cell = self.cell(Purpose::Serving, plan.hosts.iter().cloned().chain(opened).collect())?;
        openings.port.into_iter().for_each(|port| cell.open_port(port));
        let fetched = match &plan.fetch {
            Some(fetch) => fetch.run(&mut process, &cell, self).await?,
            None => Fetched::default(),
        };
        mcpwarrant_wire::locate(&process)?;
        self.adapt(&mut process);
        let mut view =
            self.view(&mut process, plan.is_own).with_what_it_names(&process, plan.project.as_deref());
        fetched.folder.iter().for_each(|folder| view.trust(folder));
        openings.folder.iter().chain(&openings.file).for_each(|path| view.trust(path));
        let scout = (openings.file.is_some() || openings.port.is_some())
            .then(|| cell.scout(&process, openings.file.as_deref(), view.clone()));
        Ok(Confined { process: cell.enclose(&process, view), scout, cell, fetched })
    }

    fn cell(&self, purpose: Purpose, hosts: Vec<HostPattern>) -> Result<Cell, Gap> {
        let upstream = ["HTTPS_PROXY", "https_proxy"]
            .into_iter()
            .find_map(|name| self.host.variable(name)?.parse().ok());
        let backend = self.backend().map_err(|why| Gap::failed(Cause::Confined, why))?;
        Cell::new(backend, Terms { purpose, hosts, upstream }).map_err(|error| {
            Gap::failed(Cause::Confined, format!("its sandbox could not be set up: {error}"))
        })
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

impl Confined {
    /// Why a process in its place cannot get at the openings, if it cannot.
    pub(crate) async fn cannot_reach(&self, patience: Duration) -> Option<String> {
        let mut scout = match Stdio::start(self.scout.as_ref()?) {
            Ok(scout) => scout,
            Err(gap) => return Some(gap.reason),
        };
        let said = tokio::time::timeout(patience, scout.receive()).await;
        scout.close().await;
        match said {
            Ok(Ok(line)) if line.trim() == mcpwarrant_sandbox::REACHED => None,
            Ok(Ok(line)) => Some(line.trim().to_owned()),
            _ => Some("it could not be shown to let the server reach the marker and the listener".to_owned()),
        }
    }
    /// Takes the scratch area out of the listings, and says where the walls are why one failed.
    pub(crate) fn end<'l>(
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
