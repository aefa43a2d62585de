//! Downloads a server's packages into a cache, in a sandbox without the entry's files. npm runs no install scripts.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcpwarrant_clients::Launcher;
use mcpwarrant_document::text::{hex, listed, shorten};
use mcpwarrant_model::{Cause, Gap, Process, Scope, Server};
use sha2::{Digest, Sha256};
use tokio::io::AsyncReadExt;

use super::{Sandboxer, show_folders};
use crate::backend::Backend;
use crate::instance::{Purpose, SandboxInstance};
use crate::registries::{Logins, Registries, Search, Source, Tool};
use crate::visible::VisiblePaths;

/// A download may take this many times as long as a request.
const TIMEOUT_FACTOR: u32 = 5;
const MAX_LOG_BYTES: u64 = 1 << 20;

/// The packages that one tool fetches for a launch. pip is used only for a `pypi:` target when uvx is missing.
#[derive(PartialEq, Eq)]
pub(super) struct Fetch {
    pub tool: Tool,
    pub registries: Registries,
    is_chosen_by_project: bool,
    installs: Vec<Install>,
}

/// The packages of one command. The `Debug` output is part of the cache key, so a renamed field empties the cache.
#[derive(Debug, PartialEq, Eq)]
struct Install {
    specs: Vec<String>,
    /// The value of the entry's `--python` flag.
    python: Option<String>,
    is_pinned: bool,
    /// The folder of the launcher, if the user's own entry gives its absolute path.
    launcher: Option<String>,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub folders: Vec<PathBuf>,
    /// The variables that name the caches.
    pub caches: BTreeMap<String, String>,
    /// A failed download. It is reported only if the server does not start, as the package may be installed already.
    pub failure: Option<Gap>,
}

/// The packages of a launch in the shared cache. No other process changes them until this value is dropped.
pub(super) struct Cached {
    pub key: String,
    pub folder: PathBuf,
    pub failure: Option<Gap>,
    pub _lock: File,
}

pub(super) fn unusable(error: io::Error) -> Gap {
    Gap::failed(Cause::NotFetched, format!("the package cache cannot be used: {error}"))
}

impl Install {
    fn of(source: &Source, server: &Server) -> Option<Self> {
        let download = Some(&source.download)
            .filter(|download| matches!(download.launcher, Launcher::Npx | Launcher::Uvx))?;
        let wanted: Vec<_> =
            download.packages.iter().filter(|package| !package.spec.text.starts_with('-')).collect();
        let python = download.flags.iter().find(|(name, _)| matches!(&**name, "--python" | "-p"));
        let is_trusted = server.scope != Scope::Project && download.program.starts_with('/');
        let folder = download.program.rsplit_once('/').filter(|_| is_trusted);
        Some(Self {
            specs: Some(wanted.iter().map(|package| package.spec.text.clone()).collect())
                .filter(|_| !wanted.is_empty())?,
            // A path is not accepted, because it would let the entry choose a program to run.
            python: python.and_then(|(_, value)| value.clone()).filter(|python| {
                source.tool == Tool::Uv && python.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')
            }),
            launcher: folder.map(|(folder, _)| folder.to_owned()),
            is_pinned: wanted.iter().all(|package| package.pinned),
        })
    }
}

impl Fetch {
    /// All `sources` must have the same tool and the same registries.
    pub(super) fn of(sources: &[&Source], server: &Server) -> Result<Option<Self>, Gap> {
        let installs: Vec<_> = sources.iter().filter_map(|source| Install::of(source, server)).collect();
        let Some(Source { tool, registries, .. }) = sources.first().filter(|_| !installs.is_empty()) else {
            return Ok(None);
        };
        let order_matters = registries.search == Search::FirstWithName && registries.has_several_indexes();
        if *tool == Tool::Pip && order_matters {
            let reason =
                "not fetched: uvx is not on the PATH, and pip would ignore the order of uv's indexes";
            return Err(Gap::failed(Cause::Unsupported, reason));
        }
        let is_chosen_by_project = sources.iter().any(|source| !source.chosen_by_project.is_empty());
        Ok(Some(Self { tool: *tool, registries: registries.clone(), is_chosen_by_project, installs }))
    }

    /// Names the launch in caches. A package from one registry must never be used for a launch that names another.
    pub(super) fn key(&self) -> String {
        let identity = format!("{:?} {:?} {:?}", self.tool, self.installs, self.registries.describe());
        hex(&Sha256::digest(identity)[..12])
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.installs.iter().all(|install| install.is_pinned)
    }

    /// Fetches the packages into the shared cache. An unpinned version is looked up again after `max_age`.
    pub(super) async fn cache(&self, sandboxer: &Sandboxer<'_>, max_age: Duration) -> Result<Cached, Gap> {
        let key = self.key();
        let base = sandboxer.cache_folder()?.join("packages");
        let (folder, done) = (base.join(&key), base.join(format!("{key}.done")));
        fs::create_dir_all(&folder).map_err(unusable)?;
        let lock = File::create(base.join(format!("{key}.lock"))).map_err(unusable)?;
        while let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }

        // If a look-up fails, the last download is used.
        let age = done
            .metadata()
            .and_then(|done| done.modified())
            .ok()
            .map(|time| time.elapsed().unwrap_or(max_age));
        let mut failure = None;
        if !age.is_some_and(|age| age < max_age || self.is_pinned()) {
            let mut outcome = Ok(());
            for install in &self.installs {
                outcome = outcome.and(self.download(install, &folder, sandboxer).await);
            }
            match outcome {
                Ok(()) => fs::write(&done, "").map_err(unusable)?,
                Err(_) if done.exists() => {}
                Err(gap) if self.tool == Tool::Pip => return Err(gap),
                Err(gap) => failure = Some(gap),
            }
        }
        Ok(Cached { key, folder, failure, _lock: lock })
    }

    /// Fetches the packages, and changes `process` to start offline from a copy of the cache in its sandbox.
    pub(super) async fn run(
        &self,
        process: &mut Process,
        sandbox: &SandboxInstance,
        sandboxer: &Sandboxer<'_>,
        fetched: &mut Fetched,
    ) -> Result<(), Gap> {
        let Cached { key, folder, failure, _lock } = self.cache(sandboxer, Duration::ZERO).await?;
        fetched.failure = failure.or(fetched.failure.take());
        // The server gets a copy, so that it cannot change what the next start runs.
        let (from, copy) = (folder.clone(), sandbox.home().join(".packages").join(&key));
        let to = copy.clone();
        let copied = tokio::task::spawn_blocking(move || copy_tree(&from, &to)).await;
        copied.map_err(io::Error::other).flatten().map_err(unusable)?;
        process.env.extend(self.variables(&copy, true));
        if self.tool == Tool::Pip {
            let ends_name = |c: char| !c.is_alphanumeric() && !"-_.".contains(c);
            let name = self.installs[0].specs[0].split(ends_name).next().unwrap_or_default();
            (process.name, process.arguments) =
                ("python3".to_owned(), vec![copy.join("bin").join(name).to_string_lossy().into_owned()]);
        }
        fetched.caches.extend(self.variables(&folder, true));
        fetched.folders.push(folder);
        Ok(())
    }

    pub(super) fn variables(&self, cache: &Path, is_offline: bool) -> BTreeMap<String, String> {
        let (cache, offline) = (&*cache.to_string_lossy(), if is_offline { "true" } else { "false" });
        let pairs: &[(&str, &str)] = match self.tool {
            Tool::Npm => &[
                ("npm_config_cache", cache),
                ("npm_config_offline", offline),
                ("npm_config_yes", "true"),
                ("npm_config_ignore_scripts", "true"),
                ("npm_config_update_notifier", "false"),
                ("npm_config_audit", "false"),
            ],
            Tool::Uv => &[
                ("UV_CACHE_DIR", cache),
                ("UV_OFFLINE", offline),
                ("UV_PYTHON_DOWNLOADS", "never"),
                ("UV_LINK_MODE", "copy"),
            ],
            Tool::Pip => &[("PYTHONPATH", cache), ("PIP_DISABLE_PIP_VERSION_CHECK", "1")],
        };
        pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
    }

    /// Returns a command that installs the packages without starting them.
    fn words(&self, install: &Install, folder: &Path) -> Vec<String> {
        let each = |flag: &'static str, from: usize| {
            install.specs[from..].iter().map(move |spec| format!("{flag}{spec}"))
        };
        let fixed = |line: &'static str| line.split(' ').map(str::to_owned);
        match self.tool {
            Tool::Npm => fixed("npm exec").chain(each("--package=", 0)).chain(fixed("--call=:")).collect(),
            Tool::Uv => {
                let python = install.python.iter().map(|python| format!("--python={python}"));
                let source = [format!("--from={}", install.specs[0])].into_iter().chain(each("--with=", 1));
                fixed("uvx").chain(python).chain(source).chain(fixed("/bin/sh -c :")).collect()
            }
            Tool::Pip => {
                let spec = install.specs[0].replace("@latest", "").replace('@', "==");
                // If `-m` were a separate argument, pyenv would try to rewrite its shims afterwards.
                fixed("python3 -I -mpip install --upgrade --no-compile --no-warn-conflicts --target")
                    .chain([folder.to_string_lossy().into_owned(), spec])
                    .collect()
            }
        }
    }

    async fn download(&self, install: &Install, folder: &Path, sandboxer: &Sandboxer<'_>) -> Result<(), Gap> {
        let registries = &self.registries;
        let names = listed(&install.specs, 3);
        let failed =
            |why: &str| Gap::failed(Cause::NotFetched, format!("{names} could not be fetched: {why}"));
        let hosts = [registries.hosts(self.tool == Tool::Npm), sandboxer.allowed_hosts.clone()].concat();
        let sandbox =
            sandboxer.create(Purpose::Fetching(folder.to_owned()), hosts, Some(&registries.upstream))?;
        let (mut words, mut env) = (self.words(install, folder), self.variables(folder, false));
        // A project's entry must not choose the installer, because this sandbox has the user's registry logins.
        let own = install.launcher.iter().map(|folder| &**folder).chain(sandboxer.host.variable("PATH"));
        env.insert("PATH".to_owned(), own.collect::<Vec<_>>().join(":"));
        // The path is absolute because a package could provide a program called `sh`.
        env.insert("npm_config_script_shell".to_owned(), "/bin/sh".to_owned());
        // Through a proxy, npm checks the certificate of an IP address against the name `localhost`.
        // A sandbox with its own network sends Node's direct connections to the proxy anyway.
        if self.tool == Tool::Npm && sandboxer.backend().is_ok_and(Backend::has_own_network) {
            env.insert("npm_config_noproxy".to_owned(), registries.secure_ip_addresses().join(","));
        }
        let mut process = Process { name: words.remove(0), arguments: words, env, cwd: sandbox.home() };
        registries
            .install(&sandbox.home(), &mut process, Logins::Included)
            .map_err(|error| failed(&error.to_string()))?;
        mcpwarrant_wire::locate(&process)?;
        let mut view = sandboxer.view(&mut process, true);
        show_folders(&mut view, registries, self.is_chosen_by_project);

        let outcome = run_installer(&process, view, sandbox, sandboxer).await;
        outcome.map_err(|why| failed(&shorten(&registries.mask(&why), 300)))
    }
}

/// Runs `process` to its end, and says why it failed if it did.
pub(super) async fn run_installer(
    process: &Process,
    view: VisiblePaths,
    sandbox: SandboxInstance,
    sandboxer: &Sandboxer<'_>,
) -> Result<(), String> {
    let mut child = mcpwarrant_wire::spawn(&sandbox.wrap(process, view)).map_err(|gap| gap.reason)?;
    let (mut log, stderr) = (Vec::new(), child.stderr().take());
    drop(child.stdin().take());
    if let Some(mut stdout) = child.stdout().take() {
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
    }
    let finish = async {
        stderr?.take(MAX_LOG_BYTES).read_to_end(&mut log).await.ok()?;
        child.inner_mut().wait().await.ok()
    };
    let status = tokio::time::timeout(sandboxer.timeout * TIMEOUT_FACTOR, finish).await;
    let _ = child.start_kill();
    let (log, blocked) = (String::from_utf8_lossy(&log), sandbox.close().0.blocked);
    match status {
        Ok(Some(status)) if status.success() => Ok(()),
        _ if !blocked.is_empty() => Err(format!(
            "{} is not one of your registries: pass --allow-host {}",
            listed(&blocked, 4),
            blocked.join(",")
        )),
        Ok(_) => {
            // uv gives the cause on the lines after its error.
            let line = mcpwarrant_wire::error_line(&log).unwrap_or("its installer failed");
            let rest = log
                .split_once(line)
                .map_or("", |(_, rest)| rest)
                .lines()
                .skip(1)
                .take_while(|next| next.starts_with(' '));
            Err(Vec::from_iter([line].into_iter().chain(rest.map(str::trim))).join(" "))
        }
        Err(_) => Err("it took too long; raise --timeout".to_owned()),
    }
}

/// Copies a folder. Symbolic links stay links, and one that points into the folder then points into the copy.
pub(super) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir_all(copy)?,
            kind if kind.is_file() => {
                fs::copy(entry.path(), &copy)?;
                // Under Landlock an installer cannot make its programs executable.
                #[cfg(unix)]
                fs::set_permissions(copy, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            }
            #[cfg(unix)]
            kind if kind.is_symlink() => {
                let target = entry.path().read_link()?;
                let target = target.strip_prefix(from).map_or(target.clone(), |inner| to.join(inner));
                std::os::unix::fs::symlink(target, copy)?;
            }
            _ => {}
        }
    }
    Ok(())
}
