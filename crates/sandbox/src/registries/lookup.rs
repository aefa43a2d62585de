//! Reads the flags, variables and files of one download, and records any setting that we cannot interpret.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Download, Host, read_regular, resolves_inside};
use mcpwarrant_document::text_of;
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_redact::secret::{self, Context};
use mcpwarrant_wire::Authorities;
use url::Url;

use super::settings::{Registries, SettingsFile, basic_login, without_login};
use super::unknown;
use crate::Upstream;

pub(super) struct Lookup<'a> {
    pub download: &'a Download,
    pub host: &'a Host,
    reading: Reading<'a>,
    pub files_read: BTreeSet<PathBuf>,
    of_user: BTreeMap<String, String>,
    unsupported: Option<String>,
}

enum Reading<'a> {
    /// The files of this project are skipped.
    WithoutProject(Option<&'a Path>),
    /// Every file is read. The set holds the files that the user chose.
    WithProject(BTreeSet<PathBuf>),
}

impl<'a> Lookup<'a> {
    pub(super) fn without_project(download: &'a Download, project: Option<&'a Path>, host: &'a Host) -> Self {
        let (files_read, of_user) = Default::default();
        let unsupported = download.unknown_step.clone();
        Self { download, host, reading: Reading::WithoutProject(project), files_read, of_user, unsupported }
    }

    pub(super) fn with_project(download: &'a Download, own_files: BTreeSet<PathBuf>, host: &'a Host) -> Self {
        Self { reading: Reading::WithProject(own_files), ..Self::without_project(download, None, host) }
    }

    /// Adds the secrets, the user's variables and the unsupported setting that were found to `registries`.
    pub(super) fn finish(&self, mut registries: Registries) -> Registries {
        let proxies = [&registries.upstream.http, &registries.upstream.https].into_iter().flatten();
        let mut secrets: Vec<_> =
            registries.addresses().chain(proxies).filter_map(Url::password).map(str::to_owned).collect();
        for (name, value) in self.of_user.iter().chain(&registries.variables) {
            secrets.extend(Host::holds_secret(name, value).then(|| value.clone()));
            let found = secret::find(value, Context::Setting(name));
            secrets.extend(found.into_iter().map(|secret| value[secret.range].to_owned()));
        }
        let tokens = registries.logins.values().filter_map(|header| header.split_once(' '));
        secrets.extend(tokens.map(|(_, token)| token.to_owned()));
        registries.secrets.extend(secrets);
        Registries { of_user: self.of_user.clone(), unsupported: self.unsupported.clone(), ..registries }
    }

    pub(super) fn reads_project(&self) -> bool {
        matches!(self.reading, Reading::WithProject(_))
    }

    /// Whether the user chose `file`. From other files only registry settings are used, as the rest can run code.
    pub(super) fn is_users_own(&self, file: &Path) -> bool {
        !matches!(&self.reading, Reading::WithProject(own) if !own.contains(file))
    }

    /// Records a setting that may choose a registry, and that we cannot interpret.
    pub(super) fn mark_unsupported(&mut self, why: String) {
        self.unsupported.get_or_insert(why);
    }

    /// Returns the value of a variable, unless it is empty.
    pub(super) fn variable(&mut self, name: &str) -> Option<String> {
        let assigned = self.download.environment.get(name)?;
        match &assigned.text {
            Some(text) if assigned.order == 0 => drop(self.of_user.insert(name.to_owned(), text.clone())),
            Some(_) => {}
            None => self.mark_unsupported(format!("`{name}` gets its value only when the launch runs")),
        }
        assigned.text.clone().filter(|text| !text.is_empty())
    }

    /// Returns the values of the flags with these names, in order. A short flag may be joined to its value, as in
    /// `-iURL`.
    pub(super) fn flags(&self, names: &[&str]) -> Vec<String> {
        let value = |(name, value): &(String, Option<String>)| {
            if names.contains(&&**name) {
                return Some(value.clone().unwrap_or_default());
            }
            let start =
                names.iter().filter(|short| short.len() == 2).find_map(|short| name.strip_prefix(short))?;
            Some(value.as_ref().map_or(start.to_owned(), |rest| format!("{start}={rest}")))
        };
        self.download.flags.iter().filter_map(value).collect()
    }

    pub(super) fn has_flag(&self, name: &str) -> bool {
        !self.flags(&[name]).is_empty()
    }

    pub(super) fn upstream(&mut self) -> Upstream {
        Upstream::from_variables(|name| self.variable(name))
    }

    pub(super) fn home(&mut self) -> Option<PathBuf> {
        let named = if cfg!(windows) { None } else { self.variable("HOME") };
        named.map(|home| self.path(&home)).or_else(|| self.host.home.clone())
    }

    /// Returns the folder of the user's settings, such as `~/.config`.
    pub(super) fn settings_folder(&mut self) -> Option<PathBuf> {
        let named = self.variable(if cfg!(windows) { "APPDATA" } else { "XDG_CONFIG_HOME" });
        let named = named.map(PathBuf::from).filter(|path| path.is_absolute());
        named.or_else(|| Some(self.home()?.join(".config")))
    }

    /// Returns the folders of the system's settings other than `/etc`, with the highest priority first.
    pub(super) fn system_settings_folders(&mut self) -> Vec<PathBuf> {
        let usual = if cfg!(windows) { "/ProgramData" } else { "/etc/xdg" };
        match self.variable("XDG_CONFIG_DIRS") {
            Some(list) => {
                std::env::split_paths(&list).flat_map(|path| [self.system_path(&path), path]).collect()
            }
            None => vec![self.system_path(Path::new(usual))],
        }
    }

    /// Returns where a system-wide path is. `MCPWARRANT_ROOT` moves such paths.
    pub(super) fn system_path(&self, path: &Path) -> PathBuf {
        self.host.system_root().join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Returns the launch's working folder.
    pub(super) fn cwd(&mut self) -> Option<PathBuf> {
        let cwd = self.download.environment.cwd.clone();
        if cwd.is_none() {
            self.mark_unsupported("its working folder is known only when it runs".to_owned());
        }
        cwd
    }

    /// Resolves a path as the launched command would.
    pub(super) fn path(&mut self, written: &str) -> PathBuf {
        match (written.strip_prefix("~/"), &self.host.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ if Path::new(written).is_absolute() => written.into(),
            _ => self.cwd().unwrap_or_else(|| self.host.cwd.clone()).join(written),
        }
    }

    /// Finds a program next to the launcher, or else on the user's own `PATH`.
    pub(super) fn program(&self, name: &str) -> Option<PathBuf> {
        let beside = Path::new(&self.download.program).parent().filter(|folder| folder.is_absolute());
        let find = |path: Option<&std::ffi::OsStr>| which::which_in(name, path, &self.host.cwd).ok();
        find(beside.map(Path::as_os_str)).or_else(|| find(self.host.variable("PATH").map(AsRef::as_ref)))
    }

    /// Reads a file that the tool looks for by itself, if it is there.
    pub(super) fn file(&mut self, path: &Path) -> Result<Option<String>, Gap> {
        let is_absent =
            |error: std::io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        if path == Path::new("/dev/null") || path.symlink_metadata().is_err_and(is_absent) {
            return Ok(None);
        }
        self.read(path).map(Some)
    }

    /// Reads a file that a setting names. It must exist, or the tool would fall back to a public registry.
    pub(super) fn named_file(&mut self, path: &Path) -> Result<Option<String>, Gap> {
        let is_named_by_user =
            self.of_user.values().any(|value| self.host.absolute(Path::new(value)) == path);
        match self.reading {
            _ if path == Path::new("/dev/null") => Ok(None),
            Reading::WithoutProject(Some(project)) if resolves_inside(path, project) && !is_named_by_user => {
                Ok(None)
            }
            _ => self.read(path).map(Some),
        }
    }

    fn read(&mut self, path: &Path) -> Result<String, Gap> {
        let bytes = read_regular(path)
            .map_err(|gap| unknown(gap.cause, format!("{}: {}", path.display(), gap.reason)))?;
        self.files_read.insert(path.to_owned());
        Ok(text_of(&bytes))
    }

    /// Reads the certificates in the file that a setting names.
    pub(super) fn authorities(
        &mut self,
        written: &str,
        replace_usual: bool,
    ) -> Result<Option<Authorities>, Gap> {
        let path = self.path(written);
        let text = self.named_file(&path)?;
        let invalid = || unknown(Cause::Invalid, format!("{} holds no certificate", path.display()));
        text.map(|text| certificates_in(&text, replace_usual).ok_or_else(invalid)).transpose()
    }

    /// Parses the URL of an index or a file list. A path is resolved against `base`, or else the working folder.
    pub(super) fn location(&mut self, setting: &str, written: &str, base: Option<&Path>) -> Result<Url, Gap> {
        if written.contains("://") {
            return address(setting, written);
        }
        let path = base.map_or_else(|| self.path(written), |base| base.join(written));
        let url = mcpwarrant_clients::real_path(&path).ok().and_then(|real| Url::from_file_path(real).ok());
        url.filter(|_| !written.is_empty()).map_or_else(|| address(setting, written), Ok)
    }

    /// Adds the logins of `.netrc` that are for the hosts of `registries`.
    pub(super) fn add_netrc(&mut self, registries: &mut Registries) -> Result<(), Gap> {
        let path =
            self.variable("NETRC").map(|path| self.path(&path)).or_else(|| Some(self.home()?.join(".netrc")));
        let Some(path) = path.filter(|_| !registries.is_public()) else { return Ok(()) };
        let text = self.file(&path)?.unwrap_or_default();
        let words: Vec<_> = text.split_whitespace().map(|word| word.trim_matches('"')).collect();
        let mut file = SettingsFile { name: ".netrc", ..SettingsFile::default() };
        for entry in words.split(|word| matches!(*word, "machine" | "default")) {
            let Some((machine, fields)) = entry.split_first() else { continue };
            let field = |name| fields.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
            let (Some(user), Some(password)) = (field("login"), field("password")) else { continue };
            let ours = registries.addresses().filter(|url| url.host_str() == Some(machine));
            let starts: Vec<_> = ours.map(|url| url[url::Position::BeforeHost..].to_owned()).collect();
            if !starts.is_empty() {
                let header = basic_login(user, password);
                registries.logins.extend(starts.into_iter().map(|start| (start, header.clone())));
                registries.secrets.push(password.to_owned());
                file.text += &format!("machine {machine} login {user} password {password}\n");
            }
        }
        registries.files.extend(Some(file).filter(|file| !file.text.is_empty()));
        Ok(())
    }
}

/// Parses the value of `setting`. The gap does not repeat the value, which may be a secret.
pub(super) fn address(setting: &str, written: &str) -> Result<Url, Gap> {
    if without_login(written).contains(['$', '`']) || written.contains("${") {
        return Err(unknown(Cause::NeedsInput, format!("`{setting}` needs a variable that is not set")));
    }
    let is_usable = |url: &Url| matches!(url.scheme(), "http" | "https" | "file");
    let url = Url::parse(written.trim()).ok().filter(is_usable);
    url.ok_or_else(|| unknown(Cause::Invalid, format!("`{setting}` is not an address")))
}

/// Returns `url` with one `/` at its end, so that a package's name can be joined to it.
pub(super) fn as_folder(mut url: Url) -> Url {
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    url
}

/// Whether uv and pip read `value` as true.
pub(super) fn is_true(value: &str) -> bool {
    ["1", "true", "yes", "y", "on", "t"].contains(&&*value.to_lowercase())
}

/// Keeps only the certificates of `text`, since a server's sandbox gets them and the file may also hold a key.
pub(super) fn certificates_in(text: &str, replace_usual: bool) -> Option<Authorities> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bodies = text.split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END));
    let pem: String = bodies.map(|(body, _)| format!("{BEGIN}\n{}\n{END}\n", body.trim())).collect();
    (!pem.is_empty()).then_some(Authorities { pem, replace_usual })
}
