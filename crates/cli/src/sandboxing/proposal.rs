//! Proposes a server's profile from its entry, its tools, its code, and what it tried when it was listed.

use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Host, Start, resolve};
use mcpwarrant_model::sandbox::{HostGrant, PROJECT, ProposedSandbox, SandboxGrant, WEB_PORTS};
use mcpwarrant_model::{Class, Connection, Power, Process, Server, Setup, Started, ToolSummary};
use mcpwarrant_redact::secret::is_secret_name;
use mcpwarrant_sandbox::confine::Plan;
use mcpwarrant_sandbox::{installed, is_readable_without_grant, registries};

use super::grants::{SandboxTable, holds_home, real};
use super::named::Setting;
use super::own_folders::ServerWords;
use super::{conduct, hosts_in_code};
use crate::facts::code;

/// A path under a name with one of these words is only read, and one under the next is written, whatever the tools do.
const READ_WORDS: &str = "config settings cert certs ca certificate credentials key keyfile kubeconfig executable spec schema \
    pythonpath env script project";
const WRITE_WORDS: &str = "output cache log logs storage store state memory profile downloads token";
/// Playwright and Puppeteer keep their browsers here.
const BROWSERS: [&str; 3] = [".cache/ms-playwright", ".cache/puppeteer", "Library/Caches/ms-playwright"];
/// git takes the author of a commit from these.
const GIT_SETTINGS: [&str; 3] = [".gitconfig", ".config/git/config", ".config/git/ignore"];
/// Without a script or a package, these programs run the code in their working folder.
const RUNS_PROJECT: [&str; 10] =
    ["npm", "pnpm", "yarn", "bun", "deno", "node", "python", "python3", "uv", "poetry"];
const MAX_TRIED_HOSTS: usize = 10;

struct Proposer<'a> {
    server: &'a Server,
    tools: &'a [ToolSummary],
    table: &'a SandboxTable,
    host: &'a Host,
    process: &'a Process,
    grants: Vec<SandboxGrant>,
}

/// Returns the profile, or the reason why none can work.
pub(crate) fn propose(
    server: &Server,
    tools: &[ToolSummary],
    setup: &Setup,
    table: &SandboxTable,
) -> Result<ProposedSandbox, String> {
    let (Connection::Command(command), None, host) =
        (&server.connection, super::obstacle(server), &table.host)
    else {
        return Err(super::obstacle(server).unwrap_or_default().to_owned());
    };
    let resolved = resolve(server, setup, host).ok();
    // A value that only the client can fill in is left out.
    let as_written = Process {
        name: command.words.first().map(|word| word.text.clone()).unwrap_or_default(),
        arguments: command
            .words
            .iter()
            .skip(1)
            .map(|word| mcpwarrant_clients::expand_folders(&word.text, server, setup, host))
            .collect(),
        env: command.env.iter().map(|set| (set.name.clone(), set.value.text.clone())).collect(),
        cwd: server.project.clone().unwrap_or(host.cwd.clone()),
    };
    let process = match resolved.as_ref().map(|resolved| &resolved.start) {
        Some(Start::Command(process)) => process,
        _ => &as_written,
    };
    let names =
        command.env_from_file.iter().chain(&command.env).map(|set| &set.name).chain(&command.forwarded);
    let variables = names
        .filter(|name| !["PATH", "HOME"].contains(&&***name))
        .filter_map(|name| Some(Setting::new(name, process.variable(name)?)));
    let mut settings = Setting::of_arguments(&process.arguments);
    // A package's name is no path, even if a folder has that name too.
    settings.retain(|setting| {
        server
            .launch
            .packages
            .iter()
            .all(|package| ![&package.spec.text, &package.name].contains(&&setting.value))
    });
    settings.extend(variables);

    let mut proposer = Proposer { server, tools, table, host, process, grants: Vec::new() };
    settings.iter().try_for_each(|setting| proposer.add_paths(setting))?;
    let code = code::started::find(server, setup, host).map(|(code, _)| code);
    proposer.add_project(code.is_some());
    proposer.add_own_folders();
    let mut hosts = Vec::from_iter(settings.iter().flat_map(|setting| setting.hosts(&settings)));
    // An address in the entry replaces the one in the code.
    let is_listed = server.listing.catalog.is_some();
    let tried = if hosts.is_empty() || !is_listed { tried_hosts(server) } else { Vec::new() };
    if hosts.is_empty() {
        let keys = settings.iter().flat_map(|setting| setting.words.clone());
        let words = Vec::from_iter(ServerWords::of(server).0.into_iter().chain(keys));
        hosts =
            hosts_in_code::find(&Vec::from_iter(code.into_iter().chain(installed::code_of(server))), &words);
        hosts.retain(HostGrant::is_public_name);
        hosts.extend(conduct::hosts(tools));
    }
    // A server that starts without a registry only looks for updates there, and anyone can upload to one.
    hosts.extend(
        tried.into_iter().filter(|host| !is_listed || !registries::is_public_host(&host.to_string())),
    );
    if let Some(resolved) = &resolved {
        let plan = registries::of_launch(server, resolved, false, host)
            .and_then(|sources| Plan::of(server, resolved, &sources, &[]));
        let plan =
            plan.map_err(|gap| gap.reason.split("; --no-sandbox").next().unwrap_or_default().to_owned())?;
        hosts.extend(plan.registry_hosts.iter().filter_map(|host| host_of(&host.to_string())));
    }
    let grants = proposer.finish(hosts);
    Ok(ProposedSandbox { notes: conduct::notes(tools, &grants), grants })
}

/// A server must not earn a service on this machine or its network just by trying it.
fn tried_hosts(server: &Server) -> Vec<HostGrant> {
    let Some(Started::Confined(sandbox)) = &server.listing.started else { return Vec::new() };
    sandbox
        .blocked
        .iter()
        .filter_map(|host| host_of(host))
        .filter(HostGrant::is_public_name)
        .take(MAX_TRIED_HOSTS)
        .collect()
}

/// Takes `HOST` or `HOST:PORT`.
fn host_of(text: &str) -> Option<HostGrant> {
    let with_port = text.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((text, WEB_PORTS[1]));
    HostGrant::of(host, port)
}

/// A power that only the code shows may be a flaw or a back door, which must not earn the server a grant.
fn states(tool: &ToolSummary, power: Power) -> bool {
    tool.powers.contains(&power) && !tool.unstated_powers.contains(&power)
}

impl Proposer<'_> {
    /// A server whose tools are not known is taken to write.
    fn writes(&self) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|tool| tool.stated_class >= Class::Write)
    }

    /// Whether more than half of its tools have one of `powers`.
    fn is_mainly(&self, powers: &[Power]) -> bool {
        2 * self.tools.iter().filter(|tool| powers.iter().any(|power| states(tool, *power))).count()
            > self.tools.len()
    }

    fn can(&self, power: Power) -> bool {
        self.tools.iter().any(|tool| states(tool, power))
    }

    fn add(&mut self, spelling: String, writes: bool) {
        self.grants.push(if writes { SandboxGrant::Write(spelling) } else { SandboxGrant::Read(spelling) });
    }

    /// One of the user's own entries serves every project, unless it names this one outright.
    fn spelling(&self, path: &Path, is_relative: bool) -> String {
        let (top, is_own) =
            (self.host.project_root(), self.table.is_users() && self.server.project.is_none());
        let written = self
            .server
            .connection
            .words()
            .iter()
            .chain(self.server.connection.settings().iter().map(|set| &set.value));
        let names_top = || {
            written.clone().any(|word| {
                word.text.contains(&*top.to_string_lossy())
                    || word.text.contains(['~'])
                    || word.text.to_lowercase().contains("home}")
            })
        };
        let base = if is_relative {
            Some(&*self.process.cwd)
        } else {
            Some(top).filter(|top| !holds_home(top, self.host) && !names_top())
        };
        match base
            .filter(|_| is_own && !self.has_fixed_folder())
            .and_then(|base| path.strip_prefix(base).ok())
        {
            Some(rest) => Path::new(PROJECT).join(rest).to_string_lossy().trim_end_matches('/').to_owned(),
            None => self.table.spelling(path),
        }
    }

    fn has_fixed_folder(&self) -> bool {
        matches!(&self.server.connection, Connection::Command(command) if command.cwd.as_ref().is_some_and(|cwd| !cwd.text.contains('$')))
    }

    fn add_paths(&mut self, setting: &Setting) -> Result<(), String> {
        for written in setting.paths(&self.process.cwd, self.host.home.as_deref()) {
            let mut path = self.host.absolute(&self.process.cwd.join(&written));
            // A socket, such as Docker's, is a way out of any sandbox.
            if is_readable_without_grant(&real(&path)) || (path.exists() && !path.is_file() && !path.is_dir())
            {
                continue;
            }
            let is_launchers = setting.is_named("directory")
                && Path::new(&self.process.name).file_stem().is_some_and(|name| name == "uv");
            let writes = setting.is_named(WRITE_WORDS)
                || (self.writes() && !setting.is_named(READ_WORDS) && !is_launchers);
            // A database keeps a journal beside its file, and most programs replace a file instead of changing it.
            if writes && (path.is_file() || (!path.exists() && path.extension().is_some())) {
                let folder = path.parent().unwrap_or(&path).to_owned();
                if holds_home(&folder, self.host) && written.is_absolute() {
                    return Err(format!(
                        "it writes {} directly in or above your home folder; give that file a folder of its own",
                        path.display()
                    ));
                }
                path = folder;
            }
            if writes || path.exists() {
                self.add(self.spelling(&path, written.is_relative()), writes);
            }
        }
        Ok(())
    }

    /// A server that is given no path works in its project, if it works on files. So does one that runs from there.
    fn add_project(&mut self, has_own_code: bool) {
        let uses_files = self.grants.is_empty()
            && (self.is_mainly(&[Power::Files]) || self.can(Power::RunsCode) || self.can(Power::Browses));
        let program = Path::new(&self.process.name).file_stem().unwrap_or_default();
        let runs_project = !has_own_code
            && self.server.launch.package().is_none()
            && RUNS_PROJECT.iter().any(|name| program == *name);
        if uses_files || (runs_project && self.grants.is_empty()) {
            let there = Host { cwd: self.process.cwd.clone(), ..self.host.clone() };
            let folder = if self.table.is_users() { &self.process.cwd } else { there.project_root() };
            self.add(self.spelling(folder, true), uses_files && self.writes());
        }
    }

    /// Adds the folders in the home folder in which the server has kept its settings, and the logins that it looked for.
    fn add_own_folders(&mut self) {
        let Some(home) = self.host.home.as_deref() else { return };
        let package = self.server.launch.package().map_or("", |package| &package.name);
        let name =
            package.rsplit('/').next().filter(|name| name.contains("mcp") && name.len() > "mcp-server".len());
        let places = name.into_iter().flat_map(|name| {
            [".", ".config/", ".local/share/"].map(|start| (format!("{start}{name}"), true))
        });
        let own @ ServerWords(words) = &ServerWords::of(self.server);
        let (decoys, made) = match &self.server.listing.started {
            Some(Started::Confined(sandbox)) => (&sandbox.decoys[..], &sandbox.made_in_home[..]),
            _ => Default::default(),
        };
        let places =
            places.chain(made.iter().map(|path| (path.clone(), true))).filter(|(path, _)| own.owns(path));
        let logins = decoys.iter().filter(|decoy| {
            decoy.trades.iter().any(|trade| words.iter().any(|word| word.starts_with(trade)))
        });
        let logins = logins.filter(|decoy| decoy.is_for_one_service());
        let logins = logins.filter_map(|decoy| Some((decoy.path.rsplit_once('/')?.0.to_owned(), false)));
        let browsers =
            BROWSERS.iter().filter(|_| self.can(Power::Browses)).map(|path| ((*path).to_owned(), false));
        let of_git = GIT_SETTINGS
            .iter()
            .filter(|_| words.iter().any(|word| word == "git"))
            .map(|path| ((*path).to_owned(), false));
        let found: Vec<(PathBuf, bool)> = places
            .chain(logins)
            .chain(browsers)
            .chain(of_git)
            .map(|(path, writes)| (home.join(path), writes))
            .collect();
        found
            .into_iter()
            .filter(|(path, _)| path.exists())
            .for_each(|(path, writes)| self.add(self.table.spelling(&path), writes));
    }

    fn finish(mut self, mut hosts: Vec<HostGrant>) -> Vec<SandboxGrant> {
        // A server with a key has its pages opened by a service.
        let settings = self.server.connection.settings();
        let has_key =
            self.server.leaks().next().is_some() || settings.iter().any(|set| is_secret_name(&set.name));
        if !has_key && (self.can(Power::Browses) || self.is_mainly(&[Power::Fetches])) {
            hosts.retain(HostGrant::is_one_service);
            hosts.extend("*".parse());
        }
        self.grants.extend(hosts.into_iter().map(SandboxGrant::Host));
        self.grants.sort();
        self.grants.dedup();
        let all = self.grants.clone();
        self.grants.retain(|grant| !matches!(grant, SandboxGrant::Read(path) if all.contains(&SandboxGrant::Write(path.clone()))));
        self.grants
    }
}
