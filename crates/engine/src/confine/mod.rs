//! Starts a server in a cell, after fetching its packages in another.

mod fetch;
mod registries;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fetch::{Fetch, Fetched};
use mcpwarrant_config::{Resolved, Start};
use mcpwarrant_model::text::listed;
use mcpwarrant_model::{Cause, Confinement, Gap, Process, Server};
use mcpwarrant_sandbox::{Backend, Cell, HostPattern, Purpose, Scratch, Terms, View};
use mcpwarrant_wire::Listing;

use crate::{Host, Selection};

/// The user's own roots of trust, which a confined process needs for any host that it may reach.
const CERTIFICATES: [&str; 5] =
    ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT"];
/// How runtimes word it when they run into a wall.
const WALL_WORDS: [&str; 12] = [
    "EACCES",
    "EPERM",
    "EROFS",
    "EAI_AGAIN",
    "ENETUNREACH",
    "ENOTCACHED",
    "ermission denied",
    "ead-only file system",
    "peration not permitted",
    "etwork is unreachable",
    "name resolution",
    "the sandbox could not",
];

pub(crate) struct Walls<'a> {
    pub selection: &'a Selection,
    host: &'a Host,
    /// Found only once a server needs it, since that starts processes.
    backend: OnceCell<Result<Backend, String>>,
}

/// What one server is allowed.
#[derive(PartialEq, Eq)]
pub(crate) struct Plan {
    project: Option<PathBuf>,
    hosts: Vec<HostPattern>,
    fetch: Option<Fetch>,
}

pub(crate) struct Confined {
    pub process: Process,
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
            return Self { project: None, hosts: Vec::new(), fetch: None };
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
        let mut process = process.clone();
        let cell = self.cell(Purpose::Serving, plan.hosts.clone())?;
        let fetched = match &plan.fetch {
            Some(fetch) => fetch.run(&mut process, &cell, self).await?,
            None => Fetched::default(),
        };
        mcpwarrant_wire::locate(&process)?;
        let mut view = self.view(&mut process).with_what_it_names(&process, plan.project.as_deref());
        fetched.folder.iter().for_each(|folder| view.trust(folder));
        Ok(Confined { process: cell.enclose(&process, view), cell, fetched })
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

    fn view(&self, process: &mut Process) -> View {
        let mut view = View::of_runtime(process, self.host.home.as_deref());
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
            let flag = confinement.blocked.iter().take(4).map(String::as_str).collect::<Vec<_>>().join(",");
            let hint = match &self.fetched.failure {
                Some(failure) => return *gap = failure.clone(),
                None if !flag.is_empty() => format!("the sandbox kept it from {}: pass --allow-host {flag}", listed(&confinement.blocked, 4)),
                None if in_home || ran_into_wall(&gap.reason, plan) => {
                    "the sandbox may be why: --allow-host lets it reach a host, and --no-sandbox runs it with your full rights".to_owned()
                }
                None => return,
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

/// A file that is missing inside and there outside was hidden by us.
fn ran_into_wall(reason: &str, plan: &Plan) -> bool {
    let is_missing =
        ["ENOENT", "No such file", "not find", "not found"].iter().any(|words| reason.contains(words));
    let mut paths = reason.split([' ', '\'', '"', ':', ',']).map(Path::new).filter(|path| path.is_absolute());
    let is_shown = |path: &Path| {
        path.starts_with("/usr") || plan.project.as_ref().is_some_and(|project| path.starts_with(project))
    };
    WALL_WORDS.iter().any(|words| reason.contains(words))
        || (is_missing && paths.any(|path| path.exists() && !is_shown(path)))
}
