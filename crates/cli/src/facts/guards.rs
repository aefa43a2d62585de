//! Reads the policy of each wrapped entry, so that the rules can credit what its guard enforces.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mcpwarrant_clients::Host;
use mcpwarrant_document::text::listed;
use mcpwarrant_model::guard::Wrapping;
use mcpwarrant_model::{Cause, Gap, Part, Quirk, Server, ServerId, Setup};
use mcpwarrant_policy::Policy;

use crate::records;
use crate::selection::Selection;

/// The file that the guard of `server` would take, if that does not depend on where its client starts it.
pub(crate) fn policy_of(server: &Server, setup: &Setup, host: &Host) -> Result<Option<PathBuf>, String> {
    let Some(guard) = server.guard.as_ref() else { return Ok(None) };
    let path = |text: &String| {
        server
            .project
            .as_deref()
            .unwrap_or(Path::new(""))
            .join(mcpwarrant_clients::expand_folders(text, server, setup, host))
    };
    if guard.is_missing {
        return Err("its program is not on this machine".to_owned());
    }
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
        let Some(guard) = setup.server(id).guard.clone() else { continue };
        // A stranger's entry may name any file, so nothing of what is in it is repeated.
        let read = |path: &Option<PathBuf>| {
            let Some(path) = path else { return Ok(Policy::default()) };
            let text =
                mcpwarrant_clients::read_regular(path).ok().map(|bytes| mcpwarrant_document::text_of(&bytes));
            text.and_then(|text| records::parse_policy(&text, path, host).ok())
                .ok_or(format!("{} is no valid policy", path.display()))
        };
        let enforced = policy_of(setup.server(id), setup, host).and_then(|path| {
            Ok(policies.entry(path).or_insert_with_key(read).as_ref()?.guard_rules(&guard.name).enforced())
        });
        match enforced {
            Ok(enforced) => {
                let enforced = Some(enforced).filter(|_| !guard.only_records);
                setup.servers[id.0].entry.guard = Some(Wrapping { enforced, ..guard });
            }
            Err(why) => {
                let message = format!("the guard of `{}` cannot start here: {why}", setup.server(id).name);
                let file = setup.files.iter_mut().find(|file| file.source == guard.program.source);
                file.into_iter().for_each(|file| {
                    file.quirks.push(Quirk {
                        place: guard.program,
                        server: Some(id),
                        message: message.clone(),
                        fix: "mend that, or run `mcpwarrant guard uninstall` and install it again".to_owned(),
                        fault: Some("A1"),
                    });
                });
            }
        }
    }
}

/// The guard's rules that fit nothing. A slip in a name would leave a tool open without a word.
pub(crate) fn idle_rules(policy: &Policy, setup: &Setup, is_narrowed: bool) -> Vec<Gap> {
    fn name_of(server: &Server) -> &str {
        server.guard.as_ref().map_or(&server.name, |guard| &guard.name)
    }
    let idle_tables = policy
        .guarded()
        .filter(|table| !is_narrowed && !setup.servers.iter().any(|server| name_of(server) == *table))
        .map(|table| {
            Gap::skipped(
                Cause::Ignored,
                format!("the policy has `[guard.{table}]`, and no server has that name"),
            )
        });
    let idle_names = setup.servers.iter().enumerate().filter_map(|(index, server)| {
        let tools: Vec<&str> = server
            .listing
            .catalog
            .as_ref()
            .filter(|catalog| catalog.has(Part::Tool))?
            .definitions(Part::Tool)
            .map(|tool| tool.name())
            .collect();
        let rules = policy.own_tool_rules(name_of(server));
        let idle = rules.idle_names(&tools);
        let reason = format!("its guard's rules name {}, and it has no such tool", listed(&idle, 5));
        (!idle.is_empty()).then(|| Gap::skipped(Cause::Ignored, reason).of(ServerId(index)))
    });
    idle_tables.chain(idle_names).collect()
}
