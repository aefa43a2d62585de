//! Finds which release of an unpinned package is installed, by reading the caches of npx, uv and pipx.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpwarrant_clients::{Host, Start};
use mcpwarrant_document::text::hex;
use mcpwarrant_model::{Ecosystem, Package, Process, Server};
use sha2::{Digest, Sha512};

type Variables = BTreeMap<String, String>;

/// Each cache location is a variable and a path below its value. `*` matches every entry of a folder.
const NPX: &[(&str, &str)] = &[
    ("npm_config_cache", "_npx"),
    ("NPM_CONFIG_CACHE", "_npx"),
    ("HOME", ".npm/_npx"),
    ("LOCALAPPDATA", "npm-cache/_npx"),
];
const UV_TOOLS: &[(&str, &str)] =
    &[("UV_TOOL_DIR", "*"), ("HOME", ".local/share/uv/tools/*"), ("APPDATA", "uv/tools/*")];
const UV: &[(&str, &str)] = &[
    ("UV_CACHE_DIR", "archive-v0/*"),
    ("XDG_CACHE_HOME", "uv/archive-v0/*"),
    ("HOME", ".cache/uv/archive-v0/*"),
    ("LOCALAPPDATA", "uv/cache/archive-v0/*"),
];
const PIPX: &[(&str, &str)] =
    &[("HOME", ".cache/pipx/*"), ("HOME", ".local/pipx/.cache/*"), ("HOME", "Library/Caches/pipx/*")];
/// The folders in which an unpacked wheel or a virtual environment keeps its packages.
pub const SITES: [&str; 3] = ["", "lib/*/site-packages", "Lib/site-packages"];

/// Returns a started server's packages, with the release that ran for each. `caches` locates a confined server's
/// caches.
pub fn that_ran(server: &Server, start: &Start, caches: &Variables) -> Vec<Package> {
    let Start::Command(Process { env, cwd, .. }) = start else { return Vec::new() };
    let env = if caches.is_empty() { env } else { caches };
    let uses = |names: &[&str]| {
        let mut programs =
            server.launch.runs.iter().filter_map(|run| Path::new(&run.words.first()?.text).file_stem());
        !server.launch.in_container && programs.any(|program| names.iter().any(|name| program == *name))
    };
    let is_of_npx = |package: &Package| package.ecosystem == Ecosystem::Npm && uses(&["npx", "npm"]);
    let release = |package: &Package| match package.ecosystem {
        _ if package.pinned => None,
        _ if is_of_npx(package) => of_npx(package, env, cwd),
        Ecosystem::Pypi if uses(&["uvx", "uv"]) => of_uv(package, env),
        Ecosystem::Pypi if uses(&["pipx"]) => newest_wheel(package, PIPX, env),
        _ => None,
    };
    let resolved = |package: &Package| Package {
        ran: release(package),
        own_copy: own_copy(package, cwd).filter(|_| is_of_npx(package)).map(|(folder, _)| folder),
        ..package.clone()
    };
    server.launch.packages.iter().map(resolved).collect()
}

/// Returns the folders with the code of a server's own package, in the caches from which it was listed.
pub fn code_of(server: &Server) -> Vec<PathBuf> {
    let (Some(package), caches) = (server.launch.package(), &server.listing.caches) else {
        return Vec::new();
    };
    if package.ecosystem == Ecosystem::Npm {
        let installs = folders(NPX, caches).flat_map(|cache| expand(&cache, "*"));
        return installs.filter_map(|folder| Some(npm_copy(&folder, package)?.0)).collect();
    }
    // Each wheel is unpacked into a folder of its own.
    let name = Ecosystem::Pypi.normalize(&package.name);
    let is_its_own = |entry: &PathBuf| {
        let own =
            entry.file_name().and_then(|name| name.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-'));
        own.is_some_and(|(own, _)| Ecosystem::Pypi.normalize(own) == name)
    };
    folders(UV, caches).filter(|wheel| expand(wheel, "*").iter().any(is_its_own)).collect()
}

/// Returns the release that the user's client most likely runs.
pub fn cached(package: &Package, server: &Server, host: &Host) -> Option<String> {
    let env = &host.variables;
    match package.ecosystem {
        Ecosystem::Npm => {
            of_npx(package, env, server.project.as_deref().unwrap_or(Path::new("/"))).or_else(|| {
                let range = npm_range(package.version.as_deref().unwrap_or("latest"))?;
                let all = folders(NPX, env)
                    .flat_map(|cache| expand(&cache, "*"))
                    .filter_map(|folder| Some(npm_copy(&folder, package)?.1));
                Some(all.filter(|release| range.matches(release)).max()?.to_string())
            })
        }
        Ecosystem::Pypi => of_uv(package, env).or_else(|| newest_wheel(package, PIPX, env)),
        _ => None,
    }
}

/// Whether `release` is one exact release that the written range allows. A tag allows any.
pub fn allows(package: &Package, release: &str) -> bool {
    let written = package.version.as_deref().filter(|written| !written.starts_with(char::is_alphabetic));
    match package.ecosystem {
        Ecosystem::Npm => release.parse().is_ok_and(|release| {
            written.is_none_or(|range| npm_range(range).is_some_and(|range| range.matches(&release)))
        }),
        _ => release
            .parse()
            .is_ok_and(|release| pypi_range(package).is_some_and(|range| range.contains(&release))),
    }
}

fn pypi_range(package: &Package) -> Option<pep440_rs::VersionSpecifiers> {
    match package.version.as_deref() {
        None | Some("latest") => Some(pep440_rs::VersionSpecifiers::empty()),
        Some(written) => written.parse().or_else(|_| format!("=={written}").parse()).ok(),
    }
}

/// The cache of npx has one folder for each package spec, named after the spec's digest.
fn of_npx(package: &Package, env: &Variables, cwd: &Path) -> Option<String> {
    let key = hex(&Sha512::digest(&package.spec.text)[..8]);
    let cached = || folders(NPX, env).find_map(|cache| npm_copy(&cache.join(&key), package));
    Some(own_copy(package, cwd).or_else(cached)?.1.to_string())
}

/// Returns the project's own copy if npx would use it: for a bare name, or for a range that its version matches.
pub(crate) fn own_copy(package: &Package, cwd: &Path) -> Option<(PathBuf, semver::Version)> {
    let is_taken = |release: &semver::Version| match package.version.as_deref() {
        None => true,
        Some("latest") => false,
        Some(written) => npm_range(written).is_some_and(|range| range.matches(release)),
    };
    cwd.ancestors().find_map(|folder| npm_copy(folder, package)).filter(|(_, release)| is_taken(release))
}

fn npm_copy(folder: &Path, package: &Package) -> Option<(PathBuf, semver::Version)> {
    let copy = folder.join("node_modules").join(&package.name);
    let manifest = mcpwarrant_clients::read_regular(&copy.join("package.json")).ok()?;
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).ok()?;
    Some((copy, manifest["version"].as_str()?.parse().ok()?))
}

/// Parses the npm ranges that Cargo's syntax can express. In npm, `1.2` means `1.2.x`.
fn npm_range(written: &str) -> Option<semver::VersionReq> {
    match written {
        "latest" => Some(semver::VersionReq::STAR),
        _ if written.starts_with(|c: char| c.is_ascii_digit()) => format!("={written}").parse().ok(),
        _ => written.replace(' ', ",").parse().ok(),
    }
}

/// For a bare name uvx prefers an installed tool. Otherwise it uses the newest release.
fn of_uv(package: &Package, env: &Variables) -> Option<String> {
    let installed = package.version.is_none().then(|| newest_wheel(package, UV_TOOLS, env)).flatten();
    installed.or_else(|| newest_wheel(package, UV, env))
}

fn newest_wheel(package: &Package, caches: &'static [(&str, &str)], env: &Variables) -> Option<String> {
    let range = pypi_range(package)?;
    let name = Ecosystem::Pypi.normalize(&package.name);
    let sites = folders(caches, env)
        .flat_map(|root| SITES.into_iter().flat_map(move |site| expand(&root.join(""), site)));
    let releases = sites.flat_map(|site| expand(&site, "*")).filter_map(|entry| {
        let (own, release) = entry.file_name()?.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
        release.parse::<pep440_rs::Version>().ok().filter(|_| Ecosystem::Pypi.normalize(own) == name)
    });
    let allowed = releases.filter(|release| range.contains(release));
    Some(allowed.max_by_key(|release| (release.is_stable(), release.clone()))?.to_string())
}

fn folders(rows: &'static [(&str, &str)], env: &Variables) -> impl Iterator<Item = PathBuf> {
    rows.iter().filter_map(|(variable, below)| Some(expand(Path::new(env.get(*variable)?), below))).flatten()
}

/// Returns the paths below `base` that match `pattern`. A `*` component matches every entry of a folder.
pub fn expand(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let entries = |folder: &PathBuf| folder.read_dir().into_iter().flatten().flatten();
    pattern.split('/').fold(vec![base.to_owned()], |paths, step| match step {
        "*" => paths.iter().flat_map(entries).map(|entry| entry.path()).collect(),
        _ => paths.iter().map(|path| path.join(step)).collect(),
    })
}
