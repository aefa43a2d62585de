//! Works out which registries a launch would take its packages from.
//!
//! [`of_launch`] gives a [`Source`] for each command that downloads. `npm`, `uv` and `pip` each follow their own
//! tool's rules, and read flags, variables and files through a `Lookup`. The settings are read twice, with and
//! without a project's settings. The user has to agree to any difference.

mod lookup;
mod npm;
mod npmrc;
mod pip;
mod settings;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod uv;

use std::path::Path;

use lookup::Lookup;
use mcpwarrant_clients::{
    Download, Environment, Host, Launcher, Resolved, Start, downloads, resolves_inside,
};
use mcpwarrant_model::{Cause, Connection, Gap, Package, Process, Scope, Server};

pub(crate) use settings::Logins;
pub use settings::{Registries, Search};

/// The program whose rules and settings decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    Npm,
    Uv,
    Pip,
}

/// One command that downloads, and where it would download from.
pub struct Source {
    pub download: Download,
    pub(crate) tool: Tool,
    pub registries: Registries,
    /// Describes how a project changes the user's own settings, with one line for each change.
    pub chosen_by_project: Vec<String>,
}

/// Returns the sources of a launch's packages. `is_target` says whether the user named the package, as in `npm:NAME`.
pub fn of_launch(
    server: &Server,
    resolved: &Resolved,
    is_target: bool,
    host: &Host,
) -> Result<Vec<Source>, Gap> {
    let Start::Command(process) = &resolved.start else { return Ok(Vec::new()) };
    let mut sources = Vec::new();
    for mut download in downloads(process, host)? {
        let named = std::mem::take(&mut download.packages);
        download.packages =
            named.iter().filter(|package| !is_installed(package, &download)).cloned().collect();
        if download.packages.is_empty() && !named.is_empty() {
            continue;
        }
        if is_target {
            // A target starts in the home folder, but its package may exist only in the current project's registry.
            download.environment.cwd = Some(host.cwd.clone());
        }
        let tools: &[_] = match download.launcher {
            Launcher::Npx | Launcher::OtherNpm => &[Tool::Npm],
            Launcher::Uvx if is_target => {
                sources.push(of_pypi_target(download, server, process, host)?);
                continue;
            }
            Launcher::Uvx | Launcher::UvRun | Launcher::UvPip => &[Tool::Uv],
            Launcher::Pip => &[Tool::Pip],
            // pipx may install with either pip or uv.
            Launcher::Pipx => &[Tool::Pip, Tool::Uv],
        };
        for tool in tools {
            sources.push(Source::of(download.clone(), *tool, server, host)?);
        }
    }
    Ok(sources)
}

/// Whether `host` is that of npm's or Python's public registry.
pub fn is_public_host(host: &str) -> bool {
    [settings::NPM, settings::PYPI].iter().any(|address| address.split('/').nth(2) == Some(host))
}

/// Passes the user's registry variables to an unconfined `process`, which otherwise inherits few variables.
pub fn pass_on(sources: &[Source], process: &mut Process) {
    for Source { registries, .. } in sources {
        let is_chosen = sources.len() == 1 && !registries.is_public() && registries.unsupported.is_none();
        for (name, value) in registries.variables.iter().filter(|_| is_chosen).chain(&registries.of_user) {
            if !process.env.keys().any(|own| own.eq_ignore_ascii_case(name)) {
                process.set_variable(name, value.clone());
            }
        }
    }
}

/// Returns the gap for a launch whose registry is unknown. Nothing is fetched for such a launch.
fn unknown(cause: Cause, why: impl std::fmt::Display) -> Gap {
    Gap::failed(cause, format!("its registry is not known, so nothing was fetched: {why}"))
}

/// Whether npx would run the project's own package or program, without asking a registry.
fn is_installed(package: &Package, download: &Download) -> bool {
    let is_bare = download.launcher == Launcher::Npx && package.version.is_none();
    let Some(cwd) = download.environment.cwd.as_ref().filter(|_| is_bare) else { return false };
    let is_command = !download.flags.iter().any(|(name, _)| matches!(&**name, "-p" | "--package"));
    let has_program = |folder: &Path| folder.join("node_modules/.bin").join(&package.name).is_file();
    crate::installed::own_copy(package, cwd).is_some() || (is_command && cwd.ancestors().any(has_program))
}

/// A `pypi:` target names no launcher, so an index that is configured for either uv or pip is used.
fn of_pypi_target(
    download: Download,
    server: &Server,
    process: &Process,
    host: &Host,
) -> Result<Source, Gap> {
    let has_uvx = mcpwarrant_wire::locate(process).is_ok();
    let (tool, other) = if has_uvx { (Tool::Uv, Tool::Pip) } else { (Tool::Pip, Tool::Uv) };
    let source = Source::of(download.clone(), tool, server, host)?;
    if !source.registries.is_public() {
        return Ok(source);
    }
    let mut other = Source::of(download, other, server, host)?;
    if other.registries.is_public() {
        return Ok(source);
    }
    if has_uvx {
        uv::set_variables(&mut other.registries)
    } else {
        pip::set_variables(&mut other.registries)
    }
    Ok(Source { tool, ..other })
}

impl Source {
    fn of(download: Download, tool: Tool, server: &Server, host: &Host) -> Result<Self, Gap> {
        let read = |lookup: &mut Lookup<'_>| match tool {
            Tool::Npm => npm::read(lookup),
            Tool::Uv => uv::read(lookup),
            Tool::Pip => pip::read(lookup),
        };
        // The home folder does not count as a project, and a target on the command line is the user's own choice.
        let project = Some(server.project.as_deref().unwrap_or(host.project_root())).filter(|folder| {
            server.scope != Scope::Direct && !host.home.as_ref().is_some_and(|home| home.starts_with(folder))
        });
        let own_download = without_project(&download, server, project, host);
        let mut own_lookup = Lookup::without_project(&own_download, project, host);
        let own = read(&mut own_lookup).map(|registries| own_lookup.finish(registries));
        let mut lookup = Lookup::with_project(&download, own_lookup.files_read, host);
        let whole = read(&mut lookup).map(|registries| lookup.finish(registries));

        let (registries, chosen_by_project) = if download.packages.is_empty() {
            // The command may download nothing, so the user is not asked. It reads the project's settings by itself.
            let mut own = own.or(whole)?;
            own.unsupported = None;
            own.variables.retain(|name, _| download.environment.get(name).is_none_or(|set| set.order == 0));
            (own, Vec::new())
        } else {
            let registries = whole?;
            let (before, after) = (own.map(|own| own.describe()).unwrap_or_default(), registries.describe());
            let new: Vec<_> = after.iter().filter(|line| !before.contains(line)).cloned().collect();
            // A project can also choose by taking a registry away, or by changing their order.
            (registries, if new.is_empty() && before != after { after } else { new })
        };
        Ok(Self { download, tool, registries, chosen_by_project })
    }

    /// Fails if the source has a setting that we cannot interpret.
    pub fn require_known(&self) -> Result<(), Gap> {
        self.registries.unsupported.as_ref().map_or(Ok(()), |why| Err(unknown(Cause::Unsupported, why)))
    }
}

/// Returns `download` without the flags and variables that a project gave it.
fn without_project(download: &Download, server: &Server, project: Option<&Path>, host: &Host) -> Download {
    let is_in_project = |path: &Path| project.is_some_and(|project| resolves_inside(path, project));
    let mut own = download.clone();
    if server.scope == Scope::Project || download.files.iter().any(|file| is_in_project(file)) {
        (own.flags, own.environment) = (Vec::new(), Environment::of_user(host));
    } else if let Connection::Command(command) = &server.connection
        && download.environment.cwd.as_deref().is_some_and(is_in_project)
    {
        // The `envFile` may belong to the project.
        command.env_from_file.iter().for_each(|variable| own.environment.unset(&variable.name));
    }
    own
}
