//! Confines a server for as long as its guard runs it.
//!
//! `paths` turns a profile into what the server can read and write, and `home` links the granted paths into its private
//! home folder. `protected` knows the files that must stay read-only, and `changes` watches those that no mount can
//! protect. `refusals` works out what the sandbox has kept from the server.

mod changes;
#[cfg(unix)]
mod home;
mod paths;
mod protected;
mod refusals;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use changes::ProtectedFiles;
#[cfg(unix)]
pub(crate) use home::make_links;
use mcpwarrant_document::store::make_private_folder;
use mcpwarrant_model::sandbox::{HostGrant, SandboxGrant, SandboxProfile, address_of};
use mcpwarrant_model::{Gap, Process};
use paths::Layout;
pub use protected::is_protected;

use crate::backend::Backend;
use crate::confine::{Plan, Sandboxer, not_set_up};
use crate::control::{Order, Supervisors};
use crate::decoys::Decoys;
use crate::instance::{Purpose, SandboxInstance, text};
use crate::restrictions::{Guarded, Restrictions};

const DEFAULT_MEMORY_MB: u32 = 4096;
const DEFAULT_PROCESSES: u32 = 256;
/// These variables lead to folders and services of the user's session that are closed. Without them, programs use the
/// private home folder, and browsers run without a window.
const SESSION_VARIABLES: [&str; 11] = [
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
    "MCPWARRANT_ROOT",
    "TMP",
    "TEMP",
];

/// The paths that have a fixed place in a server's sandbox, whatever its profile grants.
#[derive(Default)]
pub struct FixedPaths {
    /// The folder in which the server's home folder and its packages last from one start to the next.
    pub private_folder: PathBuf,
    /// The folders that are never visible.
    pub closed: Vec<PathBuf>,
    /// The files that hold other servers' secrets.
    pub hidden: Vec<PathBuf>,
    /// The policy and the lockfile, which may not exist.
    pub rule_files: Vec<PathBuf>,
    /// Other files that are never writable.
    pub read_only: Vec<PathBuf>,
    pub project: PathBuf,
}

/// Something that the sandbox kept from its server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refused {
    /// It lacks this grant.
    Lacks(SandboxGrant),
    /// It tried to change this protected path, or to read this hidden one.
    Protected(PathBuf),
    /// It looked for this key or client config, which no server should be given.
    Key(PathBuf),
    /// It tried to make a file directly in the home folder.
    InHome,
    /// It tried to write somewhere that it can only read, and its error does not say where.
    ReadOnly,
    /// It tried to move a file from one granted folder to another.
    Move,
    /// It tried to use `/proc`, and has none of its own.
    Processes,
    /// A protected file was made or changed during a call. The change was undone, and is kept in the second file.
    Undone(PathBuf, PathBuf),
    /// A protected file was made or changed between calls, by the server or by the user.
    Changed(PathBuf),
}

/// The sandbox of a guarded server. It ends its processes when it is dropped.
pub struct GuardedSandbox {
    /// The command that starts the server in the sandbox.
    process: Process,
    /// What the user should know about how the sandbox was made.
    pub notes: Vec<String>,
    instance: SandboxInstance,
    layout: Layout,
    /// The ports that were opened at the start.
    opened: Vec<u16>,
    state: Mutex<State>,
    /// While these are held, no other guard removes the server's packages.
    _package_locks: Vec<File>,
}

struct State {
    supervisors: Supervisors,
    protected: ProtectedFiles,
    decoys: Decoys,
    hosts: Vec<HostGrant>,
}

impl Sandboxer<'_> {
    /// Makes the sandbox for `process`. The paths of `profile` must be absolute, with their links resolved.
    pub async fn prepare_guarded(
        &self,
        process: &Process,
        plan: &Plan,
        profile: &SandboxProfile,
        fixed: &FixedPaths,
    ) -> Result<GuardedSandbox, Gap> {
        let cache = self.cache_folder()?;
        let mut instance =
            self.create(Purpose::Guarding(cache.join("run")), Vec::new(), plan.upstream.as_ref())?;
        let home = fixed.private_folder.join("home");
        make_private_folder(&home).map_err(not_set_up)?;
        let mut process = process.clone();
        process.env.retain(|name, _| !SESSION_VARIABLES.contains(&&**name));
        let packages = self.install_packages(&mut process, plan, &instance, &fixed.private_folder).await?;
        let view =
            self.view_of_code(&mut process, plan, profile.write.iter().map(PathBuf::from).collect())?;

        let backend = instance.backend().clone();
        let own = [home.clone(), instance.temporary_folder()].into_iter().chain(packages.folders);
        let mut layout = Layout::new(view, profile, fixed, own.collect(), &backend).map_err(not_set_up)?;
        layout.enter(&process.cwd, &home, &backend);
        // Several guards of one server share its home folder, and so must share the decoys that it links to.
        let of_decoys = fixed.private_folder.join("decoys");
        make_private_folder(&of_decoys).map_err(not_set_up)?;
        let (decoys, to_decoys) =
            Decoys::plant_for(&layout.closed_files(Decoys::paths()), &of_decoys).map_err(not_set_up)?;
        let closed_file = instance.ours("closed");
        std::fs::write(&closed_file, "").map_err(not_set_up)?;
        #[cfg(unix)]
        std::fs::set_permissions(&closed_file, std::os::unix::fs::PermissionsExt::from_mode(0o000))
            .map_err(not_set_up)?;
        let guarded = Guarded {
            control: instance.ours("control"),
            listable: layout.listable.clone(),
            overrides: layout.overrides.clone(),
            closed_file,
            links: layout.links_in_home().into_iter().chain(to_decoys).collect(),
            home: home.clone(),
            memory_mb: profile.memory_mb.map_or(DEFAULT_MEMORY_MB, Into::into),
            has_own_shared_memory: backend.has_own_network() && !layout.shows(Path::new("/dev/shm")),
            processes: profile.processes.map_or(DEFAULT_PROCESSES, Into::into),
        };
        let supervisors = Supervisors::listen_at(&guarded.control).map_err(not_set_up)?;
        instance.opened = ports_for(&profile.hosts, &backend);
        instance.proxy.grant(&profile.hosts);
        process.env = instance.variables(
            BTreeMap::from_iter(layout.view.variables.clone().into_iter().chain(process.env)),
            &home,
        );
        let restrictions = Restrictions {
            readable: [layout.readable.clone(), vec![of_decoys]].concat(),
            writable: layout.writable.clone(),
            cwd: layout.cwd.clone(),
            guarded: Some(guarded),
            ..Restrictions::default()
        };
        let protected = ProtectedFiles::new(&layout, &fixed.rule_files, &backend);
        Ok(GuardedSandbox {
            process: instance.command(process, &layout.view, restrictions),
            opened: instance.opened.clone(),
            state: Mutex::new(State { supervisors, protected, decoys, hosts: profile.hosts.clone() }),
            notes: [layout.unusable.clone(), packages.notes].concat(),
            instance,
            layout,
            _package_locks: packages.locks,
        })
    }
}

/// Returns the ports to which the server may connect without knowing of the proxy. Without a network of its own, such
/// a connection goes out unchecked, so only the ports of single services are opened.
fn ports_for(hosts: &[HostGrant], backend: &Backend) -> Vec<u16> {
    let is_address = |host: &HostGrant| {
        host.to_string().rsplit_once(':').is_some_and(|(name, _)| address_of(name).is_some())
    };
    let is_direct = |host: &&HostGrant| {
        backend.has_own_network()
            || host.is_loopback()
            || (is_address(host) && !backend.limits_proxy_to_loopback())
    };
    hosts.iter().filter(is_direct).flat_map(HostGrant::ports).copied().collect()
}

impl GuardedSandbox {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the command that starts the server. Call it once for each start.
    pub fn command(&self) -> Process {
        self.state().supervisors.expect_one();
        self.process.clone()
    }

    pub fn backend(&self) -> &Backend {
        self.instance.backend()
    }

    /// Replaces the granted hosts. It applies to each new connection.
    pub fn set_hosts(&self, hosts: Vec<HostGrant>) {
        let state = &mut *self.state();
        if hosts != state.hosts {
            self.instance.proxy.grant(&hosts);
            state.hosts = hosts;
            self.give_order(state, false);
        }
    }

    /// Whether a grant can take effect only when the server starts again.
    pub fn needs_restart_for(&self, grant: &SandboxGrant) -> bool {
        let SandboxGrant::Host(host) = grant else { return true };
        let ports = ports_for(std::slice::from_ref(host), self.backend());
        !self.backend().has_own_network() && ports.iter().any(|port| !self.opened.contains(port))
    }

    /// Asks the server to end, as SIGTERM does.
    pub fn stop(&self) {
        self.give_order(&mut self.state(), true);
    }

    fn give_order(&self, state: &mut State, stops: bool) {
        let order = Order {
            ports: ports_for(&state.hosts, self.backend()),
            overrides: state.protected.new_overrides(),
            stops,
        };
        for (host, port) in state.supervisors.give(&order) {
            let grant =
                HostGrant::of(&host, port).filter(|grant| refusals::may_be_listening(grant, &state.hosts));
            grant.into_iter().for_each(|grant| self.instance.proxy.note_refused(grant));
        }
    }

    /// Looks for changes to protected files. With `undoes`, it takes them for the server's.
    pub fn check_files(&self, undoes: bool) -> Vec<Refused> {
        self.state().protected.check(undoes)
    }

    /// Returns the hosts and the decoys that the server has tried since the last call. Only with `is_thorough` does it
    /// wait for the supervisor, which knows of the connections that did not reach the proxy.
    pub fn take_refused(&self, is_thorough: bool) -> Vec<Refused> {
        let mut files = Vec::new();
        if is_thorough {
            let state = &mut *self.state();
            self.give_order(state, false);
            let home = self.layout.view.home().unwrap_or(Path::new(""));
            files.extend(state.decoys.read().iter().map(|decoy| match home.join(decoy.path) {
                path if decoy.is_for_one_service() => Refused::Lacks(SandboxGrant::Read(text(&path))),
                path => Refused::Key(path),
            }));
        }
        let hosts = self.instance.proxy.take_refused().into_iter().map(SandboxGrant::Host);
        hosts.map(Refused::Lacks).chain(files).collect()
    }

    /// Returns each path that the server has made in its private home folder while the user's own is closed to it.
    pub fn made_again(&self) -> Vec<String> {
        let made = crate::instance::made_in(&self.layout.private_home);
        self.layout.closed_files(made.iter().map(String::as_str)).into_iter().map(str::to_owned).collect()
    }

    /// Returns the closed paths and ports that an error of the server names, or else those in the call's `arguments`.
    /// `writes` says whether the call writes.
    pub fn refused_in(&self, error: &str, arguments: &str, writes: bool) -> Vec<Refused> {
        refusals::in_error(error, arguments, writes, &self.layout, &self.state().hosts)
    }
}
