//! Finds pip's indexes. Flags win over variables, and those over the named, environment, user and system files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpwarrant_model::{Cause, Gap};
use url::Url;

use super::lookup::{Lookup, as_folder, is_true};
use super::settings::{PYPI, Registries, Search, SettingsFile};
use super::unknown;
use crate::Upstream;

/// The settings that we interpret, with their flags.
const FOLLOWED: [(&str, &[&str]); 8] = [
    ("index-url", &["--index-url", "-i", "--pypi-url"]),
    ("extra-index-url", &["--extra-index-url"]),
    ("find-links", &["--find-links", "-f"]),
    ("trusted-host", &["--trusted-host"]),
    ("no-index", &["--no-index"]),
    ("cert", &["--cert"]),
    ("proxy", &["--proxy"]),
    ("keyring-provider", &["--keyring-provider"]),
];
/// A flag appends to these settings. For any other setting, it replaces the value.
const LISTS: [&str; 3] = ["extra-index-url", "find-links", "trusted-host"];
const FILE_NAME: &str = if cfg!(windows) { "pip.ini" } else { "pip.conf" };

pub(super) fn read(lookup: &mut Lookup<'_>) -> Result<Registries, Gap> {
    let names_index = |words: &String| ["index", "-i", "-f"].iter().any(|flag| words.contains(flag));
    if lookup.flags(&["--pip-args"]).iter().any(names_index) {
        lookup.mark_unsupported("an index in `--pip-args` is not supported: use `--index-url`".to_owned());
    }
    let is_isolated = lookup.has_flag("--isolated");
    let mut settings = of_files(is_isolated, lookup)?;
    for (key, flags) in FOLLOWED {
        let variable = (!is_isolated).then(|| lookup.variable(&variable_of(key))).flatten();
        settings.extend(variable.map(|value| (key.to_owned(), value)));
        for value in lookup.flags(flags) {
            let earlier = settings.get(key).filter(|_| LISTS.contains(&key)).map_or("", String::as_str);
            let value = if key == "no-index" { "true".to_owned() } else { format!("{earlier} {value}") };
            settings.insert(key.to_owned(), value.trim().to_owned());
        }
    }
    settings.entry("index-url".to_owned()).or_insert(PYPI.to_owned());

    let mut registries =
        Registries { search: Search::All, upstream: lookup.upstream(), ..Registries::default() };
    let mut take = |key: &str| settings.remove(key).unwrap_or_default();
    let has_indexes = !is_true(&take("no-index"));
    for key in ["extra-index-url", "index-url", "find-links"] {
        for written in take(key).split_whitespace() {
            let url = lookup.location(key, written, None)?;
            match key {
                "find-links" => registries.file_lists.push(url),
                _ => registries.indexes.extend(has_indexes.then(|| as_folder(url))),
            }
        }
    }
    // pip asks every index. We ask PyPI last, so that it does not learn a private name that another index has.
    registries.indexes.sort_by_key(|url| url.as_str() == PYPI);
    registries.unchecked_hosts = take("trusted-host").split_whitespace().map(str::to_owned).collect();
    if let Some(proxy) = Upstream::address(&take("proxy")) {
        (registries.upstream.http, registries.upstream.https) = (Some(proxy.clone()), Some(proxy));
    }
    if matches!(&*take("keyring-provider"), "import" | "subprocess") && registries.indexes.len() > 1 {
        lookup.mark_unsupported("a login from a keyring is not supported".to_owned());
    }
    let bundles = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"];
    let own = Some(take("cert")).filter(|file| !file.is_empty());
    if let Some(file) = own.or_else(|| bundles.into_iter().find_map(|name| lookup.variable(name))) {
        registries.authorities = lookup.authorities(&file, true)?;
    }
    set_variables(&mut registries);

    settings.remove("cache-dir");
    let lines = settings.iter().map(|(key, value)| format!("{key} = {}\n", value.replace('\n', "\n  ")));
    registries.files.push(SettingsFile {
        name: ".config/pip/pip.conf",
        text: format!("[global]\n{}", lines.collect::<String>()),
        variable: Some("PIP_CONFIG_FILE"),
        ..SettingsFile::default()
    });
    lookup.add_netrc(&mut registries)?;
    Ok(registries)
}

/// Makes pip use `registries`, which may come from uv's settings.
pub(super) fn set_variables(registries: &mut Registries) {
    let joined = |urls: &[Url]| urls.iter().map(Url::as_str).collect::<Vec<_>>().join(" ");
    let (others, last) = registries.indexes.split_at(registries.indexes.len().saturating_sub(1));
    let settings = [
        ("index-url", joined(last)),
        ("extra-index-url", joined(others)),
        ("find-links", joined(&registries.file_lists)),
        ("trusted-host", registries.unchecked_hosts.join(" ")),
        ("no-index", if last.is_empty() { "true".to_owned() } else { String::new() }),
    ];
    let set = settings.into_iter().filter(|(_, value)| !value.is_empty());
    registries.variables = set.map(|(key, value)| (variable_of(key), value)).collect();
    registries.authorities_variable = "PIP_CERT";
}

fn variable_of(key: &str) -> String {
    format!("PIP_{}", key.to_uppercase().replace('-', "_"))
}

/// Reads the settings of `pip install`. The `install` section of any file wins over every `global` section.
fn of_files(is_isolated: bool, lookup: &mut Lookup<'_>) -> Result<BTreeMap<String, String>, Gap> {
    let named = lookup.variable("PIP_CONFIG_FILE").map(|file| lookup.path(&file));
    if named.as_deref() == Some(Path::new("/dev/null")) {
        return Ok(BTreeMap::new());
    }
    let mut sections = BTreeMap::new();
    for path in usual_files(named.is_none() && !is_isolated, lookup).iter().chain(&named) {
        let text = if named.as_ref() == Some(path) { lookup.named_file(path)? } else { lookup.file(path)? };
        let invalid = || unknown(Cause::Invalid, format!("{} is not a valid INI file", path.display()));
        let is_used = |key: &str| lookup.is_users_own(path) || FOLLOWED.iter().any(|(name, _)| *name == key);
        let settings = parse(&text.unwrap_or_default()).ok_or_else(invalid)?;
        sections.extend(settings.into_iter().filter(|((_, key), _)| is_used(key)));
    }
    sections.retain(|(section, _), value| matches!(&**section, "global" | "install") && !value.is_empty());
    Ok(sections.into_iter().map(|((_, key), value)| (key, value)).collect())
}

/// Returns the files that pip reads by default, with the lowest priority first.
fn usual_files(with_users: bool, lookup: &mut Lookup<'_>) -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        lookup.system_settings_folders().iter().map(|folder| folder.join("pip")).collect();
    let on_macos = "Library/Application Support/pip";
    folders.extend(["/etc", on_macos].map(|folder| lookup.system_path(Path::new(folder))));
    if with_users {
        folders.extend(lookup.home().iter().flat_map(|home| [home.join(".pip"), home.join(on_macos)]));
        folders.extend(lookup.settings_folder().map(|folder| folder.join("pip")));
    }
    folders.extend(lookup.program("python3").and_then(|python| Some(python.parent()?.parent()?.to_owned())));
    folders.into_iter().map(|folder| folder.join(FILE_NAME)).collect()
}

/// Reads each value by its section and key, as Python's `configparser` does. Returns `None` where that would fail.
fn parse(text: &str) -> Option<BTreeMap<(String, String), String>> {
    let mut settings = BTreeMap::<_, String>::new();
    let (mut section, mut last) = (None, None::<((String, String), usize)>);
    for whole in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])) {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if let Some((key, _)) = last.as_ref().filter(|(_, own)| indent > *own) {
            let value = settings.get_mut(key)?;
            value.extend([if value.is_empty() { "" } else { "\n" }, line]);
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            (section, last) = (Some(name), None);
        } else {
            let (name, value) = line.split_once(['=', ':'])?;
            let name = name.trim().trim_start_matches("--").to_lowercase().replace('_', "-");
            let key = (section?.to_owned(), name);
            last = Some((key.clone(), indent));
            settings.insert(key, value.trim().to_owned());
        }
    }
    Some(settings)
}
