//! Summarises what a run did not check, so that a partial check is never reported as just "passed".

use std::collections::HashSet;

use mcpwarrant_document::text::counted;
use mcpwarrant_model::probe::{Probe, Verdict};
use mcpwarrant_model::{Cause, ConfigFile, Gap, GapKind, Setup};

/// Returns a phrase for each kind of thing that was not checked. Disabled servers do not count, since they never run.
pub(super) fn summary(setup: &Setup, judged_gaps: &[Gap], probes: &[Probe]) -> Vec<String> {
    let skipped = || setup.gaps.iter().chain(judged_gaps).filter(|gap| gap.kind == GapKind::Skipped);
    let is_unlisted = |gap: &&Gap| {
        gap.server.map(|id| setup.server(id)).is_some_and(|server| {
            let is_about_tools =
                !matches!(gap.cause, Cause::Ignored | Cause::NotRead | Cause::UnknownFlag | Cause::NotTested);
            !server.disabled
                && gap.file.is_none()
                && ((is_about_tools && server.listing.catalog.is_none()) || gap.cause == Cause::EmptyCatalog)
        })
    };
    let servers = skipped().filter(is_unlisted).map(|gap| gap.server).collect::<HashSet<_>>().len();
    let paths = skipped()
        .filter(|gap| {
            (gap.file.is_some() || gap.cause == Cause::Unreadable)
                && !matches!(gap.cause, Cause::Ignored | Cause::Disabled | Cause::NoLongerConfigured)
        })
        .count();
    let untested = probes.iter().filter(|probe| probe.verdict == Verdict::NotTested).count();

    let mut parts = Vec::new();
    parts.extend((servers > 0).then(|| format!("the tools of {}", counted(servers, "server"))));
    parts.extend((untested > 0).then(|| format!("{untested} of {}", counted(probes.len(), "probe"))));
    parts.extend(
        setup.servers.iter().flat_map(|server| &server.code).flat_map(|code| code.not_read.iter().cloned()),
    );
    // `F4` is the code of `doctor` for servers in a place where the client does not look.
    let has_misplaced = |file: &&ConfigFile| {
        file.problems.iter().any(|problem| problem.server.is_none() && problem.fault == Some("F4"))
    };
    let misplaced = setup.files.iter().filter(has_misplaced).count();
    parts.extend(
        (misplaced > 0).then(|| format!("the misplaced servers of {}", counted(misplaced, "config"))),
    );
    parts.extend((paths > 0).then(|| counted(paths, "path")));
    parts
}
