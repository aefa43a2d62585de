//! Gives a guarded server a copy of its packages that lasts, because some servers keep their data beside their code.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcpwarrant_document::text::{hex, shorten};
use mcpwarrant_model::{Gap, Process};
use sha2::{Digest, Sha256};

use super::fetch::{Fetch, copy_tree, run_installer, unusable};
use super::{Plan, Sandboxer, not_set_up};
use crate::installed::expand;
use crate::instance::{Purpose, SandboxInstance};
use crate::registries::{Logins, Tool};

/// An unpinned package is looked up at most this often, so that most starts are quick.
const LOOK_UP_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// Install scripts download built modules and Node's headers from these.
const BUILD_HOSTS: [&str; 3] = ["github.com:443", "*.githubusercontent.com:443", "nodejs.org:443"];

/// A file with this ending marks a finished copy. It holds the reason if an install script has failed.
const DONE: &str = "done";

#[derive(Default)]
pub(crate) struct LastingPackages {
    pub folders: Vec<PathBuf>,
    pub locks: Vec<File>,
    pub notes: Vec<String>,
}

impl Sandboxer<'_> {
    /// Changes `process` to start offline, from copies of its packages below `private_folder`.
    pub(crate) async fn install_packages(
        &self,
        process: &mut Process,
        plan: &Plan,
        sandbox: &SandboxInstance,
        private_folder: &Path,
    ) -> Result<LastingPackages, Gap> {
        for (registries, _) in &plan.registries {
            registries.install(&sandbox.ours("registries"), process, Logins::LeftOut).map_err(not_set_up)?;
        }
        let (base, mut packages) = (private_folder.join("packages"), LastingPackages::default());
        for fetch in &plan.fetches {
            let (copy, lock) = self.current_copy(fetch, &base, process).await?;
            let failure = fs::read_to_string(copy.with_extension(DONE)).unwrap_or_default();
            packages.notes.extend((!failure.is_empty()).then(|| {
                format!(
                    "an install script of its package failed ({failure}); to try again, delete {}",
                    copy.display()
                )
            }));
            process.env.retain(|name, _| !name.eq_ignore_ascii_case("npm_config_cache"));
            process.env.extend(fetch.variables(&copy, true));
            packages.folders.push(copy);
            packages.locks.push(lock);
        }
        Ok(packages)
    }

    /// Returns the copy with the current release, and a lock that keeps it from being removed.
    async fn current_copy(
        &self,
        fetch: &Fetch,
        base: &Path,
        server: &Process,
    ) -> Result<(PathBuf, File), Gap> {
        let is_made = |copy: &Path| copy.is_dir() && copy.with_extension(DONE).exists();
        let (mut copy, mut cached) = (base.join(fetch.key()), None);
        if !fetch.is_pinned() || !is_made(&copy) {
            let cache = cached.insert(fetch.cache(self, LOOK_UP_INTERVAL).await?);
            cache.failure.clone().map_or(Ok(()), Err)?;
            if !fetch.is_pinned() {
                copy.set_file_name(format!("{}-{}", cache.key, digest_of_releases(&cache.folder)));
            }
        }
        fs::create_dir_all(base).map_err(unusable)?;
        let lock = File::create(copy.with_extension("lock")).map_err(unusable)?;
        lock.lock_shared().map_err(unusable)?;
        if let Some(cache) = cached.filter(|_| !is_made(&copy)) {
            let earlier = copies_of(&cache.key, base);
            self.make_copy(fetch, &cache.folder, &copy, earlier.is_empty(), server).await?;
            // The last one is kept, with any data that the server has put beside its code.
            earlier.iter().rev().skip(1).for_each(|old| drop(remove_if_unused(old)));
        }
        Ok((copy, lock))
    }

    /// The server can change its copy later, so nothing outside a sandbox may touch that again.
    async fn make_copy(
        &self,
        fetch: &Fetch,
        cache: &Path,
        copy: &Path,
        is_first: bool,
        server: &Process,
    ) -> Result<(), Gap> {
        let _ = (fs::remove_file(copy.with_extension(DONE)), fs::remove_dir_all(copy));
        copy_tree(cache, copy).map_err(unusable)?;
        let mut failure = None;
        for install in expand(copy, "_npx/*") {
            // What npx has installed without a sandbox is already built, and may hold the server's data.
            let earlier = self
                .host
                .home
                .as_ref()
                .zip(install.file_name())
                .map(|(home, name)| home.join(".npm/_npx").join(name));
            match earlier.filter(|earlier| is_first && earlier.join("package-lock.json").is_file()) {
                Some(earlier) => fs::remove_dir_all(&install)
                    .and_then(|()| copy_tree(&earlier, &install))
                    .map_err(unusable)?,
                None => failure = failure.or(self.build(fetch, copy, install, server).await?),
            }
        }
        fs::write(copy.with_extension(DONE), failure.unwrap_or_default()).map_err(unusable)
    }

    /// Runs npm's install scripts, in a sandbox that has no logins and none of the user's files. Returns why they
    /// failed, if they did. The server is still started, because it may not need what they make.
    async fn build(
        &self,
        fetch: &Fetch,
        copy: &Path,
        install: PathBuf,
        server: &Process,
    ) -> Result<Option<String>, Gap> {
        let manifest = fs::read_to_string(install.join("package-lock.json")).unwrap_or_default();
        if !manifest.contains("\"hasInstallScript\"") {
            return Ok(None);
        }
        let hosts = BUILD_HOSTS
            .iter()
            .flat_map(|host| host.parse())
            .chain(fetch.registries.hosts(fetch.tool == Tool::Npm));
        let sandbox = self.create(
            Purpose::Fetching(copy.to_owned()),
            hosts.collect(),
            Some(&fetch.registries.upstream),
        )?;
        let mut env = fetch.variables(copy, false);
        env.remove("npm_config_ignore_scripts");
        env.extend(server.variable("PATH").map(|path| ("PATH".to_owned(), path.to_owned())));
        let mut process =
            Process { name: "npm".to_owned(), arguments: vec!["rebuild".to_owned()], env, cwd: install };
        fetch.registries.install(&sandbox.home(), &mut process, Logins::LeftOut).map_err(not_set_up)?;
        let mut view = self.view(&mut process, true);
        view.trust(copy);
        let failure = run_installer(&process, view, sandbox, self).await.err();
        Ok(failure.map(|why| shorten(why.split(": pass --").next().unwrap_or_default(), 200).into_owned()))
    }
}

/// Returns a digest that changes when the cache has another release.
fn digest_of_releases(cache: &Path) -> String {
    let mut paths = [expand(cache, "_npx/*/package-lock.json"), expand(cache, "archive-v0/*")].concat();
    paths.sort();
    let mut digest = Sha256::new();
    for path in paths {
        digest.update(path.as_os_str().as_encoded_bytes());
        digest.update(mcpwarrant_clients::read_regular(&path).unwrap_or_default());
    }
    hex(&digest.finalize()[..6])
}

/// Returns the finished copies of one launch, the oldest first.
fn copies_of(key: &str, base: &Path) -> Vec<PathBuf> {
    let made_at = |copy: &PathBuf| copy.with_extension(DONE).metadata().and_then(|done| done.modified()).ok();
    let mut copies = expand(base, "*");
    copies.retain(|copy| copy.is_dir() && made_at(copy).is_some());
    copies.retain(|copy| {
        copy.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(key.as_bytes()))
    });
    copies.sort_by_key(made_at);
    copies
}

fn remove_if_unused(copy: &Path) -> io::Result<()> {
    let lock = File::open(copy.with_extension("lock"))?;
    lock.try_lock()?;
    fs::remove_file(copy.with_extension(DONE))?;
    fs::remove_dir_all(copy)
}
