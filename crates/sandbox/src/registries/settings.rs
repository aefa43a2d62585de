//! The registries of one download, and the files and variables that make its tool use them in a sandbox.

use std::collections::BTreeMap;
use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_document::text::hex;
use mcpwarrant_model::{Ecosystem, Process, Redactor};
use mcpwarrant_wire::Authorities;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use url::{Position, Url};

use crate::{HostPattern, Upstream};

pub(super) const NPM: &str = "https://registry.npmjs.org/";
pub(super) const PYPI: &str = "https://pypi.org/simple/";
/// PyPI and many of its mirrors link to files there.
const PYPI_FILES: &str = "https://files.pythonhosted.org/";
const AUTHORITIES_FILE: &str = ".authorities.pem";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registries {
    /// The indexes, in the order in which they are asked. Each ends in `/`, and may contain a login.
    pub(super) indexes: Vec<Url>,
    /// The npm registries of scopes, such as `@corp`.
    pub(super) scopes: BTreeMap<String, Url>,
    /// The pages and folders that list package files, as `--find-links` names them.
    pub(super) file_lists: Vec<Url>,
    pub search: Search,
    pub upstream: Upstream,
    pub authorities: Option<Authorities>,
    /// The hosts whose certificates are not checked. `*` stands for all.
    pub(super) unchecked_hosts: Vec<String>,
    /// Maps a URL prefix, such as `host/path/`, to the `Authorization` header for it.
    pub(super) logins: BTreeMap<String, String>,
    pub(super) files: Vec<SettingsFile>,
    pub(super) variables: BTreeMap<String, String>,
    /// The variable by which the tool finds the file of `authorities`.
    pub(super) authorities_variable: &'static str,
    /// The user's own variables that affected these settings.
    pub of_user: BTreeMap<String, String>,
    pub secrets: Vec<String>,
    /// Describes a setting that may choose a registry, and that we cannot interpret.
    pub(super) unsupported: Option<String>,
}

/// How several indexes are searched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    /// Only the first index that has the package is used.
    #[default]
    FirstWithName,
    All,
}

/// Whether a sandbox gets the user's logins. A server's own sandbox never does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Logins {
    Included,
    LeftOut,
}

/// A settings file for the sandbox's home folder. It replaces all the files that the tool would have read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct SettingsFile {
    pub name: &'static str,
    pub text: String,
    pub text_without_logins: String,
    /// The variable that tells the tool where this file is.
    pub variable: Option<&'static str>,
    /// The path in the launch's own flag, which is replaced with the path of this file.
    pub replaces: Option<String>,
}

impl Registries {
    /// Lists the settings that decide what is fetched and who sees the requests, without logins. Cache keys use this
    /// text.
    pub fn describe(&self) -> Vec<String> {
        let shown = |url: &Url| without_login(url.as_str());
        let mut lines: Vec<_> = self.indexes.iter().map(|url| format!("from {}", shown(url))).collect();
        lines.extend(self.scopes.iter().map(|(scope, url)| format!("{scope} from {}", shown(url))));
        lines.extend(self.file_lists.iter().map(|url| format!("from the files at {}", shown(url))));
        if self.search == Search::All && self.has_several_indexes() {
            lines.push("from whichever index has the best version".to_owned());
        }
        let proxies = self.addresses().filter_map(|url| self.upstream.proxy_for(url));
        lines.extend(proxies.map(|proxy| format!("through the proxy {}", shown(proxy))));
        if let Some(authorities) = &self.authorities {
            let digest = hex(&Sha256::digest(&authorities.pem)[..12]);
            lines.push(format!("trusting the certificates with the digest {digest}"));
        }
        for host in &self.unchecked_hosts {
            lines.push(format!("with no check of the certificate of {host}"));
        }
        lines.dedup();
        lines
    }

    pub(super) fn is_public(&self) -> bool {
        let is_public = |url: &Url| [NPM, PYPI].contains(&url.as_str());
        !self.indexes.is_empty() && self.addresses().all(is_public) && self.unsupported.is_none()
    }

    pub fn has_several_indexes(&self) -> bool {
        self.indexes.len() > 1
    }

    pub(super) fn addresses(&self) -> impl Iterator<Item = &Url> {
        self.indexes.iter().chain(self.scopes.values()).chain(&self.file_lists)
    }

    /// Returns the hosts that a download needs. A public registry is included only if the launch would use it.
    pub(crate) fn hosts(&self, is_npm: bool) -> Vec<HostPattern> {
        let files = Some(PYPI_FILES).filter(|_| !is_npm && !self.indexes.is_empty());
        self.addresses().map(Url::as_str).chain(files).filter_map(HostPattern::of_url).collect()
    }

    /// Returns the hosts that are IP addresses and are reached over HTTPS.
    pub(crate) fn secure_ip_addresses(&self) -> Vec<&str> {
        let secure = self.addresses().filter(|url| url.scheme() == "https" && url.domain().is_none());
        secure.filter_map(Url::host_str).collect()
    }

    /// Returns the indexes and file lists that are local folders.
    pub(crate) fn folders(&self) -> Vec<PathBuf> {
        self.addresses().filter_map(local_path).collect()
    }

    /// Returns the indexes for `package`, in order and without logins. `None` if a folder or a file list may provide
    /// it.
    pub fn indexes_for(&self, package: &str) -> Option<Vec<Url>> {
        let of_scope = package.split_once('/').and_then(|(scope, _)| self.scopes.get(scope));
        let indexes = of_scope.map_or(&*self.indexes, std::slice::from_ref);
        let is_served = !self.file_lists.iter().any(|list| may_list(list, package))
            && indexes.iter().all(|url| url.scheme() != "file");
        indexes.iter().map(|url| without_login(url.as_str()).parse().ok().filter(|_| is_served)).collect()
    }

    /// Returns the `Authorization` header for `url`, which belongs to a package of `index`.
    pub fn login_for(&self, url: &Url, index: &Url) -> Option<String> {
        let of = |url: &Url| {
            let address = &url[Position::BeforeHost..];
            let stored = self.logins.iter().rfind(|(start, _)| address.starts_with(*start));
            let own = self.addresses().find(|own| address.starts_with(&own[Position::BeforeHost..]));
            own.and_then(login_in).or(stored.map(|(_, header)| header.clone()))
        };
        // A registry's files may be at another path of its host.
        of(url)
            .filter(|_| url.scheme() == index.scheme())
            .or(of(index).filter(|_| url.origin() == index.origin()))
    }

    /// Writes the settings to a sandbox's `home`, and points `process` at them.
    pub(crate) fn install(&self, home: &Path, process: &mut Process, logins: Logins) -> io::Result<()> {
        let write = |name: &str, text: &str| {
            let path = home.join(name);
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(&path, text).map(|()| path.to_string_lossy().into_owned())
        };
        let mut variables = BTreeMap::new();
        for (name, value) in &self.variables {
            // The entry's own login is the server's to see.
            if logins == Logins::Included || process.variable(name) == Some(value) {
                variables.insert(&**name, value.clone());
            } else if !name.ends_with("_USERNAME") && !name.ends_with("_PASSWORD") {
                variables.insert(name, without_login(value));
            }
        }
        for file in &self.files {
            let text = if logins == Logins::Included { &file.text } else { &file.text_without_logins };
            let path = write(file.name, text)?;
            file.replaces.iter().for_each(|written| replace_value(&mut process.arguments, written, &path));
            variables.extend(file.variable.map(|name| (name, path)));
        }
        if let Some(authorities) = &self.authorities {
            variables.insert(self.authorities_variable, write(AUTHORITIES_FILE, &authorities.pem)?);
        }
        for (name, value) in variables {
            process.env.retain(|own, _| !own.eq_ignore_ascii_case(name));
            process.set_variable(name, value);
        }
        Ok(())
    }

    /// Masks the registry logins in `text`, because an installer may repeat one in an error message.
    pub fn mask(&self, text: &str) -> String {
        Redactor::new(&self.secrets).mask(text)
    }
}

/// Returns `text` without the `user:password@` of each URL in it.
pub(super) fn without_login(text: &str) -> String {
    let bare = |(index, piece): (usize, &str)| {
        let authority = piece.split(['/', ' ', '\n']).next().filter(|_| index > 0);
        piece[authority.and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1)..].to_owned()
    };
    text.split("://").enumerate().map(bare).collect::<Vec<_>>().join("://")
}

pub(super) fn basic_login(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn login_in(url: &Url) -> Option<String> {
    let [user, password] = [url.username(), url.password().unwrap_or_default()]
        .map(|part| percent_decode_str(part).decode_utf8_lossy());
    (!user.is_empty() || !password.is_empty()).then(|| basic_login(&user, &password))
}

fn local_path(url: &Url) -> Option<PathBuf> {
    url.to_file_path().ok().filter(|_| url.scheme() == "file")
}

/// Whether a file list may provide `package`. This can be ruled out only for a local folder.
fn may_list(list: &Url, package: &str) -> bool {
    let entries = local_path(list).and_then(|path| path.read_dir().ok());
    let start = Ecosystem::Pypi.normalize(package) + "-";
    let is_its =
        |entry: DirEntry| Ecosystem::Pypi.normalize(&entry.file_name().to_string_lossy()).starts_with(&start);
    entries.is_none_or(|entries| entries.flatten().any(is_its))
}

/// Replaces the value of the first flag that has `old`.
fn replace_value(arguments: &mut [String], old: &str, new: &str) {
    let is_it =
        |word: &&mut String| *word == old || word.split_once('=').is_some_and(|(_, value)| value == old);
    if let Some(word) = arguments.iter_mut().find(is_it) {
        word.replace_range(word.len() - old.len().., new);
    }
}
