//! Reads a server's code from a folder or a registry, analyses it, and adds the results to the facts.

mod coverage;
mod findings;
mod folder;
mod other_languages;
mod release;
mod source_maps;
pub(crate) mod started;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::{
    Cause, Code, Finding, Gap, GapKind, Origin, Place, Scope, Server, ServerId, Setup, Source, SourceId,
};
use mcpwarrant_source::{File, Role, files};

use crate::facts::{Facts, advisories};
use folder::Form;

/// Reads the code that `--source` names.
pub(crate) fn add(mut facts: Facts<'_>) -> Result<Facts<'_>> {
    let (reading, host) = (&facts.selection.code, facts.host);
    let is_wanted = |server| reading.packages && facts.selection.names_package(server);
    let packages = facts.setup.servers().filter(|(_, server)| is_wanted(server)).map(|(id, _)| id);
    for id in packages.collect::<Vec<_>>() {
        match release::fetch(&facts, id)? {
            Ok(folder) => analyse(&mut facts, id, &folder, true)?,
            Err(gap) => {
                let reason = format!("code not read: {}", gap.reason);
                facts.setup.gaps.push(Gap { reason, is_about_code: true, ..gap }.of(id));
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
    let mut gaps = found.gaps;
    let mut entries = Vec::new();
    for file in found.files {
        let source = Source { origin: Origin::File(file.whole), text: file.text, root: None };
        entries.push((setup.add_source(source), file.path, file.role, file.form));
    }

    let all: Vec<_> = entries
        .iter()
        .map(|(source, path, role, form)| File {
            path,
            text: &setup.source(*source).text,
            source: *source,
            role: *role,
            is_built: match form {
                Form::Plain => files::is_built(path),
                Form::Bundle { .. } => true,
                Form::FromMap => false,
            },
        })
        .collect();
    let mut review = mcpwarrant_source::review(&all, is_package)?;

    // A bundle that cannot be read is no failure, since its sources were. A map does not excuse obfuscation.
    let bundles = entries.iter().filter(|(.., form)| matches!(form, Form::Bundle { .. }));
    let bundle_ids = HashSet::from_iter(bundles.clone().map(|(source, ..)| *source));
    let unread_bundles = review.gaps.extract_if(.., |(place, why)| {
        bundle_ids.contains(&place.source) && *why != mcpwarrant_source::OBFUSCATED
    });
    let unread_bundles = HashSet::<_>::from_iter(unread_bundles.map(|(place, _)| place.source));
    let through_map = bundles.filter(|(source, .., form)| {
        *form == Form::Bundle { adds_sources: true } || unread_bundles.contains(source)
    });
    let through_map = Vec::from_iter(through_map.map(|(_, path, ..)| &**path));
    findings::drop_repeats(&mut review.findings, &bundle_ids);

    let count = entries.iter().filter(|(_, _, role, _)| matches!(role, Role::Code(_))).count();
    gaps.extend(review.gaps.iter().map(|(place, why)| unread(*place, why, setup)));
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
    gaps.extend(nothing.map(|why| Gap::failed(Cause::NothingFound, why)));
    gaps.extend(quiet.map(|what| Gap::skipped(Cause::Ignored, what)));
    let is_whole = through_map.is_empty()
        && gaps.iter().all(|gap| gap.kind != GapKind::Failed)
        && found.unread.values().all(|files| files.server.is_none());
    setup.secrets.extend(review.secrets);

    // A catalog from the running server is more reliable than one taken from its code.
    let gives_catalog = setup.server(id).listing.catalog.is_none() && review.definitions.tools > 0;
    if gives_catalog {
        let source = SourceId(setup.sources.len());
        mcpwarrant_clients::attach_listing(setup, id, review.definitions.json.clone());
        facts.definitions.push((source, review.definitions));
    }
    let server = setup.server(id);
    let tools = coverage::by_listed_name(server, review.tools);
    let not_read = coverage::of_tools(server, &tools, review.handlers, review.unresolved_registrations)
        .into_iter()
        .chain(found.unread.iter().map(|(name, files)| coverage::of_language(name, files)))
        .chain(coverage::of_bundles(&through_map));
    let not_read = Vec::from_iter(not_read);
    gaps.extend(not_read.iter().map(coverage::UnreadPart::gap));
    setup.servers[id.0].code = Some(Code {
        not_followed: coverage::not_followed(server, &tools),
        flaws: coverage::by_listed_name(server, findings::flaws(&review.findings)),
        is_whole,
        not_read: not_read.into_iter().map(|part| part.what).collect(),
        files: count,
        handlers: review.handlers,
        tools,
        gives_catalog,
        dependencies: review.dependencies,
    });
    setup.gaps.extend(gaps.into_iter().map(|gap| Gap { is_about_code: true, ..gap }.of(id)));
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
