//! What a confined process may read: the system's programs, its runtime, its script and the folders that it is given.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use mcpwarrant_model::Process;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store /sys/devices/system/cpu \
    /System /Library/Frameworks /Library/Developer /opt/homebrew /private/var/db/timezone /home/linuxbrew/.linuxbrew";
/// Not all of `/etc`, where root could read its secrets.
const SETTINGS: &str = "alternatives ca-certificates crypto-policies debian_version fonts group host.conf hosts ld.so.cache ld.so.conf \
    ld.so.conf.d localtime lsb-release mime.types nsswitch.conf os-release passwd pki/ca-trust pki/tls/certs pki/tls/cert.pem protocols redhat-release \
    services ssl/cert.pem ssl/certs ssl/openssl.cnf timezone";
const RUNTIME_SETTINGS: [&str; 4] = ["python", "java", "php", "dotnet"];
/// Never shown as a whole, and nor is anything above them.
const SHARED: [&str; 8] =
    ["/home", "/Users", "/root", "/tmp", "/var/tmp", "/var/lib", "/private/tmp", "/mnt/c/Users"];
/// Nothing below these is shown for an argument: they hold sockets, devices and secrets.
const CLOSED: [&str; 7] = ["/dev", "/etc", "/private/etc", "/proc", "/run", "/sys", "/var/run"];
/// What a runtime keeps beside its `bin`. The rest may be anything, as in `~/.cargo` and `~/.local`.
const BESIDE_BIN: [&str; 5] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];
/// What marks the top of a script's own package.
const MANIFESTS: [&str; 5] = ["package.json", "pyproject.toml", "deno.json", "go.mod", ".git"];
/// Version managers, with the variable that finds each once `HOME` is another.
const MANAGERS: [(&str, &str); 7] = [
    (".pyenv", "PYENV_ROOT"),
    (".nvm", "NVM_DIR"),
    (".asdf", "ASDF_DATA_DIR"),
    (".volta", "VOLTA_HOME"),
    (".rbenv", "RBENV_ROOT"),
    (".local/share/mise", "MISE_DATA_DIR"),
    (".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
];
/// Links and interpreters can lead in a circle.
const DEEPEST: usize = 16;
const MOST_PATHS: usize = 256;
const ELF: &str = "\x7fELF";

#[derive(Clone, Debug, Default)]
pub struct View {
    home: Option<PathBuf>,
    /// Whether the user wrote the entry. A project's may be a stranger's.
    is_own: bool,
    /// With no link in them.
    readable: BTreeSet<PathBuf>,
    /// The links that lead to those, each with its target.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    /// Folders that were named but are not shown.
    pub(crate) empty: BTreeSet<PathBuf>,
    pub(crate) variables: BTreeMap<String, String>,
}

impl View {
    /// What `process` needs to run at all.
    pub fn of_runtime(process: &Process, home: Option<&Path>, is_own: bool) -> Self {
        let mut view = Self { home: home.map(Path::to_owned), is_own, ..Self::default() };
        let etc = Path::new("/etc");
        let is_runtime = |path: &PathBuf| {
            RUNTIME_SETTINGS.iter().any(|name| path.to_string_lossy().starts_with(&format!("/etc/{name}")))
        };
        let settings =
            etc.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_runtime);
        let system = SYSTEM
            .split_whitespace()
            .map(PathBuf::from)
            .chain(SETTINGS.split_whitespace().map(|name| etc.join(name)));
        system.chain(settings).for_each(|path| view.trust(&path));
        for (folder, variable) in
            MANAGERS.into_iter().filter_map(|(name, variable)| Some((home?.join(name), variable)))
        {
            if folder.is_dir() {
                view.trust(&folder);
                view.variables.insert(variable.to_owned(), folder.to_string_lossy().into_owned());
            }
        }
        if let Some(packages) =
            home.map(|home| home.join(".local")).filter(|local| local.join("lib").is_dir())
        {
            view.code(&packages.join("lib"));
            view.variables.insert("PYTHONUSERBASE".to_owned(), packages.to_string_lossy().into_owned());
        }
        let path = process.env.get("PATH");
        path.iter()
            .flat_map(std::env::split_paths)
            .filter(|folder| folder.is_absolute())
            .take(MOST_PATHS)
            .for_each(|folder| view.programs(&folder));
        // A wrapper names the real program in its arguments, and a script may start the usual ones.
        let words = process
            .arguments
            .iter()
            .flat_map(|word| word.split(' '))
            .filter(|word| !word.contains('/'))
            .take(MOST_PATHS);
        for name in [&*process.name, "node", "python3"].into_iter().chain(words) {
            view.program(name, process, 0);
        }
        view
    }

    /// Adds the working folder, and the files and folders that its arguments and variables name.
    pub fn with_what_it_names(mut self, process: &Process, project: Option<&Path>) -> Self {
        project.into_iter().chain([&*process.cwd]).for_each(|folder| self.package(folder));
        let values = process
            .env
            .iter()
            .filter(|(name, _)| !["HOME", "PATH", "TMPDIR", "SHELL"].contains(&name.as_str()));
        // A launch script names paths too.
        let program = which::which_in(&process.name, process.env.get("PATH"), &process.cwd).ok();
        let script = program
            .map(|program| start_of(&program))
            .filter(|text| text.lines().next().is_some_and(|line| line.ends_with("sh")));
        let texts = process.arguments.iter().chain(values.map(|(_, value)| value)).chain(&script);
        let words =
            texts.flat_map(|text| text.split([' ', '\n', '=', ',', ':', '"', '\'', ';']).chain([&**text]));
        let paths = words.filter(|word| word.contains(['/', '.'])).map(|word| process.cwd.join(word));
        paths.filter(|path| path.exists()).take(MOST_PATHS).for_each(|path| self.named(&path));
        self
    }

    /// Shows a path that we chose, or that the user's own environment did.
    pub fn trust(&mut self, path: &Path) {
        let real = self.follow(path);
        self.readable.extend(real);
    }

    /// Without those that another contains.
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

    fn program(&mut self, name: &str, process: &Process, depth: usize) {
        let Ok(mut path) = which::which_in(name, process.env.get("PATH"), &process.cwd) else { return };
        for _ in 0..DEEPEST {
            match path.parent().filter(|folder| folder.ends_with("bin")) {
                Some(folder) => self.programs(folder),
                None => self.named(&path),
            }
            let Ok(target) = path.read_link() else { break };
            path = path.with_file_name(target);
        }
        let head = start_of(&path);
        let line = head.strip_prefix("#!").and_then(|rest| rest.lines().next()).filter(|_| depth < 2);
        for word in line.into_iter().flat_map(str::split_whitespace).take(3) {
            self.program(word, process, depth + 1);
        }
    }

    /// A folder of programs, with the libraries beside it.
    fn programs(&mut self, folder: &Path) {
        if let Some(manager) = folder.parent().filter(|_| folder.ends_with("shims")) {
            ["shims", "libexec", "plugins", "pyenv.d", "versions", "version", "installs"]
                .into_iter()
                .for_each(|name| self.code(&manager.join(name)));
        }
        let Some(prefix) = folder.parent().filter(|_| folder.ends_with("bin")) else {
            return self.data(folder);
        };
        self.runtime(prefix);
        // A virtual environment names the Python that it was made from, and the sources that it has installed in place.
        let settings = start_of(&prefix.join("pyvenv.cfg"));
        let Some(base) = settings.lines().find_map(|line| Path::new(line.strip_prefix("home = ")?).parent())
        else {
            return;
        };
        self.runtime(base);
        let inside =
            |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let files = inside(prefix.join("lib")).flat_map(|python| inside(python.join("site-packages")));
        for links in files.filter(|file| file.extension().is_some_and(|end| end == "pth")).take(MOST_PATHS) {
            start_of(&links)
                .lines()
                .filter(|line| line.starts_with('/'))
                .for_each(|line| self.data(Path::new(line)));
        }
    }

    fn runtime(&mut self, prefix: &Path) {
        if prefix.join("bin").is_dir() {
            BESIDE_BIN.into_iter().for_each(|name| self.code(&prefix.join(name)));
            ["conf", "ssl"].into_iter().for_each(|name| self.data(&prefix.join(name)));
        }
    }

    /// A folder, or a file with the package that it is in.
    fn named(&mut self, path: &Path) {
        self.data(path);
        let Some(real) = self.follow(path).filter(|real| real.is_file() && is_code(real)) else { return };
        let mut above = real.ancestors().skip(1).take_while(|folder| !self.is_too_wide(folder));
        let top = above.find(|folder| MANIFESTS.iter().any(|name| folder.join(name).exists()));
        let workspace = above.find(|folder| {
            start_of(&folder.join("package.json")).contains("\"workspaces\"")
                || folder.join("pnpm-workspace.yaml").exists()
        });
        top.or(real.parent()).into_iter().chain(workspace).for_each(|folder| self.package(folder));
        if let Some(folder) = real.parent().filter(|folder| folder.ends_with("bin")) {
            self.programs(folder);
        }
    }

    /// A folder, and the places where Node looks for its dependencies.
    fn package(&mut self, folder: &Path) {
        self.data(folder);
        folder.ancestors().for_each(|above| self.code(&above.join("node_modules")));
    }

    /// Shows a folder of code, wherever it is, unless it is a link to something else.
    fn code(&mut self, path: &Path) {
        let real = self.follow(path).filter(|real| {
            real.file_name() == path.file_name() && !self.is_too_wide(real) && !is_closed(real)
        });
        self.readable.extend(real);
    }

    /// Shows a path that an entry chose, unless it is too wide or holds the user's keys.
    pub fn data(&mut self, path: &Path) {
        let Some(real) = self.follow(path).filter(|real| !is_closed(real)) else {
            return;
        };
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
        is_a_home
            || SHARED
                .iter()
                .map(Path::new)
                .chain(self.home())
                .chain([&*std::env::temp_dir()])
                .any(|shared| shared.starts_with(real))
    }

    /// The hidden folders of a home hold its keys. Only code in one is shown, and only for the user's own entry.
    fn is_private(&self, real: &Path) -> bool {
        let first = self.home().and_then(|home| real.strip_prefix(home).ok()?.iter().next());
        let is_hidden =
            first.is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "Library");
        let is_package = || {
            let mut inside = real.ancestors().take_while(|folder| folder.parent() != self.home());
            let has_scripts = |folder: &Path| {
                folder.read_dir().into_iter().flatten().flatten().any(|entry| is_code(&entry.path()))
            };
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

    /// Resolves `path`, and notes each link on the way.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let mut pending = vec![path.to_owned()];
        for _ in 0..DEEPEST {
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

fn is_closed(real: &Path) -> bool {
    CLOSED.iter().any(|closed| real.starts_with(closed))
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
