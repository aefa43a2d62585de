//! Fills a cache with a launch's packages. No code of theirs runs for npm, and nothing of the entry is in reach.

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

use super::{Walls, show_folders};
use crate::registries::{Logins, Registries, Search, Source, Tool};
use crate::{Backend, Cell, Purpose};

/// A first download may take this many times as long as a request.
const TIMEOUTS: u32 = 5;
const LONGEST_LOG: u64 = 1 << 20;

/// All that one tool fetches for a launch. pip only stands in for uvx, so that a `pypi:` target needs only Python.
#[derive(PartialEq, Eq)]
pub(super) struct Fetch {
    tool: Tool,
    registries: Registries,
    is_chosen_by_project: bool,
    installs: Vec<Install>,
}

/// The packages of one command.
#[derive(Debug, PartialEq, Eq)]
struct Install {
    specs: Vec<String>,
    /// What the entry asks of `--python`.
    python: Option<String>,
    is_pinned: bool,
    /// The folder of the launcher, where the user's own entry gives one.
    launcher: Option<String>,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub folders: Vec<PathBuf>,
    /// The variables that name the caches.
    pub caches: BTreeMap<String, String>,
    /// It matters only if the server then does not start: its package may be installed already.
    pub failure: Option<Gap>,
}

impl Install {
    fn of(source: &Source, server: &Server) -> Option<Self> {
        let download = Some(&source.download)
            .filter(|download| matches!(download.launcher, Launcher::Npx | Launcher::Uvx))?;
        let wanted: Vec<_> =
            download.packages.iter().filter(|package| !package.spec.text.starts_with('-')).collect();
        let python = download.flags.iter().find(|(name, _)| matches!(&**name, "--python" | "-p"));
        Some(Self {
            specs: Some(wanted.iter().map(|package| package.spec.text.clone()).collect())
                .filter(|_| !wanted.is_empty())?,
            // A path would be a program of the entry's choosing.
            python: python.and_then(|(_, value)| value.clone()).filter(|python| {
                source.tool == Tool::Uv && python.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')
            }),
            launcher: download
                .program
                .rsplit_once('/')
                .filter(|_| server.scope != Scope::Project && download.program.starts_with('/'))
                .map(|(folder, _)| folder.to_owned()),
            is_pinned: wanted.iter().all(|package| package.pinned),
        })
    }
}

impl Fetch {
    /// `sources` are those of one tool, and have the same registries.
    pub(super) fn of(sources: &[&Source], server: &Server) -> Result<Option<Self>, Gap> {
        let installs: Vec<_> = sources.iter().filter_map(|source| Install::of(source, server)).collect();
        let Some(Source { tool, registries, .. }) = sources.first().filter(|_| !installs.is_empty()) else {
            return Ok(None);
        };
        if *tool == Tool::Pip
            && registries.search == Search::FirstWithName
            && registries.has_several_indexes()
        {
            let reason =
                "not fetched: pip would not keep to the order of uv's indexes, and uvx is not on the PATH";
            return Err(Gap::failed(Cause::Unsupported, reason));
        }
        let is_chosen_by_project = sources.iter().any(|source| !source.chosen_by_project.is_empty());
        Ok(Some(Self { tool: *tool, registries: registries.clone(), is_chosen_by_project, installs }))
    }

    /// Changes `process` to start offline, from a copy of the cache in `cell`.
    pub(super) async fn run(
        &self,
        process: &mut Process,
        cell: &Cell,
        walls: &Walls<'_>,
        fetched: &mut Fetched,
    ) -> Result<(), Gap> {
        let unusable = |error: io::Error| {
            Gap::failed(Cause::NotFetched, format!("the package cache cannot be used: {error}"))
        };
        // What one registry gave must never serve a launch that uses another.
        let identity = format!("{:?} {:?} {:?}", self.tool, self.installs, self.registries.describe());
        let key = hex(&Sha256::digest(identity)[..12]);
        let base = walls
            .host
            .cache_folder()
            .ok_or_else(|| unusable(io::Error::other("there is no home folder")))?
            .join("packages");
        let (folder, done) = (base.join(&key), base.join(format!("{key}.done")));
        fs::create_dir_all(&folder).map_err(unusable)?;
        let turn = File::create(base.join(format!("{key}.lock"))).map_err(unusable)?;
        while let Err(fs::TryLockError::WouldBlock) = turn.try_lock() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }

        // A floating version is looked up each time, as its client would, and the last one serves offline.
        if !(self.installs.iter().all(|install| install.is_pinned) && done.exists()) {
            let mut outcome = Ok(());
            for install in &self.installs {
                outcome = outcome.and(self.download(install, &folder, walls).await);
            }
            match outcome {
                Ok(()) => fs::write(&done, "").map_err(unusable)?,
                Err(_) if done.exists() => {}
                Err(gap) if self.tool == Tool::Pip => return Err(gap),
                Err(gap) => fetched.failure = Some(gap),
            }
        }
        // The server gets a copy, so that it cannot change what the next start runs.
        let (from, copy) = (folder.clone(), cell.home().join(".packages").join(&key));
        let to = copy.clone();
        tokio::task::spawn_blocking(move || copy_tree(&from, &to))
            .await
            .map_err(io::Error::other)
            .flatten()
            .map_err(unusable)?;
        process.env.extend(self.variables(&copy, true));
        if self.tool == Tool::Pip {
            let name = self.installs[0].specs[0]
                .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
                .next()
                .unwrap_or_default();
            (process.name, process.arguments) =
                ("python3".to_owned(), vec![copy.join("bin").join(name).to_string_lossy().into_owned()]);
        }
        fetched.caches.extend(self.variables(&folder, true));
        fetched.folders.push(folder);
        Ok(())
    }

    fn variables(&self, cache: &Path, is_offline: bool) -> BTreeMap<String, String> {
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

    /// A command that installs, and does not start the package.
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
                // With a space after `-m`, pyenv would then try to write its shims.
                fixed("python3 -I -mpip install --upgrade --no-compile --no-warn-conflicts --target")
                    .chain([folder.to_string_lossy().into_owned(), spec])
                    .collect()
            }
        }
    }

    async fn download(&self, install: &Install, folder: &Path, walls: &Walls<'_>) -> Result<(), Gap> {
        let registries = &self.registries;
        let failed = |why: &str| {
            Gap::failed(
                Cause::NotFetched,
                format!("{} could not be fetched: {why}", listed(&install.specs, 3)),
            )
        };
        let hosts = [registries.hosts(self.tool == Tool::Npm), walls.allowed_hosts.clone()].concat();
        let cell = walls.cell(Purpose::Fetching(folder.to_owned()), hosts, Some(&registries.upstream))?;
        let (mut words, mut env) = (self.words(install, folder), self.variables(folder, false));
        // A project's entry does not choose the installer: this cell has their logins to the registries.
        let own = install.launcher.iter().map(|folder| &**folder).chain(walls.host.variable("PATH"));
        env.insert("PATH".to_owned(), own.collect::<Vec<_>>().join(":"));
        // A package could bring a program called `sh`.
        env.insert("npm_config_script_shell".to_owned(), "/bin/sh".to_owned());
        // Through a proxy, npm checks the certificate of an IP address against the name `localhost`.
        // A cell with its own network sends Node's direct connections to the proxy anyway.
        if self.tool == Tool::Npm && walls.backend().is_ok_and(Backend::has_own_network) {
            env.insert("npm_config_noproxy".to_owned(), registries.secure_ip_addresses().join(","));
        }
        let mut process = Process { name: words.remove(0), arguments: words, env, cwd: cell.home() };
        registries
            .install(&cell.home(), &mut process, Logins::Included)
            .map_err(|error| failed(&error.to_string()))?;
        mcpwarrant_wire::locate(&process)?;
        let mut view = walls.view(&mut process, true);
        show_folders(&mut view, registries, self.is_chosen_by_project);

        let mut child = mcpwarrant_wire::spawn(&cell.enclose(&process, view))?;
        let (mut log, stderr) = (Vec::new(), child.stderr().take());
        drop((
            child.stdin().take(),
            child.stdout().take().map(|mut stdout| {
                tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await })
            }),
        ));
        let finish = async {
            stderr?.take(LONGEST_LOG).read_to_end(&mut log).await.ok()?;
            child.inner_mut().wait().await.ok()
        };
        let status = tokio::time::timeout(walls.timeout * TIMEOUTS, finish).await;
        let _ = child.start_kill();
        let (log, blocked) = (String::from_utf8_lossy(&log), cell.close().0.blocked);
        match status {
            Ok(Some(status)) if status.success() => Ok(()),
            _ if !blocked.is_empty() => Err(failed(&format!(
                "{} is not one of your registries: pass --allow-host {}",
                listed(&blocked, 4),
                blocked.join(",")
            ))),
            Ok(_) => Err(failed(&shorten(
                &registries.mask(mcpwarrant_wire::telling_line(&log).unwrap_or("its installer failed")),
                300,
            ))),
            Err(_) => Err(failed("it took too long; raise --timeout")),
        }
    }
}

/// Links are copied as links. One into the tree follows it.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir_all(copy)?,
            kind if kind.is_file() => {
                fs::copy(entry.path(), &copy)?;
                // Under Landlock an installer cannot mark its programs.
                #[cfg(unix)]
                fs::set_permissions(copy, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            }
            #[cfg(unix)]
            kind if kind.is_symlink() => {
                let target = entry.path().read_link()?;
                std::os::unix::fs::symlink(
                    target.strip_prefix(from).map_or(target.clone(), |inner| to.join(inner)),
                    copy,
                )?;
            }
            _ => {}
        }
    }
    Ok(())
}
