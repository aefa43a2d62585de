//! Fills a cache with a launch's packages. No code of theirs runs for npm, and nothing of the entry is in reach.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcpwarrant_model::text::{hex, listed, shorten};
use mcpwarrant_model::{Cause, Ecosystem, Gap, Package, Process, Scope, Server};
use mcpwarrant_sandbox::{Cell, Purpose};
use sha2::{Digest, Sha256};
use tokio::io::AsyncReadExt;

use super::Walls;
use super::registries::Registries;

/// A first download may take this many times as long as a request.
const TIMEOUTS: u32 = 5;
const LONGEST_LOG: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Fetch {
    tool: Tool,
    specs: Vec<String>,
    /// What the entry asks of `--python`.
    python: Option<String>,
    is_pinned: bool,
    /// The folder of the launcher, where the user's own entry gives one.
    launcher: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tool {
    Npx,
    Uvx,
    /// Stands in for uvx, so that a `pypi:` target needs only Python.
    Pip,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub folder: Option<PathBuf>,
    /// The variable that names the cache.
    pub caches: BTreeMap<String, String>,
    /// It matters only if the server then does not start: its package may be installed already.
    pub failure: Option<Gap>,
}

impl Fetch {
    pub(super) fn of(server: &Server, process: &Process, is_target: bool) -> Option<Self> {
        let mut launchers = server.launch.runs.iter().filter_map(|run| {
            let words: Vec<_> = run.words.iter().map(|word| &*word.text).collect();
            match (Path::new(words.first()?).file_name()?.to_str()?, words.get(1).copied()) {
                ("npx", _) | ("npm", Some("exec" | "x")) => Some((Tool::Npx, Ecosystem::Npm, words)),
                ("uvx", _) | ("uv", Some("tool")) => Some((Tool::Uvx, Ecosystem::Pypi, words)),
                _ => None,
            }
        });
        let (tool, ecosystem, words) = launchers.next_back()?;
        let is_installed = |package: &Package| {
            package.version.is_none() && crate::installed::own_copy(package, &process.cwd).is_some()
        };
        let is_own = |package: &&Package| words.iter().any(|word| word.contains(&package.name));
        let wanted = server
            .launch
            .packages
            .iter()
            .filter(is_own)
            .filter(|package| [ecosystem, Ecosystem::Git, Ecosystem::Url].contains(&package.ecosystem));
        let wanted: Vec<_> =
            wanted.filter(|package| !is_installed(package) && !package.spec.text.starts_with('-')).collect();
        let python = words
            .windows(2)
            .find(|pair| matches!(pair[0], "--python" | "-p"))
            .map(|pair| pair[1])
            .or(words.iter().find_map(|word| word.strip_prefix("--python=")));
        Some(Self {
            tool: if is_target && tool == Tool::Uvx && mcpwarrant_wire::locate(process).is_err() {
                Tool::Pip
            } else {
                tool
            },
            specs: Some(wanted.iter().map(|package| package.spec.text.clone()).collect())
                .filter(|_| !wanted.is_empty())?,
            // A path would be a program of the entry's choosing.
            python: python
                .filter(|python| {
                    tool == Tool::Uvx && python.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')
                })
                .map(str::to_owned),
            launcher: words[0]
                .rsplit_once('/')
                .filter(|_| server.scope != Scope::Project && words[0].starts_with('/'))
                .map(|(folder, _)| folder.to_owned()),
            is_pinned: wanted.iter().all(|package| package.pinned),
        })
    }

    /// Changes `process` to start offline, from a copy of the cache in `cell`.
    pub(super) async fn run(
        &self,
        process: &mut Process,
        cell: &Cell,
        walls: &Walls<'_>,
    ) -> Result<Fetched, Gap> {
        let unusable = |error: io::Error| {
            Gap::failed(Cause::NotFetched, format!("the package cache cannot be used: {error}"))
        };
        let registries = Registries::of_user(self.tool == Tool::Npx, walls.host);
        let key = hex(&Sha256::digest(format!(
            "{:?} {:?} {:?} {:?}",
            self.tool, self.specs, self.python, registries.hosts
        ))[..12]);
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
        let mut failure = None;
        if !(self.is_pinned && done.exists()) {
            match self.download(&folder, &registries, walls).await {
                Ok(()) => fs::write(&done, "").map_err(unusable)?,
                Err(gap) if self.tool == Tool::Pip && !done.exists() => return Err(gap),
                Err(gap) => failure = Some(gap).filter(|_| !done.exists()),
            }
        }
        // The server gets a copy, so that it cannot change what the next start runs.
        let (from, copy) = (folder.clone(), cell.home().join(".packages"));
        let to = copy.clone();
        tokio::task::spawn_blocking(move || copy_tree(&from, &to))
            .await
            .map_err(io::Error::other)
            .flatten()
            .map_err(unusable)?;
        registries.without_logins().install(&cell.home(), &mut process.env).map_err(unusable)?;
        process.env.extend(self.variables(&copy, true));
        if self.tool == Tool::Pip {
            let name = self.specs[0]
                .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
                .next()
                .unwrap_or_default();
            (process.name, process.arguments) =
                ("python3".to_owned(), vec![copy.join("bin").join(name).to_string_lossy().into_owned()]);
        }
        Ok(Fetched { caches: self.variables(&folder, true), folder: Some(folder), failure })
    }

    fn variables(&self, cache: &Path, is_offline: bool) -> BTreeMap<String, String> {
        let (cache, offline) = (&*cache.to_string_lossy(), if is_offline { "true" } else { "false" });
        let pairs: &[(&str, &str)] = match self.tool {
            Tool::Npx => &[
                ("npm_config_cache", cache),
                ("npm_config_offline", offline),
                ("npm_config_yes", "true"),
                ("npm_config_ignore_scripts", "true"),
                ("npm_config_update_notifier", "false"),
                ("npm_config_audit", "false"),
            ],
            Tool::Uvx => &[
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
    fn words(&self, folder: &Path) -> Vec<String> {
        let each = |flag: &'static str, from: usize| {
            self.specs[from..].iter().map(move |spec| format!("{flag}{spec}"))
        };
        let fixed = |line: &'static str| line.split(' ').map(str::to_owned);
        match self.tool {
            Tool::Npx => fixed("npm exec").chain(each("--package=", 0)).chain(fixed("--call=:")).collect(),
            Tool::Uvx => {
                let python = self.python.iter().map(|python| format!("--python={python}"));
                let source = [format!("--from={}", self.specs[0])].into_iter().chain(each("--with=", 1));
                fixed("uvx").chain(python).chain(source).chain(fixed("/bin/sh -c :")).collect()
            }
            Tool::Pip => {
                let spec = self.specs[0].replace("@latest", "").replace('@', "==");
                // With a space after `-m`, pyenv would then try to write its shims.
                fixed("python3 -I -mpip install --upgrade --no-compile --no-warn-conflicts --target")
                    .chain([folder.to_string_lossy().into_owned(), spec])
                    .collect()
            }
        }
    }

    async fn download(&self, folder: &Path, registries: &Registries, walls: &Walls<'_>) -> Result<(), Gap> {
        let failed = |why: &str| {
            Gap::failed(Cause::NotFetched, format!("{} could not be fetched: {why}", listed(&self.specs, 3)))
        };
        let hosts = registries.hosts.iter().chain(&walls.selection.allowed_hosts).cloned().collect();
        let cell = walls.cell(Purpose::Fetching(folder.to_owned()), hosts)?;
        let (mut words, mut env) = (self.words(folder), self.variables(folder, false));
        // A project's entry does not choose the installer: this cell has their logins to the registries.
        let own = self.launcher.iter().map(|folder| &**folder).chain(walls.host.variable("PATH"));
        env.insert("PATH".to_owned(), own.collect::<Vec<_>>().join(":"));
        // A package could bring a program called `sh`.
        env.insert("npm_config_script_shell".to_owned(), "/bin/sh".to_owned());
        registries.install(&cell.home(), &mut env).map_err(|error| failed(&error.to_string()))?;
        let mut process = Process { name: words.remove(0), arguments: words, env, cwd: cell.home() };
        mcpwarrant_wire::locate(&process)?;
        let view = walls.view(&mut process, true);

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
        let status = tokio::time::timeout(walls.selection.timeout * TIMEOUTS, finish).await;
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
