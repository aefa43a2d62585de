//! Finds uv's indexes. Flags win over variables, and those over the user's and then the system's `uv.toml`.
//!
//! `uvx` reads no file of a project, and uv never reads pip's settings. In a sandbox the flags become variables
//! and the files become one, so that uv itself puts them in order as it would have.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mcpwarrant_clients::Launcher;
use mcpwarrant_model::{Cause, Ecosystem, Gap};
use toml::{Table, Value};
use url::Url;

use super::lookup::{Lookup, address, as_folder, is_true};
use super::settings::{PYPI, Registries, Search, SettingsFile, without_login};
use super::unknown;
use crate::Upstream;

/// The keys of `uv.toml` that a file of a project may set, and that a server's sandbox gets.
const REGISTRY_KEYS: [&str; 9] = [
    "index",
    "index-url",
    "extra-index-url",
    "find-links",
    "no-index",
    "index-strategy",
    "allow-insecure-host",
    "native-tls",
    "system-certs",
];
/// We apply these settings ourselves, because they would not work inside a sandbox.
const OUTSIDE_KEYS: [&str; 4] = ["http-proxy", "https-proxy", "no-proxy", "keyring-provider"];
const FILE: &str = ".config/uv/uv.toml";

struct Index {
    name: Option<String>,
    url: Url,
    is_default: bool,
    /// An explicit index serves only the packages that a project assigns to it.
    is_explicit: bool,
    is_file_list: bool,
}

impl Index {
    fn plain(url: Url, is_default: bool) -> Self {
        Self { name: None, url, is_default, is_explicit: false, is_file_list: false }
    }
}

struct Reader<'a, 'b> {
    lookup: &'a mut Lookup<'b>,
    file: Table,
    registries: Registries,
}

pub(super) fn read(lookup: &mut Lookup<'_>) -> Result<Registries, Gap> {
    let flag = lookup.flags(&["--config-file"]).pop();
    let named = flag.clone().or_else(|| lookup.variable("UV_CONFIG_FILE"));
    let file = merged_files(named.as_deref(), lookup)?;
    let mut reader = Reader { lookup, file, registries: Registries::default() };
    reader.read_indexes()?;
    reader.read_connection()?;

    let Reader { lookup, mut file, mut registries } = reader;
    file.retain(|key, _| !OUTSIDE_KEYS.contains(&key) && key != "cache-dir");
    let text = file.to_string();
    file.retain(|key, _| REGISTRY_KEYS.contains(&key));
    // The variable would keep `uv run` from reading its project's own settings.
    let has_variable = named.is_some() || lookup.download.launcher == Launcher::Uvx;
    registries.files.push(SettingsFile {
        name: FILE,
        text,
        text_without_logins: without_login(&file.to_string()),
        variable: has_variable.then_some("UV_CONFIG_FILE"),
        replaces: flag,
    });
    lookup.add_netrc(&mut registries)?;
    check_installed_tool(&registries, lookup)?;
    Ok(registries)
}

/// Makes uv use `registries`, which come from pip's settings.
pub(super) fn set_variables(registries: &mut Registries) {
    let joined = |urls: &[Url], separator| urls.iter().map(Url::as_str).collect::<Vec<_>>().join(separator);
    let Some((default, others)) = registries.indexes.split_last() else {
        registries.unsupported = Some("pip is set to use no index, and uvx is not".to_owned());
        return;
    };
    let variables = [
        ("UV_DEFAULT_INDEX", default.to_string()),
        ("UV_INDEX", joined(others, " ")),
        ("UV_FIND_LINKS", joined(&registries.file_lists, ",")),
        ("UV_INSECURE_HOST", registries.unchecked_hosts.join(" ")),
    ];
    let set = variables.into_iter().filter(|(_, value)| !value.is_empty());
    registries.variables = set.map(|(name, value)| (name.to_owned(), value)).collect();
    (registries.search, registries.authorities_variable) = (Search::FirstWithName, "SSL_CERT_FILE");
}

impl Reader<'_, '_> {
    fn read_indexes(&mut self) -> Result<(), Gap> {
        let mut indexes = self.given(&["--default-index"], "UV_DEFAULT_INDEX", true)?;
        indexes.extend(self.given(&["--index"], "UV_INDEX", false)?);
        indexes.extend(self.written("index", false)?);
        indexes.extend(self.given(&["--extra-index-url"], "UV_EXTRA_INDEX_URL", false)?);
        indexes.extend(self.written("extra-index-url", false)?);
        indexes.extend(self.given(&["--index-url", "-i"], "UV_INDEX_URL", true)?);
        indexes.extend(self.written("index-url", true)?);
        indexes.push(Index::plain(address("index", PYPI)?, true));
        let mut names = BTreeSet::new();
        indexes.retain(|index| index.name.clone().is_none_or(|name| names.insert(name)));
        // Only the first default counts, and it is asked last.
        let (defaults, mut indexes): (Vec<_>, Vec<_>) =
            indexes.into_iter().partition(|index| index.is_default);
        indexes.extend(defaults.into_iter().next());

        if self.lookup.has_flag("--no-index") {
            self.file.insert("no-index".to_owned(), true.into());
        }
        let has_indexes = self.file.get("no-index").and_then(Value::as_bool) != Some(true);
        for mut index in indexes.into_iter().filter(|index| has_indexes && !index.is_explicit) {
            self.add_login(&mut index);
            match index.is_file_list {
                true => self.registries.file_lists.push(index.url),
                false => self.registries.indexes.push(as_folder(index.url)),
            }
        }
        let mut lists = self.given(&["--find-links", "-f"], "UV_FIND_LINKS", false)?;
        lists.extend(self.written("find-links", false)?);
        self.registries.file_lists.extend(lists.into_iter().map(|list| list.url));

        let strategy = self.setting("index-strategy", "UV_INDEX_STRATEGY");
        if let Some(strategy) = strategy.filter(|strategy| strategy != "first-index") {
            self.registries.search = Search::All;
            self.registries.variables.insert("UV_INDEX_STRATEGY".to_owned(), strategy);
        }
        // Without its login, a private index would report no package, and uv would try the next index.
        let has_keyring =
            self.setting("keyring-provider", "UV_KEYRING_PROVIDER").is_some_and(|name| name != "disabled");
        if has_keyring && self.registries.indexes.len() > 1 {
            self.lookup.mark_unsupported("a login from a keyring is not supported".to_owned());
        }
        Ok(())
    }

    fn read_connection(&mut self) -> Result<(), Gap> {
        let given = self.values(&["--allow-insecure-host", "--trusted-host"], "UV_INSECURE_HOST");
        self.set_variable("UV_INSECURE_HOST", &given.join(" "));
        self.registries.unchecked_hosts = [given, self.strings("allow-insecure-host")].concat();
        for (flag, name) in [("--native-tls", "UV_NATIVE_TLS"), ("--system-certs", "UV_SYSTEM_CERTS")] {
            if is_on(flag, name, self.lookup) {
                self.set_variable(name, "true");
            }
        }
        self.registries.authorities_variable = "SSL_CERT_FILE";
        if let Some(file) = self.lookup.variable("SSL_CERT_FILE") {
            let is_alone = self.lookup.variable("SSL_CERT_DIR").is_none();
            self.registries.authorities = self.lookup.authorities(&file, is_alone)?;
        }
        let usual = self.lookup.upstream();
        let [http, https] =
            ["http-proxy", "https-proxy"].map(|key| Upstream::address(self.strings(key).first()?));
        let exceptions = [self.strings("no-proxy"), vec![usual.exceptions]].concat().join(",");
        self.registries.upstream =
            Upstream { http: http.or(usual.http), https: https.or(usual.https), exceptions };
        Ok(())
    }

    /// Returns the values of `flags`, or else those of `variable`.
    fn values(&mut self, flags: &[&str], variable: &str) -> Vec<String> {
        let of_flags = Some(self.lookup.flags(flags)).filter(|values| !values.is_empty());
        let values = of_flags.unwrap_or_else(|| self.lookup.variable(variable).into_iter().collect());
        let is_separator = |c: char| if variable == "UV_FIND_LINKS" { c == ',' } else { c.is_whitespace() };
        let parts = values.iter().flat_map(|value| value.split(is_separator));
        parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
    }

    /// Reads the indexes in `flags` or `variable`, written as `URL` or `NAME=URL`, and passes them on in that variable.
    fn given(&mut self, flags: &[&str], variable: &str, is_default: bool) -> Result<Vec<Index>, Gap> {
        let (mut indexes, mut spelled) = (Vec::new(), Vec::new());
        let setting = if self.lookup.flags(flags).is_empty() { variable } else { flags[0] };
        for value in self.values(flags, variable) {
            let named = value.split_once('=').filter(|(name, _)| !name.contains([':', '/']));
            let (name, written) = named.map_or((None, &*value), |(name, rest)| (Some(name.to_owned()), rest));
            let base = self.lookup.flags(&["--directory"]).pop().map(|folder| self.lookup.path(&folder));
            let url = self.lookup.location(setting, written, base.as_deref())?;
            spelled.push(name.as_ref().map_or(url.to_string(), |name| format!("{name}={url}")));
            indexes.push(Index { name, ..Index::plain(url, is_default) });
        }
        self.set_variable(variable, &spelled.join(if variable == "UV_FIND_LINKS" { "," } else { " " }));
        Ok(indexes)
    }

    /// Returns the indexes that the settings files have under `key`.
    fn written(&self, key: &str, is_default: bool) -> Result<Vec<Index>, Gap> {
        let index = |item: &Value| {
            let text = |field| item.get(field).and_then(Value::as_str);
            let is = |field| item.get(field).and_then(Value::as_bool) == Some(true);
            Ok(Index {
                name: text("name").map(str::to_owned),
                url: address(key, item.as_str().or(text("url")).unwrap_or_default())?,
                is_default: is_default || is("default"),
                is_explicit: is("explicit"),
                is_file_list: text("format") == Some("flat"),
            })
        };
        self.items(key).iter().map(index).collect()
    }

    fn items(&self, key: &str) -> &[Value] {
        self.file
            .get(key)
            .map_or(&[], |value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
    }

    fn strings(&self, key: &str) -> Vec<String> {
        self.items(key).iter().map(|item| item.as_str().map_or(item.to_string(), str::to_owned)).collect()
    }

    fn setting(&mut self, key: &str, variable: &str) -> Option<String> {
        self.values(&[&format!("--{key}")], variable).pop().or_else(|| self.strings(key).pop())
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.registries.variables.insert(name.to_owned(), value.to_owned());
        }
    }

    /// An index called `corp` has its login in `UV_INDEX_CORP_USERNAME` and `UV_INDEX_CORP_PASSWORD`.
    fn add_login(&mut self, index: &mut Index) {
        let Some(name) = &index.name else { return };
        let name = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let [user, password] = ["USERNAME", "PASSWORD"].map(|part| {
            let variable = format!("UV_INDEX_{name}_{part}");
            let value = self.lookup.variable(&variable)?;
            self.set_variable(&variable, &value);
            Some(value.replace('%', "%25"))
        });
        if user.is_some() || password.is_some() {
            // These calls fail for a local folder, which needs no login.
            let _ = index.url.set_username(&user.unwrap_or_default());
            let _ = index.url.set_password(password.as_deref());
        }
    }
}

/// uvx prefers a tool that `uv tool install` has installed, and that may have come from anywhere.
fn check_installed_tool(registries: &Registries, lookup: &mut Lookup<'_>) -> Result<(), Gap> {
    let download = lookup.download;
    let is_isolated = lookup.has_flag("--isolated");
    let package = download.packages.first().filter(|package| package.version.as_deref() != Some("latest"));
    let Some(package) = package.filter(|_| download.launcher == Launcher::Uvx && !is_isolated) else {
        return Ok(());
    };
    let tools = lookup.variable("UV_TOOL_DIR").map(|folder| lookup.path(&folder)).or_else(|| {
        let data = lookup.variable("XDG_DATA_HOME").map(PathBuf::from);
        Some(data.or_else(|| Some(lookup.home()?.join(".local/share")))?.join("uv/tools"))
    });
    let Some(tools) = tools.filter(|_| package.ecosystem == Ecosystem::Pypi) else { return Ok(()) };
    let receipt = tools.join(package.ecosystem.normalize(&package.name)).join("uv-receipt.toml");
    let text = without_login(&lookup.file(&receipt)?.unwrap_or_default());
    let known: Vec<_> = registries.addresses().map(|own| without_login(own.as_str())).collect();
    let is_ours = |url: &str| known.iter().any(|own| own.trim_end_matches('/') == url.trim_end_matches('/'));
    let has_other_address = text.split('"').any(|value| value.contains("://") && !is_ours(value));
    if has_other_address || [" path = ", " directory = ", " editable = "].iter().any(|key| text.contains(key))
    {
        let name = &package.name;
        lookup.mark_unsupported(format!("uvx may run the `{name}` that was installed from another source"));
    }
    Ok(())
}

fn is_on(flag: &str, variable: &str, lookup: &mut Lookup<'_>) -> bool {
    lookup.has_flag(flag) || lookup.variable(variable).is_some_and(|value| is_true(&value))
}

/// Reads the `named` file, or else merges the user's and the system's. Lists are joined, and otherwise the user's wins.
fn merged_files(named: Option<&str>, lookup: &mut Lookup<'_>) -> Result<Table, Gap> {
    let mut merged = Table::new();
    let paths = match named {
        Some(file) => vec![lookup.path(file)],
        None => usual_files(lookup),
    };
    for path in paths {
        let text = if named.is_some() { lookup.named_file(&path)? } else { lookup.file(&path)? };
        let invalid = |_| unknown(Cause::Invalid, format!("{} is not valid TOML", path.display()));
        for (key, mut value) in text.unwrap_or_default().parse::<Table>().map_err(invalid)? {
            if ["index", "index-url", "extra-index-url", "find-links"].contains(&&*key) {
                make_absolute(&mut value, &key, &path, lookup)?;
            }
            let is_followed = REGISTRY_KEYS.contains(&&*key) || OUTSIDE_KEYS.contains(&&*key);
            match (merged.get_mut(&key), value) {
                _ if key == "pip" && lookup.download.launcher == Launcher::UvPip => {
                    lookup.mark_unsupported(format!("the `pip` table of {} is not supported", path.display()))
                }
                _ if !is_followed && !lookup.is_users_own(&path) => {}
                (Some(Value::Array(earlier)), Value::Array(later)) => earlier.extend(later),
                (Some(_), _) => {}
                (None, value) => drop(merged.insert(key, value)),
            }
        }
    }
    Ok(merged)
}

fn usual_files(lookup: &mut Lookup<'_>) -> Vec<PathBuf> {
    if is_on("--no-config", "UV_NO_CONFIG", lookup) {
        return Vec::new();
    }
    let mut system = lookup.system_settings_folders();
    system.push(lookup.system_path(Path::new("/etc")));
    let system = system.into_iter().find(|folder| folder.join("uv/uv.toml").exists());
    let has_system = !lookup.variable("UV_NO_SYSTEM_CONFIG").is_some_and(|value| is_true(&value));
    let folders = lookup.settings_folder().into_iter().chain(system.filter(|_| has_system));
    folders.map(|folder| folder.join("uv/uv.toml")).collect()
}

/// Makes the paths in `value` absolute, because they are relative to `file` and the sandbox's copy is elsewhere.
fn make_absolute(value: &mut Value, key: &str, file: &Path, lookup: &mut Lookup<'_>) -> Result<(), Gap> {
    match value {
        Value::String(written) => *written = lookup.location(key, written, file.parent())?.into(),
        Value::Array(items) => {
            items.iter_mut().try_for_each(|item| make_absolute(item, key, file, lookup))?
        }
        Value::Table(index) => {
            index.get_mut("url").map_or(Ok(()), |url| make_absolute(url, key, file, lookup))?
        }
        _ => {}
    }
    Ok(())
}
