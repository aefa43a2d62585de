//! Finds npm's registries. Flags win over variables, and those over the project, user, global and built-in files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_clients::{Launcher, real_path};
use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Cause, Gap};

use super::lookup::{Lookup, address, as_folder, certificates_in};
use super::settings::{NPM, Registries, SettingsFile, basic_login, without_login};
use super::{npmrc, unknown};
use crate::Upstream;

/// The settings that we interpret, each with the length of its shortest abbreviation as a flag.
const FOLLOWED: [(&str, usize); 14] = [
    ("registry", 3),
    ("scope", 3),
    ("userconfig", 5),
    ("globalconfig", 7),
    ("prefix", 5),
    ("global", 6),
    ("location", 5),
    ("workspaces", 10),
    ("cafile", 3),
    ("ca", 2),
    ("strict-ssl", 8),
    ("proxy", 4),
    ("https-proxy", 2),
    ("noproxy", 3),
];
const LOGIN_KEYS: [&str; 4] = ["_authToken", "_auth", "username", "_password"];
/// These settings name local folders, which are different in a sandbox.
const LOCAL_KEYS: [&str; 2] = ["cache", "logs-dir"];
/// The usual places of the global file, for when Node cannot be found.
const USUAL_GLOBAL_FILES: [&str; 3] = ["/etc/npmrc", "/usr/local/etc/npmrc", "/usr/etc/npmrc"];

/// Each row is the start of another launcher's name, and the variables and files that only this launcher reads.
const OTHER_LAUNCHERS: [(&str, &[&str], &[&str]); 3] = [
    ("bun", &["BUN_CONFIG_REGISTRY"], &["bunfig.toml", ".bunfig.toml"]),
    (
        "pn",
        &["pnpm_config_registry", "PNPM_CONFIG_REGISTRY"],
        &["pnpm-workspace.yaml", "pnpm/rc", "pnpm/config.yaml", "Library/Preferences/pnpm/rc"],
    ),
    ("yarn", &["YARN_NPM_REGISTRY_SERVER", "YARN_REGISTRY"], &[".yarnrc.yml", ".yarnrc"]),
];

/// Holds each setting's value from the source with the highest priority.
#[derive(Default)]
struct Settings(BTreeMap<String, String>);

pub(super) fn read(lookup: &mut Lookup<'_>) -> Result<Registries, Gap> {
    let mut settings = Settings::default();
    settings.add(of_flags(lookup), false, lookup);
    let prefix = settings.get("prefix").map(|folder| lookup.path(folder));
    let looks_for_workspace = settings.get("workspaces") != Some("false");
    settings.add(of_variables(lookup)?, false, lookup);

    let usual_user_file = lookup.home().map(|home| home.join(".npmrc"));
    let is_global = settings.get("global") == Some("true") || settings.get("location") == Some("global");
    if lookup.reads_project() && !is_global {
        let folder = prefix.or_else(|| project_folder(lookup, looks_for_workspace));
        let file =
            folder.map(|folder| folder.join(".npmrc")).filter(|file| Some(file) != usual_user_file.as_ref());
        settings.add_file(file, None, lookup)?;
    }
    let named = settings.get("userconfig").map(|file| lookup.path(file));
    settings.add_file(usual_user_file, named, lookup)?;

    let built_in =
        lookup.program("npm").and_then(|npm| Some(real_path(&npm).ok()?.parent()?.with_file_name("npmrc")));
    let mut with_built_in = Settings(settings.0.clone());
    with_built_in.add_file(built_in.clone(), None, lookup)?;
    let named = with_built_in.get("globalconfig").map(|file| lookup.path(file));
    // npm itself sets the variable for the programs that it starts, whether or not the file is there.
    let (usual, named) = match named {
        Some(file) if file.ends_with("etc/npmrc") => (installed_file(&file, lookup), None),
        named => (global_file(&with_built_in, lookup), named),
    };
    settings.add_file(usual, named, lookup)?;
    settings.add_file(built_in, None, lookup)?;

    if lookup.download.launcher == Launcher::OtherNpm {
        check_other_launcher(lookup)?;
    }
    settings.into_registries(lookup)
}

impl Settings {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !["", "null", "undefined"].contains(value))
    }

    /// Adds settings with a lower priority than those that are already there.
    fn add(&mut self, settings: BTreeMap<String, String>, keeps_all: bool, lookup: &mut Lookup<'_>) {
        for (key, value) in settings {
            let key = npmrc::expand(&key, |name| lookup.variable(name));
            if (keeps_all || is_followed(&key)) && !self.0.contains_key(&key) {
                self.0.insert(key, npmrc::expand(&value, |name| lookup.variable(name)));
            }
        }
    }

    /// Adds the file that a setting `named`, or else the `usual` one.
    fn add_file(
        &mut self,
        usual: Option<PathBuf>,
        named: Option<PathBuf>,
        lookup: &mut Lookup<'_>,
    ) -> Result<(), Gap> {
        let (text, path) = match (named.filter(|named| Some(named) != usual.as_ref()), usual) {
            (Some(path), _) => (lookup.named_file(&path)?, path),
            (None, Some(path)) => (lookup.file(&path)?, path),
            (None, None) => return Ok(()),
        };
        self.add(npmrc::parse(&text.unwrap_or_default()), lookup.is_users_own(&path), lookup);
        Ok(())
    }

    fn into_registries(self, lookup: &mut Lookup<'_>) -> Result<Registries, Gap> {
        let mut registries = Registries { upstream: self.upstream(lookup), ..Registries::default() };
        let parse = |key: &str, value: &str| match address(key, value)? {
            url if url.scheme() == "file" => {
                Err(unknown(Cause::Invalid, format!("`{key}` is not a web address")))
            }
            url => Ok(as_folder(url)),
        };
        for (key, value) in &self.0 {
            if let Some(scope) = key.strip_suffix(":registry").filter(|scope| scope.starts_with('@')) {
                registries.scopes.insert(scope.to_owned(), parse(key, value)?);
            }
        }
        // The registry of the `scope` setting also serves names that have no scope.
        let scope = self.get("scope").map(|scope| format!("@{}", scope.trim_start_matches('@')));
        let default = match scope.and_then(|scope| registries.scopes.get(&scope)) {
            Some(url) => url.clone(),
            None => parse("registry", self.0.get("registry").map_or(NPM, String::as_str))?,
        };
        let scoped =
            registries.scopes.iter().map(|(scope, url)| (format!("{scope}:registry"), url.to_string()));
        let mut shown: BTreeMap<_, _> =
            scoped.chain([("registry".to_owned(), default.to_string())]).collect();
        registries.indexes.push(default);
        if self.get("strict-ssl") == Some("false") {
            shown.insert("strict-ssl".to_owned(), "false".to_owned());
            registries.unchecked_hosts.push("*".to_owned());
        }
        registries.variables =
            shown.iter().map(|(key, value)| (format!("npm_config_{key}"), value.clone())).collect();
        self.add_authorities(&mut registries, lookup)?;
        self.add_logins(&mut registries);

        let is_passed = |key: &str| is_login(key) || !(is_followed(key) || LOCAL_KEYS.contains(&key));
        let others = self.0.iter().filter(|(key, _)| is_passed(key));
        let bare_lines = shown.iter().map(|(key, value)| npmrc::line(key, &without_login(value)));
        let flags = of_flags(lookup);
        registries.files = vec![
            SettingsFile {
                name: ".npmrc",
                text: shown.iter().chain(others).map(|(key, value)| npmrc::line(key, value)).collect(),
                text_without_logins: bare_lines.collect(),
                variable: Some("npm_config_userconfig"),
                replaces: flags.get("userconfig").cloned(),
            },
            // This empty file keeps npm from reading the real one, whose proxy a sandbox cannot reach.
            SettingsFile {
                name: ".global-npmrc",
                variable: Some("npm_config_globalconfig"),
                replaces: flags.get("globalconfig").cloned(),
                ..SettingsFile::default()
            },
        ];
        Ok(registries)
    }

    /// npm uses one proxy of its settings for both schemes, and `HTTPS_PROXY` for plain HTTP too.
    fn upstream(&self, lookup: &mut Lookup<'_>) -> Upstream {
        let usual = lookup.upstream();
        let proxy = |key| self.get(key).filter(|value| *value != "false");
        let own = proxy("https-proxy").or(proxy("proxy"));
        let https = own.and_then(Upstream::address).or(usual.https);
        let exceptions = format!("{},{}", self.get("noproxy").unwrap_or_default(), usual.exceptions);
        Upstream { http: https.clone().or(usual.http), https, exceptions: exceptions.replace('\n', ",") }
    }

    fn add_authorities(&self, registries: &mut Registries, lookup: &mut Lookup<'_>) -> Result<(), Gap> {
        registries.authorities_variable = "npm_config_cafile";
        registries.authorities = match (self.get("cafile"), self.get("ca")) {
            (Some(file), _) => lookup.authorities(file, true)?,
            (None, Some(text)) => certificates_in(&text.replace("\\n", "\n"), true),
            (None, None) => {
                registries.authorities_variable = "NODE_EXTRA_CA_CERTS";
                // Node only warns about a file that it cannot use.
                let file = lookup.variable(registries.authorities_variable);
                file.and_then(|file| lookup.authorities(&file, false).ok()?)
            }
        };
        Ok(())
    }

    fn add_logins(&self, registries: &mut Registries) {
        let keys = self.0.keys().filter(|key| key.starts_with("//"));
        for (start, _) in keys.filter_map(|key| key.rsplit_once(':')) {
            let [token, pair, user, password] = LOGIN_KEYS.map(|key| self.get(&format!("{start}:{key}")));
            let decoded =
                password.and_then(|password| String::from_utf8(BASE64_STANDARD.decode(password).ok()?).ok());
            let header = token
                .map(|token| format!("Bearer {token}"))
                .or(pair.map(|pair| format!("Basic {pair}")))
                .or(user.zip(decoded.as_ref()).map(|(user, password)| basic_login(user, password)));
            registries.logins.extend(header.map(|header| (format!("{}/", start.trim_matches('/')), header)));
            registries.secrets.extend(password.map(str::to_owned).into_iter().chain(decoded));
        }
    }
}

fn is_login(key: &str) -> bool {
    LOGIN_KEYS.contains(&key.rsplit(':').next().unwrap_or(key))
}

fn is_followed(key: &str) -> bool {
    key.ends_with(":registry") || is_login(key) || FOLLOWED.iter().any(|(name, _)| *name == key)
}

fn of_flags(lookup: &Lookup<'_>) -> BTreeMap<String, String> {
    let setting = |(flag, value): &(String, Option<String>)| {
        let (name, value) = match (flag.trim_start_matches('-'), value.as_deref()) {
            ("C" | "dir" | "cwd", value) => ("prefix", value),
            ("g", value) => ("global", value),
            (name, value) => {
                let name = name.strip_prefix("config.").unwrap_or(name);
                name.strip_prefix("no-").map_or((name, value), |name| (name, Some("false")))
            }
        };
        let whole =
            FOLLOWED.iter().find(|(whole, shortest)| name.len() >= *shortest && whole.starts_with(name));
        (whole.map_or(name, |(whole, _)| whole).to_owned(), value.unwrap_or("true").to_owned())
    };
    lookup.download.flags.iter().map(setting).collect()
}

/// npm takes these variables in any case. Of two spellings, the one that was set later wins.
fn of_variables(lookup: &mut Lookup<'_>) -> Result<BTreeMap<String, String>, Gap> {
    const START: &str = "npm_config_";
    let mut found = BTreeMap::<String, (usize, &str, String)>::new();
    let mut variables: Vec<_> = lookup.download.environment.exported().collect();
    variables.sort_by_key(|(_, assigned)| std::cmp::Reverse(assigned.order));
    for (name, assigned) in variables {
        let parts = name.split_at_checked(START.len());
        let Some((_, rest)) = parts.filter(|(start, _)| start.eq_ignore_ascii_case(START)) else { continue };
        let normal = |(at, c): (usize, char)| if c == '_' && at > 0 { '-' } else { c.to_ascii_lowercase() };
        let key =
            if rest.starts_with("//") { rest.to_owned() } else { rest.char_indices().map(normal).collect() };
        let is_overridden = found.get(&key).is_some_and(|(order, ..)| *order > assigned.order);
        let is_used = is_followed(&key) && !is_overridden;
        let Some(value) = is_used.then(|| lookup.variable(name)).flatten() else { continue };
        if let Some((_, other, known)) = found.insert(key, (assigned.order, name, value.clone()))
            && known.trim_end_matches('/') != value.trim_end_matches('/')
        {
            let why = format!("`{other}` and `{name}` differ, and npm may use either");
            return Err(unknown(Cause::Invalid, why));
        }
    }
    Ok(found.into_iter().map(|(key, (.., value))| (key, value)).collect())
}

/// Finds the nearest folder with a `package.json` or `node_modules`, or the workspace that it is a member of.
fn project_folder(lookup: &mut Lookup<'_>, looks_for_workspace: bool) -> Option<PathBuf> {
    let cwd = lookup.cwd().map(|cwd| real_path(&cwd).unwrap_or(cwd))?;
    let is_package =
        |folder: &&Path| folder.join("package.json").is_file() || folder.join("node_modules").is_dir();
    let Some(nearest) = cwd.ancestors().find(is_package) else { return Some(cwd) };
    let mut above =
        nearest.ancestors().skip(1).filter(|_| looks_for_workspace && nearest.join("package.json").is_file());
    Some(above.find(|root| has_member(root, nearest, lookup)).unwrap_or(nearest).to_owned())
}

fn has_member(root: &Path, member: &Path, lookup: &mut Lookup<'_>) -> bool {
    let file = root.join("package.json");
    let text = lookup.file(&file).ok().flatten().unwrap_or_default();
    let manifest: serde_json::Value = text.parse().unwrap_or_default();
    let patterns = manifest["workspaces"].as_array().or(manifest["workspaces"]["packages"].as_array());
    let path = member.strip_prefix(root).unwrap_or(member).to_string_lossy().replace('\\', "/");
    let mut is_member = false;
    for written in patterns.into_iter().flatten().filter_map(|pattern| pattern.as_str()) {
        if written.contains(['{', '[', '(', '?']) {
            lookup.mark_unsupported(format!(
                "the workspaces of {} have a pattern other than `*`",
                file.display()
            ));
        }
        let pattern = written.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
        let is_as_deep = pattern.contains("**") || pattern.split('/').count() == path.split('/').count();
        if is_as_deep && (glob(pattern, &path) || glob(&pattern.replace("**/", ""), &path)) {
            is_member = !written.starts_with('!');
        }
    }
    is_member
}

/// Finds `etc/npmrc` below the `prefix` setting, or else below the folder that Node is installed in.
fn global_file(settings: &Settings, lookup: &mut Lookup<'_>) -> Option<PathBuf> {
    let named = settings.get("prefix").map(str::to_owned).or_else(|| lookup.variable("PREFIX"));
    let prefix = named.map(|folder| lookup.path(&folder)).or_else(|| {
        let node = real_path(&lookup.program("node")?).ok()?;
        Some(node.ancestors().nth(if cfg!(windows) { 1 } else { 2 })?.to_owned())
    });
    let is_guessed = prefix.is_none() || lookup.host.root.is_some();
    let usual =
        USUAL_GLOBAL_FILES.iter().filter(|_| is_guessed).map(|file| lookup.system_path(Path::new(file)));
    let own = prefix.and_then(|prefix| installed_file(&prefix.join("etc/npmrc"), lookup));
    own.into_iter().chain(usual).find(|file| file.exists())
}

/// Moves `file` below `MCPWARRANT_ROOT`. A file outside `/usr` and `/etc` is moved only if it exists there.
fn installed_file(file: &Path, lookup: &Lookup<'_>) -> Option<PathBuf> {
    let is_systems = file.starts_with("/usr") || file.starts_with("/etc");
    Some(lookup.system_path(file)).filter(|moved| is_systems || moved.exists()).or(Some(file.to_owned()))
}

/// Bun, pnpm and Yarn have settings of their own beside npm's, which we do not read.
fn check_other_launcher(lookup: &mut Lookup<'_>) -> Result<(), Gap> {
    let program = Path::new(&lookup.download.program).file_name().unwrap_or_default().to_string_lossy();
    let Some((_, variables, files)) = OTHER_LAUNCHERS.iter().find(|(start, ..)| program.starts_with(start))
    else {
        return Ok(());
    };
    for name in *variables {
        if lookup.variable(name).is_some() {
            lookup.mark_unsupported(format!("`{name}` is not supported: name the registry in `.npmrc`"));
        }
    }
    let mut folders: Vec<_> = [lookup.home(), lookup.settings_folder()].into_iter().flatten().collect();
    folders
        .extend(lookup.download.environment.cwd.iter().flat_map(|cwd| cwd.ancestors()).map(Path::to_owned));
    for file in folders.iter().flat_map(|folder| files.iter().map(|name| folder.join(name))) {
        let text = lookup.file(&file)?.unwrap_or_default().to_lowercase();
        let mut settings = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        if settings.any(|line| line.contains("registr") || line.contains("scopes")) {
            let file = file.display();
            lookup.mark_unsupported(format!("{file} names a registry, and only `.npmrc` is supported"));
        }
    }
    Ok(())
}
