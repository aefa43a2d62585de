//! Downloads a release from the registry that the server's launcher would use, and unpacks it. Nothing is installed or run.

use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_document::text::{hex, listed};
use mcpwarrant_model::{Cause, Ecosystem, Gap, Package, ServerId};
use mcpwarrant_sandbox::Upstream;
use mcpwarrant_sandbox::registries::{self, Registries, Search};
use mcpwarrant_wire::{ChooseProxy, Download};
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};
use url::Url;

use crate::facts::Facts;
use crate::facts::archive;
use crate::{consent, processes};

const MAX_DOWNLOAD_BYTES: usize = 256 << 20;
/// A download may take this many times as long as a request.
const TIMEOUT_FACTOR: u32 = 5;

struct Release {
    version: String,
    url: Url,
    /// The archive's digest, as the registry writes it.
    digest: Option<String>,
}

fn failed(why: impl Into<String>) -> Gap {
    Gap::failed(Cause::NotFetched, why)
}

/// Returns the folder with the unpacked release of the server's package, or the gap that says why there is none.
pub(super) fn fetch(facts: &Facts<'_>, id: ServerId) -> Result<Result<PathBuf, Gap>> {
    let is_supported = |package: &&Package| matches!(package.ecosystem, Ecosystem::Npm | Ecosystem::Pypi);
    let Some(package) = facts.setup.server(id).package().filter(is_supported) else {
        return Ok(Err(failed(
            "only npm and PyPI releases are fetched: check the code out, and pass --source PATH",
        )));
    };
    let registries = match registries_of(package, id, facts) {
        Ok(registries) => registries,
        Err(gap) => return Ok(Err(gap)),
    };
    let that_ran =
        package.ran.clone().map(|ran| Package { version: Some(ran), pinned: true, ..package.clone() });
    let outcome = processes::wait_for(unpacked(that_ran.as_ref().unwrap_or(package), &registries, facts))?;
    Ok(outcome.map_err(|gap| Gap { reason: registries.mask(&gap.reason), ..gap }))
}

fn registries_of(package: &Package, id: ServerId, facts: &Facts<'_>) -> Result<Registries, Gap> {
    let Facts { setup, selection, host, .. } = facts;
    let server = setup.server(id);
    let resolved = mcpwarrant_clients::resolve(server, setup, host)?;
    let sources = registries::of_launch(server, &resolved, selection.names_package(server), host)?;
    let source = sources
        .into_iter()
        .find(|source| source.download.packages.iter().any(|own| own.name == package.name));
    let source = source.ok_or_else(|| failed("its launch does not fetch it from a registry"))?;
    source.require_known()?;
    // A server that was started has had the user's consent.
    let refusal =
        consent::refusal_of_registry(&source, selection).filter(|_| server.listing.started.is_none());
    refusal.map_or(Ok(source.registries), Err)
}

/// Tries the indexes in order. The next one is asked only if this one does not have the package.
async fn unpacked(package: &Package, registries: &Registries, facts: &Facts<'_>) -> Result<PathBuf, Gap> {
    let unsupported = |why| Gap::failed(Cause::Unsupported, why);
    let indexes = registries.indexes_for(&package.name).ok_or_else(|| {
        unsupported("it may come from a folder or from `find-links`, which are not searched")
    })?;
    if registries.search == Search::All && indexes.len() > 1 && !package.pinned {
        return Err(unsupported("any of several indexes may have its newest release: name one version"));
    }
    for index in &indexes {
        if let Some(folder) = unpacked_from(index, package, registries, facts).await? {
            return Ok(folder);
        }
    }
    let hosts: Vec<_> = indexes.iter().filter_map(Url::host_str).collect();
    Err(failed(if hosts.is_empty() {
        "it is set to use no index".to_owned()
    } else {
        format!("it is not at {}", listed(&hosts, 4))
    }))
}

/// Downloads and unpacks the package from `index`, or returns `None` if the index does not have it.
async fn unpacked_from(
    index: &Url,
    package: &Package,
    registries: &Registries,
    facts: &Facts<'_>,
) -> Result<Option<PathBuf>, Gap> {
    let is_npm = package.ecosystem == Ecosystem::Npm;
    let cache = facts.host.cache_folder().ok_or_else(|| failed("there is no home folder to unpack it in"))?;
    let cache = cache.join("sources");
    let folder = |version: &str| {
        let name = format!("{}@{version}", package.name)
            .replace(|c: char| !c.is_ascii_alphanumeric() && !"@.-_".contains(c), "+");
        cache.join(&hex(&Sha256::digest(registries.describe().join("\n") + index.as_str()))[..20]).join(name)
    };
    let refuse_malware = |package: &Package| match facts.advisories.is_malware(package) {
        true => Err(Gap::skipped(Cause::KnownMalicious, "known malware is never downloaded")),
        false => Ok(()),
    };
    refuse_malware(package)?;
    if let Some(known) =
        package.version.as_deref().filter(|_| package.pinned).map(folder).filter(|folder| folder.is_dir())
    {
        return Ok(Some(known));
    }
    let get = async |url: &Url, accept: &str| {
        let upstream =
            Some(registries.upstream.clone()).filter(|own| own.http.is_some() || own.https.is_some());
        let chooser =
            |upstream: Upstream| -> ChooseProxy { Box::new(move |url| upstream.proxy_for(url).cloned()) };
        let login = registries.login_for(url, index);
        let download = Download {
            accept,
            login: login.as_deref(),
            proxy: upstream.map(chooser),
            authorities: registries.authorities.as_ref(),
            longest: MAX_DOWNLOAD_BYTES,
            patience: facts.selection.timeout * TIMEOUT_FACTOR,
        };
        download.get(url).await
    };
    let (page, accept) = match is_npm {
        true => (package.name.replace('/', "%2f"), "application/vnd.npm.install-v1+json, application/json"),
        false => (
            package.ecosystem.normalize(&package.name) + "/",
            "application/vnd.pypi.simple.v1+json, text/html;q=0.1",
        ),
    };
    let page = index.join(&format!("./{page}")).map_err(|_| failed("its name is not valid"))?;
    let Some((base, listing)) = get(&page, accept).await? else { return Ok(None) };
    let wanted = package.version.as_deref().filter(|version| *version != "latest");
    let release = if is_npm {
        of_npm(&listing, wanted)
    } else {
        of_pypi(&base, &String::from_utf8_lossy(&listing), wanted)
    };
    if release.is_none() && registries.search == Search::All && registries.has_several_indexes() {
        return Ok(None);
    }
    let release = release.ok_or_else(|| {
        failed(format!("the registry has no release `{}`: name one version", wanted.unwrap_or("latest")))
    })?;
    refuse_malware(&Package { version: Some(release.version.clone()), pinned: true, ..package.clone() })
        .map_err(|gap| Gap::failed(gap.cause, gap.reason))?;

    let target = folder(&release.version);
    if !target.is_dir() {
        let (_, bytes) = get(&release.url, "*/*")
            .await?
            .ok_or_else(|| failed("the registry lists a file that it does not have"))?;
        let digest = if is_npm {
            format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&bytes)))
        } else {
            hex(&Sha256::digest(&bytes))
        };
        if release.digest.is_some_and(|stated| !stated.contains(&digest)) {
            return Err(failed("the download is not what the registry's digest says"));
        }
        unpack_into(&target, &bytes).map_err(|error| failed(format!("it could not be unpacked: {error}")))?;
    }
    Ok(Some(target))
}

/// Unpacks into a temporary folder and renames that, so that `target` is never half written.
fn unpack_into(target: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let parent = target.parent().unwrap_or(target);
    std::fs::create_dir_all(parent)?;
    let draft = tempfile::tempdir_in(parent)?;
    archive::unpack(bytes, draft.path(), archive::Holds::Package)?;
    // Another run may have unpacked the same release in the meantime.
    std::fs::rename(draft.path(), target).or_else(|error| if target.is_dir() { Ok(()) } else { Err(error) })
}

fn of_npm(listing: &[u8], wanted: Option<&str>) -> Option<Release> {
    let (listing, wanted): (Value, _) = (serde_json::from_slice(listing).ok()?, wanted.unwrap_or("latest"));
    let version = listing["dist-tags"][wanted].as_str().unwrap_or(wanted.trim_start_matches(['v', '=']));
    let archive = &listing["versions"][version]["dist"];
    let digest = archive["integrity"].as_str().filter(|digest| digest.contains("sha512-")).map(str::to_owned);
    Some(Release { version: version.to_owned(), url: archive["tarball"].as_str()?.parse().ok()?, digest })
}

/// Chooses a release from PyPI's simple index, in JSON or HTML. A wheel is preferred, since that is what gets installed.
fn of_pypi(base: &Url, listing: &str, wanted: Option<&str>) -> Option<Release> {
    let json: Value = listing.parse().unwrap_or_default();
    let is_yanked = |file: &Value| !matches!(file["yanked"], Value::Null | Value::Bool(false));
    let files = json["files"].as_array().into_iter().flatten();
    let listed = files.filter(|file| wanted.is_some() || !is_yanked(file));
    let listed = listed.filter_map(|file| Some((file["url"].as_str()?, file["hashes"]["sha256"].as_str())));
    let links = listing.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next());
    let linked = links.map(|link| (link, link.split_once("#sha256=").map(|(_, digest)| digest)));
    let wanted = wanted.map(str::parse::<pep440_rs::Version>).transpose().ok()?;
    let releases = listed.chain(linked).filter_map(|(link, digest)| {
        let url = base.join(link).ok()?;
        let name = url.path_segments()?.next_back()?.replace("%2B", "+");
        let version = match name.strip_suffix(".tar.gz") {
            Some(stem) => stem.rsplit('-').next()?,
            None => name.strip_suffix(".whl")?.split('-').nth(1)?,
        };
        let parsed = version.parse::<pep440_rs::Version>().ok();
        let parsed = parsed.filter(|parsed| wanted.as_ref().is_none_or(|wanted| wanted == parsed))?;
        let rank = (!parsed.any_prerelease(), parsed, name.ends_with(".whl"), name.ends_with("-any.whl"));
        Some((rank, Release { version: version.to_owned(), url, digest: digest.map(str::to_owned) }))
    });
    releases.max_by(|(one, _), (other, _)| one.cmp(other)).map(|(_, release)| release)
}
