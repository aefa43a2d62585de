//! Reads a server's code from a folder or a registry, analyses it, and adds the results to the facts.

mod coverage;
mod folder;
mod release;
pub(crate) mod started;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::{
    Cause, Code, Finding, Gap, GapKind, Origin, Place, Scope, Server, ServerId, Setup, Source, SourceId,
};
use mcpwarrant_source::{File, Role, files};

use crate::facts::{Facts, advisories};

/// Reads the code that `--source` names.
pub(crate) fn add(mut facts: Facts<'_>) -> Result<Facts<'_>> {
    let (reading, host) = (&facts.selection.code, facts.host);
    let is_wanted = |server| reading.packages && facts.selection.names_package(server);
    let packages = facts.setup.servers().filter(|(_, server)| is_wanted(server)).map(|(id, _)| id);
    for id in packages.collect::<Vec<_>>() {
        match release::fetch(&facts, id)? {
            Ok(folder) => analyse(&mut facts, id, &folder, true)?,
            Err(gap) => {
                facts.setup.gaps.push(Gap { reason: format!("code not read: {}", gap.reason), ..gap }.of(id))
            }
        }
    }
    // If exactly one server and one path are named, the path is that server's code.
    let own = Some(ServerId(0))
        .filter(|_| facts.setup.servers.len() == 1 && reading.paths.len() == 1 && !reading.packages);
    for path in &reading.paths {
        let whole: PathBuf = host.absolute(path).components().collect();
        let real = whole
            .canonicalize()
            .map_err(|_| anyhow!("--source {}: no such file or folder", path.display()))?;
        let id = own.unwrap_or_else(|| add_server_for(&mut facts, &whole, &real));
        analyse(&mut facts, id, &whole, false)?;
    }
    add_dependencies(&mut facts);
    Ok(facts)
}

/// Adds a server that stands for the code at `path`, whose links resolve to `real`.
fn add_server_for(facts: &mut Facts<'_>, path: &Path, real: &Path) -> ServerId {
    let file_name = real.file_stem().filter(|_| real.is_file()).or(real.file_name()).unwrap_or_default();
    let name = facts.selection.name.clone().or_else(|| folder::declared_name(real));
    let name = name.unwrap_or_else(|| file_name.to_string_lossy().into_owned());
    let source = Source { origin: Origin::File(path.to_owned()), text: String::new(), root: None };
    let place = Place::new(facts.setup.add_source(source), 0..0);
    facts.setup.add_server(mcpwarrant_model::ServerEntry::new(&name, place, Scope::Direct))
}

/// Reads the code of each local server that was started, where it can be found. The user did not ask for this,
/// so code that cannot be read is not a failure.
pub(crate) fn add_started(mut facts: Facts<'_>) -> Result<Facts<'_>> {
    let is_unread = |server: &Server| {
        server.listing.started.is_some()
            && server.listing.catalog.is_some()
            && server.code.is_none()
            && server.launch.endpoints.is_empty()
            && !server.launch.in_container
    };
    let unread = facts.setup.servers().filter(|(_, server)| is_unread(server)).map(|(id, _)| id);
    for id in unread.collect::<Vec<_>>() {
        let server = facts.setup.server(id);
        let found = match server.package().map(|package| &package.own_copy) {
            Some(Some(copy)) => mcpwarrant_clients::real_path(copy).ok().map(|folder| (folder, true)),
            Some(None) => release::fetch(&facts, id)?.ok().map(|folder| (folder, true)),
            None => started::find(server, &facts.setup, facts.host),
        };
        let Some((top, is_package)) = found else { continue };
        let known = facts.setup.gaps.len();
        analyse(&mut facts, id, &top, is_package)?;
        let new = facts.setup.gaps.split_off(known);
        if let Some(failure) = new.into_iter().find(|gap| gap.kind == GapKind::Failed) {
            let reason = format!("code not read in full: {}", failure.reason);
            facts.setup.gaps.push(Gap { kind: GapKind::Skipped, reason, ..failure });
            facts.setup.servers[id.0].code.iter_mut().for_each(|code| code.tools.clear());
        }
    }
    add_dependencies(&mut facts);
    Ok(facts)
}

/// Reads the advisories again if the code has dependencies, since only advisories about known packages are kept.
fn add_dependencies(facts: &mut Facts<'_>) {
    if facts.setup.servers.iter().flat_map(|server| &server.code).any(|code| !code.dependencies.is_empty()) {
        let known = facts.setup.gaps.len();
        facts.advisories = advisories::load(&mut facts.setup, &facts.selection.advisories, facts.host);
        facts.setup.gaps.truncate(known);
    }
}

fn analyse(facts: &mut Facts<'_>, id: ServerId, top: &Path, is_package: bool) -> Result<()> {
    mcpwarrant_rules::load_vocabulary();
    let found = folder::read(top, is_package, facts.selection.code.all_files, facts.host);
    let setup = &mut facts.setup;
    setup.gaps.extend(found.gaps.into_iter().map(|gap| gap.of(id)));
    let mut entries = Vec::new();
    for file in found.files {
        let source = Source { origin: Origin::File(file.whole), text: file.text, root: None };
        entries.push((setup.add_source(source), file.path, file.role));
    }

    let all: Vec<_> = entries
        .iter()
        .map(|(source, path, role)| File {
            path,
            text: &setup.source(*source).text,
            source: *source,
            role: *role,
            is_built: files::is_built(path),
        })
        .collect();
    let review = mcpwarrant_source::review(&all, is_package)?;

    let count = entries.iter().filter(|(.., role)| matches!(role, Role::Code(_))).count();
    let gaps = review.gaps.iter().map(|(place, why)| unread(*place, why, setup)).collect::<Vec<_>>();
    let nothing = match (count, review.handlers) {
        (0, _) => Some(format!("it has no file in {}", coverage::LANGUAGES.replace(" and ", " or "))),
        (_, 0) => Some(format!(
            "no tool's handler was found in {}, so no argument was followed",
            counted(count, "file")
        )),
        _ => None,
    };
    let quiet = (!found.quiet.is_empty()).then(|| {
        format!("tests, examples and vendored code, such as {}: pass --all-files", listed(&found.quiet, 2))
    });
    setup.gaps.extend(
        gaps.into_iter()
            .chain(nothing.map(|why| Gap::failed(Cause::NothingFound, why)))
            .chain(quiet.map(|what| Gap::skipped(Cause::Ignored, what)))
            .map(|gap| gap.of(id)),
    );
    setup.secrets.extend(review.secrets);

    // A catalog from the running server is more reliable than one taken from its code.
    let gives_catalog = setup.server(id).listing.catalog.is_none() && review.definitions.tools > 0;
    if gives_catalog {
        let source = SourceId(setup.sources.len());
        mcpwarrant_clients::attach_listing(setup, id, review.definitions.json.clone());
        facts.definitions.push((source, review.definitions));
    }
    let tools = coverage::by_listed_name(setup.server(id), review.tools);
    let not_read = coverage::not_read(
        setup.server(id),
        &tools,
        review.handlers,
        review.unresolved_registrations,
        &found.unread,
    );
    setup.gaps.extend(
        not_read.iter().map(|(what, why)| Gap::skipped(Cause::NotRead, format!("{what}{why}")).of(id)),
    );
    let not_followed = coverage::not_followed(setup.server(id), &tools);
    setup.servers[id.0].code = Some(Code {
        not_followed,
        not_read: not_read.into_iter().map(|(what, _)| what).collect(),
        files: count,
        handlers: review.handlers,
        tools,
        gives_catalog,
        dependencies: review.dependencies,
    });
    facts.reported.extend(review.findings.into_iter().map(|finding| finding.server(id)));
    Ok(())
}

fn unread(place: Place, why: &str, setup: &Setup) -> Gap {
    let source = setup.source(place.source);
    let before = source.text.get(..place.span.start()).filter(|before| !before.is_empty());
    let line = before.map(|before| format!(" at line {}", before.matches('\n').count() + 1));
    Gap::failed(Cause::Invalid, format!("the file {why}{}", line.unwrap_or_default()))
        .in_file(source.origin.path().unwrap_or(Path::new("")))
}

/// Moves each finding about a definition from its catalog to the line of code that it came from.
pub(crate) fn relocate(findings: &mut [Finding], facts: &Facts<'_>) {
    let setup = &facts.setup;
    for finding in findings {
        let from_code = facts.definitions.iter().find(|(source, _)| *source == finding.place.source);
        let Some((source, definitions)) = from_code else { continue };
        let Some(origin) = definitions.origin(finding.place.span.range()) else { continue };
        let json = setup.source(*source).text.get(finding.place.span.range());
        let value: String = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let words = finding.place.part.and_then(|part| value.get(part.range())?.lines().next());
        let written = setup.source(origin.source).text.get(origin.span.range()).unwrap_or_default();
        // A sentence may be split over several string literals, so finding its start is enough.
        let found = words
            .into_iter()
            .flat_map(|words| [words, &words[..words.floor_char_boundary(24)]])
            .find_map(|words| Some((written.find(words)?, words.len())));
        let start = origin.span.start();
        finding.place =
            found.map_or(origin, |(at, length)| Place::new(origin.source, start + at..start + at + length));
    }
}
