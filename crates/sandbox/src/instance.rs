//! One sandbox: its scratch folder, its proxy, and the command that runs a process inside it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use mcpwarrant_model::{Confinement, Process};

use crate::backend::{Backend, Kind};
use crate::decoys::Decoys;
use crate::helper::{self, Stage};
use crate::proxy::Proxy;
use crate::restrictions::Restrictions;
use crate::scratch::Scratch;
use crate::visible::VisiblePaths;
use crate::{bubblewrap, seatbelt};

/// The proxy's port in a sandbox that has a loopback interface of its own.
const OWN_PORT: u16 = 61_128;
/// The scripts that a confined Node process may load first, each with its name.
const THROUGH_PROXY: [&str; 2] = ["through-proxy.cjs", include_str!("through-proxy.cjs")];
const MEMORY_USAGE: [&str; 2] = ["memory-usage.cjs", include_str!("memory-usage.cjs")];
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

pub(crate) enum Purpose {
    Serving,
    /// The sandbox runs an installer, which may write to this cache folder.
    Fetching(PathBuf),
    /// A guard runs the server. Our own files are kept in this folder, which no grant opens.
    Guarding(PathBuf),
}

pub(crate) struct SandboxInstance {
    backend: Backend,
    purpose: Purpose,
    scratch: Scratch,
    pub proxy: Proxy,
    port: Option<u16>,
    /// The ports that the process can connect to without knowing of the proxy. Their hosts must be allowed.
    pub opened: Vec<u16>,
    decoys: Option<Decoys>,
}

impl SandboxInstance {
    /// Must be called inside a Tokio runtime, on which the proxy runs.
    pub(crate) fn new(backend: &Backend, purpose: Purpose, mut proxy: Proxy) -> io::Result<Self> {
        let own_files = if let Purpose::Guarding(folder) = &purpose { Some(&**folder) } else { None };
        let scratch = Scratch::new(own_files)?;
        let port = if backend.has_own_network() {
            proxy.listen_at(&scratch.ours("proxy"), &scratch.ours("names"))?;
            Some(OWN_PORT).filter(|_| own_files.is_none() || !backend.can_make_namespaces())
        } else {
            (proxy.allows_any_host() || backend.limits_proxy_to_loopback() || own_files.is_some())
                .then(|| proxy.listen_on_loopback())
                .transpose()?
        };
        for [name, script] in [THROUGH_PROXY, MEMORY_USAGE] {
            std::fs::write(scratch.ours(name), script)?;
        }
        let is_serving = matches!(purpose, Purpose::Serving);
        let decoys = is_serving.then(|| Decoys::plant(&scratch.home())).transpose()?;
        Ok(Self { backend: backend.clone(), purpose, scratch, proxy, port, opened: Vec::new(), decoys })
    }

    /// Returns a command that tests whether `process` could read `file` and reach the opened port.
    pub(crate) fn access_check(&self, process: &Process, file: Option<&Path>, view: VisiblePaths) -> Process {
        let file = file.map(text).unwrap_or_default();
        let port = self.opened.first().map(u16::to_string).unwrap_or_default();
        let arguments = vec![helper::FLAG.to_owned(), Stage::CheckAccess.name().to_owned(), file, port];
        self.wrap(&Process { name: text(&self.backend.helper), arguments, ..process.clone() }, view)
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.backend
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.scratch.home()
    }

    pub(crate) fn temporary_folder(&self) -> PathBuf {
        self.scratch.temporary_folder()
    }

    pub(crate) fn ours(&self, name: &str) -> PathBuf {
        self.scratch.ours(name)
    }

    /// Returns the command that runs `process` in this sandbox, with the scratch folder for its home.
    pub(crate) fn wrap(&self, process: &Process, mut view: VisiblePaths) -> Process {
        let home = text(&self.home());
        view.trust(&self.backend.helper);
        // An argument or a variable that names the real home folder is changed to the scratch one.
        let swap = |word: &String| if view.home() == Some(Path::new(word)) { &home } else { word }.clone();
        let mut env = view.variables.clone();
        env.extend(process.env.iter().map(|(name, value)| (name.clone(), swap(value))));
        let cache = if let Purpose::Fetching(cache) = &self.purpose { Some(cache.clone()) } else { None };
        let restrictions = Restrictions {
            is_fetching: cache.is_some(),
            readable: view.readable(),
            writable: [self.home(), self.temporary_folder()].into_iter().chain(cache).collect(),
            cwd: if view.shows(&process.cwd) { process.cwd.clone() } else { self.home() },
            ..Restrictions::default()
        };
        let (arguments, env) =
            (process.arguments.iter().map(swap).collect(), self.variables(env, &self.home()));
        self.command(Process { arguments, env, ..process.clone() }, &view, restrictions)
    }

    /// Returns the command that runs `process` under `restrictions`, to which it adds what this sandbox itself needs.
    pub(crate) fn command(
        &self,
        process: Process,
        view: &VisiblePaths,
        restrictions: Restrictions,
    ) -> Process {
        let (is_in_bubblewrap, is_guarded) = (self.backend.hides_names(), restrictions.guarded.is_some());
        let restrictions = Restrictions {
            readable: [restrictions.readable, vec![self.ours("")]].concat(),
            port: self.port,
            opened: self.opened.clone(),
            socket: self.backend.has_own_network().then(|| self.ours("proxy")),
            is_in_bubblewrap,
            makes_namespaces: self.backend.can_make_namespaces() && (is_guarded || !is_in_bubblewrap),
            ..restrictions
        };
        let (mut words, stage) = match &self.backend.kind {
            Kind::Bubblewrap { program, .. } => {
                let arguments = bubblewrap::arguments(view, &restrictions, &self.ours("names"));
                ([vec![text(program)], arguments].concat(), Stage::Supervise)
            }
            _ if is_guarded || restrictions.makes_namespaces => (Vec::new(), Stage::Start),
            Kind::Landlock { .. } => (Vec::new(), Stage::Exec),
            Kind::Seatbelt => (
                vec![seatbelt::PROGRAM.to_owned(), "-p".to_owned(), seatbelt::profile(&restrictions)],
                Stage::Exec,
            ),
        };
        words.push(text(&self.backend.helper));
        words.extend([helper::FLAG, stage.name(), &process.name].map(str::to_owned));
        words.extend(process.arguments);
        Process {
            name: words.remove(0),
            arguments: words,
            env: restrictions.in_variables(process.env),
            cwd: "/".into(),
        }
    }

    /// Adds the variables that name the sandbox's folders and its proxy.
    pub(crate) fn variables(
        &self,
        mut env: BTreeMap<String, String>,
        home: &Path,
    ) -> BTreeMap<String, String> {
        // Our proxy passes connections on to the user's own.
        env.retain(|name, _| {
            !["NO_PROXY", "ALL_PROXY"]
                .iter()
                .chain(&PROXY_VARIABLES)
                .any(|known| name.eq_ignore_ascii_case(known))
        });
        env.insert("HOME".to_owned(), text(home));
        env.insert("TMPDIR".to_owned(), text(&self.temporary_folder()));
        if let Some(port) = self.port {
            env.extend(PROXY_VARIABLES.map(|name| (name.to_owned(), format!("http://127.0.0.1:{port}"))));
            env.extend(
                (!self.backend.has_own_network()).then(|| ("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned())),
            );
        }
        let script = match self.backend.kind {
            Kind::Landlock { has_namespace: false, .. } => Some(MEMORY_USAGE),
            _ => Some(THROUGH_PROXY).filter(|_| self.port.is_some() && self.backend.has_own_network()),
        };
        if let Some([name, _]) = script {
            let options = env.entry("NODE_OPTIONS".to_owned()).or_default();
            *options = format!("--require {:?} {options}", self.ours(name));
        }
        env
    }

    /// Stops the proxy, and reports what the process tried. Keep the scratch folder until every process has ended.
    pub(crate) fn close(self) -> (Confinement, Scratch) {
        let (mut reached, blocked) = self.proxy.hosts();
        reached.retain(|host| self.opened.iter().all(|port| !host.ends_with(&format!(":{port}"))));
        let confinement = Confinement {
            made_in_home: made_in(&self.scratch.home()),
            backend: self.backend.name(),
            protections: self.backend.protections(self.port.is_some()),
            sees_hosts: self.port.is_some(),
            reached,
            blocked,
            decoys: self.decoys.as_ref().map(Decoys::read).unwrap_or_default(),
        };
        (confinement, self.scratch)
    }
}

/// Returns what is in a sandbox's `home` at the places where programs keep their settings and data, except for links.
pub(crate) fn made_in(home: &Path) -> Vec<String> {
    const MAX_ENTRIES: usize = 100;
    let entries = ["", ".config", ".local/share"]
        .into_iter()
        .flat_map(|place| home.join(place).read_dir().into_iter().flatten().take(MAX_ENTRIES));
    let made = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    made.filter_map(|entry| Some(entry.path().strip_prefix(home).ok()?.to_str()?.to_owned())).collect()
}

pub(crate) fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
