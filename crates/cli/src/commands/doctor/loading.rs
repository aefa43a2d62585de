//! Diagnoses an entry that its client never loads (group F). This needs no server to be started.

use std::path::Path;

use mcpwarrant_model::{Cause, ConfigFile, Diagnosis, Scope, Server, ServerId, Setup};

use crate::selection::Selection;

/// Returns the diagnoses. They replace the gaps about files that do not parse and sections that are ignored.
pub(super) fn faults(setup: &mut Setup, selection: &Selection) -> Vec<Diagnosis> {
    let is_broken = |gap: &mut mcpwarrant_model::Gap| {
        gap.server.is_none() && gap.cause == Cause::Invalid && gap.reason.starts_with("invalid ")
    };
    let broken = setup.gaps.extract_if(.., is_broken).map(|gap| {
        let summary = "the file does not parse, so none of its servers is loaded";
        let diagnosis = Diagnosis::new("F3", summary, "correct the syntax error");
        Diagnosis { file: gap.file, ..diagnosis.seen(gap.reason) }
    });
    let mut found: Vec<_> = broken.collect();
    setup.gaps.retain(|gap| gap.cause != Cause::Ignored);

    let losers = mcpwarrant_rules::replaced(setup);
    for file in &setup.files {
        let diagnosis_of = |problem: &mcpwarrant_model::ConfigProblem| {
            Some(Diagnosis::new(problem.fault?, &problem.message, &problem.fix))
        };
        let misplaced =
            file.problems.iter().filter(|problem| problem.fault == Some("F4")).filter_map(diagnosis_of);
        let path = setup.source(file.source).origin.path();
        found.extend(misplaced.map(|diagnosis| Diagnosis { file: path.map(Path::to_owned), ..diagnosis }));
        for (id, server) in setup.servers().filter(|(_, server)| server.place.source == file.source) {
            let own = file.problems.iter().filter(|problem| {
                problem.fault != Some("F4") && problem.server.is_none_or(|other| other == id)
            });
            let winner = losers.iter().find(|(loser, _)| *loser == id).map(|(_, winner)| *winner);
            let fault = own
                .into_iter()
                .find_map(diagnosis_of)
                .filter(|_| !server.disabled)
                .or_else(|| unused(server, file, winner, setup, selection));
            found.extend(fault.map(|diagnosis| Diagnosis { server: Some(id), ..diagnosis }));
        }
    }
    found
}

fn unused(
    server: &Server,
    file: &ConfigFile,
    winner: Option<ServerId>,
    setup: &Setup,
    selection: &Selection,
) -> Option<Diagnosis> {
    let path_of = |source| setup.source(source).origin.path().unwrap_or(Path::new("-"));
    let siblings =
        || setup.files.iter().filter(|other| other.client == file.client && other.source != file.source);
    let client = server.client?;
    if server.disabled {
        let fix = format!("switch it on, or approve it, in {}", client.name);
        // Someone who asks about this one server expects it to run.
        let diagnosis = Diagnosis::new("F7", "it is switched off, or was not approved", fix);
        return selection.servers.contains(&server.name).then(|| diagnosis.widening());
    }
    if let Some(winner) = winner.map(|id| setup.server(id)) {
        let place = path_of(winner.place.source).display();
        if winner.scope == Scope::System {
            let summary = format!("the managed file {place} shuts out every other server");
            return Some(Diagnosis::new("F9", summary, "ask your administrator to add it there"));
        }
        let summary = format!("an entry of the same name in {place} is used in its place");
        return Some(Diagnosis::new("F8", summary, "rename or remove one of the two"));
    }
    if let Some(store) = siblings()
        .map(|other| path_of(other.source))
        .find(|other| super::windows::is_store_twin(path_of(file.source), other))
    {
        let fix = format!("if the app shows none of these servers, move them to {}", store.display());
        return Some(Diagnosis::new("F6", "the Store build of Claude Desktop has a config of its own", fix));
    }
    let project = server.project.as_deref().filter(|_| {
        mcpwarrant_clients::profile(server.client).needs_project_trust && server.scope == Scope::Project
    })?;
    let mut settings = siblings()
        .filter(|other| other.scope == Scope::User)
        .filter_map(|other| setup.source(other.source).root.as_deref())
        .peekable();
    settings.peek()?;
    let is_trusted = settings.any(|root| {
        project.ancestors().any(|folder| {
            root.at(&["projects", &folder.to_string_lossy()]).and_then(|own| own.str_at("trust_level"))
                == Some("trusted")
        })
    });
    let summary = "Codex reads a project's config only once you trust that project";
    (!is_trusted).then(|| Diagnosis::new("F7", summary, "trust it when Codex asks").widening())
}
