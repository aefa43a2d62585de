//! Reads the policy of each guarded entry, so that the rules can take into account what its guard enforces.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mcpwarrant_clients::Host;
use mcpwarrant_document::text::listed;
use mcpwarrant_model::guard::GuardArguments;
use mcpwarrant_model::{Cause, ConfigProblem, Gap, Part, Server, ServerId, Setup};
use mcpwarrant_policy::Policy;

use crate::files::read_found;
use crate::records;
use crate::selection::Selection;

/// Returns the policy file that the server's guard would use, if it is known, or the reason why the guard cannot start.
pub(crate) fn policy_of(server: &Server, setup: &Setup, host: &Host) -> Result<Option<PathBuf>, String> {
    let Some(guard) = server.guard.as_ref() else { return Ok(None) };
    let base = server.project.as_deref().unwrap_or(Path::new(""));
    let path = |text: &String| base.join(mcpwarrant_clients::expand_folders(text, server, setup, host));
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
    let found = || nearest(guard.project.as_ref().map(path).or(server.project.clone())?);
    Ok(guard.policy.as_ref().map(path).or_else(found).filter(|_| !guard.has_no_policy))
}

pub(crate) fn add(setup: &mut Setup, host: &Host) {
    let mut policies: HashMap<Option<PathBuf>, Result<Policy, String>> = HashMap::new();
    for id in (0..setup.servers.len()).map(ServerId) {
        let Some(guard) = setup.server(id).guard.clone() else { continue };
        // A stranger's entry may name any file, so the error never quotes the file.
        let read = |path: &Option<PathBuf>| {
            let Some(path) = path else { return Ok(Policy::default()) };
            read_found(path)
                .and_then(|text| records::parse_policy(&text, path, host).ok())
                .ok_or(format!("{} is not a valid policy", path.display()))
        };
        let enforced = policy_of(setup.server(id), setup, host).and_then(|path| {
            Ok(policies.entry(path).or_insert_with_key(read).as_ref()?.guard_rules(&guard.name).enforced())
        });
        match enforced {
            Ok(enforced) => {
                let enforced = Some(enforced).filter(|_| !guard.only_records);
                setup.servers[id.0].entry.guard = Some(GuardArguments { enforced, ..guard });
            }
            Err(why) => {
                let message = format!("the guard of `{}` cannot start here: {why}", setup.server(id).name);
                if let Some(file) = setup.files.iter_mut().find(|file| file.source == guard.program.source) {
                    let fix = "fix that, or run `mcpwarrant guard uninstall` and install it again".to_owned();
                    let (place, server) = (guard.program, Some(id));
                    file.problems.push(ConfigProblem { place, server, message, fix, fault: Some("A1") });
                }
            }
        }
    }
}

/// Reports guard rules that match no server or tool. A typo in a name would otherwise leave a tool unprotected.
pub(crate) fn unmatched_rules(policy: &Policy, setup: &Setup, is_narrowed: bool) -> Vec<Gap> {
    fn name_of(server: &Server) -> &str {
        server.guard.as_ref().map_or(&server.name, |guard| &guard.name)
    }
    let is_unmatched =
        |table: &&str| !is_narrowed && setup.servers.iter().all(|server| name_of(server) != *table);
    let idle_tables = policy.guarded().filter(is_unmatched).map(|table| {
        let reason = format!("the policy has `[guard.{table}]`, and no server has that name");
        Gap::skipped(Cause::Ignored, reason)
    });
    let idle_names = setup.servers().filter_map(|(id, server)| {
        let catalog = server.listing.catalog.as_ref().filter(|catalog| catalog.has(Part::Tool))?;
        let tools: Vec<&str> = catalog.definitions(Part::Tool).map(|tool| tool.name()).collect();
        let rules = policy.own_tool_rules(name_of(server));
        let idle = rules.idle_names(&tools);
        let reason = format!("its guard's rules name {}, and it has no such tool", listed(&idle, 5));
        (!idle.is_empty()).then(|| Gap::skipped(Cause::Ignored, reason).of(id))
    });
    idle_tables.chain(idle_names).collect()
}
