//! Reads the policy of each wrapped entry, so that the rules can credit what its guard enforces.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mcpwarrant_model::{Cause, Gap, Server, ServerId, Setup};
use mcpwarrant_review::Policy;

use crate::{Host, Selection, records};

/// The file that the guard of `server` would take, if that does not depend on where its client starts it.
fn policy_of(server: &Server, setup: &Setup, host: &Host) -> Result<Option<PathBuf>, String> {
    let Some(guard) = server.guard.as_ref() else { return Ok(None) };
    let path = |text: &String| {
        server
            .project
            .as_deref()
            .unwrap_or(Path::new(""))
            .join(mcpwarrant_config::expand_folders(text, server, setup, host))
    };
    if let Some(missing) =
        guard.lockfile.iter().chain(&guard.policy).chain(&guard.project).map(path).find(|path| !path.exists())
    {
        return Err(format!("{} is missing", missing.display()));
    }
    let nearest = |cwd: PathBuf| {
        records::policy_path(&Selection::default(), &Host { cwd, ..host.clone() })
            .filter(|path| path.exists())
    };
    Ok(guard
        .policy
        .as_ref()
        .map(path)
        .or_else(|| nearest(guard.project.as_ref().map(path).or(server.project.clone())?))
        .filter(|_| !guard.has_no_policy))
}

pub(crate) fn add(setup: &mut Setup, host: &Host) {
    let mut policies: HashMap<Option<PathBuf>, Result<Policy, String>> = HashMap::new();
    for id in (0..setup.servers.len()).map(ServerId) {
        let Some(guard) = setup.server(id).guard.as_ref().filter(|guard| !guard.only_records) else {
            continue;
        };
        // A stranger's entry may name any file, so nothing of what is in it is repeated.
        let read = |path: &Option<PathBuf>| {
            let Some(path) = path else { return Ok(Policy::default()) };
            let text =
                mcpwarrant_config::read_regular(path).ok().map(|bytes| mcpwarrant_config::text_of(&bytes));
            text.and_then(|text| records::parse_policy(&text, path, host).ok())
                .ok_or(format!("{} is no valid policy", path.display()))
        };
        let enforced = policy_of(setup.server(id), setup, host).and_then(|path| {
            Ok(policies.entry(path).or_insert_with_key(read).as_ref()?.guard_rules(&guard.name).enforced())
        });
        match enforced {
            Ok(enforced) => {
                setup.servers[id.0].guard.iter_mut().for_each(|guard| guard.enforced = Some(enforced.clone()))
            }
            Err(why) => setup.gaps.push(
                Gap::skipped(
                    Cause::Unreadable,
                    format!("its guard is not credited, and would not start here: {why}"),
                )
                .of(id),
            ),
        }
    }
}
