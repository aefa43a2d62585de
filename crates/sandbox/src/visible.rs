//! Decides which paths a confined process can read: system programs, its runtime, its code and the paths it is given.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use mcpwarrant_model::Process;

use crate::installed::expand;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store /sys/devices/system/cpu \
    /opt/google /opt/microsoft/msedge /home/linuxbrew/.linuxbrew /var/cache/fontconfig";
/// `/System` is not visible as a whole, because `/System/Volumes/Data` leads to every file of the user's.
const SYSTEM_OF_MACOS: &str = "/System/Library /System/iOSSupport /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple \
    /Library/Frameworks /Library/Developer /Applications/Xcode.app /opt/homebrew /private/var/db/timezone /private/var/db/dyld \
    /private/var/db/xcode_select_link /private/var/select";
/// Only these entries of `/etc` are visible, because a server that runs as root could read secrets in the rest.
const SETTINGS: &str = "alternatives ca-certificates crypto-policies debian_version fonts group host.conf hosts ld.so.cache ld.so.conf \
    ld.so.conf.d localtime lsb-release mime.types nsswitch.conf os-release passwd pki/ca-trust pki/tls/certs pki/tls/cert.pem protocols redhat-release \
    services ssl/cert.pem ssl/certs ssl/openssl.cnf timezone gai.conf gitconfig gitattributes locale.alias magic \
    apache/mime.types apache2/mime.types httpd/mime.types httpd/conf/mime.types";
const RUNTIME_SETTINGS: [&str; 5] = ["python", "java", "php", "dotnet", "chromium"];
/// These folders, and the folders above them, are never visible as a whole.
const SHARED: [&str; 8] =
    ["/home", "/Users", "/root", "/tmp", "/var/tmp", "/var/lib", "/private/tmp", "/mnt/c/Users"];
/// An entry cannot make anything below these visible, because they hold sockets, devices and secrets.
const FORBIDDEN: [&str; 7] = ["/dev", "/etc", "/private/etc", "/proc", "/run", "/sys", "/var/run"];
/// The parts of a runtime's prefix that are visible. The rest may hold anything, as in `~/.cargo` and `~/.local`.
const BESIDE_BIN: [&str; 5] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];
/// These files mark the root of the package that a script belongs to.
const MANIFESTS: [&str; 5] = ["package.json", "pyproject.toml", "deno.json", "go.mod", ".git"];
/// The folders of version managers, each with the variable that locates it when `HOME` is the scratch folder.
const MANAGERS: [(&str, &str); 7] = [
    (".pyenv", "PYENV_ROOT"),
    (".nvm", "NVM_DIR"),
    (".asdf", "ASDF_DATA_DIR"),
    (".volta", "VOLTA_HOME"),
    (".rbenv", "RBENV_ROOT"),
    (".local/share/mise", "MISE_DATA_DIR"),
    (".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
];
/// Symbolic links can form a loop, so only this many are followed.
const MAX_LINKS: usize = 16;
const MAX_PATHS: usize = 256;
const ELF: &str = "\x7fELF";

#[derive(Clone, Debug, Default)]
pub(crate) struct VisiblePaths {
    home: Option<PathBuf>,
    /// Whether the user wrote the entry. A project's entry may have been written by someone else.
    is_own: bool,
    /// The folders in which the process can write. What it has left there must not widen its next view.
    changeable: Vec<PathBuf>,
    /// The visible paths, with all symbolic links resolved.
    readable: BTreeSet<PathBuf>,
    /// The symbolic links that lead to those paths, each with its target.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    /// The folders that the entry names but may not read. They appear empty.
    pub(crate) empty: BTreeSet<PathBuf>,
    pub(crate) variables: BTreeMap<String, String>,
}

impl VisiblePaths {
    /// Returns the paths that `process` needs in order to start.
    pub(crate) fn of_runtime(
        process: &Process,
        home: Option<&Path>,
        is_own: bool,
        changeable: Vec<PathBuf>,
    ) -> Self {
        let mut view = Self { home: home.map(Path::to_owned), is_own, changeable, ..Self::default() };
        let etc = Path::new("/etc");
        let is_runtime = |path: &PathBuf| {
            RUNTIME_SETTINGS.iter().any(|name| path.to_string_lossy().starts_with(&format!("/etc/{name}")))
        };
        let of_macos = SYSTEM_OF_MACOS.split_whitespace().filter(|_| cfg!(target_os = "macos"));
        SYSTEM.split_whitespace().chain(of_macos).for_each(|path| view.trust(Path::new(path)));
        SETTINGS.split_whitespace().for_each(|name| view.trust(&etc.join(name)));
        expand(etc, "*").into_iter().filter(is_runtime).for_each(|path| view.trust(&path));
        for (name, variable) in MANAGERS {
            if let Some(folder) = home.map(|home| home.join(name)).filter(|folder| folder.is_dir()) {
                view.trust(&folder);
                view.variables.insert(variable.to_owned(), folder.to_string_lossy().into_owned());
            }
        }
        let local = home.map(|home| home.join(".local"));
        if let Some(packages) = local.filter(|local| local.join("lib").is_dir()) {
            view.add_code(&packages.join("lib"));
            view.variables.insert("PYTHONUSERBASE".to_owned(), packages.to_string_lossy().into_owned());
        }
        let folders = process.env.get("PATH").into_iter().flat_map(std::env::split_paths);
        for folder in folders.filter(|folder| folder.is_absolute()).take(MAX_PATHS) {
            view.add_programs(&folder);
        }
        // A wrapper names the real program in its arguments, and a script may start `node` or `python3`.
        let words = process.arguments.iter().flat_map(|word| word.split(' '));
        let words = words.filter(|word| !word.contains('/')).take(MAX_PATHS);
        for name in [&*process.name, "node", "python3"].into_iter().chain(words) {
            view.add_program(name, process, 0, false);
        }
        view
    }

    /// Adds the working folder, and the files and folders that the arguments and variables of `process` name.
    pub(crate) fn with_named_paths(mut self, process: &Process, project: Option<&Path>) -> Self {
        project.into_iter().chain([&*process.cwd]).for_each(|folder| self.add_package(folder));
        self.named_by(process).iter().for_each(|path| self.add_named(path));
        self
    }

    /// Adds only the code among those paths. It also records the links that lead to the others, which may be granted.
    pub(crate) fn with_named_code(mut self, process: &Process) -> Self {
        process.cwd.ancestors().for_each(|above| self.add_code(&above.join("node_modules")));
        for path in self.named_by(process) {
            let leads_out =
                self.is_changeable(&path) && path.canonicalize().is_ok_and(|real| !self.is_changeable(&real));
            if path.is_file() && is_code(&path) && !leads_out {
                self.add_named(&path)
            } else {
                self.show_links_to(&path)
            }
        }
        self
    }

    pub(crate) fn show_links_to(&mut self, path: &Path) {
        self.follow(path);
    }

    fn named_by(&self, process: &Process) -> Vec<PathBuf> {
        let is_standard = |name: &str| ["HOME", "PATH", "TMPDIR", "SHELL"].contains(&name);
        let values = process.env.iter().filter(|(name, _)| !is_standard(name));
        // A launch script names paths too.
        let program = which::which_in(&process.name, process.env.get("PATH"), &process.cwd).ok();
        let script = program
            .filter(|program| !self.is_changeable(program))
            .map(|program| start_of(&program))
            .filter(|text| text.lines().next().is_some_and(|line| line.ends_with("sh")));
        let texts = process.arguments.iter().chain(values.map(|(_, value)| value)).chain(&script);
        let words =
            texts.flat_map(|text| text.split([' ', '\n', '=', ',', ':', '"', '\'', ';']).chain([&**text]));
        let paths = words.filter(|word| word.contains(['/', '.'])).map(|word| process.cwd.join(word));
        paths.filter(|path| path.exists()).take(MAX_PATHS).collect()
    }

    /// Adds a path without any check. Use it only for a path that we or the user's own environment chose.
    pub(crate) fn trust(&mut self, path: &Path) {
        let real = self.follow(path);
        self.readable.extend(real);
    }

    /// Returns the visible paths, except those that are inside another one.
    pub(crate) fn readable(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.readable.iter().cloned());
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        paths
    }

    pub(crate) fn shows(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.readable.iter().any(|shown| real.starts_with(shown)))
    }

    pub(crate) fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// Whether the process can change the file at `path`, or a link on the way to it.
    fn is_changeable(&self, path: &Path) -> bool {
        let is_inside = |above: &Path| {
            above
                .canonicalize()
                .is_ok_and(|real| self.changeable.iter().any(|folder| real.starts_with(folder)))
        };
        !self.changeable.is_empty() && path.ancestors().any(is_inside)
    }

    /// With `is_steered`, the process could have chosen `name`, so it may only lead to a runtime.
    fn add_program(&mut self, name: &str, process: &Process, depth: usize, mut is_steered: bool) {
        let Ok(mut path) = which::which_in(name, process.env.get("PATH"), &process.cwd) else { return };
        for _ in 0..MAX_LINKS {
            is_steered |= self.is_changeable(&path);
            match path.parent().filter(|folder| folder.ends_with("bin")) {
                Some(folder) => self.add_programs(folder),
                None if is_steered => {}
                None => self.add_named(&path),
            }
            let Ok(target) = path.read_link() else { break };
            path = path.with_file_name(target);
        }
        let head = start_of(&path);
        let line = head.strip_prefix("#!").and_then(|rest| rest.lines().next()).filter(|_| depth < 2);
        for word in line.into_iter().flat_map(str::split_whitespace).take(3) {
            self.add_program(word, process, depth + 1, is_steered);
        }
    }

    /// Adds a folder of programs, and the libraries next to it.
    fn add_programs(&mut self, folder: &Path) {
        if let Some(manager) = folder.parent().filter(|_| folder.ends_with("shims")) {
            ["shims", "libexec", "plugins", "pyenv.d", "versions", "version", "installs"]
                .into_iter()
                .for_each(|name| self.add_code(&manager.join(name)));
        }
        let Some(prefix) = folder.parent().filter(|_| folder.ends_with("bin")) else {
            return self.add_data(folder);
        };
        self.add_runtime(prefix);
        // A virtual environment refers to its base Python, and to the sources of its editable installs.
        let settings = start_of(&prefix.join("pyvenv.cfg"));
        let Some(base) = settings.lines().find_map(|line| Path::new(line.strip_prefix("home = ")?).parent())
        else {
            return;
        };
        self.add_runtime(base);
        let files = expand(prefix, "lib/*/site-packages/*").into_iter();
        let files =
            Vec::from_iter(files.filter(|file| {
                file.extension().is_some_and(|end| end == "pth") && !self.is_changeable(file)
            }));
        for links in files.into_iter().take(MAX_PATHS) {
            for line in start_of(&links).lines().filter(|line| line.starts_with('/')) {
                self.add_data(Path::new(line));
            }
        }
    }

    fn add_runtime(&mut self, prefix: &Path) {
        if prefix.join("bin").is_dir() {
            BESIDE_BIN.into_iter().for_each(|name| self.add_code(&prefix.join(name)));
            if !self.is_changeable(prefix) {
                ["conf", "ssl"].into_iter().for_each(|name| self.add_data(&prefix.join(name)));
            }
        }
    }

    /// Adds a folder or a file. For a file of code, it also adds the package that contains it.
    fn add_named(&mut self, path: &Path) {
        self.add_data(path);
        let Some(real) = self.follow(path).filter(|real| real.is_file() && is_code(real)) else { return };
        let mut above = real.ancestors().skip(1).take_while(|folder| !self.is_too_wide(folder));
        let top = above.find(|folder| MANIFESTS.iter().any(|name| folder.join(name).exists()));
        let workspace = above.find(|folder| {
            start_of(&folder.join("package.json")).contains("\"workspaces\"")
                || folder.join("pnpm-workspace.yaml").exists()
        });
        top.or(real.parent()).into_iter().chain(workspace).for_each(|folder| self.add_package(folder));
        if let Some(folder) = real.parent().filter(|folder| folder.ends_with("bin")) {
            self.add_programs(folder);
        }
    }

    /// Adds a package's folder, and the places where Node looks for its dependencies.
    fn add_package(&mut self, folder: &Path) {
        self.add_data(folder);
        folder.ancestors().for_each(|above| self.add_code(&above.join("node_modules")));
    }

    /// Adds a folder of code, even in a hidden folder, unless it is a link to a folder with another name.
    fn add_code(&mut self, path: &Path) {
        let real = self.follow(path).filter(|real| {
            real.file_name() == path.file_name() && !self.is_too_wide(real) && !is_forbidden(real)
        });
        self.readable.extend(real);
    }

    /// Adds a path that an entry chose, unless it is a shared folder or may hold the user's keys.
    pub(crate) fn add_data(&mut self, path: &Path) {
        let Some(real) = self.follow(path).filter(|real| !is_forbidden(real)) else { return };
        if !self.is_too_wide(&real) && !self.is_private(&real) && (real.is_dir() || real.is_file()) {
            self.readable.insert(real);
        } else if real.is_dir() {
            self.empty.insert(real);
        }
    }

    fn is_too_wide(&self, real: &Path) -> bool {
        let is_a_home = real
            .parent()
            .is_some_and(|parent| ["/home", "/Users", "/mnt/c/Users"].map(Path::new).contains(&parent));
        let temporary = std::env::temp_dir();
        let mut shared = SHARED.iter().map(Path::new).chain(self.home()).chain([&*temporary]);
        is_a_home || shared.any(|shared| shared.starts_with(real))
    }

    /// Hidden folders in the home folder may hold keys. Only binaries there are visible, and code for the user's own
    /// entry.
    fn is_private(&self, real: &Path) -> bool {
        let first = self.home().and_then(|home| real.strip_prefix(home).ok()?.iter().next());
        let is_hidden =
            first.is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "Library");
        let is_package = || {
            let mut inside = real.ancestors().take_while(|folder| folder.parent() != self.home());
            let has_scripts = |folder: &Path| expand(folder, "*").iter().any(|file| is_code(file));
            inside.any(|folder| {
                MANIFESTS[..4].iter().any(|name| folder.join(name).is_file())
                    || (folder == real && has_scripts(folder))
            })
        };
        let is_code = || {
            start_of(real).starts_with(ELF)
                || (self.is_own && (is_package() || (real.is_file() && is_code(real))))
        };
        is_hidden && !is_code()
    }

    /// Resolves `path`, and records each symbolic link on the way.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let mut pending = vec![path.to_owned()];
        for _ in 0..MAX_LINKS {
            let Some(next) = pending.pop() else { break };
            let mut at = PathBuf::new();
            for part in next.components() {
                if part == Component::ParentDir {
                    at.pop();
                    continue;
                }
                at.push(part);
                if let Ok(target) = at.read_link() {
                    pending.push(at.with_file_name(&target));
                    let resolved = at.canonicalize().ok()?;
                    let link = std::mem::replace(&mut at, resolved);
                    if !["/dev", "/proc", "/var/run"].iter().any(|own| link.starts_with(own)) {
                        self.links.insert(link, target);
                    }
                }
            }
        }
        Some(real)
    }
}

/// Whether a guarded server can read `real` in any case, because it is part of the system or is code.
pub fn is_readable_without_grant(real: &Path) -> bool {
    SYSTEM.split_whitespace().any(|folder| real.starts_with(folder)) || (real.is_file() && is_code(real))
}

fn is_forbidden(real: &Path) -> bool {
    FORBIDDEN.iter().any(|closed| real.starts_with(closed))
}

fn is_code(file: &Path) -> bool {
    const SCRIPTS: [&str; 10] = ["js", "mjs", "cjs", "ts", "mts", "py", "sh", "rb", "jar", "dll"];
    file.extension().is_some_and(|end| SCRIPTS.iter().any(|known| end == *known))
        || start_of(file).starts_with("#!")
        || start_of(file).starts_with(ELF)
}

fn start_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = std::fs::File::open(path).and_then(|file| file.take(4_096).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
