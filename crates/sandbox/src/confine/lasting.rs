//! Gives a guarded server a copy of its packages that lasts, because some servers keep their data beside their code.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcpwarrant_document::text::hex;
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

#[derive(Default)]
pub(crate) struct LastingPackages {
    pub folders: Vec<PathBuf>,
    pub locks: Vec<File>,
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
            let cached = fetch.cache(self, LOOK_UP_INTERVAL).await?;
            cached.failure.clone().map_or(Ok(()), Err)?;
            let copy = base.join(format!("{}-{}", cached.key, digest_of_releases(&cached.folder)));
            fs::create_dir_all(&base).map_err(unusable)?;
            let lock = File::create(copy.with_extension("lock")).map_err(unusable)?;
            lock.lock_shared().map_err(unusable)?;
            if !copy.with_extension("done").exists() {
                self.make_copy(fetch, &cached.folder, &copy, process).await?;
                remove_unused(&base, &cached.key);
            }
            process.env.retain(|name, _| !name.eq_ignore_ascii_case("npm_config_cache"));
            process.env.extend(fetch.variables(&copy, true));
            packages.folders.push(copy);
            packages.locks.push(lock);
        }
        Ok(packages)
    }

    /// The server can change its copy later, so nothing outside a sandbox may touch that again.
    async fn make_copy(&self, fetch: &Fetch, cache: &Path, copy: &Path, server: &Process) -> Result<(), Gap> {
        let _ = fs::remove_dir_all(copy);
        copy_tree(cache, copy).map_err(unusable)?;
        for install in expand(copy, "_npx/*") {
            // What npx has installed without a sandbox is already built, and may hold the server's data.
            let earlier = self
                .host
                .home
                .as_ref()
                .zip(install.file_name())
                .map(|(home, name)| home.join(".npm/_npx").join(name));
            match earlier.filter(|earlier| earlier.join("package-lock.json").is_file()) {
                Some(earlier) => fs::remove_dir_all(&install)
                    .and_then(|()| copy_tree(&earlier, &install))
                    .map_err(unusable)?,
                None => self.build(fetch, copy, install, server).await?,
            }
        }
        fs::write(copy.with_extension("done"), "").map_err(unusable)
    }

    /// Runs npm's install scripts, in a sandbox that has no logins and none of the user's files.
    async fn build(&self, fetch: &Fetch, copy: &Path, install: PathBuf, server: &Process) -> Result<(), Gap> {
        let manifest = fs::read_to_string(install.join("package-lock.json")).unwrap_or_default();
        if !manifest.contains("\"hasInstallScript\"") {
            return Ok(());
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
        // Most scripts are optional. A server that needs one that has failed names the missing module when it starts.
        let _ = run_installer(&process, view, sandbox, self).await;
        Ok(())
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

/// Removes the copies of other releases of the same launch, unless a server runs from them.
fn remove_unused(base: &Path, key: &str) {
    let remove = |copy: &Path| {
        let lock = File::open(copy.with_extension("lock"))?;
        lock.try_lock()?;
        fs::remove_file(copy.with_extension("done"))?;
        fs::remove_dir_all(copy)?;
        io::Result::Ok(())
    };
    let is_of_launch = |copy: &PathBuf| {
        copy.is_dir()
            && copy.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(key.as_bytes()))
    };
    expand(base, "*").into_iter().filter(is_of_launch).for_each(|copy| drop(remove(&copy)));
}
