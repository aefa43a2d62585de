//! One confinement: a scratch area, a proxy, and the command that runs inside them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mcpwarrant_model::{Confinement, Process};
use tempfile::TempDir;

use crate::backend::Kind;
use crate::decoys::Decoys;
use crate::helper::{self, Orders, Stage};
use crate::proxy::Proxy;
use crate::{Backend, HostPattern, Upstream, View, bubblewrap, seatbelt};

/// The proxy's port on a cell's own loopback.
const OWN_PORT: u16 = 61_128;
const NODE_SHIM: &str = include_str!("through-proxy.cjs");

pub struct Terms {
    pub purpose: Purpose,
    pub hosts: Vec<HostPattern>,
    /// The user's own proxy, through which those hosts are reached.
    pub upstream: Upstream,
}

pub enum Purpose {
    Serving,
    /// Filling this cache.
    Fetching(PathBuf),
}

pub struct Cell {
    backend: Backend,
    purpose: Purpose,
    scratch: Scratch,
    proxy: Proxy,
    port: Option<u16>,
    opened: Option<u16>,
    decoys: Option<Decoys>,
}

/// Removed when it is dropped.
pub struct Scratch {
    root: PathBuf,
    _folder: TempDir,
}

impl Cell {
    /// Needs a Tokio runtime, on which its proxy runs.
    pub fn new(backend: &Backend, terms: Terms) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("mcpwarrant-").tempdir()?;
        let scratch = Scratch { root: folder.path().canonicalize()?, _folder: folder };
        ["home", "tmp", "ours"]
            .into_iter()
            .try_for_each(|name| std::fs::create_dir(scratch.root.join(name)))?;
        std::fs::write(scratch.ours("through-proxy.cjs"), NODE_SHIM)?;

        let is_needed = !terms.hosts.is_empty();
        let mut proxy = Proxy::new(terms.hosts, terms.upstream);
        let port = if backend.has_own_network() {
            proxy.listen_at(&scratch.ours("proxy"), &scratch.ours("names"))?;
            Some(OWN_PORT)
        } else {
            (is_needed || backend.has_tight_proxy()).then(|| proxy.listen_on_loopback()).transpose()?
        };
        let decoys = matches!(terms.purpose, Purpose::Serving)
            .then(|| Decoys::plant(&scratch.root.join("home")))
            .transpose()?;
        Ok(Self {
            backend: backend.clone(),
            purpose: terms.purpose,
            scratch,
            proxy,
            port,
            opened: None,
            decoys,
        })
    }

    /// Lets even a program that uses no proxy reach this port of our loopback, which must be an allowed host.
    pub fn open_port(&mut self, port: u16) {
        self.opened = Some(port);
    }

    /// The command that tries `file` and the opened port as `process` could. It prints `REACHED`, or what failed.
    pub fn scout(&self, process: &Process, file: Option<&Path>, view: View) -> Process {
        let (file, port) =
            (file.unwrap_or(Path::new("")).to_string_lossy(), self.opened.map(|port| port.to_string()));
        let arguments =
            [helper::MARK, Stage::Scout.name(), &file, &port.unwrap_or_default()].map(str::to_owned).into();
        self.enclose(
            &Process {
                name: self.backend.helper.to_string_lossy().into_owned(),
                arguments,
                ..process.clone()
            },
            view,
        )
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.root.join("home")
    }

    /// The command that runs `process` in this cell.
    pub fn enclose(&self, process: &Process, mut view: View) -> Process {
        let home = self.home().to_string_lossy().into_owned();
        view.trust(&self.backend.helper);
        view.trust(&self.scratch.ours(""));
        // An argument that is the real home gets the scratch one in its place.
        let swap =
            |text: &String| if view.home() == Some(Path::new(text)) { home.clone() } else { text.clone() };
        let mut env = view.variables.clone();
        env.extend(process.env.iter().map(|(name, value)| (name.clone(), swap(value))));
        self.add_variables(&mut env);

        let cache = if let Purpose::Fetching(cache) = &self.purpose { Some(cache.clone()) } else { None };
        let orders = Orders {
            is_fetching: cache.is_some(),
            readable: view.readable(),
            writable: [self.home(), self.scratch.root.join("tmp")].into_iter().chain(cache).collect(),
            cwd: if view.shows(&process.cwd) { process.cwd.clone() } else { self.home() },
            port: self.port,
            opened: self.opened,
            socket: self.backend.has_own_network().then(|| self.scratch.ours("proxy")),
            is_in_bubblewrap: matches!(self.backend.kind, Kind::Bubblewrap(_)),
        };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut words = match &self.backend.kind {
            Kind::Bubblewrap(program) => {
                [vec![text(program)], bubblewrap::arguments(&view, &orders, &self.scratch.ours("names"))]
                    .concat()
            }
            Kind::Landlock { .. } => Vec::new(),
            Kind::Seatbelt => vec![seatbelt::PROGRAM.to_owned(), "-p".to_owned(), seatbelt::profile(&orders)],
        };
        let stage = if orders.socket.is_some() { Stage::Relay } else { Stage::Become };
        words.extend([
            text(&self.backend.helper),
            helper::MARK.to_owned(),
            stage.name().to_owned(),
            process.name.clone(),
        ]);
        words.extend(process.arguments.iter().map(swap));
        Process { name: words.remove(0), arguments: words, env: orders.in_variables(env), cwd: "/".into() }
    }

    fn add_variables(&self, env: &mut BTreeMap<String, String>) {
        let mut set = |name: &str, value: String| env.insert(name.to_owned(), value);
        set("HOME", self.home().to_string_lossy().into_owned());
        set("TMPDIR", self.scratch.root.join("tmp").to_string_lossy().into_owned());
        let Some(port) = self.port else { return };
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
            set(name, format!("http://127.0.0.1:{port}"));
        }
        if self.backend.has_own_network() {
            let options = env.entry("NODE_OPTIONS".to_owned()).or_default();
            *options = format!("--require {:?} {options}", self.scratch.ours("through-proxy.cjs"));
        } else {
            set("NODE_USE_ENV_PROXY", "1".to_owned());
        }
        env.retain(|name, _| !name.eq_ignore_ascii_case("NO_PROXY"));
    }

    /// What it was kept from, and what it tried. The scratch area should outlive every process.
    pub fn close(self) -> (Confinement, Scratch) {
        let (mut reached, blocked) = self.proxy.hosts();
        reached.retain(|host| self.opened.is_none_or(|port| !host.ends_with(&format!(":{port}"))));
        let confinement = Confinement {
            backend: self.backend.name(),
            protections: self.backend.protections(self.port.is_some()),
            sees_hosts: self.port.is_some(),
            reached,
            blocked,
            decoys: self.decoys.map(Decoys::read).unwrap_or_default(),
        };
        (confinement, self.scratch)
    }
}

impl Scratch {
    /// In the folder that the process can read and not write.
    fn ours(&self, name: &str) -> PathBuf {
        self.root.join("ours").join(name)
    }

    /// `json` with the paths that the server would have had unconfined, which are the same at each start.
    pub fn unscratched(&self, json: &str, home: &Path, temporary: &Path) -> String {
        let spelled = |path: &Path| {
            serde_json::Value::from(path.to_string_lossy()).to_string().trim_matches('"').to_owned()
        };
        let swap = |json: String, (name, real): (&str, &Path)| {
            json.replace(&spelled(&self.root.join(name)), &spelled(real))
        };
        [("home", home), ("tmp", temporary)].into_iter().fold(json.to_owned(), swap)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A server may have closed its folders to us, or nested them deeper than we can open.
        if cfg!(unix) && std::fs::remove_dir_all(&self.root).is_err() {
            let script = r#"chmod -R u+rwx "$0"; rm -rf "$0""#;
            let _ =
                Command::new("/bin/sh").args(["-c", script]).arg(&self.root).stderr(Stdio::null()).status();
        }
    }
}
