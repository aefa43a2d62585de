//! One sandbox: its scratch folder, its proxy, and the command that runs a process inside it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mcpwarrant_model::{Confinement, Process};
use tempfile::TempDir;

use crate::backend::{Backend, Kind};
use crate::decoys::Decoys;
use crate::helper::{self, Stage};
use crate::proxy::Proxy;
use crate::restrictions::Restrictions;
use crate::visible::VisiblePaths;
use crate::{bubblewrap, seatbelt};

/// The proxy's port in a sandbox that has a loopback interface of its own.
const OWN_PORT: u16 = 61_128;
const NODE_SHIM: &str = include_str!("through-proxy.cjs");

pub(crate) enum Purpose {
    Serving,
    /// The sandbox runs an installer, which may write to this cache folder.
    Fetching(PathBuf),
}

pub(crate) struct SandboxInstance {
    backend: Backend,
    purpose: Purpose,
    scratch: Scratch,
    proxy: Proxy,
    port: Option<u16>,
    /// A port of the machine's loopback that the process can reach without using the proxy. It must be an allowed host.
    pub opened: Option<u16>,
    decoys: Option<Decoys>,
}

/// The temporary folder of a sandbox. It is removed when this value is dropped.
pub struct Scratch {
    root: PathBuf,
    _folder: TempDir,
}

impl SandboxInstance {
    /// Must be called inside a Tokio runtime, on which the proxy runs.
    pub(crate) fn new(backend: &Backend, purpose: Purpose, mut proxy: Proxy) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("mcpwarrant-").tempdir()?;
        let scratch = Scratch { root: folder.path().canonicalize()?, _folder: folder };
        for name in ["home", "tmp", "ours"] {
            std::fs::create_dir(scratch.root.join(name))?;
        }
        std::fs::write(scratch.ours("through-proxy.cjs"), NODE_SHIM)?;

        let port = if backend.has_own_network() {
            proxy.listen_at(&scratch.ours("proxy"), &scratch.ours("names"))?;
            Some(OWN_PORT)
        } else {
            (proxy.allows_any_host() || backend.limits_proxy_to_loopback())
                .then(|| proxy.listen_on_loopback())
                .transpose()?
        };
        let is_serving = matches!(purpose, Purpose::Serving);
        let decoys = is_serving.then(|| Decoys::plant(&scratch.root.join("home"))).transpose()?;
        Ok(Self { backend: backend.clone(), purpose, scratch, proxy, port, opened: None, decoys })
    }

    /// Returns a command that tests whether `process` could read `file` and reach the opened port.
    pub(crate) fn access_check(&self, process: &Process, file: Option<&Path>, view: VisiblePaths) -> Process {
        let file = file.map(text).unwrap_or_default();
        let port = self.opened.map(|port| port.to_string()).unwrap_or_default();
        let arguments = vec![helper::FLAG.to_owned(), Stage::CheckAccess.name().to_owned(), file, port];
        self.wrap(&Process { name: text(&self.backend.helper), arguments, ..process.clone() }, view)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.scratch.root.join("home")
    }

    /// Returns the command that runs `process` in this sandbox.
    pub(crate) fn wrap(&self, process: &Process, mut view: VisiblePaths) -> Process {
        let home = text(&self.home());
        view.trust(&self.backend.helper);
        view.trust(&self.scratch.ours(""));
        // An argument or a variable that names the real home folder is changed to the scratch one.
        let swap = |word: &String| if view.home() == Some(Path::new(word)) { &home } else { word }.clone();
        let mut env = view.variables.clone();
        env.extend(process.env.iter().map(|(name, value)| (name.clone(), swap(value))));
        self.add_variables(&mut env);

        let cache = if let Purpose::Fetching(cache) = &self.purpose { Some(cache.clone()) } else { None };
        let restrictions = Restrictions {
            is_fetching: cache.is_some(),
            readable: view.readable(),
            writable: [self.home(), self.scratch.root.join("tmp")].into_iter().chain(cache).collect(),
            cwd: if view.shows(&process.cwd) { process.cwd.clone() } else { self.home() },
            port: self.port,
            opened: self.opened,
            socket: self.backend.has_own_network().then(|| self.scratch.ours("proxy")),
            is_in_bubblewrap: matches!(self.backend.kind, Kind::Bubblewrap(_)),
        };
        let mut words = match &self.backend.kind {
            Kind::Bubblewrap(program) => [
                vec![text(program)],
                bubblewrap::arguments(&view, &restrictions, &self.scratch.ours("names")),
            ]
            .concat(),
            Kind::Landlock { .. } => Vec::new(),
            Kind::Seatbelt => {
                vec![seatbelt::PROGRAM.to_owned(), "-p".to_owned(), seatbelt::profile(&restrictions)]
            }
        };
        let stage = if restrictions.socket.is_some() { Stage::Relay } else { Stage::Exec };
        words.push(text(&self.backend.helper));
        words.extend([helper::FLAG, stage.name(), &process.name].map(str::to_owned));
        words.extend(process.arguments.iter().map(swap));
        Process {
            name: words.remove(0),
            arguments: words,
            env: restrictions.in_variables(env),
            cwd: "/".into(),
        }
    }

    fn add_variables(&self, env: &mut BTreeMap<String, String>) {
        let mut set = |name: &str, value: String| env.insert(name.to_owned(), value);
        set("HOME", text(&self.home()));
        set("TMPDIR", text(&self.scratch.root.join("tmp")));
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

    /// Stops the proxy, and reports what the process tried. Keep the scratch folder until every process has ended.
    pub(crate) fn close(self) -> (Confinement, Scratch) {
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
    /// Returns a path in the folder for our own files, which the process can read but not write.
    fn ours(&self, name: &str) -> PathBuf {
        self.root.join("ours").join(name)
    }

    /// Replaces the scratch paths in `json` with the real ones, so that it is the same after every start.
    pub(crate) fn with_real_paths(&self, json: &str, home: &Path, temporary: &Path) -> String {
        let in_json =
            |path: &Path| serde_json::Value::from(text(path)).to_string().trim_matches('"').to_owned();
        json.replace(&in_json(&self.root.join("home")), &in_json(home))
            .replace(&in_json(&self.root.join("tmp")), &in_json(temporary))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A server may have removed our permissions on its folders, or nested them deeper than we can open.
        if cfg!(unix) && std::fs::remove_dir_all(&self.root).is_err() {
            let script = r#"chmod -R u+rwx "$0"; rm -rf "$0""#;
            let _ =
                Command::new("/bin/sh").args(["-c", script]).arg(&self.root).stderr(Stdio::null()).status();
        }
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
